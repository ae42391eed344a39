import asyncio
import os
import subprocess

import pytest

from tests.support.commands import until
from tests.support.driver import Driver, contents, treadle, write
from tests.support.server import Reply, call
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


def hook(project, script, name="pre-commit"):
    write(project / ".git/hooks", {name: f"#!/bin/sh\n{script}\n"})
    (project / ".git/hooks" / name).chmod(0o755)


class Work:
    """A session whose model does what the test says."""

    def __init__(self, driver, server):
        self.driver = driver
        self.server = server
        self.agent = driver.agent

    async def does(self, reply):
        self.server.play(reply, "Done.")
        await self.driver.ask()
        assert {result.status for result in self.driver.results} == {"ok"}

    async def runs(self, command):
        await self.does(call("execute_command", command=command))

    async def commit(self, message="Do it"):
        return await self.agent.project.commits.commit(await self.agent.plan_commit(), message)


@pytest.fixture
async def work(project, server):
    async with Driver(project, server) as driver:
        yield Work(driver, server)


async def test_only_the_sessions_files_go_in_and_the_rest_stays_staged(project, server, git, start):
    start({"sub/a": TEXT, "sub/gone": "g", "sub/old": "moved\n", "staged": "1", "edited": "1", ".gitignore": "*.log"})
    write(project, {"staged": "2", "edited": "2", "untracked": ""})
    git("add", "staged")
    odd = ["-n", ":(top)x", "*", 'a b\n"é', os.fsdecode(b"caf\xe9"), "gone/inner"]
    write(project.parent / "odd", dict.fromkeys(odd, b"x"))
    async with Driver(project / "sub", server) as driver:
        work = Work(driver, server)
        await work.runs("echo new >a; chmod +x a; rm gone; cp -R ../../odd/. .; mv old new; ln -s a link")
        await work.runs("touch run.log; echo A=1 >.env")
        plan = await work.agent.plan_commit()
        assert "The mode of a goes from 100644 to 100755." in work.agent.project.commits.notes(plan)
        said = await work.commit("#1 Do it\n\nWhy.")
    assert said.startswith("Committed 10 files as ")
    assert len(plan.changes) == 10
    assert "run.log is left out: git ignores it" in said
    assert ".env is left out" in said
    assert git("log", "-1", "--format=%B").strip() == "#1 Do it\n\nWhy."
    names = git("show", "--name-only", "--no-renames", "--format=", "-z").split("\0")[:-1]
    assert sorted(names) == sorted(f"sub/{name}" for name in ["a", "gone", "old", "new", "link", *odd])
    assert git("status", "--short").splitlines() == [" M edited", "M  staged", "?? sub/.env", "?? untracked"]


async def test_the_first_commit_can_be_made(project, git, work):
    write(project, {"staged": "1"})
    git("add", "staged")
    await work.runs("echo a >a")
    await work.commit()
    assert (git("ls-tree", "--name-only", "HEAD"), git("status", "--short")) == ("a\n", "A  staged\n")


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
async def test_the_users_own_work_in_the_same_file_stays_out(project, git, start, work, staged, end):
    git("config", "core.autocrlf", "input")
    start({"a": TEXT})
    write(project, {"a": TEXT.replace(b"one", b"before").replace(b"\n", end)})
    if staged:
        git("add", "a")
    await work.does(call("replace_in_file", path="a", search="three", replace="session"))
    disk = contents(project)["a"].replace(b"five", b"after")
    write(project, {"a": disk})
    (project / "a").chmod(0o755)
    committed = TEXT.replace(b"three", b"session")
    (shown,) = (await work.agent.plan_commit()).changes
    assert (shown.old, shown.new) == (TEXT, committed)
    assert "stay uncommitted" in await work.commit()
    assert git("show", "HEAD:a").encode() == committed
    assert git("ls-tree", "HEAD").startswith("100644")
    assert git("show", ":a").encode() == (committed.replace(b"one", b"before") if staged else committed)
    assert contents(project)["a"] == disk


async def test_only_the_shared_hunk_goes_in_and_it_is_named_beforehand(project, git, start, work):
    start({"a": TEXT})
    await work.runs("sed -i.bak s/two/session/ a; rm a.bak")
    adjusted = TEXT.replace(b"two", b"session, adjusted")
    write(project, {"a": adjusted + b"my own\n"})
    plan = await work.agent.plan_commit()
    assert plan.changes.edits[0].new == adjusted
    assert "a: your own work is mixed" in work.agent.project.commits.notes(plan)[0]
    assert "line 2" in await work.commit()
    assert git("show", "HEAD:a").encode() == adjusted


@pytest.mark.parametrize("command", ["/commit", "/commit Set it"])
def test_a_script_cannot_commit_the_users_lines(project, server, git, start, command):
    def run(*arguments):
        return treadle("run", "--host", server.url, "--approve", "all", *arguments, cwd=project)

    start({"a": TEXT})
    write(project, {"a": TEXT.replace(b"two", b"mine")})
    server.play(call("replace_in_file", path="a", search="mine", replace="mine, amended"), "Done.")
    assert run("Amend it").returncode == 0
    refused = run("--continue", command)
    assert refused.returncode != 0
    assert "a: your own work" in refused.stderr
    assert git("rev-list", "--count", "HEAD") == "1\n"


async def test_the_users_later_work_on_a_committed_file_stays_out(project, git, start, work):
    start({"b": TEXT})
    await work.runs("printf 'x\\ny\\nz\\n' >n")
    await work.commit()
    write(project, {"n": "mine\ny\n"})
    await work.runs("echo six >>b")
    await work.commit()
    assert (git("show", "--name-only", "--format="), git("status", "--short")) == ("b\n", " M n\n")
    with pytest.raises(TreadleError, match="left to commit"):
        await work.commit()


async def test_what_the_users_own_command_changed_stays_out(project, git, start, work):
    start({"a": TEXT, "b": TEXT})
    write(project, {"a": TEXT + b"stashed\n"})
    git("stash", "-q")
    async for _ in work.agent.shell("git stash pop"):
        pass
    await work.runs("echo six >>b")
    await work.commit()
    assert (git("show", "--name-only", "--format="), git("status", "--short")) == ("b\n", " M a\n")


async def test_work_that_the_model_stashed_and_brought_back_is_still_the_users(project, git, start, work):
    start({"a": TEXT})
    write(project, {"a": TEXT.replace(b"one", b"mine"), "notes": "mine\n"})
    for command in ("git stash -qu", "git stash pop -q", "echo six >>a"):
        await work.runs(command)
    await work.commit()
    assert git("show", "HEAD:a").encode() == TEXT + b"six\n"
    assert git("status", "--short") == " M a\n?? notes\n"


async def test_a_file_that_was_saved_while_a_command_ran_is_left_out_and_named(project, git, start, work):
    start({"a": TEXT, "b": TEXT})
    await work.runs("echo six >>a")
    os.mkfifo(project / ".git/go")
    running = asyncio.create_task(work.runs("touch .git/begun; read word <.git/go"))
    await until((project / ".git/begun").exists)
    await asyncio.sleep(1)
    write(project, {"b": "mine\n"})
    await asyncio.sleep(1)
    write(project, {".git/go": "go\n"})
    await running
    assert "b is left out" in await work.commit()
    assert git("status", "--short") == " M b\n"


@pytest.mark.parametrize("move", [call("move_file", path="n", to="m"), call("execute_command", command="mv n m")])
async def test_a_move_after_a_commit_is_a_rename_without_the_users_lines(project, git, start, work, move):
    start({"a": TEXT})
    await work.runs("seq 9 >n")
    await work.commit()
    write(project, {"n": contents(project)["n"] + b"mine\n"})
    await work.does(move)
    assert [edit.moved_from for edit in (await work.agent.plan_commit()).changes] == ["n"]
    await work.commit()
    assert (git("show", "--name-status", "--format="), git("status", "--short")) == ("R100\tn\tm\n", " M m\n")


async def test_a_committed_line_that_is_put_back_is_committed_again(project, git, start, work):
    start({"a": TEXT, "b": TEXT})
    write(project, {"a": TEXT.replace(b"one", b"mine")})
    await work.does(call("replace_in_file", path="a", search="four", replace="4"))
    await work.commit()
    await work.does(call("replace_in_file", path="a", search="4", replace="four"))
    await work.runs("echo six >>b")
    await work.commit()
    assert (git("show", "--name-only", "--format="), git("show", "HEAD:a").encode()) == ("a\nb\n", TEXT)


async def test_what_was_shown_is_committed_unless_head_has_moved(project, git, start, work):
    start({"a": TEXT})
    await work.runs("echo shown >a")
    commits = work.agent.project.commits
    stale = await work.agent.plan_commit()
    git("commit", "-qm", "Mine", "--allow-empty")
    with pytest.raises(TreadleError, match="HEAD has moved"):
        await commits.commit(stale, "Do it")
    plan = await work.agent.plan_commit()
    write(project, {"a": "saved meanwhile\n"})
    await commits.commit(plan, "Do it")
    assert git("show", "HEAD:a") == "shown\n"


async def test_copies_of_a_secret_stay_out_of_the_commit_and_the_draft(project, server, git, start, work):
    start({".gitignore": ".env\n", "a": TEXT, ".env.sample": "API_TOKEN=\n"})
    write(project, {".env": "HOST=localhost\nAPI_TOKEN=hunter2hunter2\n", "deploy/prod.env": "PIN=hunter3\n"})
    await work.runs("cp .env env.bak; cp .env .env.example; cp .env .env.sample; mv deploy/prod.env pin.txt")
    await work.runs("grep TOKEN .env | sed 's/.*=/token: /' >conf.yml; echo HOST=localhost >>a")
    server.play("Name the host")
    await work.agent.draft_commit(await work.agent.plan_commit())
    assert "hunter" not in str(server.chats[-1])
    said = await work.commit()
    assert git("show", "--name-only", "--format=") == "a\n"
    assert said.count("it holds a copy of a secret") == 5


@pytest.mark.parametrize(("staged", "status"), [("as it is\n", ""), ("an earlier text\n", "MM n\n")])
async def test_a_staged_text_is_dropped_only_if_the_commit_grew_from_it(project, git, start, work, staged, status):
    start({"a": TEXT})
    write(project, {"n": staged})
    git("add", "n")
    write(project, {"n": "as it is\n"})
    await work.runs("echo more >>n")
    assert "git has never had this file" in (await work.agent.plan_commit()).shared[0]
    said = await work.commit()
    assert git("status", "--short") == status
    if status:
        assert git("show", ":n") == staged
        assert "still staged" in said


async def test_a_failing_hook_changes_nothing_and_is_quoted(project, git, start, work):
    start({"a": TEXT, "staged": "1"})
    write(project, {"staged": "2"})
    git("add", "staged")
    hook(project, 'echo "lint: $(git diff --cached --name-only)" >&2; exit 1')
    await work.runs("echo x >new")
    before = git("ls-files", "--stage")
    with pytest.raises(TreadleError, match=r"lint: new$"):
        await work.commit()
    assert (git("ls-files", "--stage"), git("rev-list", "--count", "HEAD")) == (before, "1\n")


@pytest.mark.parametrize("code", [0, 1])
async def test_a_commit_of_the_users_during_a_hook_is_not_taken_for_ours(project, git, start, work, code):
    start({"a": TEXT, "b": "1"})
    await work.runs("echo x >a")
    hook(project, f"touch .git/begun; until [ -e .git/go ]; do sleep 0.05; done; exit {code}")
    committing = asyncio.create_task(work.commit())
    await until((project / ".git/begun").exists)
    write(project, {"b": "2"})
    git("commit", "-qnm", "Mine", "b")
    write(project, {".git/go": ""})
    with pytest.raises(TreadleError, match="Nothing was committed"):
        await committing
    hook(project, "true")
    await work.commit()
    assert (git("log", "--format=%s"), git("status", "--short")) == ("Do it\nMine\nfeat: start\n", "")


@pytest.mark.parametrize(("name", "status"), [("pre-commit", " M a\n"), ("post-commit", "")])
async def test_stopping_during_a_hook_leaves_the_index_true(project, git, start, work, name, status):
    start({"a": TEXT})
    await work.runs("echo x >a")
    hook(project, "touch .git/begun; sleep 60", name)
    committing = asyncio.create_task(work.commit())
    await until((project / ".git/begun").exists)
    committing.cancel()
    await asyncio.wait([committing])
    assert git("status", "--short") == status


async def test_what_a_hook_changed_is_reported_and_leaves_the_tree_clean(project, git, start, work):
    start({"a": TEXT, "b": TEXT})
    write(project, {"b": b"mine\n" + TEXT})
    await work.runs("echo x >a; echo six >>b")
    hook(project, "echo formatted >a; touch c; git add a b c")
    said = await work.commit()
    assert (git("show", "HEAD:a"), git("status", "--short")) == ("formatted\n", "")
    for words in ("Committed 3 files", "hook changed a", "your own changes in it went in too", "hook added c"):
        assert words in said
    assert "stay uncommitted" not in said


@pytest.mark.parametrize("action", ["merge", "cherry-pick", "rebase", "rebase --apply"])
async def test_a_resolved_conflict_is_left_to_git(project, git, start, work, action):
    start({"a": TEXT})
    git("branch", "other")
    start({"a": "ours\n"})
    git("checkout", "-q", "other")
    start({"a": "theirs\n"})
    with pytest.raises(subprocess.CalledProcessError):
        git(*action.split(), "main")
    await work.runs("echo resolved >a; git add a")
    with pytest.raises(TreadleError, match=f"A {action.split()[0]} .*under way"):
        await work.commit()


async def test_what_cannot_be_committed_says_why(project, work):
    with pytest.raises(TreadleError, match="changed no file"):
        await work.commit()
    await work.runs("mkdir inner; echo x >inner/x")
    with pytest.raises(TreadleError, match="not in a git repository"):
        await work.commit()
    await work.runs("git init -q; git init -q inner")
    with pytest.raises(TreadleError, match="not part of this repository"):
        await work.commit()
    await work.runs("echo a >a")
    with pytest.raises(TreadleError, match="message is empty"):
        await work.commit(" \n")


@pytest.mark.parametrize(("tracked", "spelled"), [("README.md", "readme.md"), ("caf\u00e9.md", "cafe\u0301.md")])
async def test_a_file_is_committed_under_gits_own_spelling(project, git, start, work, tracked, spelled):
    start({f"docs/{tracked}": TEXT})
    if not (project / "DOCS" / spelled).exists():
        pytest.skip("this disk tells the two spellings apart")
    edit = ("replace_in_file", {"path": f"DOCS/{spelled}", "search": "two", "replace": "2"})
    await work.does(Reply(calls=[edit, ("write_to_file", {"path": "DOCS/new.md", "content": "new\n"})]))
    await work.commit()
    assert git("ls-tree", "-rz", "--name-only", "HEAD") == f"docs/{tracked}\0docs/new.md\0"
    assert git("status", "--short") == ""


async def test_a_change_of_letter_case_is_a_rename(project, git, start, work):
    start({"button.js": TEXT})
    await work.runs("mv button.js between; mv between Button.js")
    await work.commit()
    assert (git("ls-tree", "--name-only", "HEAD"), git("status", "--short")) == ("Button.js\n", "")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("```\nfix: a\n\nWhy.\n```", "fix: a\n\nWhy."),
        ("Bitte sehr.\n\n```text\nfix: a\n```\nNoch etwas?", "fix: a"),
        ("Voici le message :\n\nfix: a", "fix: a"),
        ('**Commit message:** "fix: a"', "fix: a"),
        ("`a` is now `b`", "`a` is now `b`"),
        ("", "Update a"),
        ("feat: add six\n\n(Note: The above commit message follows the style.)", "feat: add six"),
    ],
)
async def test_the_draft_is_asked_for_with_the_style_and_without_secrets(project, git, start, work, answer, message):
    async def ask(prompt):
        asked.append(prompt)
        return answer

    asked = []
    start({"a": TEXT, "b.env": "A=hunter1", "key": "-----BEGIN PRIVATE KEY-----\nhunter3\n"})
    await work.runs("yes six | head -5000 >>a; echo A=hunter2 >b.env; echo none >key")
    assert await work.agent.project.commits.draft(await work.agent.plan_commit(), ask) == message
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


async def test_the_drafts_diff_is_shared_between_files_and_cut_at_marked_line_ends(server, start, work):
    start({"a": TEXT})
    await work.runs("seq -f 'source %g end' 900 >cart.py; seq -f 'check %g end' 900 >test_cart.py; echo six >>a")
    server.play("Add a cart")
    await work.agent.draft_commit(await work.agent.plan_commit())
    lines = server.told.split("\n")
    source, test = ([line for line in lines if line.startswith(word)] for word in ("+source", "+check"))
    assert "+six" in lines
    assert len(source) > 150 > len(test) > 50
    for kept in (source, test):
        assert kept[-1].endswith(" end")
        assert lines[lines.index(kept[-1]) + 1] == f"… ({900 - len(kept)} more lines cut)"
