import json

import pytest

from tests.support.driver import treadle
from treadle.errors import TreadleError
from treadle.sessions.export import as_json, as_markdown
from treadle.sessions.importing import read_messages

CALL = {"id": "c1", "type": "function", "function": {"name": "read_file", "arguments": '{"path": "é.py"}'}}
HISTORY = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Café?"}, {"type": "image_url", "image_url": {"url": "x"}}]},
    {"role": "assistant", "content": None, "reasoning_content": "Look first.", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "```\nx = 1"},
    {"role": "assistant", "content": "Oui.", "tool_calls": None},
]
TEXT = json.dumps(HISTORY, ensure_ascii=False, indent=1)
FORMS = {
    "bom and crlf": b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode(),
    "utf-16": TEXT.encode("utf-16"),
    "blank lines": f"\n\n{TEXT}\n\n".encode(),
    "inside an object": json.dumps({"model": "m", "messages": HISTORY}).encode(),
    "json lines": "\r\n".join(map(json.dumps, HISTORY)).encode(),
    "capitals": TEXT.replace('"role": "user"', '"Role": "User"').encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "chat").write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
        return read_messages(tmp_path / "chat")

    return read


def test_a_history_is_read_whole(read):
    _, prompt, reply, result, answer = read(HISTORY)
    assert prompt.content == "Café?\n[image_url left out]"
    assert (reply.thinking, reply.calls[0].arguments) == ("Look first.", {"path": "é.py"})
    assert (result.tool, result.call_id, answer.content) == ("read_file", "c1", "Oui.")


@pytest.mark.parametrize("data", FORMS.values(), ids=FORMS)
def test_it_reads_the_same_however_it_was_saved(read, data):
    assert read(data) == read(HISTORY)


def test_anthropics_form_is_converted(read):
    use = {"type": "tool_use", "id": "c1", "name": "read_file", "input": {"path": "é.py"}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "```\nx = 1"}]}
    messages = [
        HISTORY[1],
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Look first.", "signature": "s"}, use]},
        {"role": "user", "content": [result]},
        {"role": "assistant", "content": [{"type": "text", "text": "Oui."}]},
    ]
    assert read({"system": [{"type": "text", "text": "Be brief."}], "messages": messages}) == read(HISTORY)
    messages[2]["content"] = [result | {"is_error": True}, {"type": "text", "text": "Go on."}]
    failure, prompt = read(messages)[2:4]
    assert (failure.status, prompt.role, prompt.content) == ("failed", "user", "Go on.")


def test_ollamas_images_become_a_note(read):
    [prompt] = read([{"role": "user", "content": "What is this?", "images": ["aGk="]}])
    assert prompt.content == "What is this?\n[image left out]"


def test_an_export_reads_back_the_same(read):
    assert read(as_json(read(HISTORY)).encode()) == read(HISTORY)


def test_markdown_fences_a_result_that_holds_a_fence(read):
    assert "````\n```\nx = 1\n````" in as_markdown("Title", read(HISTORY))


def test_calls_and_results_are_paired_up(read):
    second = CALL | {"id": "c2"}
    rows = [
        {"role": "assistant", "tool_calls": [CALL, second]},
        {"role": "tool", "tool_call_id": "c2", "content": "two"},
    ]
    rows += [{"role": "user", "content": "u"}, {"role": "tool", "name": "ls", "content": "orphan"}]
    found = [(message.role, message.content, len(message.calls)) for message in read(rows)]
    assert found[:3] == [("assistant", "", 2), ("tool", "No result was recorded.", 0), ("tool", "two", 0)]
    assert found[3:] == [("user", "u", 0), ("assistant", "", 1), ("tool", "orphan", 0)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"[{", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", "holds no messages"),
        (b'{"messages": []}\n{"messages": []}', "list of conversations"),
        (b"[7]", "message 1"),
        (b'[{"role": "narrator", "content": ""}]', "narrator"),
        (b'[{"role": "user", "body": "hi"}]', "no content"),
        (TEXT.encode("latin-1"), "Save the file as UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(read, data, cause):
    with pytest.raises(TreadleError, match=cause):
        read(data)


def test_the_commands_import_list_show_export_resume_and_delete(project, server):
    (project / "my chat.txt").write_text(TEXT)
    name = treadle("sessions", "import", "my chat.txt", cwd=project).stdout.strip()
    (row,) = json.loads(treadle("sessions", "list", "--json").stdout)
    assert (row["id"], row["workspace"], set(row)) == (
        name,
        str(project),
        {"id", "title", "model", "workspace", "updated"},
    )
    assert "Oui." in treadle("sessions", "show", name).stdout
    assert json.loads(treadle("sessions", "export", name, "--format", "json").stdout)[2]["tool_calls"] == [CALL]
    assert treadle("run", "--host", server.url, "--continue", "More", cwd=project).returncode == 0
    assert [message["content"] for message in server.chats[0]["messages"]][-2:] == ["Oui.", "More"]
    assert treadle("sessions", "delete", name).returncode == 0
    assert treadle("sessions", "list", "--json").stdout.strip() == "[]"
