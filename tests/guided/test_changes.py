"""Requests for a change, in the real loop with a scripted model."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.driver import Driver, contents, write
from tests.support.guided import CALC, FIXED, block
from tests.support.server import Reply
from tests.support.server import model as served
from treadle.events import Decision, Draft, Notice, Usage
from treadle.messages import Text

MERGES = [json.loads(line) for line in (Path(__file__).parents[1] / "cases" / "merges.jsonl").read_bytes().splitlines()]
MANY = "".join(f"def scale_{n}(x):\n    return x * {n}\n\n\n" for n in range(60)).rstrip() + "\n"
PAIR = f"{CALC}\n\ndef zero():\n    return 0\n"


def texts(project):
    return {path: data.decode() for path, data in contents(project).items()}


@pytest.mark.parametrize("case", MERGES, ids=lambda case: case["id"])
async def test_a_correct_answer_arrives_byte_for_byte(project, server, model, case):
    write(project, case["files"])
    model.says(case["reply"])
    async with Driver(project, server, protocol="plain") as driver:
        await driver.ask(case["prompt"])
    assert texts(project) == case["expect_files"]


async def test_an_edit_keeps_bom_and_line_ends_and_shares_its_prefix_with_the_choice(driver, project, server, model):
    write(project, {"calc.py": "\ufeff" + CALC.replace("\n", "\r\n")})
    model.says(block(FIXED))
    assert (await driver.ask("Fix calc.py")).reason == "done"
    assert contents(project) == {"calc.py": ("\ufeff" + FIXED.replace("\n", "\r\n")).encode()}
    choice, edit = (chat["messages"] for chat in server.chats)
    assert choice[0] == edit[0] and edit[1]["content"].startswith(choice[1]["content"].rpartition("\n")[0])
    assert "".join(draft.text for draft in driver.of(Draft)) == FIXED
    assert not driver.of(Text) and driver.of(Usage)


async def test_the_model_is_stopped_at_the_first_usable_block(driver, project, server, model):
    model.says(Reply(f"Before:\n{block(CALC)}{block('python calc.py', 'bash')}{block(FIXED)}So", ending="hang"))
    await driver.ask("Fix calc.py")
    assert texts(project) == {"calc.py": FIXED} and server.hung_up.wait(5)


@pytest.mark.parametrize(
    "bad",
    [
        block(CALC),
        "Sorry.",
        block("def add(a, b)\n    return a * b"),
        f"<think>\n{block(CALC.replace('-', '*'))}",
        f"[THINK]\n{block(CALC.replace('-', '*'))}[/THINK]I see.",
        Reply("```python\ndef add(a, b):\n    return a", ending="length"),
    ],
)
async def test_a_useless_answer_is_asked_for_again_in_other_words(driver, project, model, bad):
    model.says(bad, block(FIXED))
    assert (await driver.ask("Fix calc.py")).reason == "done"
    assert texts(project) == {"calc.py": FIXED} and len(set(model.asked)) == 2


async def test_a_change_that_never_comes_ends_as_unchanged(driver, model):
    model.says(block(CALC))
    finished = await driver.ask("Fix calc.py")
    assert finished.reason == "unchanged" and "left it unchanged" in finished.message and not driver.proposals


async def test_a_misspelt_file_is_reported_and_not_created(driver, model):
    model.says(picks=["edit the existing"])
    finished = await driver.ask("Fix the bug in missing.py")
    assert finished.reason == "unchanged" and "no file missing.py" in finished.message and not model.asked


@pytest.mark.parametrize("picks", [["edit only .gitignore"], []])
async def test_a_secret_that_is_only_mentioned_is_neither_sent_nor_changed(driver, project, server, model, picks):
    write(project, {".env": "TOKEN=hunter2\n", ".gitignore": "out/\n"})
    model.says(block("out/\n.env", "text"), picks=picks)
    driver.decisions = [] if picks else [Decision(False)]
    await driver.ask("Add .env to .gitignore")
    assert texts(project) == {"calc.py": CALC, ".env": "TOKEN=hunter2\n", ".gitignore": "out/\n.env\n"}
    assert "hunter2" not in json.dumps(server.chats)


async def test_a_secret_is_changed_once_the_user_lets_the_model_read_it(driver, project, model):
    write(project, {".env": "DEBUG=0\n"})
    model.says(block("DEBUG=1", "text"))
    await driver.ask("DEBUG on in .env")
    assert "read .env" in driver.proposals[0].title and texts(project)[".env"] == "DEBUG=1\n"


async def test_only_the_named_function_of_a_long_file_is_shown(driver, project, server, model):
    write(project, {"many.py": MANY})
    model.says(block("def scale_7(x):\n    return x * 99"))
    await driver.ask("scale_7 must multiply by 99")
    assert texts(project)["many.py"] == MANY.replace("* 7\n", "* 99\n")
    assert "scale_8" not in server.told and len(server.chats) == 2


async def test_the_model_chooses_among_ranked_definitions_in_several_files(driver, project, model):
    write(project, {"many.py": MANY})
    model.says("many.py\n" + block("def scale_2(x):\n    return x + x") + "\ncalc.py\n" + block(FIXED))
    model.filled = lambda schema: ["calc.py: add", "many.py: scale_2"] if "items" in schema else "change"
    await driver.ask("Summen a b und mal 2 bitte mit Plus")
    [proposal] = driver.proposals
    assert len(proposal.files) == 2 and len(model.asked) == 1
    assert texts(project) == {"calc.py": FIXED, "many.py": MANY.replace("x * 2\n", "x + x\n")}


async def test_a_chosen_file_that_needs_no_change_is_not_asked_for_again(driver, project, model):
    write(project, {"many.py": MANY})
    model.says(block("def scale_2(x):\n    return x * 2"), block(FIXED), block("def invented():\n    pass"))
    model.filled = lambda schema: ["many.py: scale_2", "calc.py: add"] if "items" in schema else "change"
    await driver.ask("Summen a b bitte mit Plus, wie bei mal 2")
    assert texts(project) == {"calc.py": FIXED, "many.py": MANY} and len(model.asked) == 2


async def test_a_function_copied_from_another_shown_file_arrives_unticked(driver, project, model):
    write(project, {"rates.py": "RATE = 2\n"})
    model.says(block(FIXED), block(f"RATE = 2\n\n\n{FIXED}"), picks=["calc.py: add", "rates.py"])
    await driver.ask("The sum comes out wrong")
    assert texts(project) == {"calc.py": FIXED, "rates.py": "RATE = 2\n"}


async def test_there_is_nothing_to_choose_in_a_project_of_one_small_file(driver, project, server, model):
    write(project, {"calc.py": PAIR})
    model.says(block(FIXED))
    await driver.ask("The sum comes out wrong")
    assert texts(project)["calc.py"] == PAIR.replace("a - b", "a + b")
    assert not any("items" in chat.get("format", {}) for chat in server.chats)


async def test_of_many_namesakes_only_that_of_the_named_owner_is_shown(driver, project, server, model):
    sections = "".join(f"[tree{n}]\nheight = {n}\nwater = daily\n\n" for n in range(30))
    write(project, {"trees.ini": sections})
    model.says(block("[tree7]\nheight = 99", "ini"))
    await driver.ask("In trees.ini set the height of tree7 to 99")
    assert texts(project)["trees.ini"] == sections.replace("= 7\n", "= 99\n") and "tree8" not in server.told


async def test_leaving_out_only_what_the_prompt_names_is_taken_for_a_removal(driver, project, model):
    write(project, {"tool.ini": "fast=1\nlegacy=1\ncolor=auto\n"})
    model.says(block("fast=1\ncolor=auto", "ini"))
    await driver.ask("No more legacy in tool.ini")
    assert texts(project)["tool.ini"] == "fast=1\ncolor=auto\n"


async def test_a_window_of_a_function_too_long_to_show_is_edited(project, server, model):
    body = "".join(f"    x = step(x, {n})\n" + "    log('halfway there')\n" * (n == 500) for n in range(1000))
    write(project, {"big.py": f"def run_all(x):\n{body}"})
    model.says(block("    x = step(x, 500)\n    log('half done')\n    x = step(x, 501)"))
    async with Driver(project, server, protocol="plain", num_ctx=4096) as driver:
        await driver.ask("run_all should log 'half done', not 'halfway there'")
    assert texts(project)["big.py"] == f"def run_all(x):\n{body}".replace("halfway there", "half done")


async def test_several_new_files_are_one_change_set(driver, project, model):
    model.says(block("red", "text"), block("green", "text"), picks=["create"])
    await driver.ask("Create a.txt saying red and docs/b.txt saying green")
    assert texts(project) == {"calc.py": CALC, "a.txt": "red\n", "docs/b.txt": "green\n"} and len(driver.proposals) == 1


async def test_a_file_that_a_new_one_refers_to_is_shown_and_not_written(driver, project, server, model):
    model.says(block("# check.py\nfrom calc import add"), picks=["create"])
    await driver.ask("Write check.py with tests for calc.py")
    assert "a - b" in server.told and texts(project) == {"calc.py": CALC, "check.py": "from calc import add\n"}


async def test_the_model_names_a_new_file_when_the_user_does_not(driver, project, model):
    text = "# Use\n\n```sh\nmake\n```\n\nDone.\n"
    model.says(f"```markdown\n{text}```\n", picks=["create", "README.md"])
    await driver.ask("Write a page on how to build this")
    assert texts(project)["README.md"] == text


async def test_a_rename_is_carried_to_the_files_that_use_the_name(driver, project, model):
    write(project, {"main.py": "from calc import add\nprint(add(1, 2), 'add')\n", "other.py": "set().add(1)\n"})
    model.says(block(CALC.replace("add", "minus")))
    await driver.ask("Rename `add` to minus")
    assert texts(project)["main.py"] == "from calc import minus\nprint(minus(1, 2), 'add')\n"
    assert [len(each.files) for each in driver.proposals] == [2] and len(model.asked) == 1


@pytest.mark.parametrize("picks", [["delete"], ["change", "delete zero"]])
async def test_a_definition_is_removed_when_the_model_says_so(driver, project, model, picks):
    write(project, {"calc.py": PAIR})
    model.says(block(CALC), picks=picks)
    await driver.ask("Weg mit zero in calc.py")
    assert texts(project) == {"calc.py": CALC}


async def test_a_definition_moves_to_a_new_file(driver, project, model):
    write(project, {"calc.py": f"{CALC}\n\ndef zero():\n    return add(1, 1)\n"})
    model.says(block(CALC), block("from sums import add"), picks=["create", "move add"])
    await driver.ask("Move add from calc.py to sums.py")
    assert texts(project) == {
        "sums.py": CALC,
        "calc.py": "from sums import add\n\n\ndef zero():\n    return add(1, 1)\n",
    }


@pytest.mark.parametrize(
    ("prompt", "kind", "after"),
    [("Rename calc.py to lib/sums.py", "move", {"lib/sums.py": CALC}), ("Delete calc.py", "delete", {})],
)
async def test_a_file_is_moved_or_deleted(driver, project, model, prompt, kind, after):
    model.says(picks=[kind])
    assert (await driver.ask(prompt)).reason == "done"
    assert texts(project) == after and not model.asked


async def test_a_follow_up_finds_the_code_of_the_last_turn(driver, project, server, model):
    write(project, {"many.py": MANY})
    model.says(block("def scale_7(x):\n    return x * 8"), block("def scale_7(x):\n    return x * 9"))
    await driver.ask("Fix scale_7")
    await driver.ask("One more")
    assert "Fix scale_7 (done, in many.py)" in server.chats[-1]["messages"][0]["content"]
    assert texts(project)["many.py"] == MANY.replace("* 7\n", "* 9\n")


async def test_a_rejection_ends_the_turn_unless_it_has_a_reason(driver, model):
    model.says(block(FIXED))
    driver.decisions = [Decision(False, note="keep it short"), Decision(False)]
    assert (await driver.ask("Fix calc.py")).reason == "done"
    assert len(model.asked) == 2 and "keep it short" in model.asked[1]


async def test_a_prompt_sent_meanwhile_reaches_the_model_before_anything_is_proposed(driver, project, server, model):
    def steer(_):
        driver.agent.steer("Put b first")
        return Reply(block(FIXED))

    server.play('"change"', steer)
    model.says(block(FIXED.replace("a + b", "b + a")))
    await driver.ask("Fix calc.py")
    assert "Put b first" in model.asked[0] and len(driver.proposals) == 1 and "b + a" in texts(project)["calc.py"]


async def test_a_failing_check_is_about_what_landed_and_a_rejection_stands(project, server, model):
    write(project, {"calc.py": CALC, "b.py": "B = 1\n"})
    check = f"{sys.executable} -BSc 'import calc; assert calc.add(2, 3) == 5, \"not five\"'"
    model.says(block(CALC.replace("-", "*")), block("B = 2"), block(FIXED))
    async with Driver(project, server, protocol="plain", check_command=check) as driver:
        driver.decisions = [Decision(True), Decision(False)]
        assert (await driver.ask("Fix calc.py and b.py")).reason == "done"
    assert [each.edit.path for each in driver.proposals] == ["calc.py", "b.py", "calc.py"]
    assert "not five" in model.asked[-1] and texts(project) == {"calc.py": FIXED, "b.py": "B = 1\n"}


async def test_a_part_left_out_of_the_answer_is_reported(driver, project, model):
    model.says(block(f"{FIXED}print(add(1, 2))"))
    await driver.ask("Fix calc.py")
    assert "example of use" in driver.proposals[0].note and texts(project) == {"calc.py": FIXED}


async def test_instructions_and_pictures_reach_the_model(project, server, model):
    write(project, {"calc.py": CALC, "AGENTS.md": "Use plus signs.\n", "shot.png": b"\x89PNG\r\n"})
    server.models[:] = [served(capabilities=("completion", "vision"))]
    model.says(block(FIXED))
    async with Driver(project, server, protocol="plain") as driver:
        await driver.ask("Fix calc.py as in @shot.png")
    system, user = server.chats[-1]["messages"]
    assert "Use plus signs." in system["content"] and user["images"] and not driver.of(Notice)


@pytest.mark.parametrize(
    "passage",
    [
        lambda n: f"{FIXED}\n# The sum of both numbers, as it was asked for above.\n",
        lambda n: f"assert add_all_of_these([{', '.join(map(str, range(n + 1)))}]) == {n * n}\n",
    ],
    ids=["circling", "counting"],
)
async def test_an_answer_without_end_is_stopped_and_asked_for_again(driver, model, project, passage):
    model.says(Reply("```python\n" + "".join(map(passage, range(40))), ending="hang"), block(FIXED))
    assert (await driver.ask("add in calc.py should add")).reason == "done"
    assert any("kept repeating itself" in each.text for each in driver.of(Notice))
    assert (project / "calc.py").read_text() == FIXED


async def test_a_file_that_repeats_itself_can_be_copied(driver, model, project):
    table = "def squares():\n" + "".join(f"    yield square_of_this_number({n}, {n * n})\n" for n in range(40))
    write(project, {"table.py": table})
    model.says(block(changed := table.replace("(39, 1521)", "(39, 0)")))
    assert (await driver.ask("squares in table.py should end in 0")).reason == "done"
    assert (project / "table.py").read_text() == changed


@pytest.mark.parametrize("name", ["Hello.scala", "lib/hello.ex", "api.proto", "plot.R", "Jenkinsfile"])
@pytest.mark.parametrize("kind", ["create", "change"])
async def test_a_new_file_may_have_any_suffix(driver, project, model, name, kind):
    model.says(block("hello", "text"), picks=[kind, "create the new", name])
    await driver.ask(f"Write {name}, which says hello")
    assert texts(project) == {"calc.py": CALC, name: "hello\n"}


async def test_a_file_may_be_moved_to_any_suffix(driver, project, model):
    model.says(picks=["move"])
    await driver.ask("Rename calc.py to calc.sage")
    assert texts(project) == {"calc.sage": CALC}


async def test_code_that_is_spelt_like_a_file_is_not_made_one(driver, project, model):
    model.says(block(FIXED))
    await driver.ask("The sum should be what math.fsum gives, i.e. right")
    assert texts(project) == {"calc.py": FIXED}
