"""Making Ollama go on from a closed thought or a started answer.

Templates differ in how they write a thought, and most close an assistant message that ends a request. So Ollama is
asked to render the conversation without running it, and the rendering shows what is possible. Where the last message
is left open, an ordinary chat continues it, and the server still reads the model's calls. Otherwise the rendering is
cut where the answer begins and sent as a raw prompt, whose reply comes as plain text.
"""

from dataclasses import dataclass
from typing import Any

from treadle.backends.ollama_client import OllamaClient

_THOUGHT_MARK = "treadle-5f0c1e-thought"
_ANSWER_MARK = "treadle-5f0c1e-answer"


@dataclass(frozen=True, slots=True)
class Post:
    path: str
    body: dict[str, Any]


async def after_started_answer(client: OllamaClient, body: dict[str, Any]) -> Post | None:
    """The request that continues the answer which ends `body`, or None if the server will not render."""
    *before, started = body["messages"]
    prompt = await _render(client, body | {"messages": before})
    if not prompt:
        return None
    return _raw(body, prompt + started["content"])


async def after_closed_thought(client: OllamaClient, body: dict[str, Any], may_be_raw: bool) -> Post | None:
    """The request that goes on after a closed thought, or None if this model's template allows none.

    The thought and the start of the answer are those of the assistant message that ends `body`. Without one, both are
    empty.
    """
    before = list(body["messages"])
    last: dict[str, Any] = {}
    if before[-1]["role"] == "assistant":
        last = before.pop()
    thought = last.get("thinking", "")
    started = last.get("content", "")

    marked = {"role": "assistant", "thinking": _THOUGHT_MARK, "content": _ANSWER_MARK}
    rendering = await _render(client, body | {"messages": [*before, marked]})
    prompt, answer_mark, ending = rendering.rpartition(_ANSWER_MARK)
    head, thought_mark, closing = prompt.rpartition(_THOUGHT_MARK)
    if not answer_mark or not thought_mark:
        return None

    # In a chat, Ollama applies a schema only once it has seen a thought end, and trims the end of a started answer.
    if not ending and not started and "format" not in body:
        # An empty text would make the template leave the thought out, or the parser wait for its end.
        closed = {"role": "assistant", "thinking": thought or "\n", "content": "\n"}
        return Post("/api/chat", body | {"messages": [*before, closed]})
    if may_be_raw:
        return _raw(body, head + thought + closing + started)
    return None


async def _render(client: OllamaClient, body: dict[str, Any]) -> str:
    only_render = {"_debug_render_only": True, "stream": False, "options": body["options"] | {"num_predict": 1}}
    answer = await client.call("POST", "/api/chat", body | only_render, timeout=None)
    return str((answer.get("_debug_info") or {}).get("rendered_template") or "")


def _raw(chat: dict[str, Any], prompt: str) -> Post:
    body = {key: value for key, value in chat.items() if key not in ("messages", "tools")}
    body |= {"prompt": prompt, "raw": True, "think": False}
    images = []
    for message in chat["messages"]:
        images += message.get("images", [])
    if images:
        body["images"] = images
    return Post("/api/generate", body)
