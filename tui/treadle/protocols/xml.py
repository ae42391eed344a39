"""Calls as tags with raw bodies, for models or servers without native tools."""

import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from treadle.messages import PROGRESS, Message, Request, ToolCall, ToolSpec
from treadle.protocols.coercion import kinds

_INSTRUCTIONS = """\
To use a tool, write its tags as below, then stop: the result comes in the next message. \
Values are raw text, with no escaping and no code fences. Optional ones may be left out.

{tools}

When the task is done, answer without a tool."""

# A model copies the layout that it is shown, and a file's text must begin on a line of its own.
_BLOCKS = ("content", "old_text", "new_text", "diff", "patch", PROGRESS)
# Small models copy an ellipsis as it stands, and fill in a description.
_HINTS = {
    "path": "the file's relative path",
    "content": "the whole file",
    "old_text": "lines to find",
    "new_text": "their replacement",
}
_DEEPEST_SHAPE = 4


class XmlProtocol:
    def instructions(self, tools: Sequence[ToolSpec]) -> str:
        return _INSTRUCTIONS.format(tools="\n\n".join(map(_usage, tools)))

    def request(self, history: Sequence[Message], tools: Sequence[ToolSpec]) -> Request:
        messages: list[Message] = []
        for are_results, run in groupby(history, lambda message: message.role == "tool"):
            if are_results:
                results = list(run)
                pictures = tuple(picture for result in results for picture in result.pictures)
                messages.append(Message("user", "\n".join(map(_result, results)), pictures=pictures, automatic=True))
            else:
                messages += [_as_text(message) if message.role == "assistant" else message for message in run]
        return Request(tuple(messages), copying=True)


def _usage(tool: ToolSpec) -> str:
    """A tool's description, then a sample call in which each value describes its argument."""
    hints = {}
    for key, schema in (tool.parameters.get("properties") or {}).items():
        hints[key] = _hint(tool, key, schema)
    return f"{tool.description}\n{_tags(ToolCall(tool.name, hints))}"


def _hint(tool: ToolSpec, key: str, schema: Any) -> str:
    """What stands for one argument in the sample call, such as "optional, integer"."""
    notes = []
    if key not in (tool.parameters.get("required") or ()):
        notes.append("optional")
    shape = _shape(schema, tool.parameters.get("$defs") or {})
    if shape.startswith(("[", "{")):
        notes.append(f"JSON {shape}")
    elif shape != "string":
        notes.append(shape)
    if isinstance(schema, dict) and schema.get("description"):
        notes.append(schema["description"])
    return ", ".join(notes) or _HINTS.get(key, f"the {key}")


def _shape(schema: Any, definitions: dict[str, Any], depth: int = 0) -> str:
    """A schema in the manner of a type: `[{"name": string, "args"?: [string]}]`."""
    if not isinstance(schema, dict) or depth > _DEEPEST_SHAPE:
        return "any"
    if "$ref" in schema:
        return _shape(definitions.get(schema["$ref"].rpartition("/")[2]), definitions, depth + 1)
    options = schema.get("anyOf") or schema.get("oneOf")
    if options:
        return " or ".join(_shape(option, definitions, depth + 1) for option in options)
    if schema.get("enum"):
        return " or ".join(map(str, schema["enum"]))
    if "array" in kinds(schema):
        return f"[{_shape(schema.get('items'), definitions, depth + 1)}]"
    if "object" in kinds(schema):
        required = schema.get("required") or ()
        fields = []
        for key, field in (schema.get("properties") or {}).items():
            optional = "" if key in required else "?"
            fields.append(f'"{key}"{optional}: {_shape(field, definitions, depth + 1)}')
        inside = ", ".join(fields) or "..."
        return "{" + inside + "}"
    return " or ".join(kinds(schema)) or "any"


def _as_text(message: Message) -> Message:
    """An assistant's message with its calls in its text: as the model wrote them, if that is known."""
    text = message.raw
    if not text:
        parts = [message.content, *map(_tags, message.calls)]
        text = "\n\n".join(part for part in parts if part)
    if message.thinking in message.raw:
        return Message("assistant", text)
    return Message("assistant", text, thinking=message.thinking)


def _tags(call: ToolCall) -> str:
    lines = [f"<{call.name}>"]
    for key, value in call.arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if key == "content":
            text = text.removesuffix("\n")
        if key in _BLOCKS or "\n" in text:
            text = f"\n{text}\n"
        lines.append(f"<{key}>{text}</{key}>")
    return "\n".join([*lines, f"</{call.name}>"])


def _result(message: Message) -> str:
    return f'<tool_result name="{message.tool}">\n{message.text}\n</tool_result>'
