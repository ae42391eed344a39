"""What a prompt names: files, lines and definitions. Only its spelling is read here, never its meaning.

Spelling cannot tell a new file such as `Hello.scala` from code such as `os.path`. A word with a familiar suffix is
taken for a file, which spares a question. Any other is only a possible file, and the model says whether it is one.
"""

import re
from collections.abc import Sequence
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

MAX_FILES = 20
MAX_WORDS = 150
_FEW_LINES = 60
_NAMESAKES_PER_WORD = 3

_NAME = re.compile(r"(?<![A-Za-z0-9_$])[A-Za-z_$][A-Za-z0-9_$]*(?:(?:\.|::|#)[A-Za-z_$][A-Za-z0-9_$]*)*")
_SPELT_AS_CODE = re.compile(r".*([a-z0-9][A-Z]|[_.:#]).*")
_PATH = re.compile(r"(?<![A-Za-z0-9_*./:~-])[A-Za-z0-9_.][A-Za-z0-9_./-]*(?<![./-])(?![A-Za-z0-9_(])")
# `Hello.scala`, `plot.R` and `Jenkinsfile`, but not `e.g` or `1.2`.
_POSSIBLE_FILE = re.compile(r"(?!e\.g$|i\.e$).*\.([a-z][a-z0-9-]*|[A-Z][a-z]{0,2})|(.*/)?[A-Z]\w+file")
_FAMILIAR_FILE = re.compile(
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
    possible_files: list[str] = field(default_factory=list)
    """Words that may be names of files that do not exist, and may be code."""
    folders: list[str] = field(default_factory=list)
    named: list[Place] = field(default_factory=list)
    """Definitions that have a word of the prompt for a name, the surest first."""
    evident: list[Place] = field(default_factory=list)
    """All that the model needs to see, if the prompt leaves no doubt about that."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """Named files that are not text, each with the cause. A picture may be named only to be referred to."""
    obstacle: str = ""
    """Why a change to what the prompt names could not be made whole."""
    files_are_certain: bool = False
    """Each of `files` is known to need a change."""


def subject_of(door: Door, index: Index, prompt: str, finished: bool = True, among: Sequence[str] = ()) -> Subject:
    """Of a prompt that is not `finished`, a plain word is never taken for a name: the next word could change that.

    With `among`, those files count as the ones that the prompt names.
    """
    mentioned = mentions(door.workspace, prompt)
    subject = Subject(folders=[each.path for each in mentioned if each.folder])
    words = _without(prompt, [each.written for each in mentioned])
    new_names = new_file_names(door, words)
    subject.missing = [name for name in new_names if _is_familiar_file(name)]
    words = _without(words, subject.missing)
    paths = among or list(dict.fromkeys(each.path for each in mentioned if not each.folder))
    small_files = _add_files(subject, door, paths[:MAX_FILES])
    subject.obstacle = _obstacle(subject, named_files=max(len(paths), len(subject.missing)))
    subject.missing = subject.missing[:MAX_FILES]
    places = [Place(each.path, "", *each.lines) for each in mentioned if each.lines and each.path in subject.files]
    places += small_files
    sure: list[Place] = []
    with suppress(Refusal):
        sure, subject.named = _named_definitions(index, prompt, words, subject.files, finished)
        unfamiliar = [name for name in new_names if not _is_familiar_file(name)][:MAX_FILES]
        subject.possible_files = [name for name in unfamiliar if not _is_project_code(index, name)]
    subject.evident = _evident(places, sure, subject.files)
    return subject


def new_file_names(door: Door, text: str) -> list[str]:
    """The words that could be the name of a file, whatever their suffix, and are none yet."""
    names = []
    for word in islice(_PATH.findall(text), 10 * MAX_WORDS):
        if _is_familiar_file(word) or _POSSIBLE_FILE.fullmatch(word):
            with suppress(Refusal, OSError):
                if not door.workspace.resolve(word).exists():
                    names.append(door.workspace.name(word))
    return list(dict.fromkeys(names))


def place_of(hit: Hit) -> Place:
    return Place(hit.path, hit.name, hit.start_line, hit.end_line)


def _without(text: str, words: list[str]) -> str:
    for word in words:
        text = text.replace(word, " ")
    return text


def _is_familiar_file(word: str) -> bool:
    return bool(language_of(word) or _FAMILIAR_FILE.fullmatch(word))


def _is_project_code(index: Index, word: str) -> bool:
    """Whether the word is, like `Cart.total`, a member that the project defines or one of a class that it has."""
    owner, _, member = word.rpartition(".")
    return bool(index.named(member)) or any(hit.kind == "class" for hit in index.named(owner))


def _add_files(subject: Subject, door: Door, paths: Sequence[str]) -> list[Place]:
    """Sorts the paths into the subject's files and secrets. Gives the files that are small enough to show whole."""
    small = []
    for path in paths:
        try:
            excerpt = open_excerpt(door, path)
        except Closed:
            if not path.startswith("/"):
                subject.secrets.append(path)
            continue
        except Refusal as refusal:
            subject.unreadable[path] = f"{path} cannot be read as text. {_why_unreadable(door, path, refusal)}"
            continue
        subject.files.append(path)
        if is_small(excerpt):
            small.append(Place(path))
    return small


def _why_unreadable(door: Door, path: str, refusal: Refusal) -> str:
    with suppress(Refusal):
        if b"\0" in (door.read(path) or b""):
            return "It holds a NUL byte, as binary files and UTF-16 without a BOM do. Save it as plain UTF-8."
    return str(refusal)


def _obstacle(subject: Subject, named_files: int) -> str:
    if named_files > MAX_FILES:
        return f"The prompt names {named_files} files, and one change takes at most {MAX_FILES}. Ask for it in parts."
    return next((cause for path, cause in subject.unreadable.items() if _is_familiar_file(path)), "")


def _evident(places: list[Place], sure: list[Place], files: list[str]) -> list[Place]:
    """The places, and the surely named definitions if those are few. Nothing if that leaves a named file out."""
    covered = {place.path for place in places}
    sure = [place for place in sure if place.path not in covered]
    is_short = sum(place.end_line - place.start_line for place in sure) <= _FEW_LINES
    is_one_definition = len({(place.path, place.name) for place in sure}) == 1
    if is_short or is_one_definition:
        places = places + sure
    if {place.path for place in places}.issuperset(files):
        return places
    return []


def _named_definitions(
    index: Index, prompt: str, words: str, files: list[str], finished: bool
) -> tuple[list[Place], list[Place]]:
    """The definitions that the prompt surely names, and all that it may name."""
    best_match = set()
    if finished:
        best_match = {(hit.path, hit.name) for hit in index.search(prompt, 1, files or None)}
    sure: list[Hit] = []
    if files:
        sure = [hit for hit, _ in index.pointed_at(prompt)[:1]]
    likely: list[Hit] = []
    next_character = {found[0]: words[found.end() : found.end() + 1] for found in _NAME.finditer(words)}
    names = set(next_character)
    for name in islice(next_character, MAX_WORDS):
        hits = _namesakes(index, name, files, names)
        own_name = re.split(r"\W", name)[-1]
        exact = [hit for hit in hits if hit.name.endswith(own_name)]
        # A plain word may be there by chance, unless its file is named too or it is what the whole prompt is about.
        if files or _SPELT_AS_CODE.fullmatch(name) or next_character[name] in ("(", "`"):
            sure += exact
        else:
            sure += [hit for hit in exact if (hit.path, hit.name) in best_match]
        likely += hits[:_NAMESAKES_PER_WORD]
    return _places(sure), _places(sure + likely)


def _namesakes(index: Index, name: str, files: list[str], other_names: set[str]) -> list[Hit]:
    """The definitions of this name. Those outside tests are preferred, and then those whose owner is named too."""
    hits = [hit for hit in index.named(name) if not files or hit.path in files]
    hits = [hit for hit in hits if not is_test(hit.path)] or hits
    return [hit for hit in hits if other_names.intersection(hit.name.split(".")[:-1])] or hits


def _places(hits: list[Hit]) -> list[Place]:
    return list(dict.fromkeys(map(place_of, hits)))
