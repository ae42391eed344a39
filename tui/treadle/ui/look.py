"""The theme in use."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from textual.app import App

from treadle.config import Config
from treadle.errors import TreadleError
from treadle.ui.theme import BUNDLED, DEFAULT, Palette, load_theme


class Look:
    def __init__(self, app: App[None], config: Config, on_change: Callable[[Palette], None]) -> None:
        self.app = app
        self.config = config
        self.on_change = on_change
        self.problem = ""
        """Why the theme that was asked for is not in use."""
        try:
            self._load(config.theme or config.state.get("theme") or DEFAULT)
        except TreadleError as error:
            self.problem = str(error)
            self._load(DEFAULT)

    def use(self, name: str) -> None:
        self._load(name)
        self.on_change(self.palette)
        self.watch()

    def watch(self) -> None:
        """Reload a user's theme whenever it is saved."""
        self.app.workers.cancel_group(self.app, "theme")
        if self.palette.path.parent != BUNDLED:
            self.app.run_worker(self._reload_when_saved(self.palette.path), group="theme")

    def _load(self, name: str) -> None:
        self.palette = load_theme(self.config.folders, name, self.app.no_color)
        theme = self.palette.textual_theme()
        self.app.register_theme(theme)
        self.app.theme = theme.name

    async def _reload_when_saved(self, path: Path) -> None:
        from watchfiles import awatch

        real = path.resolve()
        with suppress(OSError):
            async for _ in awatch(
                real.parent, watch_filter=lambda _, name: Path(name) == real, recursive=False, step=200
            ):
                try:
                    self._load(path.stem)
                    self.on_change(self.palette)
                except TreadleError as error:
                    self.app.notify(str(error), severity="error", markup=False)
