"""Recording what a command changes, and undoing it."""

import asyncio
import os
import shutil
import subprocess
import threading
import time

import pytest

from tests.support.driver import contents, write
from tests.support.journal import Window, tree
from treadle.errors import TreadleError
from treadle.journal import scan
from treadle.journal.history import Undecided
from treadle.journal.journal import Journal
from treadle.journal.transaction import delete_session
from treadle.workspace.versions import MAX_COPIED_FILE_BYTES


def stored(home):
    """The distinct copies, however many links each has."""
    files = [*home.glob("sessions/.copies/*/*"), *home.glob("sessions/*/snapshots/*")]
    return sorted({file.stat().st_ino: file.read_bytes() for file in files if not file.suffix}.values())


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_undo_brings_back_all_that_reset_and_clean_took(window, project):
    write(project, {"app.py": "1\n", ".gitignore": ".env\n"})
    setup = "git init -q && git add . && git -c user.name=a -c user.email=a@b.c commit -qm first"
    subprocess.run(setup, shell=True, cwd=project, check=True)
    write(project, {"app.py": "uncommitted\n", ".env": "KEY=1\n", "notes/picture.png": b"\x89PNG\0"})
    (project / ".env").chmod(0o600)
    (project / "empty").mkdir(0o700)
    (project / "link").symlink_to("notes")
    before = tree(project)
    recording = window.command("git reset -q --hard && git clean -qfdx")
    assert recording.changed == [
        ("D", ".env"),
        ("M", "app.py"),
        ("D", "empty/"),
        ("D", "link"),
        ("D", "notes/picture.png"),
    ]
    assert [edit.letter for edit in window.history.changes()] == ["D", "M", "D", "D"]
    assert "restored .env, app.py, empty/, link, notes/picture.png." in window.history.undo()
    assert tree(project) == before


def test_what_is_skipped_is_named_when_it_changes_and_again_on_undo(window, project):
    recorded = ["env/pyvenv.cfg", "dist/a.js", "src/build/kept.py", ".gitignore"]
    skipped = ["node_modules/x/i.js", "env/lib/site-packages/a.py", "__pycache__/a.pyc", "huge"]
    write(project, dict.fromkeys(recorded + skipped, "dist/\n"))
    os.truncate(project / "huge", MAX_COPIED_FILE_BYTES + 1)
    assert window.command("true").gaps == ""
    recording = window.command("rm -r * .gitignore")
    assert recording.gaps.endswith(": env/lib/site-packages/, huge, node_modules/.")
    with pytest.raises(Undecided, match="cannot put back env/lib/site-packages/, huge, node_modules/"):
        window.history.undo()
    assert contents(project) == {}
    assert recording.gaps in window.history.undo(answer="keep")
    assert set(contents(project)) == set(recorded)


def test_a_folder_that_stops_being_skipped_is_not_taken_for_the_commands_work(window, project):
    write(project, {"target/CACHEDIR.TAG": "", "target/debug/a": "mine"})
    assert window.command("rm target/CACHEDIR.TAG").changed == [("D", "target/CACHEDIR.TAG")]


def test_past_the_limits_small_files_come_first_and_the_gap_is_said(window, project, monkeypatch):
    monkeypatch.setattr("treadle.journal.recording.MAX_COPIED_BYTES", 100)
    monkeypatch.setattr(scan, "MAX_PATHS", 3)
    write(project, {"a": "x" * 99, "b": "y" * 10, "c": "z" * 10, "deep/d": "w"})
    recording = window.command("rm a b c")
    assert recording.changed == [("D", "b"), ("D", "c")]
    assert "back: a" in recording.gaps and "Only the first" in recording.gaps


def test_a_rewrite_that_keeps_the_files_stamp_is_still_seen(window, project, monkeypatch):
    write(project, {"a": "old"})
    second = time.time_ns() // 10**9 * 10**9
    monkeypatch.setattr(scan, "stamp_of", lambda info: (second, second, info.st_size, info.st_ino, info.st_mode))
    assert window.command(lambda: write(project, {"a": "new"})).changed == [("M", "a")]


async def test_a_stopped_command_is_recorded(window, project):
    async def command():
        async with window.journal.recording("1"):
            write(project, {"half": "done"})
            task.cancel()
            await asyncio.sleep(60)

    task = asyncio.create_task(command())
    await asyncio.wait([task])
    assert task.cancelled() and "removed half" in window.history.undo()


async def test_the_first_scan_leaves_the_loop_free_and_can_be_cancelled(window, project, monkeypatch):
    write(project, {"a": "1", "b": "2"})
    reading, cancelled, read = threading.Event(), threading.Event(), []

    def slow(path):
        read.append(reading.set() or cancelled.wait(30))
        return None, b""

    monkeypatch.setattr(scan, "examine", slow)
    task = asyncio.create_task(window.journal.prescan())
    await asyncio.to_thread(reading.wait, 30)
    task.cancel()
    await asyncio.sleep(0)
    cancelled.set()
    await asyncio.wait([task])
    assert read == [True]


def test_a_save_that_cannot_be_told_from_the_commands_work_is_set_aside(window, project, home):
    write(project, {"notes": "old\n"})
    window.command(lambda: write(project, {"notes": "mine\n", "made": "x"}))
    assert window.history.undo() == "Undid the turn “Tidy up”: restored notes; removed made."
    (aside,) = home.glob("sessions/*/aside/*/after")
    assert contents(aside)["notes"] == b"mine\n"
    window.history.redo("notes")
    assert contents(project) == {"notes": b"mine\n"}


def test_later_work_on_a_commands_file_holds_up_neither_the_rest_nor_older_turns(window, project, home):
    window.apply(window.edit("older", b"1\n"))
    write(project, {"a": "precious\n", "b": "2\n"})
    window.prompt()
    window.command("echo reset >a; rm b")
    write(project, {"a": "mine\n"})
    assert "aside" in window.history.undo()
    assert [file.read_text() for file in home.glob("sessions/*/aside/*/before/a")] == ["precious\n"]
    window.history.undo()
    assert contents(project) == {"a": b"mine\n", "b": b"2\n"}


def test_undo_never_writes_through_a_link_that_replaced_a_folder(window, project, tmp_path):
    write(project, {"lib/a": "1"})
    window.command("rm lib/a")
    (project / "lib").rmdir()
    (tmp_path / "outside").mkdir()
    (project / "lib").symlink_to(tmp_path / "outside")
    window.history.undo()
    assert contents(tmp_path / "outside") == {}


def test_undoing_a_hard_link_leaves_the_file_that_it_led_to(window, project):
    write(project, {"a": "1", "b": "2"})
    window.command("ln -f b a")
    window.history.undo()
    assert contents(project) == {"a": b"1", "b": b"2"}


def test_treadles_own_folder_inside_the_workspace_is_not_recorded(project):
    with Window(project, project / ".treadle") as window:
        window.prompt()
        recording = window.command(window.prompt)
    assert (recording.changed, recording.gaps) == ([], "")


def test_a_command_is_not_run_if_it_cannot_be_recorded(window, project, home):
    write(home, {"sessions/.copies": "in the way"})
    with pytest.raises(TreadleError, match="was not run"):
        window.command("touch ran")
    assert contents(project) == {}


def test_copies_are_shared_private_and_dropped_with_the_last_session_that_needs_them(project, home):
    write(project, {"a": "precious", "b": "untouched"})
    names = []
    for _ in range(2):
        with Window(project, home) as window:
            window.prompt()
            window.command("rm a")
            window.history.undo()
            names.append(window.session.id)
    store = window.store
    names.append(store.fork(names[0]))
    assert stored(home) == [b"precious", b"untouched"]
    assert {path.stat().st_mode & 0o077 for path in store.folder.rglob("*")} == {0}
    for name, left in zip(names, ([b"precious"], [b"precious"], []), strict=True):
        delete_session(store.find(name))
        assert stored(home) == left


def test_a_secret_is_stored_only_if_a_command_changes_it(project, home):
    write(project, {".env": "TOKEN=first-secret", "settings.ini": "key=sk-second-secret"})
    with Window(project, home) as window:
        window.journal = Journal(window.session, window.journal.workspace, "sk-second-secret")
        window.command("touch a")
        assert b"-secret" not in b"".join(contents(home).values())
        window.command("rm .env settings.ini")
        window.history.undo()
    assert contents(project) == {".env": b"TOKEN=first-secret", "settings.ini": b"key=sk-second-secret"}


def test_one_windows_tidying_does_not_take_the_copies_of_anothers_running_command(window, project, home):
    write(project, {"a": "precious"})

    def command():
        with Window(project, home) as other:
            other.prompt()
            other.apply(other.edit("b", b"other"))
        delete_session(other.session.folder)
        (project / "a").unlink()

    window.command(command)
    window.history.undo()
    assert contents(project) == {"a": b"precious", "b": b"other"}


def test_the_copies_of_a_workspace_that_is_no_longer_used_are_dropped(project, home, tmp_path):
    write(project, {"a": "untouched"})
    with Window(project, home) as window:
        window.command("true")
    (folder,) = home.glob("sessions/.copies/*")
    os.utime(folder, (0, 0))
    (tmp_path / "other").mkdir()
    with Window(tmp_path / "other", home) as window:
        window.command("true")
    assert stored(home) == []


def test_a_build_folder_that_the_ignore_file_takes_back_is_recorded(window, project):
    files = {".gitignore": b"build/\n!tools/build/\n", "tools/build/make.py": b"source"}
    write(project, files)
    window.command((project / "tools/build/make.py").unlink)
    window.history.undo()
    assert contents(project) == files


def test_undo_names_a_file_that_comes_back_in_place_of_a_folder(window, project):
    write(project, {"notes": "text"})
    window.command(lambda: ((project / "notes").unlink(), write(project, {"notes/inner": "x"})))
    assert "restored notes; removed notes/inner." in window.history.undo()


def test_undo_brings_back_a_workspace_that_the_command_removed(window, project):
    write(project, {"a": "1", "sub/b": "2", ".env": "KEY=1"})
    before = contents(project)
    window.command(lambda: shutil.rmtree(project))
    window.history.undo()
    assert contents(project) == before
