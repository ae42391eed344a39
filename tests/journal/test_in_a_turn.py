"""What the user sees of undo through the real loop: warnings, questions and their own commands."""

from tests.support.driver import Driver, contents, treadle, write
from tests.support.screen import running
from tests.support.server import call
from treadle.events import Decision, Notice


async def test_the_review_warns_of_what_is_beyond_undo_and_undo_then_asks(project, server):
    write(project, {"web/node_modules/x": "1", "web/a.js": "2"})
    server.play(call("execute_command", command="rm -r node_modules a.js", cwd="web"), "Removed.")
    async with running(project, server) as user:
        await user.says("Clean up")
        await user.sees("Run this command?", "Undo cannot put back what this changes in web/node_modules.")
        await user.reviews("y")
        await user.sees("Removed.")
        await user.idle()
        await user.says("/undo")
        await user.sees("undo the rest?", "Undo cannot put back web/node_modules/.")
        assert contents(project) == {}
        await user.press("y")
        await user.sees("restored web/a.js")
    assert contents(project) == {"web/a.js": b"2"}


def test_a_run_refuses_the_question_and_takes_the_answer_as_an_option(project, server):
    write(project, {"node_modules/x": "1", "a.js": "old\n"})
    server.play(call("execute_command", command="rm -r node_modules; echo new >a.js"))
    run = ("run", "--host", server.url)
    treadle(*run, "--approve", "all", "Clean up", cwd=project)
    refused = treadle(*run, "--continue", "/undo", cwd=project)
    assert (refused.returncode, "a.js" in refused.stderr, contents(project)) == (1, True, {"a.js": b"new\n"})
    assert treadle(*run, "--continue", "/undo --all", cwd=project).returncode == 0
    assert contents(project) == {"a.js": b"old\n"}


async def test_a_background_job_is_said_not_to_be_recorded_then_and_at_the_undo(project, server):
    server.play(call("execute_command", command="touch made", background=True))
    async with Driver(project, server, approve="all") as driver:
        await driver.ask()
        (notice,) = (notice.text for notice in driver.of(Notice) if "background job" in notice.text)
        assert notice in driver.agent.session.log.gaps({driver.agent.session.log.turn})


async def test_a_command_that_the_user_runs_during_a_turn_can_be_undone(project, server):
    write(project, {"notes.txt": "mine\n"})
    server.play(call("write_to_file", path="a.txt", content="1\n"))
    async with Driver(project, server) as driver:

        async def remove_meanwhile(_):
            async for _ in driver.agent.shell("rm notes.txt"):
                pass
            return Decision(True)

        driver.decisions.append(remove_meanwhile)
        await driver.ask("Write it")
        assert driver.agent.history.undo() == "Undid the turn “Write it”: removed a.txt."
        assert driver.agent.history.undo() == "Undid the turn “!rm notes.txt”: restored notes.txt."
    assert contents(project) == {"notes.txt": b"mine\n"}
