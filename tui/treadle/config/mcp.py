"""The `[mcp.NAME]` tables, which people mostly paste from a server's README or from another agent's settings.

Other programs' names for a key are understood, and `${VARIABLE}` is filled in from the environment. A variable that is
not set stops only its own server, and only when that is started.
"""

import os
import re
import shlex
from typing import Any

from msgspec.structs import replace

from treadle.config.settings import McpServer
from treadle.config.tables import by_name, checked, convert
from treadle.errors import TreadleError

_KEYS = ("command", "args", "env", "cwd", "url", "headers", "tools", "timeout", "enabled")
_OTHER_NAMES = {
    "environment": "env",
    "serverurl": "url",
    "httpurl": "url",
    "http_headers": "headers",
    "enabled_tools": "tools",
    "includetools": "tools",
    "tool_timeout_sec": "timeout",
    "transport": "type",
    "transporttype": "type",
}
# treadle has its own rules for asking and for how long a start may take.
_WITHOUT_EFFECT = ("name", "description", "autoapprove", "alwaysallow", "trust", "startup_timeout_sec")
_TYPES = ("stdio", "local", "http", "streamablehttp", "remote")
_VARIABLE = re.compile(r"\$(?P<escaped>\$\{)|\$\{(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}")


def read_servers(tables: object, source: object) -> dict[str, McpServer]:
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise TreadleError(f"{source}: an MCP server needs a name. Put its settings under [mcp.NAME].")
    return {name: _server(table, f"{source}, MCP server {name}") for name, table in tables.items()}


def _server(table: dict[str, Any], source: str) -> McpServer:
    values = by_name(table, source, _OTHER_NAMES)
    for name in _WITHOUT_EFFECT:
        values.pop(name, None)
    kind = str(values.pop("type", "stdio"))
    if re.sub(r"[-_ ]", "", kind.lower()) not in _TYPES:
        raise TreadleError(f"{source}: type cannot be {kind!r}. Use stdio, or http with the streamable HTTP address.")
    if "disabled" in values:
        values["enabled"] = not checked("disabled", values.pop("disabled"), bool, source)
    _tidy_command(values, source)
    _tidy_variables(values, source)
    for name in values:
        if name not in _KEYS:
            raise TreadleError(f"{source}: unknown key {name!r}. The keys are: {', '.join(_KEYS)}.")
    return _expanded(convert(values, McpServer, source))


def _tidy_command(values: dict[str, Any], source: str) -> None:
    """Make `command` the program alone, and `args` a list of texts."""
    args = values.get("args", [])
    if isinstance(args, str):
        try:
            args = shlex.split(args)
        except ValueError:
            raise TreadleError(f'{source}: args has an open quote. Write it like args = ["one", "two"].') from None
    if not isinstance(args, list):
        args = [args]
    command = values.get("command")
    if isinstance(command, list) and command:
        values["command"] = command[0]
        args = [*command[1:], *args]
    values["args"] = [_as_text(arg) for arg in args]


def _tidy_variables(values: dict[str, Any], source: str) -> None:
    """Make `env` and `headers` tables of texts, with what Codex's settings take from the environment."""
    passed_on = checked("env_vars", values.pop("env_vars", ()), tuple[str, ...], source)
    added = {"env": {name: f"${{{name}}}" for name in passed_on if name in os.environ}, "headers": {}}
    if token := values.pop("bearer_token_env_var", ""):
        added["headers"]["Authorization"] = f"Bearer ${{{token}}}"
    for name, more in added.items():
        table = values.get(name, {})
        if isinstance(table, dict):
            values[name] = more | {key: _as_text(value) for key, value in table.items()}


def _as_text(value: object) -> object:
    """A number or a switch as the text that a program would get."""
    if isinstance(value, int | float):
        return str(value).lower()
    return value


def _expanded(server: McpServer) -> McpServer:
    unset: dict[str, None] = {}

    def value(variable: re.Match[str]) -> str:
        if variable["escaped"]:
            return "${"
        if variable["default"] is not None:
            return os.environ.get(variable["name"]) or variable["default"]
        if variable["name"] not in os.environ:
            unset[variable["name"]] = None
        return os.environ.get(variable["name"], "")

    def text(written: str) -> str:
        if written == "~" or written.startswith("~/"):
            written = os.path.expanduser(written)  # noqa: PTH111 - a Path would change the rest of the text
        return _VARIABLE.sub(value, written)

    server = replace(
        server,
        command=text(server.command),
        args=tuple(map(text, server.args)),
        env={name: text(written) for name, written in server.env.items()},
        cwd=text(server.cwd),
        url=text(server.url),
        headers={name: text(written) for name, written in server.headers.items()},
    )
    return replace(server, unset_variables=tuple(unset))
