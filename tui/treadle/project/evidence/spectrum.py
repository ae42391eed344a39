"""Ranking code by which tests ran it: the more of the failing ones and the fewer of the passing ones, the likelier.

Each branch is scored by Ochiai's formula, which gives 1 for a branch that all failing tests ran and no other did. A
definition has the score of its likeliest branch.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from treadle.project.evidence.sources import Part, Sources
from treadle.shell.coverage import CoveredTest


@dataclass(frozen=True, slots=True)
class Reach:
    """How a failing test ran a definition."""

    score: float
    branches: int
    """How many of its branches ran. The more code, the more room for a fault."""


def reached_by(first: CoveredTest, tests: Sequence[CoveredTest], sources: Sources) -> dict[Part, Reach]:
    """What the `first` failing test ran, but for tests. Later failures may have other causes, and only add weight."""
    failures: Counter[tuple[str, int]] = Counter()
    runs: Counter[tuple[str, int]] = Counter()
    for test in tests:
        shared = list(_shared_lines(first, test))
        runs.update(shared)
        if test.failed:
            failures.update(shared)
    failing_tests = sum(1 for test in tests if test.failed)
    scores: dict[Part, list[float]] = {}
    for place, failed in sorted(failures.items()):
        part = sources.part_at(*place)
        if part and not sources.is_test(part):
            scores.setdefault(part, []).append(failed / math.sqrt(failing_tests * runs[place]))
    return {part: Reach(max(branches), len(branches)) for part, branches in scores.items()}


def _shared_lines(one: CoveredTest, other: CoveredTest) -> Iterator[tuple[str, int]]:
    for path, lines in other.lines.items():
        for line in lines.intersection(one.lines.get(path, ())):
            yield path, line
