from itertools import groupby, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import patches, replies
from tests.support.replies import (
    DIALECTS,
    FAITHFUL,
    FAULTY,
    MEANT,
    QUOTED,
    R_INVOKE,
    TRANSPORTED,
    W,
    scan,
    tagged,
    written,
)
from treadle.events import Draft
from treadle.messages import Text, Thinking
from treadle.protocols.aliases import Toolbox
from treadle.protocols.scan import Scanner

TAG_FORMS = (tagged, replies.qwen, replies.glm)
EVERY_REPLY = [
    *(case["reply"] for name in ("replies.jsonl", "replies-2.jsonl") for case in replies.load(name)),
    *(reply for reply, _ in patches.APPLIED.values()),
    *patches.SHOWN.values(),
    *(reply for reply, _ in DIALECTS.values()),
    *MEANT.values(),
    *QUOTED.values(),
    *FAULTY.values(),
    *(form(content, path) for path, content in FAITHFUL for form in TAG_FORMS),
]


def text_of(shown, kind=Text):
    return "".join(piece.text for piece in shown if isinstance(piece, kind))


def outcome(*chunks):
    shown, reading = scan(*chunks)
    return [(kind, text_of(run, kind)) for kind, run in groupby(shown, type)], reading


@pytest.mark.parametrize("name", DIALECTS)
def test_a_dialect_gives_its_calls_and_shows_no_markup(name):
    reply, calls = DIALECTS[name]
    shown, reading = scan(f"On it.\n{reply}")
    assert (list(reading.calls), reading.fault) == (calls, "")
    assert reading.content == text_of(shown).strip() == "On it."
    assert list(scan(reply)[1].calls) == calls


@pytest.mark.parametrize("name", MEANT)
def test_a_call_among_other_text_runs(name):
    answer = "none" if name == "after an example" else "all"
    _, reading = scan(MEANT[name], answer=answer)
    assert (reading.calls, reading.fault) == ((W,), "")


@pytest.mark.parametrize("name", QUOTED)
def test_a_quotation_stays_prose(name):
    _, reading = scan(QUOTED[name], answer="none")
    assert (reading.calls, reading.fault, reading.content) == ((), "", QUOTED[name])


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_call_is_reported_and_not_run(name):
    shown, reading = scan(FAULTY[name])
    assert reading.fault and not reading.calls
    assert "write_to_file>" not in text_of(shown) or name == "closed twice"


@pytest.mark.parametrize("form", TAG_FORMS)
@pytest.mark.parametrize(("path", "content"), FAITHFUL)
def test_content_arrives_unaltered(form, path, content):
    _, reading = scan(form(content, path))
    assert (reading.calls, reading.content) == ((written(content, path),), "")


@pytest.mark.parametrize(("path", "sent", "meant"), TRANSPORTED)
def test_plain_transport_is_undone(path, sent, meant):
    assert scan(tagged(sent, path))[1].calls == (written(meant, path),)


@pytest.mark.parametrize("truncated", [True, False])
def test_no_beginning_of_a_reply_writes_part_of_a_file(truncated):
    for reply, calls in DIALECTS.values():
        whole = [call.arguments.get("content") for call in calls]
        for cut in range(len(reply) if calls == [W] else 0):
            for call in scan(reply[:cut], truncated=truncated)[1].calls:
                assert call.arguments.get("content") in (None, *whole), reply[:cut]


@pytest.mark.parametrize(
    "reply", [replies.W_TAGS + replies.W_QWEN[:70], f"<function_calls>{replies.W_PYTHON}\n{replies.R_PYTHON[:-4]}"]
)
def test_calls_before_a_cut_off_one_are_kept(reply):
    _, reading = scan(reply, truncated=True)
    assert reading.calls == (W,)
    assert "ended inside a tool call" in reading.fault


def test_calls_after_a_malformed_one_do_not_run():
    _, reading = scan(FAULTY["unescaped quotes"] + replies.R_TAGS)
    assert "malformed" in reading.fault and not reading.calls


def test_thinking_streams_apart_from_prose():
    shown, reading = scan(*"<think>Hmm.</think>\nYes.")
    assert (text_of(shown, Thinking), text_of(shown)) == ("Hmm.", "\nYes.")
    assert (reading.thinking, reading.content) == ("Hmm.", "Yes.")


def test_a_file_is_drafted_as_it_is_written():
    scanner = Scanner(Toolbox(replies.TOOLS, replies.KNOWN))
    assert scanner.feed("<write_to_file><path>a.py</path><content>\nx") == [Draft("a.py", "x")]
    assert scanner.feed(" < 1\n</cont") == [Draft("a.py", " < 1\n")]
    assert scanner.feed("ent></write_to_file>") + scanner.close() == []


@pytest.mark.parametrize(
    "text",
    [
        "Hello wor",
        "Hel",
        "if a < b",
        "a[0",
        "use `<read_file><pa",
        "```python\nx = {",
        '```json\n{"name": "a", "v',
        "<b>x",
    ],
)
def test_prose_is_not_held_back(text):
    assert text_of(Scanner(Toolbox(replies.TOOLS, replies.KNOWN)).feed(text)) == text


def test_another_agents_closing_call_is_the_answer():
    _, reading = scan("<attempt_completion>\n<result>\nAll done.\n</result>\n</attempt_completion>")
    assert (reading.content, reading.calls) == ("All done.", ())


def test_every_reply_reads_the_same_a_character_at_a_time():
    for reply in EVERY_REPLY:
        assert outcome(*reply) == outcome(reply), reply


@st.composite
def spliced(draw):
    """Whole replies and scraps of them, run together."""
    parts = []
    for reply in draw(st.lists(st.sampled_from(EVERY_REPLY), min_size=1, max_size=4)):
        start, end = (draw(st.none() | st.integers(0, len(reply))) for _ in range(2))
        parts += [reply[start:end], draw(st.text("<>{[`\"'\\\n ", max_size=3))]
    return "".join(parts)


@settings(max_examples=300)
@given(spliced(), st.lists(st.integers(0, 1000)))
def test_a_reply_split_at_any_points_reads_as_the_whole_does(reply, points):
    cuts = [0, *sorted(point % (len(reply) + 1) for point in points), len(reply)]
    assert outcome(*(reply[start:end] for start, end in pairwise(cuts))) == outcome(reply)


def test_a_call_in_a_message_to_the_user_runs_only_if_it_is_the_whole_message():
    assert scan(f"to=user<|message|>{R_INVOKE}<|eot|>")[1].calls
    reading = scan(f"to=user<|message|>It goes so.\n{R_INVOKE}<|eot|>")[1]
    assert (reading.calls, reading.content) == ((), f"It goes so.\n{R_INVOKE}")


def test_special_tokens_in_a_sentence_run_unless_the_model_disowns_them():
    reply = "Looking <|tool_call_start|>[read_file(path='b.py')]<|tool_call_end|> now"
    assert scan(reply)[1].calls == (replies.R,)
    assert scan(reply, answer="none")[1].calls == ()
