"""Undo takes back the turn that the user means, in the folder where it was made."""

import shutil
from functools import partial

import pytest

from tests.support.driver import contents, write
from tests.support.journal import Window
from treadle.cli import main
from treadle.errors import TreadleError
from treadle.journal.history import Undecided
from treadle.workspace.birth import birth_time


def turn(folder, home, path, text, name=None):
    """One turn that writes a file, in a new session or the one named. Gives the session's id."""
    with Window(folder, home, name) as window:
        window.prompt(f"Write {text}")
        window.apply(window.edit(path, text.encode()))
    return window.session.id


@pytest.fixture
def shell(monkeypatch, capsys):
    """Runs treadle in a folder, and gives its exit code and all that it printed."""

    def run(folder, *words):
        monkeypatch.chdir(folder)
        try:
            code = main(words)
        except SystemExit as stop:
            code = stop.code
        return code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("mistake", [["--no-such-option"], ["--model", "mistyped"], ["--continue", "--model", "typo"]])
def test_after_a_run_that_failed_to_start_there_is_nothing_to_undo(project, home, server, shell, mistake):
    name = turn(project, home, "good.py", "good")
    assert shell(project, "run", "--host", server.url, *mistake, "Go")[0] != 0
    code, told = shell(project, "undo")
    assert (code, f"--resume {name}" in told, contents(project)) == (1, True, {"good.py": b"good"})
    turn(project, home, "later.py", "later")
    assert (shell(project, "undo")[0], contents(project)) == (0, {"good.py": b"good"})
    assert (shell(project, "undo", "--resume", name)[0], contents(project)) == (0, {})


@pytest.mark.parametrize("file", ["entries.json", "meta.json"])
def test_a_damaged_latest_session_is_not_passed_over(project, home, shell, file):
    first = turn(project, home, "first", "1")
    second = turn(project, home, "second", "2")
    (home / "sessions" / second / file).write_text('{"entr')
    code, told = shell(project, "undo")
    assert (code, f"{second} is damaged" in told, f"--resume {first}" in told) == (1, True, True)
    assert set(contents(project)) == {"first", "second"}


def test_an_edit_that_is_on_another_branch_is_not_used_up(window, project):
    write(project, {"a.py": "old\n"})
    window.apply(window.edit("older.py", b"1\n"))
    window.prompt()
    window.apply(window.edit("a.py", b"new\n"))
    write(project, {"a.py": "old\n"})
    with pytest.raises(Undecided, match=r"change to a\.py is not there now"):
        window.history.undo()
    write(project, {"a.py": "new\n"})
    window.history.undo()
    assert contents(project) == {"a.py": b"old\n", "older.py": b"1\n"}


def test_the_part_of_a_turn_that_is_not_there_waits_and_can_be_passed_over(window, project):
    window.apply(window.edit("older.py", b"1\n"))
    window.prompt()
    window.apply(window.edit("committed.py", b"1\n"), window.edit("untracked.py", b"2\n"))
    (project / "committed.py").unlink()
    assert "removed untracked.py. The change to committed.py is not there now" in window.history.undo()
    with pytest.raises(Undecided, match=r"committed\.py"):
        window.history.undo()
    assert "no file changed" in window.history.undo(answer="keep")
    assert "removed older.py" in window.history.undo()


@pytest.mark.parametrize("work", ["a job", "a command"])
def test_a_turn_that_changed_only_what_is_not_recorded_is_not_passed_over_in_silence(window, project, work):
    write(project, {"node_modules/x": "1"})
    window.apply(window.edit("older.py", b"1\n"))
    window.prompt("Clean up")
    if work == "a job":
        window.journal.note_background_job("1")
    else:
        window.command("rm -r node_modules")
    with pytest.raises(TreadleError, match=r"“Clean up”.*undo cannot put"):
        window.history.undo()
    assert (project / "older.py").exists()
    assert "removed older.py" in window.history.undo()


def test_a_session_goes_on_in_its_renamed_folder(project, home, shell):
    write(project, {"a.txt": "one\n"})
    name = turn(project, home, "a.txt", "two\n")
    store = project.rename(project.with_name("store"))
    project.mkdir()
    turn(store, home, "a.txt", "three\n", name)
    assert "-two\n+three\n" in shell(store, "diff")[1]
    for text in (b"two\n", b"one\n"):
        assert shell(store, "undo")[0] == 0
        assert (contents(store), contents(project)) == ({"a.txt": text}, {})


def test_a_renamed_folder_is_recognised_before_any_new_turn(project, home, shell):
    if not birth_time(project):
        pytest.skip("needs a file system that keeps times of birth")
    turn(project, home, "a.txt", "new")
    store = project.rename(project.with_name("store"))
    assert (shell(store, "undo")[0], contents(store)) == (0, {})


def test_an_unrelated_folder_does_not_adopt_a_session_whose_folder_is_gone(project, home, shell):
    name = turn(project, home, "a.txt", "same")
    other = shutil.copytree(project, project.with_name("other"))
    shutil.rmtree(project)
    code, told = shell(other, "undo")
    assert (code, f"--resume {name}" in told) == (1, True)
    code, told = shell(other, "undo", "--resume", name)
    assert (code, f"made in {project}" in told, contents(other)) == (1, True, {"a.txt": b"same"})


def test_each_change_is_taken_back_in_the_folder_where_it_was_made(project, home, shell, tmp_path):
    second = tmp_path / "second"
    second.mkdir()
    name = turn(project, home, "a.txt", "here\n")
    turn(second, home, "a.txt", "there\n", name)
    in_first = partial(shell, project)
    assert "+here" in in_first("diff")[1] and "+there" in shell(second, "diff")[1]
    assert f"in {second}: removed a.txt" in in_first("undo")[1]
    assert (contents(project), contents(second)) == ({"a.txt": b"here\n"}, {})
    assert (in_first("undo")[0], contents(project)) == (0, {})
