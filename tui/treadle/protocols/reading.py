"""Reading a reply for the protocols that let the model drive tools."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from treadle.messages import Chunk, Finish, Text, Thinking, ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.base import Piece
from treadle.workspace.folder import Workspace


async def read_reply(chunks: AsyncGenerator[Chunk], toolbox: Toolbox, workspace: Workspace) -> AsyncGenerator[Piece]:
    """Whichever way the model was asked to call, it may use the other, so both are read."""
    # Imported here because it brings in `regex`, which nothing needs before the first reply.
    from treadle.protocols.scan import Scanner

    scanner = Scanner(toolbox)
    thoughts: list[str] = []
    native: list[ToolCall] = []
    finish = None
    async with aclosing(chunks):
        async for chunk in chunks:
            match chunk:
                case Text(text):
                    for piece in scanner.feed(text):
                        yield piece
                case Thinking(text):
                    thoughts.append(text)
                    yield chunk
                case ToolCall():
                    native.append(chunk)
                case Finish():
                    finish = chunk
    for piece in scanner.close(truncated=finish is None or finish.reason == "length"):
        yield piece
    if finish:
        yield finish
    reading = await asyncio.to_thread(scanner.reading, native, workspace)
    yield replace(reading, thinking="".join(thoughts) + reading.thinking)
