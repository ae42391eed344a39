"""Tool schemas in the request, for models whose server knows their call format."""

from collections.abc import Sequence

from treadle.messages import Message, Request, ToolSpec


class NativeProtocol:
    def instructions(self, tools: Sequence[ToolSpec]) -> str:
        return ""

    def request(self, history: Sequence[Message], tools: Sequence[ToolSpec]) -> Request:
        return Request(tuple(history), tuple(tools), copying=True)
