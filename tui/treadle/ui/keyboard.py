"""Turning a terminal's bytes into events, on any keyboard layout.

With kitty's keyboard protocol a key arrives as `ESC [ key:shifted:base ; modifiers:event ; text u`. On a Russian
layout the key of ctrl+c is Cyrillic, and `base` is the Latin letter in that place. Textual knows neither the parts
after a colon nor other layouts, so each key is rewritten into the short form before Textual reads it.
"""

import codecs
import logging
import re
import sys
from collections.abc import Iterable

from textual import events
from textual._xterm_parser import XTermParser
from textual.keys import Keys
from textual.message import Message

_KEY = re.compile(
    r"""\x1b\[ (?P<key>[0-9]*) (?: :[0-9]* (?: :(?P<base>[0-9]*) [0-9:]* )? )?
        (?: ;(?P<modifiers>[0-9]*) (?: :(?P<event>[0-9:]*) )? (?: ;(?P<text>[0-9:]*) ;? )? )?
        (?P<end>[u~ABCDEFHPQRS])""",
    re.VERBOSE,
)
_RELEASE = "3"
_COMMAND_MODIFIERS = 0b111110
"""Alt, ctrl, super, hyper and meta. The other bits are shift and the two locks."""
_FUNCTION_KEYS = range(0xE000, 0xF900)
_SURROGATES = range(0xD800, 0xE000)

_LETTER_ROWS = (
    ("йцукенгшщзхъфывапролджэячсмитьбю", "qwertyuiop[]asdfghjkl;'zxcvbnm,."),
    ("їієў", "]s'o"),
    ("ςερτυθιοπασδφγηξκλζχψωβνμ", "wertyuiopasdfghjklzxcvbnm"),
)
"""For a terminal that sends no base key: Russian, what Ukrainian and Belarusian change in it, and Greek."""
_PUNCTUATION_IN_PLACE_OF = {(";", "q"), ("/", "q"), ("'", "w"), (".", "/")}
"""Where Greek, Hebrew and Russian put ASCII. Any other ASCII key means what it shows, as Dvorak's users expect."""

logger = logging.getLogger(__name__)


class InputReader:
    """Bytes that make no sense are dropped, where in Textual's own reader they would end the app."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")
        self._parser = _Parser()

    def events(self, data: bytes) -> list[Message]:
        """The events that `data` completes. Call it with no data too, since a lone Escape is known only by a pause."""
        text = self._decoder.decode(data)
        found: list[Message] = []
        for character in text:
            try:
                found += self._parser.feed(character)
            except (ValueError, ArithmeticError):
                logger.debug("unreadable input from the terminal", exc_info=True)
                self._parser = _Parser()
        return [*found, *self._parser.tick()]


class _Parser(XTermParser):
    def _sequence_to_key_events(self, sequence: str, alt: bool = False) -> Iterable[events.Key]:
        key = _KEY.fullmatch(sequence)
        if key is None:
            return super()._sequence_to_key_events(sequence, alt)
        if key["event"] == _RELEASE or not _has_only_characters(key):
            return [events.Key(Keys.Ignore, sequence)]
        return super()._sequence_to_key_events(_short_form(key), alt)


def _has_only_characters(key: re.Match[str]) -> bool:
    numbers = [key["key"], key["base"], *(key["text"] or "").split(":")]
    codes = [int(number) for number in numbers if number]
    return all(code <= sys.maxunicode and code not in _SURROGATES for code in codes)


def _short_form(key: re.Match[str]) -> str:
    """For example `ESC [ 99 ; 5 u`, for `ESC [ 1089 :: 99 ; 5 : 1 u`."""
    code = key["key"]
    held = max(int(key["modifiers"] or "1") - 1, 0)
    is_shortcut = bool(held & _COMMAND_MODIFIERS) and not key["text"]
    if code and is_shortcut and key["end"] == "u" and int(code) not in _FUNCTION_KEYS:
        base = chr(int(key["base"])) if key["base"] else ""
        code = str(ord(_latin(chr(int(code)), base)))
    fields = ";".join([code, key["modifiers"] or "", key["text"] or ""]).rstrip(";")
    return f"\x1b[{fields}{key['end']}"


def _latin(character: str, base: str) -> str:
    """The character by which a shortcut knows a key. `base` is empty if the terminal did not send it."""
    if character.isascii() and (character, base) not in _PUNCTUATION_IN_PLACE_OF:
        return character
    if base:
        return base
    for letters, places in _LETTER_ROWS:
        if character.lower() in letters:
            return places[letters.index(character.lower())]
    return character
