"""Writes down which lines each test of pytest or unittest runs. It needs Python 3.8, and only the standard library.

As a watched file is imported, a *mark* is put at the start of each branch of its functions: `7 in seen or note(7)`.
After a test's first time there it makes no call, so even a recursion overflows where it would have. Line numbers stay
as they are, other code runs at full speed, and a debugger or coverage.py keeps the interpreter's one tracing hook.

A test's marks are written when it ends. A process that a test starts may be killed at any time, so it writes at once.
"""

from __future__ import annotations

import ast
import atexit
import builtins
import json
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from os import close, getpid, write
from os import open as open_descriptor
from os.path import abspath
from time import monotonic
from types import CodeType, FrameType, ModuleType
from typing import Any

_SEEN = "__treadle_seen__"
_NOTE = "__treadle_note__"
_TEST_VARIABLE = "TREADLE_PROBE_TEST"
_DESCRIBERS = ("_pytest._io.saferepr", "_pytest._io.pprint", "reprlib", "unittest.util")

# Tests may replace any function or variable, so what is needed later is taken now.
_encode = json.JSONEncoder().encode
_ROOT = os.environ["TREADLE_PROBE_ROOT"] + "/"
_REPORT = os.environ["TREADLE_PROBE_REPORT"]
_WATCH = json.loads(os.environ["TREADLE_PROBE_WATCH"])


def start() -> None:
    # Marked code finds these without an import, which a test of what a package imports would notice.
    setattr(builtins, _SEEN, seen)
    setattr(builtins, _NOTE, note)
    get_code = SourceFileLoader.get_code

    def get_marked_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        return _marked_code(loader) or get_code(loader, name)

    SourceFileLoader.get_code = get_marked_code  # type: ignore[method-assign,assignment]
    sys.meta_path.insert(0, _RunnerFinder())
    atexit.register(_report_unwatched)
    # A script is compiled by no loader, and may be killed before it can say so at its exit.
    script = _watched_path(sys.argv[0])
    if script.endswith(".py"):
        _report({"unwatched": script})


# Writing down


def _report(record: dict[str, Any]) -> None:
    with suppress(OSError):
        descriptor = open_descriptor(_REPORT, os.O_WRONLY | os.O_APPEND)
        write(descriptor, _encode(record).encode() + b"\n")
        close(descriptor)


seen: set[int] = set()
"""The marks that the running test has come by."""


class _Marks:
    """Each mark is a number, which `places` turns into a path and a line."""

    def __init__(self) -> None:
        self.places: list[tuple[str, int]] = []
        self.test = os.environ.get(_TEST_VARIABLE, "")
        self.testing_process = 0
        """The process in which a test is running, if one is."""
        self.failed = False

    def begin_test(self, name: str) -> None:
        seen.clear()
        self.test = name
        self.testing_process = getpid()
        self.failed = False
        os.environ[_TEST_VARIABLE] = name.replace("\0", "")

    def end_test(self, title: str, path: str, line: int) -> None:
        test = {"test": self.test, "title": title, "path": path, "line": line, "failed": self.failed}
        _report({**test, "lines": self.lines_of(list(seen))})
        seen.clear()
        self.test = ""
        self.testing_process = 0
        os.environ.pop(_TEST_VARIABLE, None)

    def lines_of(self, passed: Iterable[int]) -> dict[str, list[int]]:
        lines: dict[str, list[int]] = {}
        for mark in passed:
            path, line = self.places[mark]
            lines.setdefault(path, []).append(line)
        return lines


marks = _Marks()
_marked_paths: set[str] = set()


def note(mark: int) -> None:
    if _is_describing_a_failure(sys._getframe(1)):
        return
    seen.add(mark)
    if marks.testing_process != getpid():
        _report({"test": marks.test, "lines": marks.lines_of([mark])})


def _is_describing_a_failure(frame: FrameType | None) -> bool:
    """A runner prints the values of a failing test. The code that it calls for that has no part in the failure."""
    while frame and _SEEN in frame.f_globals:
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__") in _DESCRIBERS


def _report_unwatched() -> None:
    """The watched files that ran without marks, since another loader compiled them."""
    # A module's own __dict__ is read, since asking a lazy module for an attribute would load it.
    modules = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
    files = [vars(module).get("__file__") for module in modules]
    for file in files:
        path = _watched_path(file) if isinstance(file, str) else ""
        if path and path not in _marked_paths:
            _report({"unwatched": path})


# Marking the code


def _own_path(file: str) -> str:
    """The path within the workspace. Empty for any other file, and for an installed package's."""
    with suppress(OSError):
        file = abspath(file)  # noqa: PTH100
    if not file.startswith(_ROOT) or "/site-packages/" in file:
        return ""
    return file[len(_ROOT) :]


def _watched_path(file: str) -> str:
    path = _own_path(file)
    if _WATCH["paths"] is None or path in _WATCH["paths"]:
        return path
    return ""


def _marked_code(loader: SourceFileLoader) -> CodeType | None:
    """None for a file that is to be loaded as usual."""
    path = _watched_path(loader.path)
    if not path or type(loader) is not SourceFileLoader:
        return None
    source = loader.get_data(loader.path)
    # Numba compiles a function from its bytecode, and would refuse the marks.
    if b"numba" in source:
        return None
    try:
        tree = ast.parse(source, loader.path)
        _mark_within(tree, path, in_function=False)
        _bind_marks(tree)
        code = compile(tree, loader.path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        return None
    _marked_paths.add(path)
    return code


def _mark_within(node: ast.AST, path: str, in_function: bool) -> bool:
    """Mark the blocks of statements that `node` holds. Gives whether it holds any."""
    is_function = isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
    in_function = is_function or (in_function and not isinstance(node, ast.ClassDef))
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    for clause in clauses:
        _mark_within(clause, path, in_function)
    blocks = [getattr(node, name) for name in ("body", "orelse", "finalbody") if hasattr(node, name)]
    for block in blocks:
        _mark_block(block, path, in_function)
    return bool(clauses or blocks)


def _mark_block(block: list[ast.stmt], path: str, in_function: bool) -> None:
    """A branch starts with the block, and after each statement that holds others, since those may leave it."""
    marked = []
    starts_branch = True
    for statement in block:
        if starts_branch and in_function and not _is_docstring(statement):
            marked.append(_mark_before(statement, path))
            starts_branch = False
        marked.append(statement)
        starts_branch |= _mark_within(statement, path, in_function)
    if in_function and len(block) == 1 and _is_docstring(block[0]):
        marked.append(_mark_before(block[0], path))
    block[:] = marked


def _mark_before(statement: ast.stmt, path: str) -> ast.stmt:
    number = len(marks.places)
    marks.places.append((path, statement.lineno))
    is_seen = ast.Compare(ast.Constant(number), [ast.In()], [ast.Name(_SEEN, ast.Load())])
    noting = ast.Call(ast.Name(_NOTE, ast.Load()), [ast.Constant(number)], [])
    mark = ast.Expr(ast.BoolOp(ast.Or(), [is_seen, noting]))
    return ast.fix_missing_locations(ast.copy_location(mark, statement))


def _bind_marks(tree: ast.Module) -> None:
    """Make `seen` a global of the module, after the docstring and the imports from __future__, which come first."""
    for position, statement in enumerate(tree.body):
        is_future = isinstance(statement, ast.ImportFrom) and statement.module == "__future__"
        if not is_future and not _is_docstring(statement):
            taking = ast.Assign([ast.Name(_SEEN, ast.Store())], ast.Name(_SEEN, ast.Load()))
            tree.body.insert(position, ast.fix_missing_locations(ast.copy_location(taking, statement)))
            return


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


# Following the test runners


class _Sample:
    """Which tests a run with a focus takes: those that it names, and the others for as long as they have time."""

    def __init__(self) -> None:
        self._focus = _WATCH["focus"]
        self._spent = {"named": 0.0, "neighbours": 0.0, "others": 0.0}
        self._running = "named"
        self._since = monotonic()

    def takes(self, title: str, path: str) -> bool:
        """To be asked before each test. The time since the last one counts against that one's group."""
        if self._focus is None:
            return True
        now = monotonic()
        self._spent[self._running] += now - self._since
        self._since = now
        self._running = "others"
        if path in self._focus["paths"]:
            self._running = "named" if title in self._focus["names"] else "neighbours"
        if self._running == "named" or self._spent[self._running] < self._focus[f"{self._running}_seconds"]:
            return True
        _report({"passed_over": True})
        return False


_sample = _Sample()


class _PytestPlugin:
    def __init__(self) -> None:
        self._item: Any = None

    def pytest_runtest_protocol(self, item: Any) -> bool | None:
        """True tells pytest that the test is dealt with, so it is passed over."""
        if _sample.takes(_title(item), _own_path(str(item.fspath))):
            return None
        return True

    def pytest_runtest_setup(self, item: Any) -> None:
        # A test may run a test runner itself, whose tests are then a part of it.
        if not marks.test:
            self._item = item
            marks.begin_test(item.nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._item is None:
            return
        marks.failed |= report.failed
        if report.when == "teardown":
            line = self._item.location[1] or 0
            marks.end_test(_title(self._item), _own_path(str(self._item.fspath)), line + 1)
            self._item = None


def _title(item: Any) -> str:
    """A test's name without its parameters."""
    return str(item.name).partition("[")[0]


def _follow_pytest(module: Any) -> None:
    get_config = module.get_config

    def get_config_with_plugin(*arguments: Any, **options: Any) -> Any:
        config = get_config(*arguments, **options)
        config.pluginmanager.register(_PytestPlugin())
        return config

    module.get_config = get_config_with_plugin


def _follow_unittest(module: Any) -> None:
    run = module.TestCase.run

    def run_watched(case: Any, result: Any = None) -> Any:
        if marks.test or not hasattr(result, "failures"):
            return run(case, result)
        name = case._testMethodName
        code = getattr(getattr(case, name, None), "__code__", None)
        path = _own_path(getattr(sys.modules.get(type(case).__module__), "__file__", None) or "/")
        if not _sample.takes(name, path):
            return result
        faults = len(result.failures) + len(result.errors)
        marks.begin_test(case.id())
        try:
            return run(case, result)
        finally:
            marks.failed = len(result.failures) + len(result.errors) > faults
            marks.end_test(name, path, getattr(code, "co_firstlineno", 0))

    module.TestCase.run = run_watched


_RUNNERS = {"_pytest.config": _follow_pytest, "unittest.case": _follow_unittest}


class _RunnerFinder:
    """Waits for a test runner to be imported, and then has it report its tests."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _RUNNERS:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None:
            return None
        loader: Any = spec.loader
        exec_module = loader.exec_module

        def exec_and_follow(module: ModuleType) -> None:
            exec_module(module)
            with suppress(AttributeError):
                _RUNNERS[name](module)

        loader.exec_module = exec_and_follow
        return spec
