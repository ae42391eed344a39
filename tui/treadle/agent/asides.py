"""Questions to the model that are no part of the conversation, such as for a commit message or a summary.

Each is put at the end of the conversation as the server last read it, so only the question is new to the server, and
the model answers with the whole task in view. Neither the question nor the answer is saved.
"""

import json
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import replace

from treadle.agent.context import Context
from treadle.errors import TreadleError
from treadle.messages import Message, Request, Text
from treadle.protocols.choices import is_whole_value, options_in, read_value, schema_to_send
from treadle.protocols.thinking import thinking_apart

_CHOICE_TOKENS = 40


async def ask_aside(context: Context, question: str, max_tokens: int, history: Sequence[Message] | None = None) -> str:
    """The answer to `question`, asked after `history` or else after the whole conversation."""
    request = _request(context, f"{question}\nAnswer in words, with no call.", history)
    return await _answer(context, replace(request, max_tokens=max_tokens))


async def ask_alone(context: Context, question: str, max_tokens: int) -> str:
    """For a model that is not sent the conversation, or a question that does not fit after it."""
    return await _answer(context, Request([Message("user", question)], max_tokens=max_tokens, thinking=False))


async def choose(
    context: Context, question: str, options: Sequence[str], history: Sequence[Message] | None = None
) -> str | None:
    """The one option that the model picks. None if it picks none, or cannot be asked."""
    one_of = {"type": "string", "enum": list(options)}
    schema = schema_to_send(one_of, bare=context.client.config.backend_kind.bare_schemas)
    listed = " or ".join(json.dumps(option, ensure_ascii=False) for option in options)
    request = _request(context, f"{question}\nAnswer {listed}.", history)
    answer = ""
    with suppress(TreadleError):
        answer = await _answer(context, replace(request, schema=schema, max_tokens=_CHOICE_TOKENS, temperature=0))
    named = options_in(read_value(answer), options)
    return named[0] if len(named) == 1 else None


def _request(context: Context, question: str, history: Sequence[Message] | None) -> Request:
    if history is None:
        history = context.history()
    request = context.request_for([*history, Message("user", question, automatic=True)])
    # Thinking would use up the answer's few tokens.
    return replace(request, thinking=False)


async def _answer(context: Context, request: Request) -> str:
    text = ""
    async with aclosing(thinking_apart(context.client.chat(request))) as chunks:
        async for chunk in chunks:
            if isinstance(chunk, Text):
                text += chunk.text
            if request.schema and is_whole_value(text):
                break
    return text.strip()
