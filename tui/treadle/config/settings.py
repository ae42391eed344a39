"""The settings, with their defaults. `docs/settings.md` describes each."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from treadle.config.backend_kinds import BACKEND_KINDS, BackendKind, BackendName
from treadle.config.folders import Folders, real_folder
from treadle.config.state import STATE_TYPES, State

ProtocolName = Literal["auto", "native", "xml", "plain"]
Approve = Literal["none", "reads", "edits", "sandboxed", "all"]
ASKING_ABOUT_EDITS = ("none", "reads")
Think = Literal["auto", "on", "off", "minimal", "low", "medium", "high", "xhigh", "max"]

MIN_WINDOW = 1024

PROJECT_SETTINGS = (
    "model",
    "protocol",
    "num_ctx",
    "approve",
    "max_steps",
    "temperature",
    "think",
    "encoding",
    "mcp",
    "allow_commands",
    "check_command",
    "command_timeout",
    "sandbox_paths",
    "sandbox_network",
)


class McpServer(Struct, frozen=True, forbid_unknown_fields=True):
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    tools: tuple[str, ...] | None = None
    timeout: Annotated[float, Meta(gt=0)] = 60
    cwd: str = ""
    enabled: bool = True
    unset_variables: tuple[str, ...] = ()
    """The `${NAME}`s in its settings that the environment does not have. With any, it cannot start."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """What `config.toml` may hold."""

    model: str | None = None
    host: str | None = None
    """None unless the user named one."""
    backend: BackendName = "ollama"
    protocol: ProtocolName = "auto"
    num_ctx: Annotated[int, Meta(ge=MIN_WINDOW)] | None = None
    approve: Approve = "reads"
    max_steps: Annotated[int, Meta(ge=1)] = 50
    temperature: Annotated[float, Meta(ge=0)] | None = None
    think: Think = "auto"
    encoding: str = "utf-8"
    warm: bool = True
    theme: str | None = None
    bell: bool = True
    allow_commands: tuple[str, ...] = ()
    check_command: str = ""
    command_timeout: Annotated[float, Meta(gt=0)] = 300
    stall_timeout: Annotated[float, Meta(gt=0)] = 600
    keys: dict[str, str] = {}
    mcp: dict[str, McpServer] = {}
    sandbox_paths: tuple[str, ...] = ()
    sandbox_network: bool = False
    project: dict[str, dict[str, Any]] = {}
    """Some of `PROJECT_SETTINGS` for each folder, by its path as the user wrote it."""


class Config(Settings, frozen=True):
    """The settings in force, with what only the environment can supply."""

    folders: Folders = field(default_factory=Folders.find)
    api_key: str = ""
    overridden: frozenset[str] = frozenset()
    """The settings that a flag or the environment decided, which a project's table leaves alone."""
    added_folders: tuple[Path, ...] = ()
    """Those that `--add-dir` names."""
    root: Path | None = None
    """The folder that `for_project` made these settings for."""
    general: "Config | None" = None
    """The settings that `for_project` started from."""

    def for_project(self, root: Path) -> "Config":
        """These settings, with the tables for `root` and the folders above it applied.

        The nearest folder's value wins, but lists and MCP servers add up.
        """
        root = root.resolve()
        if root == self.root:
            return self
        general = self.general or self
        values: dict[str, Any] = {}
        for table in _tables_above(root, general.project):
            for name in table.keys() - general.overridden:
                outer = values.get(name, getattr(general, name))
                values[name] = _combine(outer, table[name])
        values["mcp"] = enabled_servers(values.get("mcp", general.mcp))
        return replace(general, **values, root=root, general=general)

    @property
    def state(self) -> State:
        return State(self.folders.data / "state.json", STATE_TYPES)

    @property
    def backend_kind(self) -> BackendKind:
        return BACKEND_KINDS[self.backend]

    @property
    def url(self) -> str:
        return self.host or self.backend_kind.default_url

    def __repr__(self) -> str:
        # The key and the MCP servers' secrets must not reach a log or a traceback.
        return f"Config(backend={self.backend!r}, model={self.model!r})"


def enabled_servers(servers: dict[str, McpServer]) -> dict[str, McpServer]:
    return {name: server for name, server in servers.items() if server.enabled}


def _tables_above(root: Path, tables: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """The tables of `root` and of the folders that hold it, the outermost first."""
    by_depth = []
    for spelling, table in tables.items():
        folder = real_folder(spelling)
        if folder and root.is_relative_to(folder):
            by_depth.append((len(folder.parts), table))
    by_depth.sort(key=lambda pair: pair[0])
    return [table for _, table in by_depth]


def _combine(outer: Any, inner: Any) -> Any:
    if isinstance(inner, tuple):
        return tuple(dict.fromkeys((*outer, *inner)))
    if isinstance(inner, dict):
        return outer | inner
    return inner
