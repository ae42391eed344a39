"""Making room in the window.

A compaction costs the server's cache, so it makes plenty of room at once: it goes down to about half the window. It
gives up as little as it can for that, and always the oldest first.

1. Old messages lose their tool output, attachments and thinking.
2. If that is too little, the old messages give way to a digest: the user's own words, the plan, and a summary by the
   model.

The newest steps stay whole, since they hold the code that the model is about to change. So do a skill in use and the
telling lines of the last failure, until a later run passes. The session's log keeps everything.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress

from treadle.agent import seen
from treadle.agent.asides import ask_alone, ask_aside
from treadle.agent.context import UNCOMPACTED, Context
from treadle.errors import ContextOverflow, TreadleError
from treadle.events import Event, Notice, Usage
from treadle.messages import Message
from treadle.project.runners import only_runs_tests
from treadle.protocols.checklist import checklist, latest_plan
from treadle.quoting import clipped
from treadle.sessions.entries import Compaction, Said
from treadle.shell.output import telling_lines
from treadle.tools.skills import SKILL_TOOL_NAME

_QUESTION = "Summarise the work above in a few sentences: what was learned, what was done, and what is left to do."
_SCOPE = "\n\nThe notes below cover only the part before the messages that follow, so some may no longer hold."
_NOTES = "\n\nNotes on the work so far:\n"
"""The notes of a stored summary are found by this heading."""
_TELLING_LINES = 10
_SHORTEST_REQUEST = 20


async def compact(context: Context, fully: bool = False, focus: str = "") -> list[Event]:
    """Make room, and give the events that report it. There are none if no room could be made.

    With `fully`, all that has been answered is summarised. `focus` tells the model what matters in its summary.
    """
    before = context.tokens()
    compaction = await _Compactor(context).choose(fully, focus)
    after = context.tokens(compaction)
    if after >= before:
        return []
    door = context.project.door
    seen.forget_dropped(context.history(compaction), door)
    context.session.append(compaction, *seen.unrecorded(context.session.log, door))
    report = f"Compacted the context from about {before:,} tokens to {after:,}. The saved history is whole."
    return [Notice(report), Usage(after, context.window, 0)]


class _Compactor:
    """Works with positions in the session's log. A *step* is the position of a prompt or of a reply."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._log = context.session.log
        self._earlier = self._log.last(Compaction) or UNCOMPACTED
        self._end = len(self._log.entries)
        self._said = {at: said.message for at, said in self._log.of(Said) if said.message.role != "system"}
        self._tail = max(self._find_tail(), self._earlier.start)
        steps = [at for at, message in self._said.items() if message.is_prompt or message.role == "assistant"]
        self._steps = [at for at in steps if self._earlier.start <= at < self._tail] + [self._tail]

    async def choose(self, fully: bool, focus: str) -> Compaction:
        recent = self._tail
        if not fully:
            recent = self._find_recent()
            if lighter := self._drop_output(recent):
                return lighter
        notes = await self._summarise(recent, focus)
        for attempt in self._ever_smaller(recent, notes):
            if self._context.tokens(attempt) <= self._context.limit:
                break
        return attempt

    def _find_tail(self) -> int:
        """Where that begins which the model has yet to act on: a prompt, or its last calls with their results."""
        for at, message in reversed(self._said.items()):
            if message.is_prompt or message.calls:
                return at
            if message.role == "assistant" and at == max(self._said):
                break
        return self._end

    def _find_recent(self) -> int:
        """The step from which messages stay whole: all that fit in three eighths of the window, or the last two."""
        context = self._context

        def tokens_from(step: int) -> int:
            return context.tokens(Compaction(step, self._earlier.stale, ""))

        room = min(context.window * 3 // 8, context.tokens() // 2)
        index = bisect_left(self._steps, True, key=lambda step: tokens_from(step) <= room)
        recent = self._steps[min(index, len(self._steps) - 1)]
        if recent == self._tail and len(self._steps) > 2 and tokens_from(self._steps[-2]) <= context.limit * 3 // 4:
            return self._steps[-2]
        return recent

    def _drop_output(self, recent: int) -> Compaction | None:
        """The least dropping of output that gets down to half the window, if that leaves the `recent` steps alone."""
        context = self._context
        # After an overflow the server has said that the window is full, whatever the estimate is.
        target = min(context.window // 2, context.tokens() * 2 // 3)

        def up_to(step: int) -> Compaction:
            stale = max(step, self._earlier.stale)
            return Compaction(self._earlier.start, stale, self._earlier.summary, self._kept(stale))

        steps = [step for step in self._steps if step <= recent]
        index = bisect_left(steps, True, key=lambda step: context.tokens(up_to(step)) <= target)
        if index < len(steps):
            return up_to(steps[index])
        # If the recent steps take most of the room themselves, a summary of the rest would gain little.
        lightest = up_to(recent)
        recent_alone = context.tokens(Compaction(recent, lightest.stale, "", lightest.kept))
        tokens = context.tokens(lightest)
        if tokens - recent_alone <= context.window // 8 and tokens <= context.limit * 7 // 8:
            return lightest
        return None

    def _ever_smaller(self, recent: int, notes: str) -> Iterator[Compaction]:
        """Each gives up more than the last. A prompt that waits for its answer is never among what goes."""
        tail, end, window = self._tail, self._end, self._context.window
        all_words = sum(len(message.content) for message in self._said.values())
        prompt_waits = any(message.is_prompt for at, message in self._said.items() if at >= tail)
        # Where the messages start, up to where they lose their output, and the room for the user's earlier words.
        attempts = [(recent, recent, all_words), (tail, tail, all_words), (tail, end, all_words)]
        if not prompt_waits:
            attempts.append((end, end, all_words))
        attempts += [(tail, tail, window), (tail, end, window), (tail, end, window // 4)]
        if not prompt_waits:
            attempts.append((end, end, window))
        for start, stale, room in attempts:
            stale = max(stale, self._earlier.stale)
            yield Compaction(start, stale, self._digest(start, room, notes), self._kept(stale))

    # What stays of the messages that go

    def _kept(self, stale: int) -> str:
        dropped = [at for at, message in self._said.items() if at < stale and message.role == "tool"]
        parts = [self._skills_in_use(dropped), self._last_failure(stale)]
        return "\n\n".join(part for part in parts if part)

    def _skills_in_use(self, dropped: Sequence[int]) -> str:
        """Those read in this turn or the one before, which this one may carry on. The latest come first."""
        turns = [at for at, message in self._said.items() if message.is_prompt and not message.steering]
        since = min(turns[-2:], default=0)
        results = [self._said[at] for at in reversed(dropped) if at >= since]
        texts = [result.content for result in results if result.tool == SKILL_TOOL_NAME and result.status == "ok"]
        if not texts:
            return ""
        skills = "\n\n".join(dict.fromkeys(texts))
        return f"You are following this skill:\n{skills[: self._context.budget]}"

    def _last_failure(self, stale: int) -> str:
        """The last command or check that failed, if its output is among what goes and no later run supersedes it."""
        runs = [at for at, message in self._said.items() if message.output_lines or message.check_passed is not None]
        failures = [at for at in runs if self._said[at].status == "failed" or self._said[at].check_passed is False]
        if not failures or failures[-1] >= stale:
            return ""
        failure = failures[-1]
        if any(self._supersedes(at, failure) for at in runs if at > failure):
            return ""
        lines = telling_lines(self._said[failure].content, _TELLING_LINES)
        return "The last command that failed said:\n" + clipped("\n".join(lines), self._context.budget // 4)

    def _supersedes(self, run: int, failure: int) -> bool:
        """Whether the result at `run` is a pass of the check, of tests, or of the command that failed."""
        result = self._said[run]
        if result.check_passed:
            return True
        command = self._command_behind(run)
        return result.status == "ok" and (only_runs_tests(command) or command == self._command_behind(failure))

    def _command_behind(self, position: int) -> str:
        result = self._said[position]
        if result.check_command:
            return result.check_command
        # Servers repeat ids, so the nearest call is the one.
        calls = [call for at, message in self._said.items() if at < position for call in message.calls]
        commands = (call.arguments.get("command", "") for call in reversed(calls) if call.id == result.call_id)
        return str(next(commands, ""))

    def _digest(self, start: int, room: int, notes: str) -> str:
        earlier = [message for at, message in self._said.items() if at < start]
        requests = [words for words in map(_users_words, earlier) if words]
        if not requests:
            return ""
        last_is_current = not any(message.is_prompt for at, message in self._said.items() if at >= start)
        lines = ["Earlier messages were removed to save room. The user's requests, oldest first:"]
        for number, request in enumerate(_fit_requests(requests, room, last_is_current), 1):
            lines.append(f"{number}. {request}")
        if plan := latest_plan(self._log.messages):
            lines.append(f"\nYour plan:\n{checklist(plan)}")
        changed = list(dict.fromkeys(self._log.change(position).path for position in self._log.applied))
        if changed:
            lines.append(f"\nFiles changed up to now: {', '.join(changed[-20:])}")
        digest = "\n".join(lines)
        if not notes:
            return digest
        return digest + _SCOPE + _NOTES + notes

    async def _summarise(self, recent: int, focus: str) -> str:
        """The model's notes on the conversation. If it gives none, a list of the calls stands in."""
        context = self._context
        older = [message for at, message in self._said.items() if self._earlier.start <= at < recent]
        earlier_notes = self._earlier.summary.partition(_NOTES)[2]
        if not older:
            return earlier_notes
        question = f"{_QUESTION} The user adds: {focus}" if focus else _QUESTION
        summary = ""
        with suppress(TreadleError):
            summary = await self._ask(question, earlier_notes, older)
        if not summary:
            calls = [context.catalogue.describe(call).caption for message in older for call in message.calls]
            summary = f"{earlier_notes}\nCalls made: {', '.join(calls)}".strip() if calls else earlier_notes
        return clipped(summary, context.window // 3)

    async def _ask(self, question: str, earlier_notes: str, older: Sequence[Message]) -> str:
        context = self._context
        max_tokens = min(context.window // 12, 600)
        if context.is_sent:
            # Up to the tail, the conversation is what the server read last, and is known to fit.
            with suppress(ContextOverflow):
                return await ask_aside(context, question, max_tokens, context.history(before=self._tail))
        rows = [earlier_notes]
        for message in older:
            captions = "".join(f" [{context.catalogue.describe(call).caption}]" for call in message.calls)
            text = clipped(message.content, 600) if message.role == "tool" else message.content
            rows.append(f"{message.role}: {text}{captions}")
        transcript = clipped("\n".join(rows).strip(), 2 * context.window - len(question))
        return await ask_alone(context, f"{transcript}\n\n{question}", max_tokens)


def _users_words(message: Message) -> str:
    """What the user wrote of `message`: a prompt, or their answer to a proposal."""
    return message.content if message.is_prompt else message.note


def _fit_requests(requests: list[str], room: int, keep_last: bool) -> list[str]:
    """The requests in full, unless they alone would fill the window. Then the longest lose their middles."""
    if keep_last:
        return [*_fit_requests(requests[:-1], room, keep_last=False), requests[-1]]
    if sum(map(len, requests)) <= room:
        return requests
    length = room
    while length > _SHORTEST_REQUEST and sum(min(len(request), length) for request in requests) > room:
        length = length * 3 // 4
    kept = [clipped(request, length) for request in requests]
    most = max(room // 24, 2)
    if len(kept) > most:
        return [kept[0], f"({len(kept) - most} more)", *kept[1 - most :]]
    return kept
