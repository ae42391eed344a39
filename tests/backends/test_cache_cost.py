"""The shapes are those of the suggested models, from their published configurations."""

import pytest

from tests.support.server import ModelServer, OllamaHandler, model
from treadle.backends.cache_cost import cache_cost
from treadle.backends.ollama import OllamaBackend
from treadle.engine.machine import GB, Memory
from treadle.engine.suggestions import download_size, starter
from treadle.engine.window import fitting_window

GIB = 2**30


def plain(blocks, heads, kv_heads, length, **more):
    attention = {"head_count": heads, "head_count_kv": kv_heads, "key_length": length, "value_length": length, **more}
    return {"block_count": blocks} | {f"attention.{key}": value for key, value in attention.items()}


def qwen(blocks, heads, kv_heads):
    return plain(blocks, heads, kv_heads, 256) | {"full_attention_interval": 4}


def gemma(blocks, heads, kv_heads, window, **more):
    sliding = {"sliding_window": window, "sliding_window_pattern": [*[True] * 5, False] * (blocks // 6)}
    return plain(blocks, heads, kv_heads, 512, key_length_swa=256, value_length_swa=256, **sliding, **more)


class ShowHandler(OllamaHandler):
    """Like Ollama, it gives null for every array unless it is asked to be verbose."""

    def post(self, body):
        self.server.chats.append(body)
        info = {f"x.{key}": value for key, value in self.server.shape.items()} | {"tokenizer.ggml.tokens": ["a"]}
        if not body.get("verbose"):
            info = {key: None if isinstance(value, list) else value for key, value in info.items()}
        self.whole({"model_info": {"general.architecture": "x", "x.context_length": 262144} | info})


@pytest.fixture(scope="module")
def server():
    with ModelServer(handler=ShowHandler) as running:
        yield running


@pytest.fixture
async def backend(server):
    server.chats.clear()
    backend = OllamaBackend(server.url)
    yield backend
    await backend.close()


@pytest.mark.parametrize(
    ("name", "shape", "uniform", "per_token", "fixed_gb", "gpu", "window"),
    [
        ("qwen3.6:35b", qwen(40, 16, [0, 0, 0, 2] * 10), 655_360, 20_480, 0, 32, 262144),
        ("qwen3-coder:30b", plain(48, 32, 4, 128), 98_304, 98_304, 0, 24, 53248),
        ("gemma4:26b", gemma(30, 16, [8, 8, 8, 8, 8, 2] * 5, 1024), 983_040, 20_480, 1.05, 24, 229376),
        ("qwen3.5:9b", qwen(32, 16, [0, 0, 0, 4] * 8), 524_288, 32_768, 0, 12, 143360),
        ("qwen3.5:9b", qwen(32, 16, 4), 131_072, 32_768, 0, 12, 143360),
        ("gemma4:e4b", gemma(42, 8, 2, 512, shared_kv_layers=18), 172_032, 16_384, 0.19, 12, 98304),
        ("qwen3.5:4b", qwen(32, 16, [0, 0, 0, 4] * 8), 524_288, 32_768, 0, 8, 110592),
        ("qwen3.5:2b", qwen(24, 8, [0, 0, 0, 2] * 6), 196_608, 12_288, 0, 6, 163840),
        (starter().name, plain(24, 32, 32, 64) | {"context_length": 8192}, 196_608, 196_608, 0, 8, 8192),
    ],
)
async def test_a_suggested_model_gets_the_window_that_fits(
    server, backend, name, shape, uniform, per_token, fixed_gb, gpu, window
):
    server.shape, server.models = shape, [model(name, size=download_size(name))]
    found = await backend.model(name)
    assert (found.cache_bytes_per_token, round(found.cache_fixed_bytes / GB, 2)) == (per_token, fixed_gb)
    assert found.uniform_bytes_per_token == uniform
    assert fitting_window(found, Memory(32 * GIB, gpu * GIB)) == window


async def test_the_verbose_answer_is_fetched_once_and_only_for_a_chosen_model_that_needs_it(server, backend):
    server.shape, server.models = plain(48, 32, 4, 128), [model("plain")]
    await backend.model("plain")
    server.shape, server.models = qwen(32, 16, [0, 0, 0, 4] * 8), [model("a"), model("b")]
    assert [each.cache_bytes_per_token for each in await backend.models()] == [0, 0]
    assert await backend.model("a") == await backend.model("a")
    assert [body["model"] for body in server.chats if body.get("verbose")] == ["a"]


@pytest.mark.parametrize(
    ("shape", "architecture", "cost"),
    [
        (plain(24, 64, 8, 64, sliding_window=128), "gptoss", (12 * 2048, 12 * 2048 * 4224)),
        (plain(6, 8, 1, 64, sliding_window=512, sliding_window_pattern=3), "", (2 * 256, 4 * 256 * 4608)),
        (plain(4, 8, 1, 64, sliding_window=512), "unknown", (4 * 256, 0)),
        ({"block_count": 2, "embedding_length": 512, "attention.head_count": 8}, "", (2 * 2 * 8 * 128, 0)),
        (plain(4, 8, [1, 1], 64), "", (0, 0)),
        ({}, "", (0, 0)),
    ],
)
def test_other_shapes_are_charged_by_their_layers_or_not_guessed_at(shape, architecture, cost):
    assert cache_cost(shape, architecture) == cost
