"""Finding the model server, or starting one.

A host that the user named is used as it is. Otherwise treadle uses the Ollama that answers at the default address.
If none does, it opens Ollama's Mac app, which knows where its user keeps the models. Without that, it starts the
`ollama` on the PATH, or else its own private copy, and shares that server with its other processes (see `shared.py`).
TREADLE_OLLAMA=private goes straight to the private copy.
"""

import asyncio
import functools
import os
import shutil
import subprocess
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.backends.choice import last_model
from treadle.config import Config
from treadle.config.hosts import shown
from treadle.engine.machine import Memory
from treadle.errors import TreadleError

if TYPE_CHECKING:
    from treadle.engine.shared import SharedServer

UNFINISHED_PULL = "unfinished_pull"
"""The key, in the state, of the model whose download may be resumed."""
DRAFT_VARIABLE = "LLAMA_ARG_SPEC_TYPE"
DRAFT_TYPE = "ngram-simple"
"""This value makes llama-server guess the next tokens from the prompt, which an edit mostly copies."""
NO_DRAFT = "none"
_DRAFTING = "drafting"
"""The key, in the state, of the table that says for each timed model whether drafting made it faster."""
_APP_FOLDERS = ("/Applications", "~/Applications")
_APP_SECONDS = 30
_SERVICE_HOME = Path("/usr/share/ollama")


class NoServer(TreadleError):
    """No Ollama is running, and there is none to start."""


@dataclass(frozen=True, slots=True)
class Program:
    path: Path
    private: bool
    """treadle's own copy, which keeps its keys and models in treadle's data folder."""


async def ensure_server(config: Config) -> str:
    """The URL to use. A server that the user named is taken on trust, and nothing is ever downloaded."""
    if config.host or not config.backend_kind.manages_models:
        return config.url
    return await asyncio.to_thread(_find_or_start, config)


def engine_folder(config: Config) -> Path:
    return config.folders.data / "engine"


def private_prefix(config: Config) -> Path:
    return engine_folder(config) / "ollama"


def find_program(config: Config) -> Program | None:
    found = shutil.which("ollama")
    if found and not _private_only():
        return Program(Path(found).absolute(), private=False)
    path = private_prefix(config) / "bin" / "ollama"
    if path.is_file():
        return Program(path, private=True)
    return None


def started_program(config: Config) -> Program | None:
    """The program that runs the server in use, if treadle started it."""
    if not _shared(engine_folder(config)).joined:
        return None
    return find_program(config)


def describe_server(config: Config, url: str) -> str:
    """The server in use, in words for the user: its program if treadle started it, or else its address."""
    program = started_program(config)
    if program:
        return f"{program.path}, started when needed"
    return shown(url)


def models_folder(config: Config) -> Path:
    """Where a server on this machine keeps its models: certain if treadle started it, otherwise Ollama's default."""
    program = started_program(config)
    if program and program.private:
        return engine_folder(config) / "models"
    if not program and _SERVICE_HOME.exists():
        return _SERVICE_HOME
    return Path(os.environ.get("OLLAMA_MODELS") or Path.home() / ".ollama" / "models")


def within_reach(config: Config, machine: Memory) -> Memory:
    """The part of this machine's memory that the server can use: a private copy may be built for the CPU alone."""
    program = started_program(config)
    if not program or not program.private or machine.apple:
        return machine
    is_cpu_build = any(private_prefix(config).glob("conda-meta/ollama-*-cpu*.json"))
    if is_cpu_build:
        return replace(machine, gpu=0, unified=False)
    return machine


def drafting_verdict(config: Config, model: str) -> bool | None:
    """Whether drafting made this model faster. None if it has not been timed."""
    return _drafting_verdicts(config).get(_plain_name(model))


def remember_drafting(config: Config, model: str, is_faster: bool) -> None:
    config.state.update(_DRAFTING, lambda old: (old or {}) | {_plain_name(model): is_faster})


def draft_type(config: Config, model: str) -> str:
    """How a server that is started for `model` drafts. The user's own variable comes first."""
    if chosen := os.environ.get(DRAFT_VARIABLE):
        return chosen
    if drafting_verdict(config, model) is False:
        return NO_DRAFT
    return DRAFT_TYPE


def release_server(config: Config) -> None:
    """Stop using the server that treadle started. Exiting does the same."""
    _shared(engine_folder(config)).leave()


def _drafting_verdicts(config: Config) -> dict[str, bool]:
    return config.state.get(_DRAFTING) or {}


def _plain_name(model: str) -> str:
    return model.lower().removesuffix(":latest")


def _private_only() -> bool:
    return os.environ.get("TREADLE_OLLAMA", "").strip().lower() == "private"


@functools.cache
def _shared(folder: Path) -> "SharedServer":
    from treadle.engine.shared import SharedServer

    return SharedServer(folder)


def _find_or_start(config: Config) -> str:
    from treadle.engine.shared import answers

    shared = _shared(engine_folder(config))
    if not shared.joined and not _private_only() and (answers(config.url) or _opens_app(config.url)):
        return config.url
    program = find_program(config)
    if program is None:
        raise NoServer(
            "No Ollama server is running, and Ollama is not installed. "
            "Run `treadle setup` to get a server and a model, or name a server with --host."
        )
    try:
        return shared.join(program.path, server_environment(config, program))
    except OSError as error:
        raise TreadleError(
            f"Cannot start Ollama from {shared.folder}: {error.strerror}. "
            "Set TREADLE_HOME to a folder that you can write, or run `ollama serve` yourself."
        ) from None


def _opens_app(url: str) -> bool:
    """Open Ollama's Mac app without a window, as Ollama's own command does. False if no server comes of it."""
    from treadle.engine.shared import answers

    apps = [Path(folder).expanduser() / "Ollama.app" for folder in _APP_FOLDERS]
    installed = [app for app in apps if app.is_dir()]
    if not installed:
        return False
    command = ["open", "-j", "-a", str(installed[0]), "--args", "--fast-startup"]
    try:
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_APP_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    deadline = time.monotonic() + _APP_SECONDS
    while not answers(url):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def server_environment(config: Config, program: Program) -> dict[str, str]:
    environment = {**os.environ, "OLLAMA_NO_CLOUD": "1"}
    # Ollama's own five minutes would unload the model, and empty its cache, during a careful review.
    environment["OLLAMA_KEEP_ALIVE"] = environment.get("OLLAMA_KEEP_ALIVE") or "30m"
    # From 0.30 Ollama hands its environment on to llama-server. An older one ignores the variable.
    environment[DRAFT_VARIABLE] = draft_type(config, _likely_model(config))
    if program.private:
        folder = engine_folder(config)
        environment |= {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "models")}
    if config.state.get(UNFINISHED_PULL):
        # Ollama clears half-downloaded files when it starts.
        environment["OLLAMA_NOPRUNE"] = "1"
    return environment


def _likely_model(config: Config) -> str:
    """The model that is about to be used, as far as that can be told before the server is asked."""
    timed = list(_drafting_verdicts(config)) or [""]
    return config.model or last_model(config) or timed[-1]
