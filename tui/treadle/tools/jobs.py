"""`read_job` and `stop_job`, for commands that were started in the background."""

from msgspec import Struct

from treadle.config import Config
from treadle.printable import without_key
from treadle.shell.jobs import Job, Jobs
from treadle.shell.process import shortened
from treadle.tools.base import Caption, Scope, Tool
from treadle.tools.result import CommandRun, Result
from treadle.tools.typed import typed_tool

PATIENCE_SECONDS = 3.0
_ROOM_FOR_NOTES = 250


class JobArguments(Struct):
    id: int


def job_tools(config: Config, jobs: Jobs) -> list[Tool]:
    async def read(arguments: JobArguments, scope: Scope) -> Result:
        return await job_report(jobs.get(arguments.id), config, scope)

    async def stop(arguments: JobArguments, scope: Scope) -> Result:
        job = jobs.get(arguments.id)
        await job.stop()
        return await job_report(job, config, scope)

    read_job = typed_tool(
        "read_job",
        "Read a job's new output.",
        JobArguments,
        read,
        kind="read",
        caption=Caption("read job", "id"),
    )
    stop_job = typed_tool(
        "stop_job",
        "Stop a job.",
        JobArguments,
        stop,
        kind="control",
        caption=Caption("stop job", "id"),
    )
    return [read_job, stop_job]


async def job_report(job: Job, config: Config, scope: Scope) -> Result:
    """How the job is doing, with what it has written since the last report."""
    output = without_key(await job.read(PATIENCE_SECONDS), config.api_key)
    output = shortened(output, scope.budget - _ROOM_FOR_NOTES)
    if output:
        scope.output(f"{output}\n")
    state = f"ended: {job.state}"
    if job.running:
        state = "is running. Use read_job for more output and stop_job to end it"
    started = job.state != "could not start"
    failed = job.outcome.failed if job.outcome else not started
    return Result(
        f"Job {job.id} {state}.\n{output or '(no new output)'}",
        f"job {job.id} {job.state}",
        "failed" if failed else "ok",
        run=CommandRun(job.command, output, started),
    )
