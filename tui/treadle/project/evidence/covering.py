"""The functions that a change touches, and the tests that ran each."""

from collections.abc import Sequence
from contextlib import suppress

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.code.definitions import parts
from treadle.code.languages import language_of
from treadle.code.places import is_test
from treadle.errors import Refusal
from treadle.events import ChangedFunction
from treadle.project.evidence.sources import Part
from treadle.shell.coverage import Coverage, Watch
from treadle.workspace.text import split_lines


def changed_functions(changes: ChangeSet) -> list[Part]:
    """The functions that are new or differ, with the lines that they have after the change. Tests are left out."""
    changed = []
    for edit in changes:
        has_code = language_of(edit.path) and not (edit.deleted or edit.binary or edit.link)
        if has_code and not is_test(edit.path):
            with suppress(Refusal):
                changed += _changed_in(edit)
    return changed


def watch_for(functions: Sequence[Part]) -> Watch | None:
    """What a trial has to watch to tell which tests run these."""
    if not functions:
        return None
    return Watch(tuple(dict.fromkeys(function.path for function in functions)))


def tests_of(functions: Sequence[Part], coverage: Coverage) -> tuple[ChangedFunction, ...]:
    """Each function with the tests that ran it. One is given with no tests only where that is certain."""
    followed = {language_of(test.path) for test in coverage.tests}
    known = []
    for function in functions:
        tests = tuple(test.name for test in coverage.tests if function.is_among(test.lines))
        was_watched = language_of(function.path) in followed and function.path not in coverage.unwatched
        surely_untested = coverage.is_whole and was_watched and not function.is_among(coverage.outside_tests)
        if tests or surely_untested:
            known.append(ChangedFunction(function.path, function.name, tests))
    return tuple(known)


def _changed_in(edit: FileEdit) -> list[Part]:
    before = {(function.name, text) for function, text in _functions(edit.path, edit.old_text).items()}
    after = _functions(edit.path, edit.new_text)
    return [function for function, text in after.items() if (function.name, text) not in before]


def _functions(path: str, text: str) -> dict[Part, str]:
    """Each function of a file, with its text."""
    lines = split_lines(text)
    functions = {}
    for each in parts(path, text):
        if each.kind == "function":
            function = Part(path, each.name, each.kind, each.start_line, each.end_line)
            functions[function] = "".join(lines[each.start_line - 1 : each.end_line])
    return functions
