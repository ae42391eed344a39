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
from treadle.code.definition import qualified
from treadle.code.grammars import parse, source
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Omission, Splice
from treadle.guided.merge.homes import TOP, choose_home
from treadle.guided.merge.items import item_changes
from treadle.guided.merge.layout import Margins, reindent
from treadle.guided.merge.target import Choices, label

if TYPE_CHECKING:
    from tree_sitter import Node

JSON_SUFFIXES = (".json", ".jsonc")
MAX_DEPTH = 30


class _Patch(NamedTuple):
    """A range of the parsed bytes, and the text that takes its place."""

    start: int
    end: int
    text: str


def merge_json(excerpt: FileExcerpt, answer: list[str], choices: Choices) -> Merged | None:
    """None unless both the file and the answer are objects or arrays, or the answer is some pairs or items of one."""
    written = "\n".join(answer)
    old = _parse("\n".join(excerpt.lines))
    new = _parse(written) or _parse(f"{{{written}\n}}")
    if old is None:
        return None
    comparison = _KeyComparison(excerpt, answer, choices)
    containers = {
        name: node for name, node in _containers(old, TOP) if name == TOP or node.start_point[0] in excerpt.shown
    }
    if new and new.type == "object":
        comparison.place_object(containers, new)
    else:
        array = new or _parse(f"[{written}\n]")
        arrays = {name: node for name, node in containers.items() if node.type == "array"}
        if not array or not arrays:
            return None
        comparison.place_items(arrays, array, is_list=new is not None)
    omissions = [Omission(key, _one_splice(excerpt, patch)) for key, patch in comparison.omitted]
    return Merged(_splices(excerpt, comparison.patches), omissions)


def _parse(text: str) -> "Node | None":
    """The one object or array that the text is."""
    root = parse("data.js", f"({text}\n)")
    if root is None or root.has_error:
        return None
    parentheses = root.children[0].children[0]
    return next((node for node in parentheses.children if node.type in ("object", "array")), None)


def _items(node: "Node") -> list["Node"]:
    return [item for item in node.named_children if item.type != "comment"]


def _keys(node: "Node") -> set[str]:
    """The keys of an object, or those of the objects in an array."""
    keys = set(_pairs(node))
    if node.type == "array":
        for item in _items(node):
            keys.update(_pairs(item))
    return keys


def _pairs(node: "Node") -> dict[str, "Node"]:
    """An object's pairs, by their keys."""
    return {source(pair.children[0]).strip("\"'"): pair for pair in node.children if pair.type == "pair"}


def _value(pair: "Node") -> "Node":
    return pair.children[-1]


def _containers(node: "Node", name: str, depth: int = 0) -> Iterator[tuple[str, "Node"]]:
    """This object or array, and those that are values inside it, each with its qualified name."""
    yield name, node
    if depth >= MAX_DEPTH:
        return
    for key, pair in _pairs(node).items():
        if _value(pair).type in ("object", "array"):
            yield from _containers(_value(pair), qualified(name, key or '""'), depth + 1)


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
    choices: Choices
    patches: list[_Patch] = field(default_factory=list)
    omitted: list[tuple[str, _Patch]] = field(default_factory=list)
    """The keys that the answer lacks, each with the patch that would remove it."""

    def place_object(self, containers: dict[str, "Node"], new: "Node") -> None:
        """The answer may be just the inner object that holds the change, or one item of an array."""
        keys = {name: _keys(node) for name, node in containers.items()}
        sections = {name: keys[name] for name, node in containers.items() if keys[name] or node.type == "object"}
        home = containers[TOP]
        if sections and _pairs(new):
            home = containers[choose_home(sections, list(_pairs(new)), source(new), self.excerpt.target, self.choices)]
        if home.type == "object":
            self._compare_objects(home, new, 0)
        else:
            self._compare_items(home, [new], 0, is_list=False)

    def place_items(self, arrays: dict[str, "Node"], new: "Node", is_list: bool) -> None:
        """The answer is an array, or without `is_list` some bare items, for one of the file's `arrays`."""
        names = self.excerpt.target.most_named(list(arrays))
        home = arrays[names[self.choices.pick([f"put it in {label(name)}" for name in names])]]
        if is_list:
            self._compare_values(home, new, 0)
        else:
            self._compare_items(home, _items(new), 0, is_list=False)

    def _compare_objects(self, old: "Node", new: "Node", depth: int) -> None:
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
            self._compare_objects(old, new, depth + 1)
            return
        are_lists = old.type == new.type == "array" and _items(old) and depth < MAX_DEPTH
        if are_lists and self._compare_items(old, _items(new), depth + 1, is_list=self._was_shown(old)):
            return
        if _tokens(old) != _tokens(new) and self._was_shown(old):
            self.patches.append(_Patch(old.start_byte, old.end_byte, self._laid_out(new, old)))

    def _compare_items(self, old: "Node", new_items: list["Node"], depth: int, is_list: bool) -> bool:
        """Adds items to the array `old`, or changes some. False if they are the whole new array instead."""
        old_items = [item for item in _items(old) if self.excerpt.shown.intersection(_rows(item))]
        changes = item_changes(list(map(source, old_items)), list(map(source, new_items)), self.choices, is_list)
        if changes is None:
            return False
        for change in changes:
            if change.old is None:
                self.patches.append(self._addition(old, None, new_items[change.new]))
            else:
                self._compare_values(old_items[change.old], new_items[change.new], depth)
        return True

    def _was_shown(self, node: "Node") -> bool:
        return self.excerpt.shown.issuperset(_rows(node))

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
        """Adds a pair to the object `old`, or an item to the array, after `previous` or else at its end."""
        last = previous or next(reversed(_items(old)), None)
        if last is None:
            return _Patch(old.start_byte + 1, old.start_byte + 1, source(pair))
        is_on_one_line = last.start_point[0] == old.start_point[0]
        gap = " " if is_on_one_line else f"\n{self._margin(last)}"
        return _Patch(last.end_byte, last.end_byte, f",{gap}{self._laid_out(pair, last)}")


def _rows(node: "Node") -> range:
    return range(node.start_point[0], node.end_point[0] + 1)


def _tokens(node: "Node") -> list[str]:
    return re.findall(r'"(?:[^"\\]|\\.)*"|\S', source(node))


def _removal(pair: "Node") -> _Patch:
    """Takes a pair out with the comma after it or, if it is the last, with the one before."""
    if pair.next_named_sibling:
        return _Patch(pair.start_byte, pair.next_named_sibling.start_byte, "")
    if pair.prev_named_sibling:
        return _Patch(pair.prev_named_sibling.end_byte, pair.end_byte, "")
    return _Patch(pair.start_byte, pair.end_byte, "")
