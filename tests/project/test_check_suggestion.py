import json
import re

import pytest

from tests.support.driver import Driver, write
from treadle.config import load_config
from treadle.project.project import Project
from treadle.project.runners import only_runs_tests

UNITTEST = "import unittest\n\n\nclass Prices(unittest.TestCase):\n    def test_a(self): ...\n"


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """The only folder on the PATH. It has every runner, until a test removes one."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("uv", "poetry", "bundle", "npm", "pnpm", "yarn", "bun"):
        (folder / name).touch(0o755)
    monkeypatch.setenv("PATH", str(folder))
    return folder


def package(test, **other_scripts):
    return {"package.json": json.dumps({"scripts": {"test": test} | other_scripts})}


def checks(folder):
    return Project(load_config().for_project(folder), folder).checks


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"tests/test_a.py": ""}, "pytest -q"),
        ({"pyproject.toml": "[tool.pytest.ini_options]", ".venv/bin/pytest": ""}, ".venv/bin/python -m pytest -q"),
        ({"package.json": '\ufeff{\r\n"scripts": {"a": "b ${c}", "test": "jest"}}'}, "npm test"),
        ({"package.json": '{"scripts": {"test": "vitest"}}', "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}'}, None),
        ({"package.json": '{"scripts": {}, "directories": {"test": "t"}}'}, None),
        ({"package.json": "[", "Makefile": "all:\r\ncheck: all\r\n"}, "make check"),
        ({"Cargo.toml": "", "Makefile": "test:"}, "cargo test"),
        ({"tests/test_a.py": "", "uv.lock": ""}, "uv run pytest -q"),
        ({"tests/test_a.py": "", "poetry.lock": ""}, "poetry run pytest -q"),
        ({"test_a.py": UNITTEST}, "python3 -m unittest"),
        ({"tests/test_a.py": UNITTEST, "tests/__init__.py": "", "uv.lock": ""}, "uv run python -m unittest"),
        ({"tests/test_a.py": UNITTEST}, "python3 -m unittest discover -s tests"),
        ({"test_a.py": UNITTEST, "test_b.py": "def test_b(): ..."}, "pytest -q"),
        ({"test_a.py": UNITTEST, "requirements.txt": "pytest"}, "pytest -q"),
        ({"manage.py": "import django", ".venv/bin/python": ""}, ".venv/bin/python manage.py test"),
        ({"manage.py": "import django", "pytest.ini": ""}, "pytest -q"),
        ({"pom.xml": ""}, "mvn test"),
        ({"pom.xml": "", "mvnw": ""}, "./mvnw test"),
        ({"Gemfile": "", ".rspec": ""}, "bundle exec rspec"),
        (package("jest") | {"bun.lockb": ""}, "bun run test"),
        ({"package.json": '{"packageManager": "pnpm@9", "scripts": {"test": "jest"}}'}, "pnpm test"),
        (package("jest --watchAll --silent"), "npx jest --silent"),
        (package(" jest\u00a0--watch "), "npx jest"),
        (package("jest --watchAll=false"), "npm test"),
        (package("jest --watch", **{"test:ci": "jest --ci"}), "npm run test:ci"),
        (package("vitest watch") | {"pnpm-lock.yaml": ""}, "pnpm exec vitest run"),
        (package("node --test --watch"), "node --test"),
        (package("react-scripts test"), "CI=true npm test"),
        (package("ng test"), "npx ng test --watch=false"),
        (package("nodemon --exec mocha"), None),
        (package("npm run test:watch"), None),
        ({"go.mod": ""}, "go test ./..."),
        ({"Makefile": "test := 1\n", "a.py": ""}, None),
    ],
)
def test_the_check_is_guessed_from_the_projects_files(project, files, command):
    write(project, files)
    assert checks(project).suggestion() == command
    assert command in (None, "make check") or only_runs_tests(command)


@pytest.mark.parametrize("accepted", [True, False])
def test_it_is_proposed_once_and_kept_for_this_project_alone(project, tmp_path, accepted):
    for folder in (project, tmp_path / "other"):
        write(folder, {"go.mod": ""})
    checks(project).accept("go test .") if accepted else checks(project).decline()
    assert (checks(project).command, checks(project).suggestion()) == ("go test ." * accepted, None)
    assert checks(tmp_path / "other").suggestion() == "go test ./..."


@pytest.mark.parametrize(
    ("missing", "files", "command"),
    [
        ("uv", {"tests/test_a.py": "", "uv.lock": ""}, "pytest -q"),
        ("poetry", {"test_a.py": UNITTEST, "pyproject.toml": "[tool.poetry]"}, "python3 -m unittest"),
        ("bundle", {"Gemfile": "", ".rspec": ""}, "rspec"),
        ("pnpm", package("jest") | {"pnpm-lock.yaml": ""}, "npm test"),
        ("bun", package("bun test") | {"bun.lock": ""}, None),
        ("yarn", package("jest") | {"yarn.lock": "", ".pnp.cjs": ""}, None),
        ("npm", package("jest"), None),
    ],
)
async def test_a_runner_that_is_not_installed_is_not_proposed(project, server, programs, missing, files, command):
    (programs / missing).unlink()
    write(project, files)
    async with Driver(project, server) as driver:
        await driver.ask()
    told = re.findall(r"Run the tests with `(.*)`", server.chats[0]["messages"][0]["content"])
    assert told == ([command] if command else [])
    assert checks(project).suggestion() == command
