"""Running a job, such as a turn or a compaction, while its events stream to a front end.

The job is a task of its own and puts its events in a queue. So reads that run at the same time, and a command that
prints, can all report, and a front end that is slow to draw never holds the model up.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Coroutine
from typing import Any

from treadle.errors import TreadleError
from treadle.events import Event, Finished

logger = logging.getLogger(__name__)


class EventStream:
    def __init__(self) -> None:
        self.failure: BaseException | None = None
        """The error that ended the job, if one did."""
        self._events: asyncio.Queue[Event] = asyncio.Queue()
        self._job: asyncio.Task[Finished] | None = None

    def emit(self, event: Event) -> None:
        self._events.put_nowait(event)

    async def until_shown(self) -> None:
        """Return once the front end has taken every event so far."""
        await self._events.join()

    async def run(self, work: Coroutine[Any, Any, Finished]) -> AsyncGenerator[Event]:
        """Yield what `work` emits. `Finished` is always the last event, and closing the generator stops the work."""
        self._job = asyncio.create_task(work)
        self._job.add_done_callback(lambda job: self.emit(self._ending(job)))
        event = None
        try:
            while not isinstance(event, Finished):
                event = await self._events.get()
                yield event
                self._events.task_done()
        finally:
            await self.close()

    def stop(self) -> None:
        if self._job and not self._job.cancelling():
            self._job.cancel()

    async def close(self) -> None:
        self.stop()
        if self._job:
            await asyncio.wait((self._job,))

    def _ending(self, job: asyncio.Task[Finished]) -> Finished:
        if job.cancelled():
            return Finished("stopped", "Stopped.")
        error = job.exception()
        if error is None:
            return job.result()
        self.failure = error
        logger.error("the turn failed", exc_info=error)
        if isinstance(error, TreadleError):
            return Finished("error", str(error))
        return Finished("error", f"treadle hit a bug: {error!r}. Run with --debug to report it.")
