"""Lining an answer up with what was shown.

Both are lists of runs, each of which is one line or one whole definition. The runs that they share are anchors, and
what lies between two anchors is a gap. In a gap, an answer that is copying the file means exactly what it says.
Anywhere else it may have skipped lines. There, a line that resembles one of the file's is taken for its new version
and becomes another anchor. The answer's other lines are added, and the file's other lines stay.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz import fuzz

from treadle.changes.indentation import indent_of
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Omission, Splice
from treadle.guided.merge.layout import SAME_MARGINS, Margins, reindent
from treadle.guided.merge.runs import Run, lines_in, removal

_ALIKE = 62
"""How similar two lines must be, in percent, to count as one line before and after a change."""
_ALIKE_IN_PLACE = 40
"""The same, where the answer has as many lines as the file has at that place."""
_FEW_LINES = 3
_MAX_COMPARISONS = 200_000
_MAX_DISTANCE = 50
_TELLING_VALUE_CHARACTERS = 5

_SETTING = re.compile(r"""\s*(?P<key>["']?[\w.-]+["']?)\s*(?:=|:\s)\s*(?P<value>.*)""")


class Anchor(NamedTuple):
    """A run of the file and a run of the answer that stand for each other, by their indexes."""

    old: int
    new: int


@dataclass(frozen=True)
class Gap:
    """What the file and the answer have between two anchors. At the edges, an anchor lies just outside the lists."""

    before: Anchor
    after: Anchor
    old: list[Run]
    new: list[Run]
    above: Run | None
    """The file's run at the anchor before. None at the start, as `below` is at the end."""
    below: Run | None


class Alignment:
    def __init__(
        self,
        excerpt: FileExcerpt,
        old: list[Run],
        new: list[Run],
        add: Callable[[list[Run], Run | None, Run | None, Margins], list[Splice]],
        sparse: bool = False,
    ) -> None:
        """`add` places new runs, given the file's runs that the answer has before and after them.

        A `sparse` answer gives only some lines of a long text, and may not mark where it skips.
        """
        self._excerpt = excerpt
        self._old = old
        self._new = new
        self._add = add
        self._sparse = sparse
        self._merged = Merged()
        self._anchors = self._shared_runs()
        self._exact_anchors = set(self._anchors)
        self._moved_rows = self._find_moved_rows()
        self._head_rows = {each.head_line - 1 for each in excerpt.definitions} - self._moved_rows
        self._margins = self._margins_at(self._anchors)

    def merge(self) -> Merged:
        edges = [Anchor(-1, -1), *self._anchors, Anchor(len(self._old), len(self._new))]
        waiting = [self._gap(before, after) for before, after in pairwise(edges)]
        while waiting:
            gap = waiting.pop()
            if self._is_copied(gap):
                self._replace(gap)
                continue
            anchor = self._likest_lines(gap) or self._shared_bracket(gap)
            if anchor is None:
                self._insert(gap)
                self._leave_out(gap)
                continue
            if not self._anchors:
                self._margins = self._margins_at([anchor])
            self._anchors.append(anchor)
            waiting += [self._gap(gap.before, anchor), self._gap(anchor, gap.after)]
        for anchor in self._anchors:
            self._update_line(anchor)
        self._merged.placed = bool(self._anchors)
        return self._merged

    def _shared_runs(self) -> list[Anchor]:
        # A skip in the file must not match a skip in the answer, so it gets a key of its own.
        old_keys = [object() if run.skip else run.key for run in self._old]
        new_keys = [run.key for run in self._new]
        anchors = []
        for old_start, new_start, size in SequenceMatcher(None, old_keys, new_keys, False).get_matching_blocks():
            anchors += [Anchor(old_start + step, new_start + step) for step in range(size)]
        return [anchor for anchor in anchors if self._old[anchor.old].distinctive]

    def _find_moved_rows(self) -> set[int]:
        """The file's lines that each side has once, but in different places."""
        old_counts = Counter(run.key for run in self._old)
        new_counts = Counter(run.key for run in self._new)
        anchored = {anchor.old for anchor in self._anchors}
        rows = set()
        for index, run in enumerate(self._old):
            is_once_on_each_side = old_counts[run.key] == new_counts[run.key] == 1
            if is_once_on_each_side and index not in anchored and run.distinctive and not run.definition:
                rows.add(run.start)
        return rows

    def _margins_at(self, anchors: list[Anchor]) -> Margins:
        """How the answer's indentation differs from the file's. One anchor that agrees shows that it does not."""
        found = [
            Margins(indent_of(self._new[new].lines[0]), indent_of(self._old[old].lines[0])) for old, new in anchors
        ]
        if not found or any(each.answer == each.file for each in found):
            return SAME_MARGINS
        return min(found)

    def _gap(self, before: Anchor, after: Anchor) -> Gap:
        old = self._old[before.old + 1 : after.old]
        new = self._new[before.new + 1 : after.new]
        return Gap(before, after, old, new, self._old_run(before), self._old_run(after))

    def _old_run(self, anchor: Anchor) -> Run | None:
        if 0 <= anchor.old < len(self._old):
            return self._old[anchor.old]
        return None

    def _is_copied(self, gap: Gap) -> bool:
        """Whether the answer is copying the file here, so that a line which it lacks is meant to go."""
        if not gap.above or not gap.below or any(run.skip for run in gap.old + gap.new):
            return False
        if any(run.rewrites for run in gap.new):
            return False
        if any(self._defines(run) and not self._is_unused_value(run) for run in gap.old):
            return False
        if self._is_changed_definition(gap.before) or self._is_changed_definition(gap.after):
            return False
        if not self._sparse and self._exact_anchors.issuperset([gap.before, gap.after]):
            return True
        lost_lines = len(_distinctive(gap.old)) - len(_distinctive(gap.new))
        if self._sparse:
            return lost_lines <= _FEW_LINES
        return lost_lines <= 0

    def _defines(self, run: Run) -> bool:
        return run.definition is not None or run.start in self._head_rows

    def _is_changed_definition(self, anchor: Anchor) -> bool:
        new = self._new[anchor.new]
        return new.definition is not None and reindent(new.lines, self._margins) != self._old[anchor.old].lines

    def _is_unused_value(self, run: Run) -> bool:
        """Whether it is a constant or field that nothing uses any more, so that leaving it out loses nothing."""
        if not run.definition or run.definition.kind != "value":
            return False
        repeated = {each.key for each in self._new} - {run.key}
        untouched = [each for each in self._old if each.definition and each.key not in repeated and each is not run]
        unshown = [line for row, line in enumerate(self._excerpt.lines) if row not in self._excerpt.shown]
        remaining = lines_in(untouched) + unshown + lines_in(self._new)
        return not any(run.definition.own_name in line for line in remaining)

    def _replace(self, gap: Gap) -> None:
        assert gap.above and gap.below
        only_blank_lines = all(run.blank for run in gap.old + gap.new)
        if only_blank_lines and (gap.below.definition or not self._excerpt.whole):
            return
        lines = reindent(lines_in(gap.new), self._margins)
        if [line.rstrip() for line in lines] != [line.rstrip() for line in lines_in(gap.old)]:
            self._merged.splices.append(Splice(gap.above.end, gap.below.start, lines))

    def _single_lines(self, gap: Gap) -> tuple[list[int], list[int]]:
        """The indexes of the gap's runs that are one line with some text: the file's, and the answer's."""
        old = [index for index in range(gap.before.old + 1, gap.after.old) if _is_single_line(self._old[index])]
        old = [index for index in old if self._old[index].start not in self._moved_rows]
        new = [index for index in range(gap.before.new + 1, gap.after.new) if _is_single_line(self._new[index])]
        return old, new

    def _likest_lines(self, gap: Gap) -> Anchor | None:
        """The line of the file and the line of the answer that are most surely versions of each other."""
        old_indexes, new_indexes = self._single_lines(gap)
        scores = {}
        for new in new_indexes[: _MAX_COMPARISONS // (len(old_indexes) + 1)]:
            for old in old_indexes:
                if self._old[old].distinctive and self._new[new].distinctive:
                    scores[Anchor(old, new)] = self._score(gap, Anchor(old, new))
        if not scores:
            return None
        best = min(scores, key=lambda anchor: (-scores[anchor], anchor))
        in_place = len(old_indexes) == len(new_indexes) and (self._exact_anchors or len(old_indexes) == 1)
        least = _ALIKE_IN_PLACE if in_place else _ALIKE
        if scores[best] < least:
            return None
        return best

    def _score(self, gap: Gap, anchor: Anchor) -> float:
        """The likeness of two lines. Of equally alike ones, those that keep their distance from an anchor win."""
        offset = anchor.old - anchor.new
        ends = [end for end in (gap.before, gap.after) if self._old_run(end)]
        distance = min((abs(offset - (end.old - end.new)) for end in ends), default=0)
        alike = _likeness(self._old[anchor.old].lines[0], self._new[anchor.new].lines[0])
        return alike - min(distance, _MAX_DISTANCE) / 100

    def _shared_bracket(self, gap: Gap) -> Anchor | None:
        """A bracket of the answer that closes nothing new, with the same bracket of the file."""
        old_indexes, new_indexes = self._single_lines(gap)
        for new in new_indexes[-1:] + new_indexes:
            bracket = self._new[new]
            if bracket.distinctive or self._closes_new_block(gap, new):
                continue
            line = reindent(bracket.lines, self._margins)[0].rstrip()
            twins = [old for old in old_indexes if self._old[old].lines[0].rstrip() == line]
            ends_both_sides = new + 1 == gap.after.new and gap.after.old - 1 in twins
            if ends_both_sides and gap.below:
                return Anchor(gap.after.old - 1, new)
            first_such = min(index for index in new_indexes if self._new[index].lines == bracket.lines)
            if twins and new == first_such:
                return Anchor(twins[0] if gap.above else twins[-1], new)
        return None

    def _closes_new_block(self, gap: Gap, index: int) -> bool:
        depth = len(indent_of(self._new[index].lines[0]))
        earlier = _distinctive(self._new[gap.before.new + 1 : index])
        return any(len(indent_of(run.lines[0])) <= depth for run in earlier if not run.definition)

    def _insert(self, gap: Gap) -> None:
        """Adds the answer's lines. Those after a mark for skipped lines go to the end of the gap."""
        mark = next((index for index, run in enumerate(gap.new) if run.skip), len(gap.new))
        self._insert_after(gap.above, gap.new[:mark], gap)
        if gap.below:
            self._insert_after(None, gap.new[mark:], gap)
        elif gap.old:
            self._insert_after(gap.old[-1], gap.new[mark:], gap)
        else:
            self._insert_after(gap.above, gap.new[mark:], gap)

    def _insert_after(self, above: Run | None, runs: list[Run], gap: Gap) -> None:
        runs = [run for run in runs if not run.skip and not run.rewrites]
        if not _distinctive(runs):
            return
        # Lines that are set apart from what is above them, and not from what is below, belong to that.
        if gap.below and gap.old and runs[0].blank and not runs[-1].blank:
            above = None
        self._merged.splices += self._add(runs, above, gap.below, self._margins)

    def _leave_out(self, gap: Gap) -> None:
        """The file's lines that the answer has elsewhere are taken out here. Its others stay, as omissions."""
        distinctive = _distinctive(gap.old)
        moved = [run for run in distinctive if run.start in self._moved_rows]
        if moved and moved == distinctive:
            first = moved[0] if gap.below else gap.old[0]
            self._merged.splices.append(Splice(first.start, moved[-1].end))
        elif moved:
            self._merged.splices += [Splice(run.start, run.end) for run in moved]
        elif not any(run.skip for run in gap.new):
            self._merged.omissions += _omissions(self._excerpt, gap.old)

    def _update_line(self, anchor: Anchor) -> None:
        """Gives an anchored line of the file the form that it has in the answer."""
        old, new = self._old[anchor.old], self._new[anchor.new]
        lines = reindent(new.lines, self._margins)
        if new.definition or lines[0].rstrip() == old.lines[0].rstrip():
            return
        doubt = ""
        if len(self._anchors) == 1 and [run.key for run in self._old].count(old.key) > 1:
            doubt = "The answer fits several places, and this is only the first."
        self._merged.splices.append(Splice(old.start, old.end, lines, doubt))


def _distinctive(runs: list[Run]) -> list[Run]:
    return [run for run in runs if run.distinctive]


def _is_single_line(run: Run) -> bool:
    return not run.skip and not run.blank and not run.definition


def _omissions(excerpt: FileExcerpt, runs: list[Run]) -> list[Omission]:
    """One omission for each definition, and one for each stretch of other lines."""
    groups: list[list[Run]] = [[]]
    for run in runs:
        if run.definition or run.skip:
            groups += [[run], []]
        elif not run.blank:
            groups[-1].append(run)
    omissions = []
    for group in filter(_distinctive, groups):
        first = group[0]
        name = first.definition.name if first.definition else first.lines[0].strip()
        omissions.append(Omission(name, removal(excerpt, first.start, group[-1].end)))
    return omissions


def _likeness(old: str, new: str) -> float:
    """How alike two lines are, in percent. Settings all look alike, so two of them must share the key or the value."""
    ratio = fuzz.ratio(old.strip(), new.strip())
    old_setting, new_setting = _SETTING.match(old), _SETTING.match(new)
    if not old_setting or not new_setting:
        return ratio
    if old_setting["key"] == new_setting["key"]:
        return 80 + ratio / 5
    value = old_setting["value"]
    if value == new_setting["value"] and len(value) > _TELLING_VALUE_CHARACTERS:
        return ratio
    return 0
