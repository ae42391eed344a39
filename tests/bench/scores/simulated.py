"""A loopback server for a model without tools, whose replies a function works out from each request."""

import json
from contextlib import contextmanager

from tests.support.server import MODEL, ModelServer, OllamaHandler, model

CHARACTERS_PER_TOKEN = 4
GUIDED = ("--protocol", "plain")


class Handler(OllamaHandler):
    """It counts tokens as a real tokenizer does on average, since treadle fits what it shows to those counts."""

    def post(self, body):
        if self.path == "/api/show":
            super().post(body)
            return
        messages = body.get("messages") or []
        has_question = any(message["role"] != "system" for message in messages)
        is_warming = body.get("options", {}).get("num_predict") in (0, 1)
        text = ""
        if has_question and not is_warming:
            text = self.server.next_reply(body)
        read = json.dumps([messages, body.get("tools")], ensure_ascii=False)
        counts = {
            "prompt_eval_count": len(read) // CHARACTERS_PER_TOKEN,
            "prompt_eval_duration": 10**7,
            "eval_count": len(text) // CHARACTERS_PER_TOKEN + 1,
            "eval_duration": 10**8,
        }
        self.start(kind="application/x-ndjson")
        for at in range(0, len(text), 200):
            self.send({"message": {"role": "assistant", "content": text[at : at + 200]}, "done": False})
        self.send({"message": {"role": "assistant", "content": ""}, "done": True, "done_reason": "stop", **counts})


@contextmanager
def simulated_model(reply_to):
    """`reply_to` is given the body of a request, and returns the text of the reply."""
    with ModelServer(models=[model(MODEL, capabilities=("completion",))], handler=Handler) as server:
        server.otherwise = reply_to
        yield server


def text_of(body):
    return "\n".join(message.get("content") or "" for message in body["messages"])
