"""Gathering the evidence for a failure or a change, at a bounded cost, and wording it for a model that uses tools.

Coverage comes from a trial that has been watched already, or else from one more run. That run has a *focus*: it takes
the failing tests, their neighbours for a few seconds, and other tests for fewer still. So a quick suite runs whole,
and a slow one never does.
"""

import asyncio
import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from treadle.changes.changeset import ChangeSet
from treadle.code.places import PathFinder, is_test
from treadle.counting import and_more
from treadle.events import ChangedFunction
from treadle.project.evidence.covering import changed_functions, tests_of
from treadle.project.evidence.failure import Failure, read_failure
from treadle.project.evidence.sources import Part, Sources
from treadle.project.evidence.suspects import Evidence, Inquiry
from treadle.project.project import Project
from treadle.shell.coverage import Coverage, Focus, Watch, can_follow

MAX_FOCUSED_TESTS = 5
MAX_FOCUSED_FILES = 20
MAX_SEARCHED_TEST_FILES = 2000
TOLD_SUSPECTS = 3
TOLD_FUNCTIONS = 3
TOLD_TESTS = 3
LIST_CHARACTERS = 220
"""Keeps the line of suspects under 100 tokens, although paths and names take more of those than prose does."""

_TEST_ID = re.compile(r"([\w./-]+)::(?:\w+::)*(\w+)")


async def investigate(
    project: Project, command: str, output: str, staged: ChangeSet, blamed: Collection[str] = (), prompt: str = ""
) -> Evidence:
    """The suspects for a failure of `command` with the `staged` edits, of which those to `blamed` files caused it."""
    sources = Sources(project.door, {edit.path: edit for edit in staged})
    failure = await asyncio.to_thread(read_failure, command, output, sources, project.index)
    focus = await asyncio.to_thread(_focus_on_failure, failure, sources)
    coverage = Coverage()
    if focus:
        changes = ChangeSet(tuple(edit for edit in staged if not edit.changes_nothing))
        coverage = await project.checks.coverage(changes, command, Watch(focus=focus))
    return await asyncio.to_thread(Inquiry(sources, project.index, prompt, blamed).weigh, failure, coverage)


async def find_covering_tests(project: Project, applied: ChangeSet) -> tuple[ChangedFunction, ...]:
    """Which tests of the project's check run the functions that a change has touched."""
    functions = await asyncio.to_thread(changed_functions, applied)
    focus = await asyncio.to_thread(_focus_on_change, functions, Sources(project.door, {}))
    if focus is None:
        return ()
    paths = tuple(dict.fromkeys(function.path for function in functions))
    coverage = await project.checks.coverage(ChangeSet(), project.checks.command, Watch(paths, focus))
    return tests_of(functions, coverage)


def describe_suspects(evidence: Evidence) -> str:
    """For example: "Most suspect: vat (tax.py:3-9), round_up (money.py:1-4)." Empty unless a test fails."""
    if not evidence.test or not evidence.suspects:
        return ""
    named = []
    for part in list(evidence.suspects)[:TOLD_SUSPECTS]:
        named.append(f"{part.name or 'top level'} ({part.path}:{part.start_line}-{part.end_line})")
    return f"Most suspect, the likeliest first: {', '.join(_as_many_as_fit(named))}."


def describe_covering(functions: Sequence[ChangedFunction]) -> str:
    """A line for each of the first few functions. Those that no test ran come first."""
    lines = []
    for function in sorted(functions, key=lambda function: bool(function.tests))[:TOLD_FUNCTIONS]:
        if not function.tests:
            lines.append(f"No test runs {function.name}, so the check says nothing about it.")
            continue
        named = _as_many_as_fit(function.tests[:TOLD_TESTS])
        tests = ", ".join(named)
        if len(function.tests) > len(named):
            tests += f" {and_more(len(function.tests) - len(named))}"
        lines.append(f"Tests that run {function.name}: {tests}.")
    return "\n".join(lines)


def _as_many_as_fit(names: Sequence[str]) -> list[str]:
    fitting = [names[0][:LIST_CHARACTERS]]
    for name in names[1:]:
        if len(", ".join([*fitting, name])) > LIST_CHARACTERS:
            break
        fitting.append(name)
    return fitting


def _focus_on_failure(failure: Failure, sources: Sources) -> Focus | None:
    """The tests that the output names. None if they are not of a runner that a probe can follow."""
    named = [(part.path, part.own_name) for part, _ in failure.tests]
    finder = PathFinder(sources.paths)
    for written, name in _TEST_ID.findall(failure.output):
        named += [(path, name) for path in finder.find(written)]
    named = list(dict.fromkeys(named))[:MAX_FOCUSED_TESTS]
    paths = tuple(dict.fromkeys(path for path, _ in named if is_test(path)))
    if not any(can_follow(path, "".join(sources.lines(path))) for path in paths):
        return None
    return Focus(paths, tuple(name for _, name in named))


def _focus_on_change(functions: Sequence[Part], sources: Sources) -> Focus | None:
    """The files of tests that name these functions, and then those that name their modules."""
    if not functions:
        return None
    names = {function.own_name for function in functions}
    modules = {PurePosixPath(function.path).stem for function in functions}
    naming_function, naming_module = [], []
    is_followed = False
    for path in [path for path in sources.paths if is_test(path)][:MAX_SEARCHED_TEST_FILES]:
        text = "".join(sources.lines(path))
        is_followed |= can_follow(path, text)
        if any(name in text for name in names):
            naming_function.append(path)
        elif any(module in text for module in modules):
            naming_module.append(path)
    if not is_followed:
        return None
    return Focus(tuple([*naming_function, *naming_module][:MAX_FOCUSED_FILES]))
