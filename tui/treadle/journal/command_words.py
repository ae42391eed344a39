"""The paths that a command's text names. A command can reach others too, so this is never all that it touches."""

import glob
import os
import re
import shlex
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from treadle.journal import skips
from treadle.sessions.scans import Scan
from treadle.workspace.generated import CACHES, GENERATED
from treadle.workspace.versions import MAX_COPIED_FILE_BYTES, OTHER, Tree, folders_above

_MOST_CHARACTERS = 20_000
_MOST_PATHS = 2_000

_PATH_LIKE = re.compile(r"[\w.*?@+~/-]+")
_REDIRECTION = re.compile(r""">\s*["']?([\w.@+~/-]+)""")
_PUNCTUATION = "();<>|&\n"
_NOT_COPIED = GENERATED - CACHES


class Mentions:
    """The file names in a command's text, also inside a quoted script."""

    def __init__(self, command: str) -> None:
        self._command = command[:_MOST_CHARACTERS]
        self._names = {word.rpartition("/")[2] for word in _PATH_LIKE.findall(self._command)}
        self._patterns = [name for name in self._names if "*" in name and name != "*"]
        self._outputs = {word.rpartition("/")[2] for word in _REDIRECTION.findall(self._command)}

    def is_output(self, path: str) -> bool:
        """Whether the command sends output to the file, as in `echo x >>log`."""
        return path.rpartition("/")[2] in self._outputs

    def __contains__(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        if not _PATH_LIKE.fullmatch(name):
            return name in self._command
        return name in self._names or any(fnmatchcase(name, pattern) for pattern in self._patterns)


def uncopied_paths(root: Path, command: str, scan: Scan) -> list[str]:
    """What the command names, that exists, and that has no copy. A path outside the workspace is absolute."""
    found = []
    tree = Tree(root)
    for path, program in islice(_named_paths(root, command), _MOST_PATHS):
        if not path.is_relative_to(root):
            if _holds_data(path):
                found.append(str(path))
            continue
        name = tree.spelling(path.relative_to(root).as_posix())
        if _is_uncopied(root, name, scan):
            found.append(name)
        elif program == "rm":
            found += _uncopied_below(root, name, scan)
    return list(dict.fromkeys(found))


def _named_paths(root: Path, command: str) -> Iterator[tuple[Path, str]]:
    """Each existing path among the arguments and redirections, with the program that it is given to."""
    folder = str(root)
    for program, *arguments in _simple_commands(command):
        if program == "cd" and arguments:
            folder = os.path.join(folder, os.path.expanduser(arguments[-1]))  # noqa: PTH111, PTH118
            continue
        for argument in filter(None, arguments):
            for path in _expanded(folder, argument):
                yield path, program


def _simple_commands(command: str) -> list[list[str]]:
    """The words of each command in a chain or a pipe."""
    lexer = shlex.shlex(command[:_MOST_CHARACTERS].replace("\0", " "), posix=True, punctuation_chars=_PUNCTUATION)
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word.strip(_PUNCTUATION):
                commands[-1].append(word)
            elif word and "<" not in word and ">" not in word:
                commands.append([])
    except ValueError:
        # A quote is left open, as by an apostrophe in a here-document. The words before it still count.
        pass
    return [words for words in commands if words]


def _expanded(folder: str, argument: str) -> Iterator[Path]:
    """The existing paths that an argument such as `*.csv`, `~/notes` or `--out=x` stands for."""
    for text in dict.fromkeys((argument, argument.rpartition("=")[2])):
        try:
            pattern = os.path.expanduser(text)  # noqa: PTH111 - never raises for an unknown user
            matches = list(islice(glob.iglob(pattern, root_dir=folder), _MOST_PATHS))  # noqa: PTH207
        except (ValueError, RecursionError):
            continue
        for match in matches:
            path = Path(folder, match)
            if path.name in ("", ".."):
                yield Path(os.path.realpath(path))
            else:
                yield Path(os.path.realpath(path.parent), path.name)


def _holds_data(path: Path) -> bool:
    """Whether it is a file or a folder, and not a device such as `/dev/null`."""
    return os.path.isfile(path) or os.path.isdir(path)  # noqa: PTH112, PTH113 - these never raise


def _is_uncopied(root: Path, name: str, scan: Scan) -> bool:
    if not _NOT_COPIED.isdisjoint(name.split("/")):
        return True
    if any(os.fsencode(f"{folder}/") in scan.skipped for folder in (name, *folders_above(name))):
        return True
    try:
        info = os.lstat(root / name)
    except OSError:
        return False
    if not stat.S_ISREG(info.st_mode):
        return False
    return info.st_size > MAX_COPIED_FILE_BYTES or _was_left_out(name, scan)


def _was_left_out(name: str, scan: Scan) -> bool:
    """Whether the scan saw the file and did not copy it, as for want of room."""
    folder, slash, last = name.rpartition("/")
    contents = scan.folders.get(os.fsencode(folder + slash))
    if contents is None or OTHER not in contents.versions:
        return False
    entry = contents.entries().get(last)
    return entry is not None and entry[1] == OTHER


def _uncopied_below(root: Path, folder: str, scan: Scan) -> list[str]:
    found: list[str] = []
    for entry in islice(skips.entries_below(str(root / folder)), _MOST_PATHS):
        name = Path(entry).relative_to(root).as_posix()
        if set(found).isdisjoint(folders_above(name)) and _is_uncopied(root, name, scan):
            found.append(name)
    return found
