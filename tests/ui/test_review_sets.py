"""The pane by itself in the real app, given proposals that a scripted model could not easily be made to send."""

import asyncio

import pytest

from tests.support.screen import running
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.events import ActionProposal, ChangeProposal, CommandProposal, Decision, FileProposal, Plan, Step, Verdict

OLD = "".join(f"line {n}\n" for n in range(30)).encode()
NEW = OLD.replace(b"line 1\n", b"first\n").replace(b"line 28\n", b"last\n")
FIRST_ONLY = OLD.replace(b"line 1\n", b"first\n")
EDIT = FileEdit("a.txt", OLD, NEW)
KINDS = (
    EDIT.doubting(1, "It drops a line that was not shown"),
    FileEdit("b/new.txt", OLD, FIRST_ONLY, moved_from="b/old.txt"),
    FileEdit("gone.txt", OLD, b"", deleted=True),
    FileEdit("logo.png", b"\x89PNG\0\1", b"", deleted=True),
    FileEdit("latest", b"v2", b"v2", moved_from="current", link=True),
    FileEdit("[red]empty", None, b""),
)


def proposal_of(*edits, **rest):
    return ChangeProposal(tuple(FileProposal(edit) for edit in edits), **rest)


async def test_every_kind_of_change_is_shown_and_ticked_by_itself(project, server):
    proposal = proposal_of(*KINDS, note="No candidate passed")
    async with running(project, server, (160, 80)) as user:
        answer = asyncio.create_task(user.panes.review.review(proposal))
        await user.sees("Review  6 files  +2 −32", "! No candidate passed", "1 hunk in doubt", "[~] M a.txt")
        await user.sees("[ ] @@ line 29", "? It drops a line", "R b/old.txt → b/new.txt", "22 more deleted lines")
        await user.sees("A binary file of 6 bytes", "A link to v2", "A [red]empty", "An empty file")
        await user.reviews("right", "j", "space", "right", "space")
        await user.sees("[~] R b/old.txt", "[ ] D gone.txt", "5 of 6 files  +1 −1")
        await user.reviews("y")
        changes = proposal.decided(await answer)
    assert changes.paths == ["a.txt", "b/new.txt", "logo.png", "latest", "[red]empty"]
    assert [(edit.letter, edit.new) for edit in changes][:3] == [("M", FIRST_ONLY), ("R", OLD), ("D", b"")]


async def test_a_doubted_hunk_goes_in_once_it_is_ticked_and_stays_ticked_through_a_rebase(project, server):
    rebased = proposal_of(KINDS[0].rebased(b"saved\n" + OLD), KINDS[2])
    async with running(project, server) as user:
        first = asyncio.create_task(user.panes.review.review(proposal_of(KINDS[0], KINDS[2])))
        await user.reviews("right", "space", "k", "space")
        await user.sees("[x] @@ line 29", "[ ] D gone.txt")
        first.cancel()
        await asyncio.wait([first])
        answer = asyncio.create_task(user.panes.review.review(rebased))
        await user.sees("[x] @@ line 30", "hunk 2/2")
        await user.reviews("y")
        assert [edit.new for edit in rebased.decided(await answer)] == [b"saved\n" + NEW]


async def test_hundreds_of_files_in_a_small_terminal(project, server):
    edits = [FileEdit(f"{'deep/' * 20}file_{n}.py", b"a = 1\n", f"a = {n + 2}\n".encode()) for n in range(400)]
    files = [FileProposal(edit, sensitive=n == 300) for n, edit in enumerate(edits)]
    async with running(project, server, (80, 24)) as user:
        answer = asyncio.create_task(user.panes.review.review(proposal := ChangeProposal(tuple(files))))
        await user.sees("400 files  +400 −400", "file 1/400", "+ a = 2", "file_300.py: This file can run code")
        await user.reviews("left", "space")
        await user.sees("file 400/400", "399 of 400 files", "▸ [ ] M …", "+ a = 401")
        await user.press("home")
        await user.sees("file 1/400")
        await user.reviews("y")
        assert proposal.decided(await answer) == ChangeSet(tuple(edits[:-1]))


async def test_the_trial_follows_the_ticks(project, server):
    tried, verdicts = [], asyncio.Queue()

    async def trial(changes):
        tried.append([edit.new for edit in changes])
        return await verdicts.get()

    async with running(project, server, (80, 24)) as user:
        answer = asyncio.create_task(user.panes.review.review(proposal_of(EDIT, check="pytest -q", trial=trial)))
        await user.sees("pytest -q is running with this change", "+ first")
        lines = ("E  assert 15 == 20", "at " + "x" * 90, *["more"] * 9, "1 failed, 41 passed")
        verdicts.put_nowait(Verdict("pytest -q", False, 2, lines, True, "the whole output"))
        await user.sees("✗ pytest -q fails with this change, and failed before too", lines[0], "xx…", lines[-1])
        await user.reviews("t")
        await user.sees("the whole output")
        await user.press("escape")
        await user.reviews("j", "space")
        await user.sees("is running", lambda: len(tried) == 2)
        assert "failed" not in user.screen
        verdicts.put_nowait(Verdict("pytest -q", True, 3, ("42 passed",)))
        await user.sees("✓ pytest -q passes with this change  3.0")
        await user.pilot.resize_terminal(120, 40)
        await user.sees("42 passed")
        await user.press("k", "space")
        await user.sees("Nothing is ticked")
        await user.reviews("y")
        assert await answer == Decision(False)
    assert tried == [[NEW], [FIRST_ONLY]]


@pytest.mark.parametrize(
    ("keys", "decision"),
    [
        (["enter", "down", "enter"], Decision(True, always=True, reach="conversation")),
        (["down", "down", "enter"], Decision(True, always=True, reach="project")),
        (["down", "escape", "ctrl+x"], Decision(True, sandboxed=True)),
        (["down", "n"], Decision(False)),
    ],
)
async def test_a_lasting_grant_takes_a_second_step(project, server, keys, decision):
    async with running(project, server, (80, 24)) as user:
        answer = asyncio.create_task(user.panes.review.ask(CommandProposal("git log -3", "/shop", "git log")))
        await user.reviews("a")
        await user.sees("start with `git log`", "( ) In this conversation", "( ) Everywhere", "$ git log -3")
        await user.press(*keys)
        assert await answer == decision


async def test_an_mcp_tool_can_be_allowed_for_the_conversation(project, server):
    async with running(project, server, (80, 24)) as user:
        answer = asyncio.create_task(user.panes.review.ask(ActionProposal("Call add", "{}", "stock__add")))
        await user.reviews("a")
        await user.sees("stock__add", "( ) In this conversation")
        await user.press("down", "enter")
        assert await answer == Decision(True, always=True, reach="conversation")


async def test_one_key_asks_for_a_dry_run(project, server):
    async with running(project, server, (80, 24)) as user:
        answer = asyncio.create_task(user.panes.review.ask(CommandProposal("make fmt", "/shop", can_dry_run=True)))
        await user.sees("d diff first")
        await user.reviews("d")
        assert await answer == Decision(True, dry_run=True)


async def test_a_command_that_leaves_the_sandbox_says_why_and_cannot_be_put_back_in_it(project, server):
    async with running(project, server) as user:
        command = CommandProposal("npm install", "/shop", reason="It needs the network")
        answer = asyncio.create_task(user.panes.review.ask(command))
        await user.sees("! It needs the network")
        await user.reviews("ctrl+x", "n")
        assert await answer == Decision(False)


async def test_a_check_that_needs_a_hidden_file_says_so_and_one_key_opens_it(project, server):
    opened = []

    async def trial(changes):
        if opened:
            return Verdict("pytest -q", True, 1)
        return Verdict("pytest -q", False, 1, failed_before=True, needs=".env", needed_file=".env")

    proposal = proposal_of(EDIT, check="pytest -q", trial=trial, open_for_trials=opened.append)
    async with running(project, server, (80, 24)) as user:
        answer = asyncio.create_task(user.panes.review.review(proposal))
        await user.sees("○ pytest -q could not be tried: needs .env", "u let the check read it")
        await user.reviews("u")
        await user.sees("passes with this change")
        assert opened == [".env"] and not answer.done()
        await user.reviews("y")
        await answer


async def test_a_failed_trial_keeps_the_files_in_sight_in_a_small_terminal_and_one_key_sends_it_back(project, server):
    async def trial(changes):
        return Verdict("pytest -q", False, 1.0, tuple(f"E failure {n}" for n in range(6)), False, "all of it")

    edits = [FileEdit(f"file{n}.txt", None, b"".join(b"row %d\n" % row for row in range(30))) for n in range(4)]
    async with running(project, server, size=(80, 24)) as user:
        user.panes.plan.show(Plan((Step("Look", True), Step("Write", False))))
        answer = asyncio.create_task(user.panes.review.review(proposal_of(*edits, check="pytest -q", trial=trial)))
        await user.sees("fails with this change", "E failure 0", *(edit.path for edit in edits), "row 7", "m mend")
        await user.press("m")
        assert await answer == Decision(False, mend=True)
        user.panes.review.show(ChangeSet())
        await user.sees("Plan 1/2", "☐ Write")
