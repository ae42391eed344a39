"""One saved conversation, open for writing.

A session is a folder with its entries, a small `meta.json` for listing, and snapshots of the files that it changed.
Only the process that holds its lock writes to it. A new session is built under a hidden name and renamed, so that it
is either whole or absent.
"""

import os
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

import msgspec
from msgspec.structs import replace

from treadle.disk import private_folder
from treadle.errors import TreadleError
from treadle.messages import Message
from treadle.sessions.copies import Copies, tidy
from treadle.sessions.entries import FORMAT, Entry, Meta, Origin, ReplySoFar, Said, Switch, document, entries_from
from treadle.sessions.log import Log
from treadle.sessions.places import Place
from treadle.sessions.storage import GrowingTable, open_table, replace_rows
from treadle.workspace.versions import digest

if TYPE_CHECKING:
    from filelock import BaseFileLock

TITLE_LENGTH = 60


class Session:
    """A new session touches the disk only once something is appended."""

    def __init__(self, folder: Path, workspace: str = "") -> None:
        self.folder = folder
        self.meta = Meta(FORMAT, "", "", workspace, _now(), _now())
        self.log = Log()
        self._entries: GrowingTable | None = None
        self._lock: BaseFileLock | None = None
        self._copies: Copies | None = None
        self._worked_in = workspace
        self.exclusive = threading.RLock()
        """While a thread holds this, no other thread appends."""

    @classmethod
    def open(cls, folder: Path) -> "Session":
        read_meta(folder)
        session = cls(folder)
        session._lock = lock(folder)
        try:
            session.meta = read_meta(folder)
            session._entries, session.log = _read_entries(folder, session.meta)
            unfinished = _unfinished_reply(session.meta, session.log)
            if unfinished:
                session.append(unfinished)
            for leftover in folder.glob(".*.treadle-tmp"):
                leftover.unlink()
        except BaseException:
            session.close()
            raise
        return session

    @classmethod
    def read(cls, folder: Path) -> "Session":
        """A session to look at, even while it is open elsewhere. Nothing may be appended to it."""
        session = cls(folder)
        session.meta, session.log = read_meta(folder), read_log(folder)
        return session

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def saved(self) -> bool:
        return self._entries is not None

    @property
    def copies(self) -> Copies:
        with self.exclusive:
            if self._copies is None:
                self._copies = Copies(self.folder.parent, self._worked_in or self.meta.workspace, self.id)
            return self._copies

    @property
    def first_place(self) -> Place:
        """The folder in which the session began. Before format 3, all its changes were taken to be made there."""
        if self.meta.places:
            return self.meta.places[0]
        return Place(self.meta.workspace)

    def work_in(self, root: Path) -> None:
        """Go on in `root`. It becomes one of the session's folders with the next prompt or change, and not before."""
        if self._copies and self._worked_in != str(root):
            self._copies.close(keep_scan=self.saved)
            self._copies = None
        self._worked_in = str(root)

    def append(self, *entries: Entry) -> None:
        """All of `entries` are on disk when this returns, or none is."""
        rows, readable = _stored(entries)
        with self.failing_to_save():
            meta = replace(self.meta, format=FORMAT, updated=_now(), reply=None)
            for entry in readable:
                if isinstance(entry, Switch):
                    meta = replace(meta, model=entry.model)
                elif _is_prompt(entry) and not meta.title:
                    meta = replace(meta, title=title_from(entry.message.content))
            if any(_is_prompt(entry) or isinstance(entry, Origin) for entry in readable):
                meta = _with_place(meta, Place.of(self._worked_in or meta.workspace))
            if self._entries is None:
                self.meta = self._create(meta, rows)
            else:
                self.meta = self._extend(self._entries, meta, rows)
            for entry in readable:
                self.log.add(entry)

    def save_reply(self, content: str, thinking: str) -> None:
        """Keep the reply in progress, without rewriting the entries."""
        with self.failing_to_save():
            _write_meta(self.folder, replace(self.meta, reply=ReplySoFar(len(self.log.entries), content, thinking)))

    def rename(self, title: str) -> None:
        self.meta = replace(self.meta, title=title_from(title))
        if self.saved:
            with self.failing_to_save():
                _write_meta(self.folder, self.meta)

    def keep(self, data: bytes) -> str:
        """Store a snapshot of a file and give its hash."""
        name = digest(data)
        with self.failing_to_save():
            self.copies.secure(name, data)
            self.copies.lend(name, self._snapshots())
        return name

    def adopt(self, names: Iterable[str], lender: Path | None = None) -> None:
        """Make snapshots of copies that are already stored: by a scan, or in the folder `lender`."""
        with self.failing_to_save():
            snapshots = self._snapshots()
            for name in names:
                self.copies.lend(name, snapshots, lender)

    def has_snapshot(self, name: str) -> bool:
        return (self.folder / "snapshots" / name).exists()

    def snapshot(self, name: str) -> bytes:
        with suppress(OSError):
            data = (self.folder / "snapshots" / name).read_bytes()
            if digest(data) == name:
                return data
        raise TreadleError(f"The file's saved copy is missing or damaged in {self.folder}. Restore it from a backup.")

    def delete(self) -> None:
        self._lock = self._lock or lock(self.folder)
        try:
            # Hidden first, so that being killed half way leaves no damaged session in the list.
            shutil.rmtree(self.folder.rename(self.folder.with_name(f".{self.id}")))
            for note in self.folder.parent.glob(f".unsettled/{self.id}.*"):
                note.unlink()
        except OSError as error:
            raise TreadleError(f"Cannot delete {self.folder}: {error.strerror}. Check its permissions.") from None
        finally:
            self.close()
        tidy(self.folder.parent, thoroughly=True)

    def close(self) -> None:
        if self._copies:
            self._copies.close(keep_scan=self.saved and self.folder.exists())
            self._copies = None
        if self._lock:
            self._lock.release()

    def _staged(self) -> Path:
        """The hidden folder in which a new session is built."""
        return private_folder(private_folder(self.folder.parent) / f".{self.id}")

    def _snapshots(self) -> Path:
        return private_folder((self.folder if self.saved else self._staged()) / "snapshots")

    def _create(self, meta: Meta, rows: list[dict[str, Any]]) -> Meta:
        staged = self._staged()
        try:
            table = GrowingTable.create(staged / "entries.json")
            table.insert_multiple(rows)
            meta = replace(meta, sound=table.sound)
            _write_meta(staged, meta)
            self._lock = lock(staged)
            staged.rename(self.folder)
        except OSError:
            shutil.rmtree(staged, ignore_errors=True)
            raise
        self._entries = GrowingTable(self.folder / "entries.json")
        return meta

    def _extend(self, table: GrowingTable, meta: Meta, rows: list[dict[str, Any]]) -> Meta:
        if self.meta.format < FORMAT:
            # Older rows stay as they are, so this one write is the whole migration.
            _write_meta(self.folder, replace(self.meta, format=FORMAT, sound=table.sound))
        table.insert_multiple(rows)
        meta = replace(meta, sound=table.sound)
        # The entries are safe. A date that is out of date is no reason to say otherwise.
        with suppress(OSError):
            _write_meta(self.folder, meta)
        return meta

    @contextmanager
    def failing_to_save(self) -> Iterator[None]:
        """Turn a failed write in the block into a message for the user. Other threads are kept out meanwhile."""
        try:
            with self.exclusive:
                yield
        except OSError as error:
            raise TreadleError(
                f"Cannot save the session in {self.folder.parent}: {error.strerror}. What was saved before is whole. "
                "Free some disk space, or set TREADLE_HOME to a folder that you can write."
            ) from None


def lock(folder: Path) -> "BaseFileLock":
    """The system drops this lock when its process dies, so a crash leaves none behind."""
    from filelock import FileLock, Timeout

    held = FileLock(folder / "lock", mode=0o600, thread_local=False)
    try:
        held.acquire(timeout=0)
    except Timeout:
        raise TreadleError(
            f"Session {folder.name} is open in another treadle window. Close it there, or fork it in /sessions."
        ) from None
    except OSError as error:
        raise TreadleError(f"Cannot lock {folder}: {error.strerror}. Make the folder writable.") from None
    return held


def read_meta(folder: Path) -> Meta:
    with _reading(folder, "meta.json"):
        (row,) = open_table(folder, "meta")
        if row["format"] > FORMAT:
            raise TreadleError(
                f"Session {folder.name} is in format version {row['format']}, from a newer treadle; "
                f"this one reads up to version {FORMAT}. Upgrade treadle to open it."
            )
        meta = msgspec.convert(dict(row), Meta)
    # Listing must stay cheap, so it looks only for a cut or emptied file. Opening checks every entry.
    with _reading(folder, "entries.json"), (folder / "entries.json").open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 64, 0))
        ending = b"".join(file.read().split())
        has_its_sound_part = 0 < meta.sound < size
        if not has_its_sound_part and not ending.endswith(b"}}}"):
            raise ValueError("the file is incomplete")
    return meta


def read_log(folder: Path) -> Log:
    """A session's entries as they are now. It takes no lock and changes nothing."""
    meta = read_meta(folder)
    _, log = _read_entries(folder, meta)
    unfinished = _unfinished_reply(meta, log)
    if unfinished:
        log.add(unfinished)
    return log


def title_from(text: str) -> str:
    words = " ".join(text[: 10 * TITLE_LENGTH].split())
    if len(words) <= TITLE_LENGTH:
        return words
    return f"{words[: TITLE_LENGTH - 1].rstrip()}…"


def _is_prompt(entry: Entry) -> TypeGuard[Said]:
    return isinstance(entry, Said) and entry.message.is_prompt


def _with_place(meta: Meta, place: Place) -> Meta:
    """`meta` for a session that has now worked in `place`."""
    places = meta.places
    if not places and meta.workspace != place.path:
        places = (Place(meta.workspace),)
    if place not in places:
        places += (place,)
    return replace(meta, workspace=place.path, places=places)


def _stored(entries: Iterable[Entry]) -> tuple[list[dict[str, Any]], list[Entry]]:
    """The rows to store, and what they will read back as. One unreadable row would cost the whole session."""
    try:
        rows = [document(entry) for entry in entries]
        return rows, entries_from(rows)
    except (ValueError, TypeError, RecursionError) as error:
        raise TreadleError(
            f"A message was not saved, since it could not be read back: {error}. The session is whole. Ask again."
        ) from None


def _read_entries(folder: Path, meta: Meta) -> tuple[GrowingTable, Log]:
    with _reading(folder, "entries.json"):
        table = GrowingTable(folder / "entries.json", meta.sound)
        return table, Log(entries_from(table.rows))


def _unfinished_reply(meta: Meta, log: Log) -> Said | None:
    if meta.reply is None or meta.reply.after != len(log.entries):
        return None
    return Said(Message("assistant", meta.reply.content, meta.reply.thinking, partial=True))


def _write_meta(folder: Path, meta: Meta) -> None:
    replace_rows(open_table(folder, "meta", new=True), msgspec.to_builtins(meta))


@contextmanager
def _reading(folder: Path, file: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise TreadleError(
            f"Session {folder.name} is damaged and was left as it is: {folder / file}: {error}. "
            f"Restore it from a backup, or remove it with `treadle sessions delete {folder.name}`."
        ) from None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
