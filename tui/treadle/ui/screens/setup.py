"""The first run, in the app."""

import asyncio
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.events import Key
from textual.widgets import Static

from treadle.config import Config
from treadle.engine.first_run import Declined, first_run
from treadle.engine.library import Library
from treadle.errors import TreadleError
from treadle.ui.plain import plain
from treadle.ui.review.keys import PAUSE_SECONDS
from treadle.ui.screens.dialogs import Dialog
from treadle.ui.screens.download import ScreenPrompter, wait_until_on_top
from treadle.ui.screens.models import ModelPicker


class SetupScreen(Dialog[str]):
    """Dismissed with the name of a model that is ready, and is now the default."""

    DEFAULT_CSS = """
    SetupScreen > #box { max-width: 70; }
    SetupScreen #problem { color: $error; margin-top: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "install", "install"),
        Binding("r", "look", "look again"),
        Binding("n", "cancel", show=False),
    ]

    def __init__(self, config: Config) -> None:
        super().__init__("Welcome to treadle")
        self._config = config
        self._busy = False
        self._yes: asyncio.Event | None = None
        """Present while an offer waits for its answer."""
        self._installing = False
        self._key_times = (0.0, 0.0)
        """When the last two keys were pressed."""
        self._message = Static()
        self._problem = Static(id="problem")

    def body(self) -> ComposeResult:
        yield self._message
        yield self._problem

    def on_mount(self) -> None:
        self.action_look()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "install":
            return self._yes is not None
        if action == "look":
            return not self._busy
        return True

    def action_look(self) -> None:
        self._show_problem("")
        self._say("Looking for Ollama…", busy=True)
        self.run_worker(self._set_up(), exclusive=True)

    def on_key(self, event: Key) -> None:
        self._key_times = (self._key_times[1], event.time)

    def action_install(self) -> None:
        """This screen opens by itself, perhaps in the middle of a sentence, so only a `y` that stands alone counts."""
        before, pressed = self._key_times

        def agree() -> None:
            if self._yes and self._key_times == (before, pressed):
                self._yes.set()

        if pressed - before > PAUSE_SECONDS:
            self.set_timer(PAUSE_SECONDS, agree)

    async def _set_up(self) -> None:
        while True:
            self._installing = False
            try:
                model = await first_run(self._config, ScreenPrompter(self, self._offer), self._choose)
            except TreadleError as error:
                self._show_problem("" if isinstance(error, Declined) else str(error))
                if self._installing:
                    # An installation that failed or was stopped leads back to the offer.
                    continue
                if not isinstance(error, Declined):
                    self._say("treadle needs a model server and a model.")
                    return
                model = None
            await wait_until_on_top(self)
            self.dismiss(model.name if model else None)
            return

    async def _offer(self, explanation: str, question: str) -> None:
        self._yes = asyncio.Event()
        self._say(f"{explanation}\n\n{question}")
        await self._yes.wait()
        self._installing = True
        self._show_problem("")
        self._say("Installing Ollama…", busy=True)

    async def _choose(self, library: Library) -> str:
        self._installing = False
        self._say("Ollama is running.", busy=True)
        name: str | None = await self.app.push_screen_wait(ModelPicker(self._config, library.backend, None))
        if not name:
            raise Declined
        return name

    def _say(self, message: str, busy: bool = False) -> None:
        self._busy = busy
        if busy:
            self._yes = None
        self._message.update(plain(message))
        self.refresh_bindings()

    def _show_problem(self, problem: str) -> None:
        self._problem.update(plain(problem))
        self._problem.display = bool(problem)
