"""The scripted server with Ollama's routes for getting and removing models, and a stand-in for Hugging Face."""

import hashlib
import json
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tests.support.server import ModelServer, OllamaHandler, model

OUT_OF_REACH = (
    'pull model manifest: Get "https://registry.example/v2/": dial tcp: lookup registry.example: no such host'
)
SAFETENSORS = {"model.safetensors": b"weights" * 999, "config.json": b"{}", "tokenizer.json": b"{ }", "README.md": b"#"}


class LibraryServer(ModelServer):
    def __init__(self, *models, version="0.24.0", otherwise=None):
        self.version = version
        super().__init__(models=list(models), handler=LibraryHandler)
        self.otherwise = otherwise or self.otherwise
        self.pull_error = ""
        self.pull_stalls = False
        self.pulls = []
        self.blobs = {}
        self.created = []
        self.repository = dict(SAFETENSORS)
        self.cut_at = None  # the next download of weights stops after this many bytes
        self.damaged = False
        self.ranges = []

    def files_of(self, created):
        return {name: self.blobs[digest] for name, digest in created["files"].items()}


class LibraryHandler(OllamaHandler):
    def do_HEAD(self):
        self.start(200 if self.path.rpartition("/")[2] in self.server.blobs else 404)

    def do_DELETE(self):
        name = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["model"]
        self.server.models = [each for each in self.server.models if each["name"] != name]
        self.start()

    def do_POST(self):
        if not self.path.startswith("/api/blobs/"):
            return super().do_POST()
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        self.server.blobs[f"sha256:{hashlib.sha256(data).hexdigest()}"] = data
        return self.start(201)

    def post(self, body):
        if self.path == "/api/pull":
            self.pull(body["model"])
        elif self.path == "/api/create":
            self.server.created.append(body)
            self.start()
            self.add(body["model"])
        elif self.path == "/api/generate" and body.get("keep_alive") == 0:
            self.server.running = [each for each in self.server.running if each["name"] != body["model"]]
            self.whole({"done": True})
        else:
            super().post(body)

    def pull(self, name):
        self.server.pulls.append(name)
        self.start()
        self.send({"status": "pulling manifest"})
        if self.server.pull_error:
            self.send({"error": self.server.pull_error})
            return
        self.send({"status": "pulling", "digest": "sha256:1", "total": 8 * 10**6, "completed": 2 * 10**6})
        if self.server.pull_stalls:
            self.rfile.read(1)
            self.server.hung_up.set()
            return
        self.send({"status": "pulling", "digest": "sha256:1", "total": 8 * 10**6, "completed": 8 * 10**6})
        self.add(name if ":" in name else f"{name}:latest")

    def add(self, name):
        self.server.models = [each for each in self.server.models if each["name"] != name] + [model(name)]
        self.send({"status": "success"})

    def do_GET(self):
        path = urlsplit(self.path).path
        if "/absent/" in path:
            self.whole({"error": "Repository not found"}, 404)
        elif path == "/api/version":
            self.whole({"version": self.server.version})
        elif "/tree/" in path:
            self.whole([_entry(name, data) for name, data in self.server.repository.items()])
        elif "/resolve/" in path:
            self.download(unquote(path.partition("/resolve/main/")[2]))
        else:
            super().do_GET()

    def download(self, name):
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        data = self.server.repository[name][start:]
        self.server.ranges.append((name, start))
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write((data.upper() if self.server.damaged else data)[: self.server.cut_at])
        self.server.cut_at = None


def _entry(name, data):
    digest = hashlib.sha256(data).hexdigest()
    stored = {"size": len(data), "oid": digest, "pointerSize": 1}
    return {"type": "file", "path": name, "size": len(data), "oid": digest[:40], "lfs": stored}


def use_as_hub(server, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    # A developer's own token is not for a test server.
    monkeypatch.setenv("HF_TOKEN", "test-token")


def fake_ollama(folder, serve="LibraryServer()"):
    """An `ollama` program in `folder` whose `serve` is a `LibraryServer` with a child, as a model runner is.

    `serve` is the code that starts that server.
    """
    folder.mkdir(parents=True, exist_ok=True)
    program = folder / "ollama"
    program.write_text(f"""#!{sys.executable} -IS
import json, os, socketserver, subprocess, sys, time
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from tests.support.library import LibraryServer
bind = socketserver.TCPServer.server_bind
def bind_where_told(server):
    host, port = os.environ["OLLAMA_HOST"].split(":")
    server.server_address, server.server_port = (host, int(port)), int(port)
    bind(server)
LibraryServer.server_bind = bind_where_told
runner = subprocess.Popen(["/bin/sleep", "600"])
told = {{name: value for name, value in os.environ.items() if name.startswith(("OLLAMA_", "LLAMA_", "HOME"))}}
with open({str(folder / "starts")!r}, "a") as starts:
    print(json.dumps({{"pids": [os.getppid(), os.getpid(), runner.pid], **told}}), file=starts)
{serve}
time.sleep(600)
""")
    program.chmod(0o755)
    return program


def starts(program):
    """The environment and processes of each start of a `fake_ollama`."""
    return [json.loads(line) for line in program.with_name("starts").read_text().splitlines()]
