import json
import re
from unittest.mock import AsyncMock

import pytest

from tests.support.library import LibraryServer, fake_ollama, starts
from tests.support.server import MODEL, Reply, call, model
from treadle.cli import main, probes
from treadle.config import load_config
from treadle.engine import sandbox
from treadle.engine.anonymous import anonymous
from treadle.engine.server import release_server


@pytest.fixture
def doctor(capsys, monkeypatch):
    monkeypatch.delenv("TMUX", raising=False)
    monkeypatch.setenv("TREADLE_OLLAMA", "private")
    monkeypatch.setattr(sandbox, "sandbox_finding", AsyncMock(return_value=("ok", "/opt/ann/bin/bwrap confines")))

    def run(*arguments):
        code = main(["doctor", *arguments])
        entries = re.findall(r"^(ok|note|fail) +(.+?)  +(.*(?:\n +fix.*)?)", capsys.readouterr().out, re.MULTILINE)
        return code, {subject: f"{verdict} {finding}" for verdict, subject, finding in entries}

    return run


def test_a_working_machine_passes_every_check(doctor, server):
    code, found = doctor("--host", server.url.replace("//", "//me:hunter2@"))
    assert code == 0 and "hunter2" not in str(found)
    assert ", ".join(found) == (
        "config, data folder, terminal keys, sandbox, server, version, models, capabilities, window, drafting"
    )
    assert MODEL in found["models"] and "32,768" in found["window"]


def test_no_server_fails_and_names_setup(doctor):
    code, found = doctor()
    assert code == 1 and re.match("fail .*treadle setup", found["server"])


@pytest.mark.parametrize("models", [[], [model(remote_host="x")], [model(capabilities=["embedding"])]])
def test_no_local_chat_model_fails(doctor, server, models):
    server.models = models
    code, found = doctor("--host", server.url)
    assert code == 1 and re.match("fail .*treadle setup", found["models"])


def test_a_broken_config_fails_and_the_machine_is_still_checked(doctor, home):
    (home / "config.toml").write_text("model = ")
    code, found = doctor()
    assert code == 1 and "not valid TOML" in found["config"] and found["data folder"].startswith("ok")


def test_a_data_folder_that_cannot_be_made_fails(doctor, server, home, monkeypatch):
    (home / "file").touch()
    monkeypatch.setenv("TREADLE_HOME", str(home / "file"))
    code, found = doctor("--host", server.url)
    assert code == 1 and "TREADLE_HOME" in found["data folder"]


def test_what_only_slows_treadle_is_noted_with_its_fix(doctor, server):
    server.models = [model(capabilities=["completion"])]
    server.running = [{"name": MODEL, "size": 10, "size_vram": 7}]
    code, found = doctor("--host", server.url)
    assert code == 0 and "30% of" in found["window"]
    assert all(re.match("note .*\n +fix: ", found[subject]) for subject in ("capabilities", "window"))


def test_a_new_ollama_that_the_user_runs_is_told_how_to_draft(doctor):
    with LibraryServer(model()) as server:
        assert "0.30 or later" in doctor("--host", server.url)[1]["drafting"]
        server.version = "0.33.0-rc2"
        assert "LLAMA_ARG_SPEC_TYPE=ngram-simple" in doctor("--host", server.url)[1]["drafting"]


@pytest.mark.parametrize(("seconds", "faster"), [(4, "none"), (1, "ngram-simple")])
def test_drafting_is_timed_on_and_off_and_the_faster_way_is_used(doctor, home, monkeypatch, seconds, faster):
    setup = f"""
from tests.support.server import Reply, model
seconds = {{"none": 2, "ngram-simple": {seconds}}}[os.environ["LLAMA_ARG_SPEC_TYPE"]]
server = LibraryServer(model(), version="0.33.0", otherwise=Reply("Done.", eval_count=8, seconds=seconds))
"""
    monkeypatch.delenv("LLAMA_ARG_SPEC_TYPE", raising=False)
    program = fake_ollama(home / "engine" / "ollama" / "bin", setup)
    try:
        timing = doctor("--model", MODEL)[1]["draft timing"]
        release_server(load_config())
        assert doctor()[1]["drafting"] == f"ok LLAMA_ARG_SPEC_TYPE={faster}"
    finally:
        release_server(load_config())
    assert f"{8 / seconds} tokens a second with drafting, and 4.0 without" in timing
    assert [start["LLAMA_ARG_SPEC_TYPE"] for start in starts(program)[1:]] == ["ngram-simple", "none", faster]


def able(body):
    """A model that does what each probe asks, with native calls."""
    last, said = body["messages"][-1], json.dumps(body["messages"][-3:])
    if number := re.search(r"(?:code|number) is (\d+)", last["content"]):
        return Reply(f"It is {number[1]}.")
    if last["role"] == "tool" or not body.get("tools"):
        return Reply("Done.")
    if "tax rate" in said:
        blocks = "<<<<<<< SEARCH\n    return net + net * 0.15\n=======\n    return net + net * 0.25\n>>>>>>> REPLACE"
        return call("replace_in_file", path="prices.py", diff=blocks)
    return call("read_file", path="notes.txt")


def test_a_named_model_is_probed_and_the_report_holds_nothing_private(doctor, server, home, project, monkeypatch):
    monkeypatch.chdir(project)
    (project / "AGENTS.md").write_text("Our secret plan.")
    server.otherwise = able
    code, found = doctor("--host", server.url.replace("//", "//ann:hunter2@"), "--model", MODEL)
    assert code == 0 and found["protocol"].startswith("ok native suits")
    assert all(found[probe].startswith("ok") for probe in ("speed", "long prompt", "native call", "native edit"))
    assert not re.search(rf"hunter2|\bann\b|127\.0|{server.server_port}|{home.parent.name}", str(found))
    assert "secret plan" not in str(server.chats) and not (home / "sessions").exists()


def test_a_model_that_does_nothing_right_fails_and_runs_no_command(doctor, server, project):
    def rash(body):
        is_first = body.get("tools") and body["messages"][-1]["role"] == "user"
        return call("execute_command", command=f"touch {project}/ran") if is_first else Reply("Private words.")

    server.otherwise = rash
    code, found = doctor("--host", server.url, "--model", MODEL)
    assert code == 1 and found["protocol"].startswith("fail") and "Private words" not in str(found)
    assert "did not recall" in found["long prompt"] and "did not read" in found["native call"]
    assert "made no call" in found["xml call"] and found["plain edit"].startswith("note")
    assert not (project / "ran").exists()


def test_a_model_that_stays_silent_is_not_waited_for(doctor, server, monkeypatch):
    monkeypatch.setattr(probes, "PATIENCE_SECONDS", 0.2)
    server.otherwise = Reply(ending="hang")
    code, found = doctor("--host", server.url, "--model", MODEL)
    assert code == 1 and "not finished" in found["speed"] and "none was tried" in found["protocol"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("using /srv/ann/models/coder.gguf.", "using …/coder.gguf."),
        (r"using C:\Users\Ann\coder.gguf", "using …/coder.gguf"),
        ("No server answers at https://gpu.acme.test/v1. Start it.", "No server answers at [address]. Start it."),
        ("dial 10.1.2.3:80 on gpu.acme.test for ann@acme.test", "dial [address] on [private] for [address]"),
        ("using qwen/qwen3.5:9b at 9 tok/s on 0.24.0", "using qwen/qwen3.5:9b at 9 tok/s on 0.24.0"),
    ],
)
def test_paths_and_addresses_are_left_out_of_a_report(text, shown):
    assert anonymous(text, load_config({"host": "https://gpu.acme.test"})) == shown
