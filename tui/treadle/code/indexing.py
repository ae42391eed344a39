"""The index's database, and putting files into it.

`files` has a row for each file, with the stamp by which a change is noticed. `definitions` has a row for each
definition, and for each block of lines between them. The rows that together cover a file exactly once are its *parts*.
Only parts are searched, so only they have a row in the full-text table `words`.

Run as a program, this module is a worker, which indexes the files that it is sent.
"""

import json
import os
import re
import sqlite3
import stat
import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from treadle.code.definition import Definition
from treadle.code.definitions import definitions, parts
from treadle.code.grammars import MAX_PARSED_CHARACTERS
from treadle.code.languages import Language, language_of
from treadle.code.places import importance, is_test_module
from treadle.code.terms import terms
from treadle.errors import Refusal
from treadle.messages import wellformed
from treadle.workspace.folder import Workspace
from treadle.workspace.secrets import is_secret
from treadle.workspace.stamps import is_racy, stamp_of
from treadle.workspace.text import split_lines

FORMAT = 3
"""Part of the database's file name. Raise it when the tables, the terms or the division into parts change."""
MAX_DATA_BYTES = 200_000
MAX_MEAN_LINE = 400
"""Past this a file is minified or generated."""

_BATCH_BYTES = 1_000_000
# Roughly right is enough: a string that is taken for a comment only counts a little differently.
_COMMENTS = {
    "#": re.compile(r'(#.*|"""(?s:.*?)(?:"""|\Z))'),
    "//": re.compile(r"(//.*|/\*(?s:.*?)(?:\*/|\Z))"),
}
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, stamp TEXT, parts INT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS definitions (
    id INTEGER PRIMARY KEY, path TEXT, name TEXT, start_line INT, end_line INT, kind TEXT, signature TEXT,
    own TEXT COLLATE NOCASE, importance REAL, is_part INT
);
CREATE INDEX IF NOT EXISTS by_path ON definitions (path);
CREATE INDEX IF NOT EXISTS by_name ON definitions (own);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (name, place, code, prose, tokenize = 'ascii');
CREATE VIRTUAL TABLE IF NOT EXISTS vocabulary USING fts5vocab (words, col);
"""


class _Words(NamedTuple):
    """The terms by which a part is found."""

    name: str
    place: str
    """Those of the definitions around it, and of its path."""
    code: str
    prose: str


class _Row(NamedTuple):
    definition: Definition
    words: _Words | None
    """None unless it is a part."""


class _IndexedFile(NamedTuple):
    path: str
    stamp: str
    rows: list[_Row]


def connect(database: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(database, timeout=60, isolation_level="IMMEDIATE")
    try:
        connection.executescript(_SCHEMA)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def stamp_text(info: os.stat_result) -> str:
    """A file's stamp, as the database holds it."""
    return str(stamp_of(info))


def is_wanted(path: str, info: os.stat_result) -> bool:
    """Whether a file is to be indexed. Code may be larger than other files."""
    if not stat.S_ISREG(info.st_mode) or not path.isprintable():
        return False
    if info.st_size <= MAX_DATA_BYTES:
        return True
    return info.st_size <= MAX_PARSED_CHARACTERS and language_of(path) is not None


def forget(connection: sqlite3.Connection, paths: Iterable[str]) -> None:
    for path in paths:
        ids = connection.execute("SELECT id FROM definitions WHERE path = ? AND is_part", (path,)).fetchall()
        connection.executemany("DELETE FROM words WHERE rowid = ?", ids)
        connection.execute("DELETE FROM definitions WHERE path = ?", (path,))
        connection.execute("DELETE FROM files WHERE path = ?", (path,))


def add(connection: sqlite3.Connection, workspace: Workspace, paths: list[str], lasting: bool = True) -> None:
    """Stores in batches, so that an interrupted run keeps what it did and several can share the database.

    What is not `lasting` is read again at the next refresh.
    """
    batch: list[_IndexedFile] = []
    size = 0
    parent = os.getppid()
    for path in paths:
        try:
            info = (workspace.root / path).stat()
        except OSError:
            continue
        stamp = ""  # This matches no file's, so the file is read again.
        if lasting and not is_racy(stamp_of(info)):
            stamp = stamp_text(info)
        batch.append(_IndexedFile(path, stamp, _read(workspace, path)))
        size += info.st_size
        if size > _BATCH_BYTES:
            _store(connection, batch)
            batch, size = [], 0
            is_orphaned_worker = __name__ == "__main__" and os.getppid() != parent
            if is_orphaned_worker:
                return
    _store(connection, batch)


def _read(workspace: Workspace, path: str) -> list[_Row]:
    """The file's rows. A secret, binary or minified file has none."""
    try:
        data = workspace.read(path) or b""
        if is_secret(path, data):
            return []
        text = wellformed(workspace.decode(path, data))
    except Refusal:
        return []
    lines = split_lines(text)
    if len(text) > MAX_MEAN_LINE * (len(lines) + 10):
        return []
    found = definitions(path, text)
    divided = parts(path, text, found)
    part_ids = {id(part) for part in divided}
    rows = [_Row(each, None) for each in found if id(each) not in part_ids]
    language = language_of(path)
    head_lines = {each.head_line for each in found}
    path_terms = _path_terms(path)
    for part in divided:
        # Of the blocks that a class is cut into, only the one that opens it goes by its name.
        has_own_name = part.own_name and (part.kind != "block" or part.head_line in head_lines)
        if has_own_name:
            own, around = part.own_name, part.owner
        else:
            own, around = "", part.name
        code, prose = _code_and_prose("".join(lines[part.start_line - 1 : part.end_line]), language)
        rows.append(_Row(part, _Words(terms(own), f"{terms(around)} {path_terms}", terms(code), terms(prose))))
    return rows


def _path_terms(path: str) -> str:
    """The terms of a file's name, without its suffix, and of the two folders above it."""
    without_suffix = path.rsplit(".", 1)[0]
    return terms(" ".join(without_suffix.split("/")[-3:]))


def _code_and_prose(text: str, language: Language | None) -> tuple[str, str]:
    """The text outside comments, and the text in them. A file that is not code is all prose."""
    if language is None:
        return "", text
    # Splitting at a group gives the text between matches, and the matches, in turn.
    pieces = _COMMENTS[language.comment].split(text)
    return " ".join(pieces[::2]), " ".join(pieces[1::2])


def _store(connection: sqlite3.Connection, batch: list[_IndexedFile]) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        forget(connection, (file.path for file in batch))
        for file in batch:
            _store_file(connection, file)


def _store_file(connection: sqlite3.Connection, file: _IndexedFile) -> None:
    path = file.path
    part_count = len([row for row in file.rows if row.words])
    connection.execute("INSERT INTO files VALUES (?, ?, ?)", (path, file.stamp, part_count))
    file_importance = importance(path)
    for each, words in file.rows:
        weight = file_importance
        if is_test_module(path, each.name):
            weight = importance(f"tests/{path}")
        columns = (path, each.name, each.start_line, each.end_line, each.kind, each.signature, each.own_name)
        added = connection.execute(
            "INSERT INTO definitions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (*columns, weight, words is not None)
        )
        if words:
            connection.execute(
                "INSERT INTO words (rowid, name, place, code, prose) VALUES (?, ?, ?, ?, ?)", (added.lastrowid, *words)
            )


if __name__ == "__main__":
    os.nice(10)  # The screen and the model come first.
    _database, _root, _encoding, _paths = json.loads(sys.stdin.readline())
    with closing(connect(Path(_database))) as _connection:
        add(_connection, Workspace(Path(_root), _encoding), _paths)
