"""The built-in tools by name, whether or not they are on offer at the moment."""

from collections.abc import Iterable

from treadle.events import CallStarted
from treadle.messages import ToolCall
from treadle.tools.base import Tool, describe


class Catalogue:
    """A saved call, or one that plan mode refuses, still has its caption, its kind and its other spellings."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self._tools = {tool.spec.name: tool for tool in tools}
        self.specs = [tool.spec for tool in self._tools.values()]

    def describe(self, call: ToolCall) -> CallStarted:
        return describe(call, self._tools.get(call.name))
