import pytest

from treadle.config import load_config
from treadle.project.project import Project


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    """The user's home folder, with no git settings but a name."""
    folder = tmp_path / "user"
    folder.mkdir()
    (folder / ".gitconfig").write_text("[user]\nname = A\nemail = a@example.com\n[init]\ndefaultBranch = main\n")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return folder


@pytest.fixture
def opened(project):
    return lambda folder=project, encoding="utf-8": Project(load_config({"encoding": encoding}), folder)
