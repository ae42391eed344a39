import os
import subprocess

import pytest

from tests.support.driver import TREADLE
from treadle.cli import main
from treadle.config import load_config


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("treadle se", {"sessions", "setup", "serve", "secret/"}),
        ("treadle --approve ", {"none", "reads", "edits", "sandboxed", "all"}),
        ("treadle setup --y", {"--yes"}),
        ("treadle doctor --model t", {"tiny", "tall"}),
    ],
)
def test_tab_offers_what_may_come_next(line, offered, project, tmp_path):
    (project / "secret").mkdir()
    load_config().state.set("windows", {"tiny": 8192, "tall at http://box": 8192, "other": 8192})
    shell = {"_ARGCOMPLETE": "1", "COMP_LINE": line, "COMP_POINT": str(len(line))}
    shell["_ARGCOMPLETE_STDOUT_FILENAME"] = str(tmp_path / "offers")
    subprocess.run([TREADLE], env=os.environ | shell, cwd=project, check=True)
    assert set((tmp_path / "offers").read_text().split()) == offered


def test_the_script_is_for_the_users_shell(monkeypatch, capsys):
    monkeypatch.setenv("SHELL", "/usr/bin/fish")
    assert main(["completion"]) == 0
    assert "complete --command treadle" in capsys.readouterr().out
    monkeypatch.setenv("SHELL", "/bin/csh")
    assert main(["completion"]) == 1
    assert "bash|zsh|fish" in capsys.readouterr().err
