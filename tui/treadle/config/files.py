"""Reading the files that users write for treadle."""

import re
import tomllib
from pathlib import Path
from typing import Any

import webencodings
from msgspec.structs import replace

from treadle.config.mcp import read_servers
from treadle.config.settings import Settings
from treadle.config.tables import by_name, convert
from treadle.errors import TreadleError

MAX_BYTES = 2**20

# How a line that is not TOML looks, and the fix. The first that fits is given.
_TOML_SLIPS = (
    (r"\r.", "Its lines end in CR alone. Save it with LF or CRLF."),
    (r"^\s*```", "Remove the lines with ```, which belong to the page that this was copied from."),
    (r"[“”‘’]", "Use straight quotes around the value of KEY."),
    (r"[^\S \t\r]|[\u200b\ufeff]", "That line has a special space. Type its spaces anew."),
    (r'^\s*\{|"\s*:', 'That is JSON. In TOML, write key = "text", and put an MCP server under [mcp.NAME].'),
    (r"=\s*(True|False|TRUE|FALSE)\b", "Write the value of KEY in lower case: true or false."),
    (r'"[^"]*\\', "A backslash in the value of KEY needs single quotes around that value."),
    (r"""=\s*(?!(true|false|[\d._]+)\s*(#|$))[^\s"'\[{]""", 'Put the value in quotes: KEY = "…".'),
    (r"""=\s*\[\s*[^\s"'\]]""", 'Put each item in quotes: KEY = ["…", "…"].'),
)


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """The file's text. It is read as UTF-8, unless it begins with the byte order mark of another encoding."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise TreadleError(f"{path} is over the limit of {limit >> 20} MB. Check that it is the right file.")
        return webencodings.decode(data, "utf-8", "strict")[0]
    except OSError as error:
        raise TreadleError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise TreadleError(f"{path}, line {line}, is not UTF-8. Save the file as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise TreadleError(f"{path} is not valid TOML: {error}. {_toml_advice(text, str(error))}") from None


def checked_settings(table: dict[str, Any], source: object) -> Settings:
    values = with_usual_names(table, source)
    projects = values.get("project", {})
    if not isinstance(projects, dict) or not all(isinstance(project, dict) for project in projects.values()):
        raise TreadleError(f'{source}: settings for a project need its folder. Put them under [project."/path/to/it"].')
    if isinstance(values.get("keys"), dict):
        values["keys"] = {action: _with_commas(keys) for action, keys in values["keys"].items()}
    servers = read_servers(values.pop("mcp", {}), source)
    return replace(convert(values, Settings, source), mcp=servers)


def with_usual_names(table: dict[str, Any], source: object) -> dict[str, Any]:
    """The settings under treadle's names. Other agents' `mcp_servers` and `mcpServers` are added to `mcp`."""
    values = by_name(table, source, {"mcpservers": "mcp_servers"})
    pasted = values.get("mcp_servers")
    own = values.get("mcp", {})
    if isinstance(pasted, dict) and isinstance(own, dict):
        if twice := pasted.keys() & own.keys():
            raise TreadleError(f"{source}: the MCP server {min(twice)} is set twice. Remove one.")
        values["mcp"] = own | values.pop("mcp_servers")
    return values


def _with_commas(keys: object) -> object:
    if isinstance(keys, list):
        return ",".join(map(str, keys))
    return keys


def _toml_advice(text: str, error: str) -> str:
    """The fix for the line that tomllib's `error` points at."""
    lines = text.rstrip().split("\n")
    place = re.search(r"at line (\d+)", error)
    line = lines[-1]
    if place and int(place[1]) <= len(lines):
        line = lines[int(place[1]) - 1]
    setting = re.match(r"\s*([\w.-]+)\s*=", line)
    for pattern, advice in _TOML_SLIPS:
        if re.search(pattern, line):
            return advice.replace("KEY", setting[1] if setting else "key")
    return 'Mend that line. A setting is written key = "text", and each key and [table] comes only once.'
