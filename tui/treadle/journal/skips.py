"""What the recording of a command passes over. `docs/undo.md` lists it for the user."""

import os
from contextlib import suppress
from pathlib import Path

from treadle.workspace.generated import ENVIRONMENT_MARKS

_REPOSITORIES = {b".git", b".hg", b".svn", b".jj"}
_DEPENDENCIES = {b"node_modules", b"bower_components", b".venv", b".tox", b".nox", b".gradle", b".terraform", b".next"}
_MAYBE_BUILT = {b"build", b"_build", b"dist", b"target", b"out", b"obj", b"vendor", b"Pods", b"coverage", b"htmlcov"}
_MARKERS = {*ENVIRONMENT_MARKS, "CACHEDIR.TAG", "CMakeCache.txt"}
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".DS_Store"}


def is_litter(name: str) -> bool:
    """Caches and editors' swap files, whose changes are not even worth a mention."""
    return name in _CACHES or (name[0] == "." and name.endswith((".treadle-tmp", ".swp", ".swo")))


def by_name(top: bytes, folder: bytes) -> bool:
    """A folder named `build` may hold source, so such a name counts only if an ignore file has it too."""
    parent, _, name = folder[:-1].rpartition(b"/")
    if name in _MAYBE_BUILT:
        return _ignores(top + parent, b"/" + name, name) or _ignores(top, folder[:-1], name)
    return name in _REPOSITORIES or name in _DEPENDENCIES


def by_content(names: list[str]) -> bool:
    """Environments and build folders of any name are known by a file that their tool leaves in them."""
    return not _MARKERS.isdisjoint(names)


def signs(folder: bytes) -> list[int]:
    """Times that give away most changes to a skipped folder. Even `git status` touches `.git` itself."""
    found = []
    for name in (b"HEAD", b"logs/HEAD", b"logs/refs/stash") if folder.endswith(b"/.git/") else (b"",):
        with suppress(OSError):
            found.append(os.lstat(folder + name).st_mtime_ns)
    return found


def _ignores(folder: bytes, path: bytes, name: bytes) -> bool:
    try:
        text = Path(os.fsdecode(folder), ".gitignore").read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError:
        return False
    lines = {line.strip().removesuffix(b"/") for line in text.splitlines()}
    if any(line.startswith(b"!") and name in line for line in lines):
        return False
    return not lines.isdisjoint((name, b"**/" + name, path, b"/" + path))
