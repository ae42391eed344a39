"""What the recording of a command passes over, and how it still notices a change there.

`docs/contributing/undo.md` lists these rules.
"""

import os
import stat
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from treadle.workspace.birth import birth_time
from treadle.workspace.generated import CACHES, GENERATED, MADE_BESIDE
from treadle.workspace.stamps import stamp_of

# Even `git status` touches `.git` itself, so these files stand for it.
_GIT_STATE = (b"HEAD", b"logs/HEAD", b"logs/refs/stash")


def is_litter(name: str) -> bool:
    """Whether `name` is a cache or an editor's swap file, whose changes are not even worth a mention."""
    if name in CACHES or name == ".DS_Store":
        return True
    return name[0] == "." and name.endswith((".treadle-tmp", ".swp", ".swo"))


def generated_among(names: Collection[str]) -> frozenset[str]:
    """The names that stand for a tool's own folders, in a folder that holds `names`."""
    generated = GENERATED
    for mark, made in MADE_BESIDE.items():
        if mark in names:
            generated |= made
    return generated


def signs(folder: bytes) -> list[int]:
    """A skipped folder's time of birth, and then times that move when an entry directly in it comes or goes."""
    watched: tuple[bytes, ...] = (b"",)
    if folder.endswith(b"/.git/"):
        watched = _GIT_STATE
    found = [birth_time(folder)]
    for name in watched:
        with suppress(OSError):
            found.append(os.lstat(folder + name).st_mtime_ns)
    return found


def fingerprint(path: str, most_entries: int) -> int | None:
    """A number that changes when the file does, or any file among a folder's first entries. None if it is absent."""
    try:
        info = os.lstat(path)
    except OSError:
        return None
    if not stat.S_ISDIR(info.st_mode):
        return hash(stamp_of(info))
    total = 0
    for entry in islice(entries_below(path), most_entries):
        with suppress(OSError):
            if not entry.is_dir(follow_symlinks=False):
                total += hash((entry.path, stamp_of(entry.stat(follow_symlinks=False))))
    return total


def entries_below(top: str) -> Iterator[os.DirEntry[str]]:
    """Shallow ones first. Hidden folders are not entered, since tools keep caches in those, as in `.vite`."""
    waiting = deque([top])
    while waiting:
        with suppress(OSError), os.scandir(waiting.popleft()) as entries:
            for entry in entries:
                if is_litter(entry.name):
                    continue
                yield entry
                if entry.name[0] != "." and entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
