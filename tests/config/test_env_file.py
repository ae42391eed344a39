import pytest

from treadle.config import load_config
from treadle.errors import TreadleError

CLEAN = "OPENAI_BASE_URL=http://box:8000/v1\nOPENAI_API_KEY=sk-123\nMODEL_NAME=coder\n"
TYPED = "# mine\n\nexport openai_base_url = \"box:8000/\"  # desk\nOPENAI_API_KEY='sk-123' \nMODEL_NAME=coder"


def loaded(project, content, **flags):
    (project / "env").write_bytes(content if isinstance(content, bytes) else content.encode())
    config = load_config(flags, project / "env")
    return config.backend, config.url, config.api_key, config.model


@pytest.mark.parametrize("content", [CLEAN, TYPED, "\ufeff" + CLEAN.replace("\n", "\r\n"), CLEAN.encode("utf-16")])
def test_a_file_as_users_save_it_chooses_the_server(project, content):
    assert loaded(project, content) == ("openai", "http://box:8000/v1", "sk-123", "coder")


def test_flags_beat_the_file_which_beats_the_environment(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "older")
    assert loaded(project, CLEAN, model="other")[2:] == ("sk-123", "other")
    assert loaded(project, CLEAN, backend="ollama") == ("ollama", "http://127.0.0.1:11434", "", None)


def test_the_environment_alone_never_changes_the_backend(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://box:8000/v1")
    assert load_config().url == "http://127.0.0.1:11434"
    assert load_config({"backend": "openai"}).url == "http://box:8000/v1"


@pytest.mark.parametrize("line", ["OPENAI_API_KEY: sk-123", 'OPENAI_API_KEY="sk-123', "set OPENAI_API_KEY=sk-123"])
def test_a_broken_line_is_named_without_its_value(project, line):
    with pytest.raises(TreadleError, match="line with OPENAI_API_KEY") as raised:
        loaded(project, f"MODEL_NAME=coder\n{line}\n")
    assert "sk-123" not in str(raised.value)


def test_a_file_with_nothing_for_treadle_is_refused(project):
    with pytest.raises(TreadleError, match="sets none of"):
        loaded(project, "DATABASE=shop\n")


def test_other_programs_names_for_the_variables_work(project):
    content = CLEAN.replace("BASE_URL", "API_BASE").replace("MODEL_NAME", "OPENAI_MODEL")
    assert loaded(project, content) == ("openai", "http://box:8000/v1", "sk-123", "coder")


@pytest.mark.parametrize("saved", ["ollama", "openai"])
@pytest.mark.parametrize("name", ["MODEL_NAME", "OLLAMA_MODEL"])
def test_a_file_for_ollama_chooses_the_server_and_the_model(project, home, saved, name):
    (home / "config.toml").write_text(f'backend = "{saved}"')
    assert loaded(project, f"OLLAMA_HOST=box\n{name}=coder") == ("ollama", "http://box:11434", "", "coder")


def test_a_key_for_a_server_that_is_not_in_use_is_refused_by_name(project):
    content = "OPENAI_API_KEY=sk-123\nMODEL_NAME=coder"
    with pytest.raises(TreadleError, match=r"sets OPENAI_API_KEY, .* Add OPENAI_BASE_URL"):
        loaded(project, content)
    assert loaded(project, content, backend="openai")[2:] == ("sk-123", "coder")
