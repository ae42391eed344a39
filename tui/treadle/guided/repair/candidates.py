"""Asking the model for one candidate repair after another, and what makes a candidate unfit to try.

The tries at one suspect follow `SCHEDULE`. A small model tends to copy a bug that it can see, so some tactics hide the
function's body. Where such a tactic does not suit the suspect or the server, the try asks for a correction instead.
"""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncGenerator, Collection
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

from treadle.agent.turn import Turn
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.code.definitions import parts
from treadle.code.places import is_test_module
from treadle.events import Verdict
from treadle.guided.attempts import Attempt
from treadle.guided.briefing import Briefing
from treadle.guided.excerpts import Place, show
from treadle.guided.merge.excerpt import FileExcerpt
from treadle.guided.repair.guessing import guess_lines
from treadle.guided.rewrite import rewrite
from treadle.guided.wording import tag
from treadle.project.evidence.failure import ASSERTION
from treadle.project.evidence.findings import investigate
from treadle.project.evidence.sources import Part
from treadle.project.evidence.suspects import Evidence
from treadle.quoting import clipped, fenced
from treadle.shell.output import closing_line, telling_lines

TELLING_LINES = 7
TEST_LINES = 20
MAX_TEST_CHARACTERS = 1200
MAX_LINE_CHARACTERS = 200
BY_LINE_LINES = 80
AFRESH_LINES = 30

_OPENING = re.compile(r'''(?s)(.*?[:{][ \t]*\n)(\s*r?""".*?"""[ \t]*\n)?(\s*[a-zA-Z_]*)''')
_LOCAL_VALUES = re.compile(r"(?m)^_+ \S.* _+\n\n((?:\w+ = .*\n){1,4})")


@dataclass(frozen=True, slots=True)
class Tactic:
    way: Literal["correct", "by line", "afresh"]
    """The model corrects the code that it sees, guesses each line of a hidden body, or writes that body anew."""
    temperature: float = 1
    explained: bool = False
    """Whether a request for a correction has the model first say what is wrong."""


SCHEDULE = (
    Tactic("correct", temperature=0),
    Tactic("by line", temperature=0),
    Tactic("afresh", temperature=0, explained=True),
    Tactic("afresh"),
    Tactic("by line"),
    Tactic("afresh", explained=True),
    Tactic("correct"),
    Tactic("by line"),
    Tactic("correct", explained=True),
    Tactic("correct"),
    Tactic("correct"),
    Tactic("correct", explained=True),
)


@dataclass(frozen=True, slots=True)
class _Function:
    """The parts of a suspect that is a function."""

    signature: str
    documented: bool
    first_word: str
    """Of the body, with its indentation."""
    body: range


@dataclass
class Candidates:
    """Repairs for one failure, each on top of the `staged` edits."""

    turn: Turn
    staged: dict[str, FileEdit]
    output: str
    evidence: Evidence
    asked: Counter[Part] = field(default_factory=Counter)

    @classmethod
    async def gather(cls, turn: Turn, staged: ChangeSet, failure: Verdict, blamed: Collection[str]) -> "Candidates":
        evidence = await investigate(turn.project, failure.command, failure.output, staged, blamed, turn.prompt)
        return cls(turn, {edit.path: edit for edit in staged}, failure.output, evidence)

    @property
    def suspect(self) -> Part:
        """The one to try next. Each gets tries in proportion to the square of its weight."""
        weights = self.evidence.suspects
        return max(weights, key=lambda each: weights[each] ** 2 / (1 + self.asked[each]))

    async def ask(self, said: list[str], many: bool) -> AsyncGenerator[FileEdit]:
        """The candidates of one try. `said` is what the user wants, and `many` allows more than one."""
        suspect = self.suspect
        attempt = self.asked[suspect]
        self.asked[suspect] += 1
        briefing = await self._brief(suspect, said)
        target = briefing.excerpts[0]
        # Without trials a candidate is written to the disk, and the next one must not start from it.
        self.staged.setdefault(suspect.path, target.file)
        function = _function(target, suspect)
        tactic = _tactic(attempt, function, can_guess_lines=many and briefing.continues)
        if function is None or tactic.way == "correct":
            question = _correction_question(suspect, self._failing_line(suspect), tactic.explained)
            opening = _correction_opening(function, tactic.explained)
            numbered = Attempt(attempt + 1, temperature=tactic.temperature, starts_answer=not tactic.explained)
            found = await rewrite(briefing, target, numbered, question, opening)
        else:
            blind = replace(briefing, excerpts=[replace(target, shown=target.shown.difference(function.body))])
            question = f"Write all of {_called(suspect)}, so that the test passes, in one code block."
            if tactic.way == "by line":
                guesses = guess_lines(blind, target, function.signature, function.body, question, tactic.temperature)
                async for edit in guesses:
                    if not weakens_a_test(target.file, edit):
                        yield edit
                return
            opening = function.signature + function.first_word
            found = await rewrite(blind, target, Attempt(1, temperature=tactic.temperature), question, opening)
        if found.edit and not weakens_a_test(target.file, found.edit):
            yield found.edit

    async def _brief(self, suspect: Part, said: list[str]) -> Briefing:
        """The user's words, the failure and the suspect's code."""
        request = "\n\n".join([*said, self._describe_failure()])
        briefing = Briefing(self.turn, request, request_first=True)
        place = Place(suspect.path, suspect.name, suspect.start_line, suspect.end_line)
        words = self._failing_line(suspect) or request
        excerpts = await asyncio.to_thread(show, self.turn.door, [place], words, briefing.budget, staged=self.staged)
        return replace(briefing, excerpts=excerpts)

    def _failing_line(self, suspect: Part) -> str:
        """The line of the suspect that the failure points at, if there is one."""
        line = self.evidence.lines.get(suspect)
        if not line:
            return ""
        return self.evidence.sources.lines(suspect.path)[line - 1].strip()

    def _describe_failure(self) -> str:
        failure = "The failure:\n" + fenced("\n".join(failure_lines(self.output)))
        if not self.evidence.test:
            return failure
        test, failing_line = self.evidence.test
        last = test.end_line
        if test.end_line - test.start_line >= TEST_LINES:
            last = failing_line
        first = max(test.start_line - 1, last - TEST_LINES)
        text = clipped("".join(self.evidence.sources.lines(test.path)[first:last]), MAX_TEST_CHARACTERS)
        return f"This test is right, and fails:\n{fenced(text, tag(test.path))}\n{failure}"


def failure_lines(output: str) -> list[str]:
    """The arguments of the failing test, where pytest prints them, and the lines that say what went wrong."""
    lines = []
    if values := _LOCAL_VALUES.search(output):
        lines = [clipped(line, MAX_LINE_CHARACTERS) for line in values[1].splitlines()]
    telling = telling_lines(output, TELLING_LINES)
    # Where pytest marks the lines that explain a failure, its other lines only repeat them.
    marked = [line[1:].strip() for line in telling if line.startswith("E  ")]
    without_tally = [line for line in telling if line != closing_line(output)]
    return lines + (marked or without_tally or list(telling))


def _tactic(attempt: int, function: _Function | None, can_guess_lines: bool) -> Tactic:
    """What the schedule says for this try at a suspect, or a correction where that cannot be done."""
    tactic = SCHEDULE[attempt % len(SCHEDULE)]
    if tactic.way == "correct":
        return tactic
    if function and tactic.way == "by line" and can_guess_lines and len(function.body) <= BY_LINE_LINES:
        return tactic
    if function and tactic.way == "afresh" and len(function.body) <= AFRESH_LINES:
        return tactic
    return Tactic("correct", explained=tactic.explained)


def _function(excerpt: FileExcerpt, suspect: Part) -> _Function | None:
    """None unless the suspect is a function, and is shown whole."""
    for each in excerpt.definitions:
        if each.kind != "function" or each.end_line != suspect.end_line or not excerpt.shows(each):
            continue
        text = "\n".join(excerpt.lines[each.head_line - 1 : each.end_line])
        if found := _OPENING.match(text):
            signature, docstring, first_word = found.groups()
            body_start = each.head_line - 1 + text.count("\n", 0, found.start(3))
            return _Function(signature, bool(docstring), first_word, range(body_start, each.end_line))
    return None


def _called(suspect: Part) -> str:
    if suspect.kind == "block":
        return f"this code of {suspect.path}"
    return f"`{suspect.own_name}`"


def _correction_question(suspect: Part, failing_line: str, explained: bool) -> str:
    """The question for a model that sees the bug."""
    question = ""
    if failing_line:
        question += f"The failure happens at: {clipped(failing_line, MAX_LINE_CHARACTERS)}\n"
    question += f"The bug is in {_called(suspect)}. "
    if explained:
        question += "First say in one sentence which line is wrong, and why. "
    what = "lines" if suspect.kind == "block" else _called(suspect)
    return f"{question}Reply with the corrected {what} in one code block."


def _correction_opening(function: _Function | None, explained: bool) -> str:
    """The start of the answer, which is written for the model."""
    if explained or not function:
        return ""
    # A docstring is passed over, since the model would copy it and the merge keeps it anyway.
    if function.documented:
        return function.signature + function.first_word
    # The first word alone keeps the answer to this function, and leaves its signature open to change.
    return re.split(r"(?<=\S)[\s(]", function.signature, maxsplit=1)[0]


def weakens_a_test(before: FileEdit, after: FileEdit) -> bool:
    """Test files are never rewritten. This guards what stands in source files: test modules, doctests, assertions."""
    return bool(_checks_in(before) - _checks_in(after))


def _checks_in(edit: FileEdit) -> Counter[str]:
    lines = [line.strip() for line in edit.new_lines]
    checks = [line for line in lines if ASSERTION.search(line)]
    checks += [result for line, result in pairwise(lines) if line.startswith(">>>")]
    for part in parts(edit.path, edit.new_text):
        if is_test_module(edit.path, part.name):
            checks.append("".join(lines[part.start_line - 1 : part.end_line]))
    return Counter(checks)
