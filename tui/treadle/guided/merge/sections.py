"""A document's section under a heading that the file does not have: a new section, or an old one with a new title."""

import re

from rapidfuzz import fuzz

from treadle.code.definition import Definition
from treadle.code.definitions import definitions
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Splice, span, text_of
from treadle.guided.merge.target import Choices

_MAX_RIVALS = 3
_VERSION = re.compile(r"\d+(?:[.-]\d+)+")


def merge_new_section(excerpt: FileExcerpt, answer: list[str], choices: Choices) -> Merged | None:
    """Merges an answer that is a section under a new heading, perhaps below the document's opening. Else None."""
    known = {each.signature for each in excerpt.definitions if each.kind == "heading"}
    if not known:
        return None
    written = [each for each in definitions(excerpt.path, text_of(answer)) if each.kind == "heading"]
    new = next((each for each in written if each.signature not in known), None)
    if new is None or any(line.strip() for line in answer[new.end_line :]):
        return None
    peers = [each for each in excerpt.definitions if _level(each) == _level(new) and excerpt.shows_head(each)]
    opening = [line for line in answer[: new.start_line - 1] if line.strip()]
    has_earlier_peer = any(_level(each) == _level(new) for each in written if each.start_line < new.start_line)
    if not peers or has_earlier_peer or not set(opening).issubset(excerpt.lines):
        return None
    if _level(new) == 1 and len(peers) == 1:
        # This is the document's title, and all the rest stands under it.
        return None
    peers = [each for each in peers if _follows(excerpt, each, opening)] or peers
    section = answer[new.start_line - 1 : new.end_line]
    likeness = {each: fuzz.ratio(_text(excerpt, each), text_of(section)) for each in peers}
    offered = sorted(peers, key=lambda each: -likeness[each])[:_MAX_RIVALS]
    keeps_body = len(section) > 1 and _text(excerpt, offered[0]).endswith(text_of(section[1:]))
    is_named = excerpt.target.quotes(offered[0].name, new.name)
    add_first = not keeps_body and not is_named
    picked = choices.entry_to_replace([each.name for each in offered], add_first)
    if picked is None:
        return Merged([_add_section(peers, new, section)])
    return _replace_section(excerpt, offered[picked], section)


def _level(heading: Definition) -> int:
    return len(heading.signature) - len(heading.signature.lstrip("#"))


def _text(excerpt: FileExcerpt, section: Definition) -> str:
    return text_of(excerpt.lines[row] for row in span(section))


def _follows(excerpt: FileExcerpt, section: Definition, opening: list[str]) -> bool:
    """Whether the section stands under every heading that the answer has before its own."""
    outer = [each for each in excerpt.definitions if each.signature in opening]
    return all(section.start_line - 1 in span(each) for each in outer)


def _add_section(peers: list[Definition], new: Definition, section: list[str]) -> Splice:
    """Puts it after its peers. A version or a date goes before the first older one, unless they run oldest first."""
    version = _version(new)
    dated = [each for each in peers if _version(each)]
    is_oldest_first = len(dated) > 1 and _version(dated[0]) < _version(dated[-1])
    older = [each for each in dated if _version(each) < version]
    if older and not is_oldest_first:
        row = older[0].start_line - 1
        return Splice(row, row, (*section, ""))
    return Splice(peers[-1].end_line, peers[-1].end_line, ("", *section))


def _version(heading: Definition) -> list[int]:
    found = _VERSION.search(heading.name)
    return [int(number) for number in re.findall(r"\d+", found[0])] if found else []


def _replace_section(excerpt: FileExcerpt, old: Definition, section: list[str]) -> Merged:
    """The answer may stop short of the section's end. Then only as many lines as it has are replaced, if they match."""
    rows = span(old)
    old_lines = excerpt.lines[rows.start : rows.stop]
    if old_lines[1 : len(section)] == section[1:]:
        return Merged([Splice(rows.start, rows.start + 1, (section[0],))])
    if not excerpt.shows(old):
        doubt = f"The model was not shown all of {old.name}, and wrote it anew."
        return Merged([Splice(rows.start, rows.stop, tuple(section), doubt)])
    return Merged([Splice(rows.start, rows.stop, tuple(section))])
