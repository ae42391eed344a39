import json
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.driver import Driver, contents, write
from tests.support.server import Reply
from treadle.changes.edit import FileEdit
from treadle.code.index import Index
from treadle.events import Activity, ChangeProposal, CommandProposal, Decision, Notice
from treadle.guided.repair.candidates import weakens_a_test
from treadle.guided.repair.guessing import hint_of
from treadle.project.checks import Checks
from treadle.project.evidence.failure import read_failure
from treadle.project.evidence.sources import Sources
from treadle.project.evidence.suspects import Inquiry
from treadle.shell.bash import run_bash, unconfined
from treadle.shell.coverage import Coverage
from treadle.shell.git import Git
from treadle.shell.trial import TrialEnd
from treadle.tools.door import Door
from treadle.workspace.folder import Workspace

COMMAND = f"{shlex.quote(sys.executable)} -BS check.py"
PROMPT = f"`{COMMAND}` fails, fix it"
TAX = "def vat(net):\n    rate = 15\n    # in cents\n    amount = net * rate\n    return amount // 100\n"
FILES = {
    "tax.py": TAX,
    "unrelated.py": "def greet():\n    return 'hello'\n",
    "check.py": "from tax import vat\n\nassert vat(100) == 20, vat(100)\n",
}


def answer(code):
    return Reply(f"```python\n{code}```\n")


def rate(value):
    return answer(TAX.replace("15", str(value)))


@pytest.fixture
def script(server, project):
    """The model takes every prompt for one of `kind`, and gives these answers when it is asked for code."""
    write(project, FILES)

    def play(*answers, kind="repair"):
        waiting = list(answers)

        def reply(body):
            if schema := body.get("format"):
                options = schema.get("enum") or schema["items"]["enum"]
                return Reply(json.dumps(kind if kind in options else options[0]))
            found = waiting.pop(0) if len(waiting) > 1 else waiting[0]
            started = body["messages"][-1]["role"] == "assistant"
            return Reply(found.text.partition("\n")[2]) if started else found

        server.otherwise = reply

    return play


@pytest.fixture
def trials(monkeypatch, project):
    """A copy of the workspace stands in for the overlay, which needs bubblewrap. Gives what each trial changed."""
    tried = []

    async def run_trial(_, replacements, command, seconds, watch):
        tried.append({each.path: each.data for each in replacements})
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(project, folder, dirs_exist_ok=True)
            write(Path(folder), tried[-1])
            output = []
            end = await run_bash(command, Path(folder), seconds, output.append, unconfined)
            return TrialEnd(end, b"".join(output).decode(), Coverage())

    async def unavailable(_):
        return ""

    async def needing_nothing(_, verdict, before):
        return verdict

    monkeypatch.setattr("treadle.project.checks.run_trial", run_trial)
    monkeypatch.setattr(Checks, "_with_need", needing_nothing)
    monkeypatch.setattr(Checks, "unavailable", unavailable)
    return tried


@pytest.fixture
def no_trials(monkeypatch):
    async def unavailable(_):
        return "There is no sandbox."

    monkeypatch.setattr(Checks, "unavailable", unavailable)


def driver(project, server, **flags):
    return Driver(project, server, whole_sets=True, protocol="plain", **flags)


def texts(project):
    return {path: data.decode() for path, data in contents(project).items()}


async def test_a_started_answer_passes_over_the_docstring_and_ends_with_the_function(project, server, script, trials):
    head, _, body = TAX.partition("\n")
    documented = f'{head}\n    """The tax.\n\n' + "    More about it.\n" * 40 + f'    """\n{body}'
    write(project, {"tax.py": documented})
    server.models[0]["show"] = {"template": "{{ .Messages }}"}
    script(Reply("\n" + body.replace("15", "20").removeprefix("    rate") + "\ndef invented():\n    pass\n```\n"))
    async with driver(project, server) as user:
        assert (await user.ask(PROMPT)).reason == "done"
    assert server.chats[-1]["messages"][-1]["content"].endswith(f"{head}\n    rate")
    assert texts(project)["tax.py"] == documented.replace("15", "20")


async def test_only_the_passing_candidate_is_reviewed_without_what_it_does_not_need(project, server, script, trials):
    script(rate(16), rate(16), answer(TAX.replace("15", "20").replace("amount //", "int(amount) //")))
    async with driver(project, server) as user:
        assert (await user.ask(PROMPT)).reason == "done"
    assert texts(project) == FILES | {"tax.py": TAX.replace("15", "20")}
    assert [type(each) for each in user.proposals] == [CommandProposal, ChangeProposal]
    assert user.proposals[1].check == COMMAND
    assert sum(b"16" in each.get("tax.py", b"") for each in trials) == 1
    assert "Try 3 of 12, in vat" in [each.text for each in user.of(Activity)]
    shown = server.chats[-2]["messages"][1]["content"]
    assert "rate = 15" in shown and "AssertionError: 15" in shown and "greet" not in shown


async def test_when_none_passes_the_best_is_offered_and_not_applied_unasked(project, server, script, trials):
    script(rate(16))
    async with driver(project, server, approve="all") as user:
        ending = await user.ask(PROMPT)
    assert ending.reason == "unchanged" and "still fails" in ending.message
    assert any("untested" in each.text for each in user.of(Notice))
    assert texts(project) == FILES


async def test_an_answer_for_the_test_is_not_taken(project, server, script, trials):
    script(Reply("```python\n# check.py\nfrom tax import vat\n\nassert vat(100) == 15, vat(100)\n```\n"), rate(20))
    async with driver(project, server, approve="all") as user:
        await user.ask(f"`{COMMAND}` fails, see check.py")
    assert texts(project) == FILES | {"tax.py": TAX.replace("15", "20")}


async def test_a_command_that_the_user_rejects_never_runs(project, server, script, trials):
    script(rate(20))
    async with driver(project, server) as user:
        user.decisions = [Decision(False)]
        assert (await user.ask(PROMPT)).reason == "unchanged"
    assert not trials and texts(project) == FILES


@pytest.mark.parametrize(("command", "runs"), [("make test", True), ("touch test", False), ("make test; ls", False)])
async def test_a_change_starts_by_running_only_tests_that_it_quotes(project, server, script, trials, command, runs):
    script(rate(20), kind="change")
    write(project, {"Makefile": f"test:\n\t@{COMMAND}\n"})
    async with driver(project, server) as user:
        await user.ask(f"vat is off, see `{command}`")
        assert any(isinstance(each, CommandProposal) for each in user.proposals) == runs
    assert texts(project)["tax.py"] == TAX.replace("15", "20")


async def test_a_model_that_keeps_copying_the_bug_is_shown_the_function_without_it(project, server, script, trials):
    script(rate(15), rate(15), rate(20))
    async with driver(project, server) as user:
        assert (await user.ask(PROMPT)).reason == "done"
    asked = [json.dumps(chat) for chat in server.chats if "format" not in chat]
    assert ["rate = 15" in text for text in asked] == [True, True, False] and "def vat(net):" in asked[2]
    assert texts(project)["tax.py"] == TAX.replace("15", "20")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
async def test_a_line_that_the_model_writes_otherwise_unseen_is_tried_alone(project, server, trials, line_end):
    faulty = TAX.replace("15", "20").replace("net * rate", "net + rate")
    rests = {"def": faulty.removeprefix("def") + "```\n", "rate": " = 7\n    more", "amount": " = net * rate\n"}

    def reply(body):
        return Reply('"repair"' if "format" in body else rests[body["messages"][-1]["content"].split()[-1]])

    write(project, FILES | {"tax.py": faulty.replace("\n", line_end)})
    server.models[0]["show"], server.otherwise = {"template": "{{ .Messages }}"}, reply
    async with driver(project, server) as user:
        assert (await user.ask(PROMPT)).reason == "done"
    assert texts(project)["tax.py"] == faulty.replace("+", "*").replace("\n", line_end)
    assert [b"rate = 7" in each["tax.py"] for each in trials if each] == [True, False]
    assert any("Try 2 of 12, in vat: the best of 2 candidates passes." in each.text for each in user.of(Notice))
    _, asked, started = server.chats[-1]["messages"]
    assert "net + rate" not in asked["content"] and started["content"].endswith("= 20\n    # in cents\n    amount")


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("    return a + b", "    return"),
        ("    total += step", "    total"),
        ("    if name not in seen:", "    if"),
        ("    for at, row in enumerate(rows):", "    for at, row"),
        ("\tfor _, flag := range flags {", "\tfor _, flag"),
        ("  for (const each of list) {", "  for (const each"),
        ("    let mut count = 0;", "    let mut count"),
        ("    $sum = 0;", "    $sum"),
        ("    else:", ""),
        ("    # a remark", ""),
        ("  });", ""),
    ],
)
def test_a_guess_starts_with_the_names_that_later_lines_depend_on(line, hint):
    assert hint_of(line) == hint


async def test_a_command_that_passes_needs_no_repair(project, server, script, trials):
    script(rate(21))
    write(project, {"tax.py": TAX.replace("15", "20")})
    async with driver(project, server, check_command=COMMAND) as user:
        assert "passes already" in (await user.ask("arregla las pruebas")).message


async def test_two_faults_are_mended_as_one_change(project, server, script, trials):
    check = "from tax import vat\nfrom unrelated import greet\n\ndef test_a():\n    assert vat(100) == 20\n\n"
    check += "def test_b():\n    assert greet() == 'hi'\n\ntest_a()\nprint('1 passed')\ntest_b()\n"
    script(rate(20), answer("def greet():\n    return 'hi'\n"))
    write(project, {"check.py": check})
    async with driver(project, server) as user:
        assert (await user.ask(PROMPT)).reason == "done"
    assert [file.edit.path for file in user.proposals[-1].files] == ["tax.py", "unrelated.py"]


async def test_without_trials_each_candidate_replaces_the_last(project, server, script, no_trials):
    script(answer(TAX.replace("// 100", "// 50")), rate(20))
    async with driver(project, server, approve="all") as user:
        assert (await user.ask(PROMPT)).reason == "done"
    assert texts(project) == FILES | {"tax.py": TAX.replace("15", "20")}


async def test_without_trials_a_failed_search_puts_the_code_back(project, server, script, no_trials):
    script(rate(16), rate(17))
    async with driver(project, server, approve="all") as user:
        assert (await user.ask(PROMPT)).reason == "unchanged"
    assert texts(project) == FILES


async def test_a_change_that_breaks_the_check_is_repaired_and_not_taken_back(project, server, script, trials):
    sound = TAX.replace("15", "20")
    broken = sound.replace("amount = net * rate", "tax_due = net * rate")
    script(answer(broken), answer(sound), answer(sound.replace("amount", "tax_due")), kind="change")
    write(project, {"tax.py": sound})
    async with driver(project, server, check_command=COMMAND) as user:
        assert (await user.ask("In tax.py, call it tax_due")).reason == "done"
    assert len(user.proposals) == 1 and "includes a repair" in user.proposals[0].note
    assert texts(project)["tax.py"] == sound.replace("amount", "tax_due")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "def f():\n    assert g() == 1\n"),
        ("a.py", 'def f():\n    """\n    >>> f()\n    1\n    """\n'),
        ("a.rs", "mod tests {\n    fn t() {\n        check(1);\n    }\n}\n"),
    ],
)
def test_checks_inside_a_source_file_may_not_change(path, text):
    before = FileEdit.of(path, text.encode(), "utf-8")
    assert weakens_a_test(before, before.to(text.replace("1", "2")))
    assert not weakens_a_test(before, before.to(f"\n{text}"))


def suspects(project, home, output):
    workspace = Workspace(project)
    sources, index = Sources(Door(workspace), {}), Index(workspace, home)
    found = Inquiry(sources, index).weigh(read_failure("make test", output, sources, index), Coverage())
    return [(each.path, each.name) for each in found.suspects]


def test_suspects_are_what_the_test_calls_and_then_what_that_calls(project, home):
    source = "package a\n\nfunc Sum() int {\n\treturn step()\n}\n\nfunc step() int {\n\treturn 1\n}\n"
    test = "package a\n\nfunc TestIt(t *testing.T) {\n\tif Sum() != 2 {\n\t\tt.Fail()\n\t}\n}\n"
    write(project, {"a/a.go": source, "b/a.go": source, "a/a_test.go": test})
    found = suspects(project, home, "--- FAIL: TestIt (0.00s)\n    a_test.go:5: wrong\nFAIL")
    assert found[:2] == [("a/a.go", "Sum"), ("a/a.go", "step")]


def test_what_changed_since_the_last_commit_is_suspected_first(project, home):
    source = "function sum() {\n  return step();\n}\nfunction step() {\n  return 1;\n}\n"
    write(project, {"a.js": source, "a.test.js": "test('it', () => {\n  expect(sum()).toBe(1);\n});\n"})
    for words in ("init", "add .", "-c user.name=a -c user.email=a@b commit -m a"):
        Git(project).run(*words.split())
    write(project, {"a.js": source.replace("1", "2")})
    assert suspects(project, home, "at a.test.js:2:3")[:2] == [("a.js", "step"), ("a.js", "sum")]


@pytest.mark.parametrize(("new_test", "first"), [(False, "step"), (True, "sum")])
def test_the_last_commit_is_suspected_unless_the_failing_test_is_newer(project, home, new_test, first):
    source = "function sum() {\n  return step();\n}\nfunction step() {\n  return 1;\n}\n"
    test = "test('it', () => {\n  expect(sum()).toBe(1);\n});\n"
    Git(project).run("init")
    for text in (source, source.replace("1", "2")):
        write(project, {"a.js": text, "a.d.ts": "export function sum(): number;\n"})
        write(project, {} if new_test else {"a.test.js": test})
        for words in ("add .", "-c user.name=a -c user.email=a@b commit -m a"):
            Git(project).run(*words.split())
    write(project, {"a.test.js": test})
    found = suspects(project, home, "at a.test.js:2:3")
    assert found[0] == ("a.js", first) and {path for path, _ in found} == {"a.js"}


async def test_a_started_method_ends_at_its_closing_brace(project, server, script, trials):
    source = "class Tax {\n  vat(net) {\n    return net * 15;\n  }\n}\n"
    check = "text = open('tax.js').read()\nprint('tax.js:3')\nassert '15' not in text\n"
    server.models[0]["show"] = {"template": "{{ .Messages }}"}
    script(Reply("\n(net) {\n    return net * 20;\n  }\n  invented() {\n    return 1;\n  }\n}\n```\n"))
    write(project, {"tax.js": source, "check.py": check})
    async with driver(project, server) as user:
        assert (await user.ask(PROMPT)).reason == "done"
    assert [each["tax.js"].decode() for each in trials if each] == [source.replace("15", "20")]
