"""Repairing a command that fails. The candidates are tested in trials, and the user reviews only the best."""

import re

from treadle.agent.turn import Turn
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.errors import Refusal
from treadle.events import Activity, Finished, Notice, Verdict
from treadle.guided.repair.command import Offered
from treadle.guided.repair.in_place import repair_in_place, require_written
from treadle.guided.repair.search import QUICK_SECONDS, REQUESTS, Outcome, Search, Trials
from treadle.shell.output import closing_line

_VARIES_BETWEEN_RUNS = re.compile(r"\d+\.\d+|0x\w+|\d+ ?m?s\b|, \d+ warnings?")


async def repair(turn: Turn, offered: Offered) -> Finished:
    failure = offered.verdict
    if failure is None:
        raise Refusal(f"`{offered.command}` was not run, so there is no failure to go by.")
    if not offered.started:
        raise Refusal(f"`{offered.command}` could not start. Give the command that runs the tests, in backticks.")
    if failure.passed:
        return Finished("unchanged", f"Nothing was changed. `{failure.command}` passes already.")
    turn.emit(Activity("Finding the code"))
    if trial := await _reproduce(turn, failure):
        return await _repair_in_trials(turn, trial)
    cause = await turn.project.checks.unavailable()
    cause = cause or "The command goes otherwise in the sandbox, so trials would not tell."
    turn.emit(Notice(f"{cause} Each candidate is proposed and then tested instead.", "warning"))
    return await repair_in_place(turn, failure)


async def _reproduce(turn: Turn, failure: Verdict) -> Verdict | None:
    """The same failure in a trial. A quick command is watched meanwhile, which spares it a run for coverage."""
    trials = Trials(turn, failure)
    if failure.seconds <= QUICK_SECONDS:
        trial = await trials.test(ChangeSet(), watch_all=True)
        if trial is None or _fail_alike(trial, failure):
            return trial
        # Being watched may be what made the difference.
        turn.project.checks.forget()
    trial = await trials.test(ChangeSet())
    if trial and _fail_alike(trial, failure):
        return trial
    return None


async def _repair_in_trials(turn: Turn, failure: Verdict) -> Finished:
    """A user who rejects the repair and says why starts another search."""
    start = Outcome(ChangeSet(), failure)
    search = Search(turn, start, Trials(turn, failure).test, REQUESTS, [turn.prompt])
    while True:
        best = await search.run()
        if best is None:
            raise search.nothing_found()
        changes = best.changes
        note = ""
        if not best.verdict.passed:
            note = f"No candidate passed `{failure.command}`. This is the best of {len(search.tried)}, and is untested."
            if best.standing <= start.standing:
                changes = ChangeSet(tuple(_untick(edit) for edit in changes))
        reviewed = await turn.propose(changes, note, check=failure.command)
        if reviewed.applied or not reviewed.reason:
            break
        search.said.append(reviewed.reason)
    if best.verdict.passed:
        require_written(reviewed)
        return Finished("done")
    return search.failed_ending(changed=bool(reviewed.applied))


def _fail_alike(trial: Verdict, failure: Verdict) -> bool:
    """Whether the trial fails with the same closing line, but for times and addresses."""
    if trial.passed:
        return False
    in_trial = _VARIES_BETWEEN_RUNS.sub("", closing_line(trial.output))
    outside = _VARIES_BETWEEN_RUNS.sub("", closing_line(failure.output))
    return in_trial == outside


def _untick(edit: FileEdit) -> FileEdit:
    for hunk in range(len(edit.hunks)):
        edit = edit.doubting(hunk, "The command does no better with this.")
    return edit
