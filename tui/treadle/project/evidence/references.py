"""Following names outward from a failing test: what it uses, what that uses, and so on.

Nothing is run, so this works for every language. A name is looked up in the index, and of the definitions that have it,
the nearest count: those in the same file, else those in a file that is imported, else those in the same folder.
"""

import heapq
import re
from collections.abc import Iterator, Mapping

from treadle.code.definitions import imports
from treadle.code.index import Index
from treadle.code.languages import CONSTRUCTORS, language_of
from treadle.code.places import is_test
from treadle.code.ranking import Hit
from treadle.project.evidence.sources import Part, Sources

MAX_NAMES = 60
MAX_FOLLOWED = 8
CALL_DEPTH = 3

# What a definition's weight is multiplied by.
EACH_STEP = 0.7
IN_FAILING_LINE = 1.3
ONLY_SETS_UP = 0.5

NAME = re.compile(r"[^\W\d][\w$]*[?!]?")
_NAME_AND_BRACKET = re.compile(rf"({NAME.pattern})(\(?)")
_COMMENT = re.compile(r'(?s:""".*?"""|/\*.*?\*/)|(?m:(^|\s)(#|//) .*)')


def used_by(tests: Mapping[Part, int], sources: Sources, index: Index) -> dict[Part, float]:
    """What the tests use, with weights of about 1 and less. `tests` has the line at which each fails."""
    weights: dict[Part, float] = {}
    level = dict.fromkeys(tests, 1.0)
    for _ in range(CALL_DEPTH + 1):
        reached: dict[Part, float] = {}
        for user in heapq.nlargest(MAX_FOLLOWED, level, key=level.__getitem__):
            failing_line = ""
            if user in tests:
                failing_line = sources.lines(user.path)[tests[user] - 1]
            for used, share in _shares(user, failing_line, sources, index):
                if used not in weights and used not in tests:
                    reached[used] = max(reached.get(used, 0), level[user] * share)
        weights |= reached
        level = reached
    return {part: weight for part, weight in weights.items() if not sources.is_test(part)}


def _shares(user: Part, failing_line: str, sources: Sources, index: Index) -> Iterator[tuple[Part, float]]:
    """What `user` uses, each with its share of the user's weight. A name that several things have counts for less."""
    step = 1 if sources.is_test(user) else EACH_STEP
    in_failing_line = NAME.findall(failing_line)
    for name, found in _references(user, sources, index):
        share = step / len(found) ** 0.5
        if name in in_failing_line:
            share *= IN_FAILING_LINE
        for used in found:
            if used.kind != "function" or used.own_name in CONSTRUCTORS:
                yield used, share * ONLY_SETS_UP
            else:
                yield used, share


def _references(user: Part, sources: Sources, index: Index) -> Iterator[tuple[str, list[Part]]]:
    """Each name in a definition, with what it may stand for."""
    imported = _imported_words(user.path, sources.lines(user.path))
    folder = user.path.rpartition("/")[0]
    language = language_of(user.path)
    has_bare_calls = language is not None and language.bare_calls

    def nearness(hit: Hit) -> tuple[bool, int, bool]:
        shared_words = imported & set(re.findall(r"\w+", hit.path))
        return hit.path == user.path, len(shared_words), hit.path.rpartition("/")[0] == folder

    uses = _NAME_AND_BRACKET.findall(_COMMENT.sub("", sources.text(user)))
    called = {name for name, bracket in uses if bracket}
    for name in list(dict.fromkeys(name for name, _ in uses))[:MAX_NAMES]:
        may_be_elsewhere = name in called or name in imported or has_bare_calls
        hits = []
        for hit in index.named(name):
            is_in_reach = hit.path == user.path or (may_be_elsewhere and not is_test(hit.path))
            if is_in_reach and language_of(hit.path) and hit.name.rpartition(".")[2] == name:
                hits.append(hit)
        nearest = max(map(nearness, hits), default=None)
        found = []
        for hit in [hit for hit in hits if nearness(hit) == nearest][:MAX_FOLLOWED]:
            found += [part for part in _parts_behind(hit, name, sources) if part != user]
        if found:
            yield name, found


def _imported_words(path: str, lines: list[str]) -> set[str]:
    """The words of the file's imports, those within functions included."""
    importing = [line for line in lines if "import " in line]
    for first, last in imports(path, "".join(lines)):
        importing += lines[first - 1 : last]
    return set(re.findall(r"\w+", "".join(importing)))


def _parts_behind(hit: Hit, name: str, sources: Sources) -> list[Part]:
    """What runs when the name is used. For a class, that is its constructors."""
    if hit.kind == "class":
        constructors = {f"{hit.name}.{own}" for own in (*CONSTRUCTORS, name)}
        return [part for part in sources.parts(hit.path) if part.name in constructors]
    part = sources.part_of(hit)
    if part is None:
        return []
    return [part]
