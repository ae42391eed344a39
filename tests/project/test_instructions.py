import os

import pytest

from tests.support.driver import write
from treadle.messages import Message


def test_instructions_run_from_the_users_own_down_to_the_start_folder(project, home, opened):
    write(home, {"AGENTS.md": "mine"})
    files = {"AGENTS.md": "root", "CLAUDE.md": "root", "a/claude.md": "middle", "a/b/.claude/CLAUDE.md": "start"}
    write(
        project, files | {".git/HEAD": "", "../AGENTS.md": "above", "a/b/AGENTS.md": "\n", "a/b/c/AGENTS.md": "below"}
    )
    started = opened(project / "a/b")
    text, notices = started.instructions(1000)
    assert ([part.split("\n")[1] for part in text.split("\n\n")], notices) == (["mine", "root", "middle", "start"], [])
    assert started.instruction_files[1:] == ["../../AGENTS.md", "../claude.md", ".claude/CLAUDE.md"]


def test_outside_a_repository_nothing_above_the_workspace_is_read(project, opened):
    write(project, {"../AGENTS.md": "above"})
    assert opened().instructions(1000) == ("", [])


def test_the_users_own_file_may_be_a_link_into_dotfiles(user, opened):
    write(user, {"dotfiles/rules.md": "mine", ".claude/other": ""})
    (user / ".claude/CLAUDE.md").symlink_to(user / "dotfiles/rules.md")
    assert opened().instructions(1000) == ("The user's own ~/.claude/CLAUDE.md:\nmine", [])


@pytest.mark.parametrize(
    "data", ["\ufeffUse é.\r\n\r\n".encode(), "Use é.".encode("utf-16")], ids=["windows", "utf-16"]
)
def test_a_file_reads_the_same_however_it_was_saved(project, opened, data):
    write(project, {"AGENTS.md": data})
    assert opened().instructions(1000) == ("The project's AGENTS.md:\nUse é.", [])


def test_a_nul_and_a_wrong_encoding_get_a_notice_until_they_are_mended(project, opened):
    started = opened()
    write(project, {"AGENTS.md": b"Use\0tabs"})
    text, [notice] = started.instructions(1000)
    assert (text, "AGENTS.md was left out. It holds a NUL" in notice.text) == ("", True)
    write(project, {"AGENTS.md": "Use café".encode("cp1252")})
    text, [notice] = started.instructions(1000)
    assert ("Use caf" in text, "`encoding`" in notice.text) == (True, True)
    assert opened(encoding="windows-1252").instructions(1000) == ("The project's AGENTS.md:\nUse café", [])
    write(project, {"AGENTS.md": "Fine"})
    assert started.instructions(1000)[1] == []


@pytest.mark.parametrize("name", ["AGENTS.md", "sub/CLAUDE.md", ".claude/skills/x/SKILL.md", ".agents/commands/x.md"])
@pytest.mark.parametrize("target", [".env", "key.txt", ".git/config", "../outside.md"])
def test_a_link_to_a_secret_or_out_of_the_repository_is_left_out(project, opened, name, target):
    write(project, {target: "hunter2\n" + "-----BEGIN PRIVATE KEY-----\n" * (target == "key.txt")})
    (project / name).parent.mkdir(parents=True, exist_ok=True)
    (project / name).symlink_to(project / target)
    started = opened()
    shown = [
        started.nested_instructions(["sub/a"], []),
        started.skills_prompt(),
        started.expand("/x"),
        started.commands(),
    ]
    text, [notice] = started.instructions(1000)
    assert "hunter2" not in str([text, shown])
    assert f"{name} was left out" in notice.text


def test_a_pipe_is_not_waited_for(project, opened):
    os.mkfifo(project / "AGENTS.md")
    assert "cannot be read" in opened().instructions(1000)[1][0].text


def test_an_import_line_brings_in_its_file_once_and_only_from_the_repository(project, opened):
    files = {
        "CLAUDE.md": "@docs/a.md\n@../outside.md\n@missing.md",
        "docs/a.md": "A\n@../CLAUDE.md",
        "../outside.md": "O",
    }
    write(project, files)
    assert opened().instructions(1000)[0].split("\n")[1:] == ["A", "@../CLAUDE.md", "@../outside.md", "@missing.md"]


def test_a_long_file_is_cut_with_a_notice_and_leaves_room_for_the_others(project, home, opened):
    write(project, {"AGENTS.md": "A rule.\n" * 1000})
    write(home, {"AGENTS.md": "mine"})
    text, [notice] = opened().instructions(500)
    assert "mine" in text
    assert text.endswith("A rule.\n(Read AGENTS.md for the rest.)")
    assert 500 < len(text) < 700
    assert "too long" in notice.text


def test_a_nested_file_comes_when_its_folder_is_first_touched(project, opened):
    files = {
        "AGENTS.md": "root",
        "a/AGENTS.md": "outer",
        "a/b/CLAUDE.md": "inner",
        "node_modules/x/AGENTS.md": "theirs",
    }
    write(project, files)
    started = opened()
    assert started.nested_instructions(["top.py", "node_modules/x/i.js", "../x", "\0"], []) == ""
    first = started.nested_instructions(["a"], [])
    second = started.nested_instructions(["a/b/new/x.py"], [Message("tool", f"Result\n\n{first}")])
    assert (first.split("\n")[1:], second.split("\n")[1:]) == (["outer"], ["inner"])
    assert started.nested_instructions(["a/b/y.py"], [Message("tool", first), Message("user", attached=second)]) == ""


def test_init_asks_for_the_file_from_the_projects_own_files(project, opened):
    write(project, dict.fromkeys(["README.md", "go.mod", "main.go"], "x"))
    started = opened()
    prompt = started.expand("/init in French")
    assert (prompt.startswith("Create the file AGENTS.md"), prompt.endswith("in French")) == (True, True)
    assert [each.path for each in started.attachments(prompt)] == ["README.md", "go.mod"]
    write(project, {"AGENTS.md": "old"})
    assert started.attachments(started.expand("/init"))[0].path == "AGENTS.md"


def lines_of(started):
    """The lines that the model gets, without headings and blanks, and the notices."""
    text, notices = started.instructions(10_000)
    lines = [line for line in text.split("\n") if line and not line.endswith(":")]
    return lines, [notice.text for notice in notices]


@pytest.mark.parametrize(
    ("files", "lines"),
    [
        ({"CLAUDE.md": "@AGENTS.md\nTwo"}, ["One", "@AGENTS.md", "Two"]),
        ({"CLAUDE.md": "@AGENTS.md\n", "GEMINI.md": "One"}, ["One"]),
        (
            {"CLAUDE.local.md": "Four", ".claude/rules/a/b.md": "Three", "CLAUDE.md": "Two"},
            ["One", "Two", "Three", "Four"],
        ),
        ({".cursor/rules/a.mdc": "---\nglobs:\nalwaysApply: true\n---\nTwo"}, ["One", "Two"]),
        ({".github/instructions/a.instructions.md": '---\napplyTo: "**"\n---\nTwo'}, ["One", "Two"]),
    ],
)
def test_all_of_a_folders_instructions_are_read_and_each_text_once(project, opened, files, lines):
    write(project, {"AGENTS.md": "One"} | files)
    assert lines_of(opened()) == (lines, [])


@pytest.mark.parametrize("name", ["GEMINI.md", ".cursorrules", ".github/copilot-instructions.md"])
def test_another_agents_file_is_read_or_named(project, opened, name):
    write(project, {name: "Theirs"})
    assert lines_of(opened()) == (["Theirs"], [])
    write(project, {"AGENTS.md": "Ours"})
    lines, [notice] = lines_of(opened())
    assert (lines, notice.startswith(f"{name} was passed over")) == (["Ours"], True)
    write(project, {"AGENTS.md": f"Ours\n@{name}"})
    assert lines_of(opened()) == (["Ours", "Theirs"], [])


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("See @docs/style.md for style.", "docs/style.md"),
        ("- git: @docs/git.md.", "docs/git.md"),
        ("Read @README, then code", "README"),
        ("Scripts (**@package.json**)", "package.json"),
        ("See @my\\ notes.md#top", "my notes.md"),
        ("- Guides\n    - @a.md", "a.md"),
    ],
)
def test_an_import_may_stand_in_a_sentence(project, opened, line, name):
    write(project, {"CLAUDE.md": line, name: "Imported"})
    assert lines_of(opened()) == ([*line.split("\n"), "Imported"], [])


@pytest.mark.parametrize(
    "text",
    [
        "Write `@a.md` or ``see ` @a.md``",
        "So\n```\n@a.md\n```",
        "So\n\n    @a.md",
        "So <!-- @a.md -->",
        "Ask me@a.md or @alice about @types/node and @pytest.mark.slow",
    ],
)
def test_an_at_sign_in_code_or_in_a_name_stays_text(project, opened, text):
    write(project, {"CLAUDE.md": text, "a.md": "Imported"})
    assert opened().instructions(1000) == (f"The project's CLAUDE.md:\n{text}", [])


def test_an_import_that_is_missing_secret_or_one_too_many_is_named(project, opened):
    many = {f"{number}.md": "x" for number in range(19)}
    write(project, many | {"memory/index.md": "Index\n@memory/other.md", "memory/other.md": "Other", ".env": "A=1"})
    write(project, {"CLAUDE.md": "See @memory/index.md and @.env, " + " ".join(f"@{name}" for name in many)})
    lines, (missing, secret, surplus) = lines_of(opened())
    assert {"Other", "A=1"}.isdisjoint(lines)
    assert missing.startswith("memory/index.md imports @memory/other.md, which was not found")
    assert secret.startswith(".env was left out")
    assert surplus.startswith("18.md was left out")


@pytest.mark.parametrize(
    ("name", "front"),
    [
        (".claude/rules/a.md", 'paths:\n  - "lib/*"  # old\n  - "src/**/*.{ts,tsx}"'),
        (".claude/rules/a.md", "paths:\n- src/api"),
        (".claude/rules/a.md", "paths: ['lib/*', 'src/**']"),
        (".claude/rules/a.md", "paths: lib/*, **/*.{ts,tsx}"),
        ("src/.claude/rules/a.md", "paths: api/*.ts"),
        ("../user/.claude/rules/a.md", "paths: src/**"),
        (".cursor/rules/a.mdc", "globs: *.ts,*.tsx\nalwaysApply: false"),
        (".github/instructions/a.instructions.md", 'applyTo: "**/*.js,**/*.ts"'),
    ],
)
def test_a_rule_for_some_paths_comes_once_with_the_first_of_them(project, opened, name, front):
    write(project, {name: f"---\n{front}\n---\nValidate.", "src/api/a.ts": ""})
    started = opened()
    assert started.instructions(1000) == ("", [])
    assert started.nested_instructions(["docs/a.md"], []) == ""
    text = started.nested_instructions(["src/api/a.ts"], [])
    assert text.split("\n")[1:] == ["Validate."]
    assert started.nested_instructions(["src/api/b.ts"], [Message("tool", text)]) == ""
