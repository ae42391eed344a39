"""A conversation in the shape that the strictest chat templates demand.

Such a template refuses two user messages in a row, an answer with no question before it, or two calls with one id.
Some also refuse long ids or pictures, and say so only in an error, so `Shaper` remembers those refusals.
The stored conversation is never changed. The same messages always get the same shape, so the server's cache holds.
"""

import hashlib
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from itertools import groupby

from treadle.backends.quirks import means
from treadle.errors import ContextOverflow, TreadleError
from treadle.messages import Chunk, Message, Options, Picture, Request

_SHORT_ID_LENGTH = 9
_OPENING = Message("user", "(The conversation begins.)")
_INTERRUPTED = Message("assistant", "(I was interrupted here.)")
_BEFORE_PICTURES = Message("assistant", "(I will look at the pictures.)")


class IdsRefused(TreadleError):
    """The server takes only call ids of nine letters and digits."""


class PicturesRefused(TreadleError):
    """The model cannot see."""


def shape_refusal(error: str) -> TreadleError | None:
    """The failure that a server's error stands for, if it objects to the size or the shape of the conversation."""
    if means("overflow", error):
        return ContextOverflow(error)
    if means("short_ids", error):
        return IdsRefused(error)
    if means("no_pictures", error):
        return PicturesRefused(error)
    return None


class Shaper:
    """Shapes each request for one server, and learns from that server's refusals."""

    def __init__(self, send: Callable[[Options, Request], AsyncGenerator[Chunk]]) -> None:
        self.blind: set[str] = set()
        """The models that take no pictures."""
        self._short_ids = False
        self._send = send

    async def chat(self, options: Options, request: Request) -> AsyncGenerator[Chunk]:
        while True:
            messages = list(request.messages)
            if options.model in self.blind:
                messages = list(map(_without_pictures, messages))
            messages = list(with_distinct_ids(alternating(_pictures_after_results(messages)), self._short_ids))
            try:
                async with aclosing(self._send(options, replace(request, messages=messages))) as chunks:
                    async for chunk in chunks:
                        yield chunk
                return
            except IdsRefused:
                if self._short_ids:
                    raise
                self._short_ids = True
            except PicturesRefused as refusal:
                self.blind.add(options.model)
                raise TreadleError(
                    f"{options.model} takes no pictures: {refusal}. Choose a model that can see, "
                    "or ask again and the pictures will be left out."
                ) from None


def alternating(messages: Sequence[Message]) -> list[Message]:
    """`messages`, with user and assistant strictly in turn. As for Mistral, calls and results do not count."""
    shaped: list[Message] = []
    answer_due = False
    for message in messages:
        if shaped and _can_join(shaped[-1], message):
            shaped[-1] = _join(shaped[-1], message)
            continue
        is_first = not shaped or shaped[-1].role == "system"
        if message.role == "user" and answer_due:
            shaped.append(_INTERRUPTED)
        elif message.role == "assistant" and is_first:
            shaped.append(_OPENING)
        shaped.append(message)
        answer_due = message.role in ("user", "tool")
    return shaped


def with_distinct_ids(messages: Sequence[Message], short: bool = False) -> Iterator[Message]:
    """`messages`, with a new id for each call that repeats one within its reply, and for that call's result.

    With `short`, every id that is not nine letters and digits is replaced too.
    """
    sent_as: defaultdict[str, deque[str]] = defaultdict(deque)
    for message in messages:
        if message.calls:
            sent_as.clear()
            calls = []
            for call in message.calls:
                repeats = len(sent_as[call.id])
                new_id = call.id
                if repeats or (short and not _is_short(call.id)):
                    new_id = _derived_id(f"{repeats} {call.id}")
                calls.append(replace(call, id=new_id))
                sent_as[call.id].append(new_id)
            message = replace(message, calls=tuple(calls))
        elif message.role == "tool" and sent_as[message.call_id]:
            message = replace(message, call_id=sent_as[message.call_id].popleft())
        yield message


def started_answer(request: Request) -> str:
    """The text that the reply is to continue: that of an assistant message at the end of the request."""
    if not request.messages:
        return ""
    last = request.messages[-1]
    if last.role != "assistant" or last.calls:
        return ""
    return last.text


def _derived_id(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:_SHORT_ID_LENGTH]


def _is_short(call_id: str) -> bool:
    return len(call_id) == _SHORT_ID_LENGTH and call_id.isascii() and call_id.isalnum()


def _can_join(first: Message, second: Message) -> bool:
    return first.role == second.role and first.role != "tool" and not first.calls


def _join(first: Message, second: Message) -> Message:
    return replace(
        second,
        content="\n\n".join(filter(None, (first.text, second.text))),
        attached="",
        thinking="\n\n".join(filter(None, (first.thinking, second.thinking))),
        pictures=first.pictures + second.pictures,
    )


def _pictures_after_results(messages: Sequence[Message]) -> list[Message]:
    """Many servers take a picture only from the user, so those of tools follow their results in such a message."""
    shaped: list[Message] = []
    for role, run in groupby(messages, lambda message: message.role):
        if role != "tool":
            shaped += run
            continue
        pictures: list[Picture] = []
        for result in run:
            pictures += result.pictures
            shaped.append(replace(result, pictures=()))
        if pictures:
            text = "(These are the pictures from your calls. They are not from the user.)"
            shaped += [_BEFORE_PICTURES, Message("user", text, pictures=tuple(pictures))]
    return shaped


def _without_pictures(message: Message) -> Message:
    if not message.pictures:
        return message
    names = ", ".join(picture.name for picture in message.pictures)
    content = f"{message.content}\n\n(Left out, as you cannot see pictures: {names})"
    return replace(message, content=content, pictures=())
