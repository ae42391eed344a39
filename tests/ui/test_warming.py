"""Having the model read the conversation before the user sends a prompt."""

import threading

from tests.support.driver import write
from tests.support.screen import running
from tests.support.server import OllamaHandler


async def test_the_model_is_warmed_on_launch_unless_switched_off(project, server):
    async with running(project, server, warm=False) as user:
        await user.says("Hello")
        await user.sees("Done.")
    assert server.warmups == []
    async with running(project, server) as user:
        await user.sees(lambda: server.warmups)
        await user.says("Hello")
        await user.sees("Done.")
    assert server.warmups[0]["messages"] == server.chats[-1]["messages"][:-1]


async def test_a_guided_model_reads_a_named_file_while_the_sentence_is_typed(project, server):
    write(project, {"tax.py": "def vat(net):\n    return net * 0.15\n", "tax.pyi": "OTHER = 1\n"})
    async with running(project, server, protocol="plain") as user:
        await user.types("In tax.py")
        await user.sees("╰─ tax.py ")
        assert "0.15" not in str(server.warmups)
        await user.types(" make")
        await user.sees(lambda: "net * 0.15" in str(server.warmups))
    assert server.chats == []


async def test_a_sentence_typed_before_the_server_answers_is_read_once_it_does(project, server, monkeypatch):
    write(project, {"tax.py": "def vat(net):\n    return net * 0.15\n"})
    awake, answer = threading.Event(), OllamaHandler.do_GET
    monkeypatch.setattr(OllamaHandler, "do_GET", lambda handler: awake.wait(60) and answer(handler))
    async with running(project, server, protocol="plain") as user:
        await user.types("In tax.py make")
        await user.sees("╰─ tax.py ")
        awake.set()
        await user.sees(lambda: "net * 0.15" in str(server.warmups))


async def test_under_plain_the_summary_of_a_turn_is_warmed_after_it(project, server):
    async with running(project, server, protocol="plain") as user:
        await user.says("Hello")
        await user.sees(lambda: server.warmups and "Hello" in server.warmups[-1]["messages"][0]["content"])
        await user.says("Thanks")
        await user.sees(lambda: len(server.chats) == 2)
    assert server.chats[-1]["messages"][:-1] in [warmup["messages"] for warmup in server.warmups]
