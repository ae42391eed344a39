"""The rows that head a file and a hunk, and that carry their ticks."""

import re

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from treadle.ui.lines.rows import Row, shown, wrap
from treadle.ui.lines.view import Block
from treadle.ui.review.ticks import FILE, Diff
from treadle.ui.theme import Palette

BOLD = Style(bold=True)
_LETTERS = {"A": "success", "M": "primary", "R": "accent", "D": "error"}
_DEFINITION = re.compile(r"[A-Za-z_$\[#]|\s*(async |pub |def |fn |func |class )")


class Head(Block):
    __slots__ = ("diff", "part", "stop")

    def __init__(self, diff: Diff, part: int, stop: bool) -> None:
        super().__init__()
        self.diff = diff
        self.part = part
        self.stop = stop


class FileHead(Head):
    """Shows the paths whole, however many rows that takes."""

    __slots__ = ()

    def layout(self, width: int, palette: Palette) -> list[Row]:
        diff = self.diff
        lead, tail = _lead(diff, palette), _tail(diff, palette)
        name = Segment(_name(diff), BOLD if diff.ticked else palette["muted"])
        fill = Style(bgcolor=palette.colors["surface"].rich_color)
        room = width - _cells([*lead, name, *tail])
        if room >= 0:
            rows = [Row([*lead, name, Segment(" " * room), *tail], fill=fill)]
        else:
            rows = wrap([name, *tail], width, lead, fill=fill)
        for warning in diff.warnings:
            rows += remark("! ", warning, width, palette)
        has_no_hunk_heads = diff.whole or diff.edit.old is None
        if diff.tickable and has_no_hunk_heads:
            for doubt in diff.edit.doubted.values():
                rows += remark("? ", doubt, width, palette)
        return rows


class HunkHead(Head):
    __slots__ = ()

    def layout(self, width: int, palette: Palette) -> list[Row]:
        edit = self.diff.edit
        label = f"@@ line {edit.hunks[self.part].old_start + 1} "
        if self.stop:
            label = self.diff.box(self.part) + label
        definition = shown(self._enclosing_definition()[:width])
        rows = [Row([Segment(label, palette["primary"]), Segment(definition, palette["muted"])])]
        doubt = edit.doubted.get(self.part)
        if doubt and self.diff.tickable:
            rows += remark("? ", doubt, width, palette)
        return rows

    def _enclosing_definition(self) -> str:
        """The nearest line above the hunk that looks like the start of a definition, as git shows it."""
        edit = self.diff.edit
        hunk = edit.hunks[self.part]
        lines = edit.old_lines[hunk.old_start : hunk.old_end] or edit.new_lines[hunk.new_start : hunk.new_end]
        first = next((line for line in lines if line.strip()), " ")
        # A change that starts in the first column is not inside the definition above it.
        if first[0] not in " \t})]":
            return ""
        for line in reversed(edit.old_lines[max(hunk.old_start - 200, 0) : hunk.old_start]):
            if _DEFINITION.match(line):
                return line.strip()
        return ""


def remark(mark: str, text: str, width: int, palette: Palette, style: str = "warning") -> list[Row]:
    return wrap([Segment(shown(text), palette[style])], width, [Segment(mark, palette[style])])


def file_row(diff: Diff, width: int, palette: Palette) -> list[Segment]:
    """A file in one row of the list. A path that is too long loses its start."""
    lead = _lead(diff, palette)
    tail = _tail(diff, palette)
    name = _name(diff)
    room = max(width - _cells([*lead, *tail]), 2)
    if cell_len(name) > room:
        name = name[-room:]
        while cell_len(name) >= room:
            name = name[1:]
        name = f"…{name}"
    name += " " * (room - cell_len(name))
    style = None if diff.ticked else palette["muted"]
    return [*lead, Segment(name, style), *tail]


def _name(diff: Diff) -> str:
    if diff.edit.moved_from:
        return shown(f"{diff.edit.moved_from} → {diff.edit.path}")
    return shown(diff.edit.path)


def _lead(diff: Diff, palette: Palette) -> list[Segment]:
    """What stands before a file's name: its tick, and the letter for its kind of change."""
    letter = diff.edit.letter
    box_style = letter_style = palette["muted"]
    if diff.ticked:
        box_style = palette["primary"]
        letter_style = palette[_LETTERS[letter]]
    return [Segment(diff.box(FILE), box_style), Segment(f"{letter} ", letter_style + BOLD)]


def _tail(diff: Diff, palette: Palette) -> list[Segment]:
    """What stands after a file's name, such as `edited ! +3 −1`."""
    edit = diff.edit
    marks = []
    if diff.amended:
        marks.append(Segment(" edited", palette["accent"]))
    if diff.warnings:
        marks.append(Segment(" !", palette["warning"]))
    if diff.tickable and edit.doubted:
        marks.append(Segment(" ?", palette["warning"]))
    if edit.link:
        marks.append(Segment(" link", palette["muted"]))
    elif edit.binary:
        marks.append(Segment(" binary", palette["muted"]))
    if diff.counts.added:
        marks.append(Segment(f" +{diff.counts.added:,}", palette["success"]))
    if diff.counts.removed:
        marks.append(Segment(f" −{diff.counts.removed:,}", palette["error"]))
    return [*marks, Segment(" ")]


def _cells(segments: list[Segment]) -> int:
    return sum(segment.cell_length for segment in segments)
