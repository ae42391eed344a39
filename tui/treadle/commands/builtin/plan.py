"""`/plan`."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User
from treadle.errors import TreadleError

if TYPE_CHECKING:
    from treadle.agent.agent import Agent

_STATES = {"on": True, "off": False}


async def run(agent: "Agent", argument: str, user: User) -> None:
    word = argument.lower()
    if word == "go":
        await _accept_and_go(agent, user)
    elif word and word not in _STATES:
        agent.planning = True
        await user.send(argument)
    else:
        agent.planning = _STATES.get(word, not agent.planning)
        if agent.planning:
            await user.say("Plan mode: the model can read but not change anything. /plan go accepts its plan.")
        else:
            await user.say("Plan mode is off.")


async def _accept_and_go(agent: "Agent", user: User) -> None:
    task = agent.answered_prompt()
    if not task:
        raise TreadleError("There is no plan to carry out yet. Ask for one with /plan TASK.")
    await agent.connect()
    agent.planning = False
    if agent.overview().protocol_in_use == "plain":
        # A guided model finds its code by the words of the prompt, and rereads its plan among the earlier turns.
        await user.follow("Carrying out the plan", agent.run(task, route="change"))
    else:
        await user.send("Carry out the plan.")


COMMAND = Command(
    "plan", "plan without changing anything, then go", run, hint="[TASK|go|on|off]", needs_idle=True, is_transient=True
)
