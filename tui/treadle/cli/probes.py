"""Short tries of the user's own model, for `treadle doctor --model`.

They run the real agent in a throwaway folder, with throwaway settings. No finding quotes what the model wrote.
"""

import asyncio
import secrets
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

from treadle.config import Config, Folders
from treadle.config.settings import ProtocolName
from treadle.counting import counted
from treadle.engine.checks import Check
from treadle.engine.connection import Backend
from treadle.errors import ContextOverflow, TreadleError
from treadle.events import CallFinished, Decision, Event, FileProposal, Finished, Notice, Proposal, Replied
from treadle.messages import Finish, Message, Model, Options, Request, Text
from treadle.wiring import build_agent

PATIENCE_SECONDS = 180
"""For each probe."""
_READING_SECONDS = 30
_SHORT_PROMPT = 300
_LONG_PROMPT = 12_000
_TOKENS_A_LINE = 15

_CODE = '''def total(prices):
    """The sum of the prices, with tax."""
    net = sum(prices)
    return net + net * 0.15


def cheapest(prices):
    return min(prices)
'''
_EDIT = "In prices.py, change the tax rate in total from 0.15 to 0.25."
# A file that the prompt names would be attached to it, and then no call would be needed.
_QUESTION = "Read the only text file in this folder, and tell me the number in it."


class Probes:
    def __init__(self, config: Config, backend: Backend, model: Model, window: int) -> None:
        self._config = config
        self._backend = backend
        self._model = model
        self._options = Options(model.name, window, temperature=0)
        self._reading_speed = 0.0

    async def run(self) -> AsyncIterator[Check]:
        speed = await _bounded("speed", self._speed())
        yield speed
        if speed.verdict != "ok":
            yield Check("protocol", "fail", "none was tried, because the model gave no answer")
            return
        yield await _bounded("long prompt", self._long_prompt())
        protocols: list[ProtocolName] = ["xml", "plain"]
        if self._model.tools:
            protocols.insert(0, "native")
        with tempfile.TemporaryDirectory(prefix="treadle-probe-") as folder:
            for protocol in protocols:
                scratch = _Scratch(self._settings(protocol, Path(folder, "home")), Path(folder, "project"))
                if protocol != "plain":
                    call = await _bounded(f"{protocol} call", scratch.call())
                    yield call
                    if call.verdict != "ok":
                        continue
                edit = await _bounded(f"{protocol} edit", scratch.edit())
                yield edit
                if edit.verdict == "ok":
                    finding = f"{protocol} suits this model; to be sure of it: --protocol {protocol}"
                    yield Check("protocol", "ok", finding)
                    return
        yield Check("protocol", "fail", "no protocol got the edit right", "Choose another model: treadle setup")

    def _settings(self, protocol: ProtocolName, home: Path) -> Config:
        return Config(
            model=self._model.name,
            host=self._backend.url,
            backend=self._config.backend,
            api_key=self._config.api_key,
            folders=Folders(home, home),
            protocol=protocol,
            num_ctx=self._options.window,
            temperature=0,
            think="off",
            max_steps=5,
        )

    async def _speed(self) -> tuple[bool, str]:
        # The first request loads the model, which would count as reading.
        await self._ask("Hello.", 1)
        _, finish = await self._ask(f"{_stock_list(_SHORT_PROMPT)}\n\nNow count from 1 to 40 in words.", 48)
        if not (finish.prompt_tokens and finish.output_tokens and finish.seconds):
            return True, "the model answers, but the server does not count its tokens"
        self._reading_speed = finish.prompt_tokens / finish.reading_seconds
        writing_speed = finish.output_tokens / finish.seconds
        return True, f"reads {self._reading_speed:,.0f} tokens a second, and writes {writing_speed:,.1f}"

    async def _long_prompt(self) -> tuple[bool, str]:
        """A server that cuts a prompt to fit drops its start, so that is where the answer is put."""
        affordable = float(_LONG_PROMPT)
        if self._reading_speed:
            affordable = max(2 * _SHORT_PROMPT, self._reading_speed * _READING_SECONDS)
        size = int(min(_LONG_PROMPT, self._options.window * 0.6, affordable))
        number = _number()
        prompt = f"The door code is {number}.\n\n{_stock_list(size)}\n\nWhat is the door code? Give only the number."
        advice = "the server's real window may be smaller than treadle assumes, so give it with --num-ctx"
        try:
            answer, finish = await self._ask(prompt, 200 if self._model.thinking else 30)
        except ContextOverflow:
            return False, f"about {size:,} tokens did not fit; {advice}"
        if 0 < finish.prompt_tokens < size * 0.6:
            return False, f"the server read only {finish.prompt_tokens:,} of about {size:,} tokens; {advice}"
        line = f"the first line of {finish.prompt_tokens or size:,} tokens"
        if number in answer:
            return True, f"recalled {line}"
        return False, f"did not recall {line}"

    async def _ask(self, prompt: str, max_tokens: int) -> tuple[str, Finish]:
        """The answer, and its counts. If the server does not time its reading, the wait for the first chunk does."""
        request = Request([Message("user", prompt)], max_tokens=max_tokens, thinking=False)
        begun = time.perf_counter()
        waited = 0.0
        text = ""
        finish = Finish()
        async with aclosing(self._backend.chat(self._options, request)) as chunks:
            async for chunk in chunks:
                if not waited:
                    waited = time.perf_counter() - begun
                if isinstance(chunk, Text):
                    text += chunk.text
                elif isinstance(chunk, Finish):
                    finish = chunk
        return text, replace(finish, reading_seconds=finish.reading_seconds or waited)


class _Scratch:
    """A small project for the agent to work in. Its files are written afresh for each turn."""

    def __init__(self, config: Config, root: Path) -> None:
        self._config = config
        self._root = root
        self._number = _number()

    async def call(self) -> tuple[bool, str]:
        events = await self._turn(_QUESTION)
        slips = _slips(events)
        results = [event.result for event in events if isinstance(event, CallFinished)]
        replies = [event.message.content for event in events if isinstance(event, Replied)]
        if not results:
            return False, f"made no call{slips}"
        if not any(self._number in result for result in results):
            return False, f"made calls, but did not read the file{slips}"
        if not any(self._number in reply for reply in replies):
            return False, f"read a file but did not use the result{slips}"
        return True, f"read a file and used the result{slips}"

    async def edit(self) -> tuple[bool, str]:
        slips = _slips(await self._turn(_EDIT))
        file = self._root / "prices.py"
        code = ""
        if file.is_file():
            code = file.read_text(errors="replace")
        if code.split() == _CODE.replace("0.15", "0.25").split():
            return True, f"made the right change{slips}"
        if code == _CODE:
            return False, f"made no change{slips}"
        return False, f"made a wrong change{slips}"

    async def _turn(self, prompt: str) -> list[Event]:
        self._root.mkdir(exist_ok=True)
        (self._root / "prices.py").write_text(_CODE)
        (self._root / "notes.txt").write_text(f"The number is {self._number}.\n")
        agent = build_agent(self._config, self._root, _edits_only)
        try:
            async with aclosing(agent.run(prompt)) as turn:
                events = [event async for event in turn]
        finally:
            await agent.close()
        ending = events[-1]
        if isinstance(ending, Finished) and ending.reason == "error":
            raise TreadleError(ending.message)
        return events


async def _edits_only(proposal: Proposal) -> Decision:
    if isinstance(proposal, FileProposal):
        return Decision(True)
    return Decision(False, note="Use only the file tools.")


async def _bounded(subject: str, probe: Awaitable[tuple[bool, str]]) -> Check:
    """Run a probe within the time limit. A failure is only a note, since the model may work in another way."""
    begun = time.monotonic()
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            passed, finding = await probe
    except TimeoutError:
        return Check(subject, "note", f"not finished in {PATIENCE_SECONDS} s")
    except TreadleError as error:
        passed, finding = False, " ".join(str(error).split())
    return Check(subject, "ok" if passed else "note", f"{finding} ({time.monotonic() - begun:.0f} s)")


def _slips(events: list[Event]) -> str:
    """The end of a finding, such as ", with 2 slips". A slip is a warning or a failed call."""
    warnings = [event for event in events if isinstance(event, Notice) and event.level == "warning"]
    failures = [event for event in events if isinstance(event, CallFinished) and event.status == "failed"]
    slips = len(warnings) + len(failures)
    if not slips:
        return ""
    return f", with {counted(slips, 'slip')}"


def _number() -> str:
    return str(1000 + secrets.randbelow(9000))


def _stock_list(tokens: int) -> str:
    """Filler that differs from its first word each time, so that the server has none of it cached."""
    fruit = ("apples", "pears", "plums", "figs", "limes", "dates", "olives")
    lines = (
        f"Shelf {n} holds {n * 7 % 90 + 2} boxes of fresh {fruit[n % 7]}." for n in range(tokens // _TOKENS_A_LINE)
    )
    return f"{secrets.token_hex(3)} stock list\n" + "\n".join(lines)
