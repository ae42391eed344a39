"""`/init`. The project expands the prompt, as it does its own commands."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User

if TYPE_CHECKING:
    from treadle.agent.agent import Agent


async def run(agent: "Agent", wishes: str, user: User) -> None:
    await user.send(f"/init {wishes}".strip())


COMMAND = Command("init", "draft an AGENTS.md for this project", run, hint="[WISHES]")
