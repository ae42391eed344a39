"""The agent as its front ends see it: events out, one question in."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import aclosing, suppress
from typing import Any

from treadle.agent import direct
from treadle.agent.calls import Calls
from treadle.agent.dialogue import Dialogue
from treadle.agent.gate import Gate, Questions
from treadle.agent.model_client import ModelClient, NoModels
from treadle.agent.overview import Overview
from treadle.agent.plan import latest_plan
from treadle.agent.saved import SavedSessions
from treadle.agent.strategies import take_turn, warming
from treadle.agent.turn import Turn
from treadle.agent.workbench import Workbench
from treadle.code.ranking import Hit
from treadle.errors import TreadleError, Unreachable
from treadle.event_stream import EventStream
from treadle.events import CallFinished, CallStarted, Enclosures, Event, Finished, Notice, Plan
from treadle.journal.history import History
from treadle.journal.journal import Journal
from treadle.messages import Message, Model, Request, ToolCall
from treadle.project.attachments import Attachment
from treadle.project.commit_plan import CommitPlan
from treadle.sessions.entries import Meta
from treadle.sessions.session import Session
from treadle.sessions.store import Listing, SessionStore
from treadle.tools.base import Tool

__all__ = ["Agent", "Listing", "Meta", "NoModels", "Overview", "SavedSessions", "Session"]

_COMMIT_TOKENS = 200


class Agent:
    """`client`, `gate`, `session`, `journal` and `dialogue` are the agent's own parts. The rest is for front ends."""

    def __init__(self, client: ModelClient, bench: Workbench, session: Session, gate: Gate) -> None:
        self.client = self.link = client  # `link` is its name in earlier releases.
        self.gate = gate
        self.config = client.config
        self.workspace = bench.buffers.disk
        self.root = self.workspace.root
        self.project, self.checks, self.jobs = bench.project, bench.checks, bench.jobs
        self.sessions = SavedSessions(SessionStore(self.config.folders.sessions), self.root, lambda: self.session)
        self.planning = False
        """Read-only mode."""
        self.waiting: list[str] = []
        """Prompts that `steer` has queued. What a stopped turn leaves here is the front end's to take back."""
        self._bench = bench
        self._reporters: list[EventStream] = []
        self._turn: Turn | None = None
        self._notices: list[Notice] = []
        self._scanning: asyncio.Task[None] | None = None
        self._adopt(session)

    def run(self, prompt: str, enclosures: Enclosures | None = None) -> AsyncGenerator[Event]:
        """One turn. `Finished` is always the last event; closing the generator stops the turn."""
        enclosed = enclosures or Enclosures()

        async def work(turn: Turn) -> Finished:
            self._bench.buffers.hold(enclosed.unsaved)
            try:
                return await take_turn(turn, prompt, enclosed)
            finally:
                self._bench.buffers.hold({})

        return self._reported(lambda reporter: self._in_turn(reporter, work))

    def shell(self, command: str) -> AsyncGenerator[Event]:
        """Run the user's own command at once, during a turn too. Its output joins the conversation."""

        async def job(reporter: EventStream) -> Finished:
            if turn := self._turn:
                return await direct.run_beside(turn, command, self._bench.command, reporter.emit)
            return await self._in_turn(reporter, lambda turn: direct.run_alone(turn, command), direct=True)

        return self._reported(job)

    def compact(self, focus: str = "") -> AsyncGenerator[Event]:
        """Summarise the conversation now. `focus` tells the summariser what matters."""

        async def job(reporter: EventStream) -> Finished:
            for notice in await self.prepare():
                reporter.emit(notice)
            outcome = await self.dialogue.compact(True, focus)
            reporter.emit(Notice(outcome or "A summary would save no room, so the context stays as it is."))
            return Finished("done")

        return self._reported(job)

    def steer(self, prompt: str) -> None:
        """Have the running turn give `prompt` to the model at its next step."""
        self.waiting.append(prompt)

    def take_back(self) -> str | None:
        """The latest prompt that has yet to reach the model."""
        return self.waiting.pop() if self.waiting else None

    def stop(self) -> None:
        """End the turn at once. Its generator goes on to report what was kept."""
        for reporter in self._reporters:
            reporter.stop()

    async def close(self) -> None:
        await asyncio.gather(*(reporter.close() for reporter in self._reporters))
        if self._scanning:
            self._scanning.cancel()
            await asyncio.wait((self._scanning,))
        self.session.close()
        await self._bench.close()
        await self.client.close()

    def overview(self) -> Overview:
        client, session = self.client, self.session
        return Overview(
            client.model,
            client.window,
            self.dialogue.tokens() if client.model and not client.guided and client.usable else 0,
            client.protocol_name,
            client.protocol_in_use if client.model else "",
            client.think,
            self.gate.approve,
            self.planning,
            session.id,
            session.meta.title,
            session.saved and session.folder.exists(),
            session.meta.workspace,
        )

    def messages(self) -> list[Message]:
        return self.session.log.messages

    def describe(self, call: ToolCall) -> CallStarted:
        """A saved call with its kind and caption, as it was announced when it was made."""
        return self._bench.catalogue.describe(call)

    def plan(self) -> Plan | None:
        return latest_plan(self.messages())

    async def attachments(self, draft: str) -> list[Attachment]:
        """What `draft` would send along, with the cost of each in this model's window."""
        return await asyncio.to_thread(self.project.attachments, draft, self.dialogue.attachment_budget)

    async def symbols(self, prefix: str) -> list[Hit]:
        """Definitions whose names go on from `prefix`."""
        return await asyncio.to_thread(self._bench.index.complete, prefix)

    async def connect(self) -> None:
        """Find the server and settle on a model, without loading it."""
        await self.client.ready(self.session.meta.model)

    async def prepare(self) -> list[Notice]:
        """Connect, and settle the model, the tools and the system prompt. Gives what the user should hear of it."""
        await self.client.ready(self.session.meta.model, measure=self.config.warm)
        await self.dialogue.prepare([tool.spec for tool in await self._tools() if tool.offered()], self.planning)
        return self._take_notices() + self.dialogue.take_notices()

    async def warm(self, draft: str = "") -> None:
        """Have the server load the model, and read what the next request will start with if `draft` is sent."""
        if self.config.warm and self.client.local and not self._turn:
            request = await asyncio.to_thread(warming, self.dialogue, self._bench, draft)
            if request:
                await self.dialogue.warm(request)

    def scan(self) -> None:
        """Start looking over the workspace, so that the first command need not wait for that. A turn does so too."""
        self._scanning = self._scanning or asyncio.create_task(self.journal.prescan())

    async def keep_loaded(self) -> None:
        """An empty request restarts Ollama's idle clock and leaves its cache alone."""
        if self.config.warm and self.client.local and self.config.backend == "ollama":
            await self.client.send(Request(()))

    async def models(self) -> list[Model]:
        return await (await self.client.backend()).models()

    async def loaded_model(self) -> Model | None:
        """The model as the server describes it now, which once it is loaded says whether it fits on the GPU."""
        await self.client.refresh()
        return self.client.model

    async def switch_model(self, name: str) -> None:
        await self.client.switch(name)

    def set_protocol(self, name: str) -> None:
        self.client.choose_protocol(name)

    def set_think(self, level: str) -> None:
        if self.client.model and not self.client.model.thinking:
            raise TreadleError(f"{self.client.model.name} cannot think. The model picker shows which models can.")
        self.client.think = level

    async def set_approve(self, level: str) -> None:
        """Refuses "sandboxed" where no sandbox works."""
        await self.gate.set_approve(level)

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
        self._bench.door.start_conversation()

    async def plan_commit(self) -> CommitPlan:
        """Exactly what a commit of this session's work would hold."""
        return await asyncio.to_thread(self.project.commits.plan, self.session)

    async def draft_commit(self, plan: CommitPlan) -> str:
        """The model's message for that commit."""
        await self.connect()
        return await self.project.commits.draft(plan, lambda prompt: self.dialogue.ask(prompt, _COMMIT_TOKENS))

    def _adopt(self, session: Session) -> None:
        journal = Journal(session, self.workspace, self.config.api_key)
        journal.close_open_calls("treadle was closed")
        if self._scanning:
            self._scanning.cancel()
        self._scanning = None
        self._notices += (Notice(text, "warning") for text in journal.notices)
        self.session, self.journal, self.history = session, journal, History(journal)
        self.dialogue = Dialogue(self.client, session, self._bench.door, self.project, self._bench.catalogue)

    def _take_notices(self) -> list[Notice]:
        notices, self._notices = self._notices, []
        return notices

    async def _tools(self) -> list[Tool]:
        tools = await self._bench.load_tools(lambda text: self._notices.append(Notice(text)))
        return [tool for tool in tools if tool.plans or not self.planning]

    async def _in_turn(
        self, reporter: EventStream, work: Callable[[Turn], Coroutine[Any, Any, Finished]], direct: bool = False
    ) -> Finished:
        """With `direct`, the user runs a command of their own, which needs no model and no approval."""
        gate, tools = (Gate.open(self.config), [self._bench.command]) if direct else (self.gate, await self._ready())
        for notice in self._take_notices():
            reporter.emit(notice)
        questions = Questions(gate, reporter.emit, reporter.until_shown)
        calls = Calls(tools, self._bench, self.journal, questions, reporter.emit, self.planning and not direct)
        self.journal.close_open_calls("The turn ended")
        turn = self._turn = Turn(self.dialogue, calls, reporter.emit, self.waiting)
        try:
            return await work(turn)
        finally:
            self._turn = None
            with suppress(TreadleError):
                for result in self.journal.close_open_calls("The user stopped the turn"):
                    reporter.emit(CallFinished.of(result))
                turn.close()

    async def _ready(self) -> list[Tool]:
        await self.gate.set_approve(self.gate.approve)
        await self.client.ready(self.session.meta.model, measure=True)
        if not self.client.guided and not self.planning:
            self.scan()
        return await self._tools()

    async def _reported(self, job: Callable[[EventStream], Coroutine[Any, Any, Finished]]) -> AsyncGenerator[Event]:
        self._reporters.append(reporter := EventStream())
        try:
            async with aclosing(reporter.run(job(reporter))) as events:
                async for event in events:
                    if isinstance(event, Finished) and isinstance(reporter.failure, Unreachable):
                        # The next turn looks for a server afresh, and may start one.
                        await self.client.close()
                    yield event
        finally:
            self._reporters.remove(reporter)
