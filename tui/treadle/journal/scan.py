"""Scanning a workspace, with a copy of each file, to learn afterwards what a command changed.

A scan first lists the folders, shallow ones first, and takes each entry's stamp. It then reads and copies only the
files whose stamps differ from those in the scan before. Paths and bytes are limited, so what is likeliest to be
someone's work goes first: source before build folders, and small files before large ones. A file that is not copied
has the version `OTHER`, and a folder that is not entered is in `Scan.skipped`.
"""

import os
import stat
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from treadle.journal import skips
from treadle.sessions.scans import EDITION, FolderScan, Scan
from treadle.workspace.folder import MAX_FILE_BYTES
from treadle.workspace.generated import BUILD_MARKS, BUILD_OUTPUT, ENVIRONMENT_MARKS
from treadle.workspace.stamps import CHANGED, MODE, SIZE, Stamp, is_racy, stamp_of
from treadle.workspace.versions import MAX_COPIED_FILE_BYTES, OTHER, Version, examine

MAX_PATHS = 200_000
MAX_DEPTH = 200
MAX_COPIED_BYTES = 2**30

_BUILD_NAMES = {os.fsencode(name) for name in BUILD_OUTPUT}
_MARKS = BUILD_MARKS | ENVIRONMENT_MARKS

_Known = dict[tuple[str, Stamp], Version]
"""Versions, by an entry's name and stamp."""


class Interrupted(Exception):
    """The scan was told to stop."""


class _Unread(NamedTuple):
    """An entry whose version is still to be found."""

    is_bulk: bool
    """It is large or in a build folder, so it must leave room for source."""
    size: int
    path: str
    contents: FolderScan
    at: int


class WorkspaceScanner:
    """One scan in progress.

    `store` takes a file's path, hash and bytes. `own_folder` is where treadle keeps its data, which may lie inside the
    workspace. `room` is the number of bytes that may be copied.
    """

    def __init__(
        self,
        root: Path,
        earlier: Scan,
        store: Callable[[str, str, bytes], None],
        stop: threading.Event,
        own_folder: Path,
        room: int,
    ) -> None:
        self._top = os.fsencode(root).rstrip(b"/") + b"/"
        self._earlier = earlier
        self._store = store
        self._stop = stop
        self._own = os.fsencode(own_folder) + b"/"
        self._room = room
        self._room_for_source = room // 4
        self._scan = Scan(edition=EDITION)
        self._paths = 0
        self._unread: list[_Unread] = []

    def run(self) -> Scan:
        """If it is stopped while copying, it gives a scan that is of use only as the next one's `earlier`."""
        build_folders = self._list_folders([b""], in_build=False)
        self._list_folders(build_folders, in_build=True)
        for unread in sorted(self._unread, key=lambda unread: (unread.is_bulk, unread.size)):
            if self._stop.is_set():
                unread.contents.unsure.append(unread.at)
            else:
                self._read(unread)
        return self._scan

    def _list_folders(self, tops: list[bytes], in_build: bool) -> list[bytes]:
        """List `tops` and the folders below them. Unless `in_build`, build folders are given back unlisted."""
        waiting = deque(tops)
        build_folders = []
        while waiting:
            if self._stop.is_set():
                raise Interrupted
            folder = waiting.popleft()
            contents = self._enter(folder, in_build)
            if contents is None:
                continue
            for name in contents.subfolders:
                if not in_build and (name in _BUILD_NAMES or contents.is_marked):
                    build_folders.append(folder + name + b"/")
                else:
                    waiting.append(folder + name + b"/")
        return build_folders

    def _enter(self, folder: bytes, in_build: bool) -> FolderScan | None:
        """Add one folder to the scan, with its entries or as skipped."""
        if folder and self._top + folder == self._own:
            return None
        contents = None
        if self._paths > MAX_PATHS:
            self._scan.overflowed = True
        elif folder.count(b"/") <= MAX_DEPTH:
            contents = self._contents(folder, in_build)
        if contents is None:
            self._skip(folder)
            return None
        self._scan.folders[folder] = contents
        self._paths += len(contents.stamps)
        self._room -= contents.size
        for name in contents.generated:
            self._skip(folder + name + b"/")
        return contents

    def _skip(self, folder: bytes) -> None:
        self._scan.skipped[folder] = skips.signs(self._top + folder)

    def _contents(self, folder: bytes, in_build: bool) -> FolderScan | None:
        """None if the folder cannot be listed."""
        earlier = self._earlier.folders.get(folder)
        try:
            listed, names, stamps = _list(self._top + folder, earlier)
        except FileNotFoundError:
            if folder:
                return None
            # A workspace that is gone counts as emptied, so that undo can bring its files back.
            return FolderScan(b"", [], [], [], [])
        except OSError:
            return None
        if earlier and earlier.stamps == stamps and earlier.names == names and not earlier.unsure:
            earlier.listed = listed
            return earlier
        contents = FolderScan(names, stamps, [None] * len(stamps), [], [], listed=listed)
        self._fill(folder, contents, _trusted_versions(earlier), in_build)
        return contents

    def _fill(self, folder: bytes, contents: FolderScan, known: _Known, in_build: bool) -> None:
        """Sort a folder's entries into subfolders, versions that are `known`, and those that must be read."""
        names = contents.name_list()
        generated = skips.generated_among(names)
        contents.is_marked = folder != b"" and not _MARKS.isdisjoint(names)
        prefix = os.fsdecode(self._top + folder)
        for at, (name, stamp) in enumerate(zip(names, contents.stamps, strict=True)):
            if skips.is_litter(name):
                continue
            size = stamp[SIZE]
            if stat.S_ISDIR(stamp[MODE]):
                size = 0
                if name in generated:
                    contents.generated.append(os.fsencode(name))
                else:
                    contents.subfolders.append(os.fsencode(name))
            version = known.get((name, stamp))
            if version:
                contents.versions[at] = version
                contents.size += size
            else:
                is_bulk = in_build or size > MAX_FILE_BYTES
                self._unread.append(_Unread(is_bulk, size, prefix + name, contents, at))

    def _read(self, unread: _Unread) -> None:
        is_bulk, size, path, contents, at = unread
        contents.versions[at] = OTHER
        room = self._room
        if is_bulk:
            room -= self._room_for_source
        if size > MAX_COPIED_FILE_BYTES or size > max(room, 0):
            return
        if is_racy(contents.stamps[at]):
            contents.unsure.append(at)
        version, data = examine(path)
        try:
            if version and version.hash:
                self._store(path, version.hash, data)
        except OSError:
            contents.unsure.append(at)
            return
        contents.versions[at] = version
        contents.size += size
        self._room -= size


def _trusted_versions(earlier: FolderScan | None) -> _Known:
    """The copied versions of an earlier scan that hold for as long as their stamps do."""
    if earlier is None:
        return {}
    unsure = set(earlier.unsure)
    trusted = {}
    for at, name in enumerate(earlier.name_list()):
        version = earlier.versions[at]
        if version and version != OTHER and at not in unsure:
            trusted[name, earlier.stamps[at]] = version
    return trusted


def _list(folder: bytes, earlier: FolderScan | None) -> tuple[Stamp | None, bytes, list[Stamp]]:
    """A folder's `listed`, `names` and `stamps`. Nearly all of a scan's time is spent here."""
    lstat = os.lstat
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        own = stamp_of(os.fstat(handle))
        if earlier and earlier.listed == own and earlier.names:
            with suppress(FileNotFoundError):
                stamps = [stamp_of(lstat(name, dir_fd=handle)) for name in earlier.names.split(b"\0")]
                return own, earlier.names, stamps
        # File systems whose times are hundredths of a second or coarser, such as FAT, do not always keep a folder's.
        has_fine_time = own[CHANGED] % 10**7 != 0
        listed = own if has_fine_time and not is_racy(own) else None
        found = {}
        for name in os.listdir(folder):  # noqa: PTH208
            try:
                found[name] = stamp_of(lstat(name, dir_fd=handle))
            except FileNotFoundError:
                continue
        return listed, b"\0".join(found), list(found.values())
    finally:
        os.close(handle)
