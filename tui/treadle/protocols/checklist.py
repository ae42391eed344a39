"""The model's `task_progress` checklist."""

import re
from collections.abc import Sequence

from treadle.events import Plan, Step
from treadle.messages import PROGRESS, Message

_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])?\s*\[(.?)\]\s*(.*\S)")
_MOST_STEPS = 50


def latest_plan(messages: Sequence[Message]) -> Plan | None:
    for message in reversed(messages):
        for call in reversed(message.calls):
            given = call.arguments.get(PROGRESS) or ""
            lines = map(str, given) if isinstance(given, list) else str(given).splitlines()
            steps = [Step(item[2], item[1] in ("x", "X", "✓", "✔")) for line in lines if (item := _ITEM.match(line))]
            if steps:
                return Plan(tuple(steps[:_MOST_STEPS]))
    return None


def checklist(plan: Plan) -> str:
    return "\n".join(f"- [{'x' if step.done else ' '}] {step.text}" for step in plan.steps)
