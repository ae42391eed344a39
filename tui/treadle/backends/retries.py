"""Asking a busy server again."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from email.utils import mktime_tz, parsedate_tz

import httpx

from treadle.errors import TreadleError

RETRY_PAUSES = (0.5, 1.0, 2.0, 4.0)
MAX_RETRY_AFTER = 60


class Refused(TreadleError):
    """The server answered with an error status."""

    def __init__(self, message: str, status: int, is_temporary: bool) -> None:
        super().__init__(message)
        self.status = status
        self.is_temporary = is_temporary


@asynccontextmanager
async def successful_response(
    http: httpx.AsyncClient, request: httpx.Request, failure_of: Callable[[str, int], TreadleError]
) -> AsyncIterator[httpx.Response]:
    """The response to `request`. `failure_of` turns the body and the status of a failed one into an error.

    Retrying ends before any of the reply is read, so nothing arrives twice.
    """
    for pause in (*RETRY_PAUSES, None):
        async with aclosing(await http.send(request, stream=True)) as response:
            if response.is_success:
                yield response
                return
            body = await response.aread()
        failure = failure_of(body.decode(errors="replace"), response.status_code)
        is_temporary = isinstance(failure, Refused) and failure.is_temporary
        if pause is None or not is_temporary:
            raise failure
        asked = _retry_after(response.headers.get("Retry-After", ""))
        if asked is None:
            asked = pause
        if asked > MAX_RETRY_AFTER:
            raise TreadleError(f"{failure} It asks you to wait {asked:.0f} s; try again then.")
        await asyncio.sleep(asked)


def _retry_after(header: str) -> float | None:
    """The seconds that a Retry-After header asks to wait. It holds a number or a date."""
    try:
        return max(0.0, float(header))
    except ValueError:
        date = parsedate_tz(header)
    if not date:
        return None
    return max(0.0, mktime_tz(date) - time.time())
