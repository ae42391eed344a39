"""The tool loop: the model calls tools until it answers without one."""

import asyncio
import re
from importlib import import_module

from treadle.agent.plan import latest_plan
from treadle.agent.repeats import STOP_AT
from treadle.agent.reply import Fault
from treadle.agent.turn import Turn
from treadle.errors import ContextOverflow, NoTools
from treadle.events import Asking, Finished, Notice
from treadle.messages import Message
from treadle.quoting import clipped, fenced, fenced_blocks
from treadle.sessions.entries import Said

RETRIES = 3
_UNPARSED_BEFORE_XML = 2
_BROKEN_BEFORE_GUIDED = 4
_QUOTED = 600
# The reply's last sentence says what the model is about to do, with no condition and no question in it.
_ANNOUNCEMENT = re.compile(
    r"(?:^|[.!:]\s+|\n)(?:(?:now|next|first|then|ok(?:ay)?|so)\W+)*"
    r"(?:I(?:['’]ll| will|['’]m going to| am going to| need to)|let me|let['’]s)"
    r"(?!\s+(?:know|not|wait|leave|stop|be|keep|remember)\b)"
    r"(?:(?!\b(?:if|once|when|unless|whenever)\b|[.!]\s)[^?\n])*$",
    re.IGNORECASE,
)


class ToolLoop:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.client = turn.client
        self.calls = turn.calls
        self._faults = self._unparsed = self._malformed = 0
        self._answered = self._nudged = False

    async def run(self) -> Finished | None:
        """None if the model cannot drive the tools, and the turn is to go on guided."""
        turn = self.turn
        for step in range(1, self.client.config.max_steps + 1):
            await turn.steered()
            if (reply := await self._reply(step)) is None:
                return None
            message, fault = reply
            if plan := latest_plan([message]):
                turn.emit(plan)
            results = await self.calls.run(message.calls, turn.dialogue.budget)
            self._answered |= self.calls.proposed or bool(message.content.strip() and not message.calls)
            if any(result.status == "ok" for result in results):
                self._malformed = 0
                self.client.worked(changed=self.calls.proposed)
            self._faults = self._faults + 1 if fault else 0
            self._malformed += 0 < len(results) <= self.calls.invalid or bool(fault and fault.call is not None)
            if cause := await self._cannot_drive(message, fault):
                self.client.fall_back("plain")
                turn.emit(Notice(f"{cause}, so treadle guides it from here.", "warning"))
                return None
            if self.calls.repeats.looping:
                return Finished("loop", f"Stopped: the model made the same call {STOP_AT} times. Try other words.")
            if fault and self._faults > RETRIES:
                return Finished("bad_replies", f"Stopped after {self._faults} bad replies in a row. {fault.cause}")
            if fault:
                self._retry(fault)
            elif not (message.calls or turn.waiting or self._nudge(message)):
                return Finished("done")
        return Finished("step_limit", f"Stopped at the limit of {step} steps. Ask it to go on, or raise --max-steps.")

    async def _reply(self, step: int) -> tuple[Message, Fault | None] | None:
        turn, dialogue = self.turn, self.turn.dialogue
        for attempt in range(RETRIES + 1):
            if entries := await turn.prepare():
                turn.session.append(*entries)
            if not attempt and dialogue.full:
                await self._compact()
            turn.emit(Asking(step))
            try:
                return await turn.speak(dialogue.reply(), answer_due=not self._answered)
            except ContextOverflow:
                if attempt == RETRIES or not await self._compact():
                    break
            except NoTools:
                if not self.client.do_without_tools():
                    raise
                turn.emit(
                    Notice(f"The server has no native tools for this model: using {self.client.protocol_in_use}.")
                )
                if self.client.guided:
                    return None
        raise turn.too_long()

    async def _compact(self) -> bool:
        if outcome := await self.turn.dialogue.compact():
            self.turn.emit(Notice(outcome))
        return bool(outcome)

    async def _cannot_drive(self, message: Message, fault: Fault | None) -> str:
        """What shows that the model needs guiding; empty if nothing does, or if the user chose the protocol."""
        if self.client.protocol_name != "auto" or self.calls.proposed:
            return ""
        if self._malformed >= _BROKEN_BEFORE_GUIDED:
            return "The model keeps sending broken calls"
        if fault or message.calls or self.turn.planning or not any(fenced_blocks(message.content)):
            return ""
        # On the event loop, this import would hold back the end of the reply from the screen.
        guided = await asyncio.to_thread(import_module, "treadle.guided.strategy")
        return "The model printed code and made no call" if await guided.asks_for_change(self.turn) else ""

    def _retry(self, fault: Fault) -> None:
        quote = f"\nWhat was sent:\n{fenced(clipped(fault.call, _QUOTED))}" if fault.call else ""
        self.turn.emit(Notice(f"{fault.cause} Asking again.{quote}", "warning"))
        self._unparsed += fault.unparsed
        if self._unparsed >= _UNPARSED_BEFORE_XML and self.client.protocol_in_use == "native":
            self.client.fall_back("xml")
            self.turn.emit(Notice("The server keeps failing to parse this model's calls: switched to xml.", "warning"))
        self._tell(f"{fault.cause} {fault.advice}".strip() + quote, fault.cause)

    def _nudge(self, message: Message) -> bool:
        """Once a turn, a model that announces a step and then stops is asked to take it."""
        if self._nudged or self.turn.planning or not _ANNOUNCEMENT.search(message.content.strip()[-400:]):
            return False
        self._nudged = True
        cause = "The reply announced a step and made no call."
        self.turn.emit(Notice(f"{cause} Asking the model to go on."))
        self._tell(f"{cause} Make the call now, or say that nothing is left to do.", cause)
        return True

    def _tell(self, text: str, summary: str) -> None:
        self.turn.session.append(Said(Message("user", text, automatic=True, summary=summary)))
