"""Getting, unloading and deleting the models of an Ollama server.

A `source` is what the user names a model by. There are three kinds: a name in Ollama's registry, which the server
pulls itself; `hf:OWNER/NAME`, which treadle downloads from Hugging Face and then imports; and the path of a file or
folder, which is imported as it is. An import gets a name made from its source, and `state.json` remembers which.
"""

import asyncio
import logging
import os
import re
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any

from treadle.backends.base import Backend
from treadle.backends.choice import last_model, remember_model
from treadle.backends.ollama import OllamaBackend
from treadle.config import Config, expand_home
from treadle.config.hosts import is_local
from treadle.engine.hub import Repository, bytes_missing
from treadle.engine.importing import import_files, is_safetensors, room_needed
from treadle.engine.machine import Memory, memory, require_disk
from treadle.engine.progress import ProgressMeter, Report
from treadle.engine.server import UNFINISHED_PULL, engine_folder, models_folder, within_reach
from treadle.engine.suggestions import Suggestion, download_size, starter, suggestions
from treadle.engine.versions import JOINS_PIECES, RUNS_LLAMA_SERVER, STOPS_CONVERTING, is_at_least, ollama_version
from treadle.engine.weights import ModelFile, build_name, is_projector, is_split, local_files
from treadle.engine.window import remember_window
from treadle.errors import TreadleError, Unreachable
from treadle.messages import Model

_UNLOAD_SECONDS = 5
_NO_ROUTE = ("dial tcp", "no such host", "timeout", "proxyconnect", "tls:", "connection re", "max retries", "forbidden")

log = logging.getLogger(__name__)


class RegistryUnreachable(TreadleError):
    """The server cannot reach the registry that a model comes from."""


def tidy_source(text: str) -> str:
    """The source in what people paste: a quoted name, the command on Ollama's site, or a Hugging Face address."""
    source = re.sub(r"^ollama\s+(?:run|pull)\s+", "", text.strip()).strip("\"'")
    source = re.sub(r"^https://ollama\.com/(?:library/)?", "", source)
    return re.sub(r"(?i)^(?:hf:\s*|https://huggingface\.co/)(.*?)/?$", r"hf:\1", source)


def local_path(source: str) -> Path | None:
    """The file or folder that `source` names, if it is a path.

    A bare word is a model's name even beside a folder of that name, unless the folder holds weights.
    """
    if source.startswith("hf:"):
        return None
    path = expand_home(source)
    if source.startswith(("/", ".", "~")) or source.lower().endswith((".gguf", ".safetensors")):
        return path.absolute()
    if not os.access(path, os.R_OK):
        return None
    holds_weights = any(path.glob("*.safetensors")) or any(path.glob("*.gguf"))
    if holds_weights:
        return path.absolute()
    return None


def library_of(config: Config, backend: Backend) -> "Library | None":
    """None for a server that brings its own models."""
    if isinstance(backend, OllamaBackend):
        return Library(config, backend)
    return None


class Library:
    def __init__(self, config: Config, backend: OllamaBackend) -> None:
        self.config = config
        self.backend = backend

    @property
    def machine(self) -> Memory | None:
        """The server's memory, which is known only when it is on this machine."""
        if not is_local(self.backend.url):
            return None
        return within_reach(self.config, memory())

    async def suggestions(self) -> list[Suggestion]:
        return suggestions(self.machine, await self._converts(), await ollama_version(self.backend))

    async def starter(self) -> Suggestion:
        return starter(await self._converts())

    async def installed(self, source: str) -> str | None:
        """The name under which the server already has `source`. A local file may have changed, so it never counts."""
        if local_path(source):
            return None
        name = self._imports().get(source.lower(), _listed_name(source)).lower()
        for known in await self._names():
            if known.lower() in (name, f"{name}:latest"):
                return known
        if self.backend.unlisted(source):
            return source
        return None

    async def get(self, source: str, report: Report | None = None) -> str:
        """Pull or import a `tidy_source`, and give the model's name. Cancelling keeps what has been downloaded."""
        meter = ProgressMeter(report)
        log.info("getting %s", source)
        if source.startswith("hf:"):
            return await self._import_from_hub(source, meter)
        if path := local_path(source):
            return await self._import_from_disk(path, meter)
        await self._pull(source, meter)
        return await self.installed(source) or _listed_name(source)

    async def unload(self, model: Model) -> None:
        await self.backend.client.call("POST", "/api/generate", {"model": model.name, "keep_alive": 0, "stream": False})
        # The server answers first and unloads afterwards, once no request is using the model.
        with suppress(TimeoutError):
            async with asyncio.timeout(_UNLOAD_SECONDS):
                while (await self.backend.model(model.name)).loaded:
                    await asyncio.sleep(0.1)

    async def delete(self, model: Model) -> None:
        await self.backend.client.call("DELETE", "/api/delete", {"model": model.name})
        remember_window(self.config, model, None)
        kept = {source: name for source, name in self._imports().items() if name != model.name}
        self.config.state.set("imports", kept)
        if last_model(self.config) in (model.name, model.name.removesuffix(":latest")):
            remember_model(self.config, None)

    async def _converts(self) -> bool:
        return not is_at_least(await ollama_version(self.backend), STOPS_CONVERTING)

    async def _usable(self, files: list[ModelFile]) -> list[ModelFile]:
        """Those of a model's files that this version of Ollama can use. Pieces that it cannot join are refused."""
        version = await ollama_version(self.backend)
        if is_split(files[0].name) and not is_at_least(version, JOINS_PIECES):
            raise TreadleError(
                f"{files[0].name} is one piece of a split GGUF file, which takes Ollama 0.30 or later. "
                "Update Ollama, or join the pieces with `llama-gguf-split --merge` and import the result."
            )
        if is_at_least(version, RUNS_LLAMA_SERVER):
            return files
        # Older versions load a separate projector only for a few kinds of model.
        return [file for file in files if not is_projector(file.name)]

    async def _will_convert(self, files: list[ModelFile], title: str) -> bool:
        """Whether the server will convert `files`. Safetensors that it could neither convert nor run are refused."""
        if not is_safetensors(files):
            return False
        if await self._converts():
            return True
        if self.machine and self.machine.apple:
            return False
        raise TreadleError(
            f"{title} holds safetensors, which this Ollama no longer converts and runs only on Apple silicon. "
            f"Choose a GGUF build of the model, such as {starter(converts=False).name}."
        )

    async def _import_from_disk(self, path: Path, meter: ProgressMeter) -> str:
        files = await self._usable(local_files(path))
        converting = await self._will_convert(files, path.name)
        require_disk(f"Importing {path.name}", *self._disk_needs(room_needed(files)))
        origin = files[0].path
        if is_safetensors(files):
            origin = origin.parent
        origin = origin.resolve()
        name = await self._name_for(str(origin), build_name(origin.name))
        await import_files(self.backend.client, name, files, meter, converting)
        return name

    async def _import_from_hub(self, source: str, meter: ProgressMeter) -> str:
        repository = Repository(source, engine_folder(self.config) / "downloads")
        name = await self._name_for(source.lower(), source.rpartition("/")[2])
        meter(f"Looking for {repository.id}")
        files = await self._usable(await repository.files())
        converting = await self._will_convert(files, repository.id)
        download = (repository.folder, bytes_missing(files))
        require_disk(f"Getting {repository.id}", download, *self._disk_needs(room_needed(files)))
        with repository.lock_folder():
            await repository.download(files, meter)
            await import_files(self.backend.client, name, files, meter, converting)
        return name

    async def _pull(self, source: str, meter: ProgressMeter) -> None:
        if self.config.state.get(UNFINISHED_PULL) != source:
            require_disk(f"Getting {source}", *self._disk_needs(download_size(source)))
        meter(f"Looking for {source}")
        done: dict[str, int] = {}
        totals: dict[str, int] = {}
        body = {"model": source, "insecure": source.startswith("http://")}
        async with aclosing(self.backend.client.stream("/api/pull", body)) as parts:
            while (part := await _next_part(parts, source)).get("status") != "success":
                if "digest" in part:
                    layer = part["digest"]
                    is_new = layer not in totals
                    done[layer] = part.get("completed", 0)
                    totals[layer] = part.get("total", 0)
                    if is_new:
                        require_disk(f"Getting {source}", *self._disk_needs(totals[layer] - done[layer]))
                        self.config.state.set(UNFINISHED_PULL, source)
                    meter(f"Downloading {source}", sum(done.values()), sum(totals.values()))
                elif totals:
                    meter("Checking the files")
                else:
                    meter(f"Looking for {source}")
        self.config.state.set(UNFINISHED_PULL, None)

    async def _name_for(self, source: str, title: str) -> str:
        """The name that `source` had last time, or a new one: an import never replaces another model."""
        imports = self._imports()
        if source in imports:
            return imports[source]
        stem = _name_from(title)
        taken = {name.lower() for name in (*await self._names(), *imports.values())}
        name = f"{stem}:latest"
        number = 1
        while name in taken:
            number += 1
            name = f"{stem}-{number}:latest"
        self.config.state.set("imports", {**imports, source: name})
        return name

    async def _names(self) -> list[str]:
        return [model.name for model in await self.backend.models()]

    def _imports(self) -> dict[str, str]:
        return dict(self.config.state.get("imports") or {})

    def _disk_needs(self, size: int) -> list[tuple[Path, int]]:
        """What the server needs of this machine's disk to store `size` bytes, in the form `require_disk` takes."""
        if not is_local(self.backend.url):
            return []
        return [(models_folder(self.config), size)]


def _name_from(title: str) -> str:
    """A name that Ollama takes, made from a file's or a repository's: `My Model.gguf` gives `my-model`."""
    name = title.lower().removesuffix(".gguf")
    name = re.sub(r"[^a-z0-9_.]+", "-", name)
    return name.strip("-._")[:70] or "model"


def _listed_name(source: str) -> str:
    """The name under which Ollama lists a model that it pulled from `source`."""
    return source.rpartition("://")[2].removeprefix("registry.ollama.ai/").removeprefix("library/")


async def _next_part(parts: AsyncIterator[dict[str, Any]], source: str) -> dict[str, Any]:
    try:
        return await anext(parts)
    except StopAsyncIteration:
        raise TreadleError(f"The server stopped while it was getting {source}. Try again to carry on.") from None
    except Unreachable:
        raise
    except TreadleError as error:
        raise _pull_failure(source, " ".join(str(error).split())) from None


def _pull_failure(source: str, cause: str) -> TreadleError:
    if "file does not exist" in cause:
        return TreadleError(f"The registry has no model {source!r}. Check the name and tag at ollama.com/library.")
    if "invalid model name" in cause or "unqualified name" in cause:
        return TreadleError(
            f"{source!r} is not a model's name. Give a name such as qwen3.5:9b, hf:OWNER/NAME, or a file's path."
        )
    if any(wording in cause.lower() for wording in _NO_ROUTE):
        return RegistryUnreachable(f"Ollama's registry is out of reach ({cause.rpartition(': ')[2]}).")
    return TreadleError(f"Cannot get {source}: {cause}")
