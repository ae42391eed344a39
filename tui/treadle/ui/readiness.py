"""Having the model ready before it is needed: connecting, the first-run setup, warming and keeping it loaded."""

from collections.abc import Callable

from textual.screen import Screen

from treadle import events
from treadle.agent.agent import Agent
from treadle.engine.connection import NoModels
from treadle.engine.server import NoServer
from treadle.engine.window import model_warning
from treadle.errors import TreadleError
from treadle.ui.background import in_background
from treadle.ui.panes import Panes
from treadle.ui.surroundings import Surroundings

# Ollama unloads a model after five idle minutes.
KEEP_LOADED_SECONDS = 240


class Readiness:
    def __init__(
        self, screen: Screen[None], panes: Panes, agent: Agent, surroundings: Surroundings, busy: Callable[[], bool]
    ) -> None:
        self.ready = False
        """Whether the agent has connected."""
        self.on_warm: Callable[[], None] = lambda: None
        """Called when the model has read the conversation, and so can go on to what was typed meanwhile."""
        self._screen, self._panes, self._agent, self._surroundings = screen, panes, agent, surroundings
        self._busy = busy
        self._warned_of = ""
        screen.set_interval(KEEP_LOADED_SECONDS, lambda: in_background(screen, agent.keep_loaded))

    def start(self) -> None:
        """Connect if need be, and have the model read the conversation while the user types."""
        in_background(self._screen, self._prepare, "readiness")

    def after_work(self, unread: bool) -> None:
        """`unread` says that the conversation has changed without the model reading it."""
        overview = self._agent.overview()
        if overview.model and not self._busy():
            self.ready = True
            # A guided model's next request holds a summary of this turn, which it has yet to read.
            unread |= overview.protocol_in_use == "plain"
            in_background(self._screen, self._prepare if unread else self._warn_of_model, "readiness")

    async def _prepare(self) -> None:
        agent = self._agent
        if self._busy():
            return
        try:
            for notice in await agent.prepare():
                self._panes.transcript.add_notice(notice.text, notice.level)
        except (NoServer, NoModels) as error:
            await self._set_up(error)
            return
        except TreadleError as error:
            if not self._busy():
                self._panes.transcript.add_notice(str(error), "error")
            return
        self.ready, overview = True, agent.overview()
        self._surroundings.describe()
        self._panes.status.set_usage(events.Usage(overview.context_tokens, overview.window, 0))
        if not self._busy():
            await agent.warm()
            self.on_warm()
            await self._warn_of_model()

    async def _set_up(self, cause: TreadleError) -> None:
        from treadle.ui.screens.setup import SetupScreen

        config, name = self._agent.config, None
        if config.backend_kind.manages_models:
            name = await self._screen.app.push_screen_wait(SetupScreen(config))
        try:
            if not name:
                raise cause
            await self._agent.switch_model(name)
            self.start()
        except TreadleError as error:
            self._panes.transcript.add_notice(str(error), "error")

    async def _warn_of_model(self) -> None:
        model = self._agent.overview().model
        if model and model.name != self._warned_of and self._agent.config.backend_kind.manages_models:
            model = await self._agent.loaded_model()
            if model and model.loaded:
                self._warned_of = model.name
                if warning := model_warning(model):
                    self._panes.transcript.add_notice(warning, "warning")
