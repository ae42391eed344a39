"""Showing the agent's events, and a saved conversation, as session updates."""

import asyncio
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from treadle import events
from treadle.acp.cards import SHOWN_CHARACTERS, Card, diff, location, verbatim
from treadle.acp.editor import EditorClient, literal, text_block
from treadle.acp.wire import Json
from treadle.agent.agent import Agent
from treadle.changes.changeset import ChangeSet
from treadle.errors import TreadleError
from treadle.messages import Message, Text, Thinking, ToolCall
from treadle.printable import printable
from treadle.replay import Prompted, replay

_MESSAGE = "agent_message_chunk"
_THOUGHT = "agent_thought_chunk"
_USER = "user_message_chunk"


class Relay:
    def __init__(self, editor: EditorClient, agent: Agent) -> None:
        self.editor = editor
        self.agent = agent
        self.open: list[Card] = []
        """The calls that have started and not finished, oldest first."""
        self._drafts: dict[str, Card] = {}
        self._streamed: set[str] = set()
        """The kinds of chunk that the reply in progress has sent."""
        self._last = ""
        """The kind of the last thing sent. Editors join chunks of one kind."""

    async def event(self, event: events.Event) -> None:
        match event:
            case Text(text):
                await self._stream(_MESSAGE, text)
            case Thinking(text):
                await self._stream(_THOUGHT, text)
            case events.Replied(message):
                for kind, text in ((_THOUGHT, message.thinking), (_MESSAGE, message.content)):
                    if text.strip() and kind not in self._streamed:
                        await self._stream(kind, text)
                self._streamed.clear()
            case events.Draft() | events.CallStarted() | events.CallOutput() | events.CallFinished():
                await self._call_event(event)
            case events.Asking() | events.Finished():
                await self.abandon()
            case _:
                await self._status_event(event)

    async def _status_event(self, event: events.Event) -> None:
        match event:
            case events.Started():
                await self.editor.update("session_info_update", title=self.agent.overview().title)
            case events.Activity(text):
                await self._paragraph(_THOUGHT, literal(text))
            case events.Routed():
                await self._paragraph(_THOUGHT, literal(event.text))
            case events.Notice(text):
                await self.remark(text)
            case events.Withdrawn():
                await self.remark(event.text)
            case events.Usage(used, window):
                await self.editor.update("usage_update", used=used, size=window)
            case events.Plan(steps):
                await self.editor.update("plan", entries=_entries(steps))

    async def _call_event(self, event: events.Event) -> None:
        match event:
            case events.Draft(path) if path not in self._drafts:
                coming = events.CallStarted(ToolCall("", {"path": path}), "write", "write", path)
                card = Card.of(coming, self.agent.root)
                self._drafts[path] = card
                await self.announce(card, "pending")
            case events.CallStarted():
                await self._start(event)
            case events.CallOutput(call_id, text) if running := self._card_for(call_id):
                running.output = (running.output + text)[-SHOWN_CHARACTERS:]
                await self.change(running, status="in_progress", content=[verbatim(running.output)])
            case events.CallFinished():
                await self._finish(event, live=True)

    async def show_conversation(self) -> None:
        """Send the saved conversation to an editor that has loaded the session."""
        for event in replay(self.agent.messages(), self.agent.describe):
            match event:
                case Prompted(message):
                    await self._show_prompt(message)
                case events.Replied() | events.CallStarted():
                    await self.event(event)
                case events.CallFinished():
                    await self._finish(event, live=False)
        await self.abandon()
        plan = self.agent.plan()
        if plan:
            await self.event(plan)

    def begin(self) -> None:
        """The editor has shown a prompt, so what follows starts a new message."""
        self._last = ""

    async def say(self, text: str) -> None:
        """treadle's own answer to a command."""
        await self._paragraph(_MESSAGE, literal(text).replace("\n", "  \n"))

    async def remark(self, text: str) -> None:
        """Send a notice, quoted to set it apart from the model's words."""
        await self._paragraph(_MESSAGE, "> " + literal(text).replace("\n", "  \n> "))

    async def announce(self, card: Card, status: str, **fields: object) -> None:
        self._last = "tool_call"
        await self.editor.update("tool_call", **card.fields(), status=status, **fields)

    async def change(self, card: Card, **fields: object) -> None:
        await self.editor.update("tool_call_update", **{"toolCallId": card.id, **fields})

    async def abandon(self) -> None:
        """Fail the cards that are still open, since their calls will not come or end."""
        cards = [*self.open, *self._drafts.values()]
        self.open = []
        self._drafts = {}
        for card in cards:
            await self.change(card, status="failed", title=f"{card.title}: not done")

    async def _show_prompt(self, message: Message) -> None:
        await self._paragraph(_USER, message.content)
        for picture in message.pictures:
            image = {"type": "image", "mimeType": picture.media_type, "data": b64encode(picture.data).decode()}
            await self.editor.update(_USER, content=image)

    async def _stream(self, kind: str, text: str) -> None:
        if kind in self._streamed:
            self._last = kind
            await self.editor.update(kind, content=text_block(text))
        else:
            self._streamed.add(kind)
            await self._paragraph(kind, text)

    async def _paragraph(self, kind: str, text: str) -> None:
        if self._last == kind:
            text = "\n\n" + text
        self._last = kind
        await self.editor.update(kind, content=text_block(text))

    async def _start(self, started: events.CallStarted) -> None:
        if not started.has_row:
            return
        card = Card.of(started, self.agent.root)
        path = str(started.call.arguments.get("path"))
        if card.writes and path in self._drafts:
            card = replace(card, id=self._drafts.pop(path).id)
            await self.change(card, **card.fields())
        else:
            await self.announce(card, "in_progress" if card.kind in ("read", "search") else "pending")
        self.open.append(card)

    async def _finish(self, result: events.CallFinished, live: bool) -> None:
        await self._finish_card(result.without_check, live)
        if result.check_as_call:
            started, finished = result.check_as_call
            await self._start(started)
            await self._finish_card(finished, live)

    async def _finish_card(self, result: events.CallFinished, live: bool) -> None:
        card = self._card_for(result.call_id)
        if not card:
            return
        self.open.remove(card)
        content, locations = card.shown_with, card.locations
        if live and card.writes and not content and result.status != "refused":
            content, locations = await asyncio.to_thread(self._written, result.call_id, card)
        title = card.title
        if result.summary:
            title += f": {printable(result.summary)}"
        await self.change(
            card,
            status="completed" if result.status == "ok" else "failed",
            title=title,
            content=[*content, verbatim(result.result)],
            locations=locations,
        )

    def _written(self, call_id: str, card: Card) -> tuple[list[Json], list[Json]]:
        """The diffs and places of what the call changed."""
        root = self.agent.root
        changes = ChangeSet()
        with suppress(TreadleError):
            changes = self.agent.history.made_by(call_id)
        named = {place["path"] for place in card.locations}
        edits = [edit for edit in changes if str(root / edit.path) in named] or list(changes)
        content = []
        for edit in edits:
            content += diff(edit, root)
        places = [location(edit, root) for edit in edits]
        return content, places or card.locations

    def _card_for(self, call_id: str) -> Card | None:
        return next((card for card in self.open if card.call and card.call.id == call_id), None)


def _entries(steps: Sequence[events.Step]) -> list[Json]:
    """The steps of a plan in the protocol's terms. The first that is not done is in progress."""
    current = next((step for step in steps if not step.done), None)
    entries = []
    for step in steps:
        if step.done:
            status = "completed"
        elif step is current:
            status = "in_progress"
        else:
            status = "pending"
        entries.append({"content": step.text, "priority": "medium", "status": status})
    return entries
