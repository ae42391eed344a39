"""The pane's scrolling view: the diffs of a change set, a file being generated, or plain text."""

import asyncio
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message

from treadle.ui.lines.streams import FileStream
from treadle.ui.lines.view import Block, BlockView, Position
from treadle.ui.review.diff import diff_blocks
from treadle.ui.review.heads import Head
from treadle.ui.review.ticks import Diff
from treadle.ui.theme import Palette

Place = tuple[str, int]
"""A path and a part of its diff. Unlike a block's index, it outlasts a new drawing."""


class DiffView(BlockView):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "step(1)", "next hunk", show=False, id="next_hunk"),
        Binding("k", "step(-1)", "previous hunk", show=False, id="previous_hunk"),
        Binding("s", "split", "side by side, or unified", show=False, id="side_by_side"),
        Binding("o", "unfold", "open or fold the unchanged lines", show=False, id="unfold"),
    ]

    class Moved(Message):
        """The cursor, the ticks, the diffs or the part of them in sight changed."""

    def __init__(self, palette: Palette) -> None:
        super().__init__(palette)
        self.diffs: list[Diff] = []
        self.draft: FileStream | None = None
        self._stops: dict[int, Head] = {}
        """The heads that the cursor stops at, by the index of their block."""
        self._split = self._unfolded = False
        self._drawings = 0

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        """Asked only of a brief request, which takes no more of the screen than it needs."""
        blocks = self.blocks[: viewport.height]
        height = sum(len(block.layout(max(width, 10), self.palette)) for block in blocks)
        return min(height, viewport.height // 3)

    @property
    def head(self) -> Head | None:
        """The head at the cursor."""
        if self.cursor is None:
            return None
        return self._stops.get(self.cursor)

    @property
    def file_number(self) -> int | None:
        """Which of `diffs` the cursor is in."""
        if self.head and self.head.diff in self.diffs:
            return self.diffs.index(self.head.diff)
        return None

    @property
    def place(self) -> Place | None:
        if not self.head:
            return None
        return self.head.diff.edit.path, self.head.part

    async def show_diffs(self, diffs: list[Diff], place: Place | None = None) -> None:
        self._drawings += 1
        drawing = self._drawings
        self.diffs = diffs
        blocks = await asyncio.to_thread(diff_blocks, diffs, self._split, self._unfolded)
        # Something newer may have taken the view while the blocks were being made.
        if drawing == self._drawings:
            self.draft = None
            self._stops = {at: block for at, block in enumerate(blocks) if isinstance(block, Head) and block.stop}
            self.set_blocks(blocks)
            self._go_to(place)

    def show_blocks(self, blocks: list[Block], follow: bool = False) -> None:
        self._drawings += 1
        self.diffs = []
        self.draft = None
        self._stops = {}
        self.set_blocks(blocks, follow)

    def add_draft(self, path: str, text: str) -> None:
        if not self.draft or self.draft.path != path:
            self.show_blocks([], follow=True)
            self.draft = FileStream(self.blocks, path)
        known = max(len(self.blocks) - 1, 0)
        self.draft.feed(text)
        self.changed(known)

    def bookmark(self) -> Callable[[], None]:
        """A function that brings back the cursor, the ticks and the look as they are now."""
        diffs = self.diffs
        place = self.place
        look = (self._split, self._unfolded)
        top = self.scroll_y
        ticks = [diff.ticked for diff in diffs]

        def restore() -> None:
            for diff, ticked in zip(diffs, ticks, strict=True):
                diff.ticked = ticked
            if look != (self._split, self._unfolded):
                self._split, self._unfolded = look
                self._redraw(place)
            elif self.diffs is diffs:
                self.restyle(self.palette)
                self.scroll_to(y=top, animate=False, immediate=True)
                self._go_to(place, reveal=False)

        return restore

    def activate(self, index: int) -> None:
        head = self._stops[index]
        if head.diff.tickable:
            head.diff.toggle(head.part)
            self.restyle(self.palette)
        self._stop_at(index)

    def show_file(self, number: int) -> None:
        """Put the cursor on that file, and the file at the top."""
        wanted = self.diffs[number % len(self.diffs)]
        for index, head in self._stops.items():
            if head.diff is wanted:
                self._show_from(Position(index, 0))
                self._stop_at(index)
                return

    def action_step(self, by: int) -> None:
        before = self.cursor
        self.move_cursor(by)
        if self.cursor == before:
            self.scroll_relative(y=3 * by, animate=False, immediate=True)
        self.post_message(self.Moved())

    def action_split(self) -> None:
        self._split = not self._split
        self._redraw(self.place)

    def action_unfold(self) -> None:
        self._unfolded = not self._unfolded
        self._redraw(self.place)

    def action_top(self) -> None:
        super().action_top()
        self._follow_scroll()

    def action_bottom(self) -> None:
        super().action_bottom()
        self._follow_scroll()

    def on_resize(self) -> None:
        self.post_message(self.Moved())

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if not self._scrolling_itself:
            self._follow_scroll()

    def _follow_scroll(self) -> None:
        """Keep the cursor with what is in sight, since keys act on it.

        It moves to the first head on screen. If there is none, it moves to the head of the lines that are.
        """
        self.post_message(self.Moved())
        if self.cursor is None or self._is_in_sight(self.cursor, self.size.height):
            return
        stops = list(self._stops)
        top = round(self.scroll_y)
        first = bisect_left(stops, top, key=self._starts.__getitem__)
        last = bisect_right(stops, top + self.size.height - 1, key=self._starts.__getitem__) - 1
        self.cursor = stops[max(min(first, last), 0)]
        self.refresh()

    def _redraw(self, place: Place | None) -> None:
        if self.diffs:
            self.run_worker(self.show_diffs(self.diffs, place))

    def _go_to(self, place: Place | None, reveal: bool = True) -> None:
        """Put the cursor on the stop that is nearest to `place` in its file, or else on the first stop."""
        first = next(iter(self._stops), None)
        path, part = place or ("", 0)
        in_file = [at for at, head in self._stops.items() if head.diff.edit.path == path]
        index = min(in_file, key=lambda at: abs(self._stops[at].part - part), default=first)
        # From the first stop the view stays at the top, where the file's warnings are.
        self._stop_at(index, reveal and index != first)

    def _stop_at(self, index: int | None, reveal: bool = True) -> None:
        self.cursor = index
        if reveal and index is not None:
            self.reveal(index)
        self.refresh()
        self.post_message(self.Moved())
