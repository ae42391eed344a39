"""The dialogs in which a command shows a diff."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from treadle.changes.changeset import ChangeSet
from treadle.ui.plain import plain
from treadle.ui.review.pane import ReviewPane
from treadle.ui.screens.dialogs import Dialog


class DiffPage(Dialog[bool]):
    DEFAULT_CSS = """
    DiffPage > #box { width: 120; height: 40; border: none; padding: 0; }
    DiffPage ReviewPane { height: 1fr; }
    DiffPage #detail, DiffPage Hints { margin: 0 1; }
    """

    def __init__(self, pane: ReviewPane, title: str, changes: ChangeSet, detail: str = "") -> None:
        super().__init__("")
        self._pane = pane
        self._pane_title = title
        self._changes = changes
        self._detail = detail

    def body(self) -> ComposeResult:
        yield self._pane
        if self._detail:
            yield Static(plain(self._detail), id="detail")

    def on_mount(self) -> None:
        self._pane.show(self._changes, self._pane_title)


class DiffQuestion(DiffPage):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "answer(True)", "yes", priority=True),
        Binding("n", "answer(False)", "no", priority=True),
    ]

    def action_answer(self, yes: bool) -> None:
        self.dismiss(yes)
