"""`/think`."""

from typing import TYPE_CHECKING, get_args

from treadle.commands.base import Command, User, typed_or_chosen
from treadle.config.settings import Think
from treadle.config.think_levels import think_choices

if TYPE_CHECKING:
    from treadle.agent.agent import Agent


async def run(agent: "Agent", typed: str, user: User) -> None:
    now = agent.overview()
    own_levels = now.model.think_levels if now.model else ()
    choices = think_choices(own_levels)
    if typed and not own_levels:
        choices = get_args(Think)
    level = await typed_or_chosen(user, "Thinking", typed, choices, now.think)
    if level:
        agent.set_think(level)
        await user.say(f"Thinking is set to {level}.")


COMMAND = Command(
    "think",
    "how much the model thinks",
    run,
    hint="[auto|on|off|LEVEL]",
    needs_idle=True,
    is_transient=True,
    changes_request=True,
)
