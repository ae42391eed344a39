"""Whether a prompt is for a repair. Evidence comes first, and no single answer of the model's can lose one.

A quoted command that only runs tests is offered before the model is asked anything. If it fails, the turn is a repair
unless two differently worded questions both say that it is not. Any other command is offered if either of two
questions says that it is to pass. A small model says so too readily to the second, so that answer alone never starts
a command that could do harm unasked, and it makes a repair only of a command that then fails.
"""

from dataclasses import replace

from treadle.agent.turn import Turn
from treadle.code.places import is_test
from treadle.events import Route, Routed
from treadle.guided import wording
from treadle.guided.briefing import Briefing
from treadle.guided.repair.candidates import failure_lines
from treadle.guided.repair.command import Offered, offer
from treadle.guided.subject import Subject
from treadle.project.runners import only_runs_tests
from treadle.quoting import fenced


async def offer_quoted_tests(turn: Turn, command: str) -> Offered | None:
    if command and command in turn.prompt and _is_harmless(turn, command):
        return await offer(turn, command)
    return None


async def is_worth_offering(briefing: Briefing, subject: Subject, command: str, kind: str) -> bool:
    """For a command that has not been offered yet. `kind` is the model's answer to the first question."""
    turn = briefing.turn
    if kind == "repair":
        return True
    if not command or kind not in ("change", "question"):
        return False
    named_paths = [*subject.files, *(place.path for place in subject.evident)]
    is_about_other_code = command not in turn.prompt and not all(map(is_test, named_paths))
    is_safe = _is_harmless(turn, command) or not turn.runs_unasked(command)
    if is_about_other_code or not is_safe:
        return False
    options = [wording.EXPLAIN if kind == "question" else wording.EDIT, wording.MAKE_PASS]
    return await briefing.choose(wording.one_of(options), options) == wording.MAKE_PASS


async def is_for_repair(briefing: Briefing, offered: Offered, kind: str) -> bool:
    """For quoted tests, and for any command once `kind` is "repair". Where they disagree, a second question decides."""
    if offered.has_failed and kind in ("repair", "change"):
        return True
    if offered.verdict is None and kind == "repair":
        return True
    if offered.has_passed and kind not in ("repair", "change"):
        return False
    options = [wording.FIX_TESTS, wording.OTHER_EDIT]
    if kind == "question":
        options = [wording.EXPLAIN_FAILURE, wording.FIX_TESTS]
    return await briefing.choose(wording.one_of(options), options) == wording.FIX_TESTS


def with_result(briefing: Briefing, offered: Offered | None) -> Briefing:
    """The briefing with the command's result, if it has run."""
    if offered is None or offered.verdict is None:
        return briefing
    verdict = offered.verdict
    result = f"`{verdict.command}` was run just now, and passes."
    if not verdict.passed:
        lines = fenced("\n".join(failure_lines(verdict.output)))
        result = f"`{verdict.command}` was run just now, and fails:\n{lines}"
    return replace(briefing, request=f"{briefing.request}\n\n{result}")


def announce(turn: Turn, route: Route, offered: Offered | None = None) -> None:
    """Tell the user the route. If it is the wrong one, a command that has failed makes a repair the likeliest."""
    if turn.planning:
        return
    instead: Route = "answer" if route == "change" else "change"
    if offered and offered.has_failed:
        instead = "answer" if route == "repair" else "repair"
    turn.emit(Routed(route, instead, turn.typed))


def _is_harmless(turn: Turn, command: str) -> bool:
    return command == turn.project.checks.command or only_runs_tests(command)
