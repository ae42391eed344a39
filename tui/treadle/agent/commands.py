"""Running a program in the workspace, with what it changes there kept for undo."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Literal

from treadle.event_stream import EventStream
from treadle.events import Notice
from treadle.journal.journal import Journal
from treadle.messages import ToolCall
from treadle.project.project import Project
from treadle.tools.result import Result

Author = Literal["model", "user", "user during a turn"]
"""Who asked for a command."""


async def run_recorded(
    run: Callable[[], Awaitable[Result]],
    call: ToolCall,
    command: str,
    author: Author,
    project: Project,
    journal: Journal,
    stream: EventStream,
) -> Result:
    by_user = author != "model"
    beside = author == "user during a turn"
    async with journal.recording(call.id, command=command, by_user=by_user, beside=beside) as recording:
        result = await run()
    project.checks.forget()
    if recording.gaps:
        stream.emit(Notice(recording.gaps, "warning"))
    return replace(result, changed=tuple(recording.changed))
