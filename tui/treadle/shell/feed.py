"""Passing a command's output to the log no faster, and no further, than a screen can take."""

import asyncio
import codecs
from collections.abc import Callable

from treadle.shell.output import without_stale_frames
from treadle.shell.process import Excerpt

SHOWN_EVERY_SECONDS = 0.1
SHOWN_AT_ONCE = 16_000
SHOWN_IN_ALL = 256_000


class OutputFeed:
    """Collects output, and calls `show` with a batch of it at most every `SHOWN_EVERY_SECONDS`."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self.show = show
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.waiting = Excerpt(SHOWN_AT_ONCE)
        self.room = SHOWN_IN_ALL
        self.timer: asyncio.TimerHandle | None = None

    def add(self, data: bytes) -> None:
        if self.room <= 0:
            return
        if b"\r" in data:
            data = without_stale_frames(data)
        self.waiting.add(data)
        if self.timer is None:
            self.timer = asyncio.get_running_loop().call_later(SHOWN_EVERY_SECONDS, self.flush)

    def flush(self) -> None:
        if self.timer is None:
            return
        self.timer.cancel()
        self.timer = None
        text = self.decoder.decode(without_stale_frames(self.waiting.data()))
        self.waiting = Excerpt(SHOWN_AT_ONCE)
        self.room -= len(text)
        if self.room <= 0:
            text += "\n[… the rest is not shown while it runs …]\n"
        self.show(text)
