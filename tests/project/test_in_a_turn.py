import json
import subprocess

import pytest

from tests.support.driver import Driver, contents, write
from tests.support.server import Reply, call
from treadle.events import Decision, Notice
from treadle.sessions.store import SessionStore


def tool_names(chat):
    return [tool["function"]["name"] for tool in chat["tools"]]


async def test_a_project_set_up_for_another_agent_just_works(project, home, server):
    files = {"CLAUDE.md": "Use tabs.", "web/AGENTS.md": "Use pnpm.", "web/a.js": "a", "web/b.js": "b"}
    files[".claude/skills/ship/SKILL.md"] = "---\ndescription: Cut a release\n---\nTag first."
    write(project, files | {".claude/commands/fix.md": "Fix $ARGUMENTS now."})
    write(home, {"config.toml": f'[project."{project}"]\ntemperature = 0.25'})
    server.play(
        Reply(calls=[("read_skill", {"name": "ship"})]),
        call("read_file", path="web/a.js"),
        call("read_file", path="web/b.js"),
    )
    async with Driver(project, server) as driver:
        await driver.ask("/fix the build")
    first, last = server.chats[0], server.chats[-1]["messages"]
    system, prompt = (message["content"] for message in first["messages"])
    assert [text in system for text in ("Use tabs.", "Cut a release", "Tag first.", "pnpm")] == [
        True,
        True,
        False,
        False,
    ]
    assert (prompt, first["options"]["temperature"]) == ("Fix the build now.", 0.25)
    assert last[:2] == first["messages"]
    results = [message["content"] for message in last if message["role"] == "tool"]
    assert ["Tag first." in results[0], "Use pnpm." in results[1], "Use pnpm." in results[2]] == [True, True, False]


async def test_a_skills_files_are_read_unasked_also_after_resuming(project, user, home, server):
    write(user / ".claude/skills/forms", {"SKILL.md": "Read fields.md.", "fields.md": "Name, date"})
    server.play(Reply(calls=[("read_skill", {"name": "forms"})]), "Which form?")
    async with Driver(project, server) as driver:
        await driver.ask()
    server.play(call("read_file", path="~/.claude/skills/forms/fields.md"))
    async with Driver(project, server, SessionStore(home / "sessions").open(driver.agent.session.id)) as resumed:
        await resumed.ask()
    assert (resumed.proposals, "Name, date" in server.told) == ([], True)


async def test_a_problem_is_told_once_and_no_skill_means_no_tool(project, server):
    write(project, {"AGENTS.md": b"a\0b"})
    async with Driver(project, server) as driver:
        await driver.ask("What is this?")
        assert ["NUL" in notice.text for notice in driver.of(Notice)] == [True]
        await driver.ask("And that?")
        assert driver.of(Notice) == []
    assert "read_skill" not in tool_names(server.chats[0])


async def test_what_the_user_keeps_back_is_not_sent(project, server):
    write(
        project, {".claude/commands/x.md": "What is in @.env and @../o.txt?", ".env": "A=hunter2", "../o.txt": "outer"}
    )
    async with Driver(project, server) as driver:
        driver.decisions = [Decision(False), Decision(True)]
        await driver.ask("/x")
    sent = json.dumps(server.chats)
    assert (len(driver.proposals), "hunter2" in sent, "outer" in sent) == (2, False, True)


async def test_slips_in_paths_reach_the_files_that_were_meant(project, server):
    write(project, {"trip notes/day1.txt": "1", "cafe\u0301.txt": "old\n", "Log 9\u202fPM.txt": "log", "src/a.py": "a"})
    before = contents(project)
    reads = [("read_file", {"path": path}) for path in ("Log 9 PM.txt", ":src/a.py", "caf\u00e9.txt")]
    written = ("trip\\ notes/day2.txt", "caf\u00e9.txt", "rules.md\n")
    server.play(
        Reply(calls=reads), Reply(calls=[("write_to_file", {"path": path, "content": "new\n"}) for path in written])
    )
    async with Driver(project, server) as driver:
        await driver.ask()
    assert [result.status for result in driver.results] == ["ok"] * 6
    assert contents(project) == before | dict.fromkeys(["trip notes/day2.txt", "cafe\u0301.txt", "rules.md"], b"new\n")


async def test_a_session_is_committed_with_the_models_draft(project, server):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=project, check=True, capture_output=True, text=True).stdout

    git("init", "-q")
    write(project, {"mine.txt": "mine"})
    server.play(call("write_to_file", path="a.txt", content="a\n"), "Made.", "Add a.txt")
    async with Driver(project, server) as driver:
        await driver.ask()
        plan = await driver.agent.plan_commit()
        await driver.agent.project.commits.commit(plan, await driver.agent.draft_commit(plan))
    assert (git("log", "--format=%s"), git("status", "--short")) == ("Add a.txt\n", "?? mine.txt\n")


async def test_a_picture_is_refused_for_a_model_without_vision_and_the_next_prompt_works(project, server):
    write(project, {"shot.png": b"\x89PNG\r\n\x1a\n" + bytes(30)})
    async with Driver(project, server) as driver:
        ending = await driver.ask("What is in @shot.png?")
        assert (ending.reason, server.chats) == ("error", [])
        assert "cannot see pictures" in ending.message and "shot.png" in ending.message
        assert (await driver.ask("Never mind.")).reason == "done"
    assert "shot.png" not in json.dumps(server.chats[0]["messages"][1:])


async def test_a_command_that_does_not_exist_is_pointed_out_and_a_path_is_not(project, server):
    write(project, {".agents/commands/fix.md": "Fix it."})
    warned = []
    async with Driver(project, server) as driver:
        for prompt in ("/fxi the build", "/Fix the build", "/api/users gives 500", "/tmp is full"):
            await driver.ask(prompt)
            warned.append(any("commands or skills" in notice.text for notice in driver.of(Notice)))
    assert warned == [True, False, False, False]


@pytest.mark.parametrize(
    ("prompt", "functions", "is_whole"),
    [("See a.py", 20, True), ("See a.py", 100, False), ("See @a.py", 100, True), ("In a.py, see @a.py", 100, True)],
)
async def test_a_file_that_is_only_named_comes_whole_only_if_it_is_small(project, server, prompt, functions, is_whole):
    text = "".join(f"def f{n}():\n    return 'the long answer of function number {n}'\n\n\n" for n in range(functions))
    write(project, {"a.py": text})
    async with Driver(project, server, num_ctx=32768) as driver:
        await driver.ask(prompt)
    assert (text.strip() in server.told) == is_whole
    assert ("Its outline" in server.told) != is_whole
    assert f"f{functions - 1}" in server.told
