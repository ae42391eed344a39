"""Routing a turn's events to the panes.

Streamed text is gathered and drawn a few times a second. Any other event first draws what has been gathered, so the
screen shows everything in the order in which it happened.
"""

import asyncio
import time
from itertools import chain

from treadle import events
from treadle.events import Event
from treadle.messages import Text, Thinking
from treadle.ui.panes import Panes

WORKING = "Working"
FRAME_SECONDS = 0.12
"""Drawing takes CPU from the model, so streamed text is gathered for this long. The end of a reply is drawn at once."""
RUSHED_FRAME_SECONDS = 0.2
_READABLE_RATE = 400
"""Characters a second. Text that comes faster cannot be read as it scrolls, so it gets fewer frames."""
_LEVEL_OF_ENDING = {"error": "error", "stopped": "info"}


class Feed:
    def __init__(self, panes: Panes) -> None:
        self.panes = panes
        self.native = False
        """Whether calls come whole. If so, a silent model may be writing one and not reading."""
        self._thinking: list[str] = []
        self._text: list[str] = []
        self._drafts: dict[str, list[str]] = {}
        self._outputs: dict[str, list[str]] = {}
        self._drawn_at = 0.0
        self._rushed = False
        self._due: asyncio.TimerHandle | None = None

    def take(self, event: Event) -> None:
        # A server sends about a token a chunk, but a draft may come a line at a time.
        match event:
            case Text(text):
                self._text.append(text)
                self.panes.status.heard(1)
            case Thinking(text):
                self._thinking.append(text)
                self.panes.status.heard(1)
            case events.Draft(path, text):
                self._drafts.setdefault(path, []).append(text)
                self.panes.status.heard(max(len(text) // 4, 1))
            case events.CallOutput(call_id, text):
                self._outputs.setdefault(call_id, []).append(text)
            case _:
                self.draw()
                self._log(event)
                self._show_progress(event)
                return
        if self._due is None:
            frame = RUSHED_FRAME_SECONDS if self._rushed else FRAME_SECONDS
            wait = self._drawn_at + frame - time.monotonic()
            self._due = asyncio.get_running_loop().call_later(max(wait, 0), self.draw)

    def draw(self) -> None:
        # The timer may outlive the screen.
        if self._due is None or not self.panes.transcript.is_attached:
            return
        self._due.cancel()
        gathered = (self._thinking, self._text, *self._drafts.values(), *self._outputs.values())
        characters = sum(map(len, chain(*gathered)))
        now = time.monotonic()
        self._rushed = characters > _READABLE_RATE * (now - self._drawn_at)
        self._due = None
        self._drawn_at = now
        if self._drafts:
            self.panes.activity.show(f"Writing {list(self._drafts)[-1]}", streaming=True)
        elif self._text:
            self.panes.activity.show("Writing", streaming=True)
        elif self._thinking:
            self.panes.activity.show("Thinking", streaming=True)
        if self._thinking or self._text:
            self.panes.transcript.stream("".join(self._thinking), "".join(self._text))
        for path, parts in self._drafts.items():
            self.panes.review.add_draft(path, "".join(parts))
        for call_id, parts in self._outputs.items():
            self.panes.transcript.call_output(call_id, "".join(parts))
        self._thinking.clear()
        self._text.clear()
        self._drafts.clear()
        self._outputs.clear()

    def _log(self, event: Event) -> None:
        transcript = self.panes.transcript
        match event:
            case events.Started(_, prompt) | events.Steered(prompt):
                transcript.add_prompt(prompt)
            case events.Asking():
                transcript.begin_reply()
            case events.Replied(message):
                transcript.end_reply(message)
            case events.CallStarted():
                transcript.start_call(event)
            case events.CallFinished():
                transcript.finish_call(event)
            case events.Routed():
                transcript.add_notice(event.text)
            case events.Notice(text, level):
                transcript.add_notice(text, level)
            case events.Finished(reason, message) if message:
                transcript.add_notice(message, _LEVEL_OF_ENDING.get(reason, "warning"))

    def _show_progress(self, event: Event) -> None:
        """Keep the activity line, the status line and the plan up to date."""
        panes = self.panes
        match event:
            case events.Activity(text):
                panes.activity.show(text[:1].upper() + text[1:])
            case events.Asking():
                panes.status.asking()
                panes.activity.show("Reading, then writing" if self.native else "Reading the prompt")
            case events.Replied():
                panes.activity.show(WORKING)
                panes.status.answered()
            case events.Usage():
                panes.status.set_usage(event)
            case events.Plan():
                panes.plan.show(event)
            case events.CallStarted(kind="run", target=command):
                panes.activity.show(f"Running {command}")
            case events.CallStarted() | events.CallFinished():
                panes.activity.show(WORKING)
            case events.Finished():
                panes.status.answered()
