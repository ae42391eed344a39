"""The model knows what treadle knows."""

import platform

import pytest

from tests.support.driver import Driver, write
from tests.support.server import Reply, call
from treadle import events

BROKEN = "echo 'error: the total is wrong'; exit 1"


def edit(old, new, path="a.txt"):
    return ("replace_in_file", {"path": path, "old_text": old, "new_text": new})


async def test_the_system_the_branch_and_the_check_are_in_the_first_request(project, server):
    write(project, {".git/HEAD": "ref: refs/heads/rates\n", "Cargo.toml": ""})
    async with Driver(project, server) as driver:
        await driver.ask()
        driver.agent.checks.accept("make check")
        await driver.ask()
    system = server.chats[0]["messages"][0]["content"]
    assert all(fact in system for fact in ("bash", platform.system().replace("Darwin", "macOS"), "rates", "cargo test"))
    assert "`make check`" in server.told


async def test_a_session_that_goes_on_in_another_folder_is_told_of_it(project, server, tmp_path):
    write(project, {"first.txt": ""})
    write(tmp_path / "other", {"second.txt": ""})
    async with Driver(project, server) as driver:
        await driver.ask()
    session = driver.agent.sessions.open(driver.agent.session.id)
    async with Driver(tmp_path / "other", server, session) as driver:
        await driver.ask()
    assert "another folder" in server.told
    assert "second.txt" in server.told


async def test_a_stopped_prompt_without_an_answer_is_withdrawn_for_good(project, server):
    server.play("Hello.", Reply(thinking="Let me see.", ending="hang"))
    async with Driver(project, server) as driver:
        await driver.ask("Say hello")
        seen = []
        async for event in driver.agent.run("delete the docs folder"):
            seen.append(event)
            if isinstance(event, events.Thinking):
                driver.agent.stop()
    assert events.Withdrawn("delete the docs folder") in seen
    async with Driver(project, server, driver.agent.sessions.open(driver.agent.session.id)) as driver:
        await driver.ask("what does this project do?")
    assert "docs folder" not in str(server.chats[-1])
    assert "Say hello" in str(server.chats[-1])


async def test_a_stopped_prompt_that_was_answered_in_part_stays(project, server):
    server.play(Reply("The docs are", ending="hang"))
    async with Driver(project, server) as driver:
        async for event in driver.agent.run("describe the docs"):
            if isinstance(event, events.Text):
                driver.agent.stop()
            assert not isinstance(event, events.Withdrawn)
        await driver.ask("go on")
    assert "describe the docs" in str(server.chats[-1])


async def test_a_check_that_passes_is_reported(project, server):
    server.play(call("write_to_file", path="a.txt", content="x\n"))
    async with Driver(project, server, check_command="true") as driver:
        await driver.ask()
    assert "`true` passes" in server.told


async def test_a_model_that_stops_with_the_check_failing_is_asked_once(project, server):
    server.play(call("write_to_file", path="a.txt", content="x\n"), "Done.", "It cannot be mended.")
    async with Driver(project, server, check_command=BROKEN) as driver:
        assert (await driver.ask()).reason == "done"
    assert len(server.chats) == 3
    assert "still fails" in server.told


@pytest.mark.parametrize("protocol", ["native", "xml"])
async def test_a_plan_with_open_steps_is_asked_about_and_can_be_finished(project, server, protocol):
    server.play(
        call("list_files", task_progress="- [x] look\n- [ ] report"),
        "Done.",
        call("update_plan", task_progress="- [x] look\n- [x] report"),
    )
    async with Driver(project, server, protocol=protocol) as driver:
        await driver.ask()
        assert [step.done for step in driver.agent.plan().steps] == [True, True]
    assert len(server.chats) == 4
    assert '1 open step, first "report"' in server.chats[2]["messages"][-1]["content"]


async def test_the_checklist_is_in_one_schema(project, server):
    async with Driver(project, server) as driver:
        await driver.ask()
    assert str(server.chats[0]).count("task_progress") == 1


async def test_a_model_that_stops_after_a_rejection_is_left_alone(project, server):
    server.play(call("write_to_file", path="a.txt", content="x\n", task_progress="- [ ] write"), "What would you like?")
    async with Driver(project, server) as driver:
        driver.decisions = [events.Decision(False)]
        await driver.ask()
    assert len(server.chats) == 2


async def test_one_failed_edit_among_several_gets_one_true_account(project, server):
    write(project, {"a.txt": "one\ntwin\ntwin\nfour\n"})
    server.play(Reply(calls=[edit("one", "1"), edit("twin", "2"), edit("four", "4")]))
    async with Driver(project, server, whole_sets=True) as driver:
        await driver.ask()
    assert (project / "a.txt").read_text() == "1\ntwin\ntwin\n4\n"
    assert [result.status for result in driver.results] == ["ok", "failed", "ok"]
    assert "This edit of a.txt was not made" in driver.results[1].result
    assert "other changes to a.txt are in" in driver.results[1].result
    assert driver.proposals[0].note == "Incomplete: 1 edit of a.txt failed, and its others are shown."


async def test_what_treadle_learns_between_turns_reaches_the_model(project, server):
    async with Driver(project, server) as driver:
        await driver.ask()
        driver.agent.tell_model("The hook said: line too long")
        await driver.ask("Mend that")
    assert "line too long" in server.told
