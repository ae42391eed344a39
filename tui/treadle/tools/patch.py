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
from treadle.tools.write import WRITE_TO_FILE, complete, file_name, staged
from treadle.workspace.text import line_end


class PatchArguments(Struct):
    patch: str
    path: str = ""
    cwd: str = ""


async def _apply(arguments: PatchArguments, scope: Scope) -> ChangeSet:
    """Each edit starts from what those before it have left, which is how the reply's own staging takes them."""
    trial = replace(scope, staging=Staging(scope.workspace))
    trial.staging.add(*scope.staging.changes)
    edits: list[FileEdit] = []

    async def stage(tool: Tool, **given: str) -> None:
        outcome = await tool.prepare(given, trial)
        assert isinstance(outcome, FileEdit | ChangeSet)
        keep(*([outcome] if isinstance(outcome, FileEdit) else outcome))

    def keep(*more: FileEdit) -> None:
        trial.staging.add(*more)
        edits.extend(more)

    folder, path = arguments.cwd, ""
    try:
        for patch in await asyncio.to_thread(_read, arguments.patch, arguments.path):
            path = await asyncio.to_thread(_path, patch, folder, trial)
            if patch.created:
                await stage(WRITE_TO_FILE, path=path, content=_ended("".join(hunk.new for hunk in patch.hunks), patch))
            elif patch.hunks or patch.blocks:
                keep(await asyncio.to_thread(_edited, patch, path, trial))
            if patch.deleted:
                await stage(DELETE_FILE, path=path)
            elif patch.new_path and (target := posixpath.join(folder, patch.new_path)) != path:
                await stage(MOVE_FILE, path=path, new_path=target)
            path = ""
    except Closed:
        raise
    except Refusal as refusal:
        where = f"In {path}: " if path else ""
        raise Refusal(f"No part of the patch was applied. {where}{refusal}"[: scope.budget]) from None
    return ChangeSet(tuple(edits))


def _read(text: str, path: str) -> list[FilePatch]:
    patches = file_patches(passages(text, alone=True))
    if not any(patch.hunks or patch.blocks or patch.created or patch.deleted or patch.new_path for patch in patches):
        raise Refusal("It holds no change. Use replace_in_file, with old_text and new_text.")
    # The call's own path is surer than a header, unless the patch is for several files.
    single = len({patch.names[0] for patch in patches if patch.names}) == 1
    for patch in patches:
        if path and (single or not patch.names):
            patch.names = [path, *patch.names]
    return patches


def _path(patch: FilePatch, folder: str, scope: Scope) -> str:
    """Of the readings of the name, the first that is a file."""
    paths = [posixpath.join(folder, name) for name in patch.names]
    if not paths:
        return _only_fit(patch, scope)
    if patch.created or len(paths) == 1:
        return paths[0]
    workspace = scope.workspace
    there = (path for path in paths if scope.staging.earlier(path) or os.path.lexists(workspace.root / path))
    return next(there, paths[0])


def _only_fit(patch: FilePatch, scope: Scope) -> str:
    """A patch without a name is for the one file, of those that the model has seen, that has its old text."""
    fits = []
    for name in scope.door.seen_files():
        with suppress(Refusal):
            text = scope.workspace.decode(name, staged(name, scope) or b"")
            if all(edit.old for edit in patch.edits(text)) and apply_edits(text, patch.edits(text)) != text:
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
    return complete(unchanged.to(_ended(apply_edits(text, edits), patch)))


def _ended(text: str, patch: FilePatch) -> str:
    if patch.final_newline is None or not text or patch.final_newline == text.endswith("\n"):
        return text
    return text + line_end(text) if patch.final_newline else text[:-1].removesuffix("\r")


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
