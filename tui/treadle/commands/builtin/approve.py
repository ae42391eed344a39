"""`/approve`."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User, one_of

if TYPE_CHECKING:
    from treadle.agent.agent import Agent

_LEVELS = {
    "none": "Every edit and command waits for you again.",
    "edits": "Edits go through unasked. /approve takes that back.",
    "sandboxed": "Edits go through, and commands run unasked inside the sandbox. /approve takes that back.",
}


async def run(agent: "Agent", typed: str, user: User) -> None:
    if typed:
        level = one_of(typed, _LEVELS)
    elif agent.overview().approve == "none":
        level = "edits"
    else:
        level = "none"
    await agent.set_approve(level)
    await user.say(_LEVELS[level])


COMMAND = Command("approve", "what goes through unasked", run, hint=f"[{'|'.join(_LEVELS)}]", is_transient=True)
