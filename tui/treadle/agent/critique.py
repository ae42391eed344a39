"""`/review`: having the model read a diff and say what is wrong with it.

The diff is dealt into parts that each take about a third of the window, with whole files where they fit. Each part is
a turn in which nothing can be changed. The part travels as its prompt's attachment, so compaction drops the diffs that
have been read and keeps what the model said of them.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial

from treadle.agent.context import Context
from treadle.agent.turn import Assignment, Turn
from treadle.counting import and_more, counted, listed
from treadle.errors import ContextOverflow, TreadleError
from treadle.events import Asking, Event, Finished, Notice
from treadle.messages import Chunk, Message, Request, Text, Thinking, ToolCall
from treadle.project.branch_diff import BranchDiff, branch_diff
from treadle.protocols.base import Piece, Reading
from treadle.protocols.thinking import thinking_apart
from treadle.quoting import fenced
from treadle.tools.read import fitting

MAX_PARTS = 200
_MOST_NAMED = 30
_TASK = (
    "Go through the diff above file by file. List its bugs, risks and missing tests, the worst first, each with its "
    "file and line. If you find none, say so. Change nothing."
)


@dataclass(frozen=True, slots=True)
class _Part:
    prompt: str
    material: str
    """The commits' subjects, the patches, and what to do with them."""


async def critique(
    context: Context,
    ref: str,
    take_turn: Callable[[str, Assignment], Awaitable[Finished]],
    emit: Callable[[Event], None],
) -> Finished:
    door = context.project.door
    diff = await asyncio.to_thread(branch_diff, door.workspace.root, ref)
    parts = await asyncio.to_thread(_parts_of, diff, context.attachment_budget, door.masked)
    names = listed([patch.path for patch in diff.patches], _MOST_NAMED)
    emit(Notice(f"Reviewing {counted(len(diff.patches), 'file')} in {counted(len(parts), 'part')}: {names}"))
    if diff.left_out:
        emit(Notice(_left_out(diff), "warning"))
    for number, part in enumerate(parts, 1):
        ending = await take_turn(part.prompt, Assignment(part.material, partial(_read_part, part)))
        if ending.reason != "done":
            return replace(ending, message=f"{ending.message} The review ended in part {number} of {len(parts)}.")
    return Finished("done")


def _parts_of(diff: BranchDiff, budget: int, mask: Callable[[str], str]) -> list[_Part]:
    """`budget` is the characters of one part. A secret is masked before a cut can part it."""
    commits = _commit_list([mask(subject) for subject in diff.commits], budget // 8)
    budget -= len(commits)
    groups: list[str] = []
    for patch in diff.patches:
        for section in _sections(patch.path, mask(patch.text), budget):
            if groups and len(groups[-1]) + len(section) <= budget:
                groups[-1] += section
            else:
                groups.append(section)
    if not groups:
        raise TreadleError(f"There is nothing that the model can review. {_left_out(diff)}")
    if len(groups) > MAX_PARTS:
        raise TreadleError(
            f"That diff would take {len(groups):,} requests in this window, and /review makes {MAX_PARTS}. "
            "Name a nearer commit, or raise the window with --num-ctx."
        )
    if diff.left_out:
        groups[-1] += f"{_left_out(diff)}\n\n"
    if len(groups) == 1:
        return [_Part(f"Review {diff.subject}.", commits + groups[0] + _TASK)]
    parts = []
    for number, group in enumerate(groups, 1):
        parts.append(_Part(f"Review {diff.subject}: part {number} of {len(groups)}.", commits + group + _TASK))
    return parts


def _commit_list(subjects: list[str], budget: int) -> str:
    """What the change is meant to do. Every part starts with it, since a part may be read without the others."""
    rows = fitting([f"- {subject}" for subject in subjects], budget)
    if not rows:
        return ""
    if len(rows) < len(subjects):
        rows.append(and_more(len(subjects) - len(rows)))
    return "\n".join(["The commits under review, newest first:", *rows]) + "\n\n"


async def _read_part(part: _Part, turn: Turn) -> Finished | None:
    """A model with tools reads the part in its conversation, and can look around. A guided one gets the part alone."""
    if turn.strategy.sends_conversation:
        return await turn.strategy.run(turn)
    request = Request([Message("user", part.prompt, attached=part.material)])
    turn.emit(Asking(1))
    try:
        reply = await turn.receive(_in_words(turn.ask(request)))
    except ContextOverflow:
        raise turn.too_long() from None
    if reply.fault:
        return Finished("bad_replies", reply.fault.cause)
    return Finished("done")


async def _in_words(reply: AsyncGenerator[Chunk]) -> AsyncGenerator[Piece]:
    text = ""
    thinking = ""
    async with aclosing(thinking_apart(reply)) as chunks:
        async for chunk in chunks:
            if isinstance(chunk, Text):
                text += chunk.text
            elif isinstance(chunk, Thinking):
                thinking += chunk.text
            if not isinstance(chunk, ToolCall):
                yield chunk
    yield Reading(text.strip(), thinking.strip())


def _sections(path: str, patch: str, budget: int) -> Iterator[str]:
    """The patch under its path. One that is too long goes on in further sections, from a hunk or else from a line."""
    heading = path
    room = max(budget - len(path) - 40, 200)
    start = 0
    while len(patch) - start > room:
        limit = start + room
        end = patch.rfind("\n@@", start + room // 2, limit) + 1
        if not end:
            end = patch.rfind("\n", start, limit) + 1
        if not end:
            end = limit
        yield f"{heading}:\n{fenced(patch[start:end], 'diff')}\n\n"
        heading = f"{path}, continued"
        start = end
    yield f"{heading}:\n{fenced(patch[start:], 'diff')}\n\n"


def _left_out(diff: BranchDiff) -> str:
    names = [f"{path} ({cause})" for path, cause in diff.left_out.items()]
    return f"Changed too, but left out of the review: {listed(names, _MOST_NAMED)}."
