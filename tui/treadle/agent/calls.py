"""Carrying out calls. Whatever happens to a call comes back as its result.

A tool only prepares a call. It gives a result at once, as a read does, or a change, or an effect that waits for
approval, such as a command. The calls of one reply run in order, but in batches: reads that stand together run at the
same time, and writes that stand together are one change set, which goes to the review.
"""

import asyncio
import json
import logging
import re
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

from treadle.agent.commands import Author, keep_output, run_recorded, with_undo_warning
from treadle.agent.dry_runs import review_dry_run
from treadle.agent.gate import Gate
from treadle.agent.review import Review, Reviewed
from treadle.agent.send_backs import SendBacks
from treadle.agent.writes import Writes
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.changes.staging import Staging
from treadle.counting import counted
from treadle.errors import Refusal, TreadleError
from treadle.event_stream import EventStream
from treadle.events import ActionProposal, CallOutput, CommandProposal, Decision
from treadle.journal.journal import Journal
from treadle.messages import ToolCall
from treadle.project.project import Project
from treadle.shell.allowlist import cannot_write
from treadle.tools import reports
from treadle.tools.base import Pending, Scope, Tool, own_arguments
from treadle.tools.catalogue import Catalogue
from treadle.tools.door import Closed
from treadle.tools.result import Result

WARN_AT = 3
STOP_AT = 5
_DURATION = re.compile(r"\d+(?:\.\d+)? ?m?s\b")

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Batch:
    """Calls that were carried out together, with the result of each."""

    calls: Sequence[ToolCall]
    results: Sequence[Result]
    proposed: bool = False
    changed_files: bool = False
    reviewed: Reviewed | None = None


class Calls:
    def __init__(
        self,
        catalogue: Catalogue,
        project: Project,
        journal: Journal,
        gate: Gate,
        stream: EventStream,
        planning: bool = False,
        author: Author = "model",
    ) -> None:
        self.planning = planning
        self._tools = {tool.spec.name: tool for tool in catalogue.tools}
        self._catalogue = catalogue
        self._project = project
        self._journal = journal
        self._gate = gate
        self._stream = stream
        self._author = author
        self._send_backs = SendBacks()

    def offered(self) -> list[Tool]:
        return [tool for tool in self._tools.values() if tool.offered() and (tool.plans or not self.planning)]

    def tool_named(self, name: str) -> Tool | None:
        return self._tools.get(name)

    def is_valid(self, call: ToolCall) -> bool:
        try:
            self._checked_tool(call)
        except Refusal:
            return False
        return True

    async def run(
        self, calls: Sequence[ToolCall], most: int, room: int, from_small_model: bool
    ) -> AsyncGenerator[Batch]:
        """One result may take `most` characters, and all of them together `room`."""
        self._project.door.start_reply()
        with_output = [call for call in calls if not self._writes(call)]
        share = room // max(1, len(with_output))
        budget = min(most, share)
        done = 0
        while done < len(calls):
            call = calls[done]
            repeats_last = done > 0 and call == calls[done - 1]
            if self._writes(call):
                batch = await self._run_writes(self._leading_writes(calls[done:]), budget, from_small_model)
            elif self._reads(call):
                reads = list(takewhile(self._reads, calls[done:]))
                batch = Batch(reads, await self._run_reads(reads, most, share * len(reads)))
            elif repeats_last and self._runs(call):
                self._stream.emit(self._catalogue.describe(call))
                same = Result("This is the same call as the one before, so it ran only once.", "ran once")
                batch = Batch([call], [same])
            else:
                result = await self.run_one(call, budget)
                batch = Batch([call], [result], changed_files=bool(result.changed))
            yield batch
            done += len(batch.calls)

    async def _run_reads(self, reads: Sequence[ToolCall], most: int, room: int) -> Sequence[Result]:
        """They run at once if there is room for all. Otherwise each can use what those before it have left."""
        if most * len(reads) <= room:
            return await asyncio.gather(*(self.run_one(read, most) for read in reads))
        least = room // len(reads) // 2
        results: list[Result] = []
        for read in reads:
            still_to_come = len(reads) - len(results) - 1
            result = await self.run_one(read, min(most, max(room - least * still_to_come, least)))
            room -= len(result.body)
            results.append(result)
        return results

    async def run_one(self, call: ToolCall, budget: int) -> Result:
        """Carry out a call that is not part of a change set: a read, a command or an MCP call."""
        try:
            prepared = await self._prepare(call, Staging(self._project.buffers), budget)
            if isinstance(prepared, Pending):
                prepared = await self._carry_out(call, prepared, budget)
        except Exception as error:
            return _failure(call, error)
        assert isinstance(prepared, Result), "only a tool that writes gives changes"
        if prepared.run:
            return await keep_output(prepared, self._project.door, self._journal.session)
        return prepared

    async def _carry_out(self, call: ToolCall, pending: Pending, budget: int) -> Result:
        """Carry out an effect: as a mere read if that will do, and otherwise as the gate decides."""
        if pending.read and self._gate.tries_as_read(pending.proposal):
            result = await pending.read()
            if result:
                return result
        decision = await self._gate.ask(await self._as_shown(pending), self._stream)
        if not decision.approved:
            return reports.rejection("The user rejected this, and it was not run.", decision)
        if not decision.dry_run:
            return await self._run_approved(call, pending, decision)
        if pending.dry_runner is None:
            raise Refusal("The user asked for a dry run, which this call cannot have. Nothing ran.")
        outcome = await pending.dry_runner.run(decision)
        if isinstance(outcome, Pending):
            return await self._carry_out(call, outcome, budget)
        review = Review(self._project, self._journal, self._gate, self._stream, budget)
        return await review_dry_run(outcome, call, review, self._project.door, budget)

    async def _as_shown(self, pending: Pending) -> CommandProposal | ActionProposal:
        """The proposal with what only the user needs: a warning about undo, and the offer of a dry run."""
        if self._gate.passes(pending.proposal):
            return pending.proposal
        proposal = await with_undo_warning(pending.proposal, self._journal)
        if not isinstance(proposal, CommandProposal) or not pending.dry_runner:
            return proposal
        return replace(proposal, can_dry_run=await pending.dry_runner.is_possible())

    async def _run_approved(self, call: ToolCall, pending: Pending, decision: Decision) -> Result:
        command = ""
        if isinstance(pending.proposal, CommandProposal):
            command = decision.text or pending.proposal.command
        # Whatever changes while a command only reads is the user's own work, which undo must leave alone.
        only_reads = bool(command) and (self.planning or cannot_write(command))
        if only_reads or not self._runs(call):
            return await pending.apply(decision)
        run = partial(pending.apply, decision)
        return await run_recorded(
            run, call, command, self._author, self._project, self._journal, self._stream, pending.proposal
        )

    async def _run_writes(self, calls: Sequence[ToolCall], budget: int, from_small_model: bool) -> Batch:
        writes = Writes(calls, Staging(self._project.buffers))
        for position, call in enumerate(calls):
            if self._writes(call):
                await self._stage(call, position, writes, budget)
        review = Review(self._project, self._journal, self._gate, self._stream, budget)
        await self._send_backs.syntax_errors(writes, review)
        if from_small_model and self._gate.lands_unasked(writes.changes):
            await self._send_backs.lossy_overwrites(writes, review)
        self._hold_back_doubts(writes)
        changes = writes.changes
        reviewed = await review.run(changes, writes.calls_by_path(), self._incomplete_note(writes))
        written = writes.results(reviewed)
        for position, name in writes.old_names.items():
            if written[position].status == "ok":
                written[position] = await self._with_leftovers(written[position], name)
        results = []
        for position, call in enumerate(calls):
            # A read among the writes runs only now, so that it sees what they left.
            results.append(written.get(position) or await self.run_one(call, budget))
        return Batch(calls, results, proposed=bool(changes), changed_files=bool(reviewed.applied), reviewed=reviewed)

    async def _with_leftovers(self, result: Result, old_name: str) -> Result:
        """The files are searched once all of the reply's writes have landed, since a later one may remove the name."""
        from treadle.tools.leftovers import leftovers

        return replace(result, leftovers=await asyncio.to_thread(leftovers, self._project.door, old_name))

    async def _stage(self, call: ToolCall, position: int, writes: Writes, budget: int) -> None:
        try:
            prepared = await self._prepare(call, writes.staging, budget)
            if isinstance(prepared, FileEdit | ChangeSet):
                writes.add(position, prepared)
                return
        except Exception as error:
            prepared = _failure(call, error)
        assert isinstance(prepared, Result), "a tool that writes gives changes or a result"
        writes.end_early(position, prepared)

    def _hold_back_doubts(self, writes: Writes) -> None:
        """With nobody to tick a hunk that is in doubt, its call lands whole or not at all."""
        if not self._gate.lands_unasked(writes.changes):
            return
        for edit in writes.changes:
            if edit.doubted:
                writes.withdraw(edit.path, reports.in_doubt(edit))

    def _incomplete_note(self, writes: Writes) -> str:
        """The results show only after the review, and the user should know by then that the change is not whole."""
        failures = Counter(self._catalogue.describe(call).target for call in writes.failed_calls())
        parts = []
        for target, count in failures.items():
            if target in writes.changes.paths:
                parts.append(f"{counted(count, 'edit')} of {target} failed, and its others are shown")
            else:
                parts.append(f"the model's change to {target} failed, and is not included")
        return f"Incomplete: {'; '.join(parts)}." if parts else ""

    async def _prepare(self, call: ToolCall, staging: Staging, budget: int) -> Result | FileEdit | ChangeSet | Pending:
        """Have the call's tool prepare it. If that needs a file that is kept from the model, the user is asked."""
        self._stream.emit(self._catalogue.describe(call))
        tool = self._checked_tool(call)
        if self.planning and not tool.plans:
            raise Refusal("This is plan mode, so nothing was changed. Put this step in your plan.")
        door = self._project.door
        if not tool.read_only and not tool.writes:
            door.masks.refuse_masks(json.dumps(own_arguments(call)))
        scope = Scope(
            workspace=door.workspace,
            budget=budget,
            output=lambda text: self._stream.emit(CallOutput(call.id, text)),
            door=door,
            staging=staging,
            ask=lambda proposal: self._gate.ask(proposal, self._stream),
            planning=self.planning,
        )
        while True:
            try:
                return await tool.prepare(own_arguments(call), scope)
            except Closed as closed:
                decision = await self._gate.ask_to_read(closed, door, self._stream)
                if not decision.approved:
                    return reports.rejection(f"The user did not let you read {closed.name}.", decision)

    def _checked_tool(self, call: ToolCall) -> Tool:
        """Raises `Refusal` if there is no such tool, or if an argument is missing or of the wrong type."""
        tool = self._tools.get(call.name)
        if tool is None:
            names = ", ".join(tool.spec.name for tool in self.offered())
            raise Refusal(f"There is no tool {call.name!r} here. Use one of: {names}.")
        tool.check(own_arguments(call))
        return tool

    def _leading_writes(self, calls: Sequence[ToolCall]) -> list[ToolCall]:
        """The writes at the start of `calls`, with any reads between them."""
        leading = list(takewhile(lambda call: self._writes(call) or self._reads(call), calls))
        while not self._writes(leading[-1]):
            leading.pop()
        return leading

    def _reads(self, call: ToolCall) -> bool:
        return call.name in self._tools and self._tools[call.name].read_only

    def _writes(self, call: ToolCall) -> bool:
        return call.name in self._tools and self._tools[call.name].writes

    def _runs(self, call: ToolCall) -> bool:
        return call.name in self._tools and self._tools[call.name].runs


def _failure(call: ToolCall, error: Exception) -> Result:
    """A refusal or a tool's bug is the call's result. An error for the user is raised again, and ends the turn."""
    if isinstance(error, Refusal):
        return reports.failure(str(error))
    if isinstance(error, TreadleError):
        raise error
    logger.error("%s failed", call.name, exc_info=error)
    return reports.failure(f"{call.name} failed: {error!r}. Try another way.")


class Repeats:
    """Notices a model that goes round in circles. A call repeats only if its result does too."""

    def __init__(self) -> None:
        self.looping = False
        self._times: Counter[int] = Counter()

    def clear(self) -> None:
        self._times.clear()

    def warning(self, call: ToolCall, result: Result) -> str:
        """Count the call, and give what to add to its result."""
        timeless_result = _DURATION.sub("", result.text)
        key = hash(json.dumps([call.name, own_arguments(call), timeless_result], sort_keys=True))
        self._times[key] += 1
        times = self._times[key]
        if times >= STOP_AT:
            self.looping = True
        if times < WARN_AT:
            return ""
        return f"\nWarning: you have made this same call {times} times with nothing changed. Do something else."
