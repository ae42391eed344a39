"""What every protocol does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from treadle.events import Draft, Notice
from treadle.messages import Finish, Message, Request, Text, Thinking, ToolCall, ToolSpec

Answer = Literal["all", "last", "none"]
"""Which of a reply's doubtful calls and patches the model means."""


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
    ambiguity: "Ambiguity | None" = None
    """Set if the model should be asked what it meant. This reading is then the one that holds if it does not say."""


@dataclass(frozen=True, slots=True)
class Ambiguity:
    """Calls or patches of which the reply's form does not tell whether they are made or only shown."""

    reply: str
    """The reply's text, as the model wrote it."""
    subject: str
    """What is in doubt, such as "delete_file a.py, the patch to b.py"."""
    readings: Mapping[Answer, Reading]
    """What the reply holds, for each answer that the model can give."""
    presumed: Answer


Piece = Text | Thinking | Draft | Notice | Finish | Reading


class ModelProtocol(Protocol):
    """How the tool loop spells its tools and calls. `reading.read_reply` reads the replies of all protocols."""

    def instructions(self, tools: Sequence[ToolSpec]) -> str:
        """The protocol's part of the system prompt."""

    def request(self, history: Sequence[Message], tools: Sequence[ToolSpec]) -> Request:
        """The request for the reply that follows `history`, whose first message is the system prompt."""
