"""What the releases stored opens whole. Each release's own code wrote its folder in `homes/`, so never edit one."""

import json
import shutil
import tomllib
from pathlib import Path

import msgspec
import pytest

from tests.support.driver import Driver
from tests.support.server import model
from treadle.backends.choice import last_model
from treadle.config import load_config, save_setting
from treadle.serve.keys import Keys
from treadle.tools.remote.client import Remotes
from treadle.ui.prompt.history import PromptHistory
from treadle.ui.theme import load_theme

HOMES = Path(__file__).with_name("homes")


@pytest.fixture(params=["first-release", "second-release"])
def released(request, home):
    shutil.copytree(HOMES / request.param, home, dirs_exist_ok=True)
    return home


def assert_holds(loaded, stored):
    """Everything in `stored` is in `loaded`, which may have defaults besides."""
    if not isinstance(stored, dict):
        assert loaded == stored
        return
    for key, value in stored.items():
        assert_holds(loaded[key], value)


def test_every_setting_is_in_force_and_survives_saving_another(released):
    stored = tomllib.loads((released / "config.toml").read_text())
    stored["host"] = "http://127.0.0.1:11999"
    save_setting(load_config().folders, "num_ctx", 4096)

    config = load_config()

    loaded = json.loads(msgspec.json.encode({name: getattr(config, name) for name in stored}))
    assert_holds(loaded, stored)
    assert config.num_ctx == 4096


def test_a_projects_saved_settings_apply_to_it(home):
    shutil.copytree(HOMES / "second-release", home, dirs_exist_ok=True)
    config = load_config().for_project(Path("/srv/shop"))
    assert (config.check_command, config.allow_commands) == ("make check", ("ls", "git status", "make"))


async def test_what_was_remembered_of_a_model_shapes_the_request_and_is_kept(released, server, project):
    stored = json.loads((released / "state.json").read_text())
    (released / "config.toml").unlink()
    server.models = [model("another:30b"), model("coder:7b")]

    async with Driver(project, server) as driver:
        events = [event async for event in driver.agent.run("Hello.")]

    assert events[-1].reason == "done"
    request = server.chats[0]
    assert (request["model"], request["options"]["num_ctx"]) == ("coder:7b", 12288)
    # The second release had learnt that this model does better with calls written as text.
    learnt = stored.pop("experience", None)
    assert ("tools" in request) == (learnt is None)
    assert_holds(json.loads((released / "state.json").read_text()), stored)
    assert last_model(load_config({"backend": "openai"})) == "served"


def test_a_theme_with_every_key_loads(released):
    config = load_config()
    stored = tomllib.loads((released / "themes" / "mine.toml").read_text())

    palette = load_theme(config.folders, config.theme)

    assert_holds({name: color.hex.lower() for name, color in palette.colors.items()}, stored["colors"])
    assert stored["diff"].keys() | stored["syntax"].keys() <= palette.styles.keys()


def test_both_ends_of_a_pairing_still_match(released):
    folders = load_config().folders
    remote = Remotes(folders).all()["box"]
    assert remote.url == "http://127.0.0.1:8750"
    assert Keys(folders).identify(remote.key, Path("/srv/programs")) is not None


def test_earlier_prompts_can_be_recalled(released):
    assert PromptHistory(released).read() == ["Add a test", "Explain größe()"]
