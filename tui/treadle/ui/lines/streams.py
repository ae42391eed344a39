"""Sorting text into blocks as it arrives.

A stream adds each line to the last block, or starts another when the kind of text changes or the block is full. So a
chunk alters only the last block or two, however long the reply has grown. The line that has no end yet is shown too,
and is taken out again when more of it comes.
"""

import re

from treadle.quoting import Fence
from treadle.ui.lines.code import Code
from treadle.ui.lines.markdown import Paragraph, PlainLines, Table
from treadle.ui.lines.view import Block

LONGEST_LINE = 4000
_BLOCK_LINES = 16
_TABLE_LINES = 100
_AFTER_LANGUAGE = re.compile(r"[^\w+#.-].*")


class Stream:
    """Cuts what it is fed into lines, which a subclass appends to `blocks`."""

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks
        self._open_line = ""
        self._block: PlainLines | Code | None = None
        self._shown_in: PlainLines | Code | None = None
        """The block whose last line is the open one."""

    def feed(self, text: str) -> None:
        if self._shown_in:
            self._shown_in.lines.pop()
            self._shown_in.rows = None
            self._shown_in = None
        *whole, self._open_line = (self._open_line + text).split("\n")
        if len(self._open_line) > LONGEST_LINE:
            *parts, self._open_line = pieces(self._open_line)
            whole += parts
        for line in whole:
            for piece in pieces(line.removesuffix("\r")):
                self._add(piece, whole=True)
        if self._open_line.strip():
            self._add(self._open_line.removesuffix("\r"), whole=False)

    def _add(self, line: str, whole: bool) -> None:
        raise NotImplementedError

    def _put(self, block: PlainLines | Code, line: str, whole: bool) -> None:
        if isinstance(block, Code) and block.full:
            block = block.following()
        if block is not self._block:
            self.blocks.append(block)
            self._block = block
        block.lines.append(line)
        block.rows = None
        self._shown_in = None if whole else block


class FileStream(Stream):
    def __init__(self, blocks: list[Block], path: str) -> None:
        super().__init__(blocks)
        self.path = path

    def _add(self, line: str, whole: bool) -> None:
        self._put(self._block or Code(path=self.path, first=1), line, whole)


class MarkdownStream(Stream):
    def __init__(self, blocks: list[Block]) -> None:
        super().__init__(blocks)
        self._fence: Fence | None = None
        self._gap = False

    def _add(self, line: str, whole: bool) -> None:
        if self._fence:
            self._add_code(self._fence, line, whole)
        elif not line.strip():
            self._gap = self._block is not None
        elif fence := Fence.opened_by(line):
            if whole:
                self._close_gap()
                self._fence = fence
                self._block = Code(language=_AFTER_LANGUAGE.sub("", fence.info).lower())
                self.blocks.append(self._block)
        elif whole or line.strip() not in ("`", "``"):
            self._close_gap()
            kind = Table if line.lstrip().startswith("|") else Paragraph
            self._put(self._text_block(kind), line, whole)

    def _add_code(self, fence: Fence, line: str, whole: bool) -> None:
        assert self._block
        indent = len(line) - len(line.lstrip(" "))
        could_close = set(line.strip()) == {fence.mark[0]}
        if whole and fence.closed_by(line):
            self._fence = None
        elif whole or not could_close:
            self._put(self._block, line[min(indent, len(fence.indent)) :], whole)

    def _close_gap(self) -> None:
        """Blank lines are drawn only once something follows them, and several as one."""
        if self._gap:
            self._gap = False
            self._put(self._text_block(Paragraph), "", whole=True)

    def _text_block(self, kind: type[PlainLines]) -> PlainLines | Code:
        most = _TABLE_LINES if kind is Table else _BLOCK_LINES
        if type(self._block) is kind and len(self._block.lines) < most:
            return self._block
        return kind([])


def pieces(line: str) -> list[str]:
    """A very long line as several, cut at spaces, so that none is slow to draw."""
    found, at = [], 0
    while len(line) - at > LONGEST_LINE:
        end = at + LONGEST_LINE
        space = line.rfind(" ", at + LONGEST_LINE // 2, end)
        if space >= 0:
            end = space + 1
        found.append(line[at:end])
        at = end
    return [*found, line[at:]]


def split_lines(text: str) -> list[str]:
    """The lines of a whole text, with a very long one as several."""
    lines = []
    for line in text.replace("\r\n", "\n").split("\n"):
        lines += pieces(line)
    return lines


def text_blocks(text: str, style: str = "", lead: str = "") -> list[Block]:
    """Plain text as blocks. `lead` stands before the first line, and the others are indented to match."""
    lines = split_lines(text)
    blocks: list[Block] = []
    for at in range(0, len(lines), _BLOCK_LINES):
        blocks.append(PlainLines(lines[at : at + _BLOCK_LINES], style, lead))
        lead = " " * len(lead)
    return blocks
