"""The index of a workspace's definitions. It lives in SQLite outside the workspace, so it costs no memory when idle.

Nothing watches the disk. A search first *refreshes* the index: it compares each file's stamp with the stored one, and
parses again those that differ. A few files are parsed here, and more in worker processes. Text that an editor has not
saved yet is indexed in place of its file. `indexing.py` fills the database, and `ranking.py` searches it.
"""

import hashlib
import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

from treadle.code import indexing, ranking
from treadle.code.places import PathFinder
from treadle.code.ranking import COLUMNS, Hit
from treadle.disk import private_folder
from treadle.errors import Refusal
from treadle.workspace.buffers import Buffers
from treadle.workspace.folder import Workspace

MAX_FILES = 200_000
MAX_HITS = 100_000
MAX_WORKERS = 4
KEPT_DAYS = 30

# The parsers hold the interpreter's lock, so any more than this is parsed in other processes.
_PARSED_HERE_BYTES = 60_000
_BYTES_FOR_A_WORKER = 1_000_000
_COMPLETION_SECONDS = 5

T = TypeVar("T")


class Index:
    """Every method blocks, may be called from any thread, and raises `Refusal` if there can be no index."""

    def __init__(self, workspace: Workspace, cache_folder: Path) -> None:
        self._buffers = workspace if isinstance(workspace, Buffers) else Buffers(workspace)
        self.workspace = self._buffers.disk
        key = hashlib.sha256(os.fsencode(f"{workspace.root}\0{workspace.encoding}")).hexdigest()[:24]
        self._database = cache_folder / "index" / f"{key}-{indexing.FORMAT}.sqlite"
        self._lock = threading.Lock()
        self._workers: list[subprocess.Popen[bytes]] = []
        self._closed = False
        self._refreshed: float | None = None

    def refresh(self) -> None:
        """Reads the files that have changed since last time."""
        self._using(self._refresh)

    def search(
        self, sentence: str, limit: int = 20, paths: Collection[str] | None = None, *, fill: bool = False
    ) -> list[Hit]:
        """The parts of files that suit the sentence, best first.

        `paths` confines the search to those files. With `fill`, parts that match no word make up the number.
        """

        def search(connection: sqlite3.Connection) -> list[Hit]:
            modified = self._refresh(connection, paths)
            return ranking.rank(connection, sentence, min(limit, MAX_HITS), modified, fill)

        return self._using(search)

    def named(self, identifier: str) -> list[Hit]:
        """The definitions called `tick` or `Counter.tick`, tests last. If none is, those in another letter case."""
        name = identifier.replace("::", ".").replace("#", ".").strip(".")
        query = (
            f"SELECT {COLUMNS} FROM definitions WHERE own = ? AND kind != 'block' ORDER BY importance DESC, path, id"
        )
        hits = [Hit(*row) for row in self._rows(query, name.rpartition(".")[2])]
        exact = [hit for hit in hits if f".{hit.name}".endswith(f".{name}")]
        if exact:
            return exact
        return [hit for hit in hits if f".{hit.name}".lower().endswith(f".{name}".lower())]

    def pointed_at(self, output: str) -> list[tuple[Hit, int]]:
        """The parts that a traceback or compiler errors point at, each with the line, the innermost first."""

        def found(connection: sqlite3.Connection) -> list[tuple[Hit, int]]:
            finder = PathFinder(self._refresh(connection))
            return ranking.pointed_at(connection, output, finder)

        return self._using(found)

    def complete(self, prefix: str, limit: int = 20) -> list[Hit]:
        """The definitions in code whose name starts so, in any letter case. `Counter.t` finds `Counter.tick`."""
        if self._refreshed is None or time.monotonic() - self._refreshed > _COMPLETION_SECONDS:
            self.refresh()
        own = prefix.rpartition(".")[2]
        rows = self._rows(
            f"SELECT {COLUMNS} FROM definitions WHERE own >= ? AND own < ? AND kind IN ('function', 'class', 'value') "
            "AND instr(lower('.' || name), lower(?)) GROUP BY path, name ORDER BY importance DESC, length(own), name "
            "LIMIT ?",
            own,
            f"{own}\U0010ffff",
            f".{prefix}",
            limit,
        )
        return [Hit(*row) for row in rows]

    def close(self) -> None:
        """Ends any indexing that is under way. What it has stored is kept."""
        self._closed = True
        for worker in list(self._workers):
            worker.kill()

    def _rows(self, query: str, *values: str | int) -> "list[sqlite3.Row]":
        if self._refreshed is None:
            self.refresh()
        parameters = [_encodable(value) for value in values]
        return self._using(lambda connection: connection.execute(query, parameters).fetchall())

    def _using(self, work: Callable[[sqlite3.Connection], T], may_rebuild: bool = True) -> T:
        """Runs `work` with a connection. A damaged database is deleted and built again, once."""
        try:
            with self._lock:
                if not self._database.exists():
                    self._make_room()
                with closing(indexing.connect(self._database)) as connection:
                    return work(connection)
        except (sqlite3.Error, OSError) as error:
            is_damaged = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
            if is_damaged and may_rebuild:
                self._database.unlink(missing_ok=True)
                return self._using(work, may_rebuild=False)
            raise Refusal(
                f"Cannot keep the index of definitions in {self._database.parent}: {error}. "
                "Make that folder writable, or free some disk space."
            ) from None

    def _make_room(self) -> None:
        """Deletes what is left of this index, and those of workspaces that have long been unchanged."""
        private_folder(self._database.parent.parent)
        for other in private_folder(self._database.parent).iterdir():
            with suppress(OSError):
                leftover = other.name.startswith(f"{self._database.name}-") and not self._database.exists()
                is_old = time.time() - other.stat().st_mtime > KEPT_DAYS * 86400
                if leftover or is_old:
                    other.unlink()

    def _refresh(self, connection: sqlite3.Connection, only: Collection[str] | None = None) -> dict[str, float]:
        """Brings all files up to date, or `only` some. Gives the time at which each was last modified."""
        stored = dict(connection.execute("SELECT path, stamp FROM files"))
        if only is not None:
            stored = {path: stored[path] for path in only if path in stored}
        modified: dict[str, float] = {}
        stale_sizes: dict[str, int] = {}
        root = self.workspace.root
        paths = self._all_files() if only is None else only
        for path in paths:
            with suppress(OSError, ValueError):
                info = os.lstat(f"{root}/{path}")
                if indexing.is_wanted(path, info):
                    modified[path] = info.st_mtime
                    if stored.pop(path, None) != indexing.stamp_text(info):
                        stale_sizes[path] = info.st_size
        # What is left in `stored` is gone, or no longer wanted.
        with connection:
            indexing.forget(connection, stored)
        stale_bytes = sum(stale_sizes.values())
        if stale_bytes > _PARSED_HERE_BYTES:
            self._add_in_workers(list(stale_sizes), 1 + stale_bytes // _BYTES_FOR_A_WORKER)
        elif stale_sizes:
            indexing.add(connection, self.workspace, list(stale_sizes))
        if unsaved := [name for name in self._buffers.names if name in modified]:
            indexing.add(connection, self._buffers, unsaved, lasting=False)
        if only is None:
            self._refreshed = time.monotonic()
        return modified

    def _all_files(self) -> list[str]:
        listed = list(islice(self.workspace.files(), MAX_FILES + 1))
        if len(listed) > MAX_FILES:
            raise Refusal(
                f"This folder holds over {MAX_FILES:,} files, too many to index. "
                "Name the file, start treadle in a project's own folder, or list more in .gitignore."
            )
        return listed

    def _add_in_workers(self, paths: list[str], wanted: int) -> None:
        count = min(wanted, os.cpu_count() or 1, MAX_WORKERS, len(paths))
        # -P keeps the current folder, which is the workspace, off the import path.
        command = [sys.executable, "-Pm", indexing.__name__]
        try:
            for number in range(count):
                worker = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
                self._workers.append(worker)
                job = [str(self._database), str(self.workspace.root), self.workspace.encoding, paths[number::count]]
                assert worker.stdin
                with suppress(BrokenPipeError):
                    worker.stdin.write(json.dumps(job).encode() + b"\n")
                    worker.stdin.flush()
            for worker in self._workers:
                if self._closed:
                    worker.kill()
                _, errors = worker.communicate()
                if worker.returncode:
                    complaint = errors.decode(errors="replace").strip().rpartition("\n")[2]
                    raise Refusal(f"Indexing stopped: {complaint or 'its process was ended'}. Try again.")
        finally:
            for worker in self._workers:
                with worker:
                    worker.kill()
            self._workers = []


def _encodable(value: str | int) -> str | int:
    """SQLite refuses a text that has undecodable bytes in it, so those become question marks."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    return value
