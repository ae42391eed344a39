"""Models from Hugging Face.

huggingface_hub supplies the addresses and the user's token. The requests are made here, since its own can be neither
cancelled nor resumed, and retry for half a minute when there is no network.
"""

import asyncio
import os
import re
import shutil
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import httpx

from treadle import __version__
from treadle.certificates import checked_authority_file
from treadle.disk import private_folder
from treadle.engine.progress import ProgressMeter
from treadle.engine.weights import ModelFile, choose_files
from treadle.errors import MissingExtra, TreadleError

_SOURCE = re.compile(r"hf:\s*(\w[\w.-]*/\w[\w.-]*)(?::([\w.-]+))?", re.ASCII | re.IGNORECASE)
_SILENCE_SECONDS = 60
_RESUME = "Check the network and try again; the download carries on where it stopped."


class Repository:
    def __init__(self, source: str, downloads: Path) -> None:
        match = _SOURCE.fullmatch(source)
        if not match:
            raise TreadleError(f"{source!r} does not name a Hugging Face model. Write it as hf:OWNER/NAME.")
        self.id = match[1]
        self.variant = match[2] or ""
        self.folder = downloads / self.id.replace("/", "--")

    async def files(self) -> list[ModelFile]:
        """The files to download. Each path is named for its content, so a changed file is never resumed."""
        # The library reads this when it is imported.
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        try:
            constants = await asyncio.to_thread(import_module, "huggingface_hub.constants")
        except ImportError:
            raise MissingExtra("engine", "Importing from Hugging Face") from None
        async with self._client("Check the network, and try again.") as client:
            response = await client.get(f"{constants.ENDPOINT}/api/models/{self.id}/tree/main?recursive=true")
            response.raise_for_status()
        try:
            listed = {entry["path"]: self._file(entry) for entry in response.json() if entry["type"] == "file"}
        except (ValueError, KeyError, TypeError):
            raise TreadleError(f"{response.url.host} does not answer like Hugging Face. Check the network.") from None
        return [listed[name] for name in choose_files(listed, f"hf:{self.id}", self.variant)]

    @contextmanager
    def lock_folder(self) -> Iterator[None]:
        """Keep other processes out of the download folder, and clear it once the work inside has succeeded."""
        from filelock import FileLock, Timeout

        try:
            with FileLock(private_folder(self.folder) / "lock", timeout=0):
                yield
                shutil.rmtree(self.folder)
        except Timeout:
            raise TreadleError(f"Another treadle is getting {self.id}. Wait for it to finish.") from None
        except OSError as error:
            raise TreadleError(f"Cannot write in {self.folder}: {error.strerror}. Check that disk.") from None

    async def download(self, files: list[ModelFile], meter: ProgressMeter) -> None:
        total = sum(file.size for file in files)
        done = total - bytes_missing(files)

        def advance(count: int) -> None:
            nonlocal done
            done += count
            meter(f"Downloading {self.id.partition('/')[2]}", done, total)

        async with self._client(_RESUME) as client:
            advance(0)
            for file in files:
                await self._fetch(client, file, advance)

    @asynccontextmanager
    async def _client(self, advice: str) -> AsyncIterator[httpx.AsyncClient]:
        from huggingface_hub import get_token

        # httpx keeps the token back when it is sent on to another host.
        headers = {"User-Agent": f"treadle/{__version__}", "Accept-Encoding": "identity"}
        if token := get_token():
            headers["Authorization"] = f"Bearer {token}"
        timeout = httpx.Timeout(_longest_silence(), connect=15)
        checked_authority_file()
        try:
            async with httpx.AsyncClient(headers=headers, timeout=timeout, follow_redirects=True) as client:
                yield client
        except httpx.HTTPStatusError as error:
            raise self._refusal(error.response.status_code) from None
        # A SOCKS proxy needs a package that may be missing.
        except (httpx.HTTPError, ImportError) as error:
            cause = str(error) or type(error).__name__
            raise TreadleError(f"Cannot get {self.id} from Hugging Face: {cause}. {advice}") from None

    async def _fetch(self, client: httpx.AsyncClient, file: ModelFile, advance: Callable[[int], None]) -> None:
        from huggingface_hub import hf_hub_url

        have = _bytes_on_disk(file)
        with file.path.open("ab") as output:
            output.truncate(have)
            if have == file.size:
                return
            headers = {}
            if have:
                headers["Range"] = f"bytes={have}-"
            async with client.stream("GET", hf_hub_url(self.id, file.name), headers=headers) as response:
                response.raise_for_status()
                if response.status_code != httpx.codes.PARTIAL_CONTENT:
                    # The server sends the file from its start.
                    output.truncate(0)
                    advance(-have)
                async for data in response.aiter_bytes():
                    advance(output.write(data))
        if _bytes_on_disk(file) != file.size:
            raise TreadleError(f"{file.name} of {self.id} arrived with the wrong length. {_RESUME}")

    def _file(self, entry: dict[str, Any]) -> ModelFile:
        sha256 = (entry.get("lfs") or {}).get("oid", "")
        return ModelFile(entry["path"], self.folder / Path(entry["oid"]).name, entry["size"], sha256)

    def _refusal(self, status: int) -> TreadleError:
        if status in (401, 403, 404):
            return TreadleError(
                f"Hugging Face has no model {self.id} open to you ({status}). Check the spelling; "
                "for a gated or private model, accept its terms there and set HF_TOKEN."
            )
        return TreadleError(f"Hugging Face answered {status} for {self.id}. Try again later.")


def bytes_missing(files: list[ModelFile]) -> int:
    """Bytes still to be downloaded."""
    return sum(file.size - _bytes_on_disk(file) for file in files)


def _bytes_on_disk(file: ModelFile) -> int:
    """How much of `file` an earlier download left. Something longer than the file is of no use."""
    if not file.path.exists():
        return 0
    size = file.path.stat().st_size
    if size > file.size:
        return 0
    return size


def _longest_silence() -> int:
    """The seconds to wait for data. Hugging Face's own variable can only lengthen them."""
    seconds = os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", "")
    if seconds.isdigit():
        return max(_SILENCE_SECONDS, int(seconds))
    return _SILENCE_SECONDS
