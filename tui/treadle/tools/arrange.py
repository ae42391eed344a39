"""`move_file` and `delete_file`. Given a folder, they take each file in it."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Struct

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.errors import Refusal
from treadle.messages import Spellings
from treadle.tools.base import Caption, Scope
from treadle.tools.typed import FOLDER_SPELLINGS, PATH_SPELLINGS, typed_tool
from treadle.tools.write import path_in
from treadle.workspace.versions import folded
from treadle.workspace.walk import everything_in

MAX_FILES = 500


class MoveArguments(Struct):
    path: str
    new_path: str


class DeleteArguments(Struct):
    path: str


def _move(arguments: MoveArguments, scope: Scope) -> ChangeSet:
    source = _entry(arguments.path, scope)
    target = _entry(arguments.new_path, scope)
    if source == target:
        # On a disk that ignores letter case, this is how a change of case looks.
        target = _with_last_name_as_written(target, arguments.new_path)
    elif arguments.new_path.endswith("/") or scope.workspace.resolve(target).is_dir():
        target = _entry(f"{target}/{source.rpartition('/')[2]}", scope)
    if f"{target}/".startswith(f"{source}/"):
        raise Refusal(f"{source} cannot move to itself, or into itself. Give another new_path.")
    edits = []
    for edit in _files(source, scope):
        path = target + edit.path.removeprefix(source)
        if scope.staging.read_entry(path)[0] is not None:
            raise Refusal(f"{path} exists already, so nothing was moved. Choose another name, or delete it first.")
        edits.append(replace(edit, path=path, moved_from=edit.path))
    return ChangeSet(tuple(edits))


def _with_last_name_as_written(name: str, path: str) -> str:
    written = PurePosixPath(path).name
    if folded(written) != folded(PurePosixPath(name).name):
        return name
    return str(PurePosixPath(name).with_name(written))


def _delete(arguments: DeleteArguments, scope: Scope) -> ChangeSet:
    name = _entry(arguments.path, scope)
    if scope.staging.earlier(name) and scope.workspace.ignores_case(name):
        raise Refusal(
            f"{name} was not deleted, since this reply writes to it: on this disk, names that differ only in letter "
            "case are one file. To change the case of its name, use move_file."
        )
    edits = _files(name, scope)
    return ChangeSet(tuple(replace(edit, new=b"", deleted=True) for edit in edits))


def _entry(path: str, scope: Scope) -> str:
    """The workspace's name for `path`, without following a link at its end: a link is moved or deleted itself."""
    meant = path_in(path.rstrip("/") or path, scope)
    return scope.workspace.entry_name(meant)


def _files(name: str, scope: Scope) -> list[FileEdit]:
    """The file, or each file in the folder, as an edit that changes nothing yet."""
    root = scope.workspace.root
    names = [name]
    folder = ""
    if (root / name).is_dir() and not (root / name).is_symlink():
        folder = name
        names = sorted(islice(_files_under(root, folder), MAX_FILES + 1))
        if len(names) > MAX_FILES:
            raise Refusal(f"{name} holds over {MAX_FILES} files. Use a command, such as mv or rm.")
    edits = []
    for each in names:
        data, is_link = scope.staging.read_entry(each)
        if data is None:
            continue
        if not is_link:
            # Under another name, a secret would no longer be known as one.
            scope.door.read(scope.staging.source_of(each))
        edits.append(FileEdit(each, data, data, scope.workspace.encoding, link=is_link, with_folder=folder))
    if not edits:
        raise Refusal(f"There is no file at {name}. Check the path with list_files.")
    return edits


def _files_under(root: Path, folder: str) -> Iterator[str]:
    """Every file in the folder, ignored ones too. A link to a folder counts as a file."""
    try:
        yield from (path for path, is_folder in everything_in(root, folder) if not is_folder)
    except OSError as error:
        raise Refusal(f"Cannot list all of {folder}: {error.strerror}. Tell the user.") from None


def _both_paths(arguments: dict[str, Any]) -> str:
    return f"{arguments.get('path') or '.'} → {arguments.get('new_path') or ''}"


MOVE_FILE = typed_tool(
    "move_file",
    "Move or rename a file.",
    MoveArguments,
    lambda arguments, scope: asyncio.to_thread(_move, arguments, scope),
    kind="move",
    caption=Caption("move", _both_paths),
    spellings=Spellings(
        "move mv rename rename_file move_path rename_path file_move",
        {
            "path": f"{PATH_SPELLINGS} source src from old old_path old_name source_path source_file from_path",
            "new_path": "destination dest dst to new new_name target target_path destination_path dest_path to_path",
        },
    ),
)
DELETE_FILE = typed_tool(
    "delete_file",
    "Delete a file.",
    DeleteArguments,
    lambda arguments, scope: asyncio.to_thread(_delete, arguments, scope),
    kind="delete",
    caption=Caption("delete", "path"),
    spellings=Spellings("delete rm remove remove_file delete_path file_delete", {"path": FOLDER_SPELLINGS}),
)
