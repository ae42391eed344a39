"""Putting the new version of a definition in the place of the old one.

Models drop what they think unimportant. So the comments, decorators and docstring of the old version stay unless the
answer has its own, and a setting keeps its spacing and its comment.
"""

import re

from treadle.changes.indentation import indent_of
from treadle.changes.placeholders import stands_in
from treadle.code.definition import Definition
from treadle.code.languages import language_of
from treadle.guided.merge.alignment import Alignment
from treadle.guided.merge.excerpt import LONG_LINES, FileExcerpt, Merged, Omission, Splice, own_lines, own_rows
from treadle.guided.merge.items import merge_listed_value
from treadle.guided.merge.layout import Margins, reindent
from treadle.guided.merge.pairs import words_of
from treadle.guided.merge.runs import insert_beside, lines_in, shown_runs, written_runs
from treadle.guided.merge.target import Choices

_COMMENT = re.compile(r"\s*(#(?!\[)|//|/\*|\*|;)")
_HEAD_AND_DOCSTRING = re.compile(r'''(?s).*?:[ \t]*\n(?P<docstring>\s*r?("""|\'\'\').*?\2[ \t]*(\n|$))?''')
_SETTING = re.compile(
    r"""(?P<key>\s*\S+?\s*(?:=\s*|:\s+))(?P<value>(?:"[^"]*"|'[^']*'|.)*?)(?P<comment>\s+[#;].*|\s*)"""
)


def rewrite_definition(
    excerpt: FileExcerpt, old: Definition, lines: list[str], new: Definition, choices: Choices
) -> Merged:
    """Replaces the file's `old` with `new`, which stands in the answer's `lines`."""
    margins = Margins(indent_of(lines[new.head_line - 1]), indent_of(excerpt.lines[old.head_line - 1]))
    body = list(reindent(own_lines(lines, new), margins))
    if not excerpt.shows(old):
        if words_of(excerpt.lines, old) == words_of(lines, new):
            return Merged()
        doubt = f"The model was not shown {old.name}, and wrote it anew."
        return Merged([Splice(old.head_line - 1, old.end_line, tuple(body), doubt, by_name=True)])
    old_preamble = _preamble(excerpt.lines, old)
    old_lines = old_preamble + own_lines(excerpt.lines, old)
    preamble = [
        line for line in reindent(_preamble(lines, new), margins) if line in old_lines or not stands_in(line.strip())
    ]
    if not preamble and _has_moved(excerpt, old_preamble, lines):
        merged = Merged([Splice(old.start_line - 1, old.head_line - 1)])
    else:
        merged = _merge_preamble(old, old_preamble, preamble)
    merged.extend(_merge_body(excerpt, old, body, len(lines), choices))
    return merged


def _preamble(lines: list[str], definition: Definition) -> list[str]:
    """The comments and decorators above a definition."""
    return lines[definition.start_line - 1 : definition.head_line - 1]


def _has_moved(excerpt: FileExcerpt, preamble: list[str], answer: list[str]) -> bool:
    """Whether the answer has this comment of several lines above another definition."""
    if len(preamble) <= 1 or not all(line in answer for line in preamble):
        return False
    return any(map(str.isalpha, preamble[0])) and excerpt.lines.count(preamble[0]) == 1


def _merge_preamble(old: Definition, old_lines: list[str], new_lines: list[str]) -> Merged:
    """The comments above a definition stay unless the answer has comments there, and so do its decorators."""
    merged = Merged()
    start = old.start_line - 1
    kept_rows = []
    for comments in (True, False):
        rows = [row for row, line in enumerate(old_lines) if _is_comment(line) == comments]
        answer_has_some = any(_is_comment(line) == comments for line in new_lines)
        if not rows or answer_has_some:
            continue
        kept_rows += rows
        if not new_lines:
            removal = Splice(start + rows[0], start + rows[-1] + 1)
            merged.omissions.append(Omission(old_lines[rows[0]].strip(), removal))
    kept = [old_lines[row] for row in sorted(kept_rows)]
    comments_are_kept = kept and _is_comment(kept[0])
    lines = kept + new_lines if comments_are_kept else new_lines + kept
    if lines != old_lines:
        merged.splices.append(Splice(start, old.head_line - 1, tuple(lines), by_name=True))
    return merged


def _is_comment(line: str) -> bool:
    return _COMMENT.match(line) is not None


def _merge_body(excerpt: FileExcerpt, old: Definition, body: list[str], answer_size: int, choices: Choices) -> Merged:
    """Replaces the definition whole, unless the answer skips lines of it."""
    old_body = own_lines(excerpt.lines, old)
    old_lines = _preamble(excerpt.lines, old) + old_body
    copied = [line for line in body if line in old_lines]
    is_much_shorter = len(old_body) >= LONG_LINES and 2 * answer_size < len(old_body)
    sparse = is_much_shorter and 5 * len(copied) >= 2 * len(body)
    runs = written_runs(excerpt, body)
    skips = any(run.skip for run in runs)
    if old.kind in ("key", "value") and not sparse:
        listed = merge_listed_value(old_body, lines_in(run for run in runs if not run.skip), choices, skips)
        if listed:
            body, skips = listed, False
    if sparse or skips:
        return Alignment(excerpt, shown_runs(excerpt, own_rows(old)), runs, insert_beside, sparse).merge()
    merged = Merged()
    language = language_of(excerpt.path)
    if old.kind == "key":
        body = _keep_layout(old_body, body)
    elif language and language.docstrings and old.kind == "function":
        body, merged.omissions = _keep_docstring(old, old_body, body)
    if [line.rstrip() for line in body] != [line.rstrip() for line in old_body]:
        merged.splices.append(Splice(old.head_line - 1, old.end_line, tuple(body), by_name=True))
    return merged


def _keep_docstring(old: Definition, old_body: list[str], body: list[str]) -> tuple[list[str], list[Omission]]:
    """The new body with the old docstring, if it has none. Where that is the only difference, it is an omission."""
    old_match = _HEAD_AND_DOCSTRING.match("\n".join(old_body))
    new_match = _HEAD_AND_DOCSTRING.match("\n".join(body))
    if not old_match or not old_match["docstring"] or not new_match or new_match["docstring"]:
        return body, []
    docstring = old_match["docstring"].rstrip("\n").split("\n")
    head_size = new_match[0].count("\n")
    body = body[:head_size] + docstring + body[head_size:]
    if body != old_body:
        return body, []
    start = old.head_line - 1 + old_match.string.count("\n", 0, old_match.start("docstring"))
    return body, [Omission(f"the docstring of {old.name}", Splice(start, start + len(docstring)))]


def _keep_layout(old_body: list[str], body: list[str]) -> list[str]:
    """The new setting with the old one's spacing, and with its comment unless it has another."""
    old, new = _SETTING.fullmatch(old_body[0]), _SETTING.fullmatch(body[0])
    if not old or not new or not new["value"]:
        return body
    comment = new["comment"]
    if comment.strip() in ("", old["comment"].strip()):
        comment = old["comment"]
    return [old["key"] + new["value"] + comment, *body[1:]]
