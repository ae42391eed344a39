"""Merging JSON by key, so that the file keeps its layout and its comments.

Both the file and the answer are parsed as JavaScript, which gives each value's place and forgives a trailing comma.
The keys are compared level by level. Each difference becomes a patch of the file's bytes, and the patches splices.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from treadle.changes import hunks
from treadle.changes.indentation import indent_of
from treadle.code.grammars import parse, source
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Omission, Splice
from treadle.guided.merge.layout import Margins, reindent

if TYPE_CHECKING:
    from tree_sitter import Node

JSON_SUFFIXES = (".json", ".jsonc")
MAX_DEPTH = 30


class _Patch(NamedTuple):
    """A range of the parsed bytes, and the text that takes its place."""

    start: int
    end: int
    text: str


def merge_json(excerpt: FileExcerpt, answer: list[str]) -> Merged | None:
    """None unless both the file and the answer are objects, or the answer is some pairs of one."""
    written = "\n".join(answer)
    old = _parse_object("\n".join(excerpt.lines))
    new = _parse_object(written) or _parse_object(f"{{{written}\n}}")
    if old is None or new is None:
        return None
    # The answer may be just the inner object that holds the change.
    homes = [node for node in _objects(old, 0) if node is old or node.start_point[0] in excerpt.shown]
    home = max(homes, key=lambda node: len(_pairs(node).keys() & _pairs(new).keys()))
    comparison = _KeyComparison(excerpt, answer)
    comparison.compare(home, new, 0)
    omissions = [Omission(key, _one_splice(excerpt, patch)) for key, patch in comparison.omitted]
    return Merged(_splices(excerpt, comparison.patches), omissions)


def _parse_object(text: str) -> "Node | None":
    root = parse("data.js", f"({text}\n)")
    if root is None or root.has_error:
        return None
    parentheses = root.children[0].children[0]
    return next((node for node in parentheses.children if node.type == "object"), None)


def _pairs(node: "Node") -> dict[str, "Node"]:
    """An object's pairs, by their keys."""
    return {source(pair.children[0]).strip("\"'"): pair for pair in node.children if pair.type == "pair"}


def _value(pair: "Node") -> "Node":
    return pair.children[-1]


def _objects(node: "Node", depth: int) -> Iterator["Node"]:
    """This object, and those inside it."""
    yield node
    if depth >= MAX_DEPTH:
        return
    for pair in _pairs(node).values():
        if _value(pair).type == "object":
            yield from _objects(_value(pair), depth + 1)


def _splices(excerpt: FileExcerpt, patches: list[_Patch]) -> list[Splice]:
    data = ("(" + "\n".join(excerpt.lines)).encode()
    in_order = sorted(patches, key=lambda patch: (patch.start, patch.end))
    for patch in reversed(in_order):
        data = data[: patch.start] + patch.text.encode(errors="replace") + data[patch.end :]
    lines = data.decode().removeprefix("(").split("\n")
    changes = hunks.diff(excerpt.lines, lines)
    return [Splice(each.old_start, each.old_end, tuple(lines[each.new_start : each.new_end])) for each in changes]


def _one_splice(excerpt: FileExcerpt, patch: _Patch) -> Splice:
    """A patch as a single splice, even where it leaves lines in its middle as they are."""
    splices = _splices(excerpt, [patch])
    lines = list(splices[0].lines)
    for before, splice in pairwise(splices):
        lines += [*excerpt.lines[before.end : splice.start], *splice.lines]
    return Splice(splices[0].start, splices[-1].end, tuple(lines))


@dataclass
class _KeyComparison:
    excerpt: FileExcerpt
    answer: list[str]
    patches: list[_Patch] = field(default_factory=list)
    omitted: list[tuple[str, _Patch]] = field(default_factory=list)
    """The keys that the answer lacks, each with the patch that would remove it."""

    def compare(self, old: "Node", new: "Node", depth: int) -> None:
        old_pairs, new_pairs = _pairs(old), _pairs(new)
        previous = None
        for key, pair in new_pairs.items():
            if key in old_pairs:
                previous = old_pairs[key]
                self._compare_values(_value(previous), _value(pair), depth)
            else:
                self.patches.append(self._addition(old, previous, pair))
        for key, pair in old_pairs.items():
            if key not in new_pairs and self._was_shown(pair):
                self.omitted.append((key, _removal(pair)))

    def _compare_values(self, old: "Node", new: "Node", depth: int) -> None:
        if old.type == new.type == "object" and _pairs(old) and depth < MAX_DEPTH:
            self.compare(old, new, depth + 1)
        elif _tokens(old) != _tokens(new) and self._was_shown(old):
            self.patches.append(_Patch(old.start_byte, old.end_byte, self._laid_out(new, old)))

    def _was_shown(self, node: "Node") -> bool:
        return self.excerpt.shown.issuperset(range(node.start_point[0], node.end_point[0] + 1))

    def _margin(self, node: "Node") -> str:
        return indent_of(self.excerpt.lines[node.start_point[0]])

    def _laid_out(self, new: "Node", beside: "Node") -> str:
        """The text of the answer's node, in the layout of the file's node `beside`."""
        if beside.type == "array" and "\n" not in source(beside):
            return re.sub(r"\n\s*", "", re.sub(r",\n\s*", ", ", source(new)))
        first, *rest = source(new).split("\n")
        margins = Margins(indent_of(self.answer[new.start_point[0]]), self._margin(beside))
        return "\n".join([first, *reindent(rest, margins)])

    def _addition(self, old: "Node", previous: "Node | None", pair: "Node") -> _Patch:
        """Adds a pair to the object `old`, after `previous` or else at its end."""
        last = previous or next(reversed(_pairs(old).values()), None)
        if last is None:
            return _Patch(old.start_byte + 1, old.start_byte + 1, source(pair))
        is_on_one_line = last.start_point[0] == old.start_point[0]
        gap = " " if is_on_one_line else f"\n{self._margin(last)}"
        return _Patch(last.end_byte, last.end_byte, f",{gap}{self._laid_out(pair, last)}")


def _tokens(node: "Node") -> list[str]:
    return re.findall(r'"(?:[^"\\]|\\.)*"|\S', source(node))


def _removal(pair: "Node") -> _Patch:
    """Takes a pair out with the comma after it or, if it is the last, with the one before."""
    if pair.next_named_sibling:
        return _Patch(pair.start_byte, pair.next_named_sibling.start_byte, "")
    if pair.prev_named_sibling:
        return _Patch(pair.prev_named_sibling.end_byte, pair.end_byte, "")
    return _Patch(pair.start_byte, pair.end_byte, "")
