"""A saved conversation as events, from which each front end draws it again."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from treadle.events import CallFinished, CallStarted, Replied
from treadle.messages import Message, ToolCall


@dataclass(frozen=True, slots=True)
class Prompted:
    """The user sent a prompt, or a `!command`."""

    message: Message


@dataclass(frozen=True, slots=True)
class Added:
    """treadle added a message of its own that has a summary for the screen, such as a request to try again."""

    message: Message


PastEvent = Prompted | Added | Replied | CallStarted | CallFinished


def replay(messages: Iterable[Message], describe: Callable[[ToolCall], CallStarted]) -> Iterator[PastEvent]:
    """`describe` is the agent's method of that name. The calls of a reply all start before any of them finishes."""
    for message in messages:
        if message.is_prompt:
            yield Prompted(message)
        elif message.role == "assistant":
            yield Replied(message)
            for call in message.calls:
                yield describe(call)
        elif message.role == "tool":
            yield CallFinished.of(message)
        elif message.summary:
            yield Added(message)
