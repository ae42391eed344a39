"""One request for a file's new code. The model is stopped as soon as its answer holds what is needed."""

import re
import time
from contextlib import aclosing

from treadle.changes.indentation import indent_of
from treadle.errors import BrokenReply
from treadle.events import Asking, Replied, Usage
from treadle.guided import wording
from treadle.guided.attempts import SCHEDULE, Attempt
from treadle.guided.blocks import BlockReader, Rewrite
from treadle.guided.briefing import Briefing
from treadle.guided.merge.excerpt import FileExcerpt
from treadle.messages import Finish, Message, Text, Thinking

_CHARACTERS_PER_TOKEN = 3


async def rewrite(
    briefing: Briefing, excerpt: FileExcerpt, attempt: Attempt = SCHEDULE[0], question: str = "", opening: str = ""
) -> Rewrite:
    """Asks `question`, or else the usual one. `opening` begins a function for the model, which may only finish it."""
    turn = briefing.turn
    start = _start_of_answer(briefing, excerpt, attempt, opening)
    if not question:
        question = attempt.lead + wording.write_code(excerpt, attempt.is_first, started=bool(start))
    reader = BlockReader(excerpt, briefing.excerpts, start, turn.emit)
    # A new file copies little, so after a failed attempt the server's penalty on repetition can only help.
    copying = bool(excerpt.shown) or attempt.is_first
    finish = None
    arrivals: list[float] = []
    turn.emit(Asking(attempt.number))
    try:
        async with aclosing(briefing.ask(question, start, temperature=attempt.temperature, copying=copying)) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, Thinking):
                    turn.emit(chunk)
                elif isinstance(chunk, Finish):
                    finish = chunk
                elif isinstance(chunk, Text):
                    arrivals.append(time.monotonic())
                    if await _feed(reader, chunk.text, start, opening):
                        break
    except BrokenReply as error:
        reader.fail(str(error))
    finally:
        turn.emit(Replied(Message("assistant")))
    if finish:
        await reader.close(cut=finish.reason == "length")
    _report_usage(briefing, finish or _estimate_figures(briefing, arrivals))
    return reader.result


def _start_of_answer(briefing: Briefing, excerpt: FileExcerpt, attempt: Attempt, opening: str) -> str:
    if not briefing.continues:
        return ""
    if not attempt.starts_answer:
        return opening
    return wording.start_of_answer(excerpt) + opening


async def _feed(reader: BlockReader, text: str, start: str, opening: str) -> bool:
    """Gives the reader more of the answer, and says whether that is enough. A function that was begun ends it."""
    if not start or not opening:
        return await reader.feed(text)
    answer = reader.rest + text
    end = _end_of_function(indent_of(opening)).search(answer, len(start))
    if end:
        await reader.feed(answer[len(reader.rest) : end.start()] + "\n```\n")
        return True
    return await reader.feed(text) or reader.blocks_read > 0


def _end_of_function(indent: str) -> re.Pattern[str]:
    """Matches after a function's closing brace, or before the next thing that is indented no further than it is."""
    return re.compile(rf"(?<=\n{indent}}})\n|\n\n[ \t]{{0,{len(indent)}}}[\w#@/\"]")


def _estimate_figures(briefing: Briefing, arrivals: list[float]) -> Finish:
    """A reply that is stopped early brings no figures from the server. Each piece that arrived counts as a token."""
    sent = wording.INSTRUCTIONS + wording.code(briefing.excerpts) + briefing.request
    seconds = time.monotonic() - arrivals[0] if arrivals else 0
    return Finish("stop", len(sent) // _CHARACTERS_PER_TOKEN, len(arrivals), seconds)


def _report_usage(briefing: Briefing, finish: Finish) -> None:
    speed = round(finish.output_tokens / finish.seconds, 1) if finish.seconds else 0
    briefing.turn.emit(Usage(finish.prompt_tokens + finish.output_tokens, briefing.turn.context.window, speed))
