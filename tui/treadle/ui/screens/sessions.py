"""The session switcher."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from threading import Event
from typing import ClassVar

from rich.cells import set_cell_size
from textual import work
from textual.binding import Binding, BindingType
from textual.content import Content

from treadle.agent.agent import Meta, SavedSessions
from treadle.errors import TreadleError
from treadle.ui.fuzzy import rank
from treadle.ui.lines.rows import clipped
from treadle.ui.plain import plain
from treadle.ui.screens.dialogs import Ask, Confirm
from treadle.ui.screens.picker import MOST_SHOWN, Choice, Picker

_PREVIEWED = 4


class SessionPicker(Picker):
    """Dismisses with the id of the session to open."""

    DEFAULT_CSS = """
    SessionPicker #detail { height: 5; border-top: solid $border-blurred; text-wrap: nowrap; text-overflow: ellipsis; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+e", "rename", "rename", priority=True),
        Binding("ctrl+f", "fork", "fork", priority=True),
        Binding("ctrl+d", "delete", "delete", priority=True),
    ]

    def __init__(self, store: SavedSessions, open_id: str, root: Path) -> None:
        super().__init__("Sessions")
        self.store = store
        self.open_id = open_id
        self.root = str(root)
        self.filter.placeholder = "Type to search titles and text"
        self._metas: dict[str, Meta] = {}
        self._searched_for = ""
        self._mentioning: list[str] = []
        """The sessions whose text holds what was last searched for."""

    def on_mount(self) -> None:
        self._list()

    def matching(self, query: str) -> list[Choice]:
        """Titles first, then the sessions whose text holds the query."""
        names = list(self._metas)
        titles = [meta.title for meta in self._metas.values()]
        found = [names[index] for index in rank(query, titles, MOST_SHOWN)]
        if query == self._searched_for:
            found = list(dict.fromkeys(found + self._mentioning))
        elif query.strip():
            self._search(query)
        return [self._choice(name) for name in found[:MOST_SHOWN] if name in self._metas]

    def highlighted(self, key: str | None) -> None:
        self._preview(key)

    @work
    async def action_rename(self) -> None:
        name = self.current
        if not name:
            return
        title = await self.app.push_screen_wait(Ask("Rename", self._metas[name].title))
        if title:
            await self._do(lambda: self.store.rename(name, title), name)

    @work
    async def action_fork(self) -> None:
        if name := self.current:
            await self._do(lambda: self.store.fork(name), None)

    @work
    async def action_delete(self) -> None:
        name = self.current
        if not name:
            return
        question = f"Delete “{self._metas[name].title}” and its undo history? Your files stay as they are."
        if await self.app.push_screen_wait(Confirm("Delete", question)):
            await self._do(lambda: self.store.delete(name), None)

    async def _do(self, action: Callable[[], object], highlight: str | None) -> None:
        try:
            made = await asyncio.to_thread(action)
            self._list(made if isinstance(made, str) else highlight, report=False)
        except TreadleError as error:
            self.notify(str(error), severity="error", markup=False)

    @work(exclusive=True, group="list")
    async def _list(self, highlight: str | None = None, report: bool = True) -> None:
        try:
            listing = await asyncio.to_thread(self.store.listing)
        except TreadleError as error:
            self.notify(str(error), severity="error", markup=False)
            return
        self._metas = dict(sorted(listing.sessions.items(), key=lambda item: item[1].workspace != self.root))
        self._searched_for = ""
        self._mentioning = []
        self.set_choices((), highlight)
        if report:
            for problem in listing.problems[:3]:
                self.notify(problem, severity="warning", markup=False)

    @work(exclusive=True, group="search")
    async def _search(self, query: str) -> None:
        await asyncio.sleep(0.15)
        overtaken = Event()
        names = (name for name in list(self._metas) if not overtaken.is_set())
        try:
            self._mentioning = await asyncio.to_thread(list, self.store.mentioning(names, query.strip()))
            self._searched_for = query
        finally:
            overtaken.set()
        self.set_choices((), self.current)

    @work(exclusive=True, group="preview")
    async def _preview(self, name: str | None) -> None:
        if name is None:
            self.detail.update("No session matches." if self._metas else "No saved sessions yet.")
            return
        try:
            messages = await asyncio.to_thread(self.store.messages, name)
        except TreadleError as error:
            self.detail.update(plain(str(error), "$error"))
            return
        said = [each for each in messages if each.is_prompt or (each.role == "assistant" and each.content.strip())]
        lines = []
        for message in said[-_PREVIEWED:]:
            mark = "›" if message.is_prompt else " "
            one_line = " ".join(message.content[:400].split())
            lines.append(plain(f"{mark} {one_line}"))
        self.detail.update(Content("\n").join(lines))

    def _choice(self, name: str) -> Choice:
        meta = self._metas[name]
        room = max(min(self.app.size.width - 44, 56), 20)
        title = set_cell_size(clipped(plain(meta.title).plain, room), room)
        where = meta.model if meta.workspace == self.root else f"in {Path(meta.workspace).name}"
        when = datetime.fromisoformat(meta.updated).astimezone()
        mark = "●" if name == self.open_id else " "
        return Choice(name, Content(f"{mark} {title} ") + plain(f"{when:%b %d %H:%M}  {where}", "dim"), meta.title)
