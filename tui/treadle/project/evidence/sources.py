"""The workspace's source files, divided into parts, as they would be with some edits."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from treadle.changes.edit import FileEdit
from treadle.code.definition import DefinitionKind
from treadle.code.definitions import parts
from treadle.code.languages import language_of
from treadle.code.places import is_test, is_test_module
from treadle.code.ranking import Hit
from treadle.errors import Refusal
from treadle.tools.door import Door
from treadle.workspace.text import split_lines


@dataclass(frozen=True, slots=True)
class Part:
    """A definition without members, or a block of the lines between definitions."""

    path: str
    name: str
    kind: DefinitionKind
    start_line: int
    end_line: int

    @property
    def own_name(self) -> str:
        """`tick`, for `Counter.tick`."""
        return self.name.rpartition(".")[2]

    def is_among(self, lines: Mapping[str, set[int]]) -> bool:
        """Whether it has one of these lines, which are given by path."""
        return not lines.get(self.path, set()).isdisjoint(range(self.start_line, self.end_line + 1))


class Sources:
    """Each file is read once. One that is kept from the model, or that cannot be read, counts as empty."""

    def __init__(self, door: Door, staged: Mapping[str, FileEdit]) -> None:
        self.door = door
        self.staged = staged
        self.scripts: set[str] = set()
        """Files that are tests although their names do not say so."""
        self._lines: dict[str, list[str]] = {}
        self._parts: dict[str, list[Part]] = {}
        self._part_by_line: dict[str, dict[int, Part]] = {}

    @cached_property
    def paths(self) -> list[str]:
        return sorted(path for path in {*self.door.workspace.files(), *self.staged} if language_of(path))

    def lines(self, path: str) -> list[str]:
        if path not in self._lines:
            self._lines[path] = split_lines(self._read(path))
        return self._lines[path]

    def parts(self, path: str) -> list[Part]:
        if path not in self._parts:
            found = parts(path, "".join(self.lines(path)))
            self._parts[path] = [Part(path, each.name, each.kind, each.start_line, each.end_line) for each in found]
        return self._parts[path]

    def text(self, part: Part) -> str:
        return "".join(self.lines(part.path)[part.start_line - 1 : part.end_line])

    def part_at(self, path: str, line: int) -> Part | None:
        if path not in self._part_by_line:
            by_line = self._part_by_line[path] = {}
            for part in reversed(self.parts(path)):
                by_line |= dict.fromkeys(range(part.start_line, part.end_line + 1), part)
        return self._part_by_line[path].get(line)

    def part_of(self, hit: Hit) -> Part | None:
        """The index knows the lines of a file as it is on disk, so in a staged one a hit goes by its name."""
        if hit.name and hit.path in self.staged:
            return next((part for part in self.parts(hit.path) if part.name == hit.name), None)
        return self.part_at(hit.path, hit.start_line)

    def is_test(self, part: Part) -> bool:
        return is_test(part.path) or is_test_module(part.path, part.name) or part.path in self.scripts

    def _read(self, path: str) -> str:
        with suppress(Refusal):
            if path in self.staged:
                return self.staged[path].new_text
            return self.door.workspace.decode(path, self.door.read(path) or b"")
        return ""
