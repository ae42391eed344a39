import socket
import sys

import httpx
import pytest

from tests.support.commands import programs
from treadle.cli import main
from treadle.config import Folders
from treadle.serve import keys as keys_module
from treadle.serve.admission import GUESS_SECONDS, GUESSES_AN_ADDRESS, Admission
from treadle.serve.app import build_app
from treadle.serve.audit import Audit
from treadle.serve.keys import Keys

PRESET = "a-preset-key-for-the-tests"


@pytest.fixture
def gate(tmp_path, home):
    return Admission(Keys(Folders.find()), programs(tmp_path / "bin", "touch"), Audit(home / "audit.jsonl"), PRESET)


@pytest.fixture
async def http(gate):
    transport = httpx.ASGITransport(build_app(gate.programs, gate, gate.audit, 60))
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
        yield client


async def pair(http, code):
    return await http.get("/key", headers={"X-Pairing-Code": code})


async def new_key(http, gate):
    return (await pair(http, gate.keys.new_code(gate.programs))).json()["key"]


async def status(http, key):
    return (await http.get("/command", headers={"X-API-KEY": key})).status_code


async def test_a_code_gives_one_key_and_neither_is_stored(http, gate, home):
    code = gate.keys.new_code(gate.programs)
    key = (await pair(http, code.lower().replace("-", " "))).json()["key"]
    assert await status(http, key) == 200
    assert (await pair(http, code)).status_code == 401
    stored = "".join(path.read_text() for path in home.rglob("*.json*"))
    assert "paired" in stored and key not in stored and code not in stored


async def test_a_code_expires(http, gate, monkeypatch):
    monkeypatch.setattr(keys_module, "CODE_SECONDS", -1)
    assert (await pair(http, gate.keys.new_code(gate.programs))).status_code == 401


async def test_a_missing_or_wrong_key_is_a_401_and_runs_nothing(http, project):
    batch = {"commands": [{"command": "touch", "args": [str(project / "a")]}]}
    for headers in ({}, {"X-API-KEY": ""}, {"X-API-KEY": "wrong"}, {"X-API-KEY": "é".encode()}):
        response = await http.post("/execute", json=batch, headers=headers)
        assert (response.status_code, response.json()["status"]) == (401, "error")
    assert not any(project.iterdir())


async def test_a_key_opens_only_the_folder_that_it_was_paired_for(http, gate, project):
    key, _ = gate.keys.pair(gate.keys.new_code(project), project, "127.0.0.1")
    assert await status(http, key) == 401


async def test_keys_are_paired_listed_and_revoked_while_the_server_runs(http, gate, capsys):
    assert main(["serve", "--bin", str(gate.programs), "--pair"]) == 0
    key = (await pair(http, capsys.readouterr().out.split()[2])).json()["key"]
    kept = await new_key(http, gate)
    assert main(["serve", "--keys"]) == 0
    key_id = capsys.readouterr().out.split()[0]
    assert [main(["serve", "--revoke", key_id]) for _ in range(2)] == [0, 1]
    assert (await status(http, key), await status(http, kept)) == (401, 200)


async def test_guessing_locks_out_codes_and_the_preset_but_not_paired_keys(http, gate):
    key = await new_key(http, gate)
    assert {await status(http, f"guess {number}") for number in range(GUESSES_AN_ADDRESS)} == {401}
    code = gate.keys.new_code(gate.programs)
    assert (await pair(http, code)).headers["Retry-After"] == "60"
    assert [await status(http, each) for each in ("guess", PRESET, key)] == [429, 429, 200]
    gate.guesses = type(gate.guesses)((when - GUESS_SECONDS, who) for when, who in gate.guesses)
    assert (await status(http, PRESET), (await pair(http, code)).status_code) == (200, 200)


async def test_nothing_runs_if_it_cannot_be_recorded(http, gate, project):
    gate.audit.path.mkdir()
    batch = {"commands": [{"command": "touch", "args": [str(project / "a")]}]}
    response = await http.post("/execute", json=batch, headers={"X-API-KEY": PRESET})
    assert response.status_code == 500 and "audit log" in response.json()["message"]
    assert not any(project.iterdir())


def test_a_server_that_cannot_start_says_why(project, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        for flags, wording in [
            (["--host", "0.0.0.0"], "SSH tunnel"),
            ([], "another --port"),
            (["--cert", str(project / "missing.pem")], "PEM files"),
            (["--bin", str(project / "missing")], "not a folder"),
        ]:
            assert main(["serve", "--bin", str(project), "--port", port, *flags]) == 1
            assert wording in capsys.readouterr().err


def test_a_missing_extra_names_the_command_that_installs_it(project, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "treadle.serve.app", None)
    assert main(["serve", "--bin", str(project)]) == 1
    assert "pip install '.[serve]'" in capsys.readouterr().err
