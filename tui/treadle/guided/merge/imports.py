"""Adding an import in its sorted place.

A new name joins the statement that already takes names from its module. Any other import goes into the group of
imports that is most like it, in alphabetical order.
"""

import re
import sys
from dataclasses import dataclass

from rapidfuzz.distance import Prefix

from treadle.changes.indentation import indent_of
from treadle.code.definitions import imports
from treadle.guided.merge.excerpt import FileExcerpt, Splice, lines_of, text_of

# `from typing import Any, cast` and `import { a, b } from "c"`
_NAMED = re.compile(
    r"(?P<before>from \S+ import |import (?:type )?\{ ?)\(? ?(?P<names>[\w$, ]+?),? ?\)?(?P<after> ?\} from .*|)"
)
_PATH = re.compile(r"""["'<]([^"'>]+)["'>]""")
_PREAMBLE = re.compile(r"""#!|<\?php|package |namespace .*;|["']use \w+["']|#pragma once|declare\(|//!|#!\[""")
_PREAMBLE_LINES = 10
_TOP_COMMENT = re.compile(r'(?:\s*(?:(?:#|//).*\n)+(?=\n)|\s*/\*(?s:.*?)\*/\n(?=\n)|\s*r?"""(?s:.*?)"""\n)*')


@dataclass(frozen=True, slots=True)
class Import:
    start: int
    lines: tuple[str, ...]
    grouped: bool = False
    """It is one line of a statement that lists several, as in Go."""

    @property
    def end(self) -> int:
        return self.start + len(self.lines)

    @property
    def text(self) -> str:
        """The import as a statement of its own, on one line."""
        text = " ".join(" ".join(self.lines).split())
        if self.grouped:
            return f"import {text}"
        return text

    @property
    def plain_text(self) -> str:
        """The text without what is only style: the kind of quotes, and the semicolon."""
        return self.text.replace("'", '"').rstrip(";")

    @property
    def keyword(self) -> str:
        return self.text.split()[0]

    @property
    def sort_key(self) -> str:
        """What a list of imports is sorted by: the quoted path, or all that follows the keyword."""
        path = _PATH.search(self.text)
        if path:
            return path[1].casefold()
        return self.text.partition(" ")[2].rstrip(";").casefold()

    @property
    def origin(self) -> tuple[bool, bool]:
        """Whether it is the project's own, and whether it is the standard library's. Imports are grouped by that."""
        module = self.sort_key.split(" ")[0]
        is_standard = module.split(".")[0] in sys.stdlib_module_names
        if _PATH.search(self.text):
            is_standard = "." not in module
        return module.startswith("."), is_standard or "<" in self.text

    def standalone_lines(self) -> list[str]:
        """The lines of the import as a statement at the left margin."""
        if self.grouped:
            return [self.text]
        return [line.removeprefix(indent_of(self.lines[0])) for line in self.lines]


def imports_in(path: str, lines: list[str]) -> list[Import]:
    found = []
    for first, last in imports(path, text_of(lines)):
        if lines[first - 1].strip() == "import (":
            found += [Import(row, (lines[row],), grouped=True) for row in range(first, last - 1) if '"' in lines[row]]
        else:
            found.append(Import(first - 1, tuple(lines[first - 1 : last])))
    return found


def header_end(excerpt: FileExcerpt) -> int:
    """The row after the imports or, without any, after the opening comment and the package's name."""
    text = text_of(excerpt.lines)
    found = imports(excerpt.path, text)
    if found:
        first_definition = min((each.start_line for each in excerpt.definitions), default=len(text))
        limit = max(first_definition, found[0][0])
        return max(last for first, last in found if first <= limit)
    end = 0
    comment = _TOP_COMMENT.match(text)
    if comment:
        end = len(lines_of(comment[0]))
    for row, line in enumerate(excerpt.lines[: end + _PREAMBLE_LINES]):
        if _PREAMBLE.match(line):
            end = max(end, row + 1)
    return end


def add_imports(excerpt: FileExcerpt, written: list[Import]) -> list[Splice]:
    """The splices that give the file these imports too."""
    present = imports_in(excerpt.path, excerpt.lines)
    known = {each.plain_text for each in present}
    new = [each for each in written if each.plain_text not in known]
    new.sort(key=lambda each: each.sort_key)
    if new and not present:
        return [_add_first_imports(excerpt, new)]
    splices = [_join_names(present, each) or _sort_in(present, each) for each in new]
    return [splice for splice in splices if splice.lines]


def _add_first_imports(excerpt: FileExcerpt, new: list[Import]) -> Splice:
    row = header_end(excerpt)
    lines = []
    if row > 0:
        lines.append("")
    for each in new:
        lines += each.standalone_lines()
    if row < len(excerpt.lines) and excerpt.lines[row].strip():
        precedes_definition = any(each.start_line == row + 1 and each.kind != "value" for each in excerpt.definitions)
        lines += [""] * (excerpt.blank_lines if precedes_definition else 1)
    return Splice(row, row, tuple(lines))


def _join_names(present: list[Import], new: Import) -> Splice | None:
    """Adds names to the statement that already takes some from the same module. None if there is no one such."""
    new_match = _NAMED.fullmatch(new.plain_text)
    if not new_match:
        return None
    same_module = []
    have: set[str] = set()
    for each in present:
        match = _NAMED.fullmatch(each.plain_text)
        if match and match.group("before", "after") == new_match.group("before", "after"):
            same_module.append((each, match))
            have.update(match["names"].split(", "))
    if not same_module:
        return None
    wanted = set(new_match["names"].split(", "))
    old, old_match = same_module[0]
    if wanted <= have:
        return Splice(old.start, old.start)
    if len(same_module) > 1:
        return None
    if have <= wanted:
        return Splice(old.start, old.end, new.lines)
    names = sorted(have | wanted, key=lambda name: (not name.isupper(), name))
    return _list_names(old, old_match, names)


def _list_names(old: Import, match: re.Match[str], names: list[str]) -> Splice | None:
    """Gives the statement these names: on its one line, or on a line each."""
    if len(old.lines) > 2:
        listed = [f"{indent_of(old.lines[1])}{name}," for name in names]
        return Splice(old.start, old.end, (old.lines[0], *listed, old.lines[-1]))
    if len(old.lines) == 2:
        return None
    # The module's name may hold the same letters, so the names are sought from their own end of the line.
    if match["after"]:
        before, _, after = old.lines[0].partition(match["names"])
    else:
        before, _, after = old.lines[0].rpartition(match["names"])
    return Splice(old.start, old.end, (before + ", ".join(names) + after,))


def _sort_in(present: list[Import], new: Import) -> Splice:
    def kinship(other: Import) -> tuple[bool, bool, int]:
        shared_letters = Prefix.similarity(other.sort_key, new.sort_key)
        return other.origin == new.origin, other.keyword == new.keyword, shared_letters

    nearest = max(present, key=kinship)
    row = _sorted_row(_group_around(nearest, present), new)
    lines = [new.text.removeprefix("import ")] if nearest.grouped else new.standalone_lines()
    indent = indent_of(nearest.lines[0])
    return Splice(row, row, tuple(indent + line for line in lines))


def _group_around(middle: Import, present: list[Import]) -> list[Import]:
    """The imports that stand with this one, with no line between them."""
    group = [middle]
    for each in present:
        if each.start == group[-1].end:
            group.append(each)
    for each in reversed(present):
        if each.end == group[0].start:
            group.insert(0, each)
    return group


def _sorted_row(group: list[Import], new: Import) -> int:
    alike = [each for each in group if each.keyword == new.keyword]
    for each in alike:
        if each.sort_key > new.sort_key:
            return each.start
    if alike:
        return alike[-1].end
    # In Python, `import` statements stand before `from` statements.
    if new.text.startswith("import"):
        return group[0].start
    return group[-1].end
