"""Naming changed files in a sentence."""

from collections.abc import Sequence

from treadle import counting
from treadle.workspace.versions import Version

_MOST_NAMES = 12


def letter(before: Version | None, after: Version | None) -> str:
    return "A" if before is None else "D" if after is None else "M"


def listed(names: Sequence[str]) -> str:
    return counting.listed(names, _MOST_NAMES)
