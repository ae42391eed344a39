"""A tap between treadle and a real Ollama, which notes when each answer begins."""

import json
import os
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection

from tests.bench.isolation import address
from tests.bench.terminal import Stuck
from tests.support.server import ModelServer, OllamaHandler

WINDOW = 8192
PATIENCE = 600


@dataclass
class Exchange:
    body: dict
    first_token: float = 0

    @property
    def is_choice(self):
        return "format" in self.body

    @property
    def is_warming(self):
        return self.body["options"].get("num_predict") == 1


class Tap(OllamaHandler):
    def do_GET(self):
        self._forward(None, None)

    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        body, exchange = json.loads(data), None
        if (body.get("messages") or body.get("prompt")) and not body.get("_debug_render_only"):
            self.server.exchanges.append(exchange := Exchange(body))
        with suppress(ConnectionError):
            self._forward(data, exchange)

    def _forward(self, data, exchange):
        with closing(_connect(self.server.host)) as connection:
            connection.request(self.command, self.path, data)
            response = connection.getresponse()
            self.start(response.status, response.headers["Content-Type"])
            for line in response:
                if exchange and not exchange.first_token:
                    exchange.first_token = time.monotonic()
                self.wfile.write(line)


@contextmanager
def tapped(host):
    """A server whose `exchanges` lists the requests."""
    with ModelServer(handler=Tap) as tap:
        tap.host = host
        tap.exchanges = []
        yield tap


def chill(host, model):
    """Load the model as treadle would, and replace what it has cached. That takes a server with one slot."""
    body = {"messages": [{"role": "system", "content": os.urandom(4).hex()}], "truncate": False, "shift": False}
    ask(host, "/api/chat", model=model, stream=False, options={"num_ctx": WINDOW, "num_predict": 1}, **body)


def ask(host, path, **body):
    try:
        with closing(_connect(host)) as connection:
            connection.request("POST" if body else "GET", path, json.dumps(body) if body else None)
            answer = json.load(connection.getresponse())
    except (OSError, ValueError) as error:
        raise Stuck(f"No Ollama answers at --host: {error}") from None
    if "error" in answer:
        raise Stuck(f"Ollama says: {answer['error']}")
    return answer


def _connect(host):
    return HTTPConnection(*address(host), timeout=PATIENCE)
