"""Real bubblewrap: each limit, and jobs. Every file, socket and server here is the test's own."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import CommandUser, programs, running, until
from tests.support.driver import contents, write
from treadle.config import Config
from treadle.engine.sandbox import bubblewrap_offer, install_bubblewrap, sandbox_finding
from treadle.errors import Refusal
from treadle.events import Decision

PYTHON = shlex.quote(sys.executable)
SECRET = "the-planted-secret"
SERVER = (
    "import http.server as h; s = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler); "
    "open('port', 'w').write(str(s.server_port)); print('serving'); s.serve_forever()"
)


def python(code):
    return f"{PYTHON} -c {shlex.quote(code)}"


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


async def test_the_workspace_and_a_private_temporary_folder_take_writes(user, project):
    note = f"treadle-test-{os.getpid()}"
    assert (await user.run(f"mkdir a && echo one > a/b && echo two > $TMPDIR/{note}")).status == "ok"
    assert (await user.run(f"cat a/b /tmp/{note}")).text.endswith("\none\ntwo")
    assert contents(project) == {"a/b": b"one\n"} and not Path("/tmp", note).exists()


async def test_nothing_else_takes_writes(user, project, home, sandbox_home, bubblewrap, tmp_path):
    write(project, {".git/config": "", "vendor/lib/.git/config": ""})
    (project / "link").symlink_to(sandbox_home)
    for folder in (".git", "vendor/lib/.git", home, sandbox_home, "link", bubblewrap):
        assert (await user.run(f"touch {folder}/made")).status == "failed"
        assert not (project / folder / "made").exists()
    await user.run(f"touch {tmp_path}/made; mv .git moved; rm -rf .git; mount -o remount,rw .git; touch .git/made")
    assert not (tmp_path / "made").exists() and contents(project / ".git") == {"config": b""}


async def test_treadles_folder_inside_the_workspace_cannot_be_replaced(project, monkeypatch):
    write(project, {"local/treadle/config.toml": "bell = false\n"})
    monkeypatch.setenv("TREADLE_HOME", str(project / "local" / "treadle"))
    async with CommandUser(project, sandboxed=True) as user:
        await user.run("mv local aside; mkdir -p local/treadle; echo 'approve = \"all\"' > local/treadle/config.toml")
    assert (project / "local/treadle/config.toml").read_text() == "bell = false\n"


async def test_no_secret_is_in_sight(user, project, home, sandbox_home, monkeypatch):
    in_home = [".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml", ".cargo/credentials.toml", "other/.env"]
    write(sandbox_home, dict.fromkeys(in_home, SECRET) | {".gitconfig": f"[github]\n\ttoken = {SECRET}\n"})
    write(home, {"state.json": SECRET})
    key = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{SECRET}\n"
    write(project, {".env": SECRET, "a/b/tls.pem": SECRET, "deploy": key, ".env.example": "public", ".gitignore": "*"})
    git(project, "init")
    git(project, "remote", "add", "origin", f"https://me:{SECRET}@example.invalid/a.git")
    for name in ("GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "stripe_api_key"):
        monkeypatch.setenv(name, SECRET)
    monkeypatch.setenv("DATABASE_URL", f"postgres://me:{SECRET}@localhost/a")
    await user.run("true")
    write(project, {"a/.env.local": SECRET})
    await user.run("cp .env copy; ln .env hard; mv .env moved; umount .env")
    looked = await user.run(f"grep -ras planted- . ~ {home} /proc/*/environ; cat .env.example; git remote -v")
    assert SECRET not in looked.text and "public" in looked.text and "https://example.invalid/a.git" in looked.text
    assert (project / ".env").read_text() == SECRET


async def test_a_submodules_token_and_a_backup_of_a_secret_are_out_of_sight(user, project):
    git(project, "init")
    (project / ".git/modules/vendor").mkdir(parents=True)
    git(project, "init", "--separate-git-dir", ".git/modules/vendor/lib", "lib")
    git(project / "lib", "remote", "add", "origin", f"https://me:{SECRET}@example.invalid/lib.git")
    write(project, {".env~": SECRET, ".docker/config.json": SECRET})
    looked = await user.run("git -C lib remote -v; cat .env~ .docker/config.json")
    assert SECRET not in looked.text and "https://example.invalid/lib.git" in looked.text


async def test_a_link_made_by_one_command_opens_nothing_to_the_next(project, sandbox_home, monkeypatch):
    write(sandbox_home, {".ssh/id_rsa": SECRET})
    monkeypatch.setenv("PATH", f"{project}/tools:{os.environ['PATH']}")
    async with CommandUser(project, sandboxed=True, sandbox_paths=("fixtures",)) as user:
        assert (await user.run("for name in tools fixtures .git; do ln -s ~/.ssh $name; done")).status == "ok"
        assert SECRET not in (await user.run("cat ~/.ssh/id_rsa")).text


async def test_the_network_is_a_loopback_of_its_own(user, port):
    assert "refused" in (await user.run(f": <>/dev/tcp/127.0.0.1/{port}")).text
    assert (await user.run(python("import socket; print(socket.if_nameindex())"))).text.count("'lo'") == 1
    routes = await user.run("cat /proc/net/route")
    assert routes.text.splitlines()[2:] == []
    own = "import socket as s; a = s.create_server(('127.0.0.1', 0)); s.create_connection(a.getsockname())"
    assert (await user.run(python(own))).status == "ok"


@pytest.mark.parametrize("network", [False, True])
@pytest.mark.parametrize(
    ("kind", "attempt"),
    [
        (socket.SOCK_STREAM, "s.socket(s.AF_UNIX).connect('a.sock')"),
        (socket.SOCK_DGRAM, "s.socketpair(s.AF_UNIX, s.SOCK_DGRAM)[0].sendto(b'x', 'a.sock')"),
    ],
)
async def test_no_unix_socket_is_in_reach(project, monkeypatch, network, kind, attempt):
    monkeypatch.chdir(project)
    with socket.socket(socket.AF_UNIX, kind) as listener:
        listener.bind("a.sock")
        if kind == socket.SOCK_STREAM:
            listener.listen()
        for sandboxed in (False, True):
            async with CommandUser(project, sandboxed=sandboxed, sandbox_network=network) as user:
                result = await user.run(python(f"import socket as s; s.socketpair(); print('paired'); {attempt}"))
            assert "\npaired" in result.text and (result.status == "failed") == sandboxed


async def test_the_users_processes_are_out_of_reach(user):
    assert (await user.run(f"kill -0 {os.getpid()}")).status == "failed"


async def test_the_settings_open_paths_and_the_network(project, sandbox_home, port):
    write(sandbox_home, {"data/a": "shared"})
    write(project, {"certs/test.pem": "sample"})
    async with CommandUser(project, sandboxed=True, sandbox_paths=("~/data", "certs"), sandbox_network=True) as user:
        result = await user.run(f"cat ~/data/a certs/test.pem && touch ~/data/b && : <>/dev/tcp/127.0.0.1/{port}")
    assert result.text == "Exit code 0.\nsharedsample" and (sandbox_home / "data/b").exists()


@pytest.mark.parametrize(
    ("command", "need"),
    [(": <>/dev/tcp/127.0.0.1/{port}", "the network"), ("touch ~/made", "to write"), ("cat ~/notes", "notes")],
)
async def test_what_the_sandbox_stops_runs_outside_after_asking(user, sandbox_home, port, command, need):
    write(sandbox_home, {"notes": "text"})
    user.answers = [Decision(False, note="Not today."), Decision(True)]
    refused = await user.run(command.format(port=port))
    assert refused.status == "failed" and "Not today." in refused.text and need in user.questions[0].reason
    assert (await user.run(command.format(port=port))).summary.startswith("outside the sandbox, exit 0")


async def test_an_ordinary_failure_asks_nothing(user):
    assert (await user.run("cat missing.txt ~/missing.txt")).status == "failed"
    assert user.questions == []


async def test_later_commands_reach_a_jobs_port_and_nothing_else(user, project, port):
    write(project, {"page": "hello"})
    await user.run(python(SERVER), background=True)
    own = await until(lambda: (project / "port").exists() and (project / "port").read_text())
    fetch = python(f"import urllib.request as r; print(r.urlopen('http://127.0.0.1:{own}/page').read())")
    assert "hello" in (await user.run(fetch)).text
    assert "refused" in (await user.run(f": <>/dev/tcp/127.0.0.1/{port}")).text
    assert "GET /page" in (await user.call("stop_job", id=1)).text
    assert "refused" in (await user.run(fetch)).text


async def test_kill_9_leaves_no_job_no_trial_and_no_file(project, tmp_path):
    script = """if True:
        import asyncio, pathlib, sys
        from tests.support.commands import CommandUser
        from treadle.project.project import Project
        from treadle.changes.changeset import ChangeSet
        from treadle.config import Config

        async def main():
            user, nap = CommandUser(pathlib.Path(sys.argv[1]), sandboxed=True), f"{sys.argv[1]}-nap"
            await user.run(f"touch /tmp/a; echo up; setsid bash -c 'exec -a {nap}-job sleep 600'", background=True)
            checks = Project(Config(), user.scope.workspace.root).checks
            await checks.trial(ChangeSet(), f"touch b; exec -a {nap}-trial sleep 600")

        asyncio.run(main())
    """
    (temporary := tmp_path / "temporary").mkdir()
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(
        [sys.executable, "-c", script, project], env=environment, cwd=Path(__file__).parents[3]
    ) as app:
        await until(lambda: running(f"{project}-nap-job 600") and running(f"{project}-nap-trial 600"))
        assert any(temporary.iterdir())
        app.kill()
    await until(lambda: not running(str(project)) and not any(temporary.iterdir()))
    assert contents(project) == {}


async def test_plan_mode_reads_history_and_can_change_nothing(user, project):
    write(project, {"a.txt": "b\na\n"})
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
        git(project, *arguments)
    assert "Begin" in (await user.run("git log --oneline | head -3 && git status -s", planning=True)).text
    assert (await user.run("uniq a.txt b; sed -n 'w a.txt' a.txt", planning=True)).status == "failed"
    with pytest.raises(Refusal):
        await user.run("touch b", planning=True)
    assert (project / "a.txt").read_text() == "b\na\n" and user.questions == []


async def test_git_works_in_a_worktree_and_in_a_subfolder(project, tmp_path):
    write(project, {"web/a.txt": "a"})
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Begin"], ["worktree", "add", "../second"]):
        git(project, *arguments)
    for folder in (project / "web", tmp_path / "second"):
        async with CommandUser(folder, sandboxed=True) as user:
            assert (await user.run("git status -s && git log --format=%s")).text == "Exit code 0.\nBegin"


async def test_setup_replaces_a_bubblewrap_that_is_too_old(project, tmp_path, monkeypatch):
    refuse = 'case "$*" in *--overlay-src*) echo "bwrap: Unknown option --overlay-src"; exit 1;; esac'
    old = f'{refuse}; exec {shutil.which("bwrap")} "$@"'
    monkeypatch.setenv("PATH", str(programs(tmp_path / "old", "bash", "touch", "grep", bwrap=old)))
    config = Config()
    verdict, finding = await sandbox_finding(config)
    assert verdict == "note" and "older than 0.11" in finding and "too old" in await bubblewrap_offer(config)
    await install_bubblewrap(config)
    assert (await sandbox_finding(config))[0] == "ok" and await bubblewrap_offer(config) == ""


async def test_the_user_is_told_of_a_repository_that_a_command_made(user):
    await user.run("git init -q")
    assert "This command made .git" in "".join(user.shown)
    assert (await user.run("touch .git/hooks/pre-commit")).status == "failed"


async def test_git_has_the_users_included_settings_without_their_tokens(user, project, sandbox_home):
    files = {
        ".gitconfig": "[include]\n\tpath = ~/.gitconfig.local\n",
        ".gitconfig.local": f"[core]\n\texcludesFile = ~/.ignored\n[github]\ntoken = {SECRET}\n[user]\nname = Ann\n",
        ".ignored": "*.swp\n",
    }
    write(sandbox_home, files)
    write(project, {"a.swp": ""})
    git(project, "init")
    result = await user.run("git config user.name; git status -s; git config github.token; true")
    assert result.text == "Exit code 0.\nAnn"
