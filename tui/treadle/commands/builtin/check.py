"""`/check`."""

import asyncio
from typing import TYPE_CHECKING

from treadle.commands.base import Command, User

if TYPE_CHECKING:
    from treadle.agent.agent import Agent


async def run(agent: "Agent", command: str, user: User) -> None:
    checks = agent.checks
    if command.lower() == "off":
        await asyncio.to_thread(checks.accept, "")
    elif command:
        await asyncio.to_thread(checks.accept, command)
    if checks.command:
        await user.say(f"Changes are checked with `{checks.command}`.")
        return
    suggestion = await asyncio.to_thread(checks.suggestion)
    await user.say(f"Changes are not checked. To have them checked, type `/check {suggestion or 'COMMAND'}`.")


COMMAND = Command("check", "the command that tests each change", run, hint="[COMMAND|off]")
