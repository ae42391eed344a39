"""Turning what a command did to the workspace into changes that can be undone.

The workspace is scanned before and after the command (`scan.py`). The differences (`differences.py`), less what others
wrote (`authors.py`), are appended to the session. While the command runs, the first scan and a note are on the disk,
so that the next treadle can finish the recording if this one is killed.

Copies of files that hold secrets are kept in memory. They are on the disk, in the session's `held/`, only while a
command runs, and stay with the session only if the command changed them.
"""

import asyncio
import json
import os
import shutil
import threading
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from treadle.disk import private_folder, write_atomically
from treadle.errors import TreadleError
from treadle.journal import skips
from treadle.journal.activity import Activity
from treadle.journal.authors import Authors, changes_before, net_writes
from treadle.journal.command_words import uncopied_paths
from treadle.journal.differences import Differences, compare
from treadle.journal.naming import lettered, listed
from treadle.journal.overlap import Inbox
from treadle.journal.scan import MAX_COPIED_BYTES, MAX_PATHS, Interrupted, WorkspaceScanner
from treadle.printable import holds_key
from treadle.sessions.copies import running_file
from treadle.sessions.entries import Change, Origin
from treadle.sessions.scans import Scan, load_scan
from treadle.sessions.session import Session
from treadle.workspace.folder import MAX_FILE_BYTES
from treadle.workspace.generated import REPOSITORIES
from treadle.workspace.secrets import is_secret
from treadle.workspace.stamps import SECOND
from treadle.workspace.versions import OTHER, folders_above

T = TypeVar("T")

MAX_WATCHED_ENTRIES = 10_000
"""So many entries of the skipped folders, in all, are looked at to notice a change deep inside one."""

_PULSE_SECONDS = 1


@dataclass
class Recording:
    """One command's recording. `changed` and `gaps` are filled in when the command has ended."""

    activity: Activity | None = None
    changed: list[tuple[str, str]] = field(default_factory=list)
    """Each path after its letter: A, M or D."""
    gaps: str = ""
    """A sentence on what changed and cannot be undone."""


@dataclass
class _Start:
    """All that is noted just before a command runs."""

    command: str
    origin: Origin
    scan: Scan
    fingerprints: dict[str, int | None]
    """Of what has no copy and is watched for a change, by path."""
    inbox: Inbox


class Recorder:
    """Records the commands of one session. Several may run at once, as when the user types one during a turn."""

    def __init__(self, session: Session, root: Path, key: str = "") -> None:
        self.session = session
        self.root = root
        self._key = key
        self._scan: Scan | None = None
        self._saved: Scan | None = None
        self._secrets: dict[str, bytes] = {}
        self._held = session.folder / "held"
        self._note = running_file(session.folder)
        self._noted: _Start | None = None
        """The running command that the note on the disk is about. It is the first, if there are several."""
        self._working = threading.RLock()

    async def prescan(self) -> None:
        # A home folder is too much to copy on the mere chance of a command.
        if self._scan is None and not Path.home().is_relative_to(self.root):
            with suppress(OSError):
                await _stoppable(self._first_scan)

    def uncopied_paths(self, command: str) -> list[str]:
        """What `command` names and undo could not put back. It does not wait for a scan."""
        return uncopied_paths(self.root, command, self._scan or Scan())

    @asynccontextmanager
    async def recording(self, origin: Origin, command: str) -> AsyncIterator[Recording]:
        try:
            start = await _stoppable(lambda stop: self._begin(origin, command, stop), self._end)
        except OSError as error:
            raise TreadleError(
                f"The command was not run, since it could not have been undone: {error.strerror} in "
                f"{self.session.folder.parent}. Free some disk space, or set TREADLE_HOME to another folder."
            ) from None
        activity = Activity()
        recording = Recording(activity)
        pulse = asyncio.create_task(self._pulse())
        try:
            yield recording
        finally:
            pulse.cancel()
            activity.stop()
            await _stoppable(lambda _: self._finish(start, activity, recording))

    def recover(self) -> str:
        """Finish the recording of a command during which treadle was killed, and say what came of it."""
        try:
            last_pulse = self._note.stat().st_mtime_ns
            root, fields = json.loads(self._note.read_bytes())
        except FileNotFoundError:
            return ""
        except ValueError:
            # A power cut can leave the note empty.
            self._drop_note()
            return ""
        if root != str(self.root):
            return ""
        recording = Recording()
        before = load_scan(self.session.copies.own_scan)
        if before:
            self._scan = self.session.copies.reusable(self.session.copies.own_scan)
            origin = msgspec.convert(fields, Origin)
            found = self._differences(before)
            self._add_gone(origin.uncopied, found)
            found.changes = changes_before(last_pulse + 3 * _PULSE_SECONDS * SECOND, found)
            self._append(origin, found, before, recording)
        self._drop_note()
        if not recording.changed and not recording.gaps:
            return ""
        sentences = ["treadle was killed while a command ran."]
        if recording.changed:
            names = listed([path for _, path in recording.changed])
            sentences.append(f"Undo in session {self.session.id} takes back its changes to {names}.")
        if recording.gaps:
            sentences.append(recording.gaps)
        return " ".join(sentences)

    def _begin(self, origin: Origin, command: str, stop: threading.Event) -> _Start:
        with self._working:
            if self._noted is None:
                self.recover()
            scan = self._rescan(stop)
            if stop.is_set():
                raise Interrupted
            if not self.session.saved:
                self.session.append()
            origin = replace(origin, uncopied=tuple(uncopied_paths(self.root, command, scan)))
            fingerprints = self._fingerprints(_watched(scan, origin))
            start = _Start(command, origin, scan, fingerprints, Inbox(self.session.folder.parent, self.root, command))
            try:
                if self._noted is None:
                    self._write_note(start)
            except OSError:
                self._end(start)
                raise
            return start

    def _write_note(self, start: _Start) -> None:
        self._noted = start
        self._save(start.scan)
        private_folder(self._note.parent)
        note = json.dumps([str(self.root), msgspec.to_builtins(start.origin)])
        write_atomically(self._note, note.encode(), synced=False)
        self._hold(self._secrets)

    async def _pulse(self) -> None:
        """Keep the note's time fresh. After a crash, it tells the command's work from what the user did later."""
        while True:
            await asyncio.sleep(_PULSE_SECONDS)
            with suppress(OSError):
                os.utime(self._note)

    def _finish(self, start: _Start, activity: Activity, recording: Recording) -> None:
        with self._working, closing(start.inbox):
            try:
                found = self._differences(start.scan)
                self._add_changed_inside(start, found)
                self._add_gone(start.origin.uncopied, found)
                if found.changes:
                    found.changes = Authors(self.root, start.command, found, activity, start.inbox).own_changes()
                    start.inbox.tell_others(net_writes(found.changes).values())
                self._append(start.origin, found, start.scan, recording)
            except BaseException:
                # The note, the scan and its copies stay, so that `recover` can try again.
                if self._noted is start:
                    self._noted = None
                raise
            self._end(start)

    def _end(self, start: _Start) -> None:
        start.inbox.close()
        if self._noted is start or self._noted is None:
            self._noted = None
            self._drop_note()

    def _drop_note(self) -> None:
        with suppress(OSError):
            self._note.unlink()
        shutil.rmtree(self._held, ignore_errors=True)

    def _differences(self, before: Scan) -> Differences:
        with self.session.failing_to_save():
            after = self._rescan(threading.Event())
        return compare(self.root, before, after)

    def _fingerprints(self, paths: list[str]) -> dict[str, int | None]:
        if not paths:
            return {}
        share = MAX_WATCHED_ENTRIES // len(paths)
        return {path: skips.fingerprint(f"{self.root}/{path}", share) for path in paths}

    def _add_changed_inside(self, start: _Start, found: Differences) -> None:
        """Note the watched paths that changed. What the command named and changed counts as overwritten."""
        for path, now in self._fingerprints(list(start.fingerprints)).items():
            if now is None or now == start.fingerprints[path] or _was_moved(path, found.changes):
                continue
            shown = f"{path}/" if (self.root / path).is_dir() else path
            found.unrecorded.add(shown)
            if path in start.origin.uncopied:
                found.lost.add(shown)

    def _add_gone(self, uncopied: Iterable[str], found: Differences) -> None:
        """Note what the command named, what had no copy, and what is no longer there."""
        for path in uncopied:
            is_noted = f"{path}/" in found.lost or _was_moved(path, found.changes)
            if not is_noted and not os.path.lexists(self.root / path):
                found.unrecorded.add(path)
                found.lost.add(path)

    def _append(self, origin: Origin, found: Differences, before: Scan, recording: Recording) -> None:
        sure = [change for change in found.changes if change.doubt != "writer" and change.after != OTHER]
        recording.changed = lettered(sure)
        gaps = []
        if found.unrecorded:
            gaps.append(f"Not recorded, so undo cannot put it back: {listed(sorted(found.unrecorded))}.")
        overflowed = before.overflowed or (self._scan is not None and self._scan.overflowed)
        if overflowed:
            gaps.append(f"Only the first {MAX_PATHS:,} paths of this workspace are recorded.")
        recording.gaps = " ".join(gaps)
        if found.changes or found.unrecorded:
            self._adopt_copies(found.changes)
            self.session.append(replace(origin, gaps=recording.gaps, lost=tuple(sorted(found.lost))), *found.changes)

    def _adopt_copies(self, changes: list[Change]) -> None:
        """Give the session a snapshot of each version in `changes`."""
        names: set[str] = set()
        for change in changes:
            names.update(version.hash for version in (change.before, change.after) if version and version.hash)
        with self.session.failing_to_save():
            self._hold(names & self._secrets.keys())
        held = names & {file.name for file in self._held.glob("*")}
        self.session.adopt(held, self._held)
        self.session.adopt(names - held)

    def _first_scan(self, stop: threading.Event) -> None:
        with self._working:
            if self._scan is None and not self._note.exists():
                self._save(self._rescan(stop))

    def _save(self, scan: Scan) -> None:
        if scan != self._saved:
            write_atomically(self.session.copies.own_scan, msgspec.msgpack.encode(scan), synced=False)
            self._saved = scan

    def _rescan(self, stop: threading.Event) -> Scan:
        copies = self.session.copies
        if self._scan is None:
            self._scan = copies.reusable(copies.last_scan)
        copied = sum(contents.size for contents in self._scan.folders.values())
        room = min(MAX_COPIED_BYTES, copied + shutil.disk_usage(copies.folder).free // 4)
        self._scan = WorkspaceScanner(self.root, self._scan, self._store, stop, self._own_folder(), room).run()
        return self._scan

    def _own_folder(self) -> Path:
        """The folder of treadle's that is not scanned: its data folder if that is in the workspace, or its sessions."""
        sessions = self.session.folder.parent.resolve()
        if sessions.parent != self.root and sessions.parent.is_relative_to(self.root):
            return sessions.parent
        return sessions

    def _store(self, path: str, name: str, data: bytes) -> None:
        may_be_secret = len(data) <= MAX_FILE_BYTES
        if may_be_secret and (is_secret(path, data) or holds_key(data, self._key)):
            self._secrets[name] = data
        else:
            self.session.copies.put(name, data)

    def _hold(self, names: Iterable[str]) -> None:
        for name in names:
            write_atomically(private_folder(self._held) / name, self._secrets[name], synced=False)


def _watched(scan: Scan, origin: Origin) -> list[str]:
    """The paths in the workspace that have no copy, and in which a change is looked for more closely than by a scan."""
    paths = [path for path in origin.uncopied if not path.startswith("/")]
    if not scan.overflowed:
        folders = [os.fsdecode(folder).removesuffix("/") for folder in scan.skipped if folder]
        paths += [folder for folder in folders if folder.rpartition("/")[2] not in REPOSITORIES]
    return list(dict.fromkeys(paths))


def _was_moved(path: str, changes: list[Change]) -> bool:
    """Whether one of the changes moved `path`, or a folder above it."""
    sources = {path, *folders_above(path)}
    return any(change.moved_from in sources for change in changes)


async def _stoppable(work: Callable[[threading.Event], T], discard: Callable[[T], None] | None = None) -> T:
    """Run `work` in a thread. When cancelled, tell it to stop, wait until it has, and `discard` any result."""
    stop = threading.Event()
    task = asyncio.ensure_future(asyncio.to_thread(work, stop))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        stop.set()
        with suppress(Interrupted, OSError, TreadleError):
            result = await task
            if discard:
                discard(result)
        raise
