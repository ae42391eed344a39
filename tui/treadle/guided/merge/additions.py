"""Where the new parts of an answer go, when the lines around them do not settle it."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile
from operator import not_

from treadle.code.definitions import Definition
from treadle.code.grammars import parse
from treadle.code.languages import language_of
from treadle.guided.merge.alignment import Run, beside
from treadle.guided.merge.excerpt import FileExcerpt, Splice, margin
from treadle.guided.merge.imports import header_end
from treadle.guided.merge.layout import Shift, shifted, step_of

_STEM_LETTERS = 5
_RECEIVER = re.compile(r"\(\s*&?(mut )?(self|cls)\b")
_CLOSER = re.compile(r"\s*([})\]]+[;,]?|end)\s*")


@dataclass(frozen=True)
class Additions:
    excerpt: FileExcerpt

    def place(self, runs: list[Run], above: Run | None, below: Run | None, shift: Shift) -> list[Splice]:
        if not any(run.definition for run in runs):
            return beside(runs, above, below, shift) if above or below else [self._at_the_end(runs)]
        splices: list[Splice] = []
        lead: list[Run] = []
        for run in runs:
            if run.definition:
                comments = tuple(line for each in lead if not each.blank for line in each.lines)
                splices.append(self._definition(replace(run, lines=comments + run.lines), above, below, shift))
                lead = []
            else:
                lead.append(run)
        if any(run.key for run in lead):
            last, [rest] = splices.pop(), beside(lead, Run(""), None, shift)
            size = len(last.lines) - len(list(takewhile(not_, reversed(last.lines))))
            splices.append(replace(last, lines=last.lines[:size] + rest.lines + last.lines[size:]))
        return splices

    def _at_the_end(self, runs: list[Run]) -> Splice:
        lines = "\n".join(run.lines[0] for run in runs).strip("\n").split("\n")
        place = max(self.excerpt.shown, default=len(self.excerpt.lines) - 1) + 1
        apart = len(lines) > 1 and (any(map(margin, lines)) or "" in self.excerpt.lines[:place])
        lost = margin(lines[0]) or self.excerpt.lines[place - 1].lstrip().startswith("</")
        doubt = "Nothing in the answer says where these lines belong." if lost else ""
        return Splice(place, place, ("",) * apart + tuple(lines), doubt)

    def _definition(self, run: Run, above: Run | None, below: Run | None, shift: Shift) -> Splice:
        assert run.definition
        lines, found = self.excerpt.lines, self.excerpt.definitions
        owner = self._owner(run, above or below, shift)
        depth = owner.depth + 1 if owner else 0
        siblings = [each for each in found if each.depth == depth and (not owner or _holds(owner, each.head_line - 1))]
        previous = next((each for each in siblings if above and _holds(each, above.start)), None)
        following = next((each for each in siblings if below and _holds(each, below.start)), None)
        # A constant that only the next definition uses stands right above that, unless it follows another constant.
        serves = following and run.definition.own_name in "".join(lines[following.start_line - 1 : following.end_line])
        if serves and run.definition.kind == "value" and not (previous and previous.kind == "value"):
            previous = None
        elif not previous and not (following and not above):
            previous, following = self._neighbour(run.definition, siblings), None
        if neighbour := previous or following:
            ours = margin(lines[neighbour.head_line - 1])
        else:
            ours = margin(lines[owner.head_line - 1]) + step_of(self.excerpt) * (owner.kind != "key") if owner else ""
        written = shifted(run.lines, (margin(run.lines[0]), ours))
        joins = previous and previous.own_name == run.definition.own_name and previous.head_line == previous.end_line
        gap = ("",) * (0 if joins else self._spacing(run, siblings, depth))
        if previous:
            return Splice(previous.end_line, previous.end_line, gap + written)
        if following:
            return Splice(following.start_line - 1, following.start_line - 1, written + gap)
        if owner:
            place = owner.end_line - bool(_CLOSER.fullmatch(lines[owner.end_line - 1]))
            return Splice(place, place, written)
        if run.definition.kind == "value" and siblings and (place := header_end(self.excerpt)) < len(lines):
            return Splice(place, place, ("", *written) if place else (*written, ""))
        return Splice(len(lines), len(lines), gap + written)

    def _owner(self, run: Run, beside: Run | None, shift: Shift) -> Definition | None:
        """The class or section that a new definition is a member of."""
        new, excerpt = run.definition, self.excerpt
        assert new
        shown = [each for each in excerpt.definitions if each.head_line - 1 in excerpt.shown]
        parents = {each.owner for each in excerpt.definitions if each.depth}
        holders = [each for each in shown if each.kind == "class" or (each.kind == "key" and each.name in parents)]
        if new.depth:
            named = [each for each in holders if f".{each.name}".endswith(f".{new.owner}")]
            return next((each for each in named if beside and _holds(each, beside.start)), named[-1] if named else None)
        ours = margin(shifted(run.lines, shift)[0])
        if beside:
            holders = [each for each in holders if _holds(each, beside.start)] or holders
        if new.kind == "key" and not ours:
            is_section = len(run.lines) > 1
            return holders[-1] if holders and not is_section and holders[-1].signature.startswith("[") else None
        if ours:
            outer = [each for each in holders if len(margin(excerpt.lines[each.head_line - 1])) < len(ours)]
            return outer[-1] if outer else None
        return holders[-1] if holders and self._is_member(run, holders[-1]) else None

    def _is_member(self, run: Run, holder: Definition) -> bool:
        """Whether a definition that was written at the left margin is nevertheless meant for a class."""
        assert run.definition
        excerpt, language = self.excerpt, language_of(self.excerpt.path)
        if not language or run.definition.kind == "class" or language.name == "go":
            return False
        if language.name in ("python", "rust"):
            return bool(_RECEIVER.search(run.definition.signature))
        root = parse(excerpt.path, "<?php " * (language.name == "php") + "\n".join(run.lines))
        only_classes = all(each.kind == "class" for each in excerpt.definitions if not each.depth)
        is_free = run.definition.signature.startswith(("function", "async function", "export", "const"))
        return bool(root and root.has_error) or (only_classes and not is_free and language.name not in ("c", "cpp"))

    def _neighbour(self, new: Definition, siblings: list[Definition]) -> Definition | None:
        """The last one shown of its sort: values stand with values, and names with those that start alike."""
        kin = [each for each in siblings if (each.kind == "value") == (new.kind == "value")]
        shown = [each for each in kin if each.head_line - 1 in self.excerpt.shown]
        shown = [each for each in shown if each.own_name[:_STEM_LETTERS] == new.own_name[:_STEM_LETTERS]] or shown
        if new.kind == "value":
            kin = list(takewhile(kin.__contains__, siblings))
            shown = [each for each in shown if each in kin or each.depth]
        others = [] if new.kind == "value" and not any(each.depth for each in siblings) else siblings
        return next(reversed(shown or kin or others), None)

    def _spacing(self, run: Run, siblings: list[Definition], depth: int) -> int:
        """The number of blank lines that the file has between such definitions."""
        assert run.definition
        lines = self.excerpt.lines
        if run.definition.kind in ("value", "key"):
            return int(len(run.lines) > 1 and "" in lines)
        for each in reversed(siblings[1:]):
            if each.kind != "value":
                return len(list(takewhile(lambda line: not line.strip(), reversed(lines[: each.start_line - 1]))))
        return 2 if not depth and self.excerpt.path.endswith(".py") else 1


def _holds(definition: Definition, number: int) -> bool:
    return definition.start_line <= number + 1 <= definition.end_line
