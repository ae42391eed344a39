import json

import pytest

from tests.support.driver import Driver, contents, write
from tests.support.server import ModelServer, Reply, call, model
from treadle import events

CODE = "```python\ndef rate():\n    return 2\n```"
CHANGED = {"a.py": b"def rate():\n    return 2\n"}
BROKEN = call("write_to_file", text_of_it=1)


def printer(kind="change", with_tools=None):
    """A model that prints code whatever it is asked, and answers a multiple choice with `kind`."""

    def reply(body):
        if "format" in body:
            return Reply(json.dumps(kind))
        return with_tools if with_tools and "tools" in body else Reply(CODE)

    return reply


@pytest.fixture(autouse=True)
def source(project):
    write(project, {"a.py": "def rate():\n    return 1\n"})


@pytest.mark.parametrize("with_tools", [None, BROKEN], ids=["prints code", "sends broken calls"])
async def test_the_same_turn_goes_on_guided_and_that_is_remembered_for_the_model(project, with_tools):
    with ModelServer(models=[model("one:1"), model("two:1")]) as server:
        server.otherwise = printer(with_tools=with_tools)
        async with Driver(project, server, model="one:1") as driver:
            assert (await driver.ask("Make rate in a.py return 2")).reason == "done"
        assert contents(project) == CHANGED
        assert any("guides it" in notice.text for notice in driver.of(events.Notice))
        for name, protocol in (("one:1", "plain"), ("two:1", "native")):
            async with Driver(project, server, model=name) as driver:
                await driver.agent.prepare()
                assert driver.agent.overview().protocol_in_use == protocol


async def test_code_in_the_answer_to_a_question_is_only_an_answer(project, server):
    server.otherwise = printer("question")
    async with Driver(project, server) as driver:
        assert (await driver.ask("How would rate in a.py look with 2?")).reason == "done"
    assert (driver.proposals, driver.of(events.Notice)) == ([], [])


async def test_a_protocol_that_the_user_chose_stays(project, server):
    server.otherwise = printer()
    async with Driver(project, server, protocol="native") as driver:
        await driver.ask("Make rate in a.py return 2")
    assert (len(server.chats), driver.proposals) == (1, [])


async def test_one_slip_does_not_keep_a_model_that_has_driven_tools_guided(project, server):
    server.play(call("write_to_file", path="b.txt", content="x"), "Done.")
    async with Driver(project, server) as driver:
        await driver.ask()
        server.otherwise = printer()
        await driver.ask("Make rate in a.py return 2")
        assert contents(project)["a.py"] == CHANGED["a.py"]
        server.play("Hello.")
        await driver.ask()
    assert "tools" in server.chats[-1]


@pytest.mark.parametrize(
    ("speed", "flags", "protocol", "think"),
    [
        (8, {}, "plain", False),
        (8, {"think": "on"}, "plain", True),
        (8, {"protocol": "native"}, "native", None),
        (120, {}, "native", None),
    ],
)
async def test_a_small_slow_model_starts_guided_without_thinking(project, speed, flags, protocol, think):
    with ModelServer(models=[model("s:1", ["completion", "tools", "thinking"], 3 * 10**9)]) as server:
        server.otherwise = lambda body: Reply('"question"', eval_count=8, seconds=8 / speed)
        async with Driver(project, server, **flags) as driver:
            await driver.ask("What does rate do?")
            assert driver.agent.overview().protocol_in_use == protocol
    answered = [chat for chat in server.chats if "format" not in chat]
    assert answered[-1].get("think") == think


async def test_the_speed_probe_is_rendered_as_the_guided_requests_after_it_are(project):
    small = model("s:1", ["completion", "tools", "thinking"], 3 * 10**9, show={"template": "{{ .Messages }}"})
    with ModelServer(models=[small]) as server:
        server.otherwise = lambda body: Reply('"question"', eval_count=8, seconds=1)
        async with Driver(project, server) as driver:
            await driver.ask("What does rate do?")
    probe, first = server.chats[:2]
    assert "Count to 9" in str(probe)
    assert (probe["think"], probe["messages"][0]) == (first["think"], first["messages"][0])
    assert not server.warmups
