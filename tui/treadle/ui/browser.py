"""The Changes pane: what the review pane shows while no proposal waits."""

import asyncio

from textual.screen import Screen

from treadle.agent.agent import Agent
from treadle.changes.changeset import ChangeSet
from treadle.errors import TreadleError
from treadle.ui.background import in_background
from treadle.ui.panes import Panes


class ChangeBrowser:
    def __init__(self, screen: Screen[None], panes: Panes, agent: Agent) -> None:
        self._screen = screen
        self._panes = panes
        self._agent = agent
        self._whole_session = True
        self._changes = ChangeSet()

    @property
    def is_open(self) -> bool:
        return self._screen.has_class("changes")

    @property
    def in_front(self) -> bool:
        """Whether the user is looking through the changes: the pane is open, has the focus and holds no proposal."""
        review = self._panes.review
        return self.is_open and review.has_focus_within and not review.has_class("active")

    async def open(self, whole_session: bool) -> None:
        self._whole_session = whole_session
        await self._read()
        self._screen.add_class("changes")
        if self._panes.review.waiting:
            self._screen.notify("The changes will show once you have answered the review.")
        elif not self._panes.prompt.text:
            self._panes.review.view.focus()

    def close(self) -> None:
        if self.in_front:
            self._screen.remove_class("full")
            self._screen.set_focus(self._panes.prompt)
        self._screen.remove_class("changes")
        self._changes = ChangeSet()
        self._screen.refresh_bindings()

    def refresh(self) -> None:
        """End a draft or a proposal that is over, and bring the pane up to date if it is open."""
        if self._panes.review.has_class("active") or not self.is_open:
            self._show()
        if self.is_open:
            in_background(self._screen, self._read_again, "changes")

    async def _read(self) -> None:
        self._changes = await asyncio.to_thread(self._agent.history.changes, self._whole_session)
        if not self._panes.review.has_class("active"):
            self._show()

    async def _read_again(self) -> None:
        try:
            await self._read()
        except TreadleError as error:
            self._panes.transcript.add_notice(str(error), "warning")

    def _show(self) -> None:
        self._panes.review.show(self._changes, "Changes" if self._whole_session else "Last turn")
