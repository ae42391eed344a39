"""`/jobs`."""

from typing import TYPE_CHECKING

from treadle.commands.base import Command, User
from treadle.errors import TreadleError

if TYPE_CHECKING:
    from treadle.agent.agent import Agent


async def run(agent: "Agent", argument: str, user: User) -> None:
    jobs = {str(job.id): job for job in agent.jobs.list()}
    match argument.lower().split():
        case ["stop", number] if number in jobs:
            await _stop(agent, jobs[number].id, user)
        case [] if not jobs:
            await user.say("No command has been started in the background.")
        case []:
            labels = {
                number: f"{number} · {job.state} · {job.seconds:.0f} s · {job.command}" for number, job in jobs.items()
            }
            chosen = jobs.get(await user.choose("Jobs in the background", labels))
            if chosen and chosen.running and await user.confirm("Stop this job?", chosen.command):
                await _stop(agent, chosen.id, user)
        case _:
            raise TreadleError("To stop a job, type /jobs stop and the number that /jobs lists.")


async def _stop(agent: "Agent", number: int, user: User) -> None:
    await agent.jobs.stop(number)
    await user.say(f"Stopped job {number}.")


COMMAND = Command("jobs", "list or stop the commands that run in the background", run, hint="[stop ID]")
