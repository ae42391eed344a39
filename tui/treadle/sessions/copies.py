"""The copies of one workspace's files, named by their hashes and shared by all its sessions.

A session's snapshot is a hard link to a copy, so the file system counts who needs each one, and removing a copy can
never harm a session. Only a scan relies on copies that nobody links to. Its window holds a shared lock to protect them.

A scan's copies are not synced, so a power cut can leave one with its name and without its bytes. A copy that an
earlier process made is therefore never trusted by its name alone.
"""

import fcntl
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from treadle.disk import PRIVATE_FILE, flush, private_folder, write_atomically, write_fully
from treadle.sessions.scans import EDITION, FolderScan, Scan, hashes_in, load_scan
from treadle.workspace.stamps import SIZE
from treadle.workspace.versions import digest

SCAN_DAYS = 7
"""How long the last scan's copies are kept to make the next session's first scan quick."""


def workspace_key(workspace: str | Path) -> str:
    """A short file name that stands for a workspace."""
    return digest(os.fsencode(workspace))[:16]


class Copies:
    def __init__(self, sessions: Path, workspace: str, session_id: str) -> None:
        self.sessions = sessions
        self.folder = sessions / ".copies" / workspace_key(workspace)
        self.last_scan = self.folder / "last.scan"
        self.own_scan = self.folder / f"{session_id}.scan"
        self._session_id = session_id
        self._held: int | None = None
        self._sound: set[str] = set()
        """The names of the copies that are known to hold their bytes."""

    def hold(self) -> int:
        """No copy is removed from now until `close`. Gives the folder's descriptor."""
        if self._held is None:
            for folder in (self.sessions, self.folder.parent, self.folder):
                private_folder(folder)
            self._held = os.open(self.folder, os.O_RDONLY)
            fcntl.flock(self._held, fcntl.LOCK_SH)
        return self._held

    def reusable(self, file: Path) -> Scan:
        """The scan that is stored in `file`, less the folders whose copies may not all be sound."""
        self.hold()
        scan = load_scan(file)
        if scan is None or scan.edition != EDITION:
            return Scan()
        saved = file.stat().st_mtime_ns
        machine_started = time.time_ns() - time.monotonic_ns()
        if saved < machine_started:
            return Scan()
        return Scan({path: contents for path, contents in scan.folders.items() if self._backs(contents, saved)})

    def _backs(self, contents: FolderScan, saved: int) -> bool:
        """Whether each copy of a folder's files has its file's size, and was not written after the time `saved`."""
        folder = self.hold()
        for stamp, version in zip(contents.stamps, contents.versions, strict=True):
            if not version or not version.hash:
                continue
            try:
                info = os.stat(version.hash, dir_fd=folder)
            except OSError:
                return False
            if info.st_size != stamp[SIZE] or info.st_mtime_ns > saved:
                return False
        return True

    def put(self, name: str, data: bytes) -> None:
        """Quickly, for a scan: the copy survives the process, and the system writes it out in its own time."""
        if name in self._sound:
            return
        if not self._holds(name, data):
            self._write(name, data)
        self._sound.add(name)

    def _holds(self, name: str, data: bytes) -> bool:
        try:
            with open(f"{self.folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
                return file.readall() == data
        except OSError:
            return False

    def _write(self, name: str, data: bytes) -> None:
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
        if not self._holds(name, data):
            write_atomically(self.folder / name, data)
            return
        with (self.folder / name).open("rb") as file:
            flush(file.fileno())

    def lend(self, name: str, snapshots: Path, lender: Path | None = None) -> None:
        """Make a snapshot of the copy `name`, which is here or else in the folder `lender`."""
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
    """The note that exists while `session` records a command, and after a crash until the recording is finished."""
    return session.parent / ".unsettled" / f"{session.name}.command"


def tidy(sessions: Path, thoroughly: bool = False) -> None:
    """Give up the scans that have grown old, or all of them, and the copies that only they needed."""
    for folder in sessions.glob(".copies/*"):
        with suppress(OSError):
            if thoroughly or _has_old_scan(folder):
                (folder / "last.scan").unlink(missing_ok=True)
                _sweep(folder)


def _has_old_scan(folder: Path) -> bool:
    is_old = folder.stat().st_mtime < time.time() - SCAN_DAYS * 86_400
    return is_old and any(folder.glob("*.scan"))


def _sweep(folder: Path) -> None:
    """Remove what no session and no scan needs. If another window is at work here, it will do so when it closes."""
    with suppress(OSError):
        held = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            needed = _needed_by_scans(folder)
            for name in set(os.listdir(held)) - needed:  # noqa: PTH208
                if os.stat(name, dir_fd=held).st_nlink == 1:
                    os.unlink(name, dir_fd=held)
        finally:
            os.close(held)


def _needed_by_scans(folder: Path) -> set[str]:
    """The last scan, the scans of commands that a crash cut short, and the copies that all those name."""
    needed = set()
    for file in folder.glob("*.scan"):
        session = folder.parent.parent / file.stem
        was_cut_short = session.exists() and running_file(session).exists()
        if file.stem == "last" or was_cut_short:
            needed.add(file.name)
            needed |= hashes_in(load_scan(file) or Scan())
    return needed
