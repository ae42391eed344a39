"""Rows and lines that look like one of the file's, and may be meant to stand beside it.

The alignment takes a line for the new version of the one that it resembles. That is safe where the answer copies the
lines around it. Otherwise `.venv` would take the place of `.env`, so the model is asked which it meant. Lines that
every record of a list has, such as `<dependency>` and `</dependency>`, do not count as such a copy.
"""

import re
from dataclasses import dataclass

from rapidfuzz import fuzz

from treadle.changes import hunks
from treadle.changes.indentation import indent_of
from treadle.code.languages import language_of
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Splice, span
from treadle.guided.merge.layout import Margins, reindent
from treadle.guided.merge.runs import is_distinctive
from treadle.guided.merge.target import Choices, label

_ALIKE = 62
_MAX_RIVALS = 3
_KEY = re.compile(r"""\s*(?:- )?["']?([\w.-]+)["']?\s*(?:=|:\s)""")
_NAMELESS_OPENER = re.compile(r"\s+<[\w:.-]+>\s*|\s*[\w-]+ \{\s*")
_FIRST_WORD = re.compile(r"\W*([\w./-]*)")


def confirm_replacement(excerpt: FileExcerpt, answer: list[str], merged: Merged, choices: Choices) -> Merged:
    """`merged` as it is, or else what the model means by the first line of it that was placed by likeness alone."""
    replacements = _replacements(excerpt, answer, merged)
    record = _record_around(replacements)
    if record:
        return record.confirm(merged, choices)
    guess = next((each for each in replacements if not each.is_evident()), None)
    if guess is None:
        return merged
    rows = [guess.row, *guess.rivals()]
    entries = [guess.describe(row) for row in rows]
    if guess.keeps_key:
        picked: int | None = choices.pick([f"replace {label(entry)}" for entry in entries])
    else:
        picked = choices.entry_to_replace(entries, add_first=not guess.seems_meant())
    if picked is None:
        return Merged([guess.as_addition()])
    if len(rows) == 1:
        return merged
    # The answer is one line, and the model has said which one it replaces.
    row = rows[picked]
    return Merged([Splice(row, row + 1, (indent_of(excerpt.lines[row]) + guess.new.lstrip(),))])


@dataclass(frozen=True)
class _Replacement:
    """A line of the file, at `row`, whose place the answer's line `new` would take."""

    excerpt: FileExcerpt
    answer: list[str]
    row: int
    new: str
    end: int
    """The row after the last of the lines that go together with it."""
    shrinks: bool
    """More lines go than come."""

    @property
    def old(self) -> str:
        return self.excerpt.lines[self.row]

    @property
    def keeps_key(self) -> bool:
        """Both lines set the same key, and the old one does not open an item of a list."""
        return bool(_key(self.old)) and _key(self.old) == _key(self.new) and not self.old.lstrip().startswith("- ")

    def is_evident(self) -> bool:
        """Whether more than likeness says that the line is to be replaced."""
        lines = self.excerpt.lines
        written = {line.strip() for line in self.answer}
        rows = [row for row in sorted(self.excerpt.shown) if is_distinctive(lines[row])]
        copied = [row for row in rows if lines[row].strip() in written]
        if self.old.strip() in written or self.old.split() == self.new.split():
            return True
        if language_of(self.excerpt.path):
            return bool(copied)
        if self.keeps_key:
            return bool(copied) or not self.rivals()
        if copied and copied[0] < self.row and copied[-1] >= self.end:
            # An answer may repeat only what encloses a list, such as `<ul>`, around the items that it adds.
            return not self.shrinks or any(indent_of(lines[row]) == indent_of(self.old) for row in copied)
        # The answer may be a copy of the whole text. Lines inside the entry do not show that, since two entries may
        # well share them. Nor does one line above it, which may be a table's header.
        outside = [row for row in copied if row not in _block(lines, self.row)]
        has_context = len(outside) > 1 or any(row > self.row for row in outside)
        return has_context and len([line for line in self.answer if is_distinctive(line)]) >= len(rows)

    def rivals(self) -> list[int]:
        """The other rows that an answer of one line could as well be the new version of."""
        lines = self.excerpt.lines
        if len([line for line in self.answer if line.strip()]) != 1:
            return []
        others = sorted(self.excerpt.shown - {self.row})
        if self.keeps_key:
            return [row for row in others if _key(lines[row]) == _key(self.new)]
        likeness = {row: fuzz.ratio(lines[row].strip(), self.new.strip()) for row in others}
        alike = [row for row in others if likeness[row] >= _ALIKE]
        return sorted(alike, key=lambda row: -likeness[row])[:_MAX_RIVALS]

    def describe(self, row: int) -> str:
        """A line as an option names it. A setting is told from its namesakes by what it stands under."""
        lines = self.excerpt.lines
        functions = [each for each in self.excerpt.definitions if each.kind == "function" and row in span(each)]
        if functions:
            return f"{functions[0].name}: {lines[row]}"
        if not self.keeps_key:
            return lines[row]
        depth = len(indent_of(lines[row]))
        outer = [line for line in lines[:row] if line.strip() and len(indent_of(line)) < depth]
        if not outer:
            return lines[row]
        return f"{_key(self.new)} of {outer[-1].strip(' -{:')}"

    def seems_meant(self) -> bool:
        """Whether replacing is the likelier reading, and so the first option."""
        if language_of(self.excerpt.path):
            return True
        if self.excerpt.target.quotes(self.old, self.new):
            return True
        # The first line of a file may be a table's header, which an answer repeats above any row.
        above = [line for line in self.excerpt.lines[1 : self.row] if line.strip()]
        if above and above[-1] in self.answer and not self.shrinks:
            return True
        starts_alike = [line for line in self.excerpt.lines if _first_word(line) == _first_word(self.new)]
        return starts_alike == [self.old]

    def as_addition(self) -> Splice:
        """The answer's new lines, after the last entry of the list that the old line is in."""
        lines = self.excerpt.lines
        known = {line.strip() for line in lines}
        new_rows = [row for row, line in enumerate(self.answer) if line.strip() not in known and is_distinctive(line)]
        end = max(_block(self.answer, row).stop for row in new_rows)
        added = self.answer[new_rows[0] : end]
        if len(new_rows) == len([line for line in self.answer if is_distinctive(line)]):
            added = self.answer
        margins = Margins(indent_of(self.new), indent_of(self.old))
        row, is_spaced = _end_of_list(lines, self.row)
        gap = ("",) if is_spaced else ()
        doubt = "Nothing in the answer says where these lines belong." if language_of(self.excerpt.path) else ""
        return Splice(row, row, gap + reindent(added, margins), doubt)


@dataclass(frozen=True)
class _Record:
    """A block without a name, such as `<dependency>` or `server {`, and the answer's block that opens alike."""

    first: _Replacement
    """The first line in which they differ."""
    rows: range
    written: list[str]

    def confirm(self, merged: Merged, choices: Choices) -> Merged:
        """`merged` if the model means to change this record, or else the answer's as one more."""
        first, lines = self.first, self.first.excerpt.lines
        opens_otherwise = first.row == self.rows.start + 1
        add_first = opens_otherwise and not first.excerpt.target.quotes(first.old, first.new)
        if choices.entry_to_replace([first.old], add_first) is not None:
            return merged
        margins = Margins(indent_of(self.written[0]), indent_of(lines[self.rows.start]))
        last = self.rows
        for row in range(last.stop, len(lines)):
            if lines[row] == lines[last.start] and _are_neighbours(lines, last, _block(lines, row)):
                last = _block(lines, row)
        gap = () if indent_of(lines[last.start]) else ("",)
        doubt = "" if self.is_item() else "Nothing in the answer says where these lines belong."
        return Merged([Splice(last.stop, last.stop, gap + reindent(self.written, margins), doubt)])

    def is_item(self) -> bool:
        """Whether the block is known to be an item and not a list: it has a like sibling, or fields that differ."""
        lines = self.first.excerpt.lines
        siblings = [row for row in range(len(lines)) if lines[row] == lines[self.rows.start]]
        has_sibling = any(_are_neighbours(lines, self.rows, _block(lines, row)) for row in siblings)
        fields = {_first_word(lines[row]) for row in self.rows[1:-1]}
        return has_sibling or len(fields) > 1


def _record_around(replacements: list[_Replacement]) -> _Record | None:
    """The record that holds the replaced lines, if the answer has nothing else but what encloses it."""
    if not replacements or language_of(replacements[0].excerpt.path):
        return None
    first = replacements[0]
    lines, answer = first.excerpt.lines, first.answer
    enclosing = [row for row in range(first.row) if _encloses(lines, row, first.row)]
    if not enclosing or not _NAMELESS_OPENER.fullmatch(lines[enclosing[-1]]):
        return None
    rows = _block(lines, enclosing[-1])
    starts = [row for row, line in enumerate(answer) if line.strip() == lines[rows.start].strip()]
    if len(starts) != 1 or not _is_closer(lines[rows[-1]]):
        return None
    written = _block(answer, starts[0])
    frame = {lines[row].strip() for row in enclosing}
    rest = answer[: written.start] + answer[written.stop :]
    has_more = any(is_distinctive(line) and not _is_closer(line) and line.strip() not in frame for line in rest)
    if has_more or not _is_closer(answer[written[-1]]):
        return None
    record = _Record(first, rows, answer[written.start : written.stop])
    if record.is_item() or (first.is_evident() and not first.keeps_key):
        return record
    return None


def _encloses(lines: list[str], start: int, row: int) -> bool:
    is_outer = bool(lines[start].strip()) and len(indent_of(lines[start])) < len(indent_of(lines[row]))
    return is_outer and row in _block(lines, start)


def _are_neighbours(lines: list[str], one: range, other: range) -> bool:
    """Whether only blank lines stand between two blocks."""
    between = lines[min(one.stop, other.stop) : max(one.start, other.start)]
    return one != other and not "".join(between).strip()


def _replacements(excerpt: FileExcerpt, answer: list[str], merged: Merged) -> list[_Replacement]:
    """The first line of each stretch that the merge replaces, unless that is a definition, which goes by its name."""
    found = []
    for splice in merged.splices:
        if splice.by_name:
            continue
        old_lines = excerpt.lines[splice.start : splice.end]
        for hunk in hunks.diff(old_lines, list(splice.lines)):
            rows = range(splice.start + hunk.old_start, splice.start + hunk.old_end)
            lost = [row for row in rows if is_distinctive(excerpt.lines[row])]
            brought = [line for line in splice.lines[hunk.new_start : hunk.new_end] if is_distinctive(line)]
            is_new = brought and brought[0].strip() not in {line.strip() for line in excerpt.lines}
            if lost and is_new:
                new = next((line for line in answer if line.strip() == brought[0].strip()), brought[0])
                found.append(_Replacement(excerpt, answer, lost[0], new, rows.stop, len(lost) > len(brought)))
    return sorted(found, key=lambda each: each.row)


def _key(line: str) -> str:
    found = _KEY.match(line)
    return found[1] if found else ""


def _first_word(line: str) -> str:
    found = _FIRST_WORD.match(line)
    return found[1] if found else ""


def _block(lines: list[str], start: int) -> range:
    """The rows of the entry that starts here: its line, those indented under it, and what closes them."""
    depth = len(indent_of(lines[start]))
    end = start + 1
    while end < len(lines) and lines[end].strip() and len(indent_of(lines[end])) > depth:
        end += 1
    if start + 1 < end < len(lines) and len(indent_of(lines[end])) == depth and _is_closer(lines[end]):
        end += 1
    return range(start, end)


def _is_closer(line: str) -> bool:
    return line.lstrip().startswith(("}", "]", ")", "</"))


def _end_of_list(lines: list[str], start: int) -> tuple[int, bool]:
    """The row after the entries that follow the one at `start`, and whether blank lines stand between such entries."""
    indent = indent_of(lines[start])
    is_dashed = lines[start].lstrip().startswith("- ")
    entry = _block(lines, start)
    precedes_blank = entry.stop < len(lines) and not lines[entry.stop].strip()
    is_spaced = len(entry) > 1 and (_is_closer(lines[entry[-1]]) or (precedes_blank and not is_dashed))
    while True:
        row = entry.stop
        while is_spaced and row < len(lines) and not lines[row].strip():
            row += 1
        if row == len(lines) or not lines[row].strip() or indent_of(lines[row]) != indent or _is_closer(lines[row]):
            break
        if is_dashed and not lines[row].lstrip().startswith("- "):
            break
        entry = _block(lines, row)
    return entry.stop, is_spaced and (not indent or "" in lines[start : entry.stop])
