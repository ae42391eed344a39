"""Splitting a chain or pipe into its commands, with tree-sitter's Bash grammar."""

import re
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_CHAIN_BYTES = 10_000

_GROUPS = {"program", "list", "pipeline", "redirected_statement"}
# All that may stand after a command: redirections that write no file, then one operator.
_QUIET = rb"(?:[ \t]+(?:[12]?>&[12]|[12&]?> ?/dev/null))*[ \t]*"
_BETWEEN = re.compile(_QUIET + rb"(?:&&|\|\||\|&?|;|\n)[ \t\n]*")
_AT_THE_END = re.compile(_QUIET + rb";?[ \t\n]*")


def parts_of(command: str) -> list[str]:
    """The commands that `&&`, `||`, `;`, `|` and line ends join. Empty if there is anything else between them.

    The grammar passes over some things that bash acts on, so every byte outside the commands is checked here.
    The caller must check the bytes inside them.
    """
    source = command.strip(" \t\n").encode(errors="replace")
    if len(source) > MAX_CHAIN_BYTES:
        return []
    root = parsed(source)
    commands = _commands_in(root)
    if root.has_error or not commands:
        return []
    if commands[0].start_byte > 0 or not _AT_THE_END.fullmatch(source, commands[-1].end_byte):
        return []
    for before, after in pairwise(commands):
        if not _BETWEEN.fullmatch(source, before.end_byte, after.start_byte):
            return []
    return [source[node.start_byte : node.end_byte].decode(errors="replace") for node in commands]


def parsed(source: bytes) -> "Node":
    return _parser().parse(source).root_node


def _commands_in(root: "Node") -> list["Node"]:
    """The simple commands of a chain or pipe, in order. Loops, subshells and the like are not entered."""
    commands = []
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type == "command":
            commands.append(node)
        elif node.type in _GROUPS:
            waiting += reversed(node.children)
    return commands


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))
