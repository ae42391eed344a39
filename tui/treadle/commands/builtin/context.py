"""`/context`."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User

if TYPE_CHECKING:
    from treadle.agent.agent import Agent


async def run(agent: "Agent", argument: str, user: User) -> None:
    for notice in await agent.prepare():
        await user.say(notice.text)
    await user.say(agent.describe_window())


COMMAND = Command("context", "show what fills the window", run, needs_idle=True)
