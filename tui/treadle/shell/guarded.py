"""Finding what a sandbox must guard inside a project: its repositories, its likely secrets and its sockets."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from treadle.errors import TreadleError
from treadle.shell.sockets import is_stale
from treadle.workspace.generated import CACHE_MARK, CACHES, ENVIRONMENT_MARKS, PACKAGES
from treadle.workspace.stamps import Stamp, is_racy, stamp_of

MAX_FOLDERS = 200_000
MAX_GUARDED = 1000
LARGEST_KEY_FILE = 16_000
LARGEST_FOLDER_READ = 500
"""A folder with more entries holds data. Its files are judged by name alone, since reading them could take minutes."""

SecretTest = Callable[[str, bytes | None], bool]
"""A function that says whether a file is a secret, given its name, and its bytes if they were read."""

# Installed packages hold certificates and sample keys that they need in order to work.
_INSTALLED = PACKAGES | CACHES
_MARKS_OF_INSTALLED = ENVIRONMENT_MARKS | {CACHE_MARK}
_MAY_HOLD_A_KEY = {"", ".json", ".txt", ".asc", ".p8", ".priv", ".bak"}


class _Listing(NamedTuple):
    stamp: Stamp | None
    """The listing holds while the folder has this stamp. None if the folder had only just changed."""
    folders: list[str]
    guarded: list[str]
    sockets: list[str]


class GuardedPaths:
    """The search of one project. Only changed folders are listed again, so a later search costs a `stat` a folder."""

    def __init__(self, top: Path, is_secret: SecretTest) -> None:
        self.top = top
        self.is_secret = is_secret
        self.listings: dict[str, _Listing] = {}

    def find(self) -> list[Path]:
        """Each `.git`, each likely secret and each open socket, ignored by git or not."""
        waiting = [str(self.top)]
        listings = {}
        while waiting:
            folder = waiting.pop()
            try:
                listing = self._listing(folder)
            except OSError:
                continue
            listings[folder] = listing
            waiting += listing.folders
            if len(listings) > MAX_FOLDERS:
                raise self._too_many(f"{MAX_FOLDERS:,} folders")
        self.listings = listings
        found: list[Path] = []
        for listing in listings.values():
            found += map(Path, listing.guarded)
            found += [Path(name) for name in listing.sockets if not is_stale(name)]
        if len(found) > MAX_GUARDED:
            raise self._too_many(f"{MAX_GUARDED:,} repositories and likely secrets")
        return found

    def _listing(self, folder: str) -> _Listing:
        stamp = stamp_of(os.lstat(folder))
        known = self.listings.get(folder)
        if known and known.stamp == stamp:
            return known
        listing = _Listing(None if is_racy(stamp) else stamp, [], [], [])
        entries = list(os.scandir(folder))
        installed = folder != str(self.top) and any(entry.name in _MARKS_OF_INSTALLED for entry in entries)
        may_read = len(entries) <= LARGEST_FOLDER_READ
        for entry in entries:
            if entry.name == ".git" or (entry.is_file() and self._holds_secret(entry, may_read)):
                listing.guarded.append(entry.path)
            elif entry.is_dir(follow_symlinks=False) and not installed and entry.name not in _INSTALLED:
                listing.folders.append(entry.path)
            elif not entry.is_file() and not entry.is_symlink() and Path(entry).is_socket():
                listing.sockets.append(entry.path)
        return listing

    def _holds_secret(self, entry: os.DirEntry[str], may_read: bool) -> bool:
        data = None
        with suppress(OSError):
            suffix = os.path.splitext(entry.name)[1]  # noqa: PTH122 - a Path for each file is slow
            if may_read and suffix in _MAY_HOLD_A_KEY and entry.stat().st_size <= LARGEST_KEY_FILE:
                data = Path(entry).read_bytes()
        return self.is_secret(entry.path, data)

    def _too_many(self, what: str) -> TreadleError:
        return TreadleError(f"The sandbox cannot guard {self.top}: it holds over {what}. Work in a smaller project.")
