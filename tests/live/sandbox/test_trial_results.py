"""What the model hears of a trial."""

import pytest

from tests.support.driver import Driver, write
from tests.support.server import call
from treadle.events import Decision

CHECK = "grep -q right a.txt || { echo 'error: a.txt is not right'; exit 1; }"


def after_the_trial(decision):
    async def decide(proposal):
        await proposal.trial(proposal.decided(Decision(True)))
        return decision

    return decide


@pytest.mark.parametrize(
    ("decision", "advice"),
    [(Decision(False), "Do not try"), (Decision(False, note="No."), "No."), (Decision(False, mend=True), "Mend it")],
)
async def test_a_failed_trial_goes_with_any_rejection(project, server, decision, advice):
    write(project, {"a.txt": "right\n"})
    server.play(call("replace_in_file", path="a.txt", old_text="right", new_text="wrong"))
    async with Driver(project, server, whole_sets=True, check_command=CHECK) as driver:
        driver.decisions = [after_the_trial(decision)]
        await driver.ask()
    assert advice in server.told
    assert "error: a.txt is not right" in server.told


@pytest.mark.parametrize(("before", "advice"), [("right", "Fix the cause"), ("off", "failed before this change too")])
async def test_a_failed_check_says_whether_it_failed_before(project, server, before, advice):
    write(project, {"a.txt": f"{before}\n"})
    server.play(call("replace_in_file", path="a.txt", old_text=before, new_text="wrong"))
    async with Driver(project, server, approve="edits", check_command=CHECK) as driver:
        await driver.ask()
    assert advice in driver.results[0].result
