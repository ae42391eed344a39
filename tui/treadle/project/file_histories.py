"""What a session did to each file, under the name by which git knows that file.

A file keeps its history when it is moved, whether by a tool or by a command. What the user's own `!` commands did is
no part of it. On a disk that ignores letter case or the form of accents, the model may have spelled a name otherwise
than git does, and git would take that for a second file.
"""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from treadle.sessions.entries import Change
from treadle.sessions.log import Log
from treadle.workspace.versions import Version, is_uncopied


class Step(NamedTuple):
    """One change of the session's. A side is None where no file stood."""

    path: str
    before: Version | None
    after: Version | None
    moved_from: str = ""


@dataclass(slots=True)
class FileHistory:
    steps: list[Step] = field(default_factory=list)
    earlier_paths: list[str] = field(default_factory=list)
    """The paths from which the session moved the file here."""

    @property
    def is_deleted(self) -> bool:
        return self.steps[-1].after is None

    @property
    def hashes(self) -> set[str]:
        """Of every version that the session found or left."""
        versions = [step.before for step in self.steps] + [step.after for step in self.steps]
        return {version.hash for version in versions if version}


def file_histories(
    log: Log, positions: list[int], workspace: Path, repository: Path, tracked: Iterable[str]
) -> dict[str, FileHistory]:
    """Of the changes at `positions`, by path from the top of the repository. `tracked` are the paths that git has."""
    steps = _steps(log, positions, workspace.relative_to(repository))
    removed = {step.moved_from for step in steps} | {step.path for step in steps if step.after is None}
    names = _Names(repository, tracked, removed)
    histories: dict[str, FileHistory] = defaultdict(FileHistory)
    for step in steps:
        path = names.in_git(step.path)
        source = names.in_git(step.moved_from or step.path)
        if source != path:
            moved = histories[source]
            histories[path] = FileHistory(list(moved.steps), [*moved.earlier_paths, source])
            moved.steps.append(Step(source, step.before, None))
        histories[path].steps.append(step)
    return dict(histories)


def unknown_writers(log: Log, positions: list[int], prefix: Path) -> set[str]:
    """The files with a change that may as well be the user's, or that was not copied. `prefix` is the workspace's."""
    changes = [log.change(position) for position in positions if not _is_users(log, position)]
    return {(prefix / change.path).as_posix() for change in changes if _has_unknown_writer(change)}


def _steps(log: Log, positions: list[int], prefix: Path) -> list[Step]:
    steps = []
    for _, change_set in groupby(positions, key=lambda position: id(log.provenance[position].origin)):
        together = []
        for position in change_set:
            change = log.change(position)
            if _has_unknown_writer(change) or _is_users(log, position):
                continue
            step = Step((prefix / change.path).as_posix(), _as_file(change.before), _as_file(change.after))
            if change.moved_from:
                step = step._replace(moved_from=(prefix / change.moved_from).as_posix())
            if step.before or step.after:
                together.append(step)
        steps += _with_moves(together)
    return steps


def _is_users(log: Log, position: int) -> bool:
    provenance = log.provenance[position]
    # In a session that an earlier version stored, only the prompt tells.
    return provenance.origin.by_user or provenance.prompt.startswith("!")


def _has_unknown_writer(change: Change) -> bool:
    return change.doubt == "writer" or is_uncopied(change.after)


def _as_file(version: Version | None) -> Version | None:
    if version and version.hash:
        return version
    return None


def _with_moves(steps: list[Step]) -> list[Step]:
    """Joins a deletion and the arrival of the same bytes elsewhere into one move."""
    departures: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        if step.before and not step.after:
            departures[step.before.hash].append(step)
    joined = set()
    result = []
    for step in steps:
        if step.after and not step.moved_from and departures[step.after.hash]:
            departure = departures[step.after.hash].pop(0)
            joined.add(departure)
            result.append(Step(step.path, departure.before, step.after, departure.path))
        else:
            result.append(step)
    return [step for step in result if step not in joined]


class _Names:
    """Finds git's own spelling of a path."""

    def __init__(self, root: Path, tracked: Iterable[str], removed: set[str]) -> None:
        """`removed` are the paths that the session deleted or moved away, so another spelling of one is a rename."""
        self._root = root
        self._tracked = set(tracked)
        self._by_folded = {_folded(path): path for path in self._tracked - removed}
        self._listing = cache(_listing)

    def in_git(self, path: str) -> str:
        if path in self._tracked:
            return path
        on_disk = self._on_disk(path)
        twin = self._by_folded.get(_folded(path))
        if twin is None:
            return on_disk
        both_are_gone = not os.path.lexists(self._root / path) and not os.path.lexists(self._root / twin)
        if both_are_gone or self._on_disk(twin) == on_disk:
            return twin
        return on_disk

    def _on_disk(self, path: str) -> str:
        """`path` as its folders list it."""
        place = self._root
        for name in path.split("/"):
            listing = self._listing(place)
            place /= name
            if name not in listing and os.path.lexists(place):
                alike = (entry for entry in listing if _folded(entry) == _folded(name))
                place = place.with_name(next(alike, name))
        return place.relative_to(self._root).as_posix()


def _listing(folder: Path) -> set[str]:
    try:
        return {entry.name for entry in folder.iterdir()}
    except OSError:
        return set()


def _folded(path: str) -> str:
    return unicodedata.normalize("NFD", path).casefold()
