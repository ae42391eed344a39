import asyncio
import os
from dataclasses import replace

import pytest

from tests.support.driver import Driver, contents, write
from tests.support.server import ModelServer, Reply, call, model
from treadle import events
from treadle.events import Decision
from treadle.messages import Text


async def test_it_loops_until_the_model_calls_no_more_tools(project, server):
    write(project, {"a.py": "x = 1\n"})
    server.play(call("read_file", path="a.py"), call("replace_in_file", path="a.py", old_text="1", new_text="2"), "Ok.")
    async with Driver(project, server) as driver:
        assert (await driver.ask()).reason == "done"
    assert contents(project) == {"a.py": b"x = 2\n"}
    assert [result.summary for result in driver.results] == ["1 line", "+1 −1"]


async def test_the_step_limit_ends_the_turn(project, server):
    server.otherwise = lambda body: call("read_file", path=f"{len(body['messages'])}.txt")
    async with Driver(project, server, max_steps=4) as driver:
        assert (await driver.ask()).reason == "step_limit"
    assert len(server.chats) == 4


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (call("launch_rocket"), "no tool 'launch_rocket'"),
        (call("read_file"), "needs the argument 'path'"),
        (call("read_file", path="a", start_line={"x": 1}), "start_line"),
        (call("read_file", path="missing.py"), "does not exist"),
        (call("read_file", path="../outside"), "outside the workspace"),
        (call("write_to_file", path="/home/me/app/new.py", content="x"), "inside it, such as new.py."),
        (call("read_file", path="a\0b"), "not a valid path"),
    ],
)
async def test_a_bad_call_comes_back_as_its_result(project, server, reply, told):
    server.play(reply)
    async with Driver(project, server) as driver:
        assert (await driver.ask()).reason == "done"
    assert told in server.told
    assert driver.results[0].status == "failed"


@pytest.mark.parametrize(("own", "sent"), [("top_k 20", 1), ("top_k 20\nrepeat_penalty 1.05", None)])
async def test_repetition_is_penalised_only_if_the_model_sets_that_itself(project, server, own, sent):
    server.models[0]["show"] = {"parameters": own}
    async with Driver(project, server) as driver:
        await driver.ask()
    assert server.chats[0]["options"].get("repeat_penalty") == sent


async def test_a_link_does_not_lead_out_of_the_workspace(project, server, tmp_path):
    write(tmp_path, {"outer/private.txt": "hidden words\n"})
    (project / "door").symlink_to(tmp_path / "outer")
    (project / "note.txt").symlink_to(tmp_path / "outer/private.txt")
    calls = [
        ("read_file", {"path": "note.txt"}),
        ("search_files", {"pattern": "hidden"}),
        ("write_to_file", {"path": "door/new.txt", "content": "x"}),
    ]
    server.play(Reply(calls=calls))
    async with Driver(project, server) as driver:
        driver.decisions = [Decision(False)]
        await driver.ask()
    assert "outside the workspace" in driver.proposals[0].detail
    assert "hidden words" not in str(server.chats)
    assert os.listdir(tmp_path / "outer") == ["private.txt"]  # noqa: PTH208


async def test_reads_run_together_and_a_read_after_a_write_sees_it(project, server):
    write(project, {"a.txt": "a\n", "b.txt": "b\n"})
    reads = [("read_file", {"path": name}) for name in ("a.txt", "b.txt")]
    server.play(
        Reply(calls=[*reads, ("replace_in_file", {"path": "a.txt", "old_text": "a", "new_text": "new"}), reads[0]])
    )
    async with Driver(project, server) as driver:
        await driver.ask()
    order = [type(event).__name__ for event in driver.of(events.CallStarted | events.CallFinished)]
    assert order[:4] == ["CallStarted", "CallStarted", "CallFinished", "CallFinished"]
    assert server.told == "new\n"


@pytest.mark.parametrize("protocol", ["native", "xml"])
async def test_each_request_extends_the_last_with_the_same_options(project, server, protocol):
    write(project, {"a.txt": "a\n"})
    server.play(call("write_to_file", path="b.txt", content="b\n"), call("read_file", path="a.txt"), "One.", "Two.")
    async with Driver(project, server, protocol=protocol) as driver:
        await driver.agent.prepare()
        await driver.agent.warm()
        await driver.ask("First")
        await driver.ask("Second")
    requests = [*server.warmups, *server.chats]
    assert server.warmups[0]["options"].pop("num_predict") == 1
    for earlier, later in zip(requests, requests[1:], strict=False):  # noqa: RUF007
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
        assert later | {"messages": None} == earlier | {"messages": None}
    assert (requests[0]["truncate"], requests[0]["shift"], requests[0]["options"]["num_ctx"] > 0) == (
        False,
        False,
        True,
    )


async def test_the_first_request_is_small_and_the_only_one(project, server):
    import json

    async with Driver(project, server) as driver:
        await driver.ask("Create hello.py that prints hi")
    (request,) = server.chats
    assert len(request["tools"]) == 13
    assert len(json.dumps([request["messages"], request["tools"]], separators=(",", ":"))) <= 3800
    assert not server.warmups


@pytest.mark.parametrize(
    ("described", "expected"),
    [
        (model(), "native"),
        (model(capabilities=["completion"]), "xml"),
        (model("s:1", ["completion"], 2 * 10**9), "plain"),
    ],
)
async def test_auto_picks_the_protocol_by_capability_and_size(project, described, expected):
    with ModelServer(models=[described]) as server:
        async with Driver(project, server) as driver:
            await driver.agent.prepare()
            assert driver.agent.overview().protocol_in_use == expected


async def test_a_cloud_model_is_never_the_default_and_never_warmed(project):
    cloud = model("big:latest", remote_host="https://example.invalid")
    with ModelServer(models=[cloud, model("embed:1", ["embedding"]), model("own:1")]) as server:
        async with Driver(project, server) as driver:
            await driver.ask()
            await driver.agent.client.switch("big")
            await driver.agent.warm()
    assert [chat["model"] for chat in server.chats + server.warmups] == ["own:1"]


async def test_stopping_keeps_the_partial_text_and_hangs_up(project, server):
    server.play(Reply("So far so good.\n", ending="hang", piece=99))
    async with Driver(project, server) as driver:
        async for event in driver.agent.run("Talk"):
            if isinstance(event, Text):
                driver.agent.stop()
        assert event.reason == "stopped"
        last = driver.agent.session.log.messages[-1]
    assert (last.content.strip(), last.partial) == ("So far so good.", True)
    assert await asyncio.to_thread(server.hung_up.wait, 20)


async def test_stopping_during_a_review_gives_every_call_a_result(project, server):
    server.play(Reply(calls=[("write_to_file", {"path": name, "content": "x"}) for name in "ab"]))
    async with Driver(project, server) as driver:

        async def stop(_):
            driver.agent.stop()
            await asyncio.Event().wait()

        driver.decisions = [stop]
        assert (await driver.ask()).reason == "stopped"
        await driver.ask()
    assert [message["role"] for message in server.chats[-1]["messages"]][-4:] == ["tool", "tool", "assistant", "user"]
    assert contents(project) == {}


async def test_the_plan_is_reported(project, server):
    server.play(call("list_files", task_progress="- [x] Look\n- [ ] Leap"))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert driver.of(events.Plan) == [events.Plan((events.Step("Look", True), events.Step("Leap", False)))]


async def test_plan_mode_changes_nothing(project, server):
    calls = [("write_to_file", {"path": "a", "content": "x"}), ("execute_command", {"command": "touch b"})]
    server.play(Reply(calls=calls))
    async with Driver(project, server, approve="all") as driver:
        driver.agent.planning = True
        await driver.ask()
    assert contents(project) == {}
    assert [result.status for result in driver.results] == ["failed", "failed"]


async def test_the_start_has_the_files_the_agents_file_and_what_the_prompt_names(project, server):
    agents = "\ufeffUse tabs.\r\n".encode()
    write(project, {"AGENTS.md": agents, "src/a.py": "a = 1\n", "b.txt": "bee\n", "c.txt": "sea\n", "d.bin": b"\0\1"})
    async with Driver(project, server) as driver:
        await driver.ask("Compare @src/a.py with b.txt and @d.bin")
    system, prompt = (message["content"] for message in server.chats[0]["messages"])
    assert "AGENTS.md:\nUse tabs.\n" in system
    assert "src/a.py" in system
    assert ("a = 1" in prompt, "bee" in prompt, "sea" in prompt) == (True, True, False)
    assert "binary" in driver.of(events.Notice)[0].text


async def test_a_resumed_session_sends_the_same_context(project, server, home):
    from treadle.sessions.store import SessionStore

    server.play(replace(call("write_to_file", path="a.txt", content="a\n"), thinking="Hm."), "Made.")
    async with Driver(project, server) as driver:
        driver.decisions = [Decision(True)]
        await driver.ask("Make it")
    session = SessionStore(home / "sessions").open(driver.agent.session.id)
    async with Driver(project, server, session) as resumed:
        await resumed.ask("And now?")
    before, after = server.chats[1]["messages"], server.chats[2]["messages"]
    assert after[: len(before)] == before
    assert [message["content"] for message in after[len(before) :]] == ["Made.", "And now?"]
    assert after[2]["thinking"] == "Hm."
