"""What the profile for macOS says. Only a Mac can show that it holds, and the sandbox's own test does that there."""

import re

import pytest

from tests.shell.test_view import view
from tests.support.driver import write
from treadle.shell.seatbelt import seatbelt


@pytest.fixture
def profile(project, tmp_path):
    def profile(purpose="command", **settings):
        """The profile, with each parameter's value in its place."""
        _, _, text, *rest = seatbelt(view(project, purpose, **settings), tmp_path / "temporary").wrapper
        values = dict(each.split("=", 1) for each in rest if "=" in each)
        return re.sub(r'\(param "(\w+)"\)', lambda found: values[found[1]], text)

    return profile


def test_no_folder_around_a_guarded_path_can_be_renamed(project, profile, tmp_path):
    write(project, {"a/b/.env": "", "lib/.git/HEAD": "", "free/file": ""})
    staying = re.findall(r"\(deny file-write-unlink \(literal (.*)\)\)", profile())
    expected = [project, project / "a", project / "a/b", project / "lib", tmp_path / "temporary"]
    assert sorted(staying) == sorted(map(str, expected))


def test_other_processes_and_writes_through_fcntl_are_closed(profile):
    [sysctls] = [line for line in profile().splitlines() if "sysctl-read" in line]
    names = re.findall(r'"(.*?)"', sysctls)
    assert "hw." in names and not any("kern.proc".startswith(name) or "kern.proc" in name for name in names)
    assert "(deny system-fcntl (fcntl-command 80 110))" in profile()


def test_terminals_and_sockets_made_inside_work(profile, tmp_path):
    assert "com.apple.sandbox.pty" in profile() and "kern.grade_cputype" in profile()
    assert re.findall(r"remote unix-socket \(subpath (.*?)\)", profile()) == [str(tmp_path / "temporary")]


def test_a_command_that_only_reads_has_not_even_the_loopback(profile):
    assert "allow network" not in profile("reading", sandbox_network=True)


def test_the_keychain_stays_closed_with_the_network_open(profile):
    assert "ocspd" in profile(sandbox_network=True) and "SecurityServer" not in profile(sandbox_network=True)
