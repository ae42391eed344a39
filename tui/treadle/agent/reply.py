"""Getting one reply from the model, and judging how it ended.

While a reply streams, its pieces go to the front end, and what has come so far is saved twice a second. So whatever
the user has seen is in the session, however the reply ends: by a fault, a stop or a kill.
"""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace

from treadle.backends.runaway import Runaway
from treadle.errors import BrokenReply, CallParseError, TreadleError
from treadle.events import Draft, Event, Replied
from treadle.messages import Finish, Message, Text, Thinking
from treadle.protocols.base import Piece, Reading
from treadle.quoting import fenced
from treadle.sessions.entries import Said
from treadle.sessions.session import Session

SAVE_SECONDS = 0.5
_RUNAWAY_KEPT = 1500
_UNSEEN_TOKENS = 16
_SEND_AGAIN = "Send it again, well formed."

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Fault:
    """Why a reply cannot be used."""

    cause: str
    advice: str = ""
    """What the model should do about it."""
    call: str | None = None
    """If the fault is a malformed call: as much of its text as is known."""
    unparsed: bool = False
    """The server could not read a native call."""


@dataclass(frozen=True, slots=True)
class Reply:
    message: Message
    finish: Finish
    fault: Fault | None


class Receiver:
    """Receives one reply."""

    def __init__(self, session: Session, emit: Callable[[Event], None]) -> None:
        self._session = session
        self._emit = emit
        self._finish = Finish()
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._drafts: dict[str, list[str]] = {}
        self._thought_from = 0.0
        self._thought_until = 0.0
        self._unsaved = False

    async def receive(self, pieces: AsyncGenerator[Piece], native: bool, answer_due: bool) -> Reply:
        """`native` says that the server reads the calls. Without `answer_due`, an empty reply is no fault."""
        saving = asyncio.create_task(self._keep_saving())
        try:
            reading = await self._read(pieces)
        except BrokenReply as error:
            return self._keep_broken(error)
        except BaseException:
            self._store(self._so_far())
            raise
        finally:
            saving.cancel()
        message = Message(
            "assistant",
            reading.content,
            thinking=reading.thinking,
            thinking_seconds=self._thinking_seconds,
            calls=reading.calls,
            raw=reading.raw,
            partial=self._finish.reason == "length" and not reading.calls,
            replay=self._finish.replay,
        )
        self._store(message)
        return Reply(message, self._finish, self._find_fault(reading, native, answer_due))

    async def _read(self, pieces: AsyncGenerator[Piece]) -> Reading:
        async with aclosing(pieces):
            async for piece in pieces:
                match piece:
                    case Reading():
                        return piece
                    case Finish():
                        self._finish = piece
                        continue
                    case Text(text):
                        self._text.append(text)
                    case Thinking(text):
                        self._thinking.append(text)
                        self._thought_until = time.monotonic()
                        self._thought_from = self._thought_from or self._thought_until
                    case Draft(path, text):
                        self._drafts.setdefault(path, []).append(text)
                self._unsaved = True
                self._emit(piece)
        raise BrokenReply("The reply ended early.")

    def _keep_broken(self, error: BrokenReply) -> Reply:
        logger.warning("broken reply: %s", error)
        message = self._so_far()
        if isinstance(error, Runaway):
            message = replace(message, content=message.content[:_RUNAWAY_KEPT])
        self._store(message)
        if isinstance(error, CallParseError):
            fault = Fault(f"The tool call could not be parsed: {error}.", _SEND_AGAIN, call="", unparsed=True)
        else:
            fault = Fault(str(error), "Carry on with the task, briefly.")
        return Reply(message, self._finish, fault)

    def _find_fault(self, reading: Reading, native: bool, answer_due: bool) -> Fault | None:
        if reading.fault:
            return Fault(reading.fault, call=reading.faulty)
        if reading.calls:
            return None
        if self._finish.reason == "length":
            return Fault("The reply was cut off, and no call in it was run.", "Carry on, in smaller steps.")
        if native and self._server_kept_text(reading):
            return Fault("The tool call was malformed, and the server dropped it.", _SEND_AGAIN, call="", unparsed=True)
        is_empty = not reading.content.strip()
        if is_empty and (answer_due or reading.thinking):
            return Fault("The reply was empty.", "Answer, or call a tool.")
        return None

    def _server_kept_text(self, reading: Reading) -> bool:
        """A token is at least a byte, so more tokens than bytes means that the server swallowed some of the reply."""
        arrived = (reading.raw or reading.content) + reading.thinking
        arrived_bytes = len(arrived.encode(errors="replace"))
        return len(reading.content) < 200 and self._finish.output_tokens > arrived_bytes + _UNSEEN_TOKENS

    @property
    def _thinking_seconds(self) -> float:
        return round(self._thought_until - self._thought_from, 1)

    def _so_far(self) -> Message:
        parts = ["".join(self._text)]
        for path, pieces in self._drafts.items():
            parts.append(f"{path} (unfinished, not written):\n{fenced(''.join(pieces))}")
        content = "\n\n".join(part for part in parts if part)
        return Message("assistant", content, "".join(self._thinking), self._thinking_seconds, partial=True)

    def _store(self, message: Message) -> None:
        if message.content or message.thinking or message.calls or message.raw:
            self._session.append(Said(message))
        self._emit(Replied(message))

    async def _keep_saving(self) -> None:
        while True:
            await asyncio.sleep(SAVE_SECONDS)
            if self._unsaved:
                self._unsaved = False
                so_far = self._so_far()
                # If the disk is full, storing the finished reply will say so.
                with suppress(TreadleError):
                    self._session.save_reply(so_far.content, so_far.thinking)
