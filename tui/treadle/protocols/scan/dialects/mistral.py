"""Newer Mistral models: `[TOOL_CALLS]NAME[ARGS]{…}`. Older ones follow the wrapper with a JSON list."""

from treadle.messages import ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.scan.dialects import objects
from treadle.protocols.scan.source import GAP, NAME, Parse, Source


def call(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    opener = yield from source.take(rf"({NAME}){GAP}(?:\[CALL_ID\]\w{{1,40}})?\[ARGS\]")
    if not opener:
        return None
    return (yield from objects.arguments(source, opener[1]))


def bare(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    """`NAME[ARGS]{…}` alone: a server that hides special tokens may drop `[TOOL_CALLS]`."""
    if not (yield from source.peek(rf"{toolbox.distinctive_pattern}\[ARGS\]")):
        return None
    return (yield from call(source, toolbox))
