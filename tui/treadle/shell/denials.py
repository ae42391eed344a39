"""Telling from a failed command's output whether the sandbox was in its way."""

import os
import re
from pathlib import Path

from treadle.shell.view import View

MAX_PATHS = 200

_NO_NETWORK = re.compile(
    r"network is (unreachable|down)|could(n't| not) resolve|failure in name resolution|name or service not known"
    r"|nodename nor servname|unable to resolve|EAI_AGAIN|ENOTFOUND|ENETUNREACH|dial (tcp|udp)|dns error|UnknownHost"
    r"|failed to (establish a new connection|connect to)|couldn't connect to|connection refused|ECONNREFUSED"
    r"|ENOTCACHED|offline mode|--offline|network (was|connectivity is) disabled",
    re.IGNORECASE,
)
_READ_ONLY = re.compile(r"read-only file system|EROFS", re.IGNORECASE)
_NO_SOCKET = re.compile(r"operation not permitted|\bEPERM\b|connect to the docker daemon", re.IGNORECASE)
_NO_PATH = re.compile(
    r"no such file|not found|not exist|ENOENT|permission denied|EACCES|busy|can(no|')t", re.IGNORECASE
)
_PATH = re.compile(r"[\w.~/@+-]*[./][\w.~/@+-]+")


def denied(output: str, view: View, folder: Path) -> str:
    """What the command seems to have lacked, as words to follow "it needs", such as "the network".

    Empty if it failed for a reason of its own.
    """
    if not view.network and _NO_NETWORK.search(output):
        return "the network"
    if _READ_ONLY.search(output):
        return "to write where the sandbox does not let it"
    for name in _paths_complained_of(output):
        path = Path(os.path.realpath(folder / os.path.expanduser(name)))  # noqa: PTH111 - never raises
        if view.access(path) in ("hide", "empty") and os.path.exists(path):  # noqa: PTH110
            return f"{name}, which the sandbox hides"
    if _NO_SOCKET.search(output):
        return "a socket or a right that the sandbox withholds"
    return ""


def _paths_complained_of(output: str) -> list[str]:
    """The paths on lines that say something like "no such file", each once."""
    complaints = [line[:1000] for line in output.splitlines() if _NO_PATH.search(line)]
    names = []
    for line in complaints[-MAX_PATHS:]:
        names += _PATH.findall(line)
    return list(dict.fromkeys(names))[:MAX_PATHS]
