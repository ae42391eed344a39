"""`/review`."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User

if TYPE_CHECKING:
    from treadle.agent.agent import Agent


async def run(agent: "Agent", ref: str, user: User) -> None:
    await user.follow("Reading the diff", agent.critique(ref))


COMMAND = Command(
    "review",
    "have the model review a branch or the uncommitted work",
    run,
    hint="[REF]",
    needs_idle=True,
)
