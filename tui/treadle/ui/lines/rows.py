"""From styled text to rows of the screen."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style

from treadle.printable import printable

TAB = "    "
_WORD = re.compile(r"[^ ]* +|[^ ]+")
_PART = re.compile(r"[^\W_]*[\W_]+|[^\W_]+")


class Row(NamedTuple):
    segments: Sequence[Segment]
    margin: int = 0
    """Leading characters that are decoration, and so are not copied."""
    continues: bool = False
    """The row carries on the line above."""
    fill: Style | None = None

    @property
    def text(self) -> str:
        return "".join(segment.text for segment in self.segments)


BLANK = Row(())


def shown(text: str) -> str:
    """One line of outside text as it is drawn, with tabs, line ends and control characters made visible."""
    if text.isprintable():
        return text
    return printable(text.replace("\t", TAB)).replace("\n", "↵")


def clipped(text: str, width: int) -> str:
    if cell_len(text) <= width:
        return text
    return set_cell_size(text, max(width - 1, 0)) + "…"


def wrap(
    segments: Sequence[Segment],
    width: int,
    lead: Sequence[Segment] = (),
    hang: Sequence[Segment] | None = None,
    words: bool = True,
    fill: Style | None = None,
) -> list[Row]:
    """Rows no wider than `width`. The first starts with `lead`, and the others with `hang` or as many spaces."""
    indent = sum(cell_len(segment.text) for segment in lead)
    room = max(width - indent, 2)
    text = "".join(segment.text for segment in segments)
    margin = sum(len(segment.text) for segment in lead)
    if cell_len(text) <= room:
        return [Row([*lead, *segments], margin, continues=False, fill=fill)]
    if hang is None:
        hang = [Segment(" " * indent)]
    lines = _by_words(text, room) if words else chop_cells(text, room)
    first, *rest = _split(segments, map(len, lines))
    rows = [Row([*lead, *first], margin, continues=False, fill=fill)]
    for piece in rest:
        rows.append(Row([*hang, *piece], indent, continues=True, fill=fill))
    return rows


def wrap_code(segments: Sequence[Segment], width: int, lead: Sequence[Segment], fill: Style | None = None) -> list[Row]:
    """The rest of a long line keeps the line's indentation, so that the shape of the code stays visible."""
    text = "".join(segment.text for segment in segments)
    indent = min(len(text) - len(text.lstrip(" ")), width // 3)
    if not indent:
        return wrap(segments, width, lead, fill=fill)
    spaces, code = _split(segments, (indent, len(text)))
    first, *rest = wrap(code, width, [*lead, *spaces], fill=fill)
    return [first._replace(margin=first.margin - indent), *rest]


def restyled(segments: Iterable[Segment], spans: Sequence[tuple[int, int]], style: Style) -> list[Segment]:
    """The segments with `style` laid over these ranges of characters, which are in order and do not overlap."""
    lengths = []
    at = 0
    for start, end in spans:
        lengths += [start - at, end - start]
        at = end
    # The pieces take turns: one outside a span, one inside, and last all that is left.
    pieces = _split(segments, [*lengths, sys.maxsize])
    result = next(pieces)
    for inside in pieces:
        result += Segment.apply_style(inside, post_style=style)
        result += next(pieces)
    return result


def _by_words(text: str, room: int) -> Iterator[str]:
    line, used = "", 0
    for word in _words(text, room):
        bare = word.rstrip(" ")
        size = cell_len(bare)
        # Chinese and Japanese have no spaces and may break anywhere, as may a word that no line could hold.
        breaks_anywhere = size > room or size > 1.5 * len(bare)
        if used + size > room and breaks_anywhere:
            *whole, line = chop_cells(line + word, room)
            yield from whole
            used = cell_len(line)
            continue
        if used + size > room:
            yield line
            line, used = "", 0
        line += word
        used += cell_len(word)
    yield line


def _words(text: str, room: int) -> Iterator[str]:
    """A path or an expression that no line could hold is taken apart at its punctuation."""
    for word in _WORD.findall(text):
        if len(word.rstrip(" ")) > room and word.isascii():
            yield from _PART.findall(word)
        else:
            yield word


def _split(segments: Iterable[Segment], lengths: Iterable[int]) -> Iterator[list[Segment]]:
    """Cut the segments into pieces of these numbers of characters."""
    source = iter(segments)
    text, style, at = "", None, 0
    for length in lengths:
        piece = []
        while length:
            if at == len(text):
                following = next(source, None)
                if following is None:
                    break
                text, style, at = following.text, following.style, 0
            part = text[at : at + length]
            if part:
                piece.append(Segment(part, style))
                at += len(part)
                length -= len(part)
        yield piece
