"""Telling whether a file or a folder has changed, without reading it.

A stamp is a few figures from `stat`. While they stay the same, the content has too, with one exception: a file
system's clock moves in ticks, so a file that is written twice within one tick can keep its stamp. Whoever remembers
a stamp must therefore ask `is_racy` first, and look again next time if it is.
"""

import os
import time
from collections.abc import Callable
from operator import attrgetter

# A plain tuple, since a scan makes one for every file and a class would double its time.
Stamp = tuple[int, int, int, int, int]
CHANGED, WRITTEN, SIZE, INODE, MODE = range(5)
"""Where each figure is in a stamp. CHANGED is the time of the last change of any kind, WRITTEN of the last write."""

stamp_of: Callable[[os.stat_result], Stamp] = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino", "st_mode")

SECOND = 10**9
"""In nanoseconds, as all the times of a stamp are."""
_FINE_TICK = SECOND // 10
_COARSE_TICK = 3 * SECOND


def clock_tick(*moments: int) -> int:
    """How far the clock that gave these times can lag. Some file systems, such as FAT, count in whole seconds."""
    if any(moment % SECOND for moment in moments):
        return _FINE_TICK
    return _COARSE_TICK


def is_racy(stamp: Stamp) -> bool:
    """Whether the file changed so recently that it could change again and keep its stamp."""
    tick = clock_tick(stamp[CHANGED], stamp[WRITTEN])
    now = time.time_ns()
    return abs(now - stamp[CHANGED]) < tick or abs(now - stamp[WRITTEN]) < tick
