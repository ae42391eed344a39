"""GLM: `<tool_call>NAME<arg_key>KEY</arg_key><arg_value>VALUE</arg_value></tool_call>`."""

from dataclasses import replace

from treadle.messages import ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.scan.elements import Elements, Markup
from treadle.protocols.scan.source import GAP, NAME, Parse, Source

_KEY = rf"(?P<key>\w{{1,100}}){GAP}"
_GLM = Markup(
    call=rf"<tool_call>{GAP}(?:{NAME}{GAP}<arg_key>|<function=|\{{)",
    call_end="</tool_call>",
    # The opening tags are sometimes lost, or the closing one of a key.
    argument=rf"(?:<arg_key>{GAP}(?P<key>\S{{1,100}}?){GAP}(?:</arg_key>{GAP}(?:<arg_value>|(?=[^\s<]))|<arg_value>)"
    rf"|{_KEY}</arg_key>{GAP}(?:<arg_value>|(?=[^\s<])))",
    argument_end="</arg_value>",
)


def call(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    opener = yield from source.peek(rf"({NAME}){GAP}(?:<arg_key>|</tool_call>|\s{_KEY}</arg_key>)")
    if not opener:
        return None
    source.advance(len(opener[1]))
    return (yield from Elements(source, toolbox, _GLM, opener[1]).read())


def misplaced(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    """Laguna sometimes wraps a call in the tags of a user's message."""
    opener = yield from source.peek(rf"(<user>{GAP}({NAME})){GAP}<arg_key>")
    if not opener:
        return None
    source.advance(len(opener[1]))
    markup = replace(_GLM, call_end="</(?:user|tool_call)>")
    return (yield from Elements(source, toolbox, markup, opener[2]).read())
