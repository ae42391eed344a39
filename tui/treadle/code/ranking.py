"""Ranking the parts of files for a sentence.

There are three steps. The sentence's terms are weighed, mostly by how rare they are in the workspace. SQLite's
full-text search picks a few hundred candidates that have the best terms. Those are scored here: by BM25, and then by
what BM25 cannot see, such as whether the sentence names the definition or its file. A part that a traceback in the
sentence points at comes before all others.
"""

import json
import math
import re
import sqlite3
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

from treadle.code.definition import DefinitionKind
from treadle.code.places import PathFinder, places
from treadle.code.terms import terms

COLUMNS = "path, definitions.name, start_line, end_line, kind, signature"
MAX_SENTENCE = 20_000
MAX_TERMS = 60
CANDIDATES = 400
MAX_MATCHES = 20_000
"""Once a sentence's best terms have matched this many parts, its other terms bring in no more candidates."""

# What a word of the sentence counts for, beside an ordinary one.
IN_FIRST_LINE = 2
WRITTEN_AS_CODE = 2
# What a word of a part counts for, beside one in its body.
IN_NAME = 3
IN_PLACE = 1.5
# What a part's score is multiplied by.
NAMED = 1.7
NAMED_ALONE = 4
OWNER_NAMED = 1.5
NAME_COVERED = 1.3
IN_NAMED_FILE = 1.5
JUST_CHANGED = 1.3
LOOSE_LINES = 0.6
SIZE_POWER = 0.2
FILE_POWER = 0.5

_ADDRESS = re.compile(r"\bhttps?://\S+|^.{0,200}<[^\s@]{1,200}@\S{1,200}>\r?$", re.MULTILINE)
_PATH = re.compile(r"(?<![\w./\\-])[\w./\\-]+\.\w+")
_IDENTIFIER = re.compile(r"(`|--|)([\w$]+(?:(?:\.|::|#)[\w$]+)*)([`(]?)")
_QUALIFIER = re.compile(r"\.|::|#")
_SNAKE_OR_CAMEL = re.compile(r"_|[a-z][A-Z]")
# The plus keeps SQLite from using its index of paths, so that the search starts from the words.
_WITHIN = "+path IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True, slots=True)
class Hit:
    path: str
    name: str
    """Empty for lines that are outside every definition."""
    start_line: int
    end_line: int
    kind: DefinitionKind = "function"
    signature: str = ""
    score: float = 0


class _Term(NamedTuple):
    weight: float
    matches: float
    """About how many parts have it."""


class _Candidate(NamedTuple):
    hit: Hit
    importance: float
    gains: dict[str, float]
    """What each of the sentence's terms adds to its BM25 score."""
    name_terms: list[str]
    """The terms of its own name. Empty for loose lines."""
    size: int
    """How many terms its code has."""


def part_at(connection: sqlite3.Connection, path: str, line: int) -> Hit | None:
    """The part of a file that holds this line."""
    row = connection.execute(
        f"SELECT {COLUMNS} FROM definitions WHERE path = ? AND is_part AND ? BETWEEN start_line AND end_line",
        (path, line),
    ).fetchone()
    return Hit(*row) if row else None


def pointed_at(connection: sqlite3.Connection, text: str, finder: PathFinder) -> list[tuple[Hit, int]]:
    """The parts that a traceback or compiler errors in `text` point at, each with the line, the innermost first."""
    found = []
    for written, line in places(text):
        for path in finder.find(written):
            if hit := part_at(connection, path, line):
                found.append((hit, line))
    return found


def rank(
    connection: sqlite3.Connection, sentence: str, limit: int, modified: dict[str, float], fill: bool
) -> list[Hit]:
    """The best parts for the sentence. `modified` holds the files to search, each with the time of its last change.

    With `fill`, parts that match no word make up the number.
    """
    if len(sentence) > MAX_SENTENCE:
        sentence = f"{sentence[: MAX_SENTENCE // 2]}\n{sentence[-MAX_SENTENCE // 2 :]}"
    sentence = _ADDRESS.sub(" ", sentence).strip()
    finder = PathFinder(modified)
    files = json.dumps(list(modified))
    named_files = set()
    for written in _PATH.findall(sentence):
        named_files.update(finder.find(written))
    weighed = _weigh_terms(connection, sentence)
    candidates = _find_candidates(connection, weighed, files, max(limit, CANDIDATES))
    hits = _score(candidates, sentence, named_files, modified)
    best_score = hits[0].score if hits else 0
    ranked = [replace(hit, score=best_score + 1) for hit, _ in pointed_at(connection, sentence, finder)]
    ranked += hits
    if fill and len(hits) < limit:
        ranked += _any_parts(connection, files, 2 * limit)
    distinct: dict[tuple[str, int], Hit] = {}
    for hit in ranked:
        distinct.setdefault((hit.path, hit.start_line), hit)
    return list(distinct.values())[:limit]


def _any_parts(connection: sqlite3.Connection, files: str, limit: int) -> list[Hit]:
    """The parts of the most important files, functions first. `files` is a JSON list of paths."""
    rows = connection.execute(
        f"SELECT {COLUMNS} FROM definitions WHERE is_part AND {_WITHIN} "
        "ORDER BY importance DESC, kind != 'function', path, id LIMIT ?",
        (files, limit),
    )
    return [Hit(*row) for row in rows]


def _weigh_terms(connection: sqlite3.Connection, sentence: str) -> dict[str, _Term]:
    """The sentence's weightiest terms, best first."""
    part_count = connection.execute("SELECT total(parts) FROM files").fetchone()[0]
    in_first_line = set(terms(sentence.partition("\n")[0]).split())
    written_as_code = set(terms(" ".join(_code_names(sentence))).split())
    distinct_terms = list(dict.fromkeys(terms(sentence).split()))
    weighed: dict[str, _Term] = {}
    for term in distinct_terms[: 10 * MAX_TERMS]:
        counts = dict(connection.execute("SELECT col, doc FROM vocabulary WHERE term = ?", (term,)))
        if not counts:
            continue
        in_code = counts.get("code", 0) + counts.get("place", 0)
        in_prose = counts.get("prose", 0)
        # The two counts overlap by an unknown amount, which is taken to be half of the smaller.
        matches = min(part_count, max(in_code, in_prose) + min(in_code, in_prose) / 2)
        weight = math.log(1 + (part_count - matches + 0.5) / (matches + 0.5))
        # "The" is rare in code, yet says nothing. In any language, such words are those that only comments use.
        outside_prose = in_code + counts.get("name", 0)
        weight *= (outside_prose + 1) / (outside_prose + in_prose + 1)
        if term in in_first_line:
            weight *= IN_FIRST_LINE
        if term in written_as_code:
            weight *= WRITTEN_AS_CODE
        weighed[term] = _Term(weight, matches)
    best_first = sorted(weighed.items(), key=lambda pair: -pair[1].weight)
    return dict(best_first[:MAX_TERMS])


def _full_text_query(weighed: dict[str, _Term]) -> str:
    """A query for any of the best terms. It has no weights, so a weighty term is given twice."""
    phrases: list[str] = []
    matched = 0.0
    top_weight = max(term.weight for term in weighed.values())
    for text, term in weighed.items():
        if phrases and matched + term.matches > MAX_MATCHES:
            continue
        matched += term.matches
        phrases.append(f'"{text}"')
        if term.weight > top_weight / 2:
            phrases.append(f'"{text}"')
    return " OR ".join(phrases)


def _find_candidates(
    connection: sqlite3.Connection, weighed: dict[str, _Term], files: str, limit: int
) -> list[_Candidate]:
    if not weighed:
        return []
    rows = connection.execute(
        f"SELECT {COLUMNS}, importance, words.name, place, code, prose FROM ("
        "  SELECT id AS best FROM words CROSS JOIN definitions ON id = words.rowid"
        f" WHERE words MATCH ? AND {_WITHIN} ORDER BY bm25(words, 4, 2, 1, 0.5) * importance, path, start_line LIMIT ?"
        ") JOIN definitions ON id = best JOIN words ON words.rowid = best",
        (_full_text_query(weighed), files, limit),
    )
    return [
        _candidate(Hit(*columns), importance, (name, place, code, prose), weighed)
        for *columns, importance, name, place, code, prose in rows
    ]


def _candidate(hit: Hit, importance: float, fields: tuple[str, ...], weighed: dict[str, _Term]) -> _Candidate:
    name, place, code, prose = (Counter(field.split()) for field in fields)
    # A word counts for less in a part that is longer than a usual one, of 80 terms of code and 40 of comments.
    per_code = 1 / (0.25 + 0.75 * code.total() / 80)
    per_prose = 1 / (0.15 + 0.85 * prose.total() / 40)
    gains = {}
    for term in weighed.keys() & {*name, *place, *code, *prose}:
        count: float = IN_NAME * name[term]
        if term in place:
            count += IN_PLACE
        count += per_code * code[term]
        count += per_prose * prose[term]
        gains[term] = weighed[term].weight * count / (count + 1.2)
    return _Candidate(hit, importance, gains, list(name), code.total())


def _score(candidates: list[_Candidate], sentence: str, named_files: set[str], modified: dict[str, float]) -> list[Hit]:
    """The candidates with their scores, best first."""
    if not candidates:
        return []
    names = _code_names(sentence)
    file_scores = _file_scores(candidates)
    usual_time, newest_time = median(modified.values()), max(modified.values())
    hits = []
    for candidate in candidates:
        path = candidate.hit.path
        # A part is likelier to be meant if it is large, and if its file has the rest of the sentence's words.
        score = math.fsum(candidate.gains.values()) * math.pow(candidate.size + 10, SIZE_POWER)
        score *= math.pow(file_scores[path], FILE_POWER)
        score *= IN_NAMED_FILE if path in named_files else candidate.importance
        score *= _name_factor(candidate, sentence, names)
        # A checkout gives all files much the same time, which says nothing.
        if modified[path] > usual_time + 60:
            days_before_newest = (newest_time - modified[path]) / 86400
            score *= math.pow(JUST_CHANGED, 1 / (1 + days_before_newest))
        hits.append(replace(candidate.hit, score=score))
    return sorted(hits, key=lambda hit: (-hit.score, hit.path, hit.start_line))


def _file_scores(candidates: list[_Candidate]) -> dict[str, float]:
    """For each file, the sum of each term's best gain in any of its parts."""
    best_gains: dict[str, dict[str, float]] = defaultdict(dict)
    for candidate in candidates:
        best = best_gains[candidate.hit.path]
        for term, gain in candidate.gains.items():
            if gain > best.get(term, 0):
                best[term] = gain
    return {path: math.fsum(best.values()) for path, best in best_gains.items()}


def _name_factor(candidate: _Candidate, sentence: str, names: set[str]) -> float:
    """What the score is multiplied by, for how much of the part's name the sentence has."""
    name = candidate.hit.name
    *owners, own_name = name.split(".")
    factor = LOOSE_LINES
    if candidate.name_terms:
        covered = [term for term in candidate.name_terms if term in candidate.gains]
        factor = math.pow(NAME_COVERED, len(covered) / len(candidate.name_terms))
        if f".{name}".endswith(f".{sentence}"):
            factor *= NAMED_ALONE
        elif own_name in names:
            factor *= NAMED
    if owners and owners[-1] in names:
        factor *= OWNER_NAMED
    return factor


def _code_names(sentence: str) -> set[str]:
    """The words that are written as code: quoted, called, qualified, a flag, in snake or in camel case."""
    names: set[str] = set()
    for before, written, after in _IDENTIFIER.findall(sentence):
        pieces = _QUALIFIER.split(written)
        if before or after or len(pieces) > 1 or _SNAKE_OR_CAMEL.search(written):
            names.update(pieces)
    return names
