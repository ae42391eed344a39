"""What every protocol does."""

from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from treadle.events import Draft, Notice
from treadle.messages import Chunk, Finish, Message, Request, Text, Thinking, ToolCall, ToolSpec
from treadle.workspace.folder import Workspace

Chat = Callable[[Request], AsyncGenerator[Chunk]]


@dataclass(frozen=True, slots=True)
class Exchange:
    """All that a protocol needs to get the model's next reply."""

    history: Sequence[Message]
    """The model's context. The system message is first; a user message or tool results are last."""
    tools: Sequence[ToolSpec]
    workspace: Workspace
    window: int
    chat: Chat
    known: Sequence[ToolSpec] = ()
    """The built-in tools, on offer or not."""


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
    name: str

    def instructions(self, tools: Sequence[ToolSpec]) -> str:
        """The protocol's part of the system prompt."""

    def prefix(self, history: Sequence[Message], tools: Sequence[ToolSpec]) -> Request:
        """What any request that follows `history` starts with. Used to warm the server and to measure the context."""

    def reply(self, exchange: Exchange) -> AsyncGenerator[Piece]:
        """Stream one reply; `Reading` comes last. A reading without calls ends the turn."""
