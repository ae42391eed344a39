"""HTTP to an OpenAI-compatible server: the key, retries, server-sent events and errors."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx

from treadle.backends.quirks import means
from treadle.backends.turns import shape_refusal
from treadle.backends.wire import broken_connection, client_options, encode_body, lines
from treadle.config.hosts import shown
from treadle.errors import BrokenReply, CallParseError, ContextOverflow, NoTools, TreadleError, Unreachable
from treadle.printable import without_key

RETRY_PAUSES = (0.5, 1.0, 2.0, 4.0)
MAX_RETRY_AFTER = 60
_ADVICE = {401: " Check OPENAI_API_KEY.", 403: " Check OPENAI_API_KEY.", 404: " Check --model and --host."}


class Refused(TreadleError):
    """The server answered with an error status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class OpenAIClient:
    def __init__(self, url: str, api_key: str) -> None:
        if not (api_key.isascii() and api_key.isprintable()):
            raise TreadleError(
                "OPENAI_API_KEY holds a character that no key has, such as a curly quote. Type it again."
            )
        self.where = shown(url)
        self.api_key = api_key
        headers = {"Content-Type": "application/json"}
        if api_key:
            headers["Authorization"] = f"Bearer {api_key}"
        self.http = httpx.AsyncClient(headers=headers, **client_options(url))

    async def get(self, url: str) -> Any:
        with self._plain_errors():
            request = self.http.build_request("GET", url, timeout=httpx.Timeout(30, connect=5))
            async with self._answer(request) as answer:
                return json.loads(await answer.aread())

    async def stream(self, url: str, body: dict[str, Any]) -> AsyncGenerator[dict[str, Any] | None]:
        """Each event of the reply, then None if the server marked its end."""
        with self._plain_errors():
            request = self.http.build_request("POST", url, content=encode_body(body))
            async with self._answer(request) as answer:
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

    @asynccontextmanager
    async def _answer(self, request: httpx.Request) -> AsyncIterator[httpx.Response]:
        """A successful response. Retrying ends before any of the reply is read, so nothing arrives twice."""
        for pause in (*RETRY_PAUSES, None):
            async with aclosing(await self.http.send(request, stream=True)) as response:
                if response.is_success:
                    yield response
                    return
                body = await response.aread()
            failure = self._failure(body.decode(errors="replace"), response.status_code)
            is_temporary = isinstance(failure, Refused) and (failure.status == 429 or failure.status >= 500)
            if pause is None or not is_temporary:
                raise failure
            asked = _retry_after(response.headers.get("Retry-After", ""))
            if asked is None:
                asked = pause
            if asked > MAX_RETRY_AFTER:
                raise TreadleError(f"{failure} It asks you to wait {asked:.0f} s; try again then.")
            await asyncio.sleep(asked)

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
        return Refused(f"{self.where} refused the request ({status}): {text}.{advice}", status)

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


def _retry_after(header: str) -> float | None:
    """The seconds that a Retry-After header asks to wait. It holds a number or a date."""
    try:
        return max(0.0, float(header))
    except ValueError:
        date = parsedate_tz(header)
    if not date:
        return None
    return max(0.0, mktime_tz(date) - time.time())
