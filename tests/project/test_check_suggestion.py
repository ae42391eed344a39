import pytest

from tests.support.driver import write
from treadle.config import load_config
from treadle.project.project import Project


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
        ({"go.mod": ""}, "go test ./..."),
        ({"Makefile": "test := 1\n", "a.py": ""}, None),
    ],
)
def test_the_check_is_guessed_from_the_projects_files(project, files, command):
    write(project, files)
    assert checks(project).suggestion() == command


@pytest.mark.parametrize("accepted", [True, False])
def test_it_is_proposed_once_and_kept_for_this_project_alone(project, tmp_path, accepted):
    for folder in (project, tmp_path / "other"):
        write(folder, {"go.mod": ""})
    checks(project).accept("go test .") if accepted else checks(project).decline()
    assert (checks(project).command, checks(project).suggestion()) == ("go test ." * accepted, None)
    assert checks(tmp_path / "other").suggestion() == "go test ./..."
