"""What a server with one cache slot has to read, if it renders a conversation as Qwen's templates do."""

import json

from rapidfuzz.distance import Prefix

STRETCH = 80


def is_query(message):
    text = message["content"].strip()
    is_wrapped = text.startswith("<tool_response>") and text.endswith("</tool_response>")
    return message["role"] == "user" and not is_wrapped


def rendered(body):
    """The tools come first, and thinking is kept only after the user's last message."""
    messages = body["messages"]
    last_query = max((at for at, message in enumerate(messages) if is_query(message)), default=0)
    parts = [json.dumps(body.get("tools") or [])]
    for at, message in enumerate(messages):
        thinking = message.get("thinking", "") if at > last_query else ""
        calls = [call["function"] for call in message.get("tool_calls", ())]
        parts.append(f"<{message['role']}>{thinking}{json.dumps(calls) if calls else ''}{message['content']}")
    return "".join(parts)


def reading(bodies):
    """For each request: the characters that the server reads, and how many of those an earlier request held."""
    earlier = [""]
    counts = []
    for body in bodies:
        prompt = rendered(body)
        cached = Prefix.similarity(earlier[-1], prompt)
        stretches = [prompt[at : at + STRETCH] for at in range(cached, len(prompt) - STRETCH, STRETCH)]
        again = [stretch for stretch in stretches if any(stretch in each for each in earlier)]
        counts.append((len(prompt) - cached, STRETCH * len(again)))
        earlier.append(prompt)
    return counts
