import pytest

from tests.support.replies import KNOWN, TOOLS
from treadle.messages import ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.coercion import coerce
from treadle.tools.base import spec

A = {"path": "a"}


@pytest.mark.parametrize(
    ("name", "arguments", "our_name", "ours"),
    [
        ("Read", {"file_path": "a", "offset": 5, "limit": "3"}, "read_file", A | {"start_line": 5, "end_line": 7}),
        ("functions.readFile", {"target_file": "a", "endLine": None}, "read_file", A),
        ("read_file<|channel|>commentary", {"arguments": '{"path": "a"}'}, "read_file", A),
        ("list_dir", {"directory": "a"}, "list_files", A),
        ("grep", {"regex": "x", "dir": "a"}, "search_files", A | {"pattern": "x"}),
        ("Bash", {"cmd": "ls"}, "execute_command", {"command": "ls"}),
        ("shell", {"command": ["bash", "-lc", "ls | wc"]}, "execute_command", {"command": "ls | wc"}),
        ("shell", {"command": ["cat", "a b"]}, "execute_command", {"command": "cat 'a b'"}),
        ("save_file", {"filename": "a", "text": 42}, "write_to_file", A | {"content": "42"}),
        ("write", {"text": "no", "content": "yes"}, "write_to_file", {"text": "no", "content": "yes"}),
        ("write", {"path": "a.json", "content": [1]}, "write_to_file", {"path": "a.json", "content": "[\n  1\n]\n"}),
        ("str_replace_editor", A | {"command": "create", "file_text": "x"}, "write_to_file", A | {"content": "x"}),
        ("str_replace_editor", A | {"command": "view", "view_range": [2, -1]}, "read_file", A | {"start_line": 2}),
        (
            "ls",
            {"task_progress": ["a", {"task": "b", "done": True}]},
            "list_files",
            {"task_progress": "- [ ] a\n- [x] b"},
        ),
        ("mv", {"source": "a", "destination": "b"}, "move_file", A | {"new_path": "b"}),
        ("remove_file", {"target_file": "a"}, "delete_file", A),
        ("codebase_search", {"query": "x", "explanation": "y"}, "find_code", {"query": "x", "explanation": "y"}),
        ("Glob", {"pattern": "*.py"}, "list_files", {"glob": "*.py"}),
        ("grep", {"query": "x", "include_pattern": "*.py"}, "search_files", {"pattern": "x", "glob": "*.py"}),
        ("sh", {"workdir": "a", "is_background": True}, "execute_command", {"cwd": "a", "background": True}),
        ("view", {"view_range": [1, 2], "start_line": 5}, "read_file", {"view_range": [1, 2], "start_line": 5}),
        (
            "multi_edit",
            A | {"edits": [{"old": "1", "new": "2"}, {"old": "3", "new": "4", "count": 2}]},
            "replace_in_file",
            A
            | {"old_text": "1", "new_text": "2", "count": 2, "edits": [{"old_text": "3", "new_text": "4", "count": 2}]},
        ),
        ("sh", {"command": "git apply -R <<X\nX"}, "execute_command", {"command": "git apply -R <<X\nX"}),
        ("fly", {"file": "a"}, "fly", {"file": "a"}),
    ],
)
def test_other_agents_calls_become_ours(name, arguments, our_name, ours):
    call = Toolbox(TOOLS, KNOWN).canonical(ToolCall(name, arguments, "id"))
    assert (call, call.id) == (ToolCall(our_name, ours), "id")


def test_a_tool_that_is_offered_keeps_its_name_and_arguments():
    toolbox = Toolbox([*TOOLS, spec("write_file", "Upload.", {"file": "string", "data": "string"})], KNOWN)
    call = ToolCall("write_file", {"file": "a", "data": "1", "extra": None})
    assert toolbox.canonical(call) == call


@pytest.mark.parametrize(
    ("value", "schema", "expected"),
    [
        ("3.0", {"type": "integer"}, 3),
        ("three", {"type": "integer"}, "three"),
        ("[1]", {"type": "string"}, "[1]"),
        ("[1]", {"type": ["string", "array"]}, [1]),
        ("[a]", {"type": ["string", "array"]}, "[a]"),
        ("False", {"anyOf": [{"type": "boolean"}, {"type": "null"}]}, False),
        ("a\nb", {"type": "array", "items": {"type": "string"}}, ["a", "b"]),
        ('{"n": "1"}', {"type": "array", "items": {"properties": {"n": {"type": "number"}}}}, [{"n": 1}]),
        ("1", {}, "1"),
    ],
)
def test_a_value_takes_the_schemas_type_if_it_can(value, schema, expected):
    assert repr(coerce(value, schema)) == repr(expected)
