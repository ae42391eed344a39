"""What `treadle doctor` looks at."""

import asyncio
import os
import platform
import subprocess
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from treadle import __version__
from treadle.backends.base import Backend
from treadle.backends.choice import default_model
from treadle.backends.ollama import OllamaBackend
from treadle.backends.openai import OpenAIBackend
from treadle.config import Config
from treadle.config.hosts import is_local
from treadle.disk import private_folder
from treadle.engine.conda import OFFICIAL_INSTALLER
from treadle.engine.drafting import time_drafting
from treadle.engine.library import Library
from treadle.engine.machine import GB, amount, free_disk, memory
from treadle.engine.server import (
    DRAFT_TYPE,
    DRAFT_VARIABLE,
    describe_server,
    draft_type,
    drafting_verdict,
    private_prefix,
    started_program,
)
from treadle.engine.versions import KEEPS_MESSAGES, RUNS_LLAMA_SERVER, is_at_least, ollama_version
from treadle.engine.window import SMALLEST, memory_needed, model_warning, planned_window, spill_warning, window_for
from treadle.errors import TreadleError
from treadle.messages import Model, Options

_TIMING_SECONDS = 600
_SENDS_SHIFT_ENTER = ("kitty", "foot", "ghostty", "alacritty", "iterm")


@dataclass(frozen=True, slots=True)
class Check:
    subject: str
    verdict: Literal["ok", "note", "fail"]
    finding: str
    fix: str = ""
    """What the user can do. It is empty if the finding is an error's message, which names its own fix."""


def config_check(config: Config) -> Check:
    file = config.folders.config_file
    if file.exists():
        return Check("config", "ok", str(file))
    return Check("config", "ok", f"the defaults; settings go in {file}")


def system_facts() -> Check:
    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {memory()}"
    return Check("system", "ok", f"treadle {__version__}, Python {platform.python_version()}, {system}")


def model_facts(config: Config, model: Model) -> Check:
    facts = []
    if model.parameters:
        facts.append(f"{model.parameters / 1e9:.3g}B parameters")
    if model.size:
        facts.append(amount(model.size))
    if model.cloud:
        facts.append("in the cloud")
    elif is_local(config.url):
        facts.append("on this machine")
    else:
        facts.append("on another machine")
    facts.append(f"--backend {config.backend}")
    return Check("model", "ok", ", ".join(facts))


def machine_checks(config: Config) -> list[Check]:
    return [_data_folder(config), _terminal()]


async def server_checks(config: Config, connect: Callable[[Config], Awaitable[Backend]]) -> list[Check]:
    """The checks of the server and its model. Each depends on the one before, so the list ends at the first error."""
    checks: list[Check] = []
    subject = "server"
    try:
        backend = await connect(config)
        try:
            models = await backend.models()
            checks.append(Check("server", "ok", describe_server(config, backend.url)))
            version = ""
            if isinstance(backend, OllamaBackend):
                version = await ollama_version(backend)
                checks.append(_version(config, version))
            subject = "models"
            model = await default_model(config, backend)
            checks.append(_models(backend, len(models), model))
            checks += [_capabilities(config, model), _window(config, model)]
            if drafting := _drafting(config, backend, model, version):
                checks.append(drafting)
        finally:
            await backend.close()
    except TreadleError as error:
        checks.append(Check(subject, "fail", str(error)))
    return checks


async def drafting_timed(config: Config, backend: Backend, model: Model) -> Check | None:
    """Time the model with drafting and without. None unless treadle starts the server, and that server can draft."""
    program = started_program(config)
    if not program or not isinstance(backend, OllamaBackend) or model.cloud:
        return None
    if not is_at_least(await ollama_version(backend), RUNS_LLAMA_SERVER):
        return None
    try:
        async with asyncio.timeout(_TIMING_SECONDS):
            # A second copy of the model might not fit beside the first.
            await Library(config, backend).unload(model)
            timing = await time_drafting(config, program, Options(model.name, planned_window(config, model)))
    except TimeoutError:
        return Check("draft timing", "note", f"not finished in {_TIMING_SECONDS} s")
    except TreadleError as error:
        return Check("draft timing", "note", str(error))
    speeds = f"writes {timing.drafting:,.1f} tokens a second with drafting, and {timing.plain:,.1f} without"
    return Check("draft timing", "ok", f"{speeds}; its server will start with {_draft_setting(config, model)}")


def _draft_setting(config: Config, model: Model) -> str:
    return f"{DRAFT_VARIABLE}={draft_type(config, model.name)}"


def _data_folder(config: Config) -> Check:
    folder = config.folders.data
    try:
        with tempfile.TemporaryFile(dir=private_folder(folder), buffering=0) as file:
            file.write(b"\n")
        config.state.get("model")
    except OSError as error:
        fix = "Set TREADLE_HOME to a folder that you can write."
        return Check("data folder", "fail", f"cannot write in {folder}: {error.strerror}", fix)
    except TreadleError as error:
        return Check("data folder", "fail", str(error))
    free = free_disk(folder)
    finding = f"{folder}, {amount(free)} free"
    if free > GB:
        return Check("data folder", "ok", finding)
    return Check("data folder", "note", finding, "Free some space.")


def _terminal() -> Check:
    kind = os.environ.get("TERM", "")
    if kind in ("", "dumb"):
        fix = "Use a terminal for the app; `treadle run` works anywhere."
        return Check("terminal keys", "note", "this is not a full terminal", fix)
    if os.environ.get("TMUX") and _tmux_extended_keys() != "always":
        fix = "Use ctrl+j for a new line, or add `set -s extended-keys always` to ~/.tmux.conf."
        return Check("terminal keys", "note", "tmux sends shift+enter as enter", fix)
    program = f"{kind} {os.environ.get('TERM_PROGRAM', '')}".lower()
    if os.environ.get("TMUX") or any(name in program for name in _SENDS_SHIFT_ENTER):
        return Check("terminal keys", "ok", f"{kind}; ctrl+j or shift+enter makes a new line")
    return Check("terminal keys", "note", f"{kind} may send shift+enter as enter", "Use ctrl+j for a new line.")


def _tmux_extended_keys() -> str:
    with suppress(OSError, subprocess.SubprocessError):
        query = ["tmux", "show-options", "-sv", "extended-keys"]
        return subprocess.run(query, capture_output=True, text=True, timeout=2).stdout.strip()
    return ""


def _models(backend: Backend, count: int, chosen: Model) -> Check:
    where = "on the server"
    if isinstance(backend, OpenAIBackend):
        where += f" ({backend.make(chosen.name).name})"
    return Check("models", "ok", f"{count} {where}; using {chosen.name}")


def _version(config: Config, version: str) -> Check:
    if not version:
        return Check("version", "note", "the server does not say", "Check that it is Ollama, or use --backend openai.")
    if is_at_least(version, KEEPS_MESSAGES):
        return Check("version", "ok", f"Ollama {version}")
    program = started_program(config)
    fix = f"Update it: {OFFICIAL_INSTALLER}"
    if program and program.private:
        fix = f"Delete {private_prefix(config)} and run `treadle setup`."
    return Check("version", "note", f"Ollama {version} drops old messages unasked when the window is full", fix)


def _drafting(config: Config, backend: Backend, model: Model, version: str) -> Check | None:
    """Whether the server guesses the next tokens from the prompt, which may speed up edits.

    No server says whether it does, so one that treadle did not start always gets the advice.
    """
    gain = "drafting from the prompt speeds up the edits of some models, and slows others down"
    if isinstance(backend, OpenAIBackend) and backend.make(model.name).can_draft:
        return Check("drafting", "note", gain, f"Try llama-server with --spec-type {DRAFT_TYPE}, and without.")
    if not version or model.cloud:
        return None
    if not is_at_least(version, RUNS_LLAMA_SERVER):
        return Check("drafting", "note", gain, f"That takes Ollama 0.30 or later: {OFFICIAL_INSTALLER}")
    if started_program(config):
        finding = _draft_setting(config, model)
        if drafting_verdict(config, model.name) is None:
            finding += f"; to time it on and off: treadle doctor --model {model.name}"
        return Check("drafting", "ok", finding)
    fix = f"Try `ollama serve` with {DRAFT_VARIABLE}={DRAFT_TYPE}, and without."
    return Check("drafting", "note", gain, fix)


def _capabilities(config: Config, model: Model) -> Check:
    other = "Choose another model with ctrl+o, or get one with `treadle setup`."
    if not model.chat:
        return Check("capabilities", "fail", f"{model.name} only makes embeddings", other)
    if model.cloud:
        return Check("capabilities", "note", f"{model.name} runs in the cloud, so your code leaves this machine", other)
    if model.no_template:
        return Check("capabilities", "note", "no chat template", model_warning(model) or "")
    if model.tools:
        abilities = ["calls tools"]
        if model.thinking:
            abilities.append("thinks")
        if model.vision and config.backend_kind.reports_vision:
            abilities.append("takes pictures")
        return Check("capabilities", "ok", ", ".join(abilities))
    if config.protocol == "native":
        return Check("capabilities", "fail", f"{model.name} cannot call tools natively", "Use --protocol auto.")
    fix = "For longer tasks, get a model with tools: treadle setup"
    return Check("capabilities", "note", "no tool calling, so treadle speaks to it in text", fix)


def _window(config: Config, model: Model) -> Check:
    window = window_for(config, model)
    finding = f"{window:,} tokens"
    if model.trained_window:
        finding += f" of the {model.trained_window:,} it can take"
    if warning := spill_warning(model):
        return Check("window", "note", finding, warning)
    needed = memory_needed(model, window)
    if is_local(config.url) and needed > memory().usable:
        fix = "Choose a smaller window or a smaller model with ctrl+o."
        return Check("window", "note", f"{finding}; needs about {amount(needed)}, on a machine with {memory()}", fix)
    if window < SMALLEST:
        fix = f"Longer tasks need {SMALLEST:,} or more: change the window or the model with ctrl+o."
        return Check("window", "note", finding, fix)
    return Check("window", "ok", finding)
