"""Any server that speaks OpenAI's chat completions: llama.cpp, LM Studio, vLLM, a gateway.

The standard leaves out how to turn thinking on and how to continue a started answer. Each make of server has its own
fields for those, which `quirks.toml` lists. The make is learnt when a model is described.
"""

import base64
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from treadle.backends.openai_client import OpenAIClient, Refused
from treadle.backends.openai_models import describe_model, list_entries, with_own_facts
from treadle.backends.openai_reply import EventReader
from treadle.backends.quirks import ServerMake, server_make
from treadle.backends.turns import Shaper, started_answer
from treadle.backends.wire import temperature, thinking_setting, without_empty, without_none
from treadle.errors import ContextOverflow, TreadleError
from treadle.messages import Chunk, Message, Model, Options, Picture, Request, ToolCall

_BYTES_A_TOKEN = 5
"""On the high side, so that an estimate never takes a prompt that fits for one that does not."""


class OpenAIBackend:
    def __init__(self, url: str, api_key: str) -> None:
        self.url = url
        self.client = OpenAIClient(url, api_key)
        self.thinking_field = "reasoning_content"
        """The key under which thinking last came. It goes back under the same, since some servers refuse the other."""
        self._shaper = Shaper(self._chat)
        self._makes: dict[str, ServerMake] = {}

    async def models(self) -> list[Model]:
        return [self._describe(entry) for entry in await self._entries()]

    async def model(self, name: str) -> Model:
        """A name that is not listed is tried all the same: gateways take aliases, and llama.cpp takes any name."""
        entries = await self._entries()
        folded = {entry["id"].lower(): entry for entry in entries}
        entry = folded.get(name.lower()) or folded.get(f"{name.lower()}:latest")
        if entry:
            return self._describe(entry)
        if len(entries) == 1 and server_make(entries[0].get("owned_by")).takes_any_name:
            return self._describe(entries[0] | {"id": name})
        return Model(name, tools=True, vision=True)

    def unlisted(self, name: str) -> Model | None:
        """Such a server may have other models at its next start, so a remembered name counts only if it is listed."""
        return None

    def make(self, model: str) -> ServerMake:
        """The make of the server behind a model that has been described."""
        return self._makes.get(model) or server_make("")

    def chat(self, options: Options, request: Request) -> AsyncGenerator[Chunk]:
        return self._shaper.chat(options, request)

    async def close(self) -> None:
        await self.client.http.aclose()

    async def _chat(self, options: Options, request: Request) -> AsyncGenerator[Chunk]:
        reader = EventReader(self.thinking_field)
        body = _body(options, request, self.thinking_field)
        body |= _own_fields(self.make(options.model), options, request)
        try:
            async with aclosing(self.client.stream(f"{self.url}/chat/completions", body)) as events:
                async for event in events:
                    if event is None:
                        reader.reason = reader.reason or "stop"
                        break
                    for chunk in reader.take(event):
                        yield chunk
            if reader.is_empty and request.max_tokens != 1:
                prompt_tokens = reader.prompt_tokens or len(json.dumps(body)) // _BYTES_A_TOKEN
                await self._raise_if_full(options, prompt_tokens)
            ending = reader.ending()
        except Refused as refusal:
            if refusal.status == 404:
                await self._raise_with_names(refusal)
            raise
        except (AttributeError, TypeError):
            raise self.client.not_compatible() from None
        self.thinking_field = reader.thinking_field
        for chunk in ending:
            yield chunk

    async def _entries(self) -> list[dict[str, Any]]:
        entries = await list_entries(self.client, self.url)
        return await with_own_facts(self.client, self.url, entries)

    async def _raise_with_names(self, refusal: Refused) -> None:
        """Raise `refusal` with the names of the server's models added, if it lists any."""
        names = [entry["id"] for entry in await list_entries(self.client, self.url)]
        if names:
            raise TreadleError(f"{refusal} It lists: {', '.join(names[:30])}.") from None

    async def _raise_if_full(self, options: Options, prompt_tokens: int) -> None:
        """LM Studio answers a prompt that is too long with an empty reply and no error (its bug tracker, 2339)."""
        model = await self.model(options.model)
        window = min(options.window, model.loaded_window or options.window)
        if prompt_tokens >= window:
            raise ContextOverflow(f"The server gave no answer to {prompt_tokens:,} tokens in a window of {window:,}.")

    def _describe(self, facts: dict[str, Any]) -> Model:
        model = describe_model(facts)
        self._makes[model.name] = server_make(facts.get("owned_by"))
        if not model.vision:
            self._shaper.blind.add(model.name)
        return model


def _own_fields(make: ServerMake, options: Options, request: Request) -> dict[str, Any]:
    """The fields that this make of server needs for thinking and for a started answer."""
    fields: dict[str, Any] = {}
    if started_answer(request):
        fields |= make.continuing or {}
    think = thinking_setting(options, request)
    if isinstance(think, str):
        fields["reasoning_effort"] = think
    elif think is True:
        fields |= make.think_on or {}
    elif think is False:
        fields |= make.think_off or {}
    return fields


def _body(options: Options, request: Request, thinking_field: str) -> dict[str, Any]:
    response_format = request.schema
    if request.schema:
        response_format = {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.schema}}
    body = {
        "model": options.model,
        "messages": [_message(message, thinking_field) for message in request.messages],
        "tools": [tool.as_function() for tool in request.tools] or None,
        "response_format": response_format,
        "temperature": temperature(options, request),
        "max_tokens": request.max_tokens,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if request.schema and request.tools:
        # The tools are sent only to keep the cached prompt. Some servers take no schema while a call is allowed.
        body["tool_choice"] = "none"
    return without_none(body)


def _message(message: Message, thinking_field: str) -> dict[str, Any]:
    replay = _replay(message)
    extra_contents = replay.get("extra_content") or {}
    extras = {
        thinking_field: message.thinking,
        "reasoning_details": replay.get("reasoning_details"),
        "tool_calls": [_call(call, extra_contents.get(call.id)) for call in message.calls],
    }
    if message.role == "tool":
        extras["tool_call_id"] = message.call_id
    return {"role": message.role, "content": _content(message)} | without_empty(extras)


def _content(message: Message) -> str | list[dict[str, Any]]:
    if not message.pictures:
        return message.text
    parts = [_picture(picture) for picture in message.pictures]
    return [*parts, {"type": "text", "text": message.text}]


def _replay(message: Message) -> dict[str, Any]:
    """The fields that came with a reply and that the server wants back unchanged, such as signed reasoning."""
    if not message.replay:
        return {}
    try:
        return {**json.loads(message.replay)}
    except (ValueError, TypeError):
        # An imported session may hold anything here.
        return {}


def _picture(picture: Picture) -> dict[str, Any]:
    address = f"data:{picture.media_type};base64,{base64.b64encode(picture.data).decode()}"
    return {"type": "image_url", "image_url": {"url": address}}


def _call(call: ToolCall, extra_content: object) -> dict[str, Any]:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return without_none({"id": call.id, "type": "function", "function": function, "extra_content": extra_content})
