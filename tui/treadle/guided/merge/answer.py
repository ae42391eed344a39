"""The way into the merge: from a model's code to splices, and from splices to an edit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from textwrap import dedent

from treadle.changes.edit import FileEdit
from treadle.changes.indentation import indent_of
from treadle.code.definitions import definitions
from treadle.code.languages import suffix
from treadle.code.syntax import syntax_error
from treadle.guided.merge.entries import confirm_replacement
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Splice, lines_of, own_lines, own_rows, span, text_of
from treadle.guided.merge.items import merge_bare_items
from treadle.guided.merge.json_keys import JSON_SUFFIXES, merge_json
from treadle.guided.merge.layout import answer_lines
from treadle.guided.merge.runs import is_distinctive
from treadle.guided.merge.sections import merge_new_section
from treadle.guided.merge.streams import merge_documents
from treadle.guided.merge.structure import merge_by_structure
from treadle.guided.merge.styles import narrow_to_block, take_new_blocks
from treadle.guided.merge.target import Choices, Question, label, words_in

_CALL = re.compile(r"(if |[\w.]+\().*")
_ITEM = re.compile(r"\s*([-*+]|\d+\.) ")
_LEAST_SHARE_OF_A_COPY = 0.9


def merge(excerpt: FileExcerpt, code: str, answers: Mapping[Question, str] | None = None) -> Merged:
    """The splices that put `code` into the file. `answers` are the model's to the questions of an earlier merge."""
    choices = Choices(excerpt.target, answers or {})
    merged = _merge(excerpt, code, choices)
    merged.questions = choices.unanswered
    return merged


def _merge(excerpt: FileExcerpt, code: str, choices: Choices) -> Merged:
    file_end = len(excerpt.lines)
    if not "".join(excerpt.lines).strip():
        content = lines_of(dedent(code).strip("\n"))
        return Merged([Splice(0, file_end, tuple(content))])
    lines = answer_lines(excerpt, code.strip("\r\n"))
    documents = merge_documents(excerpt, lines, choices, _merge_lines)
    if documents:
        return documents
    blocks, rest = take_new_blocks(excerpt, lines, choices)
    if blocks.splices and not "".join(rest).strip():
        return blocks
    merged = _merge_lines(narrow_to_block(excerpt, rest), rest, choices)
    if blocks.splices:
        return Merged(merged.splices + blocks.splices, merged.omissions)
    return merged


def _merge_lines(excerpt: FileExcerpt, lines: list[str], choices: Choices) -> Merged:
    file_end = len(excerpt.lines)
    if suffix(excerpt.path) in JSON_SUFFIXES:
        entries = merge_json(excerpt, lines, choices)
    else:
        entries = merge_new_section(excerpt, lines, choices) or merge_bare_items(excerpt, lines, choices)
    if entries:
        return entries
    if _replaces_broken_file(excerpt, text_of(lines)):
        return Merged([Splice(0, file_end, tuple(lines))])
    example_start = _example_start(excerpt, lines)
    excerpt = _narrow_for_loose_lines(excerpt, lines, choices)
    merged = merge_by_structure(excerpt, lines[:example_start], choices)
    merged = confirm_replacement(excerpt, lines[:example_start], merged, choices)
    example = tuple(lines[example_start:])
    if example:
        doubt = "This looks like the model's example of use." if merged.splices else ""
        merged.splices.append(Splice(file_end, file_end, example, doubt, aside=True))
    return merged


def edit_of(excerpt: FileExcerpt, splices: Sequence[Splice]) -> tuple[FileEdit, list[str]]:
    """The edit that the splices make, and the reasons for any that it leaves out.

    A doubted splice becomes an unticked hunk. If it would share a hunk with a sure one, it cannot be unticked alone,
    so the doubted splices are then left out.
    """
    sure_edit = excerpt.spliced(splice for splice in splices if not splice.doubt)
    doubted = [splice for splice in splices if splice.doubt]
    if not doubted:
        return sure_edit, []
    edit = excerpt.spliced(splices)
    for index, hunk in enumerate(edit.hunks):
        touching = [each for each in doubted if each.start <= hunk.old_end and hunk.old_start <= each.end]
        if touching:
            edit = edit.doubting(index, touching[0].doubt)
    ticked = set(range(len(edit.hunks))) - set(edit.doubted)
    if edit.only(ticked).new == sure_edit.new:
        return edit, []
    return sure_edit, [splice.doubt for splice in doubted]


def _narrow_for_loose_lines(excerpt: FileExcerpt, lines: list[str], choices: Choices) -> FileExcerpt:
    """Lines that say nothing of their place are for the function or the document's section that the request names.

    If it names none, the items of a list are for the section that the model chooses among those with a list.
    """
    parts = [each for each in excerpt.definitions if each.kind in ("function", "heading") and excerpt.shows(each)]
    parents = {each for each, following in pairwise(parts) if following.head_line <= each.end_line}
    parts = [each for each in parts if each not in parents]
    known = {line.strip() for line in excerpt.lines if is_distinctive(line)}
    if len(parts) < 2 or any(line.strip() in known for line in lines) or definitions(excerpt.path, text_of(lines)):
        return excerpt
    named = [each for each in parts if words_in(each.own_name) <= excerpt.target.words]
    if len(named) != 1 and parts[0].kind == "heading" and all(map(_ITEM.match, lines[:1])):
        listing = [each for each in named or parts if any(map(_ITEM.match, own_lines(excerpt.lines, each)))]
        picked = choices.pick([f"put it in {label(each.name)}" for each in listing])
        named = listing[picked : picked + 1]
    if len(named) != 1:
        return excerpt
    return replace(excerpt, shown=frozenset(own_rows(named[0])))


def _replaces_broken_file(excerpt: FileExcerpt, code: str) -> bool:
    """Whether the answer is a sound copy of a whole file that does not parse, and so has no definitions to go by."""
    file_size = len("".join(excerpt.text.split()))
    answer_size = len("".join(code.split()))
    if not excerpt.whole or answer_size < _LEAST_SHARE_OF_A_COPY * file_size:
        return False
    return bool(syntax_error(excerpt.path, excerpt.text)) and not syntax_error(excerpt.path, code)


def _example_start(excerpt: FileExcerpt, lines: list[str]) -> int:
    """The row at which the answer goes on to call its own functions, as in `print(add(1, 2))`, or else its end."""
    written = [each for each in definitions(excerpt.path, text_of(lines)) if each.kind in ("function", "class")]
    if not written or _is_script(excerpt):
        return len(lines)
    end = max(each.end_line for each in written)
    rest = [line for line in lines[end:] if line.strip()]
    if not rest or indent_of(rest[0]):
        return len(lines)
    rest_text = "\n".join(rest)
    calls_written = any(f"{each.own_name}(" in rest_text for each in written)
    is_from_file = any(line in excerpt.lines for line in rest if any(map(str.isalnum, line)))
    if calls_written and not is_from_file and any(map(_CALL.match, rest)):
        return end
    return len(lines)


def _is_script(excerpt: FileExcerpt) -> bool:
    """Whether the file makes calls outside its definitions. More such calls in an answer may then be meant."""
    inside: set[int] = set()
    for each in excerpt.definitions:
        inside.update(span(each))
    return any(_CALL.match(line) for row, line in enumerate(excerpt.lines) if row not in inside)
