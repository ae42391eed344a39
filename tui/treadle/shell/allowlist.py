"""Which commands may run without asking the user.

A command is *plain* if it is only a program and literal arguments: no variable, substitution or redirection. A plain
command may run unasked if it begins with a prefix that the user has allowed, and so may a chain or pipe of such
commands. Anything else that a shell can do is asked about.
"""

import re
import shlex
from collections.abc import Iterable

from treadle.shell.chains import parts_of

# What is known to be harmless, since a list of what is dangerous would miss something.
_PLAIN = re.compile(r"""(?:[\w \t@%+=:,./*?\[\]~^-]|'[^']*'|"(?:[^"$`\\]|\\[^"$`\\])*")*+""")
# bash's `test -v` and `printf -v` run a substitution even from inside single quotes.
_SUBSTITUTION = re.compile(r"\$[({\[]|`")

_INTERPRETER = re.compile(r"(python|pypy|node|ruby|perl|php|lua|(ba|da|z|k|c|tc|fi)?sh|pwsh|rscript|julia)[\d.]*")
_RUNS_ANOTHER = re.compile(r"npx|bunx|uvx|(uv|poetry|pipenv|pdm|hatch|pipx) run|(bundle|npm|pnpm|yarn) (exec|dlx|x)")
_RUNS_A_SCRIPT = re.compile(r"(npm|pnpm|yarn|bun|deno) (run|task)|docker compose|uv (pip|tool)|go mod|gh \w+")
_HAS_SUBCOMMANDS = re.compile(
    "git|hg|svn|gh|npm|pnpm|yarn|bun|deno|cargo|go|pip3?|uv|poetry|pipenv|pdm|hatch|pipx|conda|bundle|gem|composer|"
    "dotnet|mvn|gradlew?|make|just|ruff|docker|podman|kubectl|terraform|aws|gcloud|brew|apt|apt-get|systemctl|treadle"
)
# Their arguments name any program to run, or what to destroy or send away.
_NEVER_OFFERED = re.compile(
    r"env|sudo|doas|su|xargs|nohup|nice|time|timeout|watch|setsid|stdbuf|strace|chroot|flock|busybox|parallel|"
    r"exec|eval|command|builtin|coproc|trap|source|\.|find|[gmn]?awk|sed|tar|java|tmux|screen|"
    r"ssh|scp|rsync|curl|wget|nc|rm|mv|cp|ln|dd|tee|shred|truncate|chmod|chown|kill|pkill|killall"
)
# No argument makes one of these write a file or start another program.
_CANNOT_WRITE = (
    "ls cat head tail wc grep egrep fgrep stat du df pwd cd echo which basename dirname realpath readlink cut tr nl "
    "tac column comm cmp diff jq od sha256sum md5sum date uname true"
)


def is_allowed(command: str, prefixes: Iterable[str]) -> bool:
    """Whether each part of `command` is plain and begins with all the words of one of `prefixes`."""
    allowed = [words for words in map(_plain_words, prefixes) if words]
    if not allowed:
        return False
    parts = _words_of_parts(command)
    return bool(parts) and all(_begins_with_any(words, allowed) for words in parts)


def arguments_of(command: str) -> list[str]:
    """The arguments of each plain part of `command`."""
    arguments = []
    for words in _words_of_parts(command):
        arguments += words[1:]
    return arguments


def cannot_write(command: str) -> bool:
    """Whether `command` is sure to leave every file as it is, even outside a sandbox."""
    return is_allowed(command, _CANNOT_WRITE.split())


def prefix_of(command: str) -> str:
    """The prefix to offer for "always allow": `npm run test` for `npm run test -- -u`.

    Empty if the command is not plain, or if its prefix would allow anything.
    """
    return shlex.join(_prefix_words(_plain_words(command)[:8]))


def _begins_with_any(words: list[str], prefixes: list[list[str]]) -> bool:
    return any(words[: len(prefix)] == prefix for prefix in prefixes)


def _words_of_parts(command: str) -> list[list[str]]:
    """The words of each command in a chain or pipe. A command that is not plain has none."""
    words = _plain_words(command)
    if words:
        return [words]
    parts = [_plain_words(part) for part in parts_of(command)]
    if any(map(_sets_a_variable, parts)):
        return []
    return parts


def _sets_a_variable(words: list[str]) -> bool:
    """`printf -v PATH .` would change which programs the later parts of a chain name."""
    return len(words) > 1 and words[0] == "printf" and words[1].startswith("-v")


def _plain_words(command: str) -> list[str]:
    """The command's words, or none if it is not plain."""
    if not command.replace("\t", " ").isprintable() or not _PLAIN.fullmatch(command):
        return []
    words = shlex.split(command)
    if any(map(_SUBSTITUTION.search, words)):
        return []
    return words


def _prefix_words(words: list[str]) -> list[str]:
    """The first words of a command, as many as say what it does. None if no prefix is safe to offer."""
    if not words or not re.fullmatch(r"[\w./+@:][\w./+@:-]*", words[0]):
        return []
    program = words[0].rpartition("/")[2].lower()
    pair = " ".join([program, *words[1:2]])
    if _NEVER_OFFERED.fullmatch(program):
        return []
    if _RUNS_ANOTHER.fullmatch(program):
        return _runner_prefix(words, 1)
    if _RUNS_ANOTHER.fullmatch(pair) or (program.startswith("python") and words[1:2] == ["-m"]):
        return _runner_prefix(words, 2)
    if _RUNS_A_SCRIPT.fullmatch(pair):
        return _subcommand_prefix(words, 3)
    if _INTERPRETER.fullmatch(program) or _HAS_SUBCOMMANDS.fullmatch(program):
        return _subcommand_prefix(words, 2)
    return words[:1]


def _runner_prefix(words: list[str], count: int) -> list[str]:
    """A runner's own `count` words, then the prefix of the command that it runs: `uv run pytest`."""
    inner = _prefix_words(words[count:])
    if not inner:
        return []
    return words[:count] + inner


def _subcommand_prefix(words: list[str], count: int) -> list[str]:
    """The first `count` words, if the last of them names a subcommand or script and is not an option."""
    if len(words) < count or not re.fullmatch(r"[\w./][\w./:-]*", words[count - 1]):
        return []
    return words[:count]
