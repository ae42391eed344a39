"""Running a program in the workspace, with what it changes there kept for undo, and its output for the model."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Literal

from treadle.event_stream import EventStream
from treadle.events import ActionProposal, CommandProposal, Notice
from treadle.journal.journal import Journal
from treadle.messages import ToolCall
from treadle.project.project import Project
from treadle.sessions.outputs import save_output
from treadle.sessions.session import Session
from treadle.shell.allowlist import cannot_write
from treadle.tools.door import Door
from treadle.tools.result import Result

Author = Literal["model", "user", "user during a turn"]
"""Who asked for a command."""


async def with_undo_warning(
    proposal: CommandProposal | ActionProposal, journal: Journal
) -> CommandProposal | ActionProposal:
    """The proposal as the user is to see it: with a warning, if it is a command that names something beyond undo."""
    if not isinstance(proposal, CommandProposal) or cannot_write(proposal.command):
        return proposal
    warning = await asyncio.to_thread(journal.beyond_undo, proposal.command, proposal.folder)
    return replace(proposal, warning=warning)


async def keep_output(result: Result, door: Door, session: Session) -> Result:
    """Save the whole of an output that was cut, and name the file in the result."""
    if result.run is None or not result.run.uncut:
        return result
    await asyncio.to_thread(door.learn_secrets)
    try:
        text = await asyncio.to_thread(result.run.uncut.text)
        text = await asyncio.to_thread(door.masked, text)
        file = await asyncio.to_thread(save_output, session, text)
    except OSError:
        # The model still has the start and the end, so a full disk need not end the turn.
        return result
    return replace(result, run=replace(result.run, uncut=None), output_file=str(file))


async def run_recorded(
    run: Callable[[], Awaitable[Result]],
    call: ToolCall,
    command: str,
    author: Author,
    project: Project,
    journal: Journal,
    stream: EventStream,
    proposal: CommandProposal | ActionProposal | None = None,
) -> Result:
    """`proposal` is the one that was approved, if there was any."""
    folder = proposal.folder if isinstance(proposal, CommandProposal) else ""
    by_user = author != "model"
    beside = author == "user during a turn"
    # The journal stores the text, so it must hold no secret.
    text = project.door.masked(command)
    async with journal.recording(call.id, text, by_user=by_user, beside=beside, folder=folder) as recording:
        result = await run()
    project.checks.forget()
    if recording.gaps:
        stream.emit(Notice(recording.gaps, "warning"))
    if isinstance(proposal, CommandProposal) and proposal.background:
        stream.emit(Notice(journal.note_background_job(call.id), "warning"))
    return replace(result, changed=tuple(recording.changed))
