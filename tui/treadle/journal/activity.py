"""Watching a command's processes, to tell whether the command can have written a file.

No system tells an ordinary process who wrote a file. Linux does tell which files a process holds open, and how many
bytes it has written to files, which leaves out what it prints. So the processes are sampled while the command runs.
A file that changed in a quiet spell, when they wrote to no file, may well be the user's, and undo asks about it.
"""

import os
import stat
import threading
import time
from contextlib import suppress
from pathlib import Path

from treadle.workspace.stamps import CHANGED, INODE, SECOND, WRITTEN, Stamp, clock_tick

_SAMPLE_SECONDS = 0.05
_SAMPLES_FOR_ONE_LOOK_AT_FILES = 4
_CHILDRENS_MINOR_FAULTS = 8
_LAG = SECOND * 15 // 100
"""A write sets its file's time as it starts, and is counted only when it ends. This is the time allowed for that."""
_BLIND_EDGE = SECOND
"""Where processes cannot be watched, what is written this near to a command's start or end is the command's."""


class _Spells:
    """The periods in which a sampled value stayed the same."""

    def __init__(self) -> None:
        self._ends: dict[int, int] = {}
        """By start."""
        self._value: object = None
        self._start = 0

    def add(self, value: object, began: int, ended: int) -> None:
        """Add a sample that was taken between two times. None is a sample that failed."""
        if value is None or value != self._value:
            self._value = value
            self._start = ended
        else:
            self._ends[self._start] = began

    def cover(self, moment: int) -> bool:
        """Whether one period holds all the time in which a write may have been counted, given its file's time."""
        latest = moment + max(_LAG, clock_tick(moment))
        return any(start <= moment and latest <= end for start, end in list(self._ends.items()))


class Activity:
    """Watches, from a thread, the processes that this one starts between now and `stop`."""

    def __init__(self) -> None:
        self.began = time.time_ns()
        self._ended = self.began
        self._stopped = threading.Event()
        self._without_writes = _Spells()
        self._without_new_processes = _Spells()
        self._open_inodes: set[int] = set()
        self._can_watch = can_watch()
        if self._can_watch:
            # Background jobs and servers that are running already are no part of the command.
            self._older = set(_children(os.getpid()))
            threading.Thread(target=self._watch, daemon=True).start()

    def stop(self) -> None:
        self._ended = time.time_ns()
        self._stopped.set()

    def is_quiet_at(self, moment: int) -> bool:
        """Whether the command was not seen to write any file at that time."""
        if not self._can_watch:
            return self.began + _BLIND_EDGE < moment < self._ended - _BLIND_EDGE
        return self._without_writes.cover(moment)

    def accounts_for(self, stamp: Stamp, is_named: bool) -> bool:
        """Whether the command was seen at work when the file changed. `is_named` says that its text names the file."""
        if stamp[INODE] in self._open_inodes or not self.is_quiet_at(stamp[CHANGED]):
            return True
        # A program may write a file, and only later give it its name or its mode.
        if self.began <= stamp[WRITTEN] <= stamp[CHANGED] and not self.is_quiet_at(stamp[WRITTEN]):
            return True
        # Some writes are not counted, such as those of `truncate`. The program that makes them is seen to start.
        return is_named and not self._without_new_processes.cover(stamp[CHANGED])

    def _watch(self) -> None:
        samples = 0
        while not self._stopped.wait(_SAMPLE_SECONDS):
            began = time.time_ns()
            family = self._family()
            written = _bytes_written(family)
            processes = [(process, _reaped_faults(process)) for process in family]
            ended = time.time_ns()
            self._without_writes.add(written, began, ended)
            self._without_new_processes.add(processes, began, ended)
            if samples % _SAMPLES_FOR_ONE_LOOK_AT_FILES == 0:
                for process in family:
                    self._open_inodes |= _open_for_writing(process)
            samples += 1

    def _family(self) -> list[int]:
        """The command's processes, each before its children."""
        family = [child for child in _children(os.getpid()) if child not in self._older]
        for member in family:
            family += _children(member)
        return family


def can_watch() -> bool:
    own = Path(f"/proc/self/task/{os.getpid()}")
    return (own / "children").exists() and (own / "io").exists()


def _children(process: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):
        for thread in Path(f"/proc/{process}/task").iterdir():
            with suppress(OSError):
                children += map(int, (thread / "children").read_bytes().split())
    return children


def _bytes_written(family: list[int]) -> int | None:
    """To files, by those processes and by the children that they have outlived. None if that cannot be told."""
    if not family:
        return None
    total = 0
    try:
        # A parent takes over the count of a child that it reaps, so it is read after its children.
        for process in reversed(family):
            words = Path(f"/proc/{process}/io").read_bytes().split()
            total += int(words[words.index(b"write_bytes:") + 1])
    except (OSError, ValueError):
        return None
    return total


def _reaped_faults(process: int) -> bytes:
    """A count that grows whenever a child of the process ends, even one too brief to be seen in a sample."""
    try:
        fields_after_name = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
        return fields_after_name[_CHILDRENS_MINOR_FAULTS]
    except (OSError, IndexError):
        return b""


def _open_for_writing(process: int) -> set[int]:
    """The inodes of the files that the process can write through a descriptor."""
    inodes = set()
    with suppress(OSError):
        for descriptor in list(os.scandir(f"/proc/{process}/fd")):
            with suppress(OSError):
                is_writable = descriptor.stat(follow_symlinks=False).st_mode & stat.S_IWUSR
                if is_writable and descriptor.is_file():
                    inodes.add(descriptor.stat().st_ino)
    return inodes
