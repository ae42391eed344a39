"""What a rewind would do to the files, and the choice of how much to take back."""

from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from treadle.changes.changeset import ChangeSet
from treadle.ui.review.pane import ReviewPane
from treadle.ui.screens.dialogs import Dialog
from treadle.ui.theme import Palette


class RewindPreview(Dialog[str]):
    """Dismisses with "both", "files" or "conversation"."""

    DEFAULT_CSS = """
    RewindPreview > #box { width: 120; height: 40; border: none; padding: 0; }
    RewindPreview ReviewPane { height: 1fr; }
    RewindPreview Hints { margin: 0 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "rewind('both')", "rewind both", priority=True),
        Binding("f", "rewind('files')", "files only", priority=True),
        Binding("c", "rewind('conversation')", "conversation only", priority=True),
    ]

    def __init__(self, changes: ChangeSet, palette: Palette, data_folder: Path) -> None:
        super().__init__("")
        self._changes = changes
        self._pane = ReviewPane(palette, data_folder, to_prompt=lambda text: None)

    def body(self) -> ComposeResult:
        yield self._pane

    def on_mount(self) -> None:
        self._pane.show(self._changes, "A rewind would do this")

    def action_rewind(self, scope: str) -> None:
        self.dismiss(scope)
