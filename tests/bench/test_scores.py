import json

import pytest

from tests.bench.scores import bugs, commits, intent, long_functions, repositories, wording
from tests.bench.scores.__main__ import main, parse
from tests.bench.scores.repositories import git, track
from tests.bench.scores.runs import CannotMeasure, read_cases
from tests.support.driver import write
from tests.support.server import MODEL, Reply, call


@pytest.fixture
def scores(server, tmp_path, capsys):
    def run(*arguments):
        main(["--host", server.url, "--model", MODEL, "--results", str(tmp_path / "results.jsonl"), *arguments])
        return capsys.readouterr()

    return run


def commit(folder, files, message):
    write(folder, files)
    track(folder)
    git(folder, *bugs.AUTHOR, "commit", "--quiet", "--message", message)
    return git(folder, "rev-parse", "HEAD").decode().strip()


def test_a_task_is_scored_once_and_the_table_names_what_was_measured(scores, server):
    server.play(call("replace_in_file", path="plan.md", old_text="周三", new_text="周四"))

    first = scores("--only", "held-out", "--cases", "zh-day", "--hardware", "a loom")
    requests = len(server.chats)
    second = scores("--only", "held-out", "--cases", "zh-day", "--hardware", "a loom")

    assert f"| Small tasks, held out (part of 20) | {MODEL} | 1 of 1 |  | 180 s |" in first.out
    assert "Measured: treadle " in first.out
    assert f"Model: {MODEL} on Ollama 0.24.0.\nHardware: a loom." in first.out
    assert "zh-day: right\n" in first.err
    assert second.out == first.out
    assert "zh-day: right (kept)\n" in second.err
    assert len(server.chats) == requests


def test_a_run_goes_on_with_the_cases_that_this_commit_and_model_lack(scores, server, tmp_path):
    server.otherwise = Reply('"apply"')
    scores("--only", "intent", "--cases", "meant-[123]$")
    path = tmp_path / "results.jsonl"
    records = [json.loads(line) for line in path.read_text().splitlines()]
    records[0]["commit"] = "another"
    records[1]["model"] = "another"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))

    printed = scores("--only", "intent")

    assert len(server.chats) == 3 + len(intent.cases()) - 1
    assert f"| Saying whether a call was meant | {MODEL} | 15 of 35 |" in printed.out
    assert "shown-1: answered apply" in printed.err


def test_a_server_that_fails_costs_no_case(scores, server, tmp_path):
    server.play(Reply(status=500, error="out of memory"))

    with pytest.raises(CannotMeasure, match="out of memory"):
        scores("--only", "intent")

    assert (tmp_path / "results.jsonl").read_text() == ""


def test_a_change_that_alters_no_file_is_a_failure(server):
    options = parse(["--host", server.url, "--model", MODEL])
    case = {"files": {"a.py": "x = 1\n"}, "prompt": "Make x 2.", "intent": "change"}

    assert wording.play(case, options, 100).fault == "no file changed"


def test_a_commit_comes_out_of_the_simulated_model_byte_for_byte(tmp_path):
    clone = tmp_path / "shop"
    commit(clone, {"tax.py": "def vat(net):\n    return net * 0.19\n"}, "Start")
    fix = commit(clone, {"tax.py": "def vat(net):\n    return net * 0.2\n"}, "Raise the rate")
    changes = [{"name": "vat", "before": [1, 2], "after": [1, 2]}]
    case = {"repo": "someone/shop", "commit": fix, "files": [{"path": "tax.py", "changes": changes}]}

    assert commits.play(case, parse(["--repos", str(tmp_path)]), 100, hint="definition").fault == ""


def test_a_change_to_a_long_function_is_judged_by_what_the_function_then_does():
    case = next(case for case in read_cases("one-line.jsonl") if case["id"] == "access-errors")
    source = long_functions.source_of(case)

    assert long_functions.fault_of(case, source.replace(">= 400", "> 499")) == ""
    assert long_functions.fault_of(case, source.replace(">= 400", "> 500")) == "wrong"
    assert long_functions.fault_of(case, source) == "unchanged"


def test_a_missing_clone_is_named(tmp_path):
    with pytest.raises(CannotMeasure, match="no clone of pallets/click"):
        repositories.clone_of("pallets/click", tmp_path)
