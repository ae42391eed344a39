"""Noticing that a request is for a rename, and having `changes/renaming.py` carry it out by scope.

The model's own text is never trusted for a rename. Its answer only shows that one is meant. Whatever else the answer
changes is an *extra*. Extras are left out if the request asks for nothing but the rename. They are ticked if the model
says that the request asks for them, and are offered unticked otherwise.
"""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from rapidfuzz import fuzz

from treadle.changes import hunks
from treadle.changes.edit import Doubt, FileEdit
from treadle.changes.renaming import renamed
from treadle.changes.staging import Staging
from treadle.code.definition import Definition
from treadle.code.definitions import definitions
from treadle.code.languages import language_of
from treadle.guided import wording
from treadle.guided.blocks import Rewrite, judge
from treadle.guided.briefing import Briefing
from treadle.guided.merge.answer import merge
from treadle.guided.merge.excerpt import FileExcerpt, lines_of, own_lines

_ALIKE = 60
_UNASKED = "The model changed this besides the rename."
_FILE = r"[\w./-]+\.\w+"
_WHERE = rf"(?: (?:in|from|of) {_FILE}(?:(?:,|,? and) {_FILE})*| everywhere)?"
_SOLE_RENAME = re.compile(
    rf"(?:please )?rename (?:the )?(?P<kind>function |method |class |constant |variable |type )?(?P<old>[\w$.:]+)"
    rf"(?: function| method| class)?{_WHERE} to (?:[\w$]+\.)?(?P<new>[\w$]+){_WHERE}[.!]?",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Rename:
    name: str
    """As `Definition.name` has it, or its end."""
    new: str
    certain: bool
    """The request says so in as many words, or the answer's definition is the same in all but its name."""

    @property
    def old(self) -> str:
        return self.name.rpartition(".")[2]


class Renames:
    """The renames of one draft."""

    def __init__(self, briefing: Briefing) -> None:
        self._staging = Staging(briefing.turn.door.workspace)
        self._done: list[Rename] = []
        self._request = briefing.request
        self._sole = _SOLE_RENAME.fullmatch(" ".join(re.sub(r"[`'\"@]|\(\)", "", briefing.request).split()))

    def rule_out(self, path: str) -> bool:
        """Whether the request was only for a rename that is done, and does not name this file."""
        is_named = path.rpartition("/")[2] in self._request
        return bool(self._sole and self._done) and not is_named

    async def carry_out(self, briefing: Briefing, found: Rewrite, edits: dict[str, FileEdit]) -> Rewrite | None:
        """None if the answer is no rename. Else `edits` gains the other files, and the result has the answer's own."""
        wanted = await self._wanted(briefing, found)
        if not wanted:
            return None
        path, before = found.excerpt.path, self._staging.changes
        for rename in wanted:
            changes = await asyncio.to_thread(renamed, self._staging, path, rename.name, rename.new)
            self._staging.add(*changes)
            self._done.append(rename)
        by_path = {edit.path: edit for edit in self._staging.changes}
        own = by_path.pop(path)
        for other in list(edits):
            if other not in by_path and self.rule_out(other):
                del edits[other]
        for other, edit in by_path.items():
            answered = edits.get(other)
            if answered is None or answered in before.edits:
                edits[other] = edit
            else:
                edits[other] = await self._with_extras(briefing, edit, answered)
        excerpt = replace(found.excerpt, file=own)
        merged = await asyncio.to_thread(merge, excerpt, found.code)
        if answered := judge(excerpt, found.code, merged).edit:
            own = await self._with_extras(briefing, own, answered)
        return Rewrite(found.excerpt, found.code, edit=own, problem="")

    async def _wanted(self, briefing: Briefing, found: Rewrite) -> list[Rename]:
        excerpt = found.excerpt
        if language_of(excerpt.path) is None:
            return []
        if self._sole and (asked := _asked_in(excerpt, self._sole)):
            return [asked]
        wanted = []
        for rename in await asyncio.to_thread(lambda: list(_answered_in(excerpt, found.code, self._request))):
            options = [f"edit the rest and keep {rename.old}", f"rename {rename.old} to {rename.new}"]
            if rename.certain or await briefing.choose(wording.one_of(options), options) == options[1]:
                wanted.append(rename)
        return wanted

    async def _with_extras(self, briefing: Briefing, renaming: FileEdit, answered: FileEdit) -> FileEdit:
        """The rename of a file, with what else the model's answer changes in it."""
        if self._sole:
            return renaming
        before, after = renaming.new_lines, self._respelled(renaming.new_lines, answered.new_lines)
        extras = hunks.diff(before, after)
        if not extras:
            return renaming
        both = replace(renaming.to("".join(after)), doubts=(*renaming.doubts, *answered.doubts))
        last = self._done[-1]
        options = [f"rename {last.old} to {last.new} only", f"rename {last.old} to {last.new}, then edit more"]
        if await briefing.choose(wording.one_of(options), options) == options[1]:
            return both
        for extra in extras:
            # A rename keeps each line in its row.
            removed = renaming.old_lines[extra.old_start : extra.old_end]
            doubt = Doubt(tuple(removed), tuple(after[extra.new_start : extra.new_end]), _UNASKED)
            both = replace(both, doubts=(*both.doubts, doubt))
        for index, hunk in enumerate(both.hunks):
            is_extra = after[hunk.new_start : hunk.new_end] != before[hunk.old_start : hunk.old_end]
            if is_extra and index not in both.doubted:
                both = both.doubting(index, _UNASKED)
        return both

    def _respelled(self, right: list[str], answer: list[str]) -> list[str]:
        """The answer's lines, but for those that differ from the right ones only in which of the names they have."""

        def with_old_names(line: str) -> str:
            for rename in self._done:
                line = _word(rename.new).sub(rename.old, line)
            return line

        changes = hunks.diff(list(map(with_old_names, right)), list(map(with_old_names, answer)))
        return hunks.apply(right, answer, changes, range(len(changes)))


def _asked_in(excerpt: FileExcerpt, request: re.Match[str]) -> Rename | None:
    """The rename that a request such as "Rename calc to total" spells out, if this file defines the name."""
    name = request["old"].replace("::", ".")
    namesakes = [each for each in excerpt.definitions if f".{each.name}".endswith(f".{name}")]
    members = [each for each in namesakes if each.owner]
    if "method" in request[0].split() and len(members) == 1:
        name = members[0].name
    if not namesakes:
        return None
    return Rename(name, request["new"], certain=True)


def _answered_in(excerpt: FileExcerpt, code: str, request: str) -> Iterator[Rename]:
    """The renames for which the request has both names, and the answer has the new one in place of the old."""
    answered = definitions(excerpt.path, code)
    kept = {each.own_name for each in answered}
    gone = [each for each in excerpt.definitions if excerpt.shows_head(each) and each.own_name not in kept]
    for new in answered:
        if not uses(new.own_name, request):
            continue
        olds = [each for each in gone if each.kind == new.kind and uses(each.own_name, request)]
        # An answer may give an inner class without the module around it, which is then not its old name.
        inner = [each for each in excerpt.definitions if each.own_name == new.own_name]
        olds = [old for old in olds if not any(each.name.startswith(f"{old.name}.") for each in inner)]
        likeness = {each: _likeness(excerpt.lines, each, lines_of(code), new) for each in olds}
        old = max(olds, key=lambda each: (uses(each.name, request) > 0, likeness[each]), default=None)
        if old is None or likeness[old] < _ALIKE:
            continue
        namesakes = [each for each in excerpt.definitions if each.own_name == new.own_name]
        is_same = likeness[old] == 100
        # An answer that changes a definition of the file is no rename to that name, unless it is the other's text.
        if any(each.owner == old.owner for each in namesakes) and not is_same:
            continue
        gone = [each for each in gone if each.own_name != old.own_name]
        yield Rename(old.name, new.own_name, certain=is_same and all(each.owner != old.owner for each in namesakes))


def _likeness(old_lines: list[str], old: Definition, new_lines: list[str], new: Definition) -> float:
    return fuzz.ratio(_nameless(old_lines, old, new.own_name), _nameless(new_lines, new, old.own_name))


def _nameless(lines: list[str], definition: Definition, other_name: str) -> str:
    """A definition's text without its spaces, its name and the other name."""
    text = _word(definition.own_name).sub("", " ".join(own_lines(lines, definition)))
    return "".join(_word(other_name).sub("", text).split())


def _word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Za-z0-9_$]){re.escape(name)}(?![A-Za-z0-9_$])")


def uses(name: str, text: str) -> int:
    return len(_word(name).findall(text))
