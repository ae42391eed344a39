"""Tables whose cells wrap within their columns."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from treadle.ui.lines.rows import BLANK, Row, wrap

Cell = Sequence[Segment]
_NARROWEST = 8
_GAP = " │ "


def table_rows(table: Sequence[Sequence[Cell]], headed: bool, right: set[int], width: int, rule: Style) -> list[Row]:
    """The first line is the heading if `headed`, and the columns numbered in `right` are aligned to the right."""
    wanted = [_widest(column) for column in zip_longest(*table, fillvalue=())]
    sizes = _share_out(wanted, width - len(_GAP) * (len(wanted) - 1))
    too_narrow = any(size < min(want, _NARROWEST) for size, want in zip(sizes, wanted, strict=True))
    if too_narrow and headed and len(table) > 1:
        return _records(table[0], table[1:], width, rule)
    if too_narrow:
        return _records((), table, width, rule)
    divider = Row([Segment("─┼─".join("─" * size for size in sizes), rule)])
    rows: list[Row] = []
    for at, line in enumerate(table):
        # Once cells wrap, only a rule shows where one line of the table ends.
        if at > 0 and sizes != wanted and rows[-1] is not divider:
            rows.append(divider)
        rows += _line_rows(line, sizes, right, rule)
        if headed and at == 0:
            rows.append(divider)
    return rows


def _widest(cells: Sequence[Cell]) -> int:
    return max(Segment.get_line_length(list(cell)) for cell in cells)


def _line_rows(line: Sequence[Cell], sizes: list[int], right: set[int], rule: Style) -> list[Row]:
    cells = list(line) + [()] * (len(sizes) - len(line))
    columns = [wrap(cell, size) for cell, size in zip(cells, sizes, strict=True)]
    rows = []
    for parts in zip_longest(*columns, fillvalue=BLANK):
        segments: list[Segment] = []
        for column, (part, size) in enumerate(zip(parts, sizes, strict=True)):
            segments += [*_padded(part, size, column in right), Segment(_GAP, rule)]
        rows.append(Row(segments[:-1]))
    return rows


def _share_out(wanted: list[int], room: int) -> list[int]:
    """Narrow columns get what they want, and the wide ones share the rest equally."""
    sizes = list(wanted)
    for done, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        sizes[column] = min(wanted[column], room // (len(wanted) - done))
        room -= sizes[column]
    return sizes


def _padded(row: Row, size: int, right: bool) -> list[Segment]:
    used = min(cell_len(row.text.rstrip(" ")), size)
    text = Segment.adjust_line_length(list(row.segments), used)
    padding = Segment(" " * (size - used))
    if right:
        return [padding, *text]
    return [*text, padding]


def _records(names: Sequence[Cell], table: Sequence[Sequence[Cell]], width: int, rule: Style) -> list[Row]:
    """With too many columns for the pane, each cell gets a line of its own, after its column's name."""
    rows: list[Row] = []
    for line in table:
        if rows:
            rows.append(Row([Segment("─" * width, rule)]))
        for name, cell in zip_longest(names, line, fillvalue=()):
            rows += wrap([*name, Segment(": " if name else ""), *cell], width)
    return rows
