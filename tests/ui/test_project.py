"""The app in a project: the first screen, the shell, git, and taking changes back."""

import subprocess

from tests.support.driver import write
from tests.support.screen import running
from tests.support.server import Reply, call


def git(project, *words):
    return subprocess.check_output(["git", *words], cwd=project, text=True)


def writes(**files):
    return Reply(calls=[("write_to_file", {"path": f"{name}.txt", "content": text}) for name, text in files.items()])


async def test_the_first_screen_teaches_and_the_projects_own_commands_work(project, server, home):
    files = {"AGENTS.md": "Be brief.\n", ".claude/commands/greet.md": "Say hello to $ARGUMENTS.\n"}
    write(project, files | {"go.mod": "module shop\n", "shop_test.go": "package shop\n"})
    async with running(project, server, (80, 24)) as user:
        await user.types("/gre")
        await user.sees("Model         stage:latest", "Instructions  AGENTS.md", "!git status", "/check offers go test")
        assert ("Changes" in user.screen, user.panes.prompt.text) == (False, "/gre")
        await user.sees("▌ /greet")
        await user.press("tab")
        await user.says("Ada")
        await user.sees("Done.", lambda: "Instructions" not in user.screen)
        assert "Say hello to Ada." in server.told
        await user.idle()
        await user.says("/init")
        await user.sees(lambda: len(server.chats) == 2)
        assert "AGENTS.md" in server.told
        await user.idle()
        await user.says("/check")
        await user.sees("Check command")
        await user.press("enter")
        await user.sees("Changes are checked with `go test")
        await user.says("/export ~nosuchuser/x")
        await user.sees("✗ ", "nosuchuser")
    assert "go test" in (home / "config.toml").read_text()


async def test_commands_show_how_they_ended_and_jobs_can_be_stopped(project, server):
    server.play(call("execute_command", command="echo serving; exec sleep 100", background=True))
    async with running(project, server, size=(120, 50), approve="all") as user:
        await user.says("!seq 81 120; echo x > made.txt; exit 3")
        await user.sees("✗ run", "exit 3", "│ … 11 earlier lines", "│ 92", "│ 120", "A made.txt")
        await user.idle()
        assert ("│ 91" in user.screen, server.chats) == (False, [])
        error = user.panes.transcript.palette["error"]
        rows = (row for block in user.panes.transcript.blocks for row in block.rows or ())
        assert [part.style for row in rows for part in row.segments if part.text.startswith("  exit 3")] == [error]
        await user.says("Start it")
        await user.sees("Done.", "1 job")
        assert "119" in str(server.chats[0])
        await user.says("/jobs")
        await user.sees("1 · running")
        await user.press("enter")
        await user.sees("Stop this job?")
        await user.press("y")
        await user.sees("Stopped job 1.", lambda: "1 job" not in user.screen)


async def test_diff_undo_redo_rewind_and_commit(project, server):
    git(project, "init", "-q", "-b", "trunk")
    git(project, "config", "user.name", "Ada")
    git(project, "config", "user.email", "ada@example.invalid")
    write(project, {"staged.md": "Mine.\n", ".git/hooks/commit-msg": '#!/bin/sh\nprintf "\\n\\nHooked" >> "$1"\n'})
    (project / ".git/hooks/commit-msg").chmod(0o755)
    git(project, "add", "staged.md")
    server.play(writes(a="alpha\n", b="beta\n"), "Made two.", writes(c="gamma\n"), "Made one.", "Add the letters")
    async with running(project, server, approve="edits") as user:
        await user.sees("(trunk)")
        for prompt, reply in (("First", "Made two."), ("Second", "Made one.")):
            await user.says(prompt)
            await user.sees(reply)
            await user.idle()
        assert "gamma" not in user.screen
        await user.says("/diff")
        await user.sees("Last turn", "gamma")
        await user.press("escape")
        await user.sees(lambda: "gamma" not in user.screen)
        await user.types("/undo\n/undo\n")
        await user.sees(lambda: not list(project.glob("*.txt")))
        await user.types("/redo\n/redo\n")
        await user.sees((project / "c.txt").exists)
        await user.idle()
        await user.says("/rewind")
        await user.sees("Rewind to just before")
        await user.press("enter")
        await user.sees("A rewind would do this", "c.txt")
        assert (project / "c.txt").exists()
        await user.press("enter")
        await user.sees(lambda: user.panes.prompt.text == "Second" and "Made one." not in user.screen)
        await user.idle()
        await user.press("ctrl+c")
        await user.says("/commit")
        await user.sees("Add the letters", "^s commit")
        await user.types(" A and B")
        await user.press("ctrl+s")
        await user.sees(lambda: "^s commit" not in user.screen)
        await user.idle()
    committed = git(project, "show", "--name-only", "--format=%B")
    assert " ".join(committed.split()) == "Add the letters A and B Hooked a.txt b.txt"
    assert git(project, "status", "--short") == "A  staged.md\n"
    assert not (project / "c.txt").exists()


async def test_a_malformed_call_is_shown_and_compact_passes_its_words_on(project, server):
    server.play("Words. " * 300, Reply("<read_file>\n<oops>\n", ending="stop"), "Sorry.", "Fine.", "A summary.")
    async with running(project, server, protocol="xml") as user:
        for prompt, reply in (("One", "Words."), ("Two", "Sorry."), ("Three", "Fine.")):
            await user.says(prompt)
            await user.sees(reply)
            await user.idle()
        await user.sees("What was sent:", "    <read_file>")
        assert "<oops>" in server.chats[2]["messages"][-1]["content"]
        await user.says("/compact keep the oven")
        await user.sees(lambda: "keep the oven" in server.told)


async def test_commit_shows_its_diff_and_names_the_users_lines_in_it_beforehand(project, server):
    git(project, "init", "-q")
    git(project, "config", "user.name", "Ada")
    git(project, "config", "user.email", "ada@example.invalid")
    rest = "".join(f"line {number}\n" for number in range(40))
    write(project, {"a.txt": f"x = 1\n{rest}"})
    git(project, "add", "a.txt")
    git(project, "commit", "-qm", "Start")
    server.play(call("replace_in_file", path="a.txt", search="x = 1", replace="x = 2"), "Set.")
    async with running(project, server, approve="edits") as user:
        await user.says("Set x")
        await user.sees("Set.")
        await user.idle()
        write(project, {"a.txt": f"x = 2  # adjusted\n{rest}unfinished\n"})
        await user.says("/commit Set x to 2")
        await user.sees("To be committed", "x = 2  # adjusted", "your own work is mixed", "^s commit")
        assert "unfinished" not in user.screen
        await user.press("tab")
        await user.press("y")
        await user.press("tab")
        await user.types(", at last")
        await user.press("ctrl+s")
        await user.sees("Committed 1 file")
    assert git(project, "log", "-1", "--format=%s") == "Set x to 2, at last\n"
    assert git(project, "show", "HEAD:a.txt") == f"x = 2  # adjusted\n{rest}"


async def test_a_projects_command_with_a_built_in_name_is_listed_under_another(project, server):
    write(project, {".claude/commands/commit.md": "Commit our way."})
    async with running(project, server) as user:
        await user.types("/project:c")
        await user.sees("▌ /project:commit")
        await user.press("tab")
        await user.says("now")
        await user.sees("Done.")
        assert "Commit our way.\n\nnow" in server.told
