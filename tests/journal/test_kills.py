"""A forked treadle meets a fault at a seeded system call of an apply, undo or redo. KILLS=200 runs the long form."""

import errno
import os
import random
import shutil
import signal
import traceback
from itertools import count

import pytest

from tests.support.driver import contents, write
from tests.support.journal import Window, some_edits, stir, tree, with_folders
from treadle.changes.changeset import ChangeSet
from treadle.errors import TreadleError
from treadle.journal.transaction import delete_session
from treadle.messages import Message, ToolCall
from treadle.sessions.entries import Said

KILLS = int(os.environ.get("KILLS", "12"))
CALLS = ("open", "pwrite", "fsync", "ftruncate", "chmod")
CALLS += ("replace", "rename", "link", "symlink", "unlink", "mkdir", "rmdir")


def forked(work, strike):
    """Run `work(arm)` in a child and give its exit code. After `arm()`, `strike` comes before each system call."""

    def watched(name, real):
        def call(*arguments, **options):
            strike(name, arguments, real)
            return real(*arguments, **options)

        return call

    if not (child := os.fork()):
        code = 255
        try:
            code = work(lambda: [setattr(os, name, watched(name, getattr(os, name))) for name in CALLS]) or 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def kill_at(number):
    left = [number]

    def strike(name, arguments, real):
        left[0] -= 1
        if left[0] < 0:
            if name == "pwrite":
                real(arguments[0], arguments[1][: len(arguments[1]) * (number % 4) // 4], arguments[2])
            os.kill(os.getpid(), signal.SIGKILL)

    return strike


def full_from(number):
    left = [number]

    def strike(name, arguments, real):
        left[0] -= 1
        grows = name == "pwrite" and len(arguments[1]) + arguments[2] > os.fstat(arguments[0]).st_size
        creates = name in ("link", "symlink") or (name == "open" and arguments[1] & os.O_CREAT)
        if left[0] < 0 and (grows or creates or (name == "mkdir" and not os.path.lexists(arguments[0]))):
            if grows:
                real(arguments[0], arguments[1][:5], arguments[2])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return strike


class Scene:
    """A session just before one seeded step. Playing the same seed twice gives the same trees."""

    def __init__(self, seed, folder):
        chance = random.Random(seed)
        self.root, self.home, self.step = folder / "project", folder / "home", ("apply", "undo", "redo")[seed % 3]
        self.root.mkdir(parents=True)
        stir(self.root, chance, 15)
        write(self.root, {"shared": "one\ntwo\n"})
        (folder / "elsewhere").hardlink_to(self.root / "shared")
        with Window(self.root, self.home) as window:
            self.name = window.session.id
            window.prompt()
            self.edits = with_folders(some_edits(window, chance))
            if not any(edit.source == "shared" for edit in self.edits):
                self.edits.append(window.edit("shared", chance.choice([b"2\n", b"a longer text\n"])))
            if self.step == "apply":
                calls = ToolCall("write_to_file", {}, "1"), ToolCall("move_file", {}, "2")
                window.session.append(Said(Message("assistant", calls=calls)))
            else:
                window.apply(*self.edits)
                window.command(lambda: stir(self.root, chance, 6))
            if self.step == "redo":
                window.history.undo()
            self.applied = window.session.log.applied
        self.before = tree(self.root)

    def play(self, arm):
        window = Window(self.root, self.home, self.name)
        arm()
        try:
            if self.step == "apply":
                window.journal.apply(ChangeSet(tuple(self.edits)), "1", ["2"])
            else:
                getattr(window.history, self.step)()
        except TreadleError as error:
            assert "disk space" in str(error)
            return 1
        return 0


def rehearsed(seed, folder):
    """The tree that the step leaves, and the system calls that it makes."""
    scene = Scene(seed, folder)
    with (folder / "calls").open("wb", buffering=0) as calls:
        assert forked(scene.play, lambda name, *_: calls.write(f"{name}\n".encode())) == 0
    outcome = tree(scene.root), (folder / "calls").read_text().split()
    shutil.rmtree(folder)
    return outcome


def check_whole_or_absent(scene, after):
    with Window(scene.root, scene.home, scene.name) as window:
        results = window.journal.close_open_calls("Killed")
        landed = window.session.log.applied != scene.applied
        assert tree(scene.root) == (after if landed else scene.before)
        assert [result.status == "ok" for result in results] == [landed] * 2 * (scene.step == "apply")
        if landed:
            window.history.redo() if scene.step == "undo" else window.history.undo()
            assert tree(scene.root) == scene.before
    return landed


def moment(seed, calls):
    """Most calls only prepare, so two seeds in three aim at the last ones, which change the workspace."""
    chance = random.Random(seed)
    start = len(calls) * 2 // 3 if chance.random() < 2 / 3 else 0
    return chance.randrange(start, len(calls))


@pytest.mark.parametrize("seed", range(KILLS))
def test_kill_9_leaves_a_set_whole_or_absent(seed, tmp_path):
    after, calls = rehearsed(seed, tmp_path / "scene")
    scene = Scene(seed, tmp_path / "scene")
    assert forked(scene.play, kill_at(moment(seed, calls))) == -signal.SIGKILL

    def reopen(arm):
        arm()
        Window(scene.root, scene.home, scene.name)

    # The mending itself may be killed.
    assert forked(reopen, kill_at(seed % 40)) in (0, -signal.SIGKILL)
    check_whole_or_absent(scene, after)


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_full_disk_leaves_a_set_whole_or_absent(seed, tmp_path):
    after, calls = rehearsed(seed, tmp_path / "scene")
    scene = Scene(seed, tmp_path / "scene")
    code = forked(scene.play, full_from(random.Random(seed).randrange(len(calls))))
    assert code in (0, 1)
    if not list(scene.home.glob("sessions/.unsettled/*")):
        assert tree(scene.root) == (scene.before if code else after)
    assert check_whole_or_absent(scene, after) or code == 1


def test_a_kill_at_any_rename_leaves_the_moves_of_what_has_no_copy_whole_or_absent(tmp_path):
    for number in count():
        project, home = tmp_path / f"project{number}", tmp_path / f"home{number}"
        write(project, {".git/HEAD": "1", "lib/node_modules/x": "2", "lib/a": "3"})
        before = contents(project)
        with Window(project, home) as window:
            window.command("mv .git .hg && mv lib/node_modules .git && rm -r lib && echo 4 >lib")
        after = contents(project)
        kill = kill_at(number)

        def undo(arm, project=project, home=home, name=window.session.id):
            again = Window(project, home, name)
            arm()
            again.history.undo()

        def strike(name, arguments, real, project=project, kill=kill):
            if str(arguments[0]).startswith(str(project)):
                kill(name, arguments, real)

        code = forked(undo, strike)
        with Window(project, home, window.session.id) as window:
            assert contents(project) == (after if window.session.log.applied else before)
        if code != -signal.SIGKILL:
            break
    assert (code, contents(project), number > 5) == (0, before, True)


def killed_between_two_files(project, home):
    write(project, {"a": "a\n", "b": "b\n"})
    with Window(project, home) as window:
        window.prompt()

    def work(arm):
        again = Window(project, home, window.session.id)
        arm()
        again.apply(again.edit("a", b"A\n"), again.edit("b", b"B\n"))

    def strike(name, arguments, _):
        if name == "replace" and arguments[1] == project / "b":
            os.kill(os.getpid(), signal.SIGKILL)

    assert forked(work, strike) == -signal.SIGKILL
    return window.session.id


@pytest.mark.parametrize(
    ("saved", "expected", "in_force"),
    [({"a": "A\nmine\n"}, [b"A\nmine\n", b"B\n"], 2), ({"b": "b\nmine\n"}, [b"a\n", b"b\nmine\n"], 0)],
    ids=["on the new version", "on the old version"],
)
def test_mending_keeps_what_the_user_saved_after_the_crash(project, home, saved, expected, in_force):
    name = killed_between_two_files(project, home)
    write(project, saved)
    with Window(project, home, name) as window:
        assert [content[0] for _, content in sorted(tree(project).items())] == expected
        assert len(window.session.log.applied) == in_force
        assert f"in {next(iter(saved))} was left as it is" in window.journal.notices[0]


@pytest.mark.parametrize("way", ["a new session", "deleting it"])
def test_a_half_made_change_is_mended_without_resuming_its_session(project, home, way):
    name = killed_between_two_files(project, home)
    if way == "deleting it":
        delete_session(home / "sessions" / name)
    else:
        with Window(project, home) as window:
            assert "taken back" in window.journal.notices[0]
    assert {name: content[0] for name, content in tree(project).items()} == {"a": b"a\n", "b": b"b\n"}


def test_a_command_during_which_treadle_is_killed_can_be_undone_and_later_work_stays(project, home):
    write(project, {".env": "1\n", "both": "2\n"})
    with Window(project, home) as window:
        window.prompt()

    def command():
        (project / ".env").unlink()
        os.kill(os.getpid(), signal.SIGKILL)

    assert forked(lambda _: Window(project, home, window.session.id).command(command), None) == -signal.SIGKILL
    (note,) = home.glob("sessions/.unsettled/*")
    os.utime(note, (0, note.stat().st_mtime - 60))
    write(project, {"both": "a minute later\n", "mine": "too\n"})
    with Window(project, home, window.session.id) as window:
        assert "killed while a command ran" in window.journal.notices[0]
        told = window.history.undo()
    assert contents(project) == {".env": b"1\n", "both": b"a minute later\n", "mine": b"too\n"}
    (earlier,) = home.glob("sessions/*/aside/*/before/both")
    assert earlier.read_text() == "2\n" and str(earlier.parent) in told
