"""HTTP to an OpenAI-compatible server: the key, retries, server-sent events and errors."""

import json
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from treadle.backends.quirks import means
from treadle.backends.retries import Refused, successful_response
from treadle.backends.turns import shape_refusal
from treadle.backends.wire import broken_connection, client_options, encode_body, lines
from treadle.config.hosts import shown
from treadle.errors import BrokenReply, CallParseError, ContextOverflow, NoTools, TreadleError, Unreachable
from treadle.printable import without_key

_ADVICE = {401: " Check OPENAI_API_KEY.", 403: " Check OPENAI_API_KEY.", 404: " Check --model and --host."}


class OpenAIClient:
    def __init__(self, url: str, api_key: str) -> None:
        if not (api_key.isascii() and api_key.isprintable()):
            raise TreadleError(
                "OPENAI_API_KEY holds a character that no key has, such as a curly quote. Type it again."
            )
        self.where = shown(url)
        self.api_key = api_key
        self.server_header = ""
        """What the server called itself in its last answer to `get`."""
        headers = {"Content-Type": "application/json"}
        if api_key:
            headers["Authorization"] = f"Bearer {api_key}"
        self.http = httpx.AsyncClient(headers=headers, **client_options(url))

    async def get(self, url: str) -> Any:
        with self._plain_errors():
            request = self.http.build_request("GET", url, timeout=httpx.Timeout(30, connect=5))
            async with successful_response(self.http, request, self._failure) as answer:
                self.server_header = answer.headers.get("Server", "")
                return json.loads(await answer.aread())

    async def stream(self, url: str, body: dict[str, Any]) -> AsyncGenerator[dict[str, Any] | None]:
        """Each event of the reply, then None if the server marked its end."""
        with self._plain_errors():
            request = self.http.build_request("POST", url, content=encode_body(body))
            async with successful_response(self.http, request, self._failure) as answer:
                content_type = answer.headers.get("Content-Type", "")
                if content_type.startswith(("application/json", "text/html")):
                    # Some gateways ignore `stream` and answer whole.
                    yield self._event(await answer.aread())
                    return
                async for line in lines(answer):
                    field, _, value = line.partition(b":")
                    if field == b"error":
                        raise self._failure(value.decode(errors="replace"), 200)
                    if field != b"data" or not value.strip():
                        continue
                    if value.strip() == b"[DONE]":
                        yield None
                    else:
                        yield self._event(value)

    def _event(self, data: bytes) -> dict[str, Any]:
        event = {**json.loads(data)}
        if event.get("error") or event.get("object") == "error":
            raise self._failure(data.decode(errors="replace"), 200)
        return event

    def _failure(self, body: str, status: int) -> TreadleError:
        """The error that a failed answer stands for. `status` is 200 for an error inside a reply that began well."""
        text = without_key(_error_text(body), self.api_key)
        text = text.strip()[:500].rstrip(".")
        # A rate limit may be worded like an overflow, and is only ever a reason to wait.
        if status == 429:
            return self._refused(text, status)
        if means("overflow", body):
            return ContextOverflow(text)
        if refusal := shape_refusal(text):
            return refusal
        if means("no_tools", text):
            return NoTools(
                f"{self.where} refuses tool calls: {text}. Turn them on in the server, "
                "or use --protocol xml (--protocol plain for a small model)."
            )
        if status in (200, 500) and means("bad_call", text):
            return CallParseError(text)
        if status == 200:
            return BrokenReply(text)
        return self._refused(text, status)

    def _refused(self, text: str, status: int) -> Refused:
        advice = _ADVICE.get(status, "")
        if status < 400:
            advice = " It redirects, which treadle does not follow: give the final address."
        is_temporary = status == 429 or status >= 500
        return Refused(f"{self.where} refused the request ({status}): {text}.{advice}", status, is_temporary)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.TimeoutException) as error:
            raise Unreachable(
                f"No server answers at {self.where} ({str(error) or 'timed out'}). "
                "Start it, or give its address in OPENAI_BASE_URL or --host."
            ) from None
        except httpx.HTTPError as error:
            raise broken_connection(self.where, error) from None
        except (ValueError, TypeError, RecursionError):
            raise self.not_compatible() from None

    def not_compatible(self) -> TreadleError:
        return TreadleError(
            f"{self.where} does not answer like an OpenAI-compatible server. Check the address; it usually ends in /v1."
        )


def _error_text(body: str) -> str:
    try:
        error = json.loads(body)
    except (ValueError, RecursionError):
        return body
    # Gemini wraps its error in a list.
    if isinstance(error, list) and len(error) == 1:
        error = error[0]
    for key in ("error", "message", "detail"):
        if isinstance(error, dict):
            error = error.get(key) or error
    return str(error)
