"""Which models to suggest to someone who has none. The list itself is `suggestions.toml`."""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treadle.engine.machine import GB, Memory, amount
from treadle.engine.versions import is_at_least, version_numbers

SHOWN = 3


@dataclass(frozen=True, slots=True)
class Suggestion:
    name: str
    download: float
    """In GB."""
    memory: float
    """The GB that it needs to run."""
    about: str
    since: str = ""
    """The first version of Ollama that runs it. Empty if any that treadle works with does."""

    @property
    def size(self) -> str:
        return amount(self.download * GB)


@functools.cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def _registry_models() -> list[Suggestion]:
    """The models from Ollama's registry, the most capable first."""
    return [Suggestion(**entry) for entry in _table()["model"]]


def starter(converts: bool = True) -> Suggestion:
    """A small model from Hugging Face, which needs no registry. `converts` says that the server imports safetensors."""
    if converts:
        return Suggestion(**_table()["starter"])
    return Suggestion(**_table()["gguf_starter"])


def suggestions(machine: Memory | None, converts: bool = True, version: str = "") -> list[Suggestion]:
    """The best few models that fit, led by the best that fits the GPU alone, and then the starter.

    `machine` is None for a server elsewhere, whose memory is not known; it is taken to be modest. Models that
    this `version` of Ollama cannot run are left out.
    """
    machine = machine or Memory(main=16 * GB)
    runnable = [model for model in _registry_models() if _runs_on(model, version)]
    fitting = [model for model in runnable if model.memory * GB <= machine.usable]
    on_gpu = [model for model in fitting if model.memory * GB <= machine.gpu]
    if on_gpu:
        fitting.remove(on_gpu[0])
        fitting.insert(0, on_gpu[0])
    return [*fitting[:SHOWN], starter(converts)]


def _runs_on(model: Suggestion, version: str) -> bool:
    return not model.since or is_at_least(version, version_numbers(model.since))


def download_size(name: str) -> int:
    """The size of a model's download in bytes, or 0 for a model that is not among the suggestions."""
    for model in [*_registry_models(), starter(converts=True), starter(converts=False)]:
        if model.name.lower() == name.lower():
            return int(model.download * GB)
    return 0
