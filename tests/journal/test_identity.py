"""Undo knows a file by its identity: it moves it back, spares its other names, and never removes an only copy."""

import gzip
import os
import shutil
import time

import pytest

from tests.support.driver import contents, write
from tests.support.journal import HUGE, Window, tree
from treadle.errors import TreadleError
from treadle.journal.history import Undecided

pytestmark = pytest.mark.usefixtures("small_limit")

FILES = {
    ".git/HEAD": "ref: refs/heads/main\n",
    ".git/objects/1": "history",
    ".gitignore": "out/\n",
    "out/results.csv": "1,2\n",
    "node_modules/x/i.js": "module",
    "app/main.js": "main",
    "app/node_modules/y/i.js": "inner",
    "a.txt": "a\n",
    "b.txt": "b\n",
    "big.csv": HUGE,
    "other.csv": HUGE + b"other",
}


@pytest.mark.parametrize(
    "command",
    [
        "mv .git .git-old",
        "mv out results",
        "mv node_modules node_modules.bak",
        "mv app web",
        "mv out bower_components",
        "mkdir -p old/data && mv big.csv .git old/data",
        "mv big.csv a.txt",
        "mv big.csv big.old && echo new >big.csv",
        "mv other.csv third.csv && mv big.csv other.csv",
        "mv big.csv moved.csv && mkdir big.csv && echo 1 >big.csv/part",
        "mv a.txt c && mv b.txt a.txt && mv c b.txt",
    ],
)
def test_what_was_moved_is_moved_back_whether_or_not_it_was_copied(window, project, command):
    write(project, FILES)
    before = tree(project), contents(project), (project / "big.csv").stat().st_ino
    assert window.command(command).gaps == ""
    after = contents(project)
    window.history.undo()
    assert (tree(project), contents(project), (project / "big.csv").stat().st_ino) == before
    window.history.redo()
    assert contents(project) == after


def test_a_moved_repository_goes_back_with_what_was_added_to_it_since(window, project):
    write(project, FILES)
    window.command("mv .git .git-old")
    write(project, {".git-old/objects/2": "more"})
    assert "moved .git-old to .git." in window.history.undo()
    assert (project / ".git/objects/2").read_text() == "more"


def test_undo_asks_about_what_a_later_command_did_in_a_folder_that_moves_as_a_whole(window, project):
    write(project, FILES)
    window.command("mv node_modules vendor")
    window.command("echo patched >vendor/x/i.js")
    after = contents(project)
    with pytest.raises(Undecided, match=r"cannot take back the change to vendor/x/i\.js"):
        window.history.undo()
    assert contents(project) == after
    assert "your own work" not in window.history.undo(answer="keep")
    assert (project / "node_modules/x/i.js").read_text() == "patched\n"


def test_a_move_whose_old_place_is_taken_is_left(window, project):
    write(project, FILES)
    window.command("mv .git .git-old && mkdir .git && echo new >.git/HEAD")
    after = contents(project)
    with pytest.raises(Undecided, match=r"move of \.git to \.git-old cannot be undone"):
        window.history.undo()
    window.history.undo(answer="all")
    assert contents(project) == after


@pytest.mark.parametrize(
    "commands",
    [
        ["gzip big.csv"],
        ["gzip -k big.csv", "rm big.csv"],
        ["gzip -c big.csv >big.csv.gz && : >big.csv"],
        ["gzip -c ../outside.csv >big.csv.gz && rm ../outside.csv"],
        ["gzip -c node_modules/x/data >big.csv.gz && rm -r node_modules && mkdir node_modules"],
    ],
    ids=str,
)
@pytest.mark.parametrize("answer", ["keep", "all"])
def test_what_may_be_an_only_copy_is_never_removed(window, project, commands, answer):
    write(project, {"big.csv": HUGE, "../outside.csv": HUGE, "node_modules/x/data": HUGE, "a.txt": "a\n"})
    window.apply(window.edit("a.txt", b"edited\n"))
    for command in commands:
        window.command(command)
    after = contents(project)
    for path in ("", "big.csv.gz"):
        with pytest.raises(Undecided, match=r"only copy .* big\.csv\.gz"):
            window.history.undo(path)
    assert contents(project) == after
    assert "Kept: big.csv.gz" in window.history.undo(answer=answer)
    assert gzip.decompress((project / "big.csv.gz").read_bytes()) == HUGE
    assert (project / "a.txt").read_text() == "a\n"


def test_removing_a_scratch_file_outside_does_not_hold_up_the_undo(window, project):
    write(project, {"../scratch.sh": "true"})
    window.command("echo 1 >made")
    window.command("sh ../scratch.sh && rm ../scratch.sh")
    assert "removed made" in window.history.undo()


def test_a_backup_stays_if_a_later_turn_removed_its_original(window, project):
    write(project, FILES)
    window.command("cp -r .git backup")
    window.prompt()
    window.command("rm -r .git")
    with pytest.raises(TreadleError, match=r"Not recorded.*\.git/"):
        window.history.undo()
    with pytest.raises(Undecided, match="only copy"):
        window.history.undo()
    window.history.rewind(0)
    assert (project / "backup/objects/1").read_text() == "history"


def test_a_file_that_a_script_moved_in_from_outside_stays_and_an_unpacked_one_goes(window, project, tmp_path):
    write(tmp_path, {"thesis.txt": "years of work", "packed/old.txt": "old", "project/fetch.sh": "mv ../thesis.txt ."})
    os.utime(tmp_path / "packed/old.txt", (10**9, 10**9))
    shutil.make_archive(project / "old", "tar", tmp_path / "packed")
    while time.time() < (tmp_path / "thesis.txt").stat().st_ctime + 0.2:
        time.sleep(0.02)
    window.command("sh fetch.sh")
    with pytest.raises(Undecided, match=r"only copy .* thesis\.txt"):
        window.history.undo()
    window.history.undo(answer="all")
    assert (project / "thesis.txt").read_text() == "years of work"
    window.prompt()
    window.command("tar xf old.tar")
    assert "removed old.txt" in window.history.undo()


def test_what_a_deleted_file_became_stays_if_the_file_cannot_come_back(window, project):
    write(project, {"a.txt": "first\n"})
    window.command("gzip a.txt")
    write(project, {"a.txt": "mine\n"})
    window.history.undo()
    assert set(contents(project)) == {"a.txt", "a.txt.gz"}


@pytest.mark.parametrize(
    "command",
    ["ln -f b.txt a.txt", "mv b.txt a.txt", "ln -f twin.txt a.txt", "mv a.txt c; mv b.txt a.txt; mv c b.txt"],
)
def test_undo_never_writes_through_a_link_to_another_name(window, project, tmp_path, command):
    write(project, {"a.txt": "a\n", "b.txt": "b\n", "twin.txt": "a\n"})
    (project / "twin.txt").chmod(0o700)
    shutil.copytree(project, tmp_path / "backup", copy_function=os.link)
    before = tree(project)
    window.command(command)
    window.history.undo()
    assert tree(project) == tree(tmp_path / "backup") == before


@pytest.mark.parametrize("was_linked", [False, True])
def test_a_link_that_was_made_after_the_change_keeps_what_it_has(window, project, tmp_path, was_linked):
    write(project, {"a.txt": "old\n"})
    if was_linked:
        (tmp_path / "twin").hardlink_to(project / "a.txt")
    window.apply(window.edit("a.txt", b"new\n"))
    (tmp_path / "backup").hardlink_to(project / "a.txt")
    window.history.undo()
    assert ((project / "a.txt").read_text(), (tmp_path / "backup").read_text()) == ("old\n", "new\n")


@pytest.mark.parametrize(
    "command",
    [
        "mv button.js t && mv t Button.js",
        "mv components t && mv t Components",
        "mv button.js t && mv t Button.js && echo more >>Button.js",
        "mv components t && mv t Components && mv Components/a.js t && mv t Components/A.js",
        "mv big.csv t && mv t BIG.csv",
        "mv café t && mv t cafe\u0301",
        "rm button.js && mkdir BUTTON.js && echo 1 >BUTTON.js/inner",
    ],
)
def test_a_change_of_letter_case_is_undone_on_a_disk_that_ignores_it(caseless, home, command):
    files = ["button.js", "café", "components/a.js", "components/.DS_Store", "components/deep/b.js"]
    write(caseless, {name: f"{name}\n" for name in files} | {"big.csv": HUGE})
    before = tree(caseless)
    with Window(caseless, home) as window:
        window.command(command)
        after = tree(caseless)
        assert after != before
        window.history.undo()
        assert tree(caseless) == before
        window.history.redo()
        assert tree(caseless) == after


def test_a_reviewed_move_can_change_only_letter_case(caseless, home):
    write(caseless, {"button.js": "1\n"})
    with Window(caseless, home) as window:
        window.apply(window.move("button.js", "Button.js"))
        assert contents(caseless) == {"Button.js": b"1\n"}
        window.history.undo()
    assert contents(caseless) == {"button.js": b"1\n"}


def test_a_file_is_not_restored_over_the_users_namesake(caseless, home):
    write(caseless, {"notes.md": "old\n"})
    with Window(caseless, home) as window:
        window.command("rm notes.md")
        write(caseless, {"NOTES.md": "mine\n"})
        with pytest.raises(TreadleError, match=r"takes it for NOTES\.md"):
            window.history.undo()
    assert contents(caseless) == {"NOTES.md": b"mine\n"}


def test_a_removed_line_does_not_go_back_into_another_function(window, project):
    f, g = b"def f():\n    save()\n", b"def g():\n    save()\n"
    write(project, {"a.py": b"def f():\n    check()\n    save()\n\n" + g})
    window.apply(window.edit("a.py", f + b"\n" + g))
    write(project, {"a.py": g + b"\n" + f})
    with pytest.raises(TreadleError, match=r"a\.py has changed since"):
        window.history.undo()
    assert contents(project) == {"a.py": g + b"\n" + f}
