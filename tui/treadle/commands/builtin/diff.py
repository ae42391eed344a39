"""`/diff`, and `treadle diff`."""

import asyncio
from typing import TYPE_CHECKING

from treadle.commands.base import Command, User, one_of

if TYPE_CHECKING:
    from treadle.agent.agent import Agent
    from treadle.journal.history import History


def scope_in(argument: str) -> str:
    return one_of(argument or "turn", ("turn", "session"))


async def show_diff(history: "History", scope: str, user: User) -> None:
    changes = await asyncio.to_thread(history.changes, scope == "session")
    await user.show(f"Changes of the {scope}", changes)


async def run(agent: "Agent", argument: str, user: User) -> None:
    await show_diff(agent.history, scope_in(argument), user)


COMMAND = Command("diff", "show what changed", run, hint="[turn|session]", needs_session=True)
