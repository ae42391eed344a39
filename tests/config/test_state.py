"""A `state.json` that cannot be used is named with its fault, and never written over."""

import json

import pytest

from tests.support.driver import Driver
from treadle.config import load_config


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("typed_windows", {"stage:latest": "12288"}),
        ("on_cpu", {"stage:latest": "false"}),
        ("experience", {"ollama stage:latest": {"speed": "40,5", "host": ""}}),
        ("experience", ["xml"]),
        ("imports", "small"),
        ("model", ["stage:latest"]),
    ],
)
async def test_a_value_of_the_wrong_type_is_named_and_kept(home, project, server, key, value):
    stored = json.dumps({key: value})
    (home / "state.json").write_text(stored)
    async with Driver(project, server) as driver:
        finished = await driver.ask()
    assert finished.message.startswith(f'Cannot read "{key}" in {home / "state.json"}: Expected')
    assert finished.message.endswith("Mend that key, or delete it.")
    assert (home / "state.json").read_text() == stored


def test_what_another_version_stored_is_kept(home):
    stored = {"later": [1], "experience": {"ollama a": {"speed": 40, "later": True}}}
    (home / "state.json").write_text(json.dumps(stored))
    load_config().state.set("theme", "light")
    assert json.loads((home / "state.json").read_text()) == stored | {"theme": "light"}
