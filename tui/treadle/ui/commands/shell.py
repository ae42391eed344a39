"""Commands about running things: what goes unasked, the check, and background jobs."""

import asyncio

from treadle.errors import TreadleError
from treadle.ui.commands.asking import one_of, pick
from treadle.ui.conversation import Conversation
from treadle.ui.screens.dialogs import Ask, Confirm

_LEVELS = {
    "none": "Every edit and command waits for you again.",
    "edits": "Edits go through unasked. /approve takes that back.",
    "sandboxed": "Edits go through, and commands run unasked inside the sandbox. /approve takes that back.",
}


async def approve(conversation: Conversation, level: str) -> None:
    agent = conversation.agent
    level = one_of(level, list(_LEVELS)) if level else "edits" if agent.overview().approve == "none" else "none"
    await agent.set_approve(level)
    conversation.say(_LEVELS[level])
    conversation.describe()


async def check(conversation: Conversation, command: str) -> None:
    checks = conversation.agent.checks
    if not command:
        explanation = (
            "It tests each change before you approve it, and is kept for this project. Leave it empty for none."
        )
        offer = checks.command or conversation.suggested_check
        answer = await conversation.ask(Ask("Check command", offer, explanation))
        if answer is None:
            return
        command = answer
    await asyncio.to_thread(checks.accept, command)
    conversation.say(f"Changes are checked with `{command}`." if command else "Changes are not checked.")
    conversation.describe()


async def jobs(conversation: Conversation, _: str) -> None:
    known = {str(job.id): job for job in conversation.agent.jobs.list()}
    if not known:
        raise TreadleError("No command has been started in the background.")
    labels = {key: f"{key} · {job.state} · {job.seconds:.0f} s · {job.command}" for key, job in known.items()}
    job = known.get(await pick(conversation, "Jobs: choose one to stop it", labels))
    if job and job.running and await conversation.ask(Confirm("Stop this job?", job.command)):
        await conversation.agent.jobs.stop(job.id)
        conversation.say(f"Stopped job {job.id}.")
    conversation.describe()
