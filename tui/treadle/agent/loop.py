"""The tool loop: ask the model, carry out its calls, and repeat until it answers without one.

Around that stand the guards for a model that goes wrong. A bad reply is asked for again. A model that repeats a call is
stopped. Under the protocol "auto", one that cannot drive tools at all loses the turn to the strategy for "plain".
"""

from collections.abc import Sequence
from importlib import import_module

from treadle.agent.calls import STOP_AT
from treadle.agent.compaction import compact
from treadle.agent.context import Context
from treadle.agent.intent import ask_what_was_meant, wants_change
from treadle.agent.reply import Fault, Reply
from treadle.agent.turn import Outcome, Strategy, Turn
from treadle.counting import counted
from treadle.errors import ContextOverflow, NoTools
from treadle.events import Asking, Finished, Notice, Plan
from treadle.messages import Message, Request
from treadle.protocols.aliases import Toolbox
from treadle.protocols.base import Ambiguity, Reading
from treadle.protocols.checklist import latest_plan
from treadle.protocols.punctuation import COLONS, ends_in
from treadle.protocols.reading import read_reply
from treadle.quoting import clipped, fenced, fenced_blocks
from treadle.tools.result import Result

RETRIES = 3
_UNPARSED_BEFORE_XML = 2
_BROKEN_BEFORE_PLAIN = 4
_QUOTED = 600

_ROLE = (
    "You are a coding agent in the user's project. Use the tools to do what is asked, with paths relative to the "
    "project. Read a file before you change it, and change only what is needed. The user reviews each change. "
    "When you are done, say so briefly."
)


def tool_loop() -> Strategy:
    return Strategy(lambda turn: _ToolLoop(turn).run(), _warming, _opening)


class _ToolLoop:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._client = turn.client
        self._faults_in_a_row = 0
        self._unparsed_calls = 0
        self._broken_replies = 0
        self._has_proposed = False
        self._has_answered = False
        self._was_nudged = False
        self._loose_ends = _LooseEnds()
        self._was_asked_what_it_meant = False
        self._is_change_wanted: bool | None = None

    async def run(self) -> Finished | None:
        turn = self._turn
        steps = self._client.config.max_steps
        for step in range(1, steps + 1):
            await turn.take_steering()
            reply = await self._ask(step)
            if reply is None:
                return None
            if plan := latest_plan([reply.message]):
                self._loose_ends.note_plan(plan)
                turn.emit(plan)
            outcome = await turn.carry_out(reply.message.calls)
            self._count(reply, outcome)
            if cause := await self._why_unable(reply):
                self._client.choice.fall_back("plain")
                turn.emit(Notice(f"{cause}, so treadle guides it from here.", "warning"))
                return None
            if ending := await self._ending(reply, outcome):
                return ending
        return Finished("step_limit", f"Stopped at the limit of {steps} steps. Ask it to go on, or raise --max-steps.")

    async def _ask(self, step: int) -> Reply | None:
        """The model's next reply. None if the server turns out to have no tools, and another strategy is due."""
        turn, context = self._turn, self._turn.context
        for attempt in range(RETRIES + 1):
            await turn.prepare()
            if attempt == 0 and context.is_full:
                await self._compact()
            turn.emit(Asking(step))
            # In plan mode the request still lists the tools that write, but a patch in the reply is only a plan.
            toolbox = Toolbox([tool.spec for tool in turn.tools], context.catalogue.specs)
            pieces = read_reply(turn.ask(context.request()), toolbox, turn.door.workspace, self._settle)
            try:
                return await turn.receive(pieces, answer_due=not self._has_answered)
            except ContextOverflow:
                if attempt == RETRIES or not await self._compact():
                    break
            except NoTools:
                if not self._client.do_without_tools():
                    raise
                turn.emit(Notice(f"The server has no native tools for this model: using {self._client.choice.in_use}."))
                if not turn.strategy.sends_conversation:
                    return None
        raise turn.too_long()

    async def _settle(self, ambiguity: Ambiguity) -> Reading:
        self._was_asked_what_it_meant = True
        return await ask_what_was_meant(self._turn, ambiguity)

    async def _compact(self) -> bool:
        report = await compact(self._turn.context)
        for event in report:
            self._turn.emit(event)
        # News that the compaction dropped is said again.
        await self._turn.prepare()
        return bool(report)

    def _count(self, reply: Reply, outcome: Outcome) -> None:
        """Keep the counts that the guards go by."""
        message, fault = reply.message, reply.fault
        is_answer = bool(message.content.strip()) and not message.calls
        self._has_proposed |= outcome.proposed
        self._has_answered |= outcome.proposed or is_answer
        if any(result.status == "ok" for result in outcome.results):
            self._broken_replies = 0
            self._client.choice.record_success(made_change=self._has_proposed)
        if outcome.proposed:
            self._loose_ends.left_out = ""
        self._loose_ends.note_results(outcome.results)
        has_malformed_call = fault is not None and fault.call is not None
        if has_malformed_call or outcome.all_invalid:
            self._broken_replies += 1
        if fault:
            self._faults_in_a_row += 1
        else:
            self._faults_in_a_row = 0

    async def _why_unable(self, reply: Reply) -> str:
        """What shows that the model cannot drive tools. Empty if nothing does, or if the user chose the protocol."""
        if not self._client.choice.is_auto or self._has_proposed:
            return ""
        if self._broken_replies >= _BROKEN_BEFORE_PLAIN:
            return "The model keeps sending broken calls"
        if reply.fault or reply.message.calls or self._turn.planning or self._was_asked_what_it_meant:
            return ""
        printed_code = any(fenced_blocks(reply.message.content))
        if printed_code and await self._wants_change():
            return "The model printed code and made no call"
        return ""

    async def _wants_change(self) -> bool:
        """The model is asked this only once in a turn."""
        if self._is_change_wanted is None:
            self._is_change_wanted = await wants_change(self._turn)
        return self._is_change_wanted

    async def _ending(self, reply: Reply, outcome: Outcome) -> Finished | None:
        """How the turn ends, if it does. Where it goes on without a call, the model is told why."""
        if outcome.looping:
            return Finished("loop", f"Stopped: the model made the same call {STOP_AT} times. Try other words.")
        if reply.fault and self._faults_in_a_row > RETRIES:
            count = self._faults_in_a_row
            return Finished("bad_replies", f"Stopped after {count} bad replies in a row. {reply.fault.cause}")
        if reply.fault:
            self._ask_again(reply.fault)
            return None
        if reply.message.calls or self._turn.waiting or await self._nudge(reply.message):
            return None
        if left_out := self._loose_ends.left_out:
            return Finished("unchanged", left_out)
        return Finished("done")

    def _ask_again(self, fault: Fault) -> None:
        turn = self._turn
        quote = ""
        if fault.call:
            quote = f"\nWhat was sent:\n{fenced(clipped(fault.call, _QUOTED))}"
        turn.emit(Notice(f"{fault.cause} Asking again.{quote}", "warning"))
        if fault.unparsed:
            self._unparsed_calls += 1
        if self._unparsed_calls >= _UNPARSED_BEFORE_XML and self._client.choice.in_use == "native":
            self._client.choice.fall_back("xml")
            turn.emit(Notice("The server keeps failing to parse this model's calls: switched to xml.", "warning"))
        turn.tell(f"{fault.cause} {fault.advice}".strip() + quote, fault.cause)

    async def _nudge(self, message: Message) -> bool:
        """Once a turn, a model that stops with work undone is asked to go on or to say why not."""
        if self._was_nudged or self._turn.planning:
            return False
        if ends_in(message.content, COLONS):
            cause = "The reply announced a step and made no call."
            request = "Make the call now, or say that nothing is left to do."
        elif cause := self._loose_ends.describe():
            request = "Go on, and tick off what is done. If you cannot, say why."
        elif await self._skipped_the_change():
            cause = "No file has been changed."
            request = "Words alone change nothing. Make the call that changes it now, or say why not."
        else:
            return False
        self._was_nudged = True
        self._turn.emit(Notice(f"{cause} Asking the model to go on."))
        self._turn.tell(f"{cause} {request}", cause)
        return True

    async def _skipped_the_change(self) -> bool:
        """A small model often reports a change that it never made."""
        has_tried = self._has_proposed or self._loose_ends.has_acted or self._was_asked_what_it_meant
        return self._client.choice.is_small and not has_tried and await self._wants_change()


class _LooseEnds:
    """What a model that stopped now would leave undone of this turn's work."""

    def __init__(self) -> None:
        self._open_steps: list[str] = []
        self._failing_check = ""
        self._user_said_no = False
        self.has_acted = False
        """Whether a command was run, or something was refused."""
        self.left_out = ""
        """Why a change was not written unattended, unless the model has made another since."""

    def note_plan(self, plan: Plan) -> None:
        self._open_steps = [step.text for step in plan.steps if not step.done]

    def note_results(self, results: Sequence[Result]) -> None:
        if results:
            self._user_said_no = any(result.status == "refused" for result in results)
        for result in results:
            if result.run or result.status == "refused":
                self.has_acted = True
            if result.in_doubt:
                self.left_out = result.body
            if result.check and result.check.written:
                self._failing_check = "" if result.check.passed else result.check.command
            elif result.run and result.run.command == self._failing_check and result.status == "ok":
                self._failing_check = ""

    def describe(self) -> str:
        """Empty if nothing is left, or if the model stops because the user said no."""
        if self._user_said_no:
            return ""
        if self._failing_check:
            return f"The check `{self._failing_check}` still fails."
        if self._open_steps:
            return f'The plan has {counted(len(self._open_steps), "open step")}, first "{self._open_steps[0]}".'
        return ""


def _opening(context: Context) -> str:
    return f"{_ROLE}\n\n{context.client.protocol.instructions(context.tools)}".strip()


def _warming(context: Context, draft: str) -> Request | None:
    # The first request would otherwise wait for this import.
    import_module("treadle.protocols.scan")
    if context.is_full:
        return None
    return context.request()
