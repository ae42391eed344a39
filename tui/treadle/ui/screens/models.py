"""Choosing a model, and with Ollama also getting and removing them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from treadle.config import Config
from treadle.engine.connection import Backend, open_backend, usable
from treadle.engine.first_run import Declined, get_model
from treadle.engine.library import Library, library_of, tidy_source
from treadle.engine.machine import amount
from treadle.engine.suggestions import Suggestion
from treadle.engine.window import planned_window, read_window, remember_window
from treadle.errors import TreadleError
from treadle.messages import Model
from treadle.ui.plain import plain
from treadle.ui.screens.dialogs import Ask, Confirm
from treadle.ui.screens.download import ScreenPrompter, wait_until_on_top
from treadle.ui.screens.model_rows import (
    FIGURES_WIDTH,
    cloud_warning,
    model_detail,
    model_row,
    suggestion_detail,
    suggestion_row,
    typed_row,
)
from treadle.ui.screens.picker import Choice, Picker

_WIDEST, _FRAME = 110, 6
"""Columns: the most that the dialog takes, and what its border, padding and scrollbar take of those."""


class ModelPicker(Picker):
    """A row's key is an installed model's name, or else a source to get."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f2", "window", "window"),
        Binding("f3", "unload", "unload"),
        Binding("f4", "delete", "delete"),
        Binding("f5", "suggest", "suggest"),
    ]

    def __init__(self, config: Config, backend: Backend | None, current: str | None) -> None:
        """Without a `backend`, the picker has a connection of its own for as long as it is open."""
        super().__init__("Models")
        self._config = config
        self._backend = backend
        self._owns_backend = backend is None
        self._library: Library | None = None
        self._described: set[str] = set()
        self._in_use = current
        self._models: dict[str, Model] = {}
        self._windows: dict[str, int] = {}
        self._suggested: dict[str, Suggestion] = {}
        self._resized = False
        self._busy = asyncio.Lock()
        self._notice = Content()

    def on_mount(self) -> None:
        self._attempt(self._connect)

    async def on_unmount(self) -> None:
        # Textual cancels them only after this, and meanwhile one could use the closed connection.
        self.workers.cancel_node(self)
        if self._owns_backend and self._backend:
            await self._backend.close()

    def on_resize(self) -> None:
        self.call_after_refresh(lambda: self._list(self.current))

    def on_input_changed(self) -> None:
        self._notice = Content()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action not in ("window", "unload", "delete", "suggest"):
            return True
        if not self._library:
            return False
        if action == "suggest":
            return not self._suggested
        model = self._models.get(self.current or "")
        if not model:
            return False
        if action == "window":
            return model.chat
        if action == "unload":
            return model.loaded
        return True

    def matching(self, query: str) -> list[Choice]:
        found = super().matching(query)
        source = tidy_source(query)
        known = {name.lower().removesuffix(":latest") for name in (*self._models, *self._suggested)}
        if self._library and source and source.lower().removesuffix(":latest") not in known:
            found.append(Choice(source, typed_row(source), source))
        return found

    def set_choices(self, choices: Sequence[Choice], highlight: str | None = None) -> None:
        super().set_choices(choices, highlight)
        model = self._models.get(self.current or "")
        if model and model.cloud and model.name not in (highlight, self.filter.value.strip()):
            # Enter alone must never send the user's code away.
            safe = {model.name for model in usable(list(self._models.values()))} | self._suggested.keys()
            self.options.highlighted = next((at for at, one in enumerate(self.shown) if one.key in safe), None)
            self.highlighted(self.current)

    def highlighted(self, key: str | None) -> None:
        detail = Content()
        if key in self._models:
            detail = model_detail(self._models[key], self._windows[key])
            if self._library and key not in self._described and not self._models[key].cache_bytes_per_token:
                self._described.add(key)
                self.run_worker(self._describe(self._library, key))
        elif (suggestion := self._suggested.get(key or "")) and self._library:
            detail = suggestion_detail(suggestion, self._library.machine)
        self.detail.update(Content("\n").join(part for part in (self._notice, detail) if part))
        self.refresh_bindings()

    def chosen(self, key: str | None) -> None:
        if key in self._models and self._models[key].chat:
            super().chosen(key)
        elif key in self._models:
            self._tell(f"{key} only makes embeddings. Choose a model that can chat.")
        elif not self._busy.locked() and key:
            self._attempt(partial(self._get, key))
        elif not self._models and not self._suggested:
            # Keys typed ahead of the list apply to it when it comes.
            self._attempt(self._choose_installed)

    def action_cancel(self) -> None:
        # A new window takes effect when the app is given the model again.
        if self._resized and self._in_use in self._models:
            self.dismiss(self._in_use)
        else:
            self.dismiss(None)

    def action_suggest(self) -> None:
        self._attempt(self._show_suggestions)

    def action_window(self) -> None:
        self._attempt(partial(self._change_window, self._models[self.current or ""]))

    def action_unload(self) -> None:
        self._attempt(partial(self._unload, self._models[self.current or ""]))

    def action_delete(self) -> None:
        self._attempt(partial(self._delete, self._models[self.current or ""]))

    def _attempt(self, work: Callable[[], Awaitable[None]]) -> None:
        """Do `work` in the background, after any earlier work, and show its failure in the dialog."""

        async def in_turn() -> None:
            async with self._busy:
                try:
                    await work()
                except Declined:
                    return
                except TreadleError as error:
                    self._tell(str(error))

        self._notice = Content()
        self.run_worker(in_turn())

    def _tell(self, problem: str) -> None:
        self._notice = plain(problem, "$error")
        self.highlighted(self.current)

    async def _connect(self) -> None:
        self._backend = self._backend or await open_backend(self._config)
        self._library = library_of(self._config, self._backend)
        if self._library:
            self.filter.placeholder = "Type to filter, or a model to get: NAME, hf:OWNER/NAME or a path"
        await self._load(self._in_use)

    async def _describe(self, library: Library, name: str) -> None:
        """A listing lacks the figures that some models' windows depend on, which are too costly to get for all."""
        with suppress(TreadleError):
            model = await library.backend.model(name)
            if name in self._models and model != self._models[name]:
                self._models[name] = model
                self._windows[name] = planned_window(self._config, model)
                self._list(self.current)

    async def _load(self, highlight: str | None) -> None:
        assert self._backend
        models = await self._backend.models()
        self._described.clear()
        self._windows = await asyncio.to_thread(lambda: {m.name: planned_window(self._config, m) for m in models})
        self._models = {model.name: model for model in sorted(models, key=lambda m: (m.cloud, not m.chat))}
        if self._suggested or not usable(models):
            await self._suggest()
        if not usable(models):
            advice = "Choose one to download." if self._library else "Load one there, or name it with --model."
            self._notice = plain(f"The server has no local chat model yet. {advice}", "$foreground")
        self._list(None if self.filter.value else highlight)

    async def _show_suggestions(self) -> None:
        await self._suggest()
        self.filter.value = ""
        self._list(next(iter(self._suggested), self.current))

    async def _suggest(self) -> None:
        if self._library:
            offers = await self._library.suggestions()
            self._suggested = {offer.name: offer for offer in offers if offer.name not in self._models}

    def _list(self, highlight: str | None) -> None:
        longest = max(map(len, self._models), default=0)
        room = min(self.app.size.width, _WIDEST) - _FRAME - FIGURES_WIDTH
        width = min(longest, max(room, 16))
        choices = [
            Choice(name, model_row(model, self._windows[name], width, name == self._in_use), name)
            for name, model in self._models.items()
        ]
        choices += [Choice(name, suggestion_row(offer), name) for name, offer in self._suggested.items()]
        self.set_choices(choices, highlight)

    async def _choose_installed(self) -> None:
        if self.current in self._models:
            self.chosen(self.current)

    async def _get(self, source: str) -> None:
        assert self._library
        # A suggestion shows its size, but what was typed may only be a filter that missed.
        name = await get_model(self._library, source, ScreenPrompter(self), ask=source not in self._suggested)
        await self._load(name)
        await wait_until_on_top(self)
        if name in self._models:
            self.chosen(name)
        elif self._library.backend.unlisted(name):
            await ScreenPrompter(self).confirm(cloud_warning(name), "Use it?")
            self.dismiss(name)

    async def _change_window(self, model: Model) -> None:
        if self._config.num_ctx:
            raise TreadleError("--num-ctx or the num_ctx setting fixes the window. Remove it to choose one here.")
        explanation = (
            "In tokens. A larger window holds more and needs more memory. Leave it empty for treadle's choice."
        )
        typed = await self.app.push_screen_wait(
            Ask(f"Window of {model.name}", str(self._windows[model.name]), explanation)
        )
        if typed is not None:
            remember_window(self._config, model, read_window(typed, model))
            if model.name == self._in_use:
                self._resized = True
            self._windows[model.name] = planned_window(self._config, model)
            self._list(model.name)

    async def _unload(self, model: Model) -> None:
        assert self._library
        await self._library.unload(model)
        await self._load(model.name)

    async def _delete(self, model: Model) -> None:
        assert self._library
        question = f"Delete {model.name} ({amount(model.size)}) from the server, for every program that uses it?"
        if await self.app.push_screen_wait(Confirm("Delete a model", question)):
            await self._library.delete(model)
            await self._load(self._in_use)
