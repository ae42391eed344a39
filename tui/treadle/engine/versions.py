"""What each version of Ollama can do."""

import re

from treadle.backends.ollama import OllamaBackend
from treadle.errors import TreadleError, Unreachable

KEEPS_MESSAGES = (0, 12, 6)
"""The first version that can be told not to drop messages when the window is full."""
RUNS_LLAMA_SERVER = (0, 30, 0)
"""The first version that runs GGUF models in llama-server, which can draft tokens from the prompt."""
JOINS_PIECES = (0, 30, 0)
"""The first version that imports the pieces of a split GGUF file."""
STOPS_CONVERTING = (0, 34, 1)
"""The first version that no longer converts safetensors to GGUF. It runs them only with MLX, on Apple silicon."""


async def ollama_version(backend: OllamaBackend) -> str:
    """The server's version, or an empty text if it does not say."""
    try:
        answer = await backend.client.call("GET", "/api/version")
        return str(answer["version"])
    except Unreachable:
        raise
    except (TreadleError, KeyError, TypeError):
        return ""


def version_numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def is_at_least(version: str, least: tuple[int, ...]) -> bool:
    numbers = version_numbers(version)
    if not numbers:
        return False
    # A build from source calls itself 0.0.0, and is taken to be new.
    is_from_source = not any(numbers)
    return is_from_source or numbers >= least
