"""Reading a conversation as other programs save it: OpenAI's, Ollama's or Anthropic's messages, in JSON or JSON Lines.

OpenAI's form is the one that is read. A message in Anthropic's form is first turned into one or more of those.
"""

import json
import re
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

_NOT_BLANK = re.compile(r"\S")
_NOT_TEXT = ("image", "image_url", "audio", "file", "document", "redacted_thinking")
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
    system, rows = _conversation(path)
    messages = []
    if system:
        messages.append(Message("system", system))
    for number, row in enumerate(rows, 1):
        try:
            messages += map(_message, _in_openai_form(_folded(row)))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            cause = error if isinstance(error, ValueError) else "it is not shaped like a chat message"
            raise TreadleError(f"{path}, message {number}: {cause}. Nothing was imported.") from None
    return list(_paired(messages))


def _conversation(path: Path) -> tuple[str, list[Any]]:
    """The system prompt that stands beside the messages, if any, and the messages."""
    value = _parsed(path)
    system = ""
    rows = value
    if isinstance(value, dict):
        request = _folded(value)
        system = _text(request.get("system"))
        rows = [value] if "role" in request else request.get("messages")
    if not isinstance(rows, list) or not rows:
        raise TreadleError(f'{path} holds no messages. It should look like [{{"role": "user", "content": "…"}}].')
    if all(isinstance(row, dict) and "messages" in row for row in rows):
        raise TreadleError(f"{path} holds a list of conversations. Save the one that you want in a file of its own.")
    return system, rows


def _parsed(path: Path) -> Any:
    """The file's one JSON value, or the list of them if several follow each other."""
    text = read_text(path, MAX_BYTES)
    decoder = json.JSONDecoder(strict=False)
    values = []
    end = 0
    try:
        while start := _NOT_BLANK.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise TreadleError(
            f"{path} is not valid JSON: {error}. It should hold one array of messages, or one message on each line."
        ) from None
    if len(values) == 1:
        return values[0]
    return values


def _in_openai_form(row: dict[str, Any]) -> list[dict[str, Any]]:
    """Anthropic keeps thinking, calls and results as blocks of `content`. Each result becomes a message of its own."""
    if not isinstance(row.get("content"), list):
        return [row]
    results = []
    calls = []
    thinking = []
    rest = []
    for block in row["content"]:
        match block:
            case {"type": "tool_result"}:
                status = "failed" if block.get("is_error") else "ok"
                result = {"role": "tool", "tool_call_id": block.get("tool_use_id"), "treadle_status": status}
                results.append(result | {"content": block.get("content")})
            case {"type": "tool_use"}:
                calls.append({"id": block.get("id"), "name": block["name"], "arguments": block.get("input")})
            case {"type": "thinking"}:
                thinking.append(block.get("thinking"))
            case _:
                rest.append(block)
    if results and not (rest or calls or thinking):
        return results
    converted = row | {"content": rest, "tool_calls": [*(row.get("tool_calls") or ()), *calls]}
    if thinking:
        converted["thinking"] = thinking
    return [*results, converted]


def _message(row: dict[str, Any]) -> Message:
    role = _ROLES.get(str(row.get("role")).strip().lower())
    if role is None:
        raise ValueError(f"its role is {row.get('role')!r}, not system, user, assistant or tool")
    calls = row.get("tool_calls") or []
    if not calls and row.get("function_call"):
        calls = [row["function_call"]]
    thinking = row.get("reasoning_content") or row.get("reasoning") or row.get("thinking")
    if not (calls or thinking or "content" in row or "refusal" in row or "images" in row):
        raise ValueError("it has no content")
    text = _text(row.get("content") or row.get("refusal"))
    if row.get("images"):
        text = "\n".join([text, *("[image left out]" for _ in row["images"])]).lstrip("\n")
    message = Message(
        role,
        text,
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
    if isinstance(content, dict) and str(content.get("type")).endswith(_NOT_TEXT):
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
