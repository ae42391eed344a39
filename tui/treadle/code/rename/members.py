"""The uses of a method or a field, in languages for which no library infers types.

The target's *family* is its class, the classes that it inherits the member from, and all that inherit from those. A use
is certain where the code says that its receiver is of the family: `this`, the class itself, `new Cart()`, or a variable
that is declared with that type or value. A receiver of another known type is left alone, and any other is doubted.
"""

import re
from functools import cache
from typing import TYPE_CHECKING

from treadle.code.grammars import source
from treadle.code.languages import is_stub
from treadle.code.rename.names import Name, SourceFile, field_text, is_at
from treadle.code.rename.sources import Found, Sources, Target, Use, unknown_receiver

if TYPE_CHECKING:
    from tree_sitter import Node

_UNRELATED = "<a literal or a library's object>"
_LITERALS = re.compile(r"(template_|interpreted_)?string(_literal)?|array|hash|regex|number|integer")
_CREATED = re.compile(r"\(?(?:new\s+(?:\w+\.)*(\w+)|&?(?:\w+\.)?([A-Z]\w*)(?:\s*\{|(?:::|\.)new\b))")
_CREATION_TYPES = re.compile(r"new_expression|object_creation_expression|composite_literal|struct_expression|call.*")
_TYPE = re.compile(r"[:\s&*]*(?:mut |const |struct |dyn |impl )*(?:\w+(?:\.|::))*(\w+)[\s*&?]*(<.*>)?", re.DOTALL)
_VAGUE_TYPES = re.compile(r"var|auto|any|unknown|dynamic|[A-Z]|Box|Rc|Arc|\w+_ptr|Partial|Readonly")
_GLOBAL_OBJECTS = ("console", "document", "window", "process", "localStorage")
_GENERICS = re.compile(r"<[^<>]*>")


def member_uses(sources: Sources, target: Target) -> Found:
    search = _Search(sources, target)
    found = Found(siblings=search.siblings())
    for file in sources.holding(target.name):
        for name in file.words(target.name):
            if use := search.use(name):
                found.uses.append(use)
    return found


class _Search:
    def __init__(self, sources: Sources, target: Target) -> None:
        self._sources = sources
        self._target = target
        self._owner = target.definition.owner.rpartition(".")[2]
        self._members = cache(self._find_members)
        self._homes = cache(self._find_homes)
        self._family = self._related_classes()

    def _related_classes(self) -> set[str]:
        family = {self._owner}
        waiting = [self._owner]
        while waiting:
            current = waiting.pop()
            related = [base for base in self._bases(current) if self._has_member(base, set())]
            for file in self._sources.holding(current):
                related += [heir for heir, bases in _headings(file) if current in bases]
            waiting += set(related) - family
            family.update(related)
        return family

    def _bases(self, class_name: str) -> list[str]:
        found = []
        for file in self._sources.holding(class_name):
            for heir, bases in _headings(file):
                if heir == class_name:
                    found += [base for base in bases if self._homes(base)]
        return found

    def _find_homes(self, class_name: str) -> list[str]:
        """The files that define a class of this name."""
        files = self._sources.holding(class_name)
        return [file.path for file in files if class_name in dict(_headings(file))]

    def _find_members(self, class_name: str) -> list[tuple[str, str]]:
        found = []
        for file in self._sources.holding(class_name):
            owned = [each for each in file.definitions if each.owner.rpartition(".")[2] == class_name]
            found += [(f"{class_name}.{each.own_name}", file.path) for each in owned]
        return found

    def _has_member(self, class_name: str, passed: set[str]) -> bool:
        passed.add(class_name)
        if f"{class_name}.{self._target.name}" in dict(self._members(class_name)):
            return True
        return any(self._has_member(base, passed) for base in self._bases(class_name) if base not in passed)

    def siblings(self) -> list[tuple[str, str]]:
        found = []
        for class_name in sorted(self._family.union(self._bases(self._owner))):
            found += self._members(class_name)
        return found

    def use(self, name: Name) -> Use | None:
        doubted = Use(name, unknown_receiver(name, self._target))
        if not name.is_code:
            is_key = name.node.type == "string_fragment" and name.inside("subscript_expression")
            return doubted if is_key or name.node.type in ("simple_symbol", "preproc_arg") else None
        if name.defined and name.defined.owner:
            return self._declaration(name, name.defined.owner.rpartition(".")[2])
        if name.receiver is not None:
            return self._use_on(name, self._type_of(name.receiver, name))
        is_unpacked = name.node.type == "shorthand_property_identifier_pattern"
        is_field = self._target.definition.kind == "value" and name.is_label and not name.parent.type.endswith("name")
        if is_unpacked or is_field or is_at(name.node, name.file.scoping.contracts):
            return doubted
        return self._bare_use(name)

    def _declaration(self, name: Name, owner: str) -> Use | None:
        if owner not in self._family:
            is_contract = is_at(name.node, name.file.scoping.contracts)
            return Use(name, f"{self._owner} may implement {owner}.") if is_contract else None
        return self._use_on(name, owner)

    def _bare_use(self, name: Name) -> Use | None:
        if not name.file.scoping.bare_members or not name.is_bare:
            return None
        # A variable does not hide a method in `total = total()`.
        is_called = name.parent.type in ("method_invocation", "invocation_expression")
        if is_called != (self._target.definition.kind == "function") and name.file.scoping.names_file:
            return None
        if not is_called and not name.is_free:
            return None
        if name.owner in self._family:
            return self._use_on(name, name.owner)
        if re.search(rf"\b(static|include|extend) [\w.:]*\b{re.escape(self._owner)}\b[.;\n]", name.file.text):
            return Use(name, unknown_receiver(name, self._target))
        return None

    def _use_on(self, name: Name, type_name: str) -> Use | None:
        if type_name in self._family:
            # Some languages let several files add to one class, so only a second such member makes it another class.
            member = f"{type_name}.{self._target.name}"
            definers = {path for each, path in self._members(type_name) if each == member and not is_stub(path)}
            homes = [path for path in self._homes(type_name) if path in definers]
            if len(homes) > 1 and name.file is not self._target.file:
                return Use(name, f"Both {homes[0]} and {homes[1]} have a {type_name}.")
            return Use(name)
        if type_name == _UNRELATED:
            return None
        # A type of the project that lacks the member may be an alias, or may embed the target's.
        if not type_name or (self._homes(type_name) and not self._has_member(type_name, set())):
            return Use(name, unknown_receiver(name, self._target))
        return None

    def _type_of(self, value: "Node", place: Name) -> str:
        """The name of a receiver's type, or nothing if the code does not say."""
        written = source(value)
        if written in place.file.scoping.selves.split():
            return place.owner
        if known := _type_of_value(value):
            return known
        if value.children and is_at(value.children[-1], place.file.scoping.qualified):
            written = source(value.children[-1])
            return written if self._homes(written) else ""
        own, _, last = written.replace("->", ".").rpartition(".")
        if not last.isidentifier() or own not in ("", *place.file.scoping.selves.split()):
            return ""
        if declaration := _declaration_of(last, place, is_field=bool(own)):
            return _declared_type(declaration) or (last if last in self._family else "")
        if last in self._family or self._homes(last):
            return last
        return _UNRELATED if not own and _is_from_library(last, place.file) else ""


def _headings(file: SourceFile) -> list[tuple[str, list[str]]]:
    """Each class, with the other words of its heading. What it inherits from is among those."""
    found = []
    for each in file.definitions:
        if each.kind == "class":
            words = re.findall(r"\w+", _GENERICS.sub("", each.signature.partition("=")[0]))
            found.append((each.own_name, [word for word in words if word != each.own_name]))
    return found


def _declaration_of(variable: str, place: Name, is_field: bool) -> Name | None:
    local = place.local(variable)
    if local and not is_field:
        return local
    for each in place.file.names(variable):
        if is_field and each.defined and each.owner == place.owner:
            return each
        if not is_field and each.binder and each.is_free and each.owner in ("", place.owner):
            return each
    return None


def _declared_type(name: Name) -> str:
    holder = name.binder or name.parent
    for node in (name.parent, holder, holder.parent):
        is_function = node is not None and node.child_by_field_name("body") and node != name.parent
        declared = _TYPE.fullmatch(field_text(node, "type"))
        if declared and not is_function and not _VAGUE_TYPES.fullmatch(declared[1]):
            return declared[1]
    values = [name.parent.child_by_field_name("value"), holder.child_by_field_name("right")]
    value = next(filter(None, values), name.parent.named_children[-1])
    is_assigned_again = len(re.findall(rf"\b{re.escape(name.text)}\s*:?=[^=]", name.file.text)) > 1
    if is_assigned_again and re.search(rf"\b(let|var) {re.escape(name.text)}\b", name.file.text):
        return ""
    return _type_of_value(value)


def _type_of_value(value: "Node") -> str:
    while value.type in ("parenthesized_expression", "expression_list", "unary_expression"):
        if value.named_child_count != 1:
            return ""
        value = value.named_children[0]
    if _LITERALS.fullmatch(value.type):
        return _UNRELATED
    created = _CREATED.match(source(value))
    if created is None or not _CREATION_TYPES.fullmatch(value.type):
        return ""
    # In `new Cart().items()` the value is what the last call gives.
    called = field_text(value, "function") or field_text(value, "method")
    if called and not called.endswith("new"):
        return ""
    return created[1] or created[2]


def _is_from_library(word: str, file: SourceFile) -> bool:
    """Whether a name that the file does not declare is a built-in object, or is imported from a package."""
    for each in file.names(word):
        if statement := each.inside(file.language.imports):
            return not re.search(r"""["'][.@~#]""", source(statement))
    return word[0].isupper() or word in _GLOBAL_OBJECTS or bool(re.search(rf'["/]{word}"', file.text))
