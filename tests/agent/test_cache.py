"""The conversation only grows, so a server reads nothing twice."""

from itertools import pairwise

import pytest

from tests.support.cache import reading, rendered
from tests.support.driver import Driver, write
from tests.support.server import Reply, call, model
from tests.support.working_day import work_a_day


async def test_a_working_day_is_read_once(project, server):
    before_compaction = await work_a_day(project, server)
    read, again = map(sum, zip(*reading(server.chats[:before_compaction]), strict=True))
    assert again <= read * 0.02
    assert len({str((chat["tools"], chat["messages"][0])) for chat in server.chats}) == 1
    said_at_the_end = str(server.chats[before_compaction - 1]["messages"][1:])
    for news in ("Plan mode: you can read", "Plan mode is over", "Use tabs.", "Writes release notes", "is now next"):
        assert said_at_the_end.count(news) == 1
    # The compaction dropped the prompts that carried the news, so what still holds is said again.
    assert "Use tabs." in server.told
    assert "Plan mode" not in server.told
    [draft] = [chat for chat in server.chats if "commit message" in chat["messages"][-1]["content"]]
    assert "Closes #12" in str(draft["messages"])


@pytest.mark.parametrize("protocol", ["native", "xml"])
async def test_what_treadle_adds_within_a_turn_leaves_earlier_thinking_as_it_was(project, server, protocol):
    write(project, {"a.txt": "one\n"})
    server.models = [model(capabilities=("completion", "tools", "thinking"))]
    server.play(
        Reply(thinking="First I read.", calls=[("read_file", {"path": "a.txt"})]),
        Reply(thinking="Now I am lost."),
        Reply("Next:", thinking="I should go on."),
        Reply("It says one.", thinking="That is all."),
    )
    async with Driver(project, server, protocol=protocol) as driver:
        assert (await driver.ask("What does a.txt say?")).reason == "done"
    prompts = [rendered(chat) for chat in server.chats]
    assert len(prompts) == 4
    assert all(later.startswith(earlier) for earlier, later in pairwise(prompts))
    assert "First I read." in prompts[-1]


async def test_plan_mode_keeps_the_tools_and_refuses_a_change(project, server):
    server.play(call("write_to_file", path="a.txt", content="x\n"))
    async with Driver(project, server, approve="all") as driver:
        driver.agent.planning = True
        await driver.ask()
    assert "write_to_file" in str(server.chats[0]["tools"])
    assert "plan mode" in server.told
    assert not (project / "a.txt").exists()
