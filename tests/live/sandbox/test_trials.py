"""Changes tried in a real overlay."""

import asyncio
import os
import py_compile
import shlex
import subprocess
import sys

import pytest

from tests.support.commands import running, until
from tests.support.driver import contents, write
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.config import Config
from treadle.project.project import Project

PYTHON = shlex.quote(sys.executable)


@pytest.fixture
def checks(project):
    return Project(Config(check_command=f"{PYTHON} -m pytest -q -p no:asyncio"), project).checks


def change(project, path, text):
    return ChangeSet((FileEdit(path, (project / path).read_bytes(), text.encode()),))


async def test_every_kind_of_change_shows_at_the_same_path_and_none_is_made(checks, project):
    write(project, {"edited": "old", "gone": "x", "run.sh": "#!/bin/sh\necho ran\n"})
    (project / "run.sh").chmod(0o755)
    (project / "link").symlink_to("edited")
    script, before = (project / "run.sh").read_bytes(), contents(project)
    edits = (
        FileEdit("edited", b"old", b"new\n"),
        FileEdit("-new folder/it's é", None, b"made\n"),
        FileEdit("gone", b"x", b"", deleted=True),
        FileEdit("bin/go.sh", script, script, moved_from="run.sh"),
        FileEdit("moved", b"edited", b"edited", moved_from="link", link=True),
    )
    verdict = await checks.trial(ChangeSet(edits), "pwd; cat moved ./-new*/*; bin/go.sh; LC_ALL=C ls; cat; rm -r ./*")
    assert verdict.passed
    assert verdict.output.splitlines() == [str(project), "new", "made", "ran", "-new folder", "bin", "edited", "moved"]
    assert contents(project) == before


async def test_the_verdict_has_the_telling_lines_and_how_it_was_before(checks, project):
    write(
        project, {"tax.py": "RATE = 15\n", "test_tax.py": "import tax\ndef test_rate():\n    assert tax.RATE == 20\n"}
    )
    wrong = await checks.trial(change(project, "tax.py", "RATE = 19\n"))
    assert (wrong.passed, wrong.failed_before) == (False, True)
    assert wrong.lines[0] == "E       assert 19 == 20" and wrong.lines[-1].startswith("1 failed")
    right = await checks.trial(change(project, "tax.py", "RATE = 20\n"))
    assert (right.passed, right.failed_before) == (True, True) and right.lines[0].startswith("1 passed")
    assert set(contents(project)) == {"tax.py", "test_tax.py"}
    write(project, {"tax.py": "RATE = 20\n"})
    assert (await checks.trial(change(project, "tax.py", "RATE = 19\n"))).failed_before is False


async def test_a_verdict_is_kept_until_the_workspace_changes(checks, project):
    write(project, {"a": "1", "b": "1"})
    await asyncio.sleep(0.05)

    async def stamp():
        return (await checks.trial(change(project, "a", "2"), "date +%N")).output

    first = await stamp()
    assert await stamp() == first
    write(project, {"b": "2"})
    assert await stamp() != first


@pytest.mark.parametrize("mode", list(py_compile.PycInvalidationMode))
async def test_stale_bytecode_does_not_decide(checks, project, mode):
    write(project, {"tax.py": "RATE = 15\n"})
    py_compile.compile(project / "tax.py", invalidation_mode=mode)
    verdict = await checks.trial(change(project, "tax.py", "RATE = 20\n"), f"{PYTHON} -c 'import tax; print(tax.RATE)'")
    assert verdict.output == "20"


async def test_a_stale_build_does_not_decide(checks, project):
    write(project, {"a": "old"})
    subprocess.run(["cp", "a", "built"], cwd=project, check=True)
    assert (await checks.trial(change(project, "a", "new"), "[ a -nt built ] && cp a built; cat built")).output == "new"


async def test_a_trial_is_confined_and_leaves_opened_paths_alone(project, sandbox_home):
    write(project, {".env": "secret", ".git/HEAD": ""})
    write(sandbox_home, {"data/a": "shared"})
    checks = Project(Config(sandbox_paths=("~/data",)), project).checks
    verdict = await checks.trial(ChangeSet(), "cat .env ~/data/a; rm ~/data/a; touch .git/made")
    assert "secret" not in verdict.output and "shared" in verdict.output and not verdict.passed
    assert contents(sandbox_home) == {"data/a": b"shared"}
    assert await checks.trial(change(project, ".env", "other"), "true") is None


async def test_an_endless_check_fails_in_time_and_a_cancelled_one_ends(checks, project):
    endless = f"exec -a nap-{os.getpid()} sleep 600"
    assert (await checks.trial(ChangeSet(), endless, seconds=0.2)).lines == ("Timed out after 0.2 s.",)
    trial = asyncio.create_task(checks.trial(ChangeSet(), endless))
    await until(lambda: running(f"nap-{os.getpid()} 600"))
    trial.cancel()
    await until(lambda: not running(f"nap-{os.getpid()}"))
    assert (await checks.trial(ChangeSet(), "true")).passed


async def test_a_failure_inside_a_pipe_fails_the_check(checks):
    assert not (await checks.trial(ChangeSet(), "false | tail")).passed


@pytest.mark.parametrize(("names", "is_there"), [(["pkg/a.py", "pkg/b/c.py"], False), (["pkg/a.py"], True)])
async def test_a_deleted_folder_goes_with_its_last_file(checks, project, names, is_there):
    write(project, {"pkg/a.py": "", "pkg/b/c.py": ""})
    edits = tuple(FileEdit(name, b"", b"", deleted=True, with_folder="pkg") for name in names)
    assert (await checks.trial(ChangeSet(edits), f"{PYTHON} -c 'import pkg'")).passed == is_there
