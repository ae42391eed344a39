import os
import socket
import subprocess
import sys
import time

import psutil
import pytest

from tests.support.library import fake_ollama, starts
from tests.support.server import ModelServer, OllamaHandler
from treadle.config import Config, load_config
from treadle.engine.server import UNFINISHED_PULL, NoServer, ensure_server, release_server
from treadle.engine.shared import answers
from treadle.errors import TreadleError

WINDOW = """
import asyncio
from treadle.config import load_config
from treadle.engine.server import ensure_server
print(asyncio.run(ensure_server(load_config())), flush=True)
input()
"""


@pytest.fixture
def config(monkeypatch, tmp_path):
    """Nothing answers at the default address, and nothing is on PATH."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(Config, "url", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        yield load_config()
        release_server(load_config())


@pytest.fixture
def private(home):
    return fake_ollama(home / "engine" / "ollama" / "bin")


@pytest.fixture
def open_window(private):
    windows = []

    def start():
        environment = os.environ | {"TREADLE_OLLAMA": "private"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        windows.append(subprocess.Popen([sys.executable, "-c", WINDOW], env=environment, **pipes))
        return windows[-1]

    yield start
    for window in windows:
        window.kill()
        window.communicate()


def alive(start):
    living = []
    for pid in start["pids"]:
        try:
            living += [pid] * (psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            continue
    return living


def eventually(condition):
    while not condition():
        time.sleep(0.01)


@pytest.mark.parametrize("flags", [{"host": "box.invalid:1"}, {"backend": "openai"}])
async def test_a_server_that_the_user_chose_is_never_replaced(flags, private):
    chosen = load_config(flags)
    assert await ensure_server(chosen) == chosen.url
    assert not private.with_name("starts").exists()


async def test_a_running_server_is_used_and_never_stopped(config, private, server, monkeypatch):
    monkeypatch.setattr(Config, "url", server.url)
    assert await ensure_server(config) == server.url
    release_server(config)
    assert answers(server.url)
    assert not private.with_name("starts").exists()


async def test_with_nothing_to_start_the_error_names_setup(config, home):
    with pytest.raises(NoServer, match="treadle setup"):
        await ensure_server(config)
    assert list(home.iterdir()) == []


async def test_the_ollama_on_path_comes_first_and_keeps_its_own_models(config, private, tmp_path):
    program = fake_ollama(tmp_path / "bin")
    url = await ensure_server(config)
    assert await ensure_server(config) == url
    [start] = starts(program)
    assert (f"http://{start['OLLAMA_HOST']}", start["OLLAMA_NO_CLOUD"]) == (url, "1")
    assert url.startswith("http://127.0.0.1:") and "OLLAMA_MODELS" not in start


async def test_the_private_copy_keeps_its_models_and_an_unfinished_download(config, private, home):
    config.state.set(UNFINISHED_PULL, "big")
    await ensure_server(config)
    [start] = starts(private)
    assert (start["OLLAMA_MODELS"], start["OLLAMA_NOPRUNE"]) == (str(home / "engine" / "models"), "1")


@pytest.mark.parametrize(
    ("own", "expected"),
    [({}, ("30m", "ngram-simple")), ({"OLLAMA_KEEP_ALIVE": "-1", "LLAMA_ARG_SPEC_TYPE": "none"}, ("-1", "none"))],
)
async def test_a_model_stays_loaded_and_drafts_unless_the_user_says_otherwise(
    config, private, monkeypatch, own, expected
):
    monkeypatch.delenv("LLAMA_ARG_SPEC_TYPE", raising=False)
    for name, value in own.items():
        monkeypatch.setenv(name, value)
    await ensure_server(config)
    [start] = starts(private)
    assert (start["OLLAMA_KEEP_ALIVE"], start["LLAMA_ARG_SPEC_TYPE"]) == expected


async def test_a_crashed_server_comes_back_at_the_same_address(config, private):
    url = await ensure_server(config)
    psutil.Process(starts(private)[0]["pids"][1]).kill()
    eventually(lambda: not alive(starts(private)[0]))
    assert await ensure_server(config) == url
    assert answers(url)


async def test_a_server_that_cannot_start_is_quoted(config, private):
    private.write_text("#!/bin/sh\necho 'Error: no such device' >&2\n")
    with pytest.raises(TreadleError, match=r"stopped at once: Error: no such device\. See .*server\.log"):
        await ensure_server(config)


def test_windows_opened_together_share_one_server_that_ends_with_the_last(open_window, private):
    first, second = open_window(), open_window()
    url = first.stdout.readline().strip()
    assert second.stdout.readline().strip() == url
    [start] = starts(private)
    first.communicate("\n")
    assert answers(url)
    second.communicate("\n")
    assert alive(start) == []


def test_the_server_ends_when_its_last_window_is_killed(open_window, private):
    window = open_window()
    window.stdout.readline()
    assert len(alive(starts(private)[0])) == 3
    window.kill()
    eventually(lambda: not alive(starts(private)[0]))


async def test_the_mac_app_is_opened_in_place_of_a_second_server(config, private, tmp_path, monkeypatch):
    app = tmp_path / "user" / "Applications" / "Ollama.app"
    app.mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("TREADLE_OLLAMA", raising=False)
    opener = tmp_path / "bin" / "open"
    opener.parent.mkdir(exist_ok=True)
    opened = tmp_path / "opened"
    opener.write_text(f'#!/bin/sh\necho "$@" > {opened}\n')
    opener.chmod(0o755)

    class AppHandler(OllamaHandler):
        def do_GET(self):
            if opened.exists():
                super().do_GET()

    with ModelServer(handler=AppHandler) as served:
        monkeypatch.setattr(Config, "url", served.url)
        assert await ensure_server(config) == served.url
    assert "Ollama.app --args" in opened.read_text() and not private.with_name("starts").exists()
