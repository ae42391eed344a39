"""TinyDB files that survive a crash.

A session's small `meta.json` is replaced whole. Its `entries.json` only grows: an append writes one more line over the
closing braces, so a crash can tear only the last line, which the next reader leaves out. Both stay valid TinyDB files.
"""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tinydb import Storage, TinyDB
from tinydb.table import Table

from treadle.disk import flush, write_atomically, write_fully

Tables = dict[str, dict[str, Any]]

_OPENING, _CLOSING = b'{"entries":{\n', b"}}\n"


class AtomicStorage(Storage):
    """TinyDB's own storage rewrites in place, which kill -9 and a full disk both corrupt.

    Only the holder of a session's lock writes, so the file is read once. A missing file is an error unless `new`.
    """

    def __init__(self, path: Path, new: bool) -> None:
        self.path = path
        self._tables: Tables = {} if new else json.loads(path.read_bytes())

    def read(self) -> Tables:
        # TinyDB changes what it is given, and a failed write must leave the cache as it was.
        return dict(self._tables)

    def write(self, data: Tables) -> None:
        write_atomically(self.path, _encoded(data) + b"\n")
        self._tables = data


class GrowingStorage(Storage):
    """A TinyDB file of one table, in which a write replaces the closing braces with one more line of rows."""

    def __init__(self, path: Path, sound: int) -> None:
        self.path = path
        data = path.read_bytes()
        try:
            self.rows: dict[str, Any] = json.loads(data)["entries"]
            self.end = data.rindex(b"}", 0, data.rindex(b"}"))
        except ValueError:
            if not 0 < sound < len(data):
                raise
            self.end = _end_of_whole_lines(data, sound)
            self.rows = json.loads(data[: self.end] + _CLOSING)["entries"]

    def read(self) -> Tables:
        return {"entries": self.rows}

    def write(self, data: Tables) -> None:
        """`data` has only the new rows."""
        rows = data["entries"]
        if not rows:
            return
        line = _encoded(rows)[1:-1] + b"\n"
        if self.rows:
            line = b"," + line
        file = os.open(self.path, os.O_WRONLY)
        try:
            self._close_with(file, line)
        except OSError:
            with suppress(OSError):
                self._close_with(file, b"")
            raise
        finally:
            os.close(file)
        self.end += len(line)
        self.rows.update(rows)

    def _close_with(self, file: int, line: bytes) -> None:
        os.ftruncate(file, self.end + len(_CLOSING))
        write_fully(file, line + _CLOSING, self.end)
        flush(file)


class GrowingTable(Table):
    """A table that is only inserted into. TinyDB's own copies and rewrites every row for each insert."""

    def __init__(self, path: Path, sound: int = 0) -> None:
        self._file = GrowingStorage(path, sound)
        super().__init__(self._file, "entries")

    @classmethod
    def create(cls, path: Path) -> "GrowingTable":
        write_atomically(path, _OPENING + _CLOSING)
        return cls(path)

    @property
    def rows(self) -> list[dict[str, Any]]:
        return list(self._file.rows.values())

    @property
    def sound(self) -> int:
        """The length of the part of the file that no later insert touches."""
        return self._file.end

    def _update_table(self, updater: Callable[[dict[int, Mapping[Any, Any]]], None]) -> None:
        new: dict[int, Mapping[Any, Any]] = {}
        updater(new)
        self._file.write({self.name: {str(key): row for key, row in new.items()}})


def _end_of_whole_lines(data: bytes, start: int) -> int:
    """Where the last whole line after `start` ends. Each insert is one line, so it is whole or left out."""
    with suppress(ValueError):
        while True:
            end = data.index(b"\n", start) + 1
            json.loads(b"{%s}" % data[start:end].removeprefix(b","))
            start = end
    return start


def _encoded(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def open_table(folder: Path, name: str, new: bool = False) -> Table:
    return TinyDB(folder / f"{name}.json", new, storage=AtomicStorage).table(name)


def replace_rows(table: Table, row: dict[str, Any]) -> None:
    """Make `row` the table's only one, in a single write."""
    table.storage.write({table.name: {"1": row}})
