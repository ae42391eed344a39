"""Turning two scans into the changes that lead from the one to the other.

A file that left one path and arrived at another is known by its inode, and becomes a move. That needs no copy, so it
also holds for a huge file, or for a folder such as `.git`. The changes are put in an order in which they could have
happened one by one, since undo takes them back in the reverse order.
"""

import os
import stat
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from treadle.sessions.entries import Change
from treadle.sessions.scans import Scan
from treadle.workspace.birth import birth_time
from treadle.workspace.stamps import INODE, MODE, SIZE, WRITTEN, Stamp
from treadle.workspace.versions import OTHER, Version, equal_but_for_links, folders_above, is_folder


@dataclass
class Differences:
    changes: list[Change] = field(default_factory=list)
    unrecorded: set[str] = field(default_factory=set)
    """The paths that changed and that undo cannot make as they were. A folder's ends with a slash."""
    lost: set[str] = field(default_factory=set)
    """Those of them that were there before, and were removed, overwritten or given another mode."""
    stamps: dict[str, Stamp] = field(default_factory=dict)
    """Of the changed paths that still exist."""
    old_inodes: set[int] = field(default_factory=set)
    """Of the changed paths, as they were before."""


class _Sighting(NamedTuple):
    """What one scan saw at a path. A folder that it skipped has the version `OTHER`."""

    stamp: Stamp
    version: Version

    @property
    def is_directory(self) -> bool:
        return stat.S_ISDIR(self.stamp[MODE])

    @property
    def identity(self) -> tuple[int, ...]:
        """The figures that a rename leaves as they are, and that a new file with a reused inode does not share."""
        return self.stamp[INODE], self.stamp[WRITTEN], self.stamp[SIZE], stat.S_IFMT(self.stamp[MODE])


def compare(root: Path, before: Scan, after: Scan) -> Differences:
    """`root` must still be as `after` saw it."""
    return _Comparison(root, before, after).run()


class _Comparison:
    def __init__(self, root: Path, before: Scan, after: Scan) -> None:
        self.root = root
        self.before = before
        self.after = after
        self.found = Differences()
        # Both hold only the paths that differ. A path leaves them once a change accounts for it.
        self.olds: dict[str, _Sighting] = {}
        self.news: dict[str, _Sighting] = {}

    def run(self) -> Differences:
        self._collect()
        self.found.stamps = {path: new.stamp for path, new in self.news.items()}
        self.found.old_inodes = {old.stamp[INODE] for old in self.olds.values()}
        for source, target in _in_chains(self._moves()):
            self._add_move(source, target)
        rest = []
        for path in self.olds.keys() | self.news.keys():
            change = self._change(path)
            if change:
                rest.append(change)
        self.found.changes += sorted(rest, key=_order)
        return self.found

    def _collect(self) -> None:
        skipped = self.before.skipped.keys() | self.after.skipped.keys()
        for folder in self.before.folders.keys() | self.after.folders.keys():
            old = self.before.folders.get(folder)
            new = self.after.folders.get(folder)
            if old is new:
                continue
            is_in_one_scan = old is None or new is None
            if is_in_one_scan and not skipped.isdisjoint(_with_folders_above(folder)):
                continue
            olds = _sightings(self.before, folder)
            news = _sightings(self.after, folder)
            for path in olds.keys() | news.keys():
                self._collect_path(path, olds.get(path), news.get(path))
        for folder, signs in self.before.skipped.items():
            path = os.fsdecode(folder)
            is_in_place = path.removesuffix("/") not in self.olds and folder in self.after.skipped
            if is_in_place and self.after.skipped[folder] != signs:
                self.found.unrecorded.add(path or "./")

    def _collect_path(self, path: str, old: _Sighting | None, new: _Sighting | None) -> None:
        if old and new and OTHER in (old.version, new.version):
            if self._is_same(path, old, path, new):
                if old.is_directory and old.version != new.version:
                    self.found.unrecorded.add(f"{path}/")
                self._check_mode(path, old, new)
                return
            if old.is_directory and new.is_directory:
                # What is inside was seen by one scan at most.
                old = old._replace(version=OTHER)
                new = new._replace(version=OTHER)
        elif old == new:
            return
        if old:
            self.olds[path] = old
        if new:
            self.news[path] = new

    def _check_mode(self, path: str, old: _Sighting, new: _Sighting) -> None:
        """Undo does not set the mode of what has no copy."""
        if old.stamp[MODE] != new.stamp[MODE]:
            self._add_lost(path, old)

    def _add_lost(self, path: str, old: _Sighting) -> None:
        self.found.lost.add(_shown(path, old))
        self.found.unrecorded.add(_shown(path, old))

    def _is_same(self, source: str, old: _Sighting, target: str, new: _Sighting) -> bool:
        """Whether `new` at `target` is the very file or folder that `old` was at `source`."""
        if not (old.is_directory and new.is_directory):
            are_copied = OTHER not in (old.version, new.version)
            if are_copied and old.version.hash != new.version.hash:
                return False
            return old.identity == new.identity
        if old.stamp[INODE] != new.stamp[INODE]:
            return False
        signs = self.before.skipped.get(os.fsencode(f"{source}/"))
        if signs and signs[0] and self.before.edition == self.after.edition:
            return signs[0] == birth_time(self.root / target)
        return source == target or old.identity == new.identity

    def _moves(self) -> dict[str, str]:
        """For each path at which a file arrived, where it came from. A folder counts only if a scan skipped it."""
        departures = defaultdict(list)
        for path, old in sorted(self.olds.items()):
            if not self._stays(path):
                departures[old.stamp[INODE]].append(path)
        moves: dict[str, str] = {}
        sources: set[str] = set()
        for target, new in sorted(self.news.items()):
            if self._stays(target) or not self._is_free(target) or _is_below(target, moves):
                continue
            for source in departures[new.stamp[INODE]]:
                old = self.olds[source]
                moves_file_by_file = is_folder(old.version) and is_folder(new.version)
                if source not in sources and not moves_file_by_file and self._is_same(source, old, target, new):
                    moves[target] = source
                    sources.add(source)
                    break
        # What left a folder that then moved as a whole counts as new.
        return {target: source for target, source in moves.items() if not _is_below(source, sources)}

    def _stays(self, path: str) -> bool:
        """Whether the path has one inode in both scans."""
        if path not in self.olds or path not in self.news:
            return False
        return self.olds[path].stamp[INODE] == self.news[path].stamp[INODE]

    def _is_free(self, target: str) -> bool:
        """Whether a move to `target` could have come first: it replaced no folder, and its folders no file."""
        if target in self.olds and is_folder(self.olds[target].version):
            return False
        above = [self.olds[folder] for folder in folders_above(target) if folder in self.olds]
        return all(is_folder(old.version) for old in above)

    def _add_move(self, source: str, target: str) -> None:
        for folder in reversed(folders_above(target)):
            if folder in self.news and folder not in self.olds:
                self.found.changes.append(Change(folder, None, self.news.pop(folder).version))
        old = self.olds.pop(source)
        new = self.news.pop(target)
        removal = self._change(target)
        if removal:
            self.found.changes.append(removal)
        self.olds.pop(target, None)
        before, after = old.version, new.version
        if OTHER in (before, after):
            self._check_mode(source, old, new)
        if old.is_directory or before == after == OTHER:
            before = after = Version(kind="other", inode=old.stamp[INODE])
        elif before == OTHER:
            before = after
        elif after == OTHER:
            after = before
        if old.is_directory:
            self.olds = {path: each for path, each in self.olds.items() if not path.startswith(f"{source}/")}
            self.news = {path: each for path, each in self.news.items() if not path.startswith(f"{target}/")}
        self.found.changes.append(Change(target, before, after, moved_from=source))

    def _change(self, path: str) -> Change | None:
        """The change at a path that no move accounts for. What cannot be a change is noted as unrecorded."""
        old = self.olds.get(path)
        new = self.news.get(path)
        if old and old.version == OTHER:
            self._add_lost(path, old)
            return None
        before = old.version if old else None
        after = new.version if new else None
        if new and new.version == OTHER:
            if stat.S_ISREG(new.stamp[MODE]):
                # Undo may be able to copy the file, and can tell by these figures that nobody has changed it since.
                after = Version(kind="other", inode=new.stamp[INODE], written=new.stamp[WRITTEN])
            elif old is None:
                self.found.unrecorded.add(_shown(path, new))
                return None
        if equal_but_for_links(before, after):
            return None
        return Change(path, before, after)


def _sightings(scan: Scan, folder: bytes) -> dict[str, _Sighting]:
    """By path, for the entries of one folder."""
    if folder not in scan.folders:
        return {}
    prefix = os.fsdecode(folder)
    sightings = {}
    for name, (stamp, version) in scan.folders[folder].entries().items():
        is_skipped = is_folder(version) and os.fsencode(f"{prefix}{name}/") in scan.skipped
        sightings[prefix + name] = _Sighting(stamp, OTHER if is_skipped else version)
    return sightings


def _in_chains(moves: dict[str, str]) -> list[tuple[str, str]]:
    """Sources and targets, each move after the one that frees its target. Those that go in a circle are left out."""
    sources = set(moves.values())
    ordered = []
    for last in moves:
        if last in sources:
            continue
        target = last
        while target in moves:
            ordered.append((moves[target], target))
            target = moves[target]
    return ordered


def _order(change: Change) -> tuple[int, int, list[str]]:
    """Removals come first, with a folder after what it held. In the rest, a folder comes before what it holds."""
    parts = change.path.split("/")
    if change.after is None:
        return 0, -len(parts), parts
    return 1, 0, parts


def _shown(path: str, sighting: _Sighting) -> str:
    return f"{path}/" if sighting.is_directory else path


def _is_below(path: str, folders: set[str] | dict[str, str]) -> bool:
    return any(folder in folders for folder in folders_above(path))


def _with_folders_above(folder: bytes) -> list[bytes]:
    """For example, `a/b/` gives the workspace itself, `a/` and `a/b/`."""
    found = [b""]
    for name in folder.split(b"/")[:-1]:
        found.append(found[-1] + name + b"/")
    return found
