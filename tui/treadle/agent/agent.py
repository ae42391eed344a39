"""The agent, as its front ends see it.

A front end calls `Agent.run` with a prompt and gets a stream of events. When something needs a yes, the agent calls the
`Approver` or the `Reviewer` that it was built with. `wiring.build_agent` puts an agent together.

The modules of this package are best read in the order in which a turn enters them: `turn`, `loop`, `context`, `model`,
`reply`, `calls`, `writes`, `review` and `gate`.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from treadle.agent.asides import ask_alone, ask_aside
from treadle.agent.calls import Calls
from treadle.agent.commands import Author
from treadle.agent.compaction import compact
from treadle.agent.context import Context
from treadle.agent.gate import Gate
from treadle.agent.model import ModelClient
from treadle.agent.sessions import SavedSessions
from treadle.agent.turn import Assignment, Strategy, Turn
from treadle.agent.window_report import window_report
from treadle.backends.choice import NoModels
from treadle.code.ranking import Hit
from treadle.errors import ContextOverflow, TreadleError, Unreachable
from treadle.event_stream import EventStream
from treadle.events import (
    CallFinished,
    CallStarted,
    Enclosures,
    Event,
    Finished,
    Notice,
    Plan,
    Route,
    Routed,
    Started,
    Withdrawn,
)
from treadle.journal.history import History
from treadle.journal.journal import Journal
from treadle.messages import Message, Model, Request, ToolCall
from treadle.project.attachments import Attachment
from treadle.project.commit_plan import CommitPlan
from treadle.project.project import Project
from treadle.protocols.checklist import latest_plan
from treadle.quoting import clipped
from treadle.sessions.entries import Meta, Said
from treadle.sessions.session import Session
from treadle.sessions.store import Listing, SessionStore
from treadle.tools.catalogue import Catalogue

# Front ends import nothing behind the agent, so they take the types that it hands out from here.
__all__ = ["Agent", "Listing", "Meta", "NoModels", "Overview", "SavedSessions", "Session"]

_COMMIT_TOKENS = 200


@dataclass(frozen=True, slots=True)
class Overview:
    """How things stand, for a front end to show."""

    model: Model | None
    """None until the agent has connected."""
    window: int
    context_tokens: int
    protocol: str
    """The setting, which may be "auto"."""
    protocol_in_use: str
    """One of "native", "xml" and "plain", or empty until there is a model."""
    think: str
    approve: str
    planning: bool
    session: str
    title: str
    saved: bool
    begun_in: str
    """The folder in which the session was begun."""


class Agent:
    def __init__(
        self,
        client: ModelClient,
        project: Project,
        catalogue: Catalogue,
        strategies: Mapping[str, Strategy],
        gate: Gate,
        session: Session,
    ) -> None:
        """`strategies` has the strategy for each protocol."""
        self.client = client
        self.project = project
        self.gate = gate
        self.config = project.config
        self.workspace = project.buffers.disk
        self.root = self.workspace.root
        self.checks = project.checks
        self.jobs = project.jobs
        self.planning = False
        """In plan mode the model can read but not change anything."""
        self.waiting: list[str] = []
        """Prompts that `steer` has queued. What a stopped turn leaves here is the front end's to take back."""
        self.routed: Routed | None = None
        """How the last prompt was taken, if the model is guided."""
        self._last_turn: Turn | None = None
        self._catalogue = catalogue
        self._strategies = strategies
        self._streams: list[EventStream] = []
        self._turn: Turn | None = None
        self._notices: list[Notice] = []
        self._scanning: asyncio.Task[None] | None = None
        self._adopt(session)

    # Turns

    def run(
        self, prompt: str, enclosures: Enclosures | None = None, route: Route | None = None
    ) -> AsyncGenerator[Event]:
        """One turn. `Finished` is always the last event, and closing the generator stops the turn.

        With a `route`, a guided model is not asked what kind of request the prompt is.
        """
        return self._events_of(partial(self._take_turn, prompt, enclosures or Enclosures(), route))

    def shell(self, command: str) -> AsyncGenerator[Event]:
        """Run the user's own command at once, during a turn too. Its output joins the conversation."""
        return self._events_of(partial(self._run_users_command, command))

    def compact(self, focus: str = "") -> AsyncGenerator[Event]:
        """Summarise the conversation now. `focus` tells the summariser what matters."""
        return self._events_of(partial(self._compact, focus))

    def critique(self, ref: str = "") -> AsyncGenerator[Event]:
        """Have the model review the changes since `ref`, or the uncommitted work, in as many turns as that takes."""
        return self._events_of(partial(self._critique, ref))

    def withdraw_unanswered(self) -> str:
        """After a turn that failed, take its prompts out of the conversation unless they got an answer. Gives them."""
        if self._last_turn is None:
            return ""
        return self._last_turn.withdraw_unanswered()

    def steer(self, prompt: str) -> None:
        """Have the running turn give `prompt` to the model at its next step."""
        self.waiting.append(prompt)

    def note_pasted(self, text: str) -> None:
        """Say that `text` came into a prompt without being typed, so that it gives the model no secret."""
        self.project.door.note_pasted(text)

    def tell_model(self, text: str) -> None:
        """Between turns, add what treadle has learned to the conversation, such as why a commit hook failed."""
        told = self.project.door.masked(clipped(text, self.context.budget))
        self.session.append(Said(Message("user", told, automatic=True)))

    def take_back(self) -> str | None:
        """The latest prompt that has yet to reach the model."""
        return self.waiting.pop() if self.waiting else None

    def stop(self) -> None:
        """End the turn at once. Its generator goes on to report what was kept."""
        for stream in self._streams:
            stream.stop()

    async def close(self) -> None:
        await asyncio.gather(*(stream.close() for stream in self._streams))
        if self._scanning:
            self._scanning.cancel()
            await asyncio.wait((self._scanning,))
        self.session.close()
        await asyncio.gather(self.project.close(), self._catalogue.close())
        await self.client.close()

    async def _events_of(self, job: Callable[[EventStream], Coroutine[Any, Any, Finished]]) -> AsyncGenerator[Event]:
        stream = EventStream()
        self._streams.append(stream)
        try:
            async with aclosing(stream.run(job(stream))) as events:
                async for event in events:
                    if isinstance(event, Routed):
                        self.routed = event
                    if isinstance(event, Finished) and isinstance(stream.failure, Unreachable):
                        # The next turn looks for a server afresh, and may start one.
                        await self.client.close()
                    yield event
        finally:
            self._streams.remove(stream)

    async def _take_turn(
        self,
        prompt: str,
        enclosed: Enclosures,
        route: Route | None,
        stream: EventStream,
        assignment: Assignment | None = None,
    ) -> Finished:
        self.routed = None
        self._last_turn = None
        only_reads = self.planning or assignment is not None
        await self.gate.set_level(self.gate.level)
        await self.connect()
        await self.client.measure_speed()
        if self._strategy.sends_conversation and not only_reads:
            self.scan()
        await self._load_tools()
        calls = Calls(self._catalogue, self.project, self.journal, self.gate, stream, only_reads)
        with self._running_turn(calls, stream) as turn:
            self._last_turn = turn
            turn.wanted_route = route
            turn.announces_plan_mode = self.planning
            self.project.buffers.hold(enclosed.unsaved)
            try:
                return await turn.take(prompt, enclosed, assignment)
            except asyncio.CancelledError:
                with suppress(TreadleError):
                    if withdrawn := turn.withdraw_unanswered():
                        stream.emit(Withdrawn(withdrawn))
                raise
            finally:
                self.project.buffers.hold({})

    async def _critique(self, ref: str, stream: EventStream) -> Finished:
        from treadle.agent.critique import critique

        await self.connect()
        return await critique(self.context, ref, partial(self._take_assignment, stream), stream.emit)

    async def _take_assignment(self, stream: EventStream, prompt: str, assignment: Assignment) -> Finished:
        return await self._take_turn(prompt, Enclosures(), None, stream, assignment)

    async def _run_users_command(self, command: str, stream: EventStream) -> Finished:
        """The session holds it as a prompt, a call and its result, which any model can read."""
        running = self._turn
        author: Author = "user during a turn" if running else "user"
        gate = Gate.wide_open(self.config, self.root)
        calls = Calls(self._catalogue, self.project, self.journal, gate, stream, author=author)
        call = self._catalogue.command_call(command)
        door = self.project.door
        await asyncio.to_thread(door.learn_secrets)
        if running is None:
            with self._running_turn(calls, stream) as turn:
                self.session.append(Said(Message("user", door.masked(f"!{command}"))))
                stream.emit(Started(self.session.id, f"!{command}"))
                await turn.call(call)
            return Finished("done")
        # The running turn may have calls open, so it adds these messages at its next step.
        result = await calls.run_one(call, self.context.budget)
        told = result.message(call, door.masked(result.text))
        prompt = Message("user", door.masked(f"!{command}"), steering=True)
        running.tell_later(prompt, Message("assistant", calls=(door.masked_call(call),)), told)
        stream.emit(CallFinished.of(told))
        return Finished("done")

    @contextmanager
    def _running_turn(self, calls: Calls, stream: EventStream) -> Iterator[Turn]:
        for notice in self.take_notices():
            stream.emit(notice)
        self.journal.close_open_calls("The turn ended")
        turn = Turn(self.context, self.journal, self.gate, stream, calls, self._strategies, self.waiting)
        self._turn = turn
        try:
            yield turn
        finally:
            self._turn = None
            with suppress(TreadleError):
                turn.end()

    async def _compact(self, focus: str, stream: EventStream) -> Finished:
        for notice in await self.prepare():
            stream.emit(notice)
        report = await compact(self.context, fully=True, focus=focus)
        for event in report or [Notice("A summary would save no room, so the context stays as it is.")]:
            stream.emit(event)
        return Finished("done")

    @property
    def _strategy(self) -> Strategy:
        return self._strategies[self.client.choice.in_use]

    async def _load_tools(self) -> None:
        await self._catalogue.load(lambda text: self._notices.append(Notice(text)))

    # What a front end shows

    def overview(self) -> Overview:
        client, session = self.client, self.session
        protocol_in_use = ""
        tokens = 0
        if client.model:
            protocol_in_use = client.choice.in_use
            if self._strategy.sends_conversation and client.choice.is_possible:
                tokens = self.context.tokens()
        return Overview(
            model=client.model,
            window=client.window,
            context_tokens=tokens,
            protocol=client.protocol_setting,
            protocol_in_use=protocol_in_use,
            think=client.think,
            approve=self.gate.level,
            planning=self.planning,
            session=session.id,
            title=session.meta.title,
            saved=session.saved and session.folder.exists(),
            begun_in=session.meta.workspace,
        )

    def describe_window(self) -> str:
        return window_report(self.context)

    def messages(self) -> list[Message]:
        return self.session.log.messages

    def describe(self, call: ToolCall) -> CallStarted:
        """A saved call with its kind and caption, as it was announced when it was made."""
        return self._catalogue.describe(call)

    def plan(self) -> Plan | None:
        return latest_plan(self.messages())

    def answered_prompt(self) -> str:
        """The latest prompt that the model has answered in words. Empty if there is none."""
        prompt = ""
        answered = ""
        for message in self.messages():
            if message.is_prompt:
                prompt = message.content
            elif message.role == "assistant" and message.content.strip():
                answered = prompt
        return answered

    def take_notices(self) -> list[Notice]:
        """What the user has yet to hear, such as that a crash was mended or that an MCP server did not start."""
        notices = self._notices
        self._notices = []
        return notices

    async def attachments(self, draft: str) -> list[Attachment]:
        """What `draft` would send along, with the cost of each in this model's window."""
        return await asyncio.to_thread(self.project.attachments, draft, self.context.attachment_budget)

    async def symbols(self, prefix: str) -> list[Hit]:
        """Definitions whose names go on from `prefix`."""
        return await asyncio.to_thread(self.project.index.complete, prefix)

    # Getting ready while the user types

    async def connect(self) -> None:
        """Find the server and pick a model, without loading it."""
        await self.client.connect(self.session.meta.model)
        await asyncio.to_thread(self.project.door.learn_secrets)

    async def prepare(self) -> list[Notice]:
        """Connect, and make the tools and the system prompt ready. Gives what the user should hear of it."""
        await self.connect()
        if self.config.warm:
            await self.client.measure_speed()
        await self._load_tools()
        await self.context.prepare(self.planning, self._strategy.opening)
        return self.take_notices() + self.context.take_notices()

    async def warm(self, draft: str = "") -> None:
        """Have the server load the model, and read what the next request will start with if `draft` is sent."""
        if not (self.config.warm and self.client.is_free) or self._turn:
            return
        request = await asyncio.to_thread(self._strategy.warming, self.context, draft)
        if request:
            await self.client.warm(request)

    async def keep_loaded(self) -> None:
        """An empty request restarts the server's idle clock and leaves its cache alone."""
        if self.config.warm and self.client.is_free and self.config.backend_kind.unloads_when_idle:
            await self.client.send(Request(()))

    def scan(self) -> None:
        """Start looking over the workspace, so that the first command need not wait for that. A turn does so too."""
        if self._scanning is None:
            self._scanning = asyncio.create_task(self.journal.prescan())

    # Settings

    async def models(self) -> list[Model]:
        backend = await self.client.backend()
        return await backend.models()

    async def loaded_model(self) -> Model | None:
        """The model as the server describes it now, which once it is loaded says whether it fits on the GPU."""
        await self.client.refresh()
        return self.client.model

    async def switch_model(self, name: str) -> None:
        await self.client.switch(name)

    def set_protocol(self, name: str) -> None:
        self.client.set_protocol(name)

    def set_think(self, level: str) -> None:
        model = self.client.model
        if model and not model.thinking:
            raise TreadleError(f"{model.name} cannot think. The model picker shows which models can.")
        self.client.think = level

    def add_folder(self, folder: Path) -> Path:
        """Let the model read and edit in another folder, until the agent is closed. Gives the folder's real path."""
        return self.workspace.add_folder(folder)

    async def set_approve(self, level: str) -> None:
        """Refuses "sandboxed" where no sandbox works."""
        await self.gate.set_level(level)

    # Sessions and commits

    @property
    def sessions(self) -> SavedSessions:
        return SavedSessions(SessionStore(self.config.folders.sessions), self.root, lambda: self.session)

    async def open_session(self, session: Session) -> None:
        """Carry on in `session`, with its own model if that is still there and the settings name none."""
        self.switch_session(session)
        wanted, model = session.meta.model, self.client.model
        if wanted and model and wanted != model.name and not self.config.model:
            with suppress(TreadleError):
                await self.client.switch(wanted, remember=False)

    def switch_session(self, session: Session) -> None:
        earlier = self.session
        self._adopt(session)
        earlier.close()
        self.gate.start_conversation()
        self.project.door.start_conversation()

    async def plan_commit(self) -> CommitPlan:
        """Exactly what a commit of this session's work would hold."""
        return await asyncio.to_thread(self.project.commits.plan, self.history)

    async def draft_commit(self, plan: CommitPlan) -> str:
        """The model's message for that commit."""
        self._notices += await self.prepare()
        return await self.project.commits.draft(plan, self._ask_for_commit_message)

    async def _ask_for_commit_message(self, question: str) -> str:
        if self.context.is_sent and self.messages():
            with suppress(ContextOverflow):
                return await ask_aside(self.context, question, _COMMIT_TOKENS)
        return await ask_alone(self.context, question, _COMMIT_TOKENS)

    def _adopt(self, session: Session) -> None:
        journal = Journal(session, self.workspace, self.config.api_key)
        journal.close_open_calls("treadle was closed")
        if self._scanning:
            self._scanning.cancel()
        self._scanning = None
        self._notices += [Notice(text, "warning") for text in journal.notices]
        self.routed = None
        self._last_turn = None
        self.session = session
        self.journal = journal
        self.history = History(journal)
        self.context = Context(self.client, session, self.project, self._catalogue)
