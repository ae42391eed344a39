"""The user's own keys."""

import re

import pytest
from textual.binding import Binding

from tests.support.screen import running
from tests.support.server import call
from treadle.errors import TreadleError
from treadle.ui import keys


async def test_keys_are_rebound_and_help_follows(project, server, home):
    (home / "config.toml").write_text('[keys]\nHelp = "F2"\napprove = "Ctrl+Y"\nsend = "ctrl+s"\n')
    server.play(call("write_to_file", path="a", content="x"))
    async with running(project, server) as user:
        await user.types("Go")
        await user.press("ctrl+s")
        await user.sees("^y approve  n reject")
        await user.press("ctrl+y")
        await user.sees("Done.")
        await user.press("f2")
        await user.sees("Anywhere")
        await user.pilot.resize_terminal(120, 70)
        await user.sees(lambda: re.search(r"ctrl\+y +approve", user.screen))


@pytest.mark.parametrize(
    ("keys", "cause"), [({"fly": "f2"}, "no action"), ({"help": "hyper+x"}, "not a key"), ({"reject": "y"}, "to both")]
)
async def test_bad_keys_are_refused(project, server, keys, cause):
    with pytest.raises(TreadleError, match=cause):
        async with running(project, server, keys=keys):
            pass


def test_a_usual_key_gives_way_to_the_users_choice():
    known = {keys.ANYWHERE: [Binding("f1", "", id="help")], "Prompt": [Binding("ctrl+g", "", id="edit_prompt")]}
    assert keys.keymap({"help": "ctrl+g"}, known) == {"help": "ctrl+g", "edit_prompt": keys.NO_KEY}
