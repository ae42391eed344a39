"""What every protocol does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from treadle.events import Draft, Notice
from treadle.messages import Finish, Message, Request, Text, Thinking, ToolCall, ToolSpec


@dataclass(frozen=True, slots=True)
class Reading:
    """What a reply turned out to hold, once all of it is known. It overrules what streamed before."""

    content: str
    thinking: str = ""
    calls: tuple[ToolCall, ...] = ()
    raw: str = ""
    fault: str = ""
    """Set if a call was cut off or malformed: tells the model what went wrong. The agent asks again."""
    faulty: str = ""
    """That call's own text."""


Piece = Text | Thinking | Draft | Notice | Finish | Reading


class ModelProtocol(Protocol):
    """How the tool loop spells its tools and calls. `reading.read_reply` reads the replies of all protocols."""

    def instructions(self, tools: Sequence[ToolSpec]) -> str:
        """The protocol's part of the system prompt."""

    def request(self, history: Sequence[Message], tools: Sequence[ToolSpec]) -> Request:
        """The request for the reply that follows `history`, whose first message is the system prompt."""
