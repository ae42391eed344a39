"""Guessing a project's check command from its files."""

import re
from contextlib import suppress

from treadle.errors import Refusal
from treadle.workspace.folder import Workspace

_NPM_RUNNERS = {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test", "bun.lock": "bun run test"}
_PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")
_PYTEST_FILES = ("pytest.ini", "conftest.py", "test_*.py", "*_test.py", "test*/test_*.py", "test*/*/test_*.py")


def suggested_check(workspace: Workspace) -> str | None:
    """A language's own runner comes before make, whose `test` often installs things first."""

    def has(pattern: str) -> bool:
        return any(workspace.root.glob(pattern))

    def text(name: str) -> str:
        with suppress(Refusal):
            return workspace.decode(name, workspace.read(name) or b"")
        return ""

    if has("Cargo.toml"):
        return "cargo test"
    if has("go.mod"):
        return "go test ./..."
    if re.search(
        r'"scripts"\s*:\s*\{(?:[^"}]|"(?:[^"\\]|\\.)*")*?"test"\s*:\s*"(?!echo \\"Error)', text("package.json")
    ):
        return next((runner for lock, runner in _NPM_RUNNERS.items() if has(lock)), "npm test")
    if any("pytest" in text(name) for name in _PYTEST_SETTINGS) or any(map(has, _PYTEST_FILES)):
        environment = next((name for name in (".venv", "venv") if has(f"{name}/bin/pytest")), None)
        return f"{environment}/bin/python -m pytest -q" if environment else "pytest -q"
    makefile = text("GNUmakefile") or text("makefile") or text("Makefile")
    return next((f"make {goal}" for goal in ("test", "check") if re.search(rf"(?m)^{goal}\s*:(?!=)", makefile)), None)
