"""Running a child process in bounded memory and time.

Each child leads a process group of its own, so that all that it starts can be ended with it. The group is ended when
the child runs out of time, when the caller is cancelled, and, through a `Lifeline`, when treadle itself is killed.
Output is handed on as it arrives. An `Excerpt` keeps only its two ends.
"""

import asyncio
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

# How long a child has to tidy up after SIGTERM, and its output has to end after it exits.
GRACE_SECONDS = 0.5

_KEYS = ("OPENAI_API_KEY", "OLLAMA_API_KEY", "TREADLE_SERVE_KEY")
_END_GROUP = f'kill -TERM "-$1" && sleep {GRACE_SECONDS}; kill -KILL "-$1"'

Sink = Callable[[bytes], None]


class Excerpt:
    """The beginning and the end of a stream of any length, in at most `limit` bytes."""

    def __init__(self, limit: int) -> None:
        # Test runners and compilers put their verdict last, so the end gets the larger share.
        self.head_limit = max(limit, 3) // 3
        self.tail_limit = max(limit, 3) - self.head_limit
        self.head = bytearray()
        self.tail = bytearray()
        self.size = 0

    def add(self, data: bytes) -> None:
        self.size += len(data)
        room = self.head_limit - len(self.head)
        self.head += data[:room]
        self.tail += data[max(room, len(data) - self.tail_limit) :]
        del self.tail[: -self.tail_limit]

    @property
    def left_out(self) -> int:
        return self.size - len(self.head) - len(self.tail)

    def data(self) -> bytes:
        if not self.left_out:
            return bytes(self.head + self.tail)
        gap = f"\n[… {self.left_out:,} bytes left out …]\n".encode()
        return bytes(self.head + gap + self.tail)

    def text(self) -> str:
        return self.data().decode(errors="replace")


def shortened(text: str, limit: int) -> str:
    """`text`, or its two ends in about `limit` characters."""
    if len(text) <= limit:
        return text
    excerpt = Excerpt(limit - 40)
    excerpt.add(text.encode(errors="replace"))
    return excerpt.text()


@dataclass(frozen=True, slots=True)
class Exit:
    """How a child process ended."""

    code: int
    """The exit code. It is negative for a signal."""
    timed_out: bool
    left_behind: bool
    """Something that the child started in the background still held its output, and was ended."""


def child_environment() -> dict[str, str]:
    """treadle's own environment, less the keys to model servers."""
    return {name: value for name, value in os.environ.items() if name not in _KEYS}


def signal_group(leader: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


class Lifeline:
    """A small shell that runs `script` once this process has gone.

    It waits for its input to close, which happens however this process ends, even by kill -9.
    """

    def __init__(self, script: str, *arguments: str) -> None:
        self.shell = subprocess.Popen(
            ["/bin/sh", "-c", f"read line; {script}", "treadle-lifeline", *arguments],
            cwd="/",
            env={"PATH": f"{os.defpath}:/run/current-system/sw/bin"},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def pull(self) -> None:
        """Run the script now, and wait for it."""
        self.shell.communicate()

    def cut(self) -> None:
        """End the shell without running the script."""
        self.shell.kill()
        self.shell.communicate()


async def run_child(
    arguments: Sequence[str],
    folder: Path,
    seconds: float,
    stdout: Sink,
    stderr: Sink | None = None,
    *,
    spare_background: bool = False,
    environment: Mapping[str, str] | None = None,
    descriptors: Sequence[int] = (),
    stdin: IO[bytes] | None = None,
) -> Exit:
    """Run a program with no input and no terminal, then end its whole process group.

    Cancelling ends it too, and so does the death of this process. Without `stderr`, both streams go to `stdout` in the
    order written. `spare_background` lets processes live on that have let go of the output. The child inherits
    `descriptors`. Raises OSError or ValueError if the program cannot start.
    """
    # asyncio's own subprocesses can be cancelled between the start and our learning the group's id.
    child = subprocess.Popen(
        arguments,
        cwd=folder,
        env=child_environment() if environment is None else environment,
        pass_fds=descriptors,
        stdin=stdin or subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE if stderr else subprocess.STDOUT,
        start_new_session=True,
    )
    pipes = []
    if child.stdout:
        pipes.append(_Pipe(child.stdout, stdout))
    if child.stderr and stderr:
        pipes.append(_Pipe(child.stderr, stderr))
    exited = drained = False
    lifeline = None
    try:
        lifeline = Lifeline(_END_GROUP, str(child.pid))
        exited = await until(lambda: child.poll() is not None, seconds)
        if exited:
            drained = await until(lambda: all(pipe.file.closed for pipe in pipes), GRACE_SECONDS)
    finally:
        try:
            if not (drained and spare_background):
                await _end_group(child)
        finally:
            for pipe in pipes:
                pipe.close()
            if lifeline:
                lifeline.cut()
    code = -signal.SIGKILL if child.returncode is None else child.returncode
    return Exit(code, timed_out=not exited, left_behind=exited and not drained)


class _Pipe:
    """Passes what a child writes to a sink, from the event loop, until the child closes its end."""

    def __init__(self, file: IO[bytes], sink: Sink) -> None:
        self.file = file
        self.sink = sink
        self.loop = asyncio.get_running_loop()
        self.loop.add_reader(file, self.read)

    def read(self) -> None:
        data = os.read(self.file.fileno(), 2**16)
        if data:
            self.sink(data)
        else:
            self.close()

    def close(self) -> None:
        if not self.file.closed:
            self.loop.remove_reader(self.file)
            self.file.close()


async def _end_group(child: subprocess.Popen[bytes]) -> None:
    """End the child and all that it started. SIGTERM comes first, so that git and the like can remove lock files."""
    signal_group(child.pid, signal.SIGTERM)
    try:
        await until(lambda: child.poll() is not None and not _has_members(child.pid), GRACE_SECONDS)
    finally:
        signal_group(child.pid, signal.SIGKILL)
    await until(lambda: child.poll() is not None, GRACE_SECONDS)


def _has_members(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    return True


async def until(happened: Callable[[], bool], seconds: float) -> bool:
    """Wait until `happened()` is true, for at most `seconds`. Gives whether it came true."""
    deadline = time.monotonic() + seconds
    pause = 0.001
    while not happened():
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return True
