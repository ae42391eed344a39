"""Merging a model's answer into the file that it was shown a part of.

The rules read code and never the prompt. An answer replaces only what was shown, or adds to it. What it leaves out
stays, and is listed as an omission for the caller to decide on. What the rules doubt becomes an unticked hunk.
"""

import re
from collections.abc import Sequence
from textwrap import dedent

from treadle.changes.edit import FileEdit
from treadle.code.definitions import definitions
from treadle.code.languages import suffix
from treadle.code.syntax import syntax_error
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Splice, lines_of, margin, span
from treadle.guided.merge.json_keys import merge_json
from treadle.guided.merge.layout import answer_lines
from treadle.guided.merge.structure import merge_answer

_CALL = re.compile(r"(if |[\w.]+\().*")


def merge(excerpt: FileExcerpt, code: str) -> Merged:
    if not "".join(excerpt.lines).strip():
        return Merged([Splice(0, len(excerpt.lines), tuple(lines_of(dedent(code).strip("\n"))))])
    lines = answer_lines(excerpt, code.strip("\r\n"))
    if suffix(excerpt.path) in (".json", ".jsonc") and (by_key := merge_json(excerpt, lines)):
        return by_key
    if _mends(excerpt, code):
        return Merged([Splice(0, len(excerpt.lines), tuple(lines))])
    start = _example_start(excerpt, lines)
    merged = merge_answer(excerpt, lines[:start])
    if example := tuple(lines[start:]):
        doubt = "This looks like the model's example of use." if merged.splices else ""
        merged.splices.append(Splice(len(excerpt.lines), len(excerpt.lines), example, doubt))
    return merged


def edit_of(excerpt: FileExcerpt, splices: Sequence[Splice]) -> tuple[FileEdit, list[str]]:
    """The edit, with its doubts. A doubted change that would share a hunk with a sure one cannot be unticked alone,
    so then the doubted changes are left out, and their reasons are given beside the edit.
    """
    sure = excerpt.spliced(splice for splice in splices if not splice.doubt)
    if not (doubted := [splice for splice in splices if splice.doubt]):
        return sure, []
    edit = excerpt.spliced(splices)
    for index, hunk in enumerate(edit.hunks):
        if near := [each for each in doubted if each.start <= hunk.old_end and hunk.old_start <= each.end]:
            edit = edit.doubting(index, near[0].doubt)
    if edit.only(set(range(len(edit.hunks))) - set(edit.doubted)).new == sure.new:
        return edit, []
    return sure, [splice.doubt for splice in doubted]


def _mends(excerpt: FileExcerpt, code: str) -> bool:
    """Whether the answer is a sound copy of a whole file that does not parse, and so has no definitions to go by."""
    ours, theirs = (len("".join(text.split())) for text in (excerpt.text, code))
    broken = excerpt.whole and theirs >= 0.9 * ours and syntax_error(excerpt.path, excerpt.text)
    return bool(broken) and not syntax_error(excerpt.path, code)


def _example_start(excerpt: FileExcerpt, lines: list[str]) -> int:
    """Where the answer goes on to call its own functions, in a file that only defines things."""
    written = [
        each for each in definitions(excerpt.path, "\n".join(lines) + "\n") if each.kind in ("function", "class")
    ]
    inside = {number for each in excerpt.definitions for number in span(each)}
    if not written or any(_CALL.match(line) for number, line in enumerate(excerpt.lines) if number not in inside):
        return len(lines)
    end = max(each.end_line for each in written)
    rest = [line for line in lines[end:] if line.strip()]
    calls = rest and any(f"{each.own_name}(" in line for each in written for line in rest)
    known = any(line in excerpt.lines for line in rest if any(map(str.isalnum, line)))
    return end if calls and not known and not margin(rest[0]) and any(map(_CALL.match, rest)) else len(lines)
