"""`/protocol`."""

from typing import TYPE_CHECKING, get_args

from treadle.commands.base import Command, User, typed_or_chosen
from treadle.config.settings import ProtocolName

if TYPE_CHECKING:
    from treadle.agent.agent import Agent

_NAMES = get_args(ProtocolName)


async def run(agent: "Agent", typed: str, user: User) -> None:
    name = await typed_or_chosen(user, "Protocol", typed, _NAMES, agent.overview().protocol)
    if name:
        agent.set_protocol(name)
        await user.say(f"The protocol is {agent.overview().protocol_in_use or name}.")


COMMAND = Command(
    "protocol",
    "how to speak to the model",
    run,
    hint=f"[{'|'.join(_NAMES)}]",
    needs_idle=True,
    is_transient=True,
    changes_request=True,
)
