"""Programs that were written for version 0.1.0, and those that docs/scripting.md prints."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.driver import TREADLE, contents, treadle, write
from tests.support.server import Reply, call, model
from treadle.config import load_config
from treadle.events import Decision, FileProposal, Steered
from treadle.wiring import build_agent

PAGE = (Path(__file__).parents[1] / "docs" / "scripting.md").read_text()

# As the documentation of 0.1.0 printed it. It must never be edited.
RELEASED_PROGRAM = """\
from pathlib import Path
from treadle.config import load_config
from treadle.events import Decision, FileProposal
from treadle.wiring import build_agent


async def approve(proposal):
    return Decision(isinstance(proposal, FileProposal))


async def main():
    agent = build_agent(load_config({"model": "qwen3-coder"}), Path.cwd(), approve)
    async for event in agent.run("Add a test for vat()"):
        print(event)
    await agent.close()
"""
# As the releases printed them, and never to be edited either. The reviewer follows the program above.
RELEASED_REVIEWER = """\
async def review(proposal):
    if any(file.edit.deleted for file in proposal.files):
        return Decision(False, note="Delete nothing.")
    verdict = proposal.trial and await proposal.trial(proposal.decided(Decision(True)))
    return Decision(not verdict or verdict.passed)


agent = build_agent(load_config(), Path.cwd(), approve, reviewer=review)
"""
RELEASED_COMMANDS = {
    "edit": 'treadle run --approve edits "Set the VAT rate in tax.py to 0.2"',
    "attach": 'treadle run --approve edits "Set the VAT rate in @tax.py to 0.2"',
    "review": '{ echo "Review this:"; git diff; } | treadle run -',
    "undo": 'treadle run --approve edits "Rename vat() to tax()" && pytest -q || treadle undo',
    "diff": "treadle diff > change.patch",
    "find": "pytest -q 2>&1 | treadle find --json --limit 5 -",
}
TAX = "def vat(price):\n    return price * 0.1\n"
FILES = {"a.txt": b"1\n2\n3\n4\n5\n", "b.txt": b"b\n", "c.txt": b"c\n"}
CHANGES = [
    ("replace_in_file", {"path": "a.txt", "old_text": "1", "new_text": "one"}),
    ("write_to_file", {"path": "new.txt", "content": "new\n"}),
    ("replace_in_file", {"path": "a.txt", "old_text": "5", "new_text": "five"}),
    ("move_file", {"path": "b.txt", "new_path": "moved.txt"}),
    ("delete_file", {"path": "c.txt"}),
]


@pytest.fixture(autouse=True)
def workspace(server, project, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    monkeypatch.chdir(project)
    write(project, FILES)


async def test_the_released_program_runs_unchanged_and_is_still_the_one_in_the_docs(server, project, capsys):
    server.models = [model("qwen3-coder")]
    server.play(call("write_to_file", path="test_vat.py", content="pass\n"), call("execute_command", command="touch x"))
    exec(RELEASED_PROGRAM, program := {})
    await program["main"]()
    assert capsys.readouterr().out.splitlines()[-1] == "Finished(reason='done', message='')"
    assert contents(project) == FILES | {"test_vat.py": b"pass\n"}
    assert RELEASED_PROGRAM in PAGE


async def test_a_released_approver_gets_one_proposal_for_each_file(server, project):
    asked = []

    async def approve(proposal):
        assert isinstance(proposal, FileProposal)
        asked.append((proposal.edit.path, proposal.queue[proposal.position], proposal.warnings))
        answers = {"a.txt": Decision(True, frozenset({1})), "new.txt": Decision(True, None, "mine\n")}
        return answers.get(proposal.edit.path, Decision(False, None, None, "Keep it."))

    server.play(Reply(calls=CHANGES))
    agent = build_agent(load_config(), project, approve)
    assert [event async for event in agent.run("Go.")][-1].reason == "done"
    await agent.close()
    assert sorted(asked) == [
        ("a.txt", "a.txt", ()),
        ("c.txt", "c.txt", ("Deletes c.txt",)),
        ("moved.txt", "moved.txt", ("Moves b.txt here",)),
        ("new.txt", "new.txt", ()),
    ]
    assert contents(project) == FILES | {"a.txt": b"1\n2\n3\n4\nfive\n", "new.txt": b"mine\n"}
    assert "Keep it." in server.told


@pytest.mark.parametrize(
    "blocks",
    [[RELEASED_PROGRAM, RELEASED_REVIEWER], re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)],
    ids=["as released", "as printed today"],
)
async def test_the_reviewer_in_the_docs_answers_for_whole_sets(server, project, blocks):
    exec("\n".join(blocks), program := {})
    server.play(Reply(calls=CHANGES), Reply(calls=CHANGES[:2]))
    program["agent"].steer("And be brief.")
    events = [event async for event in program["agent"].run("Go.")]
    await program["agent"].close()
    assert Steered("And be brief.") in events and "Delete nothing." in str(server.chats[1])
    assert contents(project) == FILES | {"a.txt": b"one\n2\n3\n4\n5\n", "new.txt": b"new\n"}


def test_the_docs_name_every_event_and_field_that_run_prints(server, project):
    server.play(Reply("Here.", CHANGES, "Hmm."), call("execute_command", command="ls", task_progress="- [ ] Look"))
    done = treadle("run", "--json", "Go.", cwd=project, stdin="piped")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert {name for event in events for name in (event["type"], *event) if f"`{name}`" not in PAGE} == set()
    files = {each["path"]: (each["moved_from"], each["deleted"]) for each in events if each.get("kind") == "file"}
    assert (files["moved.txt"], files["c.txt"], len(files)) == (("b.txt", False), ("", True), 4)
    assert (done.returncode, contents(project)) == (0, FILES)


def shell(line, project):
    """Run a line of shell as a user would, and give what it printed."""
    environment = {**os.environ, "PATH": f"{Path(TREADLE).parent}:{os.environ['PATH']}", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        ["bash", "-c", line], cwd=project, env=environment, input="", capture_output=True, text=True, timeout=100
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ["edit", "attach"])
def test_the_released_commands_edit_a_file_and_save_the_patch(server, project, name):
    write(project, {"tax.py": TAX})
    server.play(call("replace_in_file", path="tax.py", old_text="0.1", new_text="0.2"))
    shell(RELEASED_COMMANDS[name], project)
    shell(RELEASED_COMMANDS["diff"], project)
    assert (project / "tax.py").read_text() == TAX.replace("0.1", "0.2")
    assert "+    return price * 0.2\n" in (project / "change.patch").read_text()


def test_the_released_command_reviews_a_piped_diff(server, project):
    shell("git init -q && git add a.txt && echo 6 >> a.txt", project)
    server.play("It adds a line.")
    assert shell(RELEASED_COMMANDS["review"], project) == "It adds a line.\n"
    assert "Review this:" in server.told and "+6" in server.told


def test_the_released_commands_undo_a_change_that_fails_the_tests_and_find_the_failing_code(server, project):
    test = "from tax import vat\n\n\ndef test_vat():\n    assert vat(10) == 2\n"
    write(project, {"tax.py": TAX, "test_tax.py": test})
    server.play(call("replace_in_file", path="tax.py", old_text="def vat", new_text="def tax"))
    assert "tax.py" in shell(RELEASED_COMMANDS["undo"], project).splitlines()[-1]
    assert (project / "tax.py").read_text() == TAX

    found = json.loads(shell(RELEASED_COMMANDS["find"], project))
    assert {"path": "tax.py", "name": "vat", "start_line": 1, "end_line": 2} in found
