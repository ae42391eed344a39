"""The files and folders that a prompt names.

A prompt is searched in three passes. The first takes names whose start is clear but which may hold spaces: after an
`@`, as a full path, or in quotes. Each possible end is tried, longest first, until one exists on disk. The second
takes the remaining words that look like paths from the workspace's root. The third takes what is left, such as a bare
`tax.py`, where exactly one file of the workspace ends with it.
"""

# These calls answer for any text, where a Path raises for a name that is too long.
# ruff: noqa: PTH111, PTH112, PTH113, PTH118

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from treadle.errors import Refusal
from treadle.workspace.folder import Workspace
from treadle.workspace.spelling import from_url, unescaped

MAX_CANDIDATES = 500
MAX_SEARCHED_FILES = 200_000

OPENING_QUOTES = "\"'`“‘"

_AT = re.compile(rf"(?<![A-Za-z0-9_.])@(?=\S)[{OPENING_QUOTES}]?")
_FULL_PATH = re.compile(r"""(?<![^ \t\r\n])["']?(?=(?:file://|~)?/[^\s/])|(?<![^ \t\r\n])(?=file:///)""")
_QUOTED = re.compile(r"""(?<![A-Za-z0-9])(?=["'`“‘「]([^"'`”’」\n]{1,255})["'`”’」])""")
_WORD = re.compile(r"[\w./\\+~-]+")
_LATIN = re.compile(r"[^\u2e80-\ud7ff]+")
_STOP = re.compile(r"[^A-Za-z0-9_]|$")
_FILE_LIKE = re.compile(r".*\.[A-Za-z][\w-]*|.+/.+|[A-Z]\w+file|[A-Z]{6,}")
_LINES = re.compile(r"""["'`”’]?(?::|#L)(\d{1,9})(?:[-–]L?(\d{1,9}))?""")
_PATH_GOES_ON = re.compile(r"[./\\-]*[A-Za-z0-9_]")
# In a traceback or a compiler's message, a path is followed by a line number or a colon.
_PART_OF_A_LOG = re.compile(r'"?(:|, line |\(\d)')

Manner = Literal["marked", "dropped", "named"]


@dataclass(frozen=True, slots=True)
class Mention:
    path: str
    """Where it really is: relative for a file of the workspace, and absolute for any other."""
    written: str
    manner: Manner
    """`marked` with `@`, `dropped` as the full path that a terminal types for a dropped file, or `named` in passing."""
    folder: bool = False
    lines: tuple[int, int] | None = None


def mentions(workspace: Workspace, prompt: str, files: Callable[[], Iterable[str]] | None = None) -> list[Mention]:
    """All that the prompt names and that exists, in order. `files` may stand in for a fresh walk of the workspace."""
    found: dict[int, Mention] = {}  # By where each starts in the prompt.
    rest = prompt  # What is found is blanked out of this, so that nothing is found twice.
    for start, manner, spellings in _spaced_names(prompt):
        if not rest[start : start + 1].strip():
            continue
        mention = _first_mention(workspace, spellings, manner, prompt, start)
        if mention:
            found[start] = mention
            length = len(mention.written)
            rest = rest[:start] + " " * length + rest[start + length :]

    bare_names: dict[int, list[str]] = {}
    for word in islice(_WORD.finditer(rest), 100 * MAX_CANDIDATES):
        if len(found) + len(bare_names) >= MAX_CANDIDATES:
            break
        for offset, spellings in _names_in_word(word[0]):
            mention = _first_mention(workspace, spellings, "named")
            if mention:
                found[word.start() + offset] = mention
            else:
                bare_names[word.start() + offset] = spellings

    for start, mention in _by_unique_ending(workspace, bare_names, files or workspace.files).items():
        if prompt[start - 1 : start] == "@":
            lines = _line_range(prompt, start + len(mention.written))
            mention = replace(mention, manner="marked", lines=lines)
        found[start] = mention
    return [found[start] for start in sorted(found)]


def _spaced_names(prompt: str) -> Iterator[tuple[int, Manner, list[str]]]:
    """Each place where a name may hold spaces: its start, its manner, and its possible spellings, longest first."""
    starts: dict[Manner, re.Pattern[str]] = {"marked": _AT, "dropped": _FULL_PATH}
    for manner, pattern in starts.items():
        for lead in islice(pattern.finditer(prompt), MAX_CANDIDATES):
            line = prompt[lead.end() : lead.end() + 400].partition("\n")[0]
            ends = [stop.start() for stop in islice(_STOP.finditer(line), 80)]
            yield lead.end(), manner, [line[:end] for end in reversed(ends)]
    for quoted in islice(_QUOTED.finditer(prompt), MAX_CANDIDATES):
        if _FILE_LIKE.fullmatch(quoted[1]):
            yield quoted.start(1), "named", [quoted[1]]


def _names_in_word(word: str) -> Iterator[tuple[int, list[str]]]:
    """Each part of `word` that looks like a file's name: its offset, and its possible spellings, longest first.

    Chinese and Japanese put no space around a name, so it may begin at any of their characters.
    """
    if len(word) > 1024:
        return
    for run in _LATIN.finditer(word):
        name = run[0].rstrip("./\\-")
        starts = range(max(0, run.start() - 30), run.start() + 1)
        if _FILE_LIKE.fullmatch(name):
            yield run.start(), [word[start : run.start()] + name for start in starts]


def _first_mention(
    workspace: Workspace, spellings: list[str], manner: Manner, prompt: str = "", start: int = 0
) -> Mention | None:
    """The first of `spellings` that exists, and that can be meant in this manner at `start` in the prompt."""
    for spelling in spellings:
        mention = _mention(workspace, spelling, manner, prompt, start + len(spelling))
        if mention:
            return mention
    return None


def _mention(workspace: Workspace, spelling: str, manner: Manner, prompt: str, end: int) -> Mention | None:
    """What `spelling`, which ends at `end` in the prompt, names. None if that does not exist or cannot be meant."""
    place = _locate(workspace, spelling, manner)
    if not place:
        return None
    is_folder = os.path.isdir(place)
    in_a_log = bool(_PART_OF_A_LOG.match(prompt, end))
    try:
        path = workspace.name(place)
    except Refusal:
        path = os.path.realpath(place)
        # Text is full of outside paths that nobody means to send: programs, system folders, lines of a log.
        is_plain_path = manner == "dropped" and "file://" not in spelling
        is_incidental = is_plain_path and (in_a_log or os.access(path, os.X_OK))
        lacks_slash = is_folder and not spelling.endswith("/")
        if manner == "named" or is_incidental or lacks_slash:
            return None
    if is_folder:
        is_only_punctuation = not spelling.strip(".") or spelling == "/"
        if manner == "named" or is_only_punctuation or _PATH_GOES_ON.match(prompt, end):
            return None
        return Mention(path, spelling, manner, folder=True)
    if manner == "marked":
        return Mention(path, spelling, manner, lines=_line_range(prompt, end))
    if in_a_log:
        return Mention(path, spelling, "named")
    return Mention(path, spelling, manner)


def _locate(workspace: Workspace, spelling: str, manner: Manner) -> str | None:
    """The full path of the file or folder that `spelling` stands for, with any shell quoting or URL undone."""
    plain = from_url(unescaped(spelling.replace("'\\''", "'")))
    readings = [spelling, plain, plain.replace("\\", "/")]
    if plain.startswith("~/"):
        readings.append(os.path.expanduser(plain))
    # A name that was typed may differ unseen from the one on disk, in a space or an accent.
    if manner == "marked" and re.fullmatch(r"[^.]*[^!-~][^/]*\.[A-Za-z]\w*", plain):
        readings.append(workspace.meant(plain))
    for reading in dict.fromkeys(readings):
        place = os.path.join(workspace.root, reading)
        if reading and (os.path.isfile(place) or os.path.isdir(place)):
            return place
    return None


def _line_range(prompt: str, at: int) -> tuple[int, int] | None:
    """The first and last line of a `:10-20` or `#L10` that stands at `at` in the prompt."""
    span = _LINES.match(prompt, at)
    if not span:
        return None
    first = max(int(span[1]), 1)
    last = max(int(span[2] or span[1]), 1)
    return min(first, last), max(first, last)


def _by_unique_ending(
    workspace: Workspace, bare_names: dict[int, list[str]], files: Callable[[], Iterable[str]]
) -> dict[int, Mention]:
    """The mentions among names that are not paths from the root: those that just one file ends with."""
    if not bare_names:
        return {}
    paths_by_base: dict[str, list[str]] = {}
    for spellings in bare_names.values():
        for spelling in spellings:
            paths_by_base[_lower_base(spelling)] = []
    for path in islice(files(), MAX_SEARCHED_FILES):
        base = _lower_base(path)
        if base in paths_by_base:
            paths_by_base[base].append(path)

    found = {}
    for start, spellings in bare_names.items():
        for spelling in spellings:
            paths = _ending_with(spelling, paths_by_base[_lower_base(spelling)])
            if len(paths) != 1:
                continue
            mention = _first_mention(workspace, paths, "named")
            if mention:
                found[start] = replace(mention, written=spelling)
                break
    return found


def _lower_base(path: str) -> str:
    return path.rpartition("/")[2].lower()


def _ending_with(name: str, paths: list[str]) -> list[str]:
    """The paths that end with `name` in its exact letter case or, if none does, in any case."""
    exact = [path for path in paths if f"/{path}".endswith(f"/{name}")]
    if exact:
        return exact
    return [path for path in paths if f"/{path}".lower().endswith(f"/{name}".lower())]
