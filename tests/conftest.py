import gc
import os

import pytest
from hypothesis import settings

from tests.support.server import ModelServer

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Collect garbage as seldom as the app does, and never look through the modules and the tests themselves."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, request):
    """Every test has a treadle home of its own, and none of the developer's servers, keys or skills."""
    for name in list(os.environ):
        if name.startswith(("OLLAMA_", "OPENAI_", "MODEL_NAME", "TREADLE_", "NO_COLOR", "XDG_CONFIG_HOME")):
            monkeypatch.delenv(name)
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("TREADLE_HOME", str(folder))
    if "live" not in request.path.parts:
        monkeypatch.setenv("HOME", str(tmp_path / "user"))
        # The results must not depend on whether this machine has a sandbox.
        monkeypatch.setenv("TREADLE_SANDBOX", "off")
        # Only a power cut could tell the difference, and waiting for the disk is much of a test's time.
        monkeypatch.setattr(os, "fsync", lambda _: None)
    return folder


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running
