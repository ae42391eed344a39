"""Scanning a workspace by `stat`, with a copy of each file, to learn afterwards what a command changed."""

import os
import stat
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from treadle.journal import skips
from treadle.journal.writing import Shift
from treadle.sessions.scans import FolderScan, Scan
from treadle.workspace.folder import MAX_FILE_BYTES
from treadle.workspace.stamps import Stamp, is_racy, stamp_of
from treadle.workspace.versions import OTHER, examine, is_folder

MAX_PATHS = 200_000
MAX_COPIED_BYTES = 2**30


@dataclass
class Findings:
    shifts: list[Shift] = field(default_factory=list)
    unrecorded: list[str] = field(default_factory=list)
    """Paths that changed and cannot be put back."""
    stamps: dict[str, Stamp] = field(default_factory=dict)
    """Of the changed files that still exist."""


class Interrupted(Exception):
    """The scan was told to stop."""


@dataclass
class WorkspaceScanner:
    """One scan in progress. `earlier` spares it reading the files whose stamps have not changed."""

    root: Path
    earlier: Scan
    store: Callable[[str, str, bytes], None]
    """Takes a file's path, hash and bytes."""
    stop: threading.Event
    own_folder: Path
    """Where treadle keeps its data, which may lie inside the workspace."""
    room: int = MAX_COPIED_BYTES
    _unread: list[tuple[int, str, FolderScan, int]] = field(default_factory=list)

    def run(self) -> Scan:
        """If stopped while copying, it gives a scan that is of use only as the next one's `earlier`."""
        scan, count = Scan(), 0
        waiting = deque([b""])
        top = os.fsencode(self.root).rstrip(b"/") + b"/"
        own = os.fsencode(self.own_folder) + b"/"
        while waiting:
            if self.stop.is_set():
                raise Interrupted
            folder = waiting.popleft()
            if top + folder == own and folder:
                continue
            scan.overflowed = count > MAX_PATHS
            if contents := None if scan.overflowed else self._scan_folder(top, folder):
                scan.folders[folder] = contents
                count += len(contents.stamps)
                self.room -= contents.size
                waiting.extend(folder + name + b"/" for name in contents.subfolders)
            else:
                scan.skipped[folder] = skips.signs(top + folder)
        # Where there is not room for everything, small files are the likeliest to be someone's work.
        for size, path, contents, index in sorted(self._unread, key=lambda unread: unread[0]):
            if self.stop.is_set():
                contents.unsure.append(index)
            else:
                self._read(size, path, contents, index)
        return scan

    def _scan_folder(self, top: bytes, folder: bytes) -> FolderScan | None:
        if folder and skips.by_name(top, folder):
            return None
        earlier = self.earlier.folders.get(folder)
        try:
            listed, joined, stamps = _listed(top + folder, earlier)
        except OSError as error:
            # A workspace that is gone counts as emptied, so that undo can bring its files back.
            return FolderScan(b"", [], [], [], []) if isinstance(error, FileNotFoundError) and not folder else None
        if earlier and earlier.stamps == stamps and earlier.names == joined and not earlier.unsure:
            earlier.listed = listed
            return earlier
        names = os.fsdecode(joined).split("\0") if joined else []
        if folder and skips.by_content(names):
            return None
        contents = FolderScan(joined, stamps, [None] * len(names), [], [], listed=listed)
        known = earlier.entries() if earlier else {}
        unsure = set(earlier.unsure if earlier else ())
        known = {name: entry for index, (name, entry) in enumerate(known.items()) if index not in unsure}
        prefix = os.fsdecode(top + folder)
        for index, (name, stamp) in enumerate(zip(names, stamps, strict=True)):
            if skips.is_litter(name):
                continue
            size = 0 if stat.S_ISDIR(stamp[4]) else stamp[2]
            if stat.S_ISDIR(stamp[4]):
                contents.subfolders.append(os.fsencode(name))
            if name in known and known[name][0] == stamp:
                contents.versions[index] = known[name][1]
                contents.size += size if known[name][1] != OTHER else 0
            else:
                self._unread.append((size, prefix + name, contents, index))
        return contents

    def _read(self, size: int, path: str, contents: FolderScan, index: int) -> None:
        contents.versions[index] = OTHER
        if size > MAX_FILE_BYTES or size > max(self.room, 0):
            return
        if is_racy(contents.stamps[index]):
            contents.unsure.append(index)
        version, data = examine(path)
        try:
            if version and version.hash:
                self.store(path, version.hash, data)
        except OSError:
            contents.unsure.append(index)
            return
        contents.versions[index] = version
        contents.size += size
        self.room -= size


def _listed(folder: bytes, earlier: FolderScan | None) -> tuple[Stamp | None, bytes, list[Stamp]]:
    """A folder's `listed`, `names` and `stamps`. Nearly all of a scan's time is spent here."""
    handle, lstat = os.open(folder, os.O_RDONLY | os.O_DIRECTORY), os.lstat
    try:
        own = stamp_of(os.fstat(handle))
        if earlier and earlier.listed == own:
            names = earlier.names.split(b"\0") if earlier.names else []
            with suppress(FileNotFoundError):
                return own, earlier.names, [stamp_of(lstat(name, dir_fd=handle)) for name in names]
        # File systems with coarse times, such as FAT, do not always keep a folder's time up to date.
        telling = own[0] % 10**7 and not is_racy(own)
        found = {}
        for name in os.listdir(folder):  # noqa: PTH208
            try:
                found[name] = stamp_of(lstat(name, dir_fd=handle))
            except FileNotFoundError:
                continue
        return own if telling else None, b"\0".join(found), list(found.values())
    finally:
        os.close(handle)


def compare(before: Scan, after: Scan) -> Findings:
    found = Findings()
    blind = {folder for scan in (before, after) for folder in scan.skipped}
    found.unrecorded = [os.fsdecode(name) for name in blind if before.skipped.get(name) != after.skipped.get(name)]
    for folder in before.folders.keys() | after.folders.keys():
        old, new = before.folders.get(folder), after.folders.get(folder)
        if old is new or (not (old and new) and not blind.isdisjoint(_and_above(folder))):
            continue
        olds, news = old.entries() if old else {}, new.entries() if new else {}
        for name in olds.keys() | news.keys():
            (old_stamp, was), (new_stamp, now) = olds.get(name, (None, None)), news.get(name, (None, None))
            if was == now != OTHER or (OTHER in (was, now) and old_stamp == new_stamp):
                continue
            path = os.fsdecode(folder) + name
            if (is_folder(was) or is_folder(now)) and os.fsencode(f"{path}/") in blind:
                continue
            if was == OTHER or (was is None and now == OTHER):
                found.unrecorded.append(path)
            elif not (was and now and msgspec.structs.replace(was, linked=now.linked) == now):
                found.shifts.append(Shift(path, was, now))
                if new_stamp and not is_folder(now):
                    found.stamps[path] = new_stamp
    found.shifts.sort(key=_in_order)
    found.unrecorded.sort()
    return found


def _in_order(shift: Shift) -> tuple[int, list[str] | int, str]:
    """An order in which the shifts could have happened one by one: what a folder held goes before the folder does."""
    if shift.after is None:
        return 0, -shift.path.count("/"), shift.path
    return 1, shift.path.split("/"), ""


def _and_above(folder: bytes) -> Iterator[bytes]:
    yield b""
    yield from (folder[: at + 1] for at, byte in enumerate(folder) if byte == ord("/"))
