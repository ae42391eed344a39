"""Outside text, made safe to put on a terminal."""

import os
import re

# Control characters but tab and newline, the marks that reorder text, and undecodable bytes.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Servers that need no key are given a word such as EMPTY, which is no secret and may be part of any text.
_SHORTEST_KEY = 8
_CONTROL_SYMBOLS = 0x2400


def printable(text: str) -> str:
    """Escape sequences are shown instead of obeyed: ESC becomes ␛. Each character stays one character, CRLF aside."""
    return _UNSAFE.sub(_stand_in, text.replace("\r\n", "\n"))


def revealed(text: str) -> str:
    """For text that is about to be run: everything invisible, odd spaces and line ends included, is spelled out."""
    return "".join(map(_spell_out, text))


def without_key(text: str, key: str) -> str:
    if len(key) < _SHORTEST_KEY:
        return text
    return text.replace(key, "[key]")


def holds_key(data: bytes, key: str) -> bool:
    return len(key) >= _SHORTEST_KEY and os.fsencode(key) in data


def _spell_out(character: str) -> str:
    if character.isprintable():
        return character
    if character == "\n":
        return "↵\n"
    return f"⟨U+{ord(character):04X}⟩"


def _stand_in(match: re.Match[str]) -> str:
    """Unicode has a symbol for each ASCII control character. The others get the replacement character."""
    code = ord(match[0])
    if code < 0x20:
        return chr(_CONTROL_SYMBOLS + code)
    return "\ufffd"
