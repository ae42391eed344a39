"""The uses of a definition in Python.

jedi says what each place of the name means. This module adds what jedi leaves out: the methods that override or are
overridden, and the strings that stand for the name, in `__all__`, in annotations and in `getattr` or `patch`.
"""

import re
import sys
from pathlib import Path, PurePosixPath

from treadle.code.grammars import source
from treadle.code.rename.lookup import Class, Meaning, Question, look_up
from treadle.code.rename.names import Name, SourceFile, field_text, is_at
from treadle.code.rename.sources import Found, Sources, Target, Use, unknown_receiver
from treadle.errors import Refusal
from treadle.messages import wellformed

_IMPORTS = "import_statement import_from_statement"
_LOADS_MODULES = re.compile(r"import_module|__import__|sys\.modules|module_from_spec")
_TAKES_A_NAME = re.compile(r"(get|set|has|del)attr$|patch(\.object)?$|attrgetter$|methodcaller$")


def python_uses(root: Path, sources: Sources, target: Target) -> Found:
    is_member = bool(target.definition.owner)
    is_passed_around = not is_member and _is_module_passed_around(sources, target)
    candidates = {}
    for file in sources.holding(target.name):
        any_object_may_have_it = is_member or is_passed_around or bool(_LOADS_MODULES.search(file.text))
        names = file.names(target.name)
        candidates[file] = [each for each in names if any_object_may_have_it or _may_be_in_module(each, target)]
    questions = [_question(file, names, target.name) for file, names in candidates.items()]
    answers = look_up(root, _import_roots(sources, target), questions, with_lineages=is_member)
    lineages = []
    for answer in answers:
        lineages += answer.lineages
    search = _Search(target, lineages)
    found = Found(siblings=search.siblings())
    for (file, names), answer in zip(candidates.items(), answers, strict=True):
        found.uses += search.uses_in(file, names, answer.meanings)
    return found


def _is_module_passed_around(sources: Sources, target: Target) -> bool:
    """Whether some file uses the target's module as a value, so that any variable may hold it."""
    module = PurePosixPath(target.file.path).stem
    if module == target.name:
        return False
    for file in sources.holding(module):
        mentions = [each for each in file.names(module) if each.is_free]
        if not any(each.inside(_IMPORTS) and each.binder for each in mentions):
            continue
        for each in mentions:
            is_looked_into = _TAKES_A_NAME.search(field_text(each.inside("call"), "function"))
            if not each.inside(_IMPORTS) and each.parent.type != "attribute" and not is_looked_into:
                return True
    return False


def _may_be_in_module(name: Name, target: Target) -> bool:
    """False for a member of what is plainly none of the project's modules, as in `{}.get` and `os.environ.get`."""
    if name.receiver is None:
        is_module = name.inside("import_statement relative_import") or _is_imported_from(name)
        return not name.is_label and not is_module
    first, *others = source(name.receiver).split(".")
    if not all(each.isidentifier() for each in (first, *others)):
        return False
    if first in sys.stdlib_module_names and first not in target.path_words:
        return False
    if declaration := name.local(first):
        return declaration.inside(_IMPORTS) is not None
    mentions = name.file.names(first)
    may_come_with_star = "import *" in name.file.text and not any(each.binder for each in mentions)
    return may_come_with_star or any(each.inside(_IMPORTS) for each in mentions)


def _is_imported_from(name: Name) -> bool:
    return is_at(name.parent, "import_from_statement.module_name")


def _question(file: SourceFile, names: list[Name], word: str) -> Question:
    """About each of the names. If `*` may bring the word in, also about its meaning on a line added at the end."""
    positions = [(each.row + 1, each.column + 1) for each in names]
    if "import *" in file.text:
        positions.append((file.text.count("\n") + 2, 1))
    return Question(file.path, wellformed(f"{file.text}\n{word}\n"), positions)


def _import_roots(sources: Sources, target: Target) -> list[str]:
    """The project's folder, and the one that holds the target's outermost package."""
    folder = PurePosixPath(target.file.path).parent
    while folder.name and sources.file(f"{folder}/__init__.py"):
        folder = folder.parent
    return [".", str(folder), "src"]


class _Search:
    def __init__(self, target: Target, lineages: list[list[Class]]) -> None:
        self._target = target
        self._lineages = lineages
        self._is_member = bool(target.definition.owner)
        self._family = self._related_classes()

    def _related_classes(self) -> set[tuple[str, str]]:
        """The path and the name of the target's class, and of each whose member overrides or is overridden."""
        family = {(self._target.file.path, self._target.definition.owner.rpartition(".")[2])}
        size = 0
        while size != len(family):
            size = len(family)
            for lineage in self._lineages:
                definers = {(each.path, each.name) for each in lineage if self._target.name in each.members}
                if definers & family:
                    family |= definers
        for path, name in family:
            if not path:
                raise Refusal(f"{self._target.definition.name} overrides a library's {name}, so it must keep its name.")
        return family

    def siblings(self) -> list[tuple[str, str]]:
        found = []
        for lineage in self._lineages:
            if any((each.path, each.name) in self._family for each in lineage):
                for each in lineage:
                    found += [(f"{each.name}.{member}", each.path or "a library") for member in each.members]
        return found

    def uses_in(self, file: SourceFile, names: list[Name], meanings: list[list[Meaning]]) -> list[Use]:
        at_end = meanings[-1] if len(meanings) > len(names) else []
        uses = []
        left = []
        for name, meant in zip(names, meanings, strict=False):
            if use := self._use(name, meant):
                uses.append(use)
            else:
                left.append(name)
        is_imported = any(use.name.inside(_IMPORTS) and self._is_global(use.name) for use in uses)
        if is_imported:
            doubt = f"{file.path} imports {self._target.name}, and gives that name another meaning too."
            uses += [Use(name, doubt) for name in left if self._is_global(name) and not name.inside(_IMPORTS)]
        has_name = any(map(self._is_target, at_end)) or any(self._is_global(use.name) for use in uses)
        for each in file.words(self._target.name):
            if each.node.type == "string_content" and (use := self._use_in_string(each, has_name)):
                uses.append(use)
        return uses

    def _is_global(self, name: Name) -> bool:
        """Whether it means whatever its file has by that name."""
        if self._is_member or not name.is_free:
            return False
        if name.inside(_IMPORTS):
            return name.binder is not None
        in_class_body = name.owner and next(name.scopes(), None) is None
        class_has_it = any(each.name == f"{name.owner}.{name.text}" for each in name.file.definitions)
        return not (in_class_body and class_has_it)

    def _is_target(self, meaning: Meaning) -> bool:
        if meaning.name != self._target.name:
            return False
        if self._is_member:
            return (meaning.path.removesuffix("i"), meaning.owner) in self._family
        # A stub, which ends in .pyi, declares the names of the module beside it.
        return meaning.is_top_level and meaning.path.removesuffix("i") == self._target.file.path.removesuffix("i")

    def _use(self, name: Name, meanings: list[Meaning]) -> Use | None:
        if name.is_label:
            return self._use_as_argument(name)
        is_at_home = name.file.path == self._target.file.path
        if is_at_home and self._is_global(name) and not name.inside("import_statement"):
            return Use(name)
        if name.defined and name.defined.owner:
            owner = name.defined.owner.rpartition(".")[2]
            meanings = [Meaning(name.file.path, name.text, owner)]
        matching = [each for each in meanings if self._is_target(each)]
        if matching and len(matching) == len(meanings):
            return Use(name)
        if matching:
            return Use(name, f"`{name.shown}` can mean {self._target.definition.name}, or something else.")
        if any(map(self._is_in_protocol, meanings)) or (not meanings and self._may_mean_target(name)):
            return Use(name, unknown_receiver(name, self._target))
        return None

    def _is_in_protocol(self, meaning: Meaning) -> bool:
        """A class can implement a protocol without naming it."""
        for first, *bases in self._lineages:
            if (first.path, first.name) == (meaning.path, meaning.owner):
                return any(base.name == "Protocol" for base in bases)
        return False

    def _may_mean_target(self, name: Name) -> bool:
        """For a name that jedi cannot resolve."""
        if name.receiver is None:
            return not self._is_member and self._imports_from_near_target(name.file, name.text)
        first_word = re.split(r"\W", source(name.receiver))[0]
        if self._imports_from_near_target(name.file, first_word):
            return True
        is_from_library = any(each.inside(_IMPORTS) for each in name.file.names(first_word or name.text))
        return not is_from_library

    def _use_as_argument(self, name: Name) -> Use | None:
        """A class with no `__init__`, such as a dataclass, takes its fields as named arguments."""
        if not self._is_member or self._target.definition.kind != "value":
            return None
        called = field_text(name.inside("call"), "function").rpartition(".")[2]
        if called in ("cls", "replace", "_replace"):
            return Use(name, unknown_receiver(name, self._target))
        for lineage in self._lineages:
            has_field = any((each.path, each.name) in self._family for each in lineage)
            has_init = any("__init__" in each.members for each in lineage if each.path)
            if lineage[0].name == called and has_field and not has_init:
                return Use(name)
        return None

    def _imports_from_near_target(self, file: SourceFile, imported: str) -> bool:
        """Whether an import of this name, or of `*`, spells out a part of the target's path."""
        statements = [each.inside(_IMPORTS) for each in file.names(imported)] if imported else []
        if imported == self._target.name:
            statements += [node for node in file.root.children if source(node).endswith("import *")]
        for statement in statements:
            if statement is None:
                continue
            module = field_text(statement, "module_name") or source(statement)
            if module.startswith(".") or self._target.path_words.intersection(re.findall(r"\w+", module)):
                return True
        return False

    def _use_in_string(self, name: Name, file_has_name: bool) -> Use | None:
        content = source(name.node)
        statement = name.inside("expression_statement")
        written = source(statement or name.node)
        if file_has_name and content == name.text and written.startswith("__all__"):
            return Use(name)
        annotation = name.inside("type")
        if file_has_name and annotation and "Literal" not in source(annotation.parent or annotation):
            return Use(name)
        *before, last = re.split(r"[.:]", content)
        owners = {own for _, own in self._family} if self._is_member else self._target.path_words
        is_path = bool(before) and before[-1] in owners and name.start + len(last.encode()) == name.node.end_byte
        if last == name.text and (is_path or (not before and self._is_looked_up(name, written))):
            return Use(name, f'The string "{content}" may stand for {self._target.definition.name}.')
        return None

    def _is_looked_up(self, name: Name, statement: str) -> bool:
        """Whether the string is given to `getattr` or the like, with what may be the target's owner."""
        call = name.inside("call")
        if self._is_member and statement.startswith("__slots__"):
            return True
        if call is None or not _TAKES_A_NAME.search(field_text(call, "function")):
            return False
        holder = field_text(call, "arguments").partition(",")[0]
        return self._is_member or bool(self._target.path_words.intersection(re.findall(r"\w+", holder)))
