"""Making a failing command pass, for a model that cannot drive tools."""

import asyncio
import re
import shutil
from dataclasses import replace
from functools import partial
from weakref import WeakSet

from treadle.agent.review import Reviewed
from treadle.agent.turn import Turn
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.errors import Refusal
from treadle.events import Activity, Finished, Notice, Verdict
from treadle.guided import wording
from treadle.guided.briefing import Briefing
from treadle.guided.repair.search import Edits, Outcome, Search
from treadle.messages import ToolCall
from treadle.project.check_suggestion import suggested_check
from treadle.project.checks import Checks
from treadle.shell.output import closing_line

REQUESTS = 12
MENDING_REQUESTS = 4
QUICK_CHECK_SECONDS = 10
"""A check that takes longer does not hold up the review of an ordinary change."""

_QUOTED = re.compile(r"```(?:\w*\n)?(?:\$ )?([^\n`]+)\n?```|`(?:\$ )?([^\n`]+)`|^\$ (.+)", re.MULTILINE)
_PROGRAM = re.compile(r"(?:\w+=\S*\s+)*(\S+)")
_TEST_RUNNER = re.compile(
    r"(?:(?:\S*/)?(?:python[\d.]* -m )?(?:pytest|unittest)|(?:npm|npm run|yarn|pnpm|cargo|go|make) test|node --test)"
    r"(?: [^;&|<>$]*)?"
)
_slow: WeakSet[Checks] = WeakSet()


def repair_command(turn: Turn) -> str:
    """The command that a prompt about a failure would mean: one that it quotes, one that just failed, or the check."""
    workspace = turn.door.workspace
    usual = _just_failed(turn) or turn.project.checks.command or suggested_check(workspace) or ""
    quoted = ["".join(groups).strip() for groups in _QUOTED.findall(turn.prompt)]
    commands = []
    for text in filter(None, quoted):
        program = found[1] if (found := _PROGRAM.match(text)) else ""
        if program == "cd" or shutil.which(str(workspace.root / program) if "/" in program else program):
            commands.append(text)
    # One word alone may as well be a name in the code, such as `sort`.
    sure = [text for text in commands if " " in text or "/" in text or text in usual.split()]
    return next(iter(sure), usual or next(iter(commands), ""))


def quotes_tests(turn: Turn, command: str) -> bool:
    """Whether the prompt quotes a command that only runs tests. Any other may be quoted for no more than its text."""
    runs_tests = command == turn.project.checks.command or _TEST_RUNNER.fullmatch(command)
    return bool(command and command in turn.prompt and runs_tests)


async def repair(turn: Turn, command: str) -> Finished | None:
    """None if the command passes and the prompt asks for something else."""
    failure = await _run(turn, command, must_start=True)
    if failure is None:
        raise Refusal(f"`{command}` was not run, so there is no failure to go by.")
    if failure.passed:
        options = ["fix the failing tests", "edit the code for another purpose"]
        if await Briefing(turn, turn.prompt).choose(wording.one_of(options), options) == options[1]:
            return None
        return Finished("unchanged", f"Nothing was changed. `{failure.command}` passes already.")
    turn.emit(Activity("Finding the code"))
    trial = await turn.project.checks.trial(ChangeSet(), failure.command, _patience(failure))
    if trial and not trial.passed and _tally(trial) == _tally(failure):
        return await _in_trials(turn, trial)
    cause = (
        await turn.project.checks.unavailable()
        or "The command goes otherwise in the sandbox, so trials would not tell."
    )
    turn.emit(Notice(f"{cause} Each candidate is proposed and then tested instead.", "warning"))
    return await _in_place(turn, failure)


async def mended(briefing: Briefing, changes: ChangeSet) -> tuple[ChangeSet, str]:
    """`changes`, with a repair on top if they break the project's check, and what to tell the reviewer of that."""
    turn = briefing.turn
    if not turn.project.checks.command or turn.project.checks in _slow or await turn.project.checks.unavailable():
        return changes, ""
    turn.emit(Activity(f"Trying the change with {turn.project.checks.command}"))
    try:
        verdict = await asyncio.wait_for(turn.project.checks.trial(changes), QUICK_CHECK_SECONDS)
    except TimeoutError:
        _slow.add(turn.project.checks)
        return changes, ""
    if verdict is None or verdict.passed or verdict.failed_before is not False:
        return changes, ""
    turn.emit(Notice(f"The change breaks `{verdict.command}`. {closing_line(verdict.output)}"))
    start = Outcome({edit.path: edit for edit in changes}, verdict)
    fit = partial(_keeps, changes, briefing.request)
    best = await Search(turn, start, partial(_try, turn, verdict), MENDING_REQUESTS, [briefing.request], fit=fit).run()
    if best and best.verdict.passed:
        return best.changes, f"The first version broke `{verdict.command}`, so this one includes a repair."
    return changes, f"This breaks `{verdict.command}`, and no repair was found. A test may expect the old behaviour."


async def _in_trials(turn: Turn, failure: Verdict) -> Finished:
    start = Outcome({}, failure)
    search = Search(turn, start, partial(_try, turn, failure), REQUESTS, [turn.prompt])
    while True:
        if (best := await search.run()) is None:
            raise _nothing_found(search)
        changes, note = best.changes, ""
        if not best.verdict.passed:
            note = f"No candidate passed `{failure.command}`. This is the best of {len(search.tried)}, and is untested."
            if best.standing <= start.standing:
                changes = ChangeSet(tuple(map(_unticked, changes)))
        reviewed = await turn.propose(changes, note, check=failure.command)
        if reviewed.applied or not reviewed.reason:
            break
        search.said.append(reviewed.reason)
    if best.verdict.passed:
        _require_written(reviewed)
        return Finished("done")
    return Finished("bad_replies" if reviewed.applied else "unchanged", _still_fails(search))


async def _in_place(turn: Turn, failure: Verdict) -> Finished:
    """Without trials, each candidate takes the place of the one before, through the review."""
    written: dict[str, FileEdit] = {}
    rejected = False

    async def move_to(edits: Edits, note: str) -> Reviewed:
        undone = {path: replace(edit, new=edit.old or b"") for path, edit in written.items()}
        wanted = undone | dict(edits)
        steps = (replace(edit, old=written[path].new) if path in written else edit for path, edit in wanted.items())
        reviewed = await turn.propose(ChangeSet(tuple(steps)), note)
        written.update({path: wanted[path] for path in reviewed.applied.paths})
        return reviewed

    async def attempt(edits: Edits) -> Verdict | None:
        nonlocal rejected
        reviewed = await move_to(edits, f"A candidate. `{failure.command}` runs once it is approved.")
        _require_written(reviewed)
        if reviewed.reason:
            search.said.append(reviewed.reason)
        if not reviewed.applied:
            rejected = not reviewed.reason
            return None if rejected else replace(failure, output="It was rejected.")
        if reviewed.check and turn.project.checks.command == failure.command:
            return replace(failure, passed=reviewed.check.status == "ok", output=reviewed.check.text)
        return await _run(turn, failure.command)

    start = Outcome({}, failure)
    search = Search(turn, start, attempt, REQUESTS, [turn.prompt], harmless=False)
    best = await search.run()
    if rejected or (best and best.verdict.passed):
        return Finished("done")
    if best is None:
        if written:
            return Finished("bad_replies", f"The change is untested, since `{failure.command}` was not run.")
        raise _nothing_found(search)
    if best.standing > start.standing:
        await move_to(best.edits, f"No candidate passed `{failure.command}`. This is the best, and is untested.")
    else:
        await move_to({}, f"No candidate did better at `{failure.command}`. This puts the code back as it was.")
    changed = any(not edit.changes_nothing for edit in written.values())
    return Finished("bad_replies" if changed else "unchanged", _still_fails(search))


async def _run(turn: Turn, command: str, must_start: bool = False) -> Verdict | None:
    """Run the command through the gate. None if the user does not let it run."""
    began = asyncio.get_running_loop().time()
    result = await turn.call(ToolCall("execute_command", {"command": command}))
    if result.status == "refused":
        return None
    if result.run:
        command = result.run.command
        if must_start and not result.run.started:
            raise Refusal(f"`{command}` could not start. Give the command that runs the tests, in backticks.")
    seconds = asyncio.get_running_loop().time() - began
    output = replace(result, changed=()).text
    return Verdict(command, result.status == "ok", seconds, output=output)


async def _try(turn: Turn, failure: Verdict, edits: Edits) -> Verdict | None:
    return await turn.project.checks.trial(Outcome(edits, failure).changes, failure.command, _patience(failure))


def _patience(failure: Verdict) -> float:
    """A candidate may loop for ever. But one that works may take much longer than a run that stopped at an error."""
    return max(60, round(3 * failure.seconds))


def _tally(verdict: Verdict) -> str:
    return re.sub(r"\d+\.\d+|0x\w+|\d+ ?m?s\b|, \d+ warnings?", "", closing_line(verdict.output))


def _just_failed(turn: Turn) -> str:
    """The last command of the turn before this one, if it failed."""
    prompts = 0
    results: dict[str, str] = {}
    for message in reversed(turn.context.history()):
        results[message.call_id] = message.status
        for call in reversed(message.calls):
            if call.name == "execute_command":
                return str(call.arguments.get("command", "")) if results.get(call.id) == "failed" else ""
        if (prompts := prompts + message.is_prompt) > 1:
            break
    return ""


def _keeps(changes: ChangeSet, request: str, edits: Edits) -> bool:
    """The easiest way to pass is to take the change back. What it brought in of the request's words has to stay."""
    asked = set(re.findall(r"\w+(?:\.\d+)?", request))
    for first in (edit for edit in changes if not edit.binary and edit != edits[edit.path]):
        old, new, now = (
            re.findall(r"\w+(?:\.\d+)?|\S", text)
            for text in (first.old_text, first.new_text, edits[first.path].new_text)
        )
        if now == old or any(new.count(word) > old.count(word) >= now.count(word) for word in asked):
            return False
    return True


def _unticked(edit: FileEdit) -> FileEdit:
    for hunk in range(len(edit.hunks)):
        edit = edit.doubting(hunk, "The command does no better with this.")
    return edit


def _require_written(reviewed: Reviewed) -> None:
    if failed := [] if reviewed.applied else reviewed.paths("failed"):
        raise Refusal(reviewed.results[failed[0]].text)


def _nothing_found(search: Search) -> Refusal:
    if search.asked:
        return Refusal(_still_fails(search))
    return Refusal(
        f"The failure of `{search.start.verdict.command}` leads to no code outside the tests, and a repair never "
        "changes those. Name the function or the test to change."
    )


def _still_fails(search: Search) -> str:
    count = len(search.tried)
    return (
        f"`{search.start.verdict.command}` still fails: {search.asked} tries gave {count} distinct "
        f"candidate{'s' * (count != 1)}, and none passed. Say where you think the fault is, or try a larger model."
    )
