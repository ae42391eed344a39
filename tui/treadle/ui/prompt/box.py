"""Where the user types."""

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import TextArea

from treadle.printable import printable
from treadle.ui.prompt.history import Recall
from treadle.ui.prompt.pastes import Pastes

if TYPE_CHECKING:
    from treadle.ui.prompt.completion import Completions

MAX_PASTE = 1_000_000
_INVITATION = "Ask, or / for commands, @ for files, ! for the shell"
_STEERING = "Type to steer: the model reads it at its next step"
_TYPING_SECONDS = 1.0
_LONGEST_TOKEN = 300
_TOKEN = re.compile(r'(?:^|(?<=\s))@(?:"[^"]*|[^\s@"]*)$|^/[\w:.-]*$')
# Actions of Textual's text area whose usual keys the prompt or the main screen binds to something else.
_REPLACED = ("copy", "undo", "cursor_up", "cursor_down", "cursor_page_up", "cursor_page_down")


class Prompt(TextArea, inherit_bindings=False):
    DEFAULT_CSS = """
    Prompt, Prompt:focus { height: auto; max-height: 10; padding: 0 1; background: $background; }
    Prompt {
        border: round $border-blurred; scrollbar-size-vertical: 1;
        border-title-color: $foreground; border-subtitle-color: $muted; border-subtitle-align: left;
    }
    Prompt:focus { border: round $primary; }
    Prompt .text-area--placeholder { color: $muted; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        *(binding for binding in TextArea.BINDINGS if getattr(binding, "action", "") not in _REPLACED),
        Binding("enter", "send", "send", show=False, id="send"),
        Binding("ctrl+j,shift+enter", "newline", "new line", show=False, id="newline"),
        Binding("up", "up", "take back a waiting prompt, or recall an earlier one", show=False, id="earlier_prompt"),
        Binding("down", "down", "later prompt", show=False, id="later_prompt"),
        Binding("tab", "complete", show=False),
        Binding("escape", "close_completions", show=False),
        Binding("ctrl+g", "edit_outside", "write in $VISUAL or $EDITOR", show=False, id="edit_prompt"),
        Binding("ctrl+underscore,super+z", "undo", "undo typing", show=False, id="undo_typing"),
        Binding("pageup", "screen.page(-1)", "scroll the log up", show=False, id="log_up"),
        Binding("pagedown", "screen.page(1)", "scroll the log down", show=False, id="log_down"),
    ]

    @dataclass
    class Sent(Message):
        text: str

    @dataclass
    class Pasted(Message):
        """This text came into the box without being typed."""

        text: str

    @dataclass
    class Emptied(Message):
        """These texts have left the box, sent or not, and belong in the history."""

        texts: list[str]

    def __init__(self, take_back: Callable[[], str | None]) -> None:
        """`take_back` withdraws and returns the latest prompt that still waits to reach the model."""
        super().__init__(placeholder=_INVITATION, highlight_cursor_line=False)
        self.cursor_blink = False
        self.recall = Recall()
        self.completions: Completions | None = None
        self._take_back = take_back
        self._pastes = Pastes()
        self._typed_at = 0.0
        self._restyled = True

    @property
    def in_use(self) -> bool:
        """The next key is probably meant for the prompt, even if the last one emptied it."""
        return bool(self.text) or time.monotonic() - self._typed_at < _TYPING_SECONDS

    @property
    def full_text(self) -> str:
        """What `enter` would send: the text with its pastes unfolded."""
        return self._pastes.unfold(self.text).strip()

    async def at_rest(self) -> None:
        """Wait for a pause in the typing, so that a dialog does not take the rest of a sentence."""
        while (left := self._typed_at + _TYPING_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(left)

    def invite(self, steering: bool) -> None:
        self.placeholder = _STEERING if steering else _INVITATION

    def type(self, text: str) -> None:
        self._typed_at = time.monotonic()
        self.move_cursor(self.replace(text, *self.selection).end_location)

    def paste(self, text: str) -> None:
        if len(text) > MAX_PASTE:
            self.notify(f"That paste is over {MAX_PASTE:,} characters. Save it as a file and name that with @.")
            return
        text = printable(text.replace("\r\n", "\n").replace("\r", "\n"))
        self.post_message(self.Pasted(text))
        self.type(self._pastes.fold(text))

    def put_back(self, text: str) -> None:
        """Return a prompt that was not sent, ahead of whatever has been typed since."""
        if text:
            self._replace_all("\n".join(filter(None, [text, self.text])))

    def empty(self) -> None:
        self.post_message(self.Emptied(self.recall.finish(self.full_text)))
        self._replace_all("")

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._restyled = True

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual works the theme out anew for every frame, which costs more than drawing the box."""
        if self._restyled:
            self._restyled = False
            return super().render_lines(crop)
        return Widget.render_lines(self, crop)

    def render_line(self, y: int) -> Strip:
        # Textual fails at wrapping the placeholder to no width.
        if self.content_size.width <= 0:
            return Strip.blank(0)
        return super().render_line(y)

    async def on_key(self, event: events.Key) -> None:
        # Bindings run later than typed keys, so in a burst of input `enter` would see what was typed after it.
        if event.is_printable:
            self._typed_at = time.monotonic()
            return
        active = self.screen.active_bindings.get(event.key)
        if active and (active.node is self or active.binding.id == "interrupt"):
            event.prevent_default()
            event.stop()
            if self.text:
                self._typed_at = time.monotonic()
            await active.node.run_action(active.binding.action)  # type: ignore[attr-defined]

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default()
        event.stop()
        self.paste(event.text)

    def on_text_area_selection_changed(self) -> None:
        self.offer_completions()

    def complete_with(self, completions: "Completions") -> None:
        """Take up the list of completions, which is mounted only after the first paint."""
        self.completions = completions
        self.offer_completions()

    def offer_completions(self) -> None:
        if self.completions:
            self.completions.offer("" if self.recall.back else self._token)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("complete", "close_completions"):
            return bool(self.completions and self.completions.display)
        # With nothing to delete, ctrl+d is left to the screen, where it quits.
        if action == "delete_right":
            return bool(self.text)
        return True

    def action_send(self) -> None:
        if self.completions and self.completions.choice(self._token) not in (None, self._token):
            self.action_complete()
        elif text := self.full_text:
            self._typed_at = 0.0
            self.empty()
            self.post_message(self.Sent(text))

    def action_newline(self) -> None:
        self.type("\n")

    def action_delete_left(self) -> None:
        label = self._pastes.label_ending(self._before_cursor)
        if label and self.selection.is_empty:
            self._replace_last(label, "")
        else:
            super().action_delete_left()

    def action_complete(self) -> None:
        if self.completions and (choice := self.completions.choice(self._token)):
            self._replace_last(self._token, f"{choice} ")

    def action_close_completions(self) -> None:
        if self.completions:
            self.completions.offer("")

    def action_edit_outside(self) -> None:
        from treadle.errors import TreadleError
        from treadle.ui.screens.editor import text_edited_outside

        try:
            saved = text_edited_outside(self.app, "prompt.md", self.full_text)
        except TreadleError as error:
            self.notify(str(error), severity="error", markup=False)
        else:
            self._replace_all(printable(saved).strip())

    def action_up(self) -> None:
        if self.completions and self.completions.display:
            self.completions.move(-1)
        elif not self.navigator.is_first_wrapped_line(self.cursor_location):
            self.action_cursor_up()
        elif waiting := self._take_back():
            self.put_back(waiting)
        elif self.recall.back < len(self.recall.earlier):
            self._step(1)

    def action_down(self) -> None:
        if self.completions and self.completions.display:
            self.completions.move(1)
        elif self.navigator.is_last_wrapped_line(self.cursor_location) and self.recall.back:
            self._step(-1)
        else:
            self.action_cursor_down()

    @property
    def _before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document[row][:column]

    @property
    def _token(self) -> str:
        """The `@file` or `/command` that the cursor is at the end of."""
        before = self._before_cursor
        found = _TOKEN.search(before, max(len(before) - _LONGEST_TOKEN, 0))
        if not found:
            return ""
        row, _ = self.cursor_location
        if row > 0 and found[0].startswith("/"):
            return ""
        return found[0]

    def _step(self, by: int) -> None:
        text = self.recall.step(by, self._pastes.unfold(self.text))
        # The history does not say which parts of a prompt from an earlier run were pasted.
        if text in self.recall.from_earlier_runs:
            self.post_message(self.Pasted(text))
        self._replace_all(text)

    def _replace_last(self, old: str, new: str) -> None:
        row, column = self.cursor_location
        self.replace(new, (row, column - len(old)), (row, column))

    def _replace_all(self, text: str) -> None:
        edit = self.replace(self._pastes.refold(text), (0, 0), self.document.end)
        self.move_cursor(edit.end_location)
