"""Whether drafting from the prompt makes a model faster on this machine.

Drafting guesses the next tokens and checks many in one pass. Wrong guesses cost time, and for some models and
processors more than the right ones save. A server's setting is fixed when it starts, so each way is timed on a server
of its own. The faster way is remembered for the model, and `server.py` uses it at the next start.
"""

import asyncio
import tempfile
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from treadle.config import Config
from treadle.engine.connection import Backend, connected
from treadle.engine.server import DRAFT_TYPE, DRAFT_VARIABLE, NO_DRAFT, Program, remember_drafting, server_environment
from treadle.engine.shared import SharedServer
from treadle.errors import TreadleError
from treadle.messages import Finish, Message, Options, Request

_MOST_TOKENS = 200
# Like a real reply, the answer is partly new words and partly copied code.
_TASK = """Say in two sentences what this code does. Then write it out again, with the tax rate changed to 0.25.

def total(prices, discount=0):
    \"\"\"The sum of the prices, less the discount, with tax.\"\"\"
    if not prices:
        raise ValueError("an order needs at least one price")
    net = sum(price for price in prices if price > 0)
    if discount > net:
        raise ValueError("the discount is larger than the order")
    net -= discount
    return round(net + net * 0.15, 2)
"""


@dataclass(frozen=True, slots=True)
class Timing:
    """Tokens written in a second."""

    drafting: float
    plain: float

    @property
    def drafting_is_faster(self) -> bool:
        return self.drafting > self.plain


async def time_drafting(config: Config, program: Program, options: Options) -> Timing:
    """Time the model both ways, and remember the faster. No other server should have it loaded."""
    drafting = await _writing_speed(config, program, options, DRAFT_TYPE)
    plain = await _writing_speed(config, program, options, NO_DRAFT)
    timing = Timing(drafting, plain)
    remember_drafting(config, options.model, timing.drafting_is_faster)
    return timing


async def _writing_speed(config: Config, program: Program, options: Options, draft_type: str) -> float:
    # A starting server would clear the files of a download that another has under way.
    environment = server_environment(config, program) | {DRAFT_VARIABLE: draft_type, "OLLAMA_NOPRUNE": "1"}
    with tempfile.TemporaryDirectory(prefix="treadle-drafting-") as folder:
        server = SharedServer(Path(folder))
        try:
            url = await asyncio.to_thread(server.join, program.path, environment)
            async with connected(replace(config, host=url)) as backend:
                # The first tokens after loading are slow either way.
                await _finish(backend, options, "Hello.", 4)
                finish = await _finish(backend, options, _TASK, _MOST_TOKENS)
        finally:
            await asyncio.to_thread(server.leave)
    if not finish.seconds:
        raise TreadleError("the server does not time its replies")
    return finish.output_tokens / finish.seconds


async def _finish(backend: Backend, options: Options, prompt: str, max_tokens: int) -> Finish:
    request = Request([Message("user", prompt)], max_tokens=max_tokens, temperature=0, copying=True, thinking=False)
    finish = Finish()
    async with aclosing(backend.chat(options, request)) as chunks:
        async for chunk in chunks:
            if isinstance(chunk, Finish):
                finish = chunk
    return finish
