import subprocess
import sys

import pytest

from tests.support.commands import CommandUser, has_ended, pid_in, until
from treadle.errors import Refusal
from treadle.shell import jobs


@pytest.fixture
async def user(project, monkeypatch):
    monkeypatch.setattr(jobs, "QUIET_SECONDS", 0.02)
    async with CommandUser(project) as user:
        yield user


def offered(user):
    return [name for name, tool in user.tools.items() if tool.offered()]


async def test_a_job_gives_its_first_output_then_only_what_is_new_and_stops(user, project):
    assert offered(user) == ["execute_command", "read_job", "stop_job"]
    command = "echo $$ > pid; echo first; until [ -e go ]; do sleep 0.01; done; echo second; sleep 600"
    started = await user.run(command, background=True)
    assert started.summary == "job 1 running" and started.text.endswith("\nfirst")
    (project / "go").touch()
    assert (await user.call("read_job", id=1)).text.endswith(".\nsecond")
    assert (await user.call("stop_job", id=1)).summary == "job 1 stopped"
    assert has_ended(await pid_in(project / "pid"))


async def test_a_job_that_fails_at_once_says_so(user):
    result = await user.run("echo port taken; exit 2", background=True)
    assert (result.text, result.status) == ("Job 1 ended: exit 2.\nport taken", "failed")


async def test_a_job_that_ends_in_an_ampersand_lasts_until_treadle_closes(user, project):
    await user.run("sleep 600 >/dev/null 2>&1 & echo $! > pid; echo up", background=True)
    child = await pid_in(project / "pid")
    assert user.jobs.list()[0].running and not has_ended(child)
    await user.jobs.close()
    await until(lambda: has_ended(child))


async def test_a_wrong_id_and_too_many_jobs_are_refused(user, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_JOBS", 1)
    await user.run("echo up; sleep 600", background=True)
    for wrong, advice in ((2, "1"), ("server", "must be of type integer"), (None, "needs the argument 'id'")):
        with pytest.raises(Refusal, match=advice):
            await user.call("read_job", id=wrong)
    with pytest.raises(Refusal, match="stop_job"):
        await user.run("true", background=True)


async def test_a_job_ends_when_treadle_is_killed(project):
    script = """if True:
        import asyncio, pathlib
        from treadle.shell.bash import unconfined
        from treadle.shell.jobs import Jobs

        async def main():
            job = Jobs().start("trap '' TERM; sleep 600 & echo $! > pid", pathlib.Path(), unconfined, False)
            await asyncio.sleep(0)
            print(flush=True)
            await job.read(600)

        asyncio.run(main())
    """
    with subprocess.Popen([sys.executable, "-c", script], cwd=project, stdout=subprocess.PIPE) as treadle:
        treadle.stdout.readline()
        child = await pid_in(project / "pid")
        treadle.kill()
    await until(lambda: has_ended(child))
