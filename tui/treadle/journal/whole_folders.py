"""The folders themselves, when a change set moves or deletes every file in one.

A change set holds only files. Without these changes, a moved folder would stay behind empty, and would lose its mode.
"""

from collections.abc import Sequence

from treadle.changes.edit import FileEdit
from treadle.sessions.entries import Change
from treadle.workspace.versions import Tree, folders_above, is_folder
from treadle.workspace.walk import everything_in


def folder_changes(edits: Sequence[FileEdit], tree: Tree, call_id: str) -> list[Change]:
    """Remove each such folder. One that moves is made again in its new place, with its mode and its empty folders."""
    leaving = {edit.source for edit in edits if edit.deleted or edit.moved_from}
    written = {edit.path for edit in edits if not edit.deleted}
    needed: set[str] = set()
    for path in written:
        needed.update(folders_above(path))
    targets = {edit.with_folder: _new_place(edit) for edit in edits if edit.with_folder}
    made: dict[str, Change] = {}
    removed: dict[str, Change] = {}
    for top, target in targets.items():
        if top in needed or not is_folder(tree.version(top)):
            continue
        for folder in _emptied_folders(tree, top, leaving):
            removed[folder] = Change(folder, tree.version(folder), None, call_id)
            new = target + folder.removeprefix(top)
            is_blocked = any(path in written or _is_file(tree, path) for path in (new, *folders_above(new)))
            if target in needed and not is_blocked and tree.version(new) is None:
                made[new] = Change(new, None, tree.version(folder), call_id)
    return [made[path] for path in sorted(made)] + [removed[path] for path in sorted(removed, reverse=True)]


def _new_place(edit: FileEdit) -> str:
    """Where the file's folder goes. Empty if it is deleted."""
    inner = edit.source.removeprefix(edit.with_folder)
    if edit.moved_from and edit.path.endswith(inner):
        return edit.path.removesuffix(inner)
    return ""


def _emptied_folders(tree: Tree, top: str, leaving: set[str]) -> list[str]:
    """`top` and the folders below it, if every file in them is leaving. Otherwise there are none."""
    folders = [top]
    try:
        for path, is_directory in everything_in(tree.root, top):
            if is_directory:
                folders.append(path)
            elif path not in leaving:
                return []
    except OSError:
        # What cannot be listed may hold anything, so the folder stays.
        return []
    return folders


def _is_file(tree: Tree, path: str) -> bool:
    version = tree.version(path)
    return version is not None and not is_folder(version)
