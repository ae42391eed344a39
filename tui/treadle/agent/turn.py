"""One turn, and all that a strategy can do in it.

A turn begins with a prompt. `Turn.take` saves it and hands the turn to the strategy for the protocol in use. A strategy
is a function of the turn, and works through these verbs:

- `ask` sends a request to the model, and `receive` shows and saves a reply.
- `carry_out` runs the calls of that reply, and `call` makes one in the model's name.
- `propose` takes a finished change set past the user to the disk.
- `confirm` asks the user whether the model may see a file that is kept from it, and `is_allowed` about anything else.
- `tell` adds treadle's own words to the conversation, and `take_steering` those that the user sent meanwhile.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from treadle.agent import seen
from treadle.agent.calls import Batch, Calls, Repeats
from treadle.agent.context import Context, Opening
from treadle.agent.evidence import add_evidence
from treadle.agent.gate import Gate
from treadle.agent.reply import Receiver, Reply
from treadle.agent.review import Review, Reviewed
from treadle.changes.changeset import ChangeSet
from treadle.errors import TreadleError
from treadle.event_stream import EventStream
from treadle.events import (
    ActionProposal,
    CallFinished,
    CommandProposal,
    Enclosures,
    Finished,
    Notice,
    Replied,
    Route,
    Started,
    Steered,
    Usage,
)
from treadle.journal.journal import Journal
from treadle.messages import Chunk, Message, Picture, Request, ToolCall
from treadle.protocols.base import Piece
from treadle.sessions.entries import Entry, Rewind, Said
from treadle.sessions.outputs import output_folder
from treadle.tools.base import Tool, own_arguments
from treadle.tools.door import Closed
from treadle.tools.edit_calls import calls_for
from treadle.tools.result import Result

_BYTES_PER_TOKEN_AT_BEST = 5
_WORTH_SPARING = 400
_IN_VIEW = "These lines have not changed, and you have them above."
_MASKED_IN_PROMPT = "A secret in the prompt was masked. To give it to the model, type it, or name its file with @."

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Strategy:
    """A way to get a turn's work out of a model."""

    run: Callable[["Turn"], Awaitable[Finished | None]]
    """Gives None after changing the protocol, so that the turn goes on with that protocol's strategy."""
    warming: Callable[[Context, str], Request | None]
    """What the first request for a draft prompt is sure to start with, for the server to read ahead of time."""
    opening: Opening | None = None
    """None for a strategy that does not send the conversation, and chooses by itself what to show of each file."""

    @property
    def sends_conversation(self) -> bool:
        return self.opening is not None


@dataclass(frozen=True, slots=True)
class Assignment:
    """A turn's work, where treadle sets it and the model may only read."""

    material: str
    """It is attached to the prompt."""
    run: Callable[["Turn"], Awaitable[Finished | None]]
    """Stands in for the strategy's own."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """What came of the calls of one reply."""

    results: tuple[Result, ...]
    proposed: bool
    """A change set came up for review."""
    all_invalid: bool
    """There were calls, and each named no tool or had the wrong arguments."""
    looping: bool
    """The model has made one call so often, to no effect, that the turn should end."""


class Turn:
    def __init__(
        self,
        context: Context,
        journal: Journal,
        gate: Gate,
        stream: EventStream,
        calls: Calls,
        strategies: Mapping[str, Strategy],
        waiting: list[str],
    ) -> None:
        self.context = context
        self.client = context.client
        self.project = context.project
        self.door = context.project.door
        self.planning = calls.planning
        self.announces_plan_mode = calls.planning
        """False for a turn that may only read although the user has not chosen plan mode."""
        self.emit = stream.emit
        self.prompt = ""
        """The user's latest words in this turn."""
        self.typed = ""
        """The same, before a command of the project's was expanded."""
        self.wanted_route: Route | None = None
        """How the user wants the prompt taken, where a strategy would otherwise ask the model."""
        self.waiting = waiting
        """Prompts that were sent during the turn, and that the model has yet to get."""
        self._session = context.session
        self._journal = journal
        self._gate = gate
        self._stream = stream
        self._calls = calls
        self._strategies = strategies
        self._repeats = Repeats()
        self._typed: dict[int, str] = {}
        """The turn's prompts as they were typed, by their positions in the log."""
        self._held_back: list[Message] = []
        self._has_ended = False

    @property
    def strategy(self) -> Strategy:
        return self._strategies[self.client.choice.in_use]

    @property
    def tools(self) -> list[Tool]:
        return self._calls.offered()

    async def take(self, typed: str, enclosed: Enclosures, assignment: Assignment | None = None) -> Finished:
        """The whole turn, from the prompt to its ending."""
        self.client.choice.start_turn()
        self.door.open_folder(output_folder(self._session))
        changed = await asyncio.to_thread(seen.recall, self._session.log, self.door)
        remarks = []
        if changed:
            remarks.append(f"These files changed on disk since you read them: {', '.join(changed)}")
        if assignment:
            remarks.append(assignment.material)
        notices = await self._save_prompt(typed, enclosed, remarks, steering=False)
        self.emit(Started(self._session.id, typed))
        for notice in notices:
            self.emit(notice)
        if explanation := self.client.choice.take_explanation():
            self.emit(Notice(explanation))
        while True:
            work = assignment or self.strategy
            if ending := await work.run(self):
                return ending
            await self.prepare()

    def withdraw_unanswered(self) -> str:
        """Take the last prompts out of the conversation if nothing has come of them, and give them as typed."""
        unanswered: list[int] = []
        for position, said in reversed(self._session.log.of(Said)):
            message = said.message
            is_answer = message.role == "assistant" and bool(message.content.strip() or message.calls)
            if is_answer or message.role == "tool":
                break
            if position in self._typed:
                unanswered.insert(0, position)
        if unanswered:
            self._session.append(Rewind(unanswered[0]))
        return "\n".join(self._typed[position] for position in unanswered)

    def end(self) -> None:
        """Give a result to each call that was cut short, so that the conversation can go on."""
        for result in self._journal.close_open_calls("The user stopped the turn"):
            self.emit(CallFinished.of(result))
        self._save_held_back()
        self._has_ended = True

    # The verbs

    async def prepare(self) -> None:
        """Record the protocol of the moment, and tell the model any news."""
        entries = await self._prepare_context()
        if news := self.context.news():
            entries.append(Said(news))
        if entries:
            self._session.append(*entries)

    def ask(self, request: Request) -> AsyncGenerator[Chunk]:
        return self.client.chat(request)

    async def receive(self, pieces: AsyncGenerator[Piece], answer_due: bool = True) -> Reply:
        """Stream a reply to the front end and save it, however it ends. The last of `pieces` is its `Reading`."""
        native = self.client.choice.in_use == "native"
        reply = await Receiver(self._session, self.emit).receive(pieces, native, answer_due)
        finish = reply.finish
        if used := finish.prompt_tokens + finish.output_tokens:
            speed = finish.output_tokens / finish.seconds if finish.seconds else 0
            self.emit(Usage(used, self.client.window, round(speed, 1)))
        return reply

    async def carry_out(self, calls: Sequence[ToolCall], with_evidence: bool = True) -> Outcome:
        """Run the calls of the latest reply. Each result is saved as soon as it is known, with what the tests show."""
        results: list[Result] = []
        proposed = False
        # The user's own command can run before there is a model.
        is_small = self.client.model is not None and self.client.choice.is_small
        async for batch in self._calls.run(calls, self.context.budget, self.context.room, is_small):
            try:
                has_run_something = any(result.run or result.check for result in batch.results)
                if with_evidence and has_run_something:
                    batch = await add_evidence(batch, self.project, self.emit)
            finally:
                self._save_results(batch)
            results += batch.results
            proposed |= batch.proposed
        all_invalid = bool(calls) and not any(self._calls.is_valid(call) for call in calls)
        return Outcome(tuple(results), proposed, all_invalid, self._repeats.looping)

    async def call(self, call: ToolCall) -> Result:
        """Make a call in the model's name. It goes through the gate, and is shown and saved, like any other."""
        self._save_calls([call])
        outcome = await self.carry_out([call], with_evidence=False)
        return outcome.results[0]

    async def propose(self, changes: ChangeSet, note: str = "", check: str = "") -> Reviewed:
        """Have `changes` reviewed, applied and checked. The reviewer sees `note`.

        A `check` is tried in place of the project's own, and is the caller's to run afterwards.
        """
        changes = ChangeSet(tuple(edit for edit in changes if not edit.changes_nothing))
        if not changes:
            return Reviewed()
        # The session holds the change as calls, so that any model can carry the conversation on.
        calls_by_path = {edit.path: calls_for(edit) for edit in changes}
        paths = [path for path, calls in calls_by_path.items() for _ in calls]
        calls = [call for calls in calls_by_path.values() for call in calls]
        self._save_calls(calls)
        for call in calls:
            self.emit(self.context.catalogue.describe(call))
        review = Review(self.project, self._journal, self._gate, self._stream, self.context.budget)
        reviewed = await review.run(changes, calls_by_path, note, check)
        results = reviewed.with_check([reviewed.results[path] for path in paths])
        self._save_results(Batch(calls, results, proposed=True, changed_files=bool(reviewed.applied)))
        return reviewed

    def lands_unasked(self, changes: ChangeSet) -> bool:
        return self._gate.lands_unasked(changes)

    def runs_unasked(self, command: str) -> bool:
        return self._gate.passes(CommandProposal(command, str(self.door.workspace.root)))

    async def confirm(self, closed: Closed) -> bool:
        """Ask whether the model may see a secret, or a file outside the workspace."""
        decision = await self._gate.ask_to_read(closed, self.door, self._stream)
        return decision.approved

    async def is_allowed(self, action: ActionProposal) -> bool:
        """Ask the user about anything else that needs a yes."""
        decision = await self._gate.ask(action, self._stream)
        return decision.approved

    def tell(self, text: str, summary: str) -> None:
        """Add a message of treadle's own for the model. A reopened session shows `summary` for it."""
        self._session.append(Said(Message("user", self.door.masked(text), automatic=True, summary=summary)))

    def tell_later(self, *messages: Message) -> None:
        """Add to the conversation as soon as no call is open: at the next step, or when the turn has ended."""
        self._held_back += messages
        if self._has_ended:
            self._save_held_back()

    async def take_steering(self) -> list[str]:
        """Save the prompts that wait, so that the next request holds them, and give their text."""
        self._save_held_back()
        taken = []
        while self.waiting:
            typed = self.waiting.pop(0)
            try:
                notices = await self._save_prompt(typed, Enclosures(), [], steering=True)
            except BaseException:
                self.waiting.insert(0, typed)
                raise
            self.emit(Steered(typed))
            for notice in notices:
                self.emit(notice)
            taken.append(self.prompt)
        return taken

    def too_long(self) -> TreadleError:
        return TreadleError(
            f"The prompt does not fit in the model's window of {self.client.window:,} tokens. "
            "Shorten it, put long text in a file and name that, or raise the window with --num-ctx."
        )

    # Saving a prompt

    async def _prepare_context(self) -> list[Entry]:
        return await self.context.prepare(self.announces_plan_mode, self.strategy.opening)

    async def _save_prompt(self, typed: str, enclosed: Enclosures, remarks: list[str], steering: bool) -> list[Notice]:
        """Save the prompt with the files that it names and treadle's `remarks`. Gives what the user should hear."""
        expanded = await asyncio.to_thread(self.project.expand, typed)
        await asyncio.to_thread(self.door.learn_secrets)
        self.door.permit_typed(typed)
        unmasked = "\n\n".join([expanded, *enclosed.texts])
        prompt = self.door.masked(unmasked)
        if len(prompt.encode(errors="replace")) > self.client.window * _BYTES_PER_TOKEN_AT_BEST:
            raise self.too_long()
        entries = await self._prepare_context()
        texts, pictures, notices = await self._attach(unmasked, typed)
        if prompt != unmasked:
            notices.append(Notice(_MASKED_IN_PROMPT, "warning"))
        pictures += enclosed.pictures
        model = self.client.model
        if pictures and model and not model.vision:
            raise TreadleError(
                f"{model.name} cannot see pictures, so nothing was sent. "
                f"Choose a model with vision, or leave out {pictures[0].name}."
            )
        news = self.context.news() or Message("user")
        if news.content:
            remarks = [news.content, *remarks]
        attached = self.door.masked("\n\n".join([*remarks, *texts]))
        message = Message("user", prompt, attached=attached, pictures=pictures, steering=steering, facts=news.facts)
        position = len(self._session.log.entries) + len(entries)
        # What was seen comes after the prompt, so that rewinding to the prompt forgets the files that came with it.
        self._session.append(*entries, Said(message), *seen.unrecorded(self._session.log, self.door))
        self._typed[position] = typed
        self.prompt = prompt
        self.typed = typed
        return [*self.context.take_notices(), *self.project.command_notices(typed), *notices]

    async def _attach(self, prompt: str, typed: str) -> tuple[list[str], tuple[Picture, ...], list[Notice]]:
        named = await asyncio.to_thread(self.project.attachments, prompt)
        takes_files = self.strategy.sends_conversation
        left_out = set()
        if not takes_files:
            left_out = {attachment.path for attachment in named if attachment.kind != "picture"}
        budget = self.context.attachment_budget
        while True:
            try:
                texts, pictures, notices = await asyncio.to_thread(self.project.attach, prompt, budget, typed, left_out)
                break
            except Closed as closed:
                if not await self.confirm(closed):
                    left_out.add(closed.name)
        if named and takes_files:
            paths = [attachment.path for attachment in named]
            if instructions := self.project.nested_instructions(paths, self.context.history()):
                texts.append(instructions)
        return texts, pictures, notices

    # Saving calls and their results

    def _save_calls(self, calls: Sequence[ToolCall]) -> None:
        message = Message("assistant", calls=tuple(map(self.door.masked_call, calls)))
        self._session.append(Said(message))
        self.emit(Replied(message))

    def _save_results(self, batch: Batch) -> None:
        """The results of a batch are saved together, with what the model has seen through them."""
        # Not in a thread: a turn that was stopped meanwhile would lose the results. The prompt has paid for the search.
        self.door.learn_secrets()
        if batch.changed_files:
            self._repeats.clear()
        messages: list[Message] = []
        for call, result in zip(batch.calls, batch.results, strict=True):
            text = result.text
            if self._is_in_view(call, result, messages):
                text = _IN_VIEW
            if tool := self._calls.tool_named(call.name):
                text += tool.ignored_remark(own_arguments(call))
            text += self._repeats.warning(call, result)
            if instructions := self._folder_instructions(call, result, messages):
                text += f"\n\n{instructions}"
            message = result.message(call, self.door.masked(text))
            messages.append(replace(message, note=self.door.masked(message.note)))
        self._session.append(*seen.unrecorded(self._session.log, self.door), *map(Said, messages))
        for message in messages:
            logger.info("%s: %s", message.tool, message.status)
            self.emit(CallFinished.of(message))

    def _is_in_view(self, call: ToolCall, result: Result, unsaved: list[Message]) -> bool:
        """Whether a read gave only text that the model has already. A short text is cheaper to send than to find."""
        if len(result.file_text) < _WORTH_SPARING or not self.context.is_sent:
            return False
        return self.context.shows(str(call.arguments.get("path")), self.door.masked(result.file_text), unsaved)

    def _folder_instructions(self, call: ToolCall, result: Result, unsaved: list[Message]) -> str:
        """The instructions of a folder that this call first touches. In a result, they spare the server's cache."""
        named = (call.arguments.get("path"), call.arguments.get("new_path"))
        paths = [path for path in named if isinstance(path, str)]
        if not paths or result.status != "ok":
            return ""
        return self.project.nested_instructions(paths, [*self.context.history(), *unsaved])

    def _save_held_back(self) -> None:
        if self._held_back:
            self._session.append(*map(Said, self._held_back))
            self._held_back.clear()
