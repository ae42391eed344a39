"""Reading a command's output for the tests that fail, and for the places in the code that it points at."""

import re
from contextlib import suppress
from dataclasses import dataclass

from treadle.code.index import Index
from treadle.code.places import PathFinder, is_test, places
from treadle.errors import Refusal
from treadle.project.evidence.references import MAX_NAMES, NAME
from treadle.project.evidence.sources import Part, Sources
from treadle.shell.output import telling_lines

MAX_PLACES = 40
TELLING_LINES = 10

ASSERTION = re.compile(r"(?i)\bassert|\bexpect\(|^\s*>>>")
_HEADING = re.compile(r"(?m)^(?:_+ \S.{0,300} _+|={40,}|--- FAIL.*|---- .* ----|not ok .*|  ● .*)$")
_PATH = re.compile(r"[\w./-]+")

Frame = tuple[Part, int]
"""A part, and a line in it."""


@dataclass(frozen=True, slots=True)
class Failure:
    command: str
    output: str
    telling: str
    """The few lines of the output that say what went wrong."""
    command_paths: list[str]
    """The source files that the command names."""
    frames: list[Frame]
    """The places of the first failure, the innermost first. Later failures may have other causes."""
    tests: list[Frame]
    """The test code that it passes through, with the line at which each part fails."""


def read_failure(command: str, output: str, sources: Sources, index: Index) -> Failure:
    """A file that the command names and that fails at an assertion is added to the scripts of `sources`."""
    finder = PathFinder(sources.paths)
    command_paths = [path for word in _PATH.findall(command) for path in finder.find(word)]
    frames = _first_frames(output, finder, sources)
    for part, line in frames:
        if part.path in command_paths and ASSERTION.search(sources.lines(part.path)[line - 1]):
            sources.scripts.add(part.path)
    telling = "\n".join(telling_lines(output, TELLING_LINES))
    tests = [(part, line) for part, line in frames if sources.is_test(part)]
    if not tests:
        named = _test_named_in(telling, sources, index) or _tests_in(command_paths, sources)
        tests = [(part, part.end_line) for part in named]
    return Failure(command, output, telling, command_paths, frames, tests)


def _first_frames(output: str, finder: PathFinder, sources: Sources) -> list[Frame]:
    for section in _HEADING.split(output):
        frames = []
        for written, line in places(section)[:MAX_PLACES]:
            found = (sources.part_at(path, line) for path in finder.find(written))
            frames += [(part, line) for part in found if part]
        if frames:
            return frames
    return []


def _test_named_in(telling: str, sources: Sources, index: Index) -> list[Part]:
    """The first test that these lines name, as a list of one or none."""
    names = list(dict.fromkeys(NAME.findall(telling)))[:MAX_NAMES]
    with suppress(Refusal):
        for name in [name for name in names if "test" in name.lower()]:
            for hit in index.named(name):
                part = sources.part_at(hit.path, hit.start_line)
                if hit.kind == "function" and part and sources.is_test(part):
                    return [part]
    return []


def _tests_in(paths: list[str], sources: Sources) -> list[Part]:
    tests = []
    for path in filter(is_test, paths):
        tests += [part for part in sources.parts(path) if part.name]
    return tests
