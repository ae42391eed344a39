"""`/think`."""

from typing import TYPE_CHECKING, get_args

from treadle.commands.base import Command, User, typed_or_chosen
from treadle.config.settings import Think

if TYPE_CHECKING:
    from treadle.agent.agent import Agent

_LEVELS = get_args(Think)


async def run(agent: "Agent", typed: str, user: User) -> None:
    level = await typed_or_chosen(user, "Thinking", typed, _LEVELS, agent.overview().think)
    if level:
        agent.set_think(level)
        await user.say(f"Thinking is set to {level}.")


COMMAND = Command(
    "think",
    "how much the model thinks",
    run,
    hint=f"[{'|'.join(_LEVELS)}]",
    needs_idle=True,
    is_transient=True,
    changes_request=True,
)
