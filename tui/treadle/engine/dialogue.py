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
from treadle.engine.first_run import Declined, first_run, get_model
from treadle.engine.library import Library, local_path, tidy_source
from treadle.engine.machine import amount
from treadle.engine.progress import Progress, Report
from treadle.engine.sandbox import bubblewrap_offer, install_bubblewrap
from treadle.engine.server import describe_server
from treadle.engine.window import model_warning, window_for
from treadle.errors import TreadleError
from treadle.printable import printable

T = TypeVar("T")


class TerminalSetup:
    """`treadle setup`. With `agreed`, which is --yes, every download is made without asking."""

    def __init__(self, config: Config, *, agreed: bool) -> None:
        self._config = config
        self._agreed = agreed

    def run(self) -> None:
        # Another kind of server brings its own models, so the sandbox is all that there may be to set up.
        if not self._config.backend_kind.manages_models and asyncio.run(self._offer_sandbox()):
            return
        model = asyncio.run(first_run(self._config, self, self._get_model))
        _say(f"Model: {model.name}, with a window of {window_for(self._config, model):,} tokens. It is the default.")
        fixed = load_config({"backend": "ollama"}).model
        if fixed and model.name not in (fixed, f"{fixed}:latest"):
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
        """Offer to install bubblewrap, and say whether there was anything to offer.

        treadle works without it, so neither a no nor a failure ends the setup.
        """
        offer = await bubblewrap_offer(self._config)
        if not offer:
            return False
        try:
            await self.confirm(offer, "Install it?")
            await self.watch("Installing bubblewrap", partial(install_bubblewrap, self._config))
            _say("The sandbox is installed.")
        except Declined:
            _say("Carrying on without it.")
        except TreadleError as error:
            _say(f"{error} Carrying on without it.")
        return True

    async def _get_model(self, library: Library) -> str:
        _say(f"Server: {describe_server(self._config, library.backend.url)}")
        named = self._config.model
        if not named:
            # The list showed each model's size, so choosing one is agreeing to it.
            chosen = tidy_source(await self._choose(library))
            return await get_model(library, chosen, self, ask=False)
        source = tidy_source(named)
        is_download = local_path(source) is None
        # --yes agrees to the model that was named, not to another in its place.
        return await get_model(library, source, self, ask=is_download, or_starter=not self._agreed)

    async def _choose(self, library: Library) -> str:
        models = usable(await library.backend.models(), last_model(self._config))
        choices = {model.name: f"{amount(model.size):>7}  installed" for model in models if not model.cloud}
        for suggestion in await library.suggestions():
            choices.setdefault(suggestion.name, f"{suggestion.size:>7}  {suggestion.about}")
        names = list(choices)
        if self._agreed:
            return names[0]
        _say(f"Models for {library.machine or 'a modest server'}, with their download sizes:")
        width = max(map(len, names))
        for number, name in enumerate(names, 1):
            _say(f"{number:>3}  {name:<{width}} {choices[name]}")
        while True:
            answer = _ask("Which one? A number, or any other model's name [1]") or "1"
            if not answer.isdecimal():
                return answer
            if 1 <= int(answer) <= len(names):
                return names[int(answer) - 1]
            _say(f"The numbers go from 1 to {len(names)}.")


class ProgressLine:
    """Progress on standard error.

    On a terminal one line is redrawn in place. Otherwise a line is printed for each step and each quarter of it.
    """

    def __init__(self) -> None:
        self._shown: tuple[str, int] | None = None
        """The step that was shown last, and how many quarters of it were done."""

    def show(self, progress: Progress) -> None:
        step = printable(progress.step)
        quarters = 0
        figures = "…"
        if progress.total:
            share = progress.done / progress.total
            quarters = int(share * 4)
            figures = f"  {share:.0%}  {progress.figures}"
        if sys.stderr.isatty():
            if self._shown and self._shown[0] != progress.step:
                self.end()
            room = max(0, shutil.get_terminal_size().columns - 1 - len(figures))
            print(f"\r\x1b[K{step[:room]}{figures}", end="", file=sys.stderr, flush=True)
        elif self._shown != (progress.step, quarters):
            print(step + figures, file=sys.stderr, flush=True)
        self._shown = (progress.step, quarters)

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
