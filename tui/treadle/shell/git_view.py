"""Letting git give true answers in the sandbox, where the home folder and the project's secrets are hidden."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from treadle.errors import TreadleError
from treadle.shell.git import Git

_OWN_SETTINGS = (".gitconfig", ".config/git/config")
_NAMED_FILE = re.compile(r'^\s*(?:\[.*\]\s*)?(path|excludesfile|attributesfile)\s*=\s*"?([^"#;\n]+)', re.I | re.M)
_CREDENTIAL = re.compile(
    rb"(?<=://)[^/\s:@]+:[^/\s@]+@|(?<=https://)[^/\s@]+@|(?im:^[ \t]*(extraheader|\w*(token|pass(word)?))[ \t]*=.*$)"
)
# Only the copy of the index is written, and none of the repository's programs is started.
_QUIETLY = ("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false")


def users_git_files(home: Path) -> list[Path]:
    """The user's settings for git, with the files that those include or name as lists of patterns."""
    waiting = [home / name for name in _OWN_SETTINGS]
    found: list[Path] = []
    while waiting:
        file = waiting.pop()
        if file in found:
            continue
        with suppress(OSError):
            text = file.read_text(errors="surrogateescape")
            found.append(file)
            for _, name in _NAMED_FILE.findall(text):
                named = file.parent / re.sub("^~(?=/)", lambda _: str(home), name.strip())
                waiting.append(Path(os.path.normpath(named)))
    return found


def cleaned_settings(files: Iterable[Path]) -> Iterator[tuple[Path, bytes]]:
    """Each of these settings files that holds a token, with its contents less the token. git needs the rest."""
    for file in files:
        with suppress(OSError):
            if not file.is_file() or file.is_symlink():
                continue
            data = file.read_bytes()
            if _CREDENTIAL.search(data):
                yield file, _CREDENTIAL.sub(b"", data)


def settings_in(git_folder: Path) -> Iterator[Path]:
    """The settings files of a repository, and those of its submodules and worktrees."""
    for folder, folders, files in os.walk(git_folder):
        if "HEAD" in files or Path(folder) == git_folder:
            folders[:] = [name for name in folders if name in ("modules", "worktrees")]
            yield from (Path(folder, name) for name in files if name in ("config", "config.worktree"))


def index_trusting(top: Path, hidden: list[Path]) -> tuple[Path, bytes] | None:
    """The repository's index, and a version of it that takes the `hidden` files for unchanged.

    Without it, `git status` would list a tracked `.npmrc` as changed, and `git diff` would stop there.
    None if no hidden file is tracked.
    """
    names = [f":(literal){path.relative_to(top)}" for path in hidden if path.is_relative_to(top)]
    if not names or not (top / ".git").exists():
        return None
    git = Git(top)
    with suppress(TreadleError, OSError), tempfile.TemporaryDirectory(prefix="treadle-index-") as folder:
        tracked = git.run(*_QUIETLY, "ls-files", "-z", "--", *names)
        if not tracked:
            return None
        index = (top / git.text("rev-parse", "--git-path", "index")).resolve()
        copy = Path(shutil.copy2(index, folder))
        Git(top, copy).run(*_QUIETLY, "update-index", "--assume-unchanged", "-z", "--stdin", stdin=tracked)
        return index, copy.read_bytes()
    return None
