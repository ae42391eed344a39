"""`/undo`, and `treadle undo`."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User, finish_in_thread, path_in

if TYPE_CHECKING:
    from treadle.agent.agent import Agent
    from treadle.journal.history import History


async def undo(history: "History", path: str, user: User) -> None:
    with user.working("Undoing", stoppable=False):
        await user.say(await finish_in_thread(lambda: history.undo(path)))


async def run(agent: "Agent", argument: str, user: User) -> None:
    await undo(agent.history, path_in(argument), user)


COMMAND = Command("undo", "take back the last turn's changes", run, hint="[FILE]", needs_idle=True, needs_session=True)
