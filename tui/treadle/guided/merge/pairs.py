"""Telling which of the file's definitions each definition of an answer is a new version of, if any.

An answer often leaves out the class or section around what it writes, so a name may fit several definitions, or be
meant for a class that lacks it. The namesakes are narrowed by what is known: what the answer says, what was shown, and
what the target names. Where several readings remain, the model is asked. Likeness only orders the options, and matches
up versions when the answer rewrites every namesake.
"""

import re
from dataclasses import dataclass, field

from rapidfuzz import fuzz

from treadle.changes.indentation import indent_of
from treadle.code.definition import Definition, qualified
from treadle.code.grammars import parse
from treadle.code.languages import language_of
from treadle.guided.merge.excerpt import FileExcerpt, own_lines, own_rows, text_of
from treadle.guided.merge.homes import TOP, choose_home
from treadle.guided.merge.items import item_changes
from treadle.guided.merge.target import Choices, label

_SAME_BODY = 90
FREE_FUNCTION_STARTS = ("function", "async function", "export", "const")

Pairs = dict[Definition, Definition]
"""Definitions of the answer, each with the one of the file that it is a version of."""


@dataclass
class Pairing:
    """Works out what each definition of an answer is to the file."""

    excerpt: FileExcerpt
    lines: list[str]
    written: list[Definition]
    choices: Choices
    pairs: Pairs = field(default_factory=dict)
    owners: dict[Definition, Definition | None] = field(default_factory=dict)
    """For a new definition whose place is decided, the class or section that gets it. None is the file's top level."""

    def pair(self) -> None:
        namesakes: dict[str, list[Definition]] = {}
        for old in self.excerpt.definitions:
            namesakes.setdefault(old.own_name, []).append(old)
        candidates = {
            new: [old for old in namesakes.get(new.own_name, ()) if self._may_pair(old, new)] for new in self.written
        }
        self._place_keys(candidates)
        self._place_tables(candidates)
        self._place_variants(candidates)
        self.owners.update({new: None for new in self.written if _is_table(new) and not candidates[new]})
        # A definition that the answer gives in full, with its owner and its signature, is no candidate for another.
        claimed = {old for new in self.written for old in candidates[new] if self._is_certain(old, new)}
        for new in self.written:
            certain = [old for old in candidates[new] if self._is_certain(old, new)]
            candidates[new] = certain or self._narrow(new, [old for old in candidates[new] if old not in claimed])
        ranked = []
        for new in self.written:
            ranked += [(old, new) for old in candidates[new]]
        ranked.sort(key=lambda pair: self._fit(*pair), reverse=True)
        for old, new in ranked:
            if new not in self.pairs and old not in self.pairs.values():
                self.pairs[new] = old

    def _may_pair(self, old: Definition, new: Definition) -> bool:
        if not _owners_agree(old, new) and not self._is_stray_method(old, new):
            return False
        if self._are_other_accessors(old, new):
            return False
        if new.kind == "function" and not old.owner and is_method(self.excerpt.path, self.lines, new):
            return is_method(self.excerpt.path, self.excerpt.lines, old)
        return not self._is_surely_overload(old, new)

    def _are_other_accessors(self, old: Definition, new: Definition) -> bool:
        """Whether one is a getter and the other its setter, or the like."""
        language = language_of(self.excerpt.path)
        if not language or not language.accessors:
            return False
        old_mark = re.search(language.accessors, _head(self.excerpt.lines, old))
        new_mark = re.search(language.accessors, _head(self.lines, new))
        if not old_mark or not new_mark:
            return False
        return old_mark[1] != new_mark[1]

    def _is_certain(self, old: Definition, new: Definition) -> bool:
        is_qualified = new.owner or new.kind in ("class", "heading") or new.signature.startswith("[")
        return bool(is_qualified) and old.name == new.name and not self._may_overload(old, new)

    def _place_keys(self, candidates: dict[Definition, list[Definition]]) -> None:
        """Finds the section for the keys that an answer starts with, and keeps their candidates inside it."""
        loose = [new for new in self.written if new.kind == "key" and not new.depth and not _is_table(new)]
        loose = [new for new in loose if self._indent(new) == self._indent(loose[0])]
        sections = self._sections()
        keys = [new.own_name for new in loose]
        if not loose or len(sections) == 1 or self._are_keys_of_items(keys, sections):
            return
        is_known = any(key in members for members in sections.values() for key in keys)
        if not is_known and (self._indent(loose[0]) or not sections[TOP]):
            del sections[TOP]
        home = choose_home(sections, keys, text_of(self.lines), self.excerpt.target, self.choices)
        owner = next((old for old in self.excerpt.definitions if old.name == home), None)
        for key in loose:
            for new in self._within(key):
                candidates[new] = [old for old in candidates[new] if old.name == qualified(home, new.name)]
            if not candidates[key]:
                self.owners[key] = owner

    def _sections(self) -> dict[str, list[str]]:
        """The keys of the file's top level, and of each section that was shown."""
        shown = {old.name for old in self.excerpt.definitions if self.excerpt.shows_head(old)}
        sections: dict[str, list[str]] = {TOP: []}
        for old in self.excerpt.definitions:
            if _is_table(old):
                if old.name in shown:
                    sections.setdefault(old.name, [])
            elif old.owner == TOP or old.owner in shown:
                sections.setdefault(old.owner, []).append(old.own_name)
        return sections

    def _are_keys_of_items(self, keys: list[str], sections: dict[str, list[str]]) -> bool:
        """Whether the answer is about an item of a list. The keys in there are lines, and not definitions."""
        if any(line.lstrip().startswith("- ") for line in self.lines[:1]):
            return True
        if any(keys[0] in members for members in sections.values()):
            return False
        return any(self.excerpt.lines[row].lstrip(" -").startswith(f"{keys[0]}:") for row in self.excerpt.shown)

    def _place_tables(self, candidates: dict[Definition, list[Definition]]) -> None:
        """Tables such as `[[bin]]` share their name, and are the items of a list."""
        for signature in dict.fromkeys(new.signature for new in self.written if new.signature.startswith("[[")):
            tables = [new for new in self.written if new.signature == signature and new.kind == "key"]
            olds = [old for old in self.excerpt.definitions if old.signature == signature and self.excerpt.shows(old)]
            old_items = [text_of(own_lines(self.excerpt.lines, old)[1:]) for old in olds]
            new_items = [text_of(own_lines(self.lines, new)[1:]) for new in tables]
            if not olds or len(tables) >= max(len(olds), 2):
                partners = self._match_up(olds, tables)
            else:
                changes = item_changes(old_items, new_items, self.choices, is_list=False) or []
                partners = self._match_up(olds, [new for at, new in enumerate(tables) if at not in dict(changes)])
                partners.update({tables[new]: olds[old] for new, old in changes if old is not None})
            for table in tables:
                rows = range(0)
                if table in partners:
                    rows = own_rows(partners[table])
                for new in self._within(table):
                    candidates[new] = [old for old in candidates[new] if old.head_line - 1 in rows]

    def _place_variants(self, candidates: dict[Definition, list[Definition]]) -> None:
        """`impl Debug for A` and all in it are no version of `impl Display for A`, unless the model says so."""
        for new in self.written:
            variant = self._variant(self.lines, new)
            if not variant or not candidates[new]:
                continue
            olds = [old for old in candidates[new] if self._variant(self.excerpt.lines, old) == variant]
            olds = olds or self._ask_which_variant(new, candidates[new])
            for member in self._within(new):
                candidates[member] = [old for old in candidates[member] if _is_in_any(old, olds)]

    def _ask_which_variant(self, new: Definition, olds: list[Definition]) -> list[Definition]:
        """The one of `olds` that a variant which the file lacks is to replace, if any."""
        repeated = {_head(self.lines, each).strip() for each in self.written}
        olds = [old for old in olds if _head(self.excerpt.lines, old).strip() not in repeated]
        olds = [old for old in olds if self.excerpt.shows(old)]
        if new.kind == "class":
            olds = [old for old in olds if self._variant(self.excerpt.lines, old)]
        if not olds:
            return []
        olds.sort(key=lambda old: self._fit(old, new), reverse=True)
        keeps_body = _body(self.excerpt.lines, olds[0]) == _body(self.lines, new)
        picked = self.choices.entry_to_replace([old.signature for old in olds], add_first=not keeps_body)
        if picked is None:
            return []
        return [olds[picked]]

    def _variant(self, lines: list[str], definition: Definition) -> str:
        language = language_of(self.excerpt.path)
        if not language or not language.variants:
            return ""
        found = re.search(language.variants, _head(lines, definition))
        if not found:
            return ""
        return " ".join(found[0].split())

    def _match_up(self, olds: list[Definition], news: list[Definition]) -> Pairs:
        """Pairs the likest first, until one side runs out."""
        pairs: Pairs = {}
        ranked = sorted(((old, new) for old in olds for new in news), key=lambda pair: -self._likeness(*pair))
        for old, new in ranked:
            if new not in pairs and old not in pairs.values():
                pairs[new] = old
        return pairs

    def _within(self, outer: Definition) -> list[Definition]:
        return [new for new in self.written if new.head_line - 1 in own_rows(outer)]

    def _narrow(self, new: Definition, olds: list[Definition]) -> list[Definition]:
        """The namesakes that `new` may replace, after the target and the model have had their say."""
        olds = [old for old in olds if self.excerpt.shows_head(old)] or olds
        rivals = [each for each in self.written if each.name == new.name]
        if not olds or new.kind == "heading" or len(rivals) >= max(len(olds), 2):
            return olds
        olds.sort(key=lambda old: self._fit(old, new), reverse=True)
        olds = self._targeted(new, olds)
        if len(rivals) >= max(len(olds), 2) or self._is_context(new, olds[0]):
            return olds
        olds = [old for old in olds if old.signature == new.signature and self._overloads(old)] or olds
        return self._ask_which(new, olds)

    def _targeted(self, new: Definition, olds: list[Definition]) -> list[Definition]:
        """Those whose owner the request names, or else that were chosen, or else that the answer spells out."""
        target = self.excerpt.target
        owners = target.most_named([old.owner for old in olds])
        olds = [old for old in olds if old.owner in owners]
        olds = [old for old in olds if old.name in target.chosen] or olds
        if self._indent(new):
            return [old for old in olds if old.owner] or olds
        return [old for old in olds if old.name == new.name] or olds

    def _is_context(self, new: Definition, old: Definition) -> bool:
        """Whether `new` is only a copy, which the answer has beside something else."""
        has_more = len([line for line in self.lines if line.strip()]) > len(own_rows(new))
        return has_more and self._likeness(old, new) == 100

    def _ask_which(self, new: Definition, olds: list[Definition]) -> list[Definition]:
        replacements = [f"replace {self._describe(old, olds)}" for old in olds]
        holder = self._named_class_without(new)
        if not _owners_agree(olds[0], new):
            addition = f"add {new.own_name} to {new.owner}"
            picked = self.choices.replace_or_add(replacements, addition, self.excerpt.target.names(new.owner))
        elif holder:
            addition = f"add {new.own_name} to {holder.name}"
            add_first = not self.excerpt.target.names(olds[0].owner or "-")
            picked = self.choices.replace_or_add(replacements, addition, add_first)
            if picked is None:
                self.owners[new] = holder
        elif self._may_overload(olds[0], new):
            replacements = [f"replace the parameter list of {self._describe(old, olds)}" for old in olds]
            addition = f"add another overload of {self._describe(olds[0], olds)}"
            same_count = _parameters(olds[0]).count(",") == _parameters(new).count(",")
            picked = self.choices.replace_or_add(replacements, addition, add_first=same_count)
        elif olds[0].owner and self._is_free_function(new, olds[0]):
            picked = self.choices.replace_or_add(replacements, f"add a function {new.own_name}", add_first=True)
        else:
            picked = self.choices.pick(replacements)
        if picked is None:
            return []
        return [olds[picked]]

    def _describe(self, old: Definition, olds: list[Definition]) -> str:
        """Its name. If another of `olds` has that too, then with its parameters, or the first line of its table."""
        if [each.name for each in olds].count(old.name) == 1:
            return old.name
        if old.kind == "key":
            tables = [each for each in self.excerpt.definitions if _is_table(each) and each.head_line < old.head_line]
            if tables:
                return f"{old.name} of {label(self.excerpt.lines[tables[-1].head_line])}"
        return old.name + label("".join(old.signature.partition("(")[1:]))

    def _named_class_without(self, new: Definition) -> Definition | None:
        """A class that the request names, that lacks a member of this name, and that `new` could be meant for."""
        if new.owner or not self._could_be_member(new):
            return None
        names = [old.name for old in self.excerpt.definitions if old.own_name == new.own_name]
        for old in self.excerpt.definitions:
            is_named = old.kind == "class" and self.excerpt.shows_head(old) and self.excerpt.target.names(old.name)
            has_it = any(name.startswith(f"{old.name}.") for name in names)
            if is_named and not has_it:
                return old
        return None

    def _could_be_member(self, new: Definition) -> bool:
        language = language_of(self.excerpt.path)
        if not language or not language.methods_in_classes or new.kind == "class":
            return False
        if new.kind == "value":
            return len([line for line in self.lines if line.strip()]) == len(own_rows(new)) and bool(self._indent(new))
        if self._indent(new) or is_method(self.excerpt.path, self.lines, new):
            return True
        is_top_level = any(old.signature == new.signature and not old.owner for old in self.excerpt.definitions)
        return not language.receiver and not is_top_level and not new.signature.startswith(FREE_FUNCTION_STARTS)

    def _is_free_function(self, new: Definition, method: Definition) -> bool:
        """Whether `new` is written as a function of the file, where its namesake is written as a method."""
        path = self.excerpt.path
        if new.kind != "function" or new.owner or self._indent(new) or new.start_line != new.head_line:
            return False
        return is_method(path, self.excerpt.lines, method) and not is_method(path, self.lines, new)

    def _indent(self, new: Definition) -> str:
        return indent_of(self.lines[new.head_line - 1])

    def _is_stray_method(self, old: Definition, new: Definition) -> bool:
        """A bare method that follows a class in the answer seems to be its member, but may be another class's."""
        same_head = old.signature == new.signature and old.kind == new.kind == "function"
        return same_head and self.excerpt.shows(old) and _SAME_BODY <= self._likeness(old, new) < 100

    def _fit(self, old: Definition, new: Definition) -> tuple[bool, bool, bool, float]:
        """How well two namesakes fit, by what counts most first."""
        same_name = old.name == new.name
        same_signature = old.signature == new.signature
        return self.excerpt.shows_head(old), same_name, same_signature, self._likeness(old, new)

    def _likeness(self, old: Definition, new: Definition) -> float:
        return fuzz.ratio(words_of(self.excerpt.lines, old), words_of(self.lines, new))

    def _overloads(self, old: Definition) -> bool:
        """Whether the file has more of this qualified name, which then differ in their signatures."""
        return len([each for each in self.excerpt.definitions if each.name == old.name]) > 1

    def _may_overload(self, old: Definition, new: Definition) -> bool:
        language = language_of(self.excerpt.path)
        if not language or not language.overloads or new.kind != "function":
            return False
        return _parameters(old) != _parameters(new)

    def _is_surely_overload(self, old: Definition, new: Definition) -> bool:
        """Whether `new` has other parameters than `old`, and calls it, has other access or never saw it."""
        if not self._may_overload(old, new):
            return False
        call = f"{old.own_name}("
        calls_old = words_of(self.lines, new).count(call) > words_of(self.excerpt.lines, old).count(call)
        return calls_old or _access(old) != _access(new) or not self.excerpt.shows_head(old)


def is_method(path: str, lines: list[str], function: Definition) -> bool:
    """Whether a function can only be a member: it takes `self`, or does not parse outside a class."""
    language = language_of(path)
    if not language or not language.methods_in_classes:
        return False
    if language.receiver:
        return bool(re.search(language.receiver, function.signature))
    text = "\n".join(own_lines(lines, function))
    root = parse(path, language.missing_opening(text) + text)
    return bool(root and root.has_error)


def words_of(lines: list[str], definition: Definition) -> str:
    """A definition's text on one line, with single spaces."""
    return " ".join(" ".join(own_lines(lines, definition)).split())


def _head(lines: list[str], definition: Definition) -> str:
    """A definition's first line, after its decorators."""
    above = lines[definition.start_line - 1 : definition.head_line - 1]
    decorators = [line for line in above if line.lstrip().startswith("@")]
    return "\n".join([*decorators, lines[definition.head_line - 1]])


def _body(lines: list[str], definition: Definition) -> list[str]:
    return [line.strip() for line in own_lines(lines, definition)[1:]]


def _is_in_any(inner: Definition, outers: list[Definition]) -> bool:
    return any(inner.head_line - 1 in own_rows(outer) for outer in outers)


def _is_table(definition: Definition) -> bool:
    """Whether it is a section in brackets, which always has its full name."""
    return definition.kind == "key" and definition.signature.startswith("[")


def _owners_agree(old: Definition, new: Definition) -> bool:
    """An answer may leave out what a definition belongs to, and may invent a section for a key."""
    if (old.kind == "class") != (new.kind == "class") or _is_table(old) != _is_table(new):
        return False
    invents_section = new.kind == "key" and not old.owner
    return not new.owner or f".{old.owner}".endswith(f".{new.owner}") or invents_section


def _access(function: Definition) -> list[str]:
    return re.findall(r"\b(?:public|protected|internal|private)\b", function.signature)


def _parameters(function: Definition) -> str:
    return "".join(function.signature.partition("(")[2].split())
