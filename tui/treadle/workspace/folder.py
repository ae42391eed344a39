"""The workspace folder: which paths belong to it, and reading them.

The user may add further folders. A file in one of those belongs to the workspace too, and its name is its full path.
"""

import os
import stat
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from treadle.errors import Refusal, TreadleError
from treadle.workspace.spelling import correct_path
from treadle.workspace.text import decode
from treadle.workspace.versions import Tree, folded
from treadle.workspace.walk import walk

MAX_FILE_BYTES = 20 * 2**20
MAX_FILES = 2_000_000


class Workspace:
    def __init__(self, root: Path, encoding: str = "utf-8") -> None:
        self.root = root.resolve()
        self.encoding = encoding
        self.added: list[Path] = []

    def add_folder(self, folder: Path) -> Path:
        """Take in `folder`, which may be relative to the root, and give its real path."""
        real = Path(os.path.realpath(self.root / folder))
        if not os.path.isdir(real):  # noqa: PTH112 - never raises
            raise TreadleError(f"{real} is not a folder, so it cannot be added. Check the path.")
        if self.folder_of(real) is None:
            self.added.append(real)
        return real

    def folder_of(self, place: Path) -> Path | None:
        """The root or the added folder that holds this real location. None if it is outside them all."""
        for folder in (self.root, *self.added):
            if place.is_relative_to(folder):
                return folder
        return None

    def meant(self, path: str) -> str:
        """`path` without the slips that models make in copying one. A path that exists is taken as written."""
        return correct_path(self.root, path)

    def resolve(self, path: str) -> Path:
        """The real location of `path`, with links followed. Refused if that is outside the workspace."""
        try:
            real = Path(os.path.realpath(self.root / path))
        except ValueError:
            raise Refusal(f"{path!r} is not a valid path. Give a path relative to the workspace.") from None
        if self.folder_of(real) is None:
            advice = "Give a relative path that stays inside it"
            example = self._relative_example(path)
            if example:
                advice += f", such as {example}"
            raise Refusal(f"{path} is outside the workspace. {advice}.")
        return real

    def _relative_example(self, path: str) -> str:
        """The longest end of an absolute path whose folder exists in the workspace, or "".

        Models make up a home for the project, and write `/home/me/app/src/a.py` for `src/a.py`.
        """
        if not path.startswith("/") or ".." in path:
            return ""
        names = Path(path).parts[1:][-20:]
        for start in range(len(names)):
            end = "/".join(names[start:])
            if os.path.isdir((self.root / end).parent):  # noqa: PTH112
                return end
        return ""

    def name(self, path: str) -> str:
        """The one spelling under which treadle knows a file. On a disk that ignores letter case, it is the disk's."""
        return self._spelling(self.resolve(path))

    def _spelling(self, place: Path) -> str:
        folder = self.folder_of(place) or self.root
        name = Tree(folder).spelling(place.relative_to(folder).as_posix())
        if folder == self.root:
            return name
        return str(folder / name)

    def entry_name(self, path: str) -> str:
        """Like `name`, but a link at the end of `path` stands for itself."""
        return self._spelling(self.entry(path))

    def ignores_case(self, name: str) -> bool:
        """Whether the disk takes other spellings of this existing file's name for it."""
        folder = self.folder_of(self.root / name) or self.root
        inner = (self.root / name).relative_to(folder).as_posix()
        other = inner.swapcase()
        return other != inner and Tree(folder).spelling(other) == inner

    def outside(self, path: str) -> Path | None:
        """The real location of `path`, if it exists and is outside the workspace. None otherwise."""
        try:
            real = Path(os.path.realpath(self.root / os.path.expanduser(path)))  # noqa: PTH111 - never raises
        except ValueError:
            return None
        if self.folder_of(real) or not os.path.exists(real):  # noqa: PTH110
            return None
        return real

    def entry(self, path: str) -> Path:
        """Like `resolve`, but a link at the end of `path` stands for itself."""
        folder, last = os.path.split(path.rstrip("/"))
        if last in ("", ".", "..") or "\0" in last:
            return self.resolve(path)
        entry = self.resolve(folder) / last
        if self.root.is_relative_to(entry):
            raise Refusal(f"{path} holds the whole workspace. Name a file or a folder inside it.")
        return entry

    def read_entry(self, path: str) -> tuple[bytes | None, bool]:
        """Like `read`, but a link gives its target's name. The flag says whether it is a link.

        A file is there only under its exact name, so a move from `a.js` to `A.js` finds its target free on any disk.
        """
        entry = self.entry(path)
        spelling = self._spelling(entry)
        if spelling != path and folded(spelling) == folded(path):
            return None, False
        if os.path.islink(entry):  # noqa: PTH114
            return os.fsencode(os.readlink(entry)), True  # noqa: PTH115
        return self.read(path), False

    def read(self, path: str) -> bytes | None:
        """The file's bytes, or None if it does not exist."""
        real = self.resolve(path)
        try:
            info = real.stat()
            if stat.S_ISDIR(info.st_mode):
                raise Refusal(f"{path} is a folder. Use list_files to see what it holds.")
            if not stat.S_ISREG(info.st_mode):
                raise Refusal(f"{path} is a pipe, socket or device, not a file. Leave it as it is.")
            if info.st_size > MAX_FILE_BYTES:
                raise Refusal(
                    f"{path} is {info.st_size / 2**20:.0f} MB, over treadle's limit of {MAX_FILE_BYTES >> 20} MB. "
                    "Look at a part of it with a command such as head or grep."
                )
            return real.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise Refusal(f"Cannot read {path}: {error.strerror}. Tell the user.") from None

    def decode(self, path: str, data: bytes) -> str:
        try:
            return decode(data, self.encoding)[0]
        except Refusal as refusal:
            raise Refusal(f"Cannot use {path}. {refusal}") from None

    def files(self, under: str = ".", depth: int | None = None) -> Iterator[str]:
        """Files that are not ignored, lazily, shallow ones first. With `depth`, the folders that deep, as `name/`."""
        top = self.root / self.name(under)
        folder = self.folder_of(top) or self.root
        names = walk(folder, top, depth)
        if folder != self.root:
            names = (os.path.join(folder, name) for name in names)  # noqa: PTH118 - keeps a folder's last slash
        return islice(names, MAX_FILES)
