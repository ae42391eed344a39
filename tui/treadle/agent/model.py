"""The server and the model in use. Every request to a model goes through `ModelClient`."""

import asyncio
import json
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from treadle.agent.protocol_choice import ProtocolChoice
from treadle.backends.choice import default_model, remember_model
from treadle.backends.runaway import cut_off_runaway
from treadle.config import Config
from treadle.config.hosts import is_local
from treadle.config.think_levels import think_choices
from treadle.errors import ContextOverflow, TreadleError
from treadle.messages import Chunk, Finish, Message, Model, Options, Request

if TYPE_CHECKING:
    from treadle.backends.base import Backend
    from treadle.protocols.base import ModelProtocol

_FRAME_BYTES = 40
"""What a chat template puts around a message or a call."""
_PICTURE_BYTES = 2400
"""Servers scale a picture to some hundreds of tokens, whatever its size."""


class ModelClient:
    """Connects on first use, so that the app can paint before the server is looked for."""

    def __init__(
        self,
        config: Config,
        open_backend: Callable[[], Awaitable["Backend"]],
        window_for: Callable[[Model], int],
        speed_probe: Callable[[], Request],
        mask: Callable[[str], str],
    ) -> None:
        self.config = config
        self.model: Model | None = None
        self.window = 0
        self.think: str = config.think
        self.tokens = TokenEstimate()
        self.last_finish: Finish | None = None
        self._open_backend = open_backend
        self._window_for = window_for
        self._speed_probe = speed_probe
        self._mask = mask
        self._backend: Backend | None = None
        self._choice: ProtocolChoice | None = None
        self._first_setting: str = config.protocol
        self._last_warmed: tuple[Options, Request] | None = None
        self._connecting = asyncio.Lock()
        self._measuring = asyncio.Lock()

    # The server and the model

    async def backend(self) -> "Backend":
        async with self._connecting:
            if self._backend is None:
                self._backend = await self._open_backend()
            return self._backend

    async def connect(self, preferred: str = "") -> None:
        """Pick a model: the one named in the settings, else `preferred`, the one used last, or the best guess."""
        if self.model:
            return
        model = await default_model(self.config, await self.backend(), preferred)
        # The user may have picked one while the server was being asked.
        if not self.model:
            self._use(model)

    async def switch(self, name: str, remember: bool = True) -> None:
        backend = await self.backend()
        self._use(await backend.model(name))
        if remember:
            remember_model(self.config, name)

    async def refresh(self) -> None:
        """Learn what the server made of the model once loaded: whether it fits on the GPU, and its window."""
        backend = await self.backend()
        model = await backend.model(self.options.model)
        if self.model and self.model.name == model.name:
            self.model = replace(model, tools=self.model.tools)
            if not self.config.backend_kind.sets_window:
                self.window = self._window_for(model)

    async def close(self) -> None:
        backend = self._backend
        self._backend = None
        if backend:
            await backend.close()

    @property
    def is_free(self) -> bool:
        """Whether a request costs only time, and no money."""
        if self.model is None or self.model.cloud:
            return False
        return self.config.backend_kind.marks_cloud_models or is_local(self.config.url)

    @property
    def options(self) -> Options:
        assert self.model, "not connected"
        return Options(self.model.name, self.window, self.config.temperature, self._think_option(self.model))

    def _think_option(self, model: Model) -> bool | str | None:
        if not model.thinking:
            return None
        match self.think:
            case "on":
                return True
            case "off":
                return False
            case "auto" if self.choice.in_use == "plain":
                return False
            case "auto":
                return None
        return self.think

    def _use(self, model: Model) -> None:
        if not model.chat:
            raise TreadleError(f"{model.name} only makes embeddings. Choose a model that can chat.")
        self.window = self._window_for(model)
        self.model = model
        self._choice = ProtocolChoice(self.config, model, self.protocol_setting)

    # The protocol

    @property
    def choice(self) -> ProtocolChoice:
        assert self._choice, "not connected"
        return self._choice

    @property
    def protocol_setting(self) -> str:
        if self._choice:
            return self._choice.setting
        return self._first_setting

    def set_protocol(self, setting: str) -> None:
        if self._choice:
            self._choice.choose(setting)
        else:
            self._first_setting = setting

    @property
    def protocol(self) -> "ModelProtocol":
        """How calls are spelled. It is imported late, since the app's first paint needs neither kind."""
        if not self.choice.is_possible:
            raise TreadleError(f"{self.options.model} has no native tools. Use the protocol auto, xml or plain.")
        if self.choice.in_use == "native":
            from treadle.protocols.native import NativeProtocol

            return NativeProtocol()
        from treadle.protocols.xml import XmlProtocol

        return XmlProtocol()

    def do_without_tools(self) -> bool:
        """Some servers say only at the first request that a model has no tools. False if the user insists on them."""
        if not (self.model and self.model.tools and self.choice.is_auto):
            return False
        self.model = replace(self.model, tools=False)
        self.choice.has_tools = False
        return True

    async def measure_speed(self) -> None:
        """Where the protocol depends on the model's speed and no earlier reply has shown it, a few tokens do."""
        async with self._measuring:
            model, choice = self.model, self.choice
            if not (model and choice.depends_on_speed and self.is_free):
                return
            if not choice.knows_speed:
                # A slow model goes on without thinking. With thinking, the server could not reuse what it reads here.
                options = replace(self.options, think=False)
                # The real request will meet the same trouble, and report it.
                with suppress(TreadleError):
                    choice.record_speed(await self.send(self._speed_probe(), options))
            choice.judge_speed(thinks=model.thinking and self.think != "off")

    # Requests

    async def chat(self, request: Request) -> AsyncGenerator[Chunk]:
        """Stream the reply. A request under a schema is a short choice, so the model does not think about it."""
        self._require_known_level()
        self._last_warmed = None
        if request.schema:
            request = replace(request, thinking=False)
        request = self._masked(request)
        backend = await self.backend()
        chunks = cut_off_runaway(backend.chat(self.options, request), self.config.stall_timeout)
        try:
            async with aclosing(chunks):
                async for chunk in chunks:
                    if isinstance(chunk, Finish):
                        self.last_finish = chunk
                        self.tokens.learn(request, chunk.prompt_tokens)
                        self.choice.record_speed(chunk)
                    yield chunk
        except ContextOverflow:
            self.tokens.learn_from_overflow(request, self.window)
            raise

    async def warm(self, request: Request) -> None:
        """Have the server read `request`, unless that is the last thing that it read."""
        request = self._masked(replace(self._before_a_prompt(request), max_tokens=1))
        if self._last_warmed == (self.options, request):
            return
        self._last_warmed = (self.options, request)
        try:
            await self.send(request)
        except BaseException:
            self._last_warmed = None
            raise

    async def send(self, request: Request, options: Options | None = None) -> Finish:
        """Make a request whose text nobody reads."""
        backend = await self.backend()
        finish = Finish()
        async with aclosing(backend.chat(options or self.options, request)) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, Finish):
                    finish = chunk
        return finish

    def _before_a_prompt(self, request: Request) -> Request:
        """`request` as the server will render it once the user's next prompt follows.

        A thinking model's template drops the last turn's thinking at that point, and some refuse a request that has
        no prompt at all. So a stand-in for the prompt is added.
        """
        thinks = self.model is not None and self.model.thinking
        if not thinks or not request.messages or request.messages[-1].is_prompt:
            return request
        return replace(request, messages=[*request.messages, Message("user", ".")])

    def _require_known_level(self) -> None:
        """A server would take a level that the model lacks for its default, or fail in the template."""
        model = self.model
        if not model or not model.think_levels:
            return
        choices = think_choices(model.think_levels)
        if self.think not in choices:
            raise TreadleError(
                f"{model.name} has no thinking level {self.think!r}. "
                f"With /think or the `think` setting, choose from: {', '.join(choices)}."
            )

    def _masked(self, request: Request) -> Request:
        messages = [
            replace(message, content=self._mask(message.content), attached=self._mask(message.attached))
            for message in request.messages
        ]
        return replace(request, messages=tuple(messages))


class TokenEstimate:
    """Estimates a request's tokens from its bytes, at the rate that the server last reported."""

    def __init__(self) -> None:
        self._per_byte = 1 / 3

    def of(self, request: Request) -> int:
        return round(_size(request) * self._per_byte)

    def learn(self, request: Request, tokens: int) -> None:
        size = _size(request)
        # In a short request the template's own tokens drown the rate.
        if tokens and size > 1500:
            self._per_byte = min(max(tokens / size, 1 / 5), 1)

    def learn_from_overflow(self, request: Request, window: int) -> None:
        at_least = window / _size(request)
        self._per_byte = min(max(self._per_byte * 1.1, at_least), 1.5)


def _size(request: Request) -> int:
    size = len(json.dumps([tool.as_function() for tool in request.tools]))
    for message in request.messages:
        text = message.text + message.thinking
        for call in message.calls:
            text += call.name + json.dumps(call.arguments, ensure_ascii=False)
        size += len(text.encode(errors="replace"))
        size += _FRAME_BYTES * (1 + len(message.calls))
        size += _PICTURE_BYTES * len(message.pictures)
    return size
