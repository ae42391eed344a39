"""Reading the Markdown that a repository, or the user, keeps for coding agents."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from treadle.errors import Refusal
from treadle.events import Notice
from treadle.messages import wellformed
from treadle.tools.door import Closed, Door
from treadle.workspace.folder import Workspace
from treadle.workspace.repository import repository_root
from treadle.workspace.text import decode

_MOST_FOLDERS = 500


@dataclass(frozen=True, slots=True)
class AgentFiles:
    """Reads instructions, skills and commands. Nobody is asked first, so a file that needs permission is left out."""

    door: Door
    problems: dict[Path, tuple[Notice, ...]]
    """What is wrong with each file, as of its last reading."""

    @property
    def top(self) -> Path:
        """The repository's root, or else the start folder."""
        return repository_root(self.door.workspace.root) or self.door.workspace.root

    @property
    def folders(self) -> list[Path]:
        """From the repository's root down to the start folder."""
        root, top = self.door.workspace.root, self.top
        return [folder for folder in (*reversed(root.parents), root) if folder.is_relative_to(top)]

    def shown(self, file: Path) -> str:
        """A path that both the user and the model's tools can follow."""
        if file.is_relative_to(self.top):
            return os.path.relpath(file, self.door.workspace.root)
        if file.is_relative_to(home()):
            return f"~/{file.relative_to(home())}"
        return str(file)

    def read(self, file: Path, is_users_own: bool = False) -> str:
        """The file's text. Empty if it cannot be used, with the cause in `problems`.

        The user's own files are often links into a folder of dotfiles. A repository's may not lead out of it.
        """
        if is_users_own:
            encoding = "utf-8"
            folder = Path(os.path.realpath(file)).parent
        else:
            encoding = self.door.workspace.encoding
            folder = self.top
        self.problems.pop(file, None)
        try:
            data = Door(Workspace(folder)).read(str(file)) or b""
        except Closed as closed:
            return self._left_out(file, f"{closed} Put the text itself in the file, and keep secrets out of it.")
        except Refusal:
            return self._left_out(file, "It cannot be read. Check its size, its permissions and where it leads.")
        try:
            text = decode(data, encoding)[0]
        except Refusal:
            return self._left_out(
                file, "It holds a NUL character, so it is not text. Remove that, and save it as UTF-8."
            )
        if wellformed(text) != text:
            fix = "Save it as UTF-8." if is_users_own else "Save it as UTF-8, or set `encoding` in config.toml."
            self.note(file, f"is not valid {encoding}, so the model cannot read some of its characters. {fix}")
        text = re.sub(r"\r\n?", "\n", wellformed(text))
        return self.door.masked(text.strip())

    def note(self, file: Path, problem: str) -> None:
        notice = Notice(f"{self.shown(file)} {problem}", "warning")
        earlier = self.problems.get(file, ())
        if notice not in earlier:
            self.problems[file] = (*earlier, notice)

    def notices(self) -> list[Notice]:
        # A copy, since another thread may be reading files.
        return list(chain.from_iterable(self.problems.copy().values()))

    def _left_out(self, file: Path, cause: str) -> str:
        self.note(file, f"was left out. {cause}")
        return ""


def home() -> Path:
    return Path(os.path.expanduser("~"))  # noqa: PTH111 - Path.home can raise


def entries(folder: Path) -> list[Path]:
    """What a folder holds, in order. Empty if it cannot be listed."""
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def files_below(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """The files with one of `suffixes` at any depth. Links are followed, but no folder is entered twice."""
    waiting = [folder]
    entered: set[str] = set()
    while waiting and len(entered) < _MOST_FOLDERS:
        current = waiting.pop(0)
        visible = [entry for entry in entries(current) if not entry.name.startswith(".")]
        if not visible or os.path.realpath(current) in entered:
            continue
        entered.add(os.path.realpath(current))
        for entry in visible:
            if os.path.isdir(entry):  # noqa: PTH112 - never raises
                waiting.append(entry)
            elif entry.suffix.lower() in suffixes:
                yield entry


def shares(texts: Sequence[str], budget: int) -> list[int]:
    """How much of each text fits in `budget`. What the short ones leave of their share goes to the long ones."""
    rooms = [0] * len(texts)
    left = max(budget, 0)
    shortest_first = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    for done, index in enumerate(shortest_first):
        rooms[index] = min(len(texts[index]), left // (len(texts) - done))
        left -= rooms[index]
    return rooms


def named(folder: Path, name: str) -> list[Path]:
    """The entries called `name` in any letter case, the exact one first."""
    try:
        alike = [entry for entry in os.listdir(folder) if entry.lower() == name.lower()]  # noqa: PTH208 - faster
    except OSError:
        return []
    return [folder / entry for entry in sorted(alike, key=lambda entry: entry != name)]
