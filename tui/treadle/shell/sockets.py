"""Finding the Unix sockets that are open outside the sandbox, so that it can cover their files."""

import os
import socket
from contextlib import suppress
from pathlib import Path

_KERNELS_LIST = Path("/proc/net/unix")
_COLUMNS_BEFORE_PATH = 7


def listed_sockets() -> list[Path]:
    """The sockets of this machine's programs that Linux knows by a whole path."""
    names = set()
    with suppress(OSError):
        for row in _KERNELS_LIST.read_bytes().splitlines():
            last_column = row.split(maxsplit=_COLUMNS_BEFORE_PATH)[-1]
            if last_column.startswith(b"/"):
                names.add(os.fsdecode(last_column))
    return [Path(name) for name in sorted(names)]


def is_stale(path: str) -> bool:
    """Whether this socket's program has closed it. Test suites leave such files behind, and replace them next time.

    The program never learns of the question: aiming a datagram socket sends nothing, and is no connection.
    """
    if not hasattr(os, "O_PATH"):
        return False
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return True
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as asking:
            # A socket's address holds only 108 bytes.
            asking.connect(f"/proc/self/fd/{descriptor}")
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)
    finally:
        os.close(descriptor)
    return False
