"""Handing a model's files to Ollama, which may be on another machine."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import aclosing

from treadle.backends.ollama_client import OllamaClient
from treadle.engine.machine import GB
from treadle.engine.progress import ProgressMeter
from treadle.engine.weights import ModelFile
from treadle.errors import TreadleError, Unreachable

_BLOCK = 4 << 20
_LARGE = 8 * GB


def room_needed(files: list[ModelFile]) -> int:
    """The bytes of disk that importing takes."""
    size = sum(file.size for file in files)
    if is_safetensors(files):
        # At its peak a conversion holds the upload and two copies of the converted weights.
        return size * 16 // 5
    return size


async def import_files(
    client: OllamaClient, name: str, files: list[ModelFile], meter: ProgressMeter, convert: bool = True
) -> None:
    checking = _Reader(files, meter, "Checking the files")
    sending = _Reader(files, meter, "Copying into Ollama")
    digests = {file.name: await _digest(file, checking) for file in files}
    for file in files:
        await client.upload(digests[file.name], sending.blocks(file))
    without_folders = {path.rpartition("/")[2]: digest for path, digest in digests.items()}
    body: dict[str, object] = {"model": name, "files": without_folders}
    if convert and is_safetensors(files):
        body["quantize"] = _quantization(sending.total)
    meter("Converting the model")
    try:
        await _create(client, body, meter)
    except Unreachable:
        raise
    except TreadleError as error:
        raise TreadleError(
            f"Ollama cannot import this model: {str(error).rstrip('.')}. "
            "Try a complete GGUF build of it, or a newer Ollama."
        ) from None


def _quantization(size: int) -> str:
    """Large safetensors are stored in four bits a weight. Smaller models lose too much by that, and get eight."""
    if size > _LARGE:
        return "q4_K_M"
    return "q8_0"


async def _create(client: OllamaClient, body: dict[str, object], meter: ProgressMeter) -> None:
    async with aclosing(client.stream("/api/create", body)) as parts:
        async for part in parts:
            if part.get("status") == "success":
                return
            if part.get("total"):
                meter("Quantizing the model", part.get("completed", 0), part["total"])
    raise TreadleError("the server stopped before it had finished")


class _Reader:
    """Reads the files in turn, as one step of progress."""

    def __init__(self, files: list[ModelFile], meter: ProgressMeter, step: str) -> None:
        self.total = sum(file.size for file in files)
        self._done = 0
        self._meter = meter
        self._step = step

    async def blocks(self, file: ModelFile) -> AsyncIterator[bytes]:
        try:
            with file.path.open("rb") as source:
                while block := await asyncio.to_thread(source.read, _BLOCK):
                    self._done += len(block)
                    self._meter(self._step, self._done, self.total)
                    yield block
        except OSError as error:
            raise TreadleError(f"Cannot read {file.path}: {error.strerror}. Check its permissions.") from None


async def _digest(file: ModelFile, reader: _Reader) -> str:
    digest = hashlib.sha256()
    async for block in reader.blocks(file):
        digest.update(block)
    if file.sha256 and digest.hexdigest() != file.sha256:
        file.path.unlink()
        raise TreadleError(f"{file.name} was damaged on the way, and has been discarded. Try again.")
    return f"sha256:{digest.hexdigest()}"


def is_safetensors(files: list[ModelFile]) -> bool:
    return files[0].name.endswith(".safetensors")
