"""The log's lines that open: thinking, calls with their results, and notes with their details."""

import re

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment

from treadle.events import CallFinished, CallStarted
from treadle.ui.lines.markdown import plain_rows
from treadle.ui.lines.rows import Row, clipped, shown
from treadle.ui.lines.streams import pieces
from treadle.ui.lines.view import Block
from treadle.ui.theme import Palette

_MOST_LINES = 2000
_TARGET_COLUMN = 36
_LONGEST_CHANGES = 400
_LIVE_CHARACTERS = 4000
_LAST_LINES = {"": 8, "ok": 3, "failed": 6}
_OWN_LINES = 30
_PADDING = re.compile(r"([ =_-])\1{4,}")
_MARKS = {"ok": ("●", "success"), "failed": ("✗", "error"), "refused": ("○", "warning"), "": ("◐", "accent")}


class Fold(Block):
    __slots__ = ("open", "text")
    stop = True

    def __init__(self, text: str = "") -> None:
        super().__init__()
        self.text = text
        self.open = False

    @property
    def source(self) -> str:
        return self.text

    def _body(self, lines: list[str], width: int, palette: Palette) -> list[Row]:
        lines = [piece for line in lines for piece in pieces(line.removesuffix("\r"))]
        if len(lines) > _MOST_LINES:
            half = _MOST_LINES // 2
            lines[half:-half] = [f"… {len(lines) - _MOST_LINES} lines; /export has them all …"]
        return [row for line in lines for row in plain_rows(line, "  ", "muted", width, palette)]


class Thought(Fold):
    __slots__ = ("seconds",)

    def __init__(self, text: str = "", seconds: float | None = None) -> None:
        super().__init__(text)
        self.seconds = seconds
        """None while the model is still thinking."""

    def layout(self, width: int, palette: Palette) -> list[Row]:
        if self.seconds is None:
            label = f"Thinking… {len(self.text):,} characters"
        else:
            label = f"Thought for {self.seconds:.0f} s" if self.seconds >= 1 else "Thought"
        head = Row([Segment(f"{'▾' if self.open else '▸'} {label}", palette["muted"])])
        return [head, *self._body(self.text.strip().split("\n"), width, palette)] if self.open else [head]


class Aside(Fold):
    """A line that opens to show more: the rest of a long prompt, or what treadle told the model."""

    __slots__ = ("label", "style")

    def __init__(self, label: str, text: str, style: str = "muted") -> None:
        super().__init__(text)
        self.label, self.style = label, style

    def layout(self, width: int, palette: Palette) -> list[Row]:
        head = plain_rows(self.label, "▾ " if self.open else "▸ ", self.style, width, palette)
        return [*head, *self._body(self.text.split("\n"), width, palette)] if self.open else head


class CallLine(Fold):
    __slots__ = ("changed", "output_lines", "own", "started", "status", "summary")

    def __init__(self, started: CallStarted, own_command: str = "") -> None:
        super().__init__()
        self.started = started
        self.own = started.call.arguments.get("command") == own_command
        """The user ran it with `!`, and so wants to read what it printed."""
        self.status = ""
        """Empty until the call has finished."""
        self.summary = ""
        self.output_lines: tuple[int, int] | None = None
        self.changed = ""

    @property
    def source(self) -> str:
        return f"{self.started.caption}\n{self.text}"

    def add_output(self, text: str) -> None:
        self.text = (self.text + text)[-_LIVE_CHARACTERS:]

    def finish(self, finished: CallFinished) -> None:
        self.status = finished.status
        self.summary = finished.summary
        self.text = finished.result
        self.output_lines = finished.output_lines
        self.changed = finished.changed

    def layout(self, width: int, palette: Palette) -> list[Row]:
        head, text = self._head(width, palette), self.text.rstrip()
        if self.open and self.status:
            return [head, *self._body(text.split("\n") if text else [], width, palette)]
        if self.started.kind != "run" and self.status:
            cause = [text[:300].partition("\n")[0]] if text and self.summary == "failed" else []
            return [head, *self._body(cause, width, palette)]
        if self.output_lines:
            first, end = self.output_lines
            text = "\n".join(text.split("\n")[first:end])
        rows = [head, *self._last_lines(text, width, palette)]
        if self.changed:
            rows += plain_rows(f"Changed {self.changed}"[:_LONGEST_CHANGES], "  ", "accent", width, palette)
        return rows

    def _last_lines(self, output: str, width: int, palette: Palette) -> list[Row]:
        most = _OWN_LINES if self.own else _LAST_LINES.get(self.status, 0)
        # A progress bar redraws its line after a carriage return.
        lines = [line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n") if line.strip(" \t\r-=_")]
        bar = Segment("  │ ", palette["error" if self.status == "failed" else "border"])
        if self.own and self.status and len(lines) > most:
            lines[: 1 - most] = [f"… {len(lines) - most + 1:,} earlier lines; open the call to read them"]
        last = (_fitted(shown(line[: 4 * width]), width - len(bar.text)) for line in (lines[-most:] if most else ()))
        return [Row([bar, Segment(line, palette["muted"])], len(bar.text)) for line in last]

    def _head(self, width: int, palette: Palette) -> Row:
        verb, target = shown(self.started.verb), shown(self.started.target)
        mark, style = _MARKS[self.status]
        verb, summary = f" {verb:<6} ", f"  {clipped(shown(self.summary), width // 2)}"
        room = max(width - 1 - cell_len(verb + summary), 2)
        # In a wide pane the summary stays near enough to be read with its call.
        target = set_cell_size(clipped(target, room), min(room, max(cell_len(target), _TARGET_COLUMN)))
        outcome = palette["error" if self.status == "failed" else "muted"]
        return Row([Segment(mark + verb, palette[style]), Segment(target), Segment(summary, outcome)])


def _fitted(line: str, width: int) -> str:
    """Test runners pad their lines to the width of a terminal. The padding goes before any of the words do."""
    return clipped(line if cell_len(line) <= width else _PADDING.sub(r"\1\1", line), width)
