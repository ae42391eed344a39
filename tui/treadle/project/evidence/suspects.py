"""Which definitions may be at fault for a failure.

Four *clues* need only the output and the code: where the traceback points, what the failing test uses, which code
shares its words, and what has changed lately. A definition's weight is the sum of its clues. Where it is known what the
tests ran, that weight is multiplied by the definition's score in the spectrum, so code that the failing test never
reached drops out, and code that it alone reached comes first.
"""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass

from treadle.code.index import Index
from treadle.code.languages import is_stub
from treadle.errors import Refusal
from treadle.project.evidence.failure import Failure, Frame
from treadle.project.evidence.recent import recently_changed
from treadle.project.evidence.references import used_by
from treadle.project.evidence.sources import Part, Sources
from treadle.project.evidence.spectrum import Reach, reached_by
from treadle.shell.coverage import Coverage, CoveredTest

MAX_SUSPECTS = 6
MAX_TESTS = 3


@dataclass(frozen=True, slots=True)
class _Clues:
    """What each clue counts for."""

    pointed_at: float
    used_by_test: float
    shares_words: float
    just_changed: float
    hits: int
    """How many of the index's best hits are looked at."""


_ALONE = _Clues(pointed_at=3, used_by_test=2, shares_words=1.5, just_changed=5, hits=40)
_WITH_COVERAGE = _Clues(pointed_at=2, used_by_test=0.5, shares_words=1.5, just_changed=5, hits=400)
_ONLY_NEW = 0.6
"""Being new counts for this much of its worth where no other clue leads to the code."""
_ANY_THAT_RAN = 0.25
"""The weight that a definition has just for having run."""
_SCORE_POWER = 1.5
_BRANCHES_POWER = 0.25
_NEVER_RAN = 0.05
"""Stands for the score of a function that did not run, as a share of the best score. It may be one that should have."""
_CANNOT_BE_SEEN = 0.5
"""The same for code whose use no probe sees, such as a constant."""


@dataclass(frozen=True, slots=True)
class Evidence:
    sources: Sources
    suspects: dict[Part, float]
    """With their weights, the likeliest first."""
    test: Frame | None
    """The first test that fails, and the line at which it does."""
    lines: dict[Part, int]
    """Where the failure points into a suspect."""


@dataclass(frozen=True, slots=True)
class Inquiry:
    """Tests are read as evidence, and never suspected."""

    sources: Sources
    index: Index
    prompt: str = ""
    blamed: Collection[str] = ()
    """Those of the staged files whose edits caused the failure, as against those that mend a part of it."""

    def weigh(self, failure: Failure, coverage: Coverage) -> Evidence:
        # A test that fails only in the sandbox, or only now and then, says nothing of this failure.
        tests = [test for test in coverage.tests if not test.failed or test.title in failure.output]
        first = self._first_failing(failure, tests)
        reached = reached_by(first, tests, self.sources) if first else {}
        test = self._failing_test(failure, first)
        lines = {part: line for part, line in reversed(failure.frames) if not self.sources.is_test(part)}
        weights = self._weigh_clues(failure, test, reversed(lines), reached)
        if reached:
            weights = _with_spectrum(weights, reached, coverage)
        # A program may fail without a word about where. Then the files that the command names are all there is.
        weights = weights or self._all_of(failure.command_paths)
        running = [part for part in weights if not is_stub(part.path)]
        likeliest = heapq.nlargest(MAX_SUSPECTS, running, key=weights.__getitem__)
        return Evidence(self.sources, {part: weights[part] for part in likeliest}, test, lines)

    def _first_failing(self, failure: Failure, tests: list[CoveredTest]) -> CoveredTest | None:
        """The failing test that the output starts with, or else the first to have run."""
        failing = [test for test in tests if test.failed]
        printed = [part for part, _ in failure.tests]
        for test in failing:
            if self.sources.part_at(test.path, test.line) in printed:
                return test
        return next(iter(failing), None)

    def _failing_test(self, failure: Failure, first: CoveredTest | None) -> Frame | None:
        """The runner knows which test it ran. A traceback alone may lead to one of the test's helpers."""
        part = self.sources.part_at(first.path, first.line) if first else None
        if part:
            return part, dict(reversed(failure.tests)).get(part, part.end_line)
        functions = [(part, line) for part, line in failure.tests if part.kind == "function"]
        return next(iter(functions or failure.tests), None)

    def _weigh_clues(
        self, failure: Failure, test: Frame | None, pointed_at: Iterable[Part], reached: Collection[Part]
    ) -> dict[Part, float]:
        clues = _WITH_COVERAGE if reached else _ALONE
        test_part = test[0] if test else None
        weights: dict[Part, float] = defaultdict(float)
        for rank, part in enumerate(pointed_at):
            weights[part] += clues.pointed_at * _worth(rank)
        with suppress(Refusal):
            for part, rank in self._rank_by_words(failure, test_part, reached, clues.hits).items():
                weights[part] += clues.shares_words * _worth(rank)
            users = dict(failure.tests[:MAX_TESTS] or failure.frames[:1])
            for part, share in used_by(users, self.sources, self.index).items():
                weights[part] += clues.used_by_test * share
        new = recently_changed(self.sources, self.blamed, test_part)
        for part in new:
            share = 1 if part in weights or part in reached else _ONLY_NEW
            weights[part] += clues.just_changed * share / len(new) ** 0.5
        return dict(weights)

    def _rank_by_words(
        self, failure: Failure, test: Part | None, reached: Collection[Part], limit: int
    ) -> dict[Part, int]:
        """What shares words with the test, the failure and the prompt. Code that ran is ranked only among its like."""
        test_words = f"{test.name}\n{self.sources.text(test)}" if test else ""
        sentence = f"{test_words}\n{failure.telling}\n{self.prompt.replace(failure.command, '')}"
        reached_paths = {part.path for part in reached}
        ranks: dict[Part, int] = {}
        seen = ran = 0
        for hit in self.index.search(sentence, limit):
            is_wanted = seen < MAX_SUSPECTS or hit.path in reached_paths
            part = self.sources.part_of(hit) if is_wanted and hit.kind in ("function", "value") else None
            if part is None or self.sources.is_test(part):
                continue
            if part in reached:
                ranks.setdefault(part, ran)
                ran += 1
            elif seen < MAX_SUSPECTS:
                ranks.setdefault(part, seen)
            seen += 1
        # Where little code ran, sharing no word is only a little worse than sharing some.
        return dict.fromkeys(reached, ran) | ranks

    def _all_of(self, paths: list[str]) -> dict[Part, float]:
        weights = {}
        for path in paths:
            for part in self.sources.parts(path):
                if not self.sources.is_test(part):
                    weights[part] = 1 if part.kind == "function" else 0.5
        return weights


def _worth(rank: int) -> float:
    """1 for the first of a ranked list, a half for the third, and so on."""
    return 1 / (1 + rank / 2)


def _with_spectrum(clues: dict[Part, float], reached: dict[Part, Reach], coverage: Coverage) -> dict[Part, float]:
    weights = {}
    for part, reach in reached.items():
        clue = _ANY_THAT_RAN + clues.get(part, 0)
        weights[part] = clue * reach.score**_SCORE_POWER * reach.branches**_BRANCHES_POWER
    best_score = max(reach.score for reach in reached.values()) ** _SCORE_POWER
    for part in [part for part in clues if part not in reached]:
        is_seen = part.kind == "function" and part.path not in coverage.unwatched
        never_ran = is_seen and not part.is_among(coverage.outside_tests)
        weights[part] = clues[part] * best_score * (_NEVER_RAN if never_ran else _CANNOT_BE_SEEN)
    if len({reach.score for reach in reached.values()}) == 1:
        return weights
    # Unequal scores spread the weights widely. Their roots leave the second suspect a fair share of a repair's tries.
    return {part: weight**0.5 for part, weight in weights.items()}
