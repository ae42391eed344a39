"""The first run: a server, then a model. The app and `treadle setup` differ only in how they ask."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol, TypeVar

from treadle.backends.choice import remember_model
from treadle.config import Config
from treadle.engine.conda import OFFICIAL_INSTALLER, install_ollama, ollama_offer
from treadle.engine.connection import connected
from treadle.engine.library import Library, RegistryUnreachable, library_of, local_path
from treadle.engine.machine import amount
from treadle.engine.progress import Report
from treadle.engine.server import NoServer, ensure_server
from treadle.engine.suggestions import download_size
from treadle.errors import TreadleError
from treadle.messages import Model

T = TypeVar("T")


class Declined(TreadleError):
    """The user said no to a download, or stopped it."""

    def __init__(self) -> None:
        super().__init__("Setup stopped without that download. Run `treadle setup` again when you want it.")


class Prompter(Protocol):
    """How the user is asked. Both methods raise `Declined` if the user says no."""

    async def confirm(self, explanation: str, question: str) -> None: ...

    async def watch(self, heading: str, work: Callable[[Report], Awaitable[T]]) -> T:
        """Do `work`, and show its progress."""


async def first_run(config: Config, prompter: Prompter, choose: Callable[[Library], Awaitable[str]]) -> Model:
    """Get a server, and make the installed model that `choose` names the default."""
    if not config.backend_kind.manages_models:
        raise TreadleError(
            "treadle can get models only for Ollama. Load one on this server and check it with `treadle doctor`, "
            "or add --backend ollama."
        )
    await _get_server(config, prompter)
    async with connected(config) as backend:
        library = library_of(config, backend)
        assert library
        # A server that does not answer fails here, before the user is asked anything.
        await backend.models()
        model = await backend.model(await choose(library))
    if not model.chat:
        raise TreadleError(f"{model.name} is installed, but only makes embeddings. Choose a chat model.")
    remember_model(config, model.name)
    return model


async def get_model(library: Library, source: str, prompter: Prompter, *, ask: bool, or_starter: bool = True) -> str:
    """Get `source` unless it is installed, and give the name that it is installed under.

    `ask` is for a source whose size the user has not yet seen and agreed to. With `or_starter`, the small model from
    Hugging Face is offered instead if Ollama's registry is out of reach.
    """
    if name := await library.installed(source):
        return name
    if ask:
        await prompter.confirm("", _question(source))
    try:
        return await prompter.watch("Getting a model", partial(library.get, source))
    except RegistryUnreachable as error:
        other = await library.starter()
        offer = f"{error} Hugging Face has {other.name} ({other.size}), {other.about}."
        if not or_starter:
            raise TreadleError(f"{offer} To get it: treadle setup --model {other.name}") from None
        await prompter.confirm(offer, "Get that instead?")
        return await get_model(library, other.name, prompter, ask=False)


def _question(source: str) -> str:
    verb = "Download"
    if local_path(source):
        verb = "Import"
    size = download_size(source)
    if size:
        return f"{verb} {source} ({amount(size)})?"
    return f"{verb} {source}?"


async def _get_server(config: Config, prompter: Prompter) -> None:
    try:
        await ensure_server(config)
    except NoServer:
        explanation = (
            f"Ollama, which runs the models, is not installed.\n\n{ollama_offer(config)}\n\n"
            f"Or install it yourself from {OFFICIAL_INSTALLER}."
        )
        await prompter.confirm(explanation, "Install the private copy?")
        await prompter.watch("Installing Ollama", partial(install_ollama, config))
