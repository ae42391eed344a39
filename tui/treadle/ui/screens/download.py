"""Watching a download, with the means to stop it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import ProgressBar, Static

from treadle.engine.first_run import Declined
from treadle.engine.progress import Progress, Report
from treadle.errors import TreadleError
from treadle.ui.plain import plain
from treadle.ui.screens.dialogs import Confirm, Dialog

T = TypeVar("T")


class Download(Dialog[str | TreadleError]):
    """Dismissed with what `work` gives or raises. Escape removes the screen, and with it the worker."""

    DEFAULT_CSS = """
    Download > #box { max-width: 70; }
    Download ProgressBar, Download Bar { width: 1fr; }
    Download #figures { height: 1; color: $muted; }
    """

    def __init__(self, heading: str, work: Callable[[Report], Awaitable[str]]) -> None:
        super().__init__(heading)
        self._work = work
        self._step = Static()
        self._bar = ProgressBar(show_eta=False)
        self._figures = Static(id="figures")

    def body(self) -> ComposeResult:
        yield self._step
        yield self._bar
        yield self._figures

    def on_mount(self) -> None:
        self.run_worker(self._watch())

    async def _watch(self) -> None:
        outcome: str | TreadleError
        try:
            outcome = await self._work(self._show)
        except TreadleError as error:
            outcome = error
        await wait_until_on_top(self)
        self.dismiss(outcome)

    def _show(self, progress: Progress) -> None:
        if self.is_attached:
            self._step.update(plain(progress.step))
            self._bar.update(total=progress.total or None, progress=progress.done)
            self._figures.update(plain(progress.figures))


class ScreenPrompter:
    """Asks and shows progress in dialogs over `screen`. `offer` asks in another way."""

    def __init__(self, screen: Screen[Any], offer: Callable[[str, str], Awaitable[None]] | None = None) -> None:
        self._screen = screen
        self._offer = offer

    async def confirm(self, explanation: str, question: str) -> None:
        if self._offer:
            await self._offer(explanation, question)
            return
        dialog = Confirm("Get a model", f"{explanation}\n\n{question}".strip())
        if not await self._screen.app.push_screen_wait(dialog):
            raise Declined

    async def watch(self, heading: str, work: Callable[[Report], Awaitable[T]]) -> T:
        results: list[T] = []

        async def keeping_result(report: Report) -> str:
            results.append(await work(report))
            return heading

        outcome = await self._screen.app.push_screen_wait(Download(heading, keeping_result))
        if results:
            return results[0]
        if isinstance(outcome, TreadleError):
            raise outcome
        raise Declined


async def wait_until_on_top(screen: Screen[Any]) -> None:
    """Only the top screen can be dismissed, and the user may have opened help over this one."""
    while not screen.is_active:
        await asyncio.sleep(0.1)
