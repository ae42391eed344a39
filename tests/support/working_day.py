"""A day's work in one session: plan mode and back, a job, a commit, new instructions, a new skill and a summary."""

import subprocess

from tests.support.driver import Driver, write
from tests.support.server import Reply, call

SKILL = "---\ndescription: Writes release notes\n---\nList the changes.\n"


def module(name):
    return "".join(f"def {name}_{number}(value):\n    return value * {number}\n\n\n" for number in range(90))


def git(project, *commands):
    for command in commands:
        subprocess.run(["git", *command.split()], cwd=project, check=True)


async def work_a_day(project, server):
    """Gives the number of requests that were made before the compaction took effect."""
    write(project, {"tax.py": module("tax"), "cart.py": module("cart"), "AGENTS.md": "Use type hints.\n"})
    git(project, "init -q -b main", "config user.name A", "config user.email a@example.com", "add .", "commit -qm a")
    async with Driver(project, server, num_ctx=32768) as driver:
        agent = driver.agent
        agent.planning = True
        server.play(call("read_file", path="tax.py"), call("read_file", path="cart.py"), "I would change tax_7.")
        await driver.ask("Plan a change of the rate. Closes #12.")

        agent.planning = False
        edit = call("replace_in_file", path="tax.py", old_text="value * 7\n", new_text="value * 800\n")
        job = call("execute_command", command="echo serving; exec sleep 60", background=True)
        server.play(edit, job, Reply(error="the runner died"), call("stop_job", id=1), "It is changed.")
        await driver.ask("Carry it out.")

        server.play("Raise the rate")
        plan = await agent.plan_commit()
        await agent.project.commits.commit(plan, await agent.draft_commit(plan))

        write(project, {"AGENTS.md": "Use tabs.\n", ".agents/skills/notes/SKILL.md": SKILL})
        git(project, "switch -qc next")
        server.play(call("read_skill", name="notes"), "The rate is raised.")
        await driver.ask("Write the notes.")

    async with Driver(project, server, agent.sessions.open(agent.session.id), num_ctx=32768) as driver:
        server.play("Nothing more.", "We raised the rate.", "Good night.")
        await driver.ask("Is anything left?")
        assert "Compacted" in str([event async for event in driver.agent.compact()])
        before_compaction = len(server.chats)
        await driver.ask("That is all.")
    return before_compaction
