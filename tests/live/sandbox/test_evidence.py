"""What the tests ran, gathered in a real overlay, and what the model and the user hear of it."""

import shlex
import shutil
import sys
from dataclasses import dataclass

import pytest

from tests.support.driver import Driver, contents, write
from tests.support.server import Reply, call
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.config import Config
from treadle.events import Decision, Notice
from treadle.project.project import Project
from treadle.shell.coverage import Focus, Watch

PYTHON = shlex.quote(sys.executable)
PYTEST = f"{PYTHON} -B -m pytest -q -p no:asyncio -p no:cacheprovider"

# No test names `reduced`, and no traceback passes through it.
SHOP_PY = '''\
"""Prices."""

from __future__ import annotations


def usual(net):
    return net * 20 // 100


def reduced(net):
    return net * 5 // 100


def greet():
    return "hello"


def total(net, kind):
    return net + {"toy": usual, "book": reduced}[kind](net)
'''
PYTEST_TESTS = """\
from shop import total

def test_toy():
    assert total(100, "toy") == 120

def test_free():
    assert total(0, "toy") == 0

def test_refund():
    assert total(-100, "toy") == -120

def test_book():
    assert total(100, "book") == 105
"""
UNITTEST_TESTS = """\
import unittest
from shop import total

class Prices(unittest.TestCase):
    def test_toy(self):
        self.assertEqual(total(100, "toy"), 120)

    def test_free(self):
        self.assertEqual(total(0, "toy"), 0)

    def test_refund(self):
        self.assertEqual(total(-100, "toy"), -120)

    def test_book(self):
        self.assertEqual(total(100, "book"), 105)
"""
SHOP_JS = """\
function usual(net) {
  return net * 20 / 100;
}

const reduced = (net) => net * 5 / 100;

function greet() {
  return "hello";
}

function total(net, kind) {
  return net + { toy: usual, book: reduced }[kind](net);
}
"""
NODE_TESTS = """
describe("prices", () => {
  it("toy", () => {
    assert.equal(total(100, "toy"), 120);
  });

  it("free", () => assert.equal(total(0, "toy"), 0));
  it("refund", () => assert.equal(total(-100, "toy"), -120));

  it("book", async () => {
    await null;
    assert.equal(total(100, "book"), 105);
  });
});
"""
REQUIRES = """\
const assert = require("node:assert");
const { describe, it } = require("node:test");
const { total } = require("./shop.js");
"""
IMPORTS = """\
import assert from "node:assert";
import { describe, it } from "node:test";
import { total } from "./shop.mjs";
"""


@dataclass(frozen=True)
class Shop:
    path: str
    source: str
    test_path: str
    tests: str
    command: str
    book_test: str


SHOPS = {
    "pytest": Shop("shop.py", SHOP_PY, "test_shop.py", PYTEST_TESTS, PYTEST, "test_shop.py::test_book"),
    "src": Shop(
        "src/shop.py",
        SHOP_PY,
        "test_shop.py",
        PYTEST_TESTS,
        f"PYTHONPATH=src {PYTEST} test_shop.py",
        "test_shop.py::test_book",
    ),
    "unittest": Shop(
        "shop.py", SHOP_PY, "test_shop.py", UNITTEST_TESTS, f"{PYTHON} -B -m unittest", "test_shop.Prices.test_book"
    ),
    "commonjs": Shop(
        "shop.js",
        SHOP_JS + "module.exports = { total };\n",
        "shop.test.js",
        REQUIRES + NODE_TESTS,
        "node --test",
        "shop.test.js > book",
    ),
    "modules": Shop(
        "shop.mjs",
        SHOP_JS + "export { total };\n",
        "shop.test.mjs",
        IMPORTS + NODE_TESTS,
        "node --test",
        "shop.test.mjs > book",
    ),
}


@pytest.fixture(params=SHOPS)
def shop(request, project):
    shop = SHOPS[request.param]
    if shop.command.startswith("node") and not shutil.which("node"):
        pytest.skip("needs Node")
    write(project, {shop.path: shop.source, shop.test_path: shop.tests})
    return shop


def after_the_trial(verdicts, approved=True):
    async def decide(proposal):
        verdicts.append(await proposal.trial(proposal.decided(Decision(True))))
        return Decision(approved)

    return decide


def suspects_in(told):
    last_line = told.splitlines()[-1]
    assert last_line.startswith("Most suspect") and len(last_line) < 260
    return last_line.partition(": ")[2]


async def test_a_failed_run_of_the_tests_ends_with_the_suspects(project, server, shop):
    write(project, {shop.path: shop.source.replace("* 5", "* 7")})
    before = contents(project)
    server.play(call("execute_command", command=shop.command))
    async with Driver(project, server) as user:
        await user.ask()
    assert suspects_in(server.told).startswith(f"reduced ({shop.path}:")
    assert "greet" not in suspects_in(server.told)
    assert contents(project) == before


@pytest.mark.parametrize("approved", [False, True])
async def test_a_failed_trial_or_check_ends_with_the_suspects(project, server, shop, approved):
    server.play(call("replace_in_file", path=shop.path, old_text="* 5", new_text="* 7"))
    async with Driver(project, server, whole_sets=True, check_command=shop.command) as user:
        user.decisions = [after_the_trial([], approved)]
        await user.ask()
    told = [message["content"] for message in server.chats[-1]["messages"] if message["role"] == "tool"]
    assert suspects_in(told[-1]).startswith(f"reduced ({shop.path}:")


async def test_a_review_knows_which_changed_function_no_test_ran(project, server, shop):
    verdicts = []
    source = shop.source.replace("hello", "hi").replace("net * 5", "5 * net")
    server.play(call("read_file", path=shop.path), call("write_file", path=shop.path, content=source))
    async with Driver(project, server, whole_sets=True, check_command=shop.command) as user:
        user.decisions = [after_the_trial(verdicts)]
        await user.ask()
    assert verdicts[0].passed
    assert {each.name: each.tests for each in verdicts[0].functions} == {"reduced": (shop.book_test,), "greet": ()}
    assert "No test runs greet" in server.told and f"Tests that run reduced: {shop.book_test}." in server.told


async def test_an_untested_change_that_nobody_reviews_gets_a_notice(project, server, shop):
    server.play(call("replace_in_file", path=shop.path, old_text="hello", new_text="hi"))
    async with Driver(project, server, approve="edits", check_command=shop.command) as user:
        await user.ask()
    assert f"`{shop.command}` passes, but no test ran greet." in [each.text for each in user.of(Notice)]
    assert "No test runs greet" in server.told
    assert set(contents(project)) == {shop.path, shop.test_path}


async def test_a_guided_model_is_first_shown_what_only_the_failing_test_ran(project, server, shop):
    write(project, {shop.path: shop.source.replace("* 5", "* 7")})
    server.otherwise = lambda body: Reply('"repair"' if "format" in body else "I do not know.")
    async with Driver(project, server, protocol="plain") as user:
        await user.ask(f"`{shop.command}` fails, fix it")
    first = next(chat for chat in server.chats if "format" not in chat)
    assert "The bug is in `reduced`" in first["messages"][1]["content"]


@pytest.mark.parametrize(
    "running",
    [
        "subprocess.run([sys.executable, '-Bc', 'import shop; shop.greet()'], check=True)",
        "with multiprocessing.Pool(1) as pool: pool.apply(shop.greet)",
        "subprocess.run([sys.executable, '-B', 'shop.py'], check=True)",
    ],
)
async def test_what_another_process_runs_is_never_called_untested(project, server, running):
    test = f"import multiprocessing, subprocess, sys, shop\n\ndef test_it():\n    {running}\n"
    write(project, {"shop.py": f"{SHOP_PY}\n\nif __name__ == '__main__':\n    greet()\n", "test_shop.py": test})
    server.play(call("replace_in_file", path="shop.py", old_text="hello", new_text="hi"))
    async with Driver(project, server, approve="edits", check_command=PYTEST) as user:
        await user.ask()
    assert "passes with this change" in server.told and "No test" not in server.told


@pytest.mark.parametrize("name", ["pytest", "unittest"])
async def test_a_focus_passes_over_the_tests_that_it_has_no_time_for(project, name):
    shop = SHOPS[name]
    write(project, {shop.path: shop.source, shop.test_path: shop.tests, "test_other.py": shop.tests})
    focus = Focus((shop.test_path,), ("test_book",), neighbours_seconds=0, others_seconds=0)
    coverage = await Project(Config(), project).checks.coverage(ChangeSet(), shop.command, Watch(focus=focus))
    assert [test.name for test in coverage.tests] == [shop.book_test] and not coverage.is_whole


async def test_a_watched_python_keeps_its_own_start_up_module_and_docstrings(project):
    write(project, {"shop.py": SHOP_PY, "lib/sitecustomize.py": "print('own')\n"})
    command = f"PYTHONPATH=lib {PYTHON} -c 'import shop; print(shop.__doc__, shop.usual(100))'"
    verdict = await Project(Config(), project).checks.trial(ChangeSet(), command, watch_all=True)
    assert verdict.output.splitlines() == ["own", "Prices. 20"]


async def test_a_watched_recursion_overflows_where_it_would_have(project):
    write(project, {"deep.py": "def down(n):\n    n += 1\n    return down(n)\n"})
    command = f"{PYTHON} -Bc 'import deep; deep.down(0)'"
    watched = await Project(Config(), project).checks.trial(ChangeSet(), command, watch_all=True)
    plain = await Project(Config(), project).checks.trial(ChangeSet(), command)
    assert "RecursionError" in plain.output and watched.output == plain.output


async def test_a_test_that_notices_the_probe_does_not_fail_the_change(project):
    noticing = "import sys\n\ndef test_modules():\n    assert 'treadle_probe' not in sys.modules\n"
    write(project, {"shop.py": SHOP_PY, "test_shop.py": PYTEST_TESTS, "test_modules.py": noticing})
    edit = FileEdit("shop.py", SHOP_PY.encode(), SHOP_PY.replace("net * 5 //", "5 * net //").encode())
    opened = Project(Config(check_command=PYTEST), project)
    verdict = await opened.checks.trial(ChangeSet((edit,)))
    await opened.close()
    assert (verdict.passed, verdict.failed_before) == (True, False)
