"""Looking at the app from a test."""

import asyncio
import re
from contextlib import asynccontextmanager, closing
from itertools import cycle, zip_longest
from unittest.mock import patch

from textual import events

from treadle.config import load_config
from treadle.messages import Message
from treadle.sessions.entries import Said
from treadle.sessions.store import SessionStore
from treadle.ui.app import TreadleApp


def text(app):
    """All that is on the screen now."""
    return "\n".join(strip.text.rstrip() for strip in app.screen._compositor.render_strips())


def shows(app, words):
    """Whether `words` are on the screen. Where a pane wraps them can depend on the length of a temporary path."""
    screen = text(app)
    rows = (re.split("[│┃]", row)[1:-1] for row in screen.split("\n"))
    panes = (" ".join(cell.strip() for cell in column) for column in zip_longest(*rows, fillvalue=""))
    return any(words in each for each in (screen, *panes))


async def until(pilot, condition, seconds=15):
    """Wait for a function to hold, or for a text to be on the screen. The limit is only there to end a failing test."""
    holds = condition if callable(condition) else lambda: shows(pilot.app, condition)
    try:
        async with asyncio.timeout(seconds):
            while not holds():
                await asyncio.sleep(0.05)
    except TimeoutError:
        raise AssertionError(f"never saw {condition!r} in:\n{text(pilot.app)}") from None


def saved_session(home, workspace, *texts):
    """Save a session in which the user and the model take turns to say `texts`, and give its id."""
    with closing(SessionStore(home / "sessions").new(workspace)) as session:
        turns = zip(cycle(["user", "assistant"]), texts)
        session.append(*(Said(Message(role, said)) for role, said in turns))
        return session.id


class User:
    """Someone at the keyboard of the real app."""

    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.panes = self.app.main.panes

    @property
    def screen(self):
        return text(self.app)

    async def sees(self, *conditions):
        for condition in conditions:
            await until(self.pilot, condition)

    async def press(self, *keys):
        """Like `Pilot.press`, without its wait for an idle processor, which a busy machine never has."""
        for key in keys:
            self.app.post_message(events.Key(key, {"space": " "}.get(key, key if len(key) == 1 else None)))
            await self.pilot.pause(0.01)

    def burst(self, *keys):
        for key in keys:
            self.app.post_message(events.Key(key, None))

    async def types(self, words):
        """As one burst, the way a terminal delivers fast typing."""
        for character in words:
            key = {"\n": "enter", " ": "space"}.get(character, character)
            self.app.post_message(events.Key(key, "\r" if key == "enter" else character))
        await self.pilot.pause(0.01)

    async def says(self, words):
        await self.types(f"{words}\n")

    async def idle(self):
        await self.pilot.pause(0.01)
        await self.sees(lambda: not self.app.main.conversation.busy)
        await self.pilot.pause(0.01)

    async def reviews(self, *keys):
        await self.sees("y approve")
        await self.press(*keys)


@asynccontextmanager
async def running(project, server, size=(120, 40), session=None, pause=0.05, **flags):
    """`pause` is how long the keyboard must be still before a key can answer a review."""
    app = TreadleApp(load_config({"host": server.url, **flags}), project, session)
    with (
        patch.multiple("treadle.ui.review.keys", PAUSE_SECONDS=pause, REACTION_SECONDS=min(pause, 0.25)),
        patch("treadle.ui.main.REACTION_SECONDS", min(pause, 0.25)),
    ):
        async with app.run_test(size=size, notifications=True) as pilot:
            await until(pilot, app.main._loaded.is_set)
            yield User(pilot)
