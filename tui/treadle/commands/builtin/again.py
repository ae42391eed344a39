"""`/again`."""

from typing import TYPE_CHECKING, cast, get_args

from treadle.commands.base import Command, User, one_of
from treadle.errors import TreadleError

if TYPE_CHECKING:
    from treadle.agent.agent import Agent


async def run(agent: "Agent", typed: str, user: User) -> None:
    from treadle.events import Route

    routed = agent.routed
    if routed is None:
        raise TreadleError("/again is for the prompt that you have just sent to a model that treadle guides.")
    route = routed.instead
    if typed:
        route = cast(Route, one_of(typed, get_args(Route)))
    await user.follow("Taking the prompt again", agent.run(routed.prompt, route=route))


COMMAND = Command(
    "again",
    "take the last prompt by another route",
    run,
    hint="[answer|change|repair]",
    needs_idle=True,
    needs_session=True,
)
