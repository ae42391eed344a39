"""Any server that speaks OpenAI's chat completions: llama.cpp, LM Studio, vLLM, a gateway.

The standard leaves out how to turn thinking on and how to continue a started answer. Each make of server has its own
fields for those, which `quirks.toml` lists. The make is learnt when a model is described.
"""

import base64
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from treadle.backends.openai_client import OpenAIClient
from treadle.backends.openai_models import chat_template, describe_model, list_entries, with_own_facts
from treadle.backends.openai_reply import EventReader
from treadle.backends.quirks import ServerMake, server_make
from treadle.backends.retries import Refused
from treadle.backends.thoughts import handed_back, skips_thought, thinking_budget, within_budget
from treadle.backends.turns import Shaper, started_answer
from treadle.backends.wire import may_copy_code, temperature, thinking_setting, without_empty, without_none
from treadle.errors import ContextOverflow, TreadleError
from treadle.messages import Chunk, Finish, Message, Model, Options, Picture, Request, ToolCall

_BYTES_A_TOKEN = 5
"""On the high side, so that an estimate never takes a prompt that fits for one that does not."""
_SMALL_LIMIT = 1024
"""A reply that is cut within so many tokens, with the window far from full, met a default limit of the server's."""
_MOST_OUTPUT = 32768


class OpenAIBackend:
    def __init__(self, url: str, api_key: str) -> None:
        self.url = url
        self.client = OpenAIClient(url, api_key)
        self.thinking_field = "reasoning_content"
        """The key under which thinking last came. It goes back under the same, since some servers refuse the other."""
        self._shaper = Shaper(self._chat)
        self._makes: dict[str, ServerMake] = {}
        self._needing_limit: set[str] = set()
        """The models that were seen to stop early when no limit was sent."""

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
        if entries and server_make(entries[0].get("owned_by")).served_name:
            return self._describe({"id": name, "owned_by": entries[0]["owned_by"]})
        return Model(name, tools=True, vision=True)

    def unlisted(self, name: str) -> Model | None:
        """Such a server may have other models at its next start, so a remembered name counts only if it is listed."""
        return None

    def make(self, model: str) -> ServerMake:
        """The make of the server behind a model that has been described."""
        return self._makes.get(model) or server_make("")

    def chat(self, options: Options, request: Request) -> AsyncGenerator[Chunk]:
        return within_budget(self._shaper.chat, options, request, thinking_budget(options, request))

    async def close(self) -> None:
        await self.client.http.aclose()

    async def _chat(self, options: Options, request: Request) -> AsyncGenerator[Chunk]:
        make = self.make(options.model)
        if make.closes_thought and skips_thought(options, request):
            try:
                async with aclosing(self._reply(options, _after_closed_thought(request))) as chunks:
                    async for chunk in chunks:
                        yield chunk
                return
            except Refused as refusal:
                # Older builds continue no message while thinking is on.
                if refusal.status not in (400, 500):
                    raise
                self._makes[options.model] = replace(make, closes_thought=False)
        async with aclosing(self._reply(options, handed_back(request))) as chunks:
            async for chunk in chunks:
                yield chunk

    async def _reply(self, options: Options, request: Request) -> AsyncGenerator[Chunk]:
        make = self.make(options.model)
        request = self._with_limit(options, request)
        reader = EventReader(self.thinking_field)
        body = _body(options, request, make.thinking_field or self.thinking_field)
        body |= _own_fields(make, options, request)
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
            if isinstance(chunk, Finish) and not request.max_tokens and _met_small_limit(chunk, options):
                self._needing_limit.add(options.model)
            yield chunk

    def _with_limit(self, options: Options, request: Request) -> Request:
        needs_limit = self.make(options.model).needs_limit or options.model in self._needing_limit
        if request.max_tokens or not needs_limit:
            return request
        return replace(request, max_tokens=min(options.window // 2, _MOST_OUTPUT))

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
        make = server_make(facts.get("owned_by"))
        template = chat_template(facts)
        if template and "preserve_thinking" not in template:
            make = replace(make, keeping_thought=None)
        if template and "think" not in template.lower():
            make = replace(make, closes_thought=False)
        self._makes[model.name] = make
        if not model.vision:
            self._shaper.blind.add(model.name)
        return model


def _after_closed_thought(request: Request) -> Request:
    """`request` with the conversation's own thinking, ending in an answer that has begun. That closes the thought."""
    messages = list(request.messages)
    last = Message("assistant")
    if messages[-1].role == "assistant":
        last = messages.pop()
    return replace(request, messages=[*messages, replace(last, content=last.content or "\n")], thinking=True)


def _met_small_limit(finish: Finish, options: Options) -> bool:
    has_room = finish.prompt_tokens + 2 * _SMALL_LIMIT < options.window
    return finish.reason == "length" and 0 < finish.output_tokens <= _SMALL_LIMIT and has_room


def _own_fields(make: ServerMake, options: Options, request: Request) -> dict[str, Any]:
    """The fields that this make of server needs for thinking, for copying and for a started answer."""
    fields: dict[str, Any] = {}
    if started_answer(request):
        fields |= make.continuing or {}
    if may_copy_code(request):
        fields |= make.copying or {}
    think = thinking_setting(options, request)
    if isinstance(think, str):
        fields["reasoning_effort"] = think
    elif think is True:
        fields |= make.think_on or {}
    elif think is False:
        fields |= make.think_off or {}
    is_conversation = len(request.messages) > 1
    if is_conversation:
        for key, values in (make.keeping_thought or {}).items():
            fields[key] = fields.get(key, {}) | values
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
