"""Trying candidate repairs until one passes or the budget ends."""

import re
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from treadle.agent.turn import Turn
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.events import Activity, Notice, Verdict
from treadle.guided.repair.candidates import Candidates
from treadle.shell.output import closing_line, tally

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

Edits = Mapping[str, FileEdit]


@dataclass(frozen=True)
class Outcome:
    edits: Edits
    verdict: Verdict

    @property
    def changes(self) -> ChangeSet:
        return ChangeSet(tuple(edit for edit in self.edits.values() if not edit.changes_nothing))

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


@dataclass
class Search:
    turn: Turn
    start: Outcome
    """The failure, and the edits that every candidate builds on."""
    attempt: Callable[[Edits], Awaitable[Verdict | None]]
    """Runs the command with these edits. None ends the search."""
    requests: int
    said: list[str]
    harmless: bool = True
    """Whether an attempt leaves the user's files alone, so that more can be spent on making a repair small."""
    fit: Callable[[Edits], bool] = lambda edits: True
    tried: dict[str, Outcome] = field(default_factory=dict)
    asked: int = 0

    async def run(self) -> Outcome | None:
        """The smallest candidate that passes, or else the one that does best. None if there was none to try."""
        turn, base = self.turn, self.start
        began = time.monotonic()
        deadline, last = began + MAX_SECONDS, self.asked + self.requests
        candidates = await Candidates.of(turn, base.edits, base.verdict, self.start.edits)
        if not candidates.evidence.suspects:
            return None
        turn.emit(Notice(f"Looking for a repair, for at most {self.requests} tries or {MAX_SECONDS // 60} minutes."))
        first, found = self.asked, list[Outcome]()
        while self.asked < last and time.monotonic() < deadline:
            self.said += await turn.take_steering()
            self.asked += 1
            suspect = candidates.suspect
            label = f"Try {self.asked - first} of {self.requests}, in {suspect.name or suspect.path}"
            turn.emit(Activity(label))
            outcomes = await self._one_try(candidates, base, label, deadline)
            if outcomes is None:
                break
            found += outcomes
            outcome = max(outcomes, key=lambda each: each.standing, default=base)
            if outcome.verdict.passed:
                if not self.harmless or outcome.size - self.start.size <= SMALL_LINES:
                    break
                last, deadline = min(last, self.asked + SMALLER_REQUESTS), min(deadline, began + SMALLER_SECONDS)
            elif outcome.standing > base.standing:
                # If what still fails leads to other code, this mended one fault of several, and the rest builds on it.
                staged = {**candidates.staged, **outcome.edits}
                further = await Candidates.of(turn, staged, outcome.verdict, self.start.edits)
                if further.evidence.suspects and _elsewhere(further, suspect.path, suspect.name):
                    base, candidates = outcome, further
        passing = [each for each in found if each.verdict.passed]
        best = max(found, key=lambda each: (each.standing, -each.size), default=None)
        return min(passing, key=lambda each: each.size, default=best)

    async def _one_try(
        self, candidates: Candidates, base: Outcome, label: str, deadline: float
    ) -> list[Outcome] | None:
        """Tests each new candidate of one try, until one passes. None ends the search."""
        emit, failure, outcomes = self.turn.emit, self.start.verdict, list[Outcome]()
        many = self.harmless and failure.seconds <= QUICK_SECONDS
        async with aclosing(candidates.next(self.said, many)) as offered:
            async for edit in offered:
                edits = {**base.edits, edit.path: edit}
                if _key(edits) in (_key(base.edits), *self.tried) or not self.fit(edits):
                    continue
                emit(Activity(f"{label}: running {failure.command}"))
                if (verdict := await self.attempt(edits)) is None:
                    return None
                outcome = self.tried[_key(edits)] = Outcome(edits, verdict)
                outcomes.append(await self._trimmed(outcome) if verdict.passed and self.harmless else outcome)
                if verdict.passed or time.monotonic() > deadline:
                    break
                emit(Activity(f"{label}: {len(outcomes)} tested"))
        emit(Notice(f"{label}: {_result(outcomes)}"))
        return outcomes

    async def _trimmed(self, outcome: Outcome) -> Outcome:
        """Without the hunks that it passes without. Models reword what they copy."""
        trims = 0
        for path in [path for path in outcome.edits if outcome.edits[path] != self.start.edits.get(path)]:
            own = outcome.edits[path]
            own = replace(own, old=self.start.edits[path].new) if path in self.start.edits else own
            kept = set(range(len(own.hunks)))
            alone = len(outcome.edits) == max(len(self.start.edits), 1)
            for hunk in sorted(kept):
                if (trims := trims + 1) > MAX_TRIMS or (alone and len(kept) == 1):
                    break
                self.turn.emit(Activity("Leaving out what the repair does not need"))
                edits = {**outcome.edits, path: replace(outcome.edits[path], new=own.only(kept - {hunk}).new)}
                if (verdict := await self.attempt(edits)) and verdict.passed:
                    outcome, kept = Outcome(edits, verdict), kept - {hunk}
        return outcome


def _result(outcomes: list[Outcome]) -> str:
    if not outcomes:
        return "nothing new to test."
    best = max(outcomes, key=lambda each: each.standing).verdict
    which = f"the best of {len(outcomes)} candidates " * (len(outcomes) > 1)
    return f"{which}{'passes' if best.passed else 'fails'}. {closing_line(best.output)}"


def _elsewhere(candidates: Candidates, path: str, name: str) -> bool:
    return (candidates.suspect.path, candidates.suspect.name) != (path, name)


def _key(edits: Edits) -> str:
    """The same for candidates that differ only in blank lines, comments or the spaces within a line."""
    texts = (f"{path}\n{edit.new_text}" for path, edit in sorted(edits.items()) if not edit.changes_nothing)
    return re.sub(r"(?m)(?:^|[ \t])[ \t]*+(?:#|//) .*|(?<=\S)[ \t]+|^\s*\n", "", "\n".join(texts))
