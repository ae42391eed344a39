"""The way into the merge: from a model's code to splices, and from splices to an edit."""

import re
from collections.abc import Sequence
from textwrap import dedent

from treadle.changes.edit import FileEdit
from treadle.changes.indentation import indent_of
from treadle.code.definitions import definitions
from treadle.code.languages import suffix
from treadle.code.syntax import syntax_error
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Splice, lines_of, span, text_of
from treadle.guided.merge.json_keys import JSON_SUFFIXES, merge_json
from treadle.guided.merge.layout import answer_lines
from treadle.guided.merge.structure import merge_by_structure

_CALL = re.compile(r"(if |[\w.]+\().*")
_LEAST_SHARE_OF_A_COPY = 0.9


def merge(excerpt: FileExcerpt, code: str) -> Merged:
    """The splices that put `code` into the file."""
    file_end = len(excerpt.lines)
    if not "".join(excerpt.lines).strip():
        content = lines_of(dedent(code).strip("\n"))
        return Merged([Splice(0, file_end, tuple(content))])
    lines = answer_lines(excerpt, code.strip("\r\n"))
    if suffix(excerpt.path) in JSON_SUFFIXES:
        by_key = merge_json(excerpt, lines)
        if by_key:
            return by_key
    if _replaces_broken_file(excerpt, code):
        return Merged([Splice(0, file_end, tuple(lines))])
    example_start = _example_start(excerpt, lines)
    merged = merge_by_structure(excerpt, lines[:example_start])
    example = tuple(lines[example_start:])
    if example:
        doubt = "This looks like the model's example of use." if merged.splices else ""
        merged.splices.append(Splice(file_end, file_end, example, doubt))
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
