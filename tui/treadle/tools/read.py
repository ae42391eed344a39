"""`read_file` and `list_files`."""

import asyncio
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

from treadle.code.definitions import outline
from treadle.counting import counted
from treadle.errors import Refusal
from treadle.tools.base import Result, Scope, Tool, spec
from treadle.tools.door import Closed, Door
from treadle.workspace.folder import Workspace
from treadle.workspace.patterns import glob_test
from treadle.workspace.text import split_lines

GLOB_NAMES = ("glob", "include", "file_pattern")
"""What other agents call the file filter. The schemas show only the first."""

_DEEPEST_LISTING = 8


@dataclass(frozen=True, slots=True)
class Area:
    """A file or folder to look through. One outside the workspace has a door of its own, so secrets stay shut."""

    door: Door
    path: str
    prefix: str = ""
    """What goes before a name from here, for the model to use it as a path."""

    @classmethod
    def at(cls, door: Door, path: str) -> "Area":
        name = door.name(door.workspace.meant(path))
        if not (place := Path(name)).is_absolute():
            if not os.path.exists(door.workspace.root / name):  # noqa: PTH110 - never raises
                raise Refusal(f"{path} does not exist. Leave out path to look in the whole workspace.")
            return cls(door, name)
        if name not in door.permitted:
            raise Closed(name, "is outside the workspace")
        folder, last = (place, ".") if place.is_dir() else (place.parent, place.name)
        own = Door(Workspace(folder, door.workspace.encoding))
        own.permit(last)
        return cls(own, last, f"{str(folder).rstrip('/')}/")

    def files(self, glob: str = "") -> Iterator[str]:
        """A glob with a slash in it may start from the workspace or from this folder."""
        names, matches, skip = self.door.workspace.files(self.path), glob_test(glob), len(self.path) + 1
        if not glob:
            return names
        if self.path == "." or "!" in glob:
            return filter(matches, names)
        return (name for name in names if matches(name) or (name[skip:] and matches(name[skip:])))

    def listing(self, budget: int, glob: str = "") -> list[str]:
        if not glob:
            names = listing(self.door.workspace, self.path, budget)
        else:
            found = sorted(islice(self.files(glob), budget))
            names = fitting(found, budget)
            names += ["… and more"] * (len(names) < len(found))
        return [f"In {self.prefix}", *names] if self.prefix and names else names


def glob_in(arguments: dict[str, Any]) -> str:
    """The file filter of a call, under whichever name, as one text or as a list."""
    given = [value for name in GLOB_NAMES if (value := arguments.get(name))]
    globs = [glob for value in given for glob in (value if isinstance(value, list) else [value])]
    if not all(isinstance(glob, str) for glob in globs):
        raise Refusal('glob must be a pattern such as "*.py". Send the call again.')
    return ",".join(globs).strip()


def read(
    workspace: Workspace,
    path: str,
    budget: int,
    start: int | None = None,
    end: int | None = None,
    door: Door | None = None,
) -> Result:
    """The whole file if it fits in `budget`; otherwise the range asked for, or an outline and the first lines."""
    door = door or Door(workspace)
    data = door.read(path)
    if data is None:
        raise Refusal(f"{path} does not exist. Use list_files or search_files to find the right path.")
    text = workspace.decode(path, data).replace("\r\n", "\n")
    lines = split_lines(text)
    first, last = max(start or 1, 1), min(end if end and end > 0 else len(lines), len(lines))
    if (first, last) == (1, len(lines)) and len(text) <= budget:
        door.saw(path, data)
        return Result(text or "(The file is empty.)", counted(len(lines), "line"))
    if first > last:
        raise Refusal(f"{path} has {counted(len(lines), 'line')}. Give a start_line and end_line within them.")
    guide = "" if start or end else _outline(path, text, budget // 2)
    shown = fitting(lines[first - 1 : last], budget - len(guide)) or [f"{lines[first - 1][: budget // 2]}… (cut)\n"]
    span = f"{first}-{first + len(shown) - 1} of {len(lines)}"
    more = "\n(For more, give start_line and end_line.)" if len(shown) <= last - first else ""
    door.saw(path, data, whole=False)
    return Result(f"{guide}Lines {span}:\n{''.join(shown)}{more}", f"lines {span}")


def listing(workspace: Workspace, path: str, budget: int) -> list[str]:
    """As many levels of the tree as fit in `budget`. The last item says if some of the first level had to go."""
    most = budget // 2
    names: list[str] = []
    for depth in range(1, _DEEPEST_LISTING + 1):
        deeper = sorted(islice(workspace.files(path, depth), most))
        kept = fitting(deeper, budget)
        if len(kept) < len(deeper):
            return names or [*kept, "… and more"]
        names = deeper
        if not any(name.endswith("/") for name in names):
            break
    return names


def fitting(lines: list[str], budget: int) -> list[str]:
    sizes = accumulate(len(line) + 1 for line in lines)
    return lines[: next((count for count, size in enumerate(sizes) if size > budget), len(lines))]


def _outline(path: str, text: str, budget: int) -> str:
    rows = [f"{each.start_line}-{each.end_line} {each.name}\n" for each in outline(path, text)]
    kept = fitting(rows, budget)
    return "".join(["The file is long. Its outline:\n", *kept, "…\n" * (len(kept) < len(rows)), "\n"]) if kept else ""


async def _read_file(arguments: dict[str, Any], scope: Scope) -> Result:
    start, end = arguments.get("start_line"), arguments.get("end_line")
    path = scope.workspace.meant(arguments["path"])
    return await asyncio.to_thread(read, scope.workspace, path, scope.budget, start, end, scope.door)


async def _list_files(arguments: dict[str, Any], scope: Scope) -> Result:
    area, glob = Area.at(scope.door, arguments.get("path") or "."), glob_in(arguments)
    names = await asyncio.to_thread(area.listing, scope.budget, glob)
    nothing = f"(No file matches {glob}.)" if glob else "(No files.)"
    return Result("\n".join(names) or nothing, counted(len(names) - bool(names and area.prefix), "file"))


READ_FILE = Tool(
    spec("read_file", "Read a file.", {"path": "string"}, {"start_line": "integer", "end_line": "integer"}),
    _read_file,
    read_only=True,
)
LIST_FILES = Tool(
    spec("list_files", "List the files in a folder.", {}, {"path": "string", "glob": "string"}),
    _list_files,
    read_only=True,
    also_takes=frozenset(GLOB_NAMES),
)
