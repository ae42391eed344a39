"""Lining an answer up with what was shown.

Both are lists of runs, each of which is one line or one whole definition. The runs that they share are anchors. Between
two anchors, an answer that is copying the file means exactly what it says. Anywhere else it may have skipped lines, so
its lines replace those that they resemble, the rest of them are added, and the file's other lines stay.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import pairwise

from rapidfuzz import fuzz

from treadle.changes.placeholders import stands_in
from treadle.code.definitions import Definition
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Omission, Splice, margin
from treadle.guided.merge.layout import Shift, shifted

ALIKE = 62
"""How similar two lines must be, in percent, to count as one line before and after a change."""
_ALIKE_IN_PLACE = 40
"""The same, where the answer has as many lines as the file has at that place."""
_FEW_LINES = 3
_MAX_COMPARISONS = 200_000

_PUNCTUATION = re.compile(r"\W*+(end|fi|done|esac)?\W*")
_SETTING = re.compile(r"""\s*(["']?[\w.-]+["']?)\s*(?:=|:\s)\s*(.*)""")


@dataclass(frozen=True, slots=True)
class Run:
    key: Hashable
    """Runs with equal keys are the same thing. None marks a place where lines were skipped."""
    lines: tuple[str, ...] = ()
    start: int = 0
    """For a run of the file, its first line."""
    definition: Definition | None = None

    @property
    def end(self) -> int:
        return self.start + len(self.lines)

    @property
    def blank(self) -> bool:
        return self.key == ""

    @property
    def rewrites(self) -> bool:
        """It is a definition that the file has. That is replaced where it stands, wherever the answer has it."""
        return isinstance(self.key, Definition)

    @property
    def telling(self) -> bool:
        """Blank lines and closing brackets are everywhere, so they say nothing about a place."""
        return self.key is not None and not (isinstance(self.key, str) and _PUNCTUATION.fullmatch(self.key))


def shown_runs(excerpt: FileExcerpt, numbers: Iterable[int], wholes: Iterable[Run] = ()) -> list[Run]:
    starts = {run.start: run for run in wholes}
    runs: list[Run] = []
    for number in sorted(numbers):
        if runs and number > runs[-1].end:
            runs.append(Run(None, start=runs[-1].end))
        if not runs or number >= runs[-1].end:
            line = excerpt.lines[number]
            runs.append(starts.get(number) or Run(line.strip(), (line,), number))
    return runs


def written_runs(excerpt: FileExcerpt, lines: Sequence[str], wholes: Iterable[Run] = ()) -> list[Run]:
    starts = {run.start: run for run in wholes}
    known = {excerpt.lines[number].strip() for number in excerpt.shown}
    runs: list[Run] = []
    while (row := runs[-1].end if runs else 0) < len(lines):
        text = lines[row].strip()
        skips = text and text not in known and stands_in(text)
        runs.append(starts.get(row) or Run(None if skips else text, (lines[row],), row))
    return runs


@dataclass
class Alignment:
    excerpt: FileExcerpt
    old: list[Run]
    new: list[Run]
    add: Callable[[list[Run], Run | None, Run | None, Shift], list[Splice]]
    """Places new runs, given the file's runs that the answer has before and after them."""
    sparse: bool = False
    """The answer gives only some lines of a long text, and may not mark where it skips."""

    def merged(self) -> Merged:
        self._merged = Merged()
        anchors = self._anchors()
        self._moved = self._moved_lines(anchors)
        self._heads = {each.head_line - 1 for each in self.excerpt.definitions} - self._moved
        self._shift = self._shift_of(anchors)
        self._exact = set(anchors)
        edges = [(-1, -1), *anchors, (len(self.old), len(self.new))]
        waiting = list(pairwise(edges))
        while waiting:
            before, after = waiting.pop()
            if self._is_copied(before, after):
                self._replace(before, after)
            elif pair := self._likest(before, after):
                self._shift = self._shift if anchors else self._shift_of([pair])
                anchors.append(pair)
                waiting += [(before, pair), (pair, after)]
            else:
                self._insert(before, after)
        for i, j in anchors:
            old, new = self.old[i], self.new[j]
            if not new.definition and (lines := shifted(new.lines, self._shift))[0].rstrip() != old.lines[0].rstrip():
                self._merged.splices.append(Splice(old.start, old.end, lines, self._ambiguity(anchors)))
        self._merged.placed = bool(anchors)
        return self._merged

    def _anchors(self) -> list[tuple[int, int]]:
        ours = [object() if run.key is None else run.key for run in self.old]
        blocks = SequenceMatcher(None, ours, [run.key for run in self.new], autojunk=False).get_matching_blocks()
        return [(i + step, j + step) for i, j, size in blocks for step in range(size) if self.old[i + step].telling]

    def _moved_lines(self, anchors: list[tuple[int, int]]) -> set[int]:
        """The lines that each side has once, but in different places."""
        ours, theirs = Counter(run.key for run in self.old), Counter(run.key for run in self.new)
        kept = {i for i, _ in anchors}
        once = (run for i, run in enumerate(self.old) if i not in kept and ours[run.key] == theirs[run.key] == 1)
        return {run.start for run in once if run.telling and not run.definition}

    def _shift_of(self, anchors: list[tuple[int, int]]) -> Shift:
        shifts = [(margin(self.new[j].lines[0]), margin(self.old[i].lines[0])) for i, j in anchors]
        return ("", "") if not shifts or any(theirs == ours for theirs, ours in shifts) else min(shifts)

    def _between(self, before: tuple[int, int], after: tuple[int, int]) -> tuple[list[Run], list[Run]]:
        return self.old[before[0] + 1 : after[0]], self.new[before[1] + 1 : after[1]]

    def _is_copied(self, before: tuple[int, int], after: tuple[int, int]) -> bool:
        gone, come = self._between(before, after)
        if before[0] < 0 or after[0] == len(self.old) or any(run.key is None for run in gone + come):
            return False
        if any(run.rewrites for run in come):
            return False
        if any((run.definition or run.start in self._heads) and not self._is_spare(run) for run in gone):
            return False
        ends = [(self.old[i], self.new[j]) for i, j in (before, after)]
        if any(new.definition and shifted(new.lines, self._shift) != old.lines for old, new in ends):
            return False
        sure = not self.sparse and before in self._exact and after in self._exact
        return sure or sum(run.telling for run in gone) <= sum(run.telling for run in come) + _FEW_LINES * self.sparse

    def _is_spare(self, run: Run) -> bool:
        """Whether it is a constant or field that nothing uses any more, so that leaving it out loses nothing."""
        if not run.definition or run.definition.kind != "value":
            return False
        repeated = {each.key for each in self.new}
        kept = [
            line
            for each in self.old
            if each.definition and each.key not in repeated - {run.key} and each is not run
            for line in each.lines
        ]
        unshown = [line for number, line in enumerate(self.excerpt.lines) if number not in self.excerpt.shown]
        written = [line for each in self.new for line in each.lines]
        return not any(run.definition.own_name in line for line in kept + unshown + written)

    def _replace(self, before: tuple[int, int], after: tuple[int, int]) -> None:
        gone, come = self._between(before, after)
        lines = shifted((line for run in come for line in run.lines), self._shift)
        if all(run.blank for run in gone + come) and (self.old[after[0]].definition or not self.excerpt.whole):
            return
        if [line.rstrip() for line in lines] != [line.rstrip() for run in gone for line in run.lines]:
            self._merged.splices.append(Splice(self.old[before[0]].end, self.old[after[0]].start, lines))

    def _likest(self, before: tuple[int, int], after: tuple[int, int]) -> tuple[int, int] | None:
        """The line of the file and the line of the answer that are most surely versions of each other."""
        ours = [i for i in range(before[0] + 1, after[0]) if self.old[i].key and not self.old[i].definition]
        ours = [i for i in ours if self.old[i].start not in self._moved]
        theirs = [j for j in range(before[1] + 1, after[1]) if self.new[j].key and not self.new[j].definition]

        def distance(i: int, j: int) -> int:
            from_ends = (abs(i - j - at + other) for at, other in (before, after) if 0 <= at < len(self.old))
            return min(from_ends, default=0)

        scores = [
            (likeness(self.old[i].lines[0], self.new[j].lines[0]) - min(distance(i, j), 50) / 100, -i, -j)
            for j in theirs[: _MAX_COMPARISONS // (len(ours) + 1)]
            for i in ours
            if self.old[i].telling and self.new[j].telling
        ]
        in_place = len(ours) == len(theirs) and (self._exact or len(ours) == 1)
        if scores and (best := max(scores))[0] >= (_ALIKE_IN_PLACE if in_place else ALIKE):
            return -best[1], -best[2]
        # A bracket that closes nothing new is one of the file's.
        for j in (j for j in theirs[-1:] + theirs if not self.new[j].telling):
            line = shifted(self.new[j].lines, self._shift)[0]
            opened = (run for run in self.new[before[1] + 1 : j] if run.telling and not run.definition)
            if all(len(margin(run.lines[0])) > len(margin(self.new[j].lines[0])) for run in opened):
                twins = [i for i in ours if self.old[i].lines[0].rstrip() == line.rstrip()]
                if j + 1 == after[1] and after[0] - 1 in twins and after[0] < len(self.old):
                    return after[0] - 1, j
                if twins and j == min(at for at in theirs if self.new[at].lines == self.new[j].lines):
                    return twins[-1 if before[0] < 0 else 0], j
        return None

    def _insert(self, before: tuple[int, int], after: tuple[int, int]) -> None:
        gone, come = self._between(before, after)
        above = self.old[before[0]] if before[0] >= 0 else None
        below = self.old[after[0]] if after[0] < len(self.old) else None
        marks = [at for at, run in enumerate(come) if run.key is None]
        first, last = (come[: marks[0]], come[marks[0] :]) if marks else (come, [])
        for runs, previous in ((first, above), (last, None if below else gone[-1] if gone else above)):
            runs = [run for run in runs if run.key is not None and not run.rewrites]
            if any(run.telling for run in runs):
                # Lines that are set apart from what is above them, and not from what is below, belong to that.
                clings = below and gone and runs[0].blank and not runs[-1].blank
                self._merged.splices += self.add(runs, None if clings else previous, below, self._shift)
        moved = [run for run in gone if run.telling and run.start in self._moved]
        if moved and len(moved) == sum(run.telling for run in gone):
            start = moved[0].start if below else gone[0].start
            self._merged.splices.append(Splice(start, moved[-1].end))
        elif moved:
            self._merged.splices += [Splice(run.start, run.end) for run in moved]
        elif not marks:
            self._merged.omissions += self._omissions(gone)

    def _omissions(self, gone: list[Run]) -> list[Omission]:
        """One for each definition, and one for each stretch of other lines."""
        groups: list[list[Run]] = [[]]
        for run in gone:
            if run.definition or run.key is None:
                groups += [[run], []]
            elif not run.blank:
                groups[-1].append(run)
        return [
            Omission(
                first.definition.name if first.definition else first.lines[0].strip(),
                removal(self.excerpt, first.start, group[-1].end),
            )
            for group in groups
            if any(run.telling for run in group) and (first := group[0])
        ]

    def _ambiguity(self, anchors: list[tuple[int, int]]) -> str:
        if len(anchors) == 1 and sum(run.key == self.old[anchors[0][0]].key for run in self.old) > 1:
            return "The answer fits several places, and this is only the first."
        return ""


def likeness(old: str, new: str) -> float:
    """In percent. Settings in a list look alike, so they are versions of each other only by key or by value."""
    ratio = fuzz.ratio(old.strip(), new.strip())
    if (ours := _SETTING.match(old)) and (theirs := _SETTING.match(new)):
        return 80 + ratio / 5 if ours[1] == theirs[1] else ratio * (ours[2] == theirs[2] and len(ours[2]) > 5)
    return ratio


def beside(runs: list[Run], above: Run | None, below: Run | None, shift: Shift) -> list[Splice]:
    """Puts new lines right after the run above them, or else right before the one below."""
    while runs[-1 if above else 0].blank:
        runs = runs[:-1] if above else runs[1:]
    place = above.end if above else below.start if below else 0
    return [Splice(place, place, shifted((line for run in runs for line in run.lines), shift))]


def removal(excerpt: FileExcerpt, start: int, end: int) -> Splice:
    """Takes these lines out, with the blank lines on one side if that would leave too many."""
    lines = excerpt.lines
    splice = Splice(start, end)
    followed = end < len(lines) and not lines[end].strip()
    if start and not lines[start - 1].strip() and (followed or end == len(lines) or _PUNCTUATION.fullmatch(lines[end])):
        while splice.start and not lines[splice.start - 1].strip():
            splice = replace(splice, start=splice.start - 1)
    elif not start or len(margin(lines[start - 1])) < len(margin(lines[start])):
        while splice.end < len(lines) and not lines[splice.end].strip():
            splice = replace(splice, end=splice.end + 1)
    return splice
