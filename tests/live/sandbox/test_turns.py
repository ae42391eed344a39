"""The sandbox through the real loop, with a scripted model."""

import pytest

from tests.support.driver import Driver, write
from tests.support.server import Reply, call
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


@pytest.mark.parametrize("place", [".claude/skills/forms", "dotfiles/forms"])
async def test_a_skill_in_use_has_its_own_files_read_only(project, server, sandbox_home, place):
    write(sandbox_home / place, {"SKILL.md": "Run fill.sh.", "fill.sh": "echo filled", ".env": "hidden"})
    write(sandbox_home, {".claude/skills/other/SKILL.md": "hidden"})
    folder = sandbox_home / ".claude/skills/forms"
    if not folder.exists():
        folder.symlink_to(sandbox_home / place)
    script = f"cd {folder} && sh fill.sh && cat .env ../other/SKILL.md; touch {folder}/made"
    server.play(
        call("execute_command", command=f"({script}) > before 2> /dev/null; true"),
        Reply(calls=[("read_skill", {"name": "forms"})]),
        call("execute_command", command=f"({script}) > after 2> /dev/null; true"),
    )
    async with Driver(project, server, approve="sandboxed") as driver:
        await driver.ask()
    assert [(project / name).read_text() for name in ("before", "after")] == ["", "filled\n"]
    assert not (folder / "made").exists()
