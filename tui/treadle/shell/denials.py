"""Telling from a failed command's output whether the sandbox was in its way."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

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
_NO_RIGHT = re.compile(r"operation not permitted|\bEPERM\b|connect to the docker daemon", re.IGNORECASE)
_NO_PATH = re.compile(
    r"no such file|not found|not exist|ENOENT|permission denied|not permitted|EACCES|busy|can(no|')t", re.IGNORECASE
)
_NO_VARIABLE = re.compile(r"KeyError|not (set|defined|found)|missing|required|undefined|unbound|must be set", re.I)
_VARIABLE = re.compile(r"^(?:export +)?([A-Z][A-Z0-9_]{3,}) *=", re.MULTILINE)
_PATH = re.compile(r"[\w.~/@+-]*[./][\w.~/@+-]+")
# Apple's git, make and python3 print these when they cannot keep their cache, and then carry on.
_HARMLESS = re.compile(r"^.*(xcrun_db|DARWIN_USER_(TEMP|CACHE)_DIR| xcodebuild\[).*$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Need:
    """What a command seems to have lacked in the sandbox."""

    kind: Literal["network", "write", "path", "right"]
    words: str
    """They follow "it needs", as "the network" does."""
    path: Path | None = None


def denied(output: str, view: View, folder: Path) -> Need | None:
    """None if the command failed for a reason of its own."""
    return next(iter(needs_in(output, view, folder)), None)


def needs_in(output: str, view: View, folder: Path) -> list[Need]:
    """All that the output points to, the likeliest cause first."""
    output = _HARMLESS.sub("", output)
    needs = []
    if not view.network and _NO_NETWORK.search(output):
        needs.append(Need("network", "the network"))
    if _READ_ONLY.search(output):
        needs.append(Need("write", "to write where the sandbox does not let it"))
    for name in _paths_complained_of(output):
        path = Path(os.path.realpath(folder / os.path.expanduser(name)))  # noqa: PTH111 - never raises
        if view.hides(path) and os.path.exists(path):  # noqa: PTH110
            needs.append(_hidden(name, path))
    for path in _files_of_missing_variables(output, view, folder):
        needs.append(_hidden(str(path.relative_to(folder)), path))
    if not needs and _NO_RIGHT.search(output):
        needs.append(Need("right", "a socket or a right that the sandbox withholds"))
    return needs


def _hidden(name: str, path: Path) -> Need:
    return Need("path", f"{name}, which the sandbox hides", path)


def _paths_complained_of(output: str) -> list[str]:
    """The paths on lines that say something like "no such file", each once."""
    names = []
    for line in _complaints(output, _NO_PATH):
        names += _PATH.findall(line)
    return list(dict.fromkeys(names))[:MAX_PATHS]


def _files_of_missing_variables(output: str, view: View, folder: Path) -> list[Path]:
    """The hidden files that set a variable which the output misses. Most loaders of `.env` pass over it in silence."""
    missed = set(re.findall(r"\w+", " ".join(_complaints(output, _NO_VARIABLE))))
    files = []
    for path, access in view.paths.items():
        if missed and access == "hide" and "env" in path.name and path.is_relative_to(folder):
            with suppress(OSError):
                if missed.intersection(_VARIABLE.findall(path.read_text(errors="replace"))):
                    files.append(path)
    return sorted(files)


def _complaints(output: str, sign: re.Pattern[str]) -> list[str]:
    return [line[:1000] for line in output.splitlines() if sign.search(line)][-MAX_PATHS:]
