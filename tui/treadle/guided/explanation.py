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
from treadle.guided.excerpts import show, with_whole_files
from treadle.guided.selection import choose_places, rank_places
from treadle.guided.subject import Subject
from treadle.messages import Text, Thinking, ToolCall
from treadle.protocols.base import Piece, Reading
from treadle.tools.door import Door
from treadle.workspace.secrets import is_secret

MAX_LISTED_FILES = 30


async def add_chosen_code(briefing: Briefing, subject: Subject) -> tuple[Briefing, Subject]:
    """Adds the code that the model wants to read, which may be none, to the briefing and the subject."""
    turn = briefing.turn
    places = subject.evident
    if not places:
        with suppress(Refusal):
            candidates = await rank_places(turn, subject, briefing.request)
            places = await choose_places(briefing, candidates, reading=True)
    places = with_whole_files(places, subject.files)
    excerpts = await asyncio.to_thread(show, turn.door, places, briefing.request, briefing.budget)
    return replace(briefing, excerpts=excerpts), replace(subject, evident=places)


async def explain(briefing: Briefing, subject: Subject) -> Finished:
    """Answers the prompt in words. A model that is shown no code gets the names of the project's files."""
    turn = briefing.turn
    if briefing.excerpts:
        shown = ", ".join(each.path if each.whole else f"part of {each.path}" for each in briefing.excerpts)
        turn.emit(Notice(f"Shown to the model: {shown}"))
    else:
        files = await asyncio.to_thread(_list_files, turn.door)
        if files:
            briefing = replace(briefing, request=f"Files in this project: {', '.join(files)}\n\n{briefing.request}")
    for path in subject.secrets:
        turn.emit(Notice(f"{path} probably holds secrets, so it was not shown. To send it, write @{path}."))
    if turn.planning:
        return await answer(briefing, wording.PLAN)
    return await answer(briefing, wording.ANSWER)


async def answer(briefing: Briefing, question: str) -> Finished:
    """Asks the model, and streams its words to the user."""
    briefing.turn.emit(Asking(1))
    reply = await briefing.turn.receive(_pieces(briefing, question))
    if reply.fault:
        return Finished("bad_replies", reply.fault.cause)
    return Finished("done")


async def say(turn: Turn, text: str) -> Finished:
    """Replies with words that treadle has, and that no model needs to write."""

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
            if isinstance(chunk, Text):
                said.append(chunk.text)
            elif isinstance(chunk, Thinking):
                thought.append(chunk.text)
            if not isinstance(chunk, ToolCall):
                yield chunk
    yield Reading("".join(said).strip(), "".join(thought).strip())


def _list_files(door: Door) -> list[str]:
    """Some of the project's files, those nearest the top first."""
    names = sorted(islice(door.workspace.files(depth=3), 1000), key=lambda name: (name.count("/"), name))
    return [name for name in names if not name.endswith("/") and not is_secret(name)][:MAX_LISTED_FILES]
