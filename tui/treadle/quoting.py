"""Markdown code blocks: putting a text into one, and finding those in a text."""

import re
from dataclasses import dataclass

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_FENCE = re.compile(r"([ \t]*+)(`{3,}+|~{3,}+)\s*+([^`]*)")


@dataclass(frozen=True, slots=True)
class FencedBlock:
    info: str
    """What follows the opening fence: usually a language, sometimes a path as well."""
    body: str
    """The lines between the fences with their line ends, less the opening fence's indentation."""
    start: int
    end: int
    """`text[start:end]` is the block with the lines of both fences."""
    closed: bool


@dataclass(slots=True)
class Fence:
    """An open code block, for a reader that gets one line at a time."""

    indent: str
    mark: str
    info: str
    _in_inner_block: bool = False

    @classmethod
    def opened_by(cls, line: str) -> "Fence | None":
        opening = _FENCE.fullmatch(line.rstrip())
        if not opening:
            return None
        return cls(indent=opening[1], mark=opening[2], info=opening[3])

    def closed_by(self, line: str) -> bool:
        """Whether `line` ends the block. Call it with each line of the block, in order.

        A fence closes a block if it is at least as long as the opening one and has no tag. Models nest blocks without
        lengthening the outer fence, so a fence that is indented further than the opening one is content, and in a
        Markdown block a tagged fence opens an inner block.
        """
        other = Fence.opened_by(line)
        language = self.info.lower()
        deepest = len(self.indent)
        # Markdown lets a fence be indented by three spaces. In a diff, though, one space marks a line of context.
        if language not in ("diff", "patch", "udiff"):
            deepest += 3
        if not other or not other.mark.startswith(self.mark) or len(other.indent) > deepest:
            return False
        closes = not other.info and not self._in_inner_block
        self._in_inner_block = bool(other.info) and language in ("md", "markdown")
        return closes


def fenced(text: str, language: str = "") -> str:
    """`text` as a Markdown code block, with a fence that nothing in it can close."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    body = text.rstrip("\r\n")
    return f"{fence}{language}\n{body}\n{fence}"


def clipped(text: str, length: int) -> str:
    """`text`, with its middle cut out if it is longer than `length`."""
    if len(text) <= length:
        return text
    half = length // 2
    return f"{text[:half]} … {text[-half:]}"


def fenced_blocks(text: str) -> list[FencedBlock]:
    """The Markdown code blocks of `text`, in order. The last one may still be open."""
    blocks: list[FencedBlock] = []
    lines = _LINE.finditer(text)
    for first in lines:
        fence = Fence.opened_by(first[0])
        if not fence:
            continue
        body: list[str] = []
        end, closed = len(text), False
        for line in lines:
            if fence.closed_by(line[0]):
                end, closed = line.end(), True
                break
            body.append(line[0].removeprefix(fence.indent))
        blocks.append(FencedBlock(fence.info, "".join(body), first.start(), end, closed))
    return blocks
