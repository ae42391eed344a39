"""mlx-lm, llama.cpp's router, and what newer Ollamas and models say and need."""

import pytest

from tests.support.driver import Driver
from tests.support.openai_server import OpenAIHandler, Raw, delta, events
from tests.support.server import MODEL, ModelServer, Reply, model
from treadle.backends.choice import default_model
from treadle.backends.ollama import OllamaBackend
from treadle.backends.openai import OpenAIBackend
from treadle.config import load_config
from treadle.errors import TreadleError
from treadle.messages import Message, Options, Picture, Request

TALK = [Message("system", "Be brief."), Message("user", "Hello")]


@pytest.fixture
def hosted():
    with ModelServer(handler=OpenAIHandler) as running:
        yield running


@pytest.fixture
async def openai(hosted):
    backend = OpenAIBackend(f"{hosted.url}/v1", "")
    yield backend
    await backend.close()


@pytest.fixture
async def ollama(server):
    backend = OllamaBackend(server.url)
    yield backend
    await backend.close()


async def finish_of(backend, messages=TALK, name=MODEL, think=None):
    await backend.model(name)
    chunks = [chunk async for chunk in backend.chat(Options(name, 32768, think=think), Request(messages))]
    return chunks[-1]


@pytest.mark.parametrize("name", ["default_model", "org/cached", "org/not-yet-downloaded"])
async def test_mlx_lm_is_known_by_its_listing_and_asked_in_its_own_terms(hosted, openai, name):
    hosted.pages = {"/v1/models": {"data": [{"id": "org/cached", "object": "model", "created": 1}]}}
    assert (await default_model(load_config({"backend": "openai"}), openai)).name == "default_model"
    hosted.play(Raw(events(delta("stop", reasoning="Hm.", content="Hi."))))
    await finish_of(openai, name=name)
    look = Message("user", "Look", pictures=(Picture("plan.png", "image/png", b""),))
    await finish_of(openai, [*TALK, Message("assistant", "Hi.", "Hm."), look], name, think=False)
    sent = hosted.chats[1]
    assert (sent["model"], sent["max_tokens"], sent["messages"][2]["reasoning_content"]) == (name, 16384, "Hm.")
    assert sent["chat_template_kwargs"] == {"enable_thinking": False, "preserve_thinking": True}
    assert "plan.png" in hosted.told


@pytest.mark.parametrize(("written", "limit"), [(512, 16384), (8192, None)])
async def test_a_server_that_stops_very_early_is_given_a_limit(hosted, openai, written, limit):
    hosted.play(Reply("So", ending="length", eval_count=written))
    await finish_of(openai)
    await finish_of(openai)
    assert [body.get("max_tokens") for body in hosted.chats] == [None, limit]


async def test_a_routers_loaded_model_is_chosen_with_its_own_window_and_levels(hosted, openai):
    listing = [
        {"id": "idle", "owned_by": "llamacpp", "status": {"value": "unloaded"}},
        {"id": "org/big:Q4", "owned_by": "llamacpp", "status": {"value": "loaded"}},
    ]
    template = "{%- if resolved_reasoning_effort not in ('xhigh', 'medium', 'low') %}"
    hosted.pages = {
        "/v1/models": {"data": listing},
        "/props": {"default_generation_settings": {"n_ctx": 0}},
        "/props?model=org%2Fbig%3AQ4": {"default_generation_settings": {"n_ctx": 131072}, "chat_template": template},
    }
    found = await default_model(load_config({"backend": "openai"}), openai)
    assert (found.name, found.loaded_window, found.think_levels) == ("org/big:Q4", 131072, ("xhigh", "medium", "low"))


@pytest.mark.parametrize(("template", "sent"), [("preserve_thinking", {"preserve_thinking": True}), ("plain", None)])
async def test_a_template_that_can_keep_earlier_thinking_is_told_to(hosted, openai, template, sent):
    hosted.pages = {
        "/v1/models": {"data": [{"id": MODEL, "owned_by": "llamacpp"}]},
        "/props": {"default_generation_settings": {}, "chat_template": template},
    }
    await finish_of(openai)
    assert hosted.chats[0].get("chat_template_kwargs") == sent and hosted.chats[0]["presence_penalty"] == 0


@pytest.mark.parametrize(
    ("counts", "cached"),
    [({"usage": {"prompt_tokens_details": {"cached_tokens": 0}}}, 0), ({"timings": {"cache_n": 30}}, 30), ({}, None)],
)
async def test_the_cached_part_of_the_prompt_is_reported_where_the_server_says(hosted, openai, counts, cached):
    hosted.play(Raw(events(delta("stop", content="Hi."), counts)))
    assert (await finish_of(openai)).cached_tokens == cached


async def test_ollamas_penalty_on_recent_tokens_is_off_in_the_conversation(server, ollama):
    server.models[0]["show"] = {"parameters": "presence_penalty   1.5\ntop_k 20"}
    await finish_of(ollama)
    await finish_of(ollama, TALK[1:])
    assert [body["options"].get("presence_penalty") for body in server.chats] == [0, None]


async def test_ollama_names_a_models_levels_and_a_cloud_model_can_be_told_not_to_think(server, ollama):
    server.models = [model() | {"show": {"thinking": {"values": [False, "low", "xhigh"], "default": "xhigh"}}}]
    assert (await ollama.model(MODEL)).think_levels == ("low", "xhigh")
    assert (await ollama.model("glm-5:cloud")).thinking


async def test_a_busy_ollama_is_tried_again_and_a_broken_one_is_not(server, ollama):
    server.play(Reply(status=503, error="server busy, please try again"), Reply(status=429, error="slow down"), "Hi.")
    assert (await finish_of(ollama)).reason == "stop"
    server.play(Reply(status=500, error="unable to load model"))
    with pytest.raises(TreadleError, match="unable to load"):
        await finish_of(ollama)
    assert len(server.chats) == 4


async def test_a_level_that_the_model_lacks_is_refused_with_those_that_it_has(project, server):
    levels = {"show": {"thinking": {"values": [False, "low", "xhigh"]}}}
    server.models = [model(capabilities=["completion", "tools", "thinking"]) | levels]
    async with Driver(project, server, think="high") as driver:
        assert "choose from: auto, on, off, low, xhigh" in (await driver.ask()).message
        assert server.chats == []
        driver.agent.set_think("xhigh")
        await driver.ask()
    assert server.chats[0]["think"] == "xhigh"


@pytest.mark.parametrize("level", ["minimal", "xhigh", "max"])
async def test_the_setting_takes_the_levels_of_todays_models(project, server, level):
    server.models = [model(capabilities=["completion", "tools", "thinking"])]
    async with Driver(project, server, think=level) as driver:
        await driver.ask()
    assert server.chats[0]["think"] == level
