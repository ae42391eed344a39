"""Carrying out the calls of one turn. Whatever happens to a call comes back as its result."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from treadle.agent import reports, seen
from treadle.agent.arguments import ignored_note, own_arguments, tool_for
from treadle.agent.captions import caption
from treadle.agent.context import context
from treadle.agent.gate import Questions
from treadle.agent.repeats import Repeats
from treadle.agent.review import Review, Settled
from treadle.agent.workbench import Workbench
from treadle.agent.writes import Writes
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.changes.staging import Staging
from treadle.errors import Refusal, TreadleError
from treadle.events import ActionProposal, CallFinished, CallOutput, CallStarted, CommandProposal, Event, Notice
from treadle.journal.journal import Journal
from treadle.messages import Message, ToolCall
from treadle.sessions.entries import Said
from treadle.shell.allowlist import cannot_write
from treadle.tools.base import Pending, Result, Scope, Tool
from treadle.tools.door import Closed

_MOST_NAMED = 20

logger = logging.getLogger(__name__)


class Calls:
    """Prepares each call with its tool, gets it approved, carries it out and saves its result."""

    def __init__(
        self,
        tools: Sequence[Tool],
        bench: Workbench,
        journal: Journal,
        questions: Questions,
        emit: Callable[[Event], None],
        planning: bool,
    ) -> None:
        self.tools = {tool.spec.name: tool for tool in tools}
        self.bench = bench
        self.door = bench.door
        self.journal = journal
        self.questions = questions
        self.emit = emit
        self.planning = planning
        self.repeats = Repeats()
        self.proposed = False
        """A change set has come up for review in this turn."""
        self.invalid = 0
        """How many calls in a row have named no tool, or had the wrong arguments."""
        self._review = Review(journal, bench, questions, emit)
        self._sent_back: set[str] = set()
        self._budget = 0

    async def run(self, calls: Sequence[ToolCall], budget: int) -> list[Result]:
        """Reads that stand together run at once. Writes are one change set, unless a command stands between them."""
        self.door.fresh.clear()
        self._budget = budget * 2 // max(2, sum(not self._has_trait(call, "writes") for call in calls))
        results: list[Result] = []
        while rest := calls[len(results) :]:
            if self._has_trait(rest[0], "writes"):
                batch = await self._run_writes(self._leading(rest, "writes", "read_only"))
            elif self._has_trait(rest[0], "read_only"):
                batch = await asyncio.gather(*map(self._run_one, self._leading(rest, "read_only")))
            elif results and rest[0] == calls[len(results) - 1] and self._has_trait(rest[0], "runs"):
                self.emit(CallStarted(rest[0]))
                batch = [Result("This is the same call as the one before, so it ran only once.", "ran once")]
            else:
                batch = [await self._run_one(rest[0])]
            results += self._save_results(rest[: len(batch)], batch)
        return results

    async def propose(
        self, changes: ChangeSet, calls: dict[str, list[ToolCall]], budget: int, note: str, check: str
    ) -> Settled:
        """Settle a change set that treadle put together. `calls` stands for it in the session, file by file."""
        self._budget = budget
        paths, flat = zip(*((path, call) for path, own in calls.items() for call in own), strict=True)
        for call in flat:
            self.emit(CallStarted(call))
        settled = await self._settle(changes, calls, note, check)
        self._save_results(flat, self._with_check([settled.results[path] for path in paths], settled.check))
        return settled

    def _has_trait(self, call: ToolCall, trait: str) -> bool:
        return call.name in self.tools and getattr(self.tools[call.name], trait)

    def _leading(self, calls: Sequence[ToolCall], *traits: str) -> Sequence[ToolCall]:
        others = (at for at, call in enumerate(calls) if not any(self._has_trait(call, trait) for trait in traits))
        return calls[: next(others, len(calls))]

    async def _run_writes(self, calls: Sequence[ToolCall]) -> list[Result]:
        """Reads among the writes wait until the set is settled, so that they see what it left."""
        calls = calls[: 1 + max(at for at, call in enumerate(calls) if self._has_trait(call, "writes"))]
        writes, results = Writes(Staging(self.door.workspace)), dict[int, Result]()
        for position, call in enumerate(calls):
            if self._has_trait(call, "writes") and (refused := await self._stage(call, position, writes)):
                results[position] = refused
        changes, sent_back = await writes.without_new_errors(self._review, self._sent_back)
        # The results come only after the review, and the user should know by then that the change is not whole.
        failed = [caption(calls[at])[1] for at, result in (sent_back | results).items() if result.status == "failed"]
        note = f"Incomplete: the model's change to {', '.join(dict.fromkeys(failed))} failed, and is not included."
        settled = await self._settle(changes, writes.calls(calls), note if failed else "")
        results = writes.results(settled) | sent_back | results
        landed = sorted(results)
        results = dict(zip(landed, self._with_check([results[at] for at in landed], settled.check), strict=True))
        return [results.get(position) or await self._run_one(call) for position, call in enumerate(calls)]

    async def _stage(self, call: ToolCall, position: int, writes: Writes) -> Result | None:
        """Add the call's changes to `writes`. Gives a result only if the call ends here, as a refused one does."""

        async def carry_on(outcome: object) -> Result | None:
            if isinstance(outcome, FileEdit | ChangeSet):
                writes.add(position, outcome)
                return None
            assert isinstance(outcome, Result)
            return outcome

        return await self._prepare(call, writes.staging, carry_on)

    async def _run_one(self, call: ToolCall) -> Result:
        """Carry out a call that is not part of a change set: a read, a command or an MCP call."""

        async def carry_on(outcome: object) -> Result:
            if isinstance(outcome, FileEdit | ChangeSet):
                # A tool that declares no traits may still give a change.
                writes = Writes(Staging(self.door.workspace))
                writes.add(0, outcome)
                return writes.results(await self._settle(writes.staging.changes, writes.calls([call])))[0]
            if isinstance(outcome, Result):
                return outcome
            assert isinstance(outcome, Pending)
            decision = await self.questions.ask(outcome.proposal)
            if not decision.approved:
                return reports.rejection("The user rejected this, and it was not run.", decision)
            run, proposal = partial(outcome.apply, decision), outcome.proposal
            # Whatever changes while a command only reads is the user's own work, which undo must leave alone.
            reads = isinstance(proposal, CommandProposal) and cannot_write(decision.text or proposal.command)
            return await (self._with_undo(run, call) if self._has_trait(call, "runs") and not reads else run())

        result = await self._prepare(call, Staging(self.door.workspace), carry_on)
        assert result
        return result

    async def _prepare(
        self, call: ToolCall, staging: Staging, carry_on: Callable[[object], Awaitable[Result | None]]
    ) -> Result | None:
        """Have the tool prepare the call, and hand what it gives to `carry_on`. A failure in either is the result."""
        self.emit(CallStarted(call))
        self.invalid += 1
        try:
            tool = tool_for(call, self.tools)
            self.invalid = 0
            while True:
                try:
                    outcome = await tool.prepare(own_arguments(call), self._scope(call, staging))
                except Closed as closed:
                    question = ActionProposal(f"Let the model read {closed.name}", str(closed))
                    if not (decision := await self.questions.ask(question)).approved:
                        return reports.rejection(f"The user did not let you read {closed.name}.", decision)
                    self.door.permit(closed.name)
                else:
                    return await carry_on(outcome)
        except Refusal as refusal:
            return reports.failure(str(refusal))
        except TreadleError:
            raise
        except Exception as error:
            logger.exception("%s failed", call.name)
            return reports.failure(f"{call.name} failed: {error!r}. Try another way.")

    def _scope(self, call: ToolCall, staging: Staging) -> Scope:
        def show(text: str) -> None:
            self.emit(CallOutput(call.id, text))

        return Scope(self.door.workspace, self._budget, show, self.door, staging, self.questions.ask, self.planning)

    async def _settle(
        self, changes: ChangeSet, calls: dict[str, list[ToolCall]], note: str = "", check: str = ""
    ) -> Settled:
        """Have `changes` reviewed and applied. Then run the project's check, unless a trial has already passed."""
        self.proposed |= bool(changes)
        settled = await self._review.settle(changes, calls, self._budget, note, check)
        if settled.applied:
            self.repeats.clear()
        if settled.applied and (command := self.bench.checks.command) and check in ("", command):
            if self._review.passed_trial(settled.applied):
                settled.check = Result(f"`{command}` passed in a trial.")
            else:
                last = calls[settled.applied.paths[-1]][-1]
                scope = self._scope(last, Staging(self.door.workspace))
                scope.output(f"$ {command}\n")
                settled.check = await self._with_undo(partial(self.bench.run_check, scope), last)
        return settled

    def _with_check(self, results: list[Result], check: Result | None) -> list[Result]:
        """The check's outcome goes with the last call that landed, never with one that the user rejected."""
        landed = [at for at, result in enumerate(results) if result.status == "ok" and result.summary != "no change"]
        if check and landed:
            last = results[landed[-1]]
            failed = f"{last.text}\nThen the check `{self.bench.checks.command}` failed. Fix the cause:\n{check.text}"
            results[landed[-1]] = (
                replace(last, summary=f"{last.summary}, check passed")
                if check.status == "ok"
                else Result(failed, f"{last.summary}, check failed", "failed")
            )
        return results

    async def _with_undo(self, run: Callable[[], Awaitable[Result]], call: ToolCall) -> Result:
        """Run a program, with what it changes in the workspace kept for undo."""
        async with self.journal.recording(call.id) as recording:
            result = await run()
        self.bench.checks.forget()
        if recording.gaps:
            self.emit(Notice(recording.gaps, "warning"))
        if not (changed := recording.changed):
            return result
        self.repeats.clear()
        names = ", ".join(f"{letter} {path}" for letter, path in changed[:_MOST_NAMED])
        more = f" and {len(changed) - _MOST_NAMED:,} more" * (len(changed) > _MOST_NAMED)
        return replace(result, text=f"{result.text}\n\nChanged {names}{more}")

    def _save_results(self, calls: Sequence[ToolCall], results: Sequence[Result]) -> list[Result]:
        """Results that belong together are saved together, with what the model has seen through them."""
        messages: list[Message] = []
        for call, result in zip(calls, results, strict=True):
            tool, text = self.tools.get(call.name), result.text
            text += (ignored_note(call, tool) if tool else "") + self.repeats.warning(call, result)
            text = self.door.masked(text + self._instructions(call, result, messages))
            told = Message("tool", text, call_id=call.id, tool=call.name, status=result.status, summary=result.summary)
            messages.append(told)
        self.journal.session.append(*seen.unrecorded(self.journal.log, self.door), *map(Said, messages))
        for message in messages:
            logger.info("%s: %s", message.tool, message.status)
            self.emit(CallFinished(message.call_id, message.status, message.summary, message.content))
        return list(results)

    def _instructions(self, call: ToolCall, result: Result, unsaved: list[Message]) -> str:
        """The instructions of a folder that this call first touches. In a result, they spare the server's cache."""
        paths = [path for key in ("path", "new_path") if isinstance(path := call.arguments.get(key), str)]
        if not paths or result.status != "ok":
            return ""
        history = context(self.journal.log, Message("system"))
        text = self.bench.project.nested_instructions(paths, [*history, *unsaved])
        return text and f"\n\n{text}"
