"""The budget for thinking, and questions that skip it, on servers with each kind of template."""

import pytest

from tests.support.driver import Driver, write
from tests.support.openai_server import OpenAIHandler, Raw
from tests.support.server import MODEL, ModelServer, OllamaHandler, Reply, call, model
from treadle import events
from treadle.backends.ollama import OllamaBackend
from treadle.backends.openai import OpenAIBackend
from treadle.backends.runaway import Runaway
from treadle.backends.thoughts import thinking_budget
from treadle.messages import Message, Options, Request, Text, Thinking, ToolSpec

ENDLESS = Reply(thinking=" ".join(map(str, range(40_000))), piece=500)
CIRCULAR = Reply(thinking="But wait, maybe not. " * 3000, piece=200)
TALK = [Message("system", "Be brief."), Message("user", "Hello")]
TOOLS = [ToolSpec("look", "Look.", {"type": "object"})]
THINKS = ("completion", "tools", "thinking")
OPTIONS = Options(MODEL, 8192)


class RenderingHandler(OllamaHandler):
    """Like the real templates, this one marks thinking at the very start. `server.ending` closes the last answer."""

    def post(self, body):
        if body.get("_debug_render_only"):
            prompt = f"[think {body.get('think', True)}]"
            for message in body["messages"]:
                prompt += f"[{message['role']}]"
                if message.get("thinking") and self.server.shows_thought:
                    prompt += f"({message['thinking']})"
                prompt += message["content"]
            self.whole({"_debug_info": {"rendered_template": prompt + self.server.ending}})
        elif self.path == "/api/generate":
            self.chat(body, self.server.next_reply(body))
        else:
            super().post(body)


@pytest.fixture
def server():
    with ModelServer(handler=RenderingHandler, models=[model(capabilities=THINKS)]) as running:
        running.models[0]["show"] = {"template": "{{ .Messages }}"}
        running.ending = ""
        running.shows_thought = True
        yield running


@pytest.fixture
def llama():
    with ModelServer(handler=OpenAIHandler, models=[model(owned_by="llamacpp")]) as running:
        yield running


async def chat(backend, request, options=OPTIONS):
    try:
        await backend.model(MODEL)
        return [chunk async for chunk in backend.chat(options, request)]
    finally:
        await backend.close()


def joined(chunks, kind):
    return "".join(chunk.text for chunk in chunks if isinstance(chunk, kind))


@pytest.mark.parametrize("long", [ENDLESS, CIRCULAR], ids=["endless", "circular"])
async def test_a_long_thought_is_closed_and_the_same_reply_makes_its_call(project, server, long):
    write(project, {"a.txt": "quince"})
    server.play(long, call("read_file", path="a.txt"), "Ripe.")
    async with Driver(project, server, num_ctx=16384) as driver:
        assert (await driver.ask("What is in there?")).reason == "done"
    first, second, third = server.chats
    *before, closed = second["messages"]
    assert before == first["messages"] and "think" not in second
    assert closed["thinking"].startswith(long.thinking[:1000]) and len(closed["thinking"]) < 17_500
    assert third["messages"][len(before)]["thinking"] == closed["thinking"] and "quince" in server.told
    assert not driver.of(events.Notice)


async def test_a_warm_up_is_rendered_as_the_next_prompt_will_be(project, server):
    server.play(Reply("Ripe.", thinking="Hm."))
    async with Driver(project, server) as driver:
        await driver.ask("Is it ripe?")
        await driver.agent.warm()
        await driver.ask("And now?")
    *warmed, stand_in = server.warmups[-1]["messages"]
    assert warmed == server.chats[-1]["messages"][:-1] and stand_in["role"] == "user"


async def test_a_template_that_closes_the_last_answer_is_continued_raw(server):
    server.ending = "[end]"
    server.play(ENDLESS, "Hi.")
    chunks = await chat(OllamaBackend(server.url), Request(TALK, TOOLS))
    thought = joined(chunks, Thinking)
    assert server.chats[1]["prompt"] == f"[think True][system]Be brief.[user]Hello[assistant]({thought})"
    assert joined(chunks, Text) == "Hi."


@pytest.mark.parametrize("cause", ["calls need the parser", "no thought is shown"])
async def test_where_a_thought_cannot_be_continued_it_is_handed_back(server, cause):
    server.ending = "[end]"
    server.shows_thought = cause != "no thought is shown"
    if cause == "calls need the parser":
        server.models[0]["show"] = {"renderer": "gemma4"}
    server.play(ENDLESS, "Hi.")
    chunks = await chat(OllamaBackend(server.url), Request(TALK, TOOLS))
    assert server.chats[1]["think"] is False
    assert server.chats[1]["messages"][-2] == {"role": "assistant", "content": joined(chunks, Thinking)}
    assert joined(chunks, Text) == "Hi."


async def test_a_model_that_thinks_on_after_that_is_cut_off(server):
    server.otherwise = ENDLESS
    server.play(ENDLESS, CIRCULAR)
    with pytest.raises(Runaway):
        await chat(OllamaBackend(server.url), Request(TALK))
    assert len(server.chats) == 2


async def test_a_side_question_keeps_the_conversations_own_rendering(server):
    await chat(OllamaBackend(server.url), Request(TALK, thinking=False), Options(MODEL, 8192, think="low"))
    assert server.chats[0]["think"] == "low" and server.chats[0]["messages"][-1]["role"] == "assistant"
    await chat(OllamaBackend(server.url), Request(TALK, thinking=False, schema={"enum": ["a"]}))
    assert server.chats[1]["prompt"] == "[think True][system]Be brief.[user]Hello[assistant]()"
    assert server.chats[1]["format"] == {"enum": ["a"]}
    await chat(OllamaBackend(server.url), Request(TALK, thinking=False), Options(MODEL, 8192, think=False))
    assert server.chats[2]["think"] is False and server.told == "Hello"


async def test_llama_server_continues_a_closed_thought_and_its_echo_is_dropped(llama):
    llama.play(ENDLESS, lambda body: Reply("Hi.", thinking=body["messages"][-1]["reasoning_content"], piece=300))
    chunks = await chat(OpenAIBackend(f"{llama.url}/v1", ""), Request(TALK))
    closed = {"role": "assistant", "content": "\n", "reasoning_content": joined(chunks, Thinking)}
    assert llama.chats[1]["messages"][-1] == closed and joined(chunks, Text) == "Hi."
    assert llama.chats[1]["chat_template_kwargs"] == llama.chats[0]["chat_template_kwargs"]


async def test_a_llama_server_that_will_not_continue_gets_thinking_turned_off(llama):
    llama.play(Raw('{"error": "Assistant response prefill is incompatible with enable_thinking."}', 400), "Hi.")
    chunks = await chat(OpenAIBackend(f"{llama.url}/v1", ""), Request(TALK, thinking=False))
    assert llama.chats[1]["chat_template_kwargs"]["enable_thinking"] is False and llama.told == "Hello"
    assert joined(chunks, Text) == "Hi."


async def test_a_template_without_thinking_gets_a_side_question_as_it_is(llama):
    llama.pages = {
        "/v1/models": {"data": [{"id": MODEL, "owned_by": "llamacpp"}]},
        "/props": {"default_generation_settings": {}, "chat_template": "{{ messages }}"},
    }
    await chat(OpenAIBackend(f"{llama.url}/v1", ""), Request(TALK, thinking=False))
    assert llama.told == "Hello"


def test_the_budget_leaves_room_for_the_answer():
    def budget(window, text="", think=None, **request):
        return thinking_budget(Options(MODEL, window, think=think), Request([Message("user", text)], **request))

    assert (budget(8192), budget(262144), budget(262144, think="high")) == (2048, 8192, 131072)
    assert (budget(8192, "word" * 6192), budget(32768, max_tokens=1000)) == (1000, 500)
