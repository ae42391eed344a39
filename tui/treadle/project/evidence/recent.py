"""The parts of the code that have changed lately, since a new fault is most often in new code."""

import heapq
from collections.abc import Collection
from contextlib import suppress

from treadle.errors import Refusal, TreadleError
from treadle.project.evidence.sources import Part, Sources
from treadle.shell.git import Git

NEWEST_FILES = 12


def recently_changed(sources: Sources, blamed: Collection[str], test: Part | None) -> list[Part]:
    """What the staged edits of the `blamed` files change, or else what differs from the last commit."""
    paths = blamed or _newest_files(sources)
    changed = _changed_since("HEAD", paths, sources)
    # If the failing test is committed and the code is too, the last commit is the likeliest to have broken it.
    if not changed and test and _is_committed(test.path, sources):
        return _changed_since("HEAD~1", paths, sources)
    return changed


def _newest_files(sources: Sources) -> list[str]:
    modified = {}
    for path in sources.paths:
        with suppress(OSError):
            modified[path] = (sources.door.workspace.root / path).stat().st_mtime
    newest = heapq.nlargest(NEWEST_FILES, modified, key=modified.__getitem__)
    return [path for path in newest if path not in sources.staged]


def _changed_since(commit: str, paths: Collection[str], sources: Sources) -> list[Part]:
    """The parts of these files that the commit does not have, other than tests. Spacing does not count."""
    changed = []
    for path in paths:
        with suppress(Refusal):
            earlier = _earlier_version(commit, path, sources)
            if earlier is None:
                continue
            before = _squeezed(sources.door.workspace.decode(path, earlier))
            changed += [part for part in sources.parts(path) if _squeezed(sources.text(part)) not in before]
    return [part for part in changed if not sources.is_test(part)]


def _earlier_version(commit: str, path: str, sources: Sources) -> bytes | None:
    """None if the commit has no such file, or has it as it is now."""
    if path in sources.staged:
        return sources.staged[path].old or b""
    committed = _read_committed(commit, path, sources)
    if committed is None or committed == sources.door.workspace.read(path):
        return None
    return committed


def _is_committed(path: str, sources: Sources) -> bool:
    committed = _read_committed("HEAD", path, sources)
    return committed is not None and committed == sources.door.workspace.read(path)


def _read_committed(commit: str, path: str, sources: Sources) -> bytes | None:
    # Unlike `git diff`, reading a blob runs no filter or monitor that the repository's settings name.
    with suppress(TreadleError):
        return Git(sources.door.workspace.root).read(f"{commit}:./{path}")
    return None


def _squeezed(text: str) -> str:
    return " ".join(text.split())
