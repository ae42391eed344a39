"""The marks that models put around their thinking, which some servers leave in the text of the reply."""

import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing

from treadle.messages import Chunk, Text, Thinking

_TAG = r"(?:seed:)?(?:think|thinking|thought|reasoning|scratchpad)"
THINKING_START = rf"<(?P<tag>{_TAG})>|\[THINK\]|<\|channel>thought|<\|START_THINKING\|>"
THINKING_END = r"</(?:seed:)?think(?:ing)?>|\[/THINK\]|<channel\|>|<\|END_THINKING\|>"
_LONGEST_MARK = len("<|START_THINKING|>")
_UNDECIDED = re.compile(r"\s*([<\[][\w|:]{0,20}|<\|channel>\w{0,7})?")
"""Text that may yet turn out to be an opening mark."""


def thinking_end(tag: str | None) -> str:
    """The pattern that ends the thinking which `THINKING_START` began with this tag, or with none."""
    if tag:
        return f"</{tag}>|{THINKING_END}"
    return THINKING_END


async def thinking_apart(chunks: AsyncGenerator[Chunk]) -> AsyncGenerator[Chunk]:
    """The same reply, with any thinking at the start of its text as `Thinking`. No calls are looked for."""
    splitter = _Splitter()
    async with aclosing(chunks):
        async for chunk in chunks:
            for piece in splitter.feed(chunk):
                yield piece


class _Splitter:
    """Tells thinking from the answer in a stream. A mark may be cut in two, so text that may be one is held back."""

    def __init__(self) -> None:
        self._held = ""
        self._closer = ""
        """The pattern that ends the thinking. Empty outside thinking."""
        self._answering = False

    def feed(self, chunk: Chunk) -> Iterator[Chunk]:
        if isinstance(chunk, Text) and not self._answering:
            self._held += chunk.text
            yield from self._split()
            return
        if self._held and not isinstance(chunk, Thinking):
            yield Thinking(self._held) if self._closer else Text(self._held)
            self._held = ""
        yield chunk

    def _split(self) -> Iterator[Chunk]:
        if not self._closer:
            start = re.match(rf"\s*(?:{THINKING_START})", self._held)
            if start:
                self._held = self._held[start.end() :]
                self._closer = thinking_end(start["tag"])
        if self._closer:
            end = re.search(self._closer, self._held)
            if not end:
                yield Thinking(self._held[:-_LONGEST_MARK])
                self._held = self._held[-_LONGEST_MARK:]
                return
            yield Thinking(self._held[: end.start()])
            self._held = self._held[end.end() :]
            self._closer = ""
        if not _UNDECIDED.fullmatch(self._held):
            yield Text(self._held)
            self._held = ""
            self._answering = True
