"""What an edit says of its place besides its text: a line number, the lines that it is under, the end of the file.

Models miscount lines, so a hint mostly chooses among places whose text matches. It places an edit alone only when the
edit has no old text to match.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from treadle.errors import Refusal
from treadle.workspace.text import split_lines

Span = tuple[int, int]
"""The start and end of some text, in characters."""


def narrowed(text: str, spans: list[Span], under: Sequence[str], line: int, last: bool, below: int) -> list[Span]:
    """Those of the matching `spans` that the hints point to. Only `under` can rule them all out.

    `under`, `line` and `last` are the fields of `Edit`. `below` is where the edit before this one was.
    """
    if under and spans:
        first_under_each = {bisect_left(spans, (start, 0)) for start, _ in _headings(text, under)}
        spans = [span for index, span in enumerate(spans) if index in first_under_each]
    if len(spans) < 2:
        return spans
    if last:
        text_end = len(text.rstrip())
        at_the_end = [(start, end) for start, end in spans if end >= text_end]
        spans = at_the_end or spans
    if line:
        line_start, line_end = _line_span(text, line)
        on_the_line = [(start, end) for start, end in spans if line_start <= start < line_end]
        spans = on_the_line or spans
    further_down = [(start, end) for start, end in spans if start >= below]
    return further_down or spans


def insertion(text: str, under: Sequence[str], line: int, last: bool) -> int:
    """The place in `text` for a hunk that has only added lines."""
    if under and not last:
        headings = _headings(text, under)
        if len(headings) > 1:
            raise Refusal(f"`{under[-1]}` is in the file more than once. Give some unchanged lines around the change.")
        _, heading_end = headings[0]
        return heading_end
    if not line:
        return len(text)
    if line > len(split_lines(text)) + 1:
        raise Refusal(f"The file has no line {line - 1}. Give some unchanged lines around the change.")
    line_start, _ = _line_span(text, line)
    return line_start


def _line_span(text: str, number: int) -> Span:
    lines = split_lines(text)
    start = sum(map(len, lines[: number - 1]))
    return start, start + sum(map(len, lines[number - 1 : number]))


def _headings(text: str, under: Sequence[str]) -> list[Span]:
    """The lines that match the last of `under`, where each is the first match below one of the heading before."""
    lines = split_lines(text)
    starts = [0, *accumulate(map(len, lines))]
    reached: list[int] = []
    for heading in under:
        rows = _rows_with(heading, lines)
        if reached:
            first_under_each = {bisect_left(rows, row + 1) for row in reached}
            rows = [row for index, row in enumerate(rows) if index in first_under_each]
        if not rows:
            raise Refusal(f"The line `{heading[:200]}`, given after @@, is not in the file. Copy it exactly.")
        reached = rows
    return [(starts[row], starts[row + 1]) for row in reached]


def _rows_with(heading: str, lines: list[str]) -> list[int]:
    """The lines that are the heading. Failing that, those that hold it, as `def total(self):` holds `def total`."""
    whole = [row for row, line in enumerate(lines) if line.strip() == heading]
    if whole:
        return whole
    part = re.compile(rf"(?<!\w){re.escape(heading)}(?!\w)")
    return [row for row, line in enumerate(lines) if part.search(line)]
