import asyncio
import os
import re
import signal
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.commands import CommandUser, has_ended, pid_in, scope, until
from treadle.config import Config
from treadle.errors import Refusal
from treadle.events import CommandProposal, Decision
from treadle.shell.feed import SHOWN_AT_ONCE, SHOWN_IN_ALL
from treadle.shell.jobs import Jobs
from treadle.shell.process import Excerpt
from treadle.tools.command import command_tools, run_command

STUBBORN = "trap '' TERM; sleep 600 & echo $! > pid; echo begun; wait"


def command_tool():
    return command_tools(Config(), Jobs())[0]


async def run(project, command, shown=None, **settings):
    given = scope(project, shown=shown)
    return await run_command(command, Config(**settings), project, given.budget, given.output)


async def test_nothing_runs_until_the_proposal_is_applied(project):
    pending = await command_tool().prepare({"command": "touch made\n"}, scope(project))
    assert pending.proposal == CommandProposal("touch made", str(project), "touch")
    assert not (project / "made").exists()
    assert (await pending.apply(Decision(True))).text == "Exit code 0.\n(no output)"
    assert (project / "made").exists()


async def test_the_model_is_told_of_an_edited_command(project):
    pending = await command_tool().prepare({"command": "touch first"}, scope(project))
    assert "What ran was: touch second\n" in (await pending.apply(Decision(True, text="touch second\n"))).text
    assert (await pending.apply(Decision(True, text=" "))).status == "refused"
    assert [path.name for path in project.iterdir()] == ["second"]


@pytest.mark.parametrize("command", ["", "  ", None, ["ls"], "ls\0", "x" * 100_001], ids=lambda value: repr(value)[:9])
async def test_what_cannot_be_a_command_is_refused(project, command):
    with pytest.raises(Refusal):
        command_tool().check({"command": command})
        await command_tool().prepare({"command": command}, scope(project))


async def test_both_streams_and_the_exit_code_reach_the_model(project):
    result = await run(project, r"echo one; printf '\033[31mtwo\033[0m\n' >&2; printf '\377'; exit 3")
    assert (result.text, result.summary[:6], result.status) == ("Exit code 3.\none\ntwo\n\ufffd", "exit 3", "failed")


async def test_output_is_shown_while_the_command_runs(project):
    shown = []
    command = r"printf 'caf\303'; until [ -e go ]; do sleep 0.01; done; printf '\251'"
    running = asyncio.create_task(run(project, command, shown))
    await until(lambda: shown)
    (project / "go").touch()
    await running
    assert shown == ["caf", "é"]


async def test_a_command_that_never_ends_is_ended_with_its_children(project):
    result = await run(project, STUBBORN, command_timeout=0.5)
    assert result.status == "failed"
    assert result.text.startswith("Timed out after 0.5 s") and result.text.endswith("begun")
    child = await pid_in(project / "pid")
    await until(lambda: has_ended(child))


async def test_stopping_the_turn_ends_the_whole_group(project):
    running = asyncio.create_task(run(project, STUBBORN))
    child = await pid_in(project / "pid")
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    await until(lambda: has_ended(child))


@pytest.mark.parametrize("command", ["read answer", "cat | grep yes", "read answer < /dev/tty"])
async def test_a_command_that_waits_for_input_gets_none(project, command):
    assert (await run(project, command)).summary.startswith("exit 1  ")


async def test_a_flood_of_output_takes_bounded_memory(project):
    shown = []
    tracemalloc.start()
    try:
        result = await run(project, "echo first; head -c 200000000 /dev/zero; echo last", shown)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 5 * 2**20
    assert len(result.text) <= 4000 and "bytes left out" in result.text
    assert result.text.startswith("Exit code 0.\nfirst") and result.text.endswith("last")
    assert len("".join(shown)) < SHOWN_IN_ALL + 2 * SHOWN_AT_ONCE


async def test_a_background_child_that_holds_the_output_does_not_hang_the_turn(project):
    result = await run(project, "sleep 600 & echo $! > pid")
    assert result.status == "ok" and "background process was ended" in result.text
    child = await pid_in(project / "pid")
    await until(lambda: has_ended(child))


async def test_a_background_child_that_was_redirected_lives_on(project):
    await run(project, "sleep 600 > log 2>&1 & echo $! > pid")
    child = await pid_in(project / "pid")
    assert not has_ended(child)
    os.kill(child, signal.SIGKILL)


async def test_treadles_keys_are_kept_from_the_child_and_from_the_result(project, monkeypatch):
    for name in ("OPENAI_API_KEY", "TREADLE_SERVE_KEY", "OTHER"):
        monkeypatch.setenv(name, "present")
    (project / ".env").write_text("KEY=sk-0123456789")
    shown = []
    command = "echo $OPENAI_API_KEY,$TREADLE_SERVE_KEY,$OTHER; cat .env"
    assert (await run(project, command, shown, api_key="sk-0123456789")).text.endswith("\n,,present\nKEY=[key]")
    assert "sk-" not in "".join(shown)


async def test_a_workspace_that_has_gone_is_a_failure_not_a_crash(project):
    project.rmdir()
    assert (await run(project, "ls")).summary == "could not start"


@given(st.lists(st.binary(max_size=30)), st.integers(3, 60))
def test_an_excerpt_holds_the_two_ends_however_the_stream_is_cut(pieces, limit):
    excerpt, whole = Excerpt(limit), b"".join(pieces)
    for piece in pieces:
        excerpt.add(piece)
    assert whole.startswith(excerpt.head) and whole.endswith(excerpt.tail)
    assert len(excerpt.head) + len(excerpt.tail) == min(limit, len(whole))


@pytest.mark.parametrize("name", ["cwd", "workdir"])
async def test_a_command_runs_in_the_folder_that_it_names(project, name):
    (project / "web").mkdir()
    async with CommandUser(project) as user:
        assert (await user.run("pwd", **{name: "web"})).text.endswith(f"\n{project}/web")
        for wrong in ("missing", "..", "x" * 5000):
            with pytest.raises(Refusal):
                await user.run("touch made", **{name: wrong})


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        ("(exit 3) | cat", "exit 3 in a pipe"),
        ("false | cat && echo next", "exit 1 in a pipe"),
        ("true | false", "exit 1"),
        ("yes | head -1 && echo next", "exit 0"),
        ("if echo a | grep -q b; then exit 4; fi", "exit 0"),
        ("false || true", "exit 0"),
        ("cat <<END | cat\ntext\nEND", "exit 0"),
    ],
)
async def test_a_failure_inside_a_pipe_is_a_failure_and_changes_nothing_else(project, command, ending):
    result = await run(project, command)
    assert re.fullmatch(rf"{ending}  <?\d+ s", result.summary) and (result.status == "ok") == (ending == "exit 0")
    assert ("next" in result.text) == ("next" in command)


async def test_no_editor_or_pager_holds_a_command(project, monkeypatch):
    for name in ("EDITOR", "VISUAL", "GIT_EDITOR", "PAGER"):
        monkeypatch.setenv(name, "sleep 600; :")
    commit = "git init -q; echo a | $PAGER; git -c user.name=a -c user.email=a@b.invalid commit --allow-empty"
    assert "empty commit message" in (await run(project, commit, command_timeout=30)).text


async def test_progress_frames_reach_neither_the_model_nor_the_log(project):
    shown = []
    result = await run(
        project, r"printf '\r%s%%' {1..3000}; printf '\nwarning\r\n\033[1A'; printf '\r%s' {1..3000}", shown
    )
    assert result.text == "Exit code 0.\n3000%\nwarning\n3000" and len("".join(shown)) < 1000


@pytest.mark.parametrize("arguments", [{"command": "touch a"}, {"command": "tail -f a", "background": True}])
async def test_plan_mode_refuses_what_does_more_than_read(project, arguments):
    async with CommandUser(project) as user:
        with pytest.raises(Refusal, match="only commands that read"):
            await user.call("execute_command", planning=True, **arguments)
