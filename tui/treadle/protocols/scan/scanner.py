"""The scanner of one reply: text goes in as it streams, and a `Reading` comes out at the end.

While the reply streams, `prose.py` divides it into stretches of prose and the candidates for calls between them, and
`feed` gives what can be shown so far. Nothing is decided until the reply is whole. `whole_reply.py` then settles
which candidates are calls.
"""

from collections.abc import Sequence
from itertools import groupby

from treadle.events import Draft
from treadle.messages import Text, Thinking, ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.base import Reading
from treadle.protocols.scan.prose import Prose
from treadle.protocols.scan.source import Source
from treadle.protocols.scan.whole_reply import WholeReply
from treadle.workspace.folder import Workspace

Shown = Text | Thinking | Draft


class Scanner:
    def __init__(self, toolbox: Toolbox) -> None:
        self._source = Source()
        self._prose = Prose(self._source, toolbox)
        self._parser = self._prose.read()

    def feed(self, text: str) -> list[Shown]:
        """What can be shown now. Text that may begin a call is held until that is known."""
        self._source.feed(text)
        return self._parsed()

    def close(self, truncated: bool = False) -> list[Shown]:
        self._source.close(truncated)
        return self._parsed()

    def reading(self, native: Sequence[ToolCall] = (), workspace: Workspace | None = None) -> Reading:
        """What the whole reply holds. Call it after `close`. `native` are the calls that the server has read."""
        return WholeReply(self._prose, native, workspace).reading()

    def _parsed(self) -> list[Shown]:
        """Let the parser read what has arrived, and give its pieces, with neighbours of one kind joined."""
        next(self._parser, None)
        shown, self._source.shown = self._source.shown, []
        if len(shown) < 2:
            return shown
        joined: list[Shown] = []
        for (kind, path), run in groupby(shown, lambda piece: (type(piece), getattr(piece, "path", ""))):
            text = "".join(piece.text for piece in run)
            if path:
                joined.append(Draft(path, text))
            elif kind is Text:
                joined.append(Text(text))
            else:
                joined.append(Thinking(text))
        return joined
