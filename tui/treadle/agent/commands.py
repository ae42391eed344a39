"""Running a program in the workspace, with what it changes there kept for undo."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Literal

from treadle.event_stream import EventStream
from treadle.events import ActionProposal, CommandProposal, Notice
from treadle.journal.journal import Journal
from treadle.messages import ToolCall
from treadle.project.project import Project
from treadle.shell.allowlist import cannot_write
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
