import subprocess
import sys

from tests.support.screen import running
from tests.support.server import call
from treadle.commands import BY_NAME
from treadle.commands.base import Command


def test_listing_the_commands_does_not_import_the_agent():
    program = "import sys, treadle.commands; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "treadle.commands.builtin.undo" in loaded
    assert not {"treadle.agent", "treadle.events", "textual"}.intersection(loaded)


async def test_check_off_turns_the_check_off(project, server, home):
    async with running(project, server) as user:
        await user.says("/check true")
        await user.sees("Changes are checked with `true`")
        await user.says("/check OFF")
        await user.sees("Changes are not checked")
    assert 'check_command = ""' in (home / "config.toml").read_text()


async def test_a_command_can_show_a_diff_ask_about_it_and_start_a_turn(project, server, monkeypatch):
    async def run(agent, argument, user):
        changes = agent.history.changes()
        await user.show("So far", changes)
        if await user.confirm("Explain this?", "It takes a turn.", changes):
            await user.send(f"Explain {argument}")

    monkeypatch.setitem(BY_NAME, "explain", Command("explain", "explain a change", run))
    server.play(call("write_to_file", path="a.txt", content="alpha\n"), "Made it.", "It is a letter.")
    async with running(project, server, approve="edits") as user:
        await user.says("Make it")
        await user.sees("Made it.")
        await user.idle()
        await user.says("/explain a.txt")
        await user.sees("So far", "alpha")
        await user.press("escape")
        await user.sees("Explain this?", "It takes a turn.", "alpha")
        await user.press("y")
        await user.sees("It is a letter.")
    assert "Explain a.txt" in server.told
