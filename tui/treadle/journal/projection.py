"""Working out what the workspace would hold if changes were undone or redone, without writing anything."""

from collections import defaultdict
from contextlib import suppress

from msgspec.structs import replace

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.journal.writing import Shift
from treadle.sessions.entries import Change
from treadle.sessions.session import Session
from treadle.workspace.folder import Workspace
from treadle.workspace.versions import FOLDER, Tree, Version, digest, folders_above, is_folder, same_content

_DETAILS = ("mode", "owner", "attributes", "linked")


class Projection:
    def __init__(self, session: Session, workspace: Workspace) -> None:
        self.session = session
        self.encoding = workspace.encoding
        self.tree = Tree(workspace.root)
        self.sources: dict[str, str] = {}
        """For each file that moves, where it is on the disk now."""
        self._versions: dict[str, Version | None] = {}
        self._children: dict[str, set[str]] = defaultdict(set)
        self._merged: dict[str, bytes] = {}

    def version(self, path: str) -> Version | None:
        return self._versions[path] if path in self._versions else self.tree.version(path)

    def undo(self, change: Change, regardless: bool = False) -> bool:
        """False if later work is in the way. With `regardless`, that work is passed over."""
        if not self._transform(change.path, change.after, change.source, change.before):
            if not regardless:
                return False
            self._move(change.path, change.source, change.before)
        for folder in change.folders:
            if is_folder(self.version(folder)):
                self._transform(folder, FOLDER, folder, None)
        return True

    def redo(self, change: Change, mode: int | None = None) -> bool:
        after = replace(change.after, mode=mode) if change.after and mode is not None else change.after
        return self._transform(change.source, change.before, change.path, after)

    def shifts(self) -> list[Shift]:
        shifts = []
        for path, after in self._versions.items():
            if (before := self.tree.version(path)) != after:
                source = self.sources.get(path, "")
                shifts.append(
                    Shift(path, before, after, source if source and self.tree.version(source) == after else "")
                )
        return shifts

    def secured_shifts(self) -> list[Shift]:
        """The shifts, once the session has a snapshot of each version that they replace or bring."""
        shifts = self.shifts()
        for shift in shifts:
            for version in (shift.before, shift.after):
                if version and version.hash and not self.session.has_snapshot(version.hash):
                    self.session.keep(self.data(shift.path, version))
        return shifts

    def changes(self, backwards: bool = False) -> ChangeSet:
        """From the disk to the projection, or with `backwards` the other way."""
        files = {shift.path: (_as_file(shift.before), _as_file(shift.after)) for shift in self.shifts()}
        moves = {
            path: source
            for path, source in self.sources.items()
            if path in files and source in files and files[path][0] is files[source][1] is None
            if files[path][1] and files[source][0]
        }
        moved, edits = set(moves.values()), []
        for path in files.keys() - moved:
            sides = [(moves.get(path, path), files[moves.get(path, path)][0]), (path, files[path][1])]
            (source, old), (target, new) = sides[::-1] if backwards else sides
            if shown := new or old:
                edits.append(
                    FileEdit(
                        target,
                        self.data(source, old) if old else None,
                        self.data(target, new) if new else b"",
                        self.encoding,
                        moved_from=source if source != target else "",
                        deleted=new is None,
                        link=shown.kind == "link",
                    )
                )
        return ChangeSet(tuple(sorted(edits, key=lambda edit: edit.path)))

    def data(self, path: str, version: Version) -> bytes:
        if version.hash in self._merged:
            return self._merged[version.hash]
        for name in (path, self.sources.get(path, path)):
            if same_content(self.tree.version(name), version) and digest(data := self.tree.data(name)) == version.hash:
                return data
        return self.session.snapshot(version.hash)

    def _transform(self, source: str, expected: Version | None, target: str, wanted: Version | None) -> bool:
        """Make `expected` at `source` into `wanted` at `target`, keeping whatever else has changed in it since."""
        current = self.version(source)
        if source != target and (present := self.version(target)):
            return current is None and same_content(present, wanted)
        if any(version and version.kind == "other" for version in (current, expected, wanted)):
            return same_content(current, wanted) and source == target
        if is_folder(current) and not is_folder(wanted) and not self._is_empty(source):
            return wanted is None and is_folder(expected)
        if not same_content(current, expected) and not same_content(current, wanted):
            if not (current and expected and wanted and current.kind == expected.kind == wanted.kind == "file"):
                return False
            old, new, now = (self.data(source, version) for version in (expected, wanted, current))
            if not (merged := FileEdit(target, old, new, self.encoding).rebased(now)):
                return False
            wanted = replace(wanted, hash=digest(merged.new))
            self._merged[wanted.hash] = merged.new
        if wanted:
            above = {folder: self.version(folder) for folder in folders_above(target)}
            if any(version and not is_folder(version) and folder != source for folder, version in above.items()):
                return False
            wanted = _with_later_details(wanted, expected, current)
        self._move(source, target, wanted)
        return True

    def _move(self, source: str, target: str, version: Version | None) -> None:
        if source != target:
            self._versions[source] = None
            self.sources[target] = self.sources.pop(source, source)
        elif version is None:
            self.sources.pop(target, None)
        self._set(target, version)
        for folder in folders_above(target) if version else ():
            if self.version(folder) is None:
                self._set(folder, self.tree.version(folder) if is_folder(self.tree.version(folder)) else FOLDER)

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
    """The mode and the like stay as they are now, unless the change itself set them and nobody has since."""
    if current is None or current.kind != wanted.kind:
        return wanted
    details = {}
    for name in _DETAILS:
        goal, start, now = getattr(wanted, name), getattr(expected, name, None), getattr(current, name)
        replaced = expected is not None and expected.kind != wanted.kind
        details[name] = goal if goal is not None and (now in (start, None) or replaced) else now
    return replace(wanted, **details)


def _as_file(version: Version | None) -> Version | None:
    return version if version and version.hash else None
