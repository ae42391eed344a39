"""`/model`."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User

if TYPE_CHECKING:
    from treadle.agent.agent import Agent


async def run(agent: "Agent", name: str, user: User) -> None:
    if name:
        await agent.switch_model(name)
        await user.say(_in_use(agent))
        return
    await agent.connect()
    names = sorted(model.name for model in await agent.models() if model.chat)
    await user.say(f"{_in_use(agent)} The server has: {', '.join(names)}.")


def _in_use(agent: "Agent") -> str:
    overview = agent.overview()
    assert overview.model, "the agent has connected"
    return f"Using {overview.model.name}, with a window of {overview.window:,} tokens."


COMMAND = Command("model", "choose the model", run, hint="[NAME]", needs_idle=True, changes_request=True)
