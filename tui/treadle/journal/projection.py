"""Working out what the workspace would hold if changes were undone or redone, without writing anything.

A projection starts as the disk is, and takes changes one by one. Each step finds what is at the path now. If that is
not what the change left there, the user has worked on it since, and the step is merged with that work or refused.
The preview and the undo itself both come from one projection, so they cannot disagree.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.errors import TreadleError
from treadle.journal.writing import Shift
from treadle.sessions.entries import Change
from treadle.sessions.session import Session
from treadle.workspace.folder import MAX_FILE_BYTES
from treadle.workspace.versions import (
    FOLDER,
    Tree,
    Version,
    digest,
    equal_but_for_links,
    folders_above,
    is_folder,
    is_uncopied,
    same_content,
)

MAX_SHOWN_BYTES = 50 * 2**20
"""A larger file is left out of a diff."""

_DETAILS = ("mode", "owner", "attributes")


class Projection:
    """`changes` are all those that it will be given to undo or redo."""

    def __init__(self, session: Session, root: Path, encoding: str, changes: Iterable[Change]) -> None:
        self.session = session
        self.encoding = encoding
        self.tree = Tree(root, {change.after.inode for change in changes if change.after and change.moves_uncopied})
        self.sources: dict[str, str] = {}
        """For each file that moves, where it is on the disk now."""
        self.touched: set[str] = set()
        """The paths at which some step made a difference."""
        self._versions: dict[str, Version | None] = {}
        self._children: dict[str, set[str]] = defaultdict(set)
        self._merged: dict[str, bytes] = {}

    def version(self, path: str) -> Version | None:
        if path in self._versions:
            return self._versions[path]
        return self.tree.version(path)

    def with_late_copy(self, change: Change) -> Change:
        """`change` with the version on the disk, if its file could not be copied then and is untouched since."""
        if change.after is None or change.after.written is None:
            return change
        info = self.tree.info(change.path)
        if info is None or (info.st_ino, info.st_mtime_ns) != (change.after.inode, change.after.written):
            return change
        current = self.tree.version(change.path)
        if current is None or not current.hash:
            return change
        return replace(change, after=current)

    def undo(self, change: Change, regardless: bool = False) -> bool:
        """False if later work is in the way. With `regardless`, that work is passed over."""
        if not self._step(change.path, change.after, change.source, change.before):
            if not regardless:
                return False
            self._move(change.path, change.source, change.before)
        for folder in change.folders:
            if is_folder(self.version(folder)):
                self._step(folder, FOLDER, folder, None)
        return True

    def redo(self, change: Change, mode: int | None = None) -> bool:
        """False if later work is in the way. `mode` is the one that a file had when undo removed it."""
        after = change.after
        if after and mode is not None:
            after = replace(after, mode=mode)
        return self._step(change.source, change.before, change.path, after)

    def shifts(self) -> list[Shift]:
        """What must be written to make the disk as projected."""
        shifts = []
        for path, after in self._versions.items():
            before = self.tree.version(path)
            if equal_but_for_links(before, after):
                continue
            source = self.sources.get(path, "")
            if source and not equal_but_for_links(self.tree.version(source), after):
                source = ""
            shifts.append(Shift(path, before, after, source))
        return shifts

    def keep_snapshots(self, shifts: Iterable[Shift]) -> None:
        """Give the session a snapshot of each version that `shifts` replace or bring."""
        for shift in shifts:
            for version in (shift.before, shift.after):
                if version and version.hash and not self.session.has_snapshot(version.hash):
                    self.session.keep(self.data(shift.path, version))

    def changes(self, backwards: bool = False) -> ChangeSet:
        """The edits that lead from the disk to the projection, or with `backwards` the other way."""
        olds: dict[str, Version] = {}
        news: dict[str, Version] = {}
        for shift in self.shifts():
            if shift.before and shift.before.hash:
                olds[shift.path] = shift.before
            if shift.after and shift.after.hash:
                news[shift.path] = shift.after
        pairs = []
        for target, source in self.sources.items():
            if target in news and target not in olds and source in olds and source not in news:
                pairs.append(((source, olds.pop(source)), (target, news.pop(target))))
        unmoved = [((path, olds.get(path)), (path, news.get(path))) for path in olds.keys() | news.keys()]
        edits = []
        for on_disk, projected in [*pairs, *unmoved]:
            edit = self._edit(*projected, *on_disk) if backwards else self._edit(*on_disk, *projected)
            if max(len(edit.old or b""), len(edit.new)) <= MAX_SHOWN_BYTES:
                edits.append(edit)
        return ChangeSet(tuple(sorted(edits, key=lambda edit: edit.path)))

    def data(self, path: str, version: Version) -> bytes:
        if version.hash in self._merged:
            return self._merged[version.hash]
        for name in (path, self.sources.get(path, path)):
            if same_content(self.tree.version(name), version):
                data = self.tree.data(name)
                if digest(data) == version.hash:
                    return data
        try:
            return self.session.snapshot(version.hash)
        except TreadleError as error:
            raise TreadleError(f"{path}: {error}") from None

    def _edit(self, source: str, old: Version | None, target: str, new: Version | None) -> FileEdit:
        shown = new or old
        return FileEdit(
            target,
            self.data(source, old) if old else None,
            self.data(target, new) if new else b"",
            self.encoding,
            moved_from=source if source != target else "",
            deleted=new is None,
            link=shown is not None and shown.kind == "link",
        )

    def _step(self, source: str, expected: Version | None, target: str, wanted: Version | None) -> bool:
        """Make `expected` at `source` into `wanted` at `target`, keeping whatever else has changed in it since."""
        current = self.version(source)
        if source != target and self.version(target):
            return current is None and same_content(self.version(target), wanted)
        if not self._is_reachable(source, target, wanted):
            return False
        if is_uncopied(current) or is_uncopied(expected) or is_uncopied(wanted):
            return self._step_uncopied(source, target, wanted)
        if is_folder(current) and not is_folder(wanted) and not self._is_empty(source):
            # A new folder that has gained other files stays, and that is no conflict.
            return wanted is None and is_folder(expected)
        if not same_content(current, expected) and not same_content(current, wanted):
            wanted = self._merge(source, expected, target, wanted)
            if wanted is None:
                return False
        if wanted:
            wanted = _with_later_details(wanted, expected, current)
        self._move(source, target, wanted)
        return True

    def _is_reachable(self, source: str, target: str, wanted: Version | None) -> bool:
        """False if the source is inside something that moves as a whole, or if a file is where a folder must be."""
        if any(is_uncopied(self.version(folder)) for folder in folders_above(source)):
            return False
        if wanted is None:
            return True
        above = [self.version(folder) for folder in folders_above(target) if folder != source]
        return all(version is None or is_folder(version) for version in above)

    def _step_uncopied(self, source: str, target: str, wanted: Version | None) -> bool:
        """What has no copy can be moved, and nothing else. It is never removed or replaced."""
        if not same_content(self.version(source), wanted):
            return False
        if source != target:
            self._move(source, target, wanted)
        return True

    def _merge(self, source: str, expected: Version | None, target: str, wanted: Version | None) -> Version | None:
        """`wanted` with the later work on the file at `source`. None if they conflict."""
        current = self.version(source)
        if not (current and expected and wanted and current.kind == expected.kind == wanted.kind == "file"):
            return None
        if same_content(expected, wanted):
            return replace(wanted, hash=current.hash)
        old, new, now = (self.data(source, version) for version in (expected, wanted, current))
        if max(len(old), len(new), len(now)) > MAX_FILE_BYTES:
            return None
        merged = FileEdit(target, old, new, self.encoding).rebased(now)
        if merged is None:
            return None
        name = digest(merged.new)
        self._merged[name] = merged.new
        return replace(wanted, hash=name)

    def _move(self, source: str, target: str, version: Version | None) -> None:
        if source != target or not equal_but_for_links(self.version(target), version):
            self.touched |= {source, target}
        if source != target:
            self._versions[source] = None
            self.sources[target] = self.sources.pop(source, source)
        elif version is None:
            self.sources.pop(target, None)
        self._set(target, version)
        if version:
            self._make_folders_above(target)

    def _make_folders_above(self, path: str) -> None:
        for folder in folders_above(path):
            if self.version(folder) is None:
                on_disk = self.tree.version(folder)
                self._set(folder, on_disk if is_folder(on_disk) else FOLDER)

    def _set(self, path: str, version: Version | None) -> None:
        self._versions[path] = version
        self._children[path.rpartition("/")[0]].add(path)

    def _is_empty(self, folder: str) -> bool:
        names = set(self._children[folder])
        if is_folder(self.tree.version(folder)):
            with suppress(OSError):
                names.update(f"{folder}/{child.name}" for child in (self.tree.root / folder).iterdir())
        return not any(map(self.version, names))


def _with_later_details(wanted: Version, expected: Version | None, current: Version | None) -> Version:
    """`wanted` with the mode, owner and attributes of `current`, but for those that the change itself set."""
    if current is None or current.kind != wanted.kind:
        return wanted
    kind_changes = expected is not None and expected.kind != wanted.kind
    details = {}
    for name in _DETAILS:
        now = getattr(current, name)
        is_untouched = now is None or now == getattr(expected, name, None)
        if getattr(wanted, name) is None or not (is_untouched or kind_changes):
            details[name] = now
    return replace(wanted, **details)
