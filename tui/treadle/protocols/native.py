"""Tool schemas in the request, for models whose server knows their call format."""

from collections.abc import Sequence
from dataclasses import replace

from treadle.messages import PROGRESS, Message, Request, ToolSpec

# These come beside other calls, so their schemas spend no tokens on the checklist. It is still read from them.
_KINDS_WITHOUT_CHECKLIST = ("move", "delete")


class NativeProtocol:
    def instructions(self, tools: Sequence[ToolSpec]) -> str:
        return f'For a task of several steps, add {PROGRESS} to a call: lines of "- [x] done" and "- [ ] to do".'

    def request(self, history: Sequence[Message], tools: Sequence[ToolSpec]) -> Request:
        return Request(tuple(history), tuple(map(_with_progress, tools)), copying=True)


def _with_progress(tool: ToolSpec) -> ToolSpec:
    if tool.kind in _KINDS_WITHOUT_CHECKLIST:
        return tool
    properties = (tool.parameters.get("properties") or {}) | {PROGRESS: {"type": "string"}}
    return replace(tool, parameters=tool.parameters | {"properties": properties})
