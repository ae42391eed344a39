"""The server, model and protocol in use."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from treadle.agent.experience import Experience, is_small
from treadle.backends.choice import NoModels as NoModels
from treadle.backends.choice import default_model, remember_model
from treadle.config import Config
from treadle.config.hosts import is_local
from treadle.errors import TreadleError
from treadle.messages import Finish, Message, Model, Options, Request

if TYPE_CHECKING:
    from treadle.backends.base import Backend
    from treadle.protocols.base import ModelProtocol


class ModelClient:
    """Connects on first use, so that the app can paint before the server is looked for."""

    def __init__(
        self, config: Config, open_backend: Callable[[], Awaitable["Backend"]], window_for: Callable[[Model], int]
    ) -> None:
        self.config = config
        self.model: Model | None = None
        self.window = 0
        self.protocol_name: str = config.protocol
        self.think: str = config.think
        self._open_backend = open_backend
        self._window_for = window_for
        self._backend: Backend | None = None
        self._connecting = asyncio.Lock()
        self._measuring = asyncio.Lock()
        self._experience: Experience | None = None
        self._learned: str | None = None
        self._fallback = ""
        self._too_slow: bool | None = None
        self._explained = False

    async def backend(self) -> "Backend":
        async with self._connecting:
            self._backend = self._backend or await self._open_backend()
        return self._backend

    async def ready(self, preferred: str = "", measure: bool = False) -> None:
        """Settle on a model: the one named in the settings, else `preferred`, the one used last, or the best guess."""
        if not self.model:
            model = await default_model(self.config, await self.backend(), preferred)
            if not self.model:
                self._use(model)
        if measure:
            async with self._measuring:
                await self._judge_speed()

    async def switch(self, name: str, remember: bool = True) -> None:
        self._use(await (await self.backend()).model(name))
        if remember:
            remember_model(self.config, name)

    async def refresh(self) -> None:
        """Learn what the server made of the model once loaded: whether it fits on the GPU, and its window."""
        model = await (await self.backend()).model(self.options.model)
        if self.model and self.model.name == model.name:
            self.model = replace(model, tools=self.model.tools)
            if self.config.backend == "openai":
                self.window = self._window_for(model)

    def do_without_tools(self) -> bool:
        """Some servers say only at the first request that a model has no tools. False if the user insists on them."""
        if not (self.model and self.model.tools and self.protocol_name == "auto"):
            return False
        self.model = replace(self.model, tools=False)
        return True

    @property
    def options(self) -> Options:
        assert self.model, "not ready"
        levels: dict[str, bool | None] = {"auto": False if self.guided else None, "on": True, "off": False}
        think = levels.get(self.think, self.think) if self.model.thinking else None
        return Options(self.model.name, self.window, self.config.temperature, think)

    @property
    def local(self) -> bool:
        """A request costs no money, only time."""
        return bool(
            self.model and not self.model.cloud and (self.config.backend == "ollama" or is_local(self.config.url))
        )

    @property
    def protocol_in_use(self) -> str:
        """Under "auto" it goes by what worked for this model before, then by its tools, size and speed."""
        assert self.model and self._experience, "not ready"
        if self._fallback or self.protocol_name != "auto":
            return self._fallback or self.protocol_name
        if self._too_slow:
            return "plain"
        if self._learned in ("xml", "plain"):
            return self._learned
        return "native" if self.model.tools else "plain" if is_small(self.model) else "xml"

    @property
    def guided(self) -> bool:
        return self.protocol_in_use == "plain"

    @property
    def usable(self) -> bool:
        return bool(self.model and (self.model.tools or self.protocol_in_use != "native"))

    @property
    def protocol(self) -> "ModelProtocol":
        """How the tool loop spells its calls."""
        if not self.usable:
            raise TreadleError(f"{self.options.model} has no native tools. Use the protocol auto, xml or plain.")
        if self.protocol_in_use == "native":
            from treadle.protocols.native import NativeProtocol

            return NativeProtocol()
        from treadle.protocols.xml import XmlProtocol

        return XmlProtocol()

    def choose_protocol(self, name: str) -> None:
        """Choosing "auto" also forgets which protocol worked, so that the model gets a fresh try."""
        if name == "native" and self.model and not self.model.tools:
            raise TreadleError(f"{self.model.name} has no native tools. The protocol stays {self.protocol_name}.")
        self.protocol_name, self._fallback = name, ""
        if name == "auto" and self._experience:
            self._experience.worked(None)
            self._learned = None

    def fall_back(self, protocol: str) -> None:
        self._fallback = protocol

    def start_turn(self) -> None:
        """Guiding outlasts its turn only if it worked."""
        assert self._experience
        if self._fallback == "plain":
            self._fallback, self._learned = "", self._experience.protocol

    def worked(self, changed: bool) -> None:
        """The protocol in use got a call through. One slip does not send a model that has driven tools to guiding."""
        assert self._experience
        proven = self._experience.protocol in ("native", "xml")
        if self.protocol_name == "auto" and (self._fallback or changed) and not (self.guided and proven):
            self._experience.worked(None if self.guided and self._too_slow else self.protocol_in_use)

    def measured(self, finish: Finish) -> None:
        if self.model and self._experience and is_small(self.model):
            self._experience.wrote(finish.output_tokens, finish.seconds)

    def take_explanation(self) -> str:
        """Once, why a model that has tools is guided."""
        assert self.model and self._experience
        if self._explained or not (self.model.tools and self.guided and self.protocol_name == "auto"):
            return ""
        self._explained = True
        speed = f"writes about {self._experience.speed:.0f} tokens a second here, which is slow for the tool loop"
        cause = speed if self._too_slow else "did better guided than with tools"
        return f"{self.model.name} {cause}, so treadle guides it. Choose the protocol native to have it use tools."

    async def send(self, request: Request) -> Finish:
        """A request whose text nobody reads."""
        async with aclosing((await self.backend()).chat(self.options, request)) as chunks:
            return ([Finish()] + [chunk async for chunk in chunks if isinstance(chunk, Finish)])[-1]

    async def close(self) -> None:
        backend, self._backend = self._backend, None
        if backend:
            await backend.close()

    def _use(self, model: Model) -> None:
        if not model.chat:
            raise TreadleError(f"{model.name} only makes embeddings. Choose a model that can chat.")
        self.window = self._window_for(model)
        self.model = model
        self._experience = Experience(self.config, model)
        self._learned, self._fallback, self._too_slow, self._explained = self._experience.protocol, "", None, False

    async def _judge_speed(self) -> None:
        """Once for each small model with tools. A few tokens tell its speed, if no earlier reply has."""
        model, experience = self.model, self._experience
        assert model and experience
        if self._too_slow is None and self.protocol_name == "auto" and model.tools and is_small(model) and self.local:
            if not experience.speed:
                # The real request will meet the same trouble, and report it.
                with suppress(TreadleError):
                    finish = await self.send(_speed_probe())
                    experience.wrote(finish.output_tokens, finish.seconds)
            if experience is self._experience:
                self._too_slow = experience.is_too_slow(model.thinking and self.think != "off")


def _speed_probe() -> Request:
    """It starts as a guided request does, so that a slow model does not lose its cache or read anything in vain."""
    from treadle.guided.wording import INSTRUCTIONS

    messages = [Message("system", INSTRUCTIONS), Message("user", "Count to 9.")]
    return Request(messages, max_tokens=6, temperature=0, thinking=False)


Link = ModelClient
"""Its name in earlier releases."""
