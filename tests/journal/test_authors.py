"""Telling a command's work from what others wrote while it ran."""

import asyncio
import sys

import pytest

from tests.support.driver import contents, write
from tests.support.journal import Window, until_quiet
from treadle.cli import main
from treadle.journal import activity
from treadle.journal.history import Undecided

pytestmark = pytest.mark.skipif(not activity.can_watch(), reason="needs Linux's counts of what a process writes")

PRINTING = "until read -t 0.02 line; do /bin/echo test passed | cat; done"
SAVES = {"notes.md": b"mine\n", "new.py": b"mine too\n"}


@pytest.fixture
def saved_meanwhile(window, project):
    write(project, {"notes.md": "old\n"})
    running = window.command_with_pause("echo 1 >first", lambda: write(project, SAVES), "echo 2 >last", PRINTING)
    assert asyncio.run(running).changed == [("A", "first"), ("A", "last")]


@pytest.mark.usefixtures("saved_meanwhile")
def test_saves_while_a_command_only_prints_are_asked_about_and_can_be_kept(window, project):
    after = contents(project)
    with pytest.raises(Undecided, match=r"whether you or a command wrote new\.py, notes\.md\."):
        window.history.undo()
    assert contents(project) == after
    assert "removed first, last. Kept: new.py, notes.md." in window.history.undo(answer="keep")
    assert contents(project) == SAVES


@pytest.mark.usefixtures("saved_meanwhile")
def test_a_shell_refuses_and_names_them_until_it_is_told(window, project, monkeypatch, capsys):
    window.session.close()
    monkeypatch.chdir(project)
    assert main(["undo"]) == 1
    assert "new.py, notes.md" in capsys.readouterr().err
    assert main(["undo", "new.py"]) == 0
    assert set(contents(project)) == {"first", "last", "notes.md"}
    assert main(["undo", "--all"]) == 0
    assert contents(project) == {"notes.md": b"old\n"}


@pytest.mark.usefixtures("saved_meanwhile")
def test_rewind_keeps_them_as_its_preview_shows(window, project):
    assert [edit.path for edit in window.history.preview(0)] == ["first", "last"]
    window.history.rewind(0)
    assert contents(project) == SAVES


async def test_a_save_to_the_file_that_a_waiting_command_names_is_asked_about(window, project):
    write(project, {"test_a.py": "old\n"})
    await window.command_with_pause(": test_a.py", lambda: write(project, {"test_a.py": "mine\n"}))
    with pytest.raises(Undecided, match=r"test_a\.py"):
        window.history.undo()


@pytest.mark.parametrize(
    "work",
    [
        "truncate -s 7 a.py",
        "sed -i s/value/other/ *.py",
        "echo more >>a.py",
        f"""{sys.executable} -c 'import mmap; f = open("a.py", "r+b"); mmap.mmap(f.fileno(), 0)[:1] = b"V"'""",
        "sh format.sh",
    ],
)
async def test_a_write_in_the_middle_of_a_long_command_is_undone_without_a_question(window, project, work):
    write(project, {"a.py": "value = 12345\n", "format.sh": "echo formatted >a.py"})
    before = contents(project)
    text = f"read line; {work}; echo done; head -n 1"
    async with window.journal.recording(command=text) as recording:
        pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
        process = await asyncio.create_subprocess_exec("bash", "-c", text, cwd=project, **pipes)
        await until_quiet(recording.activity)
        process.stdin.write(b"go on\n")
        await process.stdout.readline()
        await until_quiet(recording.activity)
        await process.communicate(b"end\n")
    assert "restored a.py" in window.history.undo()
    assert contents(project) == before


async def test_a_command_that_the_user_runs_during_the_models_is_a_turn_of_its_own(window, project):
    write(project, {"notes": "old\n"})
    await window.command_with_pause("echo 1 >made", lambda: window.record("echo mine >>notes", beside=True))
    assert window.history.undo() == "Undid the turn “Tidy up”: removed made."
    assert contents(project) == {"notes": b"old\nmine\n"}
    assert window.history.undo() == "Undid the turn “!echo mine >>notes”: restored notes."


async def test_the_users_command_keeps_its_own_work_when_it_outlasts_the_models(window, project):
    async with window.journal.recording(command="echo mine >notes", beside=True):
        async with window.journal.recording(command="echo 1 >made") as models:
            write(project, {"notes": "mine\n", "made": "1\n"})
        assert models.changed == [("A", "made")]
    assert window.history.undo() == "Undid the turn “!echo mine >notes”: removed notes."
    assert window.history.undo() == "Undid the turn “Tidy up”: removed made."


async def test_what_another_window_changes_meanwhile_is_left(window, project, home):
    write(project, {"b.py": "old\n", "c.py": "old\n"})

    async def other_window():
        with Window(project, home) as other:
            other.apply(other.edit("b.py", b"theirs\n"))
            await other.record("rm c.py")

    await window.command_with_pause("echo 1 >made", other_window, waiting=PRINTING)
    assert window.history.undo() == "Undid the turn “Tidy up”: removed made."
    assert contents(project) == {"b.py": b"theirs\n"}


def test_a_file_that_both_wrote_is_asked_about(window, project, home):
    def command():
        with Window(project, home) as other:
            other.apply(other.edit("b.py", b"theirs\n"))
        write(project, {"b.py": "theirs\nthe command's\n"})

    window.command(command)
    with pytest.raises(Undecided, match=r"b\.py"):
        window.history.undo()


def test_where_processes_cannot_be_watched_the_middle_of_a_command_is_asked_about(window, project, monkeypatch):
    monkeypatch.setattr(activity, "can_watch", lambda: False)
    monkeypatch.setattr(activity, "_BLIND_EDGE", -(10**9))
    window.command(lambda: write(project, {"notes": "mine\n"}))
    with pytest.raises(Undecided, match="notes"):
        window.history.undo()
    window.history.undo(answer="all")
    window.command("echo 1 >named")
    assert "removed named" in window.history.undo()
