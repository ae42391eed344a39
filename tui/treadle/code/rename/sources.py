"""The files in which a definition may be used, and a use of it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from treadle.code.definition import Definition
from treadle.code.languages import language_of
from treadle.code.rename.names import Name, SourceFile


@dataclass(frozen=True, slots=True)
class Target:
    """The definition that is renamed."""

    file: SourceFile
    definition: Definition

    @property
    def name(self) -> str:
        return self.definition.own_name

    @property
    def path_words(self) -> set[str]:
        """What an import of it may spell out: `shop` and `cart`, for `shop/cart.py`."""
        return set(self.file.path.rpartition(".")[0].split("/"))


@dataclass(frozen=True, slots=True)
class Use:
    name: Name
    doubt: str = ""
    """Why it may be the use of something else. Empty if it is certain."""
    keeps_key: bool = False
    """It is a key and a value at once, so `{ old }` becomes `{ old: new }`."""


@dataclass
class Found:
    uses: list[Use] = field(default_factory=list)
    siblings: list[tuple[str, str]] = field(default_factory=list)
    """The name and the path of each definition that stands beside the target, such as a subclass's other methods."""


class Sources:
    """The project's files in one family of languages. Each is read once, and parsed only if it is of use."""

    def __init__(self, family: str, paths: Iterable[str], read: Callable[[str], str | None]) -> None:
        self._read = read
        self._files: dict[str, SourceFile | None] = {}
        for path in paths:
            language = language_of(path)
            if language and language.scoping.family == family:
                self._files[path] = None

    def file(self, path: str) -> SourceFile | None:
        if path not in self._files:
            return None
        if self._files[path] is None:
            self._files[path] = SourceFile(path, self._read(path) or "")
        return self._files[path]

    def holding(self, name: str) -> list[SourceFile]:
        """The files that have this word anywhere."""
        pattern = word(name)
        files = [self.file(path) for path in self._files]
        return [file for file in files if file and name in file.text and pattern.search(file.text)]


def word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Za-z0-9_]){re.escape(name)}(?![A-Za-z0-9_])")


def unknown_receiver(name: Name, target: Target) -> str:
    return f"It is not known whether `{name.shown}` means {target.definition.name}."
