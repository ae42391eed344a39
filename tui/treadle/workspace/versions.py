"""What stands at a path, exactly enough to put it back."""

import hashlib
import os
import stat
import unicodedata
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

MAX_COPIED_FILE_BYTES = 256 * 2**20


class Version(Struct, frozen=True, omit_defaults=True, gc=False):
    """A field that is None is unknown: a file that exists keeps its own, and a new one gets the system's default."""

    hash: str = ""
    """Of a file's bytes, or of a link's target."""
    kind: Literal["file", "link", "folder", "other"] = "file"
    """`other` is what has no copy: a socket, a file that is unreadable or too large, or a folder such as `.git`."""
    mode: int | None = None
    owner: tuple[int, int] | None = None
    attributes: tuple[tuple[str, bytes], ...] | None = None
    """Extended attributes, which on Linux include the ACL."""
    linked: bool | None = None
    """The file has other hard links."""
    links: int | None = None
    """How many names a linked file has."""
    inode: int | None = None
    """The identity of a linked file, and of what has no copy."""
    written: int | None = None
    """When a file that has no copy was last written, in nanoseconds."""


FOLDER = Version(kind="folder")
OTHER = Version(kind="other")


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def same_content(one: Version | None, other: Version | None) -> bool:
    """What has no copy cannot be compared, so it is the same only as itself."""
    if one is None or other is None:
        return one is other
    if one.kind != other.kind:
        return False
    if one.kind == "other":
        return one.inode is not None and one.inode == other.inode
    return one.hash == other.hash


def equal_but_for_links(one: Version | None, other: Version | None) -> bool:
    """Whether two versions differ in nothing but their hard links, which undo does not make or part by themselves."""
    if one is None or other is None or one.kind == "other":
        return one == other
    return replace(one, linked=other.linked, links=other.links, inode=other.inode) == other


def is_folder(version: Version | None) -> bool:
    return version is not None and version.kind == "folder"


def is_uncopied(version: Version | None) -> bool:
    return version is not None and version.kind == "other"


def folders_above(name: str) -> list[str]:
    """Innermost first, and without the workspace itself: `a/b/c` gives `a/b` and `a`."""
    folders = []
    end = name.rfind("/")
    while end > 0:
        folders.append(name[:end])
        end = name.rfind("/", 0, end)
    return folders


def folded(name: str) -> str:
    """`name` in a form that is the same for all the spellings that a disk which ignores letter case takes for one."""
    return unicodedata.normalize("NFD", name).casefold()


def examine(path: str | Path) -> tuple[Version | None, bytes]:
    """The version at `path` and its bytes. A link stands for itself."""
    try:
        info = os.lstat(path)
        mode = stat.S_IMODE(info.st_mode)
        owner = (info.st_uid, info.st_gid)
        if stat.S_ISLNK(info.st_mode):
            data = os.readlink(os.fsencode(path))  # noqa: PTH115 - a Path would tidy the target
            return Version(digest(data), "link"), data
        if stat.S_ISDIR(info.st_mode):
            return Version("", "folder", mode, owner, attributes_of(path)), b""
        if not stat.S_ISREG(info.st_mode) or info.st_size > MAX_COPIED_FILE_BYTES:
            return OTHER, b""
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - a scan cannot afford a Path for each file
            data = file.readall()
        version = Version(digest(data), "file", mode, owner, attributes_of(path), linked=False)
        if info.st_nlink > 1:
            version = replace(version, linked=True, links=info.st_nlink, inode=info.st_ino)
        return version, data
    except (FileNotFoundError, NotADirectoryError):
        return None, b""
    except OSError:
        return OTHER, b""


def attributes_of(path: str | Path) -> tuple[tuple[str, bytes], ...]:
    found = []
    # Python has these calls on Linux only, and some file systems have no attributes.
    with suppress(AttributeError, OSError):
        for name in sorted(os.listxattr(path)):
            with suppress(OSError):
                found.append((name, os.getxattr(path, name)))
    return tuple(found)


class Tree:
    """One look at a workspace, which is remembered.

    It never follows a link, so what lies behind a linked folder counts as absent. A path is present only under the
    exact name that its folder lists, so `Button.js` is absent beside `button.js` on every disk.

    `uncopied` has the inodes of things that move as a whole. Those are not opened, and count as `other`.
    """

    def __init__(self, root: Path, uncopied: Container[int | None] = ()) -> None:
        self.root = root
        self._uncopied = uncopied
        self._versions: dict[str, Version | None] = {}
        self._listings: dict[str, set[str]] = {}

    def version(self, name: str) -> Version | None:
        if name not in self._versions:
            for path in reversed([name, *folders_above(name)]):
                if path not in self._versions:
                    self._versions[path] = self._look(path)
        return self._versions[name]

    def data(self, name: str) -> bytes:
        return examine(self.root / name)[1]

    def info(self, name: str) -> os.stat_result | None:
        try:
            return os.lstat(f"{self.root}/{name}")
        except OSError:
            return None

    def spelling(self, name: str) -> str:
        """`name` as the disk spells it, as far as it exists. It differs only on a disk that ignores letter case."""
        prefix = ""
        for part in name.split("/"):
            prefix += self._listed_name(prefix, part) + "/"
        return prefix.removesuffix("/")

    def _look(self, name: str) -> Version | None:
        """The version at `name`, once its folder's is known."""
        folder, slash, last = name.rpartition("/")
        if folder and not is_folder(self._versions[folder]):
            return None
        if self._listed_name(folder + slash, last) != last:
            return None
        info = self.info(name)
        if info and info.st_ino in self._uncopied:
            return Version(kind="other", inode=info.st_ino)
        return examine(f"{self.root}/{name}")[0]

    def _listed_name(self, prefix: str, name: str) -> str:
        """The entry that `name` leads to in the folder `prefix`, which is empty or ends with a slash."""
        # Most disks tell letter case apart, and two looks show that without listing a folder that may be large.
        may_be_misspelled = not name.isascii() or self.info(prefix + name.swapcase())
        if not may_be_misspelled or not self.info(prefix + name):
            return name
        if prefix not in self._listings:
            try:
                self._listings[prefix] = set(os.listdir(f"{self.root}/{prefix}"))  # noqa: PTH208
            except OSError:
                return name
        if name in self._listings[prefix]:
            return name
        return next((listed for listed in self._listings[prefix] if folded(listed) == folded(name)), name)
