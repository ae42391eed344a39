"""Switching modes from the app."""

import json

from tests.support.screen import running
from tests.support.server import call, model


async def test_commands_set_modes_and_export(project, server):
    server.models = [model(capabilities=["completion", "tools", "thinking"])]
    server.play(call("write_to_file", path="a", content="x"))
    async with running(project, server) as user:
        await user.sees("stage:latest")
        await user.press("ctrl+p")
        await user.sees("Commands")
        await user.says("plan")
        await user.sees("plan mode")
        await user.types("/think OFF\n/protocol xml\n")
        await user.sees("think off", "The protocol is xml")
        await user.says("/etc/hosts is odd")
        await user.sees("Done.")
        await user.idle()
        await user.types("/export out.json\n/export out.json\n/nonsense\n")
        await user.sees("Exported", "File exists", "no command /nonsense")
    assert (server.chats[0]["think"], "tools" in server.chats[0], (project / "a").exists()) == (False, False, False)
    assert json.loads((project / "out.json").read_text())[1]["content"] == "/etc/hosts is odd"


async def test_a_protocol_that_the_model_lacks_is_refused_and_the_old_one_stays(project, server):
    server.models = [model(capabilities=["completion"])]
    async with running(project, server) as user:
        await user.sees("stage:latest")
        await user.says("/protocol native")
        await user.sees("has no native tools")
        await user.says("Hello")
        await user.sees("Done.")
