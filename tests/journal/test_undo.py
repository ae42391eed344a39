import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.driver import contents, write
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.errors import TreadleError
from treadle.journal.history import History
from treadle.journal.journal import Journal
from treadle.messages import Message
from treadle.sessions.entries import Said
from treadle.sessions.store import SessionStore
from treadle.workspace.folder import Workspace

NAMES = st.sampled_from(["a", "b", "deep/er/c"])
BYTES = st.lists(st.sampled_from([b"x\n", b"y\r\n", b"\xff", b"\xef\xbb\xbf", b"z"]), max_size=5).map(b"".join)


def change(journal, path, data):
    """A turn of one edit."""
    journal.session.append(Said(Message("user", "Change it")))
    journal.apply(ChangeSet((FileEdit(path, journal.workspace.read(path), data),)))


@pytest.fixture
def journal(project, home):
    with closing(SessionStore(home / "sessions").new(project)) as session:
        yield Journal(session, Workspace(project))


@settings(max_examples=15)
@given(st.dictionaries(NAMES, BYTES), st.lists(st.tuples(NAMES, BYTES), min_size=1, max_size=6))
def test_any_changes_undone_after_a_restart_give_the_original_and_redone_the_last(files, changes):
    with tempfile.TemporaryDirectory() as folder:
        root, store = Path(folder, "project").resolve(), SessionStore(Path(folder, "sessions"))
        root.mkdir()
        write(root, files)
        paths = set(root.rglob("*"))
        with closing(store.new(root)) as session:
            for path, data in changes:
                change(Journal(session, Workspace(root)), path, data)
        with closing(store.open(session.id)) as session:
            journal = Journal(session, Workspace(root))
            for _ in changes:
                History(journal).undo()
            assert (contents(root), set(root.rglob("*"))) == (files, paths)
            for _ in changes:
                History(journal).redo()
            assert contents(root) == files | dict(changes)


def test_modes_come_back(journal, project):
    write(project, {"old.sh": "1\n"})
    (project / "old.sh").chmod(0o750)
    change(journal, "old.sh", b"2\n")
    change(journal, "new.sh", b"3\n")
    (project / "new.sh").chmod(0o700)
    history = History(journal)
    for step in (history.undo, history.undo, history.redo, history.redo):
        step()
    assert [(project / name).stat().st_mode & 0o777 for name in ("old.sh", "new.sh")] == [0o750, 0o700]


def test_undo_keeps_later_work_on_other_lines(journal, project):
    write(project, {"a": "1\n2\n3\n"})
    change(journal, "a", b"one\n2\n3\n")
    write(project, {"a": "one\n2\n3\nmine\n"})
    History(journal).undo()
    assert contents(project) == {"a": b"1\n2\n3\nmine\n"}


@pytest.mark.parametrize("before", [{}, {"a": "1\n"}], ids=["created", "changed"])
def test_undo_and_rewind_never_overwrite_later_work(journal, project, before):
    write(project, before)
    change(journal, "b", b"other\n")
    change(journal, "a", b"2\n")
    write(project, {"a": "mine\n"})
    with pytest.raises(TreadleError, match="would be lost"):
        History(journal).undo()
    told = History(journal).rewind(0, conversation=False)
    assert "removed b." in told and "what is new in a." in told
    assert contents(project) == {"a": b"mine\n"}


def test_redo_never_overwrites_later_work(journal, project):
    change(journal, "a", b"2\n")
    History(journal).undo()
    write(project, {"a": "mine\n"})
    with pytest.raises(TreadleError, match="would be lost"):
        History(journal).redo()


def test_what_a_conversation_changed_leaves_out_the_users_own_edits(journal, project):
    write(project, {"a": "1\n2\n3\n4\n5\n"})
    change(journal, "a", b"one\n2\n3\n4\n5\n")
    write(project, {"a": "one\n2\nmine\n4\n5\n"})
    change(journal, "a", b"one\n2\nmine\n4\nfive\n")
    assert [edit.old for edit in History(journal).changes(whole_session=True)] == [b"1\n2\nmine\n4\n5\n"]
    write(project, {"a": "all mine\n"})
    assert [edit.old for edit in History(journal).changes(whole_session=True)] == [b"1\n2\nmine\n4\n5\n"]
