"""Patches, from a reply's text to the files. The tables go straight to the tools, since the loop is slower."""

import difflib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.driver import Driver, contents, write
from tests.support.patches import APPLIED, DIFF, ENVELOPE, FILES, RAKU, REFUSED, SHOWN, diff, envelope, fence
from tests.support.replies import KNOWN, TOOLS, scan
from tests.support.server import MODEL, Reply, call
from treadle.changes.matching import apply_edits
from treadle.changes.patches.files import file_patches
from treadle.changes.patches.passages import passages
from treadle.changes.staging import Staging
from treadle.errors import Refusal
from treadle.events import ActionProposal, CallStarted, Decision, FileProposal
from treadle.protocols.aliases import Toolbox
from treadle.protocols.scan import Scanner
from treadle.tools.base import Scope
from treadle.tools.door import Door
from treadle.tools.patch import APPLY_PATCH
from treadle.tools.write import REPLACE_IN_FILE, WRITE_TO_FILE
from treadle.workspace.folder import Workspace

WRITERS = {tool.spec.name: tool for tool in (APPLY_PATCH, REPLACE_IN_FILE, WRITE_TO_FILE)}


def encoded(files):
    return {name: text if text is None else text.encode() for name, text in files.items()}


async def changed(project, reply, answer="all"):
    write(project, FILES)
    door = Door(Workspace(project))
    for name, data in encoded(FILES).items():
        door.saw(name, data, fresh=False)
    scope = Scope(door.workspace, 4000, None, door, Staging(door.workspace), None)
    for each in scan(reply, workspace=door.workspace, answer=answer)[1].calls:
        outcome = await WRITERS[each.name].prepare(each.arguments, scope)
        scope.staging.add(*(outcome if each.name == "apply_patch" else [outcome]))
    return {name: scope.staging.read(name) for edit in scope.staging.changes for name in (edit.source, edit.path)}


async def play(project, server, *replies, files=FILES, decisions=(), **flags):
    write(project, files)
    server.play(*replies)
    async with Driver(project, server, model=MODEL, **flags) as driver:
        driver.decisions += decisions
        await driver.ask()
    return driver


@pytest.mark.parametrize("name", APPLIED)
async def test_a_patch_makes_its_changes(project, name):
    reply, expected = APPLIED[name]
    answer = "last" if name == "blocks, after an example" else "all"
    assert await changed(project, reply, answer) == encoded(expected)


@pytest.mark.parametrize("name", REFUSED)
async def test_a_patch_that_does_not_fit_is_refused_whole(project, name):
    reply, advice = REFUSED[name]
    with pytest.raises(Refusal, match=advice):
        await changed(project, reply)


@pytest.mark.parametrize("name", SHOWN)
def test_a_patch_that_is_only_shown_stays_prose(name):
    reading = scan(SHOWN[name], answer="none")[1]
    assert (reading.calls, reading.fault, reading.content) == ((), "", SHOWN[name].strip())


@pytest.mark.parametrize("reply", [fence(DIFF), DIFF, ENVELOPE])
def test_no_part_of_a_cut_off_patch_is_applied(reply):
    for cut in range(reply.index("-stone"), len(reply) - 4):
        reading = scan(reply[:cut], truncated=True)[1]
        assert "ended inside a patch" in reading.fault and not reading.calls


LINES = st.lists(st.sampled_from(["a\n", "b\n", "  a\n", "\n", "```\n", "-- a\n", "@@\n", "+c\n"]), max_size=14)


@settings(max_examples=150)
@given(LINES, LINES, st.integers(0, 3))
def test_a_true_diff_gives_its_new_text_however_alike_the_lines_are(old, new, context):
    text = "".join(difflib.unified_diff(["top\n", *old], ["top\n", *new], "a/f", "b/f", n=context))
    for patch in file_patches(passages(fence(text))):
        assert apply_edits("".join(["top\n", *old]), patch.hunks) == "".join(["top\n", *new])


def test_a_plan_may_show_a_patch():
    scanner = Scanner(Toolbox(TOOLS[:3], KNOWN))
    scanner.feed(f"I'll make this change:\n{ENVELOPE}")
    scanner.close()
    assert ENVELOPE.strip() in scanner.reading().content


async def test_a_patch_is_one_proposal_and_leaves_the_prose(project, server):
    reply = f"I'll do it.\n{APPLIED['envelope, everything'][0]}That is all."
    driver = await play(project, server, reply, '"apply"', whole_sets=True)
    [proposal] = driver.proposals
    assert [file.edit.letter for file in proposal.files] == ["R", "D", "A"]
    assert contents(project)["mud/a.txt"] == RAKU["clay.txt"].encode()
    assert driver.of(CallStarted)[0].caption == "patch clay.txt, q.sql, new.txt"
    assert server.chats[2]["messages"][2]["content"] == "I'll do it.\nThat is all."
    assert "apply_patch" not in str(server.chats[2]["tools"])


async def test_a_diff_as_content_is_applied(project, server):
    await play(project, server, call("write_to_file", path="clay.txt", content=DIFF))
    assert contents(project) == encoded(FILES | RAKU)


async def test_a_patch_as_a_command_is_proposed_as_an_edit(project, server):
    command = f"apply_patch <<'PATCH'\n{ENVELOPE}PATCH\npytest"
    driver = await play(project, server, call("execute_command", command=command, background=True))
    assert [type(proposal) for proposal in driver.proposals] == [FileProposal]
    assert contents(project) == encoded(FILES | RAKU)
    assert "Ignored: background, rest_of_command" in driver.results[0].result


async def test_a_diff_that_reports_an_edit_is_not_applied_again(project, server):
    edit = call("replace_in_file", path="clay.txt", old_text="terra\n", new_text="terra\ngrog\n")
    driver = await play(project, server, edit, "Done:\n" + fence(diff("clay.txt", "@@\n terra\n+grog\n")))
    assert (len(driver.results), contents(project)["clay.txt"]) == (1, b"ball\nstone\nterra\ngrog\n")


async def test_a_patch_does_not_add_over_an_unread_file(project, server):
    driver = await play(project, server, envelope("*** Add File: clay.txt\n+x\n"))
    assert "have not read it" in driver.results[0].result
    assert contents(project) == encoded(FILES)


async def test_a_patch_of_a_secret_asks_first(project, server):
    reply, files = diff(".env", "@@\n-TOKEN=a\n+TOKEN=b\n"), {".env": "TOKEN=hunter2\n"}
    driver = await play(project, server, reply, files=files, decisions=[Decision(False)])
    assert [type(proposal) for proposal in driver.proposals] == [ActionProposal]
    assert "hunter2" not in str(server.chats)


async def test_a_malformed_call_alone_is_quoted_back(project, server):
    await play(project, server, Reply('<think>Hm.</think>Before.\n<tool_call>{"name": oops}</tool_call>\nAfter.'))
    assert server.chats[1]["messages"][-1]["content"].endswith(
        '```\n<tool_call>{"name": oops}</tool_call>\n```\n</tool_response>'
    )
