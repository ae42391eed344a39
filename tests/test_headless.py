import json
import os
import signal
import socket
import subprocess

import pytest

from tests.support.driver import TREADLE, contents, treadle, write
from tests.support.server import Reply, call

WRITE = Reply("Writing it.", calls=[("write_to_file", {"path": "a.txt", "content": "hi\n"})])


@pytest.fixture
def run(server, project):
    return lambda *arguments, **options: treadle("run", "--host", server.url, *arguments, cwd=project, **options)


def test_the_answer_goes_to_stdout_and_progress_to_stderr_without_textual(run, server, project):
    server.play(WRITE, "All \x1b]52;c;aGk=\x07 done.")
    done = run("--approve", "edits", "-", stdin="\ufeffMake it\r\n", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert (done.returncode, done.stdout) == (0, "All ␛]52;c;aGk=␇ done.\n")
    assert "write a.txt: +1 −0" in done.stderr
    assert ("treadle.agent" in done.stderr, "textual" in done.stderr) == (True, False)
    assert server.chats[0]["messages"][-1]["content"] == "Make it"
    assert contents(project) == {"a.txt": b"hi\n"}


def test_what_needs_approval_is_printed_and_refused(run, server, project):
    server.play(WRITE, call("execute_command", command="touch b"))
    done = run("Make it")
    assert all(words in done.stderr for words in ("+hi", "--approve edits", "$ touch b", "--approve all"))
    assert contents(project) == {}


def test_json_gives_one_typed_event_a_line(run, server):
    server.play(WRITE)
    lines = [json.loads(line) for line in run("--json", "Make it").stdout.splitlines()]
    kinds = list(dict.fromkeys(line["type"] for line in lines))
    assert kinds == [
        "started",
        "asking",
        "text",
        "replied",
        "usage",
        "call_started",
        "refused",
        "call_finished",
        "finished",
    ]
    assert lines[-1] == {"type": "finished", "reason": "done", "message": ""}


def test_stopping_early_exits_3_and_bad_usage_2(run, server):
    server.otherwise = call("list_files")
    assert [
        run(*arguments).returncode for arguments in (["--max-steps", "2", "Go"], [" "], ["--approve", "x", "Go"])
    ] == [3, 2, 2]


def test_an_interrupt_exits_130_and_prints_what_came(server, project):
    server.play(Reply("Half an answer.\n", ending="hang", piece=99))
    command = [TREADLE, "run", "--json", "--host", server.url, "Go"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as process:
        while json.loads(process.stdout.readline())["type"] != "text":
            pass
        process.send_signal(signal.SIGINT)
        assert "Half an answer" in process.stdout.read()
    assert process.returncode == 130


def test_bad_input_gets_the_cause_and_the_fix(run, server, home):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        down = run("--host", str(unused.getsockname()[1]), "Go")
    failures = {
        "ollama serve": down,
        "stage:latest": run("--model", "nope", "Go"),
        "Write it like": run("--host", "a b", "Go"),
    }
    failures["sessions list"] = run("--resume", "abc", "Go")
    server.models = []
    failures["treadle setup"] = run("Go")
    (home / "config.toml").write_text("model = ")
    failures["config.toml"] = run("Go")
    for fix, done in failures.items():
        assert (done.returncode, fix in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr


@pytest.mark.parametrize(("piped", "sent"), [("some log", "Go\n\nStandard input:\n```\nsome log\n```"), ("", "Go")])
def test_piped_input_follows_the_prompt(run, server, piped, sent):
    assert run("Go", stdin=piped).returncode == 0
    assert server.chats[0]["messages"][-1]["content"] == sent


def test_undo_after_a_session_without_changes_points_to_the_earlier_ones(run, project):
    run("Only a question")
    done = treadle("undo", cwd=project)
    assert (done.returncode, "--resume ID" in done.stderr) == (1, True)


def test_slash_commands_work_on_the_continued_session_without_the_model(run, server, project):
    server.play(WRITE)
    run("--approve", "edits", "Make it")
    asked = len(server.chats)
    assert run("--continue", "/diff").stdout == treadle("diff", cwd=project).stdout != ""

    undone = run("--continue", "/undo")
    assert (undone.returncode, "removed a.txt" in undone.stdout, contents(project)) == (0, True, {})
    assert run("--continue", "/undo").returncode == 1

    redone = [json.loads(line) for line in run("--continue", "--json", "/REDO @a.txt").stdout.splitlines()]
    assert [(line["type"], line.get("reason")) for line in redone] == [("notice", None), ("finished", "done")]
    assert (contents(project), len(server.chats)) == ({"a.txt": b"hi\n"}, asked)


@pytest.mark.parametrize(("command", "fix"), [("/undo", "--continue"), ("/theme dark", "own screen")])
def test_a_command_that_cannot_work_here_says_why(run, server, command, fix):
    done = run(command)
    assert (done.returncode, fix in done.stderr, server.chats) == (1, True, [])


def test_a_prompt_that_starts_with_no_command_goes_to_the_model(run, server):
    assert run("/tmp is full").returncode == 0
    assert server.chats[0]["messages"][-1]["content"].endswith("/tmp is full")


def test_a_command_may_ask_the_model_or_start_a_turn(run, server):
    server.play("Words. " * 300, "A draft.", "A summary.")
    run("Talk")
    assert (run("--continue", "/init").stdout, "AGENTS.md" in server.told) == ("A draft.\n", True)
    assert (run("--continue", "/compact keep the oven").returncode, "keep the oven" in server.told) == (0, True)


def test_an_ascii_locale_garbles_no_prompt_file_name_or_ignore_rule(run, server, project):
    write(project, {".gitignore": "thé.txt\n", "thé.txt": "", "café.txt": ""})
    server.play(call("list_files"))
    done = run("List the cafés", env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert (done.returncode, server.chats[0]["messages"][-1]["content"]) == (0, "List the cafés")
    assert sorted(server.told.split()) == [".gitignore", "café.txt"]


def test_a_data_folder_that_a_command_makes_on_its_way_is_private(project, tmp_path, monkeypatch):
    data = tmp_path / "new" / "treadle"
    monkeypatch.setenv("TREADLE_HOME", str(data))
    (project / "tax.py").write_text("def vat(net):\n    return net * 0.19\n")

    assert "vat" in treadle("find", "vat", cwd=project).stdout
    assert data.stat().st_mode & 0o777 == 0o700
