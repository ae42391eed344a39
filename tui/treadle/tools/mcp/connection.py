"""One MCP server, through the official SDK. Every wait is bounded, and every failure is a `TreadleError`."""

import asyncio
import json
import logging
from pathlib import Path
from typing import Any

from mcp import Client, ConnectionClosedError, types
from mcp.shared.exceptions import SessionNotFoundError

from treadle import __version__
from treadle.config import McpServer
from treadle.errors import TreadleError
from treadle.messages import ToolSpec, wellformed
from treadle.tools.mcp.answers import Answer, answer_from
from treadle.tools.mcp.schemas import plain_schema
from treadle.tools.mcp.transport import Channel

START_SECONDS = 20
CLOSE_SECONDS = 2
MAX_TOOLS = 2000

# With no handler, Python would print the SDK's tracebacks over the screen.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Connection:
    """The SDK's client must be entered and left by one task, so a task of its own holds it while others call."""

    def __init__(self, name: str, server: McpServer, workspace: Path | None) -> None:
        self.name = name
        self.server = server
        self.channel = Channel(server, workspace)
        self.instructions = ""
        """What the server said about its tools when it first started."""
        self.holder: asyncio.Task[None] | None = None
        self.client: Client | None = None
        self.attempted = asyncio.Event()
        """Set once the attempt to connect has succeeded or failed."""
        self.lock = asyncio.Lock()
        self.legacy = False
        """Whether to open with `initialize`, in place of first asking which protocols the server knows."""

    async def tools(self) -> list[ToolSpec]:
        seconds = min(self.server.timeout, START_SECONDS)
        try:
            async with asyncio.timeout(seconds):
                client = await self._first_connection()
                self.instructions = (client.instructions or "").strip()
                return await _listed(client)
        except Exception as error:
            cause = self._cause(error, seconds)
            await self.close()
            raise TreadleError(f"MCP server {self.name} did not start: {cause}. Check it in config.toml.") from None

    async def call(self, tool: str, arguments: dict[str, Any]) -> Answer:
        sendable = json.loads(wellformed(json.dumps(arguments, ensure_ascii=False)))
        try:
            async with asyncio.timeout(self.server.timeout):
                result = await self._call(tool, sendable)
        except Exception as error:
            if isinstance(error, ConnectionClosedError):
                # The holder learns the cause as it leaves the client, and the next call must start afresh.
                await self.close()
            raise TreadleError(f"MCP server {self.name} failed: {self._cause(error, self.server.timeout)}.") from None
        return answer_from(result, tool)

    async def close(self) -> None:
        holder = self.holder
        if holder:
            self.channel.ended.set()
            if self.client:
                await asyncio.wait([holder], timeout=CLOSE_SECONDS)
            holder.cancel()
            await asyncio.wait([holder], timeout=CLOSE_SECONDS)

    async def _first_connection(self) -> Client:
        try:
            return await self._connected()
        except ConnectionError:
            if not self.channel.exited:
                raise
        # A server built with the Rust SDK before 3.0 quits on any request that comes before `initialize`.
        self.legacy = True
        return await self._connected()

    async def _call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        client = await self._connected()
        channel = self.channel
        try:
            return await client.call_tool(tool, arguments)
        except SessionNotFoundError:
            # The server has restarted or dropped the session. It did not run the call, so it is safe to send again.
            channel.ended.set()
            return await (await self._connected()).call_tool(tool, arguments)

    async def _connected(self) -> Client:
        """Starts the server, or starts it again if it has died."""
        async with self.lock:
            if self.holder is None or self.channel.ended.is_set():
                await self.close()
                self.channel = Channel(self.server, self.channel.workspace)
                self.attempted = asyncio.Event()
                self.holder = asyncio.create_task(self._hold(self.channel, self.attempted))
            await self.attempted.wait()
            if self.client is None:
                raise ConnectionError("it closed the connection")
            return self.client

    async def _hold(self, channel: Channel, attempted: asyncio.Event) -> None:
        identity = types.Implementation(name="treadle", version=__version__)
        try:
            mode = "legacy" if self.legacy else "auto"
            async with Client(
                channel.open(), mode=mode, client_info=identity, validate_tool_results=False
            ) as self.client:
                attempted.set()
                await channel.ended.wait()
        except Exception as error:
            channel.fault = channel.fault or _innermost(error)
        finally:
            self.client = None
            channel.ended.set()
            attempted.set()

    def _cause(self, error: Exception, seconds: float) -> str:
        cause = _innermost(error)
        if isinstance(error, TimeoutError):
            cause = f"no answer in {seconds:g} s"
        if self.channel.ended.is_set():
            cause = f"{self.channel.fault or cause}{self.channel.last_words()}"
        return cause[:600].rstrip(".")


async def _listed(client: Client) -> list[ToolSpec]:
    specs: list[ToolSpec] = []
    cursor = None
    while len(specs) <= MAX_TOOLS:
        page = await client.list_tools(cursor=cursor)
        specs += map(_spec, page.tools)
        cursor = page.next_cursor
        if not cursor:
            return specs
    raise ValueError(f"it lists over {MAX_TOOLS:,} tools")


def _spec(tool: types.Tool) -> ToolSpec:
    return ToolSpec(tool.name, (tool.description or "").strip(), plain_schema(tool.input_schema))


def _innermost(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
