"""Answering a question, with the code that it is about in view."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace
from itertools import islice

from treadle.agent.turn import Turn
from treadle.errors import Refusal
from treadle.events import Asking, Finished, Notice
from treadle.guided import wording
from treadle.guided.briefing import Briefing
from treadle.guided.excerpts import Place, show
from treadle.guided.selection import choose_places, rank_places
from treadle.guided.subject import Subject
from treadle.messages import Text, Thinking, ToolCall
from treadle.protocols.base import Piece, Reading
from treadle.tools.door import Door
from treadle.workspace.secrets import is_secret

MAX_LISTED_FILES = 30


async def add_chosen_code(briefing: Briefing, subject: Subject) -> tuple[Briefing, Subject]:
    """With the code that the model wants to read, which may be none."""
    turn, places = briefing.turn, list(subject.evident)
    with suppress(Refusal):
        places = places or await choose_places(
            briefing, await rank_places(turn, subject, briefing.request), reading=True
        )
    places += [Place(path) for path in subject.files if all(place.path != path for place in places)]
    excerpts = await asyncio.to_thread(show, turn.door, places, briefing.request, briefing.budget)
    return replace(briefing, excerpts=excerpts), replace(subject, evident=places)


async def explain(briefing: Briefing, subject: Subject) -> Finished:
    turn = briefing.turn
    if briefing.excerpts:
        shown = ", ".join("part of " * (not each.whole) + each.path for each in briefing.excerpts)
        turn.emit(Notice(f"Shown to the model: {shown}"))
    elif files := await asyncio.to_thread(_listing, turn.door):
        briefing = replace(briefing, request=f"Files in this project: {', '.join(files)}\n\n{briefing.request}")
    for path in subject.secrets:
        turn.emit(Notice(f"{path} probably holds secrets, so it was not shown. To send it, write @{path}."))
    return await answer(briefing, wording.PLAN if turn.planning else wording.ANSWER)


async def answer(briefing: Briefing, question: str) -> Finished:
    briefing.turn.emit(Asking(1))
    reply = await briefing.turn.receive(_pieces(briefing, question))
    fault = reply.fault
    return Finished("bad_replies", fault.cause) if fault else Finished("done")


async def say(turn: Turn, text: str) -> Finished:
    """Reply with words that treadle has, and that no model needs to write."""

    async def pieces() -> AsyncGenerator[Piece]:
        yield Text(text)
        yield Reading(text)

    await turn.receive(pieces())
    return Finished("done")


async def _pieces(briefing: Briefing, question: str) -> AsyncGenerator[Piece]:
    said: list[str] = []
    thought: list[str] = []
    async with aclosing(briefing.ask(question)) as chunks:
        async for chunk in chunks:
            if isinstance(chunk, Text | Thinking):
                (said if isinstance(chunk, Text) else thought).append(chunk.text)
            if not isinstance(chunk, ToolCall):
                yield chunk
    yield Reading("".join(said).strip(), "".join(thought).strip())


def _listing(door: Door) -> list[str]:
    names = sorted(islice(door.workspace.files(depth=3), 1000), key=lambda name: (name.count("/"), name))
    return [name for name in names if not name.endswith("/") and not is_secret(name)][:MAX_LISTED_FILES]
