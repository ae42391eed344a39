"""The user, as a slash command reaches them in an editor."""

from collections.abc import AsyncGenerator

from treadle.acp.cards import Card, location, verbatim
from treadle.acp.permissions import Permissions, diffs
from treadle.acp.wire import Json
from treadle.agent.agent import Agent
from treadle.changes.changeset import ChangeSet
from treadle.commands import BY_NAME, project_commands
from treadle.commands.base import User
from treadle.events import Enclosures, Event


class EditorUser(User):
    """Serves one prompt. A turn that the command asks for is left in `turn`, for the session to follow."""

    def __init__(self, permissions: Permissions, enclosures: Enclosures) -> None:
        self.turn: AsyncGenerator[Event] | None = None
        self._permissions = permissions
        self._relay = permissions.relay
        self._agent = permissions.agent
        self._enclosures = enclosures

    async def say(self, text: str) -> None:
        await self._relay.say(text)

    async def show(self, title: str, changes: ChangeSet) -> None:
        if not changes:
            await self.say("This session has changed no file.")
            return
        root = self._agent.root
        card = Card(title, "edit", [location(edit, root) for edit in changes])
        await self._relay.announce(card, "completed", content=diffs(changes, root))
        await self.say(f"{', '.join(changes.paths)}: {changes.counts}")

    async def confirm(self, question: str, detail: str, changes: ChangeSet | None = None) -> bool:
        content = [verbatim(detail, most=None), *diffs(changes or (), self._agent.root)]
        return await self._permissions.confirm(question, content)

    async def edit_commit_message(self, message: str, changes: ChangeSet, notes: list[str]) -> str:
        """The protocol has no way to edit a text, so the user takes the message or leaves it."""
        if await self.confirm("Commit", "\n\n".join([message, *notes]), changes):
            return message
        return ""

    async def send(self, prompt: str) -> None:
        self.turn = self._agent.run(prompt, self._enclosures)

    async def follow(self, doing: str, events: AsyncGenerator[Event]) -> None:
        self.turn = events


async def available_commands(agent: Agent) -> list[Json]:
    """The commands that the editor should offer."""
    offered = {}
    for name, command in BY_NAME.items():
        if command.run:
            description = command.help[0].upper() + command.help[1:]
            offered[name] = _offer(name, description, command.hint)
    for name, description in (await project_commands(agent)).items():
        offered[name] = _offer(name, description, "arguments")
    return list(offered.values())


def _offer(name: str, description: str, hint: str) -> Json:
    return {"name": name, "description": description, "input": {"hint": hint}}
