"""The log's lines that open: thinking, calls with their results, and notes with their details."""

import re

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment

from treadle.events import CallFinished, CallStarted
from treadle.ui.lines.markdown import plain_rows
from treadle.ui.lines.rows import Row, clipped, shown
from treadle.ui.lines.streams import split_lines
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

    @property
    def _arrow(self) -> str:
        return "▾ " if self.open else "▸ "

    def _body(self, text: str, width: int, palette: Palette) -> list[Row]:
        lines = split_lines(text)
        if len(lines) > _MOST_LINES:
            half = _MOST_LINES // 2
            lines[half:-half] = [f"… {len(lines) - _MOST_LINES} lines; /export has them all …"]
        rows = []
        for line in lines:
            rows += plain_rows(line, "  ", "muted", width, palette)
        return rows


class Thought(Fold):
    __slots__ = ("seconds",)

    def __init__(self, text: str = "", seconds: float | None = None) -> None:
        super().__init__(text)
        self.seconds = seconds
        """None while the model is still thinking."""

    def layout(self, width: int, palette: Palette) -> list[Row]:
        if self.seconds is None:
            label = f"Thinking… {len(self.text):,} characters"
        elif self.seconds >= 1:
            label = f"Thought for {self.seconds:.0f} s"
        else:
            label = "Thought"
        rows = [Row([Segment(self._arrow + label, palette["muted"])])]
        if self.open:
            rows += self._body(self.text.strip(), width, palette)
        return rows


class Aside(Fold):
    """A line that opens to show more: the rest of a long prompt, or what treadle told the model."""

    __slots__ = ("label", "style")

    def __init__(self, label: str, text: str, style: str = "muted") -> None:
        super().__init__(text)
        self.label = label
        self.style = style

    def layout(self, width: int, palette: Palette) -> list[Row]:
        head = plain_rows(self.label, self._arrow, self.style, width, palette)
        if not self.open:
            return head
        return head + self._body(self.text, width, palette)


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
        rows = [self._head(width, palette)]
        text = self.text.rstrip()
        if not self.status:
            rows += self._output(text, width, palette)
        elif self.open:
            if text:
                rows += self._body(text, width, palette)
        elif self.started.kind == "run":
            rows += self._output(text, width, palette)
        elif text and self.summary == "failed":
            cause = text[:300].partition("\n")[0].removesuffix("\r")
            rows += self._body(cause, width, palette)
        return rows

    def _output(self, text: str, width: int, palette: Palette) -> list[Row]:
        """What a closed call shows of a command: the end of what it printed, and the files that it changed."""
        lines = text.split("\n")
        if self.output_lines:
            first, end = self.output_lines
            lines = lines[first:end]
        bar = Segment("  │ ", palette["error" if self.status == "failed" else "border"])
        rows = []
        for line in self._last_lines(lines):
            fitted = _fit(shown(line[: 4 * width]), width - len(bar.text))
            rows.append(Row([bar, Segment(fitted, palette["muted"])], margin=len(bar.text)))
        if self.changed:
            rows += plain_rows(f"Changed {self.changed}"[:_LONGEST_CHANGES], "  ", "accent", width, palette)
        return rows

    def _last_lines(self, output: list[str]) -> list[str]:
        most = _OWN_LINES if self.own else _LAST_LINES.get(self.status, 0)
        if not most:
            return []
        # Blank lines and rules are left out. A progress bar redraws its line after a carriage return.
        lines = [line.rstrip("\r").rpartition("\r")[2] for line in output if line.strip(" \t\r-=_")]
        if self.own and self.status and len(lines) > most:
            kept = lines[-(most - 1) :]
            return [f"… {len(lines) - len(kept):,} earlier lines; open the call to read them", *kept]
        return lines[-most:]

    def _head(self, width: int, palette: Palette) -> Row:
        mark, style = _MARKS[self.status]
        verb = f" {shown(self.started.verb):<6} "
        target = shown(self.started.target)
        summary = f"  {clipped(shown(self.summary), width // 2)}"
        room = max(width - 1 - cell_len(verb + summary), 2)
        # In a wide pane the summary stays near enough to be read with its call.
        column = min(room, max(cell_len(target), _TARGET_COLUMN))
        target = set_cell_size(clipped(target, room), column)
        outcome = palette["error" if self.status == "failed" else "muted"]
        return Row([Segment(mark + verb, palette[style]), Segment(target), Segment(summary, outcome)])


def _fit(line: str, width: int) -> str:
    """Shorten a line to `width`. Test runners pad theirs with runs such as `=====`, which are cut before any word."""
    if cell_len(line) > width:
        line = _PADDING.sub(r"\1\1", line)
    return clipped(line, width)
