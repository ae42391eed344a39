"""The `ollama` package, with its gaps made up. The live tests pin each one."""

import json
import logging
import os
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

import httpx
import msgspec

from treadle.backends.quirks import means
from treadle.backends.retries import Refused, successful_response
from treadle.backends.turns import shape_refusal
from treadle.backends.wire import broken_connection, client_options, encode_body, lines
from treadle.config.hosts import credentials, server_url, shown
from treadle.errors import BrokenReply, CallParseError, TreadleError, Unreachable

# Importing the package builds a client from the environment, and raises on a SOCKS proxy or a bare IPv6 host.
_upsetting = [name for name in os.environ if name.upper().endswith(("_PROXY", "OLLAMA_HOST"))]
_hidden = {name: os.environ.pop(name) for name in _upsetting}
try:
    import ollama
finally:
    os.environ.update(_hidden)

_INSIDE_A_REPLY = -1
"""The status that the package gives to an error line in a reply that began well."""
_BUSY = (429, 502, 503, 504)
"""Ollama answers 503 when its queue is full. A 500 is a call that it cannot parse or a model that it cannot load."""

log = logging.getLogger(__name__)


class OllamaClient(ollama.AsyncClient):
    """Speaks plain JSON: the package's models drop `truncate`, `shift`, call ids, `remote_host` and nested schemas."""

    def __init__(self, url: str) -> None:
        # The package drops a name and password from the address, and sends OLLAMA_API_KEY to any server.
        super().__init__(shown(url), auth=credentials(url), **client_options(url))
        if not _takes_key(url):
            self._client.headers.pop("Authorization", None)
        self.url = url

    async def call(self, method: str, path: str, body: dict[str, Any] | None = None, timeout: float | None = 30) -> Any:
        with self._plain_errors():
            content = await self._whole_answer(method, path, body, timeout)
            return json.loads(content or b"{}")

    async def details(self, name: str, verbose: bool = False) -> dict[str, Any]:
        """The answer of /api/show without the vocabulary, which would take tens of megabytes to decode."""
        body: dict[str, Any] = {"model": name}
        if verbose:
            body["verbose"] = True
        with self._plain_errors():
            content = await self._whole_answer("POST", "/api/show", body, timeout=30)
            parts = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
            info = msgspec.json.decode(parts.pop("model_info", b"null"), type=dict[str, msgspec.Raw] | None) or {}
            kept = {key: msgspec.json.decode(raw) for key, raw in info.items() if not key.startswith("tokenizer.")}
            details = {key: msgspec.json.decode(raw) for key, raw in parts.items()}
            return details | {"model_info": kept}

    async def stream(self, path: str, body: dict[str, Any]) -> AsyncGenerator[dict[str, Any]]:
        """Each JSON line of the answer.

        The package's own reader splits lines at U+0085, and leaves the connection open when it is abandoned.
        """
        content = encode_body(body)
        with self._plain_errors():
            log.debug("%s for %s, %d bytes", path, body.get("model"), len(content or ""))
            request = self._client.build_request("POST", path, content=content)
            async with successful_response(self._client, request, self._refusal) as response:
                async for line in lines(response):
                    yield _parse_line(line)

    async def upload(self, digest: str, blocks: AsyncIterator[bytes]) -> None:
        """Send a file, unless the server has it. The package's own upload always sends it, and tells no progress."""
        with self._plain_errors():
            existing = await self._client.head(f"/api/blobs/{digest}")
            if not existing.is_success:
                await self._request_raw("POST", f"/api/blobs/{digest}", content=blocks)  # type: ignore[no-untyped-call]

    def not_ollama(self) -> TreadleError:
        return TreadleError(f"{shown(self.url)} does not answer like Ollama. Check --host, or use --backend openai.")

    async def _whole_answer(self, method: str, path: str, body: dict[str, Any] | None, timeout: float | None) -> bytes:
        request = self._client.build_request(method, path, content=encode_body(body), timeout=timeout)
        async with successful_response(self._client, request, self._refusal) as response:
            return await response.aread()

    def _refusal(self, body: str, status: int) -> TreadleError:
        """The error that a failed answer stands for. The package takes the message out of a JSON body."""
        text = str(ollama.ResponseError(body, status).error)
        log.info("the server's error (%d): %s", status, text)
        return _failure(text[:500], status, shown(self.url))

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        """Turn the failures of the package and of httpx into treadle's."""
        where = shown(self.url)
        try:
            yield
        except (ConnectionError, httpx.ConnectError, httpx.TimeoutException):
            raise Unreachable(
                f"No Ollama server answers at {where}. Start it with `ollama serve`, or run `treadle setup`; "
                "for another address, use --host."
            ) from None
        except httpx.HTTPError as error:
            raise broken_connection(where, error) from None
        except (json.JSONDecodeError, msgspec.DecodeError, UnicodeDecodeError):
            raise self.not_ollama() from None
        except ollama.ResponseError as error:
            raise self._refusal(str(error.error), error.status_code) from None


class NotFound(TreadleError):
    """The server has no such model or route."""


def _takes_key(url: str) -> bool:
    """Whether to send OLLAMA_API_KEY. It is for ollama.com, and for a server that the user names as wanting it."""
    trusted = ["https://ollama.com"]
    named = os.environ.get("OLLAMA_API_KEY_HOST", "").strip()
    if named:
        trusted.append(shown(server_url(named)))
    return shown(url) in trusted


def _failure(text: str, status: int, where: str) -> TreadleError:
    if refusal := shape_refusal(text):
        return refusal
    if status == 401:
        return TreadleError(
            f"{where} wants you to sign in (401): {text.strip().rstrip('.')}. For a cloud model, run `ollama signin`. "
            "For a password, write the host as http://NAME:PASSWORD@HOST. "
            f"To send OLLAMA_API_KEY there, set OLLAMA_API_KEY_HOST={where}"
        )
    if status == 404:
        return NotFound(f"{where} says: {text.strip()}. Check the model's name and --host.")
    if status in (_INSIDE_A_REPLY, 500) and means("bad_call", text):
        return CallParseError(text)
    if status == _INSIDE_A_REPLY:
        return BrokenReply(text)
    return Refused(f"Ollama refused the request ({status}): {text}", status, is_temporary=status in _BUSY)


def _parse_line(line: bytes) -> dict[str, Any]:
    part = json.loads(line)
    if not isinstance(part, dict):
        raise json.JSONDecodeError("not an object", "", 0)
    if error := part.get("error"):
        raise ollama.ResponseError(str(error))
    return part
