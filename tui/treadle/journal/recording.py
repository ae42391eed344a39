"""Turning what a command did to the workspace into changes that can be undone."""

import asyncio
import json
import os
import shutil
import stat
import threading
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec

from treadle.disk import private_folder, write_atomically
from treadle.errors import TreadleError
from treadle.journal.naming import letter, listed
from treadle.journal.quiet_spells import QuietSpells
from treadle.journal.scan import (
    MAX_COPIED_BYTES,
    MAX_PATHS,
    Findings,
    Interrupted,
    WorkspaceScanner,
    compare,
)
from treadle.printable import holds_key
from treadle.sessions.copies import running_file
from treadle.sessions.entries import Change, Origin
from treadle.sessions.scans import Scan, decoded
from treadle.sessions.session import Session
from treadle.workspace.secrets import is_secret
from treadle.workspace.versions import OTHER, is_folder

T = TypeVar("T")

_PULSE_SECONDS = 1
_MOST_SAVES = 5


@dataclass
class Recording:
    """Filled in when the command has ended."""

    changed: list[tuple[str, str]] = field(default_factory=list)
    """Each path with its letter: A, M or D. A folder is listed, with a closing slash, only if nothing in it is."""
    gaps: str = ""
    """A sentence on what changed and cannot be undone."""


class Recorder:
    """Scans the workspace before and after a command, and appends the differences to the session."""

    def __init__(self, session: Session, root: Path, key: str = "") -> None:
        self.session = session
        self.root = root
        self._scan: Scan | None = None
        self._saved: Scan | None = None
        self._stored: set[str] = set()
        self._key = key
        self._secrets: dict[str, bytes] = {}
        """The copies of files that hold secrets. They are on disk, in `_held`, only while a command runs."""
        self._held = session.folder / "held"
        self._scanning = threading.RLock()
        self._running = running_file(session.folder)

    async def prescan(self) -> None:
        # A home folder is too much to copy on the mere chance of a command.
        if self._scan is None and not Path.home().is_relative_to(self.root):
            with suppress(OSError):
                await _stoppable(self._first_scan)

    @asynccontextmanager
    async def recording(self, origin: Origin) -> AsyncIterator[Recording]:
        recording = Recording()
        try:
            before = await _stoppable(lambda stop: self._begin(origin, stop))
        except OSError as error:
            self._end()
            raise TreadleError(
                f"The command was not run, since it could not have been undone: {error.strerror} in "
                f"{self.session.folder.parent}. Free some disk space, or set TREADLE_HOME to another folder."
            ) from None
        except asyncio.CancelledError:
            self._end()
            raise
        pulse, quiet = asyncio.create_task(self._pulse()), QuietSpells()
        try:
            yield recording
        finally:
            pulse.cancel()
            quiet.stop()
            await _stoppable(lambda _: self._finish(before, origin, recording, partial(_saved_in, quiet)))

    def recover(self) -> str:
        """Finish the recording of a command during which treadle was killed, and say what came of it."""
        try:
            last_alive = self._running.stat().st_mtime_ns
            root, fields = json.loads(self._running.read_bytes())
        except FileNotFoundError:
            return ""
        except ValueError:
            # A power cut can leave the note empty.
            self._end()
            return ""
        if root != str(self.root):
            return ""
        recording = Recording()
        self.session.copies.hold()
        if before := _load(self.session.copies.own_scan):
            self._stored = self.session.copies.names()
            self._scan = _backed(before, self._stored)
            self._finish(before, msgspec.convert(fields, Origin), recording, partial(_changed_after, last_alive))
        self._end()
        if not recording.changed and not recording.gaps:
            return ""
        names = listed([path for _, path in recording.changed])
        recorded = f"Undo in session {self.session.id} takes back its changes to {names}." if names else ""
        return " ".join(filter(None, ("treadle was killed while a command ran.", recorded, recording.gaps)))

    async def _pulse(self) -> None:
        """After a crash, this file's time tells the command's work from what the user did later."""
        while True:
            await asyncio.sleep(_PULSE_SECONDS)
            with suppress(OSError):
                os.utime(self._running)

    def _first_scan(self, stop: threading.Event) -> None:
        with self._scanning:
            if self._scan is None and not self._running.exists():
                self._save(self._rescan(stop))

    def _save(self, scan: Scan) -> None:
        if scan != self._saved:
            write_atomically(self.session.copies.own_scan, msgspec.msgpack.encode(scan), synced=False)
            self._saved = scan

    def _rescan(self, stop: threading.Event) -> Scan:
        with self._scanning:
            copies = self.session.copies
            if self._scan is None:
                self._stored = copies.names()
                self._scan = _backed(_load(copies.last_scan) or Scan(), self._stored)
            copied = sum(contents.size for contents in self._scan.folders.values())
            room = min(MAX_COPIED_BYTES, copied + shutil.disk_usage(copies.folder).free // 4)
            own = self.session.folder.parent.resolve()
            own = own.parent if own.parent != self.root and own.parent.is_relative_to(self.root) else own
            self._scan = WorkspaceScanner(self.root, self._scan, self._store, stop, own, room).run()
            return self._scan

    def _store(self, path: str, name: str, data: bytes) -> None:
        if name in self._stored:
            return
        if is_secret(path, data) or holds_key(data, self._key):
            self._secrets[name] = data
        else:
            self.session.copies.put(name, data)
            self._stored.add(name)

    def _hold(self, names: Iterable[str]) -> None:
        for name in names:
            write_atomically(private_folder(self._held) / name, self._secrets[name], synced=False)

    def _end(self) -> None:
        with suppress(OSError):
            self._running.unlink()
        shutil.rmtree(self._held, ignore_errors=True)

    def _begin(self, origin: Origin, stop: threading.Event) -> Scan:
        self.recover()
        scan = self._rescan(stop)
        if stop.is_set():
            raise Interrupted
        if not self.session.saved:
            self.session.append()
        self._save(scan)
        private_folder(self._running.parent)
        note = json.dumps([str(self.root), msgspec.to_builtins(origin)])
        write_atomically(self._running, note.encode(), synced=False)
        self._hold(self._secrets)
        return scan

    def _finish(
        self, before: Scan, origin: Origin, recording: Recording, by_user: Callable[[Findings], set[str]]
    ) -> None:
        """If this fails, the scan and its copies stay, and `recover` tries again."""
        with self.session.saving():
            after = self._rescan(threading.Event())
        found = compare(before, after)
        theirs = by_user(found)
        changes = [Change(shift.path, shift.before, shift.after) for shift in found.shifts if shift.path not in theirs]
        recording.changed = _lettered(changes)
        # The command may have changed such a file first. Undo will leave it, and offer the earlier version beside it.
        changes += [
            Change(each.path, each.before, OTHER) for each in found.shifts if each.path in theirs and each.before
        ]
        gaps = [f"Not recorded, so undo cannot put it back: {listed(found.unrecorded)}."] * bool(found.unrecorded)
        if before.overflowed or after.overflowed:
            gaps.append(f"Only the first {MAX_PATHS:,} paths of this workspace are recorded.")
        recording.gaps = " ".join(gaps)
        if changes or gaps:
            versions = (version for change in changes for version in (change.before, change.after))
            names = {version.hash for version in versions if version and version.hash}
            with self.session.saving():
                self._hold(names & self._secrets.keys())
            held = names & {file.name for file in self._held.glob("*")}
            self.session.adopt(held, self._held)
            self.session.adopt(names - held)
            self.session.append(msgspec.structs.replace(origin, gaps=recording.gaps), *changes)
        self._end()


def _changed_after(last_alive: int, found: Findings) -> set[str]:
    return {path for path, stamp in found.stamps.items() if stamp[0] > last_alive + 3 * _PULSE_SECONDS * 10**9}


def _saved_in(quiet: QuietSpells, found: Findings) -> set[str]:
    """The files that got new bytes while the command wrote none. Many at once come from a service, such as Docker."""
    rewritten = {shift.path for shift in found.shifts if not shift.keeps_content and shift.after != OTHER}
    saved = {
        path
        for path, (_, written, size, _, mode) in found.stamps.items()
        if path in rewritten and stat.S_ISREG(mode) and size and written % 10**9 and quiet.cover(written)
    }
    return saved if len(saved) <= _MOST_SAVES else set()


def _lettered(changes: list[Change]) -> list[tuple[str, str]]:
    parents = {change.path.rpartition("/")[0] for change in changes}
    return [
        (letter(change.before, change.after), change.path + "/" * is_folder(change.after or change.before))
        for change in sorted(changes, key=lambda change: change.path)
        if change.path not in parents or not is_folder(change.after or change.before)
    ]


def _load(file: Path) -> Scan | None:
    try:
        return decoded(file.read_bytes())
    except FileNotFoundError:
        return None


def _backed(scan: Scan, stored: set[str]) -> Scan:
    """An earlier session's scan, less the folders whose copies are no longer all there."""
    return Scan(
        {
            folder: contents
            for folder, contents in scan.folders.items()
            if all(version.hash in stored for version in contents.versions if version and version.hash)
        }
    )


async def _stoppable(work: Callable[[threading.Event], T]) -> T:
    """Run `work` in a thread. When cancelled, tell it to stop and wait until it has."""
    stop = threading.Event()
    task = asyncio.ensure_future(asyncio.to_thread(work, stop))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        stop.set()
        with suppress(Interrupted, OSError, TreadleError):
            await task
        raise
