"""Git's settings for a repository, read from its config files without starting git."""

# `os.path.expanduser` never raises, unlike the method of Path.
# ruff: noqa: PTH111

import os
import re
from collections.abc import Iterator
from pathlib import Path

from treadle.workspace.patterns import Patterns
from treadle.workspace.repository import branch, git_folder, small_text

_DEEPEST_INCLUDE = 10
_LINE = re.compile(
    r"""^[ \t]* (?: \[ (?P<section>[\w.-]+) (?: [ \t]+ "(?P<subsection>(?:\\.|[^"\\\n])*)" )? \] [ \t]* )?
        (?: (?P<key>[a-zA-Z][\w-]*) [ \t]*
            (?: = (?P<value>(?: "(?:\\.|[^"\\\n])*" | \\\r?\n | \\. | [^"\\\#;\n] )*) )? )?
    """,
    re.VERBOSE | re.MULTILINE,
)
_QUOTING = re.compile(r'\\\r?\n|\\(.)|"')


def git_settings(root: Path) -> dict[str, str]:
    """The last value of each setting, under a name in lower case such as `core.ignorecase`."""
    files = [_users_folder() / "config", Path(os.path.expanduser("~/.gitconfig"))]
    if "GIT_CONFIG_GLOBAL" in os.environ:
        files = [Path(os.environ["GIT_CONFIG_GLOBAL"])]
    if not os.environ.get("GIT_CONFIG_NOSYSTEM"):
        files.insert(0, Path(os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")))
    settings: dict[str, str] = {}
    for file in [*files, _shared_folder(root) / "config"]:
        settings.update(_settings_in(file, root, set()))
    return settings


def excluded(root: Path) -> Patterns:
    """The ignore rules that git keeps outside the work tree: the user's own, then the repository's."""
    settings = git_settings(root)
    users_file = _users_folder() / "ignore"
    if "core.excludesfile" in settings:
        users_file = root / os.path.expanduser(settings["core.excludesfile"])
    ignores_case = settings.get("core.ignorecase", "").lower() in ("true", "yes", "on", "1")
    lines = small_text(users_file).split("\n") + small_text(_shared_folder(root) / "info" / "exclude").split("\n")
    return Patterns(ignores_case=ignores_case).plus(lines)


def _users_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")) / "git"


def _shared_folder(root: Path) -> Path:
    """The folder with what all of a repository's work trees share."""
    own = git_folder(root)
    return own / small_text(own / "commondir").strip()


def _settings_in(file: Path, root: Path, read: set[Path], depth: int = 0) -> Iterator[tuple[str, str]]:
    """A file's settings in order, with those of each included file in its place. `read` keeps a file from repeating."""
    if depth > _DEEPEST_INCLUDE or file in read:
        return
    read.add(file)
    section = subsection = ""
    for line in _LINE.finditer(small_text(file).replace("\0", "")):
        if line["section"]:
            section, subsection = line["section"].lower(), line["subsection"] or ""
        if not line["key"]:
            continue
        name = ".".join(part for part in (section, subsection, line["key"].lower()) if part)
        value = "true"
        if line["value"] is not None:
            value = _QUOTING.sub(r"\1", line["value"].strip())
        is_conditional = name == f"includeif.{subsection}.path"
        if name == "include.path" or (is_conditional and _holds(subsection, file, root)):
            included = os.path.normpath(file.parent / os.path.expanduser(value))
            yield from _settings_in(Path(included), root, read, depth + 1)
        else:
            yield name, value


def _holds(condition: str, file: Path, root: Path) -> bool:
    """Whether the condition of an `[includeIf]` in `file` is true. One on a remote's address never is."""
    kind, _, pattern = condition.partition(":")
    if pattern.endswith("/"):
        pattern += "**"
    if kind == "onbranch":
        return Patterns().plus([f"/{pattern}"]).match_path(branch(root))
    if kind not in ("gitdir", "gitdir/i"):
        return False
    if pattern.startswith("./"):
        pattern = os.path.realpath(file.parent) + pattern[1:]
    elif pattern.startswith("~/"):
        pattern = os.path.realpath(os.path.expanduser("~")) + pattern[1:]
    elif not pattern.startswith("/"):
        pattern = f"**/{pattern}"
    patterns = Patterns(ignores_case=kind == "gitdir/i").plus([pattern])
    return patterns.match_path(os.path.realpath(git_folder(root)).lstrip("/"))
