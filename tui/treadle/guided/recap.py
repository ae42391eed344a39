"""The conversation so far, in the short form in which a guided model rereads it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from treadle.agent.context import Context
from treadle.messages import WRITING_KINDS, ToolCall
from treadle.quoting import clipped

MAX_RECAP_CHARACTERS = 4000
MAX_MESSAGE_CHARACTERS = 600
# Old turns go several at a time, since each loss empties the server's cache.
_DROPPED_TOGETHER = 4


@dataclass
class PastTurn:
    prompt: str
    answer: str = ""
    output: str = ""
    """The output of the last command that ran."""
    paths: list[str] = field(default_factory=list)
    """The files that it changed."""

    @property
    def summary(self) -> str:
        asked = self.prompt
        if self.paths:
            asked += f" (done, in {', '.join(self.paths)})"
        elif not self.answer and not self.output:
            asked += " (not done)"
        parts = (("The user said", asked), ("The command gave", self.output), ("You answered", self.answer))
        return "\n".join(f"{lead}: {clipped(text, MAX_MESSAGE_CHARACTERS)}" for lead, text in parts if text)


def past_turns(context: Context) -> list[PastTurn]:
    turns: list[PastTurn] = []
    calls: dict[str, ToolCall] = {}
    for message in context.history():
        # A summary of compacted turns comes first, and stands as one.
        if message.is_prompt or not turns:
            turns.append(PastTurn(message.content))
        elif message.role == "assistant":
            turns[-1].answer = "" if message.calls or message.partial else message.content
            calls = {call.id: call for call in message.calls}
        elif message.automatic and not message.summary and not message.facts:
            # treadle has passed something on between turns, such as why a commit hook failed.
            turns[-1].output = message.content
        elif message.call_id in calls:
            call = calls[message.call_id]
            kind = context.catalogue.describe(call).kind
            path = call.arguments.get("new_path") or call.arguments.get("path")
            if kind in WRITING_KINDS and message.status == "ok" and path:
                turns[-1].paths = list(dict.fromkeys([*turns[-1].paths, str(path)]))
            elif kind in ("run", "control"):
                turns[-1].output = message.content
    return turns


def earlier_turns(context: Context) -> list[PastTurn]:
    """The turns before the prompt that is being answered."""
    return past_turns(context)[:-1]


def recap(turns: Sequence[PastTurn], room: int) -> str:
    """The latest turns, without their code, for the end of the system message.

    As messages of their own they would be examples, and a small model would then answer a request for a change with
    "I changed it" and no code.
    """
    summaries = [turn.summary for turn in turns]
    room = min(room, MAX_RECAP_CHARACTERS)
    dropped = len(summaries)
    for summary in reversed(summaries):
        room -= len(summary.encode(errors="replace"))
        if room < 0:
            break
        dropped -= 1
    rounded_up = math.ceil(dropped / _DROPPED_TOGETHER) * _DROPPED_TOGETHER
    if rounded_up < len(summaries):
        dropped = rounded_up
    if dropped == len(summaries):
        return ""
    return "\n".join(["Earlier in this conversation:", *summaries[dropped:]])
