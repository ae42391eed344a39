"""Changing `config.toml`, keeping the user's comments and layout.

The file is read afresh under a lock. The change is made twice: in tomlkit's document, which keeps the layout, and in
plain dictionaries, which say what the file should mean afterwards. It is written only if the two agree.
"""

import tomllib
from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any

from treadle.config.files import checked_settings, read_text
from treadle.config.folders import Folders, real_folder
from treadle.config.settings import PROJECT_SETTINGS
from treadle.config.tables import key_for
from treadle.disk import private_folder, write_atomically
from treadle.errors import TreadleError

Table = MutableMapping[str, Any]


def save_setting(folders: Folders, name: str, value: object, project: Path | None = None) -> None:
    """Set `name` everywhere, or for the folder `project` alone."""

    def change(table: Table, key: str) -> None:
        table[key] = value

    _edit(folders, name, project, change)


def add_to_setting(folders: Folders, name: str, value: str, project: Path | None = None) -> None:
    """Add to the list `name` everywhere, or for the folder `project` alone."""

    def change(table: Table, key: str) -> None:
        if key not in table:
            table[key] = [value]
        elif isinstance(table[key], str):
            table[key] = list(dict.fromkeys([str(table[key]), value]))
        elif value not in table[key]:
            table[key].append(value)

    _edit(folders, name, project, change)


def _edit(folders: Folders, name: str, project: Path | None, change: Callable[[Table, str], None]) -> None:
    import tomlkit
    from filelock import FileLock
    from tomlkit.exceptions import TOMLKitError

    file = folders.config_file.resolve()
    try:
        if project and name not in PROJECT_SETTINGS:
            raise ValueError("it is not a setting for one project")
        private_folder(file.parent)
        with FileLock(private_folder(folders.data) / "config.lock", timeout=5):
            text = ""
            if file.exists():
                text = read_text(file)
            document = tomlkit.parse(text)
            expected = tomllib.loads(text)
            checked_settings(expected, file)
            for top in (document, expected):
                table = _table_for(top, project)
                change(table, key_for(table, name))
            text = tomlkit.dumps(document)
            # TOML has many ways to lay out a table. A setting that landed in the wrong one could apply too widely.
            if tomllib.loads(text) != expected:
                raise ValueError("its tables are laid out in a way that treadle cannot add to")
            write_atomically(file, text.encode())
    except (OSError, ValueError, TOMLKitError) as error:
        cause = "the file can hold only UTF-8" if isinstance(error, UnicodeError) else error
        raise TreadleError(f"Cannot save {name} in {file}: {cause}. Set it there yourself.") from None


def _table_for(document: Table, project: Path | None) -> Table:
    """The project's own table, however its path is spelled there, or the top level. A missing table is made."""
    if project is None:
        return document
    real = project.resolve()
    tables = key_for(document, "project")
    if tables not in document:
        document[tables] = {}
    key = str(real)
    for spelling in document[tables]:
        if real_folder(spelling) == real:
            key = spelling
    if key not in document[tables]:
        document[tables][key] = {}
    # Looked up from the top each time: for tables that stand apart in the file, tomlkit hands out copies.
    table: Table = document[tables][key]
    return table
