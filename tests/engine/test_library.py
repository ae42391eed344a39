import asyncio
import os

import pytest

from tests.support.driver import write
from tests.support.library import OUT_OF_REACH, SAFETENSORS, LibraryServer, use_as_hub
from tests.support.server import model
from treadle.backends.ollama import OllamaBackend
from treadle.config import load_config
from treadle.engine import machine
from treadle.engine.library import Library, RegistryUnreachable, tidy_source
from treadle.engine.weights import choose_files
from treadle.errors import TreadleError

NEEDED = {name: data for name, data in SAFETENSORS.items() if name != "README.md"}


@pytest.fixture
def server():
    with LibraryServer() as running:
        yield running


@pytest.fixture
def hub(server, monkeypatch):
    use_as_hub(server, monkeypatch)


@pytest.fixture
async def library(server, monkeypatch):
    monkeypatch.setattr(machine, "free_disk", lambda _: 100 * machine.GB)
    backend = OllamaBackend(server.url)
    yield Library(load_config({"host": server.url}), backend)
    await backend.close()


@pytest.mark.parametrize(
    ("typed", "source"),
    [
        (" gemma4\n", "gemma4"),
        ("ollama run qwen3.5:9b", "qwen3.5:9b"),
        ("https://ollama.com/library/qwen3.5:9b", "qwen3.5:9b"),
        ("HF: Owner/Name/", "hf:Owner/Name"),
        ("https://huggingface.co/Owner/Name", "hf:Owner/Name"),
        ("'/my models/a.gguf'", "/my models/a.gguf"),
    ],
)
def test_a_model_may_be_pasted_as_it_was_found(typed, source):
    assert tidy_source(typed) == source


async def test_a_pull_reports_progress_and_gives_the_installed_name(library):
    seen = []
    assert await library.get("tiny", seen.append) == "tiny:latest"
    assert [progress.done for progress in seen if progress.total] == [2 * 10**6, 8 * 10**6]
    assert await library.installed("Tiny") == "tiny:latest"


@pytest.mark.parametrize(
    ("error", "kind", "says"),
    [
        (OUT_OF_REACH, RegistryUnreachable, r"out of reach \(no such host\)"),
        ("pull model manifest: file does not exist", TreadleError, "has no model 'tiny'"),
        ("412: requires a newer\n version of Ollama", TreadleError, "requires a newer version"),
    ],
)
async def test_a_failed_pull_says_why(library, server, error, kind, says):
    server.pull_error = error
    with pytest.raises(TreadleError, match=says) as caught:
        await library.get("tiny")
    assert type(caught.value) is kind


async def test_cancelling_a_pull_hangs_up(library, server):
    server.pull_stalls = True
    pull = asyncio.create_task(library.get("tiny", lambda progress: progress.total and pull.cancel()))
    with pytest.raises(asyncio.CancelledError):
        await pull
    assert await asyncio.to_thread(server.hung_up.wait, 30)


@pytest.mark.parametrize("source", ["qwen3.5:9b", "hf:Owner/Tiny"])
async def test_too_little_disk_is_said_before_anything_is_fetched(library, server, hub, monkeypatch, source):
    monkeypatch.setattr(machine, "free_disk", lambda _: 10**7)
    with pytest.raises(TreadleError, match=r"needs .* of disk at .* and 10 MB is free"):
        await library.get(source)
    assert server.pulls == server.ranges == []


async def test_a_hub_model_is_imported_and_its_download_cleared(library, server, hub, home):
    assert await library.get("hf:Owner/Tiny") == "tiny:latest" == await library.installed("hf:owner/tiny")
    [created] = server.created
    assert (server.files_of(created), created["quantize"]) == (NEEDED, "q8_0")
    assert list((home / "engine" / "downloads").iterdir()) == []
    assert os.environ["HF_HUB_DISABLE_TELEMETRY"] == "1"


async def test_an_ollama_that_cannot_convert_is_spared_safetensors_before_the_download(
    library, server, hub, monkeypatch
):
    monkeypatch.setattr("treadle.engine.library.memory", lambda: machine.Memory(16 * machine.GB))
    server.version = "0.34.1"
    with pytest.raises(TreadleError, match=f"GGUF build of the model, such as {(await library.starter()).name}"):
        await library.get("hf:Owner/Tiny")
    assert server.ranges == []
    monkeypatch.setattr(
        "treadle.engine.library.memory", lambda: machine.Memory(16 * machine.GB, unified=True, apple=True)
    )
    await library.get("hf:Owner/Tiny")
    assert "quantize" not in server.created[0]


async def test_a_broken_download_carries_on_where_it_stopped(library, server, hub):
    server.cut_at = 4000
    with pytest.raises(TreadleError, match="carries on"):
        await library.get("hf:Owner/Tiny")
    await library.get("hf:Owner/Tiny")
    assert ("model.safetensors", 4000) in server.ranges
    assert server.files_of(server.created[0]) == NEEDED


async def test_a_damaged_download_is_discarded(library, server, hub):
    server.damaged = True
    with pytest.raises(TreadleError, match="damaged"):
        await library.get("hf:Owner/Tiny")
    server.damaged = False
    await library.get("hf:Owner/Tiny")
    assert [server.files_of(created) for created in server.created] == [NEEDED]


@pytest.mark.parametrize(
    ("source", "says"),
    [("hf:absent/x", "no model absent/x"), ("hf:Tiny", "hf:OWNER/NAME"), ("hf:../x", "hf:OWNER/NAME")],
)
async def test_a_wrong_hub_name_is_explained(library, hub, source, says):
    with pytest.raises(TreadleError, match=says):
        await library.get(source)


async def test_an_import_never_replaces_another_model(library, server, tmp_path):
    server.models = [model("tiny:latest")]
    write(tmp_path, {"Tiny.GGUF": b"GGUF..."})
    assert [await library.get(str(tmp_path / "Tiny.GGUF")) for _ in range(2)] == ["tiny-2:latest"] * 2
    assert "quantize" not in server.created[0]


async def test_a_bare_word_is_a_folder_only_if_that_holds_weights(library, server, project, monkeypatch):
    monkeypatch.chdir(project)
    write(project / "mine", SAFETENSORS)
    write(project / "gemma4", {"notes.txt": ""})
    assert [await library.get("mine"), await library.get("gemma4")] == ["mine:latest", "gemma4:latest"]
    assert (server.files_of(server.created[0]), server.pulls) == (NEEDED, ["gemma4"])


@pytest.mark.parametrize(
    ("files", "source", "says"),
    [
        ({}, "a.gguf", "No such file"),
        ({"a.gguf": "<html>"}, "a.gguf", "not a GGUF file"),
        ({"a-00001-of-00002.gguf": "GGUF"}, "", "split GGUF"),
        ({"model.safetensors": ""}, "", "no config.json"),
        ({"pytorch_model.bin": ""}, "", "no GGUF or safetensors"),
    ],
)
async def test_files_that_are_no_model_are_refused(library, server, project, files, source, says):
    write(project, files)
    with pytest.raises(TreadleError, match=says):
        await library.get(str(project / source))
    assert server.blobs == {}


def test_one_gguf_file_is_chosen_from_many():
    names = ["m-F16.gguf", "m-Q4_K_M.gguf", "m-Q8_0.gguf"]
    assert choose_files(names, "x") + choose_files(names, "x", "q8_0") == ["m-Q4_K_M.gguf", "m-Q8_0.gguf"]
    with pytest.raises(TreadleError, match=r"It has: m-F16\.gguf"):
        choose_files(names, "x", "Q2")


@pytest.mark.parametrize(
    ("builds", "variant", "chosen"),
    [
        ("BF16 Q2_K UD-Q4_K_XL Q8_0", "", "UD-Q4_K_XL"),
        ("BF16 MXFP4", "", "MXFP4"),
        ("BF16 IQ2_M Q6_K", "", "Q6_K"),
        ("IQ1_S Q3_K_M", "", "Q3_K_M"),
        ("BF16 F16", "f16", "F16"),
        ("Q6_K_L Q6_K", "Q6_K", "Q6_K"),
    ],
)
def test_a_build_is_chosen_by_its_bits_and_named_in_whole_words(builds, variant, chosen):
    assert choose_files([f"m-{build}.gguf" for build in builds.split()], "x", variant) == [f"m-{chosen}.gguf"]


def test_a_chat_template_goes_with_safetensors_and_a_subfolder_does_not():
    needed = ["model.safetensors", "chat_template.jinja", "config.json"]
    assert choose_files([*needed, "original/model.safetensors", "original/config.json"], "x") == needed


async def test_the_pieces_of_a_split_build_and_its_projector_go_to_an_ollama_that_joins_them(library, server, hub):
    pieces = {f"m-Q4_K_M-0000{n}-of-00002.gguf": b"GGUF%d" % n for n in (1, 2)}
    server.repository = {f"Q4_K_M/{name}": data for name, data in pieces.items()}
    server.repository |= {"m-BF16.gguf": b"GGUF.", "mmproj-BF16.gguf": b"GGUFb", "mmproj-F16.gguf": b"GGUFf"}
    with pytest.raises(TreadleError, match=r"takes Ollama 0\.30"):
        await library.get("hf:Owner/Tiny")
    assert server.ranges == []
    server.version = "0.30.0"
    await library.get("hf:Owner/Tiny")
    assert server.files_of(server.created[0]) == pieces | {"mmproj-F16.gguf": b"GGUFf"}


async def test_one_piece_on_disk_stands_for_them_all(library, server, project):
    pieces = {f"Big-0000{n}-of-00002.gguf": b"GGUF%d" % n for n in (1, 2)}
    write(project, pieces)
    server.version = "0.30.0"
    assert await library.get(str(project / "Big-00002-of-00002.gguf")) == "big:latest"
    assert server.files_of(server.created[0]) == pieces


async def test_deleting_the_default_model_forgets_it(library, server):
    library.config.state.set("model", await library.get("tiny"))
    await library.delete(await library.backend.model("tiny"))
    assert (server.models, library.config.state.get("model")) == ([], None)
