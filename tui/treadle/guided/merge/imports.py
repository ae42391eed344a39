"""Adding an import in its sorted place."""

import re
import sys
from dataclasses import dataclass

from rapidfuzz.distance import Prefix

from treadle.code.definitions import imports
from treadle.guided.merge.excerpt import FileExcerpt, Splice, lines_of, margin

_NAMED = re.compile(r"(from \S+ import |import (?:type )?\{ ?)\(? ?([\w$, ]+?),? ?\)?( ?\} from .*|)")
_PATH = re.compile(r"""["'<]([^"'>]+)["'>]""")
_PREAMBLE = re.compile(r"""#!|<\?php|package |namespace .*;|["']use \w+["']|#pragma once|declare\(|//!|#!\[""")
_TOP_COMMENT = re.compile(r'(?:\s*(?:(?:#|//).*\n)+(?=\n)|\s*/\*(?s:.*?)\*/\n(?=\n)|\s*r?"""(?s:.*?)"""\n)*')


@dataclass(frozen=True, slots=True)
class Import:
    start: int
    lines: tuple[str, ...]
    grouped: bool = False
    """It is one line of a statement that lists several, as in Go."""

    @property
    def end(self) -> int:
        return self.start + len(self.lines)

    @property
    def text(self) -> str:
        return "import " * self.grouped + " ".join(" ".join(self.lines).split())

    @property
    def order(self) -> str:
        """What a list of imports is sorted by."""
        path = _PATH.search(self.text)
        return (path[1] if path else self.text.partition(" ")[2].rstrip(";")).casefold()

    @property
    def sort(self) -> tuple[bool, bool]:
        """Imports stand in groups: the project's own, the standard library's and the others."""
        module = self.order.split(" ")[0]
        standard = "." not in module if _PATH.search(self.text) else module.split(".")[0] in sys.stdlib_module_names
        return module.startswith("."), standard or "<" in self.text


def imports_in(path: str, lines: list[str]) -> list[Import]:
    found = []
    for first, last in imports(path, "\n".join(lines) + "\n"):
        if lines[first - 1].strip() == "import (":
            found += [Import(at, (lines[at],), True) for at in range(first, last - 1) if '"' in lines[at]]
        else:
            found.append(Import(first - 1, tuple(lines[first - 1 : last])))
    return found


def header_end(excerpt: FileExcerpt) -> int:
    """The line after the imports or, without any, after the opening comment and the package's name."""
    text = "\n".join(excerpt.lines) + "\n"
    if found := imports(excerpt.path, text):
        first = min((each.start_line for each in excerpt.definitions), default=len(text))
        return max(last for start, last in found if start <= max(first, found[0][0]))
    comment = _TOP_COMMENT.match(text)
    place = len(lines_of(comment[0])) if comment else 0
    for number, line in enumerate(excerpt.lines[: place + 10]):
        place = max(place, number + 1) if _PREAMBLE.match(line) else place
    return place


def imported(excerpt: FileExcerpt, written: list[Import]) -> list[Splice]:
    """The changes that give the file these imports too."""
    present = imports_in(excerpt.path, excerpt.lines)
    known = {_plain(each.text) for each in present}
    new = sorted((each for each in written if _plain(each.text) not in known), key=lambda each: each.order)
    if new and not present:
        place = header_end(excerpt)
        lines = [line for each in new for line in ((each.text,) if each.grouped else _flush(each))]
        crowded = place < len(excerpt.lines) and excerpt.lines[place].strip()
        defines = any(each.start_line == place + 1 and each.kind != "value" for each in excerpt.definitions)
        room = 1 + (defines and excerpt.path.endswith(".py"))
        return [Splice(place, place, ("",) * bool(place) + tuple(lines) + ("",) * (room if crowded else 0))]
    return [splice for each in new if (splice := _joined(present, each) or _sorted_in(present, each)).lines]


def _plain(text: str) -> str:
    return text.replace("'", '"').rstrip(";")


def _flush(statement: Import) -> list[str]:
    return [line.removeprefix(margin(statement.lines[0])) for line in statement.lines]


def _joined(present: list[Import], new: Import) -> Splice | None:
    """Adds names to the statement that already takes some from the same module."""
    theirs = _NAMED.fullmatch(_plain(new.text))
    same = [
        (each, ours)
        for each in present
        if theirs and (ours := _NAMED.fullmatch(_plain(each.text))) and ours.group(1, 3) == theirs.group(1, 3)
    ]
    if not theirs or not same:
        return None
    have = [name for _, ours in same for name in ours[2].split(", ")]
    wanted = theirs[2].split(", ")
    old = same[0][0]
    if set(wanted) <= set(have):
        return Splice(old.start, old.start)
    if len(same) > 1:
        return None
    if set(have) <= set(wanted):
        return Splice(old.start, old.end, new.lines)
    names = sorted({*have, *wanted}, key=lambda name: (not name.isupper(), name))
    if len(old.lines) == 1:
        before, _, after = (
            old.lines[0].rpartition(same[0][1][2]) if not theirs[3] else old.lines[0].partition(same[0][1][2])
        )
        return Splice(old.start, old.end, (before + ", ".join(names) + after,))
    listed = (f"{margin(old.lines[1])}{name}," for name in names)
    return Splice(old.start, old.end, (old.lines[0], *listed, old.lines[-1])) if len(old.lines) > 2 else None


def _sorted_in(present: list[Import], new: Import) -> Splice:
    def kinship(other: Import) -> tuple[bool, bool, int]:
        same_form = other.text.split()[0] == new.text.split()[0]
        return other.sort == new.sort, same_form, Prefix.similarity(other.order, new.order)

    nearest = max(present, key=kinship)
    group = [nearest]
    for each in present:
        group += [each] * (each.start == group[-1].end)
    for each in reversed(present):
        group[:0] = [each] * (each.end == group[0].start)
    alike = [each for each in group if kinship(each)[1]]
    if later := next((each for each in alike if each.order > new.order), None):
        place = later.start
    else:
        # In Python, `import` statements stand before `from` statements.
        place = group[0].start if not alike and new.text.startswith("import") else (alike or group)[-1].end
    lines = [new.text.removeprefix("import ")] if nearest.grouped else [new.text] if new.grouped else _flush(new)
    return Splice(place, place, tuple(margin(nearest.lines[0]) + line for line in lines))
