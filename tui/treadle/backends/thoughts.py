"""A budget for thinking. A thought that overruns it is closed, and the same reply goes on to its answer.

The request is stopped and sent again with `thinking=False`, ending in an assistant message that holds the thought so
far. The caller sees one stream. A backend continues such a request in the best way that its server allows. The last
resort is `handed_back`, which works anywhere: thinking is turned off, and the thought is shown as an earlier answer.
That is avoided because many templates write the system turn or earlier messages differently without thinking, so the
server reads the conversation again.
"""

import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace

from treadle.backends.runaway import Repetition, Runaway
from treadle.messages import Chunk, Finish, Message, Options, Request, Thinking

Send = Callable[[Options, Request], AsyncGenerator[Chunk]]

_BYTES_A_TOKEN = 4
_LEAST = 256
_USUAL_MOST = 8192
_CLOSING_WORDS = "\n\nThat is enough thought. I will go on with what I have."
_ANSWER_NOW = Message("user", "That was your thinking. Now go on to your answer or your call.", automatic=True)


def thinking_budget(options: Options, request: Request) -> int:
    """The tokens that a reply may spend on thinking. Half of the room that is left is always kept for the answer."""
    room = options.window - _prompt_bytes(request) // _BYTES_A_TOKEN
    if request.max_tokens:
        room = min(room, request.max_tokens)
    budget = room // 2
    user_chose_level = isinstance(options.think, str)
    if not user_chose_level:
        budget = min(budget, options.window // 4, _USUAL_MOST)
    return max(budget, _LEAST)


def closed_thought(request: Request) -> str:
    """The thought that the reply is to follow: that of an assistant message at the end of the request."""
    if request.thinking or not request.messages:
        return ""
    last = request.messages[-1]
    if last.role != "assistant" or last.calls:
        return ""
    return last.thinking


def skips_thought(options: Options, request: Request) -> bool:
    """Whether `request` wants no thinking, in a conversation that the server may have cached with thinking on."""
    return not request.thinking and options.think is not False and len(request.messages) > 1


def handed_back(request: Request) -> Request:
    """`request` for a server that cannot go on after a closed thought."""
    thought = closed_thought(request)
    if not thought:
        return request
    return replace(request, messages=[*request.messages[:-1], Message("assistant", thought), _ANSWER_NOW])


async def within_budget(send: Send, options: Options, request: Request, budget: int) -> AsyncGenerator[Chunk]:
    """The reply to `request`, with its thinking closed after `budget` tokens or once it goes round in circles."""
    thought = _Thought(budget)
    async with aclosing(send(options, request)) as chunks:
        async for chunk in chunks:
            yield chunk
            if thought.overruns_with(chunk):
                break
        else:
            return
    if thought.was_followed:
        raise Runaway("The thinking went on too long, so it was cut off.")

    yield Thinking(_CLOSING_WORDS)
    closed = Message("assistant", thinking=thought.text + _CLOSING_WORDS)
    rest = replace(request, messages=[*request.messages, closed], thinking=False)
    second_thought = _Thought(budget)
    not_echoed = closed.thinking.lstrip()
    async with aclosing(send(options, rest)) as chunks:
        async for chunk in chunks:
            # Some servers begin by sending back the message that they continue.
            if isinstance(chunk, Thinking) and not_echoed.startswith(chunk.text.strip()):
                not_echoed = not_echoed.removeprefix(chunk.text.strip()).lstrip()
                continue
            if isinstance(chunk, Finish):
                chunk = thought.counted_in(chunk, rest)
            yield chunk
            if second_thought.overruns_with(chunk):
                raise Runaway("The thinking went on too long, so it was cut off.")


class _Thought:
    """The thinking in one stream."""

    def __init__(self, budget: int) -> None:
        self.was_followed = False
        """Text or a call has come, so the reply can no longer be taken up at the end of the thought."""
        self._budget = budget
        self._pieces: list[str] = []
        self._bytes = 0
        self._begun = 0.0
        self._seconds = 0.0
        # Real thoughts repeat themselves far less than real files do.
        self._repetition = Repetition(times=8, span=2000)

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def overruns_with(self, chunk: Chunk) -> bool:
        if not isinstance(chunk, Thinking):
            self.was_followed = True
            return False
        self._begun = self._begun or time.monotonic()
        self._seconds = time.monotonic() - self._begun
        self._pieces.append(chunk.text)
        self._bytes += len(chunk.text.encode(errors="replace"))
        return self._repetition.found_with(chunk.text) or self._bytes > self._budget * _BYTES_A_TOKEN

    def counted_in(self, finish: Finish, request: Request) -> Finish:
        """`finish`, with this thought counted as output. To the server it was a part of `request`."""
        tokens = finish.prompt_tokens * self._bytes // _prompt_bytes(request)
        prompt_tokens = finish.prompt_tokens - tokens
        cached_tokens = finish.cached_tokens
        if cached_tokens:
            cached_tokens = min(cached_tokens, prompt_tokens)
        return replace(
            finish,
            prompt_tokens=prompt_tokens,
            cached_tokens=cached_tokens,
            output_tokens=finish.output_tokens + tokens,
            seconds=finish.seconds + self._seconds,
        )


def _prompt_bytes(request: Request) -> int:
    texts = [str(tool.as_function()) for tool in request.tools]
    for message in request.messages:
        texts += [message.text, message.thinking]
        texts += [str(call.arguments) for call in message.calls]
    return len("".join(texts).encode(errors="replace"))
