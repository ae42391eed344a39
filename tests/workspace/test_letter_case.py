"""The model's edits on a disk that ignores letter case, as a Mac's does."""

import asyncio

import pytest

from tests.support.caseless import caseless_folder
from tests.support.driver import Driver, contents, treadle, write
from tests.support.server import Reply, call
from treadle.events import Decision


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    with caseless_folder(tmp_path_factory.mktemp("disk")) as folder:
        yield folder


@pytest.fixture
def project(disk, tmp_path):
    folder = disk / tmp_path.name
    write(folder, {"src/button.js": "one\n", "README.md": "old\n"})
    return folder


async def approve_after_a_look(_):
    """Long enough for the review to start watching the files."""
    await asyncio.sleep(0.3)
    return Decision(True)


@pytest.mark.parametrize(
    ("path", "new_path", "moved"),
    [
        ("src/button.js", "src/Button.js", "src/Button.js"),
        ("SRC/BUTTON.js", "Src/Button.js", "src/Button.js"),
        ("src", "Src", "Src/button.js"),
    ],
)
async def test_a_move_may_change_only_letter_case_and_is_undone(project, server, path, new_path, moved):
    before = contents(project)
    server.play(call("move_file", path=path, new_path=new_path))
    async with Driver(project, server, whole_sets=True) as driver:
        driver.decisions = [approve_after_a_look]
        await driver.ask()
    assert (contents(project), len(driver.proposals)) == ({moved: b"one\n", "README.md": b"old\n"}, 1)
    assert treadle("undo", cwd=project).returncode == 0
    assert contents(project) == before


async def test_a_reply_may_change_the_case_of_a_name_and_edit_the_file(project, server):
    move = ("move_file", {"path": "src/button.js", "new_path": "src/Button.js"})
    server.play(
        Reply(calls=[move, ("replace_in_file", {"path": "src/Button.js", "old_text": "one", "new_text": "two"})])
    )
    async with Driver(project, server) as driver:
        await driver.ask()
    assert contents(project) == {"src/Button.js": b"two\n", "README.md": b"old\n"}


async def test_a_move_onto_another_spelling_of_another_file_is_refused(project, server):
    before = contents(project)
    server.play(call("move_file", path="src/button.js", new_path="readme.md"))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert contents(project) == before and "README.md exists already" in server.told


async def test_a_file_is_known_by_the_disks_spelling(project, server):
    server.play(call("read_file", path="Readme.md"), call("write_to_file", path="readme.md", content="new\n"))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert [proposal.edit.path for proposal in driver.proposals] == ["README.md"]
    assert contents(project)["README.md"] == b"new\n"


async def test_writing_one_spelling_and_deleting_the_other_leaves_the_file(project, server):
    rewrite = ("write_to_file", {"path": "src/Button.js", "content": "two\n"})
    server.play(
        call("read_file", path="src/button.js"), Reply(calls=[rewrite, ("delete_file", {"path": "src/button.js"})])
    )
    async with Driver(project, server) as driver:
        await driver.ask()
    assert "src/button.js" in contents(project) and "use move_file" in server.told
