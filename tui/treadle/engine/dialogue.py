"""The first run, as questions and answers on a plain terminal."""

import asyncio
import shutil
import signal
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from treadle.backends.choice import last_model, usable
from treadle.config import Config, load_config
from treadle.config.hosts import shown
from treadle.engine.first_run import Declined, first_run, get_model
from treadle.engine.library import Library, local_path, tidy_source
from treadle.engine.machine import amount
from treadle.engine.progress import Progress, Report
from treadle.engine.sandbox import bubblewrap_offer, install_bubblewrap
from treadle.engine.server import started_program
from treadle.engine.window import model_warning, window_for
from treadle.errors import TreadleError
from treadle.printable import printable

T = TypeVar("T")


class TerminalSetup:
    """`agreed` says yes to every download."""

    def __init__(self, config: Config, *, agreed: bool) -> None:
        self._config = config
        self._agreed = agreed

    def run(self) -> None:
        # Another kind of server brings its own models, so the sandbox is all that there may be to set up.
        if not self._config.backend_kind.manages_models and asyncio.run(self._offer_sandbox()):
            return
        model = asyncio.run(first_run(self._config, self, self._get_model))
        _say(f"Model: {model.name}, with a window of {window_for(self._config, model):,} tokens. It is the default.")
        if (fixed := load_config({"backend": "ollama"}).model) and model.name not in (fixed, f"{fixed}:latest"):
            _say(f"But {self._config.folders.config_file} names {fixed}, which comes first. Remove that line.")
        if warning := model_warning(model):
            _say(warning)
        asyncio.run(self._offer_sandbox())
        _say("Ready. Run `treadle` in a project's folder.")

    async def confirm(self, explanation: str, question: str) -> None:
        if explanation:
            _say(explanation)
        if not self._agreed and _ask(f"{question} [y/N]").lower() not in ("y", "yes"):
            raise Declined

    async def watch(self, heading: str, work: Callable[[Report], Awaitable[T]]) -> T:
        line = ProgressLine()
        try:
            return await work(line.show)
        finally:
            line.end()

    async def _offer_sandbox(self) -> bool:
        """Whether there was anything to offer. treadle works without it, so a no or a failure ends nothing."""
        if offer := await bubblewrap_offer(self._config):
            try:
                await self.confirm(offer, "Install it?")
                await self.watch("Installing bubblewrap", partial(install_bubblewrap, self._config))
                _say("The sandbox is installed.")
            except TreadleError as error:
                _say("Carrying on without it." if isinstance(error, Declined) else f"{error} Carrying on without it.")
        return bool(offer)

    async def _get_model(self, library: Library) -> str:
        program, named = started_program(self._config), self._config.model
        _say(f"Server: {f'{program.path}, started when needed' if program else shown(library.backend.url)}")
        source = tidy_source(named or await self._choose(library))
        # --yes agrees to the model that was named, not to another in its place.
        or_starter = not (named and self._agreed)
        return await get_model(library, source, self, ask=bool(named and not local_path(source)), or_starter=or_starter)

    async def _choose(self, library: Library) -> str:
        models = usable(await library.backend.models(), last_model(self._config))
        choices = {model.name: f"{amount(model.size):>7}  installed" for model in models if not model.cloud}
        for suggestion in await library.suggestions():
            choices.setdefault(suggestion.name, f"{suggestion.size:>7}  {suggestion.about}")
        names = list(choices)
        if self._agreed:
            return names[0]
        _say(f"Models for {library.machine or 'a modest server'}, with their download sizes:")
        for number, name in enumerate(names, 1):
            _say(f"{number:>3}  {name:<{max(map(len, names))}} {choices[name]}")
        while (answer := _ask("Which one? A number, or any other model's name [1]") or "1").isdecimal():
            if 1 <= int(answer) <= len(names):
                return names[int(answer) - 1]
            _say(f"The numbers go from 1 to {len(names)}.")
        return answer


Dialogue = TerminalSetup
"""The name that it was released under."""


class ProgressLine:
    """On standard error: redrawn in place on a terminal, and otherwise a line for each step and each quarter of it."""

    def __init__(self) -> None:
        self._shown: tuple[str, int] | None = None

    def show(self, progress: Progress) -> None:
        share = progress.done / progress.total if progress.total else 0
        step, figures = printable(progress.step), f"  {share:.0%}  {progress.figures}" if progress.total else "…"
        if sys.stderr.isatty():
            if self._shown and self._shown[0] != progress.step:
                self.end()
            room = max(0, shutil.get_terminal_size().columns - 1 - len(figures))
            print(f"\r\x1b[K{step[:room]}{figures}", end="", file=sys.stderr, flush=True)
        elif self._shown != (progress.step, int(share * 4)):
            print(step + figures, file=sys.stderr, flush=True)
        self._shown = (progress.step, int(share * 4))

    def end(self) -> None:
        if self._shown and sys.stderr.isatty():
            print(file=sys.stderr)
        self._shown = None


def _say(text: str) -> None:
    print(printable(text), flush=True)


def _ask(question: str) -> str:
    # asyncio's own handler for ctrl+c would wait until the line had been typed.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return input(f"{printable(question)} ").strip()
    except EOFError:
        print()
        raise TreadleError("Nothing is downloaded without a yes. Run setup in a terminal, or add --yes.") from None
    finally:
        signal.signal(signal.SIGINT, handler)
