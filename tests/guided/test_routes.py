"""Whether a prompt is taken as a question, a change or a repair, and taking it again by another route."""

import shlex
import sys

import pytest

from tests.support.driver import Driver, write
from tests.support.guided import CALC, FIXED, block
from tests.support.screen import running
from treadle.events import CommandProposal, Decision, Routed
from treadle.project.runners import only_runs_tests

PYTHON = shlex.quote(sys.executable)
TESTS = f"{PYTHON} -BS test_calc.py"
CHECKING = "from calc import add\n\nassert add(1, 2) == 3, 'wrong sum'\n"


@pytest.fixture(autouse=True)
def files(project):
    write(project, {"calc.py": CALC, "test_calc.py": CHECKING, "app.py": CHECKING})


def routes(driver):
    return [(event.route, event.instead) for event in driver.of(Routed)]


def commands(driver):
    return [proposal.command for proposal in driver.proposals if isinstance(proposal, CommandProposal)]


async def test_quoted_tests_are_offered_before_the_model_is_asked(driver, server, model):
    async def approve(_):
        assert not server.chats
        return Decision(True)

    model.says(block(FIXED))
    driver.decisions = [approve]
    assert (await driver.ask(f"`{TESTS}` fails")).reason == "done"
    assert routes(driver) == [("repair", "answer")]


@pytest.mark.parametrize("picks", [["question", "fix"], ["change", "explain", "edit"], ["create", "fix"]])
async def test_one_misread_question_does_not_lose_a_repair(driver, project, model, picks):
    model.says(block(FIXED), picks=picks)
    await driver.ask(f"`{TESTS}` fails. Find the bug and fix it.")
    assert routes(driver) == [("repair", "answer")] and (project / "calc.py").read_text() == FIXED


async def test_an_answer_has_the_failure_to_go_by(driver, project, model):
    model.says("It subtracts.", picks=["question", "explain"])
    await driver.ask(f"Why does `{TESTS}` fail?")
    assert routes(driver) == [("answer", "repair")] and (project / "calc.py").read_text() == CALC
    assert "AssertionError: wrong sum" in model.asked[-1]


async def test_a_question_is_answered_although_the_tests_may_not_run(driver, model):
    model.says("It checks a sum.", picks=["question", "explain"])
    driver.decisions = [Decision(False)]
    assert (await driver.ask(f"What does `{TESTS}` do?")).reason == "done"
    assert routes(driver) == [("answer", "change")]


@pytest.mark.parametrize(("source", "route"), [(CALC, "repair"), (FIXED, "change")])
async def test_unquoted_tests_are_the_check_and_make_a_repair_only_if_they_fail(project, server, model, source, route):
    write(project, {"calc.py": source})
    model.says(block(FIXED), picks=["change", "make failing"])
    async with Driver(project, server, whole_sets=True, protocol="plain", check_command=TESTS) as driver:
        await driver.ask("arregla las pruebas que fallan")
    assert commands(driver)[0] == TESTS and routes(driver)[0][0] == route


async def test_a_prompt_that_names_its_code_is_not_asked_about_tests(project, server, model):
    model.says(block(FIXED), picks=["change", "make failing"])
    async with Driver(project, server, whole_sets=True, protocol="plain", check_command=TESTS) as driver:
        await driver.ask("calc.py should sum")
    assert not commands(driver) and routes(driver) == [("change", "answer")]


async def test_another_quoted_command_is_offered_on_the_second_answer(driver, project, model):
    model.says(block(FIXED), picks=["question", "make failing"])
    await driver.ask(f"`{PYTHON} -BS app.py` crashes")
    assert routes(driver) == [("repair", "answer")] and (project / "calc.py").read_text() == FIXED


async def test_the_second_answer_alone_never_runs_another_command_unasked(project, server, model):
    model.says("It makes a file.", picks=["question", "make failing"])
    async with Driver(project, server, protocol="plain", approve="all") as driver:
        await driver.ask("What does `touch made` do?")
    assert not (project / "made").exists()


@pytest.mark.parametrize(("route", "text"), [("answer", CALC), ("change", FIXED), ("repair", FIXED)])
async def test_a_route_that_the_user_names_is_taken_unasked(project, server, model, route, text):
    model.says(block(FIXED))
    async with Driver(project, server, protocol="plain", check_command=TESTS) as driver:
        events = [event async for event in driver.agent.run("add is off in calc.py", route=route)]
    assert [event.route for event in events if isinstance(event, Routed)] == [route]
    assert (project / "calc.py").read_text() == text and not any("format" in chat for chat in server.chats)


async def test_one_key_takes_the_prompt_again_by_the_other_route(project, server, model):
    model.says("It subtracts.", block(FIXED), picks=["question"])
    async with running(project, server, protocol="plain", approve="edits") as user:
        await user.sees("stage:latest")
        await user.says("/again")
        await user.sees("/again is for")
        await user.says("add in calc.py subtracts")
        await user.sees("Taken as a question", "It subtracts.")
        await user.idle()
        await user.press("f2")
        await user.sees("Taken as a change")
        await user.idle()
    assert (project / "calc.py").read_text() == FIXED


@pytest.mark.parametrize(
    ("command", "runs_tests"),
    [
        ("PYTHONPATH=src .venv/bin/python -m pytest -q tests/test_a.py::test_b", True),
        ("cd web && npm test 2>&1 | tail -n 20", True),
        ("uv run pytest", True),
        ("python3 -B -m unittest", True),
        ("node a.test.js", True),
        ("node app.js", False),
        ("pytest && git push", False),
        ("pytest\nrm x", False),
        ("pytest $(rm x)", False),
        ("pytest > out", False),
        ("make test-deploy", False),
    ],
)
def test_a_command_that_only_runs_tests_is_told_from_others(command, runs_tests):
    assert only_runs_tests(command) == runs_tests
