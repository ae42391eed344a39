"""Commands on a paired machine: the model chooses between listing and running, and then among the listed programs."""

import re
from dataclasses import replace

from treadle.agent.turn import Turn
from treadle.events import Finished
from treadle.guided.briefing import Briefing
from treadle.guided.explanation import answer, say
from treadle.messages import ToolCall
from treadle.quoting import clipped

LIST, EXECUTE = "list_remote_commands", "execute_remote_commands"
MAX_COMMANDS = 5
MAX_PLANS = 3

# Without examples a small model always picks the first topic.
_TOPIC = """Requests about a server, and what each is about:
Which programs may I use there? "available commands"
Show the files in the home folder "server state"
What is the server able to do? "available commands"
How much memory is in use? "server state"

And this one: {request}"""
_PLAN = (
    "{listing}\n\nWhich of these programs does that, and with which arguments? "
    'Answer in JSON, like [{{"command": "cat", "args": ["/etc/hostname"]}}]'
)
_EXPLAIN = "This was run on the server for that:\n{output}\n\nSay in a sentence or two what the output shows."


def remote_names(turn: Turn) -> list[str]:
    listing = next((tool.spec for tool in turn.tools if tool.spec.name == LIST), None)
    if listing is None:
        return []
    return list(listing.parameters["properties"]["remote"]["enum"])


async def run_on_remote(briefing: Briefing) -> Finished:
    """Listing comes first whatever is asked: it needs no approval, and gives the programs to choose from."""
    briefing = replace(briefing, excerpts=())
    turn = briefing.turn
    remote = await _choose_remote(briefing)
    listing = await turn.call(ToolCall(LIST, {"remote": remote}))
    if listing.status != "ok":
        return Finished("error", listing.body)
    programs = list(listing.names)
    may_run = programs and any(tool.spec.name == EXECUTE for tool in turn.tools) and not turn.planning
    topics = ["available commands", "server state"]
    if not may_run or await briefing.choose(_TOPIC.format(request=briefing.request), topics) == topics[0]:
        # The list is the answer, and a small model would only garble it.
        return await say(turn, listing.text)
    return await _run_programs(briefing, remote, programs, listing.text)


async def _choose_remote(briefing: Briefing) -> str:
    names = remote_names(briefing.turn)
    named = [name for name in names if re.search(rf"\b{re.escape(name)}\b", briefing.request, re.IGNORECASE)]
    options = named or names
    return await briefing.choose(f"Which of these servers is meant: {', '.join(options)}?", options)


async def _run_programs(briefing: Briefing, remote: str, programs: list[str], listing: str) -> Finished:
    """Has the model plan the commands, and plan again for as long as the user refuses them with a reason."""
    fields = {"command": {"enum": programs}, "args": {"type": "array", "items": {"type": "string"}}}
    command = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    schema = {"type": "array", "items": command, "minItems": 1, "maxItems": MAX_COMMANDS}
    for _ in range(MAX_PLANS):
        commands = await briefing.fill(_PLAN.format(listing=listing), schema)
        if not commands or not isinstance(commands, list):
            return Finished("bad_replies", "The model did not say which program to run. Name it in the prompt.")
        result = await briefing.turn.call(ToolCall(EXECUTE, {"remote": remote, "commands": commands}))
        if result.status != "refused":
            return await answer(briefing, _EXPLAIN.format(output=clipped(result.text, briefing.budget)))
        if not result.note:
            break
        briefing = replace(briefing, request=f"{briefing.request}\n{result.note}")
    return Finished("done")
