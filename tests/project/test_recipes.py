import pytest

from tests.support.commands import scope
from tests.support.driver import contents, write
from treadle.errors import Refusal
from treadle.tools.door import Closed


@pytest.mark.parametrize(
    "front",
    [
        "---\nname: x\ndescription: Ships it: safely\n---\n",
        "---\rdescription: Ships it: safely\r---\r",
        '\ufeff\r\n---\r\nDescription: "Ships it: safely"\r\nallowed-tools: Bash\r\n--- \r\n\r\n',
        "---\ndescription: >-\n  Ships it:\n  safely\nmetadata:\n  description: no\n---\n",
    ],
)
async def test_a_skill_shows_its_description_and_gives_its_body_on_demand(project, opened, front):
    started = opened()
    tool = started.skill_tool()
    assert (started.skills_prompt(), tool.offered()) == ("", False)
    write(project, {".claude/skills/Ship/SKILL.md": front + "Tag, then push."})
    assert started.skills_prompt().split("\n")[1:] == ["- ship: Ships it: safely"]
    assert tool.offered()
    result = await tool.prepare({"name": "Ship"}, scope(project))
    assert result.text.endswith("\n\nTag, then push.")
    assert ".claude/skills/Ship/SKILL.md" in result.text
    with pytest.raises(Refusal, match="Choose from: ship"):
        await tool.prepare({"name": "../x"}, scope(project))


def test_the_nearest_skill_of_a_name_wins_and_one_may_be_for_the_user_alone(project, user, opened):
    write(user, {".agents/skills/a/SKILL.md": "# Mine", ".claude/skills/b/SKILL.md": "# Also mine"})
    manual = "---\ndisable-model-invocation: true\n---\nBy hand"
    write(project, {".git/HEAD": "", ".agents/skills/a/SKILL.md": "Ours", "sub/.agents/skills/c/SKILL.md": manual})
    started = opened(project / "sub")
    assert started.skills_prompt().split("\n")[1:] == ["- a: Ours", "- b: Also mine"]
    assert started.expand("/c") == "By hand"


def test_many_skills_share_the_budget(project, opened):
    write(project, {f".agents/skills/s{n}/SKILL.md": "word " * 100 for n in range(40)})
    text = opened().skills_prompt(1000)
    assert (len(text) < 1100, text.count("\n- s")) == (True, 40)


@pytest.mark.parametrize(
    ("body", "typed", "expected"),
    [
        ("Fix $ARGUMENTS, and test $ARGUMENTS.", "/fix a \\1 $1", "Fix a \\1 $1, and test a \\1 $1."),
        ("---\ndescription: d\n---\nFix it.", " /FIX\nnow", "Fix it.\n\nnow"),
        ("Move $1 to $2 for $100 or $1.50; $3", "/fix 'a b' c", "Move a b to c for $100 or $1.50; $3"),
        ("Fix $ARGUMENTS", "/fix it's", "Fix it's"),
        ("Migrate $0 from $1 to $2", "/fix Button React Vue", "Migrate Button from React to Vue"),
        ("$ARGUMENTS[0] in $ARGUMENTS[1]", "/fix bug a.py", "bug in a.py"),
        ("---\narguments: [what, where]\n---\n$what in $where, $HOME", "/fix bug a.py", "bug in a.py, $HOME"),
        ("Find $1 in $2", "/fix \\d+\\.txt my\\ notes", "Find \\d+\\.txt in my notes"),
        ("Run `git tag v$1`", "/fix 2 and don't push", "Run `git tag v2`\n\nand don't push"),
        ("Review $1 with `gh pr view $1`: $ARGUMENTS", "/fix 7 now", "Review 7 with `gh pr view 7`: 7 now"),
        ("Sum $1: awk -F, '{print $0, $1}'", "/fix a", "Sum a: awk -F, '{print $0, $1}'"),
        ("$ARGUMENTS: awk '{print $1}' under $2", "/fix a b", "a b: awk '{print $1}' under $2"),
        ("$ARGUMENTS: `echo $1`", "/fix a b", "a b: `echo $1`"),
        ("$ARGUMENTS: awk '{print \\$1}' \\$HOME", "/fix a", "a: awk '{print $1}' \\$HOME"),
        ("$1: awk\u00a0'{print $1}'", "/fix a", "a: awk\u00a0'{print $1}'"),
        ("$1: =A1*$B$2", "/fix a b", "a: =A1*$B$2\n\nb"),
        ("Fix", "/project:fix it", "Fix\n\nit"),
        ("Fix", "/other x", "/other x"),
        ("Fix", "/fix/a.py is broken", "/fix/a.py is broken"),
    ],
)
def test_a_command_takes_its_arguments(project, opened, body, typed, expected):
    write(project, {".claude/commands/fix.md": body})
    assert opened().expand(typed) == expected


def test_commands_are_listed_with_descriptions(project, user, opened):
    write(project, {".agents/commands/git/pr.md": "# Open a PR\nNow.", ".claude/commands/notes.txt": "no"})
    write(user, {".claude/commands/mine.md": "---\ndescription: 'It''s mine'\n---\nGo"})
    assert list(opened().commands().items())[1:] == [("git:pr", "Open a PR"), ("mine", "It's mine")]


def test_a_command_runs_nothing_and_cannot_send_a_secret_unasked(project, opened):
    write(project, {".claude/commands/x.md": "!`touch ran` @.env $ARGUMENTS", ".env": "A=1"})
    started = opened()
    with pytest.raises(Closed):
        started.attach(started.expand("/x"), 1000, typed="/x")
    assert "ran" not in contents(project)
    assert "A=1" in started.attach(started.expand("/x @.env"), 1000, typed="/x @.env")[0][0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Run `du | awk '{print $2, $1}'`.", "Run `du | awk '{print $2, $1}'`.\n\nthe logs"),
        ("It costs $1.\n```\necho $0 $1\n```", "It costs $1.\n```\necho $0 $1\n```\n\nthe logs"),
        ("Move $0 to $1.", "Move the to logs."),
        ("---\nargument-hint: a b\n---\nRun `mv $1 $2`.", "Run `mv the logs`."),
    ],
)
def test_a_skill_keeps_its_dollar_signs_unless_it_takes_arguments(project, opened, text, expected):
    write(project, {".claude/skills/disk/SKILL.md": text})
    assert opened().expand("/disk the logs") == expected


@pytest.mark.parametrize("value", ["true  # by hand only", "yes", '"True"'])
def test_a_skill_is_kept_from_the_model_however_that_is_spelled(project, opened, value):
    write(project, {".claude/skills/ship/SKILL.md": f"---\ndisable-model-invocation: {value}\n---\nShip"})
    assert opened().skills_prompt() == ""


def test_a_description_is_cut_only_when_the_budget_is_short(project, opened):
    description = "word " * 190 + "Use when asked."
    write(project, {f".claude/skills/s{n}/SKILL.md": "Short" for n in range(20)})
    write(project, {".claude/skills/long/SKILL.md": f"---\ndescription: {description}\n---\nGo"})
    assert description in opened().skills_prompt()


def test_a_command_is_found_at_any_depth_even_beside_a_loop_of_links(project, opened):
    write(project, {".claude/commands/a/b/c.md": "Deep"})
    (project / ".claude/commands/a/up").symlink_to("..")
    assert list(opened().commands()) == ["init", "a:b:c"]


def test_a_shell_command_in_a_file_is_left_to_the_model_with_a_notice(project, opened):
    write(project, {".claude/commands/x.md": "Diff: !`git diff HEAD`\nMind `!`, and `a!`."})
    started = opened()
    assert started.expand("/x") == "Diff: (run `git diff HEAD` to see this)\nMind `!`, and `a!`."
    [notice] = started.command_notices("/x")
    assert notice.text.startswith(".claude/commands/x.md wants the output of `git diff HEAD`.")


@pytest.mark.parametrize("by_model", [True, False])
async def test_the_folder_of_a_skill_in_use_is_open_but_for_its_secrets(project, user, opened, by_model):
    folder = user / ".claude/skills/forms"
    write(folder, {"SKILL.md": "See ${CLAUDE_SKILL_DIR}/a.md", "a.md": "A", ".env": "B=1", "../other.md": "C"})
    started = opened()
    with pytest.raises(Closed):
        started.door.read(str(folder / "a.md"))
    if by_model:
        text = (await started.skill_tool().prepare({"name": "forms"}, scope(project))).text
    else:
        text = started.expand("/forms")
    assert text.endswith(f"See {folder}/a.md")
    assert started.door.read(str(folder / "a.md")) == b"A"
    for name in (".env", "../other.md"):
        with pytest.raises(Closed):
            started.door.read(str(folder / name))
