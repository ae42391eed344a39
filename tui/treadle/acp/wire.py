"""Standard input and output as the SDK's transport.

The SDK's own takes only pipes, reads a line of any length, and leaves some malformed messages unanswered. It also
shares both streams with whatever else prints or reads.
"""

import asyncio
import json
import os
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from treadle.messages import wellformed

Json = dict[str, Any]

MAX_MESSAGE_BYTES = 64 * 2**20
PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
AUTH_REQUIRED = -32000
NOT_FOUND = -32002

_LAST_WORDS_SECONDS = 2


class Wire:
    """Threads read and write, so an editor that has stopped listening cannot hold up the sessions or the exit."""

    def __init__(self) -> None:
        incoming, outgoing = os.dup(0), os.dup(1)
        # From here on a stray print goes to stderr, and no child process can read the editor's messages.
        os.dup2(2, 1)
        with open(os.devnull) as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), 0)
        self._loop = asyncio.get_running_loop()
        self._received: asyncio.Queue[bytes] = asyncio.Queue()
        self._to_send: SimpleQueue[bytes] = SimpleQueue()
        self._unanswered = 0
        self._answered = asyncio.Event()
        self._writer = threading.Thread(target=self._write, args=(outgoing,), daemon=True)
        self._writer.start()
        threading.Thread(target=self._read, args=(incoming,), daemon=True).start()

    async def send(self, message: Json) -> None:
        self._put(message)
        if "method" not in message:
            self._unanswered -= 1
            self._answered.set()

    async def receive(self) -> Json | None:
        while line := await self._received.get():
            if not line.strip():
                continue
            message = self._decoded(line)
            if not message:
                continue
            is_request = "id" in message and "method" in message
            if is_request:
                self._unanswered += 1
            return message
        return None

    def hang_up(self) -> None:
        """Act as if the input had ended. Any thread may call this."""
        self._hand_over(b"")

    async def drain(self) -> None:
        """Give the requests that are under way a moment to be answered."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WORDS_SECONDS):
                while self._unanswered:
                    self._answered.clear()
                    await self._answered.wait()

    async def close(self) -> None:
        self._to_send.put(b"")
        await asyncio.to_thread(self._writer.join, _LAST_WORDS_SECONDS)

    def _decoded(self, line: bytes) -> Json | None:
        if len(line) > MAX_MESSAGE_BYTES:
            self._refuse(None, INVALID_REQUEST, f"The message is over {MAX_MESSAGE_BYTES >> 20} MB. Attach less.")
            return None
        try:
            message = json.loads(line)
        except (ValueError, RecursionError) as error:
            self._refuse(None, PARSE_ERROR, f"The line is not JSON ({error}). Send one JSON-RPC message on each line.")
            return None
        fields = message if isinstance(message, dict) else {}
        is_answer = "method" not in fields and ("result" in fields or isinstance(fields.get("error"), dict))
        if is_answer or isinstance(fields.get("method"), str):
            return fields
        if "method" not in fields and "error" in fields:
            # The request that it answers must fail, or the turn would wait for ever.
            return fields | {"error": {}}
        fix = "Send one object with a method, a result or an error. Batches are not supported."
        self._refuse(fields.get("id"), INVALID_REQUEST, f"That is not a JSON-RPC message. {fix}")
        return None

    def _refuse(self, request: object, code: int, text: str) -> None:
        known = request if isinstance(request, str | int) else None
        self._put({"jsonrpc": "2.0", "id": known, "error": {"code": code, "message": text}})

    def _put(self, message: Json) -> None:
        # Editors drop a whole message for one undecodable byte of a file.
        line = wellformed(json.dumps(message, ensure_ascii=False, separators=(",", ":")))
        self._to_send.put(line.encode() + b"\n")

    def _hand_over(self, line: bytes) -> None:
        # The loop may have ended.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._received.put_nowait, line)

    def _read(self, descriptor: int) -> None:
        with suppress(OSError), os.fdopen(descriptor, "rb") as stream:
            while line := stream.readline(MAX_MESSAGE_BYTES + 1):
                self._hand_over(line)
                # Skip the rest of a line that is too long.
                while line and not line.endswith(b"\n"):
                    line = stream.readline(2**20)
        self.hang_up()

    def _write(self, descriptor: int) -> None:
        with suppress(OSError), os.fdopen(descriptor, "wb") as stream:
            while line := self._to_send.get():
                stream.write(line)
                stream.flush()
        self.hang_up()
