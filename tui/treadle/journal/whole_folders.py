"""The folders themselves, when a change set moves or deletes every file in one."""

import os
from collections.abc import Sequence

from treadle.changes.edit import FileEdit
from treadle.sessions.entries import Change
from treadle.workspace.versions import Tree, folders_above, is_folder


def folder_changes(edits: Sequence[FileEdit], tree: Tree, call_id: str) -> list[Change]:
    """Remove each such folder. One that moves is made again in its new place, with its mode and its empty folders."""
    leaving = {edit.source for edit in edits if edit.deleted or edit.moved_from}
    written = {edit.path for edit in edits if not edit.deleted}
    needed = {folder for path in written for folder in folders_above(path)}
    made: dict[str, Change] = {}
    removed: dict[str, Change] = {}
    for top, target in {edit.with_folder: _new_place(edit) for edit in edits if edit.with_folder}.items():
        if top in needed or not is_folder(tree.version(top)):
            continue
        folders, files = _contents(tree, top)
        if not files <= leaving:
            continue
        for folder in folders:
            removed[folder] = Change(folder, tree.version(folder), None, call_id)
            new = target + folder.removeprefix(top)
            blocked = any(path in written or _is_file(tree, path) for path in (new, *folders_above(new)))
            if target in needed and not blocked and tree.version(new) is None:
                made[new] = Change(new, None, tree.version(folder), call_id)
    return [made[path] for path in sorted(made)] + [removed[path] for path in sorted(removed, reverse=True)]


def _new_place(edit: FileEdit) -> str:
    """Where the file's folder goes. Empty if it is deleted."""
    inner = edit.source.removeprefix(edit.with_folder)
    return edit.path.removesuffix(inner) if edit.moved_from and edit.path.endswith(inner) else ""


def _contents(tree: Tree, top: str) -> tuple[list[str], set[str]]:
    """The folder with those below it, and all else that is in them."""
    folders, files = [top], set()
    for folder in folders:
        try:
            entries = list(os.scandir(tree.root / folder))
        except OSError:
            # What cannot be listed may hold anything, so the folder stays.
            return [], set()
        folders += [f"{folder}/{entry.name}" for entry in entries if entry.is_dir(follow_symlinks=False)]
        files |= {f"{folder}/{entry.name}" for entry in entries if not entry.is_dir(follow_symlinks=False)}
    return folders, files


def _is_file(tree: Tree, path: str) -> bool:
    version = tree.version(path)
    return version is not None and not is_folder(version)
