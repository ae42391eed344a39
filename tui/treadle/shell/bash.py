"""Running one command line under bash, bare or confined, and saying how it ended."""

import os
import re
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from treadle.shell.process import Sink, child_environment, run_child

# An editor that does nothing lets `git merge` keep its message, and makes `git commit` stop for want of one.
_UNATTENDED = {
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "HGEDITOR", "SVN_EDITOR"), "true"),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "SYSTEMD_PAGER", "AWS_PAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "PYTHONUNBUFFERED": "1",
}
# `set -o pipefail` would change what the command does: `git log | head && make` would stop half way.
# These traps only write down the exit codes of each pipe.
_NOTE_PIPES = (
    """trap '{{ _codes="${{PIPESTATUS[*]}}"; [[ $_codes != *[1-9]*" 0" ]] || echo "$_codes" >&{descriptor}; }} """
    """2>/dev/null' DEBUG EXIT"""
)
# In bash 3, which macOS has, a trap sets PIPESTATUS anew. A command that reads that must do without the traps.
_FROM_BASH_4 = "(( BASH_VERSINFO[0] < 4 )) || "
_A_PIPE = re.compile(r"(?<!\|)\|(?!\|)")
_READER_HAD_ENOUGH = 128 + signal.SIGPIPE


@dataclass(frozen=True, slots=True)
class Launch:
    """How to start a program so that it is confined."""

    wrapper: tuple[str, ...]
    """What goes before the program's own arguments."""
    environment: dict[str, str]
    descriptors: tuple[int, ...] = ()


Confine = Callable[[Path], AbstractAsyncContextManager[Launch]]
"""A function that prepares the `Launch` of one command, given the folder that the command starts in."""


@dataclass(frozen=True, slots=True)
class CommandEnd:
    """How a command line ended."""

    code: int
    """The exit code. It is negative for a signal."""
    seconds: float
    timed_out: bool = False
    left_behind: bool = False
    """Something that the command started in the background still held its output, and was ended."""
    pipe_code: int = 0
    """The exit code of a command inside a pipe whose last command succeeded."""

    @property
    def failed(self) -> bool:
        return bool(self.code or self.pipe_code or self.timed_out)

    @property
    def ending(self) -> str:
        if self.timed_out:
            return "timed out"
        if self.code < 0:
            return f"signal {-self.code}"
        if self.code == 0 and self.pipe_code:
            return f"exit {self.pipe_code} in a pipe"
        return f"exit {self.code}"

    @property
    def summary(self) -> str:
        if self.seconds < 1:
            return f"{self.ending}  <1 s"
        return f"{self.ending}  {round(self.seconds)} s"


def unconfined(folder: Path) -> AbstractAsyncContextManager[Launch]:
    return nullcontext(Launch((), child_environment()))


def python_program(name: str) -> list[str]:
    """The command that runs a file of this package as a program, even where the file itself is out of sight."""
    source = Path(__file__).with_name(name).read_text(encoding="utf-8")
    return [os.path.realpath(sys.executable), "-I", "-S", "-c", source]


async def run_bash(
    command: str,
    folder: Path,
    seconds: float,
    sink: Sink,
    confine: Confine = unconfined,
    *,
    first: str = "",
    stdin: IO[bytes] | None = None,
) -> CommandEnd:
    """Run `command` in `folder` for at most `seconds`, and pass its output to `sink`.

    `first` is a script of treadle's own, which the same shell runs before the command.
    Raises OSError or ValueError if the shell cannot start.
    """
    # Models write for bash, whatever the user's own shell is.
    bash = shutil.which("bash")
    async with confine(folder) as launch:
        with ExitStack() as files:
            descriptors = list(launch.descriptors)
            pipe_codes = None
            traps = ""
            if bash and _A_PIPE.search(command):
                pipe_codes = files.enter_context(tempfile.TemporaryFile())
                descriptors.append(pipe_codes.fileno())
                traps = _NOTE_PIPES.format(descriptor=pipe_codes.fileno())
                if "PIPESTATUS" in command:
                    traps = _FROM_BASH_4 + traps
            script = "\n".join(part for part in (traps, first, command) if part)
            began = time.monotonic()
            end = await run_child(
                [*launch.wrapper, bash or "/bin/sh", "-c", "--", script],
                folder,
                seconds,
                sink,
                spare_background=not first,
                environment=launch.environment | _UNATTENDED,
                descriptors=descriptors,
                stdin=stdin,
            )
            elapsed = time.monotonic() - began
            return CommandEnd(end.code, elapsed, end.timed_out, end.left_behind, _first_failure(pipe_codes))


def _first_failure(pipe_codes: IO[bytes] | None) -> int:
    """The first failing exit code that the traps wrote down, or 0."""
    if pipe_codes is None:
        return 0
    pipe_codes.seek(0)
    for digits in re.findall(rb"(\d{1,3})\s", pipe_codes.read(2**16)):
        code = int(digits)
        if code not in (0, _READER_HAD_ENOUGH):
            return code
    return 0
