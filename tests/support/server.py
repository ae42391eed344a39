"""A loopback model server that plays a script in Ollama's wire format."""

import json
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "stage:latest"


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments)
    thinking: str = ""
    ending: str = "stop"  # stop, length, drop (no last chunk), hang (silent until the client leaves)
    error: str = ""  # an error line inside the 200, or the body for a `status`
    status: int = 200
    piece: int = 9  # characters a chunk
    rate: float = 0  # chunks a second; 0 is at once
    eval_count: int = 0
    seconds: float = 0.1  # how long the server says that it wrote


def call(name, /, **arguments):
    return Reply(calls=[(name, arguments)])


def model(name=MODEL, capabilities=("completion", "tools"), parameters=30 * 10**9, window=32768, **tag):
    return {"name": name, "capabilities": capabilities, "parameters": parameters, "window": window, "tag": tag}


def tokens(body):
    """The scripted model's tokenizer: three characters a token, as dense as real code gets."""
    return len(json.dumps([body.get("messages"), body.get("tools")], ensure_ascii=False)) // 3


class ModelServer(ThreadingHTTPServer):
    """Answers each chat with the next reply, which may be a function of the request; then with `otherwise`."""

    daemon_threads = True

    def __init__(self, *replies, models=None, handler=None):
        super().__init__(("127.0.0.1", 0), handler or OllamaHandler)
        self.replies = list(replies)
        self.models = [model()] if models is None else models
        self.otherwise = Reply("Done.")
        self.running = []
        self.chats = []
        self.warmups = []
        self.overflows = 0
        self.hung_up = threading.Event()
        self.last_chunk_at = 0.0
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        # A client that leaves early is part of many tests.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)

    def play(self, *replies):
        self.replies += [Reply(reply) if isinstance(reply, str) else reply for reply in replies]

    def next_reply(self, body):
        self.chats.append(body)
        reply = self.replies.pop(0) if self.replies else self.otherwise
        return reply(body) if callable(reply) else reply

    @property
    def told(self):
        """The last message of the last chat."""
        return self.chats[-1]["messages"][-1]["content"]


class OllamaHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def start(self, status=200, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def send(self, value):
        self.wfile.write(json.dumps(value, ensure_ascii=False).encode() + b"\n")

    def whole(self, value, status=200):
        self.start(status)
        self.send(value)

    def do_GET(self):
        tags = [{"name": each["name"], "size": 10**9, **each["tag"]} for each in self.server.models]
        pages = {"/api/tags": {"models": tags}, "/api/ps": {"models": self.server.running}}
        pages["/api/version"] = {"version": "0.24.0"}
        self.whole(pages.get(self.path, {"error": "not found"}), 200 if self.path in pages else 404)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            self.post(body)
        except ConnectionError:
            self.server.hung_up.set()

    def post(self, body):
        known = next((each for each in self.server.models if each["name"] == body.get("model")), None)
        if known is None:
            self.whole({"error": f"model '{body.get('model')}' not found"}, 404)
        elif self.path == "/api/show":
            info = {"general.architecture": "x", "general.parameter_count": known["parameters"]}
            info["x.context_length"] = known["window"]
            self.whole({"capabilities": list(known["capabilities"]), "model_info": info, **known.get("show", {})})
        elif tokens(body) > body.get("options", {}).get("num_ctx", 4096):
            self.server.overflows += 1
            self.whole({"error": "the input length exceeds the context length"}, 400)
        elif not body.get("messages") or body["options"].get("num_predict") == 1:
            self.server.warmups.append(body)
            self.chat(body, Reply())
        else:
            self.chat(body, self.server.next_reply(body))

    def pieces(self, text, reply):
        begun = time.monotonic()
        for count, at in enumerate(range(0, len(text), reply.piece)):
            if reply.rate:
                time.sleep(max(0, begun + count / reply.rate - time.monotonic()))
            yield text[at : at + reply.piece]
            self.server.last_chunk_at = time.monotonic()

    def chat(self, body, reply):
        if reply.status != 200:
            self.whole({"error": reply.error}, reply.status)
            return
        self.start(kind="application/x-ndjson")
        for key, text in (("thinking", reply.thinking), ("content", reply.text)):
            for piece in self.pieces(text, reply):
                self.send({"message": {"role": "assistant", key: piece}, "done": False})
        for number, (name, arguments) in enumerate(reply.calls):
            wire = {"id": f"call_{len(self.server.chats)}_{number}", "function": {"name": name, "arguments": arguments}}
            self.send({"message": {"role": "assistant", "tool_calls": [wire]}, "done": False})
        if reply.error:
            self.send({"error": reply.error})
        elif reply.ending == "hang":
            self.rfile.read(1)
            self.server.hung_up.set()
        elif reply.ending != "drop":
            written = len(reply.thinking + reply.text + json.dumps(reply.calls)) // 3 + 1
            counts = {"prompt_eval_count": tokens(body), "eval_count": reply.eval_count or written}
            self.send(
                {
                    "message": {},
                    "done": True,
                    "done_reason": reply.ending,
                    "eval_duration": int(reply.seconds * 1e9),
                    **counts,
                }
            )
