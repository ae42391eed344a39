"""The parts of sending a request and reading its reply that every backend shares."""

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator
from typing import Any, Literal

import httpx

from treadle.certificates import checked_authority_file
from treadle.errors import BrokenReply, CallParseError
from treadle.messages import Options, Request, ToolCall, new_call_id, wellformed

MAX_LINE_BYTES = 64 * 2**20
_BACKLOG_SECONDS = 0.001
_GATHER_SECONDS = 0.018


def client_options(url: str) -> dict[str, Any]:
    options: dict[str, Any] = {
        # The server may be silent for minutes while it reads a prompt, so only connecting has a time limit.
        "timeout": httpx.Timeout(None, connect=5),
        # `trust_env` would send loopback traffic to a proxy, and a redirect would lead to a server nobody chose.
        "trust_env": False,
        "follow_redirects": False,
        # Plain HTTP has no certificate to verify, and loading the trusted ones is slow.
        "verify": False,
    }
    if url.startswith("https"):
        checked_authority_file()
        options["verify"] = httpx.create_ssl_context()
    return options


def without_none(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def without_empty(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def temperature(options: Options, request: Request) -> float | None:
    """The temperature to send. The user's setting beats the request's own."""
    if options.temperature is not None:
        return options.temperature
    return request.temperature


def thinking_setting(options: Options, request: Request) -> bool | str | None:
    """Whether or how hard the model is to think. None leaves it to the server."""
    if not request.thinking:
        return False
    return options.think


def may_copy_code(request: Request) -> bool:
    """Whether the reply may have to repeat code exactly. In the agent's conversation, any reply can be an edit."""
    return request.copying or any(message.role == "system" for message in request.messages)


def encode_body(body: dict[str, Any] | None) -> bytes | None:
    if body is None:
        return None
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    return wellformed(text).encode()


async def lines(response: httpx.Response) -> AsyncIterator[bytes]:
    """The lines that are not blank. httpx's own reader also splits at U+0085 and U+2028, in the middle of JSON."""
    pending = bytearray()
    asked_at = time.monotonic()
    async for data in response.aiter_bytes():
        waited = time.monotonic() - asked_at
        pending += data
        if b"\n" in data:
            *whole, pending = pending.split(b"\n")
            for line in filter(bytearray.strip, whole):
                yield bytes(line)
        elif len(pending) > MAX_LINE_BYTES:
            raise BrokenReply(f"The server sent a line of over {MAX_LINE_BYTES >> 20} MB.")
        # Waking for each token of a fast model costs more than handling it, so a few are left to gather.
        # No wait at all means that there is a backlog, and a long one that the model is slow.
        if _BACKLOG_SECONDS < waited < _GATHER_SECONDS:
            await asyncio.sleep(_GATHER_SECONDS)
        asked_at = time.monotonic()
    if pending.strip():
        yield bytes(pending)


def broken_connection(where: str, error: httpx.HTTPError) -> BrokenReply:
    cause = str(error).rstrip(".") or type(error).__name__
    return BrokenReply(f"The connection to {where} broke: {cause}.")


def figure(facts: dict[str, Any], *names: str) -> int:
    """The first positive number under one of `names`, or 0. Servers send null, or nothing, for what is unknown."""
    for name in names:
        value = facts.get(name)
        if isinstance(value, int | float) and 0 < value < math.inf:
            return int(value)
    return 0


def reported(facts: dict[str, Any], name: str) -> int | None:
    """A count for which 0 is news. None if the server does not give it."""
    if facts.get(name) is None:
        return None
    return figure(facts, name)


def finish_reason(sent: object) -> Literal["length", "stop"]:
    """Servers have many words for a normal end. Only a reply that was cut off is told apart."""
    if sent == "length":
        return "length"
    return "stop"


def received_call(name: object, arguments: object, call_id: object, seen_ids: set[str]) -> ToolCall:
    """A call with the types that treadle stores, whatever the server sent, and an id that is new to `seen_ids`."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments.strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise CallParseError(f"The arguments of {name} are not valid JSON: {error}.") from None
    if not name or not isinstance(name, str) or not isinstance(arguments, dict | None):
        raise CallParseError("A tool call needs a name, and a JSON object as its arguments.")
    text_id = ""
    if isinstance(call_id, str | int):
        text_id = str(call_id)
    if not text_id or text_id in seen_ids:
        text_id = new_call_id()
    seen_ids.add(text_id)
    return ToolCall(name, arguments or {}, text_id)
