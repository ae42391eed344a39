"""The model's context: what it reads of the log, and how large that is."""

import json
from dataclasses import replace

from treadle.messages import Message, Request
from treadle.sessions.entries import Compaction, Said
from treadle.sessions.log import Log
from treadle.tools.result import USER_SAYS

UNCOMPACTED = Compaction(0, 0, "")
_DROPPED = "(Output dropped to save room. Call again if you need it.)"
_SHORT_OUTPUT = 160
_FRAME_BYTES = 40
# Servers scale a picture to some hundreds of tokens, whatever its bytes.
_PICTURE_BYTES = 2400


def context(log: Log, system: Message, compaction: Compaction | None = None, reasoned: bool = False) -> list[Message]:
    """With `reasoned`, a call keeps the thinking that led to it, which some servers demand back."""
    compaction = compaction or log.last(Compaction) or UNCOMPACTED
    messages = [system]
    if compaction.summary:
        messages.append(Message("user", compaction.summary, automatic=True))
    for position, said in log.of(Said):
        message = said.message
        if position >= compaction.start and message.role != "system":
            if position < compaction.stale:
                message = _stale(message, reasoned)
            elif message.partial:
                message = replace(message, thinking="", raw="")
            if message.role != "assistant" or message.content or message.calls or message.raw:
                messages.append(message)
    return messages


def users_words(message: Message) -> str:
    """What the user wrote of `message`: a prompt, or their answer to a proposal."""
    return message.content if message.is_prompt else message.note


def _stale(message: Message, reasoned: bool) -> Message:
    if message.role == "tool" and len(message.content) > _SHORT_OUTPUT:
        short = _DROPPED if message.status == "ok" else message.content[:_SHORT_OUTPUT] + "…"
        if message.note:
            short += f"\n{USER_SAYS}{message.note}"
        return replace(message, content=short)
    if reasoned and message.calls:
        return message
    return replace(message, attached="", pictures=(), thinking="", raw="" if message.thinking else message.raw)


class Meter:
    """Estimates tokens from bytes, at the rate that the server last reported."""

    def __init__(self) -> None:
        self.rate = 1 / 3

    def tokens(self, request: Request) -> int:
        return round(_size(request) * self.rate)

    def learn(self, request: Request, tokens: int) -> None:
        size = _size(request)
        # In a short request the template's own tokens drown the rate.
        if tokens and size > 1500:
            self.rate = min(max(tokens / size, 1 / 5), 1)

    def overflowed(self, request: Request, window: int) -> None:
        self.rate = min(max(self.rate * 1.1, window / _size(request)), 1.5)


def context_limit(window: int) -> int:
    """The most that a request may take, leaving the rest for the reply."""
    return window - min(window // 4, 8192)


def output_budget(window: int) -> int:
    """The characters that one tool result may take: about a fifth of the window."""
    return min(window * 3 // 5, 60_000)


def _size(request: Request) -> int:
    size = len(json.dumps([tool.as_function() for tool in request.tools]))
    for message in request.messages:
        text = message.text + message.thinking
        for call in message.calls:
            text += call.name + json.dumps(call.arguments, ensure_ascii=False)
        size += len(text.encode(errors="replace")) + _FRAME_BYTES * (1 + len(message.calls))
        size += _PICTURE_BYTES * len(message.pictures)
    return size
