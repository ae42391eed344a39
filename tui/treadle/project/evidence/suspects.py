"""Which definitions may be at fault for a failure: those that it points at, that its test uses, or that are new."""

import heapq
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from treadle.changes.edit import FileEdit
from treadle.code.definition import Definition
from treadle.code.definitions import imports, parts
from treadle.code.index import Index
from treadle.code.languages import language_of
from treadle.code.places import PathFinder, is_test, is_test_module, places
from treadle.errors import Refusal, TreadleError
from treadle.shell.git import Git
from treadle.shell.output import telling_lines
from treadle.tools.door import Door
from treadle.workspace.text import split_lines

MAX_SUSPECTS = 6
MAX_PLACES = 40
MAX_NAMES = 60
MAX_FOLLOWED = 8
CALL_DEPTH = 3
NEWEST_FILES = 12

# What each kind of evidence counts for.
POINTED_AT = 3
USED_BY_TEST = 2
SHARES_WORDS = 1.5
JUST_CHANGED = 5

ASSERTION = re.compile(r"(?i)\bassert|\bexpect\(|^\s*>>>")
_NAME = re.compile(r"[^\W\d][\w$]*[?!]?")
_DECLARATIONS = (".d.ts", ".d.mts", ".d.cts", ".pyi")
_CONSTRUCTORS = ("__init__", "constructor", "initialize", "new", "__construct")


@dataclass(frozen=True, slots=True)
class Suspect:
    path: str
    name: str
    kind: str
    start_line: int
    end_line: int


@dataclass
class Evidence:
    suspects: list[tuple[Suspect, float]] = field(default_factory=list)
    """The likeliest first."""
    test: tuple[Suspect, int] | None = None
    """The first test that fails, and the line at which it does."""
    lines: dict[Suspect, int] = field(default_factory=dict)
    """Where the failure points into a suspect."""


class Inquiry:
    """Reads the workspace as it would be with the `staged` edits. Tests are read as evidence, and never suspected.

    `blamed` names those of the staged files whose edits caused the failure, as against those that mend a part of it.
    """

    def __init__(self, door: Door, index: Index, staged: Mapping[str, FileEdit], blamed: Collection[str] = ()) -> None:
        self.door, self.index, self.staged, self.blamed = door, index, staged, blamed
        self._files: dict[str, tuple[list[str], list[Definition]]] = {}
        self._scripts: set[str] = set()
        """Files that are tests although their names do not say so."""

    def lines(self, path: str) -> list[str]:
        return self._file(path)[0]

    def evidence(self, command: str, output: str, prompt: str) -> Evidence:
        sources = [path for path in {*self.door.workspace.files(), *self.staged} if language_of(path)]
        finder, found, weights = PathFinder(sorted(sources)), Evidence(), dict[Suspect, float]()

        def add(weighed: Mapping[Suspect, float]) -> None:
            weights.update({suspect: weights.get(suspect, 0) + weight for suspect, weight in weighed.items()})

        run = [path for word in re.findall(r"[\w./-]+", command) for path in finder.find(word)]
        frames = list(self._frames(output, finder))
        self._scripts = {
            each.path for each, line in frames if each.path in run and ASSERTION.search(self.lines(each.path)[line - 1])
        }
        found.lines = {suspect: line for suspect, line in reversed(frames) if not self._is_test(suspect)}
        add({suspect: POINTED_AT / (1 + rank / 2) for rank, suspect in enumerate(reversed(found.lines))})
        told = "\n".join(telling_lines(output, 10))
        tests = [(each, line) for each, line in frames if self._is_test(each)]
        tests = tests or [(each, each.end_line) for each in self._named_tests(told, run)]
        found.test = next((pair for pair in tests if pair[0].kind == "function"), next(iter(tests), None))
        with suppress(Refusal):
            words = f"{found.test[0].name}\n{self._text(found.test[0])}" if found.test else ""
            hits = self.index.search(f"{words}\n{told}\n{prompt.replace(command, '')}", 40)
            alike = (self._at(hit.path, hit.start_line, hit.name) for hit in hits if hit.kind in ("function", "value"))
            ours = (each for each in alike if each and not self._is_test(each))
            add({each: SHARES_WORDS / (1 + rank / 2) for rank, each in enumerate(islice(ours, MAX_SUSPECTS))})
            add(self._used_by(dict(tests[:3]) or dict(frames[:1])))
        new = self._changed_since("HEAD", sources)
        # If the failing test is committed and the code is too, the last commit is the likeliest to have broken it.
        if not new and found.test and self._is_committed(found.test[0].path):
            new = self._changed_since("HEAD~1", sources)
        add({each: JUST_CHANGED * (1 if each in weights else 0.6) / len(new) ** 0.5 for each in new})
        if not weights:
            # A program may fail without a word about where. Then the files that the command names are all there is.
            whole = (_suspect(path, part) for path in run for part in self._file(path)[1])
            add({each: 1 / (1 + (each.kind != "function")) for each in whole if not self._is_test(each)})
        running = (pair for pair in weights.items() if not pair[0].path.endswith(_DECLARATIONS))
        found.suspects = heapq.nlargest(MAX_SUSPECTS, running, key=lambda pair: pair[1])
        return found

    def _file(self, path: str) -> tuple[list[str], list[Definition]]:
        if path not in self._files:
            text = ""
            with suppress(Refusal):
                edit = self.staged.get(path)
                text = edit.new_text if edit else self.door.workspace.decode(path, self.door.read(path) or b"")
            self._files[path] = split_lines(text), parts(path, text)
        return self._files[path]

    def _text(self, suspect: Suspect) -> str:
        return "".join(self.lines(suspect.path)[suspect.start_line - 1 : suspect.end_line])

    def _is_test(self, each: Suspect) -> bool:
        return is_test(each.path) or is_test_module(each.path, each.name) or each.path in self._scripts

    def _at(self, path: str, line: int, name: str = "") -> Suspect | None:
        """The index knows the lines of a file as it is on disk, so in a staged one its hits go by `name`."""
        by_name = name and path in self.staged
        found = (
            part
            for part in self._file(path)[1]
            if (part.name == name if by_name else part.start_line <= line <= part.end_line)
        )
        return next((_suspect(path, part) for part in found), None)

    def _frames(self, output: str, finder: PathFinder) -> Iterator[tuple[Suspect, int]]:
        """The places of the first failure, the innermost first. Later failures may have other causes."""
        sections = re.split(r"(?m)^(?:_+ \S.{0,300} _+|={40,}|--- FAIL.*|---- .* ----|not ok .*|  ● .*)$", output)
        for section in sections:
            lines = [(path, line) for written, line in places(section)[:MAX_PLACES] for path in finder.find(written)]
            if frames := [(each, line) for path, line in lines if (each := self._at(path, line))]:
                yield from frames
                return

    def _named_tests(self, told: str, run: list[str]) -> list[Suspect]:
        """Where a failure gives no line: the tests that it names, or else those that the command does."""
        with suppress(Refusal):
            for name in list(dict.fromkeys(_NAME.findall(told)))[:MAX_NAMES]:
                hits = (hit for hit in self.index.named(name) if hit.kind == "function" and "test" in name.lower())
                if found := [
                    each for hit in hits if (each := self._at(hit.path, hit.start_line)) and self._is_test(each)
                ]:
                    return found[:1]
        return [_suspect(path, part) for path in run if is_test(path) for part in self._file(path)[1] if part.name]

    def _used_by(self, tests: dict[Suspect, int]) -> dict[Suspect, float]:
        """Follows names outward from the tests. Each step counts for less, as does a name that several things have."""
        weights: dict[Suspect, float] = {}
        level = dict.fromkeys(tests, float(USED_BY_TEST))
        for _ in range(CALL_DEPTH + 1):
            reached: dict[Suspect, float] = {}
            for user, weight in heapq.nlargest(MAX_FOLLOWED, level.items(), key=lambda pair: pair[1]):
                failing = self.lines(user.path)[tests[user] - 1] if user in tests else ""
                step = weight if self._is_test(user) else weight * 0.7
                for name, found in self._references(user):
                    share = step * (1.3 if name in _NAME.findall(failing) else 1) / len(found) ** 0.5
                    for each in (each for each in found if each not in weights and each not in tests):
                        # What merely sets things up is seldom at fault.
                        plain = each.kind != "function" or each.name.rpartition(".")[2] in _CONSTRUCTORS
                        reached[each] = max(reached.get(each, 0), share * (0.5 if plain else 1))
            weights |= reached
            level = reached
        return {each: weight for each, weight in weights.items() if not self._is_test(each)}

    def _references(self, user: Suspect) -> Iterator[tuple[str, list[Suspect]]]:
        """What each name in a definition may stand for: things in its own file, else in those that it imports."""
        lines, folder = self.lines(user.path), user.path.rpartition("/")[0]
        spans = imports(user.path, "".join(lines))
        importing = [line for first, last in spans for line in lines[first - 1 : last]]
        imported = set(re.findall(r"\w+", "".join([*importing, *(line for line in lines if "import " in line)])))

        def nearness(path: str) -> tuple[bool, int, bool]:
            return path == user.path, len(imported & set(re.findall(r"\w+", path))), path.rpartition("/")[0] == folder

        code = re.sub(r'(?s:""".*?"""|/\*.*?\*/)|(?m:(^|\s)(#|//) .*)', "", self._text(user))
        uses = Counter(re.findall(r"([^\W\d][\w$]*[?!]?)(\(?)", code))
        called = {name for name, bracket in uses if bracket}
        for name in list(dict.fromkeys(name for name, _ in uses))[:MAX_NAMES]:
            hits = [
                hit
                for hit in self.index.named(name)
                if language_of(hit.path) and hit.name.rpartition(".")[2] == name
                if (hit.path == user.path or not is_test(hit.path))
                and (name in called or name in imported or hit.path == user.path or user.path.endswith(".rb"))
            ]
            nearest = max((nearness(hit.path) for hit in hits), default=None)
            found = []
            for hit in [hit for hit in hits if nearness(hit.path) == nearest][:MAX_FOLLOWED]:
                made = {f"{hit.name}.{own}" for own in (*_CONSTRUCTORS, name)} if hit.kind == "class" else set()
                found += [_suspect(hit.path, part) for part in self._file(hit.path)[1] if part.name in made]
                found += filter(None, [None if made else self._at(hit.path, hit.start_line, hit.name)])
            if found := [each for each in found if each != user]:
                yield name, found

    def _changed_since(self, commit: str, sources: list[str]) -> list[Suspect]:
        """The parts of the newest files that this commit does not have, other than tests."""
        workspace, modified, changed = self.door.workspace, {}, list[Suspect]()
        for path in sources:
            with suppress(OSError):
                modified[path] = (workspace.root / path).stat().st_mtime
        newest = heapq.nlargest(NEWEST_FILES, modified, key=modified.__getitem__)
        for path in self.blamed or [path for path in newest if path not in self.staged]:
            with suppress(Refusal):
                edit = self.staged.get(path)
                data = (edit.old or b"") if edit else self._committed(commit, path)
                if data is not None and (edit or data != workspace.read(path)):
                    before = " ".join(workspace.decode(path, data).split())
                    ours = (_suspect(path, part) for part in self._file(path)[1])
                    changed += (each for each in ours if " ".join(self._text(each).split()) not in before)
        return [each for each in changed if not self._is_test(each)]

    def _is_committed(self, path: str) -> bool:
        return (data := self._committed("HEAD", path)) is not None and data == self.door.workspace.read(path)

    def _committed(self, commit: str, path: str) -> bytes | None:
        # Unlike `git diff`, reading a blob runs no filter or monitor that the repository's settings name.
        with suppress(TreadleError):
            return Git(self.door.workspace.root).read(f"{commit}:./{path}")
        return None


def _suspect(path: str, part: Definition) -> Suspect:
    return Suspect(path, part.name, part.kind, part.start_line, part.end_line)
