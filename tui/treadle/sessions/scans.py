"""A scan of a workspace, as it is stored beside the copies that it names. `journal/scan.py` makes it."""

import os
from pathlib import Path

import msgspec

from treadle.workspace.stamps import Stamp
from treadle.workspace.versions import Version

EDITION = 2
"""Raise it when the rules of what is scanned change. A scan of another edition spares the next one no work."""


class FolderScan(msgspec.Struct, array_like=True, gc=False):
    """One folder's entries, in parallel lists, so that an unchanged folder is recognised by two comparisons."""

    names: bytes
    """Joined with NUL. Bytes, since a name need not be valid text."""
    stamps: list[Stamp]
    versions: list[Version | None]
    """None for what is of no account, such as a cache."""
    unsure: list[int]
    """The indexes of the entries to read again even if their stamps stay the same."""
    subfolders: list[bytes]
    """The names of the folders to enter."""
    size: int = 0
    """The bytes that are copied."""
    listed: Stamp | None = None
    """While the folder itself has this stamp, it has these names."""
    generated: list[bytes] = []
    """The names of the folders not to enter, since a tool made them."""
    is_marked: bool = False
    """A build tool or an environment has left its mark here."""

    def name_list(self) -> list[str]:
        if not self.names:
            return []
        return os.fsdecode(self.names).split("\0")

    def entries(self) -> dict[str, tuple[Stamp, Version]]:
        """By name, without those of no account."""
        rows = zip(self.name_list(), self.stamps, self.versions, strict=True)
        return {name: (stamp, version) for name, stamp, version in rows if version}


class Scan(msgspec.Struct, array_like=True):
    folders: dict[bytes, FolderScan] = {}
    """By the folder's path with a closing slash, or by nothing for the workspace itself."""
    skipped: dict[bytes, list[int]] = {}
    """The folders that were not entered. Each has its time of birth, then times that tend to change when it does."""
    overflowed: bool = False
    """The workspace has more paths than a scan takes."""
    edition: int = 1


def load_scan(file: Path) -> Scan | None:
    """None if the file is missing or damaged."""
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=Scan)
    except (FileNotFoundError, ValueError):
        return None


def hashes_in(scan: Scan) -> set[str]:
    hashes: set[str] = set()
    for contents in scan.folders.values():
        hashes.update(version.hash for version in contents.versions if version)
    return hashes
