"""The main job, by keyboard. UPDATE_SNAPSHOTS=1 rewrites the snapshots."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.driver import contents
from tests.support.screen import running
from tests.support.server import Reply, call, model

SIZES = pytest.mark.parametrize("size", [(120, 40), (80, 24)], ids=str)
PAGE = "<h1>Hello from Cline!</h1>\n<button>Go</button>\n"
HELLO = Path(__file__).parents[1] / "cases" / "hello-c.txt"


async def matches_snapshot(user, name):
    def steady():
        # The first line holds a temporary path, and the end of the last one figures that vary. So do the scrollbars.
        *lines, last = re.sub(" +$", "", re.sub("[▁-▇]", " ", user.screen), flags=re.MULTILINE).split("\n")[1:]
        return "\n".join([*lines, re.sub(r" +[\d.k]+/\d+k.*", "", last)]) + "\n"

    file = Path(__file__).with_name("snapshots") / f"{name}-{user.app.size.width}x{user.app.size.height}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        await user.pilot.pause(1)
        file.write_text(steady())
    await user.sees(lambda: steady() == file.read_text())


@SIZES
async def test_pick_ask_approve_reject_quit_and_carry_on(project, server, size):
    server.models = [model("big:30b"), model("coder:7b"), model("sky:1", remote_host="https://example.invalid")]
    create = Reply("Here is the **page**.", [("write_to_file", {"path": "index.html", "content": PAGE})], "A heading.")
    server.play(create, "Made it.", call("replace_in_file", path="index.html", old_text="Go", new_text="Stop"), "Left.")
    async with running(project, server, size) as user:
        await user.sees("big:30b")
        await user.press("ctrl+o")
        await user.sees("coder:7b")
        await user.says("cdr")
        await user.sees("Using coder:7b")
        await user.says("Make a page")
        await user.sees("y approve")
        await matches_snapshot(user, "review")
        assert contents(project) == {}
        await user.press("y")
        await user.sees("Made it.")
        await user.says("Rename the button")
        await user.reviews("n")
        await user.sees("Left.")
        await user.idle()
        await user.press("ctrl+l")
        await user.sees("Hello from Cline!")
        await matches_snapshot(user, "changes")
        await user.press("ctrl+l")
        await user.press("ctrl+n")
        await user.sees(lambda: "Left." not in user.screen)
        await user.says("Another matter")
        await user.sees("Done.")
        await user.press("ctrl+q")
    assert contents(project) == {"index.html": PAGE.encode()}

    async with running(project, server, size) as user:
        await user.press("ctrl+r")
        await user.sees("Type to search", "Another matter", "Make a page", "› Another matter")
        await user.press("down", "enter")
        await user.sees("rejected")
        await user.says("What did we do?")
        await user.sees("Done.")
    assert server.chats[-1]["model"] == "coder:7b"
    assert "Made it." in str(server.chats[-1])
    assert "Another matter" not in str(server.chats[-1])


@SIZES
async def test_a_tagged_reply_gives_a_program_and_a_plan_and_no_markup(project, server, size):
    server.play(Reply(HELLO.read_text()))
    async with running(project, server, size, protocol="xml") as user:
        await user.says("Write hello.c")
        await user.sees("y approve", "Plan 1/2", "✓ 新建 hello.c", "☐ 编译并运行", "#include <stdio.h>")
        assert "write_to_file" not in user.screen
        await user.press("y")
        await user.sees("Done.")
    assert (project / "hello.c").read_text().startswith("#include <stdio.h>\n")
    if shutil.which("cc"):
        subprocess.run(["cc", "hello.c"], cwd=project, check=True)


async def test_a_file_shows_as_it_is_generated_and_escape_keeps_the_partial_text(project, server):
    server.play(
        Reply("Starting.\n<write_to_file>\n<path>a.py</path>\n<content>\nfirst = 1\nsecond = 2\n", ending="hang")
    )
    async with running(project, server, protocol="xml") as user:
        await user.says("Write it")
        await user.sees("a.py  being written", "1 + first = 1", "Writing a.py")
        await user.press("escape")
        await user.sees("Stopped.", "Starting.", "unfinished", lambda: "being written" not in user.screen)
    assert contents(project) == {}


async def test_when_the_server_fails_the_cause_is_shown_and_the_prompt_is_kept(project, server):
    async with running(project, server, model="nope") as user:
        await user.sees("no model 'nope'")
        await user.says("My long prompt")
        await user.sees(lambda: user.panes.prompt.text == "My long prompt")
        await user.press("ctrl+o")
        await user.sees("tools")
        await user.press("enter")
        await user.sees("Using stage")
        server.play(Reply(status=500, error="out of memory [/x]"))
        await user.press("enter")
        await user.sees("out of memory [/x]", lambda: user.panes.prompt.text == "My long prompt")


async def test_with_a_guided_model_the_status_names_the_window_and_counts_nothing(project, server):
    async with running(project, server, protocol="plain", num_ctx=8192) as user:
        await user.sees("8k window")
        assert "0/8k" not in user.screen
