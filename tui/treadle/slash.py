"""Reading `/NAME ARGUMENT`, for treadle's own commands and for a project's."""

import re
from dataclasses import dataclass

PROJECT_PREFIX = "project:"
"""`/project:commit` is the project's `commit`, even though treadle has a command of that name."""

_SLASH = re.compile(r"\s*/(\S+)(.*)", re.DOTALL)
_PLAIN_NAME = re.compile(r"[\w:-]+")


@dataclass(frozen=True, slots=True)
class Slash:
    """Text that starts with a slash, such as `/Undo a.py`."""

    text: str
    """All of it, as typed."""
    word: str
    """The first word as typed, without the slash: `Undo`."""
    argument: str

    @property
    def name(self) -> str:
        return self.word.lower()

    @property
    def looks_like_command(self) -> bool:
        """False for a prompt that starts with a path, such as `/etc/hosts is odd`."""
        return bool(_PLAIN_NAME.fullmatch(self.word))


def parse_slash(text: str) -> Slash | None:
    found = _SLASH.fullmatch(text)
    if not found:
        return None
    return Slash(text, found[1], found[2].strip())
