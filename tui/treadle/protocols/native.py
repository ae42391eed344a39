"""Tool schemas in the request, for models whose server knows their call format."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace

from treadle.messages import PROGRESS, Message, Request, ToolSpec
from treadle.protocols.base import Exchange, Piece
from treadle.protocols.reading import read_reply

# These come beside other calls, so their schemas spend no tokens on the checklist. It is still read from them.
_KINDS_WITHOUT_CHECKLIST = ("move", "delete")


class NativeProtocol:
    name = "native"
    drives_tools = True
    """Kept for code that was written for the first release."""

    def instructions(self, tools: Sequence[ToolSpec]) -> str:
        return f'For a task of several steps, add {PROGRESS} to a call: lines of "- [x] done" and "- [ ] to do".'

    def prefix(self, history: Sequence[Message], tools: Sequence[ToolSpec]) -> Request:
        return Request(tuple(history), tuple(map(_with_progress, tools)), copying=True)

    def reply(self, exchange: Exchange) -> AsyncGenerator[Piece]:
        return read_reply(exchange, self.prefix(exchange.history, exchange.tools))


def _with_progress(tool: ToolSpec) -> ToolSpec:
    if tool.kind in _KINDS_WITHOUT_CHECKLIST:
        return tool
    properties = (tool.parameters.get("properties") or {}) | {PROGRESS: {"type": "string"}}
    return replace(tool, parameters=tool.parameters | {"properties": properties})
