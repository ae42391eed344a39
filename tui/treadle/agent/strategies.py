"""Which strategy takes a turn: the tool loop, or the guided one for a model that cannot drive tools."""

from dataclasses import replace
from importlib import import_module

from treadle.agent.dialogue import Dialogue
from treadle.agent.loop import ToolLoop
from treadle.agent.turn import Turn
from treadle.agent.workbench import Workbench
from treadle.events import Enclosures, Finished, Notice
from treadle.messages import Request


async def take_turn(turn: Turn, prompt: str, enclosed: Enclosures) -> Finished:
    client = turn.client
    client.start_turn()
    await turn.open(prompt, enclosed)
    if cause := client.take_explanation():
        turn.emit(Notice(cause))
    if not client.guided and (ending := await ToolLoop(turn).run()):
        return ending
    # Imported here, since a model that drives tools never needs it.
    from treadle.guided.strategy import guide

    if entries := await turn.prepare():
        turn.session.append(*entries)
    applied = len(turn.session.log.applied)
    ending = await guide(turn)
    while ending.reason in ("done", "unchanged") and await turn.steered():
        ending = await guide(turn)
    if len(turn.session.log.applied) > applied:
        client.worked(changed=True)
    return ending


def warming(dialogue: Dialogue, bench: Workbench, draft: str) -> Request | None:
    """What the next request is sure to start with, for the server to read ahead of time."""
    if dialogue.client.guided:
        from treadle.guided import strategy

        return replace(strategy.warming(dialogue, bench.door, bench.index, draft), max_tokens=1)
    # The first request would otherwise wait for this import.
    import_module("treadle.protocols.scan")
    return None if dialogue.full else replace(dialogue.prefix(), max_tokens=1)
