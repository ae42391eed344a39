"""Commands that go on running in the background, such as servers and watchers."""

import asyncio
import builtins
import math
import time
from pathlib import Path

from treadle.config import Config
from treadle.errors import Refusal, TreadleError
from treadle.shell.bash import CommandEnd, Confine, run_bash
from treadle.shell.guarded import SecretTest
from treadle.shell.output import Printout
from treadle.shell.process import until
from treadle.shell.sandbox import Sandbox

MAX_JOBS = 16
UNREAD_BYTES = 64_000
QUIET_SECONDS = 0.5


class Job:
    """One background command. It starts when it is made."""

    def __init__(self, id: int, command: str, folder: Path, confine: Confine, sandboxed: bool) -> None:
        self.id = id
        self.command = command
        self.sandboxed = sandboxed
        self.outcome: CommandEnd | None = None
        """How the command ended. None while it runs, and if it was stopped or could not start."""
        self._unread = Printout(UNREAD_BYTES)
        self._last_output: float | None = None
        self._began = time.monotonic()
        self._ended: float | None = None
        self._task = asyncio.create_task(self._run(folder, confine))

    @property
    def running(self) -> bool:
        return not self._task.done()

    @property
    def seconds(self) -> float:
        return (self._ended or time.monotonic()) - self._began

    @property
    def state(self) -> str:
        if self.running:
            return "running"
        if self._task.cancelled():
            return "stopped"
        if self.outcome is None:
            return "could not start"
        return self.outcome.ending

    async def read(self, patience: float) -> str:
        """The output since the last reading. Waits up to `patience` seconds for some to come and pause."""

        def has_paused() -> bool:
            return self._last_output is not None and time.monotonic() - self._last_output > QUIET_SECONDS

        await until(lambda: not self.running or has_paused(), patience)
        text = self._unread.text()
        self._unread = Printout(UNREAD_BYTES)
        self._last_output = None
        return text

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _run(self, folder: Path, confine: Confine) -> None:
        try:
            # Models often end a background command with `&` as well. The job lasts as long as what that starts.
            self.outcome = await run_bash(self.command, folder, math.inf, self._take, confine, first="trap wait EXIT")
        except (OSError, ValueError, TreadleError) as error:
            self._take(str(error).encode(errors="replace"))
        finally:
            self._ended = time.monotonic()

    def _take(self, data: bytes) -> None:
        self._unread.add(data)
        self._last_output = time.monotonic()


class Jobs:
    """The jobs of one treadle, and the sandbox that they share with its other commands."""

    def __init__(self) -> None:
        self._jobs: dict[int, Job] = {}
        self._sandboxes: dict[Path, Sandbox] = {}

    def list(self) -> builtins.list[Job]:
        """Every job, oldest first, including those that have ended."""
        return [*self._jobs.values()]

    def get(self, id: int) -> Job:
        if id in self._jobs:
            return self._jobs[id]
        if not self._jobs:
            raise Refusal(f"There is no job {id}. None was started. If the task is done, say so and make no call.")
        known = ", ".join(map(str, self._jobs))
        raise Refusal(f"There is no job {id}. Give one of these: {known}.")

    def start(self, command: str, folder: Path, confine: Confine, sandboxed: bool) -> Job:
        running = [job for job in self._jobs.values() if job.running]
        if len(running) >= MAX_JOBS:
            raise Refusal(f"{MAX_JOBS} jobs are running, which is the limit. Stop one with stop_job first.")
        job = Job(len(self._jobs) + 1, command, folder, confine, sandboxed)
        self._jobs[job.id] = job
        return job

    def sandbox(self, config: Config, root: Path, is_secret: SecretTest) -> Sandbox:
        """The one lasting sandbox of a workspace, for its commands, jobs and trials. `close` closes it."""
        if root not in self._sandboxes:
            self._sandboxes[root] = Sandbox(config, root, is_secret)
        return self._sandboxes[root]

    async def stop(self, id: int) -> None:
        await self.get(id).stop()

    async def close(self) -> None:
        await asyncio.gather(*(job.stop() for job in self._jobs.values()))
        for sandbox in self._sandboxes.values():
            await sandbox.close()
