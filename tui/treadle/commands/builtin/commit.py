"""`/commit`."""

import asyncio
from typing import TYPE_CHECKING

from treadle.commands.base import Command, User
from treadle.errors import TreadleError

if TYPE_CHECKING:
    from treadle.agent.agent import Agent


async def run(agent: "Agent", message: str, user: User) -> None:
    with user.working("Drafting the commit message"):
        changes = await asyncio.to_thread(agent.history.changes, True)
        if not changes:
            raise TreadleError("This session has changed no file, so there is nothing to commit.")
        draft = message or await agent.draft_commit()
        edited = await user.edit_commit_message(draft, changes)
        if edited:
            await user.say(await agent.commit(edited))
        else:
            await user.say("Nothing was committed. To use other words, type /commit and your message.")


COMMAND = Command(
    "commit", "commit what this session changed", run, hint="[MESSAGE]", needs_idle=True, needs_session=True
)
