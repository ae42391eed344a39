import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.driver import Driver, contents, treadle, write
from treadle.errors import TreadleError
from treadle.journal.transaction import delete_session
from treadle.messages import Message
from treadle.sessions.entries import Said
from treadle.sessions.store import SessionStore

FIRST_FORMAT = Path(__file__).with_name("format-1")


@pytest.fixture
def store(home):
    return SessionStore(home / "sessions")


def saved(store, *texts, workspace="/w"):
    with closing(store.new(workspace)) as session:
        session.append(*(Said(Message("user", text)) for text in texts))
        return session.id


def test_the_title_comes_from_the_first_prompt_and_any_text_survives(store):
    name = saved(store, "  Fix\nthe VAT ", "lone \udcff and \u2028 and \0")
    meta, log = store.read(name[:6].upper())
    assert meta.title == "Fix the VAT"
    assert log.messages[1].content == "lone \udcff and \u2028 and \0"


def test_session_files_are_private(store):
    with closing(store.open(saved(store, "a"))) as session:
        session.keep(b"old text")
        assert {path.stat().st_mode & 0o077 for path in [store.folder, *store.folder.rglob("*")]} == {0}


def test_a_session_open_in_one_window_is_not_written_by_another(store, server, project):
    name = saved(store, "a")
    with closing(store.open(name)):
        before = contents(store.folder)
        second = treadle("run", "--host", server.url, "--resume", name, "Hello", cwd=project)
        assert (second.returncode, "another treadle window" in second.stderr) == (1, True)
        assert treadle("sessions", "delete", name).returncode == 1
        assert contents(store.folder) == before
        assert store.read(store.fork(name))[1].messages == [Message("user", "a")]


@pytest.mark.parametrize("file", ["meta.json", "entries.json"])
@pytest.mark.parametrize(
    "damage", [b"", b'{"entries":{"1":', b"[]", b"{}", b"\xff\0", b'{"meta":{"1":{}},"entries":{"1":7}}']
)
def test_a_damaged_session_is_reported_and_left_and_the_others_list(store, file, damage):
    good, bad = saved(store, "good"), saved(store, "bad")
    (store.folder / bad / file).write_bytes(damage)
    with pytest.raises(TreadleError, match=f"{bad} is damaged"):
        store.open(bad)
    assert (store.folder / bad / file).read_bytes() == damage
    assert good in store.listing().sessions
    assert bad in store.listing().problems[0]
    delete_session(store.find(bad))
    assert store.listing().problems == []


def test_a_newer_format_is_refused_by_name(store):
    name = saved(store, "a")
    (store.folder / name / "meta.json").write_text(json.dumps({"meta": {"1": {"format": 7, "all": "new"}}}))
    with pytest.raises(TreadleError, match=f"{name} is in format version 7"):
        store.open(name)


def test_an_id_cannot_reach_outside_the_store(store):
    saved(store, "a")
    for name in ("..", "../sessions", "", "."):
        with pytest.raises(TreadleError, match="no session"):
            delete_session(store.find(name))


def test_continue_takes_this_workspaces_latest(store):
    here = saved(store, "a", workspace="/here")
    saved(store, "b", workspace="/there")
    assert store.listing().latest(Path("/here")) == here


async def test_the_first_format_opens_whole(store, server, project):
    """The fixture is never regenerated: every later release must open it as it is."""
    shutil.copytree(FIRST_FORMAT, store.folder)
    (name,) = store.listing().sessions
    meta = store.folder / name / "meta.json"
    meta.write_text(meta.read_text().replace("/shop", str(project)))
    write(project, {"tax.py": "RATE = 0.2\r\n"})
    async with Driver(project, server, store.open(name)) as driver:
        messages = driver.agent.session.log.messages
        assert [message.content for message in messages if message.is_prompt] == [
            "Use 0.2 in @tax.py",
            "谢谢, and now?",
        ]
        assert messages[2].thinking == "One number."
        assert (messages[-1].content, messages[-1].partial) == ("Next I would", True)
        await driver.ask()
        assert "The rate was changed." in str(server.chats[0])
        assert "restored tax.py" in driver.agent.history.undo()
    assert contents(project) == {"tax.py": b"RATE = 0.15\r\n"}
