"""The sandbox's own test, on a real bubblewrap from which one limit is taken away."""

import shutil
import sys

import pytest

from tests.support.commands import programs
from tests.support.driver import Driver
from tests.support.server import call
from treadle.config import Config
from treadle.engine.sandbox import sandbox_finding
from treadle.errors import TreadleError
from treadle.shell.sandbox import require_sandbox

WEAKENED = """
import os, sys
arguments = sys.argv[1:]
{change}
with open({log!r}, "a") as log:
    print("test" if "treadle-test-" in " ".join(arguments[:-1]) else "other", file=log)
os.execv({real!r}, ["bwrap", *arguments])
"""


@pytest.fixture
def weaken(tmp_path, monkeypatch):
    """Puts a bubblewrap on PATH that changes its arguments first. Gives the file in which it notes each run."""
    real = shutil.which("bwrap")
    folder = programs(tmp_path / "weak", "bash", "ls", bwrap=f'exec {sys.executable} -S {tmp_path}/weak.py "$@"')
    monkeypatch.setenv("PATH", str(folder))

    def weaken(change):
        (tmp_path / "weak.py").write_text(WEAKENED.format(change=change, log=str(tmp_path / "log"), real=real))
        return tmp_path / "log"

    return weaken


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ("arguments.remove('--unshare-net')", "the network is open"),
        ("arguments = ['--bind-try' if a == '--ro-bind-try' else a for a in arguments]", "outside the workspace can"),
        ("arguments = ['--bind-try' if a == '--ro-bind-try' else a for a in arguments]", "renaming a folder opens"),
        ("arguments = [a + '-not' if a.endswith('project/.env') else a for a in arguments]", "a secret can be read"),
    ],
)
async def test_a_sandbox_with_a_hole_is_not_used(project, server, weaken, change, finding):
    weaken(change)
    verdict, found = await sandbox_finding(Config())
    assert verdict == "fail" and finding in found
    with pytest.raises(TreadleError, match=finding):
        await require_sandbox(Config(), project)
    server.play(call("execute_command", command="ls"))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert [proposal.command for proposal in driver.proposals] == ["ls"]


async def test_a_pass_is_remembered_until_doctor_sees_a_failure(project, weaken):
    log = weaken("")
    for _ in range(2):
        await require_sandbox(Config(), project)
        assert log.read_text().count("test") == 2
    weaken("arguments.remove('--unshare-net')")
    assert (await sandbox_finding(Config()))[0] == "fail"
    with pytest.raises(TreadleError, match="the network is open"):
        await require_sandbox(Config(), project)
