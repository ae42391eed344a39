"""Differences between lists of lines: finding them, showing them, applying some, and merging two sets.

An exact diff takes time and memory for each pair of lines, which is too much for long files. So long lists are first
cut at anchors: lines that each list holds exactly once, in the same order. What lies between two anchors is diffed
exactly. If even that is long, it is diffed a few thousand lines at a time.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

# An exact diff of this many lines on each side takes a few milliseconds.
_STRETCH = 4_000

_Match = tuple[int, int, int]
"""Lines that both lists share: where they start in the old list, where in the new, and how many they are."""


@dataclass(frozen=True, slots=True)
class Hunk:
    """Old lines [old_start, old_end) become new lines [new_start, new_end)."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


@dataclass(frozen=True, slots=True)
class HunkGroup:
    """Hunks that are near each other, with the unchanged lines around them: one `@@` section of a unified diff."""

    extent: Hunk
    rows: list[str]
    """Each line after its mark: a space, `-` or `+`."""


def diff(old: Sequence[str], new: Sequence[str], anchored: bool = False) -> list[Hunk]:
    """With `anchored`, short lists are cut at anchors too, so that blank lines never pair up across a unique one."""
    # Numbers are quicker to compare than lines.
    numbers: dict[str, int] = {}
    old_numbers = [numbers.setdefault(line, len(numbers)) for line in old]
    new_numbers = [numbers.setdefault(line, len(numbers)) for line in new]
    hunks: list[Hunk] = []
    old_done = new_done = 0
    end = (len(old), len(new), 0)
    for at_old, at_new, size in chain(_matches(old_numbers, new_numbers, anchored), [end]):
        if at_old > old_done or at_new > new_done:
            hunks.append(Hunk(old_done, at_old, new_done, at_new))
        old_done, new_done = at_old + size, at_new + size
    return hunks


def _matches(old: list[int], new: list[int], anchored: bool) -> Iterator[_Match]:
    """All that both lists share, in order."""
    old_done = new_done = 0
    if anchored or len(old) * len(new) > _STRETCH**2:
        for at_old, at_new in _anchors(old, new):
            if old_done < at_old and new_done < at_new:
                yield from _exact_matches(old[old_done:at_old], new[new_done:at_new], old_done, new_done)
            yield at_old, at_new, 1
            old_done, new_done = at_old + 1, at_new + 1
    yield from _exact_matches(old[old_done:], new[new_done:], old_done, new_done)


def _anchors(old: list[int], new: list[int]) -> list[tuple[int, int]]:
    """The longest series of lines that each list holds once, and in the same order, by their place in each."""
    in_old, in_new = Counter(old), Counter(new)
    place_in_new = {line: at for at, line in enumerate(new) if in_new[line] == 1 and in_old[line] == 1}
    pairs = [(at, place_in_new[line]) for at, line in enumerate(old) if line in place_in_new]
    # Patience sorting: `lowest_ends[n]` is the lowest place at which a rising series of n + 1 pairs can end.
    lowest_ends: list[int] = []
    ranks = []
    for _, at_new in pairs:
        rank = bisect_left(lowest_ends, at_new)
        ranks.append(rank)
        lowest_ends[rank : rank + 1] = [at_new]
    series: list[tuple[int, int]] = []
    wanted_rank = len(lowest_ends) - 1
    for pair, rank in zip(reversed(pairs), reversed(ranks), strict=True):
        if rank == wanted_rank:
            series.append(pair)
            wanted_rank -= 1
    series.reverse()
    return series


def _exact_matches(old: list[int], new: list[int], old_offset: int, new_offset: int) -> Iterator[_Match]:
    """The matches in two lists without anchors, a stretch at a time. The offsets are added to their places."""
    if set(old).isdisjoint(new):
        return
    old_done = new_done = 0
    while old_done < len(old) and new_done < len(new):
        found = _longest_matching(old[old_done : old_done + _STRETCH], new[new_done : new_done + _STRETCH])
        is_last = old_done + _STRETCH >= len(old) and new_done + _STRETCH >= len(new)
        if not is_last:
            # Matches near a stretch's far edge may be accidents of the cut, so the next stretch finds them again.
            early = [match for match in found if max(match[:2]) < _STRETCH // 2]
            found = early or found[:1]
        for at_old, at_new, size in found:
            yield old_offset + old_done + at_old, new_offset + new_done + at_new, size
        if is_last:
            return
        if found:
            at_old, at_new, size = found[-1]
            old_done += at_old + size
            new_done += at_new + size
        else:
            old_done += _STRETCH
            new_done += _STRETCH


def _longest_matching(old: list[int], new: list[int]) -> list[_Match]:
    from rapidfuzz.distance import Indel

    equal = (step for step in Indel.opcodes(old, new) if step.tag == "equal")
    return [(step.src_start, step.dest_start, step.src_end - step.src_start) for step in equal]


def grouped(old: Sequence[str], new: Sequence[str], hunks: Sequence[Hunk], context: int) -> list[HunkGroup]:
    """The hunks with `context` unchanged lines on each side. Hunks whose context meets share a group."""
    groups: list[list[Hunk]] = []
    for hunk in hunks:
        if groups and hunk.old_start - groups[-1][-1].old_end <= 2 * context:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    return [_with_context(old, new, group, context) for group in groups]


def _with_context(old: Sequence[str], new: Sequence[str], hunks: list[Hunk], context: int) -> HunkGroup:
    first, last = hunks[0], hunks[-1]
    above = min(context, first.old_start)
    below = min(context, len(old) - last.old_end)
    extent = Hunk(first.old_start - above, last.old_end + below, first.new_start - above, last.new_end + below)
    rows = []
    done = extent.old_start
    for hunk in hunks:
        rows += [f" {line}" for line in old[done : hunk.old_start]]
        rows += [f"-{line}" for line in old[hunk.old_start : hunk.old_end]]
        rows += [f"+{line}" for line in new[hunk.new_start : hunk.new_end]]
        done = hunk.old_end
    rows += [f" {line}" for line in old[done : extent.old_end]]
    return HunkGroup(extent, rows)


def apply(old: Sequence[str], new: Sequence[str], hunks: Sequence[Hunk], chosen: Container[int]) -> list[str]:
    """`old` with only the hunks whose indexes are `chosen`."""
    lines: list[str] = []
    done = 0
    for index, hunk in enumerate(hunks):
        if index in chosen:
            lines += old[done : hunk.old_start]
            lines += new[hunk.new_start : hunk.new_end]
            done = hunk.old_end
    lines += old[done:]
    return lines


def merge(base: Sequence[str], ours: Sequence[str], theirs: Sequence[str]) -> list[str] | None:
    """Both sides' changes to `base`, or None if they touch the same lines differently or a change's place has moved."""
    our_hunks = diff(base, ours)
    their_hunks = diff(base, theirs)
    if ours == theirs:
        return list(ours)
    if _is_adrift(base, our_hunks, theirs, their_hunks) or _is_adrift(base, their_hunks, ours, our_hunks):
        return None
    # In a set, a change that both sides made counts once.
    changes = set()
    for side, side_hunks in ((ours, our_hunks), (theirs, their_hunks)):
        for hunk in side_hunks:
            changes.add((hunk.old_start, hunk.old_end, tuple(side[hunk.new_start : hunk.new_end])))
    lines: list[str] = []
    done = 0
    insertions = set()
    for start, end, replacement in sorted(changes):
        if start < done:
            return None
        if start == end:
            # Nothing says which of two insertions at one place comes first.
            if start in insertions:
                return None
            insertions.add(start)
        lines += base[done:start]
        lines += replacement
        done = end
    lines += base[done:]
    # A side that left the last line open cannot have the other's lines put after it.
    if not all(line.endswith("\n") for line in lines[:-1]):
        return None
    return lines


def _is_adrift(base: Sequence[str], ours: list[Hunk], theirs: Sequence[str], their_hunks: list[Hunk]) -> bool:
    """Whether the other side has moved the line that one of our changes belongs under.

    When two functions with the same body swap places, a diff sees only their first lines change, and would put a change
    to the one into the other. So a change belongs under the nearest line above it that `base` has only once.
    """
    counts = Counter(base)
    removed: set[str] = set()
    for hunk in their_hunks:
        removed.update(base[hunk.old_start : hunk.old_end])
    moved = {line for line in removed.intersection(theirs) if counts[line] == 1 and line.strip()}
    if not moved:
        return False
    landmarks = [at for at, line in enumerate(base) if counts[line] == 1 and line.strip()]
    for hunk in set(ours).difference(their_hunks):
        # A change that replaces such a line is its own landmark.
        above = bisect_left(landmarks, hunk.old_end)
        if above and base[landmarks[above - 1]] in moved:
            return True
    return False
