"""Trying a guided change with the project's check before its review, and repairing it if it breaks that check."""

import asyncio
import re
from functools import partial

from treadle.changes.changeset import ChangeSet
from treadle.events import Activity, Notice, describe_untested
from treadle.guided.briefing import Briefing
from treadle.guided.repair.search import Outcome, Search, Trials
from treadle.shell.output import closing_line

REQUESTS = 4
QUICK_CHECK_SECONDS = 10
"""A check that takes longer does not hold up the review of an ordinary change."""

_WORD = re.compile(r"\w+(?:\.\d+)?")
_WORD_OR_SIGN = re.compile(rf"{_WORD.pattern}|\S")


async def repair_if_broken(briefing: Briefing, changes: ChangeSet) -> tuple[ChangeSet, str]:
    """`changes`, with a repair on top if they break the project's check, and what to tell the reviewer of that."""
    turn = briefing.turn
    checks = turn.project.checks
    if not checks.command or checks.is_slow or await checks.unavailable():
        return changes, ""
    turn.emit(Activity(f"Trying the change with {checks.command}"))
    try:
        verdict = await asyncio.wait_for(checks.trial(changes), QUICK_CHECK_SECONDS)
    except TimeoutError:
        checks.is_slow = True
        return changes, ""
    if verdict and verdict.passed and (untested := describe_untested(verdict.functions)):
        turn.emit(Notice(f"`{verdict.command}` passes, but {untested}.", "warning"))
    if verdict is None or verdict.passed or verdict.failed_before is not False:
        return changes, ""
    turn.emit(Notice(f"The change breaks `{verdict.command}`. {closing_line(verdict.output)}"))
    fit = partial(_keeps_the_change, changes, briefing.request)
    search = Search(turn, Outcome(changes, verdict), Trials(turn, verdict).test, REQUESTS, [briefing.request], fit=fit)
    best = await search.run()
    if best and best.verdict.passed:
        return best.changes, f"The first version broke `{verdict.command}`, so this one includes a repair."
    return changes, f"This breaks `{verdict.command}`, and no repair was found. A test may expect the old behaviour."


def _keeps_the_change(changes: ChangeSet, request: str, candidate: ChangeSet) -> bool:
    """The easiest way to pass is to take the change back. So the request's words that it brought in have to stay."""
    asked = set(_WORD.findall(request))
    repaired = {edit.path: edit for edit in candidate}
    for edit in changes:
        if edit.binary or edit == repaired[edit.path]:
            continue
        original = _WORD_OR_SIGN.findall(edit.old_text)
        changed = _WORD_OR_SIGN.findall(edit.new_text)
        now = _WORD_OR_SIGN.findall(repaired[edit.path].new_text)
        if now == original:
            return False
        brought_in = [word for word in asked if changed.count(word) > original.count(word)]
        if any(now.count(word) <= original.count(word) for word in brought_in):
            return False
    return True
