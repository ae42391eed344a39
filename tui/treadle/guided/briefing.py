"""The start that all requests about one prompt share: the system message, then the code, then the user's words.

A server rereads a request only from the first token that differs from the last one. So the choices, the edit and its
retries differ only in their closing question, and the code can be read while the user is still typing.
"""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from typing import Any

from treadle.agent.context import Context
from treadle.agent.turn import Turn
from treadle.errors import BrokenReply
from treadle.guided import wording
from treadle.guided.merge.excerpt import FileExcerpt
from treadle.guided.recap import PastTurn, earlier_turns, recap
from treadle.messages import Chunk, Message, Request, Text, wellformed
from treadle.protocols.choices import is_whole_value, options_in, read_value, schema_to_send
from treadle.protocols.thinking import thinking_apart

MAX_CHOICE_TOKENS = 300
MAX_SHOWN_CHARACTERS = 24_000


def system_message(context: Context, turns: Sequence[PastTurn]) -> Message:
    parts = wording.INSTRUCTIONS, context.instructions, recap(turns, context.window // 2)
    return Message("system", "\n\n".join(filter(None, parts)))


def code_budget(context: Context, system: Message, request: str = "") -> int:
    """How many characters of code to show. At three to a token, they fill half of the free window."""
    used = len((system.content + request).encode(errors="replace"))
    return min(max(3 * context.window - used, context.window) // 2, MAX_SHOWN_CHARACTERS)


@dataclass(frozen=True)
class Briefing:
    turn: Turn
    request: str
    excerpts: Sequence[FileExcerpt] = ()
    request_first: bool = False
    """For a series of requests in which the words stay the same and the code does not."""

    @property
    def budget(self) -> int:
        return code_budget(self.turn.context, self._system(), self.request)

    @property
    def continues(self) -> bool:
        """Whether an answer can be started for the model."""
        client = self.turn.client
        return bool(client.model and client.model.continues and not client.options.think)

    def ask(self, question: str, start: str = "", **options: Any) -> AsyncGenerator[Chunk]:
        """The model's reply, with its thinking told apart. `start` is written for it, and `options` go to `Request`."""
        turn = self.turn
        for excerpt in self.excerpts:
            if excerpt.shown and excerpt.file.old is not None:
                turn.door.saw(excerpt.path, excerpt.file.old, excerpt.whole)
        prompt = next(message for message in reversed(turn.context.history()) if message.is_prompt)
        nested = turn.project.nested_instructions([each.path for each in self.excerpts], ())
        words = "".join(f"{each}\n\n" for each in (nested, self.request) if each)
        code = wording.code(self.excerpts)
        opening = words + code if self.request_first else code + words
        messages = [self._system(), Message("user", wellformed(opening + question), pictures=prompt.pictures)]
        request = Request(messages, max_tokens=turn.context.window // 2, temperature=0)
        if start:
            request = replace(request, messages=[*messages, Message("assistant", start)], thinking=False)
        return thinking_apart(turn.ask(replace(request, **options)))

    async def choose(self, question: str, options: Sequence[str]) -> str:
        """One of the options. If the answer is none of them, the first, so let that be the harmless one."""
        return await self.pick(question, options) or options[0]

    async def pick(self, question: str, options: Sequence[str]) -> str | None:
        """The option that the model answers with. None if it gives none, or several without opening with one."""
        if len(options) == 1:
            return options[0]
        answer = await self.fill(question, {"type": "string", "enum": list(options)})
        found = options_in(answer, options)
        if len(found) == 1:
            return found[0]
        opening = str(answer).lstrip("\"'`*_ \n").casefold()
        return next((option for option in found[:1] if opening.startswith(option.casefold())), None)

    async def choose_some(self, question: str, options: Sequence[str], most: int) -> list[str]:
        """Up to `most` of the options. If the answer has none of them, the first."""
        items = {"type": "string", "enum": list(options)}
        answer = await self.fill(question, {"type": "array", "items": items, "minItems": 1, "maxItems": most})
        return options_in(answer, options)[:most] or [options[0]]

    async def fill(self, question: str, schema: dict[str, Any]) -> Any:
        """A value of this schema. Some servers ignore the schema, and the answer may then be any value or text."""
        schema = schema_to_send(schema, bare=self.turn.client.config.backend_kind.bare_schemas)
        text = ""
        reply = self.ask(question, schema=schema, max_tokens=MAX_CHOICE_TOKENS, copying=True)
        with suppress(BrokenReply):
            async with aclosing(reply) as chunks:
                async for chunk in chunks:
                    if isinstance(chunk, Text):
                        text += chunk.text
                    if is_whole_value(text):
                        break
        return read_value(text)

    def _system(self) -> Message:
        return system_message(self.turn.context, earlier_turns(self.turn.context))
