"""`update_plan`. The plan is read from the calls in the conversation, so the tool has only to acknowledge it."""

from typing import Any

from treadle.messages import PROGRESS, Spellings, ToolSpec
from treadle.tools.base import Caption, Scope, Tool
from treadle.tools.result import Result


async def _acknowledge(arguments: dict[str, Any], scope: Scope) -> Result:
    return Result("Noted.")


UPDATE_PLAN = Tool(
    ToolSpec(
        "update_plan",
        "Keep a checklist for a long task. Call it beside other calls.",
        {
            "type": "object",
            "properties": {PROGRESS: {"type": "string", "description": 'lines of "- [x] done" and "- [ ] to do"'}},
        },
        kind="read",
        spellings=Spellings("todo_write update_todo_list write_todos", {PROGRESS: "plan steps todos checklist"}),
    ),
    _acknowledge,
    caption=Caption("plan", lambda arguments: "", has_row=False),
)
