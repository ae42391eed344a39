"""Calls that look like Python, from Llama, OLMo, LFM and Gemma 3: `[read_file(path="a.py")]`."""

from typing import Any

from treadle.messages import ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.scan import literals
from treadle.protocols.scan.source import GAP, NAME, Malformed, Parse, Source

_PREFIX = r"(?:print\()?(?:default_api\.|functions\.)?"
_KEYWORD = rf"(?P<key>[^\W\d]\w{{0,99}}){GAP}="
# Literal arguments tell a call from code that uses a function of the same name.
_LITERAL = rf"""{GAP}(?:\)|(?:{_KEYWORD}{GAP})?(?:r?["']|[\[{{\d]|(?:True|False)[,)]))"""


def listed(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    """A list of calls with no wrapper around it."""
    opener = yield from source.peek(rf"\[{GAP}(?P<tool>{NAME})\({_LITERAL}")
    if not opener:
        return None
    tool = opener["tool"]
    has_keyword = bool(opener["key"])
    if tool in toolbox.distinctive or (has_keyword and toolbox.knows(tool)):
        return (yield from wrapped(source, toolbox))
    return None


def bare(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    """One call at the start of a line, which Gemma puts inside `print(…)`."""
    if not (yield from source.peek(rf"{_PREFIX}{toolbox.distinctive_pattern}\({_LITERAL}")):
        return None
    printed = yield from source.take(r"print\(")
    call = yield from _call(source, toolbox)
    if printed:
        yield from source.expect(rf"{GAP}\)", "a closing parenthesis")
    return [call]


def wrapped(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    """One call, or a list of them, inside a wrapper."""
    if not (yield from source.peek(rf"(?:\[{GAP})?{NAME}\(")):
        return None
    if not (yield from source.take(r"\[")):
        known = yield from bare(source, toolbox)
        if known:
            return known
        call = yield from _call(source, toolbox)
        return [call]
    calls = []
    while not (yield from literals.closes(source, "]")):
        call = yield from _call(source, toolbox)
        calls.append(call)
        yield from literals.separator(source, "]")
    return calls


def _call(source: Source, toolbox: Toolbox) -> Parse[ToolCall]:
    opener = yield from source.expect(rf"({NAME})\(", "a tool's name")
    tool = opener[1].removesuffix(".call")
    positions = iter(toolbox.parameters(tool))
    arguments: dict[str, Any] = {}
    while not (yield from literals.closes(source, ")")):
        keyword = yield from source.take(_KEYWORD)
        key = keyword["key"] if keyword else next(positions, None)
        value = yield from literals.value(source, python=True)
        if key is None or key in arguments:
            raise Malformed("each argument needs a name of its own")
        arguments[key] = value
        yield from literals.separator(source, ")")
    return ToolCall(tool, arguments)
