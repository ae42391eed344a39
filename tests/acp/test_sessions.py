import asyncio
import json
import signal
import socket
import subprocess
import sys

import pytest
from acp import RequestError

from tests.support.commands import has_ended, pid_in, until
from tests.support.driver import Driver, contents, treadle, write
from tests.support.editor import check, running_editor
from tests.support.server import Reply, call

on_shared_loop = pytest.mark.asyncio(loop_scope="session")


@on_shared_loop
async def test_work_goes_from_the_app_to_the_editor_and_back_but_is_never_open_in_both(editor, server, project):
    creating = {"path": "a.txt", "content": "hi\n", "task_progress": "- [x] Write"}
    server.play(Reply("Writing.", [("write_to_file", creating)], "Easy."), "Written.")
    async with Driver(project, server) as app:
        await app.ask("Make a file.")
        session = app.agent.overview().session
        with pytest.raises(RequestError, match=r"open in another treadle window\. Close it there"):
            await editor.load(project, session)
    [listed] = (await editor.agent.list_sessions(cwd=str(project))).sessions
    assert (listed.session_id, listed.title, listed.cwd) == (session, "Make a file.", str(project))

    await editor.load(project, session)
    assert [editor.said(f"{kind}_chunk") for kind in ("user_message", "agent_thought")] == ["Make a file.", "Easy."]
    assert (editor.said(), [card["status"] for card in editor.cards]) == ("Writing.Written.", ["completed"])
    assert editor.updates("plan")[0]["entries"][0]["content"] == "Write"
    await editor.ask("/undo")
    await editor.ask("From the editor.")
    assert contents(project) == {} and "Written." in str(server.chats[-1])

    await editor.agent.close_session(session_id=session)
    async with Driver(project, server, app.agent.sessions.open(session)) as app:
        assert [prompt for _, prompt in app.agent.history.prompts()] == ["Make a file.", "From the editor."]
    editor.forget()
    await editor.agent.resume_session(session_id=session, cwd=str(project))
    editor.sessions.append(session)
    assert editor.said("user_message_chunk") == ""


@on_shared_loop
async def test_sessions_in_two_folders_work_at_once_and_stop_apart(editor, server, project, tmp_path):
    write(tmp_path, {"other/b.txt": ""})
    slow, quick = await editor.new(project), await editor.new(tmp_path / "other", "edits")
    server.play(Reply("Thinking it over", ending="hang"), call("write_to_file", path="a.txt", content="hi\n"))
    waiting = asyncio.create_task(editor.ask("Take your time.", session=slow))
    await until(lambda: "over" in editor.said(session=slow))
    assert await editor.ask("Make it.", session=quick) == "end_turn"
    with pytest.raises(RequestError, match="Wait for it, or cancel it"):
        await editor.ask("Hurry.", session=slow)
    await editor.agent.cancel(session_id=slow)
    assert await editor.ask("Never mind.", session=slow) == "end_turn"
    assert await waiting == "cancelled"
    assert (editor.said(session=slow), editor.said(session=quick)) == ("Thinking it overDone.", "Done.")
    assert (contents(project), sorted(contents(tmp_path / "other"))) == ({}, ["a.txt", "b.txt"])
    assert {slow, quick} <= {each.session_id for each in (await editor.agent.list_sessions()).sessions}


@on_shared_loop
async def test_a_session_that_cannot_start_says_why_and_a_fix_needs_no_restart(editor, server, project, configure):
    async def refused(fix, folder=project):
        with pytest.raises(RequestError, match=fix):
            await editor.new(folder)

    await refused("full path of a folder", "project")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        configure(host=f"http://127.0.0.1:{unused.getsockname()[1]}")
        await refused(str(unused.getsockname()[1]))
    configure("modle = 1")
    await refused("config.toml.*modle")
    configure()
    models, server.models = server.models, []
    await refused("treadle setup")
    server.models = models
    with pytest.raises(RequestError, match="no session 'zzz'"):
        await editor.load(project, "zzz")
    with pytest.raises(RequestError, match="load it first"):
        await editor.ask("Hello.", session="zzz")
    await editor.new(project)
    assert await editor.ask("Hello.") == "end_turn"


@on_shared_loop
@pytest.mark.parametrize("leaving", ["closes", "terminates"])
async def test_when_the_editor_goes_the_turn_stops_jobs_end_and_the_session_is_whole(
    editor, environment, server, project, leaving
):
    job = call("execute_command", command="echo $$ > job; echo up; exec sleep 600", background=True)
    server.play(job, call("execute_command", command="echo $$ > command; exec sleep 600"))
    async with running_editor(environment, "--approve", "all") as first:
        session = await first.new(project)
        turn = asyncio.create_task(first.ask("Serve it."))
        processes = [await pid_in(project / name) for name in ("job", "command")]
        if leaving == "terminates":
            first.process.send_signal(signal.SIGTERM)
            assert await turn == "cancelled"
    await asyncio.gather(turn, return_exceptions=True)
    assert first.process.returncode == 0 and all(map(has_ended, processes))
    await editor.load(project, session)
    assert [card["status"] for card in editor.cards] == ["completed", "failed"]
    assert await editor.ask("Go on.") == "end_turn"


def test_each_malformed_message_is_answered_and_stdout_holds_only_the_protocol():
    def request(number, method, params):
        return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})

    lines = ["{not json", "[1]", "", '{"id": 1}', request(2, "session/fly", {}), request(3, "session/new", {"cwd": 5})]
    lines += [request(4, "session/prompt", []), '{"method": "session/cancel"}', "x" * (64 * 2**20 + 9)]
    done = treadle("acp", stdin="\n".join([*lines, request(5, "initialize", {"protocolVersion": 99})]))
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    for answer in answers:
        check(answer, "initialize")
    assert (done.returncode, done.stderr) == (0, "")
    assert [each["error"]["code"] for each in answers if each["id"] is None] == [-32700, -32600, -32600]
    by_id = {each["id"]: each for each in answers}
    assert [by_id[number]["error"]["code"] for number in (1, 2, 3, 4)] == [-32600, -32601, -32602, -32602]
    assert "cwd: Input should be a valid string" in by_id[3]["error"]["message"]
    assert by_id[5]["result"]["protocolVersion"] == 1


def test_no_other_command_imports_the_sdk_and_without_it_the_fix_is_named():
    program = """
import sys
sys.modules["acp"] = None
from treadle import cli, headless
for name in cli.COMMANDS:
    cli.parser_for(name)
sys.exit(cli.main(["acp"]))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "") and "pip install '.[acp]'" in done.stderr


@on_shared_loop
async def test_a_session_is_deleted_by_its_whole_id_even_while_it_is_open(editor, project):
    async def listed():
        return [each.session_id for each in (await editor.agent.list_sessions(cwd=str(project))).sessions]

    assert editor.about.agent_capabilities.session_capabilities.delete is not None
    session = await editor.new(project)
    await editor.ask("Hello.")
    await editor.agent.delete_session(session_id=session[:-1])
    assert await listed() == [session]
    for _ in range(2):
        await editor.agent.delete_session(session_id=session)
        assert await listed() == []


@on_shared_loop
async def test_an_editor_with_a_terminal_is_offered_the_setup(editor, environment, server, project):
    assert editor.about.auth_methods == []
    models, server.models = server.models, []
    async with running_editor(environment, auth={"terminal": True}) as able:
        [method] = able.about.auth_methods
        with pytest.raises(RequestError, match="no local chat models") as refusal:
            await able.new(project)
    assert (method.type, refusal.value.code) == ("terminal", RequestError.auth_required().code)
    server.models = models
    setup = await asyncio.to_thread(treadle, "acp", *method.args, cwd=project)
    plain = await asyncio.to_thread(treadle, "setup", cwd=project)
    assert setup.stdout and (setup.returncode, setup.stdout) == (plain.returncode, plain.stdout)


@on_shared_loop
async def test_the_model_edits_in_the_editors_further_folders_while_they_are_listed(editor, server, project, tmp_path):
    library = tmp_path / "library"
    library.mkdir()
    assert editor.about.agent_capabilities.session_capabilities.additional_directories is not None
    with pytest.raises(RequestError, match="full path of a folder"):
        await editor.new(project, additional_directories=["library"])
    session = await editor.new(project, additional_directories=[str(library)])
    server.play(call("write_to_file", path=str(library / "a.txt"), content="hi\n"))
    editor.answers = ["allow"]
    await editor.ask("Make it.")
    assert contents(library) == {"a.txt": b"hi\n"}

    await editor.load(project, session)
    server.play(call("write_to_file", path=str(library / "b.txt"), content="hi\n"))
    await editor.ask("And another.")
    assert "outside the workspace" in server.told and list(contents(library)) == ["a.txt"]
