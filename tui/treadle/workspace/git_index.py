"""Which files git tracks, read from its index without starting git.

The index is read only when an ignore rule would hide something, and again only after it has changed. Its format is in
git's manual, `gitformat-index`. One that cannot be read counts as empty.
"""

import os
import struct
from bisect import bisect_left
from functools import cached_property, lru_cache
from pathlib import Path

from treadle.workspace.git_settings import git_settings
from treadle.workspace.repository import git_folder

_HEADER = struct.Struct(">4sII")
_EXTENSION = struct.Struct(">4sI")
_STAT_BYTES = 40
_HAS_MORE_FLAGS = 0x40


class Index:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._start = len(str(root).rstrip("/")) + 1

    def tracks(self, full_path: str) -> bool:
        """Whether git tracks this file, or anything in this folder."""
        path = os.fsencode(full_path[self._start :])
        return self._first_from(path) == path or self._first_from(path + b"/").startswith(path + b"/")

    def _first_from(self, path: bytes) -> bytes:
        at = bisect_left(self._paths, path)
        if at == len(self._paths):
            return b""
        return self._paths[at]

    @cached_property
    def _paths(self) -> list[bytes]:
        file = git_folder(self._root) / "index"
        try:
            if not file.is_file():
                return []
            info = file.stat()
            return _sorted_paths(self._root, (info.st_ino, info.st_mtime_ns, info.st_size))
        except (OSError, ValueError, IndexError, struct.error):
            return []


@lru_cache(maxsize=8)
def _sorted_paths(root: Path, stamp: tuple[int, int, int]) -> list[bytes]:
    """`stamp` is there for the cache. A split index keeps most of its paths in a second file, which it names."""
    folder = git_folder(root)
    hash_bytes = 32 if git_settings(root).get("extensions.objectformat") == "sha256" else 20
    data = (folder / "index").read_bytes()
    paths, at = _entries(data, hash_bytes)
    while at + _EXTENSION.size + hash_bytes <= len(data):
        name, size = _EXTENSION.unpack_from(data, at)
        at += _EXTENSION.size
        shared = folder / f"sharedindex.{data[at : at + hash_bytes].hex()}"
        if name == b"link" and shared.is_file():
            return sorted(paths + _entries(shared.read_bytes(), hash_bytes)[0])
        at += size
    return paths


def _entries(data: bytes, hash_bytes: int) -> tuple[list[bytes], int]:
    """The path of each entry, and where the entries end."""
    signature, version, count = _HEADER.unpack_from(data)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("not an index")
    paths = []
    path = b""
    at = _HEADER.size
    to_flags = _STAT_BYTES + hash_bytes
    for _ in range(count):
        start = at + to_flags + 2
        if data[at + to_flags] & _HAS_MORE_FLAGS:
            start += 2
        if version == 4:
            # A path is stored as how much to drop from the one before, and what to add.
            dropped, start = _number(data, start)
            end = data.index(0, start)
            path = path[: len(path) - dropped] + data[start:end]
            at = end + 1
        else:
            # An entry is padded with NULs to a multiple of eight bytes.
            end = data.index(0, start)
            path = data[start:end]
            at += (end - at + 8) // 8 * 8
        paths.append(path)
    return paths, at


def _number(data: bytes, at: int) -> tuple[int, int]:
    """A number in git's encoding of variable width, and where it ends."""
    number = data[at] & 0x7F
    while data[at] & 0x80:
        at += 1
        number = (number + 1) << 7 | data[at] & 0x7F
    return number, at + 1
