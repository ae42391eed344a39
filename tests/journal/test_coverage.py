"""Which of the user's files a command's recording covers, and what is said of the rest."""

import errno
import os
import subprocess
import time

import pytest

from tests.support.driver import contents, write
from tests.support.journal import HUGE, Window, tree
from treadle.errors import TreadleError
from treadle.journal.history import Undecided
from treadle.workspace.folder import MAX_FILE_BYTES


@pytest.mark.parametrize(
    ("beside", "path"),
    [
        (".gitignore", "out/results.csv"),
        ("lib/CMakeCache.txt", "lib/main.c"),
        ("api/pyvenv.cfg", "api/lib/app.py"),
        ("data/CACHEDIR.TAG", "data/mine/notes.txt"),
        ("env/conda-meta/history", "env/run.py"),
    ],
)
def test_the_users_files_in_ignored_and_marked_folders_are_recorded(window, project, beside, path):
    write(project, {beside: "out/\n", path: "precious\n"})
    assert window.command(f"echo x >{path}").gaps == ""
    window.history.undo()
    assert (project / path).read_text() == "precious\n"


@pytest.mark.parametrize("command", ["rm data.db", "gzip -1 data.db", "head -c 1000000 /dev/zero >>data.db"])
def test_a_file_too_large_to_read_is_still_recorded(window, project, command):
    write(project, {"data.db": "rows"})
    os.truncate(project / "data.db", MAX_FILE_BYTES + 1)
    before = tree(project)
    window.command(command)
    window.history.undo()
    assert tree(project) == before


def test_a_build_folder_leaves_room_for_source(window, project, monkeypatch):
    monkeypatch.setattr("treadle.journal.recording.MAX_COPIED_BYTES", 400)
    write(project, {f"build/{number}.o": f"{number:>10}" for number in range(50)})
    window.command("true")
    write(project, {"main.c": "x" * 90})
    window.command("rm main.c")
    assert "restored main.c" in window.history.undo()


def test_a_change_deep_inside_a_skipped_folder_is_noticed(window, project):
    write(project, {"node_modules/x/lib/i.js": "1", "patch.sh": "echo 22 >node_modules/x/lib/i.js"})
    assert window.command("mkdir node_modules/x/.cache && echo 1 >node_modules/x/.cache/a").gaps == ""
    assert window.command("sh patch.sh").gaps.endswith(": node_modules/.")


@pytest.mark.usefixtures("small_limit")
@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("rm -rf node_modules", "node_modules"),
        ("rm *.db", "big.db"),
        ("cd app && rm -r ../.git/objects", ".git/objects"),
        ("rm -r app", "app/node_modules"),
        ("echo x >../outside.txt", "/outside.txt"),
        ("sort --output=big.db a.txt", "big.db"),
        ("rm -rf out a.txt 2>/dev/null", ""),
        ("node_modules/x/i.js app", ""),
        ("echo it's \0", ""),
    ],
)
def test_a_command_that_names_something_beyond_undo_gets_a_warning(window, project, command, named):
    names = ["node_modules/x/i.js", "app/node_modules/y", ".git/objects/1", "out/a", "a.txt", "../outside.txt"]
    write(project, dict.fromkeys(names, "x") | {"big.db": HUGE})
    warning = window.journal.beyond_undo(command)
    assert warning.removesuffix(".").endswith(named) and bool(warning) == bool(named)


def test_folders_nested_past_the_limit_do_not_keep_the_rest_from_being_undone(window, project):
    write(project, {"a.py": "1\n"})
    try:
        recording = window.command(f"mkdir -p {'d/' * 1200} && rm a.py")
        assert "Not recorded" in recording.gaps
        window.history.undo()
        assert (project / "a.py").read_text() == "1\n"
    finally:
        subprocess.run(["rm", "-rf", project / "d"], check=True)


@pytest.mark.parametrize("damage", ["emptied", "zeroed", "zeroed unnoticed before a restart"])
def test_a_copy_that_a_power_cut_damaged_is_made_again(project, home, damage, monkeypatch):
    write(project, {"a": "precious"})
    os.utime(project / "a", (10**9, 10**9))
    monkeypatch.setattr("treadle.journal.scan.is_racy", lambda _: False)
    with Window(project, home) as window:
        window.command("true")
    (copy,) = (file for file in home.glob("sessions/.copies/*/*") if not file.suffix)
    copy.write_bytes(b"" if damage == "emptied" else b"\0" * 8)
    if damage == "zeroed":
        os.utime(copy, (time.time() + 1,) * 2)
    else:
        os.utime(copy, (0, 0))
    if "restart" in damage:
        os.utime(copy.with_name("last.scan"), (1, 1))
    with Window(project, home) as window:
        window.command("rm a")
        window.history.undo()
    assert contents(project) == {"a": b"precious"}


def test_a_damaged_snapshot_is_refused_with_its_files_name(window, project):
    write(project, {"a.txt": "precious"})
    window.command("rm a.txt")
    (snapshot,) = window.session.folder.glob("snapshots/*")
    snapshot.write_bytes(b"")
    with pytest.raises(TreadleError, match=r"a\.txt.* saved copy is missing or damaged"):
        window.history.undo()
    assert contents(project) == {}


def test_a_file_that_could_not_be_copied_after_the_command_is_copied_by_undo(window, project, monkeypatch):
    write(project, {"b.py": "old\n"})

    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def command():
        write(project, {"b.py": "newer\n", "c.py": "made\n"})
        full_disk.setattr("treadle.sessions.copies.write_fully", no_room)

    with monkeypatch.context() as full_disk:
        window.command(command)
    assert [edit.path for edit in window.history.changes()] == ["b.py", "c.py"]
    window.history.undo()
    assert contents(project) == {"b.py": b"old\n"}
    window.history.redo()
    assert contents(project) == {"b.py": b"newer\n", "c.py": b"made\n"}


@pytest.mark.usefixtures("small_limit")
def test_a_file_that_grew_past_the_limit_is_left_and_its_old_version_offered(window, project, home):
    write(project, {"log": "first\n"})
    window.command(lambda: write(project, {"log": HUGE}))
    with pytest.raises(Undecided, match="no copy of what is new in log"):
        window.history.undo()
    window.history.undo(answer="keep")
    assert [file.read_text() for file in home.glob("sessions/*/aside/*/before/log")] == ["first\n"]
    assert contents(project) == {"log": HUGE}
