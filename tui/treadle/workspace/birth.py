"""When a file or a folder was created. A rename keeps that time, and a copy does not.

With its inode, the time tells a file from a later one that was given the same inode. Python has no call for it on
Linux, so this asks the C library.
"""

import os
import struct
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from treadle.workspace.stamps import SECOND

# From statx(2).
_AT_FDCWD = -100
_AT_SYMLINK_NOFOLLOW = 0x100
_STATX_BTIME = 0x800
_STATX_BYTES = 256
_BTIME_OFFSET = 80


def birth_time(path: str | bytes | Path) -> int:
    """In nanoseconds. It is 0 if there is no such path, or if its file system keeps no such time."""
    if sys.platform == "linux":
        return _linux_birth_time(os.fsencode(path))
    try:
        return int(getattr(os.lstat(path), "st_birthtime", 0) * SECOND)
    except OSError:
        return 0


def _linux_birth_time(path: bytes) -> int:
    import ctypes

    statx = _statx()
    answer = ctypes.create_string_buffer(_STATX_BYTES)
    if statx is None or statx(_AT_FDCWD, path, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, answer) != 0:
        return 0
    (known_fields,) = struct.unpack_from("I", answer)
    if not known_fields & _STATX_BTIME:
        return 0
    seconds, nanoseconds = struct.unpack_from("qI", answer, _BTIME_OFFSET)
    return int(seconds * SECOND + nanoseconds)


@cache
def _statx() -> Callable[..., int] | None:
    import ctypes

    return getattr(ctypes.CDLL(None), "statx", None)
