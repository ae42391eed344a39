"""A tool-trained model's own calls, through Ollama's template and parser. No grammar forces them.

The tests are skipped unless TEST_TOOL_MODEL names such a model, for example SmolLM3-3B, and TEST_TOOL_HOST the Ollama
that has it.
"""

import os
from dataclasses import replace

import pytest

from treadle.backends.ollama import OllamaBackend
from treadle.messages import Message, Options, Request, Text, Thinking, ToolCall, ToolSpec

MODEL, HOST = os.environ.get("TEST_TOOL_MODEL"), os.environ.get("TEST_TOOL_HOST")
PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
READ = ToolSpec("read_file", "Read a file.", PATH)
ASKING = Request([Message("user", "Read notes.txt and tell me which fruit is ripe.")], [READ], max_tokens=80)

pytestmark = pytest.mark.skipif(not (MODEL and HOST), reason="TEST_TOOL_MODEL and TEST_TOOL_HOST name no model")


@pytest.fixture
async def chat():
    backend = OllamaBackend(HOST)
    model = await backend.model(MODEL)
    assert model.tools and model.thinking

    async def reply(request):
        return [chunk async for chunk in backend.chat(Options(model.name, 8192, 0, True), request)]

    yield reply
    await backend.close()


async def test_a_call_arrives_parsed_and_its_result_is_used(chat):
    [call] = [chunk for chunk in await chat(replace(ASKING, thinking=False)) if isinstance(chunk, ToolCall)]
    assert call == ToolCall("read_file", {"path": "notes.txt"})
    result = Message("tool", "The quince is ripe.", call_id=call.id, tool=call.name)
    history = [*ASKING.messages, Message("assistant", calls=(call,)), result]
    chunks = await chat(replace(ASKING, messages=history, thinking=False))
    assert "quince" in "".join(chunk.text for chunk in chunks if isinstance(chunk, Text)).lower()


async def test_thinking_is_turned_off_for_one_request(chat):
    for thinking in (False, True):
        chunks = await chat(Request([Message("user", "What is 17 times 3?")], max_tokens=8, thinking=thinking))
        assert any(isinstance(chunk, Thinking) for chunk in chunks) == thinking


async def test_a_reply_goes_on_after_a_closed_thought(chat):
    asked = [Message("system", "Be brief."), Message("user", "Which fruit is ripe?")]
    closed = Message("assistant", thinking="I know that the ripe one is the quince.")
    chunks = await chat(Request([*asked, closed], max_tokens=24, thinking=False))
    answer = "".join(chunk.text for chunk in chunks if isinstance(chunk, Text))
    assert "quince" in answer.lower() and "<think>" not in answer
