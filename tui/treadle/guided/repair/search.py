"""Trying candidate repairs until one passes or the budget ends.

A *try* is one go at one suspect. It gives one candidate or, when the model guesses line by line, several. Each distinct
candidate is tested by running the command. One that passes is trimmed to the hunks that it needs. One that only does
better becomes the base of the later tries, if what still fails leads to other code.
"""

import re
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from treadle.agent.turn import Turn
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.counting import counted
from treadle.errors import Refusal
from treadle.events import Activity, Finished, Notice, Verdict
from treadle.guided.repair.candidates import Candidates
from treadle.project.evidence.sources import Part
from treadle.shell.output import closing_line, tally

REQUESTS = 12
MAX_SECONDS = 300
SMALL_LINES = 6
"""A passing repair that adds and removes more lines than this is worth a little more searching."""
SMALLER_REQUESTS = 2
SMALLER_SECONDS = 30
MAX_TRIMS = 8
QUICK_SECONDS = 15
"""A command that takes longer is run for only one candidate of each try."""
_ALL_FAILED = 10**9
"""Stands for the failures of a run with no counts, whose tests did not get as far as running."""
_COMMENTS_AND_SPACING = re.compile(r"(?m)(?:^|[ \t])[ \t]*+(?:#|//) .*|(?<=\S)[ \t]+|^\s*\n")


@dataclass(frozen=True)
class Outcome:
    """A candidate, and how the command went with it."""

    candidate: ChangeSet
    verdict: Verdict

    @property
    def changes(self) -> ChangeSet:
        return _without_idle_edits(self.candidate)

    @property
    def size(self) -> int:
        return sum(edit.added + edit.removed for edit in self.changes)

    @property
    def standing(self) -> tuple[bool, int, int]:
        """Greater is better. It goes by the runner's own counts, where it prints any."""
        counts = tally(self.verdict.output)
        if not counts.passed and not counts.failed:
            return self.verdict.passed, 0, -_ALL_FAILED
        return self.verdict.passed, counts.passed, -counts.failed


@dataclass(frozen=True)
class Trials:
    """Tests candidates for one failure in trials, which leave the user's files alone."""

    turn: Turn
    failure: Verdict

    @property
    def seconds(self) -> float:
        """A candidate may loop for ever. But one that works may take much longer than a run that ended in an error."""
        return max(60, round(3 * self.failure.seconds))

    async def test(self, candidate: ChangeSet, watch_all: bool = False) -> Verdict | None:
        changes = _without_idle_edits(candidate)
        return await self.turn.project.checks.trial(changes, self.failure.command, self.seconds, watch_all)


@dataclass
class Search:
    turn: Turn
    start: Outcome
    """The failure, and the edits that every candidate builds on."""
    test: Callable[[ChangeSet], Awaitable[Verdict | None]]
    """Runs the command with a candidate. None ends the search."""
    requests: int
    said: list[str]
    """What the user wants: the prompt, and what they have said since."""
    harmless: bool = True
    """Whether a test leaves the user's files alone, so that more can be spent on making a repair small."""
    fit: Callable[[ChangeSet], bool] = lambda candidate: True
    tried: dict[str, Outcome] = field(default_factory=dict)
    asked: int = 0

    async def run(self) -> Outcome | None:
        """The smallest candidate that passes, or else the one that does best. None if there was none to try."""
        turn, base = self.turn, self.start
        began = time.monotonic()
        candidates = await self._gather_candidates(base.candidate, base.verdict)
        if not candidates.evidence.suspects:
            return None
        turn.emit(Notice(f"Looking for a repair, for at most {self.requests} tries or {MAX_SECONDS // 60} minutes."))
        deadline = began + MAX_SECONDS
        most_tries = self.requests
        tries = 0
        found: list[Outcome] = []
        while tries < most_tries and time.monotonic() < deadline:
            self.said += await turn.take_steering()
            self.asked += 1
            tries += 1
            suspect = candidates.suspect
            label = f"Try {tries} of {self.requests}, in {suspect.name or suspect.path}"
            outcomes = await self._make_try(candidates, base, label, deadline)
            if outcomes is None:
                break
            found += outcomes
            outcome = max(outcomes, key=lambda each: each.standing, default=base)
            if outcome.verdict.passed:
                is_small = outcome.size - self.start.size <= SMALL_LINES
                if is_small or not self.harmless:
                    break
                most_tries = min(most_tries, tries + SMALLER_REQUESTS)
                deadline = min(deadline, began + SMALLER_SECONDS)
            elif outcome.standing > base.standing:
                staged = _with_edits(ChangeSet(tuple(candidates.staged.values())), *outcome.candidate)
                further = await self._gather_candidates(staged, outcome.verdict)
                if _leads_elsewhere(further, suspect):
                    base, candidates = outcome, further
        return _best_of(found)

    def nothing_found(self) -> Refusal:
        """What to tell the user when `run` had no candidate to test."""
        if self.asked:
            return Refusal(self._still_fails())
        return Refusal(
            f"The failure of `{self.start.verdict.command}` leads to no code outside the tests, and a repair never "
            "changes those. Name the function or the test to change."
        )

    def failed_ending(self, changed: bool) -> Finished:
        """The end of a turn in which no candidate passed. `changed` says whether one was written all the same."""
        if changed:
            return Finished("bad_replies", self._still_fails())
        return Finished("unchanged", self._still_fails())

    def _still_fails(self) -> str:
        return (
            f"`{self.start.verdict.command}` still fails: {self.asked} tries gave "
            f"{counted(len(self.tried), 'distinct candidate')}, and none passed. "
            "Say where you think the fault is, or try a larger model."
        )

    async def _gather_candidates(self, staged: ChangeSet, failure: Verdict) -> Candidates:
        return await Candidates.gather(self.turn, staged, failure, blamed=self.start.candidate.paths)

    async def _make_try(
        self, candidates: Candidates, base: Outcome, label: str, deadline: float
    ) -> list[Outcome] | None:
        """Tests each new candidate of one try, until one passes. None ends the search."""
        emit, failure = self.turn.emit, self.start.verdict
        emit(Activity(label))
        outcomes: list[Outcome] = []
        many = self.harmless and failure.seconds <= QUICK_SECONDS
        async with aclosing(candidates.ask(self.said, many)) as offered:
            async for edit in offered:
                candidate = _with_edits(base.candidate, edit)
                key = _key(candidate)
                is_new = key != _key(base.candidate) and key not in self.tried
                if not is_new or not self.fit(candidate):
                    continue
                emit(Activity(f"{label}: running {failure.command}"))
                verdict = await self.test(candidate)
                if verdict is None:
                    return None
                outcome = Outcome(candidate, verdict)
                self.tried[key] = outcome
                if verdict.passed and self.harmless:
                    outcome = await self._trim(outcome)
                outcomes.append(outcome)
                if verdict.passed or time.monotonic() > deadline:
                    break
                emit(Activity(f"{label}: {len(outcomes)} tested"))
        emit(Notice(f"{label}: {_describe(outcomes)}"))
        return outcomes

    async def _trim(self, outcome: Outcome) -> Outcome:
        """Leave out each hunk that the command passes without. Models reword what they copy."""
        started_with = {edit.path: edit for edit in self.start.candidate}
        repaired = [edit for edit in outcome.candidate if edit != started_with.get(edit.path)]
        needs_a_hunk = len(outcome.candidate) == max(len(started_with), 1)
        trims = 0
        for edit in repaired:
            repair = edit
            if edit.path in started_with:
                repair = replace(edit, old=started_with[edit.path].new)
            kept = set(range(len(repair.hunks)))
            for hunk in sorted(kept):
                trims += 1
                if trims > MAX_TRIMS or (needs_a_hunk and len(kept) == 1):
                    break
                self.turn.emit(Activity("Leaving out what the repair does not need"))
                smaller = _with_edits(outcome.candidate, replace(edit, new=repair.only(kept - {hunk}).new))
                verdict = await self.test(smaller)
                if verdict and verdict.passed:
                    outcome = Outcome(smaller, verdict)
                    kept.remove(hunk)
        return outcome


def _best_of(outcomes: list[Outcome]) -> Outcome | None:
    passing = [each for each in outcomes if each.verdict.passed]
    if passing:
        return min(passing, key=lambda each: each.size)
    return max(outcomes, key=lambda each: (each.standing, -each.size), default=None)


def _describe(outcomes: list[Outcome]) -> str:
    if not outcomes:
        return "nothing new to test."
    best = max(outcomes, key=lambda each: each.standing).verdict
    result = "passes" if best.passed else "fails"
    if len(outcomes) > 1:
        result = f"the best of {len(outcomes)} candidates {result}"
    return f"{result}. {closing_line(best.output)}"


def _leads_elsewhere(further: Candidates, tried: Part) -> bool:
    """Whether what still fails points at other code. Then one fault of several was mended."""
    if not further.evidence.suspects:
        return False
    return (further.suspect.path, further.suspect.name) != (tried.path, tried.name)


def _with_edits(changes: ChangeSet, *edits: FileEdit) -> ChangeSet:
    """Each of `edits` takes the place of any edit to the same file."""
    by_path = {edit.path: edit for edit in (*changes, *edits)}
    return ChangeSet(tuple(by_path.values()))


def _without_idle_edits(changes: ChangeSet) -> ChangeSet:
    return ChangeSet(tuple(edit for edit in changes if not edit.changes_nothing))


def _key(candidate: ChangeSet) -> str:
    """The same for candidates that differ only in blank lines, comments or the spaces within a line."""
    edits = sorted(_without_idle_edits(candidate), key=lambda edit: edit.path)
    text = "\n".join(f"{edit.path}\n{edit.new_text}" for edit in edits)
    return _COMMENTS_AND_SPACING.sub("", text)
