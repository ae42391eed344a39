"""Telling which of the file's definitions each definition of an answer is a new version of."""

import re

from rapidfuzz import fuzz

from treadle.code.definition import Definition
from treadle.code.languages import language_of
from treadle.guided.merge.excerpt import FileExcerpt, own_lines

_SAME_BODY = 90

Pairs = dict[Definition, Definition]
"""Definitions of the answer, each with the one of the file that it is a version of."""


def pair_definitions(excerpt: FileExcerpt, lines: list[str], written: list[Definition]) -> Pairs:
    """Pairs each written definition that is not new with the file's. Namesakes and overloads go by likeness."""
    namesakes: dict[str, list[Definition]] = {}
    for old in excerpt.definitions:
        namesakes.setdefault(old.own_name, []).append(old)
    candidates = []
    for new in written:
        for old in namesakes.get(new.own_name, ()):
            may_pair = _owners_agree(old, new) or _is_stray_method(excerpt, old, lines, new)
            if may_pair and not _is_overload(excerpt, old, lines, new):
                candidates.append((old, new))
    candidates.sort(key=lambda pair: _fit(excerpt, pair[0], lines, pair[1]), reverse=True)
    pairs: Pairs = {}
    for old, new in candidates:
        if new not in pairs and old not in pairs.values():
            pairs[new] = old
    return pairs


def words_of(lines: list[str], definition: Definition) -> str:
    """A definition's text on one line, with single spaces."""
    return " ".join(" ".join(own_lines(lines, definition)).split())


def _owners_agree(old: Definition, new: Definition) -> bool:
    """An answer may leave out what a definition belongs to, and may invent a section for a key."""
    if (old.kind == "class") != (new.kind == "class"):
        return False
    invents_section = new.kind == "key" and not old.owner
    return not new.owner or f".{old.owner}".endswith(f".{new.owner}") or invents_section


def _is_stray_method(excerpt: FileExcerpt, old: Definition, lines: list[str], new: Definition) -> bool:
    """A bare method that follows a class in the answer seems to be its member, but may be another class's."""
    same_head = old.signature == new.signature and old.kind == new.kind == "function"
    return same_head and excerpt.shows(old) and _SAME_BODY <= _likeness(excerpt, old, lines, new) < 100


def _fit(excerpt: FileExcerpt, old: Definition, lines: list[str], new: Definition) -> tuple[bool, bool, bool, float]:
    """How well two namesakes fit, by what counts most first."""
    same_name = old.name == new.name
    same_signature = old.signature == new.signature
    return excerpt.shows_head(old), same_name, same_signature, _likeness(excerpt, old, lines, new)


def _likeness(excerpt: FileExcerpt, old: Definition, lines: list[str], new: Definition) -> float:
    return fuzz.ratio(words_of(excerpt.lines, old), words_of(lines, new))


def _is_overload(excerpt: FileExcerpt, old: Definition, lines: list[str], new: Definition) -> bool:
    """Whether `new` stands beside `old`: it has other parameters, and calls `old`, has other access or never saw it."""
    language = language_of(excerpt.path)
    if not language or not language.overloads or new.kind != "function":
        return False
    if _parameters(old) == _parameters(new):
        return False
    call = f"{old.own_name}("
    calls_old = words_of(lines, new).count(call) > words_of(excerpt.lines, old).count(call)
    return calls_old or _access(old) != _access(new) or not excerpt.shows_head(old)


def _access(function: Definition) -> list[str]:
    return re.findall(r"\b(?:public|protected|internal|private)\b", function.signature)


def _parameters(function: Definition) -> str:
    return "".join(function.signature.partition("(")[2].split())
