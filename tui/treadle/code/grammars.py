"""Parsing source code with tree-sitter. A grammar is loaded when a file first needs it."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from treadle.code.languages import language_of

if TYPE_CHECKING:
    import tree_sitter

MAX_PARSED_CHARACTERS = 2**20


def parse(path: str, text: str) -> "tree_sitter.Node | None":
    """The root of the syntax tree, or None if the file is of another type or too long."""
    language = language_of(path)
    if language is None or len(text) > MAX_PARSED_CHARACTERS:
        return None
    from tree_sitter import Parser

    return Parser(_loaded(language.grammar)).parse(text.encode(errors="replace")).root_node


def source(node: "tree_sitter.Node") -> str:
    """The text that a node covers."""
    return (node.text or b"").decode(errors="replace")


def last_row(node: "tree_sitter.Node") -> int:
    """The last row, from 0, that holds any of the node. Some nodes take in the line break after them."""
    row, column = node.end_point
    if column == 0:
        row -= 1
    return max(row, node.start_point[0])


@cache
def _loaded(function: str) -> "tree_sitter.Language":
    from tree_sitter import Language

    module, _, name = function.rpartition(".")
    return Language(getattr(import_module(module), name)())
