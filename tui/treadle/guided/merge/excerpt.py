"""The lines of a file that a model was shown, and changes to them.

A row is a line's index, counted from 0. A `Definition` counts its lines from 1, as an editor does.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from treadle.changes.edit import FileEdit, retyped
from treadle.changes.indentation import indent_of
from treadle.code.definition import Definition
from treadle.code.definitions import definitions
from treadle.code.languages import language_of
from treadle.guided.merge.target import Question, Target
from treadle.messages import wellformed
from treadle.workspace.masking import Masks
from treadle.workspace.text import split_lines

LONG_LINES = 24
"""From this length on, a model is asked to write only the part of a definition that changes."""


@dataclass(frozen=True, slots=True)
class Splice:
    """Puts `lines`, which have no line ends, in the place of the rows from `start` up to `end`."""

    start: int
    end: int
    lines: tuple[str, ...] = ()
    doubt: str = ""
    """Why it arrives unticked."""
    aside: bool = False
    """It is doubted because it is no part of the change, such as an example of use."""
    by_name: bool = False
    """It replaces a definition or an import that the answer names, and so was not placed by likeness."""

    def overlaps(self, other: "Splice") -> bool:
        return self.start == other.start or (self.start < other.end and other.start < self.end)


@dataclass(frozen=True, slots=True)
class Omission:
    """Something that was shown and that the answer leaves out. It stays, unless the caller applies `removal`."""

    name: str
    removal: Splice

    @property
    def own_name(self) -> str:
        return self.name.rpartition(".")[2]


@dataclass
class Merged:
    """What an answer does to a file."""

    splices: list[Splice] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)
    placed: bool = True
    """False if the answer has nothing in common with the file, so that it was added at the end."""
    questions: list[Question] = field(default_factory=list)
    """What the model has yet to be asked. Until then, the splices follow the first option of each."""

    def extend(self, other: "Merged") -> None:
        self.splices += other.splices
        self.omissions += other.omissions
        self.questions += other.questions


@dataclass(frozen=True)
class FileExcerpt:
    """A file, and which of its rows the model is shown."""

    file: FileEdit
    """The text is that of its `new` side, so an answer can build on a change that is not applied yet."""
    shown: frozenset[int]
    masks: Masks = field(default_factory=Masks, compare=False)
    """The model is shown the file's secrets masked."""
    target: Target = field(default_factory=Target)

    @property
    def path(self) -> str:
        return self.file.path

    @cached_property
    def lines(self) -> list[str]:
        return lines_of(self._readable(self.file.new_text))

    @cached_property
    def definitions(self) -> list[Definition]:
        return definitions(self.path, text_of(self.lines))

    @property
    def blank_lines(self) -> int:
        """How many blank lines its language puts between two definitions at the top level."""
        language = language_of(self.path)
        return language.blank_lines if language else 1

    @property
    def whole(self) -> bool:
        return len(self.shown) == len(self.lines)

    def shows(self, definition: Definition) -> bool:
        return self.shown.issuperset(own_rows(definition))

    def shows_head(self, definition: Definition) -> bool:
        return definition.head_line - 1 in self.shown

    @cached_property
    def text(self) -> str:
        """The shown lines as the model reads them, with a mark wherever some are skipped."""
        language = language_of(self.path)
        mark = f"{language.comment} ..." if language else "..."
        lines: list[str] = []
        for row in sorted(self.shown):
            if lines and row - 1 not in self.shown:
                indent = max(indent_of(self.lines[row - 1]), indent_of(self.lines[row]), key=len)
                lines.append(indent + mark)
            lines.append(self.lines[row])
        return "\n".join(lines)

    def spliced(self, splices: Iterable[Splice]) -> FileEdit:
        """The file with these changes. It keeps its encoding, its line ends and the bytes of every other line."""
        lines: list[str] = []
        done = 0
        for splice in sorted(splices, key=lambda splice: (splice.start, splice.end)):
            lines += [*self.lines[done : splice.start], *splice.lines]
            done = max(done, splice.end)
        old = self.file.new_text
        text = "".join(f"{line}\n" for line in [*lines, *self.lines[done:]])
        if old and not old.endswith("\n"):
            text = text.removesuffix("\n")
        text = self.masks.restored(retyped(old, text, self._readable), old)
        return self.file.to(text)

    def _readable(self, text: str) -> str:
        return self.masks.masked(wellformed(text))


def lines_of(text: str) -> list[str]:
    return [line.removesuffix("\n").removesuffix("\r") for line in split_lines(text)]


def text_of(lines: Iterable[str]) -> str:
    return "\n".join(lines) + "\n"


def span(definition: Definition) -> range:
    """The rows of a definition, with the comments and decorators above it."""
    return range(definition.start_line - 1, definition.end_line)


def own_rows(definition: Definition) -> range:
    """The rows of a definition, without the comments and decorators above it."""
    return range(definition.head_line - 1, definition.end_line)


def own_lines(lines: list[str], definition: Definition) -> list[str]:
    return lines[definition.head_line - 1 : definition.end_line]


def leaves(found: list[Definition]) -> list[Definition]:
    """The innermost definitions, such as a class's methods. One whose members share its first line is a leaf too."""
    kept: list[Definition] = []
    for each in found:
        if each.kind == "heading":
            continue
        if not kept or each.start_line > kept[-1].end_line:
            kept.append(each)
        elif each.depth > kept[-1].depth and each.start_line > kept[-1].head_line:
            kept[-1] = each
    return kept
