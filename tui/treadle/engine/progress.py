"""How far a download or an import has come."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from treadle.engine.machine import amount

_REPORT_SECONDS = 0.1
_SPEED_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Progress:
    step: str
    done: int = 0
    total: int = 0
    """In bytes; 0 for a step whose length is not known."""
    speed: float = 0

    @property
    def figures(self) -> str:
        if not self.total:
            return ""
        parts = [f"{amount(self.done)} of {amount(self.total)}"]
        if self.speed > 0 and self.done < self.total:
            left = (self.total - self.done) / self.speed
            parts += [f"{amount(self.speed)}/s", f"{_duration(left)} left"]
        return ", ".join(parts)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min"


Report = Callable[[Progress], None]


class ProgressMeter:
    """Passes progress on at a rate that a screen can draw, with the speed of the last few seconds."""

    def __init__(self, report: Report | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        self._report = report
        self._clock = clock
        self._last = Progress("")
        self._samples: deque[tuple[float, int]] = deque()
        """The time and the bytes done at each recent report of this step."""

    def __call__(self, step: str, done: int = 0, total: int = 0) -> None:
        now = self._clock()
        if step != self._last.step:
            self._samples.clear()
        else:
            last_time, _ = self._samples[-1]
            has_just_finished = done == total and self._last.done < done
            if now - last_time < _REPORT_SECONDS and not has_just_finished:
                return
        self._samples.append((now, done))
        while len(self._samples) > 2 and now - self._samples[0][0] > _SPEED_SECONDS:
            self._samples.popleft()
        then, before = self._samples[0]
        speed = 0.0
        if now > then:
            speed = (done - before) / (now - then)
        self._last = Progress(step, done, total, speed)
        if self._report:
            self._report(self._last)
