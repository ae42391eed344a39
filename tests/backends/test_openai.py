import asyncio
import json
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from tests.support.openai_server import OpenAIHandler, Raw, delta, events
from tests.support.server import MODEL, ModelServer, Reply
from treadle.backends import retries
from treadle.backends.openai import OpenAIBackend
from treadle.errors import BrokenReply, CallParseError, ContextOverflow, TreadleError, Unreachable
from treadle.messages import Message, Model, Options, Request, Text, Thinking, ToolCall
from treadle.tools.base import spec

KEY = "sk-0123456789"
HELLO = Request([Message("user", "Hello")])


@pytest.fixture
def server():
    with ModelServer(handler=OpenAIHandler) as running:
        yield running


@pytest.fixture
async def backend(server):
    backend = OpenAIBackend(f"{server.url}/v1", KEY)
    yield backend
    await backend.close()


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []

    async def sleep(seconds):
        taken.append(seconds)

    monkeypatch.setattr(retries, "asyncio", SimpleNamespace(sleep=sleep))
    return taken


async def chat(backend, request=HELLO, **options):
    return [chunk async for chunk in backend.chat(Options(MODEL, 8192, **options), request)]


def fragment(name=None, arguments="", **fields):
    return delta(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


def error(status, message, **headers):
    return Raw(json.dumps({"error": {"message": message}}), status, headers)


async def test_thinking_text_calls_and_usage_arrive(server, backend):
    calls = [("read_file", {"path": "a long name.py"}), ("list_files", {})]
    server.play(Reply("a\x85b\u2028c", calls, thinking="Hm.", eval_count=17))
    *chunks, finish = await chat(backend)
    assert chunks == [Thinking("Hm."), Text("a\x85b\u2028c"), *(ToolCall(*each) for each in calls)]
    assert [call.id for call in chunks[2:]] == ["call_1_0", "call_1_1"]
    assert (finish.reason, finish.output_tokens) == ("stop", 17) and finish.prompt_tokens > 0
    assert server.authorization == f"Bearer {KEY}"


async def test_results_go_back_under_their_calls_id(server, backend):
    said = Message("assistant", thinking="Hm.", calls=(ToolCall("read_file", {"path": "é"}, "c1"),))
    history = [
        Message("user", "Go", attached="Notes"),
        said,
        Message("tool", "caf\udce9", call_id="c1", tool="read_file"),
    ]
    await chat(
        backend, Request(history, [spec("read_file", "Read.", {"path": "string"})], temperature=1), temperature=0
    )
    call = {"id": "c1", "type": "function", "function": {"name": "read_file", "arguments": '{"path": "é"}'}}
    assert server.chats[0]["messages"] == [
        {"role": "user", "content": "Notes\n\nGo"},
        {"role": "assistant", "content": "", "reasoning_content": "Hm.", "tool_calls": [call]},
        {"role": "tool", "content": "caf\ufffd", "tool_call_id": "c1"},
    ]
    assert server.chats[0]["temperature"] == 0 and server.chats[0]["tools"][0]["function"]["name"] == "read_file"


async def test_thinking_goes_back_under_the_servers_own_name_for_it(server, backend):
    server.play(Raw(events(delta("stop", reasoning="Hm."))))
    assert (await chat(backend))[0] == Thinking("Hm.")
    await chat(backend, Request([*HELLO.messages, Message("assistant", "Hi", thinking="Hm.")]))
    assert server.chats[1]["messages"][1] == {"role": "assistant", "content": "Hi", "reasoning": "Hm."}


FRAGMENTS = {
    "interleaved": [
        fragment("a", '{"n"', index=0, id="x"),
        fragment("b", '{"n"', index=1, id="y"),
        fragment(None, ": 1}", index=0),
        fragment("", ": 2}", index=1, id=""),
    ],
    "one index": [fragment("a", '{"n": 1}', index=0, id="x"), fragment("b", '{"n": 2}', index=0, id="y")],
    "no index or id": [fragment("a", '{"n": '), fragment(None, "1}"), fragment("b", '{"n": 2}')],
    "repeated heads": [
        fragment("a", '{"n": ', index=0, id="x"),
        fragment("a", "1}", index=0, id="x"),
        fragment("b", {"n": 2}, index=1, id="y"),
    ],
}


@pytest.mark.parametrize("fragments", FRAGMENTS.values(), ids=FRAGMENTS)
async def test_fragments_are_joined_however_a_server_labels_them(server, backend, fragments):
    server.play(Raw(": ping\n\n" + events(*fragments, delta("tool_calls"), "[DONE]").replace("\n", "\r\n")))
    first, second, _ = await chat(backend)
    assert [first, second] == [ToolCall("a", {"n": 1}), ToolCall("b", {"n": 2})] and first.id != second.id


async def test_a_gateway_that_does_not_stream_is_understood(server, backend):
    whole = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}
    server.play(Raw(json.dumps(whole, indent=1), headers={"Content-Type": "application/json"}))
    assert (await chat(backend))[0] == Text("Hi")


@pytest.mark.parametrize("rest", ["", '{"path": "a'])
async def test_a_call_cut_off_by_length_is_dropped(server, backend, rest):
    server.play(Reply(calls=[("list_files", {}), ("write_to_file", rest)], ending="length"))
    whole, finish = await chat(backend)
    assert (whole.name, finish.reason) == ("list_files", "length")


@pytest.mark.parametrize(
    ("reply", "kind", "wording"),
    [
        (Reply(calls=[("read_file", "{'path': 1}")]), CallParseError, "not valid JSON"),
        (Reply(calls=[("read_file", "[1]")]), CallParseError, "JSON object"),
        (error(500, "Failed to parse tool call arguments as JSON"), CallParseError, "parse"),
        (Reply("Half", [("list_files", {})], ending="drop"), BrokenReply, "early"),
        (Raw(events(delta(content="Half"), {"error": {"message": "worker died"}})), BrokenReply, "worker died"),
        (error(400, "This model's maximum context length is 4096 tokens"), ContextOverflow, "4096"),
        (error(500, "tools param requires --jinja flag"), TreadleError, "--protocol xml"),
        (error(400, '"auto" tool choice requires --enable-auto-tool-choice'), TreadleError, "--protocol xml"),
        (error(400, "smol does not support tools"), TreadleError, "--protocol xml"),
        (error(401, f"Incorrect key: {KEY}"), TreadleError, r"key: \[key\]. Check OPENAI_API_KEY"),
        (error(404, "No such model"), TreadleError, f"It lists: {MODEL}"),
        (Raw("", 307, {"Location": "/elsewhere"}), TreadleError, "redirects"),
        (Raw("<html>", headers={"Content-Type": "text/html"}), TreadleError, "does not answer like"),
        (Raw(events({"choices": [1]})), TreadleError, "does not answer like"),
    ],
)
async def test_failures_are_told_apart_and_not_retried(server, backend, reply, kind, wording):
    server.play(reply)
    with pytest.raises(kind, match=wording):
        await chat(backend)
    assert len(server.chats) == 1


async def test_a_busy_server_is_asked_again_when_it_says(server, backend, pauses):
    soon = formatdate(time.time() + 50, usegmt=True)
    server.play(error(429, "Slow down", **{"Retry-After": "7"}), Raw("", 502), Raw("", 503, {"Retry-After": soon}))
    assert (await chat(backend))[0] == Text("Done.")
    assert pauses[:2] == [7, 1] and 10 < pauses[2] <= 50


async def test_retries_end(server, backend):
    server.otherwise = error(503, "Loading model")
    with pytest.raises(TreadleError, match=r"\(503\): Loading model"):
        await chat(backend)
    assert len(server.chats) == 5
    server.play(error(429, "Quota", **{"Retry-After": "3600"}))
    with pytest.raises(TreadleError, match="wait 3600 s"):
        await chat(backend)


async def test_closing_the_stream_hangs_up(server, backend):
    server.play(Reply("Hi", ending="hang"))
    stream = backend.chat(Options(MODEL, 8192), HELLO)
    await anext(stream)
    await stream.aclose()
    assert await asyncio.to_thread(server.hung_up.wait, 30)


async def test_a_server_that_has_stopped_is_unreachable(server, backend):
    server.__exit__()
    with pytest.raises(Unreachable, match="OPENAI_BASE_URL"):
        await backend.models()


async def test_the_window_is_the_one_that_the_server_runs_with(server, backend):
    server.pages = {"/v1/models": {"data": [{"id": "Big", "max_model_len": 16384}]}}
    assert await backend.model("big") == Model(
        "Big", trained_window=16384, loaded_window=16384, tools=True, vision=True
    )
    entry = {"id": "a.gguf", "owned_by": "llamacpp", "meta": {"n_ctx_train": 8192, "n_params": 135, "size": 9}}
    server.pages = {"/v1/models": {"data": [entry]}, "/props": {"default_generation_settings": {"n_ctx": 2048}}}
    assert await backend.model("any") == Model(
        "any", 9, 135, 2048, loaded_window=2048, tools=True, thinking=True, vision=True, continues=True
    )


@pytest.mark.parametrize("pages", [{}, {"/v1/models": {"data": None}}, {"/v1/models": [{"id": "other"}]}])
async def test_a_model_that_is_not_listed_can_be_used_by_name(server, backend, pages):
    server.pages = pages
    assert await backend.model("alias") == Model("alias", tools=True, vision=True)


def test_a_key_that_cannot_go_in_a_header_is_refused_without_being_shown():
    with pytest.raises(TreadleError, match="curly quote") as raised:
        OpenAIBackend("http://127.0.0.1/v1", f"“{KEY}”")
    assert KEY not in str(raised.value)
