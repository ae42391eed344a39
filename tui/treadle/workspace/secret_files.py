"""Finding the secret files of a workspace, whether git ignores them or not, so that their values can be known.

This runs before each request to the model, so it must be cheap. A folder is listed again, and a file read again, only
when it has changed. In a huge workspace only the shallow folders are searched, which is where secrets are kept.
"""

# Making a Path for each file would take much longer than the search itself.
# ruff: noqa: PTH116

import os
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from treadle.workspace.generated import ENVIRONMENT_MARKS, GENERATED
from treadle.workspace.repository import repository_root
from treadle.workspace.secrets import is_secret, is_worth_a_look
from treadle.workspace.stamps import Stamp, is_racy, stamp_of

MAX_FOLDERS = 1000
MAX_FILE_BYTES = 2**20


class _Listing(NamedTuple):
    stamp: Stamp | None
    """The listing holds while the folder has this stamp. None if the folder had only just changed."""
    folders: list[str]
    files: list[str]


class SecretFiles:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._listings: dict[str, _Listing] = {}
        self._read: dict[str, Stamp] = {}

    def changed(self) -> Iterator[bytes]:
        """The contents of each secret file that is new or has changed since the last call."""
        for path in self._candidates():
            with suppress(OSError):
                info = os.stat(path)
                stamp = stamp_of(info)
                if self._read.get(path) == stamp or not stat.S_ISREG(info.st_mode) or info.st_size > MAX_FILE_BYTES:
                    continue
                data = Path(path).read_bytes()
                if not is_racy(stamp):
                    self._read[path] = stamp
                if is_secret(path, data):
                    yield data

    def _candidates(self) -> Iterator[str]:
        top = repository_root(self._root) or self._root
        for above in self._root.parents:
            if above.is_relative_to(top):
                yield from self._listing(str(above)).files
        waiting = deque([str(self._root)])
        for _ in range(MAX_FOLDERS):
            if not waiting:
                return
            listing = self._listing(waiting.popleft())
            yield from listing.files
            waiting += listing.folders

    def _listing(self, folder: str) -> _Listing:
        try:
            stamp = stamp_of(os.stat(folder))
            known = self._listings.get(folder)
            if known and known.stamp == stamp:
                return known
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            return _Listing(None, [], [])
        listing = _Listing(None if is_racy(stamp) else stamp, [], [])
        is_environment = folder != str(self._root) and any(entry.name in ENVIRONMENT_MARKS for entry in entries)
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if entry.name not in GENERATED and not is_environment:
                    listing.folders.append(entry.path)
            elif is_worth_a_look(entry.path):
                listing.files.append(entry.path)
        self._listings[folder] = listing
        return listing
