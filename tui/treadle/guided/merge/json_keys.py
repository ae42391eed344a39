"""Merging JSON by key. It is parsed as JavaScript, which gives each value's place and forgives a trailing comma."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

from treadle.changes import hunks
from treadle.code.grammars import parse, source
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Omission, Splice, margin
from treadle.guided.merge.layout import shifted

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_DEPTH = 30

_Patch = tuple[int, int, str]
"""A range of the parsed bytes, and the text that takes its place."""


def merge_json(excerpt: FileExcerpt, answer: list[str]) -> Merged | None:
    """None unless both the file and the answer are objects, or the answer is some pairs of one."""
    written = "\n".join(answer)
    old, new = _object("\n".join(excerpt.lines)), _object(written) or _object(f"{{{written}\n}}")
    if old is None or new is None:
        return None
    comparison = _KeyComparison(excerpt, answer)
    # The answer may be just the inner object that holds the change.
    homes = [node for node in _objects(old, 0) if node is old or node.start_point[0] in excerpt.shown]
    comparison.compare(max(homes, key=lambda node: len(_pairs(node).keys() & _pairs(new).keys())), new, 0)
    omissions = [Omission(key, _spanning(excerpt, _splices(excerpt, [patch]))) for key, patch in comparison.omitted]
    return Merged(_splices(excerpt, comparison.patches), omissions)


def _object(text: str) -> "Node | None":
    root = parse("data.js", f"({text}\n)")
    if root is None or root.has_error:
        return None
    return next((node for node in root.children[0].children[0].children if node.type == "object"), None)


def _pairs(node: "Node") -> dict[str, "Node"]:
    return {source(pair.children[0]).strip("\"'"): pair for pair in node.children if pair.type == "pair"}


def _objects(node: "Node", depth: int) -> Iterator["Node"]:
    yield node
    for pair in _pairs(node).values() if depth < MAX_DEPTH else ():
        if pair.children[-1].type == "object":
            yield from _objects(pair.children[-1], depth + 1)


def _splices(excerpt: FileExcerpt, patches: list[_Patch]) -> list[Splice]:
    data = ("(" + "\n".join(excerpt.lines)).encode()
    for start, end, text in sorted(patches, key=lambda patch: patch[:2])[::-1]:
        data = data[:start] + text.encode(errors="replace") + data[end:]
    lines = data.decode()[1:].split("\n")
    changes = hunks.diff(excerpt.lines, lines)
    return [Splice(each.old_start, each.old_end, tuple(lines[each.new_start : each.new_end])) for each in changes]


def _spanning(excerpt: FileExcerpt, splices: list[Splice]) -> Splice:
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

    def compare(self, old: "Node", new: "Node", depth: int) -> None:
        ours, theirs = _pairs(old), _pairs(new)
        previous = None
        for key, pair in theirs.items():
            if key not in ours:
                self.patches.append(self._added(old, previous, pair))
                continue
            previous, was, value = ours[key], ours[key].children[-1], pair.children[-1]
            if was.type == value.type == "object" and _pairs(was) and depth < MAX_DEPTH:
                self.compare(was, value, depth + 1)
            elif _tokens(was) != _tokens(value) and self._was_shown(was):
                self.patches.append((was.start_byte, was.end_byte, self._moved(value, was)))
        self.omitted += [
            (key, _removed(pair)) for key, pair in ours.items() if key not in theirs and self._was_shown(pair)
        ]

    def _was_shown(self, node: "Node") -> bool:
        return self.excerpt.shown.issuperset(range(node.start_point[0], node.end_point[0] + 1))

    def _margin(self, node: "Node") -> str:
        return margin(self.excerpt.lines[node.start_point[0]])

    def _moved(self, node: "Node", beside: "Node") -> str:
        first, *rest = source(node).split("\n")
        if beside.type == "array" and "\n" not in source(beside):
            return re.sub(r"(,?)\n\s*", lambda found: found[1] and ", ", source(node))
        return "\n".join([first, *shifted(rest, (margin(self.answer[node.start_point[0]]), self._margin(beside)))])

    def _added(self, old: "Node", previous: "Node | None", pair: "Node") -> _Patch:
        last = previous or next(reversed(_pairs(old).values()), None)
        if last is None:
            return old.start_byte + 1, old.start_byte + 1, source(pair)
        gap = " " if last.start_point[0] == old.start_point[0] else f"\n{self._margin(last)}"
        return last.end_byte, last.end_byte, f",{gap}{self._moved(pair, last)}"


def _tokens(node: "Node") -> list[str]:
    return re.findall(r'"(?:[^"\\]|\\.)*"|\S', source(node))


def _removed(pair: "Node") -> _Patch:
    """With the comma after it or, for the last pair, the one before."""
    if following := pair.next_named_sibling:
        return pair.start_byte, following.start_byte, ""
    return (pair.prev_named_sibling.end_byte if pair.prev_named_sibling else pair.start_byte), pair.end_byte, ""
