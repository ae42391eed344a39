"""The user's own command. The session holds it as a prompt, a call and its result, which any model can read."""

from collections.abc import Callable

from treadle.agent.turn import Turn
from treadle.changes.staging import Staging
from treadle.events import CallFinished, CallOutput, Decision, Event, Finished, Started
from treadle.messages import Message, ToolCall
from treadle.sessions.entries import Said
from treadle.tools.base import Pending, Result, Scope, Tool, describe


async def run_alone(turn: Turn, command: str) -> Finished:
    """As a turn of its own, so that what the command changes can be undone."""
    turn.session.append(Said(Message("user", turn.door.masked(f"!{command}"))))
    turn.emit(Started(turn.session.id, f"!{command}"))
    await turn.call(ToolCall(turn.tools[0].spec.name, {"command": command}))
    return Finished("done")


async def run_beside(turn: Turn, command: str, tool: Tool, emit: Callable[[Event], None]) -> Finished:
    """While `turn` goes on, which hears of it at its next step. What it changes counts as the user's own work."""

    async def agree(_: object) -> Decision:
        return Decision(True)

    call, door = ToolCall(tool.spec.name, {"command": command}), turn.door
    emit(describe(call, tool))
    staging, budget = Staging(door.workspace), turn.dialogue.budget
    scope = Scope(door.workspace, budget, lambda text: emit(CallOutput(call.id, text)), door, staging, agree)
    outcome = await tool.prepare(call.arguments, scope)
    result = await outcome.apply(Decision(True)) if isinstance(outcome, Pending) else outcome
    assert isinstance(result, Result)
    told = result.message(call, door.masked(result.text))
    turn.tell_later(
        Message("user", door.masked(f"!{command}"), steering=True),
        Message("assistant", calls=(call,)),
        told,
    )
    emit(CallFinished.of(told))
    return Finished("done")
