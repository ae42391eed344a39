import os

import pytest

from tests.support.commands import scope
from tests.support.driver import write
from treadle.errors import Refusal
from treadle.tools.door import Closed, Door
from treadle.tools.read import LIST_FILES, READ_FILE, listing, read
from treadle.tools.search import SEARCH_FILES, search
from treadle.workspace.folder import MAX_FILE_BYTES, Workspace


@pytest.fixture
def workspace(project):
    return Workspace(project)


def test_a_long_file_reads_as_an_outline_and_ranges(project, workspace):
    write(project, {"a.py": "".join(f"def f{n}():\n    return {n}\n" for n in range(500))})
    door = Door(workspace)
    first = read(door, "a.py", 2000).text
    assert len(first) < 2200
    assert "3-4 f1\n" in first
    assert (
        read(Door(workspace), "a.py", 2000, 999, 5000).text == "Lines 999-1000 of 1000:\ndef f499():\n    return 499\n"
    )
    assert door.saw_only_part("a.py")


def test_one_endless_line_is_cut(project, workspace):
    write(project, {"min.js": "x" * 100_000})
    assert len(read(Door(workspace), "min.js", 2000).text) < 2000


def test_what_is_not_a_text_file_is_refused_with_the_cause(project, workspace):
    write(project, {"picture.png": b"\x89PNG\0\0", "folder/a": "", "huge.log": ""})
    os.truncate(project / "huge.log", MAX_FILE_BYTES + 1)
    os.mkfifo(project / "pipe")
    for name, cause in {
        "picture.png": "binary",
        "folder": "folder",
        "huge.log": "limit of 20 MB",
        "pipe": "pipe",
    }.items():
        with pytest.raises(Refusal, match=cause):
            read(Door(workspace), name, 2000)


@pytest.mark.parametrize("repository", [False, True])
@pytest.mark.parametrize("ignore", ["build/\n*.log\n", "\ufeffbuild/\r\n\r\n*.log\r\n"], ids=["clean", "windows"])
def test_ignored_files_stay_out(project, workspace, repository, ignore):
    hidden = ["build/out.txt", "src/run.log", "src/own.txt", "node_modules/x/i.js", *[".git/HEAD"] * repository]
    write(
        project, dict.fromkeys([*hidden, "src/kept.txt"], "needle\n") | {".gitignore": ignore, "src/.gitignore": "own*"}
    )
    assert listing(workspace, ".", 1000) == [".gitignore", "src/.gitignore", "src/kept.txt"]
    assert listing(workspace, "src", 1000) == ["src/.gitignore", "src/kept.txt"]
    assert search(Door(workspace), "needle", ".", 1000).text == "src/kept.txt:1: needle"


def test_a_listing_that_is_too_long_shows_fewer_levels(project, workspace):
    write(project, {f"pkg/part{n}/file{m}.py": "" for n in range(3) for m in range(30)})
    assert listing(workspace, ".", 200) == ["pkg/part0/", "pkg/part1/", "pkg/part2/"]


def test_search_finds_lines_in_any_saved_form(project, workspace):
    write(
        project,
        {"a.txt": "one\r\ncall(x\r\n\r\ncall(x\r\n", "b.txt": "call(x\n".encode("utf-16"), "c.bin": b"call(x\0"},
    )
    expected = "a.txt\n2: call(x\n4: call(x\nb.txt:1: call(x"
    assert search(Door(workspace), r"^call\(.$", ".", 1000).text == expected
    assert search(Door(workspace), "call(", ".", 1000).text == expected


def test_search_output_keeps_to_its_budget(project, workspace):
    write(project, {"a.txt": "hit\n" * 10_000})
    assert len(search(Door(workspace), "hit", ".", 500).text) < 600


@pytest.mark.parametrize("name", ["glob", "include", "file_pattern"])
@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("*.py", ".", ["a.py", "src/b.py", "src/deep/c.py"]),
        ("src/*.py", ".", ["src/b.py"]),
        ("./src/**/*.py", "src", ["src/b.py", "src/deep/c.py"]),
        ("deep/*.py", "src", ["src/deep/c.py"]),
        ("*.{js,md}", ".", ["d.md", "src/e.js"]),
        ("*.js, *.md", ".", ["d.md", "src/e.js"]),
        ("!*.py", ".", ["d.md", "src/e.js"]),
        ("src/deep/", ".", ["src/deep/c.py"]),
    ],
)
async def test_a_file_filter_is_heeded_under_any_of_its_names(project, name, glob, path, expected):
    write(project, dict.fromkeys(["a.py", "d.md", "src/b.py", "src/e.js", "src/deep/c.py"], "hit\n"))
    arguments = {name: glob, "path": path}
    assert LIST_FILES.ignored_remark(arguments) == SEARCH_FILES.ignored_remark(arguments) == ""
    assert (await LIST_FILES.prepare(arguments, scope(project))).text.split("\n") == expected
    found = await SEARCH_FILES.prepare(arguments | {"pattern": "hit"}, scope(project))
    assert found.text.split("\n") == [f"{file}:1: hit" for file in expected]


def test_a_filter_that_matches_no_file_says_so(project, workspace):
    write(project, {"a.py": "hit\n"})
    assert search(Door(workspace), "hit", ".", 1000, "py").text == "No matches. No file matches py."


def test_a_virtual_environment_is_passed_over_unless_it_is_named(project, workspace):
    installed = ["venv/pyvenv.cfg", "venv/lib/x.py", ".venv/lib/pad/y.py", "out/deep/z.py"]
    write(
        project, dict.fromkeys([*installed, "env/own.py"], "hit\n") | {".venv/.gitignore": "*", "out/.gitignore": "*"}
    )
    assert listing(workspace, ".", 1000) == ["env/own.py"]
    for path, file in {
        ".": "env/own.py",
        "venv/lib": "venv/lib/x.py",
        ".venv/lib/pad": ".venv/lib/pad/y.py",
        ".venv": ".venv/lib/pad/y.py",
        "out": "out/deep/z.py",
    }.items():
        assert search(Door(workspace), "hit", path, 1000).text == f"{file}:1: hit"


def test_search_passes_over_secrets_and_asks_for_one_that_is_named(project, workspace, tmp_path):
    key = "hit\n-----BEGIN RSA PRIVATE KEY-----\n"
    write(project, {".env": "hit=1\n", "deploy.txt": key, "a.txt": "hit\n", "../outside.txt": "hit\n"})
    (project / "inner").symlink_to(".env")
    (project / "outer").symlink_to(tmp_path / "outside.txt")
    os.mkfifo(project / "pipe")
    rows = search(Door(workspace), "hit", ".", 1000).text.split("\n")
    assert (rows[0], len(rows), rows[1].endswith(".env")) == ("a.txt:1: hit", 2, True)
    door = Door(workspace)
    for path in (".env", "deploy.txt", "inner", "outer"):
        with pytest.raises(Closed):
            search(door, "absent", path, 1000)
    door.permit(".env")
    assert search(door, "hit", ".env", 1000).text == ".env:1: hit=1"


async def test_looking_outside_the_workspace_asks_and_keeps_its_secrets_back(project, tmp_path):
    write(tmp_path, {"library/a.txt": "hit\n", "library/.env": "hit=1\n"})
    folder, given = tmp_path / "library", scope(project)
    for tool, arguments, expected in [
        (SEARCH_FILES, {"path": "../library", "pattern": "hit"}, f"{folder}/a.txt:1: hit\nNot searched"),
        (SEARCH_FILES, {"path": "../library/a.txt", "pattern": "hit"}, f"{folder}/a.txt:1: hit"),
        (LIST_FILES, {"path": "../library"}, f"In {folder}/\n.env\na.txt"),
        (READ_FILE, {"path": "../library/a.txt"}, "hit\n"),
    ]:
        given.door.start_conversation()
        with pytest.raises(Closed, match="outside the workspace") as closed:
            await tool.prepare(arguments, given)
        given.door.permit(closed.value.name)
        assert (await tool.prepare(arguments, given)).text.startswith(expected)
