"""The first screen: where the user is, and what to try."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.segment import Segment

from treadle.ui.lines.rows import BLANK, Row, clipped, shown
from treadle.ui.lines.view import Block
from treadle.ui.theme import Palette

_NAME = ("▀█▀ █▀█ █▀▀ ▄▀█ █▀▄ █   █▀▀", " █  █▀▄ ██▄ █▀█ █▄▀ █▄▄ ██▄")
_WIDEST = 74
_LABEL = 14
_NOTE_COLUMN = 34
Fact = tuple[str, str]
"""A text, and a note beside it."""

_SETUP = ("Model", "Folder", "Instructions", "Check")
_TRY: list[Fact] = [
    ("Explain how this project works", "it reads what it needs"),
    ("Add a test for @", "each change waits for you"),
    ("!git status", "the model sees the output"),
]


class Welcome(Block):
    """Stands in the log until the conversation begins. Its facts are filled in as they become known."""

    __slots__ = ("facts", "height")

    def __init__(self, height: int) -> None:
        super().__init__()
        self.height = height
        self.facts: dict[str, Sequence[Fact]] = dict.fromkeys((*_SETUP, "Recent"), ())

    def layout(self, width: int, palette: Palette) -> list[Row]:
        room = min(width, _WIDEST)
        margin = Segment(" " * ((width - room) // 2))
        facts = {**self.facts, "Try": _TRY}
        rows = [Row([margin, Segment(line[:room], palette["primary"])]) for line in _NAME]
        rows.append(BLANK)
        for group in (_SETUP, ("Recent",), ("Try",)):
            lines = []
            for label in group:
                lines += _lines(label, facts[label], room, palette)
            if lines:
                rows += [Row([margin, *line]) for line in lines]
                rows.append(BLANK)
        space_above = (self.height - len(rows)) * 2 // 5
        return [BLANK] * space_above + rows


def _lines(label: str, facts: Sequence[Fact], width: int, palette: Palette) -> list[list[Segment]]:
    """Three columns: the label on the first line only, each fact's text, and its note if that fits."""
    room = max(width - _LABEL, 4)
    longest_text = room
    if label == "Recent" and room > _NOTE_COLUMN:
        longest_text = _NOTE_COLUMN - 2
    style = palette["accent"] if label == "Try" else None
    heading = label
    lines = []
    for text, note in facts:
        text = clipped(shown(text), longest_text)
        line = [Segment(heading.ljust(_LABEL), palette["muted"]), Segment(text, style)]
        note = " " * max(_NOTE_COLUMN - cell_len(text), 2) + shown(note)
        if cell_len(text + note) <= room:
            line.append(Segment(note, palette["muted"]))
        lines.append(line)
        heading = ""
    return lines
