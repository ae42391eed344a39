"""Changing many paths at once, so that nearly nothing can fail once the first of them has changed.

`stage` does all that takes room: it writes each new file beside its place, under a temporary name. `commit` then only
renames and removes. Three things need more care:

- A file with other hard links is overwritten in place, but only if it is the very file that the change was made to.
- What has no copy, such as a moved `.git`, is renamed and never removed. It waits under a temporary name while its
  place is cleared.
- On a disk that ignores letter case, `a.js` and `A.js` are one name. So what leaves goes before its namesake arrives,
  and a folder is respelled by a rename.
"""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from treadle.disk import NO_ROOM, PRIVATE_FILE, flush, write_fully
from treadle.errors import TreadleError
from treadle.workspace.versions import (
    Tree,
    Version,
    attributes_of,
    folded,
    folders_above,
    is_folder,
    is_uncopied,
    same_content,
)

_PARKED = ".treadle-moving-"


class Shift(Struct, frozen=True, omit_defaults=True):
    """One path goes from one version to another. None is nothing at all."""

    path: str
    before: Version | None
    after: Version | None
    source: str = ""
    """The path from which this very file moves."""

    @property
    def in_place(self) -> bool:
        """Whether both versions are of one file with the same hard links, which replacing it would part."""
        before, after = self.before, self.after
        if not (before and after and before.linked and after.linked):
            return False
        return (before.inode, before.links) == (after.inode, after.links)

    @property
    def keeps_file(self) -> bool:
        """Whether the file stays, and only its mode and the like are set. Those too would reach its other names."""
        reaches_other_names = self.before is not None and bool(self.before.linked) and not self.in_place
        return same_content(self.before, self.after) and not reaches_other_names


class Unwritable(TreadleError):
    def __init__(self, cause: str, fix: str) -> None:
        self.cause = cause
        self.fix = fix
        super().__init__(f"{cause} Nothing changed. To go on, {fix}.")

    @classmethod
    def because(cls, path: str, error: OSError) -> "Unwritable":
        fix = "free some disk space" if error.errno in NO_ROOM else "make it and its folder writable"
        return cls(f"Cannot write {path}: {error.strerror}.", fix)


class Writer:
    """Carries out shifts. `content` gives the bytes for a hash.

    The temporary files are named after `token`, so that another process can find them after a crash.
    """

    def __init__(self, root: Path, shifts: Sequence[Shift], token: str, content: Callable[[str], bytes]) -> None:
        self.root = root
        self.shifts = shifts
        self.token = token
        self.content = content
        self._staged: dict[str, Path] = {}
        self._respelled: dict[str, str] = {}
        """For each folder that is there under another spelling, that spelling."""

    def stage(self) -> None:
        with _as_unwritable(str(self.root)):
            # A command may have removed the workspace itself.
            self.root.mkdir(parents=True, exist_ok=True)
        self._check_namesakes()
        # A file that also stays where it is must be copied, or its two names would share one file.
        leaving = {shift.path for shift in self.shifts if not shift.keeps_file and not shift.in_place}
        for index, shift in enumerate(self.shifts):
            if shift.after is None or not shift.after.hash or shift.keeps_file or shift.in_place:
                continue
            staged = self._nearest_folder(shift.path) / self._name(index)
            with _as_unwritable(shift.path):
                is_linked = shift.source in leaving and _try_link(self.root / shift.source, staged)
                if not is_linked:
                    _create(staged, shift.after, self._data(shift.path, shift.after))
            self._staged[shift.path] = staged

    def commit(self) -> None:
        outermost_first = sorted(self.shifts, key=lambda shift: shift.path)
        self._park()
        for folder, spelling in sorted(self._respelled.items()):
            with _as_unwritable(folder):
                (self.root / spelling).rename(self.root / folder)
        # Only what is in the way is removed early, so a moving file is always somewhere.
        in_the_way = self._in_the_way()
        for shift in reversed(outermost_first):
            if shift.path in in_the_way:
                self._remove(shift)
        for shift in sorted(outermost_first, key=self._turn_to_be_placed):
            with _as_unwritable(shift.path):
                self._place(shift)
        for shift in reversed(outermost_first):
            if shift.after is None and shift.path not in in_the_way:
                self._remove(shift)
            elif shift.after and shift.after.kind != "link" and shift.path not in self._staged:
                with _as_unwritable(shift.path):
                    _set_metadata(self.root / shift.path, shift.after)

    def waiting(self) -> set[str]:
        """The paths whose new file was staged and never put in place."""
        names = {leftover.name for leftover in self._find(f".{self.token}*.treadle-tmp")}
        return {shift.path for index, shift in enumerate(self.shifts) if self._name(index) in names}

    def parked(self) -> list[str]:
        """The temporary paths of the things without a copy that were left half way."""
        return [path.relative_to(self.root).as_posix() for path in self._find(f"{_PARKED}*")]

    def clear(self) -> None:
        for leftover in self._find(f".{self.token}*.treadle-tmp"):
            with suppress(OSError):
                leftover.unlink()

    def _check_namesakes(self) -> None:
        """Find the new paths that a disk which ignores letter case takes for existing ones."""
        tree = Tree(self.root)
        leaving = {shift.path for shift in self.shifts if shift.after is None}
        for shift in self.shifts:
            if shift.before or not shift.after or not tree.info(shift.path):
                continue
            spelling = tree.spelling(shift.path)
            namesake = tree.version(spelling)
            if spelling == shift.path or namesake is None:
                continue
            if is_folder(namesake) and is_folder(shift.after):
                self._respelled[shift.path] = spelling
            elif spelling not in leaving:
                cause = f"Cannot write {shift.path}: this disk takes it for {spelling}, which exists."
                raise Unwritable(cause, f"move {spelling} out of the way")

    def _park(self) -> None:
        """Give each moving thing without a copy a temporary name, in a folder that stays."""
        for shift in self.shifts:
            if shift.after and is_uncopied(shift.after):
                above_target = folders_above(shift.path)
                shared = next((folder for folder in folders_above(shift.source) if folder in above_target), "")
                parked = self.root / shared / f"{_PARKED}{shift.after.inode}"
                with _as_unwritable(shift.source):
                    (self.root / shift.source).rename(parked)
                self._staged[shift.path] = parked

    def _in_the_way(self) -> set[str]:
        """The paths that must be cleared before anything is placed, since no rename can replace them."""
        arriving = {folded(shift.path) for shift in self.shifts if shift.after}
        files = {folded(shift.path) for shift in self.shifts if shift.after and not is_folder(shift.after)}
        paths = set()
        for shift in self.shifts:
            if shift.before is None:
                continue
            name = folded(shift.path)
            if shift.after:
                is_in_the_way = is_folder(shift.before) != is_folder(shift.after) or is_uncopied(shift.after)
            elif is_folder(shift.before):
                is_in_the_way = name in files
            else:
                is_in_the_way = name in arriving
            if is_in_the_way or (shift.after is None and not files.isdisjoint(folders_above(name))):
                paths.add(shift.path)
        return paths

    def _turn_to_be_placed(self, shift: Shift) -> int:
        """New folders and overwrites may still find the disk full, so they come before the renames."""
        if is_folder(shift.after):
            return 0
        if shift.path not in self._staged:
            return 1
        return 2

    def _place(self, shift: Shift) -> None:
        path = self.root / shift.path
        if shift.path in self._staged:
            self._staged[shift.path].replace(path)
        elif is_folder(shift.after):
            path.mkdir(exist_ok=True)
        elif shift.after and not same_content(shift.before, shift.after):
            _overwrite(path, self._data(shift.path, shift.after))

    def _remove(self, shift: Shift) -> None:
        if is_uncopied(shift.before) or shift.path in self._respelled.values():
            return
        with _as_unwritable(shift.path):
            if not is_folder(shift.before):
                (self.root / shift.path).unlink(missing_ok=True)
                return
            # A folder that has gained other files stays.
            with suppress(OSError):
                (self.root / shift.path).rmdir()

    def _data(self, path: str, version: Version) -> bytes:
        try:
            return self.content(version.hash)
        except TreadleError as error:
            raise TreadleError(f"Cannot write {path}. {error}") from None

    def _name(self, index: int) -> str:
        return f".{self.token}-{index}.treadle-tmp"

    def _find(self, pattern: str) -> list[Path]:
        """The temporary files that match, in every folder where one can have been put."""
        folders = {""}
        for shift in self.shifts:
            folders.update(folders_above(shift.path))
        found: list[Path] = []
        for folder in folders:
            with suppress(OSError):
                found += (self.root / folder).glob(pattern)
        return found

    def _nearest_folder(self, name: str) -> Path:
        """The innermost folder above `name` that exists already."""
        nearest = self.root
        for part in name.split("/")[:-1]:
            if (nearest / part).is_symlink() or not (nearest / part).is_dir():
                break
            nearest /= part
        return nearest


def is_torn(current: bytes, old: bytes, new: bytes) -> bool:
    """Whether `current` is what an overwrite from `old` to `new` leaves when it is cut short."""
    if len(current) < len(old):
        return False
    # `_overwrite` first adds the new tail, and then writes from the start.
    grown = old + new[len(old) :]
    written = len(os.path.commonprefix((current, new)))  # noqa: RUF071 - bytes, not paths
    return grown.startswith(current) or current[written:] == grown[written:]


@contextmanager
def _as_unwritable(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unwritable.because(name, error) from None


def _try_link(source: Path, staged: Path) -> bool:
    """A move by way of a hard link takes no room and keeps all that the file has. Not every file system can."""
    with suppress(OSError, NotImplementedError):
        os.link(source, staged, follow_symlinks=False)
        return True
    return False


def _create(path: Path, version: Version, data: bytes) -> None:
    if version.kind == "link":
        path.symlink_to(os.fsdecode(data))
        return
    first_mode = 0o666 if version.mode is None else PRIVATE_FILE
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, first_mode)
    try:
        write_fully(file, data, 0)
        _set_metadata(path, version)
        flush(file)
    finally:
        os.close(file)


def _set_metadata(path: Path, version: Version) -> None:
    """Give `path` the version's owner, attributes and mode. A change of owner clears some of the others."""
    info = path.stat()
    if version.owner and version.owner != (info.st_uid, info.st_gid):
        owner, group = version.owner
        # Only root may change the owner, but a member of the group may still keep the group.
        for user in (owner, -1):
            with _where_allowed():
                os.chown(path, user, group)
                break
    if version.attributes is not None:
        present = attributes_of(path)
        for name in dict(present).keys() - dict(version.attributes).keys():
            with _where_allowed():
                os.removexattr(path, name)
        # The ACL sorts before a user's attributes, and could take away the right to set them.
        for name, value in sorted(set(version.attributes) - set(present), reverse=True):
            with _where_allowed():
                os.setxattr(path, name, value)
    if version.mode is not None:
        with _where_allowed():
            path.chmod(version.mode)


@contextmanager
def _where_allowed() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EACCES, errno.ENOTSUP, errno.EINVAL):
            raise


def _overwrite(path: Path, data: bytes) -> None:
    """Growing the file first lets a full disk fail harmlessly."""
    file = os.open(path, os.O_WRONLY)
    try:
        size = os.fstat(file).st_size
        try:
            write_fully(file, data[size:], size)
        except OSError:
            os.ftruncate(file, size)
            raise
        write_fully(file, data[:size], 0)
        os.ftruncate(file, len(data))
        flush(file)
    finally:
        os.close(file)
