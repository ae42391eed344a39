"""What the model reads of a conversation, and whether that fits its window.

The session's log is never changed, only added to. The context is worked out from it before each request: the system
prompt, then the summary of the latest compaction if there was one, then the messages since.

Each request extends the one before, so that the server reads only what is new. The system prompt and the tools are
therefore fixed when a session begins. What changes later, such as the mode or the instructions, is *news*, and is said
at the end.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from treadle.agent import seen
from treadle.agent.model import ModelClient
from treadle.events import Notice
from treadle.messages import Message, Request, ToolCall, ToolSpec
from treadle.project.facts import Fact, digest, mcp_fact, mode_fact, standing_facts
from treadle.project.project import Project
from treadle.protocols.remarks import as_tool_responses, inside_results
from treadle.sessions.entries import Compaction, Entry, Said, Switch
from treadle.sessions.session import Session
from treadle.tools.catalogue import Catalogue
from treadle.tools.result import USER_SAYS

UNCOMPACTED = Compaction(0, 0, "")
_DROPPED = "(Output dropped to save room. Call again if you need it.)"
_SHORT_OUTPUT = 160
_OPENING = "opening"
_TOOLS = "tools"
"""Beside its facts, a system prompt records a digest of its opening and the names of its tools."""
_UNKNOWN_WINDOW = 8192
"""For the user's own command, which can run before there is a model."""

Opening = Callable[["Context"], str]
"""Gives the start of the system prompt: what the model is, and how it calls its tools."""


class Context:
    def __init__(self, client: ModelClient, session: Session, project: Project, catalogue: Catalogue) -> None:
        self.client = client
        self.session = session
        self.project = project
        self.catalogue = catalogue
        self.system = session.log.system or Message("system")
        self.tools: Sequence[ToolSpec] = ()
        self.is_sent = False
        """Whether the strategy in use sends the conversation, as of the last `prepare`."""
        self.instructions = ""
        """What the user and the project tell every agent, as of the last `prepare`."""
        self._facts: list[Fact] = []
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
    def room(self) -> int:
        """The characters that the results of one reply may take together: most of what is free, or two budgets."""
        free_tokens = self.limit - self.tokens() if self.is_sent else 0
        return max(2 * self.budget, free_tokens * 5 // 2)

    @property
    def attachment_budget(self) -> int:
        return self.budget * 3 // 2

    @property
    def is_full(self) -> bool:
        return self.tokens() > self.limit

    async def prepare(self, planning: bool, opening: Opening | None) -> list[Entry]:
        """Look at the project anew. Gives the entries that would record the model and the system prompt, if new."""
        await asyncio.to_thread(self._read_instructions)
        await asyncio.to_thread(self.project.open_skills_read_in, self.history())
        log = self.session.log
        earlier = log.last(Switch)
        now = Switch(self.client.options.model, self.client.choice.in_use)
        entries: list[Entry] = []
        if earlier != now:
            entries.append(now)
        self.is_sent = opening is not None
        if opening is None:
            self._facts = []
            return entries
        if earlier and earlier.protocol == "plain":
            # What the model was shown under that protocol was for one request alone.
            seen.forget_dropped(self.history(), self.project.door)
        facts = await asyncio.to_thread(standing_facts, self.project, self.instructions)
        facts.append(mcp_fact(self.project.door.masked(await self.catalogue.instructions(self.budget // 2))))
        self._facts = [*facts, mode_fact(planning)]
        if not self._keep_stored_system(opening):
            self._make_system(opening, facts)
            entries.append(Said(self.system))
        return entries

    def news(self) -> Message | None:
        """The facts that differ from what the model can read in the conversation."""
        told = dict(self.system.facts)
        for message in self.history():
            told |= message.facts
        changed = [fact for fact in self._facts if fact.digest != told.get(fact.topic, "")]
        if not changed:
            return None
        text = "\n\n".join(fact.news for fact in changed)
        return Message("user", text, automatic=True, facts={fact.topic: fact.digest for fact in changed})

    def take_notices(self) -> list[Notice]:
        """What the user has yet to hear about the instruction files."""
        untold = self._untold
        self._untold = []
        return untold

    def history(self, compaction: Compaction | None = None, before: int | None = None) -> list[Message]:
        """The conversation under `compaction`, or else the session's latest, up to the position `before`."""
        log = self.session.log
        compaction = compaction or log.last(Compaction) or UNCOMPACTED
        messages = []
        if compaction.summary:
            messages.append(Message("user", compaction.summary, automatic=True))
        kept = [Message("user", compaction.kept, automatic=True)] if compaction.kept else []
        for position, said in log.of(Said):
            message = said.message
            if position == before:
                break
            if kept and position >= compaction.stale:
                messages.append(kept.pop())
            if position < compaction.start or message.role == "system":
                continue
            if position < compaction.stale:
                message = self._lightened(message)
            elif message.partial:
                message = replace(message, thinking="", raw="")
            is_empty_reply = message.role == "assistant" and not (message.content or message.calls or message.raw)
            if not is_empty_reply:
                messages.append(message)
        return messages + kept

    def shows(self, path: str, text: str, unsaved: Sequence[Message] = ()) -> bool:
        """Whether the model can still read `text` of the file `path`, in an attachment or in an earlier result."""
        calls: list[ToolCall] = []
        for message in (*self.history(), *unsaved):
            if message.calls:
                calls = list(message.calls)
            elif message.role == "tool" and calls:
                # Results come in the order of their calls.
                if calls.pop(0).arguments.get("path") == path and text in message.content:
                    return True
            elif path in message.attached and text in message.attached:
                return True
        return False

    def request(self, compaction: Compaction | None = None) -> Request:
        """The whole conversation, spelled in the protocol in use."""
        return self.request_for(self.history(compaction))

    def request_for(self, history: Sequence[Message]) -> Request:
        request = self.client.protocol.request([self.system, *history], self.tools)
        thinks = bool(self.client.model and self.client.model.thinking)
        return replace(request, messages=as_tool_responses(inside_results(request.messages), thinks))

    def tokens(self, compaction: Compaction | None = None) -> int:
        return self.client.tokens.of(self.request(compaction))

    def _keep_stored_system(self, opening: Opening) -> bool:
        """Take up the session's system prompt and tools, unless there are none yet or they suit another protocol."""
        stored = self.session.log.system
        if stored is None:
            return False
        self.tools = self.catalogue.offered(fixed=stored.facts.get(_TOOLS, "").split())
        if stored.facts.get(_OPENING) != digest(opening(self)):
            return False
        self.system = stored
        return True

    def _make_system(self, opening: Opening, facts: Sequence[Fact]) -> None:
        self.tools = self.catalogue.offered()
        start = opening(self)
        stated = {fact.topic: fact.digest for fact in facts}
        stated |= {_OPENING: digest(start), _TOOLS: " ".join(tool.name for tool in self.tools)}
        # The server may have read the last one ahead of time, so a mere change in the list of files does not count.
        if stated != self.system.facts:
            text = "\n\n".join([start, *(fact.text for fact in facts if fact.text)])
            self.system = Message("system", text, facts=stated)

    def _read_instructions(self) -> None:
        self.instructions, notices = self.project.instructions(self.budget // 2)
        for notice in notices:
            if notice not in self._noticed:
                self._noticed.add(notice)
                self._untold.append(notice)

    def _lightened(self, message: Message) -> Message:
        """An old message, without the output, attachments and thinking that take its room."""
        if message.role == "tool" and len(message.content) > _SHORT_OUTPUT:
            return replace(message, content=_dropped_output(message), pictures=())
        if message.calls and self.client.config.backend_kind.keeps_reasoning:
            return message
        raw = "" if message.thinking else message.raw
        # The news that came with a prompt goes with its attachments, and is then said again.
        facts = {} if message.is_prompt else message.facts
        return replace(message, attached="", pictures=(), thinking="", raw=raw, facts=facts)


def _dropped_output(message: Message) -> str:
    text = _DROPPED
    if message.status != "ok":
        text = message.content[:_SHORT_OUTPUT] + "…"
    if message.note:
        text += f"\n{USER_SAYS}{message.note}"
    return text
