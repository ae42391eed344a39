"""What each test ran in a trial, for pytest, unittest and Node's test runner.

Nothing is installed. The trial's shell writes the programs of `probes/` to its own temporary folder, and names them in
variables that Python and Node read as they start. The probes append JSON lines to a file of treadle's, which they
reach through a descriptor that the shell holds open.
"""

import re
import shlex
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import IO

import msgspec

from treadle.shell.bash import Confine, Launch

MAX_REPORT_BYTES = 50_000_000

_PROBES = {"sitecustomize.py": "startup.py", "treadle_probe.py": "python_probe.py", "probe.cjs": "node_probe.cjs"}
"""Each file's name in the trial, and its name in `probes/`."""
_FOLLOWED = {(".py",): "", (".js", ".mjs", ".cjs"): "node:test"}
"""The files of tests that a probe follows: their suffixes, and a text that they hold."""
_SETS_PYTHONPATH = re.compile(r"(?<![\w'\"-])PYTHONPATH=")


@dataclass(frozen=True, slots=True)
class Focus:
    """Which tests to run where there is no time for all. A probe passes over the rest."""

    paths: tuple[str, ...]
    """The files of the tests that matter."""
    names: tuple[str, ...] = ()
    """The tests in them that run in any case."""
    neighbours_seconds: float = 5
    """How long the other tests in those files may take together. Node's runner takes or leaves whole files."""
    others_seconds: float = 2
    """How long the tests in all other files may take together."""


@dataclass(frozen=True, slots=True)
class Watch:
    """What a trial is to write down."""

    paths: tuple[str, ...] | None = None
    """The source files to watch. None watches all."""
    focus: Focus | None = None


@dataclass(slots=True)
class CoveredTest:
    """One test, and what it ran. The test with no name stands for all that ran outside any test."""

    name: str
    title: str = ""
    """The part of the name that a runner is sure to print for a failure, such as `test_rate`."""
    path: str = ""
    line: int = 0
    failed: bool = False
    lines: dict[str, set[int]] = field(default_factory=dict)
    """By path. Of each branch that ran inside a function, at least the first line is here."""


@dataclass(frozen=True, slots=True)
class Coverage:
    tests: tuple[CoveredTest, ...] = ()
    outside_tests: Mapping[str, set[int]] = field(default_factory=dict)
    """What ran while no test did, as when a module was imported."""
    unwatched: frozenset[str] = frozenset()
    """Files that ran in a way that a probe cannot follow."""
    is_whole: bool = False
    """Whether all the command's tests are known to have run to their end."""


class _Record(msgspec.Struct):
    test: str = ""
    title: str = ""
    path: str = ""
    line: int = 0
    failed: bool = False
    lines: dict[str, list[int]] = {}
    unwatched: str = ""
    passed_over: bool = False


def can_follow(path: str, text: str) -> bool:
    """Whether a file of tests is for a runner that a probe follows."""
    return any(path.endswith(suffixes) and sign in text for suffixes, sign in _FOLLOWED.items())


def probe_script(watch: Watch, descriptor: int) -> str:
    """Shell commands after which every Python and Node reports to the file that is open as `descriptor`."""
    steps = ["TREADLE_PROBE=$(mktemp -d)"]
    for name, source in _PROBES.items():
        text = files("treadle.shell.probes").joinpath(source).read_text(encoding="utf-8")
        steps.append(f'printf %s {shlex.quote(text)} >"$TREADLE_PROBE/{name}"')
    steps += [
        f"export TREADLE_PROBE_WATCH={shlex.quote(msgspec.json.encode(watch).decode())}",
        f'export TREADLE_PROBE_ROOT="$(pwd -P)" TREADLE_PROBE_REPORT=/proc/$$/fd/{descriptor}',
        'export PYTHONPATH="$TREADLE_PROBE${PYTHONPATH:+:$PYTHONPATH}"',
        'export NODE_OPTIONS="--require $TREADLE_PROBE/probe.cjs $NODE_OPTIONS"',
    ]
    return " && ".join(steps)


def keeping_probes(command: str) -> str:
    """The command, changed so that a `PYTHONPATH=src` in it does not shut the probe out."""
    return _SETS_PYTHONPATH.sub("PYTHONPATH=$TREADLE_PROBE:", command)


def inheriting(confine: Confine, descriptor: int) -> Confine:
    """Like `confine`, but the command inherits one more descriptor."""

    @asynccontextmanager
    async def launching(folder: Path) -> AsyncIterator[Launch]:
        async with confine(folder) as launch:
            yield replace(launch, descriptors=(*launch.descriptors, descriptor))

    return launching


def read_report(report: IO[bytes], passed: bool) -> Coverage:
    """What the probes wrote during a command, which `passed` or not. A test's processes have a record each."""
    report.seek(0)
    data = report.read(MAX_REPORT_BYTES + 1)
    if len(data) > MAX_REPORT_BYTES:
        return Coverage()
    runs: dict[str, CoveredTest] = {"": CoveredTest("")}
    unwatched = set()
    is_whole = passed
    for row in data.splitlines():
        with suppress(ValueError, msgspec.DecodeError):
            record = msgspec.json.decode(row, type=_Record)
            unwatched.add(record.unwatched)
            run = runs.setdefault(record.test, CoveredTest(record.test))
            is_whole &= not record.passed_over
            run.title = record.title or run.title
            run.path = record.path or run.path
            run.line = record.line or run.line
            run.failed |= record.failed
            for path, lines in record.lines.items():
                run.lines.setdefault(path, set()).update(lines)
    outside_tests = runs.pop("").lines
    return Coverage(tuple(runs.values()), outside_tests, frozenset(unwatched - {""}), is_whole)
