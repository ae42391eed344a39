"""DeepSeek: `<｜tool▁call▁begin｜>NAME<｜tool▁sep｜>{…}`. R1 puts the name after the separator; Kimi numbers it."""

from treadle.messages import ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.scan.dialects import objects
from treadle.protocols.scan.source import GAP, NAME, Parse, Source

_SEPARATOR = r"<[｜|]tool[▁_](?:sep|call_argument_begin)[｜|]>"


def call(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    if not (yield from source.take(r"<[｜|]tool[▁_]call[▁_]begin[｜|]>")):
        return None
    header = yield from source.expect(rf"{GAP}({NAME})(?::\d{{1,9}})?{GAP}{_SEPARATOR}", "a tool's name")
    tool = header[1]
    if tool == "function":
        name = yield from source.peek(rf"( {{0,20}}{NAME})[\s{{`]")
        if name:
            tool = source.advance(len(name[1])).strip()
    calls = yield from objects.arguments(source, tool)
    yield from source.take(rf"{GAP}<[｜|]tool[▁_]call[▁_]end[｜|]>")
    return calls
