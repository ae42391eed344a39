"""What other terminal programs have taught the user's hands."""

import sys

from textual import events

from tests.support.driver import write
from tests.support.screen import running
from tests.support.server import Reply, call


async def test_ctrl_c_copies_then_clears_then_stops_and_twice_quits(project, server):
    server.play(Reply("Hm.\n", ending="hang"))
    async with running(project, server) as user:
        prompt = user.panes.prompt
        await user.says("Go")
        await user.sees("Hm.")
        await user.types("some words")
        await user.press("shift+home", "ctrl+c")
        await user.sees(lambda: user.app.clipboard == "some words")
        assert prompt.text == "some words"
        await user.press("ctrl+c")
        await user.sees(lambda: prompt.text == "")
        assert user.app.main.conversation.busy
        await user.press("ctrl+c")
        await user.sees("Stopped.", "again to quit")
        await user.press("up")
        await user.sees(lambda: prompt.text == "some words")
        user.burst("ctrl+c", "ctrl+c")
        await user.sees(lambda: user.app.return_code == 0)


async def test_a_draft_survives_the_history_and_ctrl_d_quits_only_an_empty_prompt(project, server):
    async with running(project, server) as user:
        prompt = user.panes.prompt
        await user.says("first")
        await user.sees("Done.")
        await user.types("draft")
        await user.press("up", "x", "down")
        await user.sees(lambda: prompt.text == "draft")
        await user.press("up")
        await user.sees(lambda: prompt.text == "firstx")
        await user.press("enter", "up", "up")
        await user.sees(lambda: prompt.text == "draft")
        await user.idle()
        await user.press("home", "ctrl+d")
        await user.sees(lambda: (prompt.text, user.app.return_code) == ("raft", None))
        await user.press("ctrl+c")
        await user.says("/clear")
        await user.sees(lambda: "Done." not in user.screen, "Recent        first")
        await user.press("ctrl+d")
        await user.sees(lambda: user.app.return_code == 0)


async def test_steering_waits_can_be_taken_back_and_reaches_the_next_step(project, server):
    server.play(call("execute_command", command="until [ -e go ]; do sleep 0.02; done"))
    async with running(project, server, approve="all") as user:
        await user.says("Begin")
        await user.sees("Running until")
        await user.types("Use tabs\nNo wait\n")
        await user.sees("waiting: Use tabs", "waiting: No wait")
        await user.press("up")
        await user.sees(lambda: user.panes.prompt.text == "No wait" and "waiting: No" not in user.screen)
        await user.press("ctrl+c")
        await user.says("!touch go")
        await user.sees("› Use tabs", "Done.", lambda: "waiting:" not in user.screen)
    assert len(server.chats) == 2
    assert ("Use tabs" in str(server.chats[1]), "No wait" in str(server.chats[1])) == (True, False)


async def test_pastes_fold_and_dropped_paths_attach(project, server):
    write(project, {"my notes.txt": "the note's words\n", "src/tax.py": "def gross_price():\n    return 1\n"})
    paste = "".join(f"line {n}\n" for n in range(100))
    async with running(project, server) as user:
        prompt = user.panes.prompt
        for text in (paste, "x" * 2000):
            user.app.post_message(events.Paste(text))
        await user.sees("[paste 1: 100 lines][paste 2: 2,000 characters]")
        await user.press("backspace")
        user.app.post_message(events.Paste(f" {project}/my\\ notes.txt "))
        await user.sees("[paste 1: 100 lines] /", "╰─ my notes.txt ", " tokens ─")
        await user.press("enter")
        await user.sees("Done.", "› line 0", "▸ 95 more lines", lambda: " tokens ─" not in user.screen)
        assert (paste in server.told, "the note's words" in server.told, "xxx" in server.told) == (True, True, False)
        await user.press("up")
        await user.sees(lambda: prompt.text.startswith("[paste 1: 100 lines]"))
        for typed, label, completed in (
            ("@mynot", "▌ my notes.txt", '@"my notes.txt" '),
            ("@sr", "▌ src/", "@src/ "),
            ("@gross_", "▌ gross_price", "@src/tax.py:1-2 "),
        ):
            await user.press("ctrl+c")
            await user.types(typed)
            await user.sees(label, lambda typed=typed: user.panes.completions.choice(typed))
            await user.press("tab")
            await user.sees(lambda completed=completed: prompt.text == completed)


async def test_copying_on_macos_uses_pbcopy_too(project, server, tmp_path, monkeypatch):
    write(tmp_path, {"bin/pbcopy": f"#!/bin/sh\ncat > {tmp_path}/part && mv {tmp_path}/part {tmp_path}/copied\n"})
    (tmp_path / "bin/pbcopy").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    monkeypatch.setattr("treadle.ui.terminal.sys", type(sys)("sys"))
    monkeypatch.setattr("treadle.ui.terminal.sys.platform", "darwin", raising=False)
    server.play("Voilà.")
    async with running(project, server) as user:
        await user.says("Hello")
        await user.sees("Voilà.")
        await user.idle()
        await user.says("/copy")
        await user.sees((tmp_path / "copied").exists)
        await user.says("/exit")
        await user.sees(lambda: user.app.return_code == 0)
    assert (tmp_path / "copied").read_text() == "Voilà."
