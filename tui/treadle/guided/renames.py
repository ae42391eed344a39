"""Carrying a definition's new name to the code that uses it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from rapidfuzz import fuzz

from treadle.changes.edit import FileEdit
from treadle.code.definition import Definition
from treadle.code.definitions import definitions
from treadle.code.grammars import parse
from treadle.code.index import Index
from treadle.code.languages import language_of
from treadle.errors import Refusal
from treadle.guided.excerpts import open_excerpt
from treadle.guided.merge.excerpt import FileExcerpt, lines_of
from treadle.tools.door import Door

MAX_USES = 5000
_ALIKE = 60
_SHARED_BY_FOLDER = ("go", "java", "c", "cpp", "csharp", "ruby", "php")


@dataclass(frozen=True, slots=True)
class Rename:
    path: str
    old: str
    new: str
    plain: bool
    """The definition is the same in all but its name."""

    def applied(self, file: FileEdit) -> FileEdit:
        """Renames identifiers, but not the same word in a string, a comment or the name of an imported module."""
        text = file.new_text
        if (root := parse(file.path, text)) is None:
            return file
        pieces: list[str] = []
        done = size = 0
        for found in _word(self.old).finditer(text):
            between = text[done : found.start()]
            size += len(between.encode(errors="replace"))
            node = root.descendant_for_byte_range(size, size + 1)
            line = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
            is_name = node and ("identifier" in node.type or node.type in ("constant", "name"))
            renamed = (is_name and not re.fullmatch(r"\s*(from|import) [\w.]*", line)) or line.startswith("__all__")
            pieces += [between, self.new if renamed else self.old]
            done, size = found.end(), size + len(self.old.encode())
        return file.to("".join(pieces) + text[done:])

    def users(self, door: Door, index: Index) -> Iterator[FileEdit]:
        """Other files that have the name and do not define it, and that have its module's name or its folder."""
        folder, _, name = self.path.rpartition("/")
        language, module = language_of(self.path), _word(name.partition(".")[0])
        defining = {hit.path for hit in index.named(self.old)}
        # A name of several words is unlikely to be some library's as well.
        distinct = len(defining) == 1 and re.search(r"[a-z][A-Z]|\w_\w", self.old)
        for path in dict.fromkeys(hit.path for hit in index.search(self.old, MAX_USES)):
            other = language_of(path)
            if path in defining or not language or not other or other.comment != language.comment:
                continue
            with suppress(Refusal):
                file = open_excerpt(door, path).file
                beside = language.name in _SHARED_BY_FOLDER and path.rpartition("/")[0] == folder
                if (distinct and _word(self.old).search(file.new_text)) or module.search(file.new_text) or beside:
                    yield file


def rename_in(excerpt: FileExcerpt, code: str, request: str) -> Rename | None:
    """The request has both names, and the answer has the new one in place of the old."""
    lines, known = lines_of(code), {each.own_name for each in excerpt.definitions}
    asked = [each for each in definitions(excerpt.path, code) if _word(each.own_name).search(request)]
    for old in excerpt.definitions if language_of(excerpt.path) else ():
        name = old.own_name
        if old.head_line - 1 in excerpt.shown and _word(name).search(request) and not _word(name).search(code):
            for new in (each for each in asked if each.kind == old.kind and each.own_name not in known):
                alike = fuzz.ratio(_nameless(excerpt.lines, old), _nameless(lines, new))
                if alike >= _ALIKE:
                    return Rename(excerpt.path, name, new.own_name, plain=alike == 100)
    return None


def _nameless(lines: list[str], definition: Definition) -> str:
    text = " ".join(lines[definition.head_line - 1 : definition.end_line])
    return "".join(_word(definition.own_name).sub("", text).split())


def _word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Za-z0-9_$]){re.escape(name)}(?![A-Za-z0-9_$])")


def uses(name: str, text: str) -> int:
    return len(_word(name).findall(text))
