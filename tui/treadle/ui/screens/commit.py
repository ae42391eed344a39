"""The exact diff of a commit, above its message for the user to edit."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static, TextArea

from treadle.changes.changeset import ChangeSet
from treadle.ui.plain import plain
from treadle.ui.review.pane import ReviewPane
from treadle.ui.screens.dialogs import Confirm, Dialog


class CommitDialog(Dialog[str]):
    DEFAULT_CSS = """
    CommitDialog > #box { width: 120; height: 40; }
    CommitDialog ReviewPane { height: 1fr; }
    CommitDialog #notes { color: $warning; max-height: 30%; margin-bottom: 1; }
    CommitDialog TextArea, CommitDialog TextArea:focus {
        height: auto; min-height: 3; max-height: 30%; border: none; padding: 0 1; background: $surface;
        scrollbar-size-vertical: 1;
    }
    """
    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "commit", "commit"),
        Binding("tab", "app.focus_next", "diff or message"),
    ]

    def __init__(
        self, pane: ReviewPane, changes: ChangeSet, notes: Sequence[str], message: str, on_edit: Callable[[str], None]
    ) -> None:
        super().__init__("Commit")
        self._pane = pane
        self._changes = changes
        self._notes = notes
        self._on_edit = on_edit
        self._suggested = message
        self._area = TextArea(message, highlight_cursor_line=False)
        self._area.cursor_blink = False

    def body(self) -> ComposeResult:
        yield self._pane
        if self._notes:
            yield Static(plain("\n".join(self._notes)), id="notes")
        yield self._area

    def on_mount(self) -> None:
        self._pane.show(self._changes, "To be committed")
        self._area.action_cursor_line_end()

    def on_text_area_changed(self) -> None:
        self._on_edit(self._area.text)

    def action_commit(self) -> None:
        if message := self._area.text.strip():
            self.dismiss(message)

    def action_cancel(self) -> None:
        def discard(yes: bool | None) -> None:
            if yes:
                self.dismiss(None)

        if self._area.text == self._suggested:
            discard(True)
        else:
            self.app.push_screen(Confirm("Discard", "Discard what you typed here?"), discard)
