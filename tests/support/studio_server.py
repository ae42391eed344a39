"""An MCP server that has instructions, and answers with pictures and structured content."""

import os

from mcp import types
from mcp.server.mcpserver import MCPServer

server = MCPServer("studio", instructions="Take a shot before you measure.", log_level="ERROR")


@server.tool()
def shot() -> types.CallToolResult:
    picture = types.ImageContent(type="image", data="iVBORw0KGgo=", mime_type="image/png")
    return types.CallToolResult(content=[picture], structured_content={"width": 640})


@server.tool()
def folder() -> str:
    return os.getcwd()  # noqa: PTH109


server.run()
