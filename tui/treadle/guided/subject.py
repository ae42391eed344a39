"""What a prompt names: files, lines and definitions. Only its spelling is read here, never its meaning."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from treadle.code.index import Index
from treadle.code.languages import language_of
from treadle.code.places import is_test
from treadle.code.ranking import Hit
from treadle.errors import Refusal
from treadle.guided.excerpts import Place, is_small, open_excerpt
from treadle.tools.door import Closed, Door
from treadle.workspace.mentions import mentions

MAX_FILES = 10
MAX_WORDS = 150
_FEW_LINES = 60

_NAME = re.compile(r"(?<![A-Za-z0-9_$])[A-Za-z_$][A-Za-z0-9_$]*(?:(?:\.|::|#)[A-Za-z_$][A-Za-z0-9_$]*)*")
_SPELT_AS_CODE = re.compile(r".*([a-z0-9][A-Z]|[_.:#]).*")
_PATH = re.compile(r"(?<![A-Za-z0-9_*./:~-])[A-Za-z0-9_.][A-Za-z0-9_./-]*(?<![./-])(?![A-Za-z0-9_(])")
_TEXT_FILE = re.compile(
    r".+\.(txt|md|rst|adoc|html?|s?css|sql|jsonc?|ya?ml|toml|ini|cfg|conf|properties|csv|tsv|xml|svg|kt|lua|swift|vue"
    r"|svelte|bat|ps1|pl|dart|zig|tex|mod|gradle|tf)"
    r"|(.*/)?(\.\w+(ignore|rc|config|attributes)|\.env(\.\w+)?|(Make|Docker|Proc|Gem|Just)file|LICENSE)"
)


@dataclass
class Subject:
    files: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    """Files that the model may see only if the user agrees."""
    missing: list[str] = field(default_factory=list)
    """Names of files that do not exist."""
    folders: list[str] = field(default_factory=list)
    named: list[Place] = field(default_factory=list)
    """Definitions that have a word of the prompt for a name, the surest first."""
    evident: list[Place] = field(default_factory=list)
    """All that the model needs to see, if the prompt leaves no doubt about that."""
    settled: bool = False
    """Each of `files` is known to need a change."""


def subject_of(door: Door, index: Index, prompt: str, finished: bool = True, among: Sequence[str] = ()) -> Subject:
    """Of a prompt that is not `finished`, a plain word is never taken for a name: the next word could change that.

    With `among`, those files count as the ones that the prompt names.
    """
    named = mentions(door.workspace, prompt)[: 2 * MAX_FILES]
    subject, words = Subject(folders=[each.path for each in named if each.folder]), prompt
    for each in named:
        words = words.replace(each.written, " ")
    subject.missing = list(dict.fromkeys(file_names(door, words)))[:MAX_FILES]
    for name in subject.missing:
        words = words.replace(name, " ")
    small = []
    for path in among or dict.fromkeys(each.path for each in named if not each.folder):
        try:
            small += [Place(path)] if is_small(open_excerpt(door, path)) else []
            subject.files.append(path)
        except Closed:
            subject.secrets += [] if path.startswith("/") else [path]
        except Refusal:
            continue
    places = [Place(each.path, "", *each.lines) for each in named if each.lines and each.path in subject.files] + small
    sure: list[Place] = []
    with suppress(Refusal):
        sure, subject.named = _definitions(index, prompt, words, subject.files, finished)
    sure = [place for place in sure if all(place.path != other.path for other in places)]
    short = sum(place.end_line - place.start_line for place in sure) <= _FEW_LINES
    if short or len({(place.path, place.name) for place in sure}) == 1:
        places += sure
    if {place.path for place in places} >= set(subject.files):
        subject.evident = places
    return subject


def file_names(door: Door, text: str) -> Iterator[str]:
    """Words that are spelt like the name of a file, and are none yet."""
    for word in islice(_PATH.findall(text), 10 * MAX_WORDS):
        if language_of(word) or _TEXT_FILE.fullmatch(word):
            with suppress(Refusal, OSError):
                if not door.workspace.resolve(word).exists():
                    yield door.workspace.name(word)


def place_of(hit: Hit) -> Place:
    return Place(hit.path, hit.name, hit.start_line, hit.end_line)


def _definitions(
    index: Index, prompt: str, words: str, files: list[str], finished: bool
) -> tuple[list[Place], list[Place]]:
    """Those that the prompt surely names, and all that it may name."""
    best = index.search(prompt, 1, files or None) * finished
    sure = [place_of(hit) for hit, _ in index.pointed_at(prompt)[:1]] if files else []
    likely: list[Place] = []
    names = {found[0]: found for found in _NAME.finditer(words)}
    for name, found in islice(names.items(), MAX_WORDS):
        hits = [hit for hit in index.named(name) if not files or hit.path in files]
        hits = [hit for hit in hits if not is_test(hit.path)] or hits
        hits = [hit for hit in hits if not names.keys().isdisjoint(hit.name.split(".")[:-1])] or hits
        # A plain word may be there by chance, unless its file is named too or it is what the whole prompt is about.
        as_code = _SPELT_AS_CODE.fullmatch(name) or words[found.end() : found.end() + 1] in ("(", "`")
        exact = [hit for hit in hits if hit.name.endswith(re.split(r"\W", name)[-1])]
        top = [hit for hit in exact for other in best if (hit.path, hit.name) == (other.path, other.name)]
        sure += map(place_of, exact if as_code or files else top)
        likely += map(place_of, hits[:3])
    return list(dict.fromkeys(sure)), list(dict.fromkeys(sure + likely))
