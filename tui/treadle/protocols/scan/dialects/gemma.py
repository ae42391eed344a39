"""Gemma 4 and FunctionGemma: `call:NAME{KEY:<|"|>VALUE<|"|>}`."""

from treadle.messages import ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.scan.dialects import objects
from treadle.protocols.scan.source import Parse, Source


def call(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    opener = yield from source.peek(r"call:([\w.:-]{1,100}) ?\{")
    if not opener:
        return None
    source.advance(len(opener[0]) - 1)
    return (yield from objects.arguments(source, opener[1]))
