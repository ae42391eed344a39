"""Changing many paths at once: all that takes room is done beside them first, and renames do the rest."""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from treadle.disk import NO_ROOM, PRIVATE_FILE, write_fully
from treadle.errors import TreadleError
from treadle.workspace.versions import Version, attributes_of, folders_above, is_folder, same_content


class Shift(Struct, frozen=True, omit_defaults=True):
    """One path goes from one version to another. None is nothing at all."""

    path: str
    before: Version | None
    after: Version | None
    source: str = ""
    """The path from which this very file moves."""

    @property
    def in_place(self) -> bool:
        """Replacing a file would part it from its other hard links."""
        return bool(self.before and self.after and self.before.linked and self.after.linked)

    @property
    def keeps_content(self) -> bool:
        return same_content(self.before, self.after)


class Unwritable(TreadleError):
    def __init__(self, path: str, error: OSError) -> None:
        self.cause = f"Cannot write {path}: {error.strerror}."
        self.fix = "free some disk space" if error.errno in NO_ROOM else "make it and its folder writable"
        super().__init__(f"{self.cause} Nothing changed. To go on, {self.fix}.")


class Writer:
    """The temporary files are named after `token`, so that another process can find them after a crash."""

    def __init__(self, root: Path, shifts: Sequence[Shift], token: str, content: Callable[[str], bytes]) -> None:
        self.root = root
        self.shifts = shifts
        self.token = token
        self.content = content
        self._staged: dict[str, Path] = {}

    def stage(self) -> None:
        with _as_unwritable(str(self.root)):
            # A command may have removed the workspace itself.
            self.root.mkdir(parents=True, exist_ok=True)
        # A file that also stays where it is must be copied, or its two names would share one file.
        leaving = {shift.path for shift in self.shifts if not shift.keeps_content and not shift.in_place}
        for index, shift in enumerate(self.shifts):
            if shift.after is None or is_folder(shift.after) or shift.keeps_content or shift.in_place:
                continue
            staged = self._nearest_folder(shift.path) / self._name(index)
            with _as_unwritable(shift.path):
                if not (shift.source in leaving and _linked(self.root / shift.source, staged)):
                    _create(staged, shift.after, self.content(shift.after.hash))
            self._staged[shift.path] = staged

    def commit(self) -> None:
        """Only what is in the way is removed early, so a moving file is always somewhere."""
        outermost_first = sorted(self.shifts, key=lambda shift: shift.path)
        files = {shift.path for shift in self.shifts if shift.after and not is_folder(shift.after)}
        for shift in reversed(outermost_first):
            swaps = shift.after and is_folder(shift.before) != is_folder(shift.after)
            if shift.before and (swaps or files.intersection(folders_above(shift.path))):
                self._remove(shift)
        # New folders and overwrites may still find the disk full, so they come before the renames.
        for shift in sorted(outermost_first, key=lambda each: (each.path in self._staged, not is_folder(each.after))):
            with _as_unwritable(shift.path):
                self._place(shift)
        for shift in reversed(outermost_first):
            if shift.after is None and not files.intersection(folders_above(shift.path)):
                self._remove(shift)
            elif shift.after and shift.after.kind != "link" and shift.path not in self._staged:
                with _as_unwritable(shift.path):
                    _set_metadata(self.root / shift.path, shift.after)

    def waiting(self) -> set[str]:
        """The paths whose new file was staged and never put in place."""
        names = {leftover.name for leftover in self._leftovers()}
        return {shift.path for index, shift in enumerate(self.shifts) if self._name(index) in names}

    def clear(self) -> None:
        for leftover in self._leftovers():
            with suppress(OSError):
                leftover.unlink()

    def _name(self, index: int) -> str:
        return f".{self.token}-{index}.treadle-tmp"

    def _leftovers(self) -> list[Path]:
        folders = {""}.union(*(folders_above(shift.path) for shift in self.shifts))
        found: list[Path] = []
        for folder in folders:
            with suppress(OSError):
                found += (self.root / folder).glob(f".{self.token}*.treadle-tmp")
        return found

    def _nearest_folder(self, name: str) -> Path:
        nearest = self.root
        for part in name.split("/")[:-1]:
            if (nearest / part).is_symlink() or not (nearest / part).is_dir():
                break
            nearest /= part
        return nearest

    def _place(self, shift: Shift) -> None:
        path = self.root / shift.path
        if staged := self._staged.get(shift.path):
            staged.replace(path)
        elif is_folder(shift.after):
            path.mkdir(exist_ok=True)
        elif shift.after and not shift.keeps_content:
            _overwrite(path, self.content(shift.after.hash))

    def _remove(self, shift: Shift) -> None:
        with _as_unwritable(shift.path):
            if not is_folder(shift.before):
                (self.root / shift.path).unlink(missing_ok=True)
                return
            # A folder that has gained other files stays.
            with suppress(OSError):
                (self.root / shift.path).rmdir()


def is_torn(current: bytes, old: bytes, new: bytes) -> bool:
    """Whether `current` is what an overwrite from `old` to `new` leaves when it is cut short."""
    grown = old + new[len(old) :]
    written = len(os.path.commonprefix((current, new)))  # noqa: RUF071 - bytes, not paths
    return len(current) >= len(old) and (grown.startswith(current) or current[written:] == grown[written:])


@contextmanager
def _as_unwritable(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unwritable(name, error) from None


def _linked(source: Path, staged: Path) -> bool:
    """A move by way of a hard link takes no room and keeps all that the file has. Not every file system can."""
    with suppress(OSError, NotImplementedError):
        os.link(source, staged, follow_symlinks=False)
        return True
    return False


def _create(path: Path, version: Version, data: bytes) -> None:
    if version.kind == "link":
        path.symlink_to(os.fsdecode(data))
        return
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if version.mode is None else PRIVATE_FILE)
    try:
        write_fully(file, data, 0)
        _set_metadata(path, version)
        os.fsync(file)
    finally:
        os.close(file)


def _set_metadata(path: Path, version: Version) -> None:
    """Give `path` the version's owner, attributes and mode. A change of owner clears some of the others."""
    info = path.stat()
    if version.owner and version.owner != (info.st_uid, info.st_gid):
        # Only root may change the owner, but a member of the group may still keep the group.
        for user in (version.owner[0], -1):
            with _where_allowed():
                os.chown(path, user, version.owner[1])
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
        os.fsync(file)
    finally:
        os.close(file)
