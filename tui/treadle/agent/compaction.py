"""Making room in the window in one step, so that the server's cache is lost only once."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from treadle.agent import seen
from treadle.agent.context import UNCOMPACTED, Context
from treadle.errors import TreadleError
from treadle.messages import Message
from treadle.protocols.checklist import checklist, latest_plan
from treadle.quoting import clipped
from treadle.sessions.entries import Compaction, Said
from treadle.sessions.log import Log

_ASK = "Summarise the work above in a few sentences: what was learned, what was done, and what is left to do."
Ask = Callable[[str, int], Awaitable[str]]
"""Puts a prompt to the model, with a limit on the tokens of its answer."""
_NOTES = "\n\nNotes on the work so far:\n"


async def compact(context: Context, fully: bool = False, focus: str = "") -> str:
    """Make room, and say how much. Gives nothing if none could be made."""
    before = context.tokens()
    compaction = await _choose(context, fully, focus)
    after = context.tokens(compaction)
    if after >= before:
        return ""
    door = context.project.door
    seen.forget_dropped(context.history(compaction), door)
    context.session.append(compaction, *seen.unrecorded(context.session.log, door))
    return f"Compacted the context from about {before:,} tokens to {after:,}. The saved history is whole."


def users_words(message: Message) -> str:
    """What the user wrote of `message`: a prompt, or their answer to a proposal."""
    return message.content if message.is_prompt else message.note


async def _choose(context: Context, fully: bool, focus: str) -> Compaction:
    """Drop stale tool output; if that is too little, or `fully`, put a summary in place of the older messages."""
    log, window, measure, ask = context.session.log, context.window, context.tokens, context.ask_aside
    before = log.last(Compaction) or UNCOMPACTED
    said = [(position, entry.message) for position, entry in log.of(Said) if entry.message.role != "system"]
    end = len(log.entries)
    # What the model has yet to act on: a prompt, or its last calls with their results.
    tail = next((position for position, message in reversed(said) if message.is_prompt or message.calls), end)
    if said and said[-1][1].role == "assistant":
        tail = end
    tail = max(tail, before.start)
    limit = context.limit

    lighter = Compaction(before.start, max(tail, before.stale), before.summary)
    if not fully and measure(lighter) <= limit * 2 // 3:
        return lighter
    notes = before.summary.partition(_NOTES)[2]
    if older := [message for position, message in said if before.start <= position < tail]:
        notes = await _summarised(notes, older, window, ask, focus) or _actions(notes, older, window // 3)

    def from_(start: int, stale: int, room: int) -> Compaction:
        requests = [words for position, message in said if position < start and (words := users_words(message))]
        current = not any(message.is_prompt for position, message in said if position >= start)
        return Compaction(start, stale, _digest(log, _within(requests, room, current), notes) if requests else "")

    # Each gives up more than the last. A prompt that waits for its answer is never among what goes.
    whole = sum(len(message.content) for _, message in said)
    attempts = [from_(tail, tail, whole), from_(tail, end, whole), from_(tail, tail, window), from_(tail, end, window)]
    attempts.append(from_(tail, end, window // 4))
    if not any(message.is_prompt for position, message in said if position >= tail):
        attempts.insert(2, from_(end, end, whole))
        attempts.append(from_(end, end, window))
    return next((attempt for attempt in attempts if measure(attempt) <= limit), attempts[-1])


def _digest(log: Log, requests: Sequence[str], notes: str) -> str:
    parts = ["Earlier messages were removed to save room. The user's requests, oldest first:"]
    parts += [f"{number}. {request}" for number, request in enumerate(requests, 1)]
    if plan := latest_plan(log.messages):
        parts.append(f"\nYour plan:\n{checklist(plan)}")
    if changed := list(dict.fromkeys(log.change(position).path for position in log.applied)):
        parts.append(f"\nFiles changed: {', '.join(changed[-20:])}")
    return "\n".join(parts) + (_NOTES + notes if notes else "")


def _within(requests: list[str], room: int, keep_last: bool) -> list[str]:
    """The requests in full, unless they alone would fill the window. Then the longest lose their middles."""
    earlier, last = (requests[:-1], requests[-1:]) if keep_last else (requests, [])
    if sum(map(len, earlier)) <= room:
        return requests
    length = _longest_within(earlier, room)
    kept = [clipped(request, length) for request in earlier]
    if len(kept) > (most := max(room // 24, 2)):
        kept = [kept[0], f"({len(kept) - most} more)", *kept[1 - most :]]
    return kept + last


def _longest_within(texts: Sequence[str], room: int) -> int:
    """The length to cut `texts` to, so that together they fit in `room`."""
    length = max(room, 20)
    while length > 20 and sum(min(len(text), length) for text in texts) > room:
        length = length * 3 // 4
    return length


async def _summarised(notes: str, messages: Sequence[Message], window: int, ask: Ask, focus: str) -> str:
    """What the user and the model said goes in whole while it fits. Tool output is cut first."""
    room = 2 * window - len(notes) - len(focus)
    said = _longest_within([message.content for message in messages if message.role != "tool"], room * 3 // 4)
    rows = [notes]
    for message in messages:
        calls = "".join(f" [{call.name} {call.arguments.get('path', '')}]" for call in message.calls)
        rows.append(f"{message.role}: {clipped(message.content, 600 if message.role == 'tool' else said)}{calls}")
    transcript = clipped("\n".join(rows).strip(), max(room, window // 2))
    wish = f" The user adds: {focus}" if focus else ""
    with suppress(TreadleError):
        return clipped(await ask(f"{transcript}\n\n{_ASK}{wish}", min(window // 12, 600)), window // 3)
    return ""


def _actions(notes: str, messages: Sequence[Message], room: int) -> str:
    """What can be said without the model."""
    calls = [f"{call.name} {call.arguments.get('path', '')}".strip() for message in messages for call in message.calls]
    return clipped(f"{notes}\nCalls made: {', '.join(calls)}".strip() if calls else notes, room)
