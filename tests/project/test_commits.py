import asyncio
import os
import subprocess

import pytest

from tests.support.commands import until
from tests.support.driver import contents, write
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.errors import TreadleError

TEXT = b"one\ntwo\nthree\nfour\nfive\n"


@pytest.fixture
def git(project):
    def run(*arguments):
        return os.fsdecode(subprocess.run(["git", *arguments], cwd=project, check=True, capture_output=True).stdout)

    run("init", "-q", "--template=")
    return run


@pytest.fixture
def start(project, git):
    def commit(files, message="feat: start"):
        write(project, files)
        git("add", "-A")
        git("commit", "-qm", message)

    return commit


def change(folder, files):
    """Write or delete files as a session would, and give its change set."""
    edits = []
    for name, new in files.items():
        old = (folder / name).read_bytes() if (folder / name).is_file() else None
        write(folder, {name: new}) if new is not None else (folder / name).unlink()
        edits.append(FileEdit(name, old, new or b"", deleted=new is None))
    return ChangeSet(tuple(edits))


def hook(project, script, name="pre-commit"):
    write(project / ".git/hooks", {name: f"#!/bin/sh\n{script}\n"})
    (project / ".git/hooks" / name).chmod(0o755)


async def test_only_the_sessions_files_go_in_and_the_rest_stays_staged(project, git, start, opened):
    start({"sub/a": TEXT, "sub/gone": "g", "sub/old": "moved\n", "staged": "1", "edited": "1", ".gitignore": "*.log"})
    write(project, {"staged": "2", "edited": "2", "untracked": ""})
    git("add", "staged")
    odd = ["-n", ":(top)x", "*", 'a b\n"é', os.fsdecode(b"caf\xe9"), "gone/inner"]
    files = {"a": b"new\n", "gone": None, "run.log": b"", ".env": b"A=1"} | dict.fromkeys(odd, b"x")
    changes = change(project / "sub", files)
    (project / "sub/old").rename(project / "sub/new")
    (project / "sub/link").symlink_to("a")
    (project / "sub/a").chmod(0o755)
    more = FileEdit("new", b"moved\n", b"moved\n", moved_from="old"), FileEdit("link", None, b"a", link=True)
    said = await opened(project / "sub").commits.commit(
        ChangeSet((*changes, *more)), "#1 Do it\n\nWhy.\n# treadle: a note"
    )
    assert said.startswith("Committed 10 files as ")
    assert "run.log is left out: git ignores it" in said
    assert ".env is left out" in said
    assert git("log", "-1", "--format=%B").strip() == "#1 Do it\n\nWhy."
    names = git("show", "--name-only", "--no-renames", "--format=", "-z").split("\0")[:-1]
    assert sorted(names) == sorted(f"sub/{name}" for name in ["a", "gone", "old", "new", "link", *odd])
    assert git("status", "--short").splitlines() == [" M edited", "M  staged", "?? sub/.env", "?? untracked"]


async def test_the_first_commit_can_be_made(project, git, opened):
    write(project, {"staged": "1"})
    git("add", "staged")
    await opened().commits.commit(change(project, {"a": b"a"}), "Start")
    assert (git("ls-tree", "--name-only", "HEAD"), git("status", "--short")) == ("a\n", "A  staged\n")


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
async def test_the_users_own_work_in_the_same_file_stays_out(project, git, start, opened, staged, end):
    git("config", "core.autocrlf", "input")
    start({"a": TEXT})
    write(project, {"a": (mine := TEXT.replace(b"one", b"before").replace(b"\n", end))})
    git("add", "a") if staged else None
    changes = change(project, {"a": (both := mine.replace(b"three", b"session"))})
    write(project, {"a": (disk := both.replace(b"five", b"after"))})
    assert "stay uncommitted" in await opened().commits.commit(changes, "Do it")
    committed = TEXT.replace(b"three", b"session").decode()
    assert git("show", "HEAD:a") == committed
    assert git("show", ":a") == (committed.replace("one", "before") if staged else committed)
    assert contents(project)["a"] == disk


async def test_work_that_cannot_be_told_apart_is_named_in_the_draft(project, git, start, opened):
    async def ask(_):
        return "Do it"

    start({"a": TEXT})
    write(project, {"a": TEXT.replace(b"two", b"mine")})
    started, changes = opened(), change(project, {"a": TEXT.replace(b"two", b"mine, amended")})
    draft = await started.commits.draft(changes, ask)
    assert draft.startswith("Do it\n\n# treadle: a goes in whole")
    await started.commits.commit(changes, draft)
    assert (git("log", "-1", "--format=%B").strip(), git("status", "--short")) == ("Do it", "")


async def test_a_second_commit_takes_up_where_the_first_ended(project, git, start, opened):
    start({"a": TEXT})
    write(project, {"a": (mine := TEXT.replace(b"one", b"mine"))})
    started = opened()
    for word in (b"first", b"second"):
        write(project, {"a": mine})
        changes = change(project, {"a": mine.replace(b"four", word)})
        await started.commits.commit(changes, "Do it")
        assert git("show", "HEAD:a").encode() == TEXT.replace(b"four", word)
    with pytest.raises(TreadleError, match="left to commit"):
        await started.commits.commit(changes, "Again")


async def test_a_failing_hook_changes_nothing_and_is_quoted(project, git, start, opened):
    start({"a": TEXT, "staged": "1"})
    write(project, {"staged": "2"})
    git("add", "staged")
    hook(project, 'echo "lint: $(git diff --cached --name-only)" >&2; exit 1')
    changes, before = change(project, {"new": b"x"}), git("ls-files", "--stage")
    with pytest.raises(TreadleError, match=r"lint: new$"):
        await opened().commits.commit(changes, "Do it")
    assert (git("ls-files", "--stage"), git("rev-list", "--count", "HEAD")) == (before, "1\n")


@pytest.mark.parametrize(("name", "status"), [("pre-commit", " M a\n"), ("post-commit", "")])
async def test_stopping_during_a_hook_leaves_the_index_true(project, git, start, opened, name, status):
    start({"a": TEXT})
    hook(project, "touch .git/begun; sleep 60", name)
    committing = asyncio.create_task(opened().commits.commit(change(project, {"a": b"x"}), "Do it"))
    await until((project / ".git/begun").exists)
    committing.cancel()
    await asyncio.wait([committing])
    assert git("status", "--short") == status


async def test_what_a_hook_reformats_leaves_the_tree_clean(project, git, start, opened):
    start({"a": TEXT})
    hook(project, "echo formatted >a; git add a")
    await opened().commits.commit(change(project, {"a": b"x"}), "Do it")
    assert (git("show", "HEAD:a"), git("status", "--short")) == ("formatted\n", "")


async def test_what_cannot_be_committed_says_why(project, git, start, opened, user):
    start({"a": TEXT})
    changes = change(project, {"a": b"x"})
    for folder, given, message, cause in [
        (user, changes, "m", "not in a git repository"),
        (project, ChangeSet(), "m", "changed no files"),
        (project, changes, "# treadle: note\n", "message is empty"),
        (project, change(project, {"inner/.git/HEAD": b"", "inner/x": b""}), "m", "not part of this repository"),
    ]:
        with pytest.raises(TreadleError, match=cause):
            await opened(folder).commits.commit(given, message)
    write(project, {".git/MERGE_HEAD": git("rev-parse", "HEAD")})
    with pytest.raises(TreadleError, match="merge is under way"):
        await opened().commits.commit(changes, "m")
    assert git("rev-list", "--count", "HEAD") == "1\n"


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("```\nfix: a\n\nWhy.\n```", "fix: a\n\nWhy."),
        ('**Commit message:** "fix: a"', "fix: a"),
        ("`a` is now `b`", "`a` is now `b`"),
        ("", "Update a"),
        ("feat: add six\n\n(Note: The above commit message follows the style.)", "feat: add six"),
    ],
)
async def test_the_draft_is_asked_for_with_the_style_and_without_secrets(project, git, start, opened, answer, message):
    async def ask(prompt):
        asked.append(prompt)
        return answer

    asked = []
    start({"a": TEXT, ".env": "A=hunter1", "key": "-----BEGIN PRIVATE KEY-----\nhunter3\n"})
    changes = change(project, {"a": TEXT + b"six\n" * 5000, ".env": b"A=hunter2", "key": b"none"})
    assert await opened().commits.draft(changes, ask) == message
    assert ("feat: start" in asked[0], "+six" in asked[0], "hunter" in asked[0]) == (True, True, False)
    assert len(asked[0]) < 4500
    assert git("diff", "--cached") == ""


def test_the_branch_is_known_in_any_checkout(project, git, start, opened, tmp_path):
    assert (opened().branch(), opened(tmp_path).branch()) == ("main", "")
    start({"sub/a": ""})
    git("worktree", "add", "-q", "-b", "fix/it", "../other")
    git("checkout", "-q", "--detach")
    assert opened(tmp_path / "other/sub").branch() == "fix/it"
    assert opened().branch() == git("rev-parse", "HEAD")[:7]
