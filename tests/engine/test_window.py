from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from treadle.config import load_config
from treadle.engine import window
from treadle.engine.machine import GB, Memory, mac_memory
from treadle.engine.window import SMALLEST, fitting_window, memory_needed, remember_window, spill_warning, window_for
from treadle.messages import Model

CODER = Model("coder", size=19 * GB, trained_window=262144, cache_bytes_per_token=98304)


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        (Memory(64 * GB, 80 * GB), 262144),
        (Memory(64 * GB, 32 * GB), 114688),
        (Memory(64 * GB, 24 * GB), 36864),
        (Memory(64 * GB, 22 * GB), 16384),
        (Memory(32 * GB, 8 * GB), 114688),
        (Memory(128 * GB), 262144),
        (Memory(16 * GB), 8192),
        (None, 32768),
    ],
)
def test_the_window_follows_the_memory(machine, expected):
    assert fitting_window(CODER, machine) == expected


def test_without_head_counts_the_window_follows_the_models_size_and_the_memory():
    small = Model("mlx", size=34 * GB // 10, trained_window=262144)
    assert [fitting_window(small, mac_memory(size << 30)) for size in (8, 16, 128)] == [16384, 98304, 262144]


@given(*(st.integers(0, most) for most in (99 * GB, 2**20, 2**20, 256 * GB, 96 * GB)))
def test_a_window_is_within_training_and_fits_unless_it_is_the_smallest(size, trained, cost, main, gpu):
    model, machine = Model("m", size, 0, trained, cost), Memory(main, gpu)
    chosen = fitting_window(model, machine)
    assert 0 < chosen <= (trained or chosen)
    assert chosen <= SMALLEST or not cost or memory_needed(model, chosen) <= machine.usable


@pytest.fixture
def machine(monkeypatch):
    def have(main, gpu=0):
        monkeypatch.setattr(window, "memory", lambda: Memory(main * GB, gpu * GB))

    return have


def test_a_guess_follows_the_machine_and_a_typed_window_stands(machine):
    config = load_config()
    machine(16)
    assert window_for(config, CODER) == 8192
    machine(128)
    assert window_for(config, CODER) == 262144
    remember_window(config, CODER, 8192)
    assert window_for(config, CODER) == 8192
    assert window_for(load_config({"host": "box.invalid"}), CODER) == 32768
    remember_window(config, CODER, None)
    assert window_for(config, CODER) == 262144
    assert window.known_models(config) == ["coder"]


@pytest.mark.parametrize(("saved", "expected"), [(8192, 131072), (16384, 16384), (4096, 4096), (12000, 12000)])
def test_of_the_windows_that_an_earlier_version_saved_only_its_own_guess_is_replaced(machine, saved, expected):
    hybrid = replace(
        CODER, size=7 * GB, trained_window=131072, cache_bytes_per_token=32768, uniform_bytes_per_token=524288
    )
    config = load_config()
    config.state.set("windows", {"coder": saved, "other": 9000})
    machine(32, gpu=13)
    assert window_for(config, hybrid) == expected
    # On another machine the saved guess would look typed, so the verdict is reached only once.
    machine(32, gpu=80)
    assert window_for(config, hybrid) == expected
    assert config.state.get("windows") == {"coder": saved, "other": 9000}


def test_the_models_own_window_comes_before_a_guess_and_after_the_users():
    config, model = load_config(), replace(CODER, own_window=16384)
    assert window_for(config, model) == 16384
    remember_window(config, model, 9000)
    assert window_for(config, model) == 9000


def test_a_server_that_loaded_the_model_without_the_gpu_is_believed_until_it_uses_one(machine):
    config = load_config()
    machine(64, gpu=32)
    models = (CODER, replace(CODER, loaded=True), CODER, replace(CODER, loaded=True, gpu_share=1), CODER)
    assert [window_for(config, model) for model in models] == [114688, 262144, 262144, 114688, 114688]


@pytest.mark.parametrize(("asked", "trained", "expected"), [(2048, 8192, 2048), (99999, 8192, 8192), (5000, 0, 5000)])
def test_num_ctx_wins_up_to_the_trained_length(asked, trained, expected):
    assert window_for(load_config({"num_ctx": asked}), Model("m", trained_window=trained)) == expected


def test_an_openai_server_is_believed_each_time():
    config = load_config({"backend": "openai"})
    assert [window_for(config, Model("m", trained_window=size)) for size in (4096, 131072, 0)] == [4096, 131072, 32768]


def test_only_a_model_split_between_gpu_and_cpu_is_warned_of():
    loaded = replace(CODER, loaded=True)
    assert "40% of coder" in spill_warning(replace(loaded, gpu_share=0.6))
    assert [spill_warning(replace(loaded, gpu_share=share)) for share in (0, 1)] == [None, None]


@pytest.mark.parametrize(("typed", "expected"), [("16384", 16384), (" 16,384 ", 16384), ("16 K", 16384), ("", None)])
def test_a_window_is_read_as_people_type_it(typed, expected):
    assert window.read_window(typed, CODER) == expected
