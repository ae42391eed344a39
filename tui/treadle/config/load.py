"""Gathering the settings. A flag beats the environment, and the environment beats `config.toml`.

The kind of backend is decided first, since it says which environment variables count. The tables for single projects
are only checked here; `Config.for_project` applies them.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from treadle.charsets import named_in_settings
from treadle.config.backend_kinds import BACKEND_KINDS
from treadle.config.env_file import EnvFile
from treadle.config.files import checked_settings, read_toml, with_usual_names
from treadle.config.folders import Folders, real_folder
from treadle.config.hosts import server_url
from treadle.config.settings import PROJECT_SETTINGS, Config, Settings, enabled_servers
from treadle.errors import TreadleError


def load_config(flags: Mapping[str, Any] | None = None, env_file: Path | None = None) -> Config:
    """`flags` holds settings by name, None where not given. `env_file` overrides the environment."""
    folders = Folders.find()
    file = folders.config_file
    saved = Settings()
    if file.exists():
        saved = checked_settings(read_toml(file), file)
    overrides = _overrides(saved, flags or {}, env_file)

    values = msgspec.structs.asdict(saved) | overrides
    if values["host"]:
        values["host"] = server_url(values["host"], BACKEND_KINDS[values["backend"]].address)
    else:
        values["host"] = None
    values["mcp"] = enabled_servers(saved.mcp)
    values["project"] = {key: _project_table(key, table, file) for key, table in saved.project.items()}
    _check_encoding(values["encoding"], file)
    return Config(**values, folders=folders, overridden=frozenset(overrides))


def _overrides(saved: Settings, flags: Mapping[str, Any], env_file: Path | None) -> dict[str, Any]:
    """The settings that the flags and the environment decide."""
    given = {name: value for name, value in flags.items() if value is not None}
    from_file = EnvFile.read(env_file) if env_file else None
    if from_file and "backend" not in given:
        given["backend"] = from_file.backend(saved.backend)

    backend = given.get("backend", saved.backend)
    if backend not in BACKEND_KINDS:
        raise TreadleError(f"backend cannot be {backend!r}. Choose from: {', '.join(BACKEND_KINDS)}.")
    overrides: dict[str, Any] = {}
    if backend != saved.backend:
        # The saved host and model belong to the other kind of server.
        overrides = {"host": None, "model": None}
    for name, variable in BACKEND_KINDS[backend].variables.items():
        value = os.environ.get(variable, "").strip()
        if value:
            overrides[name] = value
    if from_file:
        overrides |= from_file.settings(backend)
    return overrides | given


def _project_table(key: str, table: dict[str, Any], file: Path) -> dict[str, Any]:
    """The checked settings of `[project."key"]`, under their usual names."""
    source = f'{file}, [project."{key}"]'
    if real_folder(key) is None:
        raise TreadleError(f"{source}: that is not a full path. Start it with / or ~/.")
    names = list(with_usual_names(table, source))
    for name in names:
        if name in PROJECT_SETTINGS:
            continue
        fix = "Check its spelling."
        if name in Settings.__struct_fields__:
            # A line added at the end of the file falls into the last table.
            fix = "Move it above the first table."
        raise TreadleError(f"{source}: a project cannot set {name!r}. {fix} It can set: {', '.join(PROJECT_SETTINGS)}.")
    settings = checked_settings(table, source)
    _check_encoding(settings.encoding, source)
    return {name: getattr(settings, name) for name in names}


def _check_encoding(label: str, source: object) -> None:
    if named_in_settings(label) is None:
        raise TreadleError(f"{source}: unknown encoding {label!r}. Use a name such as utf-8, gbk or latin1.")
