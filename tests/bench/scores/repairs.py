"""Repairs by a real model of the Python programs of QuixBugs, by Lin, Koppel, Chen and Solar-Lezama.

The prompt names only the failing command. A repair counts if the program's tests then pass, unchanged, even if the
run was cut off.
"""

from tests.bench.scores.repositories import clone_of, files_at
from tests.bench.scores.runs import PYTEST_ENVIRONMENT, WINDOW, Result, read_cases, scratch_project

REPOSITORY = "jkoppel/QuixBugs"
COMMIT = "4257f44b0ff1181dedaedee6a447e133219fcebf"
# The repository also holds the answers, which are left out.
PARTS = ("conftest.py", "python_programs", "python_testcases", "json_testcases")
# Some of the bugs are endless loops.
PYTEST_INI = b"[pytest]\ntimeout = 2\npythonpath = .\naddopts = -x -p no:cacheprovider\n"
TEST_SECONDS = 120


def cases():
    return [case | {"repo": REPOSITORY} for case in read_cases("repairs.txt")]


def play(case, options, seconds):
    found = files_at(clone_of(REPOSITORY, options.repos), COMMIT, *PARTS)
    files = {path: data for path, data in found.items() if not path.endswith("_test.py")}
    files["pytest.ini"] = PYTEST_INI
    test = f"python3 -m pytest -q python_testcases/test_{case['id']}.py"
    with scratch_project(files, options, **PYTEST_ENVIRONMENT) as project:
        project.configure(num_ctx=WINDOW)
        run = project.ask(f"`{test}` fails. Find the bug and fix it.", ["--approve", "all"], seconds)
        after = project.files()
        changed = [path for path in files if after.get(path) != files[path]]
        if any(not path.startswith("python_programs/") for path in changed):
            fault = "changed the tests"
        elif project.succeeds(test, TEST_SECONDS):
            fault = ""
        elif f"python_programs/{case['id']}.py" in changed:
            fault = "still fails"
        else:
            fault = "unchanged"
    return Result(fault, run.seconds)
