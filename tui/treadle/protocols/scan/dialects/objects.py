"""A call as a JSON object, as Hermes, Llama, older Mistral and OpenAI shape it.

The usual form is `{"name": "read_file", "arguments": {…}}`, but models use other words for both keys, put the object
in an envelope or a list, or set the arguments beside the name. Inside a wrapper any object must be a call. Outside
one it may be data that the model is showing, and then it stays prose.
"""

import json
import re
from typing import Any

from treadle.messages import ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.scan import literals
from treadle.protocols.scan.source import GAP, NAME, Malformed, Parse, Source

_NAMES = ("name", "tool", "tool_name", "function", "function_name", "action")
_ARGUMENTS = ("arguments", "parameters", "args", "params", "input", "tool_input", "action_input")
_ENVELOPES = ("function", "tool_call", "function_call", "tool_calls")
# Models trained on Codex send its patch command without naming a tool.
_COMMANDS = ("cmd", "command")
_REMARKS = ("thought", "thoughts", "reasoning", "reason", "explanation", "description", "role", "call_id")
_BOOKKEEPING = ("id", "type", "index", "tool_call_id")

_EARLY_END = "text follows its closing brace (is a quote inside a string not escaped?)"

_PATCH_START = r"\*\*\* Begin Patch"
_PATCH_END = r"\n\*\*\* End Patch"
_QUOTE = "[\"']"
_FIRST_KEY = rf"(?:\[{GAP})?\{{{GAP}{_QUOTE}(?P<key>\w{{1,20}}){_QUOTE}{GAP}:{GAP}"
_FIRST_TEXT = rf"{_FIRST_KEY}{_QUOTE}(?P<text>{NAME}){_QUOTE}"


class NoCall(Malformed):
    """The JSON is well formed, but it is data and not a call."""


def bare(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    """An object, or a list of them, with no wrapper around it."""
    if not (yield from _begins_like_a_call(source, toolbox)):
        return None
    data = yield from literals.value(source)
    calls = _calls(data, toolbox)
    if (yield from source.peek('"')):
        raise Malformed(_EARLY_END)
    all_known = all(toolbox.knows(call.name) for call in calls)
    if not all_known and "'arguments':" not in repr(data):
        raise NoCall
    return calls


def _begins_like_a_call(source: Source, toolbox: Toolbox) -> Parse[bool]:
    """Judged by the first key or two, so that a long block of data is not held back from the screen."""
    first = yield from source.peek(rf"{_FIRST_KEY}(?P<next>\S)")
    if not first:
        return False
    key = first["key"]
    if key in _COMMANDS:
        return bool((yield from source.peek(rf'{_FIRST_KEY}\[{GAP}"apply_patch"')))
    if first["next"] in "{[":
        is_tool_with_arguments = key in toolbox.distinctive and first["next"] == "{"
        return key in (*_ENVELOPES, *_ARGUMENTS) or is_tool_with_arguments
    pair = yield from source.peek(_FIRST_TEXT)
    if not pair:
        return False
    if key in _NAMES:
        arguments_follow = rf"{_FIRST_TEXT}{GAP},{GAP}{_QUOTE}arguments{_QUOTE}"
        return toolbox.knows(pair["text"]) or bool((yield from source.peek(arguments_follow)))
    if key == "role":
        return pair["text"] == "assistant"
    return key in _BOOKKEEPING and pair["text"].startswith(("function", "tool", "call"))


def wrapped(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    """An object, or a list of them, inside a wrapper."""
    if not (yield from source.peek(rf"(?:\[{GAP})?\{{")):
        return None
    # Qwen 2.5's template shows the braces doubled, and the model copies that.
    if (yield from source.peek(r"\{\{")):
        source.advance(1)
    data = yield from literals.value(source)
    yield from _end(source)
    try:
        return _calls(data, toolbox)
    except NoCall:
        raise Malformed('it needs a "name" and an object of "arguments"') from None


def named(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    """The tool's name, then its arguments."""
    opener = yield from source.peek(rf"({NAME}){GAP}(?:\{{|{_PATCH_START})")
    if not opener:
        return None
    source.advance(len(opener[1]))
    return (yield from arguments(source, opener[1]))


def arguments(source: Source, tool: str) -> Parse[list[ToolCall]]:
    """The object of arguments for a tool that is already named. Models trained on `apply_patch` send it bare."""
    if (yield from source.peek(GAP + _PATCH_START)):
        mark = len(source.taken)
        yield from source.until("\n", _PATCH_END)
        yield from source.expect(_PATCH_END, "the patch's end")
        return [ToolCall(tool, {"patch": source.since(mark)})]
    fenced = yield from source.take(rf"{GAP}```\w{{0,10}}\s")
    data = yield from literals.value(source)
    if not isinstance(data, dict):
        raise Malformed("its arguments are not an object")
    yield from _end(source)
    if fenced:
        yield from source.take(f"{GAP}```")
    return [ToolCall(tool, data)]


def _end(source: Source) -> Parse[None]:
    """Take any stray brackets after an object. A quote there means that a string was taken to end too early."""
    while (yield from source.take(r"[ \t]{0,20}[\]}]")):
        pass
    if (yield from source.peek(r'["\\]|,\s{0,20}"')):
        raise Malformed(_EARLY_END)


def _calls(data: Any, toolbox: Toolbox) -> list[ToolCall]:
    """The calls that a JSON value stands for. Raises NoCall if any part of it is something else."""
    if isinstance(data, list) and data:
        calls = []
        for item in data:
            calls += _calls(item, toolbox)
        return calls
    if not isinstance(data, dict):
        raise NoCall
    for key in _ENVELOPES:
        if isinstance(data.get(key), dict | list):
            return _calls(data[key], toolbox)
    return [_call(data, toolbox)]


def _call(data: dict[str, Any], toolbox: Toolbox) -> ToolCall:
    """The call that one object stands for."""
    if len(data) == 1:
        [(key, value)] = data.items()
        if key in toolbox.distinctive:
            data = {"name": key, "arguments": value}
    name_key = next((key for key in _NAMES if isinstance(data.get(key), str)), None)
    if name_key is None:
        is_patch_command = any(str(data.get(key)).startswith("['apply_patch'") for key in _COMMANDS)
        if is_patch_command:
            return ToolCall("execute_command", data)
        raise NoCall
    name = data[name_key]
    rest = {key: value for key, value in data.items() if key != name_key and key not in _BOOKKEEPING}
    return ToolCall(name, _arguments_among(rest, name, toolbox))


def _arguments_among(rest: dict[str, Any], tool: str, toolbox: Toolbox) -> dict[str, Any]:
    """A call's arguments, from the keys that stand beside its name."""
    given = next((rest[key] for key in _ARGUMENTS if key in rest), None)
    if given is None:
        # The arguments may stand beside the name. Then all that stands there must be one.
        flat = {key: value for key, value in rest.items() if key not in _ARGUMENTS}
        all_are_arguments = all(toolbox.argument(tool, key) for key in flat)
        is_only_a_word = not rest and tool not in toolbox.distinctive
        if not all_are_arguments or is_only_a_word:
            raise NoCall
        return flat
    if isinstance(given, str):
        given = _decoded(given)
    if not isinstance(given, dict):
        raise NoCall
    is_schema = given.get("type") == "object" and "properties" in given
    if is_schema:
        raise NoCall
    # An argument may have slipped out of the object, as when a brace comes early.
    beside = {key: value for key, value in rest.items() if key not in (*_ARGUMENTS, *_REMARKS, *given)}
    return given | beside


def _decoded(text: str) -> Any:
    """Arguments that came as one string: JSON, as OpenAI sends it, or a bare patch."""
    if re.match(_PATCH_START, text.lstrip()):
        return {"patch": text}
    try:
        return json.loads(text or "{}", strict=False)
    except (ValueError, RecursionError):
        raise Malformed("its arguments are not valid JSON") from None
