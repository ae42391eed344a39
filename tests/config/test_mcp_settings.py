import pytest

from treadle.config import McpServer, load_config
from treadle.errors import TreadleError

LOCAL = McpServer("npx", ("-y", "/users/ada/stock.js", "3000"), {"TOKEN": "t0k", "PORT": "3000"})
REMOTE = McpServer(url="https://wiki.example/mcp", headers={"Authorization": "Bearer t0k"})


@pytest.fixture
def servers(home, project, monkeypatch):
    monkeypatch.setenv("TOKEN", "t0k")
    monkeypatch.setenv("HOME", "/users/ada")

    def servers(text):
        (home / "config.toml").write_text(text.replace("HERE", str(project)))
        return load_config().for_project(project).mcp

    return servers


@pytest.mark.parametrize("table", ["mcp", "mcpServers", "mcp_servers", 'project."HERE".mcp_servers'])
@pytest.mark.parametrize(
    ("text", "server"),
    [
        (
            'type = "stdio"\nCommand = "npx"\nargs = ["-y", "~/stock.js", 3000]\n'
            'env = { TOKEN = "${TOKEN}", PORT = 3000 }',
            LOCAL,
        ),
        (
            'command = ["npx", "-y", "${HOME}/stock.js", "3000"]\n'
            'environment = { TOKEN = "${env:TOKEN}", PORT = "${NO_PORT:-3000}" }\nautoApprove = []',
            LOCAL,
        ),
        ('command = "npx"\nargs = "-y ~/stock.js 3000"\nenv = { PORT = "3000" }\nenv_vars = ["TOKEN"]', LOCAL),
        ('type = "http"\nurl = "https://wiki.example/mcp"\nheaders = { Authorization = "Bearer ${TOKEN}" }', REMOTE),
        ('serverUrl = "https://wiki.example/mcp"\nbearer_token_env_var = "TOKEN"', REMOTE),
        ('command = "sh"\nargs = ["$${A} $B"]\ndisabled = false', McpServer("sh", ("${A} $B",))),
    ],
)
def test_a_server_pasted_from_elsewhere_is_understood(servers, table, text, server):
    assert servers(f"[{table}.stock]\n{text}") == {"stock": server}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('comand = "x"', "unknown key 'comand'. The keys are: command, args, env, cwd, url"),
        ('type = "sse"', "type cannot be 'sse'"),
        ('env = ["KEY=hunter2"]', "env takes a table"),
        ("timeout = 0", "timeout takes a number above 0"),
    ],
)
def test_a_refusal_names_the_file_the_server_and_the_fix(servers, text, cause):
    with pytest.raises(TreadleError, match=f"config.toml, MCP server stock: {cause}") as raised:
        servers(f"[mcp.stock]\n{text}")
    assert "hunter2" not in str(raised.value)


def test_a_project_can_switch_a_server_off(servers):
    assert servers('[mcp.stock]\ncommand = "x"\n[project."HERE".mcp.stock]\ndisabled = true') == {}
