"""`/approve`."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User, one_of
from treadle.config.settings import ASKING_ABOUT_EDITS

if TYPE_CHECKING:
    from treadle.agent.agent import Agent

_LEVELS = {
    "none": "Every edit and command waits for you.",
    "reads": "Edits and commands wait for you, except for commands that only read, where the sandbox works.",
    "edits": "Edits go through unasked. /approve takes that back.",
    "sandboxed": "Edits go through, and commands run unasked inside the sandbox. /approve takes that back.",
}


async def run(agent: "Agent", typed: str, user: User) -> None:
    if typed:
        level = one_of(typed, _LEVELS)
    elif agent.overview().approve in ASKING_ABOUT_EDITS:
        level = "edits"
    elif agent.config.approve == "none":
        level = "none"
    else:
        level = "reads"
    await agent.set_approve(level)
    await user.say(_LEVELS[level])


COMMAND = Command("approve", "what goes through unasked", run, hint=f"[{'|'.join(_LEVELS)}]", is_transient=True)
