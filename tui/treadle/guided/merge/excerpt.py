"""The lines of a file that a model was shown, and changes to them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from treadle.changes.edit import FileEdit, retyped
from treadle.code.definitions import Definition, definitions
from treadle.code.languages import language_of
from treadle.messages import wellformed
from treadle.workspace.text import split_lines

LONG_LINES = 24
"""From this length on, a model is asked to write only the part of a definition that changes."""


@dataclass(frozen=True, slots=True)
class Splice:
    """Puts `lines` in the place of the lines from `start` up to `end`. Here, lines count from 0 and have no ends."""

    start: int
    end: int
    lines: tuple[str, ...] = ()
    doubt: str = ""

    def overlaps(self, other: "Splice") -> bool:
        return self.start == other.start or (self.start < other.end and other.start < self.end)


@dataclass(frozen=True, slots=True)
class Omission:
    """Something that was shown and that the answer leaves out. It stays, unless the caller applies `removal`."""

    name: str
    removal: Splice


@dataclass
class Merged:
    splices: list[Splice] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)
    placed: bool = True
    """False if the answer has nothing in common with the file, so that it was added at the end."""

    def extend(self, other: "Merged") -> None:
        self.splices += other.splices
        self.omissions += other.omissions


@dataclass(frozen=True)
class FileExcerpt:
    file: FileEdit
    """The text is that of its `new` side, so an answer can build on a change that is not applied yet."""
    shown: frozenset[int]
    masked: Callable[[str], str] = str
    """What the model is sent in place of a text."""

    @property
    def path(self) -> str:
        return self.file.path

    @cached_property
    def lines(self) -> list[str]:
        return lines_of(self._readable(self.file.new_text))

    @cached_property
    def definitions(self) -> list[Definition]:
        return definitions(self.path, "\n".join(self.lines) + "\n")

    @property
    def whole(self) -> bool:
        return len(self.shown) == len(self.lines)

    def shows(self, definition: Definition) -> bool:
        return self.shown.issuperset(range(definition.head_line - 1, definition.end_line))

    @cached_property
    def text(self) -> str:
        """As the model reads it, with a mark wherever lines are skipped between two that are shown."""
        language = language_of(self.path)
        mark = f"{language.comment} ..." if language else "..."
        rows: list[str] = []
        for number in sorted(self.shown):
            if rows and number - 1 not in self.shown:
                rows.append(max(margin(self.lines[number - 1]), margin(self.lines[number]), key=len) + mark)
            rows.append(self.lines[number])
        return "\n".join(rows)

    def spliced(self, splices: Iterable[Splice]) -> FileEdit:
        """The file with these changes. It keeps its encoding, its line ends and the bytes of every other line."""
        lines: list[str] = []
        done = 0
        for splice in sorted(splices, key=lambda splice: (splice.start, splice.end)):
            lines += [*self.lines[done : splice.start], *splice.lines]
            done = max(done, splice.end)
        old = self.file.new_text
        text = "".join(f"{line}\n" for line in [*lines, *self.lines[done:]])
        unended = old and not old.endswith("\n")
        return self.file.to(retyped(old, text.removesuffix("\n") if unended else text, self._readable))

    def _readable(self, text: str) -> str:
        return self.masked(wellformed(text))


def lines_of(text: str) -> list[str]:
    return [line.removesuffix("\n").removesuffix("\r") for line in split_lines(text)]


def margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def span(definition: Definition) -> range:
    return range(definition.start_line - 1, definition.end_line)


def leaves(found: list[Definition]) -> list[Definition]:
    """The definitions that have their lines to themselves and no members on lines of their own."""
    kept: list[Definition] = []
    for each in found:
        if each.kind == "heading":
            continue
        if kept and each.start_line <= kept[-1].end_line:
            if each.depth > kept[-1].depth and each.start_line > kept[-1].head_line:
                kept[-1] = each
        else:
            kept.append(each)
    return kept
