"""What stays in sight above the diffs: the trial, the note, the warnings and the list of files."""

from rich.segment import Segment
from textual import events
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from treadle.counting import counted
from treadle.ui.lines.rows import Row
from treadle.ui.review.diffview import DiffView
from treadle.ui.review.grant import GrantMenu
from treadle.ui.review.heads import BOLD, file_row, remark
from treadle.ui.review.ticks import FILE, Diff
from treadle.ui.review.trial import TrialRun

_SMALLEST = 6
"""Rows that the summary may have however small the pane. In a larger one it has two in five."""
_ROOMY = 8
_FILES_IN_SIGHT = 4


class Summary(Widget):
    DEFAULT_CSS = "Summary { height: auto; max-height: 75%; margin-right: 1; }"
    ALLOW_SELECT = False

    def __init__(self, pane: Widget, view: DiffView) -> None:
        super().__init__()
        self.pane = pane
        self.view = view
        self.note = ""
        self.trial: TrialRun | None = None
        self.menu: GrantMenu | None = None
        self._rows: list[Row] = []
        self._files: dict[int, int] = {}
        """The number of the file in each row of the list."""
        self._first = 0
        """The number of the file at the top of the list."""

    def redraw(self) -> None:
        before = len(self._rows)
        self._lay_out(self.size.width or self.view.size.width)
        self.refresh(layout=len(self._rows) != before)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._lay_out(width)
        return len(self._rows)

    def render_line(self, y: int) -> Strip:
        row = self._rows[y] if y < len(self._rows) else Row(())
        base = self.view.palette["page"] + row.fill
        return Strip(Segment.apply_style(row.segments, base)).adjust_cell_length(self.size.width, base)

    def on_click(self, event: events.Click) -> None:
        if event.y in self._files:
            self.view.focus()
            self.view.show_file(self._files[event.y])
            if event.x < len("▸ [x]") and self.view.cursor is not None:
                self.view.activate(self.view.cursor)

    def _lay_out(self, width: int) -> None:
        width = max(width, 10)
        self._files = {}
        self._rows = self._menu(self.menu, width) if self.menu else self._overview(width)
        if self._rows:
            self._rows.append(Row([Segment("─" * width, self.view.palette["border"])]))

    def _overview(self, width: int) -> list[Row]:
        palette = self.view.palette
        room = max(_SMALLEST, self.pane.size.height * 2 // 5)
        rows = []
        if self.trial:
            rows += self.trial.rows(width, palette, self._trial_lines(room), terse=room < _ROOMY)
        if self.note:
            rows += remark("! ", self.note, width, palette)
        if len(self.view.diffs) > 1:
            rows += self._cautions(width)
            # The list gives way first, since each file has a head of its own among the diffs.
            if room - len(rows) > 1:
                rows += self._list(width, room - len(rows), y=len(rows))
        return rows

    def _trial_lines(self, room: int) -> int:
        """The lines of the check's output that leave room for its headline and for the start of the list."""
        if len(self.view.diffs) == 1:
            return room // 2
        listed = min(len(self.view.diffs), _FILES_IN_SIGHT)
        return max(min(room // 2, room - 1 - listed), 2)

    def _cautions(self, width: int) -> list[Row]:
        """The first warning and the count of doubts. Among many files, one further down would be approved unseen."""
        rows = []
        warned = [diff for diff in self.view.diffs if diff.warnings and diff.ticked]
        if warned:
            first, *others = warned
            text = f"{first.edit.path}: {first.warnings[0]}"
            if others:
                text += f" (and warnings on {counted(len(others), 'more file')})"
            rows += remark("! ", text, width, self.view.palette)[:2]
        doubts = sum(len(diff.unticked_doubts) for diff in self.view.diffs)
        if doubts:
            rows += remark("? ", f"{counted(doubts, 'hunk')} in doubt, left unticked", width, self.view.palette)
        return rows

    def _list(self, width: int, room: int, y: int) -> list[Row]:
        """A window of `room` rows on the files, drawn from row `y`. It scrolls no more than the cursor needs."""
        diffs = self.view.diffs
        palette = self.view.palette
        current = self.view.file_number or 0
        margin = 1 if room > 2 else 0
        first = max(self._first, current + 1 + margin - room)
        first = min(first, current - margin, len(diffs) - room)
        self._first = max(first, 0)
        numbers = range(self._first, min(self._first + room, len(diffs)))
        self._files = dict(enumerate(numbers, y))
        rows = []
        for number in numbers:
            mark = Segment("▸ ", palette["accent"]) if number == current else Segment("  ")
            rows.append(Row([mark, *file_row(diffs[number], width - 2, palette)]))
        return rows

    def _menu(self, menu: GrantMenu, width: int) -> list[Row]:
        palette = self.view.palette
        rows = remark("", menu.question, width, palette, "accent")
        for reach, label in menu.choices.items():
            if reach == menu.chosen:
                rows.append(Row([Segment(f" (•) {label}", BOLD)], fill=palette["selection"]))
            else:
                rows.append(Row([Segment(f" ( ) {label}")]))
        keys = "enter allows it, escape goes back" if menu.chosen else "Choose with ↓, then press enter"
        return rows + remark("", keys, width, palette, "muted")


def totals(diffs: list[Diff]) -> str:
    """What is ticked, for the top of the pane's frame: `2 of 3 files  +10 −4`."""
    ticked = [diff for diff in diffs if diff.ticked]
    files = "1 file" if len(diffs) == 1 else f"{len(diffs):,} files"
    if len(ticked) < len(diffs):
        files = f"{len(ticked):,} of {files}"
    added = sum(diff.counts.added for diff in ticked)
    removed = sum(diff.counts.removed for diff in ticked)
    return f"{files}  +{added:,} −{removed:,}"


def cursor_position(view: DiffView) -> str:
    """Where the cursor is, for the bottom of the pane's frame: `file 1/3  hunk 2/5`."""
    head = view.head
    parts = []
    if view.file_number is not None and len(view.diffs) > 1:
        parts.append(f"file {view.file_number + 1}/{len(view.diffs)}")
    if head and head.part != FILE and len(head.diff.edit.hunks) > 1:
        parts.append(f"hunk {head.part + 1}/{len(head.diff.edit.hunks)}")
    return "  ".join(parts)
