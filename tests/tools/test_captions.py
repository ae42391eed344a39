import pytest

from treadle.config import Config
from treadle.messages import ToolCall
from treadle.wiring import build_agent


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("list_files", {}, "list ."),
        ("move_file", {"path": "a.py", "new_path": "b.py"}, "move a.py → b.py"),
        ("delete_file", {"path": "a.py"}, "delete a.py"),
        ("find_code", {"query": "vat rate"}, "find vat rate"),
        ("read_skill", {"name": "release"}, "skill release"),
        ("read_job", {"id": 2}, "read job 2"),
        ("stop_job", {"id": 2}, "stop job 2"),
        ("execute_command", {"command": "cd a\nmake"}, "run cd a ↵ make"),
        ("apply_patch", {"patch": "*** Delete File: a.py\n*** Add File: b.py\n+x\n"}, "patch a.py, b.py"),
        ("stock__add", {"a": 1}, 'stock__add {"a": 1}'),
    ],
)
async def test_a_call_is_named_by_its_verb_and_what_it_acts_on(project, name, arguments, expected):
    agent = build_agent(Config(), project, None)
    assert agent.describe(ToolCall(name, arguments)).caption == expected
    await agent.close()
