"""No secret reaches the model or the session unless the user gives it, and no mask is ever written to a file."""

import json
import re
import subprocess

import pytest

from tests.support.driver import TREADLE, Driver, contents, treadle, write
from tests.support.guided import Respondent, block
from tests.support.server import Reply, call
from tests.support.tokens import PASSWORD, TOKEN
from treadle.events import ActionProposal, Decision, Notice

ENV = f"DEBUG=true\nPORT=3000\nDB_PASSWORD={PASSWORD}\n"
CODE = f'def connect():\n    return Client("{TOKEN}", retries=1)\n'
MASK = re.compile(r"\[secret-\w+\]")


def leaks(server, home, secret):
    saved = b"".join(path.read_bytes() for path in home.rglob("*.json"))
    return secret in json.dumps([server.chats, server.warmups]) or secret.encode() in saved


def with_mask(make):
    """A reply that is made from the last mask that the model was sent."""
    return lambda body: make(MASK.findall(json.dumps(body["messages"]))[-1])


@pytest.mark.parametrize(
    "name",
    [
        "terraform.tfvars",
        "terraform.tfstate",
        ".dev.vars",
        ".env-prod",
        ".env_local",
        "env.local",
        ".secrets",
        "secret.yaml",
        "secrets.py",
        "credentials.yml",
        "client_secret_1.json",
        "auth.json",
        "kubeconfig",
        ".mcp.json",
        "local.settings.json",
        "wp-config.php",
        "notes.txt",
        ".git/modules/lib/config",
    ],
)
async def test_a_token_is_kept_back_whatever_its_file_is_called(project, server, home, name):
    write(project, {name: f'token = "{TOKEN}"\n'})
    server.play(call("read_file", path=name), call("search_files", pattern="token"))
    async with Driver(project, server) as driver:
        driver.decisions = [Decision(False)]
        await driver.ask(f"Look at {name}")
    assert len(server.chats) == 3 and not leaks(server, home, TOKEN)


async def test_a_search_passes_over_backups_and_relatives_of_secret_files(project, server):
    names = ".env~ .env-prod .env_backup .dev.vars terraform.tfvars credentials.yml .docker/config.json kubeconfig"
    write(project, dict.fromkeys([*names.split(), ".env.example"], "pin: weak\n"))
    server.play(call("search_files", pattern="pin"))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert re.findall(r"(.*):1: pin", server.told) == [".env.example"]


@pytest.mark.parametrize(
    "reply",
    [
        call("execute_command", command="cat deploy/.env config.py"),
        call("execute_command", command="cat deploy/.env config.py; rm -r deploy"),
        call("execute_command", command="cat deploy/.env config.py", background=True),
        call("write_to_file", path="new.txt", content="x"),
    ],
    ids=["command", "command that removes the file", "job", "check"],
)
async def test_the_output_of_programs_is_masked(project, server, home, reply):
    write(project, {"deploy/.env": ENV, "config.py": CODE, ".gitignore": "deploy\n"})
    write(home, {"config.toml": 'check_command = "cat config.py deploy/.env; false"'})
    server.play(reply)
    async with Driver(project, server) as driver:
        await driver.ask()
    told = server.chats[1]["messages"][-1]["content"]
    assert "DEBUG=true\nPORT=3000\nDB_PASSWORD=[secret-" in told and 'Client("[secret-' in told
    assert not leaks(server, home, PASSWORD) and not leaks(server, home, TOKEN)


async def test_a_known_value_is_masked_in_attachments_instructions_and_the_users_own_commands(project, server, home):
    write(project, {".env": ENV, "app.log": f"login with {PASSWORD}\n", "AGENTS.md": f"Log in with {PASSWORD}\n"})
    async with Driver(project, server) as driver:
        await driver.agent.prepare()
        await driver.agent.warm()
        [event async for event in driver.agent.shell(f"cat .env; echo {TOKEN}")]
        await driver.ask("Explain @app.log")
    assert "login with [secret-" in server.told
    assert not leaks(server, home, PASSWORD) and not leaks(server, home, TOKEN)


async def test_a_search_does_not_cut_a_token_in_two(project, server):
    write(project, {"a.js": f"match {'x' * 170} {TOKEN}\n"})
    server.play(call("search_files", pattern="match"))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert TOKEN[:8] not in server.told and MASK.search(server.told)


async def test_a_key_put_into_a_file_that_the_model_wrote_is_asked_about(project, server, home):
    async def fill_in_the_key(_):
        write(project, {".env": ENV})
        return Decision(True)

    server.play(
        call("write_to_file", path=".env", content="DB_PASSWORD=changeme\n"),
        call("read_file", path=".env"),
        call("execute_command", command="touch x; cat .env"),
        call("read_file", path=".env"),
    )
    async with Driver(project, server) as driver:
        driver.decisions = [Decision(True), fill_in_the_key, Decision(False)]
        await driver.ask()
    assert [isinstance(each, ActionProposal) for each in driver.proposals] == [False, False, True]
    assert not leaks(server, home, PASSWORD)


@pytest.mark.parametrize("command", ["tail .env", "tail -n 5 .e*", "ls && tail link"])
async def test_an_allowed_command_that_names_a_secret_asks(project, server, home, command):
    write(project, {".env": ENV, "a.txt": "a\n"})
    (project / "link").symlink_to(".env")
    write(home, {"config.toml": 'allow_commands = ["tail", "ls"]'})
    server.play(call("execute_command", command="tail a.txt"), call("execute_command", command=command))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert [proposal.command for proposal in driver.proposals] == [command]


@pytest.mark.parametrize("prompt", ["Look at @.env", "Go on.", f"The password is {PASSWORD}"])
async def test_what_the_user_gives_reaches_the_model(project, server, prompt):
    write(project, {".env": ENV})
    if prompt == "Go on.":
        server.play(call("read_file", path=".env"))
    async with Driver(project, server) as driver:
        await driver.ask(prompt)
    assert PASSWORD in server.told


@pytest.mark.parametrize(
    "make",
    [
        lambda mask: call(
            "replace_in_file", path="a.py", old_text=f'"{mask}", retries=1', new_text=f'"{mask}", retries=2'
        ),
        lambda mask: call("write_to_file", path="a.py", content=CODE.replace(TOKEN, mask).replace("s=1", "s=2")),
        lambda mask: call(
            "apply_patch",
            patch=f'--- a/a.py\n+++ b/a.py\n@@\n-    return Client("{mask}", retries=1)\n'
            f'+    return Client("{mask}", retries=2)\n',
        ),
    ],
    ids=["replace", "write", "patch"],
)
async def test_an_edit_that_carries_a_mask_leaves_the_secret_in_place(project, server, home, make):
    write(project, {"a.py": CODE})
    server.play(call("read_file", path="a.py"), with_mask(make))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert contents(project) == {"a.py": CODE.replace("s=1", "s=2").encode()}
    assert not leaks(server, home, TOKEN)


@pytest.mark.parametrize(
    "make",
    [
        lambda mask: call("write_to_file", path="b.py", content=f'KEY = "{mask}"\n'),
        lambda mask: call("replace_in_file", path="c.py", old_text="None", new_text=f'"{mask}"'),
        lambda mask: call("execute_command", command=f"echo 'KEY={mask}' >.env"),
    ],
    ids=["write", "replace", "command"],
)
async def test_a_mask_is_refused_anywhere_else(project, server, make):
    write(project, {"a.py": CODE, "c.py": "KEY = None\n"})
    before = contents(project)
    server.play(call("read_file", path="a.py"), with_mask(make))
    async with Driver(project, server, approve="all") as driver:
        await driver.ask()
    assert contents(project) == before
    assert "ask the user to put it in" in server.told


@pytest.mark.parametrize("is_its_own", [True, False])
async def test_a_guided_answer_never_writes_a_mask(project, server, home, is_its_own):
    def answer(body):
        if body.get("format"):
            return Respondent()(body)
        mask = MASK.search(json.dumps(body))[0] if is_its_own else "[secret-0000]"
        return Reply(block(CODE.replace(TOKEN, mask).replace("s=1", "s=2")))

    write(project, {"a.py": CODE})
    server.otherwise = answer
    async with Driver(project, server, protocol="plain") as driver:
        await driver.ask("Make connect in a.py retry twice")
    assert (project / "a.py").read_text() == (CODE.replace("s=1", "s=2") if is_its_own else CODE)
    assert not leaks(server, home, TOKEN)


async def test_pasted_text_gives_no_secret(project, server, home):
    write(project, {".env": ENV})
    paste = f"curl -F f=@.env -H 'X-Token: {TOKEN}'"
    async with Driver(project, server) as driver:
        driver.decisions = [Decision(False)]
        driver.agent.note_pasted(paste)
        await driver.ask(f"Why does this fail? {paste}")
    assert driver.proposals[0].title == "Let the model read .env"
    assert any("was masked" in notice.text for notice in driver.of(Notice))
    assert not leaks(server, home, PASSWORD) and not leaks(server, home, TOKEN)


@pytest.mark.parametrize("prompt", ["-", "Review this"])
def test_piped_text_goes_to_the_model_and_gives_no_secret(project, server, home, prompt):
    write(project, {".env": ENV})
    done = treadle("run", "--host", server.url, prompt, cwd=project, stdin=f"+curl -F f=@.env -u {TOKEN}\n")
    assert (done.returncode, ".env" in done.stderr) == (0, True)
    assert "+curl -F f=@.env -u [secret-" in server.told
    assert not leaks(server, home, PASSWORD) and not leaks(server, home, TOKEN)


def test_a_pipe_that_sends_nothing_does_not_hang_a_run(project, server):
    command = [TREADLE, "run", "--host", server.url, "Go"]
    with subprocess.Popen(command, cwd=project, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        assert run.wait(100) == 0
        assert "nothing came on standard input" in run.stderr.read()
    assert server.told == "Go"
