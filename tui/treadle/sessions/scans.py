"""A scan of a workspace, as it is stored beside the copies that it names."""

import os

import msgspec

from treadle.workspace.stamps import Stamp
from treadle.workspace.versions import Version


class FolderScan(msgspec.Struct, array_like=True, gc=False):
    """One folder's entries, in parallel lists, so that an unchanged folder is recognised by two comparisons."""

    names: bytes
    """Joined with NUL. Bytes, since a name need not be valid text."""
    stamps: list[Stamp]
    versions: list[Version | None]
    """None for what is of no account, such as a cache."""
    unsure: list[int]
    """The entries to read again even if their stamps stay the same."""
    subfolders: list[bytes]
    size: int = 0
    """The bytes that are copied."""
    listed: Stamp | None = None
    """While the folder itself has this stamp, it has these names."""

    def entries(self) -> dict[str, tuple[Stamp, Version | None]]:
        names = os.fsdecode(self.names).split("\0")
        return dict(zip(names, zip(self.stamps, self.versions, strict=True), strict=False))


class Scan(msgspec.Struct, array_like=True):
    folders: dict[bytes, FolderScan] = {}
    """By the folder's path with a closing slash, or by nothing for the workspace itself."""
    skipped: dict[bytes, list[int]] = {}
    """The folders that were not entered, each with figures that tend to change when it does."""
    overflowed: bool = False


def decoded(data: bytes) -> Scan | None:
    try:
        return msgspec.msgpack.decode(data, type=Scan)
    except ValueError:
        return None


def copies_named(data: bytes) -> set[str]:
    """The hashes in a stored scan."""
    folders = (decoded(data) or Scan()).folders.values()
    return {version.hash for contents in folders for version in contents.versions if version}
