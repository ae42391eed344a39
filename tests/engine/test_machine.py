import pytest

from tests.support.library import fake_ollama
from treadle.config import load_config
from treadle.engine import machine
from treadle.engine.machine import GB, Memory
from treadle.engine.server import ensure_server, release_server, within_reach

CARDS = ("8192, 8.6, GPU-aaa1", "16384, 8.9, GPU-bbb2", "4096, 3.5, GPU-old3")


@pytest.mark.parametrize(
    ("visible", "gibibytes"),
    [(None, 24), ("-1", 0), ("", 0), ("1", 16), ("1, 0", 24), ("GPU-aaa", 8), ("0,7,1", 8), ("2", 0)],
)
def test_only_the_cards_that_the_server_may_use_are_counted(tmp_path, monkeypatch, visible, gibibytes):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\n" + "".join(f"echo {card}\n" for card in CARDS))
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert machine._with_cards(32 * GB) == Memory(32 * GB, gibibytes << 30)


def test_a_card_with_no_memory_of_its_own_shares_the_main_memory(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho '[N/A], 12.1, GPU-aaa1'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert machine._with_cards(128 * GB) == Memory(128 * GB, 96 * GB, unified=True)


def test_a_small_mac_gives_the_gpu_what_metal_reports():
    assert round(machine.mac_memory(32 << 30).usable / 10**6) == 22906


async def test_a_private_build_for_the_cpu_has_no_gpu(home, monkeypatch):
    monkeypatch.setenv("TREADLE_OLLAMA", "private")
    prefix = fake_ollama(home / "engine" / "ollama" / "bin").parents[1]
    (prefix / "conda-meta").mkdir()
    (prefix / "conda-meta" / "ollama-0.24.0-cpu_h1_0.json").touch()
    config, radeon = load_config(), Memory(32 * GB, 16 * GB)
    assert within_reach(config, radeon) == radeon
    await ensure_server(config)
    try:
        assert within_reach(config, radeon) == Memory(32 * GB)
    finally:
        release_server(config)
