"""Which lines of a file a request shows, judged from the request's text alone.

treadle may number the lines, indent them anew or leave some out, so the request is compared with the file as a diff
would. A line is surely shown if it lies in a matching stretch that the file has only once. A closing brace that
matches by itself could stand anywhere, so it only looks alike. Lines are counted from 0 here.
"""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

LINE_NUMBER = re.compile(r"^(\s*L?\d+( ?[:|│]|\.(?!\d)|\s|$) ?)+")
NEIGHBOURS = 8


@dataclass(frozen=True)
class Sight:
    sure: set
    alike: set


def span_of(first, last):
    """A case counts lines from 1 and includes both ends. So (8, 7) is empty, and lies above line 8."""
    return range(first - 1, last)


def has_text(line):
    return bool(LINE_NUMBER.sub("", line).strip())


def around(lines, span, count):
    """The numbers of the lines with text in the span, and of `count` more on each side."""
    filled = [number for number, line in enumerate(lines) if has_text(line)]
    above = [number for number in filled if number < span.start]
    inside = [number for number in filled if number in span]
    below = [number for number in filled if number >= span.stop]
    return above[-count:] + inside + below[:count]


def sight_of(request, lines, span, loosely):
    """What the request shows of the span and its neighbours. Loosely, indentation and blank lines do not count."""
    near = around(lines, span, NEIGHBOURS)
    if not loosely:
        near = range(near[0], near[-1] + 1)
    whole_file = _as_passage(_bare(lines, loosely))
    ours = _bare([lines[number] for number in near], loosely)
    theirs = _bare(request.split("\n"), loosely)
    sight = Sight(sure=set(), alike=set())
    for start, _, size in SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()[:-1]:
        stretch = range(near[start], near[start + size - 1] + 1)
        passage = _as_passage(ours[start : start + size])
        sight.alike.update(stretch)
        if re.search(r"\w", passage) and whole_file.count(passage) == 1:
            sight.sure.update(stretch)
    return sight


def _bare(lines, loosely):
    texts = [LINE_NUMBER.sub("", line).rstrip() for line in lines]
    if loosely:
        return [text.strip() for text in texts if text]
    return texts


def _as_passage(lines):
    return "\n".join(["", *lines, ""])
