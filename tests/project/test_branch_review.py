"""`/review`, on real repositories."""

import subprocess

import pytest

from tests.support.driver import Driver, treadle, write
from tests.support.server import call
from treadle import events

TOKEN = "ghp_" + "a1B2" * 9


def git(folder, *arguments):
    subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder, files):
    write(folder, files)
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "work")


@pytest.fixture(autouse=True)
def repository(project, user):
    git(project, "init")
    commit(project, {"src/cart.py": "total = 1\n", "readme.md": "A shop\n"})


async def review(project, server, ref="", **flags):
    async with Driver(project, server, **flags) as driver:
        driver.events = [event async for event in driver.agent.critique(ref)]
    return driver


def said(driver):
    return "\n".join([*(notice.text for notice in driver.of(events.Notice)), driver.events[-1].message])


@pytest.mark.parametrize(
    ("stand_on", "ref"), [("work", "main"), ("work", ""), ("main", "work"), ("main", "main...work")]
)
async def test_a_branch_is_compared_with_its_merge_base(project, server, stand_on, ref):
    git(project, "switch", "-c", "work")
    commit(project, {"src/cart.py": "total = 2\n"})
    git(project, "switch", "main")
    commit(project, {"later.py": "on_main = True\n"})
    git(project, "switch", stand_on)
    await review(project, server, ref)
    assert "-total = 1\n+total = 2" in server.told
    assert "on_main" not in server.told


async def test_source_comes_first_and_what_is_left_out_is_named(project, server):
    write(project, {"readme.md": "A store\n", "src/new.py": f"key = '{TOKEN}'\n", "go.sum": "one v2\n"})
    write(project, {"package-lock.json": "locked\n" * 900, ".env": "PASSWORD=correct-horse-9\n", "a.png": b"\0\1"})
    driver = await review(project, server)
    told = server.told
    assert told.index("src/new.py:") < told.index("+A store") < told.index("+one v2")
    assert not any(text in str(server.chats) for text in (TOKEN, "correct-horse", "+locked"))
    for name in (".env (may hold secrets)", "a.png (binary)", "package-lock.json (generated)"):
        assert name in told
        assert name in said(driver)


@pytest.mark.parametrize("protocol", ["native", "xml", "plain"])
async def test_every_line_of_a_diff_larger_than_the_window_is_read(project, server, protocol):
    files = {f"src/{name}.py": "".join(f"{name}_{n} = {n}\n" for n in range(700)) for name in ("one", "two", "six")}
    write(project, files)
    driver = await review(project, server, protocol=protocol, num_ctx=4096)
    assert (driver.events[-1].reason, server.overflows) == ("done", 0)
    assert len(driver.of(events.Started)) > 5
    read = set("\n".join(chat["messages"][-1]["content"] for chat in server.chats).split("\n"))
    assert {f"+{line}" for text in files.values() for line in text.splitlines()} <= read


async def test_a_review_changes_nothing_and_the_next_turn_extends_it(project, server):
    write(project, {"src/cart.py": "total = 2\n"})
    server.play(call("write_to_file", path="fix.py", content="x = 1\n"), "Line 1 is wrong.")
    async with Driver(project, server, approve="edits") as driver:
        [event async for event in driver.agent.critique()]
        assert not (project / "fix.py").exists()
        await driver.ask("Mend that")
    earlier, later = (chat["messages"] for chat in server.chats[-2:])
    assert later[: len(earlier)] == earlier
    assert later[-1]["content"] == "Mend that"


@pytest.mark.parametrize(
    ("ref", "cause"), [("", "nothing to review"), ("nope", "no branch"), ("--output=x", "no branch")]
)
async def test_a_review_that_cannot_be_made_says_why(project, server, ref, cause):
    assert cause in said(await review(project, server, ref))
    assert not server.chats


def test_it_runs_from_a_shell_in_a_subfolder_and_the_projects_own_command_stays_in_reach(project, server):
    write(project, {"readme.md": "A store\n"})
    server.play("It reads well.")
    done = treadle("run", "--host", server.url, "/review", cwd=project / "src")
    assert (done.returncode, done.stdout) == (0, "It reads well.\n")
    assert "../readme.md:" in server.told
    write(project, {".claude/commands/review.md": "Look for typos."})
    treadle("run", "--host", server.url, "/project:review", cwd=project)
    assert server.told == "Look for typos."


@pytest.mark.parametrize(("stand_on", "ref"), [("work", ""), ("main", "work")])
async def test_the_model_reads_the_subjects_of_the_branchs_own_commits(project, server, stand_on, ref):
    git(project, "switch", "-c", "work")
    for number, message in enumerate(["Round the total\n\nA body.", f"Use {TOKEN}"], 2):
        write(project, {"src/cart.py": f"total = {number}\n"})
        git(project, "commit", "-am", message)
    git(project, "switch", stand_on)
    await review(project, server, ref)
    assert "newest first:\n- Use " in server.told
    assert "\n- Round the total\n\nsrc/cart.py:" in server.told
    assert TOKEN not in server.told
