"""Keeping outside text plain: never markup, never an escape sequence."""

from pathlib import Path

from rich.segment import Segment
from textual.color import Color
from textual.content import Content
from textual.filter import LineFilter

from treadle.printable import printable


def plain(text: str, style: str = "") -> Content:
    """Textual reads a bare `str` as markup, so all text that treadle did not write goes through here."""
    if style:
        return Content.styled(printable(text), style)
    return Content(printable(text))


def from_home(folder: Path) -> str:
    """The folder as it is shown: `~/shop` for one inside the user's home."""
    if Path.home() in folder.parents:
        return f"~/{folder.relative_to(Path.home())}"
    return str(folder)


class ControlFilter(LineFilter):
    """The last guard before the terminal, for whatever a widget or a library let through."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            segment if segment.text.isprintable() else segment._replace(text=printable(segment.text))
            for segment in segments
        ]
