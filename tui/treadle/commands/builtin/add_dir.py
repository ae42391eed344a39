"""`/add-dir`."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User, path_in
from treadle.config import expand_home
from treadle.errors import TreadleError

if TYPE_CHECKING:
    from treadle.agent.agent import Agent


async def run(agent: "Agent", argument: str, user: User) -> None:
    if argument:
        folder = agent.add_folder(expand_home(agent.workspace.meant(path_in(argument))))
        await user.say(f"The model can read and edit in {folder}, with review and undo as here.")
    elif agent.workspace.added:
        await user.say("\n".join(["Added folders:", *map(str, agent.workspace.added)]))
    else:
        raise TreadleError("Name the folder that the model may edit too, as in /add-dir ../library.")


COMMAND = Command(
    "add-dir", "let the model edit in another folder too", run, hint="DIR", needs_idle=True, is_transient=True
)
