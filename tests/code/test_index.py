import io
import json
import os
import sys

import pytest

from tests.support.driver import Driver, contents, write
from tests.support.server import call
from treadle.cli import main
from treadle.code import index as index_module
from treadle.code.index import Index
from treadle.code.places import is_test
from treadle.errors import Refusal
from treadle.workspace.folder import Workspace

SHOP = {
    "shop/cart.py": "class Cart:\n    def total(self):\n        return sum(self.prices) * vatRate()\n\n"
    "    def clear(self):\n        self.prices = []\n",
    "shop/tax.go": "package shop\n\n// Налог на добавленную стоимость\nfunc vatRate() float64 {\n\treturn 0.2\n}\n",
    "shop/ship.js": "// 计算运费\nfunction shipping(weight) {\n  return weight * 2;\n}\n",
    "tests/test_cart.py": "def test_cart_total():\n    assert Cart().total() == 0\n",
    "settings.json": '{\n  "name": "shop",\n  "port": 8000\n}\n',
}


@pytest.fixture
def index(project, home):
    write(project, SHOP)
    return Index(Workspace(project), home / "cache")


def names(hits):
    return [hit.name for hit in hits]


@pytest.mark.parametrize(
    ("sentence", "best"),
    [
        ("the cart's total is wrong", "Cart.total"),
        ("VAT rates", "vatRate"),
        ("vat_rate", "vatRate"),
        ("clearing", "Cart.clear"),
        ("Cart", "Cart"),
        ("измени налог", "vatRate"),
        ("请修改运费的算法", "shipping"),
        ("把shipping改一下", "shipping"),
        ("use another port", "port"),
        ('"total" AND (NOT * \ud800', "Cart.total"),
    ],
)
def test_a_sentence_finds_its_definition(index, sentence, best):
    assert index.search(sentence)[0].name == best


@pytest.mark.parametrize(
    "error",
    [
        'File "/ci/shop/cart.py", line 3, in total\nFile "/ci/shop/ship.js", line 3, in total\nError: cart total',
        "at total (/ci/shop/ship.js:3:9)\nat total (/ci/shop/cart.py:3:1)",
        "C:\\ci\\shop\\ship.js(3,4): error X1: cart total",
        "ship.js:3: cart total\n/ci/node_modules/shop/cart.py:3",
    ],
)
def test_the_place_of_an_error_comes_first(index, error):
    assert index.search(error)[0].name == "shipping"
    assert next((hit.name, line) for hit, line in index.pointed_at(error)) == ("shipping", 3)


def test_of_two_equal_definitions_the_newer_comes_first(index, project):
    write(project, dict.fromkeys(("a/x.py", "b/x.py"), "def refund(): pass\n"))
    assert index.search("refund")[0].path == "a/x.py"
    os.utime(project / "b/x.py", (0, (project / "a/x.py").stat().st_mtime + 3600))
    assert index.search("refund")[0].path == "b/x.py"


def test_a_search_can_be_confined_and_filled(index):
    assert names(index.search("total", paths=["tests/test_cart.py"])) == ["test_cart_total"]
    assert index.search("zzz") == []
    assert names(index.search("zzz", 3, fill=True)) == ["Cart.total", "Cart.clear", "shipping"]


def test_names_lines_and_prefixes_are_looked_up(index):
    assert [(hit.start_line, hit.end_line) for hit in index.named("Cart")] == [(1, 6)]
    assert names(index.named("cart::TOTAL")) == ["Cart.total"] and index.named("Other.total") == []
    assert [(hit.name, line) for hit, line in index.pointed_at("shop/cart.py:6 shop/cart.py:4")] == [("Cart.clear", 6)]
    assert names(index.complete("c")) == ["Cart", "Cart.clear"] and names(index.complete("cart.t")) == ["Cart.total"]


def test_it_follows_the_disk_and_leaves_the_workspace_alone(index, project):
    index.refresh()
    (project / "shop/tax.go").unlink()
    write(project, {"shop/ship.js": SHOP["shop/ship.js"].replace("shipping", "delivery")})
    before = contents(project)
    assert names(index.search("shipping delivery налог")) == ["delivery"]
    assert contents(project) == before


def test_only_what_changed_is_read_again(index, project, home, monkeypatch):
    monkeypatch.setattr("treadle.workspace.stamps._FINE_TICK", 0)
    index.refresh()
    write(project, {"shop/ship.js": "function delivery() {}\n"})
    read, later = [], Index(Workspace(project), home / "cache")
    monkeypatch.setattr(later.workspace, "read", lambda path: read.append(path) or (project / path).read_bytes())
    assert names(later.search("delivery")) == ["delivery"] and read == ["shop/ship.js"]


def test_secrets_links_and_ignored_files_are_left_out(index, project, tmp_path, home):
    (tmp_path / "outside.py").write_text("hunter = 1\n")
    (project / "link.py").symlink_to(tmp_path / "outside.py")
    key = "hunter = '''-----BEGIN PRIVATE KEY-----\nabc'''\n"
    write(project, {".env": "A=hunter\n", "key.py": key, ".gitignore": "out/\n", "out/a.py": "hunter = 1\n"})
    write(project, {"a.bin": b"hunter\0"})
    assert index.search("hunter") == []
    assert not any(b"hunter" in data for data in contents(home).values())


def test_a_large_workspace_is_parsed_in_another_process(index, project, monkeypatch):
    write(project, {"big.py": "".join(f"def step_{n}():\n    return '{'x ' * 150}'\n" for n in range(200))})
    monkeypatch.setattr("treadle.code.indexing.definitions", None)
    assert names(index.named("step_199")) == ["step_199"]


def test_a_damaged_index_is_made_again(index, home):
    index.refresh()
    for file in (home / "cache/index").iterdir():
        file.write_bytes(b"damaged" * 1000)
    assert index.search("shipping")[0].name == "shipping"


def test_too_many_files_are_refused_but_a_named_one_is_searched(index, monkeypatch):
    monkeypatch.setattr(index_module, "MAX_FILES", 2)
    with pytest.raises(Refusal, match="too many to index"):
        index.search("total")
    assert index.search("total", paths=["shop/cart.py"])[0].name == "Cart.total"


def test_tests_are_known_by_their_paths():
    tests = "tests/a.py a_test.go a.spec.ts src/CartTest.java Shop.Tests/A.cs conftest.py __tests__/a.js test.js"
    assert all(map(is_test, tests.split()))
    assert not any(map(is_test, ["latest.py", "contest/a.py", "src/testing.py", "Attest.java", "special.rb"]))


def test_the_command_prints_json_and_reads_standard_input(index, project, monkeypatch, capsys):
    monkeypatch.chdir(project)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\xef\xbb\xbfshipping\r\n")))
    assert main(["find", "--json", "--limit", "1", "-"]) == 0
    assert json.loads(capsys.readouterr().out) == [
        {"path": "shop/ship.js", "name": "shipping", "start_line": 1, "end_line": 4}
    ]
    assert main(["find", "vat", "rate"]) == 0
    assert capsys.readouterr().out.split()[:2] == ["shop/tax.go:3-6", "vatRate"]


async def test_the_tool_lists_definitions_and_shows_the_best(index, project, server):
    server.play(call("find_code", query="cart total"))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert server.told.startswith("shop/cart.py:2-3 Cart.total: def total(self):\n")
    assert "sum(self.prices)" in server.told
