"""The uses of a top-level name in JavaScript and TypeScript, with ES modules and with `require`.

A name is renamed in the file that defines it, and then follows its exports: through re-exports and `export *`, into
imports, and into `module.name`. It stops at an alias, since `old as other` becomes `new as other`. An import of the
default export follows only where it was given the same name.
"""

import posixpath
import re
from enum import IntEnum
from typing import TYPE_CHECKING

from treadle.code.grammars import source
from treadle.code.rename.names import Name, SourceFile, field_of, field_text
from treadle.code.rename.sources import Found, Sources, Target, Use

if TYPE_CHECKING:
    from tree_sitter import Node

EXPORT_OBJECTS = ("exports", "module.exports")
_ENDINGS = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".d.ts")
_LOADED = re.compile(r"""\(?(?:await\s+)?(?:require|import)\(\s*["'`]([^"'`]+)["'`]\s*\)\)?""")
_PASSED_ON = re.compile(r"""(?:export\s*\*\s*from\s*|(?:module\.exports\s*=\s*|\.\.\.)require\(\s*)["']([^"']+)["']""")
_IS_MODULE = re.compile(r"^\s*(import|export)\b|\brequire\(|\bexports\b", re.MULTILINE)
_ALIASES = ("@/", "~", "#", "$", ".")


class _Is(IntEnum):
    """Whether something is the target."""

    NO = 0
    MAYBE = 1
    YES = 2


def exported_uses(sources: Sources, target: Target) -> Found:
    search = _Search(sources, target)
    found = Found()
    for file in sources.holding(target.name):
        for name in file.names(target.name):
            answer = search.meaning(name)
            keeps_key = name.node.type == "shorthand_property_identifier" and not _is_exported_key(name)
            if answer == _Is.YES:
                found.uses.append(Use(name, keeps_key=keeps_key))
            elif answer == _Is.MAYBE:
                doubt = f"It is not known whether `{name.shown}` comes from {target.file.path}."
                found.uses.append(Use(name, doubt, keeps_key))
    for each in target.file.definitions:
        if each.owner in EXPORT_OBJECTS:
            found.siblings.append((each.name, target.file.path))
    return found


class _Search:
    def __init__(self, sources: Sources, target: Target) -> None:
        self._sources = sources
        self._target = target
        self._exporting: dict[str, _Is] = {}

    def meaning(self, name: Name) -> _Is:
        if name.parent.type in ("import_specifier", "export_specifier"):
            return self._in_specifier(name)
        if name.receiver is not None:
            if source(name.receiver) in EXPORT_OBJECTS:
                return self._exports(name.file)
            return self._holds(name, name.receiver)
        if _is_exported_key(name) and name.is_label:
            return self._exports(name.file)
        if name.parent.type == "pair_pattern" and name.is_label:
            return self._unpacked(name)
        is_html_tag = name.parent.type.startswith("jsx_") and field_of(name.node) == "name" and name.text[0].islower()
        if not name.is_bare or is_html_tag or name.node.type in ("property_identifier", "statement_identifier"):
            return _Is.NO
        if declaration := name.local(name.text):
            return self._declared(declaration)
        return self._at_top_level(name.file)

    def _in_specifier(self, name: Name) -> _Is:
        if field_of(name.node) == "alias":
            return _Is.NO
        if specifier := _source_of(name):
            return self._exported_by(name.file, specifier)
        return self._at_top_level(name.file)

    def _at_top_level(self, file: SourceFile) -> _Is:
        """What the name means in a file, outside every function."""
        if file.path == self._target.file.path and not self._target.definition.owner:
            return _Is.YES
        for name in file.names(self._target.name):
            is_imported = name.inside("import_statement") and not field_text(name.parent, "alias")
            is_alias = name.parent.type == "import_specifier" and field_of(name.node) == "alias"
            is_declared = name.binder or (name.defined and not name.defined.owner)
            if is_imported or is_alias or (is_declared and name.is_free):
                return self._declared(name)
        # Scripts that are not modules share their names, if one page loads both.
        return _Is.NO if _IS_MODULE.search(self._target.file.text) else _Is.MAYBE

    def _declared(self, name: Name) -> _Is:
        """Whether a declaration takes the target from another file."""
        if name.parent.type == "import_specifier":
            return self._in_specifier(name)
        if name.parent.type == "import_clause":
            return self._default_of(name.file, _source_of(name))
        if name.node.type == "shorthand_property_identifier_pattern":
            return self._unpacked(name)
        if loaded := _LOADED.fullmatch(field_text(name.parent, "value")):
            return self._default_of(name.file, loaded[1])
        return _Is.NO

    def _unpacked(self, name: Name) -> _Is:
        """For a key in `const { key } = value`."""
        pattern = name.inside("object_pattern")
        value = pattern.parent.child_by_field_name("value") if pattern and pattern.parent else None
        if value is None:
            return _Is.NO
        return self._holds(name, value)

    def _holds(self, name: Name, value: "Node") -> _Is:
        """Whether a value is a module that exports the target."""
        if loaded := _LOADED.fullmatch(source(value)):
            return self._exported_by(name.file, loaded[1])
        if value.type == "member_expression":
            return self._nested_module(field_text(value, "property"))
        if value.type != "identifier":
            return _Is.NO
        local = name.local(source(value))
        for each in [local] if local else name.file.names(source(value)):
            if each.parent.type == "namespace_import":
                return self._exported_by(name.file, _source_of(each))
            if each.parent.type in ("import_clause", "import_specifier"):
                return self._imported_object(each)
            if each.binder and (loaded := _LOADED.fullmatch(field_text(each.binder, "value"))):
                return self._exported_by(name.file, loaded[1])
        return _Is.NO

    def _imported_object(self, name: Name) -> _Is:
        """A default import is the exports of a CommonJS module. A named one may be a module that is passed on."""
        if name.parent.type == "import_specifier":
            return self._nested_module(field_text(name.parent, "name"))
        module = self._resolved(name.file, _source_of(name))
        if module and "export default" in module.text:
            return _Is.NO
        return self._exported_by(name.file, _source_of(name))

    def _nested_module(self, key: str) -> _Is:
        """Whether some file passes the target's module on under this name, as `export * as key` does."""
        pattern = re.compile(rf"""\b{re.escape(key)}(?:\s+from\s*|\s*[:=]\s*require\(\s*)["']([^"']+)["']""")
        answer = _Is.NO
        for file in self._sources.holding(key):
            for specifier in pattern.findall(file.text):
                answer = max(answer, self._exported_by(file, specifier))
        return min(answer, _Is.MAYBE)

    def _exported_by(self, importer: SourceFile, specifier: str) -> _Is:
        if module := self._resolved(importer, specifier):
            return self._exports(module)
        # A bundler's alias or a package of the same repository may lead to it.
        is_near = specifier.rpartition("/")[2].partition(".")[0] in self._target.path_words
        return _Is.MAYBE if specifier.startswith(_ALIASES) or is_near else _Is.NO

    def _exports(self, file: SourceFile) -> _Is:
        """Whether what a file exports under the target's name is the target."""
        if file.path not in self._exporting:
            # Files may import each other in a circle.
            self._exporting[file.path] = _Is.NO
            self._exporting[file.path] = self._find_export(file)
        return self._exporting[file.path]

    def _find_export(self, file: SourceFile) -> _Is:
        is_at_home = file.path == self._target.file.path
        if is_at_home and self._target.definition.owner:
            return _Is.YES
        for name in file.names(self._target.name):
            if name.parent.type == "export_specifier":
                if field_of(name.node) == "alias" or not field_text(name.parent, "alias"):
                    return self._in_specifier(name)
            elif _is_exported_key(name) or (name.receiver and source(name.receiver) in EXPORT_OBJECTS):
                value = field_text(name.parent, "value") or field_text(name.parent.parent, "right")
                if name.is_bare or value == name.text:
                    return self._at_top_level(file)
            elif name.defined and not name.defined.owner and name.inside("export_statement"):
                return self._at_top_level(file)
        passed_on = [self._exported_by(file, specifier) for specifier in _PASSED_ON.findall(file.text)]
        return max(passed_on, default=_Is.NO)

    def _default_of(self, importer: SourceFile, specifier: str) -> _Is:
        """Whether a module's default export is the target. An import that is left as it is stays right."""
        module = self._resolved(importer, specifier)
        if module is None or module.path != self._target.file.path:
            return _Is.NO
        name = re.escape(self._target.name)
        start = r"(export\s+default|module\.exports\s*=)\s*(async\s+)?(function\s*\*?|class)?\s*"
        return _Is.YES if re.search(rf"{start}{name}\b|\b{name}\s+as\s+default\b", module.text) else _Is.NO

    def _resolved(self, importer: SourceFile, specifier: str) -> SourceFile | None:
        if not specifier.startswith("."):
            return None
        path = posixpath.normpath(posixpath.join(posixpath.dirname(importer.path), specifier))
        # TypeScript imports `a.ts` as `a.js`.
        stems = (path, posixpath.splitext(path)[0], posixpath.normpath(f"{path}/index"))
        candidates = [path]
        for stem in stems:
            candidates += [stem + ending for ending in _ENDINGS]
        return next(filter(None, map(self._sources.file, candidates)), None)


def _source_of(name: Name) -> str:
    """The module that the import or the re-export around a name takes it from."""
    return field_text(name.inside("import_statement export_statement"), "source").strip("\"'")


def _is_exported_key(name: Name) -> bool:
    """Whether it is a key in `module.exports = { ... }`."""
    holder = name.parent
    if name.is_label:
        holder = holder.parent or holder
    return holder.type == "object" and field_text(holder.parent, "left") in EXPORT_OBJECTS
