"""Finding a wrong line by having the model write each line of a function without having seen it.

A small model tends to copy a bug that it can see. Given only the lines above, it writes what is usual in that place,
and a bug is seldom usual. Each guess that differs from the file is a candidate that changes one line.
"""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from treadle.changes.edit import FileEdit
from treadle.errors import BrokenReply
from treadle.guided import wording
from treadle.guided.blocks import judge
from treadle.guided.briefing import Briefing
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Splice
from treadle.messages import Text

MAX_LINE_TOKENS = 80

_HINT = re.compile(r"\s*(?:for\b[\w$(), ]*?(?= (?:in|of|:?=) )|(?:\w+ )+\w+(?= :?= )|[@$]?\w+\b(?=.*\w))")


def hint_of(line: str) -> str:
    """The line's first word, which keeps a guess to its purpose, and the names that it declares for later lines.

    Empty for a comment or a line of one word, which are not worth a request.
    """
    found = _HINT.match(line)
    if not found:
        return ""
    return found[0]


async def guess_lines(
    blind: Briefing, target: FileExcerpt, head: str, body: range, question: str, temperature: float
) -> AsyncGenerator[FileEdit]:
    """`blind` shows the function without its `body`, and `head` is its signature."""
    start = wording.start_of_answer(target) + head
    for row in body:
        line = target.lines[row]
        if hint := hint_of(line):
            guess = hint + await _finish_line(blind, question, start + hint, temperature)
            splice = Splice(row, row + 1, (guess.rstrip(),))
            edit = judge(target, guess, Merged([splice])).edit
            if edit and guess != hint:
                yield edit
        start += f"{line}\n"


async def _finish_line(briefing: Briefing, question: str, start: str, temperature: float) -> str:
    """The rest of the line with which `start` ends. Empty if the model does not end it."""
    text = ""
    reply = briefing.ask(question, start, temperature=temperature, max_tokens=MAX_LINE_TOKENS, copying=True)
    with suppress(BrokenReply):
        async with aclosing(reply) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, Text):
                    text += chunk.text
                if "\n" in text:
                    return text.partition("\n")[0]
    return ""
