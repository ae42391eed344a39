"""The sandbox through the real loop, with a scripted model."""

from tests.support.driver import Driver, write
from tests.support.server import call
from tests.tools.test_results import MODEL, summary_after
from treadle.events import Decision


async def test_sandboxed_commands_run_unasked_and_only_leaving_asks(project, server, sandbox_home):
    server.play(call("execute_command", command="touch made"), call("execute_command", command="touch ~/made"))
    async with Driver(project, server, approve="sandboxed") as driver:
        driver.decisions = [Decision(False)]
        await driver.ask()
    assert [proposal.command for proposal in driver.proposals] == ["touch ~/made"] and driver.proposals[0].reason
    assert (project / "made").exists() and not (sandbox_home / "made").exists()


async def test_one_answer_confines_this_command_and_the_later_ones(project, server):
    write(project, {".env": "secret"})
    server.play(*(call("execute_command", command=f"cat .env; touch {name}") for name in "ab"))
    async with Driver(project, server) as driver:
        driver.decisions = [Decision(True, sandboxed=True)]
        await driver.ask()
    assert len(driver.proposals) == 1 and ["denied" in each.result for each in driver.results] == [True, True]


async def test_the_check_of_an_unasked_edit_is_confined(project, server, sandbox_home):
    server.play(call("write_to_file", path="check.sh", content="touch ran ~/made\n"))
    async with Driver(project, server, approve="sandboxed", check_command="sh check.sh") as driver:
        await driver.ask()
    assert (project / "ran").exists() and not (sandbox_home / "made").exists()


async def test_a_note_on_leaving_the_sandbox_is_kept(project, server):
    server.play(call("execute_command", command="echo 'Read-only file system'; false"), "It failed.")
    async with Driver(project, server, model=MODEL, approve="sandboxed") as driver:
        driver.decisions = [Decision(False, note="Stay inside.")]
        await driver.ask("First wish")
        assert "outside the sandbox" in driver.proposals[0].reason
        assert "2. Stay inside." in await summary_after(driver, server)
