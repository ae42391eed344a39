"""One turn, and all that a strategy can do in it. The strategies are the tool loop and `guided`."""

import asyncio
from collections.abc import AsyncGenerator, Callable

from treadle.agent import seen
from treadle.agent.calls import Calls
from treadle.agent.dialogue import Dialogue
from treadle.agent.reply import Fault, Reply
from treadle.agent.review import Settled
from treadle.changes.changeset import ChangeSet
from treadle.errors import TreadleError
from treadle.events import ActionProposal, Enclosures, Event, Notice, Replied, Started, Steered, Usage
from treadle.messages import Message, Picture, ToolCall
from treadle.protocols.base import Piece
from treadle.sessions.entries import Entry, Said
from treadle.tools.base import Result, Tool
from treadle.tools.door import Closed
from treadle.tools.edit_calls import calls_for

_BYTES_PER_TOKEN_AT_BEST = 5


class Turn:
    def __init__(self, dialogue: Dialogue, calls: Calls, emit: Callable[[Event], None], waiting: list[str]) -> None:
        self.dialogue = dialogue
        self.client = dialogue.client
        self.session = dialogue.session
        self.calls = calls
        self.emit = emit
        self.planning = calls.planning
        self.door = calls.door
        self.index = calls.bench.index
        self.checks = calls.bench.checks
        self.project = calls.bench.project
        self.prompt = ""
        """The user's latest words in this turn."""
        self.waiting = waiting
        """Prompts that were sent during the turn, and that the model has yet to get."""
        self._held_back: list[Message] | None = []
        """What `tell_later` was given while a call was open. None once the turn has ended."""

    @property
    def tools(self) -> list[Tool]:
        return [tool for tool in self.calls.tools.values() if tool.offered()]

    async def open(self, typed: str, enclosed: Enclosures) -> None:
        """Save the prompt, with what it names and a note of the files that changed since the model read them."""
        changed = await asyncio.to_thread(seen.recall, self.session.log, self.door)
        note = f"These files changed on disk since you read them: {', '.join(changed)}"
        notices = await self._save_prompt(typed, [note] if changed else [], enclosed, steering=False)
        self.emit(Started(self.session.id, typed))
        for notice in notices:
            self.emit(notice)

    async def steered(self) -> list[str]:
        """Save the prompts that wait, so that the next request holds them, and give their text."""
        self._append_held_back()
        taken = []
        while self.waiting:
            typed = self.waiting.pop(0)
            try:
                notices = await self._save_prompt(typed, [], Enclosures(), steering=True)
            except BaseException:
                self.waiting.insert(0, typed)
                raise
            self.emit(Steered(typed))
            for notice in notices:
                self.emit(notice)
            taken.append(self.prompt)
        return taken

    def tell_later(self, *messages: Message) -> None:
        """Add to the conversation as soon as no call is open: at the next step, or when the turn has ended."""
        if self._held_back is None:
            self.session.append(*map(Said, messages))
        else:
            self._held_back += messages

    def close(self) -> None:
        self._append_held_back()
        self._held_back = None

    async def prepare(self) -> list[Entry]:
        """Settle the system prompt for the protocol and tools of the moment. Gives the entries that record that."""
        return await self.dialogue.prepare([tool.spec for tool in self.tools], self.planning)

    async def speak(self, pieces: AsyncGenerator[Piece], answer_due: bool = True) -> tuple[Message, Fault | None]:
        """Stream a reply to the front end and save it, however it ends. `Reading` is the last of `pieces`."""
        reply = Reply(self.session, self.emit)
        fault = await reply.receive(pieces, self.client.protocol_in_use == "native", answer_due)
        finish = reply.finish
        if used := finish.prompt_tokens + finish.output_tokens:
            speed = finish.output_tokens / finish.seconds if finish.seconds else 0
            self.emit(Usage(used, self.client.window, round(speed, 1)))
        return reply.message, fault

    async def call(self, call: ToolCall) -> Result:
        """Make a call for the model. It goes through the gate, and is shown and saved, like any other."""
        self._reply_with((call,), "")
        return (await self.calls.run((call,), self.dialogue.budget))[0]

    async def propose(self, changes: ChangeSet, note: str = "", said: str = "", check: str = "") -> Settled:
        """Have `changes` reviewed, applied and checked. The reviewer sees `note`, and the log shows `said`.

        A `check` is tried in place of the project's own, and is the caller's to run afterwards.
        """
        if not (changes := ChangeSet(tuple(edit for edit in changes if not edit.changes_nothing))):
            return Settled()
        calls = {edit.path: calls_for(edit) for edit in changes}
        self._reply_with(tuple(call for own in calls.values() for call in own), said)
        return await self.calls.propose(changes, calls, self.dialogue.budget, note, check)

    async def may_show(self, closed: Closed) -> bool:
        """Ask whether the model may see a secret, or a file outside the workspace."""
        question = ActionProposal(f"Let the model read {closed.name}", str(closed))
        if allowed := (await self.calls.questions.ask(question)).approved:
            self.door.permit(closed.name)
        return allowed

    def too_long(self) -> TreadleError:
        return TreadleError(
            f"The prompt does not fit in the model's window of {self.client.window:,} tokens. "
            "Shorten it, put long text in a file and name that, or raise the window with --num-ctx."
        )

    def _append_held_back(self) -> None:
        if self._held_back:
            self.session.append(*map(Said, self._held_back))
            self._held_back.clear()

    def _reply_with(self, calls: tuple[ToolCall, ...], said: str) -> None:
        message = Message("assistant", said, calls=calls)
        self.session.append(Said(message))
        self.emit(Replied(message))

    async def _save_prompt(self, typed: str, notes: list[str], enclosed: Enclosures, steering: bool) -> list[Notice]:
        prompt = "\n\n".join([await asyncio.to_thread(self.project.expand, typed), *enclosed.texts])
        if len(prompt.encode(errors="replace")) > self.client.window * _BYTES_PER_TOKEN_AT_BEST:
            raise self.too_long()
        entries = await self.prepare()
        texts, pictures, notices = await self._attachments(prompt, typed)
        pictures += enclosed.pictures
        if pictures and self.client.model and not self.client.model.vision:
            raise TreadleError(
                f"{self.client.model.name} cannot see pictures, so nothing was sent. "
                f"Choose a model with vision, or leave out {pictures[0].name}."
            )
        attached = self.door.masked("\n\n".join([*notes, *texts]))
        message = Message("user", prompt, attached=attached, pictures=pictures, steering=steering)
        # After the prompt, so that rewinding to it also forgets the files that came with it.
        self.session.append(*entries, Said(message), *seen.unrecorded(self.session.log, self.door))
        self.prompt = prompt
        return [*self.dialogue.take_notices(), *self.project.unknown_command(typed), *notices]

    async def _attachments(self, prompt: str, typed: str) -> tuple[list[str], tuple[Picture, ...], list[Notice]]:
        """The guided strategy chooses what it shows of a file, so it gets only the pictures from here."""
        named = await asyncio.to_thread(self.project.attachments, prompt)
        left_out = {each.path for each in named if self.client.guided and each.kind != "picture"}
        while True:
            try:
                budget = self.dialogue.attachment_budget
                texts, pictures, notices = await asyncio.to_thread(self.project.attach, prompt, budget, typed, left_out)
                break
            except Closed as closed:
                if not await self.may_show(closed):
                    left_out.add(closed.name)
        if named and not self.client.guided:
            nested = self.project.nested_instructions([each.path for each in named], self.dialogue.history())
            texts += filter(None, [nested])
        return texts, pictures, notices
