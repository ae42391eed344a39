"""gpt-oss: `<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>{…}<|call|>`."""

import re

from treadle.messages import ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.scan.dialects import objects
from treadle.protocols.scan.source import GAP, NAME, Parse, Source

_REST = r"(?:[^<\n]{0,150}<\|(?:channel|constrain)\|>){0,3}[^<\n]{0,150}<\|message\|>"
# The template ends in `<|start|>assistant`, so a reply may begin with the recipient.
HEADER = rf"(?:<\|(?:start|channel)\|>|to=){_REST}"


def call(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    header = yield from source.peek(HEADER)
    if not header:
        return None
    recipient = re.search(rf"\bto=({NAME})", header[0])
    if not recipient or recipient[1] in ("assistant", "user", "self"):
        return None
    # Glimmer has the same header, and then a whole call in tags.
    if (yield from source.peek(rf"{re.escape(header[0])}{GAP}<")):
        return None
    source.advance(len(header[0]))
    calls = yield from objects.arguments(source, recipient[1].removeprefix("functions."))
    yield from source.take(r"\s{0,20}<\|(?:call|end)\|>")
    return calls
