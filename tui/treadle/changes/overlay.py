"""Reading what a command wrote on an overlay of the workspace, as a change set.

The kernel keeps all of it in one folder, the upper layer. A file there was made or changed. A character device marks a
name that was deleted. A folder with the attribute "opaque" was deleted and made again, so it hides all that the
workspace has below it. A moved file shows as one deleted and one made.
"""

import os
import stat
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.errors import TreadleError
from treadle.workspace.generated import CACHES

MAX_FILES = 1000
MAX_BYTES = 50_000_000


@dataclass(frozen=True, slots=True)
class Written:
    changes: ChangeSet
    left_out: tuple[str, ...]
    """What a change set cannot hold, in words: "the new permissions of run.sh"."""


def read_overlay(upper: Path, root: Path, encoding: str, began_ns: int) -> Written:
    """Raises a TreadleError if there is too much to review, or if one of the files was saved after `began_ns`."""
    reader = _Reader(upper, root, encoding, began_ns)
    reader.read_all()
    edits = sorted(reader.with_moves(), key=lambda edit: edit.path)
    return Written(ChangeSet(tuple(edits)), tuple(sorted(reader.left_out())))


class _Reader:
    def __init__(self, upper: Path, root: Path, encoding: str, began_ns: int) -> None:
        self._upper = upper
        self._root = root
        self._encoding = encoding
        self._began_ns = began_ns
        self._edits: list[FileEdit] = []
        self._bytes = 0
        self._left_out: list[str] = []
        self._executables: set[str] = set()
        """New files that may be executed. Only a move can carry that over."""

    def read_all(self) -> None:
        waiting = [("", False)]
        while waiting:
            folder, is_opaque = waiting.pop()
            names = _names_in(self._upper / folder)
            if is_opaque and _is_folder(self._root / folder):
                for name in _names_in(self._root / folder) - names:
                    self._delete(folder + name)
            for name in sorted(names - CACHES):
                path = folder + name
                if self._read_entry(path):
                    waiting.append((f"{path}/", is_opaque or _is_opaque(self._upper / path)))

    def with_moves(self) -> list[FileEdit]:
        """The edits, in which a deleted file and a new one with the same bytes are one move."""
        gone: dict[bytes | None, list[FileEdit]] = defaultdict(list)
        for edit in self._edits:
            if edit.deleted and not edit.link:
                gone[edit.old].append(edit)
        edits = {edit.path: edit for edit in self._edits}
        for edit in self._edits:
            if edit.old is None and gone[edit.new]:
                source = max(gone[edit.new], key=lambda each: Path(each.path).name == Path(edit.path).name)
                gone[edit.new].remove(source)
                del edits[source.path]
                edits[edit.path] = replace(edit, old=edit.new, moved_from=source.path, with_folder=source.with_folder)
                if os.access(self._root / source.path, os.X_OK):
                    self._executables.discard(edit.path)
        return list(edits.values())

    def left_out(self) -> list[str]:
        return self._left_out + [f"making {path} executable" for path in self._executables]

    def _read_entry(self, path: str) -> bool:
        """Note what became of `path`, and say whether it is a folder to look into."""
        new = (self._upper / path).lstat().st_mode
        old = _mode_of(self._root / path)
        if stat.S_ISCHR(new):
            self._delete(path)
        elif old and stat.S_IFMT(old) != stat.S_IFMT(new):
            raise TreadleError(f"it replaces {path} with another kind of file, which a review cannot show")
        elif stat.S_ISLNK(new):
            if not old or (self._upper / path).readlink() != (self._root / path).readlink():
                self._left_out.append(f"the link {path}")
        elif stat.S_ISREG(new):
            self._write(path, old, new)
        elif stat.S_ISDIR(new):
            if not old and not _names_in(self._upper / path):
                self._left_out.append(f"the empty folder {path}")
            return True
        return False

    def _write(self, path: str, old_mode: int, new_mode: int) -> None:
        new = self._read(self._upper / path)
        old = None
        if old_mode:
            old = self._read_old(path)
        if old_mode and old_mode != new_mode:
            self._left_out.append(f"the new permissions of {path}")
        if not old_mode and new_mode & stat.S_IXUSR:
            self._executables.add(path)
        if old != new:
            self._add(FileEdit(path, old, new, self._encoding))

    def _delete(self, top: str) -> None:
        with_folder = top if _is_folder(self._root / top) else ""
        count = len(self._edits)
        waiting = [top]
        while waiting:
            path = waiting.pop()
            file = self._root / path
            if _is_folder(file):
                waiting += [f"{path}/{name}" for name in _names_in(file)]
            elif file.is_symlink() or file.is_file():
                edit = FileEdit(path, self._read_old(path), b"", self._encoding, deleted=True, link=file.is_symlink())
                self._add(replace(edit, with_folder=with_folder))
        if with_folder and len(self._edits) == count:
            self._left_out.append(f"removing the empty folder {top}")

    def _read_old(self, path: str) -> bytes:
        """The file as the command saw it. Taking a later version for that would show the user's save as undone."""
        file = self._root / path
        data = self._read(file)
        if file.lstat().st_ctime_ns >= self._began_ns:
            raise TreadleError(f"{path} was saved while it ran")
        return data

    def _read(self, file: Path) -> bytes:
        if file.is_symlink():
            return os.fsencode(file.readlink())
        self._bytes += file.stat().st_size
        if self._bytes > MAX_BYTES:
            raise TreadleError(f"the files that it changes hold over {MAX_BYTES // 10**6} MB")
        return file.read_bytes()

    def _add(self, edit: FileEdit) -> None:
        self._edits.append(edit)
        if len(self._edits) > MAX_FILES:
            raise TreadleError(f"it changes over {MAX_FILES:,} files")


def _names_in(folder: Path) -> set[str]:
    return {entry.name for entry in folder.iterdir()}


def _mode_of(path: Path) -> int:
    """0 if there is nothing at `path`."""
    try:
        return path.lstat().st_mode
    except FileNotFoundError:
        return 0


def _is_folder(path: Path) -> bool:
    return stat.S_ISDIR(_mode_of(path))


def _is_opaque(folder: Path) -> bool:
    try:
        return os.getxattr(folder, "user.overlay.opaque") == b"y"
    except OSError:
        return False
