"""How the screen uses its room, and that it is painted right."""

import re
import threading

import pyte

from tests.support.screen import running
from tests.support.server import Reply, call

TABLE = """\
| Function | What it does |
|---|---|
| `measure` | Finds the widest cell of each column, and passes over the escape sequences in it |
"""


async def test_a_small_terminal_has_a_clock_tables_snug_dialogs_and_room_for_a_review(project, server):
    read = threading.Event()
    files = [("write_to_file", {"path": name, "content": "new line\n" * 40}) for name in "abc"]
    server.play(lambda _: read.wait(30) and Reply(TABLE), Reply(calls=files))
    async with running(project, server, (80, 24)) as user:
        await user.says("Explain")
        await user.sees("Type to steer", lambda: re.search(r"Reading, then writing  \d+ s", user.screen))
        read.set()
        await user.sees("Function │ What it does", "measure  │ Finds the widest", "         │ sequences in it")
        await user.idle()
        await user.says("/theme")
        await user.sees("⏎ ok  esc cancel", lambda: user.app.screen.box.region.size == (32, 9))
        await user.press("escape")
        await user.sees(lambda: user.app.screen is user.app.main)
        await user.says("Write them")
        await user.sees("y approve", "e edit", lambda: user.screen.count("+ new line") >= 11)


async def test_it_starts_in_four_columns_and_can_shrink_to_them(project, server):
    async with running(project, server, (4, 24)) as user:
        for _ in range(2):
            await user.pilot.resize_terminal(80, 24)
            await user.sees("Ask, or /")
            await user.pilot.resize_terminal(4, 24)
        assert user.app.return_code is None


async def test_the_changes_that_are_painted_add_up_to_the_whole_screen(project, server):
    terminal = pyte.Screen(120, 40)
    stream = pyte.Stream(terminal)
    server.play(Reply(TABLE + "\n- An item\n" * 30, rate=100), call("write_to_file", path="a.py", content="a = 1\n"))
    async with running(project, server) as user:

        def paint(screen, update):
            if update is not None:
                stream.feed(update.render_segments(user.app.console))

        def agree():
            return [line.rstrip() for line in terminal.display] == user.screen.split("\n")

        user.app._display = paint
        user.app.screen.refresh()
        for typed, shown in (("Go\n", "An item"), ("Write\n", "y approve"), ("/co", "/commit"), ("x", "/cox")):
            await user.types(typed)
            await user.sees(shown, agree)
