"""Unix sockets in real bubblewrap: a command's own work, and the ones that this test opens outside do not."""

import shlex
import socket
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.commands import CommandUser, until
from tests.support.driver import write
from treadle.changes.changeset import ChangeSet
from treadle.config import Config
from treadle.project.project import Project
from treadle.shell import landlock

PYTHON = shlex.quote(sys.executable)
FORK_SERVER = """
import concurrent.futures, multiprocessing
if __name__ == "__main__":
    multiprocessing.set_start_method("forkserver")
    with concurrent.futures.ProcessPoolExecutor(2) as pool:
        print("sum", sum(pool.map(abs, [-1, -2])))
"""
CONNECT = """
import socket, sys
for name in sys.argv[1:]:
    if socket.socket(socket.AF_UNIX).connect_ex(name.replace("@", "\\0")) == 0:
        print("reached", name)
print("tried")
"""
LISTEN = "import socket, sys, time; s = socket.create_server(sys.argv[1], family=socket.AF_UNIX); print('up'); "


@pytest.fixture(params=["this kernel", "no Landlock"])
def kernel(request, monkeypatch):
    if request.param == "no Landlock":
        monkeypatch.setattr(landlock, "kernel_version", lambda: 0)


def listening(name):
    return socket.create_server(str(name).replace("@", "\0"), family=socket.AF_UNIX)


async def both_outputs(project, command, **settings):
    """What the command prints in the sandbox, and in a trial."""
    async with CommandUser(project, sandboxed=True, **settings) as user:
        result = await user.run(command)
    verdict = await Project(Config(**settings), project).checks.trial(ChangeSet(), command)
    return result.run.output, verdict.output


async def test_a_fork_server_runs(project, kernel):
    write(project, {"pool.py": FORK_SERVER})
    assert await both_outputs(project, f"{PYTHON} pool.py") == ("sum 3", "sum 3")


async def test_tsx_runs(project, kernel, tsx):
    write(project, {"package.json": '{"scripts": {"test": "tsx a.ts"}}', "a.ts": "const n: number = 3; console.log(n)"})
    assert await both_outputs(project, "npm test --silent") == ("3", "3")


@pytest.mark.parametrize("network", [False, True])
async def test_no_socket_from_outside_is_in_reach(project, kernel, network, monkeypatch):
    write(project, {"connect.py": CONNECT, "deep/file": "", "node_modules/file": ""})
    monkeypatch.chdir(project)
    with ExitStack() as stack:
        in_tmp = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        # A folder on PATH is in sight wherever it is.
        in_sight = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        monkeypatch.setenv("PATH", str(in_sight), prepend=":")
        names = ["deep/s", project / "s", project / "node_modules/s", in_tmp / "s", in_sight / "s", f"@{in_tmp}"]
        for name in names:
            stack.enter_context(listening(name))
        command = f"{PYTHON} connect.py {shlex.join(map(str, names))}"
        async with CommandUser(project) as user:
            assert (await user.run(command)).text.count("reached") == len(names)
        for output in await both_outputs(project, command, sandbox_network=network):
            has_no_sockets = network and landlock.kernel_version() < landlock.CLOSES_ABSTRACT_SOCKETS
            assert "reached" not in output and output.endswith("not permitted" if has_no_sockets else "tried")


@pytest.mark.skipif(landlock.kernel_version() < landlock.CLOSES_SOCKET_FILES, reason="needs Linux 7.1")
async def test_a_socket_that_is_opened_outside_later_is_out_of_reach(user, project, monkeypatch):
    write(project, {"connect.py": CONNECT})
    monkeypatch.chdir(project)
    await user.run(f"echo up; until [ -e go ]; do sleep 0.05; done; {PYTHON} connect.py s > said", background=True)
    with listening("s"):
        write(project, {"go": ""})
        assert await until(lambda: (project / "said").exists() and (project / "said").read_text()) == "tried\n"


async def test_a_socket_left_by_the_last_run_can_be_replaced(user, project, kernel):
    for _ in range(2):
        result = await user.run(f"rm -f s && mkdir -p a b && touch a/f && ln -f a/f b && {PYTHON} -c {LISTEN!r} s")
        assert result.text == "Exit code 0.\nup"


async def test_later_commands_reach_a_jobs_socket_in_tmp(user, project, kernel):
    write(project, {"connect.py": CONNECT})
    await user.run(f"{PYTHON} -c {LISTEN + 'time.sleep(600)'!r} /tmp/s", background=True)
    result = await user.run(f"until [ -e /tmp/s ]; do sleep 0.05; done; {PYTHON} connect.py /tmp/s")
    assert "reached /tmp/s" in result.text


async def test_a_command_starts_with_the_usual_signals(user):
    assert (await user.run("yes | head -1")).text == "Exit code 0.\ny"
