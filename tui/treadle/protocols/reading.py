"""Reading a reply for the protocols that let the model drive tools."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace

from treadle.messages import Chunk, Finish, Text, Thinking, ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.base import Ambiguity, Piece, Reading
from treadle.workspace.folder import Workspace


async def read_reply(
    chunks: AsyncGenerator[Chunk],
    toolbox: Toolbox,
    workspace: Workspace,
    settle: Callable[[Ambiguity], Awaitable[Reading]] | None = None,
) -> AsyncGenerator[Piece]:
    """Whichever way the model was asked to call, it may use the other, so both are read.

    `settle` picks the reading where the reply leaves an ambiguity. Without it, the presumed one holds.
    """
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
    if reading.ambiguity and settle:
        reading = await settle(reading.ambiguity)
    yield replace(reading, thinking="".join(thoughts) + reading.thinking)
