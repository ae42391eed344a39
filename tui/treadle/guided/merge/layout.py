"""Fitting an answer's indentation and spacing to the file's.

An answer may be indented in other steps than the file, and may start at another margin. With some tokenizers a model
also writes a spare space before a sign or a digit, even in lines that it only copies: `a  + b`. Such spaces are taken
out, unless they line something up. The lines inside a string are data, and are never touched.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from treadle.changes.indentation import SAMPLED_LINES, commonest_step, indent_of
from treadle.code.grammars import parse
from treadle.code.languages import language_of
from treadle.guided.merge.excerpt import FileExcerpt, lines_of

_SPARE = re.compile(r"(?<=\S)  +(?=[^\w\s]|\d)(?=([-+*=<>]=? )?)")
_GAP = re.compile(r"(?<=\S) +(?=([-+*=<>]=? )?)")
# In a new line, only a spare space beside an operator is sure to be one. Strings and comments are passed over.
_PADDING = re.compile(r"""(["'`#].*|//.*)|(?<=\S)  (?=[-+*=<>]=? )|(?:(?<= [-+*=<>])|(?<= [-+*=<>!]=))  (?=\S)""")


class Margins(NamedTuple):
    """A margin in the answer, and the one that it stands for in the file."""

    answer: str
    file: str


SAME_MARGINS = Margins("", "")


class Verbatim(str):
    """A line inside a string. Its leading spaces are data, so it is never indented anew."""

    __slots__ = ()


def answer_lines(excerpt: FileExcerpt, code: str) -> list[str]:
    """The lines of `code`, without spare spaces and indented in the same steps as the file's."""
    lines = lines_of(code)
    for row in _rows_in_strings(excerpt.path, code):
        if row < len(lines):
            lines[row] = Verbatim(lines[row])
    changes_only_spacing = "".join(code.split()) in "".join(excerpt.text.split())
    if not changes_only_spacing:
        lines = _drop_spare_spaces(excerpt, lines)
    answer_step, file_step = _step(lines), step_of(excerpt)
    if not answer_step or not file_step or answer_step == file_step:
        return lines
    indented_lines = {line for line in excerpt.lines if indent_of(line) and any(map(str.isalnum, line))}
    if indented_lines.intersection(lines):
        return lines
    return [_change_step(line, answer_step, file_step) for line in lines]


def step_of(excerpt: FileExcerpt) -> str:
    """One level of the file's indentation."""
    return _step(excerpt.lines[:SAMPLED_LINES])


def reindent(lines: Iterable[str], margins: Margins) -> tuple[str, ...]:
    """The answer's lines at the file's margin."""
    if margins.answer == margins.file:
        return tuple(lines)
    moved = []
    for line in lines:
        if isinstance(line, Verbatim) or not line.strip() or not line.startswith(margins.answer):
            moved.append(line)
        else:
            moved.append(margins.file + line.removeprefix(margins.answer))
    return tuple(moved)


def _change_step(line: str, old_step: str, new_step: str) -> str:
    if isinstance(line, Verbatim):
        return line
    return indent_of(line).replace(old_step, new_step) + line.lstrip()


def _drop_spare_spaces(excerpt: FileExcerpt, lines: list[str]) -> list[str]:
    """A copied line gets its old spacing back, and a new one loses the spare spaces beside its operators."""
    known = set(excerpt.lines)
    is_code = language_of(excerpt.path) is not None
    if not is_code:
        lines = _drop_leading_space(lines, known)
    never_pads = is_code and all(_unpad(line) == line for line in excerpt.lines[:SAMPLED_LINES])
    originals = {_spaceless(line): line for line in excerpt.lines}
    new_columns = _columns(_GAP, [line for line in lines if not originals.get(_spaceless(line))])
    cleaned = []
    for row, line in enumerate(lines):
        spare_columns = _columns(_SPARE, [line])
        # Spaces are meant if they line something up with a neighbouring line, in a column that a new line has.
        neighbours = lines[max(row - 1, 0) : row] + lines[row + 1 : row + 2]
        lines_up = spare_columns and spare_columns <= new_columns & _columns(_GAP, neighbours)
        original = originals.get(_spaceless(line))
        if isinstance(line, Verbatim) or line in known or lines_up:
            cleaned.append(line)
        elif spare_columns and original and len(original) < len(line):
            cleaned.append(original)
        elif never_pads:
            cleaned.append(_unpad(line))
        else:
            cleaned.append(line)
    return cleaned


def _drop_leading_space(lines: list[str], known: set[str]) -> list[str]:
    """If a copied line has gained one space at its start, as ` - fig` has, then so have the new lines."""
    if not any(indent_of(line) == " " and line[1:] and line[1:] in known for line in lines):
        return lines
    return [line[1:] if indent_of(line) == " " and line not in known else line for line in lines]


def _spaceless(line: str) -> tuple[str, ...]:
    """What two lines share if they differ only in the spaces between their words."""
    return (indent_of(line), *line.split())


def _columns(gaps: re.Pattern[str], lines: list[str]) -> set[tuple[int, bool]]:
    """Where the gaps end, and whether an operator follows, since that lines up only with another."""
    columns: set[tuple[int, bool]] = set()
    for line in lines:
        columns.update((gap.end(), bool(gap[1])) for gap in gaps.finditer(line))
    return columns


def _unpad(line: str) -> str:
    return _PADDING.sub(lambda found: found[1] or " ", line)


def _step(lines: Sequence[str]) -> str:
    """The commonest step of indentation, outside strings and the starred lines of comments."""
    code = [line for line in lines if not isinstance(line, Verbatim) and not line.lstrip().startswith("*")]
    return commonest_step(code)


def _rows_in_strings(path: str, code: str) -> Iterator[int]:
    """The rows that start inside a string. A docstring does not count, since it is indented like the code."""
    root = parse(path, code)
    if root is None:
        return
    waiting = [root]
    while waiting:
        node = waiting.pop()
        first, last = node.start_point[0], node.end_point[0]
        is_docstring = node.type == "expression_statement" and [child.type for child in node.children] == ["string"]
        is_string = any(kind in node.type for kind in ("string", "heredoc", "text_block")) and "concat" not in node.type
        if is_string:
            yield from range(first + 1, last + 1)
        elif last > first and not is_docstring:
            waiting += node.children
