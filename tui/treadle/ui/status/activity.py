"""What is going on now and for how long, written in the top edge of the prompt."""

import time
from collections.abc import Callable

from textual.content import Content
from textual.timer import Timer
from textual.widget import Widget

from treadle.ui.plain import plain

_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_SECONDS = 0.2
# Drawing takes CPU from the model, and text that streams shows by itself that something is happening.
_STREAMING_FRAME_SECONDS = 1.0
_SILENCE_SECONDS = 1.25


class ActivityLine:
    def __init__(self, box: Widget, on_frame: Callable[[], None]) -> None:
        self._box = box
        self._on_frame = on_frame
        self._text = ""
        self._streaming = False
        self._held_text = ""
        self._since = self._drawn_at = 0.0
        self._frame = 0
        self._timer: Timer | None = None

    def show(self, text: str, streaming: bool = False) -> None:
        """The clock starts again whenever the text changes. An empty text ends the activity."""
        if (text, streaming) != (self._text, self._streaming):
            self._text, self._streaming = text, streaming
            self._restart()
        elif streaming and self._timer and time.monotonic() - self._drawn_at >= _STREAMING_FRAME_SECONDS:
            # Drawn with the text that has just come, the clock costs no frame of its own.
            self._timer.reset()
            self._draw()

    def hold(self, text: str) -> None:
        """Show `text` instead, without motion, while it is the user's turn. An empty text lets the activity go on."""
        self._held_text = text
        self._restart()

    def _restart(self) -> None:
        if self._timer:
            self._timer.stop()
        self._timer = None
        self._since = time.monotonic()
        if self._text and not self._held_text:
            seconds = _SILENCE_SECONDS if self._streaming else _FRAME_SECONDS
            self._timer = self._box.set_interval(seconds, self._draw)
            self._draw()
        elif self._held_text:
            self._box.border_title = plain(self._held_text, "$accent")
        else:
            self._box.border_title = None

    def _draw(self) -> None:
        self._frame += 1
        self._drawn_at = time.monotonic()
        spinner = _FRAMES[self._frame % len(_FRAMES)]
        elapsed = _elapsed(int(self._drawn_at - self._since))
        # The edge cuts off what does not fit, and that must not be the time.
        room = max(self._box.size.width - 22, 1)
        text = plain(" ".join(self._text.split())).truncate(room, ellipsis=True)
        self._box.border_title = Content.assemble((f"{spinner} ", "$accent"), text, (elapsed, "$muted"))
        self._on_frame()


def _elapsed(seconds: int) -> str:
    if seconds >= 60:
        return f"  {seconds // 60} min {seconds % 60} s"
    if seconds > 0:
        return f"  {seconds} s"
    return ""
