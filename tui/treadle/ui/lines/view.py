"""A scrolling view of blocks, each laid out only when it comes on screen.

The log and the diffs can be far too long to wrap and colour as a whole. So a block that has not been on screen counts
with a guessed height, and gets its real one when it is laid out. That shifts every row below it, so the view holds on
to a `Position`, which is a block and a row in it, and not to a number of rows from the top. Every change and every
scroll ends in `_show_from`, which lays out one screenful from a position and repaints only the rows that differ.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate, zip_longest
from typing import ClassVar, NamedTuple

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from treadle.ui.lines.rows import BLANK, Row, restyled
from treadle.ui.theme import Palette

_MOST_LAID_OUT = 600
_PAST_THE_END = 2**30


class Position(NamedTuple):
    block: int
    row: int


_START = Position(0, 0)


class Block:
    """A few lines of content. Long content is many blocks, so that laying one out is always quick."""

    __slots__ = ("rows",)
    stop = False
    """The keyboard's cursor stops here, and a click activates it."""

    def __init__(self) -> None:
        self.rows: list[Row] | None = None

    @property
    def source(self) -> str:
        """The text to search."""
        return ""

    def estimate(self) -> int:
        """A guess at the number of rows, which must cost far less than `layout`."""
        return 1

    def known_height(self) -> int:
        if self.rows is None:
            return self.estimate()
        return len(self.rows)

    def layout(self, width: int, palette: Palette) -> list[Row]:
        return [BLANK]


class BlockView(ScrollView, can_focus=True):
    DEFAULT_CSS = """
    BlockView { overflow-x: hidden; overflow-y: scroll; scrollbar-size-vertical: 1; background: $background; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("home", "top", "top", show=False, id="top"),
        Binding("end", "bottom", "bottom", show=False, id="bottom"),
    ]

    def __init__(self, palette: Palette) -> None:
        super().__init__()
        self.palette = palette
        self.blocks: list[Block] = []
        self.following = False
        """Whether the view stays at the end now, as blocks are added."""
        self.follows = False
        """Whether being at the end means staying at the end."""
        self.cursor: int | None = None
        self.marked: re.Pattern[str] | None = None
        self._heights: list[int] = []
        self._starts = [0]
        """The first row of each block, and last the total of rows."""
        self._laid_out: dict[Block, None] = {}
        """The blocks that hold their rows, oldest first."""
        self._strips: dict[int, tuple[Row, list[tuple[int, int]], Strip]] = {}
        self._painted: list[Row] = []
        self._thumb = (0, 0, 0)
        self._width = 0
        self._known_size = Size(0, 0)
        self._scrolling_itself = False

    def set_blocks(self, blocks: Iterable[Block], follow: bool = False) -> None:
        self.blocks = list(blocks)
        self._heights = []
        self._starts = [0]
        self.cursor = None
        self.following = self.follows = follow
        self.changed(0, _START)
        self.refresh()

    def changed(self, index: int, top: Position | None = None) -> None:
        """Call after blocks from `index` on were added, removed or altered. An altered block has no `rows`."""
        top = top or self._top()
        index = min(index, len(self._heights))
        self._heights[index:] = [block.known_height() for block in self.blocks[index:]]
        self._recount(index)
        self._show_from(top)

    def altered(self, index: int) -> None:
        """Call after one block was altered."""
        self.blocks[index].rows = None
        self._show_from(self._top())

    def restyle(self, palette: Palette) -> None:
        self.palette = palette
        for block in self._laid_out:
            block.rows = None
        self._laid_out.clear()
        self._strips.clear()
        self._show_from(self._top())
        self.refresh()

    def reveal(self, index: int, row: int = 0) -> None:
        """Bring a block's row into view, with room below it."""
        self.rows_of(index)
        height, top = self.size.height, round(self.scroll_y)
        if not top <= self._starts[index] + row < top + height * 2 // 3:
            self.following = False
            self._show_from(self._above(index, row, min(2, height // 4)))
        else:
            self._show_from(self._locate(top))
        self.refresh()

    def move_cursor(self, by: int) -> None:
        """Move to the next stop, or with -1 to the one before. Without a cursor, begin at the far end."""
        start, end = -1, len(self.blocks)
        if by < 0:
            start, end = end, start
        if self.cursor is not None:
            start = self.cursor
        for index in range(start + by, end, by):
            if self.blocks[index].stop:
                self.cursor = index
                self.reveal(index)
                return

    def activate(self, index: int) -> None:
        """A click on a block that is a stop."""

    def action_top(self) -> None:
        self.following = False
        self._show_from(_START)

    def action_bottom(self) -> None:
        self.following = True
        self._show_from(_START)

    def on_resize(self) -> None:
        self._known_size = self.size
        was_in_sight = self.cursor is not None and self._is_in_sight(self.cursor, len(self._painted))
        if self.scrollable_content_region.width != self._width:
            self._width = self.scrollable_content_region.width
            self.restyle(self.palette)
        else:
            self._show_from(self._top())
        # Keys act on the block at the cursor, so it must not slip out of sight.
        if was_in_sight and self.cursor is not None:
            self.reveal(self.cursor)

    def on_click(self, event: events.Click) -> None:
        y = round(self.scroll_y) + event.y
        index, row = self._locate(y)
        if y < self._starts[-1] and row == 0 and self.blocks[index].stop:
            self.cursor = index
            self.activate(index)

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.refresh()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        if self._scrolling_itself or not self.blocks:
            return
        self.following = self.follows and new_value >= self.max_scroll_y
        old, new = round(old_value), round(new_value)
        self._thumb = (0, 0, 0)
        a_little_up = 0 < new < old <= new + 2 * self.size.height
        if a_little_up:
            # Count real rows from the old place, since the heights above it are still guesses.
            self._show_from(self._above(*self._locate(old), old - new))
        else:
            self._show_from(self._locate(new))
        self.refresh()

    def scroll_page_up(self, **_: object) -> None:
        self.scroll_to(y=self.scroll_y - max(self.size.height - 2, 1), animate=False)

    def scroll_page_down(self, **_: object) -> None:
        self.scroll_to(y=self.scroll_y + max(self.size.height - 2, 1), animate=False)

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual keeps a strip for each row of the screen, so a scroll of one row would make them all anew."""
        self._notice_new_size()
        if len(self._strips) > 4 * self.size.height:
            self._strips.clear()
        top, selection = self.scroll_offset.y, self.text_selection
        return [self._strip(top + y, selection).crop(crop.x, crop.right) for y in crop.line_range]

    def _notice_new_size(self) -> None:
        """Textual sends no `Resize` to a widget whose new size was looked up between a scroll and the next layout."""
        if self.size != self._known_size:
            self._known_size = self.size
            self.post_message(events.Resize(self.size, self.virtual_size))

    def render_line(self, y: int) -> Strip:
        """Only the mouse asks for this, to find the character under it."""
        return self._strip(y + self.scroll_offset.y, None).apply_offsets(0, y + self.scroll_offset.y)

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        """Wrapped lines are joined again, and line numbers and other margins stay behind."""
        first = selection.start.y if selection.start else 0
        last = selection.end.y if selection.end else self._starts[-1]
        end = min(self._locate(last).block + 1, len(self.blocks))
        parts = []
        for index in range(self._locate(first).block, end):
            block = self.blocks[index]
            for at, row in enumerate(block.rows or block.layout(self._width, self.palette)):
                # A block that has never been on screen has only a guessed height.
                y = min(self._starts[index] + at, self._starts[index + 1] - 1)
                span = _selected_span(selection, y, row)
                if not span:
                    continue
                if not row.continues:
                    parts.append("\n")
                parts.append(row.text[max(span[0], row.margin) : span[1]])
        return "".join(parts).removeprefix("\n"), "\n"

    def _row(self, y: int) -> Row:
        if y >= self._starts[-1]:
            return BLANK
        index, at = self._locate(y)
        rows = self.blocks[index].rows
        if not rows or at >= len(rows):
            return BLANK
        return rows[at]

    def _strip(self, y: int, selection: Selection | None) -> Strip:
        row = self._row(y)
        spans = self._highlights(row, y, selection)
        drawn_row, drawn_spans, strip = self._strips.get(y, (None, None, None))
        if strip is None or drawn_row is not row or drawn_spans != spans:
            segments = row.segments
            if spans:
                segments = restyled(segments, spans, self.palette["selection"])
            base = self.palette["page"] + row.fill
            strip = Strip(Segment.apply_style(segments, base)).adjust_cell_length(self.size.width, base)
            for line_filter in self.app.get_line_filters():
                strip = strip.apply_filter(line_filter, self.palette.colors["background"])
            self._strips[y] = row, spans, strip
        return strip

    def _highlights(self, row: Row, y: int, selection: Selection | None) -> list[tuple[int, int]]:
        """The ranges of characters to highlight: the selection, or the cursor's row, or what a search found."""
        if selection and (span := _selected_span(selection, y, row)):
            return [span]
        if self.cursor is not None and self._locate(y) == (self.cursor, 0) and self.has_focus:
            return [(0, len(row.text))]
        if self.marked:
            return [match.span() for match in self.marked.finditer(row.text)]
        return []

    def _is_in_sight(self, index: int, height: int) -> bool:
        return 0 <= self._starts[index] - self.scroll_y < height

    def _top(self) -> Position:
        return self._locate(round(self.scroll_y))

    def _locate(self, y: int) -> Position:
        begun = min(bisect_right(self._starts, y), len(self._heights))
        index = max(begun - 1, 0)
        return Position(index, y - self._starts[index])

    def _above(self, index: int, row: int, by: int) -> Position:
        """The position `by` rows above a block's row. The blocks on the way are laid out."""
        row -= by
        while row < 0 and index > 0:
            index -= 1
            row += len(self.rows_of(index))
        return Position(index, max(row, 0))

    def rows_of(self, index: int) -> list[Row]:
        block = self.blocks[index]
        if block.rows is None:
            block.rows = block.layout(max(self._width, 10), self.palette)
            self._laid_out.pop(block, None)
            self._laid_out[block] = None
            if len(self._laid_out) > _MOST_LAID_OUT:
                oldest = next(iter(self._laid_out))
                oldest.rows = None
                del self._laid_out[oldest]
        if self._heights[index] != len(block.rows):
            self._heights[index] = len(block.rows)
            self._recount(index)
        return block.rows

    def _recount(self, index: int) -> None:
        self._starts[index:] = accumulate(self._heights[index:], initial=self._starts[index])

    def _show_from(self, top: Position) -> None:
        """Lay out a screenful from `top`, or the last one while following, and scroll there."""
        height = self.size.height
        if not (height and self._width):
            return
        y = 0
        if self.blocks:
            y = self._lay_out_screenful(top, height)
        self._scroll_quietly(y, height)
        self.following = self.follows and y + height >= self._starts[-1]
        self._repaint_changed(y, height)

    def _lay_out_screenful(self, top: Position, height: int) -> int:
        """Return the row at which the screenful starts. That is above `top` if too little follows it."""
        last = len(self.blocks) - 1
        index, row = top
        if self.following or index > last:
            index, row = last, _PAST_THE_END
        row = min(row, len(self.rows_of(index)))
        filled = len(self.rows_of(index)) - row
        at = index
        while filled < height and at < last:
            at += 1
            filled += len(self.rows_of(at))
        index, row = self._above(index, row, max(height - filled, 0))
        return self._starts[index] + row

    def _scroll_quietly(self, y: int, height: int) -> None:
        """Left to Textual, every new row would lay out the whole screen and redraw the scrollbar."""
        total = self._starts[-1]
        self.set_reactive(ScrollView.virtual_size, Size(self._width, total))
        self._scrolling_itself = True
        self.scroll_target_y = self.scroll_y = y
        self._scrolling_itself = False
        thumb = (y * height // max(total, 1), height * height // max(total, 1), height)
        if thumb != self._thumb or not self.following:
            self._thumb = thumb
            bar = self.vertical_scrollbar
            bar.window_virtual_size = total
            bar.window_size = height
            bar.position = y

    def _repaint_changed(self, y: int, height: int) -> None:
        rows = [self._row(y + at) for at in range(height)]
        changed = [at for at, (row, painted) in enumerate(zip_longest(rows, self._painted)) if row is not painted]
        self._painted = rows
        if changed:
            self.refresh(Region(0, changed[0], self._width, changed[-1] - changed[0] + 1))


def _selected_span(selection: Selection, y: int, row: Row) -> tuple[int, int] | None:
    span = selection.get_span(y)
    if not span:
        return None
    start, end = span
    # Textual gives -1 for the end of the row.
    if end < 0:
        end = len(row.text)
    return start, max(start, end)
