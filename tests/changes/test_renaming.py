"""Renames by scope, on real files.

In each project `«name»` marks a use that is renamed, and `‹name›` one that is offered unticked. The rest must stay.
"""

import re

import pytest

from tests.support.driver import contents, write
from tests.support.renames import marked, unmarked
from treadle.changes.renaming import renamed
from treadle.changes.staging import Staging
from treadle.errors import Refusal
from treadle.workspace.folder import Workspace

PROJECTS = {
    "python scopes": (
        "calc",
        {
            "a.py": "def «calc»(n):\n    return «calc»(n - 1)\n\n\ndef hidden(calc):\n    return calc\n\n\n"
            "def swap():\n    global «calc»\n    «calc» = dict(calc=1)  # calc\n\n\n"
            "class Box:\n    def calc(self):\n        return «calc»(f'é{«calc»(1)}'), [calc for calc in 'calc']\n",
            "b.py": "import a as m\nfrom a import «calc» as c\n\n\ndef f():\n    from a import «calc»\n"
            "    return «calc»(m.«calc», c)\n",
            "c.py": "from library import calc\nimport other\ncalc(other.calc)\n",
        },
    ),
    "python packages": (
        "slug",
        {
            "src/pkg/slug.py": "\ufeffdef «slug»(s):\r\n    return s\r\n",
            "src/pkg/__init__.py": "from .slug import «slug»\n",
            "tests/test_it.py": "from pkg import «slug»\nfrom pkg.slug import «slug» as s\n«slug»(1)\n",
        },
    ),
    "python strings": (
        "Cart",
        {
            "shop.py": "class «Cart»:\n    def copy(self) -> 'list[«Cart»]':\n        return print('Cart')\n",
            "t.py": "import shop\nfrom unittest import mock\nmock.patch('shop.‹Cart›')\nshop.«Cart»()\n"
            "getattr(shop, '‹Cart›')\n",
        },
    ),
    "python modules as values": (
        "get",
        {
            "store.py": "def «get»():\n    pass\n",
            "a.py": "import store\n\nbackend = store\nbackend.«get»()\n",
            "b.py": "def f(backend):\n    backend.‹get›()\n    {}.get(1)\n",
        },
    ),
    "python fallback": (
        "fast",
        {
            "a.py": "def «fast»():\n    pass\n",
            "b.py": "try:\n    from a import «fast»\nexcept ImportError:\n    ‹fast› = None\n",
        },
    ),
    "python methods": (
        "Square.area",
        {
            "square.py": "from mid import Mid\n\n\nclass Square(Mid):\n    def «area»(self):\n"
            "        return super().«area»()\n\n\nclass Room:\n    def area(self):\n        return self.area\n",
            "mid.py": "from base import Base as B\n\n\nclass Mid(B):\n    pass\n",
            "base.py": "class Base:\n    def «area»(self):\n        return 0\n",
            "use.py": "import geo\nfrom square import *\n\n\ndef f(a: Square, b):\n    a.«area»()\n    b.‹area›()\n"
            "    Room().area(geo.area)\n",
        },
    ),
    "python fields": (
        "Item.cost",
        {
            "a.py": "from dataclasses import dataclass\n\n\n@dataclass\nclass Item:\n    «cost»: int\n\n"
            "    def double(self, cost):\n        self.«cost» = cost\n\n\nprint(Item(«cost»=1).«cost», dict(cost=2))\n"
        },
    ),
    "es modules": (
        "parse",
        {
            "lib/m.ts": "export function «parse»(t: string) {\n  return JSON.parse(t);\n}\n"
            "function f({ parse }, o) {\n  return parse(o.parse, { parse: 1 });\n}\n",
            "lib/index.ts": "export * from './m.js';\n",
            "lib/named.ts": "export { «parse» } from '.';\nexport { «parse» as read } from './m';\n",
            "a.tsx": "import { «parse» } from './lib/named';\nimport * as lib from './lib';\n"
            "«parse»(lib.«parse», (parse) => parse);\nconst { «parse»: p } = await import('./lib');\n",
            "b.js": "import { parse } from 'csv';\nparse();\n",
            "c.js": "import { ‹parse› } from '@/lib';\n‹parse›();\n",
            "d.js": "import { «parse» as p } from './lib/m';\nfunction parse() {}\n",
        },
    ),
    "commonjs": (
        "load",
        {
            "a.js": "function «load»() {}\nmodule.exports = { «load», also: «load» };\n",
            "b.js": "const a = require('./a');\na.«load»(require('./a').«load»);\nexports.load = a.«load»;\n",
            "c.js": "function f() {\n  const { «load» } = require('./a.js');\n  «load»(yaml.load);\n}\n",
        },
    ),
    "commonjs members": (
        "load",
        {"a.js": "exports.«load» = function () {};\n", "b.js": "const { «load» } = require('./a');\n«load»();\n"},
    ),
    "javascript methods": (
        "Base.parse",
        {
            "a.ts": "export class Base {\n  «parse»() {\n    return this.«parse»(JSON.parse('1'));\n  }\n}\n"
            "class Other {\n  parse() {\n    this.parse();\n  }\n}\n",
            "b.ts": "import { Base } from './a';\nimport path from 'path';\n"
            "class Sub extends Base {\n  «parse»() {}\n}\n"
            "const s = new Sub();\nfunction f(a: Base, b) {\n  s.«parse»(a.«parse», path.parse);\n  b.‹parse›();\n}\n",
        },
    ),
    "go": (
        "Sum",
        {
            "calc/a.go": "package calc\n\nfunc «Sum»() int { return md5.Sum() }\n",
            "calc/b.go": "package calc\n\nfunc f() int { return «Sum»() }\nfunc g() {\n\tSum := 1\n\t_ = Sum\n}\n",
            "main.go": "package main\n\nfunc Sum() int { return calc.«Sum»() + Sum() }\n",
        },
    ),
    "go methods": (
        "Cart.Total",
        {
            "a.go": "package a\n\ntype Cart struct{}\n\nfunc (c *Cart) «Total»() int { return c.«Total»() }\n"
            "func f(o lib.Order) {\n\tc := &Cart{}\n\tc.«Total»(o.Total())\n\tg().‹Total›()\n}\n"
        },
    ),
    "rust": (
        "max",
        {
            "src/calc.rs": "pub fn «max»(a: i32) -> i32 {\n    std::cmp::max(a.max(1), 2)\n}\n",
            "src/main.rs": 'use crate::calc::«max»;\nfn main() {\n    println!("{}", «max»(1));\n'
            '    println!("{}", 1.max(2));\n    calc::«max»(2);\n}\n',
            "src/b.rs": "use std::cmp::max;\nfn f() {\n    max(1, 2);\n}\n",
        },
    ),
    "rust types": (
        "Cart",
        {"a.rs": "struct «Cart» {}\nimpl «Cart» {\n    fn new() -> «Cart» {\n        «Cart»::new()\n    }\n}\n"},
    ),
    "c": (
        "sum",
        {
            "a.c": "int «sum»(int a) { return a; }\n",
            "a.h": "int «sum»(int a);\nstruct s { int sum; };\n",
            "b.c": "int f(struct s v) { return «sum»(v.sum); }\nint g(void) { int sum = 0; return sum; }\n",
        },
    ),
    "java": (
        "Cart.size",
        {
            "Cart.java": "class Cart {\n  int «size»() { return 1; }\n"
            "  int f(List<String> l) { int size = «size»(); return size + l.size(); }\n}\n",
            "Big.java": "class Big extends Cart {\n  private Cart c;\n  int «size»() { return c.«size»(); }\n"
            "  int g() { return make().‹size›(); }\n}\n",
        },
    ),
    "csharp": (
        "Cart.Sum",
        {
            "a.cs": "class Cart {\n  int «Sum»() { return 1; }\n"
            "  int F() { var c = new Cart(); return c.«Sum»() + «Sum»() + Enumerable.Sum(); }\n}\n"
        },
    ),
    "ruby": (
        "Cart.sum",
        {
            "a.rb": "class Cart\n  def «sum»\n    [1].sum\n  end\n\n  def f\n    «sum»\n  end\nend\n"
            "c = Cart.new\nc.«sum»\n"
        },
    ),
    "php": ("calc", {"a.php": "<?php\nfunction «calc»($calc) { return $calc->calc(); }\n«calc»(1);\n"}),
    "bash": ("build", {"a.sh": "«build»() {\n  :\n}\n«build»\n"}),
}


def rename(project, files, name, new):
    write(project, files)
    return renamed(Staging(Workspace(project)), next(iter(files)), name, new)


@pytest.mark.parametrize("case", PROJECTS)
def test_only_the_uses_of_the_definition_are_renamed(project, case):
    name, files = PROJECTS[case]
    changes = rename(project, unmarked(files), name, "Fresh")
    everything, ticked = unmarked(files), unmarked(files)
    for edit in changes:
        everything[edit.path] = edit.new.decode()
        ticked[edit.path] = edit.only(set(range(len(edit.hunks))) - set(edit.doubted)).new.decode()
    assert everything == marked(files, "Fresh", doubted=True)
    assert ticked == marked(files, "Fresh")


def test_a_shorthand_property_keeps_its_key(project):
    (edit,) = rename(project, {"a.js": "function f() {}\nconst o = { f };\no.f();\n"}, "f", "g")
    assert edit.new_text == "function g() {}\nconst o = { f: g };\no.f();\n"


@pytest.mark.parametrize(
    ("files", "name", "new", "cause"),
    [
        ({"a.py": "def f():\n    pass\n\n\ndef g():\n    pass\n"}, "f", "g", "line 5 of a.py has another g"),
        ({"a.py": "def f(x):\n    return sum(x)\n"}, "f", "sum", "line 2 of a.py has another sum"),
        ({"a.py": "def f():\n    pass\n", "b.py": "from a import f\nimport g\n"}, "f", "g", "line 2 of b.py"),
        ({"a.py": "class A:\n    def f(self): ...\nclass B(A):\n    def g(self): ...\n"}, "A.f", "g", "has B.g"),
        ({"a.py": "import threading\nclass A(threading.Thread):\n    def run(self): ...\n"}, "run", "go", "library"),
        ({"a.py": "class A:\n    def f(self): ...\nclass B:\n    def f(self): ...\n"}, "f", "g", "A.f, B.f"),
        ({"a.py": "def f():\n    pass\n"}, "f", "class", "cannot be a name"),
        ({"a.py": "def f(x):\n    pass\n"}, "x", "y", "does not define x"),
        ({"a.js": "function f() {}\nconst h = (g) => f(g);\n"}, "f", "g", "line 2 of a.js"),
        ({"a.js": "function f() {}\n"}, "f", "class", "a syntax error"),
        ({"a.go": "package a\nfunc f() {}\n", "b.go": "package a\nfunc g() {}\n"}, "f", "g", "b.go has g"),
        ({"A.java": "public class A {}\n"}, "A", "B", "Move it to B.java first"),
        ({"a.txt": "f\n"}, "f", "g", "not in a language"),
    ],
)
def test_a_rename_that_would_break_the_code_is_refused_with_the_cause(project, files, name, new, cause):
    with pytest.raises(Refusal, match=re.escape(cause)):
        rename(project, files, name, new)


def test_nothing_of_the_project_is_run_and_nothing_is_written_into_it(project, monkeypatch):
    monkeypatch.chdir(project)
    runs = f"open({str(project / 'ran')!r}, 'w')\n"
    files = {"a.py": f"import gi\n{runs}def f():\n    return gi.f\n", "gi.py": runs, "jedi.py": runs}
    assert rename(project, files, "f", "g").paths == ["a.py"]
    assert set(contents(project)) == set(files)
