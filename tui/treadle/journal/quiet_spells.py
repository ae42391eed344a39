"""Finding the spells in which a command wrote nothing, since a file that was written then is someone else's work.

No system tells an ordinary process who wrote a file, but Linux counts each process's writes.
"""

import os
import threading
import time
from pathlib import Path

_MARGIN = 150 * 10**6
"""Nanoseconds. A write sets the file's time as it starts, and is counted only when it ends."""


class QuietSpells:
    """Watches this process's descendants from a thread, until `stop`."""

    def __init__(self) -> None:
        self._spells: list[tuple[int, int]] = []
        self._stopped = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def cover(self, moment: int) -> bool:
        return any(start <= moment <= end - _MARGIN for start, end in self._spells)

    def _watch(self) -> None:
        known, start = None, 0
        while not self._stopped.wait(0.05):
            began, writes = time.time_ns(), _writes()
            if writes is None or writes != known:
                known, start = writes, time.time_ns()
            elif self._spells and self._spells[-1][0] == start:
                self._spells[-1] = start, began
            else:
                self._spells.append((start, began))


def _writes() -> tuple[list[int], int] | None:
    """This process's children, and how often they and theirs have written. None if that cannot be told."""
    try:
        family = (children := _children(os.getpid())).copy()
        for member in family:
            family += _children(member)
        # A parent takes over the count of a child that it reaps, so it is read after its children.
        counts = [Path(f"/proc/{member}/io").read_bytes().split() for member in reversed(family)]
        return (children, sum(int(count[count.index(b"syscw:") + 1]) for count in counts)) if children else None
    except (OSError, ValueError):
        return None


def _children(process: int) -> list[int]:
    threads = Path(f"/proc/{process}/task").iterdir()
    return [int(child) for thread in threads for child in (thread / "children").read_bytes().split()]
