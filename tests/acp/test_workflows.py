"""Planning, the check's card and a withdrawn prompt, in an editor."""

import asyncio

import pytest

from tests.support.commands import until
from tests.support.driver import contents
from tests.support.editor import diffs_in
from tests.support.server import Reply, call

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_plan_is_carried_out_in_an_added_folder_and_the_check_has_its_own_card(
    editor, configure, server, project, tmp_path
):
    configure('check_command = "false"')
    (tmp_path / "library").mkdir()
    server.play("Write a.txt.", call("write_to_file", path="../library/a.txt", content="hi\n"))
    await editor.new(project)
    await editor.ask("/add-dir ../library")
    await editor.ask("/plan Make a file")
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "plan"
    editor.answers = ["allow"]
    await editor.ask("/plan go")
    assert contents(tmp_path / "library") == {"a.txt": b"hi\n"}
    written, check = editor.cards
    assert (written["status"], diffs_in(written)) == ("completed", {"a.txt": (None, "hi\n")})
    assert (check["status"], check["title"].lower()) == ("failed", "check false: failed")
    await editor.ask("/context")
    assert "system prompt" in editor.said()


async def test_a_prompt_that_is_cancelled_unanswered_is_said_to_be_withdrawn(editor, server, project):
    server.play(Reply(ending="hang"))
    await editor.new(project)
    asking = asyncio.create_task(editor.ask("Delete the docs"))
    await until(lambda: server.chats)
    await editor.cancel()
    assert (await asking, "withdrawn" in editor.said()) == ("cancelled", True)
    await editor.ask("What is this?")
    assert "Delete the docs" not in str(server.chats[-1])
