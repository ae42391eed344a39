"""`search_files`: the lines that match a regular expression.

A pattern can take for ever on one line, so every match runs against one deadline. Files that may hold secrets are
passed over and named, unless the call gives one as its path, which asks the user.
"""

import asyncio
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

from treadle.counting import counted
from treadle.errors import Refusal
from treadle.messages import Spellings
from treadle.tools.base import Caption, Result, Scope
from treadle.tools.door import Door
from treadle.tools.read import GLOB_SPELLINGS, Area, AreaArguments
from treadle.tools.typed import FOLDER_SPELLINGS, Flag, typed_tool
from treadle.workspace.folder import MAX_FILE_BYTES
from treadle.workspace.notebook import as_shown
from treadle.workspace.secrets import is_secret
from treadle.workspace.text import misreading, split_lines

if TYPE_CHECKING:
    from regex import Pattern

SECONDS = 20
_LINE_LENGTH = 200
_MOST_NAMED = 5
_MOST_CONTEXT = 50


class SearchArguments(AreaArguments):
    pattern: str
    context: int = 0
    case_sensitive: Flag = True


@dataclass(frozen=True, slots=True)
class _Row:
    number: int
    text: str
    matches: bool = True

    def __str__(self) -> str:
        """As grep writes it: a colon for a match, and a dash for a line beside one."""
        mark = ":" if self.matches else "-"
        return f"{self.number}{mark} {self.text}"


def search(
    door: Door, pattern: str, path: str, budget: int, glob: str = "", context: int = 0, case_sensitive: bool = True
) -> Result:
    """The matches under the name of their file, each with `context` lines before and after it."""
    area = Area.at(door, path)
    if area.door.workspace.resolve(area.path).is_file():
        # This raises `Closed` for a secret, so that the user is asked.
        area.door.read(area.path)
    compiled = _compiled(pattern, case_sensitive)
    deadline = time.monotonic() + SECONDS
    searched, secrets = _without_secrets(area, glob)
    lines: list[str] = []
    count = 0
    remark = ""
    if glob and not searched and not secrets:
        remark = f" No file matches {glob}."
    try:
        for name in searched:
            rows = _rows(area, name, compiled, deadline, min(context, _MOST_CONTEXT))
            for row, line in _under_name(area.prefix + name, rows):
                budget -= len(line) + 1
                if budget < 0:
                    body = "\n".join([*lines, "… and more. Narrow the pattern or the path."])
                    return Result(body, f"{count}+ matches")
                lines.append(line)
                if row.matches:
                    count += 1
        if not pattern.isascii():
            remark += _misread_files(area, searched)
    except TimeoutError:
        remark = f"\nThe search stopped after {SECONDS} s. Simplify the pattern or narrow the path."
    if secrets:
        some = ", ".join(area.prefix + name for name in secrets[:_MOST_NAMED])
        remark += f"\nNot searched, as they may hold secrets (give one as path to ask the user): {some}"
    body = "\n".join(lines) or "No matches."
    return Result(body + remark, counted(count, "match"))


def _without_secrets(area: Area, glob: str) -> tuple[list[str], list[str]]:
    """The files to search, and those that are passed over."""
    searched, secrets = [], []
    for name in sorted(area.files(glob)):
        if name != area.path and is_secret(name):
            secrets.append(name)
        else:
            searched.append(name)
    return searched, secrets


def _misread_files(area: Area, names: list[str]) -> str:
    """A remark on the files in which a character outside ASCII cannot be found."""
    workspace = area.door.workspace
    causes = []
    for name in names:
        with suppress(Refusal):
            if cause := misreading(_glance(f"{workspace.root}/{name}"), workspace.encoding):
                causes.append(f"{area.prefix}{name} {cause}")
        if len(causes) == _MOST_NAMED:
            break
    if not causes:
        return ""
    return (
        f"\nCharacters outside ASCII cannot match in some files: {'; '.join(causes)}. Search with .+ in their place, "
        "or ask the user to set `encoding` in treadle's config.toml."
    )


def _compiled(pattern: str, case_sensitive: bool) -> "Pattern[str]":
    import regex

    flags = regex.MULTILINE
    if not case_sensitive:
        flags |= regex.IGNORECASE
    try:
        return regex.compile(pattern, flags)
    except (regex.error, RecursionError):
        # `foo(` is what a model writes when it means just that text.
        return regex.compile(regex.escape(pattern, literal_spaces=True), flags)


def _under_name(name: str, rows: Iterator[_Row]) -> Iterator[tuple[_Row, str]]:
    """Each row with its text. The file is named once: above its rows, or before its only one."""
    first = next(rows, None)
    if first is None:
        return
    second = next(rows, None)
    if second is None:
        yield first, f"{name}:{first}"
        return
    yield first, f"{name}\n{first}"
    for row in chain([second], rows):
        yield row, str(row)


def _rows(area: Area, name: str, pattern: "Pattern[str]", deadline: float, context: int) -> Iterator[_Row]:
    """The matching lines of a file, and those within `context` lines of one, each once."""
    matches = _matches(area, name, pattern, deadline)
    if context <= 0:
        yield from matches
        return
    rows = {row.number: row for row in matches}
    if not rows:
        return
    lines = split_lines(_decoded(area, name, area.door.read(name)))
    shown = 0
    for match in rows:
        for number in range(max(match - context, shown + 1), min(match + context, len(lines)) + 1):
            beside = area.door.masked(lines[number - 1].rstrip("\n"))[:_LINE_LENGTH]
            yield rows.get(number) or _Row(number, beside, matches=False)
            shown = number


def _decoded(area: Area, name: str, data: bytes | None) -> str:
    return as_shown(name, area.door.workspace.decode(name, data or b""))


def _matches(area: Area, name: str, pattern: "Pattern[str]", deadline: float) -> Iterator[_Row]:

    def first(text: str, at: int = 0) -> int | None:
        remaining = deadline - time.monotonic()
        if remaining <= 0:
            raise TimeoutError
        match = pattern.search(text, at, concurrent=True, timeout=remaining)
        return match.start() if match else None

    try:
        # The door's checks cost more than the search does, so only a file that has a match goes through it.
        if first(_decoded(area, name, _glance(f"{area.door.workspace.root}/{name}"))) is None:
            return
        text = _decoded(area, name, area.door.read(name))
    except Refusal:
        return
    at = 0
    line_number = 1
    while at < len(text):
        found = first(text, at)
        if found is None:
            return
        line_number += text.count("\n", at, found)
        line_start = text.rfind("\n", 0, found) + 1
        line_end = text.find("\n", found)
        if line_end < 0:
            line_end = len(text)
        # Of a long line, only the part around the match is shown. A secret that was cut could not be masked later.
        line = area.door.masked(text[line_start:line_end])
        column = len(area.door.masked(text[line_start:found]))
        start = max(0, column - _LINE_LENGTH // 2)
        yield _Row(line_number, line[start : start + _LINE_LENGTH])
        at = line_end + 1
        line_number += 1


def _glance(path: str) -> bytes:
    """A file's bytes, read without the door. Empty unless it is a regular file within the size limit."""
    try:
        info = os.stat(path)  # noqa: PTH116
        if not stat.S_ISREG(info.st_mode) or info.st_size > MAX_FILE_BYTES:
            return b""
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read(info.st_size)
    except OSError:
        return b""


async def _search_files(arguments: SearchArguments, scope: Scope) -> Result:
    pattern, path, glob = arguments.pattern, arguments.path or ".", arguments.file_filter
    case_sensitive = arguments.case_sensitive not in (False, "false", "False")
    return await asyncio.to_thread(
        search, scope.door, pattern, path, scope.budget, glob, arguments.context, case_sensitive
    )


SEARCH_FILES = typed_tool(
    "search_files",
    "Find lines that match a regular expression.",
    SearchArguments,
    _search_files,
    kind="search",
    caption=Caption("search", "pattern"),
    spellings=Spellings(
        "search grep rg ripgrep grep_search grep_files search_code search_text search_file_content",
        {
            "pattern": "regex query search search_term search_pattern text",
            "path": FOLDER_SPELLINGS,
            "glob": GLOB_SPELLINGS,
            "context": "context_lines lines_around",
        },
    ),
)
