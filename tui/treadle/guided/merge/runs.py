"""Runs, the pieces into which a file and an answer are cut so that they can be lined up."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from treadle.changes.indentation import indent_of
from treadle.changes.placeholders import stands_in
from treadle.code.definition import Definition
from treadle.guided.merge.excerpt import FileExcerpt, Splice, span
from treadle.guided.merge.layout import Margins, reindent

_PUNCTUATION = re.compile(r"\W*+(end|fi|done|esac)?\W*")


@dataclass(frozen=True, slots=True)
class Run:
    """One line, one whole definition, or a place where lines were skipped."""

    key: Hashable
    """Runs with equal keys are the same thing. A line's key is its text without the spaces around it."""
    lines: tuple[str, ...] = ()
    start: int = 0
    """Its first row."""
    definition: Definition | None = None

    @property
    def end(self) -> int:
        return self.start + len(self.lines)

    @property
    def blank(self) -> bool:
        return self.key == ""

    @property
    def skip(self) -> bool:
        """It stands for lines that were not shown, or is the answer's mark for such, as `# ...` is."""
        return self.key is None

    @property
    def rewrites(self) -> bool:
        """It is a definition that the file has. That is replaced where it stands, wherever the answer has it."""
        return isinstance(self.key, Definition)

    @property
    def distinctive(self) -> bool:
        """It says something about a place. Blank lines and closing brackets do not, since they are everywhere."""
        if isinstance(self.key, str):
            return is_distinctive(self.key)
        return not self.skip


def is_distinctive(line: str) -> bool:
    return not _PUNCTUATION.fullmatch(line)


def definition_run(definition: Definition, lines: list[str], key: Hashable) -> Run:
    rows = span(definition)
    return Run(key, tuple(lines[rows.start : rows.stop]), rows.start, definition)


def shown_runs(excerpt: FileExcerpt, rows: Iterable[int], pieces: Iterable[Run] = ()) -> list[Run]:
    """These rows of the file as runs: the given `pieces`, and one for each other line."""
    piece_at = {run.start: run for run in pieces}
    runs: list[Run] = []
    for row in sorted(rows):
        if runs and row > runs[-1].end:
            runs.append(Run(None, start=runs[-1].end))
        if not runs or row >= runs[-1].end:
            line = excerpt.lines[row]
            runs.append(piece_at.get(row) or Run(line.strip(), (line,), row))
    return runs


def written_runs(excerpt: FileExcerpt, lines: Sequence[str], pieces: Iterable[Run] = ()) -> list[Run]:
    """The answer as runs: the given `pieces`, and one for each other line."""
    piece_at = {run.start: run for run in pieces}
    known = {excerpt.lines[row].strip() for row in excerpt.shown}
    runs: list[Run] = []
    row = 0
    while row < len(lines):
        text = lines[row].strip()
        if row in piece_at:
            runs.append(piece_at[row])
        elif text and text not in known and stands_in(text):
            runs.append(Run(None, (lines[row],), row))
        else:
            runs.append(Run(text, (lines[row],), row))
        row = runs[-1].end
    return runs


def lines_in(runs: Iterable[Run]) -> list[str]:
    lines: list[str] = []
    for run in runs:
        lines += run.lines
    return lines


def insert_beside(runs: list[Run], above: Run | None, below: Run | None, margins: Margins) -> list[Splice]:
    """Puts new lines right after the run above them, or else right before the one below."""
    row = 0
    if above:
        row = above.end
        while runs[-1].blank:
            runs = runs[:-1]
    else:
        if below:
            row = below.start
        while runs[0].blank:
            runs = runs[1:]
    return [Splice(row, row, reindent(lines_in(runs), margins))]


def removal(excerpt: FileExcerpt, start: int, end: int) -> Splice:
    """The splice that takes these rows out, with the blank lines on one side if that would leave too many."""
    lines = excerpt.lines
    gap_above = start > 0 and not lines[start - 1].strip()
    # A blank line is punctuation too.
    gap_below = end == len(lines) or _PUNCTUATION.fullmatch(lines[end])
    opens_block = start == 0 or len(indent_of(lines[start - 1])) < len(indent_of(lines[start]))
    if gap_above and gap_below:
        while start > 0 and not lines[start - 1].strip():
            start -= 1
    elif opens_block:
        while end < len(lines) and not lines[end].strip():
            end += 1
    return Splice(start, end)
