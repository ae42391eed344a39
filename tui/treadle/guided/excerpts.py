"""Which lines of a file the model is shown: whole definitions, and windows of those that are too long."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from treadle.changes.edit import FileEdit
from treadle.code.terms import terms
from treadle.guided.merge.excerpt import FileExcerpt, leaves, span
from treadle.tools.door import Door

SMALL_CHARACTERS = 1200
_SMALL_LINES = 40
WINDOW_CHARACTERS = 3000
"""How much of a long class or file is shown at first."""
_LEAST_CHARACTERS = 500
_PASSAGE_LINES = 12
_CONTEXT_LINES = 2
_NEIGHBOURS = 8
_STEM_LETTERS = 5
_BRACKET = re.compile(r"\s*(\{|[})\]]+[;,]?|end)\s*")


@dataclass(frozen=True, slots=True)
class Place:
    """Some lines of a file, counted from 1. Without any given, it is the whole file."""

    path: str
    name: str = ""
    start_line: int = 1
    end_line: int = 10**9
    exact: bool = field(default=True, compare=False)
    """False if it is only near what the prompt means."""


def show(
    door: Door,
    places: Iterable[Place],
    sentence: str,
    budget: int,
    wide: bool = False,
    staged: Mapping[str, FileEdit] | None = None,
) -> list[FileExcerpt]:
    """One excerpt for each file. The places are taken in order, until `budget` characters are used.

    `sentence` picks the windows of what is too long. With `wide`, windows may take up all of the budget.
    A file in `staged` is shown as that change would leave it.
    """
    excerpts: dict[str, FileExcerpt] = {}
    for place in places:
        room = budget - sum(_size(each, each.shown) for each in excerpts.values())
        if excerpts and room < _LEAST_CHARACTERS:
            break
        excerpt = excerpts.get(place.path) or open_excerpt(door, place.path, (staged or {}).get(place.path))
        every = range(len(excerpt.lines))
        small = is_small(excerpt) and _size(excerpt, every) <= room
        rows = every if small else every[place.start_line - 1 : place.end_line]
        kind = next((each.kind for each in excerpt.definitions if span(each) == rows), "")
        rows = _among_values(excerpt, rows) if kind == "value" and not place.exact else rows
        window = room if wide else min(room, WINDOW_CHARACTERS)
        fits = _size(excerpt, set(rows) - excerpt.shown) <= (room if kind == "function" else window)
        chosen = set(rows) if fits else _windows(excerpt, rows, sentence, window)
        excerpts[place.path] = replace(excerpt, shown=_framed(excerpt, excerpt.shown | chosen))
    return list(excerpts.values())


def open_excerpt(door: Door, path: str, edit: FileEdit | None = None) -> FileExcerpt:
    """The file with none of its lines shown yet. It need not exist."""
    data = door.read(path)
    door.workspace.decode(path, data or b"")
    return FileExcerpt(edit or FileEdit.of(path, data, door.workspace.encoding), frozenset(), door.masks)


def is_small(excerpt: FileExcerpt) -> bool:
    """Such a file is shown whole, since choosing a part would take longer than reading it."""
    return len(excerpt.file.new_text) <= SMALL_CHARACTERS and len(excerpt.lines) <= _SMALL_LINES


def _size(excerpt: FileExcerpt, rows: Iterable[int]) -> int:
    return sum(len(excerpt.lines[row]) + 1 for row in rows)


def _among_values(excerpt: FileExcerpt, rows: range) -> range:
    """With the constants or fields around it, since a new one needs its place among them."""
    found = leaves(excerpt.definitions)
    at = next((at for at, each in enumerate(found) if span(each) == rows), None)
    for side in () if at is None else (found[:at][::-1], found[at + 1 :]):
        for each in takewhile(lambda each: each.kind == "value", side[:_NEIGHBOURS]):
            wider = range(min(rows.start, span(each).start), max(rows.stop, each.end_line))
            rows = wider if _size(excerpt, wider) <= WINDOW_CHARACTERS // 2 else rows
    return rows


def _windows(excerpt: FileExcerpt, rows: range, sentence: str, room: int) -> set[int]:
    """The passages that share the rarest words with the sentence."""
    passages = list(_passages(excerpt, rows))
    wanted = _stems(sentence)
    held = [_stems("\n".join(excerpt.lines[each.start : each.stop])) & wanted for each in passages]
    counts = Counter(stem for stems in held for stem in stems)
    scores = [sum(math.log(len(passages) / counts[stem]) ** 2 for stem in sorted(stems)) for stems in held]
    chosen: set[int] = set()
    for score, passage in sorted(zip(scores, passages, strict=True), key=lambda pair: -pair[0]):
        more = set(passage) - chosen
        if (size := _size(excerpt, more)) <= room and (room > WINDOW_CHARACTERS or 4 * score >= max(scores)):
            chosen |= more
            room -= size
    return chosen


def _passages(excerpt: FileExcerpt, rows: range) -> Iterator[range]:
    """The members that are short enough to show, and paragraphs of the other lines, with a little around them."""
    members = {
        span(each).start: span(each)
        for each in leaves(excerpt.definitions)
        if (each.kind == "function" or len(span(each)) > 1)
        and each.end_line <= rows.stop
        and _size(excerpt, span(each)) <= WINDOW_CHARACTERS
    }
    start = rows.start
    while start < rows.stop:
        if start in members:
            yield members[start]
            start = members[start].stop
            continue
        end = start + 1
        while end < min(start + _PASSAGE_LINES, rows.stop) and end not in members and excerpt.lines[end - 1].strip():
            end += 1
        around = 0 if start - 1 in members or end in members else _CONTEXT_LINES
        if excerpt.lines[start].strip():
            yield range(max(start - around, rows.start), min(end + around, rows.stop))
        start = end


def _stems(text: str) -> set[str]:
    return {term.removesuffix("s")[:_STEM_LETTERS] for term in terms(text).split()}


def _framed(excerpt: FileExcerpt, rows: frozenset[int]) -> frozenset[int]:
    """With the first and last line of whatever holds these lines, and the blank lines between them."""
    lines, framed = excerpt.lines, set(rows)
    for each in excerpt.definitions:
        if not rows.isdisjoint(range(each.head_line - 1, each.end_line)):
            brackets: Sequence[int] = [each.head_line, each.end_line - 1] if each.end_line > each.head_line else []
            framed |= {each.head_line - 1, *(row for row in brackets if _BRACKET.fullmatch(lines[row]))}
    for row in sorted(framed):
        end = row + 1
        while end < len(lines) and end not in framed and not lines[end].strip():
            end += 1
        framed.update(range(row, end) if end in framed else ())
    return frozenset(framed)
