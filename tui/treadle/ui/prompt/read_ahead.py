"""What happens while the user types: the attachments are counted, and the model reads ahead.

Two jobs each look at the prompt once a beat, and only after their last look has ended. Waiting for the typing to stop
would be too late, since the model should read a file while the rest of the sentence is typed.
"""

import asyncio
import re
from collections.abc import Callable

from treadle.agent.agent import Agent
from treadle.ui.background import in_background
from treadle.ui.panes import Panes

BEAT_SECONDS = 0.3
_LAST_WORD = re.compile(r"(?<!\S)\S+\Z")


class ReadAhead:
    def __init__(self, panes: Panes, agent: Agent, may_warm: Callable[[], bool]) -> None:
        self._panes = panes
        self._agent = agent
        self._may_warm = may_warm
        self._counting = self._warming = False

    def start(self) -> None:
        """Start whichever job is not running. Call this whenever the prompt's text has changed."""
        prompt = self._panes.prompt
        if not prompt.text:
            self._panes.set_attached(())
            return
        if not self._counting:
            self._counting = True
            in_background(prompt, self._count)
        if not self._warming:
            self._warming = True
            in_background(prompt, self._warm)

    @property
    def _request(self) -> str:
        """The prompt's text, unless it is for the shell or the name of a command."""
        text = self._panes.prompt.text
        return "" if re.match(r"!|/[\w:.-]*$", text) else text

    async def _count(self) -> None:
        counted = None
        try:
            while counted != self._request:
                await asyncio.sleep(BEAT_SECONDS)
                counted = self._request
                if not counted:
                    self._panes.set_attached(())
                    continue
                found = await self._agent.attachments(self._panes.prompt.full_text)
                if self._request:
                    self._panes.set_attached([(each.label, each.tokens) for each in found])
        finally:
            self._counting = False

    async def _warm(self) -> None:
        """Have the model read all but the last word, which may be the start of another file's name."""
        sent = ""
        try:
            while self._may_warm() and self._request and not self._request.startswith("/"):
                before = self._request
                await asyncio.sleep(BEAT_SECONDS)
                whole_words = _LAST_WORD.sub("", self._request)
                if whole_words not in ("", sent) and self._may_warm():
                    sent = whole_words
                    await self._agent.warm(whole_words)
                elif before == self._request:
                    return
        finally:
            self._warming = False
