import os
import random
import subprocess

import pytest

from tests.support.driver import write
from treadle.workspace.folder import Workspace
from treadle.workspace.patterns import glob_test

NAMES = ["a", "b", "ab", "a.c", "B.c", "D.C", "a b", "[a]", "#a", "!a", "a "]
PARTS = [
    "a",
    "b",
    "*",
    "**",
    "a*",
    "*.c",
    "?",
    "[ab]",
    "[!a]*",
    "[^a]",
    "[A-Z].c",
    r"\[a\]",
    r"\#a",
    r"\!a",
    r"a\ ",
    "a b",
    "[[:upper:]].c",
    "[![:alpha:]]*",
    "[[:punct:][:digit:]]a*",
]


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("ignores_case", ["false", "true"])
def test_ignore_files_mean_what_they_mean_to_git(project, ignores_case):
    chance = random.Random(1)

    def rules():
        lines = ["/".join(chance.choices(PARTS, k=chance.choice([1, 1, 2, 3]))) for _ in range(4)]
        return "\n".join(
            chance.choice(["", "", "!", "/", "!/"]) + line + chance.choice(["", "", "/", " "]) for line in lines
        )

    git(project, "init", "-q")
    git(project, "config", "core.ignorecase", ignores_case)
    for case in range(60):
        paths = {"/".join(chance.choices(NAMES, k=chance.randint(1, 4))) for _ in range(25)}
        paths = sorted(path for path in paths if not any(other.startswith(f"{path}/") for other in paths))
        folders = ["", *(path.partition("/")[0] + "/" for path in paths if "/" in path)][:2]
        write(project / str(case), dict.fromkeys(paths, "") | {f"{folder}.gitignore": rules() for folder in folders})
    everything = git(project, "ls-files", "-z", "--others").split("\0")[:-1]
    git(project, "update-index", "--add", "--", *chance.sample(everything, 100))
    expected = git(project, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1]
    assert sorted(Workspace(project).files()) == sorted(expected)


def test_rules_from_above_the_workspace_count_only_in_a_repository(tmp_path, project):
    write(
        tmp_path,
        {".gitconfig": "[core]\n\texcludesFile = ~/mine\n", "mine": "*.swp", "project/.gitignore": "sub/*.log"},
    )
    write(project / "sub", dict.fromkeys(["a.swp", "b.log", "c.tmp", "d.py"], ""))
    assert len(list(Workspace(project / "sub").files())) == 4
    write(project, {".git/info/exclude": "*.tmp"})
    assert list(Workspace(project / "sub").files()) == ["d.py"]


def test_a_workspace_that_its_repository_ignores_keeps_its_own_rules(project):
    write(project, {".git/HEAD": "", ".gitignore": "*", "sub/a.py": "", "sub/a.log": "", "sub/.gitignore": "*.log"})
    assert sorted(Workspace(project / "sub").files()) == [".gitignore", "a.py"]


def test_names_that_are_not_utf_8_are_listed(project):
    name = os.fsdecode(b"caf\xe9")
    write(project / name, {f"{name}/{name}.txt": "", "a.log": "", ".gitignore": "*.log\n.*"})
    assert list(Workspace(project / name).files()) == [f"{name}/{name}.txt"]


def test_links_that_go_round_and_pipes_do_not_hold_up_the_walk(project):
    (project / "up").symlink_to(".")
    (project / "self").symlink_to("self")
    os.mkfifo(project / ".gitignore")
    assert sorted(Workspace(project).files()) == [".gitignore", "self"]


def test_a_pattern_of_many_stars_is_answered_at_once():
    assert not glob_test("*a" * 40 + "b")("a" * 200)
    assert not glob_test("**/a/" * 40 + "b")("a/" * 100 + "a")


@pytest.mark.parametrize(
    ("start", "then"),
    [
        ([], ["add", "-Nf", "src/lib/new.js"]),
        ([], ["update-index", "--index-version", "4"]),
        ([], ["update-index", "--split-index"]),
        (["--object-format=sha256"], ["status"]),
    ],
)
def test_a_tracked_file_is_listed_whatever_the_form_of_the_index(project, start, then):
    tracked = ["src/lib/api.js", f"src/lib/{'deep' * 40}/a.js", "src/z.log"]
    write(project, dict.fromkeys([*tracked, "src/lib/new.js", "src/lib/built.js", "src/b.log"], ""))
    write(project, {".gitignore": "lib/\n*.log\n.gitignore"})
    git(project, "init", "-q", *start)
    assert list(Workspace(project).files()) == []
    git(project, "add", "-f", *tracked)
    git(project, *then)
    assert sorted(Workspace(project).files()) == git(project, "ls-files").split()
    assert "lib/api.js" in Workspace(project / "src").files()


def test_a_dot_ignore_file_hides_even_tracked_files_and_a_broken_index_tracks_nothing(project):
    write(project, {".gitignore": ".*\n*.log", ".ignore": "*.min.js", "a.min.js": "", "a.log": "", "a.js": ""})
    git(project, "init", "-q")
    git(project, "add", "-f", "a.min.js", "a.log")
    assert sorted(Workspace(project).files()) == ["a.js", "a.log"]
    index = project / ".git/index"
    index.write_bytes(index.read_bytes()[:50])
    assert list(Workspace(project).files()) == ["a.js"]


@pytest.mark.parametrize(
    "section",
    ["include", 'includeIf "gitdir:~/project/"', 'includeIf "gitdir/i:PROJECT/"', 'includeIf "onbranch:work/"'],
)
def test_included_settings_count_where_git_reads_them(tmp_path, project, section):
    settings = f'[{section}]\n  path = "more/my settings" ; mine\n[includeIf "gitdir:/elsewhere/"]\npath = wrong\n'
    included = "[Core] excludesFile = ~/mine\r\n  ignoreCase\r\n[other]\nexcludesfile = ~/none\n"
    write(tmp_path, {".gitconfig": settings, "more/my settings": included, "mine": "*.swp"})
    write(tmp_path, {"wrong": "[core]\nexcludesfile = ~/none"})
    write(project, {"a.SWP": "", "b.py": ""})
    git(project, "init", "-q", "-b", "work/one")
    assert list(Workspace(project).files()) == git(project, "ls-files", "-o", "--exclude-standard").split() == ["b.py"]


@pytest.mark.parametrize(
    ("glob", "path"),
    [
        ("app/[id]/page.tsx", "app/[id]/page.tsx"),
        ("app/[id]/*.{ts,tsx}", "app/[id]/page.tsx"),
        ("app/[id]/page[12].tsx", "app/[id]/page2.tsx"),
        ("**/[[...slug]]/*", "app/(shop)/[[...slug]]/page.tsx"),
        ("[user-id].*", "pages/[user-id].vue"),
        (r"app/\[id\]/*", "app/[id]/page.tsx"),
        ("Smith, J*.txt", "Smith, Jo.txt"),
        ("app/[a-z]/*", "app/i/page.tsx"),
    ],
)
def test_a_glob_matches_a_name_that_is_spelled_like_it(glob, path):
    assert glob_test(glob)(path)
    assert not glob_test(glob)("app/other/page.tsx")
