"""Cutting off a reply that is going nowhere: it repeats itself, or has stalled. `thoughts.py` watches its thinking."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from treadle.errors import BrokenReply
from treadle.messages import Chunk, Text

_CHECK_EVERY = 1000
_PROBE = 200
_KEPT = 40_000
_LOOP_CHARACTERS = 1000
_NUMBERS = re.compile(r"\d(?:[\d_, .-]*\d)?")


class Runaway(BrokenReply):
    """The message is for the model as well as the user."""


class Repetition:
    """Spots a stream whose end is one passage over and over."""

    def __init__(self, times: int, span: int) -> None:
        self._times = times
        self._span = span
        self._checked = ""
        self._unchecked = ""

    def found_with(self, text: str) -> bool:
        self._unchecked += text
        if len(self._unchecked) < _CHECK_EVERY:
            return False
        self._checked = (self._checked + self._unchecked)[-_KEPT:]
        self._unchecked = ""
        return bool(_repeated_end(self._checked, self._times, self._span))


def _repeated_end(text: str, times: int, span: int) -> str:
    """The end of `text`, if that is one passage at least so many `times` over and at least `span` characters long."""
    earlier_copy = text.rfind(text[-_PROBE:], 0, -1)
    period = len(text) - _PROBE - earlier_copy
    span = max(span, period * times)
    if period <= 0 or span > len(text):
        return ""
    # Text that repeats is the same as itself moved along by one period.
    if text[-span:-period] != text[period - span :]:
        return ""
    return text[-span:]


def loops(code: str, source: str) -> bool:
    """Whether `code` ends by going round in circles, or by counting without end, other than as `source` does."""
    whole_lines = code[: code.rfind("\n") + 1][-_KEPT:]
    if _repeated_end(whole_lines, 4, _LOOP_CHARACTERS) not in source:
        return True
    counted = _repeated_end(_NUMBERS.sub("0", whole_lines), 16, _LOOP_CHARACTERS)
    return counted not in _NUMBERS.sub("0", source)


async def cut_off_runaway(chunks: AsyncGenerator[Chunk], stall_seconds: float) -> AsyncGenerator[Chunk]:
    """Yield `chunks` until their text repeats or they stall. The wait for the first one has no limit."""
    text = Repetition(times=50, span=4000)
    patience: float | None = None
    async with aclosing(chunks):
        while True:
            try:
                async with asyncio.timeout(patience):
                    chunk = await anext(chunks, None)
            except TimeoutError:
                raise BrokenReply(f"The server fell silent for {stall_seconds:g} s (stall_timeout).") from None
            if chunk is None:
                return
            patience = stall_seconds
            yield chunk
            if isinstance(chunk, Text) and text.found_with(chunk.text):
                raise Runaway("The reply was repeating itself, so it was cut off.")
