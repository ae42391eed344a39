"""Which lines of a file the model is shown: whole definitions, and windows of those that are too long.

A small file is shown whole. A place that is too long is cut into passages, and those that share the rarest words with
the request are shown. Whatever is shown is framed by the first and last line of the definitions around it, so that
the model, and later the merge, can tell where it stands.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from treadle.changes.edit import FileEdit
from treadle.code.terms import terms
from treadle.guided.merge.excerpt import FileExcerpt, leaves, own_rows, span
from treadle.guided.merge.target import Target, words_in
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

    def rows(self, excerpt: FileExcerpt) -> range:
        return range(len(excerpt.lines))[self.start_line - 1 : self.end_line]


def with_whole_files(places: Sequence[Place], paths: Sequence[str]) -> list[Place]:
    """The places, followed by each of these files that has none among them."""
    covered = {place.path for place in places}
    return [*places, *(Place(path) for path in paths if path not in covered)]


def show(
    door: Door,
    places: Iterable[Place],
    sentence: str,
    budget: int,
    wide: bool = False,
    staged: Mapping[str, FileEdit] | None = None,
) -> list[FileExcerpt]:
    """One excerpt for each file. The places are taken in order, until `budget` characters are used.

    `sentence` picks the windows of what is too long. Its words and the places' names are the target for the merge.
    With `wide`, windows may take up all of the budget. A file in `staged` is shown as that change would leave it.
    """
    staged = staged or {}
    excerpts: dict[str, FileExcerpt] = {}
    for place in places:
        room = budget - sum(_size(each, each.shown) for each in excerpts.values())
        if excerpts and room < _LEAST_CHARACTERS:
            break
        excerpt = excerpts.get(place.path) or open_excerpt(door, place.path, staged.get(place.path))
        rows = _rows_to_show(excerpt, place, sentence, room, wide)
        target = Target(excerpt.target.chosen | ({place.name} - {""}), _words_about(place.path, sentence))
        excerpts[place.path] = replace(excerpt, shown=_frame(excerpt, excerpt.shown | rows), target=target)
    return list(excerpts.values())


def open_excerpt(door: Door, path: str, edit: FileEdit | None = None) -> FileExcerpt:
    """The file with none of its lines shown yet. It need not exist, but one that is not text is refused."""
    data = door.read(path)
    door.workspace.decode(path, data or b"")
    return FileExcerpt(edit or FileEdit.of(path, data, door.workspace.encoding), frozenset(), door.masks)


def is_small(excerpt: FileExcerpt) -> bool:
    """Whether the file is shown whole, since choosing a part would take longer than reading it."""
    return len(excerpt.file.new_text) <= SMALL_CHARACTERS and len(excerpt.lines) <= _SMALL_LINES


def _words_about(path: str, sentence: str) -> frozenset[str]:
    """The sentence's words without the file's own name, since `cart.py` does not name the class `Cart`."""
    return words_in(sentence.replace(path, " ").replace(path.rpartition("/")[2], " "))


def _rows_to_show(excerpt: FileExcerpt, place: Place, sentence: str, room: int, wide: bool) -> set[int]:
    rows = place.rows(excerpt)
    all_rows = range(len(excerpt.lines))
    if is_small(excerpt) and _size(excerpt, all_rows) <= room:
        rows = all_rows
    kind = next((each.kind for each in excerpt.definitions if span(each) == rows), "")
    if kind == "value" and not place.exact:
        rows = _with_neighbouring_values(excerpt, rows)
    window = room if wide else min(room, WINDOW_CHARACTERS)
    size = _size(excerpt, set(rows) - excerpt.shown)
    if size <= window or (kind == "function" and size <= room):
        return set(rows)
    return _best_passages(excerpt, rows, sentence, window)


def _size(excerpt: FileExcerpt, rows: Iterable[int]) -> int:
    return sum(len(excerpt.lines[row]) + 1 for row in rows)


def _with_neighbouring_values(excerpt: FileExcerpt, rows: range) -> range:
    """A value's rows with the constants or fields around it, since a new one needs its place among them."""
    found = leaves(excerpt.definitions)
    spans = [span(each) for each in found]
    if rows not in spans:
        return rows
    index = spans.index(rows)
    above, below = list(reversed(found[:index])), found[index + 1 :]
    for side in (above, below):
        for each in takewhile(lambda each: each.kind == "value", side[:_NEIGHBOURS]):
            wider = range(min(rows.start, span(each).start), max(rows.stop, span(each).stop))
            if _size(excerpt, wider) <= WINDOW_CHARACTERS // 2:
                rows = wider
    return rows


def _best_passages(excerpt: FileExcerpt, rows: range, sentence: str, room: int) -> set[int]:
    """The rows of the passages that share the rarest words with the sentence."""
    scores = _score_passages(excerpt, list(_passages(excerpt, rows)), sentence)
    best_score = max((score for score, _ in scores), default=0)
    chosen: set[int] = set()
    for score, passage in sorted(scores, key=lambda pair: -pair[0]):
        more = set(passage) - chosen
        size = _size(excerpt, more)
        is_worth_its_room = room > WINDOW_CHARACTERS or 4 * score >= best_score
        if size <= room and is_worth_its_room:
            chosen |= more
            room -= size
    return chosen


def _score_passages(excerpt: FileExcerpt, passages: list[range], sentence: str) -> list[tuple[float, range]]:
    """A passage scores for each word of the sentence that it has. The fewer passages have a word, the more it gives."""
    wanted = _stems(sentence)
    shared = [wanted & _stems("\n".join(excerpt.lines[each.start : each.stop])) for each in passages]
    counts: Counter[str] = Counter()
    for stems in shared:
        counts.update(stems)
    scores: list[tuple[float, range]] = []
    for passage, stems in zip(passages, shared, strict=True):
        score = sum(math.log(len(passages) / counts[stem]) ** 2 for stem in sorted(stems))
        scores.append((score, passage))
    return scores


def _passages(excerpt: FileExcerpt, rows: range) -> Iterator[range]:
    """The members that are short enough to show, and paragraphs of the other lines, with a little around them."""
    member_at = {}
    for each in leaves(excerpt.definitions):
        is_block = each.kind == "function" or len(span(each)) > 1
        if is_block and each.end_line <= rows.stop and _size(excerpt, span(each)) <= WINDOW_CHARACTERS:
            member_at[span(each).start] = span(each)
    start = rows.start
    while start < rows.stop:
        if start in member_at:
            yield member_at[start]
            start = member_at[start].stop
            continue
        end = start + 1
        limit = min(start + _PASSAGE_LINES, rows.stop)
        while end < limit and end not in member_at and excerpt.lines[end - 1].strip():
            end += 1
        touches_member = start - 1 in member_at or end in member_at
        around = 0 if touches_member else _CONTEXT_LINES
        if excerpt.lines[start].strip():
            yield range(max(start - around, rows.start), min(end + around, rows.stop))
        start = end


def _stems(text: str) -> set[str]:
    return {term.removesuffix("s")[:_STEM_LETTERS] for term in terms(text).split()}


def _frame(excerpt: FileExcerpt, rows: frozenset[int]) -> frozenset[int]:
    """The rows, the first line and the brackets of whatever holds them, and the blank lines between all those."""
    lines = excerpt.lines
    framed = set(rows)
    for each in excerpt.definitions:
        own = own_rows(each)
        if rows.isdisjoint(own):
            continue
        framed.add(own[0])
        if len(own) > 1:
            framed.update(row for row in (own[1], own[-1]) if _BRACKET.fullmatch(lines[row]))
    for row in sorted(framed):
        end = row + 1
        while end < len(lines) and end not in framed and not lines[end].strip():
            end += 1
        if end in framed:
            framed.update(range(row, end))
    return frozenset(framed)
