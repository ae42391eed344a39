"""Measuring indentation, and carrying text from the indentation that a model used into the one that the file has.

A model often quotes code at the wrong depth, with spaces for tabs, or with two spaces to a level where the file has
four. The quoted lines and the file's lines are compared in pairs. If one rule (a scale and an offset) turns every
quoted indent into the file's, the same rule is applied to the replacement.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from treadle.errors import Refusal

SAMPLED_LINES = 2_000
"""How many of a file's first lines are read to learn its style."""

_USUAL_TAB_WIDTHS = (4, 2, 8, 3)


def indent_of(line: str) -> str:
    """The spaces and tabs that a line starts with."""
    return line[: len(line) - len(line.lstrip(" \t"))]


def commonest_step(lines: Iterable[str]) -> str:
    """What one more level most often adds to the indent, such as a tab. Empty if these lines do not show it."""
    steps = _count_steps(lines)
    return max(steps, key=steps.__getitem__, default="")


def _count_steps(lines: Iterable[str]) -> Counter[str]:
    """How often each run of spaces or tabs is added from one line that is not blank to the next."""
    indents = [indent_of(line) for line in lines if line.strip()]
    steps: Counter[str] = Counter()
    for outer, inner in pairwise(indents):
        if inner != outer and inner.startswith(outer):
            steps[inner.removeprefix(outer)] += 1
    return steps


def _spaces_per_level(lines: Iterable[str]) -> int:
    """The commonest step of 2 to 8 spaces, the narrower on a tie. 0 if these lines have none."""
    steps = _count_steps(line for line in lines if "\t" not in indent_of(line))
    counts = {len(step): count for step, count in steps.items() if 2 <= len(step) <= 8}
    return min(counts, key=lambda width: (-counts[width], width), default=0)


def reindenter(old: Sequence[str], real: Sequence[str], new: str, file: Sequence[str]) -> Callable[[str], str] | None:
    """A function that indents a line of `new` as the file would. None if no one rule fits every line.

    `old` is the lines as the model quoted them, and `real` is the same lines as they stand in `file`.
    """
    pairs = set()
    for quoted_line, real_line in zip(old, real, strict=True):
        if quoted_line.strip():
            pairs.add((indent_of(quoted_line), indent_of(real_line)))
    if all(quoted == actual for quoted, actual in pairs):
        return str
    sample = file[:SAMPLED_LINES]
    uses_tabs = _uses_tabs(pairs, sample)
    model_step = _spaces_per_level([*old, *new.split("\n")])
    for tab_width, scale in _scales(pairs, model_step, _spaces_per_level(sample), uses_tabs):
        offsets = {_width(actual, tab_width) - scale * _width(quoted, tab_width) for quoted, actual in pairs}
        if len(offsets) == 1:
            return _IndentRule(dict(pairs), tab_width, scale, offsets.pop(), uses_tabs).apply
    return None


def _uses_tabs(pairs: set[tuple[str, str]], file: Sequence[str]) -> bool:
    """Whether the matched lines are indented with tabs. If none of them is indented, the file decides."""
    first_characters = [actual[0] for _, actual in pairs if actual]
    if not first_characters:
        first_characters = [line[:1] for line in file]
    return first_characters.count("\t") > first_characters.count(" ")


def _scales(pairs: set[tuple[str, str]], model_step: int, file_step: int, uses_tabs: bool) -> list[tuple[int, float]]:
    """The tab widths and scales to try, the likeliest first."""
    likeliest = file_step
    if uses_tabs:
        likeliest = model_step
        # A step that would make the model's text deeper than the file's is more likely an alignment.
        if all(_width(actual, 4) == _width(quoted, 4) > _width(actual, model_step) for quoted, actual in pairs):
            likeliest = 4
    scales = [(tab_width, 1.0) for tab_width in (likeliest, *_USUAL_TAB_WIDTHS) if tab_width]
    if model_step and file_step and not uses_tabs:
        scales.append((file_step, file_step / model_step))
    return scales


@dataclass(frozen=True, slots=True)
class _IndentRule:
    known: dict[str, str]
    """The file's indent for each indent that the model quoted. Other indents are scaled, and then offset."""
    tab_width: int
    scale: float
    offset: float
    uses_tabs: bool

    def apply(self, line: str) -> str:
        indent = indent_of(line)
        if indent == line:
            return ""
        width = round(self.scale * _width(indent, self.tab_width) + self.offset)
        if width < 0:
            raise Refusal("old_text is indented deeper than the file. Give both texts with the file's indentation.")
        text = line.removeprefix(indent)
        if indent in self.known:
            return self.known[indent] + text
        if self.uses_tabs:
            tabs, spaces = divmod(width, self.tab_width)
            return "\t" * tabs + " " * spaces + text
        return " " * width + text


def _width(indent: str, tab_width: int) -> int:
    return len(indent.expandtabs(tab_width))
