"""Where the new parts of an answer go, when the lines around them do not settle it.

A new definition needs an owner, which is a class, a section or the file itself, and a place among that owner's other
members. It is then indented and set apart as those members are.
"""

import re
from dataclasses import dataclass, replace
from itertools import takewhile

from treadle.changes.indentation import indent_of
from treadle.code.definition import Definition
from treadle.code.languages import language_of
from treadle.guided.merge.excerpt import FileExcerpt, Splice, span
from treadle.guided.merge.imports import header_end
from treadle.guided.merge.layout import Margins, reindent, step_of
from treadle.guided.merge.pairs import FREE_FUNCTION_STARTS, Pairing, is_method
from treadle.guided.merge.runs import Run, insert_beside, lines_in

_STEM_LETTERS = 5
_CLOSER = re.compile(r"\s*([})\]]+[;,]?|end)\s*")


@dataclass(frozen=True)
class Additions:
    pairing: Pairing

    @property
    def excerpt(self) -> FileExcerpt:
        return self.pairing.excerpt

    def place(self, runs: list[Run], above: Run | None, below: Run | None, margins: Margins) -> list[Splice]:
        """Adds `runs`, which the answer has between the file's runs `above` and `below`."""
        if not any(run.definition for run in runs):
            if above or below:
                return insert_beside(runs, above, below, margins)
            return [self._place_at_end(runs)]
        splices: list[Splice] = []
        loose: list[Run] = []
        for run in runs:
            if not run.definition:
                loose.append(run)
                continue
            comments = lines_in(each for each in loose if not each.blank)
            commented = replace(run, lines=(*comments, *run.lines))
            splices.append(self._place_definition(commented, above, below, margins))
            loose = []
        if any(run.key for run in loose):
            splices[-1] = _append(splices[-1], loose, margins)
        return splices

    def _place_at_end(self, runs: list[Run]) -> Splice:
        """Puts lines that have nothing in common with the file after the last line that was shown."""
        excerpt = self.excerpt
        lines = "\n".join(run.lines[0] for run in runs).strip("\n").split("\n")
        row = max(excerpt.shown, default=len(excerpt.lines) - 1) + 1
        doubt = ""
        follows_closing_tag = excerpt.lines[row - 1].lstrip().startswith("</")
        if indent_of(lines[0]) or follows_closing_tag:
            doubt = "Nothing in the answer says where these lines belong."
        is_paragraph = len(lines) > 1 and (any(map(indent_of, lines)) or "" in excerpt.lines[:row])
        if is_paragraph:
            lines.insert(0, "")
        return Splice(row, row, tuple(lines), doubt)

    def _place_definition(self, run: Run, above: Run | None, below: Run | None, margins: Margins) -> Splice:
        new, lines = run.definition, self.excerpt.lines
        assert new
        owner = self._owner(run, above or below, margins)
        siblings = self._members(owner)
        previous, following = self._neighbours(new, siblings, above, below)
        indent = self._member_margin(owner, previous or following)
        written = reindent(run.lines, Margins(indent_of(run.lines[0]), indent))
        gap = ("",) * self._spacing(run, siblings, owner)
        if previous and previous.own_name == new.own_name and previous.head_line == previous.end_line:
            # Overloads of one line each stand together.
            gap = ()
        if previous:
            return _insertion(previous.end_line, gap + written)
        if following:
            return _insertion(following.start_line - 1, written + gap)
        if owner and _CLOSER.fullmatch(lines[owner.end_line - 1]):
            return _insertion(owner.end_line - 1, written)
        if owner:
            return _insertion(owner.end_line, written)
        if new.kind == "value" and siblings:
            row = header_end(self.excerpt)
            if row == 0:
                return _insertion(row, (*written, ""))
            if row < len(lines):
                return _insertion(row, ("", *written))
        return _insertion(len(lines), gap + written)

    def _members(self, owner: Definition | None) -> list[Definition]:
        """The definitions directly inside `owner`, or those at the top of the file."""
        found = self.excerpt.definitions
        if owner is None:
            return [each for each in found if each.depth == 0]
        return [each for each in found if each.depth == owner.depth + 1 and each.head_line - 1 in span(owner)]

    def _member_margin(self, owner: Definition | None, neighbour: Definition | None) -> str:
        lines = self.excerpt.lines
        if neighbour:
            return indent_of(lines[neighbour.head_line - 1])
        if owner is None:
            return ""
        indent = indent_of(lines[owner.head_line - 1])
        if owner.kind == "key":
            return indent
        return indent + step_of(self.excerpt)

    def _owner(self, run: Run, beside: Run | None, margins: Margins) -> Definition | None:
        """The class or section that a new definition is a member of. The answer has it next to `beside`."""
        new, lines = run.definition, self.excerpt.lines
        assert new
        if new in self.pairing.owners:
            return self.pairing.owners[new]
        holders = self._shown_holders()
        if new.depth:
            named = [each for each in holders if f".{each.name}".endswith(f".{new.owner}")]
            return _holder_of(beside, named) or _last(named)
        if beside:
            holders = [each for each in holders if beside.start in span(each)] or holders
        indent = indent_of(reindent(run.lines, margins)[0])
        if indent:
            holders = [each for each in holders if len(indent_of(lines[each.head_line - 1])) < len(indent)]
        elif holders and not self._is_member(run, holders[-1]):
            return None
        is_placed = beside is not None and all(beside.start in span(each) for each in holders)
        if is_placed or len(holders) <= 1:
            return _last(holders)
        return self._choose_holder(new, holders)

    def _choose_holder(self, new: Definition, holders: list[Definition]) -> Definition:
        """The one that the target names, or else the one that the model does."""
        target = self.excerpt.target
        by_name = {each.name: each for each in holders}
        names = target.most_named([name for name in by_name if target.names(name)])
        names = names or [name for name in by_name if name in target.chosen] or list(reversed(by_name))
        return by_name[names[self.pairing.choices.pick([f"add {new.own_name} to {name}" for name in names])]]

    def _shown_holders(self) -> list[Definition]:
        """The classes and sections whose first line was shown."""
        found = self.excerpt.definitions
        parents = {each.owner for each in found if each.depth}
        holders = [each for each in found if each.kind == "class" or (each.kind == "key" and each.name in parents)]
        return [each for each in holders if self.excerpt.shows_head(each)]

    def _is_member(self, run: Run, holder: Definition) -> bool:
        """Whether a definition that was written at the left margin is nevertheless meant for a class or section."""
        new, excerpt = run.definition, self.excerpt
        assert new
        if new.kind == "key":
            is_section = len(run.lines) > 1
            return not is_section and holder.signature.startswith("[")
        language = language_of(excerpt.path)
        if not language or new.kind == "class" or not language.methods_in_classes:
            return False
        if is_method(excerpt.path, self.pairing.lines, new):
            return True
        if language.receiver:
            return False
        only_classes = all(each.kind == "class" for each in self._members(None))
        is_free = new.signature.startswith(FREE_FUNCTION_STARTS)
        return only_classes and not is_free and not language.free_functions

    def _neighbours(
        self, new: Definition, siblings: list[Definition], above: Run | None, below: Run | None
    ) -> tuple[Definition | None, Definition | None]:
        """The sibling that a new definition goes after, or else the one that it goes before."""
        previous = _holder_of(above, siblings)
        following = _holder_of(below, siblings)
        # A constant that only the next definition uses stands right above that, unless it follows another constant.
        follows_value = previous is not None and previous.kind == "value"
        if following and new.kind == "value" and not follows_value:
            text = "".join(self.excerpt.lines[following.start_line - 1 : following.end_line])
            if new.own_name in text:
                return None, following
        if previous or (following and not above):
            return previous, following
        return self._last_of_its_sort(new, siblings), None

    def _last_of_its_sort(self, new: Definition, siblings: list[Definition]) -> Definition | None:
        """Values stand with values, and names with those that start alike. A sibling that was shown comes first."""
        is_value = new.kind == "value"
        kin = [each for each in siblings if (each.kind == "value") == is_value]
        shown = [each for each in kin if self.excerpt.shows_head(each)]
        stem = new.own_name[:_STEM_LETTERS]
        shown = [each for each in shown if each.own_name[:_STEM_LETTERS] == stem] or shown
        if not is_value:
            return _last(shown or kin or siblings)
        leading_values = list(takewhile(lambda each: each.kind == "value", siblings))
        if any(each.depth for each in siblings):
            return _last(shown or leading_values or siblings)
        return _last([each for each in shown if each in leading_values] or leading_values)

    def _spacing(self, run: Run, siblings: list[Definition], owner: Definition | None) -> int:
        """The number of blank lines that the file has between such definitions."""
        assert run.definition
        lines = self.excerpt.lines
        if run.definition.kind in ("value", "key"):
            is_set_apart = len(run.lines) > 1 and "" in lines
            return 1 if is_set_apart else 0
        for each in reversed(siblings[1:]):
            if each.kind != "value":
                return _blank_lines_at_end(lines[: each.start_line - 1])
        if owner is None:
            return self.excerpt.blank_lines
        return 1


def _append(splice: Splice, runs: list[Run], margins: Margins) -> Splice:
    """The splice with these lines after its own, and before the blank lines that set it apart."""
    while runs[-1].blank:
        runs = runs[:-1]
    size = len(splice.lines)
    while size and not splice.lines[size - 1]:
        size -= 1
    return replace(splice, lines=splice.lines[:size] + reindent(lines_in(runs), margins) + splice.lines[size:])


def _insertion(row: int, lines: tuple[str, ...]) -> Splice:
    return Splice(row, row, lines)


def _blank_lines_at_end(lines: list[str]) -> int:
    return len(list(takewhile(lambda line: not line.strip(), reversed(lines))))


def _holder_of(run: Run | None, found: list[Definition]) -> Definition | None:
    """The first of these definitions in which the run starts."""
    if run is None:
        return None
    return next((each for each in found if run.start in span(each)), None)


def _last(found: list[Definition]) -> Definition | None:
    return next(reversed(found), None)
