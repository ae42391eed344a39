"""Folders beside the workspace: the rest of its repository, and those that the user adds."""

from pathlib import Path

import pytest

from tests.support.driver import Driver, contents, treadle, write
from tests.support.guided import CALC, FIXED, Respondent, block
from tests.support.server import Reply, call
from treadle.events import Decision

FILES = {"calc.py": CALC.encode(), "old/a.txt": b"a\n", "b.txt": b"b\n"}
FIX = ("replace_in_file", {"path": "../library/calc.py", "old_text": "a - b", "new_text": "a + b"})
HERE = ("write_to_file", {"path": "calc.py", "content": "here = 1\n"})


@pytest.fixture
def library(tmp_path):
    write(tmp_path / "library", FILES)
    return tmp_path / "library"


async def test_a_subfolder_reads_its_repository_unasked_but_for_secrets_and_finds_the_check_above(project, server):
    write(project, {".git/HEAD": "", "go.mod": "module x", ".env": "KEY=correct-horse-9", "source/a.go": ""})
    reads = [("read_file", {"path": "../go.mod"}), ("search_files", {"pattern": "x|KEY", "path": ".."})]
    server.play(Reply(calls=reads), call("read_file", path="../.env"), call("delete_file", path="../go.mod"))
    async with Driver(project / "source", server) as driver:
        driver.decisions = [Decision(False)]
        await driver.ask()
    assert [result.status for result in driver.results] == ["ok", "ok", "refused", "failed"]
    assert [proposal.title for proposal in driver.proposals] == [f"Let the model read {project}/.env"]
    assert "correct-horse" not in str(server.chats)
    assert "`cd .. && go test ./...`" in server.chats[0]["messages"][0]["content"]


async def test_a_home_folder_under_git_is_not_opened(tmp_path, server):
    write(tmp_path / "user", {".git/HEAD": "", "diary.txt": "dear", "work/a.txt": ""})
    server.play(call("read_file", path="../diary.txt"))
    async with Driver(tmp_path / "user/work", server) as driver:
        await driver.ask()
    assert len(driver.proposals) == 1


async def test_changes_in_an_added_folder_are_reviewed_shown_and_undone_with_the_rest(project, library, server):
    move = ("move_file", {"path": f"{library}/old", "new_path": f"{library}/new"})
    server.play(Reply(calls=[FIX]), "Refused.")
    server.play(Reply(calls=[HERE, FIX, move, ("delete_file", {"path": "../library/b.txt"})]))
    async with Driver(project, server, whole_sets=True, check_command="false") as driver:
        await driver.ask()
        assert "outside the workspace" in driver.results[0].result
        driver.agent.add_folder(Path("../library"))
        await driver.ask()
        assert str(library) in server.chats[2]["messages"][-1]["content"]
        assert server.chats[2]["messages"][0] == server.chats[0]["messages"][0]
        (proposal,) = driver.proposals
        changed = {"calc.py", *(f"{library}/{name}" for name in ("calc.py", "new/a.txt", "b.txt"))}
        assert {file.edit.path for file in proposal.files} == changed
        assert contents(library) == {"calc.py": FIXED.encode(), "new/a.txt": b"a\n"}
        assert not (library / "old").exists()
        history = driver.agent.history
        assert set(history.changes().paths) == changed
        history.undo("../library/calc.py")
        assert ((library / "calc.py").read_text(), (project / "calc.py").exists()) == (CALC, True)
        history.undo()
    assert (contents(library), contents(project)) == (FILES, {})


async def test_an_added_folder_keeps_the_workspaces_guards(project, library, server):
    write(library, {".env": "KEY=correct-horse-9", "notes.txt": "it is correct-horse-9"})
    write(library.parent, {"beyond.txt": "kept"})
    (library / "link").symlink_to("../beyond.txt")
    overwrite = call("write_to_file", path="../library/b.txt", content="new\n")
    server.play(call("read_file", path="../library/notes.txt"), call("read_file", path="../library/.env"))
    server.play(call("write_to_file", path="../library/link", content="x"))
    server.play(call("move_file", path="../library/b.txt", new_path="b.txt"), overwrite, overwrite)
    async with Driver(project, server, approve="edits") as driver:
        driver.agent.add_folder(library)
        driver.decisions = [Decision(False)]
        await driver.ask()
    assert [result.status for result in driver.results] == ["ok", "refused", "failed", "failed", "failed", "ok"]
    assert "correct-horse" not in str(server.chats)
    assert (library.parent / "beyond.txt").read_text() == "kept"


async def test_a_change_to_two_folders_lands_whole_or_not_at_all(project, library, server):
    async def block_the_way(proposal):
        (library / "sub").write_text("a file")
        return Decision(True)

    write(project, {"run.sh": "echo\n"})
    (project / "run.sh").chmod(0o755)
    there = ("write_to_file", {"path": "../library/sub/c.txt", "content": "c\n"})
    server.play(Reply(calls=[HERE, ("delete_file", {"path": "run.sh"}), there]))
    async with Driver(project, server, whole_sets=True) as driver:
        driver.agent.add_folder(library)
        driver.decisions = [block_the_way]
        await driver.ask()
    assert [result.status for result in driver.results] == ["failed"] * 3
    assert contents(project) == {"run.sh": b"echo\n"}
    assert (project / "run.sh").stat().st_mode & 0o777 == 0o755
    assert (driver.agent.session.log.applied, driver.agent.session.log.undone) == ([], [])


async def test_a_guided_model_edits_a_file_that_the_prompt_names_there(project, library, server):
    server.otherwise = model = Respondent()
    model.says(block(FIXED), picks=["change"])
    async with Driver(project, server, protocol="plain") as driver:
        driver.agent.add_folder(library)
        await driver.ask("Make add in ../library/calc.py add")
    assert ((library / "calc.py").read_text(), contents(project)) == (FIXED, {})


def test_the_flag_adds_a_folder_and_a_later_process_undoes_there(project, library, server):
    server.play(Reply(calls=[FIX]))
    run = ("run", "--host", server.url, "--approve", "edits", "--add-dir")
    assert "is not a folder" in treadle(*run, "../nowhere", "Fix", cwd=project).stderr
    assert treadle(*run, "../library", "Fix", cwd=project).returncode == 0
    assert (library / "calc.py").read_text() == FIXED
    assert treadle("undo", cwd=project).returncode == 0
    assert contents(library) == FILES


async def test_an_added_folder_can_be_listed_and_searched(project, library, server):
    looks = [("list_files", {"path": path}) for path in ("../library", "../library/missing")]
    server.play(Reply(calls=[*looks, ("search_files", {"pattern": "def add", "path": str(library)})]))
    async with Driver(project, server) as driver:
        driver.agent.add_folder(library)
        await driver.ask()
    listing, missing, found = driver.results
    assert ("b.txt" in listing.result, f"{library}/calc.py" in found.result, driver.proposals) == (True, True, [])
    assert "does not exist" in missing.result
