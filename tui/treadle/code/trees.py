"""Reading the definitions out of a syntax tree, as the table of languages directs.

The table gives each type of node its *roles*, such as function, class, value, wrapper or group. The reader walks down
from the root. It passes through groups and wrappers, and stops at a node that defines something. It goes on into a
class for its members, but never into a function. A definition's lines are those of its outermost wrapper, with the
comments and marks directly above that.

Rows count from 0, as tree-sitter's do, and a `Definition`'s lines from 1.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from treadle.code.definition import Definition, DefinitionKind, qualified
from treadle.code.grammars import last_row, source
from treadle.code.languages import Language

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_DEPTH = 40
MAX_SIGNATURE = 400

_FUNCTION_VALUES = {"arrow_function", "function_expression", "generator_function", "lambda", "do_block", "block"}
_PREFIXES = re.compile(r"comment|decorator|annotation|attribute_(list|declaration)|preproc_if_in_attribute")
_NAME = re.compile(r"(?:[\w$#@~.:-]+[?!=]?|[^\w\s,{]{1,3}|(?:[\w:]+::)?operator\b.{1,40})")
_LABEL_TYPES = re.compile("string|symbol|constant|scope_resolution")
_REMARK = re.compile(r"(?:#|//) .*")
_GENERICS = re.compile(r"(?<=\w)(?<!operator)<.*>", re.DOTALL)


class _Place(NamedTuple):
    """Where the walk is."""

    owner: str = ""
    depth: int = 0
    values: bool = True
    """Whether an assignment here is a definition."""
    levels_left: int = MAX_DEPTH
    """How much deeper the walk may go."""


class _Declaration(NamedTuple):
    kind: DefinitionKind
    name: str
    """As it is written, and empty if it has none."""
    body: "Node | None"


@cache
def _roles(language: Language) -> dict[str, set[str]]:
    roles: dict[str, set[str]] = {"ERROR": {"groups"}}
    for role in ("functions", "classes", "values", "imports", "wrappers", "groups", "branches", "calls", "marks"):
        for node_type in getattr(language, role).split():
            roles.setdefault(node_type, set()).add(role)
    return roles


@cache
def _importing(language: Language) -> re.Pattern[bytes]:
    """Matches `require "x"`, `source x` and `const x = require("x")`."""
    never = "(?!)"
    names = "|".join(map(re.escape, language.importers.split())) or never
    return re.compile(rf"(?:(?:const|let|var)\s[^=]{{1,2000}}=\s*)?(?:{names})(?:\(|\s+[^\s=])".encode())


class TreeReader:
    def __init__(self, language: Language, root: "Node", text: str) -> None:
        self._roles = _roles(language)
        self._importing = _importing(language)
        self._root = root
        self._data = text.encode(errors="replace")
        self._lines = self._data.split(b"\n")

    def definitions(self) -> list[Definition]:
        return list(self._within(self._root, _Place()))

    def imports(self) -> Iterator[tuple[int, int]]:
        """The first and last line of each import."""
        return self._imports_within(self._root, MAX_DEPTH)

    def _imports_within(self, parent: "Node", levels_left: int) -> Iterator[tuple[int, int]]:
        if not levels_left:
            return
        for node in parent.named_children:
            if self._is_import(node):
                yield node.start_point[0] + 1, last_row(node) + 1
            elif "groups" in self._roles.get(node.type, ()):
                yield from self._imports_within(node, levels_left - 1)

    def _is_import(self, node: "Node") -> bool:
        return "imports" in self._roles.get(node.type, ()) or bool(self._importing.match(self._data, node.start_byte))

    def _within(self, parent: "Node", place: _Place, wrapper: "Node | None" = None) -> Iterator[Definition]:
        """The definitions among a node's children. `wrapper` is the outermost one around them, if any."""
        place = _Place(place.owner, place.depth, place.values, place.levels_left - 1)
        if place.levels_left <= 0:
            return
        for node in parent.named_children:
            roles = self._roles.get(node.type)
            if not roles or "imports" in roles:
                continue
            if "groups" in roles:
                yield from self._within(node, place)
            elif "branches" in roles:
                yield from self._within(node, place._replace(values=False))
            elif self._is_import(node):
                continue
            elif found := self._defined(node, roles, place, wrapper or node):
                yield from found
            elif "wrappers" in roles:
                yield from self._wrapped(node, roles, place, wrapper or node)

    def _wrapped(self, node: "Node", roles: set[str], place: _Place, outer: "Node") -> Iterator[Definition]:
        """The definitions inside a wrapper."""
        if "calls" in roles:
            place = place._replace(values=False)
        # Go's `const ( ... )` and the like hold several definitions, each on lines of its own.
        if any(child.type == "(" for child in node.children) or self._holds_several(node):
            return self._within(node, place)
        return self._within(node, place, outer)

    def _holds_several(self, node: "Node") -> bool:
        held = [child for child in node.named_children if child.type in self._roles and "decorator" not in child.type]
        return len(held) > 1

    def _defined(self, node: "Node", roles: set[str], place: _Place, outer: "Node") -> list[Definition]:
        """The definition that the node is, followed by its members. `outer` is the node whose lines it takes."""
        if "values" in roles and (declared_type := _type_declared_alone(node)):
            return self._defined(declared_type, {"classes"}, place, outer)
        declaration = _declaration(node, roles, place)
        if declaration is None:
            return []
        kind, name, body = declaration
        is_call = "calls" in roles
        if not name:
            if is_call and body:
                # A function with no label, such as one that is called at once, only groups what is in it.
                return list(self._within(body, place._replace(values=False)))
            return []
        owner = place.owner
        # The dots in a call's label, or in an object's key, do not name an owner.
        if not is_call and node.type != "pair" and "." in name.strip("."):
            prefix, _, name = name.rpartition(".")
            owner = qualified(owner, prefix)
        head = _head(outer)
        found = Definition(
            name=qualified(owner, name),
            kind=kind,
            start_line=self._first_row(outer) + 1,
            head_line=head.start_point[0] + 1,
            end_line=last_row(outer) + 1,
            depth=place.depth,
            signature=self._signature(head, body, outer),
            owner=owner,
        )
        if body is None or (kind == "function" and not is_call):
            return [found]
        inside = _Place(found.name, place.depth + 1, kind == "class", place.levels_left)
        members = list(self._within(body, inside))
        # A suite of tests is a group of such calls. A request's handler stays whole, whatever helpers it has.
        is_handler = is_call and not any(member.name.endswith(")") for member in members)
        if is_handler or not members:
            return [found]
        return [replace(found, kind="class"), *members]

    def _signature(self, head: "Node", body: "Node | None", outer: "Node") -> str:
        end = body.start_byte if body else outer.end_byte
        end = min(end, head.start_byte + 4 * MAX_SIGNATURE)
        written = self._data[head.start_byte : end].decode(errors="replace")
        written = _REMARK.sub("", written)
        first_line = written.partition("\n")[0]
        runs_on = first_line.rstrip().endswith(("(", ","))
        if body is None and not runs_on:
            written = first_line
        return " ".join(written.split())[:MAX_SIGNATURE]

    def _first_row(self, node: "Node") -> int:
        """The node's first row, counting the comments and marks that stand directly above it."""
        row = node.start_point[0]
        # An `#if` that chooses between two signatures ends inside the definition, and so is part of it.
        is_under_if = row > 0 and self._lines[row - 1].lstrip().startswith(b"#if")
        if is_under_if and source(node).count("#endif") > source(node).count("#if"):
            row -= 1
        while row > 0:
            above = self._mark_above(row)
            if above is None:
                break
            row = above.start_point[0]
        return row

    def _mark_above(self, row: int) -> "Node | None":
        """The comment or mark that belongs to what starts at `row`."""
        is_under_blank = row > 1 and not self._lines[row - 1].strip()
        if not is_under_blank:
            return self._mark_ending(row - 1)
        # Only a documentation comment belongs to the definition across a blank line.
        if b"*/" not in self._lines[row - 2]:
            return None
        mark = self._mark_ending(row - 2)
        if mark is None or not source(mark).startswith("/**"):
            return None
        return mark

    def _mark_ending(self, row: int) -> "Node | None":
        """The comment or mark that ends this row, if it has its lines to itself."""
        width = len(self._lines[row].rstrip())
        if not width:
            return None
        node = self._root.descendant_for_point_range((row, width - 1), (row, width))
        mark = None
        while node is not None and last_row(node) == row:
            if node.type.endswith("comment") or "marks" in self._roles.get(node.type, ()):
                mark = node
            elif mark:
                break
            node = node.parent
        # These are about the whole file.
        if mark is None or source(mark).startswith(("#!", "//!", "/*!")):
            return None
        first_row, column = mark.start_point
        follows_code = self._lines[first_row][:column].strip()
        return None if follows_code else mark


def _declaration(node: "Node", roles: set[str], place: _Place) -> _Declaration | None:
    """What a node with these roles declares, if anything."""
    body = node.child_by_field_name("body")
    if "functions" in roles:
        return _Declaration("function", _name(node), body)
    # Without a body, `struct point` and `mod shapes;` only refer to what is defined elsewhere.
    if "classes" in roles and (body or not node.type.endswith(("_specifier", "mod_item"))):
        return _Declaration("class", _name(node), body)
    if "values" in roles:
        kind, body = _assigned(node)
        is_ordinary_code = kind == "value" and not place.values
        return _Declaration(kind, "" if is_ordinary_code else _name(node), body)
    if "calls" in roles and (callback := _callback(node)):
        return _Declaration("function", _label(node), callback.child_by_field_name("body"))
    return None


def _type_declared_alone(node: "Node") -> "Node | None":
    """The type in a declaration such as `struct point { int x; };`, which declares no variable."""
    declared = node.child_by_field_name("type")
    if declared and declared.child_by_field_name("body") and not _name(node):
        return declared
    return None


def _head(node: "Node") -> "Node":
    """The first token of a declaration that is no decorator, annotation or attribute."""
    for child in node.children:
        if _PREFIXES.search(child.type):
            continue
        if child.type != "modifiers":
            return child
        modifier = _head(child)
        if modifier is not child:
            return modifier
    return node


def _assigned(node: "Node") -> "tuple[DefinitionKind, Node | None]":
    """What an assignment or a declaration defines, and the node that holds its code or its members."""
    value = node.child_by_field_name("value") or node.child_by_field_name("right")
    if value is None:
        declarator = node.child_by_field_name("declarator")
        while declarator and declarator.type in ("pointer_declarator", "reference_declarator"):
            declarator = declarator.named_children[-1]
        if declarator and declarator.type == "function_declarator":
            return "function", None
        return "value", None
    while value.type in ("as_expression", "satisfies_expression", "assignment_expression"):
        value = value.child_by_field_name("right") or value.named_children[0]
    if value.type == "class":
        return "class", value.child_by_field_name("body")
    if value.type in _FUNCTION_VALUES:
        return "function", value.child_by_field_name("body")
    if value.type == "object":
        return "value", value
    return "value", None


def _name(node: "Node") -> str:
    """The name that a node declares, with dots between its parts. Empty if it has none, as a pattern has not."""
    if node.type == "export_statement":
        return "default" if node.child_by_field_name("value") else ""
    if node.type == "indexer_declaration":
        return "this"
    if node.type.endswith("operator_declaration"):
        symbol = node.child_by_field_name("operator") or node.child_by_field_name("type")
        return f"operator {source(symbol)}" if symbol else ""
    named = _name_node(node)
    if named is None:
        return ""
    name = _GENERICS.sub("", source(named)).strip("\"'")
    if node.type == "impl_item":
        return _last_word(name)
    if node.type == "destructor_declaration":
        name = f"~{name}"
    if receiver := node.child_by_field_name("receiver"):
        receiver_type = _last_word(source(receiver).partition("[")[0])
        name = qualified(receiver_type, name)
    if not _NAME.fullmatch(name):
        return ""
    return name.replace("::", ".").replace(".prototype.", ".").removeprefix("self.").strip(".")


def _name_node(node: "Node") -> "Node | None":
    """The node that holds a declaration's name."""
    named = _innermost_declarator(node)
    if named is not node and named.type != "variable_declarator":
        return named
    for field in ("name", "left", "key", "property"):
        if child := named.child_by_field_name(field):
            return child
    if node.type == "impl_item":
        return named.child_by_field_name("type")
    if node.type == "const_element":
        return named.named_child(0)
    return None


def _innermost_declarator(node: "Node") -> "Node":
    """In C and its kin a name is nested in declarators, as `f` is in `int *(f)(void)`. Else this is `node` itself."""
    while True:
        if inner := node.child_by_field_name("declarator"):
            node = inner
        elif node.type in ("reference_declarator", "parenthesized_declarator"):
            node = node.named_children[-1]
        else:
            return node


def _last_word(text: str) -> str:
    words = re.findall(r"\w+", text)
    return words[-1] if words else ""


def _callback(call: "Node") -> "Node | None":
    """The function that a call is given last, or that is itself called at once."""
    candidates = []
    if block := call.child_by_field_name("block"):
        candidates.append(block)
    if arguments := call.child_by_field_name("arguments"):
        candidates += arguments.named_children[-1:]
    called = call.child_by_field_name("function")
    if called and called.type == "parenthesized_expression":
        candidates += called.named_children[:1]
    return next((node for node in candidates if node.type in _FUNCTION_VALUES), None)


def _label(call: "Node") -> str:
    """A call's name with its first argument, as in `it("adds up")`, if that argument is a label."""
    arguments = call.child_by_field_name("arguments")
    called = call.child_by_field_name("function") or call.child_by_field_name("method")
    if called is None or arguments is None or not arguments.named_children:
        return ""
    first = arguments.named_children[0]
    if not _LABEL_TYPES.search(first.type):
        return ""
    name = re.split(r"[^\w$.]", source(called), maxsplit=1)[0]
    label = " ".join(source(first).split())[:80]
    return f"{name}({label})"
