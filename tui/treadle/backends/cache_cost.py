"""The memory that a model's context takes, worked out from the metadata of its GGUF file.

For each token, each layer of the model caches a key and a value for each of its heads. A full layer keeps the whole
window, so its cost grows with the window. A sliding layer keeps only the last few tokens, so its cost is fixed.
A recurrent layer keeps nothing for each token.

A `shape` is that metadata without the architecture's prefix: `block_count` stands for `llama.block_count`.
"""

from typing import Any

_ELEMENT_BYTES = 2
_MOST_LAYERS = 1000
_SLIDING_SLACK = 4096
"""Tokens that a sliding layer keeps beyond its window, for the batch being read and for going back."""

_PER_LAYER = ("attention.head_count", "attention.head_count_kv", "attention.sliding_window_pattern")
_SLIDING_PERIOD = {"gemma3": 6, "gptoss": 2, "gpt-oss": 2}
"""Architectures whose files may omit the pattern, because the server knows it: one layer in so many is not sliding."""


def is_abridged(shape: dict[str, Any]) -> bool:
    """Whether the server left out a figure for each layer, as Ollama does unless it is asked to be verbose."""
    return any(shape.get(key, 0) in (None, []) for key in _PER_LAYER)


def cache_cost(shape: dict[str, Any], architecture: str = "") -> tuple[int, int]:
    """Bytes for each token of the window, and bytes whatever the window. Both are 0 if `shape` does not tell."""
    if is_abridged(shape):
        return 0, 0
    growing = fixed = 0
    try:
        # The last layers of some models read an earlier layer's cache.
        layers = min(shape["block_count"], _MOST_LAYERS) - shape.get("attention.shared_kv_layers", 0)
        full_every = shape.get("full_attention_interval") or 1
        for layer in range(layers):
            if _is_sliding(shape, layer, architecture):
                tokens = shape["attention.sliding_window"] + _SLIDING_SLACK
                fixed += _layer_bytes(shape, layer, "_swa") * tokens
            elif (layer + 1) % full_every == 0:
                growing += _layer_bytes(shape, layer)
    except (LookupError, TypeError, ZeroDivisionError):
        return 0, 0
    return growing, fixed


def uniform_cost(shape: dict[str, Any]) -> int:
    """Bytes for each token if every layer is charged alike, and figures that differ by layer are not known."""
    alike = {key: value for key, value in shape.items() if isinstance(value, int)}
    try:
        return _layer_bytes(alike, 0) * alike["block_count"]
    except (LookupError, TypeError, ZeroDivisionError):
        return 0


def _is_sliding(shape: dict[str, Any], layer: int, architecture: str) -> bool:
    pattern = shape.get("attention.sliding_window_pattern", _SLIDING_PERIOD.get(architecture))
    if not pattern or not shape.get("attention.sliding_window"):
        return False
    if isinstance(pattern, list):
        return bool(pattern[layer % len(pattern)])
    is_full = (layer + 1) % pattern == 0
    return not is_full


def _layer_bytes(shape: dict[str, Any], layer: int, suffix: str = "") -> int:
    """The bytes that one layer caches for each token. A figure whose key ends in `suffix` is preferred."""

    def figure(name: str) -> Any:
        value = shape.get(f"attention.{name}{suffix}", shape.get(f"attention.{name}"))
        if isinstance(value, list):
            return value[layer]
        return value

    heads = figure("head_count_kv")
    if heads is None:
        heads = figure("head_count")
    if not heads:
        return 0
    key_length = figure("key_length") or shape["embedding_length"] // figure("head_count")
    value_length = figure("value_length") or key_length
    return int(_ELEMENT_BYTES * heads * (key_length + value_length))
