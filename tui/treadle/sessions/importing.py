"""Reading an OpenAI-style message array, as other programs save it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from treadle.config.files import read_text
from treadle.errors import TreadleError
from treadle.messages import Message, Picture, Role, ToolCall, new_call_id

MAX_BYTES = 200 * 2**20

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
}


def read_messages(path: Path) -> list[Message]:
    messages = []
    for number, row in enumerate(_rows(path), 1):
        try:
            messages.append(_message(row))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            cause = error if isinstance(error, ValueError) else "it is not shaped like a chat message"
            raise TreadleError(f"{path}, message {number}: {cause}. Nothing was imported.") from None
    return list(_paired(messages))


def _rows(path: Path) -> list[Any]:
    try:
        value = json.loads(read_text(path, MAX_BYTES), strict=False)
    except (ValueError, RecursionError) as error:
        raise TreadleError(f"{path} is not valid JSON: {error}. It should hold one array of messages.") from None
    rows = value
    if isinstance(value, dict):
        rows = _folded(value).get("messages")
    if not isinstance(rows, list) or not rows:
        raise TreadleError(f'{path} holds no messages. It should look like [{{"role": "user", "content": "…"}}].')
    return rows


def _message(value: dict[str, Any]) -> Message:
    row = _folded(value)
    role = _ROLES.get(str(row.get("role")).strip().lower())
    if role is None:
        raise ValueError(f"its role is {row.get('role')!r}, not system, user, assistant or tool")
    calls = row.get("tool_calls") or []
    if not calls and row.get("function_call"):
        calls = [row["function_call"]]
    thinking = row.get("reasoning_content") or row.get("reasoning") or row.get("thinking")
    if not (calls or thinking or "content" in row or "refusal" in row):
        raise ValueError("it has no content")
    message = Message(
        role,
        _text(row.get("content") or row.get("refusal")),
        _text(thinking),
        calls=tuple(map(_call, calls)),
        attached=_text(row.get("treadle_attached")),
        automatic=row.get("treadle_automatic") is True,
        status=row["treadle_status"] if row.get("treadle_status") in ("failed", "refused") else "ok",
        pictures=msgspec.convert(row.get("treadle_pictures") or (), tuple[Picture, ...]),
        steering=row.get("treadle_steering") is True,
        replay=_text(row.get("treadle_replay")),
    )
    if role != "tool":
        return message
    return replace(
        message,
        call_id=str(row.get("tool_call_id") or ""),
        tool=str(row.get("name") or row.get("tool_name") or ""),
        note=_text(row.get("treadle_note")),
    )


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        return "\n".join(map(_text, content))
    if isinstance(content, dict) and isinstance(content.get("text"), str):
        return str(content["text"])
    if isinstance(content, dict) and str(content.get("type")).endswith(("image", "image_url", "audio", "file")):
        return f"[{content['type']} left out]"
    return json.dumps(content, ensure_ascii=False)


def _call(value: dict[str, Any]) -> ToolCall:
    row = _folded(value)
    function = _folded(row.get("function", row))
    arguments = function.get("arguments") or {}
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments, strict=False)
    if not isinstance(arguments, dict):
        arguments = {"arguments": arguments}
    return ToolCall(str(function["name"] or "tool"), arguments, str(row.get("id") or new_call_id()))


def _paired(messages: list[Message]) -> Iterator[Message]:
    """Servers refuse a call without a result and a result without a call, so each gets its other half."""
    at = 0
    while at < len(messages):
        reply = Message("assistant")
        if messages[at].role != "tool":
            reply = messages[at]
            at += 1
        results = []
        while at < len(messages) and messages[at].role == "tool":
            results.append(messages[at])
            at += 1
        if results and reply.role != "assistant":
            yield reply
            reply = Message("assistant")
        yield from _answered(reply, results)


def _answered(reply: Message, results: list[Message]) -> list[Message]:
    """The reply, with a call added for each stray result, and then one result for each of its calls in order."""
    calls = list(reply.calls)
    answers: dict[int, Message] = {}
    for result in results:
        waiting = (
            index for index, call in enumerate(calls) if index not in answers and result.call_id in ("", call.id)
        )
        index = next(waiting, len(calls))
        if index == len(calls):
            calls.append(ToolCall(result.tool or "tool", {}, result.call_id or new_call_id()))
        answers[index] = result
    missing = Message("tool", "No result was recorded.", status="failed")
    ordered = [
        replace(answers.get(index, missing), call_id=call.id, tool=call.name) for index, call in enumerate(calls)
    ]
    return [replace(reply, calls=tuple(calls)), *ordered]


def _folded(row: dict[str, Any]) -> dict[str, Any]:
    """The row with its keys trimmed and in lower case."""
    return {key.strip().lower(): value for key, value in row.items()}
