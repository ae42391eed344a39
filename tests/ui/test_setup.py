import socket
from unittest.mock import AsyncMock

import pytest
from textual.events import Key

from tests.support.library import fake_ollama
from tests.support.modal import showing
from tests.support.screen import text, until
from treadle.config import load_config
from treadle.engine import conda, library, machine
from treadle.engine.machine import GB, Memory
from treadle.engine.server import release_server
from treadle.engine.suggestions import suggestions
from treadle.errors import TreadleError
from treadle.ui.screens.setup import SetupScreen


async def test_the_keyboard_leads_from_nothing_to_a_default_model(monkeypatch):
    attempts = []

    async def install(_spec, prefix, _report):
        attempts.append(prefix)
        if len(attempts) == 1:
            raise TreadleError("No network [/x].")
        fake_ollama(prefix / "bin")

    monkeypatch.setattr(conda, "install", install)
    monkeypatch.setattr(library, "memory", lambda: Memory(16 * GB))
    monkeypatch.setattr(machine, "free_disk", lambda _: 100 * GB)
    monkeypatch.setenv("TREADLE_OLLAMA", "private")
    config, best = load_config(), suggestions(Memory(16 * GB))[0]
    async with showing(SetupScreen(config)) as pilot:
        await until(pilot, "y install")
        assert conda.OFFICIAL_INSTALLER in text(pilot.app) and attempts == []
        await pilot.press("y")
        await until(pilot, "No network [/x].")
        await pilot.press("y")
        await until(pilot, f"Enter downloads {best.size}")
        await pilot.press("enter")
        await until(pilot, lambda: pilot.app.results)
    release_server(config)
    assert pilot.app.results == [config.state.get("model")] == [best.name]


@pytest.mark.parametrize(("typed", "installs"), [("yes why", False), ("y", True)])
async def test_only_a_y_that_stands_alone_installs(monkeypatch, typed, installs):
    """The test gives each key its time and runs the screen's timers itself, so no real pause is involved."""
    install = AsyncMock(side_effect=TreadleError("No network."))
    monkeypatch.setattr(conda, "install", install)
    monkeypatch.setenv("TREADLE_OLLAMA", "private")
    screen = SetupScreen(load_config())
    async with showing(screen) as pilot:
        await until(pilot, "y install")
        timers = []
        monkeypatch.setattr(screen, "set_timer", lambda _seconds, then: timers.append(then))
        for number, letter in enumerate(typed):
            key = Key(letter.replace(" ", "space"), letter)
            key.time = 1000 + number / 10
            pilot.app.post_message(key)
            # The first `y` starts a timer, as it may yet prove to stand alone.
            await until(pilot, lambda: timers)
        await pilot.pause(0)
        for then in timers:
            then()
        if installs:
            await until(pilot, "No network.")
        await pilot.pause(0)
        await until(pilot, "y install")
        assert (len(timers), install.called) == (1, installs)


async def test_a_named_host_that_is_down_gets_no_offer():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with showing(SetupScreen(load_config({"host": f"127.0.0.1:{closed.getsockname()[1]}"}))) as pilot:
            await until(pilot, "No Ollama server answers")
            await pilot.press("y")
            assert "install" not in text(pilot.app)
            await pilot.press("escape")
            await until(pilot, lambda: pilot.app.results == [None])
