import base64

import pytest

from tests.support.driver import Driver, write
from tests.support.server import MODEL, ModelServer, OllamaHandler, model
from treadle.backends.choice import NoModels, default_model, remember_model
from treadle.backends.ollama import OllamaBackend
from treadle.backends.ollama_client import OllamaClient
from treadle.config import load_config
from treadle.config.hosts import server_url
from treadle.engine.window import model_warning
from treadle.errors import CallParseError, TreadleError
from treadle.messages import Finish, Message, Options, Picture, Request, Text
from treadle.sessions.store import SessionStore

HELLO = Message("user", "Hello")
PICTURE = Picture("plan.png", "image/png", b"\x89PNG")
DONE = {"done": True}


class PartsHandler(OllamaHandler):
    """A reply may also be a list of the stream's lines."""

    def start(self, *arguments, **options):
        self.server.authorization = self.headers["Authorization"]
        super().start(*arguments, **options)

    def chat(self, body, reply):
        if not isinstance(reply, list):
            super().chat(body, reply)
            return
        self.start()
        for part in reply:
            self.send(part)

    def post(self, body):
        if body.get("_debug_render_only"):
            prompt = "".join(f"[{each['role']}]{each['content']}" for each in body["messages"]) + "[assistant]"
            self.whole({"_debug_info": {"rendered_template": prompt}})
        elif self.path == "/api/generate":
            self.server.chats.append(body)
            self.chat(body, [{"response": " rest"}, DONE])
        else:
            super().post(body)


@pytest.fixture
def server():
    with ModelServer(handler=PartsHandler) as running:
        yield running


@pytest.fixture
async def backend(server):
    backend = OllamaBackend(server.url)
    yield backend
    await backend.close()


async def chat(backend, *messages, think=None, **request):
    await backend.model(MODEL)
    return [chunk async for chunk in backend.chat(Options(MODEL, 8192, think=think), Request(messages, **request))]


def calling(*ids, arguments=None):
    functions = [{"name": "read_file", "arguments": arguments or {"path": f"{n}.txt"}} for n in range(len(ids))]
    calls = [{"id": each, "function": function} for each, function in zip(ids, functions, strict=True)]
    return [{"message": {"tool_calls": calls}}, DONE]


async def test_a_requests_own_settings_are_sent_and_the_time_for_reading_returns(server, backend):
    server.play([DONE | {"prompt_eval_duration": 25 * 10**8, "eval_count": None, "prompt_eval_cached_count": 7}])
    assert await chat(backend, HELLO, think=True, thinking=False) == [Finish(reading_seconds=2.5, cached_tokens=7)]
    await chat(backend, HELLO, think=True)
    assert server.chats[0]["options"] == {"num_ctx": 8192}
    assert [body["think"] for body in server.chats] == [False, True]
    assert "keep_alive" not in server.chats[0]


async def test_a_picture_goes_to_a_model_that_sees_and_is_named_to_one_that_does_not(server, backend):
    showing = Message("user", "Look", pictures=(PICTURE,))
    await chat(backend, showing)
    assert "images" not in server.chats[0]["messages"][0] and "plan.png" in server.told
    server.models = [model(capabilities=["completion", "vision"])]
    await chat(backend, showing)
    assert server.chats[1]["messages"] == [{"role": "user", "content": "Look", "images": ["iVBORw=="]}]


async def test_a_started_answer_is_added_to_the_rendered_prompt(server, backend):
    server.models[0]["show"] = {"template": "{{ .Messages }}"}
    assert await chat(backend, HELLO, Message("assistant", "def")) == [Text(" rest"), Finish()]
    [sent] = server.chats
    assert (sent["prompt"], sent["raw"], sent["truncate"]) == ("[user]Hello[assistant]def", True, False)


@pytest.mark.parametrize("ids", [(7,), (7, 7), ("a", "a"), (None, {"x": 1})])
async def test_any_ids_become_distinct_texts_and_the_session_resumes(project, server, ids):
    write(project, {"0.txt": "nought", "1.txt": "one"})
    server.play(calling(*ids))
    async with Driver(project, server) as driver:
        assert (await driver.ask()).reason == "done"
    asked, *results = server.chats[1]["messages"][-1 - len(ids) :]
    sent = [call["id"] for call in asked["tool_calls"]]
    assert len(set(sent)) == len(ids) and all(isinstance(each, str) for each in sent)
    assert [result["tool_call_id"] for result in results] == sent and "nought" in results[0]["content"]
    store = SessionStore(load_config().folders.sessions)
    async with Driver(project, server, store.open(store.listing().latest(project))) as driver:
        assert (await driver.ask()).reason == "done"
    assert asked in server.chats[2]["messages"]


async def test_arguments_that_come_as_text_are_read_and_others_refused(server, backend):
    server.play(calling("a", arguments='{"path": "x"}'), calling("a", arguments=[1]), [[1]])
    assert (await chat(backend, HELLO))[0].arguments == {"path": "x"}
    with pytest.raises(CallParseError):
        await chat(backend, HELLO)
    with pytest.raises(TreadleError, match="does not answer like Ollama"):
        await chat(backend, HELLO)


async def test_a_name_and_password_in_the_address_are_sent_and_never_shown(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "key")
    backend = OllamaBackend(server_url(server.url.replace("//", "//me:p%40ss@")))
    with pytest.raises(TreadleError, match="has no model") as caught:
        await backend.model("absent")
    await backend.close()
    assert server.authorization == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert "p%40ss" not in str(caught.value)


@pytest.mark.parametrize("address", ["http://me:hun/ter2@box", "me:12/ter2@box", "http://me:ter2@box:port"])
def test_a_password_is_not_shown_in_an_address_that_is_refused(address):
    with pytest.raises(TreadleError, match="not a server address") as caught:
        server_url(address)
    assert "ter2" not in str(caught.value)


async def test_the_key_goes_only_to_ollamas_cloud_and_where_the_user_sends_it(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "key")
    for named, expected in (("", None), ("other.invalid", None), (server.url, "Bearer key")):
        monkeypatch.setenv("OLLAMA_API_KEY_HOST", named)
        backend = OllamaBackend(server.url)
        await backend.models()
        await backend.close()
        assert server.authorization == expected
    # These two are only built, and send nothing.
    assert OllamaClient(server_url("https://ollama.com/api"))._client.headers["Authorization"] == "Bearer key"
    assert "Authorization" not in OllamaClient(server_url("http://ollama.com"))._client.headers


@pytest.mark.parametrize("name", ["gpt-oss:120b-cloud", "glm-5:CLOUD"])
async def test_a_cloud_name_needs_no_pull_and_is_used_again_only_if_the_user_chose_it(server, backend, name):
    server.models, config = [], load_config()
    assert (await backend.model(name)).cloud
    with pytest.raises(NoModels):
        await default_model(config, backend)
    remember_model(config, name)
    assert (await default_model(config, backend)).name == name
    with pytest.raises(TreadleError, match="has no model"):
        await backend.model("word-cloud")


async def test_the_default_is_the_preferred_then_the_last_then_the_likeliest(server, backend):
    server.models = [model("far", remote_host="x"), model("bare", ["completion"]), model("able"), model("last:latest")]
    config = load_config()
    assert (await default_model(config, backend, "gone")).name == "able"
    server.running = [{"name": "bare"}]
    assert (await default_model(config, backend)).name == "bare"
    remember_model(config, "last")
    assert [(await default_model(config, backend, name)).name for name in ("", "able")] == ["last:latest", "able"]


async def test_the_modelfiles_window_is_read(server, backend):
    server.models[0]["show"] = {"parameters": 'stop    "num_ctx 1"\nnum_ctx                        16384'}
    assert (await backend.model(MODEL)).own_window == 16384


@pytest.mark.parametrize(
    ("show", "warned"),
    [
        ({"template": "{{ .Prompt }}"}, True),
        ({"template": "{{ .Prompt }}", "modelfile": "FROM x\nRENDERER qwen3.5\n"}, False),
        ({"template": "{{ .Prompt }}", "renderer": "gemma4"}, False),
        ({"template": "{{ .System }} {{ .Prompt }}"}, False),
    ],
)
async def test_a_model_without_a_chat_template_is_warned_of(server, backend, show, warned):
    server.models[0]["show"] = show
    assert ("no chat template" in (model_warning(await backend.model(MODEL)) or "")) == warned
