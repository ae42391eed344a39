import pytest

from tests.support.caseless import caseless_folder
from tests.support.journal import LARGEST_COPY, Window


@pytest.fixture
def window(project, home):
    with Window(project, home) as window:
        window.prompt("Tidy up")
        yield window


@pytest.fixture
def small_limit(monkeypatch):
    """Makes `HUGE` too large to copy."""
    for module in ("workspace.versions", "journal.scan", "journal.command_words"):
        monkeypatch.setattr(f"treadle.{module}.MAX_COPIED_FILE_BYTES", LARGEST_COPY)


@pytest.fixture(scope="module")
def caseless_disk(tmp_path_factory):
    with caseless_folder(tmp_path_factory.mktemp("disk")) as folder:
        yield folder


@pytest.fixture
def caseless(caseless_disk, tmp_path):
    """A project on a disk that ignores letter case."""
    project = caseless_disk / tmp_path.name / "project"
    project.mkdir(parents=True)
    return project
