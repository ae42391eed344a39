"""`treadle mcp`: the tools of each MCP server, which are chosen, and what they cost."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.config import Config, load_config
from treadle.errors import MissingExtra
from treadle.printable import printable

if TYPE_CHECKING:
    from treadle.tools.mcp.servers import ToolListing


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'Choose among a server\'s tools with tools = ["NAME", …] under [mcp.SERVER] in config.toml.'


def run(arguments: argparse.Namespace) -> int:
    import asyncio
    from importlib.util import find_spec

    config = load_config().for_project(Path.cwd())
    if not config.mcp:
        print(f"No MCP servers. Add a table [mcp.NAME] with a command or a url to {config.folders.config_file}.")
        return 0
    if find_spec("mcp") is None:
        raise MissingExtra("mcp", "Using MCP servers")
    listings = asyncio.run(_listings(config))
    print(printable("\n\n".join(map(_describe, listings))))
    if not listings or any(listing.problem for listing in listings):
        return 1
    return 0


async def _listings(config: Config) -> list["ToolListing"]:
    from treadle.tools.mcp.servers import McpTools

    servers = McpTools(config, notify=lambda _: None)
    try:
        return await servers.listings()
    finally:
        await servers.close()


def _describe(listing: "ToolListing") -> str:
    lines = []
    if listing.offers or not listing.problem:
        lines.append(str(listing))
    width = max((len(offer.name) for offer in listing.offers), default=0)
    for offer in listing.offers:
        summary = offer.tool.spec.description.partition("\n")[0][:60]
        tick = "x" if offer.chosen else " "
        lines.append(f"  [{tick}] {offer.name:<{width}} {offer.tokens:>5}  {summary}".rstrip())
    if listing.problem:
        lines.append(listing.problem)
    return "\n".join(lines)
