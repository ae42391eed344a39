"""Planning, `/context`, and what the app does at the end of a turn."""

import subprocess

from textual import events

from tests.support.driver import write
from tests.support.guided import CALC, FIXED, Respondent, block
from tests.support.screen import running
from tests.support.server import Reply, call
from treadle.ui.status.line import short_count


async def test_a_task_is_planned_and_one_key_carries_the_plan_out(project, server):
    making = call("write_to_file", path="a.txt", content="x\n")
    server.play(making, "1. Write a.txt", making)
    async with running(project, server, approve="edits") as user:
        await user.says("/plan go")
        await user.sees("no plan to carry out")
        await user.says("/plan go through the notes")
        await user.sees("1. Write a.txt", "plan mode", "f4 accept and go")
        assert server.chats[0]["messages"][-1]["content"].endswith("\n\ngo through the notes")
        assert not (project / "a.txt").exists()
        await user.press("f4")
        await user.sees("Done.", lambda: "plan mode" not in user.screen.splitlines()[-1])
        await user.idle()
        await user.press("f3")
        await user.sees("plan mode")
    assert (project / "a.txt").read_text() == "x\n"
    first, last = server.chats[0], server.chats[-1]
    assert (last["messages"][:2], last["tools"]) == (first["messages"], first["tools"])


async def test_a_guided_model_carries_out_the_task_that_it_planned(project, server):
    write(project, {"calc.py": CALC})
    server.otherwise = model = Respondent()
    model.says("Use a plus.", block(FIXED))
    async with running(project, server, approve="edits", protocol="plain") as user:
        await user.says("/plan make add in calc.py add")
        await user.sees("Use a plus.", "f4 accept and go")
        await user.press("f4")
        await user.sees(lambda: (project / "calc.py").read_text() == FIXED)


async def test_context_shows_what_fills_the_window_and_the_meter_follows_a_compaction(project, server):
    write(project, {"AGENTS.md": "Be brief. " * 50, "big.txt": "some words\n" * 900})
    server.play(call("read_file", path="big.txt"), Reply("Read it.", thinking="Hmm. " * 40))
    async with running(project, server) as user:
        await user.says("What is in the big one?")
        await user.sees("Read it.")
        await user.idle()
        await user.says("/context")
        await user.sees("system prompt", "tools", "instructions", "prompts", "thinking", "%    read big.txt", "free")
        await user.sees("The last request had", "does not say")
        agent = user.app.main.conversation.agent
        before = agent.overview().context_tokens
        await user.says("/compact")
        await user.sees("Compacted")
        await user.idle()
        assert agent.overview().context_tokens < before / 2
        await user.sees(lambda: f"{short_count(agent.overview().context_tokens)}/32k" in user.screen)


async def test_the_bell_rings_at_the_end_of_a_turn_only_in_an_unfocused_terminal(project, server):
    rung = []
    async with running(project, server) as user:
        user.app.bell = lambda: rung.append(True)
        await user.says("Hello")
        await user.sees("Done.")
        await user.idle()
        assert not rung
        user.app.post_message(events.AppBlur())
        await user.sees(lambda: not user.app.app_focus)
        user.app.main.conversation.send("Again")
        await user.sees(lambda: rung)


async def test_a_burst_of_typing_in_the_log_reaches_the_prompt_whole(project, server):
    async with running(project, server) as user:
        for words in ("hello world", "just join in"):
            user.panes.prompt.empty()
            user.app.main.set_focus(user.panes.transcript)
            await user.types(words)
            await user.sees(lambda words=words: user.panes.prompt.text == words)


async def test_a_prompt_that_fails_or_is_stopped_unanswered_is_in_the_box_and_nowhere_else(project, server):
    server.play(Reply(status=400, error="out of order"), Reply(ending="hang"))
    async with running(project, server) as user:
        await user.says("delete the docs")
        await user.sees("out of order", lambda: user.panes.prompt.text == "delete the docs")
        await user.says(" now")
        await user.sees(lambda: len(server.chats) == 2)
        await user.press("escape")
        await user.sees("withdrawn", lambda: user.panes.prompt.text == "delete the docs now")
        await user.idle()
        user.panes.prompt.empty()
        await user.says("What is this?")
        await user.sees("Done.")
    assert "delete the docs" not in str(server.chats[-1])


async def test_the_model_hears_why_a_commit_hook_failed(project, server):
    setup = "git init -q; git config user.name A; git config user.email a@example.com"
    subprocess.run(setup, shell=True, cwd=project, check=True)
    write(project, {".git/hooks/pre-commit": "#!/bin/sh\necho 'a.txt: line too short'; exit 1\n"})
    (project / ".git/hooks/pre-commit").chmod(0o755)
    server.play(call("write_to_file", path="a.txt", content="x\n"))
    async with running(project, server, approve="edits") as user:
        await user.says("Make it")
        await user.sees("Done.")
        await user.idle()
        await user.says("/commit Add a")
        await user.sees("^s commit")
        await user.press("ctrl+s")
        await user.sees("line too short")
        await user.idle()
        await user.says("Mend that")
        await user.sees(lambda: "Mend that" in server.told)
    assert "a.txt: line too short" in str(server.chats[-1])
