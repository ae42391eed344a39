"""Whether a prompt is for a repair. Evidence comes first, and no single answer of the model's can lose one.

A quoted command that only runs tests is offered before the model is asked anything. The turn is then a repair unless
two differently worded questions both say that it is not. Any other command may be quoted only for its text, and could
do harm, so it is offered only once one of those questions says that it is to be repaired.
"""

from dataclasses import replace

from treadle.agent.turn import Turn
from treadle.events import Route, Routed
from treadle.guided import wording
from treadle.guided.briefing import Briefing
from treadle.guided.repair.candidates import failure_lines
from treadle.guided.repair.command import Offered, offer
from treadle.project.runners import only_runs_tests
from treadle.quoting import fenced


async def offer_quoted_tests(turn: Turn, command: str) -> Offered | None:
    is_harmless = command == turn.project.checks.command or only_runs_tests(command)
    if command and command in turn.prompt and is_harmless:
        return await offer(turn, command)
    return None


async def asks_to_fix(briefing: Briefing, command: str, kind: str) -> bool:
    """Whether a command that has not run is worth offering. `kind` is the answer to the first question."""
    if kind == "repair":
        return True
    if not command or command not in briefing.turn.prompt:
        return False
    # The first option is taken if the answer cannot be read, and that must not run a command.
    options = [_other_purpose(kind), wording.FIX_COMMAND]
    return await briefing.choose(wording.one_of(options), options) == wording.FIX_COMMAND


async def is_for_repair(briefing: Briefing, offered: Offered, kind: str) -> bool:
    """Once the command has been offered: a second question is asked, unless `kind` and the result agree on a repair."""
    has_passed = offered.verdict is not None and offered.verdict.passed
    if kind == "repair" and not has_passed:
        return True
    options = [wording.FIX_TESTS, _other_purpose(kind)]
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
    has_failed = offered is not None and offered.verdict is not None and not offered.verdict.passed
    instead: Route = "answer" if route == "change" else "change"
    if has_failed:
        instead = "answer" if route == "repair" else "repair"
    turn.emit(Routed(route, instead, turn.typed))


def _other_purpose(kind: str) -> str:
    if kind == "question":
        return wording.ONLY_ANSWER
    return wording.OTHER_EDIT
