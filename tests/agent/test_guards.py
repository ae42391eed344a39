import pytest

from tests.support.driver import Driver, contents, write
from tests.support.openai_server import OpenAIHandler, Raw
from tests.support.server import ModelServer, Reply, call, model
from treadle import events
from treadle.events import ActionProposal, Decision

PARSE_ERROR = Reply(error="XML syntax error on line 1: element <parameter> closed by </function>")
BAD_ENDINGS = {
    "error line": Reply("Hm", error="llama runner process has terminated"),
    "parse error": PARSE_ERROR,
    "no last chunk": Reply("0000", ending="drop"),
    "swallowed call": Reply('"', eval_count=40),
    "cut by length": Reply("", ending="length"),
    "hang": Reply(thinking="Let me", ending="hang"),
    "repetition": Reply("I will check the file. " * 3000, piece=200),
}


@pytest.mark.parametrize("bad", BAD_ENDINGS.values(), ids=BAD_ENDINGS)
async def test_a_bad_ending_is_retried(project, server, bad):
    server.play(bad, "Fine.")
    async with Driver(project, server, stall_timeout=1 if bad.ending == "hang" else 60) as driver:
        assert (await driver.ask()).reason == "done"
    assert len(server.chats) == 2
    assert len(str(server.chats[1]["messages"])) < 4000
    assert "Asking again" in driver.of(events.Notice)[0].text


async def test_retries_stop_after_three_in_a_row_and_a_good_reply_starts_the_count_again(project, server):
    bad = BAD_ENDINGS["no last chunk"]
    server.play(bad, bad, bad, call("list_files"))
    server.otherwise = bad
    async with Driver(project, server) as driver:
        assert (await driver.ask()).reason == "bad_replies"
    assert len(server.chats) == 8


async def test_a_call_in_a_broken_reply_does_not_run(project, server):
    server.play(Reply(calls=[("write_to_file", {"path": "a", "content": "x"})], ending="drop"))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert contents(project) == {}


async def test_repeated_parse_errors_fall_back_to_xml(project, server):
    server.play(PARSE_ERROR, PARSE_ERROR, "<write_to_file><path>a</path><content>x</content></write_to_file>")
    async with Driver(project, server) as driver:
        await driver.ask()
    assert ["tools" in chat for chat in server.chats] == [True, True, False, False]
    assert any("xml" in notice.text for notice in driver.of(events.Notice)[-1:])
    assert contents(project) == {"a": b"x\n"}


async def test_the_third_same_call_is_warned_and_the_fifth_ends_the_turn(project, server):
    server.otherwise = call("list_files")
    async with Driver(project, server) as driver:
        assert (await driver.ask()).reason == "loop"
    assert ["Warning" in result.result for result in driver.results] == [False, False, True, True, True]


async def test_the_same_call_after_a_change_is_no_loop(project, server):
    for number in range(6):
        server.play(call("execute_command", command="true"), call("write_to_file", path="a", content=str(number)))
    async with Driver(project, server) as driver:
        assert (await driver.ask()).reason == "done"
    assert not any("Warning" in result.result for result in driver.results)


async def test_a_new_syntax_error_goes_back_once_and_then_shows_in_the_review(project, server):
    broken = call("write_to_file", path="a.py", content="def f(:\n")
    server.play(broken, broken)
    async with Driver(project, server) as driver:
        await driver.ask()
    assert "syntax error" in driver.results[0].result
    (proposal,) = driver.proposals
    assert "Syntax error" in proposal.warnings[0]


async def test_an_error_that_was_there_before_is_not_held_against_the_edit(project, server):
    write(project, {"a.py": "def f(:\nx = 1\n"})
    server.play(call("replace_in_file", path="a.py", old_text="x = 1", new_text="x = 2"))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert driver.proposals[0].warnings == ()


async def test_the_review_points_out_lost_definitions_and_a_gutted_file(project, server):
    write(project, {"a.py": "".join(f"def f{n}():\n    return {n}\n\n\n" for n in range(4))})
    server.play(call("write_to_file", path="a.py", content="def f0():\n    return 0\n"))
    async with Driver(project, server) as driver:
        await driver.ask("Tidy @a.py")
    assert driver.proposals[0].warnings == ("Removes f1, f2, f3", "Removes most of the file: 16 lines become 2")


SETTINGS = "[mail]\nserver = smtp.example.org\nretries = 3\nsigned = yes\n"
HALVE = "def halve(x):\n    return x / 2\n"


def small_driver(project, server, approve="edits"):
    server.models = [model(parameters=3 * 10**9)]
    return Driver(project, server, approve=approve, protocol="native")


@pytest.mark.parametrize(
    ("name", "old", "new", "loss"),
    [
        ("mail.ini", SETTINGS, "retries = 5\n", "3 of its 4 lines"),
        ("sums.py", HALVE, "def negate(x):\n    return -x\n", "halve"),
    ],
)
async def test_a_small_model_s_unreviewed_overwrite_goes_back_once_for_a_loss(project, server, name, old, new, loss):
    write(project, {name: old})
    overwrite = call("write_to_file", path=name, content=new)
    server.play(overwrite, overwrite)
    async with small_driver(project, server) as driver:
        await driver.ask(f"Change @{name}")
    assert [result.status for result in driver.results] == ["failed", "ok"]
    assert f"would lose {loss}" in driver.results[0].result
    assert contents(project) == {name: new.encode()}


@pytest.mark.parametrize(
    ("reply", "approve"),
    [
        (call("write_to_file", path="mail.ini", content="retries = 5\n"), "none"),
        (call("write_to_file", path="mail.ini", content="[mail]\nretries = 5\n"), "edits"),
        (call("replace_in_file", path="mail.ini", old_text=SETTINGS, new_text="retries = 5\n"), "edits"),
    ],
    ids=["it is reviewed", "half of it stays", "the rest is quoted"],
)
async def test_a_small_model_may_shorten_a_file_at_once(project, server, reply, approve):
    write(project, {"mail.ini": SETTINGS})
    server.play(reply)
    async with small_driver(project, server, approve) as driver:
        await driver.ask("Shorten @mail.ini")
    assert [result.status for result in driver.results] == ["ok"]


KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n"


@pytest.mark.parametrize(
    "reply",
    [
        call("read_file", path=".env"),
        call("read_file", path="deploy"),
        call("read_file", path="alias.txt"),
        call("search_files", pattern="hunter", path=".env"),
        call("replace_in_file", path=".env", old_text="TOKEN=hunter3", new_text="x"),
        call("write_to_file", path=".env", content="x"),
    ],
)
async def test_a_likely_secret_asks_even_when_edits_are_approved(project, server, reply):
    write(project, {".env": "TOKEN=hunter2\n", "deploy": KEY})
    (project / "alias.txt").symlink_to(".env")
    server.play(reply, call("search_files", pattern="hunt"))
    async with Driver(project, server, approve="edits") as driver:
        driver.decisions = [Decision(False)]
        await driver.ask("Leave .env alone")
    assert [type(proposal) for proposal in driver.proposals] == [ActionProposal]
    assert "hunter2" not in str(server.chats)


async def test_a_secret_is_read_once_the_user_agrees(project, server):
    write(project, {".env": "TOKEN=hunter2\n"})
    server.play(call("search_files", pattern="TOKEN", path=".env"))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert server.told == ".env:1: TOKEN=hunter2"


@pytest.mark.parametrize(
    "path", ["project/.git/hooks/pre-commit", "project/.GIT/config", "home/config.toml", "HOME/config.toml"]
)
async def test_git_and_treadles_own_files_ask_even_when_edits_are_approved(tmp_path, server, path):
    server.play(call("write_to_file", path=path, content="# x\n"))
    async with Driver(tmp_path, server, approve="edits") as driver:
        driver.decisions = [Decision(False)]
        await driver.ask()
    assert driver.proposals[0].sensitive
    assert not (tmp_path / path).exists()


@pytest.mark.parametrize("first", ["read_file", "write_to_file"])
async def test_an_overwrite_sent_before_the_text_arrived_is_refused(project, server, first):
    write(project, {"a.txt": "mine\n"})
    arguments = {"path": "a.txt", "content": "theirs\n"}
    server.play(Reply(calls=[(first, arguments), ("write_to_file", arguments)]))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert contents(project) == {"a.txt": b"mine\n"}


async def test_a_reply_may_overwrite_what_it_has_just_written(project, server):
    server.play(Reply(calls=[("write_to_file", {"path": "a.txt", "content": text}) for text in "12"]))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert contents(project) == {"a.txt": b"2"}


async def test_the_servers_key_in_a_file_reaches_no_session_and_is_not_overwritten(project, server, home):
    write(project, {".env": "KEY=sk-0123456789\n"})
    server.play(call("read_file", path=".env"), call("write_to_file", path=".env", content="KEY=[key]\n"))
    async with Driver(project, server, api_key="sk-0123456789") as driver:
        await driver.ask("Look at @.env")
    assert b"sk-0123456789" not in b"".join(contents(home).values())
    assert contents(project) == {".env": b"KEY=sk-0123456789\n"}


async def test_recording_a_command_leaves_no_copy_of_a_file_that_holds_the_servers_key(project, server, home):
    write(project, {"notes.txt": "The key is sk-0123456789\n", "other.txt": "copied as usual"})
    server.play(call("execute_command", command="touch new"))
    async with Driver(project, server, api_key="sk-0123456789") as driver:
        await driver.ask()
    stored = b"".join(contents(home).values())
    assert (b"copied as usual" in stored, b"sk-0123456789" in stored) == (True, False)


@pytest.mark.parametrize(("size", "protocol"), [("1.7B", "plain"), ("14B", "xml"), ("", "xml")])
async def test_auto_goes_on_without_tools_when_the_server_refuses_them(project, size, protocol):
    refusal = Raw('{"error": "m does not support tools"}', 400)
    with ModelServer(handler=OpenAIHandler) as server:
        server.otherwise = lambda body: refusal if body.get("tools") else Reply('"question"')
        server.pages = {
            "/v1/models": {"data": [{"id": "m", "owned_by": "library"}]},
            "/api/tags": {"models": [{"name": "m", "details": {"parameter_size": size}}]},
        }
        async with Driver(project, server, backend="openai") as driver:
            assert (await driver.ask("What is a treadle?")).reason == "done"
            assert driver.agent.overview().protocol_in_use == protocol
    assert "tools" not in server.chats[-1]


async def test_the_fall_back_to_xml_is_remembered_for_that_model_alone(project):
    with ModelServer(models=[model("one:1"), model("two:1")]) as server:
        server.play(PARSE_ERROR, PARSE_ERROR, "<list_files></list_files>")
        async with Driver(project, server, model="one:1") as driver:
            await driver.ask()
            await driver.agent.switch_model("two:1")
            await driver.ask()
        assert "tools" in server.chats[-1]
        async with Driver(project, server, model="one:1") as driver:
            await driver.ask()
            assert "tools" not in server.chats[-1]
            driver.agent.set_protocol("auto")
            await driver.ask()
        assert "tools" in server.chats[-1]


@pytest.mark.parametrize("command", ["echo x >>n.txt; wc -l n.txt", "echo x >>n.txt"])
async def test_a_command_whose_output_or_files_change_is_no_loop(project, server, command):
    server.play(*[call("execute_command", command=command)] * 7)
    async with Driver(project, server) as driver:
        assert (await driver.ask()).reason == "done"
    assert contents(project) == {"n.txt": b"x\n" * 7}


@pytest.mark.parametrize(("between", "runs"), [([], 1), ([("write_to_file", {"path": "a", "content": "x"})], 2)])
async def test_a_doubled_command_runs_once_unless_an_edit_stands_between(project, server, between, runs):
    command = ("execute_command", {"command": "echo x >>n.txt"})
    server.play(Reply(calls=[command, *between, command]))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert (project / "n.txt").read_text() == "x\n" * runs


@pytest.mark.parametrize(
    ("text", "requests"),
    [
        ("Znalazłem błąd. **Teraz poprawię a.txt:**\n", 2),
        ("现在运行测试：", 2),
        ("Now let me run the tests:", 2),
        ("It is in a.txt.", 1),
        ("Done. Let me know what you think.", 1),
        ("I'll edit a.txt if you like.", 1),
        ("I will edit a.txt. Shall I?", 1),
    ],
)
async def test_an_announced_step_is_asked_for_once(project, server, text, requests):
    server.otherwise = Reply(text)
    async with Driver(project, server) as driver:
        assert (await driver.ask()).reason == "done"
    assert len(server.chats) == requests


async def test_silence_after_a_read_is_no_answer(project, server):
    server.play(call("list_files"))
    server.otherwise = Reply("")
    async with Driver(project, server) as driver:
        assert (await driver.ask("What is here?")).reason == "bad_replies"


async def test_the_model_is_told_of_an_argument_that_had_no_effect(project, server):
    server.play(call("list_files", sort_by="size"))
    async with Driver(project, server) as driver:
        await driver.ask()
    assert "Ignored: sort_by" in server.told


async def test_a_malformed_call_is_shown_and_quoted_in_the_retry(project, server):
    server.play('<tool_call>{"name": "read_file", "arguments": {"path": "odd.txt" "x"}}</tool_call>')
    async with Driver(project, server) as driver:
        await driver.ask()
    assert "odd.txt" in driver.of(events.Notice)[0].text
    assert "odd.txt" in server.told
