"""Asks jedi what the names at some places in Python files mean. This module is run as a program.

jedi swaps `sys.path` while it works, holds the interpreter's lock and keeps much in memory, so it gets a process of its
own. It reads the project's files and never imports them. It uses this interpreter and not the project's, it ignores
the project's `.jedi` settings, and its cache goes into a temporary folder.
"""

import ast
import gc
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import msgspec

from treadle.errors import Refusal

MAX_SECONDS = 120

Position = tuple[int, int]
"""A line from 1, and a column from 0."""


class Meaning(msgspec.Struct, frozen=True):
    path: str
    """Relative to the project, and empty for what is outside it."""
    name: str
    owner: str = ""
    """The class that it is a member of."""
    is_top_level: bool = False


class Class(msgspec.Struct, frozen=True):
    path: str
    name: str
    members: tuple[str, ...]


class Question(msgspec.Struct):
    path: str
    text: str
    positions: list[Position]


class Answer(msgspec.Struct):
    meanings: list[list[Meaning]]
    """For each position. An empty list says that jedi does not know."""
    lineages: list[list[Class]]
    """Each class of the file, followed by all that it inherits from."""


class _Job(msgspec.Struct):
    root: str
    import_roots: list[str]
    questions: list[Question]
    with_lineages: bool


def look_up(root: Path, import_roots: list[str], questions: list[Question], with_lineages: bool) -> list[Answer]:
    job = msgspec.json.encode(_Job(str(root), import_roots, questions, with_lineages))
    with tempfile.TemporaryDirectory() as folder:
        # -P and the folder keep the project off the import path.
        command = [sys.executable, "-Pm", __name__]
        try:
            done = subprocess.run(command, input=job, capture_output=True, cwd=folder, timeout=MAX_SECONDS)
        except subprocess.TimeoutExpired:
            raise Refusal(f"Finding the uses took over {MAX_SECONDS} seconds. Edit the files one by one.") from None
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Refusal(f"The uses could not be found: {complaint}. Edit the files one by one.")
    return msgspec.json.decode(done.stdout, type=list[Answer])


class _Resolver:
    def __init__(self, job: _Job) -> None:
        import jedi  # type: ignore[import-untyped]

        jedi.settings.cache_directory = str(Path.cwd())
        jedi.settings.auto_import_modules = []
        self._jedi = jedi
        self._job = job
        self._root = Path(job.root)
        self._texts = {question.path: question.text for question in job.questions}
        search_path = [str(self._root / each) for each in job.import_roots]
        self._project = jedi.Project(self._root, sys_path=search_path, load_unsafe_extensions=False)
        self._scripts: dict[str, Any] = {}
        self._classes: dict[str, list[ast.ClassDef]] = {}
        # Once jedi has parsed a text, it takes that for the file's, even where the disk holds an older one.
        for question in job.questions:
            self._script(question.path)

    def answer(self, question: Question) -> Answer:
        meanings = [self._meanings(question.path, position) for position in question.positions]
        lineages = []
        if self._job.with_lineages:
            lineages = [self._lineage(question.path, each, set()) for each in self._classes_in(question.path)]
        return Answer(meanings, lineages)

    def _text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = (self._root / path).read_text("utf-8-sig", errors="replace")
        return self._texts[path]

    def _script(self, path: str) -> Any:
        if path not in self._scripts:
            environment = self._jedi.InterpreterEnvironment()
            self._scripts[path] = self._jedi.Script(
                self._text(path), path=self._root / path, project=self._project, environment=environment
            )
        return self._scripts[path]

    def _found(self, path: str, position: Position) -> list[Any]:
        script = self._script(path)
        try:
            return list(script.goto(*position, follow_imports=True))
        except Exception:
            # jedi fails on some valid code. Then the name's meaning is not known.
            return []

    def _meanings(self, path: str, position: Position) -> list[Meaning]:
        return [self._meaning(each) for each in self._found(path, position)]

    def _meaning(self, found: Any) -> Meaning:
        path = self._path_of(found)
        if not path or found.type in ("module", "namespace", "param"):
            return Meaning(path, found.name)
        parent = found.parent()
        is_attribute = found.get_line_code()[: found.column].endswith(".")
        while is_attribute and parent.type == "function":
            parent = parent.parent()
        if parent.type == "class":
            return Meaning(path, found.name, owner=parent.name)
        return Meaning(path, found.name, is_top_level=parent.type == "module" and not is_attribute)

    def _path_of(self, found: Any) -> str:
        path = found.module_path
        if path is None or not path.is_relative_to(self._root) or "site-packages" in path.parts:
            return ""
        return str(path.relative_to(self._root).as_posix())

    def _classes_in(self, path: str) -> list[ast.ClassDef]:
        if path not in self._classes:
            try:
                nodes = list(ast.walk(ast.parse(self._text(path))))
            except SyntaxError as error:
                sys.exit(f"{path} has a syntax error at line {error.lineno}")
            self._classes[path] = [node for node in nodes if isinstance(node, ast.ClassDef)]
        return self._classes[path]

    def _lineage(self, path: str, node: ast.ClassDef, passed: set[ast.ClassDef]) -> list[Class]:
        passed.add(node)
        lineage = [Class(path, node.name, _members(node))]
        for base in node.bases:
            if isinstance(base, ast.Subscript):
                base = base.value
            if not isinstance(base, ast.Name | ast.Attribute):
                continue
            line = self._text(path).split("\n")[(base.end_lineno or 1) - 1]
            column = len(line.encode()[: base.end_col_offset].decode(errors="replace"))
            for found in self._found(path, (base.end_lineno or 1, column)):
                lineage += self._inherited(found, passed)
        return lineage

    def _inherited(self, found: Any, passed: set[ast.ClassDef]) -> list[Class]:
        path = self._path_of(found)
        if not path:
            return [Class("", found.name, tuple(each.name for each in found.defined_names()))]
        lineage = []
        for node in self._classes_in(path):
            if node.name == found.name and node not in passed:
                lineage += self._lineage(path, node, passed)
        return lineage


def _members(node: ast.ClassDef) -> tuple[str, ...]:
    """What the class defines, and what its methods give a value to through `self`."""
    names = []
    for statement in node.body:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.append(statement.name)
        else:
            stored = [each for each in ast.walk(statement) if isinstance(each, ast.Name)]
            names += [each.id for each in stored if isinstance(each.ctx, ast.Store)]
    for each in ast.walk(node):
        if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store) and ast.unparse(each.value) == "self":
            names.append(each.attr)
    return tuple(names)


if __name__ == "__main__":
    # jedi keeps nearly all that it makes, so looking for garbage, now or at exit, only takes time.
    gc.set_threshold(500_000)
    _job = msgspec.json.decode(sys.stdin.buffer.read(), type=_Job)
    _resolver = _Resolver(_job)
    sys.stdout.buffer.write(msgspec.json.encode([_resolver.answer(each) for each in _job.questions]))
    gc.freeze()
