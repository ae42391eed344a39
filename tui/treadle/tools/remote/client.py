"""The command servers that the user has paired with, and speaking to one."""

import asyncio
import shlex
import ssl
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from treadle.certificates import checked_authority_file
from treadle.config import Folders, State
from treadle.config.hosts import shown
from treadle.errors import TreadleError

MAX_ANSWER_BYTES = 128 * 2**20
ANSWER_SECONDS = 15

T = TypeVar("T")


class RemoteCommand(Struct, frozen=True, omit_defaults=True):
    command: str
    args: tuple[str, ...]
    cwd: str | None = None

    def __str__(self) -> str:
        line = shlex.join([self.command, *self.args])
        if self.cwd:
            line += f"   (in {shlex.quote(self.cwd)})"
        return line


class RemoteOutcome(Struct, frozen=True):
    command: str
    status: str
    stdout: str = ""
    stderr: str = ""
    exit_code: int | None = None
    message: str = ""


class Remote(Struct, frozen=True):
    url: str
    key: str = ""
    certificate: str = ""
    """PEM to trust in place of the system's authorities."""

    def __repr__(self) -> str:
        return f"Remote({shown(self.url)!r})"

    async def pair(self, code: str) -> "Remote":
        key = await self._ask("/key", "key", str, {"X-Pairing-Code": code})
        return msgspec.structs.replace(self, key=key)

    async def commands(self) -> list[str]:
        return await self._ask("/command", "commands", list[str], {"X-API-KEY": self.key})

    async def execute(self, commands: list[RemoteCommand], seconds: float) -> list[RemoteOutcome]:
        headers = {"X-API-KEY": self.key, "Content-Type": "application/json"}
        body = msgspec.json.encode({"commands": commands})
        return await self._ask("/execute", "result", list[RemoteOutcome], headers, body, seconds)

    async def _ask(
        self,
        path: str,
        field: str,
        kind: type[T],
        headers: dict[str, str],
        body: bytes | None = None,
        seconds: float = ANSWER_SECONDS,
    ) -> T:
        """Send one request, and give `field` of its answer as a `kind`. Every failure is a `TreadleError`."""
        import httpx

        where = shown(self.url)
        try:
            async with asyncio.timeout(seconds):
                status, data = await self._exchange(path, headers, body)
            answer = msgspec.json.decode(data, type=dict[str, Any])
            if status != 200:
                message = f"{where} refused ({status}): {str(answer['message'])[:2000]}"
                if status == 401 and self.key:
                    message += " To pair again: treadle remote add."
                raise TreadleError(message)
            return msgspec.convert(answer[field], kind)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise TreadleError(
                f"Cannot reach {where} ({str(error) or 'timed out'}). Check that `treadle serve` and any tunnel are up."
            ) from None
        except (httpx.HTTPError, TimeoutError) as error:
            cause = str(error) or f"waited {seconds:g} s"
            message = f"{where} gave no answer ({cause})."
            if body:
                message += " Some of the commands may have run."
            raise TreadleError(message) from None
        except (msgspec.DecodeError, KeyError, UnicodeError, RecursionError):
            raise TreadleError(f"{where} does not answer like `treadle serve`. Check the address.") from None

    async def _exchange(self, path: str, headers: dict[str, str], body: bytes | None) -> tuple[int, bytearray]:
        import httpx

        # Plain HTTP needs no certificates, and loading them is slow.
        trust: ssl.SSLContext | bool = False
        if self.url.startswith("https"):
            if not self.certificate:
                checked_authority_file()
            trust = ssl.create_default_context(cadata=self.certificate or None)
        async with (
            httpx.AsyncClient(verify=trust, trust_env=False, timeout=httpx.Timeout(None, connect=5)) as http,
            http.stream("POST" if body else "GET", self.url + path, headers=headers, content=body) as response,
        ):
            data = bytearray()
            async for piece in response.aiter_bytes():
                data += piece
                if len(data) > MAX_ANSWER_BYTES:
                    raise TreadleError(f"The answer from {shown(self.url)} is over {MAX_ANSWER_BYTES >> 20} MB.")
            return response.status_code, data


class Remotes:
    """The paired servers. They have a private file of their own, so that no other file holds a key."""

    def __init__(self, folders: Folders) -> None:
        self.state = State(folders.data / "remotes.json")

    def all(self) -> dict[str, Remote]:
        try:
            return msgspec.convert(self.state.get("remotes", {}), dict[str, Remote])
        except msgspec.ValidationError as error:
            raise TreadleError(f"Cannot read {self.state.path}: {error}. Delete it and pair again.") from None

    def save(self, name: str, remote: Remote) -> None:
        self.state.update("remotes", lambda saved: (saved or {}) | {name: msgspec.to_builtins(remote)})

    def remove(self, name: str) -> None:
        self.state.update("remotes", lambda saved: {key: value for key, value in (saved or {}).items() if key != name})
