"""Guessing a project's check command from its files."""

import re
from contextlib import suppress

from treadle.errors import Refusal
from treadle.workspace.folder import Workspace

_NPM_RUNNERS = {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test", "bun.lock": "bun run test"}
_PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")
_PYTEST_FILES = ("pytest.ini", "conftest.py", "test_*.py", "*_test.py", "test*/test_*.py", "test*/*/test_*.py")
# A `test` among the scripts of package.json, other than the one that `npm init` writes.
_TEST_SCRIPT = re.compile(r'"scripts"\s*:\s*\{(?:[^"}]|"(?:[^"\\]|\\.)*")*?"test"\s*:\s*"(?!echo \\"Error)')


def suggested_check(workspace: Workspace) -> str | None:
    """The command that most likely runs the project's tests, if its files show one."""
    if _has(workspace, "Cargo.toml"):
        return "cargo test"
    if _has(workspace, "go.mod"):
        return "go test ./..."
    # A language's own runner comes before make, whose `test` often installs things first.
    return _npm_command(workspace) or _pytest_command(workspace) or _make_command(workspace)


def _npm_command(workspace: Workspace) -> str | None:
    if not _TEST_SCRIPT.search(_text(workspace, "package.json")):
        return None
    for lock_file, command in _NPM_RUNNERS.items():
        if _has(workspace, lock_file):
            return command
    return "npm test"


def _pytest_command(workspace: Workspace) -> str | None:
    is_configured = any("pytest" in _text(workspace, name) for name in _PYTEST_SETTINGS)
    if not is_configured and not any(_has(workspace, pattern) for pattern in _PYTEST_FILES):
        return None
    for environment in (".venv", "venv"):
        if _has(workspace, f"{environment}/bin/pytest"):
            return f"{environment}/bin/python -m pytest -q"
    return "pytest -q"


def _make_command(workspace: Workspace) -> str | None:
    makefile = _text(workspace, "GNUmakefile") or _text(workspace, "makefile") or _text(workspace, "Makefile")
    for goal in ("test", "check"):
        if re.search(rf"(?m)^{goal}\s*:(?!=)", makefile):
            return f"make {goal}"
    return None


def _has(workspace: Workspace, pattern: str) -> bool:
    return any(workspace.root.glob(pattern))


def _text(workspace: Workspace, name: str) -> str:
    """Empty if the file is missing or cannot be read."""
    with suppress(Refusal):
        return workspace.decode(name, workspace.read(name) or b"")
    return ""
