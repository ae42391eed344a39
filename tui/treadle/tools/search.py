"""`search_files`."""

import asyncio
import os
import stat
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from treadle.counting import counted
from treadle.errors import Refusal
from treadle.messages import Spellings
from treadle.tools.base import Caption, Result, Scope
from treadle.tools.door import Door
from treadle.tools.read import GLOB_SPELLINGS, Area, AreaArguments
from treadle.tools.typed import FOLDER_SPELLINGS, typed_tool
from treadle.workspace.folder import MAX_FILE_BYTES, Workspace
from treadle.workspace.secrets import is_secret

if TYPE_CHECKING:
    from regex import Pattern

SECONDS = 20
_LINE_LENGTH = 200


class SearchArguments(AreaArguments):
    pattern: str


def search(
    workspace: Workspace, pattern: str, path: str, budget: int, glob: str = "", door: Door | None = None
) -> Result:
    area = Area.at(door or Door(workspace), path)
    if area.door.workspace.resolve(area.path).is_file():
        # Naming a secret as the path asks the user. Coming across one passes over it.
        area.door.read(area.path)
    compiled = _compiled(pattern)
    deadline = time.monotonic() + SECONDS
    names = sorted(area.files(glob))
    secrets = {name: area.prefix + name for name in names if name != area.path and is_secret(name)}
    rows: list[str] = []
    note = f" No file matches {glob}." if glob and not names else ""
    try:
        for name in (name for name in names if name not in secrets):
            for row in _matches(area, name, compiled, deadline):
                budget -= len(row) + 1
                if budget < 0:
                    return Result(
                        "\n".join([*rows, "… and more. Narrow the pattern or the path."]), f"{len(rows)}+ matches"
                    )
                rows.append(row)
    except TimeoutError:
        note = f"\nThe search stopped after {SECONDS} s. Simplify the pattern or narrow the path."
    if secrets:
        some = ", ".join(list(secrets.values())[:5])
        note += f"\nNot searched, as they may hold secrets (give one as path to ask the user): {some}"
    return Result(("\n".join(rows) or "No matches.") + note, counted(len(rows), "match"))


def _compiled(pattern: str) -> "Pattern[str]":
    import regex

    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError):
        # `foo(` is what a model writes when it means just that text.
        return regex.compile(regex.escape(pattern, literal_spaces=True))


def _matches(area: Area, name: str, pattern: "Pattern[str]", deadline: float) -> Iterator[str]:
    def first(text: str, at: int = 0) -> int | None:
        if (remaining := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        match = pattern.search(text, at, concurrent=True, timeout=remaining)
        return match.start() if match else None

    def text_of(data: bytes | None) -> str:
        return area.door.workspace.decode(name, data or b"").replace("\r\n", "\n")

    try:
        # The door's checks cost more than the search does, so only a file that has a match goes through it.
        if first(text_of(_glance(f"{area.door.workspace.root}/{name}"))) is None:
            return
        text = text_of(area.door.read(name))
    except Refusal:
        return
    at, number = 0, 1
    while at < len(text) and (found := first(text, at)) is not None:
        number += text.count("\n", at, found)
        start = max(text.rfind("\n", 0, found) + 1, found - _LINE_LENGTH // 2)
        end = stop if (stop := text.find("\n", found)) >= 0 else len(text)
        yield f"{area.prefix}{name}:{number}: {text[start : min(end, start + _LINE_LENGTH)]}"
        at, number = end + 1, number + 1


def _glance(path: str) -> bytes:
    """The bytes of a regular file within the size limit, and of nothing else."""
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
    return await asyncio.to_thread(search, scope.workspace, pattern, path, scope.budget, glob, scope.door)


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
        },
    ),
)
