"""Whether a call or a patch among words is meant: the reply's form says, or else the model does."""

import pytest

from tests.support.doubtful import DELETE, EDIT, MEANT, PATCH, SHOWN
from tests.support.driver import Driver, contents, write
from tests.support.patches import FILES, RAKU, fence, hermes
from tests.support.server import MODEL, Reply, model
from treadle.events import ActionProposal, Decision, Notice

UNCHANGED = {name: text.encode() for name, text in FILES.items()}
EDITED = UNCHANGED | {"clay.txt": RAKU["clay.txt"].encode()}
FOR_EXAMPLE = ["For example:", "Per esempio:", "Na przykład:", "예를 들어:", "例如：", "**Zum Beispiel:**"]
DELETING_DIFF = f"--- a/q.sql\n+++ /dev/null\n@@ -1 +0,0 @@\n-{FILES['q.sql']}"
OFFERS = ["Shall I apply it?", "Soll ich das anwenden?", "要应用吗？", "هل أطبقه؟"]


async def play(project, server, *replies, decisions=(), **flags):
    write(project, FILES)
    server.play(*replies)
    async with Driver(project, server, model=MODEL, approve="edits", **flags) as driver:
        driver.decisions += decisions
        assert (await driver.ask("Tidy @clay.txt and @q.sql")).reason == "done"
    return driver


def questions(server):
    return [chat for chat in server.chats if "format" in chat]


@pytest.mark.parametrize(
    "reply",
    [
        *(f"{lead}\n{DELETE}" for lead in FOR_EXAMPLE),
        *(PATCH + offer for offer in OFFERS),
        f"Tak wygląda to wywołanie.\n{DELETE}Nie wykonam go.",
        "Per esempio:\n" + hermes("write_to_file", path="clay.txt", content="x\n"),
    ],
)
async def test_without_an_answer_what_looks_shown_is_left_undone_in_any_language(project, server, reply):
    driver = await play(project, server, reply)
    assert contents(project) == UNCHANGED
    [notice] = driver.of(Notice)
    assert notice.text.startswith("Not carried out") and "did not say" in notice.text
    assert len(server.chats) == 2


@pytest.mark.parametrize("reply", [reply for _, reply in SHOWN])
async def test_what_the_model_disowns_is_left_undone(project, server, reply):
    await play(project, server, reply, '"example"')
    assert (contents(project), len(server.chats)) == (UNCHANGED, 2)


@pytest.mark.parametrize("reply", [reply for _, reply in MEANT])
async def test_what_the_model_says_it_means_is_carried_out(project, server, reply):
    driver = await play(project, server, reply, '"apply"')
    assert [result.status for result in driver.results] == ["ok"]
    assert contents(project) != UNCHANGED


async def play_small(project, server, *replies, decisions=()):
    server.models = [model(parameters=3 * 10**9)]
    return await play(project, server, *replies, decisions=decisions, protocol="xml")


async def test_a_small_model_is_believed_about_an_edit(project, server):
    driver = await play_small(project, server, f"Voici :\n{EDIT}", '"apply"')
    assert (driver.proposals, contents(project)) == ([], EDITED)


@pytest.mark.parametrize(("approved", "expected"), [(True, EDITED), (False, UNCHANGED)])
async def test_a_small_model_s_edit_that_may_be_an_offer_is_put_to_the_user(project, server, approved, expected):
    replies = (f"Voici :\n{EDIT}Je l'applique ?", '"apply"')
    driver = await play_small(project, server, *replies, decisions=[Decision(approved)])
    assert [type(proposal) for proposal in driver.proposals] == [ActionProposal]
    assert contents(project) == expected


@pytest.mark.parametrize("reply", [f"Voici :\n{DELETE}", f"Voici :\n{fence(DELETING_DIFF)}Voilà."])
async def test_a_small_model_s_deletion_is_always_put_to_the_user(project, server, reply):
    driver = await play_small(project, server, reply, '"apply"', decisions=[Decision(False)])
    assert [type(proposal) for proposal in driver.proposals] == [ActionProposal]
    assert contents(project) == UNCHANGED


async def test_a_small_model_that_only_reports_a_change_is_asked_to_make_it(project, server):
    driver = await play_small(project, server, "I have changed it.", '"change"', EDIT)
    assert [notice.text for notice in driver.of(Notice)] == ["No file has been changed. Asking the model to go on."]
    assert contents(project) == EDITED


async def test_a_small_model_that_still_changes_nothing_is_asked_only_once(project, server):
    await play_small(project, server, "I have changed it.", '"change"', "It was right already.")
    assert (len(server.chats), contents(project)) == (3, UNCHANGED)


async def test_a_small_model_s_answer_to_a_question_ends_the_turn(project, server):
    driver = await play_small(project, server, "It lists three clays.", '"question"')
    assert (len(server.chats), driver.of(Notice)) == (2, [])


async def test_the_model_may_mean_only_the_last_of_several(project, server):
    other = hermes("replace_in_file", path="q.sql", old_text="1", new_text="2")
    await play(project, server, f"Ad esempio:\n{other}Ora quella vera:\n{EDIT}", '"last"')
    assert (contents(project), len(questions(server))) == (EDITED, 1)


async def test_a_server_that_refuses_the_question_loses_no_reply(project, server):
    driver = await play(project, server, PATCH + OFFERS[0], Reply(status=400, error="no schemas here"))
    assert contents(project) == UNCHANGED
    assert "the patch to clay.txt" in driver.of(Notice)[0].text


@pytest.mark.parametrize("protocol", ["native", "xml"])
async def test_the_question_extends_the_request_and_is_not_saved(project, server, protocol):
    reply = f"Voici :\n{EDIT}"
    await play(project, server, reply, '"apply"', protocol=protocol)
    first, question, last = server.chats
    assert question["messages"][:-1] == [*first["messages"], {"role": "assistant", "content": reply}]
    assert question.get("tools") == first.get("tools")
    assert "apply" in question["format"]["enum"]
    assert question["messages"][-1] not in last["messages"]


@pytest.mark.parametrize(
    "reply",
    [
        "The list has three clays: ball, stone and terra.",
        f"A deletion is `{DELETE.replace(chr(10), '')}`.",
        EDIT,
        PATCH,
        f"Zmieniam listę.\n{EDIT}",
        "Let me look:\n<read_file><path>kiln.py</path></read_file>",
        Reply("I'll change it:\n" + PATCH, calls=[("write_to_file", {"path": "clay.txt", "content": "a\n"})]),
    ],
)
async def test_an_ordinary_reply_brings_no_question(project, server, reply):
    driver = await play(project, server, reply)
    assert (questions(server), driver.of(Notice)) == ([], [])


async def test_a_patch_in_a_plan_stays_text_and_brings_no_question(project, server):
    write(project, FILES)
    server.play(f"The plan:\n{PATCH}")
    async with Driver(project, server, model=MODEL) as driver:
        driver.agent.planning = True
        await driver.ask()
    assert (len(server.chats), driver.results) == (1, [])
