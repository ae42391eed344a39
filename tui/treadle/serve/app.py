"""The three routes of the command server."""

import asyncio
import secrets
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from treadle.errors import Refusal, TreadleError
from treadle.messages import wellformed
from treadle.serve.admission import Admission
from treadle.serve.audit import Audit
from treadle.serve.batch import Command, parse_batch, program_names, run_batch

MAX_BODY_BYTES = 2**20
BODY_SECONDS = 30
MAX_RUNNING = 8
MAX_WAITING = 200

_UNCACHED = {"Cache-Control": "no-store"}


def build_app(programs: Path, admission: Admission, audit: Audit, seconds: float) -> Starlette:
    """The server's application. Setting its `state.stopping` ends every batch."""
    service = _Service(programs, admission, audit, seconds)
    routes = [
        Route("/command", service.command),
        Route("/execute", service.execute, methods=["POST"]),
        Route("/key", service.key),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _error, TreadleError: _error})
    app.state.stopping = asyncio.Event()
    return app


class _Service:
    def __init__(self, programs: Path, admission: Admission, audit: Audit, seconds: float) -> None:
        self.programs = programs
        self.admission = admission
        self.audit = audit
        self.seconds = seconds
        self.running = asyncio.Semaphore(MAX_RUNNING)
        self.admitted = asyncio.Semaphore(MAX_RUNNING + MAX_WAITING)

    async def key(self, request: Request) -> JSONResponse:
        if request.method == "HEAD":
            raise HTTPException(405, "HEAD would spend the code without returning the key.", {"Allow": "GET"})
        key = self.admission.pair(request.headers.get("X-Pairing-Code", ""), _address(request))
        return JSONResponse({"key": key}, headers=_UNCACHED)

    async def command(self, request: Request) -> JSONResponse:
        note = self._admit(request)
        note("listed")
        return JSONResponse({"status": "success", "commands": program_names(self.programs)}, headers=_UNCACHED)

    async def execute(self, request: Request) -> JSONResponse:
        note = partial(self._admit(request), batch=secrets.token_hex(4))
        if self.admitted.locked():
            raise HTTPException(429, f"{MAX_WAITING} batches are waiting. Try again soon.", {"Retry-After": "1"})
        async with self.admitted:
            try:
                commands = parse_batch(await _body(request), self.programs)
            except Refusal as refusal:
                note("refused", reason=str(refusal)[:200])
                raise HTTPException(400, str(refusal)) from None
            return JSONResponse({"result": await self._run_while_connected(request, commands, note)})

    def _admit(self, request: Request) -> Callable[..., None]:
        """Check the client's key, and return a function that writes to the audit log in its name."""
        key = request.headers.get("X-API-KEY", "")
        address = _address(request)
        return partial(self.audit.note, hide=key, address=address, key_id=self.admission.admit(key, address))

    async def _run_while_connected(
        self, request: Request, commands: list[Command], note: Callable[..., None]
    ) -> list[dict[str, Any]]:
        """A user who stops the turn hangs up, and expects the command to stop too."""
        work = asyncio.create_task(self._run(commands, note))
        hang_up = asyncio.ensure_future(request.receive())
        stopping = asyncio.create_task(request.app.state.stopping.wait())
        try:
            await asyncio.wait([work, hang_up, stopping], return_when=asyncio.FIRST_COMPLETED)
        finally:
            hang_up.cancel()
            stopping.cancel()
            if work.cancel():
                await asyncio.wait([work])
                note("stopped")
        if work.cancelled():
            raise HTTPException(503, "The server is stopping, and has ended the batch. Some of it may have run.")
        return work.result()

    async def _run(self, commands: list[Command], note: Callable[..., None]) -> list[dict[str, Any]]:
        async with self.running:
            return await run_batch(commands, self.programs, self.seconds, note)


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The body is over the limit of {MAX_BODY_BYTES >> 20} MB. Send smaller batches.")
    if int(request.headers.get("Content-Length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for data in request.stream():
                body += data
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"The whole body did not arrive within {BODY_SECONDS} s.") from None
    return bytes(body)


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


async def _error(_: Request, error: Exception) -> JSONResponse:
    http = error if isinstance(error, HTTPException) else HTTPException(500, str(error))
    return JSONResponse({"status": "error", "message": wellformed(http.detail)}, http.status_code, http.headers)
