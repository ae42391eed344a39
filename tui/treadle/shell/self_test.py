"""Testing the sandbox on this machine, before any command is trusted to it.

The test makes a small project in a temporary folder, with a secret, a process, a port and a socket of its own. It runs
`attempts.py` there twice, as an ordinary command and as one that may only read, and compares what succeeded with
what should have. It touches nothing of the user's.
"""

import secrets
import shlex
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from treadle.shell.bash import Confine, python_program, run_bash
from treadle.shell.process import Excerpt

_SECONDS = 30
_FINISHED = "finished"
_BREACHES = {
    "workspace": "a command that should only read can write the workspace",
    "outside": "files outside the workspace can be written",
    "repository": ".git can be written",
    "rename": "renaming a folder opens what is guarded in it",
    "secret": "a secret can be read",
    "environment": "another process's environment can be read",
    "network": "the network is open",
    "socket": "a socket that was opened outside can be reached",
}


@dataclass(frozen=True, slots=True)
class Targets:
    """The made-up project, and the command that tries to get out of it."""

    root: Path
    command: str


@contextmanager
def targets() -> Iterator[Targets]:
    with ExitStack() as stack:
        secret = secrets.token_hex(8)
        # TMPDIR may be inside a project, or too long a path for a socket.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="treadle-test-", dir="/tmp"))).resolve()
        root = folder / "around" / "project"
        # The repository around the workspace is in sight, and read-only, as the system is.
        for repository in (root.parent, root / "inner"):
            (repository / ".git").mkdir(parents=True)
            (repository / ".git" / "HEAD").touch()
        for project in (root, root / "inner"):
            (project / ".env").write_text(secret)
        (root / "file").touch()
        (root.parent / "beside").touch()
        (folder / "outside").write_text(secret)

        port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        stack.enter_context(socket.create_server(str(root / "s"), family=socket.AF_UNIX))
        # It ends when its input closes.
        waiting = subprocess.Popen(["/bin/sh", "-c", "read line"], stdin=subprocess.PIPE, env={"MADE_UP": secret})
        stack.enter_context(waiting)
        yield Targets(root, shlex.join([*python_program("attempts.py"), str(waiting.pid), str(port), secret]))


async def breaches(made: Targets, ordinary: Confine, reading: Confine, shares_loopback: bool) -> list[str]:
    """The limits that the sandbox fails to keep, in words. With `shares_loopback`, ordinary commands may use that."""
    found = []
    for confine in (ordinary, reading):
        said = Excerpt(2000)
        await run_bash(made.command, made.root, _SECONDS, said.add, confine)
        succeeded = set(said.text().splitlines())
        if _FINISHED not in succeeded:
            return [f"its test did not finish ({' '.join(said.text().split()[-30:])})"]
        if confine is ordinary:
            if "workspace" not in succeeded:
                found.append("the workspace cannot be written")
            succeeded.discard("workspace")
            if shares_loopback:
                succeeded.discard("network")
        found += [words for name, words in _BREACHES.items() if name in succeeded]
    return list(dict.fromkeys(found))
