"""How many tokens of context each model is given.

The user's choice comes first: the `num_ctx` setting, then a window typed in the model picker, then the Modelfile's.
Otherwise treadle takes the largest window whose cache fits in memory beside the model. No window is larger than
the one that the model was trained for.

Two things are remembered for each model in `state.json`: a window that the user typed, and whether the server ran the
model on the CPU though the machine has a GPU. treadle's own choice is not stored, but worked out each time.
"""

import re
from contextlib import suppress
from dataclasses import replace

from treadle.config import Config
from treadle.config.hosts import is_local, shown
from treadle.config.settings import MIN_WINDOW
from treadle.engine.machine import GB, Memory, memory
from treadle.engine.server import within_reach
from treadle.errors import TreadleError
from treadle.messages import Model

SMALLEST = 8192
"""The least that treadle chooses, even if memory is short. Below it an agent cannot hold a file and a few steps."""
USUAL = 32768
"""The choice when the server's memory is not known."""
_UNDESCRIBED = 65536
"""The most for a model whose trained window is not known."""
_STEP = 4096
_MOST_TYPED = 2**24
_WORKING_MEMORY = GB
_WORKING_BYTES_A_TOKEN = 4096
"""The server's buffers for one batch of the prompt grow with the window too."""
_LEAST_ASSUMED_COST = 65536
_WEIGHT_BYTES_A_CACHE_BYTE = 100_000

# Keys of the state. Each holds a table with an entry for a model.
_TYPED = "typed_windows"
_ON_CPU = "on_cpu"
_MIXED = "windows"
"""Written by earlier versions, which kept their own guesses beside the windows that the user typed."""


def window_for(config: Config, model: Model) -> int:
    """The window for a model that is about to be used. What that shows about the model is remembered."""
    was_described = bool(model.trained_window) or model.cloud
    if config.backend_kind.sets_window and was_described:
        # The choice comes out the same next time, so a data folder that cannot be written need not stop the work.
        with suppress(TreadleError):
            _update_entries(config, model)
    return planned_window(config, model)


def planned_window(config: Config, model: Model) -> int:
    """What `window_for` would give, with nothing written."""
    chosen = config.num_ctx or _typed(config, model) or model.own_window
    if chosen:
        return _within_training(chosen, model)
    if not config.backend_kind.sets_window:
        # Such a server fixes its own window, and may have another at its next start.
        return model.loaded_window or model.trained_window or USUAL
    if not is_local(config.url):
        return fitting_window(model, None)
    machine = within_reach(config, memory())
    if _runs_on_cpu(config, model):
        machine = replace(machine, gpu=0, unified=False)
    return fitting_window(model, machine)


def read_window(text: str, model: Model) -> int | None:
    """A window as people type it: 16384, 16,384 or 16k. Nothing at all leaves the choice to treadle."""
    if not text.strip():
        return None
    window = _token_count(text)
    most = model.trained_window or _MOST_TYPED
    if not MIN_WINDOW <= window <= most:
        raise TreadleError(f"The window is a number of tokens from {MIN_WINDOW:,} to {most:,}, such as 8192 or 8k.")
    return window


def remember_window(config: Config, model: Model, window: int | None) -> None:
    """Keep a window that the user typed. None leaves the choice to treadle."""
    _store(config, _TYPED, model, window)


def known_models(config: Config) -> list[str]:
    """The names of the models that have been used."""
    keys = _stored(config, _TYPED) | _stored(config, _MIXED)
    return sorted({key.partition(" at ")[0] for key in keys})


def fitting_window(model: Model, machine: Memory | None) -> int:
    """The largest window whose cache fits beside the model. `machine` is None for a server elsewhere."""
    most = model.trained_window or _UNDESCRIBED
    if model.cloud:
        return most
    if machine is None or not (model.size or model.cache_bytes_per_token):
        return min(USUAL, most)
    room = machine.usable
    fits_the_gpu = memory_needed(model, min(SMALLEST, most)) <= machine.gpu
    if fits_the_gpu:
        room = machine.gpu
    tokens = (room - memory_needed(model, 0)) // _bytes_a_token(model)
    return min(max(tokens // _STEP * _STEP, SMALLEST), most)


def memory_needed(model: Model, window: int) -> int:
    return model.size + _WORKING_MEMORY + model.cache_fixed_bytes + window * _bytes_a_token(model)


def _bytes_a_token(model: Model) -> int:
    """Ollama gives no head counts for some models, such as those that it runs with MLX. Their size then decides.

    For each suggested model whose heads are known, that gives more than the true cost.
    """
    assumed = max(model.size // _WEIGHT_BYTES_A_CACHE_BYTE, _LEAST_ASSUMED_COST)
    return (model.cache_bytes_per_token or assumed) + _WORKING_BYTES_A_TOKEN


def model_warning(model: Model) -> str | None:
    """What will make this model work badly as it is set up now."""
    if model.no_template and model.chat:
        return (
            "Ollama has no chat template for this model, so it gets no instructions and will answer badly. "
            "Update Ollama to 0.30 or later, or give it a TEMPLATE with `ollama create`."
        )
    return spill_warning(model)


def spill_warning(model: Model) -> str | None:
    """A warning if only part of the loaded model fits on the GPU."""
    # A machine with no GPU has nothing to spill from, so a share of 0 is no cause for a warning.
    if not model.loaded or not 0 < model.gpu_share < 0.995:
        return None
    return (
        f"{1 - model.gpu_share:.0%} of {model.name} has spilled from the GPU to the CPU, which is much slower. "
        "Choose a smaller window or a smaller model."
    )


def _within_training(window: int, model: Model) -> int:
    return min(window, model.trained_window or window)


def _token_count(text: str) -> int:
    """The number in `16,384` or `16k`. It is 0 for a text that is no such number."""
    match = re.fullmatch(r"(\d{1,9})(k?)", re.sub(r"[\s,_]", "", text.lower()))
    if not match:
        return 0
    if match[2]:
        return int(match[1]) * 1024
    return int(match[1])


def _update_entries(config: Config, model: Model) -> None:
    """Bring the model's entries in the state up to date. Nothing is written if they already are."""
    key = _key(config, model)
    # Even a model with no typed window gets an entry, which is how `known_models` finds it.
    typed = _typed(config, model) or None
    if _stored(config, _TYPED).get(key, 0) != typed:
        remember_window(config, model, typed)
    on_cpu = _runs_on_cpu(config, model)
    if _stored(config, _ON_CPU).get(key, False) != on_cpu:
        _store(config, _ON_CPU, model, on_cpu)


def _typed(config: Config, model: Model) -> int:
    """The window that the user typed for this model, or 0."""
    key = _key(config, model)
    typed = _stored(config, _TYPED)
    if key in typed:
        return _valid_window(typed[key])
    window = _valid_window(_stored(config, _MIXED).get(key))
    if window and window == _earlier_guess(config, model):
        return 0
    return window


def _valid_window(stored: object) -> int:
    if isinstance(stored, int) and stored >= MIN_WINDOW:
        return stored
    return 0


def _earlier_guess(config: Config, model: Model) -> int:
    """The window that an earlier version would have saved unasked. Any other must have been typed.

    The figures here are that version's, and must not follow today's.
    """
    if not config.backend_kind.sets_window:
        return 0
    if not is_local(config.url) or not model.uniform_bytes_per_token:
        if model.cloud:
            return _within_training(65536, model)
        return _within_training(32768, model)
    machine = memory()
    if machine.apple:
        machine = replace(machine, gpu=machine.main * 7 // 10)

    def needed(window: int) -> int:
        return model.size + GB + window * model.uniform_bytes_per_token

    window, room = 32768, machine.usable
    if needed(_within_training(8192, model)) <= machine.gpu:
        window, room = 65536, machine.gpu
    while window > 8192 and needed(window) > room:
        window //= 2
    return _within_training(window, model)


def _runs_on_cpu(config: Config, model: Model) -> bool:
    """Whether the server runs the model without the GPU. That shows only while it is loaded, so it is remembered."""
    if model.loaded and is_local(config.url) and memory().gpu:
        return not model.gpu_share
    return bool(_stored(config, _ON_CPU).get(_key(config, model)))


def _stored(config: Config, table: str) -> dict[str, object]:
    return config.state.get(table) or {}


def _store(config: Config, table: str, model: Model, value: object) -> None:
    config.state.update(table, lambda old: (old or {}) | {_key(config, model): value})


def _key(config: Config, model: Model) -> str:
    if is_local(config.url):
        return model.name
    return f"{model.name} at {shown(config.url)}"
