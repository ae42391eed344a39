"""The backend for Ollama's own API.

Describing a model takes three routes: /api/tags lists the installed ones, /api/ps the loaded ones, and /api/show has
the details of one. A reply comes from /api/chat, unless it is to follow a started answer or a closed thought, which
`ollama_continuing.py` arranges.
"""

import asyncio
import base64
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from typing import Any

from treadle.backends.cache_cost import is_abridged
from treadle.backends.ollama_client import NotFound, OllamaClient
from treadle.backends.ollama_continuing import Post, after_closed_thought, after_started_answer
from treadle.backends.ollama_models import cloud_model, describe_model, has_renderer, parameter, shape_of
from treadle.backends.thoughts import closed_thought, handed_back, skips_thought, thinking_budget, within_budget
from treadle.backends.turns import Shaper, started_answer
from treadle.backends.wire import (
    figure,
    finish_reason,
    may_copy_code,
    received_call,
    reported,
    temperature,
    thinking_setting,
    without_empty,
    without_none,
)
from treadle.config.hosts import shown
from treadle.errors import BrokenReply, TreadleError
from treadle.messages import Chunk, Finish, Message, Model, Options, Request, Text, Thinking

_REUSE_PENALTIES = ("presence_penalty", "frequency_penalty")


@dataclass(frozen=True, slots=True)
class _Traits:
    """What a request needs to know of its model."""

    thinks: bool = False
    continues: bool = False
    has_renderer: bool = False
    has_repeat_penalty: bool = False
    """The model sets its own, which is left alone."""
    reuse_penalties: tuple[str, ...] = ()
    """Those that the model sets. They punish any recent token, and so every line that an edit copies."""


class OllamaBackend:
    def __init__(self, url: str) -> None:
        self.url = url
        self.client = OllamaClient(url)
        self._shaper = Shaper(self._chat)
        self._traits: dict[str, _Traits] = {}
        self._verbose: dict[tuple[str, object], dict[str, Any]] = {}
        """The verbose answers of /api/show, by a model's name and digest."""

    async def models(self) -> list[Model]:
        installed, running = await asyncio.gather(self._listing("/api/tags"), self._listing("/api/ps"))
        return list(await asyncio.gather(*(self._describe(tag, running) for tag in installed.values())))

    async def model(self, name: str) -> Model:
        installed, running = await asyncio.gather(self._listing("/api/tags"), self._listing("/api/ps"))
        folded = {known.lower(): tag for known, tag in installed.items()}
        tag = folded.get(name.lower()) or folded.get(f"{name.lower()}:latest")
        if tag:
            return await self._describe(tag, running, fully=True)
        if model := self.unlisted(name):
            return model
        others = ""
        if installed:
            others = f" Installed: {', '.join(installed)}."
        raise TreadleError(
            f"The server at {shown(self.url)} has no model {name!r}.{others} To get it: treadle setup --model {name}"
        )

    def unlisted(self, name: str) -> Model | None:
        return cloud_model(name)

    def chat(self, options: Options, request: Request) -> AsyncGenerator[Chunk]:
        return within_budget(self._shaper.chat, options, request, thinking_budget(options, request))

    async def close(self) -> None:
        await self.client.close()  # type: ignore[no-untyped-call]

    async def _chat(self, options: Options, request: Request) -> AsyncGenerator[Chunk]:
        post = await self._post_for(options, request)
        seen_ids: set[str] = set()
        async with aclosing(self.client.stream(post.path, post.body)) as parts:
            async for part in parts:
                try:
                    chunks = list(_chunks(part, seen_ids))
                except (AttributeError, TypeError):
                    raise self.client.not_ollama() from None
                for chunk in chunks:
                    yield chunk
                if part.get("done"):
                    return
        raise BrokenReply("The server ended the reply early: it stopped, or the model repeated itself.")

    async def _post_for(self, options: Options, request: Request) -> Post:
        traits = self._traits.get(options.model)
        if traits is None:
            traits = _Traits(has_repeat_penalty=cloud_model(options.model) is not None)

        if traits.thinks and traits.continues and skips_thought(options, request):
            # A built-in parser's calls are made of special tokens, which a raw reply leaves out.
            needs_parser = traits.has_renderer and bool(request.tools) and bool(closed_thought(request))
            body = _body(options, replace(request, thinking=True), traits)
            if post := await after_closed_thought(self.client, body, may_be_raw=not needs_parser):
                return post

        request = handed_back(request)
        body = _body(options, request, traits)
        if traits.continues and started_answer(request) and (post := await after_started_answer(self.client, body)):
            return post
        return Post("/api/chat", body)

    async def _listing(self, path: str) -> dict[str, dict[str, Any]]:
        try:
            listing = await self.client.call("GET", path)
            return {entry["name"]: entry for entry in listing["models"] or ()}
        except (NotFound, KeyError, TypeError):
            raise self.client.not_ollama() from None

    async def _describe(self, tag: dict[str, Any], running: dict[str, dict[str, Any]], fully: bool = False) -> Model:
        """The model of an entry in /api/tags. What its requests will need to know is noted on the way."""
        name = tag["name"]
        details = await self._details(tag, fully)
        model = describe_model(tag, details, running.get(name, {}))
        self._traits[name] = _Traits(
            thinks=model.thinking,
            continues=model.continues,
            has_renderer=has_renderer(details),
            has_repeat_penalty=model.cloud or bool(parameter(details, "repeat_penalty")),
            reuse_penalties=tuple(penalty for penalty in _REUSE_PENALTIES if parameter(details, penalty)),
        )
        if model.vision:
            self._shaper.blind.discard(name)
        else:
            self._shaper.blind.add(name)
        return model

    async def _details(self, tag: dict[str, Any], fully: bool) -> dict[str, Any]:
        """The answer of /api/show, or an empty one if it cannot be had. `fully` asks for each layer's figures."""
        name = tag["name"]
        version = (name, tag.get("digest"))
        details = self._verbose.get(version, {})
        # Asking about a cloud model would make the server contact the cloud.
        if details or tag.get("remote_host"):
            return details
        with suppress(TreadleError):
            details = await self.client.details(name)
            # The verbose answer holds the whole vocabulary, so it is fetched once, and only for a chosen model.
            if fully and is_abridged(shape_of(details)):
                details = await self.client.details(name, verbose=True)
                self._verbose[version] = details
        return details


def _chunks(part: dict[str, Any], seen_ids: set[str]) -> Iterator[Chunk]:
    message = part.get("message") or {"content": part.get("response"), "thinking": part.get("thinking")}
    if thinking := message.get("thinking"):
        yield Thinking(str(thinking))
    if text := message.get("content"):
        yield Text(str(text))
    for call in message.get("tool_calls") or ():
        function = call.get("function") or {}
        yield received_call(function.get("name"), function.get("arguments"), call.get("id"), seen_ids)
    if part.get("done"):
        yield Finish(
            finish_reason(part.get("done_reason")),
            figure(part, "prompt_eval_count"),
            figure(part, "eval_count"),
            figure(part, "eval_duration") / 1e9,
            figure(part, "prompt_eval_duration") / 1e9,
            cached_tokens=reported(part, "prompt_eval_cached_count"),
        )


def _body(options: Options, request: Request, traits: _Traits) -> dict[str, Any]:
    tuning = {
        "num_ctx": options.window,
        "temperature": temperature(options, request),
        "num_predict": request.max_tokens,
    }
    # Older servers give 1.1 to a model that sets none, and it then alters the code that it means to copy.
    if request.copying and not traits.has_repeat_penalty:
        tuning["repeat_penalty"] = 1.0
    if may_copy_code(request):
        tuning |= dict.fromkeys(traits.reuse_penalties, 0)
    body = {
        "model": options.model,
        "messages": [_message(message) for message in request.messages],
        "tools": [tool.as_function() for tool in request.tools] or None,
        "format": request.schema,
        # Ollama takes `false` for any model, though it refuses `true` for one that cannot think.
        "think": thinking_setting(options, request),
        "options": without_none(tuning),
        # Left to itself, the server makes room by dropping the oldest messages, the user's task first.
        "truncate": False,
        "shift": False,
        "stream": True,
    }
    return without_none(body)


def _message(message: Message) -> dict[str, Any]:
    calls = [{"id": call.id, "function": {"name": call.name, "arguments": call.arguments}} for call in message.calls]
    extras = {
        "thinking": message.thinking,
        "images": [base64.b64encode(picture.data).decode() for picture in message.pictures],
        "tool_calls": calls,
        "tool_name": message.tool,
        "tool_call_id": message.call_id,
    }
    return {"role": message.role, "content": message.text} | without_empty(extras)
