"""One process serves all of these tests, as it would all of an editor's sessions. It reads the settings for each."""

import pytest
import pytest_asyncio

from tests.support.editor import close_sessions, running_editor


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("acp")


@pytest.fixture(scope="session")
def environment(shared_home):
    return {"TREADLE_HOME": str(shared_home), "HOME": str(shared_home / "user"), "TREADLE_SANDBOX": "off"}


@pytest.fixture
def configure(home, shared_home, server, monkeypatch):
    def save(settings="", host=server.url):
        (shared_home / "config.toml").write_text(f'host = "{host}"\n{settings}')

    monkeypatch.setenv("TREADLE_HOME", str(shared_home))
    (shared_home / "state.json").unlink(missing_ok=True)
    save()
    return save


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def shared_editor(environment):
    async with running_editor(environment) as editor:
        yield editor
    assert editor.process.returncode == 0


@pytest_asyncio.fixture(loop_scope="session")
async def editor(shared_editor, configure):
    yield shared_editor
    await close_sessions(shared_editor)
