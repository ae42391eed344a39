"""Telling whether a command line is meant only to read.

This is no guard. Such a command runs in the read-only sandbox, which stops whatever is overlooked here. So the shape
of the line does not matter: pipes, loops, variables and substitutions are all fine. What matters is that each program
in it, however deep, is one for looking at things, and that nothing says that it will write. A test or a build would
only fail there, and take its time about it.
"""

import re
import shlex
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TYPE_CHECKING

from treadle.shell.chains import MAX_CHAIN_BYTES, parsed

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_DEPTH = 8
_READERS = (
    "ls cat head tail wc grep egrep fgrep stat du pwd cd which type basename dirname realpath readlink cut nl tac rev "
    "column comm cmp diff jq od xxd hexdump strings sha1sum sha256sum shasum md5sum cksum uname uniq paste join fold "
    "expand zcat test [ read"
)
_TAKE_NO_FILES = "echo printf tr seq true false : break continue"
# Programs that only read unless one of their arguments matches.
_READERS_UNLESS = {
    "sed": r"-[a-zA-Z]*[iI].*|--in-place.*",
    "sort": r"-[a-zA-Z]*o.*|--output.*|--compress-program.*",
    "awk": r"-i.*|.*(system *\(|printf?\b[^;{}]*(>|\|)|\| *getline).*",
    "rg": r"--pre(=.*)?",
    "fd": r"-[a-zA-Z]*[xX]|--exec.*",
    "tree": r"-o",
    "file": r"-C|--compile",
    "date": r"-s.*|--set.*",
}
_FIND_WRITES = re.compile(r"-(delete|fls|fprint.*|ok|okdir)")
_XARGS_OPTION_WITH_VALUE = re.compile(r"-[a-zA-Z0]*[adEILnPs]")
_GIT_READERS = (
    "log show diff status blame annotate grep shortlog describe ls-files ls-tree rev-parse rev-list cat-file "
    "merge-base show-ref for-each-ref name-rev diff-tree diff-index diff-files range-diff cherry check-ignore "
    "check-attr count-objects show-branch"
)
_LISTS = r"(.* )?(-l|--list|--contains|--(no-)?merged|--points-at)( .*)?"
# Subcommands that only read when all their arguments, joined by spaces, match.
_GIT_READERS_IF = {
    "branch": rf"( ?(-[arv]+|--(all|remotes|verbose|show-current|no-color|sort=\S+|format=\S+)))*|{_LISTS}",
    "tag": rf"( ?(-n\d*|--(sort|format)=\S+))*|{_LISTS}",
    "remote": r"(-v|--verbose|get-url .*)?",
    "stash": r"(list|show)( .*)?",
    "worktree": r"list( .*)?",
    "submodule": r"(status( .*)?)?",
    "reflog": r"(?!expire|delete|drop).*",
    "config": r"(--\w+ )?((--get\S*|get|--list|list|-l)( .*)?|\w+\.\S+)",
}
_HARMLESS_REDIRECTION = re.compile(r"\d*<(?!>).*|\d*>&\s*[\d-]|[\d&]*>>?\s*/dev/(null|stdout|stderr)(\s.*)?", re.DOTALL)
# These choose which program runs, or have it start another.
_STEERING_VARIABLE = re.compile(r"(PATH|BASH_ENV|ENV|LD_\w+|DYLD_\w+|GIT_(?!PAGER)\w+)\+?=")


@dataclass
class Reading:
    """What a command line that only reads is made of."""

    programs: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    """Those that may name a file, without their quotes."""


def as_reading(command: str) -> Reading | None:
    """None unless `command` is known to only read."""
    reading = Reading()
    if _line_reads(command, reading, 0):
        return reading
    return None


def _line_reads(line: str, reading: Reading, depth: int) -> bool:
    source = line.encode(errors="replace")
    if len(source) > MAX_CHAIN_BYTES:
        return False
    root = parsed(source)
    if root.has_error:
        return False
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if not _node_reads(node, reading, depth):
            return False
        waiting += node.children
    return bool(reading.programs)


def _node_reads(node: "Node", reading: Reading, depth: int) -> bool:
    """Whether this piece of the line only reads, leaving aside the pieces inside it."""
    match node.type:
        case "command":
            parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            return _command_reads([_unquoted(part) for part in parts], reading, depth)
        case "file_redirect":
            reading.arguments += map(_unquoted, node.children_by_field_name("destination"))
            return bool(_HARMLESS_REDIRECTION.fullmatch(_text(node)))
        case "for_statement":
            reading.arguments += map(_unquoted, node.children_by_field_name("value"))
        case "variable_assignment":
            reading.arguments += map(_unquoted, node.children_by_field_name("value"))
            return not _STEERING_VARIABLE.match(_text(node))
        case "test_command":
            reading.arguments += [word.strip("'\"") for word in _text(node).split()]
    return node.type not in ("&", "function_definition")


def _command_reads(words: list[str], reading: Reading, depth: int) -> bool:
    if not words or depth > _MAX_DEPTH:
        return False
    program, *arguments = words
    reading.programs.append(program)
    if program in _TAKE_NO_FILES.split():
        return True
    if program in ("sh", "bash"):
        return len(arguments) > 1 and arguments[0] == "-c" and _line_reads(arguments[1], reading, depth + 1)
    if program == "xargs":
        return _command_reads(_run_by_xargs(arguments), reading, depth + 1)
    reading.arguments += arguments
    if program == "find":
        return _find_reads(arguments, reading, depth)
    if program == "git":
        return _git_reads(arguments)
    if program in _READERS_UNLESS:
        return not any(re.fullmatch(_READERS_UNLESS[program], each, re.DOTALL) for each in arguments)
    return program in _READERS.split()


def _run_by_xargs(arguments: list[str]) -> list[str]:
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        if _XARGS_OPTION_WITH_VALUE.fullmatch(arguments[at]):
            at += 1
        at += 1
    return arguments[at:] or ["echo"]


def _find_reads(arguments: list[str], reading: Reading, depth: int) -> bool:
    for at, argument in enumerate(arguments):
        if _FIND_WRITES.fullmatch(argument):
            return False
        if argument in ("-exec", "-execdir"):
            words = list(takewhile(lambda word: word not in (";", "+"), arguments[at + 1 :]))
            if not _command_reads(words, reading, depth + 1):
                return False
    return True


def _git_reads(arguments: list[str]) -> bool:
    while arguments[:1] in (["-C"], ["--no-pager"], ["-P"]):
        skipped = 2 if arguments[0] == "-C" else 1
        arguments = arguments[skipped:]
    if not arguments or any(each.startswith("--output") for each in arguments):
        return False
    subcommand, *rest = arguments
    if subcommand in _GIT_READERS_IF:
        return bool(re.fullmatch(_GIT_READERS_IF[subcommand], " ".join(rest)))
    return subcommand in _GIT_READERS.split()


def _unquoted(node: "Node") -> str:
    """The word as the program gets it, but with its variables and substitutions still in it."""
    try:
        return " ".join(shlex.split(_text(node)))
    except ValueError:
        return _text(node)


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")
