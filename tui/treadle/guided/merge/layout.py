"""Fitting an answer's indentation and spacing to the file's."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from treadle.code.grammars import parse
from treadle.code.languages import language_of
from treadle.guided.merge.excerpt import FileExcerpt, lines_of, margin

_SAMPLED_LINES = 2000
# With some tokenizers a model writes a spare space before a sign or a digit, even in lines that it only copies.
_SPARE = re.compile(r"(?<=\S)  +(?=[^\w\s]|\d)(?=([-+*=<>]=? )?)")
_GAP = re.compile(r"(?<=\S) +(?=([-+*=<>]=? )?)")
# In a new line, only a spare space beside an operator is sure to be one. Strings and comments are passed over.
_PADDING = re.compile(r"""(["'`#].*|//.*)|(?<=\S)  (?=[-+*=<>]=? )|(?:(?<= [-+*=<>])|(?<= [-+*=<>!]=))  (?=\S)""")

Shift = tuple[str, str]
"""A margin in the answer, and the one that it stands for in the file."""


class Verbatim(str):
    """A line inside a string. Its leading spaces are data, so it is never indented anew."""

    __slots__ = ()


def answer_lines(excerpt: FileExcerpt, code: str) -> list[str]:
    """The lines of `code`, indented in the same steps as the file's."""
    inside = set(_rows_in_strings(excerpt.path, code))
    lines = [Verbatim(line) if row in inside else line for row, line in enumerate(lines_of(code))]
    if "".join(code.split()) not in "".join(excerpt.text.split()):
        lines = list(_without_spare_spaces(excerpt, lines))
    known = {line for line in excerpt.lines if margin(line) and any(map(str.isalnum, line))}
    theirs, ours = _step(lines), step_of(excerpt)
    if not theirs or not ours or theirs == ours or known.intersection(lines):
        return lines
    return [
        line if isinstance(line, Verbatim) else margin(line).replace(theirs, ours) + line.lstrip() for line in lines
    ]


def step_of(excerpt: FileExcerpt) -> str:
    return _step(excerpt.lines[:_SAMPLED_LINES])


def shifted(lines: Iterable[str], shift: Shift) -> tuple[str, ...]:
    theirs, ours = shift
    return tuple(
        line
        if theirs == ours or isinstance(line, Verbatim) or not line.strip() or not line.startswith(theirs)
        else ours + line.removeprefix(theirs)
        for line in lines
    )


def _without_spare_spaces(excerpt: FileExcerpt, lines: list[str]) -> Iterator[str]:
    """Spaces are meant if they line something up with a neighbouring line, in a column that a new line has."""
    known, originals = set(excerpt.lines), {(margin(line), *line.split()): line for line in excerpt.lines}
    plain = language_of(excerpt.path) and all(_unpadded(line) == line for line in excerpt.lines[:_SAMPLED_LINES])
    if not language_of(excerpt.path) and any(margin(line) == " " and line[1:] in known for line in lines if line[1:]):
        lines = [line[1:] if margin(line) == " " and line not in known else line for line in lines]
    copies = [originals.get((margin(line), *line.split())) for line in lines]
    new = _columns(_GAP, *(line for line, copied in zip(lines, copies, strict=True) if not copied))
    for above, line, below, copied in zip(["", *lines], lines, [*lines[1:], ""], copies, strict=False):
        spare = _columns(_SPARE, line)
        if isinstance(line, Verbatim) or line in known or (spare and spare <= new & _columns(_GAP, above, below)):
            yield line
        else:
            yield copied if spare and copied and len(copied) < len(line) else _unpadded(line) if plain else line


def _columns(gaps: re.Pattern[str], *lines: str) -> set[tuple[int, bool]]:
    """Where the gaps end, and whether an operator follows, since that lines up only with another."""
    return {(gap.end(), bool(gap[1])) for line in lines for gap in gaps.finditer(line)}


def _unpadded(line: str) -> str:
    return _PADDING.sub(lambda found: found[1] or " ", line)


def _step(lines: Sequence[str]) -> str:
    """The commonest step from one line's indentation to the next."""
    margins = [margin(line) for line in lines if line.strip()[:1] not in "*" and not isinstance(line, Verbatim)]
    deeper = (inner[len(outer) :] for outer, inner in pairwise(margins) if inner.startswith(outer) and inner != outer)
    return next((step for step, _ in Counter(deeper).most_common(1)), "")


def _rows_in_strings(path: str, code: str) -> Iterator[int]:
    root = parse(path, code)
    waiting = [root] if root else []
    while waiting:
        node = waiting.pop()
        first, last = node.start_point[0], node.end_point[0]
        is_docstring = node.type == "expression_statement" and [child.type for child in node.children] == ["string"]
        if any(kind in node.type for kind in ("string", "heredoc", "text_block")) and "concat" not in node.type:
            yield from range(first + 1, last + 1)
        elif last > first and not is_docstring:
            waiting += node.children
