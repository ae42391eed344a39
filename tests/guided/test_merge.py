"""What becomes of a file, given the code that a model answers with."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from treadle.changes.edit import FileEdit
from treadle.guided.merge.answer import edit_of, merge
from treadle.guided.merge.excerpt import FileExcerpt

CALC = "import os\n\n\ndef add(a, b):\n    return a - b\n\n\n# Marks.\n@cache\ndef tag(a):\n    return 'x' + a\n"
BOX = "class Box:\n\tdef __init__(self):\n\t\tself.n = 0\n\n\tdef fill(self):\n\t\tself.n += 1\n"
MODULE = "function half(n) {\n  return n / 2;\n}\n\nmodule.exports = { half };\n"
KLASS = "class A {\n  one() {\n    return 1;\n  }\n}\n"
IMPORTS = "import os\nimport sys\nfrom typing import Any\n\nimport yaml\n\nfrom .a import b\n\n\ndef f():\n    pass\n"
GO = 'package a\n\nimport (\n\t"fmt"\n\t"sort"\n\n\t"x.org/y"\n)\n\nfunc F() {\n\tfmt.Println()\n}\n'
JAVA = "class A {\n  int f(int a) {\n    return a;\n  }\n\n  int f(String a) {\n    return 0;\n  }\n}\n"
LONG = "def long(x):\n" + "".join(f"    x = step_{n}(x, 'a{n * n}')\n" for n in range(40)) + "    return x\n"
INI = "[web]\nport=80 ; public\n\n[db]\nport=5432\nname=main\n"
YAML = "# live\nspec:\n  replicas: 2\n  tags:\n  - a\nname: web\n"
JSON = '{\n    "name": "demo",\n    "files": ["a", "b"],\n    "build": {\n        "minify": false\n    }\n}\n'
LONG_JSON = json.dumps({f"item{n}": {"size": n, "on": True} for n in range(40)}, indent=2) + "\n"
PAGES = "".join(f"## Part{n}\n\nIt has {n} pages.\n\n" for n in range(9))

# fmt: off
CASES = {
    "an answer is indented like the file": ("a.py", CALC, "def add(a, b):\n  return a + b", "a - b", "a + b"),
    "doubled spaces are made single": ("a.py", CALC, "def add(a, b):\n    return a  + b", "a - b", "a + b"),
    "a copied line loses its spare spaces": (
        "Dockerfile", "FROM a\nCOPY . .\nCMD x ' '\n", "FROM b\nCOPY  .  .\nCMD x  '  '", "FROM a", "FROM b"),
    "copied lines that line up by chance lose their spare spaces": (
        "a.sh", "echo a\ncat -n\nls . .\nchmod -w\n", "echo b\ncat -n\nls  .  .\nchmod  -w", "echo a", "echo b"),
    "a list loses the spare space before its items": (
        "a.md", "# Fruit\n\n- fig\n", "# Fruit\n\n - fig\n - pear", "fig\n", "fig\n- pear\n"),
    "an operator does not line up with a word": (
        "a.py", "def doubled(a, b):\n    return a\n", "def doubled(a, b):\n    total = a  + b\n    return total",
        "return a", "total = a + b\n    return total"),
    "spaces that line things up stay": (
        "a.go", "type T struct {\n\tAb *X\n}\n", "type T struct {\n\tAb  *X\n\tAbc *Y\n}",
        "Ab *X", "Ab  *X\n\tAbc *Y"),
    "spaces stay if they are the whole change": ("a.sh", "ls . # all\n", "ls .  # all", ". #", ".  #"),
    "a setting's comment stays where it was": ("a.yaml", "n: 2  # each\n", "n: 5   # each", "2", "5"),
    "sorted lines": ("a.txt", "pear\nfig\napple\n", "apple\nfig\npear", "pear\nfig\napple", "apple\nfig\npear"),
    "comments and decorators stay": ("a.py", CALC, "def tag(a):\n    return a", "'x' + a", "a"),
    "a new comment leaves the decorator": (
        "a.py", CALC, "# Tags.\ndef tag(a):\n    return 'x' + a", "Marks", "Tags"),
    "a docstring stays": (
        "a.py", 'def f():\n    """One."""\n    return 1\n', "def f():\n    return 2", "return 1", "return 2"),
    "an example of use is not applied": (
        "a.py", CALC, "def add(a, b):\n    return a + b\n\nr = add(1, 2)\nprint(r)", "a - b", "a + b"),
    "a new function brings its import": (
        "a.py", "import os\n", "import math\ndef root(x):\n    return math.sqrt(x)",
        "import os\n", "import math\nimport os\n\n\ndef root(x):\n    return math.sqrt(x)\n"),
    "a first import": ("a.py", BOX, "import re", "class", "import re\n\n\nclass"),
    "an import of the standard library": ("a.py", IMPORTS, "import re", "import sys", "import re\nimport sys"),
    "an import of a package": ("a.py", IMPORTS, "import attr", "import yaml", "import attr\nimport yaml"),
    "a name joins its module's import": ("a.py", IMPORTS, "from typing import cast", "Any", "Any, cast"),
    "a Go import joins its group": ("a.go", GO, 'import "os"', '\t"sort"', '\t"os"\n\t"sort"'),
    "a new constant goes below the imports": ("a.py", CALC, "LIMIT = 3", "os\n", "os\n\nLIMIT = 3\n"),
    "a bare method goes into its class": (
        "a.py", BOX, "def empty(self):\n    self.n = 0", "+= 1\n", "+= 1\n\n\tdef empty(self):\n\t\tself.n = 0\n"),
    "a function stays out of the class": (
        "a.py", BOX, "def make():\n    return Box()", "+= 1\n", "+= 1\n\n\ndef make():\n\treturn Box()\n"),
    "members that the answer skips stay": (
        "a.py", BOX, "class Box:\n    # ...\n\n    def fill(self):\n        self.n += 2", "+= 1", "+= 2"),
    "a mark for skipped members is no comment": (
        "a.py", BOX, "class Box:\n    # ...\n    def fill(self):\n        self.n += 2", "+= 1", "+= 2"),
    "a new member after a bare class line": (
        "a.js", KLASS, "class A {\n  two() {\n    return 2;\n  }\n}",
        "  }\n", "  }\n\n  two() {\n    return 2;\n  }\n"),
    "a bare JavaScript method": (
        "a.js", KLASS, "two() {\n  return 2;\n}", "  }\n", "  }\n\n  two() {\n    return 2;\n  }\n"),
    "an export follows its function": (
        "a.js", MODULE, "function twice(n) {\n  return n * 2;\n}\nmodule.exports = { half, twice };",
        "module.exports = { half }", "function twice(n) {\n  return n * 2;\n}\n\nmodule.exports = { half, twice }"),
    "one overload": ("A.java", JAVA, "int f(String a) {\n  return 1;\n}", "return 0", "return 1"),
    "a new overload": (
        "A.java", JAVA, "int f() {\n  return f(1);\n}", "0;\n  }\n", "0;\n  }\n\n  int f() {\n    return f(1);\n  }\n"),
    "members in a new order": ("a.py", "class E:\n    A = 1\n    B = 2\n", "class E:\n    B = 2\n    A = 1",
        "A = 1\n    B = 2", "B = 2\n    A = 1"),
    "one line alone": ("a.py", CALC, "return a + b", "a - b", "a + b"),
    "a line between its neighbours": (
        "a.py", LONG, "x = step_7(x, 'a49')\nlog(x)\nx = step_8(x, 'a64')", "49')\n", "49')\n    log(x)\n"),
    "a line taken from between its neighbours": (
        "a.py", LONG, "    x = step_7(x, 'a49')\n    x = step_9(x, 'a81')", "    x = step_8(x, 'a64')\n", ""),
    "marks for skipped lines": (
        "a.py", LONG, "def long(x):\n    # ...\n    x = step_7(x, 'b49')\n    # rest unchanged", "a49", "b49"),
    "unmarked skips in a long function": (
        "a.py", LONG, "def long(x):\n    x = step_20(x, 'b400')\n    return x", "a400", "b400"),
    "a script's statements": ("a.py", "n = 1\nprint('a', n)\n", "n = 1\nprint('b', n)", "'a'", "'b'"),
    "a file that does not parse": ("a.py", "def f(x)\n    return x\n", "def f(x):\n    return x", "(x)", "(x):"),
    "a key keeps its spacing and its comment": ("a.ini", INI, "[web]\nport = 81", "=80", "=81"),
    "a key in the second section": ("a.ini", INI, "[db]\nport=1", "5432", "1"),
    "a new key joins its section": ("a.ini", INI, "[web]\nhost=x", "public\n", "public\nhost=x\n"),
    "a nested YAML key": ("a.yml", YAML, "replicas: 5", ": 2", ": 5"),
    "a YAML list item": ("a.yml", YAML, "  tags:\n  - a\n  - b", "- a\n", "- a\n  - b\n"),
    "JSON keeps its layout": ("a.json", JSON, '{"name": "x", "files": [\n"a",\n"b"\n],}', "demo", "x"),
    "a JSON fragment finds its object": ("a.json", JSON, '"minify": true', "false", "true"),
    "a new JSON key": ("a.json", JSON, '{"build": {"maps": 1}}', "false", 'false,\n        "maps": 1'),
    "one key of a long JSON file": ("a.json", LONG_JSON, '{"item7": {"size": 99}}', ": 7,", ": 99,"),
    "an appended line": (".gitignore", "out/\n*.tmp\n", "*.bak", "tmp\n", "tmp\n*.bak\n"),
    "a new block that repeats nothing goes last": (
        "a.css", "h1 {\n  top: 0;\n}\n", "p {\n  left: 1px;\n}", "}\n", "}\n\np {\n  left: 1px;\n}\n"),
    "a rule in a media block leaves its namesake outside": (
        "a.css", ".a {\n  color: red;\n  top: 0;\n}\n\n@media print {\n  .a {\n    top: 1px;\n  }\n}\n",
        "@media print {\n  .a {\n    color: red;\n    top: 2px;\n  }\n}", "top: 1px", "color: red;\n    top: 2px"),
    "a comment at the top": ("a.js", KLASS, f"// Demo\n\n{KLASS}", "class", "// Demo\n\nclass"),
    "a last line stays unended": ("a.txt", "One cat.\nTwo dogs.\nEnd", "One fox.\nTwo dogs.", "cat", "fox"),
    "one section of a document": ("a.md", PAGES, "## Part7\n\nIt has 99 pages.", "has 7 ", "has 99 "),
}
# fmt: on


def excerpt_of(path, text, shown=None):
    every = range(len(text.splitlines()))
    return FileExcerpt(FileEdit.of(path, text.encode(), "utf-8"), frozenset(shown or every))


def ticked(excerpt, splices):
    edit, _ = edit_of(excerpt, splices)
    return edit.only(set(range(len(edit.hunks))) - set(edit.doubted)).new_text


@pytest.mark.parametrize("name", CASES)
def test_an_answer_is_merged(name):
    path, text, code, before, after = CASES[name]
    assert text.count(before) == 1
    excerpt = excerpt_of(path, text)
    assert ticked(excerpt, merge(excerpt, code).splices) == text.replace(before, after)


@pytest.mark.parametrize(
    ("path", "text", "code", "name", "gone"),
    [
        ("a.py", BOX, "class Box:\n\tdef fill(self):\n\t\tself.n += 1", "Box.__init__", BOX[11:46]),
        ("a.py", CALC, "def tag(a):\n    return 'x' + a", "@cache", "@cache\n"),
        ("a.ini", INI, "[web]\nport=80\n\n[db]\nport=5432", "db.name", "name=main\n"),
        ("a.json", JSON, '{"name": "demo"}', "files", '    "files": ["a", "b"],\n'),
        ("a.txt", "one\ntwo\nthree\n", "one\ntwo", "three", "three\n"),
    ],
)
def test_what_is_left_out_stays_and_can_be_removed(path, text, code, name, gone):
    excerpt = excerpt_of(path, text)
    merged = merge(excerpt, code)
    assert ticked(excerpt, merged.splices) == text
    [removal] = [each.removal for each in merged.omissions if each.name == name]
    assert ticked(excerpt, [removal]) == text.replace(gone, "")


def test_a_definition_that_was_not_shown_arrives_unticked():
    excerpt = excerpt_of("a.py", CALC, range(3, 5))
    edit, _ = edit_of(excerpt, merge(excerpt, "def add(a, b):\n    return a + b\ndef tag(a):\n    pass").splices)
    assert edit.doubted == {1: "The model was not shown tag, and wrote it anew."}


def test_lines_between_two_windows_stay():
    excerpt = excerpt_of("a.py", LONG, [0, 10, 11, 12, 30, 31, 32])
    code = (
        "\n".join(line for line in excerpt.text.split("\n") if "..." not in line)
        .replace("a100", "b")
        .replace("a900", "c")
    )
    assert ticked(excerpt, merge(excerpt, code).splices) == LONG.replace("'a100'", "'b'").replace("a900", "c")


FILES = sorted({case[:2] for case in CASES.values()})
LINES = sorted({line for case in CASES.values() for line in case[2].split("\n")} | {"", "}", "[x]", "\t", "...", "é"})


@pytest.mark.parametrize(("path", "text"), FILES, ids=range(len(FILES)))
def test_a_copy_changes_nothing(path, text):
    excerpt = excerpt_of(path, text)
    assert ticked(excerpt, merge(excerpt, text).splices) == text


@given(st.sampled_from(FILES), st.lists(st.sampled_from(LINES), max_size=8), st.integers(0, 9))
def test_no_answer_takes_away_a_line_that_was_not_shown(file, lines, start):
    path, text = file
    excerpt = excerpt_of(path, text, range(len(text.splitlines()))[start : start + 4])
    after = iter(ticked(excerpt, merge(excerpt, "\n".join(lines)).splices).splitlines())
    hidden = [line for number, line in enumerate(excerpt.lines) if number not in excerpt.shown]
    # An import may gain a name, and a JSON pair a comma.
    assert all(any(now.startswith(line) for now in after) for line in hidden)


@pytest.mark.parametrize(
    ("path", "text", "code"),
    [
        ("a.md", "# Draft\n\nWe meet today.\n", "# Final\n\nWe meet today."),
        ("a.csv", "id,n\n1,5\n2,6\n3,7\n", "1,5\n2,9\n3,7"),
        ("a.json", JSON, JSON.replace('"b"', '"c"')),
        ("a.ini", INI, "[db]\nport=1"),
        ("a.py", BOX, "def fill(self):\n    self.n += 2"),
    ],
)
def test_an_answer_that_shows_its_place_raises_no_question(path, text, code):
    merged = merge(excerpt_of(path, text), code)
    assert merged.splices and not merged.questions


def test_a_block_that_wraps_only_a_part_of_a_rule_arrives_unticked():
    excerpt = excerpt_of("a.css", ".a {\n  color: red;\n  margin: 0;\n}\n")
    code = "@media print {\n  .a {\n    color: blue;\n  }\n}"
    [question] = merge(excerpt, code).questions
    edit, _ = edit_of(excerpt, merge(excerpt, code, {question: "replace .a"}).splices)
    assert edit.doubted == {0: "The answer leaves out margin."}
