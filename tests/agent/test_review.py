import asyncio
import os

import pytest

from tests.support.driver import Driver, contents, write
from tests.support.server import Reply, call
from tests.support.watches import watch_begun
from treadle import events
from treadle.events import Decision

OLD = "".join(f"line {n}\n" for n in range(12))
NEW = OLD.replace("line 1\n", "first\n").replace("line 10\n", "last\n")
REWRITE = call("write_to_file", path="a.txt", content=NEW)


@pytest.fixture
async def driver(project, server):
    write(project, {"a.txt": OLD})
    async with Driver(project, server) as driver:
        yield driver


@pytest.fixture
def file(project):
    return project / "a.txt"


async def decide(driver, server, *decisions):
    server.play(REWRITE)
    driver.decisions = list(decisions)
    await driver.ask("Change @a.txt")


async def test_a_rejection_moves_nothing_and_its_reason_reaches_the_model(driver, server, file):
    await decide(driver, server, Decision(False, note="Keep the numbers"))
    assert file.read_text() == OLD
    assert "Keep the numbers" in server.told


async def test_the_model_learns_which_hunks_were_applied(driver, server, file):
    await decide(driver, server, Decision(True, hunks=frozenset({1})))
    assert file.read_text() == OLD.replace("line 10\n", "last\n")
    applied, refused = server.told.split("Not applied")
    assert ("+last" in applied, "+first" in applied, "+first" in refused) == (True, False, True)


async def test_no_hunks_is_a_rejection(driver, server, file):
    await decide(driver, server, Decision(True, hunks=frozenset()))
    assert (file.read_text(), driver.results[0].status) == (OLD, "refused")


async def test_the_users_own_version_is_written_and_shown_to_the_model(driver, server, file):
    await decide(driver, server, Decision(True, text=OLD + "mine\n"))
    assert file.read_text() == OLD + "mine\n"
    assert ("+mine" in server.told, "-mine" in server.told) == (True, False)


async def test_the_syntax_check_reruns_on_a_partial_result(driver, server, project):
    write(project, {"a.py": "x = [\n    1,\n]\n"})
    server.play(call("write_to_file", path="a.py", content="x = (\n    1,\n)\n"))
    driver.decisions = [Decision(True, hunks=frozenset({0}))]
    await driver.ask("Change @a.py")
    assert "syntax error" in server.told
    assert "syntax error" in driver.results[0].summary


async def test_always_approves_the_rest_of_this_conversation_only(driver, server, project, home):
    from treadle.sessions.store import SessionStore

    server.play(Reply(calls=[("write_to_file", {"path": name, "content": "x"}) for name in "bc"]))
    driver.decisions = [Decision(True, always=True)]
    await driver.ask()
    assert [(proposal.queue, proposal.position) for proposal in driver.proposals] == [(("b", "c"), 0)]
    assert (project / "c").exists()
    driver.agent.switch_session(SessionStore(home / "sessions").new(project))
    await decide(driver, server)
    assert len(driver.proposals) == 2


@pytest.fixture
def saves():
    """A user who saves the file while the proposal waits, and then answers or, by default, does not."""

    def user(file, text, then=None):
        async def decision(_):
            await asyncio.wait_for(watching.wait(), 30)
            file.with_name("tmp").write_text(text)
            file.with_name("tmp").replace(file)
            return then or await asyncio.Event().wait()

        return decision

    with watch_begun() as watching:
        yield user


@pytest.mark.parametrize("answer", [None, Decision(True)], ids=["seen by the watcher", "seen just before writing"])
async def test_a_save_during_review_is_kept_and_approved_afresh(driver, server, file, saves, answer):
    await decide(driver, server, saves(file, OLD + "mine\n", answer))
    assert file.read_text() == NEW + "mine\n"
    assert [proposal.edit.new_text for proposal in driver.proposals] == [NEW, NEW + "mine\n"]
    assert "changed on disk" in driver.of(events.Notice)[0].text
    assert "+mine" in server.told


async def test_a_conflicting_save_wins_and_the_model_is_told(driver, server, file, saves):
    mine = OLD.replace("line 1\n", "mine\n")
    await decide(driver, server, saves(file, mine))
    assert file.read_text() == mine
    assert "conflicts" in server.told


async def test_a_file_that_appears_while_its_creation_waits_is_not_overwritten(driver, server, project, saves):
    server.play(call("write_to_file", path="new.txt", content="theirs\n"))
    driver.decisions = [saves(project / "new.txt", "mine\n", Decision(True))]
    await driver.ask()
    assert (project / "new.txt").read_text() == "mine\n"


async def test_a_save_between_the_read_and_the_proposal_is_kept(driver, server, file):
    def after_the_user_saved(_):
        file.write_text("mine\n" + OLD)
        return REWRITE

    server.play(call("read_file", path="a.txt"), after_the_user_saved)
    await driver.ask()
    assert file.read_text() == "mine\n" + NEW
    assert "Rebased" in driver.proposals[0].warnings[0]


async def test_the_next_turn_is_told_once_which_read_files_changed(driver, server, file):
    await driver.ask("Look at @a.txt")
    file.write_text("mine\n")
    await driver.ask()
    assert "changed on disk since you read them: a.txt" in server.told
    await driver.ask()
    assert "changed" not in server.told


async def test_mode_links_line_ends_and_bom_survive(driver, server, project, file):
    file.write_bytes(b"\xef\xbb\xbf" + OLD.replace("\n", "\r\n").encode())
    file.chmod(0o751)
    (project / "soft").symlink_to("a.txt")
    os.link(file, project / "hard")
    server.play(call("write_to_file", path="soft", content=NEW))
    await driver.ask("Change @soft")
    assert set(contents(project).values()) == {b"\xef\xbb\xbf" + NEW.replace("\n", "\r\n").encode()}
    assert (file.stat().st_mode & 0o777, (project / "soft").is_symlink()) == (0o751, True)


async def test_a_write_that_fails_says_why_and_leaves_nothing_to_undo(driver, server, project):
    server.play(call("write_to_file", path="a.txt/inside", content="x"))
    await driver.ask()
    assert "Cannot write a.txt/inside" in server.told
    assert driver.agent.session.log.applied == []
