"""What of an MCP server reaches the model, and what the user is asked."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.driver import Driver
from tests.support.server import Reply, call, model
from treadle.events import Decision

SCRIPT = str(Path(__file__).parents[1] / "support" / "studio_server.py")


@pytest.fixture(autouse=True)
def studio(home):
    (home / "config.toml").write_text(f"[mcp.studio]\ncommand = {json.dumps(sys.executable)}\nargs = [{SCRIPT!r}]\n")


async def test_a_server_works_in_the_workspace_and_always_allows_one_tool(project, server, monkeypatch):
    monkeypatch.chdir("/")
    server.play(call("studio__folder"), call("studio__shot"), call("studio__folder"), call("studio__shot"))
    async with Driver(project, server) as driver:
        driver.decisions = [Decision(True, always=True, reach="conversation")]
        await driver.ask()
        assert [proposal.tool for proposal in driver.proposals] == ["studio__folder", "studio__shot", "studio__shot"]
        assert driver.results[0].result == str(project.resolve())
        assert "Take a shot before you measure." in server.chats[0]["messages"][0]["content"]
        assert '{"width": 640}' in server.told and "you cannot see pictures" in server.told
        assert not any(message.get("images") for message in server.chats[-1]["messages"])

        await driver.agent.open_session(driver.agent.sessions.new())
        server.play(call("studio__folder"))
        await driver.ask()
        assert len(driver.proposals) == 4


@pytest.mark.parametrize(
    ("protocol", "reply"), [("native", call("studio__shot")), ("xml", Reply("<studio__shot>\n</studio__shot>"))]
)
async def test_a_model_that_can_see_gets_the_picture_from_the_users_side(project, server, protocol, reply):
    server.models = [model(capabilities=("completion", "tools", "vision"))]
    server.play(reply)
    async with Driver(project, server, protocol=protocol) as driver:
        await driver.ask()
    messages = server.chats[-1]["messages"]
    assert [(each["role"], each["images"]) for each in messages if each.get("images")] == [("user", ["iVBORw0KGgo="])]
    assert any('{"width": 640}' in each.get("content", "") for each in messages)
