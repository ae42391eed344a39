"""Tools from the MCP servers in the user's config.

The servers start together when their tools are first asked for. One that fails is reported and left out. Each tool is
offered as `SERVER__TOOL`, and each call to it asks the user, until they allow that tool. A server's own word that a
tool only reads is not taken for that.
"""

import asyncio
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treadle.config import Config, McpServer
from treadle.errors import MissingExtra, TreadleError
from treadle.events import ActionProposal, Decision
from treadle.messages import ToolKind, ToolSpec
from treadle.printable import revealed
from treadle.shell.process import shortened
from treadle.tools.base import Pending, Result, Scope, Tool

if TYPE_CHECKING:
    from treadle.tools.mcp.connection import Connection

MAX_NAME = 64


@dataclass(frozen=True, slots=True)
class OfferedTool:
    """One tool of a server."""

    name: str
    """As the server calls it."""
    tool: Tool
    chosen: bool

    @property
    def tokens(self) -> int:
        """An estimate of what it adds to every request."""
        return len(json.dumps(self.tool.spec.as_function(), ensure_ascii=False)) // 4


@dataclass(slots=True)
class ToolListing:
    server: str
    offers: list[OfferedTool] = field(default_factory=list)
    problem: str = ""
    instructions: str = ""

    @property
    def chosen(self) -> list[OfferedTool]:
        return [offer for offer in self.offers if offer.chosen]

    def __str__(self) -> str:
        tokens = sum(offer.tokens for offer in self.chosen)
        return f"{self.server}: {len(self.chosen)} of {len(self.offers)} tools, about {tokens:,} tokens"


class McpTools:
    def __init__(self, config: Config, notify: Callable[[str], None], workspace: Path | None = None) -> None:
        """The servers start in `workspace`, or without one in the current folder."""
        self.workspace = workspace
        self.servers = config.mcp
        self.notify = notify
        self.connections: list[Connection] = []
        self.starting: asyncio.Task[list[ToolListing]] | None = None

    async def tools(self) -> list[Tool]:
        """The same list every time, whatever becomes of the servers, since the prompt must not change."""
        tools = []
        for listing in await self.listings():
            tools += [offer.tool for offer in listing.chosen]
        return tools

    async def instructions(self, budget: int) -> str:
        """What the servers with a chosen tool say about their use. They share `budget` characters."""
        speaking = [listing for listing in await self.listings() if listing.chosen and listing.instructions]
        parts = []
        for listing in speaking:
            text = shortened(listing.instructions, budget // len(speaking))
            parts.append(f"MCP server {listing.server} says this about its tools:\n{text}")
        return "\n\n".join(parts)

    async def listings(self) -> list[ToolListing]:
        if not self.servers:
            return []
        if self.starting is None:
            self.starting = asyncio.create_task(self._start())
        # Unlike a plain await, this leaves the start running for the next caller if this one is cancelled.
        await asyncio.wait([self.starting])
        if self.starting.cancelled():
            return []
        return self.starting.result()

    async def close(self) -> None:
        if self.starting:
            self.starting.cancel()
            await asyncio.wait([self.starting])
        await asyncio.gather(*(connection.close() for connection in self.connections))

    async def _start(self) -> list[ToolListing]:
        try:
            # The SDK takes over half a second to import, which would freeze the screen.
            module = await asyncio.to_thread(import_module, "treadle.tools.mcp.connection")
        except ImportError:
            self.notify(str(MissingExtra("mcp", "Using MCP servers")))
            return []
        self.connections = [module.Connection(name, server, self.workspace) for name, server in self.servers.items()]
        found = await asyncio.gather(*(each.tools() for each in self.connections), return_exceptions=True)
        taken: set[str] = set()
        listings = [_listing(each, specs, taken) for each, specs in zip(self.connections, found, strict=True)]
        for listing in listings:
            if listing.problem:
                self.notify(listing.problem)
        working = [str(listing) for listing in listings if listing.offers]
        if working:
            self.notify(f"MCP {'; '.join(working)}.")
        return listings


def _listing(connection: "Connection", specs: list[ToolSpec] | BaseException, taken: set[str]) -> ToolListing:
    listing = ToolListing(connection.name, instructions=connection.instructions)
    if isinstance(specs, BaseException):
        listing.problem = f"{specs} Its tools are left out."
        return listing
    # A server that treadle starts works in the workspace.
    kind: ToolKind = "delegate" if connection.server.command else "other"
    for spec in specs:
        name = _unique(f"{connection.name}__{spec.name}", taken)
        tool = Tool(replace(spec, name=name, kind=kind), partial(_prepare, connection, spec.name, name))
        listing.offers.append(OfferedTool(spec.name, tool, _is_chosen(spec.name, connection.server)))
    known = {spec.name.lower() for spec in specs}
    wanted = connection.server.tools or ()
    missing = [name for name in wanted if name.lower() not in known]
    if missing:
        listing.problem = f"MCP server {connection.name} has no tool {', '.join(missing)}. `treadle mcp` lists them."
    return listing


def _is_chosen(name: str, server: McpServer) -> bool:
    return server.tools is None or name.lower() in map(str.lower, server.tools)


def _unique(wanted: str, taken: set[str]) -> str:
    """A name that every model server accepts and that is not in `taken`, to which it is added."""
    name = stem = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)[:MAX_NAME]
    numbers = count(2)
    while name in taken:
        name = f"{stem[: MAX_NAME - 6]}_{next(numbers)}"
    taken.add(name)
    return name


async def _prepare(
    connection: "Connection", name: str, offered_as: str, arguments: dict[str, Any], scope: Scope
) -> Pending:
    async def apply(_: Decision) -> Result:
        try:
            answer = await connection.call(name, arguments)
        except TreadleError as error:
            return Result(shortened(str(error), scope.budget), "failed", "failed")
        body = shortened(answer.text or "(no output)", scope.budget)
        if answer.failed:
            return Result(body, "failed", "failed", pictures=answer.pictures)
        return Result(body, f"{len(answer.text):,} characters", pictures=answer.pictures)

    detail = "\n".join(map(revealed, json.dumps(arguments, ensure_ascii=False, indent=2).split("\n")))
    return Pending(ActionProposal(f"Call {name} on MCP server {connection.name}", detail, offered_as), apply)
