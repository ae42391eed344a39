"""Telling a running command's recording what else treadle writes in the same workspace meanwhile.

A scan sees all that changed, whoever changed it. So each recording keeps an inbox, a file that it holds locked.
Whatever else changes the workspace leaves a line in every inbox: an edit or an undo in another window, or another
command. The first line of an inbox says which command it belongs to.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from treadle.disk import PRIVATE_FILE, private_folder
from treadle.sessions.copies import workspace_key
from treadle.workspace.versions import Version


class Write(NamedTuple):
    """One path went from one content to another. Each is given by `content_key`."""

    path: str
    before: str
    after: str


class RunningCommand(NamedTuple):
    text: str
    began: int


def content_key(version: Version | None) -> str:
    if version is None:
        return ""
    return f"{version.kind} {version.hash}"


class Inbox:
    def __init__(self, sessions: Path, root: Path, command: str) -> None:
        self._sessions = sessions
        self._root = root
        self.began = time.time_ns()
        name = f"{workspace_key(root)}-{os.urandom(4).hex()}"
        self._path = private_folder(sessions / ".running") / name
        # It gets its name last, since an inbox that is not locked is taken for one that a crash left.
        staged = self._path.with_name(f".{name}")
        self._file = os.fdopen(os.open(staged, os.O_RDWR | os.O_CREAT | os.O_APPEND, PRIVATE_FILE), "r+b", buffering=0)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX)
            self._file.write(_line(RunningCommand(command, self.began)))
            staged.rename(self._path)
        except OSError:
            self._file.close()
            raise

    def writes(self) -> dict[str, Write]:
        """What others have written since the inbox was opened, with a path's writes as one."""
        self._file.seek(0)
        writes: dict[str, Write] = {}
        for line in self._file.read().splitlines()[1:]:
            with suppress(ValueError, TypeError):
                write = Write(*json.loads(line))
                first = writes.get(write.path, write)
                writes[write.path] = write._replace(before=first.before)
        return writes

    def other_commands(self) -> list[RunningCommand]:
        commands = []
        for inbox in _open_inboxes(self._sessions, self._root, self._path):
            with suppress(OSError, ValueError, TypeError):
                commands.append(RunningCommand(*json.loads(inbox.readline())))
        return commands

    def tell_others(self, writes: Iterable[Write]) -> None:
        announce(self._sessions, self._root, writes, self._path)

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        self._file.close()


def announce(sessions: Path, root: Path, writes: Iterable[Write], own_inbox: Path | None = None) -> None:
    """Tell each command that is being recorded in `root` that these writes are not its own."""
    lines = b""
    for inbox in _open_inboxes(sessions, root, own_inbox):
        lines = lines or b"".join(map(_line, writes))
        with suppress(OSError):
            os.write(inbox.fileno(), lines)


def _open_inboxes(sessions: Path, root: Path, own: Path | None) -> Iterator[IO[bytes]]:
    """Each is open to read from its start and to append. Those that a crash left are removed."""
    for path in sessions.glob(f".running/{workspace_key(root)}-*"):
        if path == own:
            continue
        with suppress(OSError), os.fdopen(os.open(path, os.O_RDWR | os.O_APPEND), "rb") as inbox:
            if _is_locked(inbox):
                yield inbox
            else:
                path.unlink()


def _is_locked(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _line(fields: Write | RunningCommand) -> bytes:
    return json.dumps(fields).encode() + b"\n"
