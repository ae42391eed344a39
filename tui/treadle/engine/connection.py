"""Reaching the configured model server, for callers that know only the settings."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from treadle.backends.base import Backend
from treadle.backends.choice import NoModels, usable
from treadle.config import Config
from treadle.engine.server import ensure_server

# The front ends may not import `treadle.backends`, so they get these few of its names from here.
__all__ = ["Backend", "NoModels", "connected", "open_backend", "usable"]


async def open_backend(config: Config) -> Backend:
    url = await ensure_server(config)
    # In a thread, since the import is slow enough to hold up the keyboard.
    return await asyncio.to_thread(_BUILDERS[config.backend], config, url)


@asynccontextmanager
async def connected(config: Config) -> AsyncIterator[Backend]:
    backend = await open_backend(config)
    try:
        yield backend
    finally:
        await backend.close()


def _ollama(config: Config, url: str) -> Backend:
    from treadle.backends.ollama import OllamaBackend

    return OllamaBackend(url)


def _openai(config: Config, url: str) -> Backend:
    from treadle.backends.openai import OpenAIBackend

    return OpenAIBackend(url, config.api_key)


_BUILDERS = {"ollama": _ollama, "openai": _openai}
