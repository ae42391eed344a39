"""A command that is run on an overlay, and whose changes are then reviewed like any edit."""

import asyncio
import tempfile
from pathlib import Path

import pytest

from tests.support.commands import running, until
from tests.support.driver import Driver, contents, treadle, write
from tests.support.server import call
from treadle.events import ChangeProposal, Decision

DRY_RUN = Decision(True, dry_run=True)
LINES = "old\n" + "same\n" * 9 + "old\n"


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))


async def dry_run(project, server, command, *decisions, first=DRY_RUN, **flags):
    server.play(call("execute_command", command=command))
    async with Driver(project, server, whole_sets=True, **flags) as driver:
        driver.decisions = [first, *decisions]
        await driver.ask()
    assert driver.proposals[0].can_dry_run
    assert list(Path(tempfile.gettempdir()).iterdir()) == []
    return driver


@pytest.mark.parametrize("approve", ["reads", "edits"])
async def test_only_what_is_ticked_lands_and_undo_takes_it_back(project, server, approve):
    write(project, {"a.txt": LINES, "b.txt": "old\n"})
    before = contents(project)

    async def tick(proposal):
        assert contents(project) == before
        return Decision(True, files=(Decision(True, hunks=frozenset({0})), Decision(False)))

    command = "sed -i s/old/new/ *.txt; echo replaced"
    driver = await dry_run(project, server, command, tick, approve=approve, check_command="grep -q new a.txt")
    assert contents(project) == {"a.txt": LINES.replace("old", "new", 1).encode(), "b.txt": b"old\n"}
    [result] = driver.results
    assert result.result.startswith("Exit code 0.\nreplaced\n") and result.changed == "M a.txt"
    assert result.result.count("+new") == 1 and "as they were: b.txt" in result.result
    assert result.check.passed
    assert treadle("undo", cwd=project).returncode == 0 and contents(project) == before


async def test_every_kind_of_change_lands_as_the_command_made_it(project, server):
    files = {"gone/a/b": "1", "again/old": "2", "again/kept": "3", "run.sh": "4", "touched": "5", "data": b"\0\1"}
    write(project, files)
    (project / "run.sh").chmod(0o755)
    command = (
        "rm -r gone again; mkdir -p again new/deep __pycache__; printf 3 > again/kept; printf 6 > new/deep/file; "
        "mv run.sh new; touch touched __pycache__/a.pyc; printf '\\2' >> data"
    )
    driver = await dry_run(project, server, command)
    assert driver.results[0].changed == "D again/old, M data, D gone/a/b, A new/deep/file, R new/run.sh"
    expected = {"again/kept": b"3", "new/deep/file": b"6", "new/run.sh": b"4", "touched": b"5", "data": b"\0\1\2"}
    assert contents(project) == expected and not (project / "gone").exists()
    assert (project / "new/run.sh").stat().st_mode & 0o100


async def test_a_rejected_diff_leaves_nothing_and_the_model_hears_why(project, server):
    driver = await dry_run(project, server, "echo a > made; echo said", Decision(False, note="Not that name."))
    told = driver.results[0].result
    assert contents(project) == {} and all(words in told for words in ("said", "Nothing was applied", "Not that name."))


async def test_what_a_review_cannot_apply_is_named_to_both(project, server):
    write(project, {"a": ""})
    driver = await dry_run(project, server, "chmod +x a; ln -s a link; mkdir empty; echo b > b")
    left_out = "the empty folder empty, the link link, the new permissions of a"
    assert left_out in driver.proposals[1].note and left_out in driver.results[0].result


async def test_a_command_that_changes_nothing_runs_once_and_opens_no_review(project, server):
    driver = await dry_run(project, server, "expr 1 + 1")
    assert len(driver.proposals) == 1 and driver.results[0].result.startswith("Exit code 0.\n2\n")
    assert driver.results[0].result.endswith("No file was changed.")


@pytest.mark.parametrize(
    ("command", "cause"), [("echo a >> made; touch ~/made", "to write"), ("echo a >> made; touch {1..1001}", "1,000")]
)
async def test_where_there_is_no_diff_the_command_asks_again(project, server, command, cause):
    driver = await dry_run(project, server, "make", first=Decision(True, text=command, dry_run=True))
    again = driver.proposals[1]
    assert again.command == command and cause in again.reason and not again.can_dry_run
    assert (project / "made").read_text() == "a\n" and "The user changed the command" in driver.results[0].result


async def test_a_save_during_the_run_is_never_shown_as_undone(project, server):
    write(project, {"a": "old\n"})

    async def save():
        await until(lambda: running(f"waiting-{project.parent.name} 600"))
        write(project, {"a": "old\nmine\n"})
        [sleep] = [each for each in running(f"waiting-{project.parent.name} 600") if each.name() == "sleep"]
        sleep.terminate()

    saving = asyncio.create_task(save())
    command = f"sed -i s/old/new/ a; (exec -a waiting-{project.parent.name} sleep $((600))); true"
    driver = await dry_run(project, server, command, Decision(False))
    await saving
    assert not any(isinstance(each, ChangeProposal) for each in driver.proposals)
    assert "a was saved while it ran" in driver.proposals[1].reason and contents(project) == {"a": b"old\nmine\n"}


@pytest.mark.parametrize(
    "check", [". ./.env && cat a", "[ -f .env ] && . ./.env; [ -n \"$DB_NAME\" ] || ! echo 'DB_NAME is not set'"]
)
async def test_a_check_that_needs_a_secret_is_not_blamed_on_the_change(project, server, check):
    write(project, {".env": "DB_NAME=shop\n"})
    verdicts = []

    async def open_it(proposal):
        changes = proposal.decided(Decision(True))
        verdicts.append(await proposal.trial(changes))
        proposal.open_for_trials(verdicts[0].needed_file)
        verdicts.append(await proposal.trial(changes))
        return Decision(True)

    server.play(call("write_to_file", path="a", content="a\n"), call("execute_command", command="grep -r DB_ ."))
    async with Driver(project, server, whole_sets=True, check_command=check) as driver:
        driver.decisions = [open_it]
        await driver.ask()
    assert [(verdict.needs, verdict.passed) for verdict in verdicts] == [(".env", False), ("", True)]
    assert "shop" not in driver.results[1].result
