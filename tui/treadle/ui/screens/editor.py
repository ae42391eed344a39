"""Editing a text: in place, or in the user's own editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import ClassVar

from textual.app import App, ComposeResult, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.widgets import TextArea

from treadle.errors import TreadleError
from treadle.ui.screens.dialogs import Confirm, Dialog

MAX_IN_PLACE_LINES = 20_000


class Editor(Dialog[str]):
    DEFAULT_CSS = """
    Editor > #box { width: 100%; max-width: 100%; height: 100%; }
    Editor TextArea, Editor TextArea:focus { height: 1fr; border: none; padding: 0; background: $background; }
    Editor Hints { margin-top: 0; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "done"),
        Binding("escape", "cancel", "discard", priority=True),
    ]

    def __init__(self, heading: str, path: str, text: str, line: int = 0) -> None:
        super().__init__(heading)
        self.path = path
        self.original = text
        self.line = line
        self.area = TextArea(text, tab_behavior="indent", show_line_numbers=True)

    @property
    def changed(self) -> bool:
        return self.area.text != self.original

    def body(self) -> ComposeResult:
        yield self.area

    def on_mount(self) -> None:
        self.area.cursor_blink = False
        self.area.indent_type = "tabs" if "\n\t" in self.original else "spaces"
        self.area.move_cursor((self.line, 0))
        self.call_after_refresh(self.area.scroll_cursor_visible, center=True)

    def action_save(self) -> None:
        self.dismiss(self.area.text)

    def action_cancel(self) -> None:
        def discard(yes: bool | None) -> None:
            if yes:
                self.dismiss(None)

        if self.changed:
            self.app.push_screen(Confirm("Discard", "Discard what you typed here?"), discard)
        else:
            discard(True)


def text_edited_outside(app: App[None], name: str, text: str) -> str:
    """Like `edit_outside`, for text. It comes back with plain line ends, however the editor saved it."""
    data = edit_outside(app, name, text.encode(errors="replace"))
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def edit_outside(app: App[None], name: str, data: bytes) -> bytes:
    """Open `data` in `$VISUAL` or `$EDITOR` as a file called `name`, and return what was saved."""
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not command:
        raise TreadleError("Neither VISUAL nor EDITOR is set. Set one to your editor's command.")
    failure: Exception | None = None
    try:
        with tempfile.TemporaryDirectory(prefix="treadle-") as folder:
            file = Path(folder, name)
            file.write_bytes(data)
            with app.suspend():
                # An exception must not leave this block, or the app would never get its terminal back.
                try:
                    code = subprocess.run([*shlex.split(command), file], check=False).returncode
                except (OSError, ValueError) as error:
                    failure = error
            if failure is None:
                return _saved(file, data, code)
    except (OSError, SuspendNotSupported) as error:
        failure = error
    raise TreadleError(f"Cannot edit with {command!r}: {failure}. Check VISUAL and EDITOR.")


def _saved(file: Path, before: bytes, code: int) -> bytes:
    """What was saved counts even if the editor then failed: some exit with 1 after any harmless error."""
    data = file.read_bytes()
    if data != before:
        return data
    if code:
        raise TreadleError(f"Your editor exited with status {code} and saved no change.")
    raise TreadleError("Your editor saved no change. One that opens a window must wait, as `code --wait` does.")
