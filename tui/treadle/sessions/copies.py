"""The copies of one workspace's files, named by their hashes and shared by all its sessions.

A session's snapshot is a hard link to a copy, so the file system counts who needs each one, and removing a copy can
never harm a session. Only a scan relies on copies that nobody links to. Its window holds a shared lock to protect them.
"""

import fcntl
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from treadle.disk import PRIVATE_FILE, private_folder, write_atomically, write_fully
from treadle.sessions.scans import copies_named
from treadle.workspace.versions import digest

SCAN_DAYS = 7
"""How long the last scan's copies are kept to make the next session's first scan quick."""


class Copies:
    def __init__(self, sessions: Path, workspace: str, session_id: str) -> None:
        self.sessions = sessions
        self.folder = sessions / ".copies" / digest(os.fsencode(workspace))[:16]
        self.last_scan = self.folder / "last.scan"
        self.own_scan = self.folder / f"{session_id}.scan"
        self._session_id = session_id
        self._held: int | None = None

    def hold(self) -> None:
        """No copy is removed from now until `close`."""
        if self._held is None:
            for folder in (self.sessions, self.folder.parent, self.folder):
                private_folder(folder)
            self._held = os.open(self.folder, os.O_RDONLY)
            fcntl.flock(self._held, fcntl.LOCK_SH)

    def names(self) -> set[str]:
        self.hold()
        return set(os.listdir(self.folder))  # noqa: PTH208 - a Path for each of many copies is slow

    def put(self, name: str, data: bytes) -> None:
        """Quickly, for a scan: the copy survives the process, and the system writes it out in its own time."""
        staged = f"{self.folder}/.{os.getpid()}-{threading.get_ident()}.treadle-tmp"
        file = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, PRIVATE_FILE)
        try:
            write_fully(file, data, 0)
            os.replace(staged, f"{self.folder}/{name}")  # noqa: PTH105
        except OSError:
            os.unlink(staged)  # noqa: PTH108
            raise
        finally:
            os.close(file)

    def secure(self, name: str, data: bytes) -> None:
        """Have a sound copy on the disk itself, since the file is about to be replaced."""
        self.hold()
        with suppress(FileNotFoundError), (self.folder / name).open("rb") as file:
            if file.read() == data:
                return os.fsync(file.fileno())
        return write_atomically(self.folder / name, data)

    def lend(self, name: str, snapshots: Path, lender: Path | None = None) -> None:
        source = (lender or self.folder) / name
        try:
            os.link(source, snapshots / name)
        except (FileExistsError, FileNotFoundError):
            # A copy that someone has removed costs only its own undo, which says that it is missing.
            pass
        except OSError:
            # Some file systems have no hard links.
            write_atomically(snapshots / name, source.read_bytes())

    def close(self, keep_scan: bool) -> None:
        if self._held is None:
            return
        with suppress(OSError):
            if keep_scan and not running_file(self.sessions / self._session_id).exists():
                self.own_scan.replace(self.last_scan)
        os.close(self._held)
        self._held = None
        _sweep(self.folder)
        tidy(self.sessions)


def running_file(session: Path) -> Path:
    """Exists while that session records a command, and after a crash until the recording is finished."""
    return session.parent / ".unsettled" / f"{session.name}.command"


def tidy(sessions: Path, thoroughly: bool = False) -> None:
    """Give up the scans that have grown old, or all of them, and the copies that only they needed."""
    for folder in sessions.glob(".copies/*"):
        with suppress(OSError):
            scans = list(folder.glob("*.scan")) if thoroughly or _is_old(folder) else []
            if scans or thoroughly:
                (folder / "last.scan").unlink(missing_ok=True)
                _sweep(folder)


def _is_old(folder: Path) -> bool:
    return folder.stat().st_mtime < time.time() - SCAN_DAYS * 86_400


def _sweep(folder: Path) -> None:
    """Remove what no session and no scan needs. If another window is at work here, it will do so when it closes."""
    with suppress(OSError):
        held = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            needed: set[str] = set()
            for scan in folder.glob("*.scan"):
                session = folder.parent.parent / scan.stem
                if scan.stem == "last" or (session.exists() and running_file(session).exists()):
                    needed |= {scan.name, *copies_named(scan.read_bytes())}
            for name in set(os.listdir(held)) - needed:  # noqa: PTH208
                if os.stat(name, dir_fd=held).st_nlink == 1:
                    os.unlink(name, dir_fd=held)
        finally:
            os.close(held)
