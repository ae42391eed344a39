"""The folders in which a session has worked. A folder is known by its identity, so it is found after a rename."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from treadle.workspace.birth import birth_time


class Place(Struct, frozen=True, omit_defaults=True):
    """A folder, with the path that it had at the time. A figure that is 0 is unknown."""

    path: str
    inode: int = 0
    born: int = 0

    @classmethod
    def of(cls, folder: Path | str) -> "Place":
        try:
            return cls(str(folder), os.lstat(folder).st_ino, birth_time(folder))
        except OSError:
            return cls(str(folder))

    def may_be(self, other: "Place") -> bool:
        return self.inode != 0 and (self.inode, self.born) == (other.inode, other.born)

    def surely_is(self, other: "Place") -> bool:
        """A new folder may get the inode of a deleted one. Only its time of birth tells them apart."""
        return self.born != 0 and self.may_be(other)

    def find(self, root: Path, others: Iterable[str]) -> Path | None:
        """Where this folder is now: at `root`, which is the folder in use, at its old path, or at one of `others`."""
        if self.path == str(root):
            # The folder may have been made anew, as after a command removed it.
            return root
        for path in (str(root), self.path, *others):
            if self.may_be(Place.of(path)):
                return Path(path)
        return None
