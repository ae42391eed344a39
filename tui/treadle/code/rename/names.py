"""The places in one file where a name stands, and the scopes that declare it.

A name is a *member* if it follows a receiver, as in `cart.total`, and a *label* if it is a key or names an argument.
Any other is *bare*. A bare name means the innermost declaration among the scopes around it. If no function or block
declares it, it is *free*: it means something of its class, of its file or of another file.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from treadle.code.definition import Definition
from treadle.code.definitions import definitions
from treadle.code.grammars import parse, source
from treadle.code.languages import language_of
from treadle.errors import Refusal

if TYPE_CHECKING:
    from tree_sitter import Node

_NAME_TYPES = re.compile(r".*identifier.*|constant|name|word|variable_name")
_LONGEST_SHOWN = 60


class SourceFile:
    def __init__(self, path: str, text: str) -> None:
        language = language_of(path)
        assert language
        self.path = path
        self.text = text
        self.language = language
        self.scoping = language.scoping
        self._names: dict[str, list[Name]] = {}
        self._declarations: dict[str, dict[int, Name]] = {}

    @cached_property
    def root(self) -> "Node":
        root = parse(self.path, self.text)
        if root is None:
            raise Refusal(f"{self.path} may use the name, and is too long to be parsed. Edit the files one by one.")
        return root

    @cached_property
    def data(self) -> bytes:
        return self.text.encode(errors="replace")

    @cached_property
    def definitions(self) -> list[Definition]:
        return definitions(self.path, self.text)

    def words(self, text: str) -> Iterator["Name"]:
        """Each place of this word, in strings and comments too."""
        for found in re.finditer(rb"(?<!\w)%b(?!\w)" % re.escape(text.encode()), self.data):
            node = self.root.descendant_for_byte_range(found.start(), found.end())
            if node:
                yield Name(self, node, text, found.start())

    def names(self, text: str) -> list["Name"]:
        """Each place of this word in code."""
        if text not in self._names:
            self._names[text] = [each for each in self.words(text) if each.is_code]
        return self._names[text]

    def declarations(self, text: str) -> dict[int, "Name"]:
        """The first declaration of this name in each function or block, by the id of that node."""
        if text not in self._declarations:
            found: dict[int, Name] = {}
            for name in reversed(self.names(text)):
                if name.binder and (scope := name.declared_scope()):
                    found[scope.id] = name
            for name in self.names(text):
                if is_at(name.node, self.scoping.outward) and (scope := next(name.scopes(), None)):
                    found.pop(scope.id, None)
            self._declarations[text] = found
        return self._declarations[text]

    def name_of(self, definition: Definition) -> "Name | None":
        """The place where a definition gives its name."""
        rows = range(definition.head_line - 1, definition.end_line)
        inside = [name for name in self.names(definition.own_name) if name.row in rows]
        declaring = [name for name in inside if name.row == rows.start and field_of(name.node) == "name"]
        return next(iter(declaring or inside), None)


@dataclass(frozen=True)
class Name:
    """One place of a word."""

    file: SourceFile
    node: "Node"
    text: str
    start: int
    """In bytes."""

    @property
    def is_code(self) -> bool:
        return source(self.node) == self.text and bool(_NAME_TYPES.fullmatch(self.node.type))

    @cached_property
    def row(self) -> int:
        return self.node.start_point[0] + self.file.data.count(b"\n", self.node.start_byte, self.start)

    @cached_property
    def column(self) -> int:
        """In characters."""
        line_start = self.file.data.rfind(b"\n", 0, self.start) + 1
        return len(self.file.data[line_start : self.start].decode(errors="replace"))

    @property
    def parent(self) -> "Node":
        return self.node.parent or self.node

    @property
    def shown(self) -> str:
        """With its receiver, for a message."""
        if self.receiver is None:
            return self.text
        written = self.file.data[self.receiver.start_byte : self.node.end_byte].decode(errors="replace")
        return " ".join(written.split())[-_LONGEST_SHOWN:]

    @cached_property
    def receiver(self) -> "Node | None":
        """What stands before it in `cart.total` or `cart::total`."""
        scoping = self.file.scoping
        if self._token_before in (".", "::") and self.node.prev_sibling:
            return self.node.prev_sibling.prev_sibling
        if not is_at(self.node, f"{scoping.members} {scoping.qualified}"):
            return None
        first = self.parent.children[0]
        if first == self.node:
            return None
        return first

    @property
    def is_qualified(self) -> bool:
        """Whether its receiver may be a module."""
        return self._token_before == "::" or is_at(self.node, self.file.scoping.qualified)

    @property
    def _token_before(self) -> str:
        if is_at(self.node, self.file.scoping.token_lists) and self.node.prev_sibling:
            return self.node.prev_sibling.type
        return ""

    @property
    def is_label(self) -> bool:
        labels = self.file.scoping.labels
        is_wrapped = self.parent.byte_range == self.node.byte_range
        return is_at(self.node, labels) or (is_wrapped and is_at(self.parent, labels))

    @property
    def is_bare(self) -> bool:
        return self.receiver is None and not self.is_label

    @cached_property
    def binder(self) -> "Node | None":
        """The node that declares it, if it is being declared here."""
        node = self.node
        while node.parent:
            if is_at(node, self.file.scoping.binders):
                return node.parent
            if not is_at(node, self.file.scoping.patterns):
                return None
            node = node.parent
        return None

    def scopes(self) -> Iterator["Node"]:
        """The functions and blocks around it, from the inside out. A function's own name is outside the function."""
        types = f"{self.file.scoping.scopes} {self.file.language.functions}".split()
        statements = self.file.language.functions.split()
        for node in ancestors(self.node):
            is_own_name = node.type in statements and node.child_by_field_name("name") == self.node
            if node.type in types and not is_own_name:
                yield node

    def declared_scope(self) -> "Node | None":
        """The function or block to which a declaration belongs. None for one of a class or of the file."""
        scope = next(self.scopes(), None)
        if scope is None:
            return None
        classes = self.file.language.classes.split()
        for node in ancestors(self.binder or self.node):
            if node == scope or scope == self.binder:
                break
            if node.type in classes:
                return None
        return scope

    def local(self, text: str) -> "Name | None":
        """The declaration in a function or a block that the bare name `text` would mean here."""
        declarations = self.file.declarations(text)
        for scope in self.scopes():
            if scope.id in declarations:
                return declarations[scope.id]
        return None

    @property
    def is_free(self) -> bool:
        return self.is_bare and self.local(self.text) is None

    @cached_property
    def defined(self) -> Definition | None:
        """The definition whose name this is."""
        for each in self.file.definitions:
            if each.own_name == self.text and each.head_line <= self.row + 1 <= each.end_line:
                name = self.file.name_of(each)
                if name and name.start == self.start:
                    return each
        return None

    @property
    def owner(self) -> str:
        """The own name of the class in which, or in whose method, it stands."""
        owner = ""
        for each in self.file.definitions:
            if not each.head_line <= self.row + 1 <= each.end_line:
                continue
            if each.kind == "class":
                owner = each.own_name
            elif each.owner:
                owner = each.owner.rpartition(".")[2]
        return owner

    def inside(self, types: str) -> "Node | None":
        """The nearest node around it that has one of these types."""
        wanted = types.split()
        return next((node for node in ancestors(self.node) if node.type in wanted), None)


def ancestors(node: "Node") -> Iterator["Node"]:
    above = node.parent
    while above:
        yield above
        above = above.parent


def field_of(node: "Node") -> str:
    """The field of its parent that a node fills, if any."""
    parent = node.parent
    if parent is None:
        return ""
    return parent.field_name_for_child(parent.children.index(node)) or ""


def is_at(node: "Node", places: str) -> bool:
    """Whether a node stands in one of these places, which are written as in `Scoping`."""
    parent = node.parent
    if parent is None or parent.type not in places:
        return False
    listed = places.split()
    return parent.type in listed or f"{parent.type}.{field_of(node)}" in listed


def field_text(node: "Node | None", field: str) -> str:
    child = node.child_by_field_name(field) if node else None
    if child is None:
        return ""
    return source(child)
