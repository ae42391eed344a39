"""Small things that treadle remembers for the user: the last model, windows, paired servers."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypedDict

import msgspec

from treadle.disk import private_folder, write_atomically
from treadle.errors import TreadleError


class _Experience(TypedDict, total=False):
    protocol: str | None
    speed: float | None
    host: str


STATE_TYPES: Mapping[str, Any] = {
    "model": str,
    "openai_model": str,
    "theme": str,
    "experience": dict[str, _Experience],
    "typed_windows": dict[str, int | None],
    "windows": dict[str, int | None],
    "on_cpu": dict[str, bool],
    "drafting": dict[str, bool],
    "imports": dict[str, str],
    "unfinished_pull": str,
}
"""What the keys of `state.json` hold."""


class State:
    """A private JSON object that several windows may share. A key in `types` holds that type or null."""

    def __init__(self, path: Path, types: Mapping[str, Any] | None = None) -> None:
        self.path = path
        self._types = types or {}

    def get(self, key: str, default: Any = None) -> Any:
        return self._read().get(key, default)

    def set(self, key: str, value: Any) -> None:
        if self.get(key) != value:
            self.update(key, lambda _: value)

    def update(self, key: str, change: Callable[[Any], Any]) -> None:
        """Store `change(current value or None)`, with no other window writing in between."""
        from filelock import FileLock

        try:
            private_folder(self.path.parent)
            with FileLock(self.path.with_suffix(".lock"), timeout=5):
                values = self._read()
                values[key] = change(values.get(key))
                write_atomically(self.path, json.dumps(values, indent=1).encode())
        except OSError as error:
            raise TreadleError(
                f"Cannot save {self.path}: {error.strerror or 'it is locked'}. "
                "Free some disk space, or set TREADLE_HOME to a folder that you can write."
            ) from None

    def _read(self) -> dict[str, Any]:
        try:
            values = {**json.loads(self.path.read_bytes())}
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (OSError, ValueError, TypeError) as error:
            raise TreadleError(f"Cannot read {self.path}: {error}. Mend it, or delete it to start afresh.") from None
        for key, wanted in self._types.items():
            try:
                msgspec.convert(values.get(key), wanted | None)
            except msgspec.ValidationError as error:
                raise TreadleError(
                    f'Cannot read "{key}" in {self.path}: {error}. Mend that key, or delete it.'
                ) from None
        return values
