"""Cutting off a reply that is going nowhere: it repeats itself, thinks without end, or has stalled."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from treadle.errors import BrokenReply
from treadle.messages import Chunk, Text, Thinking

_CHECK_EVERY = 1000
_PROBE = 200
_KEPT = 40_000
_MOST_THINKING = 100_000
_LOOP_CHARACTERS = 1000
_NUMBERS = re.compile(r"\d(?:[\d_, .-]*\d)?")


class Runaway(BrokenReply):
    """The message is for the model as well as the user."""


class _Repetition:
    """Spots a stream whose end is one passage over and over."""

    def __init__(self, times: int, span: int) -> None:
        self.characters = 0
        self._times = times
        self._span = span
        self._checked = ""
        self._unchecked = ""

    def found_with(self, text: str) -> bool:
        self.characters += len(text)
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


async def cut_off_runaway(chunks: AsyncGenerator[Chunk], window: int, stall_seconds: float) -> AsyncGenerator[Chunk]:
    """Yield `chunks` until they repeat, think without end, or stall. The wait for the first one has no limit."""
    # Real files repeat themselves far more than real thoughts do.
    thinking = _Repetition(times=8, span=2000)
    text = _Repetition(times=50, span=4000)
    most_thinking = min(2 * window, _MOST_THINKING)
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
            if isinstance(chunk, Thinking) and (thinking.found_with(chunk.text) or thinking.characters > most_thinking):
                raise Runaway("The thinking went on too long, so it was cut off.")
