"""All the tools of an agent: the built-in ones, those for paired remotes, and those of MCP servers."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.config import Config
from treadle.events import CallStarted
from treadle.messages import ToolCall, ToolSpec
from treadle.tools.base import Tool, describe
from treadle.tools.remote.tools import remote_tools, tools_for_remotes

if TYPE_CHECKING:
    from treadle.tools.mcp.servers import McpTools


class Catalogue:
    def __init__(self, config: Config, root: Path, built_in: Sequence[Tool]) -> None:
        self._config = config
        self._root = root
        self._built_in = built_in
        self._loaded: list[Tool] = []
        self._mcp: McpTools | None = None
        # A saved call still has its caption and its kind, even if no remote is paired any more.
        known = [*built_in, *tools_for_remotes({}, config.command_timeout)]
        self._known = {tool.spec.name: tool for tool in known}
        self.specs = [tool.spec for tool in known]
        """Of treadle's own tools, whether or not they are on offer at the moment."""

    async def load(self, notify: Callable[[str], None]) -> None:
        """Read the pairings and start the MCP servers. `notify` tells the user of a server that did not start."""
        if self._config.mcp and self._mcp is None:
            # The SDK takes long to import, and is an optional extra.
            from treadle.tools.mcp.servers import McpTools

            self._mcp = McpTools(self._config, notify, self._root)
        loaded = list(remote_tools(self._config))
        if self._mcp:
            loaded += await self._mcp.tools()
        self._loaded = loaded

    async def instructions(self, budget: int) -> str:
        """What the MCP servers say about their tools, in about `budget` characters."""
        if self._mcp is None:
            return ""
        return await self._mcp.instructions(budget)

    @property
    def tools(self) -> list[Tool]:
        """All that can be called."""
        return [*self._built_in, *self._loaded]

    def offered(self, fixed: Collection[str] | None = None) -> list[ToolSpec]:
        """Those that the model is told of. `fixed` names the built-in ones that a session began with."""
        if fixed is None:
            built_in = [tool for tool in self._built_in if tool.offered()]
        else:
            built_in = [tool for tool in self._built_in if tool.spec.name in fixed]
        return [tool.spec for tool in built_in] + [tool.spec for tool in self._loaded if tool.offered()]

    def describe(self, call: ToolCall) -> CallStarted:
        return describe(call, self._known.get(call.name))

    def command_call(self, command: str) -> ToolCall:
        """The call that runs a shell command."""
        name = next(spec.name for spec in self.specs if spec.kind == "run")
        return ToolCall(name, {"command": command})

    async def close(self) -> None:
        if self._mcp:
            await self._mcp.close()
