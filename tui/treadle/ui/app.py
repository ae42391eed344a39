"""The Textual app."""

import asyncio
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.filter import LineFilter, NoColor

from treadle.config import Config
from treadle.printable import printable
from treadle.ui import keys
from treadle.ui.look import Look
from treadle.ui.main import MainScreen
from treadle.ui.plain import ControlFilter
from treadle.ui.prompt.box import Prompt
from treadle.ui.terminal import ClosableDriver, copy_with_pbcopy
from treadle.ui.theme import Palette

if TYPE_CHECKING:
    from treadle.agent.agent import Session


class TreadleApp(App[None]):
    TITLE = "treadle"
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    App:nocolor .text-area--cursor, App:nocolor .input--cursor, App:nocolor .option-list--option-highlighted {
        text-style: reverse;
    }
    App:nocolor .pane:focus-within, App:nocolor Prompt:focus { border: heavy $primary; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+q", "quit", "quit", show=False, priority=True, id="quit"),
        Binding("ctrl+z", "suspend_process", "suspend; fg brings treadle back", show=False, id="suspend"),
    ]

    def __init__(self, config: Config, root: Path, session: "Session | None" = None) -> None:
        super().__init__(driver_class=ClosableDriver)
        self.animation_level = "none"
        self._control_filter = ControlFilter()
        self._colourless = NoColor()
        self._chosen_keys = keys.keymap(config.keys, key_groups()) if config.keys else {}
        self.main = MainScreen(config, root, session, Look(self, config, on_change=self._restyle))

    def _restyle(self, palette: Palette) -> None:
        self.main.panes.restyle(palette)

    def get_default_screen(self) -> MainScreen:
        return self.main

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {"muted": "#888888"}

    def get_line_filters(self) -> Sequence[LineFilter]:
        # Under NO_COLOR Textual's own filter still sends shades of grey.
        if self.no_color:
            return [self._control_filter, self._colourless]
        return [self._control_filter, *super().get_line_filters()]

    def on_mount(self) -> None:
        if self._chosen_keys:
            self.set_keymap(self._chosen_keys)
        # Leaving properly ends a running command, which is in a session of its own and gets no signal.
        for ending in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(ending, self.exit)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste):
            await self.main.can_type.wait()
        if self.main.conversation:
            if await self.main.panes.review.takes(event):
                return
            if isinstance(event, events.Key) and not event.is_forwarded and self.screen is self.main:
                self.main.steer_key(event)
        await super().on_event(event)

    def copy_to_clipboard(self, text: str) -> None:
        text = text.encode(errors="replace").decode()
        super().copy_to_clipboard(text)
        self.run_worker(copy_with_pbcopy(text))

    def exit(self, result: None = None, return_code: int = 0, message: RenderableType | None = None) -> None:
        if self.main.conversation and self.main.panes.review.is_attached:
            where_kept = self.main.panes.review.save_unfinished()
            if where_kept and not message:
                message = Text(printable(where_kept))
        super().exit(result, return_code, message)

    def action_help(self) -> None:
        from treadle.ui.screens.help import Help

        self.push_screen(Help(key_groups(), self._chosen_keys, self.main.commands))


def key_groups() -> dict[str, list[Binding]]:
    from treadle.ui.lines.view import BlockView
    from treadle.ui.log.transcript import Transcript
    from treadle.ui.review.diffview import DiffView
    from treadle.ui.review.pane import ReviewPane

    groups = {
        keys.ANYWHERE: MainScreen.BINDINGS + TreadleApp.BINDINGS,
        "In the prompt": Prompt.BINDINGS,
        "In a review, or among the changes": ReviewPane.BINDINGS + DiffView.BINDINGS,
        "In the log": Transcript.BINDINGS + BlockView.BINDINGS,
    }
    return {title: keys.named(bindings) for title, bindings in groups.items()}
