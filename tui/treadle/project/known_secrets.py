"""Knowing a copy of one of the project's secret files, or of a value in one, under any name."""

import re
from collections.abc import Iterable

# A setting such as `API_TOKEN=abc`, `"password": "abc"` or `DATABASE_URL=postgres://me:abc@host`.
_SETTING = re.compile(
    rb"""(?:key|secret|token|passw(?:or)?d|pwd)\w*["']?[ \t]*[=:][ \t]*["']?([^\s"',]{8,})|://[^\s:/@]+:([^\s@]{8,})@""",
    re.IGNORECASE,
)
_SHORTEST_COPY = 8


class KnownSecrets:
    def __init__(self, secret_files: Iterable[bytes]) -> None:
        self._copies: list[set[bytes]] = []
        self._values: set[bytes] = set()
        for data in secret_files:
            lines = _telling_lines(data)
            if sum(map(len, lines)) >= _SHORTEST_COPY:
                self._copies.append(lines)
            for line in lines:
                self._values.update(value or password for value, password in _SETTING.findall(line))

    def found_in(self, data: bytes, but_not_in: bytes = b"") -> bool:
        """Whether `data` holds a secret value, or all the lines of a secret file, and `but_not_in` does not."""
        if any(value in data and value not in but_not_in for value in self._values):
            return True
        if not self._copies:
            return False
        lines = _telling_lines(data)
        earlier = _telling_lines(but_not_in)
        return any(copy <= lines and not copy <= earlier for copy in self._copies)


def _telling_lines(data: bytes) -> set[bytes]:
    """The lines that are neither blank nor comments."""
    stripped = (line.strip() for line in data.splitlines())
    return {line for line in stripped if line and not line.startswith(b"#")}
