"""One conversation's side of every request: what the model is sent, and that it fits."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace

from treadle.agent import seen
from treadle.agent.compaction import compact
from treadle.agent.context import Meter, context, context_limit, output_budget
from treadle.agent.model_client import ModelClient
from treadle.agent.prompt import system_message
from treadle.agent.runaway import guarded
from treadle.errors import ContextOverflow
from treadle.events import Notice
from treadle.messages import Chunk, Finish, Message, Request, Text, ToolSpec
from treadle.project.project import Project
from treadle.protocols.base import Exchange, Piece
from treadle.sessions.entries import Compaction, Entry, Said, Switch
from treadle.sessions.session import Session
from treadle.tools.catalogue import Catalogue
from treadle.tools.door import Door

_UNKNOWN_WINDOW = 8192
"""For the user's own command, which can run before there is a model."""


class Dialogue:
    def __init__(
        self, client: ModelClient, session: Session, door: Door, project: Project, catalogue: Catalogue
    ) -> None:
        self.client = client
        self.session = session
        self.door = door
        self.project = project
        self.meter = Meter()
        self.catalogue = catalogue
        self.tools: Sequence[ToolSpec] = ()
        self.system = session.log.system or Message("system")
        self.instructions = ""
        """What the user and the project tell every agent, as of the last `prepare`."""
        self._warmed: object = None
        self._notices: dict[Notice, bool] = {}

    @property
    def window(self) -> int:
        return self.client.window

    @property
    def budget(self) -> int:
        return output_budget(self.client.window or _UNKNOWN_WINDOW)

    @property
    def attachment_budget(self) -> int:
        return self.budget * 3 // 2

    async def prepare(self, tools: Sequence[ToolSpec], planning: bool) -> list[Entry]:
        """Settle the system prompt, and give the entries that would record it and the model."""
        self.tools = tools
        await asyncio.to_thread(self._read_instructions, planning)
        log, switch = self.session.log, Switch(self.client.options.model, self.client.protocol_in_use)
        earlier = log.last(Switch)
        entries: list[Entry] = [] if earlier == switch else [switch]
        if earlier and earlier.protocol == "plain" and not self.client.guided:
            # What a guided turn showed the model was for that request alone.
            seen.forget_dropped(self.history(), self.door)
        return entries if self.client.guided or log.system == self.system else [*entries, Said(self.system)]

    def take_notices(self) -> list[Notice]:
        """What the user has yet to hear about the instruction files."""
        untold = [notice for notice, told in self._notices.items() if not told]
        self._notices = dict.fromkeys(self._notices, True)
        return untold

    def history(self, compaction: Compaction | None = None) -> list[Message]:
        """The conversation as the model reads it, without the system message."""
        return context(self.session.log, self.system, compaction, self.client.config.backend == "openai")[1:]

    def prefix(self, compaction: Compaction | None = None) -> Request:
        """What the tool loop's next request starts with."""
        return self.client.protocol.prefix([self.system, *self.history(compaction)], self.tools)

    def tokens(self, compaction: Compaction | None = None) -> int:
        return self.meter.tokens(self.prefix(compaction))

    @property
    def full(self) -> bool:
        return self.tokens() > context_limit(self.client.window)

    def reply(self) -> AsyncGenerator[Piece]:
        exchange = Exchange(
            [self.system, *self.history()],
            self.tools,
            self.door.workspace,
            self.window,
            self.chat,
            self.catalogue.specs,
        )
        return self.client.protocol.reply(exchange)

    async def compact(self, fully: bool = False, focus: str = "") -> str | None:
        """Make room, and say how much; None if none could be made."""
        before, log = self.tokens(), self.session.log
        compaction = await compact(log, self.window, self.tokens, self.ask, fully, focus)
        after = self.tokens(compaction)
        if after >= before:
            return None
        seen.forget_dropped(self.history(compaction), self.door)
        self.session.append(compaction, *seen.unrecorded(log, self.door))
        return f"Compacted the context from about {before:,} tokens to {after:,}. The saved history is whole."

    async def chat(self, request: Request) -> AsyncGenerator[Chunk]:
        """Every request goes through here. One under a schema is a short choice, so the model does not think."""
        client, self._warmed = self.client, None
        request = self._masked(replace(request, thinking=False) if request.schema else request)
        chunks = guarded(
            (await client.backend()).chat(client.options, request), client.window, client.config.stall_timeout
        )
        try:
            async with aclosing(chunks):
                async for chunk in chunks:
                    if isinstance(chunk, Finish):
                        self.meter.learn(request, chunk.prompt_tokens)
                        client.measured(chunk)
                    yield chunk
        except ContextOverflow:
            self.meter.overflowed(request, client.window)
            raise

    async def warm(self, request: Request) -> None:
        """Have the server read `request`, unless that is the last thing that it read."""
        request = self._masked(request)
        if self._warmed != (sent := (self.client.options, request)):
            self._warmed = sent
            try:
                await self.client.send(request)
            except BaseException:
                self._warmed = None
                raise

    async def ask(self, prompt: str, max_tokens: int) -> str:
        """A question apart from the conversation. Thinking would use up its few tokens, so that is off."""
        async with aclosing(
            self.chat(Request([Message("user", prompt)], max_tokens=max_tokens, thinking=False))
        ) as chunks:
            return "".join([chunk.text async for chunk in chunks if isinstance(chunk, Text)]).strip()

    def _masked(self, request: Request) -> Request:
        if not self.client.config.api_key:
            return request
        mask = self.door.masked
        masked = (replace(each, content=mask(each.content), attached=mask(each.attached)) for each in request.messages)
        return replace(request, messages=tuple(masked))

    def _read_instructions(self, planning: bool) -> None:
        self.instructions, notices = self.project.instructions(self.budget // 2)
        self._notices = dict.fromkeys(notices, False) | self._notices
        if not self.client.guided:
            told = [self.client.protocol.instructions(self.tools), self.instructions, self.project.skills_prompt()]
            self.system = system_message(self.system, told, self.door.workspace, planning)
