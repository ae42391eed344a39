"""Answers that could go to several places, or could add as well as replace, in the real loop with a scripted model."""

import json
from pathlib import Path

import pytest

from tests.support.driver import Driver, contents, write
from tests.support.guided import CALC, FIXED, block
from tests.support.server import Reply
from treadle.events import Decision


def cases(name):
    return [json.loads(line) for line in (Path(__file__).parents[1] / "cases" / name).read_bytes().splitlines()]


CASES = cases("targets.jsonl") + cases("partial-answers.jsonl")
FEES = "def fee():\n    return 1\n\n\n" + "".join(f"def pad_{n}():\n    pass\n\n\n" for n in range(20))
FEES += "def bill(count):\n    return fee()\n"
BOTH_FEES = block("def fee(count):\n    return count\n\n\ndef bill(count):\n    return fee(count)")


def texts(project):
    return {path: data.decode() for path, data in contents(project).items()}


async def ask(project, server, prompt, **settings):
    async with Driver(project, server, whole_sets=True, protocol="plain", **settings) as driver:
        return await driver.ask(prompt)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
async def test_a_partial_answer_lands_where_it_is_meant(project, server, model, case):
    write(project, case["files"])
    model.says(case["reply"], picks=case["picks"])
    finished = await ask(project, server, case["prompt"], approve="edits")
    assert texts(project) == case["expect_files"] and finished.reason == "done"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
async def test_what_the_model_cannot_say_is_not_guessed(project, server, model, case):
    """A case without `picks` is decided by what the prompt names, and needs no question."""
    write(project, case["files"])
    model.says(case["reply"])
    model.filled = lambda schema: "I do not know."
    finished = await ask(project, server, case["prompt"], approve="edits")
    if case["picks"]:
        assert texts(project) == case["files"]
        assert finished.reason == "unchanged" and "not clear which is meant" in finished.message
    else:
        assert texts(project) == case["expect_files"]


async def test_a_place_that_stays_unclear_reaches_the_user_unticked(driver, project, model):
    write(project, {".gitignore": ".env\n*.log\n"})
    model.says(block(".venv", "text"))
    model.filled = lambda schema: "Perhaps."
    driver.decisions = [Decision(False)]
    await driver.ask("Add .venv to .gitignore")
    [file] = driver.proposals[0].files
    assert list(file.edit.doubted) == [0] and "replace .env" in file.edit.doubted[0]


async def test_unattended_a_change_with_a_doubted_hunk_does_not_land(project, server, model):
    write(project, {"fees.py": FEES})
    model.says(BOTH_FEES)
    finished = await ask(project, server, "bill in fees.py should charge by the count", approve="edits")
    assert finished.reason == "unchanged" and "not shown fee" in finished.message
    assert texts(project) == {"fees.py": FEES}


async def test_unattended_a_change_that_fails_for_one_file_does_not_land(project, server, model):
    write(project, {"calc.py": CALC, "b.py": "B = 1\n"})
    model.says(block(FIXED), block("B = ("))
    finished = await ask(project, server, "Fix calc.py and b.py", approve="edits")
    assert finished.reason == "unchanged" and "b.py: The model's code has a syntax error" in finished.message
    assert texts(project) == {"calc.py": CALC, "b.py": "B = 1\n"}


@pytest.mark.parametrize(("pick", "calc"), [("edit b.py too", CALC), ("edit only calc.py", FIXED)])
async def test_unattended_the_model_says_whether_an_unchanged_file_is_missing(project, server, model, pick, calc):
    write(project, {"calc.py": CALC, "b.py": "B = 1\n"})
    model.says(block(FIXED), block("B = 1"), picks=["edit calc.py and", pick])
    await ask(project, server, "Fix calc.py, with b.py", approve="edits")
    assert texts(project) == {"calc.py": calc, "b.py": "B = 1\n"}


@pytest.mark.parametrize("pick", ["add __eq__ to Cat", "replace Dog.__eq__"])
async def test_a_method_much_like_that_of_another_class_is_asked_about(driver, project, model, pick):
    method = "    def __eq__(self, other):\n        return self.name == other.name and isinstance(other, {})\n"
    dog, cat = "class Dog:\n" + method.format("Dog"), "class Cat:\n    legs = 4\n"
    write(project, {"pets.py": f"{dog}\n\n{cat}"})
    model.says(block(f"{cat}\n{method.format('Cat')}"), picks=[pick])
    await driver.ask("Compare by name in pets.py")
    added = f"{dog}\n\n{cat}\n{method.format('Cat')}"
    replaced = f"{dog.replace('Dog)', 'Cat)')}\n\n{cat}"
    assert texts(project)["pets.py"] == (added if pick.startswith("add") else replaced)


async def test_unattended_a_change_is_whole_without_its_example_of_use(project, server, model):
    write(project, {"calc.py": CALC})
    model.says(block(f"{FIXED}print(add(1, 2))"))
    assert (await ask(project, server, "Fix calc.py", approve="edits")).reason == "done"
    assert texts(project) == {"calc.py": FIXED}


async def test_a_change_to_too_many_files_is_refused_before_any_is_asked_for(project, server, model):
    files = {f"m{n}.py": "A = 1\n" for n in range(22)}
    write(project, files)
    model.says(block("A = 2"))
    finished = await ask(project, server, f"Set A to 2 in {', '.join(files)}", approve="edits")
    assert finished.reason == "unchanged" and "names 22 files" in finished.message
    assert texts(project) == files and not model.asked


async def test_carriage_returns_alone_stay_the_line_ends(driver, project, model):
    write(project, {"old.ini": b"a = 1\rb = 2\rc = 3\r"})
    model.says(block("b = 5", "ini"))
    await driver.ask("Set b to 5 in old.ini")
    assert contents(project)["old.ini"] == b"a = 1\rb = 5\rc = 3\r"


@pytest.mark.parametrize("data", [b"a = 1\0\n", "a = 1\n".encode("utf-16-le")], ids=["NUL", "UTF-16"])
async def test_a_named_file_that_is_not_text_is_refused_with_the_cause(driver, project, model, data):
    write(project, {"tool.ini": data})
    finished = await driver.ask("Set a to 2 in tool.ini")
    assert finished.reason == "unchanged" and "tool.ini cannot be read as text. It holds a NUL" in finished.message
    assert not model.asked


@pytest.mark.parametrize(
    "kind",
    ["question", '```json\n"question"\n```', "Kind: **Question**", '{"kind": "question"}', "question, not a change"],
)
async def test_a_choice_is_read_from_a_server_that_ignores_the_schema(driver, project, server, model, kind):
    server.play(Reply(kind))
    model.says("It subtracts.")
    assert (await driver.ask("What does add in calc.py do?")).reason == "done"
    assert len(model.asked) == 1 and model.asked[0].endswith("Answer in words.")
