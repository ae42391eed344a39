import os

import pytest

from treadle.config import add_to_setting, expand_home, load_config, save_setting
from treadle.errors import TreadleError


@pytest.fixture
def configure(home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return lambda text: (home / "config.toml").write_text(text.replace("TOP", str(tmp_path)))


@pytest.mark.parametrize("key", ["TOP/project", "TOP/project/", "~/project", "TOP/link", "TOP/home/../project"])
@pytest.mark.parametrize("start", ["project", "project/src", "link/src"])
def test_a_table_applies_however_the_folder_is_spelled(configure, project, tmp_path, key, start):
    (project / "src").mkdir()
    (tmp_path / "link").symlink_to(project)
    configure(f'model = "general"\n[Project."{key}"]\nModel = "own"\nsandbox-network = true')
    config = load_config().for_project(tmp_path / start)
    assert (config.model, config.sandbox_network) == ("own", True)
    for elsewhere in (tmp_path, tmp_path / "project2"):
        assert (config.for_project(elsewhere).model, config.for_project(elsewhere).sandbox_network) == (
            "general",
            False,
        )


def test_the_nearest_table_wins_and_lists_add_up(configure, project):
    configure(
        'allow_commands = ["ls"]\ncheck_command = "make"\n[mcp.a]\ncommand = "a"\n'
        '[project."~/project"]\nallow_commands = ["go test", "ls"]\nmodel = "inner"\ncheck_command = ""\n'
        'mcp.b.command = "b"\n[project."~"]\nallow_commands = ["pwd"]\nmodel = "outer"\nmax_steps = 7\n'
    )
    config = load_config().for_project(project).for_project(project)
    assert (config.model, config.max_steps, config.check_command) == ("inner", 7, "")
    assert config.allow_commands == ("ls", "pwd", "go test")
    assert {name: server.command for name, server in config.mcp.items()} == {"a": "a", "b": "b"}


def test_flags_and_the_environment_beat_a_table(configure, project, monkeypatch):
    configure('[project."~/project"]\nmodel = "own"\napprove = "all"')
    config = load_config({"approve": "none", "model": None}).for_project(project)
    assert (config.model, config.approve) == ("own", "none")
    assert load_config({"backend": "openai"}).for_project(project).model is None
    monkeypatch.setenv("MODEL_NAME", "served")
    assert load_config({"backend": "openai"}).for_project(project).model == "served"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[project."."]\napprove = "all"', "not a full path"),
        ('[project."~nosuchuser/x"]', "not a full path"),
        ('[project]\nmodel = "x"', "need its folder"),
        ('[project."/x"]\nhost = "box"', "cannot set 'host'. Move it above"),
        ('[project."/x"]\nmodle = "x"', "cannot set 'modle'. Check its spelling"),
        ('[project."/x"]\nallow_commands = "ls, pwd"', r'\[project."/x"\].*allow_commands'),
        ('[project."/x"]\nencoding = "klingon"', "unknown encoding"),
    ],
)
def test_a_broken_table_is_named_with_the_cause(configure, text, cause):
    configure(text)
    with pytest.raises(TreadleError, match=cause):
        load_config()


@pytest.mark.parametrize(
    "text",
    [
        "",
        '# Mine\n[keys]\nmodels = "f2"',
        '[project."~/project/"]\n# Mine\nAllow-Commands = []\n[keys]\n[project."/other"]\nmodel = "x"\n',
        '[project."/a"]\n[keys]\n[project."/other"]\n',
        'project = { "~/project" = { max_steps = 3 } }',
        '[project]\n"/other" = { max_steps = 3 }',
    ],
)
def test_saving_for_a_project_touches_no_other_folder(configure, home, project, text):
    configure(text)
    folders = load_config().folders
    for command in ("make", 'echo "a\\b"', "make"):
        add_to_setting(folders, "allow_commands", command, project)
    save_setting(folders, "check_command", "make test", project)
    save_setting(folders, "model", "general")
    general, own = load_config(), load_config().for_project(project)
    assert (own.allow_commands, own.check_command, own.model) == (("make", 'echo "a\\b"'), "make test", "general")
    assert (general.allow_commands, general.check_command) == ((), "")
    assert sum("/project" in key for key in general.project) == 1
    assert ("# Mine" in (home / "config.toml").read_text()) == ("# Mine" in text)


def test_a_folder_that_toml_cannot_name_leaves_the_file_alone(configure, tmp_path):
    configure('model = "kept"')
    with pytest.raises(TreadleError, match="only UTF-8"):
        save_setting(load_config().folders, "model", "x", tmp_path / os.fsdecode(b"caf\xe9"))
    assert (load_config().model, load_config().project) == ("kept", {})


def test_an_unknown_home_gets_a_message(configure, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~draft.md").touch()
    assert (expand_home("~/a"), expand_home("~draft.md").name) == (tmp_path / "a", "~draft.md")
    monkeypatch.setenv("TREADLE_HOME", "~nosuchuser/x")
    with pytest.raises(TreadleError, match="home folder ~nosuchuser"):
        load_config()
