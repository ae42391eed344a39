"""What can be learnt about a git repository from its files, without starting git."""

import os
import re
from pathlib import Path

_MOST_BYTES = 2**20
_BRANCH_PREFIX = "ref: refs/heads/"


def repository_root(folder: Path) -> Path | None:
    """The top of the repository that holds `folder`, or None."""
    for place in (folder, *folder.parents):
        if os.path.lexists(place / ".git"):
            return place
    return None


def branch(folder: Path) -> str:
    """The branch that is checked out, or the start of a detached commit's hash. Empty outside a repository."""
    root = repository_root(folder)
    if root is None:
        return ""
    head = small_text(git_folder(root) / "HEAD").strip()
    if re.fullmatch("[0-9a-f]{40,64}", head):
        return head[:7]
    # A repository that keeps its references in a reftable has this placeholder for a branch.
    is_placeholder = head.endswith("/.invalid")
    if is_placeholder or not head.startswith(_BRANCH_PREFIX):
        return ""
    return head.removeprefix(_BRANCH_PREFIX)


def small_text(path: str | Path) -> str:
    """One of git's own small files. It is empty if it cannot be read, as it is for git."""
    try:
        if not os.path.isfile(path):  # noqa: PTH113
            return ""
        with open(path, "rb") as file:  # noqa: PTH123
            return file.read(_MOST_BYTES).decode("utf-8-sig", "surrogateescape")
    except OSError:
        return ""


def git_folder(root: Path) -> Path:
    """The folder with git's own files. In a linked work tree or a submodule, `.git` is a file that names it."""
    named = small_text(root / ".git").removeprefix("gitdir:").strip()
    return root / (named or ".git")
