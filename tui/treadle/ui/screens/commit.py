"""A commit's files, and its message for the user to edit."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static, TextArea

from treadle.changes.changeset import ChangeSet
from treadle.counting import and_more
from treadle.ui.plain import plain
from treadle.ui.screens.dialogs import Confirm, Dialog

_MOST_FILES = 6


class CommitDialog(Dialog[str]):
    DEFAULT_CSS = """
    CommitDialog > #box { width: 80; }
    CommitDialog #files { color: $muted; margin-bottom: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    CommitDialog TextArea, CommitDialog TextArea:focus {
        height: auto; min-height: 3; max-height: 12; border: none; padding: 0 1; background: $surface;
        scrollbar-size-vertical: 1;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "commit", "commit")]

    def __init__(self, changes: ChangeSet, message: str, on_edit: Callable[[str], None]) -> None:
        super().__init__("Commit")
        self._on_edit = on_edit
        self._paths = changes.paths
        self._suggested = message
        self._area = TextArea(message, highlight_cursor_line=False)
        self._area.cursor_blink = False

    def body(self) -> ComposeResult:
        lines = self._paths[:_MOST_FILES]
        if len(self._paths) > _MOST_FILES:
            lines.append(and_more(len(self._paths) - _MOST_FILES))
        yield Static(plain("\n".join(lines)), id="files")
        yield self._area

    def on_mount(self) -> None:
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
