"""Listing the files of a folder that are worth looking at.

The walk is breadth first and lazy, so a caller that wants a few files pays for a few folders. Each folder carries the
ignore rules that apply in it, which start afresh at a nested repository. Generated folders and environments of
installed packages are left out, and links to folders are not followed. As in git, `.gitignore` does not hide a tracked
file. `.ignore` does, since that is what it is for.
"""

# Making a Path for each file would take ten times as long as the walk itself.
# ruff: noqa: PTH112, PTH118

import os
from collections import deque
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from treadle.workspace.generated import ENVIRONMENT_MARKS, GENERATED
from treadle.workspace.git_index import Index
from treadle.workspace.git_settings import excluded
from treadle.workspace.patterns import Patterns
from treadle.workspace.repository import repository_root, small_text

_RULE_FILES = (".git", ".gitignore", ".ignore")


class _Rules(NamedTuple):
    """What decides which of one folder's entries are ignored."""

    patterns: Patterns
    tracked: Index | None = None
    only_tracked: bool = False
    """The folder is ignored itself, and is entered only for the tracked files in it."""

    def ignored(self, folder: str, names: set[str], folders: Container[str]) -> tuple[set[str], set[str]]:
        """The names that a rule hides, and those that it would hide if git did not track them."""
        matched = self.patterns.among(names, folders) if self.patterns.rules else {}
        ignored = set(names if self.only_tracked else matched) - GENERATED
        if not ignored or self.tracked is None:
            return ignored, set()
        spared = {name for name in ignored if self.tracked.tracks(folder + name)}
        spared -= {name for name, rule in matched.items() if rule.hides_tracked}
        return ignored - spared, spared

    def inside(self, name: str, only_tracked: bool = False) -> "_Rules":
        return _Rules(self.patterns.inside(name), self.tracked, only_tracked)


def walk(root: Path, top: Path, depth: int | None = None) -> Iterator[str]:
    """The files under `top`, named from `root`, shallow ones first. With `depth`, the folders that deep as `name/`."""
    start = top.relative_to(root).as_posix()
    if not os.path.isdir(top):
        if os.path.lexists(top):
            yield start
        return
    base = os.path.join(root, "")
    top_prefix = "" if top == root else f"{start}/"
    waiting = deque([(top_prefix, _rules_for(root, top), 1)])
    while waiting:
        prefix, rules, level = waiting.popleft()
        files, folders = _entries(base + prefix)
        names = {*files, *folders}
        if level > 1 and not names.isdisjoint(ENVIRONMENT_MARKS):
            continue
        if rules and not names.isdisjoint(_RULE_FILES):
            rules = _with_own_rules(rules, base + prefix, names)
        ignored, spared = rules.ignored(base + prefix, names, folders) if rules else (set(), set())
        hidden = GENERATED | ignored if ignored else GENERATED
        yield from [prefix + name for name in files if name not in hidden]
        subfolders = [entry for name, entry in folders.items() if name not in hidden]
        if level == depth:
            yield from [f"{prefix}{entry.name}/" for entry in subfolders if not _is_environment(entry.path)]
            continue
        for entry in subfolders:
            if not entry.is_symlink():
                inherited = rules.inside(entry.name, only_tracked=entry.name in spared) if rules else None
                waiting.append((f"{prefix}{entry.name}/", inherited, level + 1))


def everything_in(root: Path, top: str) -> Iterator[tuple[str, bool]]:
    """Every path below the folder `top`, ignored or not, and whether it is a folder. A link to one is not.

    Paths are named from `root`, a folder before what it holds. Raises OSError if a folder cannot be listed.
    """
    waiting = deque([top])
    while waiting:
        folder = waiting.popleft()
        with os.scandir(os.path.join(root, folder)) as entries:
            for entry in entries:
                path = os.path.normpath(f"{folder}/{entry.name}")
                is_folder = entry.is_dir(follow_symlinks=False)
                if is_folder:
                    waiting.append(path)
                yield path, is_folder


def _entries(folder: str) -> tuple[list[str], dict[str, os.DirEntry[str]]]:
    """A folder's files by name, and its subfolders. A folder that cannot be read has neither."""
    files, folders = [], {}
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            try:
                if entry.is_dir():
                    folders[entry.name] = entry
                    continue
            except OSError:
                pass
            files.append(entry.name)
    return files, folders


def _rules_for(root: Path, top: Path) -> _Rules | None:
    """The ignore rules that `top` inherits from the folders above it.

    None if `top` is ignored itself, since whoever names such a folder wants all that is in it.
    """
    # Inside a repository git's rules say where ignore files start to apply. Outside one, only the workspace's count.
    folder = repository_root(root) or root
    rules = _Rules(Patterns())
    for name in top.relative_to(folder).parts:
        rules = _with_own_rules(rules, str(folder), _rule_files_in(folder))
        folder /= name
        hidden = name in GENERATED or rules.patterns.match(name, folder=True) or _is_environment(str(folder))
        if hidden and root in folder.parents:
            return None
        rules = _Rules(Patterns(), rules.tracked) if hidden else rules.inside(name)
    if top == root:
        return rules
    # No folder is called NUL, so only a rule that hides everything can match it.
    hides_all = _with_own_rules(rules, str(top), _rule_files_in(top)).patterns.match("\0", folder=True)
    if hides_all:
        return None
    return rules


def _rule_files_in(folder: Path) -> list[str]:
    return [name for name in _RULE_FILES if os.path.lexists(folder / name)]


def _with_own_rules(inherited: _Rules, folder: str, names: Container[str]) -> _Rules:
    """The rules in `folder`, which holds `names`: those inherited, unless it is a repository, and its own."""
    rules = inherited
    if ".git" in names:
        rules = _Rules(excluded(Path(folder)), Index(Path(folder)))
    patterns = rules.patterns
    for name in (".gitignore", ".ignore"):
        if name in names:
            lines = small_text(os.path.join(folder, name)).split("\n")
            patterns = patterns.plus(lines, hides_tracked=name == ".ignore")
    return rules._replace(patterns=patterns)


def _is_environment(folder: str) -> bool:
    return any(os.path.lexists(os.path.join(folder, mark)) for mark in ENVIRONMENT_MARKS)
