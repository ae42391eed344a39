"""Finding the path that was meant, when it was copied or typed with a slip.

A path may come in quotes, as a URL, with a shell's backslashes, with a line number after it, or with a space or an
accent that only looks like the one on disk. Each way of reading it is followed name by name through the folders, and
the reading that gets furthest wins.
"""

# These calls answer for any text, where a Path raises for a NUL or a name that is too long.
# ruff: noqa: PTH111, PTH118, PTH208

import os
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

LONGEST_PATH = 4096

_SHELL_ESCAPE = re.compile(r"""\\([ !"#$&'()*,;<=>?@\[\]^`{|}~]|[^\x00-\x7f])""")
_WRAPPED = re.compile(r"""(\*\*|["'`])(.+)\1""")
_URL = re.compile("^file://(localhost)?(?=/)")
_LINE_NUMBERS = re.compile(r"(:\d+([-:]\d+)?|#L\d+(-L?\d+)?)$")
_LOOK_ALIKES = str.maketrans("‘’“”‐‑", "''\"\"--", "\u200b\u200e\u200f\u2060\ufeff")


class _Reading(NamedTuple):
    """One way to read a path, and how well it agrees with the disk."""

    exists: bool
    names_found: int
    path: str
    """With the names that were found spelled as on disk."""


def correct_path(root: Path, path: str) -> str:
    """`path` if it exists, and else the reading of it that goes furthest along names that do."""
    if len(path) > LONGEST_PATH or os.path.lexists(root / path):
        return path
    text = path.strip()
    wrapped = _WRAPPED.fullmatch(text)
    if wrapped:
        text = wrapped[2]
    text = from_url(text)
    if text.partition("/")[0] == "~" and not os.path.lexists(root / "~"):
        text = os.path.expanduser(text)
    spellings = dict.fromkeys((text, text.lstrip(":"), text.replace("\\", "/")))
    readings = [_follow(root, spelling) for spelling in spellings]
    # A new file may well have a name like these, so they count only where they lead to a file that is there.
    for guess in (text.removeprefix("@"), _LINE_NUMBERS.sub("", text), unquote(text), _unmarked(text)):
        if guess == text:
            continue
        reading = _follow(root, guess)
        if reading.exists:
            readings.append(reading)
    best = max(readings, key=lambda reading: (reading.exists, reading.names_found))
    return best.path or path


def _unmarked(text: str) -> str:
    """`text` without the marks that Markdown or a sentence puts around a name."""
    link = re.fullmatch(r"\[.*\]\((.+)\)", text)
    if link:
        return link[1]
    return text.strip("<>*:,")


def from_url(text: str) -> str:
    """The path in a `file://` URL. Any other text stays as it is."""
    scheme = _URL.match(text)
    if not scheme:
        return text
    return unquote(text[scheme.end() :], errors="surrogateescape")


def unescaped(text: str) -> str:
    """Without the backslashes that a shell needs before spaces and signs."""
    return _SHELL_ESCAPE.sub(r"\1", text)


def _follow(root: Path, path: str) -> _Reading:
    """Look up each name of `path` on disk, as far as the first that is missing."""
    names = path.split("/")
    folder = "/" if path.startswith("/") else str(root)
    names_found = 0
    exists = bool(path)
    for index, name in enumerate(names):
        if not name:
            continue
        on_disk = None
        if exists:
            on_disk = _on_disk(folder, name)
        if on_disk:
            names[index] = on_disk
            names_found += 1
        else:
            names[index] = unescaped(name)
            exists = False
        folder = os.path.join(folder, names[index])
    return _Reading(exists, names_found, "/".join(names))


def _on_disk(folder: str, name: str) -> str | None:
    """The entry of `folder` that looks like `name`. None if there is none, or more than one."""
    for spelling in (name, unescaped(name)):
        if os.path.lexists(os.path.join(folder, spelling)):
            return spelling
    wanted = _appearance(unescaped(name))
    try:
        alike = [entry for entry in os.listdir(folder) if _appearance(entry) == wanted]
    except (OSError, ValueError):
        return None
    return alike[0] if len(alike) == 1 else None


def _appearance(name: str) -> str:
    """`name` without the differences that a reader cannot see."""
    if name.isascii():
        return name
    name = unicodedata.normalize("NFC", name)
    name = re.sub(r"\s", " ", name)
    # A byte that is not UTF-8 reaches the model as U+FFFD.
    name = re.sub("[\ud800-\udfff]", "\ufffd", name)
    return name.translate(_LOOK_ALIKES)
