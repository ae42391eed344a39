"""A conversation in forms that other programs read."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from treadle.messages import Message, wellformed
from treadle.quoting import fenced


def as_json(messages: Sequence[Message]) -> str:
    """An OpenAI-style array of messages."""
    return wellformed(json.dumps([_row(message) for message in messages], ensure_ascii=False, indent=2)) + "\n"


def as_markdown(title: str, messages: Sequence[Message]) -> str:
    parts = [f"# {title}"]
    speaker = ""
    for message in messages:
        if message.role == "system" or message.automatic:
            continue
        if message.is_prompt or speaker != "Model":
            speaker = "You" if message.is_prompt else "Model"
            parts.append(f"## {speaker}")
        parts += _paragraphs(message)
    return wellformed("\n\n".join(parts)) + "\n"


def _paragraphs(message: Message) -> list[str]:
    parts = []
    if message.thinking:
        parts.append(f"<details><summary>Thinking</summary>\n\n{fenced(message.thinking)}\n\n</details>")
    if message.role == "tool":
        parts.append(f"Result of {message.tool or 'the call'}:\n\n{fenced(message.content)}")
    elif message.content:
        parts.append(message.content.strip("\n"))
        if message.partial:
            parts.append("*(stopped)*")
    parts += (f"*(picture: {picture.name})*" for picture in message.pictures)
    for call in message.calls:
        arguments = json.dumps(call.arguments, ensure_ascii=False, indent=2)
        parts.append(f"Call to {call.name}:\n\n{fenced(arguments, 'json')}")
    return parts


def _row(message: Message) -> dict[str, Any]:
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
        }
        for call in message.calls
    ]
    extras = {
        "reasoning_content": message.thinking,
        "tool_calls": calls,
        "tool_call_id": message.call_id,
        "name": message.tool,
        "treadle_attached": message.attached,
        "treadle_automatic": message.automatic,
        "treadle_steering": message.steering,
        "treadle_pictures": msgspec.to_builtins(message.pictures),
        "treadle_note": message.note,
        "treadle_replay": message.replay,
        "treadle_status": "" if message.status == "ok" else message.status,
    }
    return {"role": message.role, "content": message.content} | {key: value for key, value in extras.items() if value}
