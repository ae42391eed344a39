"""Lists: whether an answer's items are the whole list, additions to it, or new versions of some.

An answer to "add the tag c" may be `tags: [c]`, which is also the answer to "make c the only tag". An answer that
loses items and brings others is therefore put to the model, unless it plainly copies the list.
"""

import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from rapidfuzz import fuzz

from treadle.changes.indentation import indent_of
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Splice, own_lines, text_of
from treadle.guided.merge.layout import Margins, reindent
from treadle.guided.merge.target import Choices, label

_MAX_OFFERED_ITEMS = 3
_INLINE_LIST = re.compile(r"(?s)(?P<head>[^\[\]\n]*[=:]\s*\[\s*)(?P<items>.*?)(?P<tail>,?\s*\][^\[\]\n]*)")
_INLINE_ITEM = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|\{[^{}]*\}|\[[^\[\]]*\]|[^,])+""")


class ItemChange(NamedTuple):
    """An item of the answer, and the file's item that it replaces, by their indexes. None if it is added."""

    new: int
    old: int | None


def item_changes(
    old: Sequence[str], new: Sequence[str], choices: Choices, is_list: bool = True
) -> list[ItemChange] | None:
    """What the answer's items do to the file's. None if they are the whole new list.

    Without `is_list`, the answer gives its items bare, and so cannot mean that.
    """
    old, new = [_plain(item) for item in old], [_plain(item) for item in new]
    brought = [index for index, item in enumerate(new) if item not in old]
    lost = [index for index, item in enumerate(old) if item not in new]
    is_copy = len(new) >= len(old) and len(lost) < len(old)
    if is_list and (is_copy or not brought or not lost):
        return None
    changes: list[ItemChange] = []
    for index in brought:
        offered = sorted(lost, key=lambda each: -fuzz.ratio(old[each], new[index]))[:_MAX_OFFERED_ITEMS]
        entries = [old[each] for each in offered]
        offers_all = is_list and not changes and len(old) > 1
        if offers_all:
            entries.append("all items")
        picked = None
        # Once an item is an addition, so are those after it.
        if entries and not (changes and changes[-1].old is None):
            is_known = _first_field(new[index]) in map(_first_field, entries)
            is_quoted = choices.target.quotes(entries[0], new[index])
            picked = choices.entry_to_replace(entries, add_first=not is_known and not is_quoted)
        if picked is None:
            changes.append(ItemChange(index, None))
        elif picked == len(offered):
            return None
        else:
            changes.append(ItemChange(index, offered[picked]))
            lost.remove(offered[picked])
    return changes


def merge_listed_value(old: list[str], new: list[str], choices: Choices, skips: bool) -> list[str] | None:
    """The lines of a key or a constant whose value is a list, with the items that the answer is not meant to replace.

    None if it is no list, or the answer's is the whole new one. An answer that marks where it `skips` is never that.
    """
    old_items, new_items = _dashed_items(old[1:]), _dashed_items(new[1:])
    if old_items and new_items:
        merged = _merge_dashed_items(old_items, new_items, choices, is_list=not skips)
        return merged and [old[0], *merged]
    old_list, new_list = _INLINE_LIST.fullmatch("\n".join(old)), _INLINE_LIST.fullmatch("\n".join(new))
    if old_list and new_list and old_list["items"]:
        return _merge_inline_items(old_list, new_list, choices, is_list=not skips)
    return None


def merge_bare_items(excerpt: FileExcerpt, answer: list[str], choices: Choices) -> Merged | None:
    """Merges an answer that is just new items of a YAML list, without the list's key. None for any other."""
    new_items = _dashed_items(answer)
    if not new_items or answer[0].strip() in {line.strip() for line in excerpt.lines}:
        return None
    lists = {}
    for each in excerpt.definitions:
        if each.kind == "key" and excerpt.shows(each) and _dashed_items(own_lines(excerpt.lines, each)[1:]):
            lists[each.name] = each
    if not lists:
        return None
    names = excerpt.target.most_named(list(lists))
    key = lists[names[choices.pick([f"put it in {label(name)}" for name in names])]]
    old_items = _dashed_items(own_lines(excerpt.lines, key)[1:])
    lines = _merge_dashed_items(old_items, new_items, choices, is_list=False)
    return Merged([Splice(key.head_line, key.end_line, tuple(lines or ()))])


def _dashed_items(lines: Sequence[str]) -> list[list[str]]:
    """The lines of each item of a YAML list. Comments before the first go with it. Nothing if this is no such list."""
    filled = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    if not filled:
        return []
    indent = indent_of(filled[0])
    starts = [row for row, line in enumerate(lines) if line.startswith(f"{indent}- ")]
    if not filled[0].startswith(f"{indent}- ") or not all(
        line.startswith((f"{indent}-", f"{indent} ")) for line in filled
    ):
        return []
    ends = [*starts[1:], len(lines)]
    starts[0] = 0
    return [list(lines[start:end]) for start, end in zip(starts, ends, strict=True)]


def _merge_dashed_items(
    old: list[list[str]], new: list[list[str]], choices: Choices, is_list: bool
) -> list[str] | None:
    changes = item_changes(list(map(text_of, old)), list(map(text_of, new)), choices, is_list)
    if changes is None:
        return None
    margins = Margins(indent_of(new[0][0]), indent_of(old[-1][0]))
    items = list(old)
    for change in changes:
        item = list(reindent(new[change.new], margins))
        if change.old is None:
            items.append(item)
        else:
            items[change.old] = _keep_omitted_keys(old[change.old], item)
    return list(chain.from_iterable(items))


def _keep_omitted_keys(old: list[str], new: list[str]) -> list[str]:
    """The new version of an item. If it only sets some of the old one's keys, the other lines stay."""
    old_keys = [line.partition(":")[0] for line in old]
    new_lines = {line.partition(":")[0]: line for line in new}
    if len(new_lines) < len(new) or not all(old_keys.count(key) == 1 for key in new_lines):
        return new
    return [new_lines.get(key, line) for key, line in zip(old_keys, old, strict=True)]


def _merge_inline_items(old: re.Match[str], new: re.Match[str], choices: Choices, is_list: bool) -> list[str] | None:
    """Merges lists in brackets. An added item is set apart from the others as the first is from the bracket."""
    old_items = _INLINE_ITEM.findall(old["items"])
    new_items = [item.strip() for item in _INLINE_ITEM.findall(new["items"])]
    changes = item_changes(old_items, new_items, choices, is_list)
    if changes is None:
        return None
    gap = " "
    if "\n" in old["head"]:
        gap = "\n" + old["head"].rpartition("\n")[2]
    for change in changes:
        if change.old is None:
            old_items.append(gap + new_items[change.new])
        else:
            item = old_items[change.old]
            old_items[change.old] = item.replace(item.strip(), new_items[change.new])
    return (old["head"] + ",".join(old_items) + old["tail"]).split("\n")


def _plain(item: str) -> str:
    """An item without its layout, its quotes and its dash, and with commas between its lines."""
    text = item.replace('"', "").replace("'", "").strip().removeprefix("- ")
    lines = [line.strip(" \t{},") for line in text.split("\n")]
    return " ".join(", ".join(line for line in lines if line).split())


def _first_field(item: str) -> str:
    return label(item.partition(",")[0])
