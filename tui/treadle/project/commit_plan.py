"""Working out what a commit of a session's changes holds, file by file.

A file may also hold work of the user's that was never committed. The session's change is then merged onto the
committed text, so that the user's stays out of the commit, and stays on disk.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from treadle.changes import hunks
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.errors import Refusal
from treadle.shell.git import Blob, Git
from treadle.workspace.folder import Workspace
from treadle.workspace.repository import repository_root
from treadle.workspace.secrets import is_secret
from treadle.workspace.text import split_lines


@dataclass(slots=True)
class CommitPlan:
    head: dict[str, Blob]
    blobs: dict[str, Blob | None] = field(default_factory=dict)
    """What changes, by its path from the repository's root. None deletes."""
    edits: list[FileEdit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What the user might not expect."""


def plan_commit(git: Git, workspace: Workspace, changes: ChangeSet) -> CommitPlan:
    def full(path: str) -> str:
        return (workspace.root / path).relative_to(git.root).as_posix()

    with git.at_head() as scratch:
        plan = CommitPlan(scratch.staged())
        present = {
            full(edit.path): edit for edit in changes if _is_file(workspace.root / edit.path) and not edit.deleted
        }
        for path, reason in _unfit(git, present, plan.head, full).items():
            plan.notes.append(f"{present.pop(path).path} is left out: {reason}.")
        scratch.stage_from_disk(present)
        disk = scratch.staged()
    for edit in changes:
        path, source, before = full(edit.path), full(edit.source), len(plan.blobs)
        if (edit.deleted or edit.moved_from) and source in plan.head and not _is_file(git.root / source):
            plan.blobs[source] = None
        if path in present and disk[path] != plan.head.get(path):
            committed = plan.head.get(source if source in plan.blobs else path) or plan.head.get(path)
            blob, note = _own_part(git, path, edit, committed, disk[path], _on_disk(workspace, edit))
            plan.notes += [f"{edit.path} {note}."] * bool(note)
            if blob != plan.head.get(path):
                plan.blobs[path] = blob
        if len(plan.blobs) > before:
            plan.edits.append(edit)
    return plan


def merged(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Both sides' changes to `base`, or None if they cannot be told apart. Latin-1 carries any bytes through."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if base == ours else ours
    if any(b"\0" in data for data in (base, ours, theirs)):
        return None
    lines = hunks.merge(*(split_lines(data.decode("latin-1")) for data in (base, ours, theirs)))
    return None if lines is None else "".join(lines).encode("latin-1")


def _own_part(
    git: Git, path: str, edit: FileEdit, committed: Blob | None, disk: Blob, now: bytes | None
) -> tuple[Blob, str]:
    """The file with this session's change alone, and a note if it holds more or less than is on disk."""
    if edit.link or now is None or (edit.old is None and committed is None and now == edit.new):
        return disk, ""
    if committed is None:
        return disk, "goes in whole, since it was never committed" if edit.old else ""
    # If the user has since rewritten the session's lines, the file as it is now is what the session came to.
    new = edit.new if merged(edit.old or b"", edit.new, now) == now else now
    base = git.store(edit.old or b"", path)
    if base == committed.hash and new == now:
        return disk, ""
    own = merged(git.read(base), git.read(committed.hash), git.read(git.store(new, path)))
    if own is None:
        return disk, "goes in whole, since this session's change is mixed with your own uncommitted ones"
    blob = Blob(disk.mode, git.store(own))
    return blob, "" if blob == disk else "also has changes of your own, which stay uncommitted"


def _unfit(git: Git, files: dict[str, FileEdit], head: dict[str, Blob], full: Callable[[str], str]) -> dict[str, str]:
    """Why some of the files that git does not have yet should not be added."""
    reasons = {}
    known = git.staged()
    new = [path for path in files if path not in head and path not in known]
    for path in new:
        folder, edit = (git.root / path).parent, files[path]
        if ".git" in path.split("/") or folder.resolve() != folder or repository_root(folder) != git.root:
            reasons[path] = "it is not part of this repository"
        elif is_secret(path, edit.new) and full(edit.source) not in head:
            reasons[path] = "it probably holds secrets"
    return reasons | dict.fromkeys(git.ignored(path for path in new if path not in reasons), "git ignores it")


def _on_disk(workspace: Workspace, edit: FileEdit) -> bytes | None:
    """None for what cannot be merged: a link, or a file too large to read."""
    try:
        data, link = workspace.read_entry(edit.path)
    except Refusal:
        return None
    return None if link else data


def _is_file(path: Path) -> bool:
    return os.path.islink(path) or os.path.isfile(path)  # noqa: PTH113, PTH114 - never raise
