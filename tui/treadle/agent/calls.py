"""Carrying out the calls of one turn. Whatever happens to a call comes back as its result."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

from treadle.agent import reports, seen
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
from treadle.events import ActionProposal, CallFinished, CallOutput, CommandProposal, Event, Notice
from treadle.journal.journal import Journal
from treadle.messages import Message, ToolCall
from treadle.sessions.entries import Said
from treadle.shell.allowlist import cannot_write
from treadle.tools.base import Pending, Scope, Tool, own_arguments
from treadle.tools.door import Closed
from treadle.tools.result import FailedCheck, Result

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
        self.door.start_reply()
        self._budget = budget * 2 // max(2, len([call for call in calls if not self._writes(call)]))
        results: list[Result] = []
        while rest := calls[len(results) :]:
            if self._writes(rest[0]):
                batch = await self._run_writes(self._leading(rest, self._reads_or_writes))
            elif self._reads(rest[0]):
                batch = await asyncio.gather(*map(self._run_one, self._leading(rest, self._reads)))
            elif results and rest[0] == calls[len(results) - 1] and self._runs(rest[0]):
                self._announce(rest[0])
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
            self._announce(call)
        settled = await self._settle(changes, calls, note, check)
        self._save_results(flat, self._with_check([settled.results[path] for path in paths], settled.check))
        return settled

    def _announce(self, call: ToolCall) -> None:
        self.emit(self.bench.catalogue.describe(call))

    def _checked_tool(self, call: ToolCall) -> Tool:
        """Raises `Refusal` if there is no such tool, or if an argument is missing or of the wrong type."""
        tool = self.tools.get(call.name)
        if tool is None:
            offered = ", ".join(name for name, tool in self.tools.items() if tool.offered())
            raise Refusal(f"There is no tool {call.name!r} here. Use one of: {offered}.")
        tool.check(own_arguments(call))
        return tool

    def _reads(self, call: ToolCall) -> bool:
        return call.name in self.tools and self.tools[call.name].read_only

    def _writes(self, call: ToolCall) -> bool:
        return call.name in self.tools and self.tools[call.name].writes

    def _runs(self, call: ToolCall) -> bool:
        return call.name in self.tools and self.tools[call.name].runs

    def _reads_or_writes(self, call: ToolCall) -> bool:
        return self._reads(call) or self._writes(call)

    def _leading(self, calls: Sequence[ToolCall], belongs: Callable[[ToolCall], bool]) -> list[ToolCall]:
        return list(takewhile(belongs, calls))

    async def _run_writes(self, calls: Sequence[ToolCall]) -> list[Result]:
        """Reads among the writes wait until the set is settled, so that they see what it left."""
        calls = calls[: 1 + max(at for at, call in enumerate(calls) if self._writes(call))]
        writes, results = Writes(Staging(self.door.workspace)), dict[int, Result]()
        for position, call in enumerate(calls):
            if self._writes(call) and (refused := await self._stage(call, position, writes)):
                results[position] = refused
        changes, sent_back = await writes.without_new_errors(self._review, self._sent_back)
        # The results come only after the review, and the user should know by then that the change is not whole.
        failed = [
            self.bench.catalogue.describe(calls[at]).target
            for at, result in (sent_back | results).items()
            if result.status == "failed"
        ]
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
            if isinstance(outcome, Result):
                return outcome
            assert isinstance(outcome, Pending)
            decision = await self.questions.ask(outcome.proposal)
            if not decision.approved:
                return reports.rejection("The user rejected this, and it was not run.", decision)
            run, proposal = partial(outcome.apply, decision), outcome.proposal
            # Whatever changes while a command only reads is the user's own work, which undo must leave alone.
            reads = isinstance(proposal, CommandProposal) and cannot_write(decision.text or proposal.command)
            return await (self._with_undo(run, call) if self._runs(call) and not reads else run())

        result = await self._prepare(call, Staging(self.door.workspace), carry_on)
        assert result
        return result

    async def _prepare(
        self, call: ToolCall, staging: Staging, carry_on: Callable[[object], Awaitable[Result | None]]
    ) -> Result | None:
        """Have the tool prepare the call, and hand what it gives to `carry_on`. A failure in either is the result."""
        self._announce(call)
        self.invalid += 1
        try:
            tool = self._checked_tool(call)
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
        landed = [at for at, result in enumerate(results) if result.status == "ok" and not result.needless]
        if check and landed:
            last = results[landed[-1]]
            if check.status == "ok":
                last = replace(last, summary=f"{last.summary}, check passed")
            else:
                failed = FailedCheck(self.bench.checks.command, check)
                last = replace(last, summary=f"{last.summary}, check failed", status="failed", failed_check=failed)
            results[landed[-1]] = last
        return results

    async def _with_undo(self, run: Callable[[], Awaitable[Result]], call: ToolCall) -> Result:
        """Run a program, with what it changes in the workspace kept for undo."""
        async with self.journal.recording(call.id) as recording:
            result = await run()
        self.bench.checks.forget()
        if recording.gaps:
            self.emit(Notice(recording.gaps, "warning"))
        if recording.changed:
            self.repeats.clear()
        return replace(result, changed=tuple(recording.changed))

    def _save_results(self, calls: Sequence[ToolCall], results: Sequence[Result]) -> list[Result]:
        """Results that belong together are saved together, with what the model has seen through them."""
        messages: list[Message] = []
        for call, result in zip(calls, results, strict=True):
            text = result.text
            if call.name in self.tools:
                text += self.tools[call.name].ignored_remark(own_arguments(call))
            text += self.repeats.warning(call, result)
            text += self._instructions(call, result, messages)
            told = result.message(call, self.door.masked(text))
            messages.append(replace(told, note=self.door.masked(told.note)))
        self.journal.session.append(*seen.unrecorded(self.journal.log, self.door), *map(Said, messages))
        for message in messages:
            logger.info("%s: %s", message.tool, message.status)
            self.emit(CallFinished.of(message))
        return list(results)

    def _instructions(self, call: ToolCall, result: Result, unsaved: list[Message]) -> str:
        """The instructions of a folder that this call first touches. In a result, they spare the server's cache."""
        paths = [path for key in ("path", "new_path") if isinstance(path := call.arguments.get(key), str)]
        if not paths or result.status != "ok":
            return ""
        history = context(self.journal.log, Message("system"))
        text = self.bench.project.nested_instructions(paths, [*history, *unsaved])
        return text and f"\n\n{text}"
