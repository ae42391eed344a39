"""Qwen3-coder's `<function=NAME><parameter=KEY>`, and its relatives."""

import re
from dataclasses import replace

from treadle.messages import ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.scan.dialects import cline, objects
from treadle.protocols.scan.elements import Elements, Markup
from treadle.protocols.scan.source import END, GAP, NAME, Parse, Source

_NAMED = r"""(?:=| name=)["']?"""
_WORDS = rf"{NAME}(?: {NAME}){{0,4}}"
_FUNCTION = rf"""<(?P<element>function(?:_call)?|tool_call|tool_use){_NAMED}(?P<tool>{_WORDS})["']?>"""
_QWEN = Markup(
    call=rf"{_FUNCTION}{GAP}<p",
    call_end="</function>",
    argument=rf"""<param(?:eter)?{_NAMED}(?P<key>{_WORDS})["']?>""",
    argument_end="</(?:parameter|param|KEY)>",
)
NAMESPACE = r"(?:\w{1,20}:|[ ｜|]{0,4}DSML[ ｜|]{1,4})?"
# Glimmer lets a special token slip into the name, or in place of the tag's end.
_TOKEN = r"<\|\w{1,20}\|>"
_INVOKE = Markup(
    call=rf'<{NAMESPACE}invoke name="(?P<tool>{NAME}(?:{_TOKEN}[\w.-]{{0,99}}){{0,3}})(?:">|{_TOKEN}(?=<[^|]))',
    call_end=f"</{NAMESPACE}invoke>",
    argument=rf'<{NAMESPACE}parameter name="(?P<key>{NAME})"(?: string="\w{{4,5}}")?>',
    argument_end=f"</{NAMESPACE}parameter>",
)


def function(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    """Llama 3 uses the same opener, with JSON after it. Others name the tool on the wrapper."""
    opener = yield from source.peek(rf"(?P<tag>{_FUNCTION}){GAP}(?P<next>[<{{{END}])")
    if not opener:
        return None
    source.advance(len(opener["tag"]))
    closer = f"</{opener['element']}>"
    if opener["next"] != "{":
        first = yield from source.peek(rf"{GAP}<({NAME})>")
        has_cline_arguments = first and toolbox.argument(opener["tool"], first[1])
        if has_cline_arguments:
            markup = cline.markup(re.escape(opener["tag"]), closer)
        else:
            markup = replace(_QWEN, call_end=closer)
        return (yield from Elements(source, toolbox, markup, opener["tool"]).read())
    calls = yield from objects.arguments(source, opener["tool"])
    yield from source.take(GAP + closer)
    return calls


def invoke(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    """`<invoke name="NAME"><parameter name="KEY">`, as MiniMax and DeepSeek 3.2 write it."""
    opener = yield from source.peek(rf"(?P<tag>{_INVOKE.call}){GAP}[<{END}]")
    if not opener:
        return None
    source.advance(len(opener["tag"]))
    tool = re.sub(_TOKEN, "", opener["tool"])
    return (yield from Elements(source, toolbox, _INVOKE, tool).read())
