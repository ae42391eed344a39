"""`read_skill`."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from msgspec import Struct

from treadle.errors import Refusal
from treadle.tools.base import Caption, Result, Scope, Tool
from treadle.tools.typed import typed_tool

SKILL_TOOL_NAME = "read_skill"


@dataclass(frozen=True, slots=True)
class Skill:
    path: str
    text: str
    """It has been through the door."""
    open_folder: Callable[[], None]
    """Lets the model read the skill's other files."""


class SkillArguments(Struct):
    name: str


def skill_tool(skills: Callable[[], Mapping[str, Skill]]) -> Tool:
    """`skills` gives the skills as they are now, by name."""

    async def read_skill(arguments: SkillArguments, scope: Scope) -> Result:
        found = await asyncio.to_thread(skills)
        name = "-".join(arguments.name.lower().split())
        if name not in found:
            raise Refusal(f"There is no skill {name!r}. Choose from: {', '.join(found)}.")
        skill = found[name]
        skill.open_folder()
        body = f"From {skill.path}. Paths in it start from that folder.\n\n{skill.text[: scope.budget]}"
        if len(skill.text) > scope.budget:
            body += f"\n(Read {skill.path} for the rest.)"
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
