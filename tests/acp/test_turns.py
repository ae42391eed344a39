import asyncio
import subprocess
import sys

import pytest
from acp import RequestError, schema

from tests.support import old_mcp_server
from tests.support.commands import until
from tests.support.driver import contents, write
from tests.support.editor import diffs_in, words_in
from tests.support.guided import CALC, FIXED, Respondent, block
from tests.support.server import MODEL, Reply, call, model

pytestmark = pytest.mark.asyncio(loop_scope="session")

CREATE = call("write_to_file", path="a.txt", content="hi\n")


def edit(path, old, new):
    return "replace_in_file", {"path": path, "old_text": old, "new_text": new}


async def test_a_turn_streams_its_text_thinking_plan_calls_and_usage(editor, server, project):
    write(project, {"a.txt": b"one\ncaf\xe9\n"})
    reading = {"path": "a.txt", "start_line": 2, "task_progress": "- [x] Look\n- [ ] Fix\n- [ ] Test"}
    server.play(Reply("Let me look at it.", [("read_file", reading), ("read_file", {"path": "no"})], "Hmm, which?"))
    await editor.new(project)
    assert await editor.ask("What is in it?") == "end_turn"
    nudge = '> The plan has 2 open steps, first "Fix". Asking the model to go on.'
    assert editor.said() == f"Let me look at it.Done.\n\n{nudge}\n\nDone."
    assert editor.said("agent_thought_chunk") == "Hmm, which?"
    assert len(editor.updates("agent_message_chunk")) > 2
    assert [step["status"] for step in editor.updates("plan")[0]["entries"]] == ["completed", "in_progress", "pending"]
    found, missing = editor.cards
    assert (found["kind"], found["status"], missing["status"]) == ("read", "completed", "failed")
    assert found["locations"] == [{"path": str(project / "a.txt"), "line": 2}]
    assert "caf\ufffd" in words_in(found)
    assert 0 < editor.updates("usage_update")[-1]["used"] < editor.updates("usage_update")[-1]["size"]
    assert editor.updates("session_info_update")[0]["title"] == "What is in it?"


async def test_a_change_set_is_one_request_and_can_be_shown_undone_and_committed(editor, server, project):
    before = {"a.txt": b"one\r\ntwo\r\n", "old.txt": b"old\n", "__gone__.txt": b"x\n"}
    write(project, before)
    for words in ("init -q --template=", "config user.name A", "config user.email a@b.c", "add .", "commit -qm Start"):
        subprocess.run(["git", *words.split()], cwd=project, check=True)
    calls = [edit("a.txt", "two", "2"), ("write_to_file", {"path": "b.txt", "content": "b\n"})]
    calls += [("move_file", {"path": "old.txt", "new_path": "new.txt"}), ("delete_file", {"path": "__gone__.txt"})]
    server.play(Reply(calls=calls))
    await editor.new(project)
    editor.answers = ["allow", "reject", "allow"]
    await editor.ask("Tidy up.")
    [question] = editor.questions
    expected = {"a.txt": ("one\r\ntwo\r\n", "one\r\n2\r\n"), "b.txt": (None, "b\n"), "new.txt": ("old\n", "old\n")}
    assert diffs_in(question["toolCall"]) == expected | {"__gone__.txt": ("x\n", "")}
    assert words_in(question["toolCall"]) == "Moves old.txt to new.txt.\nDeletes \\_\\_gone\\_\\_.txt."
    assert [card["kind"] for card in editor.cards] == ["edit", "edit", "move", "delete"]
    assert {card["status"] for card in editor.cards} == {"completed"}
    assert diffs_in(editor.cards[0]) == {"a.txt": expected["a.txt"]}
    assert (project / "a.txt").read_bytes() == b"one\r\n2\r\n"

    await editor.ask("/diff")
    assert diffs_in(editor.cards[0])["b.txt"] == (None, "b\n")
    await editor.ask("/undo")
    assert {name: data for name, data in contents(project).items() if ".git/" not in name} == before
    await editor.ask("/redo")
    for outcome in ("Start", "Tidy up"):
        await editor.ask("/commit Tidy up")
        assert subprocess.check_output(["git", "log", "-1", "--format=%s"], cwd=project, text=True).strip() == outcome


async def test_whatever_is_not_a_yes_is_a_refusal(editor, server, project):
    async def fail():
        raise RequestError.internal_error()

    await editor.new(project)
    for answer in ("reject", None, fail, "no such option"):
        editor.answers = [answer]
        server.play(CREATE)
        assert await editor.ask("Make it.") == "end_turn"
        assert (editor.cards[0]["status"], diffs_in(editor.cards[0])) == ("failed", {"a.txt": (None, "hi\n")})
        assert "rejected" in server.told and contents(project) == {}


async def test_cancelling_withdraws_the_request_and_the_session_goes_on(editor, server, project):
    async def cancel_and_never_answer():
        await editor.cancel()
        await asyncio.Event().wait()

    await editor.new(project)
    editor.answers = [cancel_and_never_answer, "allow"]
    server.play(CREATE, CREATE)
    assert await editor.ask("Make it.") == "cancelled"
    assert (editor.cards[0]["status"], len(editor.params("$/cancel_request")), contents(project)) == ("failed", 1, {})
    await editor.cancel()
    assert await editor.ask("Now make it.") == "end_turn"
    assert contents(project) == {"a.txt": b"hi\n"}


async def test_a_save_during_the_request_brings_a_rebased_one(editor, server, project):
    async def save():
        write(project, {"a.txt": "mine\n2\n3\n4\n5\n"})
        await asyncio.Event().wait()

    write(project, {"a.txt": "1\n2\n3\n4\n5\n"})
    server.play(Reply(calls=[edit("a.txt", "5", "five")]))
    await editor.new(project)
    editor.answers = [save, "allow"]
    await editor.ask("Spell it out.")
    assert diffs_in(editor.questions[1]["toolCall"])["a.txt"][1] == "mine\n2\n3\n4\nfive\n"
    assert contents(project) == {"a.txt": b"mine\n2\n3\n4\nfive\n"}


async def test_allowing_always_lasts_for_that_session_only(editor, server, project, shared_home):
    settings = (shared_home / "config.toml").read_text()
    server.play(CREATE, call("execute_command", command="touch b"), Reply(calls=[edit("a.txt", "hi", "ho")]))
    server.play(call("execute_command", command="touch b"), call("execute_command", command="echo a; echo b"))
    await editor.new(project)
    editor.answers = ["always", "always", "allow"]
    await editor.ask("Go.")
    kinds = [[option["kind"] for option in question["options"]] for question in editor.questions]
    assert kinds == [["allow_once", "allow_always", "reject_once"]] * 2 + [["allow_once", "reject_once"]]
    assert [update["currentModeId"] for update in editor.updates("current_mode_update")] == ["edits"]
    assert diffs_in(editor.cards[2]) == {"a.txt": ("hi\n", "ho\n")}
    assert editor.cards[-1]["kind"] == "execute" and "a\nb" in words_in(editor.cards[-1])

    await editor.new(project)
    server.play(call("execute_command", command="touch b"), Reply(calls=[edit("a.txt", "ho", "hu")]))
    await editor.ask("Again.")
    assert len(editor.questions) == 2 and (shared_home / "config.toml").read_text() == settings


async def test_modes_and_models_are_chosen_in_the_editor(editor, server, project):
    server.models.append(model("other:latest", ("completion", "tools", "thinking")))
    session = await editor.new(project, "plan")
    assert [mode.id for mode in editor.opened.modes.available_modes] == ["ask", "reads", "edits", "sandboxed", "plan"]
    assert [option.value for option in editor.opened.config_options[1].options] == ["other:latest", MODEL]
    server.play(CREATE)
    await editor.ask("Make it.")
    assert (editor.questions, contents(project)) == ([], {})

    for option, value in (("mode", "edits"), ("model", "other:latest"), ("think", "off")):
        now = await editor.agent.set_config_option(session_id=session, config_id=option, value=value)
    assert [option.current_value for option in now.config_options] == ["edits", "other:latest", "off"]
    server.play(CREATE)
    await editor.ask("Make it.")
    assert (editor.questions, contents(project)) == ([], {"a.txt": b"hi\n"})
    assert (server.chats[-1]["model"], server.chats[-1]["think"]) == ("other:latest", False)
    await editor.ask(f"/model {MODEL}")
    assert editor.updates("config_option_update")[0]["configOptions"][1]["currentValue"] == MODEL
    for option, value, fix in (("mode", "all", "Choose one of: ask"), ("model", "nope", "nope"), ("x", "y", "mode")):
        with pytest.raises(RequestError, match=fix):
            await editor.agent.set_config_option(session_id=session, config_id=option, value=value)


async def test_commands_of_treadle_the_project_and_the_shell(editor, server, project):
    write(project, {".agents/commands/greet.md": "Say hello to $ARGUMENTS."})
    await editor.new(project)
    await until(lambda: editor.updates("available_commands_update"))
    offered = {each["name"] for each in editor.updates("available_commands_update")[0]["availableCommands"]}
    assert offered >= {"undo", "compact", "init", "greet"}
    await editor.ask("/greet Ada")
    assert server.told == "Say hello to Ada."
    await editor.ask("!echo mine")
    assert editor.questions == [] and "mine" in words_in(editor.cards[0])
    answers = {
        "/theme": "needs treadle's own screen",
        "/nope": "no command /nope",
        "/export": "Exported",
        "/undo": "undo",
        "/jobs": "No command",
        "/jobs stop 4": "To stop",
    }
    for command, answer in (answers | {"/check true": "with `true`", "/check off": "not checked"}).items():
        assert await editor.ask(command) == "end_turn"
        assert answer in editor.said()
    assert len(server.chats) == 1
    assert await editor.ask("/compact") == "end_turn" and editor.said()


async def test_the_editors_mcp_servers_give_tools_that_ask(editor, server, project):
    stdio = schema.McpServerStdio(name="old", command=sys.executable, args=[old_mcp_server.__file__], env=[])
    await editor.new(project, mcp_servers=[stdio, schema.SseMcpServer(name="older", url=server.url, headers=[])])
    server.play(call("old__echo", v="marco"))
    editor.answers = ["allow"]
    await editor.ask("Echo it.")
    assert editor.questions[0]["toolCall"]["title"] == "Call echo on MCP server old"
    assert "marco" in server.told and "older is left out" in editor.said()
    server.play(call("old__echo", v="one"), call("old__echo", v="two"))
    editor.answers = ["always"]
    await editor.ask("Twice more.")
    assert len(editor.questions) == 1 and "two" in server.told


async def test_a_guided_models_draft_becomes_the_card_that_asks(editor, server, project, configure):
    configure('protocol = "plain"')
    write(project, {"calc.py": CALC})
    server.otherwise = respondent = Respondent()
    respondent.says(block(FIXED))
    await editor.new(project)
    editor.answers = ["allow"]
    assert await editor.ask("Fix add in calc.py") == "end_turn"
    assert [(card["status"], diffs_in(card)) for card in editor.cards] == [("completed", {"calc.py": (CALC, FIXED)})]


async def test_a_turn_that_ends_early_says_why(editor, server, project, configure):
    configure("max_steps = 1")
    await editor.new(project)
    server.play(call("list_files", path="."), Reply(status=400, error="out of order"))
    assert await editor.ask("Look.") == "max_turn_requests" and "--max-steps" in editor.said()
    with pytest.raises(RequestError, match="out of order"):
        await editor.ask("Look.")
