"""Commands that only read run unasked, through the real loop and real bubblewrap."""

import pytest

from tests.live.sandbox.test_limits import git
from tests.support.driver import Driver, contents, write
from tests.support.server import call
from treadle.events import Decision

SECRET = "SOME_VALUE=planted"


@pytest.fixture(autouse=True)
def repository(project):
    write(project, {"a.py": "one\n", ".npmrc": "fund=false\n", ".gitignore": ".env\n", ".env": SECRET})
    for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Begin"], ["switch", "-c", "work"]):
        git(project, *arguments)
    write(project, {"a.py": "one\ntwo\n"})


async def turn(project, server, *commands, planning=False, decisions=(), **flags):
    """The commands that asked, and what the model was told of each."""
    server.play(*(call("execute_command", command=command) for command in commands))
    async with Driver(project, server, **flags) as driver:
        driver.agent.planning = planning
        driver.decisions = list(decisions)
        await driver.ask()
    return [proposal.command for proposal in driver.proposals], [each.result for each in driver.results]


@pytest.mark.parametrize("settings", [{}, {"approve": "edits"}, {"planning": True}])
async def test_reads_run_unasked_and_give_true_answers(project, server, settings):
    commands = ["git status -s", "git diff $(git merge-base main HEAD)", "find . -name '*.py' | xargs wc -l"]
    asked, (status, diff, lines) = await turn(project, server, *commands, **settings)
    assert asked == []
    assert status == "Exit code 0.\n M a.py" and diff.endswith("\n one\n+two") and lines.endswith("2 ./a.py")


@pytest.mark.parametrize("planning", [False, True])
async def test_none_asks_about_everything(project, server, planning):
    asked, [result] = await turn(project, server, "ls", approve="none", planning=planning)
    assert asked == ["ls"] and "a.py" in result


async def test_in_plan_mode_even_an_approved_command_cannot_write(project, server):
    decisions = [Decision(True, text="touch made")]
    await turn(project, server, "ls", approve="none", planning=True, decisions=decisions)
    assert not (project / "made").exists()


async def test_what_may_write_asks_and_has_not_run(project, server):
    commands = ["sed -i s/one/1/ a.py", "rm a.py", "make test", "git branch new", "uniq a.py copy"]
    before = contents(project)
    asked, _ = await turn(project, server, *commands, decisions=[Decision(False)] * len(commands))
    assert asked == commands and contents(project) == before


async def test_a_write_that_looked_like_a_read_asks_and_then_happens_once(project, server):
    asked, [result] = await turn(project, server, "sed -n '1w copy' a.py")
    assert len(asked) == 1 and result.startswith("Exit code 0.") and (project / "copy").read_text() == "one\n"


async def test_a_read_of_what_is_hidden_asks(project, server, sandbox_home):
    write(sandbox_home, {"notes": "text"})
    write(project.parent, {"other/file": "text"})
    commands = ["cat .env", "ls ~", 'cat "$HOME/notes" 2>/dev/null', "grep -r text ../other", "cat ~/n*"]
    asked, _ = await turn(project, server, *commands, decisions=[Decision(False)] * len(commands))
    assert asked == commands


async def test_a_search_passes_over_secrets_and_says_so(project, server):
    asked, [result] = await turn(project, server, "grep -r -e planted -e two .")
    assert asked == [] and "a.py:two" in result and "=planted" not in result and "likely secrets: .env" in result
