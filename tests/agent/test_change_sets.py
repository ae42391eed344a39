import asyncio
import os

import pytest

from tests.support.driver import Driver, contents, write
from tests.support.journal import tree
from tests.support.server import Reply, call
from treadle import events
from treadle.events import ActionProposal, Decision

FILES = {"a.txt": b"one\ntwo\n", "b.txt": b"bee\n", "c.bin": b"\0\1"}
EDIT = ("replace_in_file", {"path": "a.txt", "old_text": "one", "new_text": "1"})
MOVE = ("move_file", {"path": "b.txt", "new_path": "sub/b.txt"})
DELETE = ("delete_file", {"path": "c.bin"})
CREATE = ("write_to_file", {"path": "d.txt", "content": "dee\n"})
AFTER = {"a.txt": b"1\ntwo\n", "sub/b.txt": b"bee\n", "d.txt": b"dee\n"}


@pytest.fixture
async def driver(project, server):
    write(project, FILES)
    async with Driver(project, server, whole_sets=True) as driver:
        yield driver


async def test_the_writes_of_one_reply_are_one_review_and_one_undo(driver, server, project):
    server.play(Reply(calls=[EDIT, MOVE, ("read_file", {"path": "a.txt"}), DELETE, CREATE]))
    await driver.ask()
    (proposal,) = driver.proposals
    assert [file.edit.letter for file in proposal.files] == ["M", "R", "D", "A"]
    assert contents(project) == AFTER
    assert [result.summary for result in driver.results] == ["+1 −1", "moved", "2 lines", "deleted", "+1 −0"]
    assert driver.results[2].result == "1\ntwo\n"
    driver.agent.history.undo()
    assert contents(project) == FILES


async def test_a_released_approver_is_asked_about_each_file(project, server):
    write(project, FILES)
    server.play(Reply(calls=[EDIT, MOVE, DELETE, CREATE]))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert [(each.edit.path, each.position) for each in driver.proposals] == [
        ("a.txt", 0),
        ("sub/b.txt", 1),
        ("c.bin", 2),
        ("d.txt", 3),
    ]
    assert driver.proposals[2].warnings == ("Deletes c.bin",)
    assert contents(project) == AFTER


async def test_each_file_has_its_own_answer(driver, server, project):
    server.play(Reply(calls=[EDIT, DELETE, CREATE]))
    answers = Decision(True, text="mine\n"), Decision(False, note="It is needed"), Decision(True)
    driver.decisions = [Decision(True, files=answers)]
    await driver.ask()
    assert contents(project) == FILES | {"a.txt": b"mine\n", "d.txt": b"dee\n"}
    assert [result.status for result in driver.results] == ["ok", "refused", "ok"]
    assert "It is needed" in driver.results[1].result


async def test_later_calls_build_on_earlier_ones(driver, server, project):
    edit_moved = ("replace_in_file", {"path": "sub/b.txt", "old_text": "bee", "new_text": "B"})
    again = ("move_file", {"path": "sub/b.txt", "new_path": "e.txt"})
    server.play(Reply(calls=[MOVE, edit_moved, again, CREATE, ("delete_file", {"path": "d.txt"})]))
    await driver.ask()
    (file,) = driver.proposals[0].files
    assert (file.edit.moved_from, file.edit.path) == ("b.txt", "e.txt")
    assert contents(project) == {"a.txt": FILES["a.txt"], "c.bin": FILES["c.bin"], "e.txt": b"B\n"}
    assert {result.status for result in driver.results} == {"ok"}


async def test_a_new_file_can_take_the_place_of_one_that_moves(driver, server, project):
    server.play(Reply(calls=[MOVE, ("write_to_file", {"path": "b.txt", "content": "new\n"})]))
    await driver.ask()
    assert contents(project) == FILES | {"b.txt": b"new\n", "sub/b.txt": b"bee\n"}


async def test_moving_a_folder_keeps_modes_and_links(driver, server, project):
    write(project, {"bin/run": "#!/bin/sh\n"})
    (project / "bin/run").chmod(0o750)
    (project / "bin/alias").symlink_to("run")
    server.play(call("move_file", path="bin", new_path="tools"))
    await driver.ask()
    assert (project / "tools/run").stat().st_mode & 0o777 == 0o750
    assert os.readlink(project / "tools/alias") == "run"  # noqa: PTH115
    assert not (project / "bin").exists()


@pytest.mark.parametrize("target", ["new/place", None])
async def test_a_folder_goes_whole_and_comes_back_whole(driver, server, project, target):
    write(project, {"old/a.py": "a = 1\n", "old/deep/b": "b"})
    (project / "old/empty/inner").mkdir(parents=True)
    (project / "old").chmod(0o700)
    before = tree(project)
    server.play(call("move_file", path="old", new_path=target) if target else call("delete_file", path="old"))
    await driver.ask()
    after = tree(project)
    moved = {target + path[3:]: entry for path, entry in before.items() if target and path.startswith("old")}
    assert {path: entry for path, entry in after.items() if path not in (*FILES, "new")} == moved
    driver.agent.history.undo()
    assert tree(project) == before
    driver.agent.history.redo()
    assert tree(project) == after


async def test_a_folder_stays_while_it_holds_a_file_that_was_unticked_or_has_just_been_saved(driver, server, project):
    async def save_meanwhile(_):
        write(project, {"two/mine": "mine"})
        return Decision(True)

    write(project, {"one/a": "a", "one/b": "b", "two/a": "a", "three/a": "a"})
    server.play(*(call("delete_file", path=path) for path in ("one", "two", "three/a")))
    driver.decisions = [Decision(True, files=(Decision(True), Decision(False))), save_meanwhile]
    await driver.ask()
    assert contents(project) == FILES | {"one/b": b"b", "two/mine": b"mine"}
    assert (project / "three").is_dir()


async def test_a_definition_that_moves_to_another_file_of_the_set_is_not_said_to_be_removed(driver, server, project):
    write(project, {"m.py": "def kept(): pass\ndef moved(): pass\ndef lost(): pass\n"})
    cut = ("replace_in_file", {"path": "m.py", "old_text": "def moved(): pass\ndef lost(): pass\n", "new_text": ""})
    server.play(Reply(calls=[cut, ("write_to_file", {"path": "n.py", "content": "def moved(): pass\n"})]))
    await driver.ask()
    assert [file.warnings for file in driver.proposals[0].files] == [("Removes lost",), ()]


async def test_deleting_a_link_leaves_its_target(driver, server, project):
    (project / "alias").symlink_to("a.txt")
    server.play(call("delete_file", path="alias"))
    await driver.ask()
    assert contents(project) == FILES


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (call("move_file", path="a.txt", new_path="b.txt"), "exists already"),
        (call("move_file", path="a.txt", new_path="../a.txt"), "outside the workspace"),
        (call("move_file", path="none", new_path="x"), "no file at none"),
        (call("delete_file", path="."), "does not name a file"),
    ],
)
async def test_a_bad_move_or_deletion_changes_nothing(driver, server, project, reply, told):
    server.play(reply)
    await driver.ask()
    assert told in server.told
    assert contents(project) == FILES


async def test_a_secret_cannot_be_moved_to_a_harmless_name_unasked(project, server):
    write(project, {".env": "TOKEN=hunter2\n"})
    server.play(call("move_file", path=".env", new_path="notes.txt"), call("read_file", path="notes.txt"))
    async with Driver(project, server, approve="edits") as driver:
        driver.decisions = [Decision(False)]
        await driver.ask()
    assert [type(proposal) for proposal in driver.proposals] == [ActionProposal]
    assert "hunter2" not in str(server.chats)


async def test_a_file_saved_while_its_deletion_waits_stays(driver, server, project):
    async def save(_):
        (project / "b.txt").write_text("mine\n")
        await asyncio.Event().wait()

    server.play(Reply(calls=[EDIT, ("delete_file", {"path": "b.txt"})]))
    driver.decisions = [save]
    await driver.ask()
    assert "b.txt" in driver.proposals[1].note
    assert contents(project) == FILES | {"a.txt": b"1\ntwo\n", "b.txt": b"mine\n"}


async def test_a_set_with_a_file_that_cannot_be_written_lands_not_at_all_and_keeps_the_users_text(
    driver, server, project, home
):
    async def edit_and_block(_):
        (project / "sub").write_text("in the way\n")
        return Decision(True, files=(Decision(True), Decision(True, text="my own\n")))

    server.play(Reply(calls=[EDIT, ("write_to_file", {"path": "sub/new.txt", "content": "x"})]))
    driver.decisions = [edit_and_block]
    await driver.ask()
    assert contents(project) == FILES | {"sub": b"in the way\n"}
    assert list(contents(home / "unapplied").values()) == [b"my own\n"]
    assert any("unapplied" in notice.text for notice in driver.of(events.Notice))


@pytest.mark.parametrize("between", [[], [("execute_command", {"command": "true"})]])
async def test_an_overwrite_after_an_edit_keeps_the_line_that_the_user_saved(project, server, between):
    def after_the_user_saved(_):
        (project / "a.txt").write_text("one\ntwo\nmine\n")
        return Reply(calls=[EDIT, *between, ("write_to_file", {"path": "a.txt", "content": "1\n2\n"})])

    write(project, FILES)
    server.play(call("read_file", path="a.txt"), after_the_user_saved)
    async with Driver(project, server, approve="all") as driver:
        await driver.ask()
    assert (project / "a.txt").read_text() == "1\ntwo\nmine\n"


async def test_a_failed_check_is_about_the_file_that_landed_and_leaves_a_rejection_as_it_is(project, server):
    write(project, FILES)
    server.play(Reply(calls=[EDIT, CREATE]))
    async with Driver(project, server, check_command="echo broken; false") as driver:
        driver.decisions = [Decision(True), Decision(False, note="Not that one")]
        await driver.ask()
    landed, rejected = driver.results
    assert (landed.status, "broken" in landed.result) == ("failed", True)
    assert (rejected.status, "Fix the cause" in rejected.result) == ("refused", False)


async def test_what_a_command_changed_is_named_and_can_be_undone(driver, server, project):
    server.play(call("execute_command", command="rm a.txt; echo new >e.txt"))
    await driver.ask()
    assert server.told.endswith("Changed D a.txt, A e.txt")
    driver.agent.history.undo()
    assert contents(project) == FILES


@pytest.mark.parametrize(
    "command",
    ["sed -i.bak s/./z/ a.txt", "find . -name '*.txt' -delete", "sort -o a.txt /dev/null", "uniq /dev/null a.txt"],
)
async def test_a_program_that_usually_only_reads_is_undone_too(driver, server, project, command):
    server.play(call("execute_command", command=command))
    await driver.ask()
    assert contents(project) != FILES
    driver.agent.history.undo()
    assert contents(project) == FILES


@pytest.mark.parametrize("then", [[], [("write_to_file", {"path": "a.txt", "content": "anew\n"})]])
async def test_a_deletion_spares_a_line_that_was_saved_after_the_model_read_the_file(project, server, then):
    def model(_):
        if len(server.chats) > 2:
            return Reply("Done.")
        write(project, {"a.txt": "one\nmine\n"})
        return Reply(calls=[("delete_file", {"path": "a.txt"}), *then])

    write(project, {"a.txt": "one\n"})
    server.play(call("read_file", path="a.txt"))
    server.otherwise = model
    async with Driver(project, server, approve="edits") as driver:
        await driver.ask()
    assert "changed on disk since you read it" in driver.results[1].result
    assert contents(project) == {"a.txt": b"one\nmine\n"}


async def test_each_file_of_a_patch_goes_back_for_its_syntax_only_once(project, server):
    def patch(a, b):
        return call(
            "apply_patch", patch=f"*** Begin Patch\n*** Add File: a.py\n+{a}\n*** Add File: b.py\n+{b}\n*** End Patch"
        )

    server.play(patch("a = (", "b = 1"), patch("a = (", "b = ("), patch("a = (", "b = ("))
    async with Driver(project, server, whole_sets=True) as driver:
        await driver.ask()
    assert [result.status for result in driver.results] == ["failed", "failed", "ok"]


CLASS = "// An Oops.\nexport class Oops extends Error {\n  name = 'Oops';\n  isOops() { return true; }\n}\n"
ONE = "function one() { return 1; }\n"
RENAME = ("rename_symbol", {"path": "a.ts", "name": "Oops", "new_name": "Fault"})


@pytest.mark.parametrize(
    ("in_place_of_one", "warnings"),
    [(ONE.replace("one", "uno"), ()), ("", ("Removes one",)), ("function two() { return 2; }\n", ("Removes one",))],
)
async def test_a_renamed_definition_is_not_warned_of_as_removed(project, server, in_place_of_one, warnings):
    write(project, {"a.ts": CLASS + ONE})
    edit = ("replace_in_file", {"path": "a.ts", "old_text": ONE, "new_text": in_place_of_one})
    server.play(Reply(calls=[RENAME, edit]))
    async with Driver(project, server, whole_sets=True) as driver:
        await driver.ask()
    assert [file.warnings for file in driver.proposals[0].files] == [warnings]
    assert "class Fault" in (project / "a.ts").read_text()
