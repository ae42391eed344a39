"""`/export`."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User
from treadle.config import expand_home
from treadle.errors import TreadleError

if TYPE_CHECKING:
    from treadle.agent.agent import Agent

_SUFFIXES = {"": "md", "markdown": "md", "json": "json"}
"""The arguments that name a format and no file. Those exports go in the data folder."""


async def run(agent: "Agent", name: str, user: User) -> None:
    overview = agent.overview()
    if not overview.saved:
        raise TreadleError("There is nothing to export yet.")
    suffix = _SUFFIXES.get(name.lower())
    if suffix:
        file = agent.config.folders.data / f"export-{overview.session}.{suffix}"
        mode = "wb"
    else:
        file = agent.root / expand_home(name)
        mode = "xb"  # A file of the user's is never overwritten.
    text = agent.sessions.export(as_array=file.suffix.lower() == ".json")
    try:
        with file.open(mode) as output:
            output.write(text.encode())
    except OSError as error:
        raise TreadleError(f"Cannot write {file}: {error.strerror}. Choose another name.") from None
    await user.say(f"Exported to {file}")


COMMAND = Command("export", "save the conversation", run, hint="[FILE.md|FILE.json]", needs_session=True)
