"""The user, as a command reaches them in the app."""

from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import contextmanager

from treadle.changes.changeset import ChangeSet
from treadle.commands.base import User
from treadle.events import Event
from treadle.ui.commands.diff_dialogs import DiffPage, DiffQuestion
from treadle.ui.conversation import Conversation
from treadle.ui.plain import plain
from treadle.ui.review.pane import ReviewPane
from treadle.ui.screens.commit import CommitDialog
from treadle.ui.screens.dialogs import Confirm
from treadle.ui.screens.picker import Choice, Menu

_LONGEST_LABEL = 300


class AppUser(User):
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation

    async def say(self, text: str) -> None:
        self._conversation.say(text)

    async def show(self, title: str, changes: ChangeSet) -> None:
        await self._conversation.ask(DiffPage(self._new_pane(), title, changes))

    async def confirm(self, question: str, detail: str, changes: ChangeSet | None = None) -> bool:
        if changes:
            answer = await self._conversation.ask(DiffQuestion(self._new_pane(), question, changes, detail))
        else:
            answer = await self._conversation.ask(Confirm(question, detail))
        return bool(answer)

    async def choose(self, heading: str, options: Mapping[str, str], current: str = "") -> str:
        choices = []
        for key, text in options.items():
            label = " ".join(text[:_LONGEST_LABEL].split())
            choices.append(Choice(key, plain(label), label))
        return await self._conversation.ask(Menu(heading, choices, current or None)) or ""

    async def edit_commit_message(self, message: str, changes: ChangeSet, notes: list[str]) -> str:
        """The message is kept as it is typed, so that neither a failed commit nor quitting loses it."""
        conversation = self._conversation

        def keep(text: str) -> None:
            conversation.commit_message = text

        conversation.panes.activity.show("")
        await conversation.panes.prompt.at_rest()
        edited = await conversation.ask(CommitDialog(self._new_pane(), changes, notes, message, keep)) or ""
        keep(edited)
        if edited:
            conversation.panes.activity.show("Committing")
        return edited

    async def send(self, prompt: str) -> None:
        self._conversation.send(prompt)

    async def follow(self, doing: str, events: AsyncGenerator[Event]) -> None:
        self._conversation.start(events)
        self._conversation.panes.activity.show(doing)

    @contextmanager
    def working(self, doing: str, stoppable: bool = True) -> Iterator[None]:
        with self._conversation.errand(doing, stoppable):
            yield
            self._conversation.changes.refresh()

    def _new_pane(self) -> ReviewPane:
        look = self._conversation.look
        return ReviewPane(look.palette, look.config.folders.data, to_prompt=lambda text: None)
