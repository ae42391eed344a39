import os

import pytest

from tests.support.driver import Driver, write
from tests.support.server import Reply, call, tokens
from treadle import events

TASK = "Audit every ledger and report the total."
# By the 80th step the list of calls that stands in for a summary has outgrown its room. STEPS=200 is the long form.
STEPS = int(os.environ.get("STEPS", "80"))


def is_summary_request(body):
    return "Summarise" in body["messages"][-1]["content"]


def ledgers(project, count):
    write(
        project,
        {f"l{n}.txt": "".join(f"entry {n}.{row} costs {row * n}\n" for row in range(300)) for n in range(count)},
    )


@pytest.mark.parametrize(
    ("protocol", "summary"),
    [("xml", Reply("Read many ledgers.")), ("native", Reply(status=500, error="no"))],
    ids=["summaries work", "summaries fail"],
)
async def test_many_steps_in_a_small_window_never_overflow_or_lose_the_task(project, server, protocol, summary):
    ledgers(project, STEPS)
    steps = []

    def model(body):
        if is_summary_request(body):
            return summary
        steps.append(str(body["messages"]))
        plan = {"task_progress": "- [ ] Add them up"} if len(steps) == 1 else {}
        return call("read_file", path=f"l{len(steps) - 1}.txt", **plan) if len(steps) <= STEPS else Reply("Done.")

    server.otherwise = model
    async with Driver(project, server, num_ctx=4096, max_steps=STEPS + 2, protocol=protocol) as driver:
        assert (await driver.ask(TASK)).reason == "done"
        stored = driver.agent.session.log.messages
    assert server.overflows == 0
    assert all(TASK in step for step in steps)
    assert all("Add them up" in step for step in steps[1:])
    assert all(f"entry {number}.1 " in step for number, step in enumerate(steps[1 : STEPS + 1]))
    assert sum("entry" in message.content for message in stored if message.role == "tool") == STEPS


async def test_stale_output_goes_first_with_no_side_request(project, server):
    ledgers(project, 6)
    server.play(*(call("read_file", path=f"l{n}.txt") for n in range(6)))
    async with Driver(project, server, num_ctx=6144) as driver:
        await driver.ask(TASK)
    assert any("Compacted" in notice.text for notice in driver.of(events.Notice))
    assert not any(map(is_summary_request, server.chats))


async def test_an_overflow_error_compacts_and_retries(project, server):
    ledgers(project, 2)
    overflow = Reply(status=400, error="the request exceeds the available context size")
    server.play(call("read_file", path="l0.txt"), call("read_file", path="l1.txt"), overflow)
    async with Driver(project, server) as driver:
        assert (await driver.ask(TASK)).reason == "done"
    assert TASK in str(server.chats[-1])
    assert "entry 0.1 " not in str(server.chats[-1])


async def test_compacting_on_demand_keeps_the_requests_and_the_stored_history(project, server):
    server.play("A long answer. " * 90, "Second answer.", "We talked twice.")
    async with Driver(project, server) as driver:
        await driver.ask("First wish")
        await driver.ask("Second wish")
        assert [event async for event in driver.agent.compact()][-1].reason == "done"
        await driver.ask("Third wish")
        assert "A long answer" in driver.agent.session.log.messages[2].content
    sent = str(server.chats[-1]["messages"])
    assert all(words in sent for words in ("First wish", "Second wish", "Third wish", "We talked twice."))
    assert "A long answer" not in sent


async def test_compacting_on_demand_keeps_a_conversation_that_is_shorter_than_its_summary(project, server):
    server.play("A short answer.", "A rambling summary. " * 20)
    async with Driver(project, server) as driver:
        await driver.ask("First wish")
        events = [event async for event in driver.agent.compact()]
        await driver.ask("Second wish")
    assert "stays as it is" in str(events)
    sent = str(server.chats[-1]["messages"])
    assert "A short answer." in sent
    assert "rambling" not in sent


async def test_many_long_requests_still_fit(project, server):
    async with Driver(project, server, num_ctx=2048) as driver:
        for number in range(25):
            assert (await driver.ask(f"Wish {number}: " + "and more " * 100)).reason == "done"
    assert server.overflows == 0
    assert "Wish 0" in str(server.chats[-1])


async def test_a_prompt_larger_than_the_window_is_refused_and_does_not_spoil_the_next(project, server):
    async with Driver(project, server, num_ctx=2048) as driver:
        for size in (1900, 30_000):
            end = await driver.ask("word " * size)
            assert (end.reason, "--num-ctx" in end.message) == ("error", True)
        assert (await driver.ask("Short")).reason == "done"


async def test_a_file_that_compaction_dropped_counts_as_unread(project, server):
    write(project, {"keep.txt": "precious line\n" * 100})
    server.play(call("read_file", path="keep.txt"), "Read.", "It was read.")
    async with Driver(project, server) as driver:
        await driver.ask()
        assert "Compacted" in str([event async for event in driver.agent.compact()])
        server.play(call("write_to_file", path="keep.txt", content="gone\n"))
        await driver.ask()
    assert "have not read it" in server.told
    assert (project / "keep.txt").read_text().startswith("precious")


async def test_the_summariser_reads_whole_replies_and_what_follows_the_command(project, server):
    reply = " ".join(f"point {number}." for number in range(230))
    server.play(reply, "Many points.")
    async with Driver(project, server, num_ctx=32768) as driver:
        await driver.ask()
        assert [event async for event in driver.agent.compact("keep what concerns VAT")][-1].reason == "done"
    assert reply in str(server.chats[-1])
    assert "keep what concerns VAT" in server.told


async def test_compaction_keeps_long_prompts_and_reasons_whole(project, server):
    prompt, reason = (" ".join(f"{word} {number}" for number in range(200)) for word in ("wish", "because"))
    server.play(call("write_to_file", path="a", content="x"), "A long answer. " * 300, "Nothing was written.")
    async with Driver(project, server) as driver:
        driver.decisions = [events.Decision(False, note=reason)]
        await driver.ask(prompt)
        assert "Compacted" in str([event async for event in driver.agent.compact()])
        await driver.ask()
    assert prompt in str(server.chats[-1])
    assert reason in str(server.chats[-1])


async def test_compaction_drops_the_oldest_down_to_half_and_keeps_the_work_in_view(project, server):
    ledgers(project, 9)
    skill = "---\ndescription: Reports\n---\nReport as a stork table.\n" + "Be thorough. " * 20
    write(project, {".agents/skills/report/SKILL.md": skill})
    failing = "echo test session starts; seq 400; echo 'AssertionError: 3 !'= 4; echo '1 failed in 0.1s'; exit 1"
    server.play(call("read_skill", name="report"), call("execute_command", command=failing))
    server.play(*(call("read_file", path=f"l{n}.txt") for n in range(9)))
    async with Driver(project, server, num_ctx=24576) as driver:
        await driver.ask(TASK)
    after = next(chat for chat in server.chats if "Output dropped" in str(chat))
    step = server.chats.index(after) - 3
    sent = str(after["messages"])
    assert 24576 * 0.3 < tokens(after) <= 24576 * 0.55
    assert "entry 0.1 " not in sent
    assert all(f"entry {newest}.1 " in sent for newest in (step - 1, step))
    assert "Report as a stork table" in sent
    assert "AssertionError: 3 != 4" in sent
    compacted = next(at for at, event in enumerate(driver.events) if "Compacted" in str(event))
    assert driver.events[compacted + 1].context_tokens <= 24576 // 2


async def test_a_skill_and_the_plan_outlast_a_summary_that_leaves_them_out(project, server):
    write(project, {".agents/skills/report/SKILL.md": "---\ndescription: Reports\n---\nReport as a stork table.\n"})
    server.play(call("read_skill", name="report", task_progress="- [x] Count rows"), "Rows. " * 400, "Rows were read.")
    async with Driver(project, server, num_ctx=8192) as driver:
        await driver.ask(TASK)
        assert "Compacted" in str([event async for event in driver.agent.compact()])
        await driver.ask()
    assert all(words in str(server.chats[-1]) for words in ("stork table", "Count rows", "Rows were read."))


@pytest.mark.parametrize(("later", "is_kept"), [("echo hello", True), ("same", False), ("./pytest -q", False)])
async def test_a_failure_outlasts_compaction_only_until_a_later_run_passes(project, server, later, is_kept):
    write(project, {"pytest": "#!/bin/sh\necho all passed\n"})
    (project / "pytest").chmod(0o755)
    fails_once = "test -e ran || { touch ran; echo 8 failed; exit 1; }"
    commands = [fails_once, fails_once if later == "same" else later]
    server.play(*(call("execute_command", command=each) for each in commands), "Words. " * 400, "Nothing is edited.")
    async with Driver(project, server) as driver:
        await driver.ask(TASK)
        assert "Compacted" in str([event async for event in driver.agent.compact()])
        await driver.ask()
    sent = "\n".join(message["content"] for message in server.chats[-1]["messages"])
    assert ("8 failed" in sent) == is_kept
    assert "so some may no longer hold.\n\nNotes on the work so far:\nNothing is edited." in sent
