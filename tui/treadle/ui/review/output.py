"""All that the check printed in a trial."""

from math import ceil

from textual.app import ComposeResult

from treadle.events import Verdict
from treadle.ui.lines.streams import text_blocks
from treadle.ui.lines.view import BlockView
from treadle.ui.screens.dialogs import Page
from treadle.ui.theme import Palette

_NARROWEST = 40
_FRAME = 5


class CheckOutput(Page):
    DEFAULT_CSS = """
    CheckOutput BlockView { height: 1fr; }
    CheckOutput Hints { margin-top: 0; }
    """

    def __init__(self, verdict: Verdict, palette: Palette) -> None:
        super().__init__(verdict.command)
        lines = verdict.output.rstrip().split("\n")
        longest = max(map(len, [verdict.command, *lines]))
        width = max(_NARROWEST, longest + _FRAME)
        room = max(min(width, self.app.size.width) - _FRAME, 1)
        rows = sum(max(ceil(len(line) / room), 1) for line in lines)
        self.box.styles.width = width
        self.box.styles.height = rows + _FRAME
        self.view = BlockView(palette)
        self.view.set_blocks(text_blocks(verdict.output.rstrip()), follow=True)

    def body(self) -> ComposeResult:
        yield self.view
