"""YAML files of several documents, and answers that may be one more document.

Documents share their keys, so keys do not tell which of them an answer is for. Its kind and name do, as in a Kubernetes
manifest. A document with another kind or name may be new as well as renamed, so the model is asked. Once its place is
known, each document of the answer is merged as if the file had only the one that it is for.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from treadle.changes.edit import FileEdit
from treadle.code.definition import Definition
from treadle.code.definitions import definitions
from treadle.code.languages import suffix
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Omission, Splice, text_of
from treadle.guided.merge.target import Choices, label, words_in

_SUFFIXES = (".yaml", ".yml")
_NAMING_KEYS = ("kind", "metadata.name", "metadata.namespace", "name", "id")
_MANIFEST_KEYS = frozenset({"apiVersion", "kind"})
_MARKER = re.compile(r"---(\s.*)?")
_KEY = re.compile(r"(?m)^[ -]*([\w./-]+):(?!\S)")

MergeLines = Callable[[FileExcerpt, list[str], Choices], Merged]


@dataclass(frozen=True)
class _Document:
    path: str
    rows: range
    lines: tuple[str, ...]
    is_marked: bool
    """A `---` stands above it."""

    @cached_property
    def _definitions(self) -> list[Definition]:
        return definitions(self.path, text_of(self.lines))

    @cached_property
    def identity(self) -> dict[str, str]:
        """What it has of the keys that name a document, with their values."""
        found = {}
        for each in self._definitions:
            if each.name in _NAMING_KEYS:
                value = each.signature.partition(":")[2].partition(" #")[0]
                found[each.name] = value.strip(" \"'")
        return found

    @cached_property
    def outer_keys(self) -> set[str]:
        return {each.name for each in self._definitions if each.depth == 0}

    @cached_property
    def keys(self) -> set[str]:
        """Its keys at any depth, without their owners."""
        return set(_KEY.findall(text_of(self.lines)))

    @cached_property
    def words(self) -> list[str]:
        return text_of(self.lines).split()

    @property
    def name(self) -> str:
        """`Service web`, or else its first lines."""
        return label(" ".join(self.identity.values() or self.words))

    def is_namesake(self, other: "_Document") -> bool:
        shared = self.identity.keys() & other.identity.keys()
        return bool(shared) and all(self.identity[key] == other.identity[key] for key in shared)


def merge_documents(
    excerpt: FileExcerpt, answer: list[str], choices: Choices, merge_lines: MergeLines
) -> Merged | None:
    """Merges each document of the answer into its own, or adds it. None if only one document is in question."""
    if suffix(excerpt.path) not in _SUFFIXES:
        return None
    present, written = _documents(excerpt.path, excerpt.lines), _documents(excerpt.path, answer)
    if not present or not written:
        return None
    if len(present) == len(written) == 1 and not _may_be_second(written[0], present[0]):
        return None
    homes = _find_homes(excerpt, present, written, choices)
    merged = Merged(_new_opening(excerpt, answer[: written[0].rows.start]))
    for new, old in homes.items():
        merged.extend(_merge_into(excerpt, old, new, choices, merge_lines))
    added = [new for new in written if new not in homes]
    if added:
        merged.splices.append(_addition(present[-1], added))
    for old in present:
        if old not in homes.values() and excerpt.shown.issuperset(old.rows):
            merged.omissions.append(Omission(old.name, _removal(old, present)))
    return merged


def _documents(path: str, lines: list[str]) -> list[_Document]:
    """The stretches between the `---` lines that have more than comments, without the blank lines around them."""
    markers = [row for row, line in enumerate(lines) if _MARKER.fullmatch(line)]
    found = []
    for above, below in zip([-1, *markers], [*markers, len(lines)], strict=True):
        filled = [row for row in range(above + 1, below) if lines[row].strip()]
        if not all(lines[row].lstrip().startswith(("#", "%", "...")) for row in filled):
            rows = range(filled[0], filled[-1] + 1)
            found.append(_Document(path, rows, tuple(lines[rows.start : rows.stop]), is_marked=above >= 0))
    return found


def _may_be_second(new: _Document, only: _Document) -> bool:
    """Most YAML files hold just one document. A second shows by being a manifest, or by the `---` that it brings."""
    if new.is_namesake(only) or not new.outer_keys:
        return False
    are_manifests = _MANIFEST_KEYS.issubset(new.outer_keys & only.outer_keys)
    return are_manifests or (new.is_marked and not only.is_marked)


def _find_homes(
    excerpt: FileExcerpt, present: list[_Document], written: list[_Document], choices: Choices
) -> dict[_Document, _Document]:
    """For each document of the answer that is not new, the file's that it is a version of."""
    homes = {}
    free = list(present)
    for new in written:
        same = [old for old in free if old.words == new.words]
        same = same or [old for old in free if old.is_namesake(new)]
        if same:
            homes[new] = _choose(new, same, choices)
            free.remove(homes[new])
    free = [old for old in free if not excerpt.shown.isdisjoint(old.rows)]
    for new in written:
        if new in homes or not free:
            continue
        home = _choose_or_add(new, free, choices) if _stands_alone(new, present) else _choose(new, free, choices)
        if home:
            homes[new] = home
            free.remove(home)
    return homes


def _stands_alone(new: _Document, present: list[_Document]) -> bool:
    """Whether it could be a whole document, and not just some keys of one."""
    if new.is_marked or _MANIFEST_KEYS.issubset(new.outer_keys):
        return True
    return any(old.outer_keys <= new.outer_keys for old in present)


def _choose(new: _Document, documents: list[_Document], choices: Choices) -> _Document:
    """The one that has the answer's keys and that the request names. If that leaves several, the model is asked."""
    having = [old for old in documents if new.keys <= old.keys] or documents
    counts = {old: len(words_in(" ".join(old.identity.values())) & choices.target.words) for old in documents}
    most = max(counts.values())
    named = [old for old in documents if counts[old] == most]
    offered = [old for old in named if old in having] or named + having
    return offered[choices.pick([f"put it in {old.name}" for old in offered])]


def _choose_or_add(new: _Document, documents: list[_Document], choices: Choices) -> _Document | None:
    offered = sorted(documents, key=lambda old: -len(set(old.lines).intersection(new.lines)))
    add_first = bool(new.identity) or new.is_marked
    picked = choices.entry_to_replace([old.name for old in offered], add_first)
    if picked is None:
        return None
    return offered[picked]


def _merge_into(
    excerpt: FileExcerpt, old: _Document, new: _Document, choices: Choices, merge_lines: MergeLines
) -> Merged:
    offset = old.rows.start
    file = FileEdit.of(excerpt.path, text_of(old.lines).encode(), "utf-8")
    shown = frozenset(row - offset for row in old.rows if row in excerpt.shown)
    merged = merge_lines(FileExcerpt(file, shown, target=excerpt.target), list(new.lines), choices)
    splices = [_moved(splice, offset) for splice in merged.splices]
    omissions = [replace(each, removal=_moved(each.removal, offset)) for each in merged.omissions]
    return Merged(splices, omissions)


def _moved(splice: Splice, offset: int) -> Splice:
    return replace(splice, start=splice.start + offset, end=splice.end + offset)


def _new_opening(excerpt: FileExcerpt, opening: list[str]) -> list[Splice]:
    """Adds the comments that the answer has above its first `---`, and the file does not."""
    comments = tuple(line for line in opening if line.startswith("#") and line not in excerpt.lines)
    return [Splice(0, 0, comments)] if comments else []


def _addition(last: _Document, added: list[_Document]) -> Splice:
    lines: list[str] = []
    for new in added:
        lines += ["---", *new.lines]
    return Splice(last.rows.stop, last.rows.stop, tuple(lines))


def _removal(old: _Document, present: list[_Document]) -> Splice:
    """Takes a document out, with the `---` between it and its neighbour."""
    index = present.index(old)
    if index > 0:
        return Splice(present[index - 1].rows.stop, old.rows.stop)
    if len(present) > 1:
        return Splice(old.rows.start, present[1].rows.start)
    return Splice(old.rows.start, old.rows.stop)
