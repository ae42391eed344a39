"""Where treadle keeps its own files."""

import os
from dataclasses import dataclass
from pathlib import Path

from treadle.errors import TreadleError


def expand_home(path: str | Path) -> Path:
    """`path` with a leading `~` or `~name` spelled out. A file that really has such a name is taken as written."""
    expanded = Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises RuntimeError
    home_is_unknown = os.fspath(path).startswith("~") and not expanded.is_absolute()
    if home_is_unknown and not os.path.lexists(expanded):
        raise TreadleError(f"Cannot find the home folder {expanded.parts[0]} in {path}. Write the path in full.")
    return expanded


def real_folder(path: str) -> Path | None:
    """Where a path in `config.toml` leads. None for a relative one, which would mean whatever folder is current."""
    try:
        expanded = expand_home(path.strip())
        if not expanded.is_absolute():
            return None
        return Path(os.path.realpath(expanded))
    except (TreadleError, ValueError):
        return None


@dataclass(frozen=True, slots=True)
class Folders:
    config: Path
    data: Path

    @classmethod
    def find(cls) -> "Folders":
        if home := os.environ.get("TREADLE_HOME"):
            folder = expand_home(home).absolute()
            return cls(folder, folder)
        import platformdirs

        return cls(platformdirs.user_config_path("treadle", False), platformdirs.user_data_path("treadle", False))

    @property
    def config_file(self) -> Path:
        return self.config / "config.toml"

    @property
    def themes(self) -> Path:
        return self.config / "themes"

    @property
    def cache(self) -> Path:
        """The folder for what can be made again, such as the index of each workspace."""
        return self.data / "cache"

    @property
    def sessions(self) -> Path:
        return self.data / "sessions"
