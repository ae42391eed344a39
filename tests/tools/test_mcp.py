import asyncio
import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from tests.support import old_mcp_server
from tests.support.commands import has_ended, pid_in, scope, until
from tests.support.server import ModelServer
from treadle.cli import main
from treadle.config import Config, McpServer, load_config
from treadle.events import Decision
from treadle.tools.mcp.servers import McpTools

SCRIPT = str(Path(__file__).parents[1] / "support" / "mcp_server.py")


def stockroom(**settings):
    return McpServer(sys.executable, (SCRIPT,), **settings)


def shell(script, **settings):
    return McpServer("sh", ("-c", script), **settings)


@asynccontextmanager
async def started(**servers):
    notices = []
    mcp = McpTools(Config(mcp=servers), notices.append)
    try:
        yield mcp, notices
    finally:
        await asyncio.create_task(mcp.close())


async def call(mcp, project, tool, **arguments):
    [found] = [each for each in await mcp.tools() if each.spec.name.endswith(f"__{tool}")]
    pending = await found.prepare(arguments, scope(project))
    return await asyncio.create_task(pending.apply(Decision(True)))


async def test_chosen_tools_are_offered_with_their_cost_and_calls_wait_for_approval(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    server = stockroom(tools=("Add", "fail", "variable", "typo"), env={"SHELF": "7"})
    async with started(**{"my stock": server, "gone": shell("exit 1")}) as (mcp, notices):
        first, second = await asyncio.gather(mcp.tools(), mcp.tools())
        assert first == second
        assert [tool.spec.name for tool in first] == ["my_stock__add", "my_stock__fail", "my_stock__variable"]
        assert "no tool typo" in notices[0] and "gone did not start" in notices[1]
        assert notices[2].startswith("MCP my stock: 3 of 7 tools, about ") and len(notices) == 3
        proposal = (await first[0].prepare({"a": 1, "b": "\u202e"}, scope(project))).proposal
        assert proposal.title == "Call add on MCP server my stock" and '"b": "⟨U+202E⟩"' in proposal.detail
        assert (await call(mcp, project, "add", a=2, b=3)).text == "The sum is 5."
        failure = await call(mcp, project, "fail")
        assert failure.status == "failed" and "The shelf is empty." in failure.text
        assert (await call(mcp, project, "variable", name="SHELF")).text == "7"
        assert (await call(mcp, project, "variable", name="OPENAI_API_KEY")).text == "unset"


async def test_a_server_that_stalls_floods_or_dies_fails_one_call_only(project):
    async with started(stock=stockroom()) as (mcp, _):
        offered = await mcp.tools()
        mcp.connections[0].server = stockroom(timeout=0.2)
        assert "no answer in 0.2 s" in (await call(mcp, project, "stall")).text
        mcp.connections[0].server = stockroom()
        long = await call(mcp, project, "flood", size=10**6)
        assert len(long.text) <= 4000 and long.text.startswith("first") and long.text.endswith("last")
        assert "it exited" in (await call(mcp, project, "die")).text
        assert (await call(mcp, project, "add", a=1, b=1)).text == "The sum is 2."
        assert await mcp.tools() == offered


async def test_servers_that_do_not_start_are_reported_and_ended(project, capfd):
    noted = f"echo $$ > {project}/"
    cases = {
        "missing": (McpServer("no-such-program --flag"), "the rest goes in args"),
        "empty": (McpServer(), "either a command or a url"),
        "address": (McpServer(url="stockroom"), "http"),
        "crash": (shell("echo 'No module named stock' >&2"), "No module named stock"),
        "silent": (shell(f"{noted}silent; trap '' TERM; sleep 600", timeout=0.5), "no answer in 0.5 s"),
        "chatter": (shell(f"{noted}chatter; yes >&2 & yes", timeout=0.5), "no answer in 0.5 s"),
        "endless": (shell(f"{noted}endless; cat /dev/zero"), "over 16 MB"),
    }
    async with started(**{name: server for name, (server, _) in cases.items()}) as (mcp, notices):
        assert await mcp.tools() == []
        for (name, (_, wording)), notice in zip(cases.items(), notices, strict=True):
            assert f"{name} did not start" in notice and wording in notice
        children = [await pid_in(project / name) for name in ("silent", "chatter", "endless")]
        await until(lambda: all(map(has_ended, children)))
    assert capfd.readouterr().err == ""


async def test_closing_during_the_start_ends_the_server_and_frees_those_who_wait(project):
    async with started(slow=shell(f"echo $$ > {project}/pid; sleep 600")) as (mcp, _):
        impatient, patient = asyncio.create_task(mcp.tools()), asyncio.create_task(mcp.tools())
        child = await pid_in(project / "pid")
        impatient.cancel()
        await asyncio.wait([impatient])
        assert not patient.done()
    assert await patient == []
    await until(lambda: has_ended(child))


async def test_without_the_extra_the_user_is_told_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "treadle.tools.mcp.connection", None)
    async with started(stock=stockroom()) as (mcp, notices):
        assert await mcp.tools() == [] and "pip install '.[mcp]'" in notices[0]


def test_the_command_lists_every_tool_and_ticks_the_chosen(home, capsys):
    assert main(["mcp"]) == 0 and "No MCP servers" in capsys.readouterr().out
    settings = {"command": sys.executable, "args": [SCRIPT], "tools": ["add"]}
    (home / "config.toml").write_text(
        "[mcp.stock]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items())
    )
    assert main(["mcp"]) == 0
    total, add, fail, *_ = capsys.readouterr().out.splitlines()
    assert add.startswith("  [x] add") and add.endswith("Add two numbers.") and fail.startswith("  [ ] fail")
    assert total == f"stock: 1 of 7 tools, about {add.split()[2]} tokens"


async def test_a_server_that_quits_unless_it_is_initialized_first_is_started_again(project):
    async with started(old=McpServer(sys.executable, ("-IS", old_mcp_server.__file__))) as (mcp, notices):
        [tool] = await mcp.tools()
        assert tool.spec.parameters["properties"] == {"v": {}} and len(notices) == 1
        assert (await call(mcp, project, "echo", v=1)).text == '{"v": 1}'


async def test_a_forgotten_session_is_opened_again_and_the_call_runs_once(project):
    with ModelServer(handler=old_mcp_server.SessionHandler) as server:
        server.session, server.methods = "first", []
        async with started(old=McpServer(url=server.url)) as (mcp, _):
            await mcp.tools()
            server.session = "second"
            assert (await call(mcp, project, "echo", v=1)).text == '{"v": 1}'
    assert (server.methods.count("initialize"), server.methods.count("tools/call")) == (2, 1)


async def test_a_program_in_an_unknown_home_folder_is_reported():
    async with started(lost=McpServer("~nosuchuser/server")) as (mcp, notices):
        assert await mcp.tools() == [] and "Cannot find the home folder" in notices[0]


async def test_a_server_starts_in_its_cwd_unless_it_is_off_or_lacks_a_variable(project, home):
    (home / "config.toml").write_text(f"""
        [mcp]
        here = {{ command = "touch", args = ["here"], cwd = "{project}" }}
        off = {{ command = "touch", args = ["{project}/off"], enabled = false }}
        keyless = {{ command = "touch", args = ["{project}/keyless"], env = {{ KEY = "${{NO_SUCH_KEY}}" }} }}
        lost = {{ command = "true", cwd = "{project}/gone" }}
    """)
    async with started(**load_config().mcp) as (mcp, notices):
        await mcp.tools()
    assert [file.name for file in project.iterdir()] == ["here"]
    assert "keyless did not start: it needs NO_SUCH_KEY to be set" in notices[1]
    assert "gone, is not a folder" in notices[2]
