"""Guessing a project's check command from its files.

The model is told the guess at every step, so only a few named files and the first few tests are looked at.
"""

import json
import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from treadle.errors import Refusal
from treadle.shell.view import repository_of
from treadle.workspace.folder import Workspace
from treadle.workspace.repository import repository_root

# The first of these files that a project has decides. A wrapper script comes before the tool that it wraps.
_BY_FILE = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "mvnw": "./mvnw test",
    "pom.xml": "mvn test",
    "gradlew": "./gradlew test",
    "build.gradle": "gradle test",
    "build.gradle.kts": "gradle test",
}


@dataclass(frozen=True, slots=True)
class _PackageManager:
    lock_files: tuple[str, ...]
    test: str
    """The command that runs the `test` script."""
    execute: str
    """What goes before a program that the project has installed."""


_PACKAGE_MANAGERS = {
    "pnpm": _PackageManager(("pnpm-lock.yaml", "pnpm-workspace.yaml"), "pnpm test", "pnpm exec"),
    "yarn": _PackageManager(("yarn.lock",), "yarn test", "yarn"),
    "bun": _PackageManager(("bun.lock", "bun.lockb"), "bun run test", "bunx"),
    "npm": _PackageManager(("package-lock.json",), "npm test", "npx"),
}
_SINGLE_RUN_SCRIPTS = ("test:ci", "test:run", "test:once", "test:unit")
_WATCH_OPTION = re.compile(r" --watch(?:All|-all)?(?:=true)?(?![\w=-]| false)")
_WATCHER = re.compile(r"(?:^|[ :])(?:watch|nodemon|vitest dev|(?:mocha|vitest|ava)\b.* -w)(?: |$)")
# These watch unless they are told not to.
_ANGULAR = re.compile(r"\bng test\b(?!.*--(?:no-watch|watch[= ]false))")
_REACT_SCRIPTS = re.compile(r"\b(?:react-scripts|craco|react-app-rewired) test\b(?!.*--watchAll=false)")
_ONE_RUNNER = re.compile(r"(?:(jest|vitest|mocha|ava|tsx)|node|bun)(?: [^;&|]*)?")

_PYTHON_RUNNERS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile": "pipenv"}
_ENVIRONMENTS = (".venv", "venv")
_PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "Pipfile", "requirements.txt", "requirements-dev.txt")
_PYTEST_FILES = ("pytest.ini", "conftest.py", "test*/conftest.py")
_PYTHON_TESTS = ("test_*.py", "*_test.py", "test*/test_*.py", "test*/*/test_*.py")
_TESTS_LOOKED_AT = 5
_UNITTEST_CLASS = re.compile(r"^class \w+\(.*TestCase\b", re.MULTILINE)
_NEEDS_PYTEST = re.compile(r"^(?:import pytest|from pytest|(?:async )?def test)", re.MULTILINE)


def suggested_check(workspace: Workspace) -> str | None:
    """The command that most likely runs the project's tests, if its files show one.

    Where the start folder's do not, those of the folders above it count, up to the top of the repository.
    """
    if command := _command_in(workspace):
        return command
    top = repository_of(workspace.root)
    for folder in workspace.root.parents:
        if not folder.is_relative_to(top):
            break
        if command := _command_in(Workspace(folder, workspace.encoding)):
            return f"cd {os.path.relpath(folder, workspace.root)} && {command}"
    return None


def _command_in(workspace: Workspace) -> str | None:
    for name, command in _BY_FILE.items():
        if _has(workspace, name):
            return command
    # A language's own runner comes before make, whose `test` often installs things first.
    for guess in (_rspec_command, _npm_command, _python_command, _make_command):
        if guessed := guess(workspace):
            return guessed
    return None


def _rspec_command(workspace: Workspace) -> str | None:
    if not any(_has(workspace, pattern) for pattern in (".rspec", "spec/spec_helper.rb", "spec/*_spec.rb")):
        return None
    if _has(workspace, "Gemfile") and shutil.which("bundle"):
        return "bundle exec rspec"
    return "rspec"


def _npm_command(workspace: Workspace) -> str | None:
    package = _package(workspace)
    scripts = package.get("scripts")
    if not isinstance(scripts, dict):
        return None
    script = " ".join(str(scripts.get("test") or "").split())
    is_from_npm_init = script.startswith('echo "Error')
    if not script or is_from_npm_init:
        return None
    name = _package_manager(workspace, package)
    if not shutil.which(name):
        if not _npm_can_stand_in(workspace, name, scripts):
            return None
        name = "npm"
    if not _watches(script):
        return _PACKAGE_MANAGERS[name].test
    for other in _SINGLE_RUN_SCRIPTS:
        if other in scripts and not _watches(str(scripts[other])):
            return f"{name} run {other}"
    return _without_watching(script, _PACKAGE_MANAGERS[name])


def _package(workspace: Workspace) -> dict[str, Any]:
    with suppress(ValueError, TypeError, RecursionError):
        return {**json.loads(_text(workspace, "package.json").removeprefix("\ufeff"))}
    return {}


def _package_manager(workspace: Workspace, package: dict[str, Any]) -> str:
    declared = str(package.get("packageManager")).partition("@")[0]
    if declared in _PACKAGE_MANAGERS:
        return declared
    for folder in _folders_upwards(workspace):
        for name, manager in _PACKAGE_MANAGERS.items():
            if any((folder / lock_file).exists() for lock_file in manager.lock_files):
                return name
    return "npm"


def _npm_can_stand_in(workspace: Workspace, manager: str, scripts: dict[str, Any]) -> bool:
    """It cannot if a test script calls the missing `manager`, or if only Yarn knows where the packages are."""
    tests = [str(script) for name, script in scripts.items() if "test" in name]
    calls_manager = any(re.search(rf"\b{manager}x?\b", script) for script in tests)
    is_plug_and_play = any((folder / ".pnp.cjs").exists() for folder in _folders_upwards(workspace))
    return bool(shutil.which("npm")) and not calls_manager and not is_plug_and_play


def _watches(script: str) -> bool:
    return any(pattern.search(script) for pattern in (_WATCH_OPTION, _WATCHER, _ANGULAR, _REACT_SCRIPTS))


def _without_watching(script: str, manager: _PackageManager) -> str | None:
    """A command that runs a watcher's tests once. None where it is not plain how to."""
    once = _WATCH_OPTION.sub("", script)
    if once == script and _REACT_SCRIPTS.search(script):
        return f"CI=true {manager.test}"
    if once.startswith("ng test") and _ANGULAR.search(once):
        return f"{manager.execute} {once} --watch=false"
    once = re.sub(r"^vitest(?: watch| dev| run)?", "vitest run", once)
    runner = _ONE_RUNNER.fullmatch(once)
    if not runner or _watches(once):
        return None
    is_installed_by_project = bool(runner[1])
    if is_installed_by_project:
        return f"{manager.execute} {once}"
    return once


def _python_command(workspace: Workspace) -> str | None:
    is_configured = any("pytest" in _text(workspace, name) for name in _PYTEST_SETTINGS)
    if is_configured or any(_has(workspace, pattern) for pattern in _PYTEST_FILES):
        return _pytest(workspace)
    if "django" in _text(workspace, "manage.py"):
        return f"{_python(workspace)} manage.py test"
    tests = list(islice(chain.from_iterable(map(workspace.root.glob, _PYTHON_TESTS)), _TESTS_LOOKED_AT))
    if not tests:
        return None
    return _unittest(workspace, [test.relative_to(workspace.root) for test in tests]) or _pytest(workspace)


def _unittest(workspace: Workspace, tests: list[Path]) -> str | None:
    """The command for tests that are written for unittest alone, and lie where it finds them."""
    for test in tests:
        text = _text(workspace, str(test))
        is_found = test.name.startswith("test")
        if not is_found or not _UNITTEST_CLASS.search(text) or _NEEDS_PYTEST.search(text):
            return None
    folders = {test.parent for test in tests}
    on_the_way = set(chain.from_iterable(test.parents[:-1] for test in tests))
    if all((workspace.root / folder / "__init__.py").exists() for folder in on_the_way):
        return f"{_python(workspace)} -m unittest"
    folder = str(min(folders))
    if len(folders) == 1 and re.fullmatch(r"[\w/-]+", folder):
        return f"{_python(workspace)} -m unittest discover -s {folder}"
    return None


def _pytest(workspace: Workspace) -> str:
    for environment in _ENVIRONMENTS:
        if _has(workspace, f"{environment}/bin/pytest"):
            return f"{environment}/bin/python -m pytest -q"
    if runner := _python_runner(workspace):
        return f"{runner} pytest -q"
    return "pytest -q"


def _python(workspace: Workspace) -> str:
    """The command that starts the project's own Python."""
    for environment in _ENVIRONMENTS:
        if _has(workspace, f"{environment}/bin/python"):
            return f"{environment}/bin/python"
    if runner := _python_runner(workspace):
        return f"{runner} python"
    return "python3"


def _python_runner(workspace: Workspace) -> str:
    """What goes before a program to run it in the project's environment, such as `uv run`, if that is installed."""
    for folder in _folders_upwards(workspace):
        for lock_file, runner in _PYTHON_RUNNERS.items():
            if (folder / lock_file).exists() and shutil.which(runner):
                return f"{runner} run"
    if "[tool.poetry" in _text(workspace, "pyproject.toml") and shutil.which("poetry"):
        return "poetry run"
    return ""


def _make_command(workspace: Workspace) -> str | None:
    makefile = _text(workspace, "GNUmakefile") or _text(workspace, "makefile") or _text(workspace, "Makefile")
    for goal in ("test", "check"):
        if re.search(rf"(?m)^{goal}\s*:(?!=)", makefile):
            return f"make {goal}"
    return None


def _folders_upwards(workspace: Workspace) -> list[Path]:
    """From the start folder up to the repository's root, where the packages of one repository share a lock file."""
    top = repository_root(workspace.root) or workspace.root
    return [folder for folder in (workspace.root, *workspace.root.parents) if folder.is_relative_to(top)]


def _has(workspace: Workspace, pattern: str) -> bool:
    return any(workspace.root.glob(pattern))


def _text(workspace: Workspace, name: str) -> str:
    """Empty if the file is missing or cannot be read."""
    with suppress(Refusal):
        return workspace.decode(name, workspace.read(name) or b"")
    return ""
