"""Working out exactly what a commit of a session's work holds, against HEAD.

The plan has a blob for each path that changes, and the same as a diff to show. It is committed as it is, whatever
happens to the files meanwhile. Lines are compared as git stores them, after its conversion of line ends and its
filters. A link or a file that is not text counts as a single line.
"""

import os
import stat
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.changes.hunks import diff
from treadle.counting import listed
from treadle.project.authorship import Author, Lines, Revision, SessionPart, session_part
from treadle.project.file_histories import FileHistory, file_histories, unknown_writers
from treadle.sessions.session import Session
from treadle.shell.git import EXECUTABLE_MODE, LINK_MODE, SUBMODULE_MODE, Blob, Git
from treadle.workspace.folder import Workspace
from treadle.workspace.known_secrets import KnownSecrets
from treadle.workspace.repository import repository_root
from treadle.workspace.secrets import is_secret
from treadle.workspace.text import split_lines
from treadle.workspace.versions import Tree, Version, same_content

_MOST_PLACES = 5


@dataclass(slots=True)
class CommitPlan:
    """Its paths start at the top of the repository. Those in `changes` and in sentences start at the workspace."""

    git: Git
    parent: str
    """The commit that the plan was made against. Empty before the first."""
    head: dict[str, Blob]
    blobs: dict[str, Blob | None] = field(default_factory=dict)
    """What changes. None deletes."""
    changes: ChangeSet = field(default_factory=ChangeSet)
    shared: list[str] = field(default_factory=list)
    """A sentence for each file in which work of the user's goes in too. The user must see these beforehand."""
    left_out: list[str] = field(default_factory=list)
    """A sentence for each file that stays out, although the session changed it."""
    partial: list[str] = field(default_factory=list)
    """The files in which work of the user's stays out."""
    private: set[str] = field(default_factory=set)
    """The paths of `changes` whose lines no model may see."""
    histories: dict[str, FileHistory] = field(default_factory=dict)


class Planner:
    def __init__(self, git: Git, workspace: Workspace, session: Session, positions: list[int]) -> None:
        """`positions` are those of the session's changes in this workspace."""
        self._positions = positions
        self._git = git
        self._workspace = workspace
        self._session = session
        self._tree = Tree(git.root)
        self._plan = CommitPlan(git, git.head(), {})
        self._contents: dict[str, bytes] = {}
        """Of blobs, by their hash."""
        self._moves: dict[str, str] = {}
        """For each file that the commit moves, its path in HEAD."""

    def plan(self) -> CommitPlan:
        plan = self._plan
        plan.head = self._git.files_in(plan.parent)
        tracked = plan.head.keys() | self._git.staged().keys()
        plan.histories = file_histories(
            self._session.log, self._positions, self._workspace.root, self._git.root, tracked
        )
        self._read_committed()
        secrets = self._known_secrets()
        present = []
        for path, history in sorted(plan.histories.items()):
            if history.is_deleted:
                self._plan_deletion(path)
            elif self._is_file(path):
                present.append(path)
        fit = self._fit(present, tracked, secrets)
        on_disk = self._git.stored_from_disk(fit)
        self._contents |= self._git.read_all(blob.hash for blob in on_disk.values())
        for path in fit:
            if on_disk[path] != plan.head.get(path):
                self._plan_file(path, on_disk[path])
        self._name_unknown_writers()
        plan.changes = self._changes()
        plan.private = {edit.path for edit in plan.changes if _is_private(edit, secrets)}
        return plan

    def _read_committed(self) -> None:
        hashes = []
        for path in self._plan.histories:
            blob = self._plan.head.get(path)
            if blob and blob.mode != SUBMODULE_MODE:
                hashes.append(blob.hash)
        self._contents |= self._git.read_all(hashes)

    def _content(self, blob: Blob | None) -> bytes:
        if blob is None:
            return b""
        return self._contents.get(blob.hash, b"")

    def _is_file(self, path: str) -> bool:
        version = self._tree.version(path)
        return version is not None and bool(version.hash)

    # Which files go in.

    def _known_secrets(self) -> KnownSecrets:
        """From the secret files that git does not have: those on disk, and those that the session moved or changed."""
        head = self._plan.head
        files = [self._tree.data(path) for path in self._git.untracked() if is_secret(path)]
        files += [self._tree.data(path) for path in self._git.staged().keys() - head.keys() if is_secret(path)]
        for path, history in self._plan.histories.items():
            original = history.steps[0].before
            if original and is_secret(path) and not {path, *history.earlier_paths} & head.keys():
                files.append(self._session.snapshot(original.hash))
        return KnownSecrets(files)

    def _fit(self, paths: list[str], tracked: set[str], secrets: KnownSecrets) -> list[str]:
        """Those of `paths` that may be committed. The plan says why the others are not."""
        reasons = {}
        for path in paths:
            reasons[path] = self._objection(path, tracked, secrets)
        new = [path for path in paths if path not in tracked and not reasons[path]]
        for path in self._git.ignored(new):
            reasons[path] = "git ignores it"
        for path, reason in reasons.items():
            if reason:
                self._leave_out(path, reason)
        return [path for path in paths if not reasons[path]]

    def _objection(self, path: str, tracked: set[str], secrets: KnownSecrets) -> str:
        head = self._plan.head
        data = self._tree.data(path)
        committed = [head[name] for name in self._paths_in_head(path)]
        if path not in tracked:
            if ".git" in path.split("/") or repository_root((self._git.root / path).parent) != self._git.root:
                return "it is not part of this repository"
            if is_secret(path, data) and not committed:
                return "it probably holds secrets"
        # The user has put a secret file that git tracks there on purpose.
        is_tracked_secret = path in tracked and is_secret(path)
        if not is_tracked_secret and secrets.found_in(data, b"\n".join(map(self._content, committed))):
            return "it holds a copy of a secret"
        return ""

    def _leave_out(self, path: str, reason: str) -> None:
        self._plan.left_out.append(f"{self._shown(path)} is left out: {reason}.")

    def _name_unknown_writers(self) -> None:
        prefix = self._workspace.root.relative_to(self._git.root)
        paths = unknown_writers(self._session.log, self._positions, prefix) - self._plan.blobs.keys()
        if paths:
            for path in sorted(paths & self._git.uncommitted()):
                self._leave_out(path, "it changed while a command ran, and treadle cannot tell whose work it is")

    def _plan_deletion(self, path: str) -> None:
        if path not in self._plan.head:
            return
        if self._is_file(path) and _is_listed(self._git.root / path):
            self._leave_out(path, "the session deleted it, and you have put a file there since")
        else:
            self._plan.blobs[path] = None

    # Which lines go in.

    def _plan_file(self, path: str, on_disk: Blob) -> None:
        plan = self._plan
        history = plan.histories[path]
        source = self._source(path, on_disk)
        base = plan.head.get(source)
        part = self._session_part(path, base, on_disk)
        data = "".join(part.lines).encode("latin-1")
        if base is None and not data and self._content(on_disk):
            # All that this new file holds is the user's.
            return
        blob_hash = self._stored(data, base, on_disk)
        blob = Blob(_mode(history, base, on_disk, blob_hash), blob_hash)
        if blob == plan.head.get(path):
            return
        plan.blobs[path] = blob
        if source != path:
            self._moves[path] = source
        if blob != on_disk:
            plan.partial.append(path)
        if part.shared:
            plan.shared.append(f"{self._shown(path)}: {_shared_places(part, base)}")

    def _paths_in_head(self, path: str) -> list[str]:
        names = [path, *self._plan.histories[path].earlier_paths]
        return [name for name in names if name in self._plan.head]

    def _source(self, path: str, on_disk: Blob) -> str:
        """Where HEAD has this file. If it has several of the file's paths, the one that is most like it."""
        names = self._paths_in_head(path) or [path]
        if len(names) == 1:
            return names[0]
        lines = _lines(self._content(on_disk))

        def distance(name: str) -> int:
            hunks = diff(_lines(self._content(self._plan.head[name])), lines)
            return sum(hunk.old_end - hunk.old_start + hunk.new_end - hunk.new_start for hunk in hunks)

        return min(names, key=distance)

    def _session_part(self, path: str, base: Blob | None, on_disk: Blob) -> SessionPart:
        steps = self._plan.histories[path].steps
        current = _lines(self._content(on_disk))
        is_converted = self._content(on_disk) != self._tree.data(path)
        revisions = []
        for step in steps:
            revisions.append(Revision(Author.USER, self._lines_of(step.before, path, is_converted)))
            revisions.append(Revision(Author.SESSION, self._lines_of(step.after, path, is_converted)))
        revisions.append(Revision(Author.USER, current))
        part = session_part(_lines(self._content(base)), revisions, cache(lambda: self._lines_of_commits(path)))
        is_users_file = base is None and steps[0].before is not None
        is_touched = (
            part.lines or self._plan.histories[path].earlier_paths or not same_content(steps[0].before, steps[-1].after)
        )
        if is_users_file and is_touched and part.lines != current:
            # The session's lines alone would be a fragment of the user's file.
            return SessionPart(current, shared=[1])
        if not all(line.endswith("\n") for line in part.lines[:-1]):
            # A last line without its end cannot have other lines put after it.
            return SessionPart(current, shared=[1])
        return part

    def _lines_of_commits(self, path: str) -> set[str]:
        """What commits during this session added to the file or removed from it, with and without a line's end."""
        began = datetime.fromisoformat(self._session.meta.created)
        changed = self._git.lines_changed_since(began, [path, *self._plan.histories[path].earlier_paths])
        lines = {line.decode("latin-1") for line in changed}
        return lines | {f"{line}\n" for line in lines}

    def _lines_of(self, version: Version | None, path: str, is_converted: bool) -> Lines:
        if version is None:
            return []
        data = self._session.snapshot(version.hash)
        if is_converted:
            data = self._git.read(self._git.store(data, path))
        return _lines(data)

    def _stored(self, data: bytes, *known: Blob | None) -> str:
        """The hash of a blob that holds `data`. It is usually one of `known`, which saves starting git."""
        for blob in known:
            if blob and self._content(blob) == data:
                return blob.hash
        blob_hash = self._git.store(data)
        self._contents[blob_hash] = data
        return blob_hash

    # The diff.

    def _changes(self) -> ChangeSet:
        plan = self._plan
        deleted = {path for path, blob in plan.blobs.items() if blob is None}
        edits = []
        for path, blob in plan.blobs.items():
            if blob is None:
                continue
            source = self._moves.get(path, "")
            if source in deleted and path not in plan.head:
                deleted.remove(source)
                edits.append(self._edit(source, path, blob))
            else:
                edits.append(self._edit(path, path, blob))
        edits += [self._edit(path, path, None) for path in deleted]
        return ChangeSet(tuple(sorted(edits, key=lambda edit: edit.path)))

    def _edit(self, source: str, path: str, new: Blob | None) -> FileEdit:
        old = self._plan.head.get(source)
        return FileEdit(
            self._shown(path),
            self._content(old) if old else None,
            self._content(new),
            self._workspace.encoding,
            moved_from=self._shown(source) if source != path else "",
            deleted=new is None,
            link=any(blob and blob.mode == LINK_MODE for blob in (old, new)),
        )

    def _shown(self, path: str) -> str:
        return os.path.relpath(self._git.root / path, self._workspace.root)


def _lines(data: bytes) -> Lines:
    """Latin-1 carries any bytes through."""
    text = data.decode("latin-1")
    if "\0" in text:
        return [text]
    return split_lines(text)


def _is_listed(file: Path) -> bool:
    """Whether its folder has exactly this name, and not only another spelling that leads to the same file."""
    return any(entry.name == file.name for entry in file.parent.iterdir())


def _mode(history: FileHistory, base: Blob | None, on_disk: Blob, blob_hash: str) -> str:
    """The committed mode stays, unless the session gave the file the one that it has now."""
    if base is None:
        return on_disk.mode
    if LINK_MODE in (base.mode, on_disk.mode):
        is_sessions = blob_hash == on_disk.hash
    else:
        flips = [step for step in history.steps if _is_executable(step.before) != _is_executable(step.after)]
        is_sessions = bool(flips) and _is_executable(flips[-1].after) == (on_disk.mode == EXECUTABLE_MODE)
    if is_sessions:
        return on_disk.mode
    return base.mode


def _is_executable(version: Version | None) -> bool:
    return version is not None and bool((version.mode or 0) & stat.S_IXUSR)


def _is_private(edit: FileEdit, secrets: KnownSecrets) -> bool:
    if is_secret(edit.source, edit.old) or is_secret(edit.path, edit.new):
        return True
    return secrets.found_in(edit.old or b"") or secrets.found_in(edit.new)


def _shared_places(part: SessionPart, base: Blob | None) -> str:
    if base is None:
        return "git has never had this file, so your own work in it goes in with the session's."
    lines = listed([str(number) for number in part.shared], _MOST_PLACES)
    return f"your own work is mixed with the session's at line {lines}, and goes in with it."
