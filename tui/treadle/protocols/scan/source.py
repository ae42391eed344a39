"""The text of a reply as its parsers see it.

A parser is a generator that yields when it needs more text, so it reads like one that has the whole reply and gives
the same result wherever the stream was cut. Look-ahead is bounded in length and going back is bounded in number,
which keeps scanning linear.
"""

import re
from collections.abc import Callable, Generator
from functools import lru_cache
from typing import TypeVar

import regex

from treadle.events import Draft
from treadle.messages import Text, Thinking

T = TypeVar("T")
Parse = Generator[None, None, T]
Sink = Callable[[str], None]

END = "\udfff"
"""Follows the last character, so that a pattern can ask for the end. No well-formed text holds it."""
GAP = r"\s{0,200}"
MAX_REWINDS = 8
NAME = r"[^\W\d][\w.-]{0,99}"


class Malformed(Exception):
    """What began as a call does not go on as one."""


class CutOff(Malformed):
    """The reply ends inside a call."""


@lru_cache(maxsize=512)
def _pattern(expression: str) -> regex.Pattern[str]:
    return regex.compile(expression)


class Source:
    def __init__(self) -> None:
        self._window = ""
        self._at = 0
        self._ended = False
        self._rewinds = 0
        self.truncated = False
        """The server, not the model, ended the reply."""
        self.taken: list[str] = []
        """The text that parsers have consumed, in pieces. A *mark* is this list's length at some moment."""
        self.shown: list[Text | Thinking | Draft] = []
        """What parsers have found for the screen since the scanner last emptied this list."""

    def feed(self, text: str) -> None:
        self._window = self._window[self._at :] + text.replace(END, "\ufffd")
        self._at = 0

    def close(self, truncated: bool) -> None:
        self._window += END
        self._ended = True
        self.truncated = truncated

    def since(self, mark: int) -> str:
        """What was taken since `taken` had the length `mark`."""
        return "".join(self.taken[mark:])

    def rewind(self, mark: int) -> None:
        """Put back what was taken since `mark`, to be read again."""
        self._rewinds += 1
        if self._rewinds > MAX_REWINDS:
            raise Malformed("closing tags are missing")
        self._window = self.since(mark) + self._window[self._at :]
        self._at = 0
        del self.taken[mark:]

    def advance(self, count: int) -> str:
        """Take the next `count` characters, which must have arrived. END is never taken."""
        text = self._window[self._at : self._at + count].removesuffix(END)
        self._at += len(text)
        if text:
            self.taken.append(text)
        return text

    def next(self) -> Parse[str]:
        """The next character, which is not taken."""
        while self._at == len(self._window):
            yield
        return self._window[self._at]

    def peek(self, expression: str) -> Parse[regex.Match[str] | None]:
        """Match here, waiting while more text could decide it.

        The expression must be bounded in length, and more text must never change a match that it has made: it ends in
        a delimiter, not in a repeat or an optional part.
        """
        pattern = _pattern(expression)
        while True:
            found = pattern.match(self._window, self._at, partial=not self._ended)
            if found is None or not found.partial:
                return found
            yield

    def take(self, expression: str) -> Parse[regex.Match[str] | None]:
        """Like `peek`, and take what matches."""
        found = yield from self.peek(expression)
        if found:
            self.advance(len(found[0]))
        return found

    def expect(self, expression: str, wanted: str) -> Parse[regex.Match[str]]:
        """Like `take`, but raises if nothing matches. `wanted` names the expression for the model."""
        found = yield from self.take(expression)
        if found:
            return found
        if (yield from self.peek(rf"[^\s>]{{0,100}}{END}")):
            yield from self.run(_BLANK)
            raise CutOff
        raise Malformed(f"{wanted} was expected")

    def run(self, stop: re.Pattern[str], sink: Sink | None = None) -> Parse[str]:
        """Take text up to a character that `stop` matches, and give that character, or END."""
        while True:
            found = stop.search(self._window, self._at)
            end = found.start() if found else len(self._window)
            text = self.advance(end - self._at)
            if text and sink:
                sink(text)
            if found or self._ended:
                return self._window[self._at]
            yield

    def until(self, first: str, expression: str, sink: Sink | None = None) -> Parse[regex.Match[str] | None]:
        """Take text up to a match, which begins with one of the characters `first` and is not taken."""
        stop = re.compile(f"[{re.escape(first)}]")
        while (yield from self.run(stop, sink)) != END:
            found = yield from self.peek(expression)
            if found:
                return found
            text = self.advance(1)
            if sink:
                sink(text)
        return None

    def blanks(self) -> Parse[str]:
        """Take white space, and give the character after it."""
        return self.run(_SOLID)


_BLANK = re.compile(r"\s")
_SOLID = re.compile(r"\S")
