"""`/redo`, and `treadle redo`."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User, finish_in_thread, path_in

if TYPE_CHECKING:
    from treadle.agent.agent import Agent
    from treadle.journal.history import History


async def redo(history: "History", path: str, user: User) -> None:
    with user.working("Redoing", stoppable=False):
        await user.say(await finish_in_thread(lambda: history.redo(path)))


async def run(agent: "Agent", argument: str, user: User) -> None:
    await redo(agent.history, path_in(argument), user)


COMMAND = Command("redo", "make undone changes again", run, hint="[FILE]", needs_idle=True, needs_session=True)
