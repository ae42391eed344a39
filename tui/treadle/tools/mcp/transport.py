"""The ways to reach an MCP server.

The SDK's own stdio transport is not used, because of what it lacks. It gathers a line without any limit on its size,
reads a flood as fast as the server writes it, and leaves a server's children running when the server itself exits.
"""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import httpx2
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from treadle.certificates import checked_authority_file
from treadle.config import McpServer, expand_home
from treadle.shell.process import GRACE_SECONDS, signal_group

MAX_MESSAGE_BYTES = 16 * 2**20
BYTES_A_SECOND = 16 * 2**20
MESSAGES_A_SECOND = 500

_TOO_LARGE = f"it sent a message of over {MAX_MESSAGE_BYTES >> 20} MB"


class Channel:
    """The streams to a server, from one start to its end, and what is known of how they ended."""

    def __init__(self, server: McpServer, workspace: Path | None) -> None:
        self.server = server
        self.workspace = workspace
        self.ended = asyncio.Event()
        self.exited = False
        self.fault = ""
        self.stderr = b""

    def open(self) -> AbstractAsyncContextManager[Any]:
        if bool(self.server.command) == bool(self.server.url):
            raise ValueError("it needs either a command or a url")
        if self.server.unset_variables:
            raise ValueError(f"it needs {', '.join(self.server.unset_variables)} to be set in the environment")
        if self.server.command:
            return self._stdio()
        return self._http()

    def last_words(self) -> str:
        """The last line that the server wrote on stderr, ready to follow an error message."""
        lines = self.stderr.decode(errors="replace").strip().splitlines()
        if not lines:
            return ""
        return f" (its last words: {lines[-1][-300:]})"

    @asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        child = await self._spawn()
        assert child.stdin and child.stdout and child.stderr
        to_client, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()
        listener = asyncio.create_task(self._keep_stderr(child.stderr))
        reader = asyncio.create_task(self._read(child.stdout, to_client, listener))
        writer = asyncio.create_task(_write(from_client, child.stdin))
        try:
            with incoming, outgoing:
                yield incoming, outgoing
        finally:
            for task in (reader, writer, listener):
                task.cancel()
            await _stop(child)

    async def _spawn(self) -> asyncio.subprocess.Process:
        pipe = asyncio.subprocess.PIPE
        program = self.server.command
        if program.startswith("~"):
            program = str(expand_home(program))
        folder = anyio.Path(self.workspace or ".", self.server.cwd)
        if not await folder.is_dir():
            raise ConnectionError(f"its cwd, {folder}, is not a folder")
        try:
            return await asyncio.create_subprocess_exec(
                program,
                *self.server.args,
                cwd=folder,
                env=get_default_environment() | self.server.env,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
        except OSError as error:
            message = f"cannot run {self.server.command}: {error.strerror}"
            if " " in self.server.command:
                message += " (command is the program alone; the rest goes in args)"
            raise ConnectionError(message) from None

    async def _read(
        self,
        stdout: asyncio.StreamReader,
        to_client: MemoryObjectSendStream[SessionMessage | Exception],
        listener: asyncio.Task[None],
    ) -> None:
        with to_client, suppress(anyio.BrokenResourceError):
            try:
                while line := await _line(stdout):
                    # Servers print banners and logs on stdout too, which do no harm.
                    with suppress(ValueError):
                        message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                        await to_client.send(SessionMessage(message))
                    await _pace(len(line), 1)
                self.exited = True
                self.fault = "it exited"
                await asyncio.wait([listener], timeout=GRACE_SECONDS)
            except OverflowError:
                self.fault = _TOO_LARGE
            self.ended.set()

    async def _keep_stderr(self, stderr: asyncio.StreamReader) -> None:
        while data := await stderr.read(2**16):
            self.stderr = (self.stderr + data)[-2000:]
            await _pace(len(data), 1)

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        async def limit(response: httpx2.Response) -> None:
            if response.status_code in (401, 403):
                self.fault = f"it answered {response.status_code}, so its headers need a valid key"
                self.ended.set()
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _Paced(response.stream, endless=response.request.method == "GET")

        trust = httpx2.create_ssl_context(trust_env=False)
        if self.server.url.startswith("https") and (authority := checked_authority_file()):
            trust.load_verify_locations(authority)
        async with (
            httpx2.AsyncClient(
                # Sizes are counted on the wire, so nothing may be compressed.
                headers=self.server.headers | {"Accept-Encoding": "identity"},
                timeout=httpx2.Timeout(None, connect=5),
                trust_env=False,
                verify=trust,
                event_hooks={"response": [limit]},
            ) as http,
            streamable_http_client(self.server.url, http_client=http, max_sse_event_size=MAX_MESSAGE_BYTES) as streams,
        ):
            yield streams


class _Paced(httpx2.AsyncByteStream):
    """A response that is read at a limited rate and, unless it is an `endless` stream of events, to a limited size."""

    def __init__(self, stream: httpx2.AsyncByteStream, endless: bool) -> None:
        self.stream = stream
        self.endless = endless

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for data in self.stream:
            size += len(data)
            if size > MAX_MESSAGE_BYTES and not self.endless:
                raise httpx2.ReadError(_TOO_LARGE)
            yield data
            await _pace(len(data), data.count(b"\ndata:"))

    async def aclose(self) -> None:
        await self.stream.aclose()


async def _pace(size: int, messages: int) -> None:
    """Wait in proportion to what was read, so that a server that floods cannot freeze the screen."""
    await asyncio.sleep(size / BYTES_A_SECOND + messages / MESSAGES_A_SECOND)


async def _line(stream: asyncio.StreamReader) -> bytes:
    """The next line; empty at the end of the stream. Raises `OverflowError` for one that is too long."""
    line = bytearray()
    while len(line) <= MAX_MESSAGE_BYTES:
        try:
            return bytes(line + await stream.readuntil())
        except asyncio.LimitOverrunError as overrun:
            line += await stream.read(overrun.consumed)
        except asyncio.IncompleteReadError:
            return b""
    raise OverflowError


async def _write(from_client: MemoryObjectReceiveStream[SessionMessage], stdin: asyncio.StreamWriter) -> None:
    with from_client:
        async for each in from_client:
            # If the server has died, the reader says so, with the cause.
            with suppress(OSError):
                stdin.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
                await stdin.drain()


async def _stop(child: asyncio.subprocess.Process) -> None:
    """The protocol's order: close its input, then SIGTERM, then SIGKILL."""
    assert child.stdin
    child.stdin.close()
    try:
        await _grace(child)
        signal_group(child.pid, signal.SIGTERM)
        await _grace(child)
    finally:
        signal_group(child.pid, signal.SIGKILL)
        # A flood leaves output unread, and asyncio has no public way to close those pipes.
        # Closing the whole transport would reap the child behind asyncio's back, which it reports on stderr.
        for descriptor in (1, 2):
            child._transport.get_pipe_transport(descriptor).close()  # type: ignore[attr-defined]
        await _grace(child)


async def _grace(child: asyncio.subprocess.Process) -> None:
    with anyio.move_on_after(GRACE_SECONDS, shield=True):
        await child.wait()
