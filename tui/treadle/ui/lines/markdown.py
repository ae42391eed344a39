"""Markdown, a line at a time, so that a chunk costs the same however long the reply is."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style

from treadle.ui.lines.rows import BLANK, Row, shown, wrap
from treadle.ui.lines.tables import table_rows
from treadle.ui.lines.view import Block
from treadle.ui.theme import Palette

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_HEADING = re.compile(r" {0,3}(#{1,6}) +(.*)")
_ITEM = re.compile(r"( *)(?:[-*+]|(\d{1,9}[.)])) +(?:\[([ xX])\] +)?")
_QUOTE = re.compile(r" {0,3}(?:> ?)+")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *$")
_DIVIDER = re.compile(r"[ |:-]+$")
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_MARKUP = re.compile(r"[*_`\[~]")
_CHECKBOXES = {" ": "☐", "x": "✓", "X": "✓"}
_EMPHASIS = {
    "strong": Style(bold=True),
    "em": Style(italic=True),
    "s": Style(strike=True),
    "link": Style(underline=True),
}


class PlainLines(Block):
    """Text that is shown as it is, in one style."""

    __slots__ = ("lead", "lines", "style")

    def __init__(self, lines: list[str], style: str = "", lead: str = "") -> None:
        super().__init__()
        self.lines = lines
        self.style = style
        self.lead = lead

    @property
    def source(self) -> str:
        return "\n".join(self.lines)

    def estimate(self) -> int:
        return len(self.lines)

    def layout(self, width: int, palette: Palette) -> list[Row]:
        rows = []
        lead = self.lead
        for line in self.lines:
            rows += plain_rows(line, lead, self.style, width, palette)
            lead = " " * len(lead)
        return rows


class Paragraph(PlainLines):
    __slots__ = ()

    def layout(self, width: int, palette: Palette) -> list[Row]:
        rows = []
        for line in self.lines:
            rows += _prose_rows(line, width, palette)
        return rows


class Table(PlainLines):
    __slots__ = ()

    def layout(self, width: int, palette: Palette) -> list[Row]:
        headed = len(self.lines) > 1 and _is_divider(self.lines[1])
        body = self.lines
        cells = []
        right_aligned = set()
        if headed:
            heading, divider, *body = self.lines
            cells.append(_cells(heading, palette, _EMPHASIS["strong"]))
            for column, mark in enumerate(_CELL_EDGE.split(_inside(divider))):
                if mark.strip().endswith("-:") and ":-" not in mark:
                    right_aligned.add(column)
        cells += [_cells(line, palette) for line in body]
        return table_rows(cells, headed, right_aligned, width, palette["border"])


@lru_cache(512)
def plain_rows(line: str, lead: str, style: str, width: int, palette: Palette) -> list[Row]:
    look = palette[style] if style else None
    return wrap([Segment(shown(line), look)], width, [Segment(lead, look)] if lead else ())


@lru_cache(256)
def _prose_rows(line: str, width: int, palette: Palette) -> list[Row]:
    line = line.expandtabs(4)
    if not line.strip():
        return [BLANK]
    if heading := _HEADING.match(line):
        return wrap(_inline(heading[2], palette, palette["primary"] + _EMPHASIS["strong"]), width)
    if _RULE.match(line):
        return [Row([Segment("─" * width, palette["border"])])]
    if quote := _QUOTE.match(line):
        bar = [Segment("▎ ", palette["muted"])]
        return wrap(_inline(line[quote.end() :], palette, palette["muted"]), width, bar, bar)
    if item := _ITEM.match(line):
        indent, number, checkbox = item.groups()
        mark = _CHECKBOXES.get(checkbox) or number or "•"
        lead = [Segment(f"{indent[: width // 2]}{mark} ", palette["accent"])]
        first, *rest = wrap(_inline(line[item.end() :], palette), width, lead)
        # Unlike other margins, an item's mark is copied with it.
        return [first._replace(margin=0), *rest]
    text = line.lstrip(" ")
    return wrap([Segment(line[: len(line) - len(text)]), *_inline(text, palette)], width)


def _is_divider(line: str) -> bool:
    return "-" in line and bool(_DIVIDER.match(line))


def _inside(line: str) -> str:
    return line.strip().removeprefix("|").removesuffix("|")


def _cells(line: str, palette: Palette, style: Style | None = None) -> list[list[Segment]]:
    return [_inline(text.strip().replace("\\|", "|"), palette, style) for text in _CELL_EDGE.split(_inside(line))]


def _inline(text: str, palette: Palette, base: Style | None = None) -> list[Segment]:
    if not _MARKUP.search(text):
        return [Segment(shown(text), base)]
    segments = []
    styles = [base or Style.null()]
    target = ""
    for token in _parser().parseInline(text)[0].children or ():
        kind = token.type.rpartition("_")[0]
        if token.markup == "__":
            # In a coding agent this is far more often `__init__` than bold.
            segments.append(Segment("__", styles[-1]))
        elif token.nesting > 0:
            styles.append(styles[-1] + _EMPHASIS.get(kind, Style.null()))
            target = str(token.attrs.get("href", target))
        elif token.nesting < 0:
            styles.pop()
            if kind == "link":
                segments.append(Segment(shown(f" ({target})"), palette["muted"]))
        elif token.content:
            look = styles[-1]
            if token.type == "code_inline":
                look += palette["accent"]
            segments.append(Segment(shown(token.content), look))
    return segments


@cache
def _parser() -> "MarkdownIt":
    """HTML, entities, autolinks and backslash escapes stay off, so that `Vec<T>` and `C:\\*` read as written."""
    from markdown_it import MarkdownIt

    return MarkdownIt("zero").enable(["backticks", "emphasis", "strikethrough", "link"])
