"""What the sandbox is told to show. tests/live/sandbox checks that bubblewrap then holds to it."""

import os
from pathlib import Path
from unittest.mock import AsyncMock

import pytest

from tests.support.commands import CommandUser, programs
from tests.support.driver import write
from treadle.changes.changeset import ChangeSet
from treadle.config import Config
from treadle.engine.sandbox import bubblewrap_offer, sandbox_finding
from treadle.errors import Refusal, TreadleError
from treadle.project.project import Project
from treadle.shell import guarded, sandbox
from treadle.shell.denials import denied
from treadle.shell.guarded import GuardedPaths
from treadle.shell.sandbox import require_sandbox
from treadle.shell.seatbelt import seatbelt
from treadle.shell.view import view_of
from treadle.workspace.secrets import is_secret

on_linux = pytest.mark.skipif(os.uname().sysname != "Linux", reason="bubblewrap is for Linux")


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    write(tmp_path / "user", dict.fromkeys([".ssh/id_rsa", ".cargo/bin/cargo", ".cargo/credentials.toml", "notes"], ""))
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("TREADLE_SANDBOX")
    return tmp_path / "user"


def view(project, purpose="command", **settings):
    return view_of(Config(**settings), project, GuardedPaths(project, is_secret).find(), purpose, True, "/tmp")


@pytest.mark.parametrize(("purpose", "own"), [("command", "write"), ("trial", "overlay"), ("reading", "read")])
def test_each_path_has_the_access_that_it_needs(project, home, user_home, purpose, own):
    files = {"a.py": own, ".env": "hide", "b/.git/config": "read", "node_modules/c/ca.pem": own, "open/a.key": own}
    write(project, dict.fromkeys(files, ""))
    seen = view(project, purpose, sandbox_paths=("open",))
    assert {name: seen.access(project / name) for name in files} == files
    assert seen.access(user_home / ".cargo/bin/cargo") == "overlay"
    for secret in (user_home / ".ssh/id_rsa", user_home / ".cargo/credentials.toml", home / "config.toml"):
        assert seen.access(secret) == "hide"


def test_secret_variables_are_left_out_and_their_look_alikes_stay(project, monkeypatch):
    secret = ["NPM_TOKEN", "MYSQL_PWD", "SSH_AUTH_SOCK", "AWS_ACCESS_KEY_ID", "db_password", "HTTPS_PROXY"]
    harmless = ["GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "GOPRIVATE", "PWD", "KEYBOARD", "PYTHONPATH"]
    for name in secret + harmless:
        monkeypatch.setenv(name, "x")
    monkeypatch.setenv("BROKER", "amqp://me:word@localhost")
    assert set(view(project).environment) & {*secret, *harmless, "BROKER"} == set(harmless)


def test_the_sandbox_notices_a_new_secret_and_refuses_too_many(project, monkeypatch):
    monkeypatch.setattr(guarded, "MAX_GUARDED", 1)
    write(project, {"a/b/c.py": ""})
    looking = GuardedPaths(project, is_secret)
    assert looking.find() == []
    write(project, {"a/b/.env": ""})
    assert looking.find() == [project / "a/b/.env"]
    write(project, {".env": ""})
    with pytest.raises(TreadleError, match="over 1 repositories and likely secrets"):
        looking.find()


@pytest.mark.parametrize(
    ("output", "need"),
    [
        ("fatal: unable to access: Could not resolve host: example.invalid", "the network"),
        ("npm error code EAI_AGAIN", "the network"),
        ("OSError: [Errno 30] Read-only file system: '/usr/lib/a'", "to write"),
        ("PermissionError: [Errno 13] Permission denied: '.env'", ".env"),
        ("cat: ~/notes: No such file or directory", "~/notes"),
        ("cat: ~/other: No such file or directory\nE  assert 1 == 2", ""),
        ("git: error: couldn't create cache file '/tmp/xcrun_db-a1' (errno=Operation not permitted)\n1 failed", ""),
        ("cat: .env: Operation not permitted", ".env"),
        ("E   KeyError: 'DATABASE_URL'", ".env"),
        ("E   KeyError: 'OTHER'\n    print(DATABASE_URL)", ""),
    ],
)
def test_what_a_failed_command_wanted(project, output, need):
    write(project, {".env": "DATABASE_URL=a\n"})
    found = denied(output, view(project), project)
    assert bool(found) == bool(need) and (not found or found.words.startswith(need))


def test_no_path_is_written_into_a_seatbelt_profile(tmp_path):
    project = tmp_path / 'odd") (allow default'
    write(project, {".env": ""})
    _, _, profile, *parameters = seatbelt(view(project), tmp_path / "temporary").wrapper
    names = {value: name for name, _, value in (each.partition("=") for each in parameters) if name[0] == "P"}
    assert "odd" not in profile and profile.count("(") == profile.count(")")
    opened = profile.index(f'(allow file-write* (subpath (param "{names[str(project)]}")))')
    assert opened < profile.index(f'(deny file-write* (subpath (param "{names[str(project / ".env")]}")))')


@on_linux
async def test_without_bubblewrap_nothing_runs_unconfined(project, tmp_path, monkeypatch):
    planted = programs(project / "bin", bwrap="touch planted")
    monkeypatch.setenv("PATH", f"{planted}:{programs(tmp_path / 'bin', 'bash', 'touch')}")
    with pytest.raises(TreadleError, match="Run `treadle setup`"):
        await require_sandbox(Config(), project)
    async with CommandUser(project, sandboxed=True) as user:
        assert (await user.run("touch made")).summary == "could not start"
        with pytest.raises(Refusal, match="No command can run in plan mode"):
            await user.run("ls", planning=True)
    checks = Project(Config(check_command="touch made"), project).checks
    assert "not installed" in await checks.unavailable() and await checks.trial(ChangeSet()) is None
    assert list(project.iterdir()) == [planted]


@on_linux
@pytest.mark.parametrize(
    ("script", "verdict", "finding", "offered"),
    [
        (None, "note", "not installed", True),
        ("echo 'bwrap: No permissions to create new namespace'; exit 1", "note", "user namespaces", False),
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "fail", "a secret can be read", False),
    ],
)
async def test_doctor_names_what_is_wrong(tmp_path, monkeypatch, script, verdict, finding, offered):
    folder = programs(tmp_path / "bin", "bash", "touch", "grep", **({"bwrap": script} if script else {}))
    monkeypatch.setenv("PATH", str(folder))
    found = await sandbox_finding(Config())
    assert found[0] == verdict and finding in found[1]
    if verdict == "fail":
        assert all(words in found[1] for words in ("renaming", "environment", "network", "socket", "outside", ".git"))
    assert bool(await bubblewrap_offer(Config())) == offered


async def test_the_home_folder_cannot_be_a_sandboxed_workspace(user_home):
    with pytest.raises(TreadleError, match="Start treadle in a project's folder"):
        await require_sandbox(Config(), user_home)


def test_a_macs_toolchains_are_shown_and_other_disks_are_not(project, user_home):
    shown = ["Library/Caches/pypoetry/virtualenvs/a", "Library/Caches/ms-playwright/a", "Library/Java/a"]
    write(user_home, dict.fromkeys([*shown, "Library/Caches/other/a"], ""))
    seen = view(project)
    assert not any(seen.hides(user_home / name) for name in shown) and seen.hides(user_home / "Library/Caches/other/a")
    assert all(seen.hides(disks / "c") for disks in (Path("/mnt"), Path("/Volumes")) if disks.is_dir())


@on_linux
async def test_doctor_prints_the_profile_for_the_copy_that_apparmor_stops(tmp_path, home, monkeypatch):
    old = 'case "$*" in *--overlay-src*) echo "bwrap: Unknown option --overlay-src"; exit 1;; esac'
    monkeypatch.setenv("PATH", str(programs(tmp_path / "bin", "bash", bwrap=old)))
    (home / "bubblewrap").mkdir()
    private = programs(home / "bubblewrap/bin", bwrap="echo 'bwrap: setting up uid map: Permission denied'; exit 1")
    write(tmp_path, {"restricted": "1\n"})
    monkeypatch.setattr(sandbox, "_APPARMOR", tmp_path / "restricted")
    # The stand-in for the system's copy runs nothing, so it could not pass the sandbox's own test.
    monkeypatch.setattr(sandbox.Sandbox, "_test", AsyncMock(return_value=[]))
    verdict, finding = await sandbox_finding(Config())
    assert verdict == "note" and "uid map" in finding and "installs a newer one" not in finding
    assert f'profile treadle-bwrap "{private}/bwrap" flags=(unconfined) {{\n  userns,\n}}' in finding


async def test_the_sandbox_can_be_switched_off(project, monkeypatch):
    monkeypatch.setenv("TREADLE_SANDBOX", "off")
    with pytest.raises(TreadleError, match="Unset TREADLE_SANDBOX"):
        await require_sandbox(Config(), project)
