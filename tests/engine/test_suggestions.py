import pytest

from treadle.engine.machine import GB, Memory, mac_memory
from treadle.engine.suggestions import starter, suggestions


@pytest.mark.parametrize("main", [2, 8, 16, 32, 128])
def test_a_few_that_fit_are_suggested_and_then_the_starter(main):
    *fitting, last = suggestions(Memory(main * GB))
    assert last == starter() and len(fitting) <= 3 and bool(fitting) == (main > 2)
    assert all(model.download < model.memory < main for model in fitting)


def test_the_best_model_for_the_gpu_leads():
    first, second, *_ = suggestions(Memory(64 * GB, gpu=12 * GB))
    assert first.memory <= 12 < second.memory


def test_a_model_is_suggested_only_to_an_ollama_that_runs_it():
    def first(gibibytes, version):
        return suggestions(mac_memory(gibibytes << 30), version=version)[0].name

    assert (first(64, "0.40.1"), first(64, "0.31.0"), first(64, "0.24.0")) == (
        "qwen3.8:27b",
        "ornith-1.5:35b",
        "qwen3.6:35b",
    )
    assert (first(24, "0.40.1"), first(16, "0.40.1")) == ("gemma4:12b", "ornith-1.5:9b")
