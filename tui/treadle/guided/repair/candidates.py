"""Asking the model for one candidate repair after another, and what makes a candidate unfit to try."""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncGenerator, Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from treadle.agent.turn import Turn
from treadle.changes.edit import FileEdit
from treadle.code.definitions import parts
from treadle.code.places import is_test_module
from treadle.events import Verdict
from treadle.guided.briefing import Briefing
from treadle.guided.excerpts import Place, show
from treadle.guided.merge.excerpt import FileExcerpt
from treadle.guided.repair.guessing import guessed_lines
from treadle.guided.repair.suspects import ASSERTION, Evidence, Inquiry, Suspect
from treadle.guided.rewrite import rewrite
from treadle.guided.wording import tag
from treadle.quoting import clipped, fenced
from treadle.shell.output import closing_line, telling_lines

TELLING_LINES = 7
TEST_LINES = 20
MAX_TEST_CHARACTERS = 1200
TEMPERATURE = 1
# These tries at a function hide its body, since a small model tends to copy a bug that it can see.
BY_LINE, BY_LINE_LINES = (1, 4, 7), 80
AFRESH, AFRESH_LINES = (2, 3, 5), 30

_OPENING = re.compile(r'''(?s)(.*?[:{][ \t]*\n)(\s*r?""".*?"""[ \t]*\n)?(\s*[a-zA-Z_]*)''')
_LOCAL_VALUE = re.compile(r"(?m)^_+ \S.* _+\n\n((?:\w+ = .*\n){1,4})")


@dataclass
class Candidates:
    """Repairs for one failure, each on top of the `staged` edits."""

    turn: Turn
    staged: dict[str, FileEdit]
    output: str
    inquiry: Inquiry
    evidence: Evidence
    asked: Counter[Suspect] = field(default_factory=Counter)

    @classmethod
    async def of(
        cls, turn: Turn, staged: Mapping[str, FileEdit], failure: Verdict, blamed: Collection[str]
    ) -> "Candidates":
        inquiry = Inquiry(turn.door, turn.project.index, staged, blamed)
        evidence = await asyncio.to_thread(inquiry.evidence, failure.command, failure.output, turn.prompt)
        return cls(turn, dict(staged), failure.output, inquiry, evidence)

    @property
    def suspect(self) -> Suspect:
        """The next one. Each gets requests in proportion to the square of its evidence."""
        return max(self.evidence.suspects, key=lambda pair: pair[1] ** 2 / (1 + self.asked[pair[0]]))[0]

    async def next(self, said: list[str], many: bool) -> AsyncGenerator[FileEdit]:
        """The candidates of one try. `said` is what the user wants, and `many` allows more than one."""
        suspect, turn = self.suspect, self.turn
        attempt = self.asked[suspect]
        self.asked[suspect] += 1
        briefing = Briefing(turn, "\n\n".join([*said, self._failure()]), request_first=True)
        failing = self._line(suspect)
        place = Place(suspect.path, suspect.name, suspect.start_line, suspect.end_line)
        words, budget = failing or briefing.request, briefing.budget
        excerpts = await asyncio.to_thread(show, turn.door, [place], words, budget, staged=self.staged)
        target, function = excerpts[0], _function(excerpts[0], suspect)
        # Without trials a candidate is written to the disk, and the next one must not start from it.
        self.staged.setdefault(suspect.path, target.file)
        body = function.body if function else range(0)
        blind = replace(briefing, excerpts=[replace(target, shown=target.shown.difference(body))])
        anew = f"Write all of {_called(suspect)}, so that the test passes, in one code block."
        if function and many and briefing.continues and attempt in BY_LINE and len(body) <= BY_LINE_LINES:
            temperature = TEMPERATURE * (attempt > BY_LINE[0])
            async for edit in guessed_lines(blind, target, function.signature, body, anew, temperature):
                if not weakens_a_test(target.file, edit):
                    yield edit
            return
        if function and attempt in AFRESH and len(body) <= AFRESH_LINES:
            opening = function.signature + function.first_word
            found = await rewrite(blind, target, 0, TEMPERATURE * (attempt > AFRESH[0]), anew, opening)
        else:
            question, opening = _correction(suspect, function, failing, explained=attempt % 3 == 2)
            briefing = replace(briefing, excerpts=excerpts)
            found = await rewrite(briefing, target, attempt, TEMPERATURE * bool(attempt), question, opening)
        if found.edit and not weakens_a_test(target.file, found.edit):
            yield found.edit

    def _line(self, suspect: Suspect) -> str:
        line = self.evidence.lines.get(suspect)
        return self.inquiry.lines(suspect.path)[line - 1].strip() if line else ""

    def _failure(self) -> str:
        told = []
        if self.evidence.test:
            test, line = self.evidence.test
            last = test.end_line if test.end_line - test.start_line < TEST_LINES else line
            text = "".join(self.inquiry.lines(test.path)[max(test.start_line - 1, last - TEST_LINES) : last])
            told.append(f"This test is right, and fails:\n{fenced(clipped(text, MAX_TEST_CHARACTERS), tag(test.path))}")
        values = _LOCAL_VALUE.search(self.output)
        lines = [clipped(line, 200) for line in values[1].splitlines()] if values else []
        telling = telling_lines(self.output, TELLING_LINES)
        # Where pytest marks the lines that explain a failure, its other lines only repeat them.
        marked = [line[1:].strip() for line in telling if line.startswith("E  ")]
        lines += marked or [line for line in telling if line != closing_line(self.output)] or telling
        told.append("The failure:\n" + fenced("\n".join(lines)))
        return "\n".join(told)


class _Function(NamedTuple):
    signature: str
    documented: bool
    first_word: str
    """Of the body, with its indentation."""
    body: range


def _function(excerpt: FileExcerpt, suspect: Suspect) -> _Function | None:
    """The parts of a suspect that is a function, and is shown whole."""
    for each in excerpt.definitions:
        rows = range(each.head_line - 1, each.end_line)
        whole = each.kind == "function" and each.end_line == suspect.end_line and excerpt.shows(each)
        if whole and (found := _OPENING.match("\n".join(excerpt.lines[rows.start : rows.stop]))):
            return _Function(found[1], bool(found[2]), found[3], rows[found[0].count("\n", 0, found.start(3)) :])
    return None


def _called(suspect: Suspect) -> str:
    return f"`{suspect.name.rpartition('.')[2]}`" if suspect.kind != "block" else f"this code of {suspect.path}"


def _correction(suspect: Suspect, function: _Function | None, failing: str, explained: bool) -> tuple[str, str]:
    """The question for a model that sees the bug, and the start of its answer."""
    question = f"The failure happens at: {clipped(failing, 200)}\n" * bool(failing)
    question += f"The bug is in {_called(suspect)}. "
    question += "First say in one sentence which line is wrong, and why. " * explained
    what = "lines" if suspect.kind == "block" else _called(suspect)
    question += f"Reply with the corrected {what} in one code block."
    if explained or not function:
        return question, ""
    # A docstring is passed over, since the model would copy it and the merge keeps it anyway.
    if function.documented:
        return question, function.signature + function.first_word
    # The first word alone keeps the answer to this function, and leaves its signature open to change.
    return question, re.split(r"(?<=\S)[\s(]", function.signature, maxsplit=1)[0]


def weakens_a_test(before: FileEdit, after: FileEdit) -> bool:
    """Test files are never rewritten. This guards what stands in source files: test modules, doctests, assertions."""

    def checks(edit: FileEdit) -> Counter[str]:
        lines = [line.strip() for line in edit.new_lines]
        kept = [line for line in lines if ASSERTION.search(line)]
        kept += [result for line, result in pairwise(lines) if line.startswith(">>>")]
        for part in parts(edit.path, edit.new_text):
            if is_test_module(edit.path, part.name):
                kept.append("".join(lines[part.start_line - 1 : part.end_line]))
        return Counter(kept)

    return bool(checks(before) - checks(after))
