"""Change sets, and undo, redo, diff and rewind by whole turns."""

import os
import shutil
import struct
import subprocess

import pytest

from tests.support.driver import contents, write
from tests.support.journal import Window, tree
from treadle.changes.edit import FileEdit
from treadle.cli import main
from treadle.errors import Refusal, TreadleError
from treadle.journal.transaction import Overtaken

# Owner rw, user 1234 r, group r, mask r, others nothing.
ACL_ENTRIES = ((1, 6, -1), (2, 4, 1234), (4, 4, -1), (16, 4, -1), (32, 0, -1))
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in ACL_ENTRIES)


@pytest.fixture
def window(project, home):
    write(project, {"a": "1\n2\n3\n", "b": "b\n", "c": "c\n"})
    with Window(project, home) as window:
        window.prompt("Move things")
        yield window


def rearrange(window):
    window.apply(window.edit("a", b"one\n2\n3\n"), window.move("b", "lib/b"))
    window.prompt("and drop c", steering=True)
    window.apply(window.delete("c"), window.edit("d", b"d\n"))


def test_undo_and_redo_take_a_whole_turn_and_name_what_they_did(window, project):
    before = tree(project)
    rearrange(window)
    after = tree(project)
    window.prompt("A question, which changes nothing")
    assert window.history.undo() == "Undid the turn “Move things”: restored a, c; moved lib/b to b; removed d."
    assert tree(project) == before
    assert window.history.redo() == "Redid the turn “Move things”: restored a, d; moved b to lib/b; removed c."
    assert tree(project) == after


def test_one_conflict_stops_the_whole_undo_and_single_files_can_still_go_back(window, project):
    rearrange(window)
    write(project, {"a": "mine\n2\n3\n"})
    before = tree(project)
    with pytest.raises(TreadleError, match="Nothing was undone: a has changed since"):
        window.history.undo()
    assert tree(project) == before
    assert window.history.undo("./c") == "Undid one change: restored c."


def test_a_moved_file_goes_back_with_the_users_later_edits(window, project):
    window.apply(window.move("b", "lib/b"))
    write(project, {"lib/b": "b\nmine\n"})
    window.history.undo("b")
    assert (project / "b").read_text() == "b\nmine\n" and not (project / "lib").exists()


def test_two_files_can_swap_places(window, project):
    before = tree(project)
    window.apply(window.move("b", "c"), window.move("c", "b"))
    assert (tree(project)["b"], tree(project)["c"]) == (before["c"], before["b"])
    window.history.undo()
    assert tree(project) == before


def test_the_diff_and_the_preview_show_the_turn_the_session_and_the_way_back(window, project):
    def shown(changes):
        return [(edit.letter, edit.source, edit.path) for edit in changes]

    rearrange(window)
    second = window.prompt("Again")
    window.apply(window.move("lib/b", "e"))
    before = tree(project)
    assert shown(window.history.changes()) == [("R", "lib/b", "e")]
    assert shown(window.history.changes(True)) == [("M", "a", "a"), ("D", "c", "c"), ("A", "d", "d"), ("R", "b", "e")]
    assert shown(window.history.preview(second)) == [("R", "e", "lib/b")]
    assert tree(project) == before
    assert window.history.rewind(second) == "Rewound the conversation and the files: moved e to lib/b."
    assert [text for _, text in window.history.prompts()] == ["Move things", "and drop c"]


@pytest.mark.parametrize("saved", [{"a": "mine\n"}, {"lib/b": "mine\n"}, {"c": "mine\n"}, {"d": "mine\n"}], ids=str)
@pytest.mark.parametrize("while_saving", [False, True])
def test_a_save_before_the_write_stops_the_whole_set(window, project, monkeypatch, saved, while_saving):
    edits = window.edit("a", b"A\n"), window.move("b", "lib/b"), window.delete("c"), window.edit("d", b"mine\n")
    expected, append = contents(project) | dict.fromkeys(saved, b"mine\n"), window.session.append
    monkeypatch.setattr(window.session, "append", lambda *entries: (append(*entries), write(project, saved)))
    write(project, {} if while_saving else saved)
    with pytest.raises(Overtaken):
        window.apply(*edits)
    assert (contents(project), window.session.log.applied) == (expected, [])


def test_a_file_where_a_folder_is_needed_is_refused_with_the_cause(window):
    with pytest.raises(Refusal, match="b is a file"):
        window.apply(window.edit("a", b"A\n"), FileEdit("b/new", None, b""))


@pytest.mark.parametrize("action", ["edit", "move", "delete", "command"])
def test_attributes_and_acls_are_kept(window, project, action):
    try:
        os.setxattr(project / "a", "user.origin", b"\0here")
        os.setxattr(project / "a", "system.posix_acl_access", ACL)
    except (AttributeError, OSError):
        pytest.skip("needs a file system with attributes and ACLs")
    before = tree(project)
    if action == "command":
        window.command("rm a; echo new >a")
    elif action == "delete":
        window.apply(window.delete("a"))
    else:
        path = "a" if action == "edit" else "moved"
        window.apply(FileEdit(path, b"1\n2\n3\n", b"new\n", moved_from="a" * (action == "move")))
        assert tree(project)[path] == (b"new\n", *before["a"][1:])
    window.history.undo()
    assert tree(project) == before


def test_an_edit_keeps_hard_links_and_writes_through_a_symbolic_one(window, project):
    (project / "twin").hardlink_to(project / "a")
    (project / "link").symlink_to("a")
    window.apply(window.edit("link", b"new\n"))
    assert (project / "link").is_symlink() and (project / "twin").read_text() == "new\n"
    window.history.undo("link")
    assert (project / "twin").read_text() == "1\n2\n3\n"


def test_undoing_a_creation_spares_the_file_behind_a_link_that_took_its_place(window, project):
    window.apply(window.edit("a.py", b"x\n"))
    (project / "a.py").rename(project / "b.py")
    (project / "a.py").symlink_to("b.py")
    with pytest.raises(TreadleError, match="would be lost"):
        window.history.undo()
    assert (project / "b.py").read_text() == "x\n"


def test_an_undo_that_cannot_be_recorded_changes_nothing(window, project):
    rearrange(window)
    after, entries = tree(project), window.session.folder / "entries.json"
    entries.rename(entries.with_name("away"))
    with pytest.raises(TreadleError, match="Cannot save the session"):
        window.history.undo()
    assert tree(project) == after


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_shell_commands_need_no_server_and_git_applies_the_diff(window, project, monkeypatch, capsysbinary):
    lines = [b"%d\r\n" % number for number in range(30)]
    write(project, {"long one": b"".join(lines) + b"\xe9"})
    before = tree(project)
    rearrange(window)
    window.apply(window.edit("long one", b"".join([*lines[1:4], b"x\r\n", *lines[4:20], *lines[21:]]) + b"\xe8"))
    after = tree(project)
    monkeypatch.chdir(project)
    assert main(["diff"]) == 0
    patch = capsysbinary.readouterr().out
    assert main(["undo"]) == 1 and b"another treadle window" in capsysbinary.readouterr().err
    window.session.close()
    assert (main(["undo"]), tree(project)) == (0, before)
    assert (main(["redo", "--resume", window.session.id]), tree(project)) == (0, after)
    subprocess.run(["git", "apply", "--reverse"], input=patch, check=True)
    assert tree(project) == before
