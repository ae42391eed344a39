import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from treadle.cli import main


def test_windows_is_told_to_use_wsl_in_one_line(monkeypatch, capsys):
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        assert main([]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "WSL" in line


def test_only_an_intel_mac_is_held_to_a_cryptography_that_has_a_wheel_for_it():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    [cap] = [Requirement(line) for line in project["optional-dependencies"]["mcp"] if "cryptography" in line]
    assert "48.0.1" in cap.specifier and "49.0.0" not in cap.specifier
    assert cap.marker.evaluate({"sys_platform": "darwin", "platform_machine": "x86_64"})
    assert not cap.marker.evaluate({"sys_platform": "darwin", "platform_machine": "arm64"})
