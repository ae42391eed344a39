"""`/plan`."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User, one_of

if TYPE_CHECKING:
    from treadle.agent.agent import Agent


async def run(agent: "Agent", state: str, user: User) -> None:
    if state:
        agent.planning = one_of(state, ("on", "off")) == "on"
    else:
        agent.planning = not agent.planning
    if agent.planning:
        await user.say("Plan mode: the model can read but not change anything. /plan ends it.")
    else:
        await user.say("Plan mode is off.")


COMMAND = Command(
    "plan", "read-only mode on or off", run, hint="[on|off]", needs_idle=True, is_transient=True, changes_request=True
)
