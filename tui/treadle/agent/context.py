"""What the model reads of a conversation, and whether that fits its window.

The session's log is never changed, only added to. The context is worked out from it before each request: the system
prompt, then the summary of the latest compaction if there was one, then the messages since.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import replace

from treadle.agent import seen
from treadle.agent.model import ModelClient
from treadle.events import Notice
from treadle.messages import Message, Request, Text, ToolSpec
from treadle.project.project import Project
from treadle.sessions.entries import Compaction, Entry, Said, Switch
from treadle.sessions.session import Session
from treadle.tools.catalogue import Catalogue
from treadle.tools.result import USER_SAYS

UNCOMPACTED = Compaction(0, 0, "")
_DROPPED = "(Output dropped to save room. Call again if you need it.)"
_SHORT_OUTPUT = 160
_UNKNOWN_WINDOW = 8192
"""For the user's own command, which can run before there is a model."""

SystemPrompt = Callable[["Context"], Message]


class Context:
    def __init__(self, client: ModelClient, session: Session, project: Project, catalogue: Catalogue) -> None:
        self.client = client
        self.session = session
        self.project = project
        self.catalogue = catalogue
        self.system = session.log.system or Message("system")
        self.tools: Sequence[ToolSpec] = ()
        self.planning = False
        self.instructions = ""
        """What the user and the project tell every agent, as of the last `prepare`."""
        self._untold: list[Notice] = []
        self._noticed: set[Notice] = set()

    @property
    def window(self) -> int:
        return self.client.window

    @property
    def limit(self) -> int:
        """The most tokens that a request may take, leaving the rest of the window for the reply."""
        return self.window - min(self.window // 4, 8192)

    @property
    def budget(self) -> int:
        """The characters that one tool result may take: about a fifth of the window."""
        window = self.window or _UNKNOWN_WINDOW
        return min(window * 3 // 5, 60_000)

    @property
    def attachment_budget(self) -> int:
        return self.budget * 3 // 2

    @property
    def is_full(self) -> bool:
        return self.tokens() > self.limit

    async def prepare(
        self, tools: Sequence[ToolSpec], planning: bool, system_prompt: SystemPrompt | None
    ) -> list[Entry]:
        """Read the instructions and make the system prompt. Gives the entries that would record it and the model."""
        self.tools = tools
        self.planning = planning
        await asyncio.to_thread(self._read_instructions)
        log = self.session.log
        earlier = log.last(Switch)
        now = Switch(self.client.options.model, self.client.choice.in_use)
        entries: list[Entry] = []
        if earlier != now:
            entries.append(now)
        if system_prompt is None:
            return entries
        if earlier and earlier.protocol == "plain":
            # What the model was shown under that protocol was for one request alone.
            seen.forget_dropped(self.history(), self.project.door)
        self.system = await asyncio.to_thread(system_prompt, self)
        if log.system != self.system:
            entries.append(Said(self.system))
        return entries

    def take_notices(self) -> list[Notice]:
        """What the user has yet to hear about the instruction files."""
        untold = self._untold
        self._untold = []
        return untold

    def history(self, compaction: Compaction | None = None) -> list[Message]:
        """The conversation without the system prompt, under `compaction` or else the session's latest."""
        log = self.session.log
        compaction = compaction or log.last(Compaction) or UNCOMPACTED
        messages = []
        if compaction.summary:
            messages.append(Message("user", compaction.summary, automatic=True))
        for position, said in log.of(Said):
            message = said.message
            if position < compaction.start or message.role == "system":
                continue
            if position < compaction.stale:
                message = self._lightened(message)
            elif message.partial:
                message = replace(message, thinking="", raw="")
            is_empty_reply = message.role == "assistant" and not (message.content or message.calls or message.raw)
            if not is_empty_reply:
                messages.append(message)
        return messages

    def request(self, compaction: Compaction | None = None) -> Request:
        """The whole conversation, spelled in the protocol in use."""
        return self.request_for(self.history(compaction))

    def request_for(self, history: Sequence[Message]) -> Request:
        return self.client.protocol.request([self.system, *history], self.tools)

    def tokens(self, compaction: Compaction | None = None) -> int:
        return self.client.tokens.of(self.request(compaction))

    async def ask_aside(self, question: str, max_tokens: int) -> str:
        """Ask something that is no part of the conversation. Thinking would use up its few tokens, so that is off."""
        request = Request([Message("user", question)], max_tokens=max_tokens, thinking=False)
        async with aclosing(self.client.chat(request)) as chunks:
            pieces = [chunk.text async for chunk in chunks if isinstance(chunk, Text)]
        return "".join(pieces).strip()

    def _read_instructions(self) -> None:
        self.instructions, notices = self.project.instructions(self.budget // 2)
        for notice in notices:
            if notice not in self._noticed:
                self._noticed.add(notice)
                self._untold.append(notice)

    def _lightened(self, message: Message) -> Message:
        """An old message, without the output, attachments and thinking that take its room."""
        if message.role == "tool" and len(message.content) > _SHORT_OUTPUT:
            return replace(message, content=_dropped_output(message))
        if message.calls and self.client.config.backend_kind.keeps_reasoning:
            return message
        raw = "" if message.thinking else message.raw
        return replace(message, attached="", pictures=(), thinking="", raw=raw)


def _dropped_output(message: Message) -> str:
    text = _DROPPED
    if message.status != "ok":
        text = message.content[:_SHORT_OUTPUT] + "…"
    if message.note:
        text += f"\n{USER_SAYS}{message.note}"
    return text
