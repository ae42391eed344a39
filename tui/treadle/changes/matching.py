"""Finding the one place in a file that an edit means, and making the edit there.

A model copies `old_text` with slips: other line ends, lost trailing spaces, other indentation, straight quotes for
curly ones, line numbers in front. So the search climbs a ladder. It starts with the exact text, and each rung
overlooks one more kind of slip. The first rung with any match decides: one match is the place, and several are a
refusal, unless the edit's hints choose among them.

A rung *folds* the file and the old text, which means that it takes out what it overlooks. A match in the folded file
is then mapped back to the real one, and the new text is given the file's indentation and line ends.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise

from treadle.changes import hunks
from treadle.changes.hints import insertion, narrowed
from treadle.changes.indentation import indent_of, reindenter
from treadle.changes.nearest import nearest
from treadle.errors import Refusal
from treadle.workspace.text import line_end, split_lines, with_line_end

MAX_EDITS = 500

_LOOK_ALIKES = str.maketrans(
    dict.fromkeys("‘’‚‛", "'")
    | dict.fromkeys("“”„‟", '"')
    | dict.fromkeys("‐‑‒–—−", "-")
    | dict.fromkeys("\xa0\u2002\u2003\u2007\u2009\u200a\u202f", " ")
    | dict.fromkeys("\u200b\u2060\ufeff\xad", "")
    | {"…": "..."}
)
_LINE_NUMBER = re.compile(r"[ \t]*L?(?P<number>\d{1,9})(?P<separator> ?[|│]|[\t→:])")
_FINAL_LINE_END = re.compile(r"\r?\n\Z")
# Past this many places that need a closer look, the text is too common to mean one of them.
_MOST_PLACES = 10_000
_MOST_NAMED_PLACES = 5


@dataclass(frozen=True, slots=True)
class Edit:
    old: str
    new: str
    lines: bool = False
    """Both texts are lines that end in a newline. Only if no whole lines match may `old` be part of one."""
    everywhere: bool = False
    line: int = 0
    """Where `old` is said to begin, from 1. Models miscount, so it only chooses among places that match."""
    hunk: bool = False
    """It comes from a diff, so it matches whole lines only, and most likely lies below the edit before it."""
    under: tuple[str, ...] = ()
    """Lines that lead to the place, such as a class and then its method. The first match below them is meant."""
    last: bool = False
    """The place is said to be the end of the file."""
    heading: str = ""
    """How a line above the place begins, as git gives it after `@@`. It only chooses among places that match."""


@dataclass(frozen=True, slots=True, order=True)
class _Substitution:
    """`text` takes the place of the file's characters from `start` to `end`."""

    start: int
    end: int
    text: str


@dataclass(frozen=True, slots=True)
class _Rung:
    """What one step of the search overlooks. Every rung overlooks the kind of line end."""

    trailing: str = ""
    """The characters that are overlooked at a line's end."""
    indentation: bool = False
    characters: Callable[[str], str] = str
    """Makes characters that look alike the same."""

    def fold(self, line: str) -> str:
        folded = self.characters(line.removesuffix("\r").rstrip(self.trailing))
        if self.indentation:
            return folded[len(self.characters(indent_of(line))) :]
        return folded

    def real_column(self, line: str, folded_column: int) -> int | None:
        """Where a column of the folded line is in the real one. None if that is inside a character."""
        if not folded_column:
            return 0
        column = len(indent_of(line)) if self.indentation else 0
        if self.characters is str or line.isascii():
            return column + folded_column
        remaining = folded_column
        while remaining > 0:
            remaining -= len(self.characters(line[column]))
            column += 1
        is_before_accent = column < len(line) and unicodedata.combining(line[column])
        if remaining or is_before_accent:
            return None
        return column


def _plain_characters(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFD", text).translate(_LOOK_ALIKES)


_LADDER = (
    _Rung(),
    _Rung(trailing=" \t"),
    _Rung(trailing=" \t", indentation=True),
    _Rung(trailing=" \t", characters=_plain_characters),
    _Rung(trailing=" \t", indentation=True, characters=_plain_characters),
)


def apply_edits(text: str, edits: Sequence[Edit]) -> str:
    """`text` with all of the edits, or a `Refusal`. They may each refer to `text`, or to what the one before left."""
    if len(edits) > 1:
        with suppress(Refusal):
            together = _apply_together(text, edits)
            if together is not None:
                return together
    return _apply_in_turn(text, edits)


def _apply_together(text: str, edits: Sequence[Edit]) -> str | None:
    """Finds every edit in `text` as it is. None if two of them overlap."""
    substitutions: list[_Substitution] = []
    below = 0
    for edit in edits:
        substitutions += _locate(text, edit, below)
        below = substitutions[-1].end
    substitutions.sort()
    if any(first.end > second.start or first == second for first, second in pairwise(substitutions)):
        return None
    return _substitute(text, substitutions)


def _apply_in_turn(text: str, edits: Sequence[Edit]) -> str:
    below = 0
    added_lines = 0
    for number, edit in enumerate(edits, 1):
        renumbered = edit
        if edit.hunk and edit.line:
            # A diff numbers the lines as they were before any of it.
            renumbered = replace(edit, line=edit.line + added_lines)
        try:
            substitutions = _locate(text, renumbered, below)
        except Refusal as refusal:
            if len(edits) == 1:
                raise
            raise Refusal(f"Edit {number} of {len(edits)} failed, so none was made. {refusal}") from None
        text = _substitute(text, substitutions)
        below = substitutions[0].start
        added_lines += edit.new.count("\n") - edit.old.count("\n")
    return text


def is_made(text: str, edit: Edit) -> bool:
    """Whether `text` has the edit's new lines, and its old ones nowhere but among those."""
    old_places, new_places = _occurrences(text, edit.old), _occurrences(text, edit.new)
    new_starts = [place.start for place in new_places]
    for old in old_places:
        nearest_above = bisect_right(new_starts, old.start) - 1
        if nearest_above < 0 or old.end > new_places[nearest_above].end:
            return False
    return bool(new_places)


def _occurrences(text: str, lines: str) -> list[_Substitution]:
    """Where `lines` stand. A change of spaces may be the whole edit, so only line ends are overlooked."""
    return list(_folded_matches(text, Edit(lines, lines, lines=True), _LADDER[0], from_line_start=True))


def unnumbered(text: str) -> str | None:
    """`text` without its line numbers, if each of its lines has one."""
    edit = _without_line_numbers(Edit(text, ""))
    return edit.old if edit else None


def _substitute(text: str, substitutions: Sequence[_Substitution]) -> str:
    parts = []
    done = 0
    for substitution in substitutions:
        parts += [text[done : substitution.start], substitution.text]
        done = substitution.end
    parts.append(text[done:])
    return "".join(parts)


def _locate(text: str, edit: Edit, below: int) -> list[_Substitution]:
    """What the edit does to `text`: at least one substitution. `below` is where the edit before this one was."""
    if not edit.old.strip() and not text.strip():
        return [_Substitution(0, len(text), edit.new)]
    if not edit.old:
        return [_insertion(text, edit)]
    if edit.everywhere and edit.old in text:
        return [_exact_match(text, found.start(), edit) for found in re.finditer(re.escape(edit.old), text)]
    if edit.heading and (heading := re.search(rf"(?m)^[ \t]*{re.escape(edit.heading)}", text)):
        below = max(below, heading.start())
    if not edit.hunk:
        below = 0
    for matches in _climb(text, edit):
        chosen = _choose(text, edit, matches, below)
        if len(chosen) == 1:
            return chosen
        if chosen:
            raise _ambiguity(text, chosen)
    where = f" below `{edit.under[-1]}`" if edit.under else ""
    raise Refusal(f"old_text is not in the file{where}. {nearest(text, edit.old)}")


def _choose(text: str, edit: Edit, matches: Iterator[_Substitution], below: int) -> list[_Substitution]:
    """The matches that the edit's hints leave."""
    # Without a hint, a few matches are enough to refuse with.
    most = _MOST_PLACES if edit.line or edit.hunk else _MOST_NAMED_PLACES + 1
    found = list(islice(matches, most))
    spans = [(match.start, match.end) for match in found]
    chosen = set(narrowed(text, spans, edit.under, edit.line, edit.last, below))
    return [match for match in found if (match.start, match.end) in chosen]


def _ambiguity(text: str, matches: list[_Substitution]) -> Refusal:
    numbers = [text.count("\n", 0, match.start) + 1 for match in matches[:_MOST_NAMED_PLACES]]
    lines = ", ".join(map(str, dict.fromkeys(numbers)))
    if len(matches) > _MOST_NAMED_PLACES:
        lines += ", …"
    return Refusal(
        f"old_text matches more than one place (line {lines}). "
        "Add lines around it until it matches only one, or set replace_all to change them all."
    )


def _insertion(text: str, edit: Edit) -> _Substitution:
    """Places an edit that has no old text. Only a diff's hints can."""
    has_hint = edit.line or edit.under or edit.last
    if not (edit.hunk and has_hint):
        raise Refusal("old_text is empty. To add text, give a line next to its place, and repeat that in new_text.")
    at = insertion(text, edit.under, edit.line, edit.last)
    ending = line_end(text)
    new = with_line_end(edit.new, ending)
    if not _starts_line(text, at):
        # The file's last line has no line end, and neither will the new last line.
        new = ending + new.removesuffix(ending)
    return _Substitution(at, at, new)


def _climb(text: str, edit: Edit) -> Iterator[Iterator[_Substitution]]:
    """The matches of each way of searching in turn, from the strictest to the loosest."""
    places = _places(text, edit.old)
    yield (_exact_match(text, at, edit) for at in places if not edit.lines or _starts_line(text, at))
    for rung in _LADDER:
        yield _folded_matches(text, edit, rung, from_line_start=edit.lines)
    if bare := _without_line_numbers(edit):
        for rung in _LADDER:
            yield _folded_matches(text, bare, rung, from_line_start=True)
    if edit.lines and not edit.hunk and edit.old.strip():
        # A block's markers stand on lines of their own, even around a part of a line.
        part = Edit(edit.old.rstrip("\r\n"), edit.new.removesuffix("\n").removesuffix("\r"))
        places = _places(text, part.old)
        yield (_exact_match(text, at, part) for at in places if not _splits_word(text, at, at + len(part.old)))


def _places(text: str, wanted: str) -> Iterator[int]:
    """Each place where `wanted` starts, overlapping ones too."""
    at = text.find(wanted)
    while at >= 0:
        yield at
        at = text.find(wanted, at + 1)


def _starts_line(text: str, at: int) -> bool:
    return at == 0 or text[at - 1] == "\n"


def _splits_word(text: str, *places: int) -> bool:
    return any(at > 0 and re.fullmatch(r"(?a)\w\w", text[at - 1 : at + 1]) for at in places)


def _line_end_at(text: str, start: int, end: int) -> str:
    """The line end of the lines that a match touches, or else of the line before."""
    stop = text.find("\n", max(start, end - 1))
    if stop < 0:
        start = stop = text.rfind("\n")
    if text.endswith("\r\n", 0, start + 1):
        return "\r\n"
    return line_end(text[start : stop + 1])


def _exact_match(text: str, start: int, edit: Edit) -> _Substitution:
    """The substitution for an old text that stands at `start` exactly as given."""
    end = start + len(edit.old)
    if start and text[start - 1 : start + 1] == "\r\n":
        start -= 1
    # If the texts differ only in line ends, those are what is being changed.
    if "\n" not in edit.new or with_line_end(edit.old, "\n") == with_line_end(edit.new, "\n"):
        return _Substitution(start, end, edit.new)
    return _Substitution(start, end, with_line_end(edit.new, _line_end_at(text, start, end)))


def _folded_matches(text: str, edit: Edit, rung: _Rung, from_line_start: bool) -> Iterator[_Substitution]:
    """The substitution for each place where the old text stands, apart from what `rung` overlooks."""
    lines = text.split("\n")
    if not text.endswith("\n"):
        lines.append("")  # The last line is given a newline, since the model cannot see that it has none.
    old_lines = edit.old.split("\n")
    wanted = "\n".join(map(rung.fold, old_lines))
    if not wanted.strip():
        return
    folded_lines = [rung.fold(line) for line in lines]
    folded_text = "\n".join(folded_lines)
    starts, folded_starts = _line_starts(lines), _line_starts(folded_lines)

    opens_with_newline = wanted.startswith("\n")
    must_start_line = (from_line_start or rung.indentation) and not opens_with_newline
    # Trailing spaces can be overlooked only at the end of a line.
    old_tail = old_lines[-1]
    must_end_line = bool(old_tail.strip()) and (edit.lines or old_tail != old_tail.rstrip(rung.trailing))

    for count, at in enumerate(_places(folded_text, wanted)):
        if count == _MOST_PLACES:
            raise Refusal("old_text is too common in the file. Give more lines, exactly as they are.")
        first = bisect_right(folded_starts, at) - 1
        last = first + len(old_lines) - 1
        left = at - folded_starts[first]
        right = at + len(wanted) - folded_starts[last]
        starts_late = must_start_line and left > 0
        ends_early = must_end_line and right != len(folded_lines[last])
        if starts_late or ends_early or (rung.trailing and _splits_word(folded_text, at, at + len(wanted))):
            continue
        start, end = rung.real_column(lines[first], left), rung.real_column(lines[last], right)
        reindent = reindenter(old_lines, lines[first : last + 1], edit.new, lines) if rung.indentation else str
        if start is None or end is None or reindent is None:
            continue
        if opens_with_newline:
            start = len(lines[first].removesuffix("\r"))
        yield _in_the_files_style(text, starts[first] + start, starts[last] + end, edit, reindent)


def _line_starts(lines: list[str]) -> list[int]:
    """Where each line starts, once they are joined by newlines."""
    return [0, *accumulate(len(line) + 1 for line in lines)]


def _in_the_files_style(text: str, start: int, end: int, edit: Edit, reindent: Callable[[str], str]) -> _Substitution:
    """The new text in the file's indentation and line ends. A line that the edit only repeats keeps its bytes."""
    took_given_newline = end > len(text)
    end = min(end, len(text))
    ending = _line_end_at(text, start, end)
    matched = text[start:end]
    if took_given_newline:
        matched += ending
    # Both sides get one more line end for now, so that every line has one.
    *whole_lines, tail = matched.split("\n")
    real_lines = [f"{line}\n" for line in whole_lines] + [tail + ending]
    old_lines = with_line_end(edit.old, "\n").split("\n")
    new_lines = with_line_end(edit.new, "\n").split("\n")
    styled_lines = [reindent(line) + ending for line in new_lines]
    changed = hunks.diff(old_lines, new_lines)
    result = "".join(hunks.apply(real_lines, styled_lines, changed, range(len(changed))))
    result = _FINAL_LINE_END.sub("", result)
    if took_given_newline:
        result = _FINAL_LINE_END.sub("", result)
    return _Substitution(start, end, result)


def _without_line_numbers(edit: Edit) -> Edit | None:
    """The edit without line numbers. None unless each line of its old text has one, and they count up."""
    numbered = []
    for line in split_lines(edit.old):
        found = _LINE_NUMBER.match(line)
        if not found:
            return None
        numbered.append(found)
    counts_up = all(int(above["number"]) + 1 == int(below["number"]) for above, below in pairwise(numbered))
    if not numbered or not counts_up:
        return None
    separator = numbered[0]["separator"]
    pattern = rf"(?m)^[ \t]*L?\d{{1,9}}{re.escape(separator)}"
    rests = [found.string[found.end() :] for found in numbered]
    if separator not in "\t→" and all(rest.startswith(" ") or not rest.strip() for rest in rests):
        pattern += " ?"
    prefix = re.compile(pattern)
    new = edit.new
    if any(map(prefix.match, split_lines(new)[:2])):
        new = prefix.sub("", new)
    return replace(edit, old=prefix.sub("", edit.old), new=new)
