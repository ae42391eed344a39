"""Requests for a rename, in the real loop with a scripted model."""

import pytest

from tests.support.driver import Driver, contents, write
from tests.support.guided import block
from tests.support.renames import marked, unmarked

CALC = "def «calc»(items):\n    return sum(items)\n"
TOTAL = "def total(items):\n    return sum(items)\n"
ROUNDED = TOTAL.replace("sum(items)", "round(sum(items))")

# The prompt, the new name and the files. The model answers with the first file, renamed.
RENAMES = {
    "like its module": (
        "Rename the function slugify to make_slug",
        "make_slug",
        {"slugify.py": "def «slugify»(s):\n    return s\n", "main.py": "import slugify\n\nslugify.«slugify»('a')\n"},
    ),
    "override": (
        "Rename Base.area to size",
        "size",
        {
            "base.py": "class Base:\n    def «area»(self):\n        return 0\n",
            "square.py": "from base import Base\n\n\nclass Square(Base):\n    def «area»(self):\n        return 4\n",
            "main.py": "from square import Square\n\n\ndef show(shape):\n    print(shape.«area»())\n\n\n"
            "show(Square())\n",
        },
    ),
    "re-export": (
        "Rename calc to total",
        "total",
        {
            "shop/cart.py": CALC,
            "shop/__init__.py": "from .cart import «calc»\n\n__all__ = [\n    '«calc»',\n]\n",
            "main.py": "from shop import «calc»\n\nprint(«calc»([1]))\n",
        },
    ),
    "star": (
        "calc should be called total",
        "total",
        {"shop/cart.py": CALC, "shop/__init__.py": "from .cart import *\n", "main.py": "from shop import «calc»\n"},
    ),
    "default export": (
        "Rename calc to total",
        "total",
        {
            "calc.mjs": "export default function «calc»(a) {\n  return a;\n}\n",
            "main.mjs": "import «calc» from './calc.mjs';\n«calc»(1);\n",
        },
    ),
    "members of libraries": (
        "Rename get to lookup",
        "lookup",
        {
            "store.py": "import os\nimport requests\n\n\ndef «get»(key):\n    return os.environ.get(key)\n",
            "main.py": "import requests\nimport store\n\nstore.«get»({}.get('b'), requests.get('u').headers.get(1))\n",
        },
    ),
    "members of built-ins": (
        "Rename parse to splitRow",
        "splitRow",
        {
            "m.js": "export function «parse»(t) {\n  return JSON.parse(t);\n}\n",
            "app.js": "import { «parse» } from './m.js';\n«parse»(Date.parse('2020'));\n",
        },
    ),
    "beside a method": (
        "Rename total in cart.py to amount",
        "amount",
        {
            "cart.py": "def «total»(items):\n    return sum(items)\n",
            "order.py": "from cart import «total»\n\n\n"
            "class Order:\n    def total(self):\n        return «total»([])\n",
        },
    ),
    "beside an attribute": (
        "unit_price should be called price_of",
        "price_of",
        {"a.py": "def «unit_price»(item):\n    return item.unit_price\n"},
    ),
    "constant": (
        "Rename the constant RATE to TAX_RATE everywhere.",
        "TAX_RATE",
        {"rates.py": "«RATE» = 2\n", "bill.py": "from rates import «RATE»\n\nprint(«RATE» * 5)\n"},
    ),
    "require": (
        "Rename getUser to fetchUser in app.js and api.js.",
        "fetchUser",
        {
            "api.js": "function «getUser»(id) {\n  return id;\n}\n\nmodule.exports = { «getUser» };\n",
            "app.js": "const { «getUser» } = require('./api');\n\nconsole.log(«getUser»(1));\n",
        },
    ),
}


def texts(project):
    return {path: data.decode() for path, data in contents(project).items()}


async def ask(project, server, prompt):
    async with Driver(project, server, whole_sets=True, protocol="plain") as driver:
        return await driver.ask(prompt), driver.proposals


@pytest.mark.parametrize("case", RENAMES)
async def test_a_rename_goes_by_scope_and_needs_no_question(project, server, model, case):
    prompt, new, files = RENAMES[case]
    write(project, unmarked(files))
    expected = marked(files, new)
    model.says(block(next(iter(expected.values())), ""))
    async with Driver(project, server, protocol="plain", approve="edits") as driver:
        assert (await driver.ask(prompt)).reason == "done"
    assert texts(project) == expected
    assert not driver.proposals


@pytest.mark.parametrize(
    "other",
    [
        "def bill(items):\n    total = calc(items)\n    return total\n",
        "def bill(items):\n    total = 5\n    return total + calc(items)\n",
        "def total():\n    return 0\n",
    ],
)
async def test_a_name_that_collides_is_refused(project, server, model, other):
    files = unmarked({"shop.py": f"{CALC}\n\n{other}"})
    write(project, files)
    model.says(block(TOTAL))
    finished, proposals = await ask(project, server, "Rename calc to total")
    assert finished.reason != "done" and "of shop.py has another total" in finished.message
    assert texts(project) == files and not proposals


async def test_an_uncertain_use_is_unticked_apart_from_the_certain_one_beside_it(project, server, model):
    files = {"a.js": "class Cart {\n  «sum»() {}\n  f(other) {\n    this.«sum»();\n    other.‹sum›();\n  }\n}\n"}
    write(project, unmarked(files))
    model.says(block("total() {}", "js"))
    _, (proposal,) = await ask(project, server, "Rename Cart.sum to total")
    assert list(proposal.files[0].edit.doubted.values()) == ["It is not known whether `other.sum` means Cart.sum."]
    assert texts(project) == marked(files, "total")


@pytest.mark.parametrize(
    ("prompt", "pick", "after", "doubts"),
    [
        ("Rename calc to total", "rename calc to total, then", TOTAL, 0),
        ("calc should be called total", "rename", TOTAL, 1),
        ("Rename calc to total and round its result", "rename calc to total, then", ROUNDED, 0),
    ],
)
async def test_a_rename_carries_another_edit_only_if_that_was_asked(
    project, server, model, prompt, pick, after, doubts
):
    write(project, unmarked({"shop.py": CALC}))
    model.says(block(ROUNDED), picks=[pick, "rename calc"])
    _, (proposal,) = await ask(project, server, prompt)
    assert len(proposal.files[0].edit.doubted) == doubts
    assert texts(project) == {"shop.py": after}
