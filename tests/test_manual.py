"""The manual against the program: its examples run, its references are whole, and its links lead somewhere.

Every code block of a user's page must be known here. `tests/test_scripting.py` has more on the Python programs.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.support.commands import serving
from tests.support.driver import TREADLE, Driver, treadle, write
from tests.support.screen import running
from tests.support.server import call, model
from treadle import __version__
from treadle.cli import COMMANDS, parser_for
from treadle.commands import BY_NAME
from treadle.config import load_config
from treadle.config.settings import PROJECT_SETTINGS, Settings
from treadle.engine.suggestions import _registry_models
from treadle.events import CommandProposal, Decision
from treadle.ui.app import key_groups

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
USER_PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
ALL_PAGES = [*USER_PAGES, ROOT / "CHANGELOG.md", *sorted(DOCS.glob("contributing/*.md"))]
MARKDOWN = MarkdownIt().enable("table")
TAX = "def vat(price):\n    return price * 0.1\n"

# Each shell block, by how it starts.
RUN_BELOW = (
    "mkdir hello-treadle",
    "treadle run --approve edits",
    "treadle doctor\n",
    'eval "$(treadle completion',
    "mkdir ~/agent-bin",
    "treadle remote add",
    "curl -H",
    "rm -rf ~/.config/treadle",
)
NEEDS_A_DOWNLOAD_OR_ANOTHER_MACHINE = ("make run", "treadle setup --yes", "ssh -N")


def tokens(page):
    return MARKDOWN.parse(page.read_text(encoding="utf-8"))


def blocks(language, pages=USER_PAGES):
    found = []
    for page in pages:
        found += [token.content for token in tokens(page) if token.type == "fence" and token.info == language]
    return found


def block(start, language="sh"):
    (found,) = [text for text in blocks(language) if text.startswith(start)]
    return found


def rows(page, *headings):
    """The rows of the tables whose first column has one of those headings."""
    found = []
    for table in re.findall(r"(?:^\|.*\n)+", (ROOT / page).read_text(encoding="utf-8"), re.MULTILINE):
        head, _, *body = [re.split(r"(?<!\\)\|", line)[1:-1] for line in table.splitlines()]
        if head[0].strip() in headings:
            found += body
    assert found
    return found


def spans(cell):
    return re.findall(r"`([^`]+)`", cell)


def shell(script, folder, **variables):
    """Run a block as a user would, and give what it printed. Every line must succeed."""
    path = f"{Path(TREADLE).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONDONTWRITEBYTECODE": "1"} | variables
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=environment, input="", capture_output=True, text=True, timeout=100
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def user_folder():
    folder = Path.home()
    write(folder, {".gitconfig": "[user]\nname = A\nemail = a@example.com\n"})
    return folder


def anchors(page):
    found = set()
    parsed = tokens(page)
    for opening, text in pairwise(parsed):
        if opening.type == "heading_open":
            found.add(re.sub(r"[^\w\- ]", "", text.content.lower()).replace(" ", "-"))
    return found


def links(page):
    for token in tokens(page):
        for part in token.children or ():
            target = part.attrGet("href") or part.attrGet("src")
            if target and "://" not in target:
                yield target


def test_every_link_leads_somewhere_and_every_page_is_linked():
    known = {page: anchors(page) for page in ALL_PAGES}
    broken, reached = [], {ROOT / "README.md"}
    for page in ALL_PAGES:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = Path(os.path.normpath(page.parent / (path or page.name)))
            if not target.exists() or (anchor and anchor not in known[target]):
                broken.append(f"{page.name}: {link}")
            if target != page:
                reached.add(target)
    assert broken == []
    assert reached >= set(ALL_PAGES)


def test_the_files_that_contributors_are_sent_to_exist():
    missing = []
    for name in ("README.md", "architecture.md", "adding.md"):
        text = (DOCS / "contributing" / name).read_text(encoding="utf-8")
        for path in re.findall(r"`([\w/]+/\w+\.\w+)`", text):
            if not (ROOT / path).exists() and not (ROOT / "tui/treadle" / path).exists():
                missing.append(path)
    assert missing == []


def test_the_manual_is_short_and_the_changelog_is_for_this_version():
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in USER_PAGES) <= 14_000
    assert f"\n## {__version__}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


def test_every_shell_block_is_run_here_or_cannot_be():
    known = RUN_BELOW + NEEDS_A_DOWNLOAD_OR_ANOTHER_MACHINE
    assert [text for text in blocks("sh") if not text.startswith(known)] == []


def parsers():
    """Each parser, by the words that reach it."""
    found = {"treadle": parser_for("app")}
    for name in COMMANDS:
        parser = parser_for(name)
        nested = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
        if nested:
            found |= {f"treadle {name} {verb}": inner for verb, inner in nested[0].choices.items()}
        else:
            found[f"treadle {name}"] = parser
    return found


def flags_in(text):
    return {span.split()[0] for span in spans(text) if re.match(r"--?\w", span)}


def test_the_command_line_reference_has_each_command_with_exactly_its_flags():
    shared = rows("docs/command-line.md", "Group")
    documented = {}
    for usage, meaning in rows("docs/command-line.md", "Command"):
        flags = flags_in(meaning)
        groups = re.search(r"with the ([\w, ]+) options", meaning)
        for group, options, _ in shared:
            if groups and group.strip() in groups[1]:
                flags |= flags_in(options)
        documented[re.search(r"treadle( [a-z]+)*", usage)[0]] = flags
    real = {words: set(parser._option_string_actions) - {"-h", "--help"} for words, parser in parsers().items()}
    assert documented == real


def test_every_treadle_command_in_the_manual_has_only_real_flags():
    known = parsers()
    wrong = []
    for page in USER_PAGES:
        code = "\n".join(spans_and_shell(page.read_text(encoding="utf-8")))
        for line in re.findall(r"\btreadle [^\n|#]*", code):
            words = max((words for words in known if line.startswith(f"{words} ")), key=len)
            flags = set(re.findall(r" (--[\w-]+)", line))
            wrong += [f"{words} {flag}" for flag in flags - set(known[words]._option_string_actions)]
    assert wrong == []


def spans_and_shell(text):
    return spans(re.sub(r"```.*?```", "", text, flags=re.DOTALL)) + re.findall(r"```sh\n(.*?)```", text, re.DOTALL)


def test_the_settings_reference_has_each_setting_with_its_default():
    documented = {spans(name)[0]: (name, default) for name, default, _ in rows("docs/settings.md", "Setting")}
    assert set(documented) == set(Settings.__struct_fields__)
    assert {setting for setting, (name, _) in documented.items() if "*" in name} == set(PROJECT_SETTINGS)
    for setting, (_, default) in documented.items():
        value = getattr(Settings(), setting)
        if value or value is False:
            assert spans(default) == [str(value).lower()], setting


def test_the_keys_reference_has_each_action_with_its_key():
    documented = {}
    for keys, actions, _ in rows("docs/settings.md", "Anywhere", "In the prompt", "In a review", "In the log"):
        documented |= dict(zip(spans(actions), spans(keys), strict=True))
    real = {}
    for bindings in key_groups().values():
        real |= {binding.id: binding.key.split(",")[0].replace("underscore", "_") for binding in bindings}
    assert documented == real


def test_the_manual_has_each_slash_command_and_marks_those_that_need_the_screen():
    documented = {}
    for usage, _ in rows("docs/using.md", "Command"):
        documented |= {span.split()[0].removeprefix("/"): "*" in usage for span in spans(usage)}
    assert documented == {name: command.run is None for name, command in BY_NAME.items()}


async def test_the_tools_reference_has_each_tool_with_its_arguments(project, server):
    documented = {}
    for name, arguments, _ in rows("docs/tools.md", "Tool"):
        required = arguments.partition("[")[0]
        documented[spans(name)[0]] = (set(spans(arguments)), set(spans(required)))
    async with Driver(project, server) as driver:
        specs = driver.agent._catalogue.specs
    real = {spec.name: (set(spec.parameters["properties"]), set(spec.parameters.get("required", ()))) for spec in specs}
    assert documented == real


def test_the_promised_python_names_exist():
    for module, names in rows("docs/scripting.md", "Module"):
        imported = import_module(spans(module)[0])
        assert [name for name in spans(names) if not hasattr(imported, name)] == []


def test_the_models_in_the_readme_are_suggested_and_fit_the_memory_that_it_names():
    needs = {suggestion.name: suggestion.memory for suggestion in _registry_models()}
    for memory, name, _ in rows("README.md", "Memory free for the model"):
        assert needs[spans(name)[0]] <= int(memory.split()[0])


async def test_every_settings_block_and_the_theme_load_in_the_app(project, server, home):
    theme = block("dark = true", "toml")
    defaults = load_config()
    for text in blocks("toml"):
        if text != theme:
            write(home, {"config.toml": text})
            assert load_config() != defaults, text
    write(home, {"config.toml": 'theme = "mine"\n' + block("[keys]", "toml"), "themes/mine.toml": theme})
    async with running(project, server) as user:
        await user.types("Hello")
        await user.press("ctrl+s")
        await user.sees("Done.")
        assert user.app.current_theme.primary.lower() == "#ffaa00"


def test_the_env_file_chooses_its_backend_and_the_editors_settings_are_json(project):
    write(project, {"gpu.env": block("OPENAI_BASE_URL", "dotenv")})
    config = load_config({}, project / "gpu.env")
    assert (config.backend, config.host, config.model) == ("openai", "http://gpu-box:8000/v1", "coder")
    assert json.loads(block("{", "json"))["agent_servers"]["treadle"]["args"] == ["acp"]


async def test_the_allowed_commands_run_and_the_others_ask(project, server, home):
    write(home, {"config.toml": block("allow_commands", "toml")})
    write(project, {".env": "TOKEN=a\n"})
    async with Driver(project, server, approve="none") as driver:
        for commands, outcome in rows("docs/safety.md", "Command"):
            for command in spans(commands):
                driver.proposals, driver.decisions = [], [Decision(False)]
                server.play(call("execute_command", command=command), "Done.")
                await driver.ask()
                asked = any(isinstance(proposal, CommandProposal) for proposal in driver.proposals)
                assert asked == (outcome.strip() == "Asks"), command


async def test_the_command_file_becomes_a_prompt(project, server):
    write(project, {".agents/commands/mend.md": block("---", "markdown")})
    async with Driver(project, server) as driver:
        await driver.ask("/mend test_vat")
    assert "Run the test test_vat, and fix" in server.told


async def test_the_first_task(tmp_path, server, user_folder):
    shell(block("mkdir hello-treadle"), tmp_path)
    project = tmp_path / "hello-treadle"
    prices = project / "prices.py"
    before = prices.read_text()
    check, failing_test, request = block("/check", "text").splitlines()
    edit = call("replace_in_file", path="prices.py", old_text="- percent", new_text="- (price * percent / 100)")
    server.play(edit, "It is mended.", "Take off a percentage")
    async with running(project, server) as user:
        await user.says(check)
        await user.idle()
        await user.says(failing_test)
        await user.sees("AssertionError: 175 != 150")
        await user.idle()
        await user.says(request)
        await user.reviews("y")
        await user.sees("It is mended.")
        await user.idle()
        await user.says("/undo")
        await user.sees(lambda: prices.read_text() == before)
        await user.idle()
        await user.says("/redo")
        await user.sees(lambda: prices.read_text() != before)
        await user.idle()
        await user.says("/commit")
        await user.sees("Take off a percentage")
        await user.press("ctrl+s")
        await user.sees(lambda: shell("git log -1 --format=%s", project) == "Take off a percentage\n")
        await user.idle()
    assert shell("git status --short && python3 -m unittest", project) == ""


def test_the_shell_script_edits_saves_a_patch_undoes_and_reviews(project, server, user_folder):
    test = "from tax import vat\n\n\ndef test_vat():\n    assert vat(10) == 3\n"
    write(project, {"tax.py": TAX, "test_tax.py": test})
    shell("git init -q && git add . && echo '# By hand' >> test_tax.py", project)
    server.play(call("replace_in_file", path="tax.py", old_text="0.1", new_text="0.2"), "Set.", "It adds a comment.")

    printed = shell(block("treadle run --approve edits"), project, OLLAMA_HOST=server.url)

    assert "It adds a comment." in printed and "+# By hand" in server.told
    assert "+    return price * 0.2\n" in (project / "change.patch").read_text()
    assert (project / "tax.py").read_text() == TAX
    assert '"name": "vat"' in printed


def test_the_python_program_runs_as_a_script(project, server):
    server.models = [model("qwen3-coder")]
    server.play(call("write_to_file", path="test_vat.py", content="pass\n"))
    write(project, {"program.py": block("from pathlib", "python")})
    printed = shell(f"'{sys.executable}' program.py", project, OLLAMA_HOST=server.url)
    assert printed.splitlines()[-1] == "Finished(reason='done', message='')"
    assert (project / "test_vat.py").read_text() == "pass\n"


def test_doctor_and_completion(project, server):
    assert "stage:latest" in shell(block("treadle doctor\n"), project, OLLAMA_HOST=server.url)
    assert "treadle" in shell(block("eval") + "complete -p treadle", project)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_serving_pairing_and_curl(tmp_path, project, user_folder):
    """The server takes a free port in place of 8750, and a key in place of a typed code."""
    linking, serve = block("mkdir ~/agent-bin").splitlines()
    assert serve == "treadle serve --bin ~/agent-bin"
    shell(linking, project)
    key = "k" * 40
    with serving(user_folder / "agent-bin", tmp_path / "server", key=key) as served:
        address = served.url.removeprefix("http://")
        shell(block("treadle remote add").replace("127.0.0.1:8750", address), project, TREADLE_SERVE_KEY=key)
        answer = shell(block("curl").replace("127.0.0.1:8750", address), project, KEY=key, no_proxy="*")
    assert "box" in treadle("remote", "list").stdout
    (result,) = json.loads(answer)["result"]
    assert (result["command"], result["status"], result["exit_code"]) == ("ls -a", "success", 0)


@pytest.mark.skipif(sys.platform != "linux", reason="the folders are those of Linux")
def test_uninstalling_leaves_nothing_in_the_home_folder(tmp_path, project, server, monkeypatch):
    folder = tmp_path / "fresh"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    for name in ("TREADLE_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    server.play(call("write_to_file", path="tax.py", content=TAX))
    shell('treadle run --debug --approve edits Go. && treadle run "/check true"', project)
    assert (folder / ".config/treadle/config.toml").exists()

    shell(block("rm -rf"), project)

    assert [path for path in folder.rglob("*") if not path.is_dir()] == []
    assert [path.name for path in project.iterdir()] == ["tax.py"]


def test_the_contributors_examples_load():
    tool_example, command_example = blocks("python", [DOCS / "contributing/adding.md"])
    exec(tool_example, tool := {})
    exec(command_example, command := {})
    assert tool["COUNT_LINES"].spec.parameters["required"] == ["path"]
    assert command["COMMAND"].name == "where"
