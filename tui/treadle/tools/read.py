"""`read_file` and `list_files`."""

import asyncio
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from msgspec import Struct

from treadle.code.definition import Definition
from treadle.code.definitions import outline
from treadle.counting import counted
from treadle.errors import Refusal
from treadle.messages import Spellings
from treadle.tools.base import Caption, Result, Scope
from treadle.tools.door import Closed, Door
from treadle.tools.typed import FOLDER_SPELLINGS, PATH_SPELLINGS, Unlisted, typed_tool
from treadle.workspace.folder import Workspace
from treadle.workspace.notebook import as_shown, cells_of, cells_text, is_notebook
from treadle.workspace.patterns import glob_test
from treadle.workspace.text import split_lines

GLOB_SPELLINGS = "include includes file_pattern file_glob glob_pattern include_pattern"
_DEEPEST_LISTING = 8
_OUTLINE_CHARACTERS = 4000
_HEAD_CHARACTERS = 1200
_AND_MORE = "… and more"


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
        place = Path(name)
        if not os.path.exists(door.workspace.root / name):  # noqa: PTH110 - never raises
            raise Refusal(f"{path} does not exist. Leave out path to look in the whole workspace.")
        if not place.is_absolute():
            return cls(door, name)
        if not door.is_permitted(name) and not door.is_in_open_folder(name):
            raise Closed(name, "is outside the workspace")
        if place.is_dir():
            folder, inner_path = place, "."
        else:
            folder, inner_path = place.parent, place.name
        own_door = Door(Workspace(folder, door.workspace.encoding))
        if door.is_permitted(name):
            own_door.permit(inner_path)
        elif place.is_file():
            # For a secret this asks, by the name that the model's door knows.
            door.read(name)
        return cls(own_door, inner_path, f"{str(folder).rstrip('/')}/")

    def files(self, glob: str = "") -> Iterator[str]:
        """The files that match. A glob with a slash in it may start from the workspace or from this folder."""
        names = self.door.workspace.files(self.path)
        if not glob:
            return names
        matches = glob_test(glob)
        if self.path == "." or "!" in glob:
            return filter(matches, names)

        def matches_from_either(name: str) -> bool:
            from_folder = name[len(self.path) + 1 :]
            return matches(name) or (bool(from_folder) and matches(from_folder))

        return filter(matches_from_either, names)

    def listing(self, budget: int, glob: str = "") -> list[str]:
        if glob:
            found = sorted(islice(self.files(glob), budget))
            names = fitting(found, budget)
            if len(names) < len(found):
                names.append(_AND_MORE)
        else:
            names = listing(self.door.workspace, self.path, budget)
        if self.prefix and names:
            return [f"In {self.prefix}", *names]
        return names


class ReadArguments(Struct):
    path: str
    start_line: int | None = None
    end_line: int | None = None
    definition: str = ""


class AreaArguments(Struct, kw_only=True):
    """Where to look, and in which files."""

    path: str = ""
    glob: str = ""
    # Another spelling keeps its name when a model sends it beside ours.
    include: Unlisted = None
    file_pattern: Unlisted = None

    @property
    def file_filter(self) -> str:
        """Every pattern that was given, with commas between them."""
        patterns = []
        for given in (self.glob, self.include, self.file_pattern):
            if isinstance(given, list):
                patterns += given
            elif given:
                patterns.append(given)
        if not all(isinstance(pattern, str) for pattern in patterns):
            raise Refusal('glob must be a pattern such as "*.py". Send the call again.')
        return ",".join(patterns).strip()


def read_definition(door: Door, path: str, budget: int, name: str) -> Result:
    """The definitions, or the sections of a document, that are called `name`, with or without their class."""
    found = outline(path, _text_of(door, path)[1])
    named = [each for each in found if each.name == name] or [each for each in found if each.own_name == name]
    if not named:
        raise Refusal(f"{path} defines no {name}. Use find_code, or read the file without a definition.")
    parts = [read(door, path, budget // len(named), each.start_line, each.end_line) for each in named]
    if len(parts) == 1:
        return parts[0]
    return Result("\n".join(part.body for part in parts), counted(len(parts), "definition"))


def read(door: Door, path: str, budget: int, start: int | None = None, end: int | None = None) -> Result:
    """The whole file if it fits in `budget`; otherwise the range asked for, or an outline and the first lines."""
    data, text = _text_of(door, path)
    lines = split_lines(text)
    first = max(start or 1, 1)
    last = len(lines)
    if end and end > 0:
        last = min(end, last)
    wants_all = first == 1 and last == len(lines)
    if wants_all and len(text) <= budget:
        door.saw(path, data)
        return Result(text or "(The file is empty.)", counted(len(lines), "line"), file_text=text)
    if wants_all and not start and is_notebook(path):
        sources = _sources_alone(door, path, data)
        if 0 < len(sources) <= budget:
            door.saw(path, data, whole=False)
            return Result(sources, "cells without outputs")
    if first > last:
        raise Refusal(f"{path} has {counted(len(lines), 'line')}. Give a start_line and end_line within them.")

    guide = ""
    if not start and not end:
        guide = _outline(path, text, min(budget // 2, _OUTLINE_CHARACTERS))
    room = budget - len(guide)
    if guide:
        # The model goes on from the outline, so the first lines need only show what kind of file this is.
        room = min(room, _HEAD_CHARACTERS)
    wanted = lines[first - 1 : last]
    shown = fitting(wanted, room)
    if not shown:
        shown = [f"{door.masked(wanted[0])[: room // 2]}… (cut)\n"]
    span = f"{first}-{first + len(shown) - 1} of {len(lines)}"
    body = f"{guide}Lines {span}:\n{''.join(shown)}"
    if len(shown) < len(wanted):
        body += "\n(For more, give start_line and end_line.)"
    door.saw(path, data, whole=False)
    file_text = "" if guide else "".join(shown)
    return Result(body, f"lines {span}", file_text=file_text)


def _text_of(door: Door, path: str) -> tuple[bytes, str]:
    data = door.read(path)
    if data is None:
        raise Refusal(f"{path} does not exist. Use list_files or search_files to find the right path.")
    return data, as_shown(path, door.workspace.decode(path, data))


def _sources_alone(door: Door, path: str, data: bytes) -> str:
    """A notebook's cells without their outputs. Empty if it has no cells."""
    cells = cells_of(path, door.workspace.decode(path, data))
    if not cells:
        return ""
    return f"{cells_text(cells, with_outputs=False)}\n(Outputs are left out. For them, give start_line and end_line.)"


def listing(workspace: Workspace, path: str, budget: int) -> list[str]:
    """As many levels of the tree as fit in `budget`. The last item says if some of the first level had to go."""
    most = budget // 2
    names: list[str] = []
    for depth in range(1, _DEEPEST_LISTING + 1):
        deeper = sorted(islice(workspace.files(path, depth), most))
        kept = fitting(deeper, budget)
        if len(kept) < len(deeper):
            return names or [*kept, _AND_MORE]
        names = deeper
        if not any(name.endswith("/") for name in names):
            break
    return names


def fitting(lines: list[str], budget: int) -> list[str]:
    """The first lines that fit in `budget` characters, with a line end for each."""
    size = 0
    for count, line in enumerate(lines):
        size += len(line) + 1
        if size > budget:
            return lines[:count]
    return list(lines)


def _outline(path: str, text: str, budget: int) -> str:
    """Classes, functions and headings, without attributes. Where that is too much, the innermost levels go first."""
    found = [each for each in outline(path, text) if each.kind != "value" or each.depth == 0]
    rows: list[str] = []
    for depth in sorted({each.depth for each in found}, reverse=True):
        rows = [_outline_row(each) for each in found if each.depth <= depth]
        if len(fitting(rows, budget)) == len(rows):
            break
    kept = fitting(rows, budget)
    if not kept:
        return ""
    if len(kept) < len(rows):
        kept.append("…\n")
    return f"The file is long. Its outline:\n{''.join(kept)}\n"


def _outline_row(definition: Definition) -> str:
    name = definition.own_name if definition.depth else definition.name
    return f"{' ' * definition.depth}{definition.start_line}-{definition.end_line} {name}\n"


async def _read_file(arguments: ReadArguments, scope: Scope) -> Result:
    path = scope.workspace.meant(arguments.path)
    if arguments.definition and not arguments.start_line:
        return await asyncio.to_thread(read_definition, scope.door, path, scope.budget, arguments.definition.strip())
    start, end = arguments.start_line, arguments.end_line
    return await asyncio.to_thread(read, scope.door, path, scope.budget, start, end)


async def _list_files(arguments: AreaArguments, scope: Scope) -> Result:
    area = Area.at(scope.door, arguments.path or ".")
    glob = arguments.file_filter
    names = await asyncio.to_thread(area.listing, scope.budget, glob)
    if not names:
        return Result(f"(No file matches {glob}.)" if glob else "(No files.)", "0 files")
    count = len(names)
    if area.prefix:
        # The first line names the folder.
        count -= 1
    return Result("\n".join(names), counted(count, "file"))


READ_FILE = typed_tool(
    "read_file",
    "Read a file, some lines, or one definition.",
    ReadArguments,
    _read_file,
    kind="read",
    caption=Caption("read", "path"),
    spellings=Spellings(
        "read view view_file open_file cat get_file read_text_file file_read get_file_contents",
        {
            "path": PATH_SPELLINGS,
            "start_line": "start line_start from_line offset",
            "end_line": "end line_end to_line",
            "definition": "name symbol function",
            "limit": "",
        },
    ),
)
LIST_FILES = typed_tool(
    "list_files",
    "List the files in a folder.",
    AreaArguments,
    _list_files,
    kind="read",
    caption=Caption("list", "path"),
    spellings=Spellings(
        "list ls list_dir list_directory list_folder read_directory glob find_files file_search glob_file_search",
        {"path": FOLDER_SPELLINGS, "glob": f"{GLOB_SPELLINGS} pattern"},
    ),
)
