import codecs
import os
import re
import signal
import subprocess
import sys

import pexpect
import psutil
import pytest
from textual.app import App
from textual.drivers._writer_thread import MAX_QUEUED_WRITES, WriterThread

from tests.support.driver import TREADLE
from tests.support.server import call
from tests.support.terminal import Terminal, approve_and_come_back
from treadle.cli import main
from treadle.ui.terminal import ClosableDriver


def test_the_installed_command_in_a_real_terminal(project, server):
    approve_and_come_back(TREADLE, project, server)


def test_early_keys_the_editor_suspending_and_the_way_back(project, server, tmp_path):
    editor = tmp_path / "editor"
    editor.write_text('#!/bin/sh\necho " and more" >> "$1"\n')
    editor.chmod(0o755)
    with Terminal(TREADLE, "--host", server.url, cwd=project, VISUAL=str(editor)) as terminal:
        terminal.types("Typed at ")
        terminal.child.waitnoecho()
        terminal.types("launch\r")
        terminal.sees("Done.")
        assert server.told.endswith("Typed at launch")
        terminal.types("this\x07")
        terminal.sees("this and more")
        terminal.types("\x1a")
        terminal.child.expect_exact("\x1b[?1049l")
        os.waitpid(terminal.child.pid, os.WUNTRACED)
        terminal.child.kill(signal.SIGCONT)
        terminal.child.expect_exact("this and more")
        assert terminal.quit() == 0
        assert re.search(rb"To carry on: treadle --resume \w+", terminal.child.before)


def test_a_home_that_does_not_exist_gets_a_message(capsys):
    assert main(["~nosuchuser/x"]) == 1
    assert "nosuchuser" in capsys.readouterr().err


async def test_writing_to_a_closed_terminal_does_not_block(monkeypatch):
    outside, inside = os.openpty()
    os.close(outside)
    with os.fdopen(inside, "wb", buffering=0) as terminal:
        monkeypatch.setattr(sys, "__stderr__", codecs.getwriter("utf-8")(terminal))
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        writer = WriterThread(ClosableDriver(App())._file)
        writer.start()
        for _ in range(2 * MAX_QUEUED_WRITES):
            writer._queue.put("frame", timeout=10)
        assert writer.is_alive()
        writer.stop()


def test_no_color_sends_no_colours(project, server):
    server.play(call("write_to_file", path="a.py", content="def f(): pass\n"))
    with Terminal(TREADLE, "--host", server.url, cwd=project, NO_COLOR="1") as terminal:
        terminal.sees("Ask, or /")
        terminal.types("Go\r")
        terminal.sees("y approve")
    assert not re.search(rb"\x1b\[(\d+;)*([34][0-8]|9[0-7])(;\d+)*m", terminal.raw)


FIRST_PAINT = """
import sys
from pathlib import Path
from treadle.cli import parser_for
from treadle.config import load_config
from treadle.ui.app import TreadleApp
from treadle.ui.main import MainScreen

parser_for("app")
MainScreen._load = lambda screen: screen.app.exit()
TreadleApp(load_config(), Path()).run(headless=True)
print(*sys.modules)
"""


def test_the_first_paint_imports_neither_ollama_nor_an_extra():
    loaded = set(subprocess.check_output([sys.executable, "-c", FIRST_PAINT], text=True).split())
    heavy = {"ollama", "httpx", "pydantic", "mcp", "starlette", "uvicorn", "rattler", "huggingface_hub", "tinydb"}
    assert ("textual" in loaded, loaded & heavy) == (True, set())


def test_the_app_still_ends_after_a_sigcont_that_followed_no_suspension(project, server):
    server.play("Greetings from Quito.")
    with Terminal(TREADLE, "--host", server.url, cwd=project) as terminal:
        terminal.sees("Ask, or /")
        app = psutil.Process(terminal.child.pid)
        app.resume()
        terminal.types("Go\r")
        terminal.sees("Quito")
        app.terminate()
        terminal.child.expect(pexpect.EOF)


@pytest.mark.parametrize("closing", ["terminal", "sigterm"])
def test_closing_the_window_ends_a_running_command(project, server, closing):
    server.play(call("execute_command", command="echo $$ > pid; echo up$((1+1)); exec sleep 100"))
    with Terminal(TREADLE, "--host", server.url, "--approve", "all", cwd=project) as terminal:
        terminal.sees("Ask, or /")
        terminal.types("Go\r")
        terminal.sees("up2")
        app, command = psutil.Process(terminal.child.pid), psutil.Process(int((project / "pid").read_text()))
        if closing == "terminal":
            terminal.child.ptyproc.fileobj.close()
        else:
            app.terminate()
            terminal.child.expect(pexpect.EOF)
        assert psutil.wait_procs([command, app], timeout=30)[1] == []
        terminal.child.terminated = terminal.child.ptyproc.terminated = True
