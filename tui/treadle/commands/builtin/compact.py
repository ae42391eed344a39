"""`/compact`."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User

if TYPE_CHECKING:
    from treadle.agent.agent import Agent


async def run(agent: "Agent", focus: str, user: User) -> None:
    await user.follow("Summarising the conversation", agent.compact(focus))


COMMAND = Command(
    "compact",
    "summarise the conversation to make room",
    run,
    hint="[WHAT TO KEEP]",
    needs_idle=True,
    needs_session=True,
)
