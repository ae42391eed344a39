"""Naming changed files in a sentence."""

from collections.abc import Sequence

from treadle import counting
from treadle.sessions.entries import Change
from treadle.workspace.versions import Version, is_folder

_MOST_NAMES = 12


def listed(names: Sequence[str]) -> str:
    return counting.listed(names, _MOST_NAMES)


def lettered(changes: Sequence[Change]) -> list[tuple[str, str]]:
    """Each changed path after its letter: A, M or D. A folder is listed, with a slash, only if nothing in it is."""
    befores: dict[str, Version | None] = {}
    afters: dict[str, Version | None] = {}
    for change in changes:
        befores.setdefault(change.source, change.before)
        afters[change.source] = None
        befores.setdefault(change.path, None)
        afters[change.path] = change.after
    parents = {path.rpartition("/")[0] for path in afters}
    found = []
    for path, after in sorted(afters.items()):
        letter = _letter(befores[path], after)
        if not is_folder(after or befores[path]):
            found.append((letter, path))
        elif path not in parents:
            found.append((letter, f"{path}/"))
    return found


def _letter(before: Version | None, after: Version | None) -> str:
    if before is None:
        return "A"
    if after is None:
        return "D"
    return "M"
