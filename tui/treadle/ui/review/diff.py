"""A change set as blocks: each file's hunks, the lines around them, and folds for the rest.

Making the blocks only decides which lines go where. A `DiffLines` block holds ranges of line numbers, and colours them
and marks their changed words when it comes on screen, so a long diff opens as quickly as a short one.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, zip_longest

from rich.segment import Segment

from treadle.changes.edit import FileEdit
from treadle.changes.hunks import diff
from treadle.ui.lines.code import coloured
from treadle.ui.lines.rows import BLANK, Row, restyled, shown, wrap_code
from treadle.ui.lines.view import Block
from treadle.ui.review.heads import FileHead, HunkHead, remark
from treadle.ui.review.ticks import FILE, Diff
from treadle.ui.theme import Palette

CONTEXT = 3
_DELETED_LINES = 8
_BLOCK_LINES = 30
_LONGEST_COMPARED = 1000
_MOST_PAIRED = 20
_WORD = re.compile(r"[A-Za-z0-9_]+|\s+|.")

_MOST_MARKED = 0.7
"""The share of a line that may be marked as changed. Between unrelated lines, marks are only noise."""
_NO_LINES = range(0)


def diff_blocks(diffs: Sequence[Diff], split: bool, unfolded: bool) -> list[Block]:
    """Make the blocks, in a thread. The first hunks are lexed here too, so that drawing them does not delay a key."""
    blocks: list[Block] = []
    for at, file in enumerate(diffs):
        if at:
            blocks.append(Block())
        two_sides = bool(file.edit.old_lines and file.edit.new_lines)
        layout = _FileBlocks(file, split and two_sides, unfolded)
        blocks.extend(layout.all(alone=len(diffs) == 1))
    for file in diffs[:3]:
        for hunk in file.edit.hunks[:1]:
            file.old.lex_near(hunk.old_start)
            file.new.lex_near(hunk.new_start)
    return blocks


@dataclass
class _FileBlocks:
    diff: Diff
    split: bool
    unfolded: bool

    def all(self, alone: bool) -> Iterator[Block]:
        """The file's blocks. `alone` says that it is the only file of the set.

        The cursor skips a head whose tick would repeat another. In a lone edited file it stops only at the hunks,
        and among several files it stops only at the file if that has a single hunk.
        """
        edit, parts = self.diff.edit, self.diff.parts
        file_stop = not alone or FILE in parts or edit.old is None
        yield FileHead(self.diff, FILE, file_stop)
        if edit.link or not edit.hunks:
            yield Remark(_without_lines(edit))
        elif edit.deleted:
            count = len(edit.old_lines)
            kept = self._unfolded_count(count, _DELETED_LINES)
            yield from self._lines(range(kept), _NO_LINES, 0)
            if count > kept:
                yield Remark(f"⋯ {count - kept:,} more deleted lines")
        elif edit.old is None:
            yield from self._lines(_NO_LINES, range(len(edit.new_lines)), 0)
        else:
            yield from self._hunks(stops=len(parts) > 1 or not file_stop)

    def _hunks(self, stops: bool) -> Iterator[Block]:
        old_at = new_at = 0
        for index, hunk in enumerate(self.diff.edit.hunks):
            gap = hunk.old_start - old_at
            before = min(gap, CONTEXT)
            # The head gives its line, so the file's start needs no fold.
            if index or self.unfolded:
                yield from self._unchanged(old_at, new_at, gap - before, CONTEXT)
            yield HunkHead(self.diff, index, stops)
            yield from self._unchanged(hunk.old_start - before, hunk.new_start - before, before, before)
            old, new = range(hunk.old_start, hunk.old_end), range(hunk.new_start, hunk.new_end)
            if self.split:
                yield from self._lines(old, new, index)
            else:
                yield from self._lines(old, _NO_LINES, index)
                yield from self._lines(_NO_LINES, new, index)
            old_at, new_at = hunk.old_end, hunk.new_end
        yield from self._unchanged(old_at, new_at, len(self.diff.edit.old_lines) - old_at, CONTEXT)

    def _unfolded_count(self, count: int, most: int) -> int:
        """How many of `count` lines are shown. A fold takes a row itself, so it never hides only one."""
        if self.unfolded or count <= most + 1:
            return count
        return most

    def _unchanged(self, old: int, new: int, count: int, most: int) -> Iterator[Block]:
        kept = self._unfolded_count(count, most)
        yield from self._lines(range(old, old + kept), range(new, new + kept), None)
        if count > kept:
            yield Remark(f"⋯ {count - kept:,} unchanged lines")

    def _lines(self, old: range, new: range, hunk: int | None) -> Iterator[Block]:
        for at in range(0, max(len(old), len(new)), _BLOCK_LINES):
            yield DiffLines(self.diff, old[at : at + _BLOCK_LINES], new[at : at + _BLOCK_LINES], hunk, self.split)


def _without_lines(edit: FileEdit) -> str:
    """What there is to say of a change that has no lines to show."""
    if edit.old is None:
        versions = [edit.new]
    elif edit.deleted or edit.old == edit.new:
        versions = [edit.old]
    else:
        versions = [edit.old, edit.new]
    if edit.link:
        return "A link to " + ", and now to ".join(map(os.fsdecode, versions))
    if edit.binary:
        return "A binary file of " + ", and now of ".join(f"{len(version):,} bytes" for version in versions)
    if edit.old is None or edit.deleted:
        return "An empty file"
    return "Its text stays the same"


class Remark(Block):
    """A few words that stand where lines would."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text

    def layout(self, width: int, palette: Palette) -> list[Row]:
        return remark("    ", self.text, width, palette, "muted")


class DiffLines(Block):
    """Some lines of the old text and of the new. They belong to the hunk numbered `hunk`, or are unchanged."""

    __slots__ = ("diff", "hunk", "new", "old", "split")

    def __init__(self, diff: Diff, old: range, new: range, hunk: int | None, split: bool) -> None:
        super().__init__()
        self.diff = diff
        self.old = old
        self.new = new
        self.hunk = hunk
        self.split = split

    def estimate(self) -> int:
        return max(len(self.old), len(self.new))

    def layout(self, width: int, palette: Palette) -> list[Row]:
        draw = self._side_by_side if self.split else self._unified
        rows = []
        for old, new in zip_longest(self.old, self.new):
            rows += draw(old, new, width, palette)
        return rows

    def _unified(self, old: int | None, new: int | None, width: int, palette: Palette) -> list[Row]:
        columns = []
        if self.diff.old.lines:
            columns.append(self._number(old))
        if self.diff.new.lines:
            columns.append(self._number(new))
        numbers = " ".join(columns)
        if new is None:
            return self._line(old, numbers, width, palette, is_new=False)
        return self._line(new, numbers, width, palette, is_new=True)

    def _side_by_side(self, old: int | None, new: int | None, width: int, palette: Palette) -> list[Row]:
        half = (width - 1) // 2
        old_rows = self._line(old, self._number(old), half, palette, is_new=False)
        new_rows = self._line(new, self._number(new), half, palette, is_new=True)
        return [
            Row([*_padded(left, half), Segment("│", palette["border"]), *_padded(right, half)])
            for left, right in zip_longest(old_rows, new_rows, fillvalue=BLANK)
        ]

    def _number(self, number: int | None) -> str:
        if number is None:
            return " " * self.diff.digits
        return str(number + 1).rjust(self.diff.digits)

    def _line(self, number: int | None, numbers: str, width: int, palette: Palette, is_new: bool) -> list[Row]:
        if number is None:
            return []
        source = self.diff.new if is_new else self.diff.old
        segments = coloured(source.tokens(number), palette)
        margin = Segment(numbers, palette["muted"])
        if self.hunk is None:
            return wrap_code(segments, width, [margin, Segment("   ")])

        if is_new:
            kind, sign = "added", Segment(" + ", palette["success"])
        else:
            kind, sign = "removed", Segment(" - ", palette["error"])
        line = source.lines[number]
        partner = self._partner(self.hunk, number, is_new)
        if self.diff.includes(self.hunk):
            fill = palette[kind]
            segments = restyled(segments, _changed_words(line, partner), palette[f"{kind}_word"])
        else:
            fill = None
            segments = [Segment(segment.text, palette["muted"]) for segment in segments]
        if ending := _ending(line, partner):
            segments.append(Segment(ending, palette["muted"]))
        return wrap_code(segments, width, [margin, sign], fill=fill)

    def _partner(self, hunk_index: int, number: int, is_new: bool) -> str:
        """The line on the hunk's other side that this one replaces or is replaced by, if there is one."""
        edit = self.diff.edit
        hunk = edit.hunks[hunk_index]
        old = range(hunk.old_start, hunk.old_end)
        new = range(hunk.new_start, hunk.new_end)
        own, other, other_lines = old, new, edit.new_lines
        if is_new:
            own, other, other_lines = new, old, edit.old_lines
        place = number - own.start
        if len(old) != len(new) and max(len(old), len(new)) <= _MOST_PAIRED:
            partners = _pair_lines(
                tuple(edit.old_lines[old.start : old.stop]), tuple(edit.new_lines[new.start : new.stop])
            )
            if is_new:
                partners = {new_place: old_place for old_place, new_place in partners.items()}
            if place not in partners:
                return ""
            place = partners[place]
        if place >= len(other):
            return ""
        return other_lines[other[place]]


@lru_cache(maxsize=64)
def _pair_lines(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """Pair the lines of a hunk's two sides by the words that they share, the most alike first. Keys are old lines."""
    old_words = [set(_WORD.findall(line[:_LONGEST_COMPARED])) for line in old]
    new_words = [set(_WORD.findall(line[:_LONGEST_COMPARED])) for line in new]
    likeness = {}
    for old_place, before in enumerate(old_words):
        for new_place, after in enumerate(new_words):
            likeness[old_place, new_place] = len(before & after) / len(before | after)
    partners: dict[int, int] = {}
    for old_place, new_place in sorted(likeness, key=lambda pair: -likeness[pair]):
        if old_place not in partners and new_place not in partners.values():
            partners[old_place] = new_place
    return partners


def _changed_words(line: str, partner: str) -> list[tuple[int, int]]:
    """The ranges of characters in which `line` differs from its partner."""
    if not partner or len(line) + len(partner) > _LONGEST_COMPARED:
        return []
    words = _WORD.findall(shown(line.rstrip("\r\n")))
    others = _WORD.findall(shown(partner.rstrip("\r\n")))
    edges = list(accumulate(map(len, words), initial=0))
    spans = [(edges[hunk.old_start], edges[hunk.old_end]) for hunk in diff(words, others)]
    marked = sum(end - start for start, end in spans)
    if marked > _MOST_MARKED * len(line.strip()):
        return []
    return spans


def _ending(line: str, partner: str) -> str:
    """A mark for a change to a line's end, which would otherwise be invisible."""
    if not line.endswith("\n"):
        return "  (no line end)"
    partner_ends_in_lf = partner.endswith("\n") and not partner.endswith("\r\n")
    if line.endswith("\r\n") and partner_ends_in_lf:
        return "␍"
    return ""


def _padded(row: Row, width: int) -> list[Segment]:
    return list(Segment.apply_style(Segment.adjust_line_length(list(row.segments), width), row.fill))
