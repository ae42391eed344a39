"""What an append writes, and what reads back."""

import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from tinydb import TinyDB

from tests.support.driver import Driver, contents, write
from tests.support.journal import Window
from tests.support.server import call
from treadle.errors import TreadleError
from treadle.messages import Message, Picture, ToolCall
from treadle.sessions.entries import Said
from treadle.sessions.export import as_json
from treadle.sessions.importing import read_messages
from treadle.sessions.store import SessionStore


@pytest.fixture
def store(home):
    return SessionStore(home / "sessions")


def said(*texts):
    return [Said(Message("user", text)) for text in texts]


def fixture(number, store, project):
    shutil.copytree(Path(__file__).with_name(f"format-{number}"), store.folder)
    (meta,) = store.folder.glob("*/meta.json")
    meta.write_text(meta.read_text().replace("/shop", str(project)))
    return meta.parent


def test_an_append_writes_only_its_own_bytes_and_tinydb_reads_the_result(store, monkeypatch):
    with closing(store.new("/w")) as session:
        session.append(*said(*["x" * 20_000] * 20))
        file = session.folder / "entries.json"
        inode, written, pwrite = file.stat().st_ino, [], os.pwrite
        monkeypatch.setattr(os, "pwrite", lambda *given: written.append(len(given[1])) or pwrite(*given))
        session.append(*said("y" * 1000))
    assert file.stat().st_ino == inode and 1000 < sum(written) < 1200
    with TinyDB(file, access_mode="r") as database:
        assert len(database.table("entries")) == 21


def test_an_append_torn_at_any_byte_is_all_there_or_not_at_all(store):
    with closing(store.new("/w")) as session:
        session.append(*said("first"))
        before = contents(session.folder)
        session.append(*said("a", "b"))
    old, new = before["entries.json"], contents(session.folder)["entries.json"]
    for end in range(len(old) - 3, len(new)):
        write(session.folder, before | {"entries.json": new[:end] + old[end:]})
        kept = ["first", "a", "b"] if end >= len(new) - 3 else ["first"]
        assert [message.content for message in store.read(session.id)[1].messages] == kept
        if end % 20 == 0:
            with closing(store.open(session.id)) as again:
                again.append(*said("z"))
            assert len(json.loads(contents(session.folder)["entries.json"])["entries"]) == len(kept) + 1


def test_pictures_and_what_a_server_wants_back_survive_storage_export_and_import(store, tmp_path):
    messages = [
        Message("user", "What is this?", pictures=(Picture("a.png", "image/png", b"\x89PNG\0"),), steering=True),
        Message("assistant", "A dot.", replay='{"signature": "é"}'),
    ]
    with closing(store.new("/w")) as session:
        session.append(*map(Said, messages))
    assert store.read(session.id)[1].messages == messages
    (tmp_path / "chat.json").write_text(as_json(messages))
    assert read_messages(tmp_path / "chat.json") == messages


@pytest.mark.parametrize(
    "bad",
    [
        ToolCall(7, {}),
        ToolCall("a", [1]),
        ToolCall("a", {"b": object()}),
        ToolCall("a", json.loads('{"a":' * 300 + "1" + "}" * 300)),
    ],
    ids=["name", "arguments", "value", "depth"],
)
def test_what_could_not_be_read_back_is_not_saved(store, bad):
    with closing(store.new("/w")) as session:
        session.append(*said("first"))
        with pytest.raises(TreadleError, match="could not be read back"):
            session.append(*said("second"), Said(Message("assistant", calls=(bad,))))
    assert store.read(session.id)[1].messages == session.log.messages == [Message("user", "first")]


def test_a_session_stored_with_a_numeric_call_id_opens(store, project):
    folder = fixture(1, store, project)
    (folder / "entries.json").write_text((folder / "entries.json").read_text().replace('"call_1"', "7"))
    reply, result = store.read(folder.name)[1].messages[2:4]
    assert reply.calls[0].id == result.call_id == "7"


def test_format_1_is_marked_as_3_before_the_first_new_entry_and_is_not_rewritten(store, project, home, monkeypatch):
    folder = fixture(1, store, project)
    old, messages = (folder / "entries.json").read_bytes(), store.read(folder.name)[1].messages

    def cut_short(file, data, offset):
        os.pwrite(file, data[:9], offset)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("treadle.sessions.storage.write_fully", cut_short)
        store.open(folder.name)
    assert store.read(folder.name)[0].format == 3
    write(project, {"tax.py": "RATE = 0.2\r\n"})
    with Window(project, home, folder.name) as window:
        assert window.session.log.messages == messages
        assert window.history.undo() == "Undid the turn “Use 0.2 in @tax.py”: restored tax.py."
    assert (folder / "entries.json").read_bytes().startswith(old[:-3])
    assert contents(project) == {"tax.py": b"RATE = 0.15\r\n"}


def test_format_2_opens_whole_and_can_be_undone(store, project, home):
    """The fixture is never regenerated: every later release must open it as it is."""
    folder = fixture(2, store, project)
    write(project, {"shop/tax.py": "RATE = 0.2\n"})
    with Window(project, home, folder.name) as window:
        assert window.session.log.messages[0].pictures[0].data == b"\x89PNG"
        assert "node_modules/" in window.history.undo()
    assert contents(project) == {"tax.py": b"RATE = 0.15\n", "run.sh": b"true\n", "link": b"true\n"}
    assert (project / "link").is_symlink() and (project / "run.sh").stat().st_mode & 0o777 == 0o755


def test_format_3_opens_whole_and_can_be_undone(store, project, home):
    """The fixture is never regenerated: every later release must open it as it is."""
    folder = fixture(3, store, project)
    entries = folder / "entries.json"
    entries.write_text(entries.read_text().replace("/shop", str(project)))
    write(project, {"tax.py": "RATE = 0.2\n", "notes.md": "mine\n", "new.txt": "old\n", "beside.txt": "1\n"})
    with Window(project, home, folder.name) as window:
        assert window.history.undo() == "Undid the turn “!echo 1 >beside.txt”: removed beside.txt."
        for question in ("whether you or a command wrote notes.md", "cannot put back node_modules/"):
            with pytest.raises(TreadleError, match=question):
                window.history.undo()
            window.history.undo(answer="keep")
    assert contents(project) == {"tax.py": b"RATE = 0.15\n", "notes.md": b"mine\n", "old.txt": b"old\n"}


async def test_a_folder_with_a_latin_1_name_is_saved_resumed_and_undone(tmp_path, server, store, home):
    (root := tmp_path / "caf\udce9").mkdir()
    server.play(call("write_to_file", path="a.txt", content="é\n"))
    async with Driver(root, server) as driver:
        assert (await driver.ask()).reason == "done"
    with Window(root, home, store.listing().latest(root)) as window:
        assert "removed a.txt" in window.history.undo()
