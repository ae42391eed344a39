from contextlib import aclosing
from itertools import pairwise

import pytest

from tests.support.driver import Driver, write
from tests.support.replies import KNOWN, R_TAGS, TOOLS, W_HERMES, R, W, replaced, scan
from tests.support.server import MODEL, call
from treadle.errors import BrokenReply
from treadle.messages import Finish, Message, Text, Thinking, ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.reading import read_reply
from treadle.protocols.xml import XmlProtocol


def reply_to(*chunks, closed=None):
    async def chat():
        try:
            for chunk in chunks:
                if isinstance(chunk, Exception):
                    raise chunk
                yield chunk
        finally:
            if closed is not None:
                closed.append(True)

    return read_reply(chat(), Toolbox(TOOLS, KNOWN), None)


@pytest.mark.parametrize("protocol", ["native", "xml"])
async def test_each_request_extends_the_one_before(project, server, protocol):
    write(project, {"b.py": "y = 2\n"})
    server.play(f"<think>Hmm.</think>Reading.\n{R_TAGS}{R_TAGS}", call("ls"), W_HERMES, W_HERMES[:60], "Done.")
    async with Driver(project, server, model=MODEL, protocol=protocol) as driver:
        await driver.ask()
        await driver.ask()
    assert len(server.chats) == 6
    for before, after in pairwise(server.chats):
        assert after | {"messages": after["messages"][: len(before["messages"])]} == before


def test_xml_replays_what_was_generated_and_sends_results_as_text():
    history = [
        Message("assistant", "Reading.", "Hmm.", calls=(R, R), raw="<think>Hmm.</think> as generated"),
        Message("tool", "one", tool="read_file"),
        Message("tool", "two", tool="read_file"),
    ]
    request = XmlProtocol().request(history, TOOLS)
    said, results = request.messages
    assert (said, request.tools) == (Message("assistant", history[0].raw), ())
    assert results.role == "user" and "\none\n" in results.content and "\ntwo\n" in results.content


def test_xml_shows_native_calls_in_a_form_that_reads_back_the_same():
    calls = (W, replaced("a\n", "\nb\n"), ToolCall("run_batch", {"commands": [{"name": "é"}], "dry": False}))
    [said] = XmlProtocol().request([Message("assistant", "On it.", calls=calls)], TOOLS).messages
    reading = scan(said.content)[1]
    assert (said.calls, reading.content, reading.calls) == ((), "On it.", calls)


def test_xml_explains_every_tool_with_its_structured_arguments():
    text = XmlProtocol().instructions(TOOLS)
    assert all(f"<{tool.name}>" in text for tool in TOOLS)
    assert '<commands>JSON [{"name": string}]</commands>' in text
    assert "<start_line>optional, integer</start_line>" in text


async def test_a_call_sent_both_ways_is_made_once():
    native = ToolCall("write_file", W.arguments)
    *pieces, reading = [piece async for piece in reply_to(Thinking("Hmm."), Text(W_HERMES), native, R, Finish())]
    assert pieces == [Thinking("Hmm."), Finish()]
    assert (reading.calls, reading.thinking, reading.raw) == ((W, R), "Hmm.", "")


async def test_leaving_a_reply_hangs_up():
    closed = []
    async with aclosing(reply_to(Text("a"), Text("b"), closed=closed)) as pieces:
        await anext(pieces)
    assert closed


async def test_a_backends_error_passes_through():
    with pytest.raises(BrokenReply):
        async for _ in reply_to(Text(W_HERMES), BrokenReply("gone")):
            pass
