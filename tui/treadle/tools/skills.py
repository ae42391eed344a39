"""`read_skill`."""

import asyncio
from collections.abc import Callable, Mapping

from msgspec import Struct

from treadle.errors import Refusal
from treadle.tools.base import Caption, Result, Scope, Tool
from treadle.tools.typed import typed_tool

SKILL_TOOL_NAME = "read_skill"


class SkillArguments(Struct):
    name: str


def skill_tool(skills: Callable[[], Mapping[str, tuple[str, str]]]) -> Tool:
    """`skills` gives each skill's path and text, by its name. The text has been through the door."""

    async def read_skill(arguments: SkillArguments, scope: Scope) -> Result:
        found = await asyncio.to_thread(skills)
        name = "-".join(arguments.name.lower().split())
        if name not in found:
            raise Refusal(f"There is no skill {name!r}. Choose from: {', '.join(found)}.")
        path, text = found[name]
        body = f"From {path}. Paths in it start from that folder.\n\n{text[: scope.budget]}"
        if len(text) > scope.budget:
            body += f"\n(Read {path} for the rest.)"
        return Result(body, name)

    return typed_tool(
        SKILL_TOOL_NAME,
        "Read a skill's instructions.",
        SkillArguments,
        read_skill,
        kind="read",
        caption=Caption("skill", "name"),
        offered=lambda: bool(skills()),
    )
