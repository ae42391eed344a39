"""`apply_patch`, which makes one change set of a patch in any form. It is not offered: models send patches unasked."""

import asyncio
import os
import posixpath
from contextlib import suppress
from dataclasses import replace
from typing import Any

from msgspec import Struct

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.changes.matching import apply_edits
from treadle.changes.patches.files import FilePatch, file_patches, named_in
from treadle.changes.patches.passages import passages
from treadle.changes.staging import Staging
from treadle.errors import Refusal
from treadle.messages import Spellings
from treadle.tools.arrange import DELETE_FILE, MOVE_FILE
from treadle.tools.base import Caption, Scope, Tool
from treadle.tools.door import Closed
from treadle.tools.typed import CWD_SPELLINGS, PATH_SPELLINGS, typed_tool
from treadle.tools.write import WRITE_TO_FILE, complete, edited_text, file_name, staged
from treadle.workspace.notebook import as_shown
from treadle.workspace.text import line_end


class PatchArguments(Struct):
    patch: str
    path: str = ""
    cwd: str = ""


async def _apply(arguments: PatchArguments, scope: Scope) -> ChangeSet:
    patching = _Patching(scope, arguments.cwd)
    where = ""
    try:
        for patch in await asyncio.to_thread(_read, arguments.patch, arguments.path):
            path = await asyncio.to_thread(_path, patch, arguments.cwd, patching.scope)
            where = f"In {path}: "
            await patching.add(patch, path)
            where = ""
    except Closed:
        raise
    except Refusal as refusal:
        raise Refusal(f"No part of the patch was applied. {where}{refusal}"[: scope.budget]) from None
    return ChangeSet(tuple(patching.edits))


class _Patching:
    """The edits of one patch. Each starts from what those before it have left.

    They are staged in a copy of the reply's staging, so that a patch that fails halfway leaves nothing behind.
    """

    def __init__(self, scope: Scope, folder: str) -> None:
        self.scope = replace(scope, staging=Staging(scope.workspace))
        self.scope.staging.add(*scope.staging.changes)
        self.edits: list[FileEdit] = []
        self._folder = folder

    async def add(self, patch: FilePatch, path: str) -> None:
        if patch.created:
            content = "".join(hunk.new for hunk in patch.hunks)
            await self._call(WRITE_TO_FILE, path=path, content=_with_final_newline(content, patch))
        elif patch.hunks or patch.blocks:
            self._keep(await asyncio.to_thread(_edited, patch, path, self.scope))
        if patch.deleted:
            await self._call(DELETE_FILE, path=path)
        elif patch.new_path:
            target = posixpath.join(self._folder, patch.new_path)
            if target != path:
                await self._call(MOVE_FILE, path=path, new_path=target)

    async def _call(self, tool: Tool, **arguments: str) -> None:
        prepared = await tool.prepare(arguments, self.scope)
        if isinstance(prepared, FileEdit):
            self._keep(prepared)
        else:
            assert isinstance(prepared, ChangeSet)
            self._keep(*prepared)

    def _keep(self, *edits: FileEdit) -> None:
        self.scope.staging.add(*edits)
        self.edits.extend(edits)


def _read(text: str, path: str) -> list[FilePatch]:
    patches = file_patches(passages(text, alone=True))
    if not any(patch.hunks or patch.blocks or patch.created or patch.deleted or patch.new_path for patch in patches):
        raise Refusal("It holds no change. Use replace_in_file, with old_text and new_text.")
    # The call's own path is surer than a header, unless the patch is for several files.
    for_one_file = len({patch.names[0] for patch in patches if patch.names}) == 1
    for patch in patches:
        if path and (for_one_file or not patch.names):
            patch.names = [path, *patch.names]
    return patches


def _path(patch: FilePatch, folder: str, scope: Scope) -> str:
    """The file that the patch is for. A header such as `a/b.py` has several readings; the first that exists wins."""
    paths = [posixpath.join(folder, name) for name in patch.names]
    if not paths:
        return _only_fit(patch, scope)
    if patch.created or len(paths) == 1:
        return paths[0]
    for path in paths:
        if scope.staging.earlier(path) or os.path.lexists(scope.workspace.root / path):
            return path
    return paths[0]


def _only_fit(patch: FilePatch, scope: Scope) -> str:
    """For a patch that names no file: the only file that the model has seen and that holds the patch's old text."""
    fits = []
    for name in scope.door.seen_files():
        with suppress(Refusal):
            text = as_shown(name, scope.workspace.decode(name, staged(name, scope) or b""))
            edits = patch.edits(text)
            if all(edit.old for edit in edits) and apply_edits(text, edits) != text:
                fits.append(name)
    if len(fits) != 1:
        raise Refusal("It does not say which file it is for. Send it again, with the file's path on the line above it.")
    return fits[0]


def _edited(patch: FilePatch, path: str, scope: Scope) -> FileEdit:
    name = file_name(path, scope)
    current = staged(name, scope)
    text = scope.workspace.decode(name, current or b"")
    edits = patch.edits(text)
    if current is None and edits[0].old.strip():
        raise Refusal(f"{name} does not exist. Check the path with list_files, or create it with write_to_file.")
    unchanged = FileEdit.of(name, current, scope.workspace.encoding)
    return complete(unchanged.to(_with_final_newline(edited_text(unchanged, edits, scope.door), patch)))


def _with_final_newline(text: str, patch: FilePatch) -> str:
    """The text with or without a newline at its end, if the patch says which."""
    if patch.final_newline is None or not text or patch.final_newline == text.endswith("\n"):
        return text
    if patch.final_newline:
        return text + line_end(text)
    return text[:-1].removesuffix("\r")


def _patched_files(arguments: dict[str, Any]) -> str:
    if arguments.get("path"):
        return str(arguments["path"])
    return ", ".join(named_in(passages(str(arguments.get("patch")), alone=True)))


APPLY_PATCH = typed_tool(
    "apply_patch",
    "Apply a patch.",
    PatchArguments,
    _apply,
    kind="edit",
    caption=Caption("patch", _patched_files),
    spellings=Spellings(
        "patch patch_file apply_unified_diff apply_udiff",
        {
            "patch": "input diff patch_text patch_content content text unified_diff command cmd",
            "path": PATH_SPELLINGS,
            "cwd": CWD_SPELLINGS,
        },
    ),
    offered=lambda: False,
)
