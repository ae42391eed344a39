import io
import subprocess

import pytest

from tests.support.commands import programs, scope, serving
from treadle.cli import main
from treadle.config import Config, Folders
from treadle.errors import Refusal
from treadle.events import Decision
from treadle.tools.remote.client import Remote, Remotes
from treadle.tools.remote.tools import remote_tools

KEY = "a-preset-key-for-the-tests"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    top = tmp_path_factory.mktemp("remote")
    with serving(programs(top / "bin", "ls", "seq", "touch"), top / "home", key=KEY) as running:
        yield running


def tools(url, key=KEY):
    Remotes(Folders.find()).save("box", Remote(url, key))
    return remote_tools(Config())


async def plan(served, project, commands):
    return await tools(served.url)[1].prepare({"remote": "box", "commands": commands}, scope(project))


def test_the_tools_appear_with_pairing_and_go_with_removal(served, home, capsys, monkeypatch):
    assert remote_tools(Config()) == []
    monkeypatch.setattr("sys.stdin", io.StringIO(f" {served.code.lower()}\r\n"))
    assert main(["remote", "add", "Box", served.url.removeprefix("http://")]) == 0
    assert "ls, seq, touch" in capsys.readouterr().out
    assert (home / "remotes.json").stat().st_mode & 0o077 == 0
    offered = remote_tools(Config())
    assert [(tool.spec.name, tool.read_only) for tool in offered] == [
        ("list_remote_commands", True),
        ("execute_remote_commands", False),
    ]
    assert all(tool.spec.parameters["properties"]["remote"]["enum"] == ["box"] for tool in offered)
    assert main(["remote", "list"]) == 0 and capsys.readouterr().out == f"box  {served.url}\n"
    assert [main(["remote", "remove", "box"]) for _ in range(2)] == [0, 1]
    assert remote_tools(Config()) == []


def test_failed_pairing_says_why_and_saves_nothing(served, server, capsys):
    for words, wording in [
        (["box", served.url, "--code", "WRONG"], "wrong, used or expired"),
        (["box", server.url, "--code", "ANY"], "does not answer like"),
        (["my box", served.url], "cannot name a remote"),
    ]:
        assert main(["remote", "add", *words]) == 1
        assert wording in capsys.readouterr().err
    assert remote_tools(Config()) == []


def test_plain_http_to_another_machine_needs_a_flag(served, capsys, monkeypatch):
    monkeypatch.setattr("treadle.cli.remote.is_local", lambda _: False)
    monkeypatch.setenv("TREADLE_SERVE_KEY", KEY)
    assert main(["remote", "add", "box", served.url]) == 1
    assert "SSH tunnel" in capsys.readouterr().err
    assert main(["remote", "add", "box", served.url, "--insecure"]) == 0


def test_a_self_signed_server_is_trusted_only_by_its_certificate(tmp_path, home, capsys):
    pem, secret = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=box -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", secret, "-out", pem], check=True, capture_output=True)
    with serving(programs(tmp_path / "bin", "ls"), tmp_path / "far", "--cert", pem, "--cert-key", secret) as running:
        add = ["remote", "add", "box", running.url, "--code", running.code]
        assert main(add) == 1 and "CERTIFICATE_VERIFY_FAILED" in capsys.readouterr().err
        assert main([*add, "--cert", str(secret)]) == 1 and "not a PEM certificate" in capsys.readouterr().err
        assert main([*add, "--cert", str(pem)]) == 0


async def test_listing_names_the_programs(served, project):
    result = await tools(served.url)[0].prepare({"remote": "BOX"}, scope(project))
    assert result.text == "Programs on box: ls, seq, touch"


async def test_the_plan_is_shown_exactly_and_runs_only_when_applied(served, project):
    commands = [
        {"command": "touch", "args": ["a b", "c\nls\u202e"], "cwd": str(project)},
        {"command": "seq", "args": [2]},
    ]
    pending = await plan(served, project, commands)
    assert pending.proposal.title == f"Run on box ({served.url})"
    assert pending.proposal.detail == f"touch 'a b' 'c↵ls⟨U+202E⟩'   (in {project})\nseq 2"
    assert not any(project.iterdir())
    result = await pending.apply(Decision(True))
    assert result.status == "ok" and result.text.endswith("$ seq 2\nExit code 0.\n1\n2")
    assert {path.name for path in project.iterdir()} == {"a b", "c\nls\u202e"}


@pytest.mark.parametrize(
    "commands",
    [
        "ls -l /srv",
        ["ls -l /srv"],
        {"command": "ls -l", "args": ["/srv"]},
        [{"command": "ls", "args": "-l /srv", "cwd": None}],
    ],
)
async def test_the_forms_that_models_send_become_the_same_plan(served, project, commands):
    assert (await plan(served, project, commands)).proposal.detail == "ls -l /srv"


@pytest.mark.parametrize(
    "commands",
    [
        [],
        "",
        [None],
        3,
        ["ls 'a"],
        ["ls | wc"],
        [{"args": []}],
        [{"command": "ls", "flags": "-l"}],
        [{"command": 1}],
    ],
)
async def test_an_unclear_plan_is_refused_with_an_example(served, project, commands):
    with pytest.raises(Refusal, match="such as"):
        await plan(served, project, commands)


async def test_each_command_keeps_its_verdict_within_the_budget(served, project):
    result = await (await plan(served, project, ["seq 100000", "ls missing", "seq 100000"])).apply(Decision(True))
    assert (result.status, result.summary) == ("failed", "1 of 3 failed")
    assert len(result.text) <= 4000 and "No such file" in result.text and result.text.count("\n100000") == 2


async def test_the_model_is_told_what_to_do_about_a_refusal(served, project):
    result = await (await plan(served, project, ["cat x"])).apply(Decision(True))
    assert result.status == "failed" and "Choose from: ls, seq, touch" in result.text
    with pytest.raises(Refusal, match="Use one of: box"):
        await tools(served.url)[0].prepare({"remote": "other"}, scope(project))
    listing = await tools(served.url, "revoked")[0].prepare({"remote": "box"}, scope(project))
    assert listing.status == "failed" and "pair again" in listing.text and listing.text.endswith(" Tell the user.")
