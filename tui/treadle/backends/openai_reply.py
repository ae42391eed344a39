"""Reading the events of an OpenAI-compatible server's reply.

Each event holds a `delta`: a piece of thinking, of text or of a tool call. Thinking and text are passed on at once.
A call arrives in fragments, and servers disagree on how to mark which call a fragment belongs to, so the calls are
put together here and given only at the end, followed by the `Finish` with the reply's figures.
"""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from treadle.backends.wire import figure, finish_reason, received_call, reported, without_empty
from treadle.errors import BrokenReply, CallParseError, TreadleError
from treadle.messages import Chunk, Finish, Text, Thinking, ToolCall

_STREAMED_DETAILS = {"reasoning.text": "text", "reasoning.summary": "summary"}
"""The kinds of `reasoning_details` that arrive a few words at a time, and the key that holds the words."""


@dataclass(slots=True)
class _PartialCall:
    id: object = ""
    name: object = ""
    arguments: list[str] = field(default_factory=list)
    extra_content: object = None

    def finish(self, seen_ids: set[str]) -> ToolCall:
        return received_call(self.name, "".join(self.arguments), self.id, seen_ids)

    def is_whole(self) -> bool:
        try:
            self.finish(set())
        except CallParseError:
            return False
        return bool(self.arguments)


class EventReader:
    """Gathers a stream's events. Text passes at once; calls come in fragments and wait for the end."""

    def __init__(self, thinking_field: str) -> None:
        self.thinking_field = thinking_field
        self.reason = ""
        self.is_empty = True
        self._calls: list[_PartialCall] = []
        self._by_index: dict[int | None, _PartialCall] = {}
        self._details: list[dict[str, Any]] = []
        self._thought_bytes = 0
        self._usage: dict[str, Any] = {}
        self._begun = 0.0

    def take(self, event: dict[str, Any]) -> Iterator[Chunk]:
        """Note what `event` holds, and give its thinking and text."""
        if not self._begun:
            self._begun = time.monotonic()
        self._usage |= event.get("usage") or {}
        self._usage |= event.get("timings") or {}
        for choice in event.get("choices") or ():
            yield from self._take_delta(choice.get("delta") or choice.get("message") or {})
            self.reason = choice.get("finish_reason") or self.reason

    @property
    def prompt_tokens(self) -> int:
        return figure(self._usage, "prompt_tokens")

    def ending(self) -> list[Chunk]:
        """The calls and the `Finish`, once the stream has ended."""
        if self.reason in ("", "error", "abort"):
            raise BrokenReply("The server ended the reply early.")
        if self.reason == "content_filter":
            raise TreadleError("The server's content filter stopped the reply. Put the request another way.")
        if self.reason == "length" and self._calls and not self._calls[-1].is_whole():
            self._calls.pop()

        seen_ids: set[str] = set()
        calls = []
        extra_contents = {}
        for partial in self._calls:
            call = partial.finish(seen_ids)
            calls.append(call)
            if partial.extra_content:
                extra_contents[call.id] = partial.extra_content
        replay = ""
        if self._details or extra_contents:
            replay = json.dumps({"reasoning_details": self._details, "extra_content": extra_contents})

        output_tokens = max(0, figure(self._usage, "completion_tokens") - self._hidden_tokens())
        prompt_seconds = figure(self._usage, "prompt_ms") / 1000
        reason = finish_reason(self.reason)
        seconds = self._writing_seconds()
        cached = reported(self._usage.get("prompt_tokens_details") or {}, "cached_tokens")
        if cached is None:
            cached = reported(self._usage, "cache_n")
        finish = Finish(reason, self.prompt_tokens, output_tokens, seconds, prompt_seconds, replay, cached)
        return [*calls, finish]

    def _take_delta(self, delta: dict[str, Any]) -> Iterator[Chunk]:
        if any(value for key, value in delta.items() if key != "role"):
            self.is_empty = False
        for name in ("reasoning_content", "reasoning"):
            if delta.get(name):
                thinking = str(delta[name])
                self.thinking_field = name
                self._thought_bytes += len(thinking.encode(errors="replace"))
                yield Thinking(thinking)
                break
        content = delta.get("content") or delta.get("refusal")
        if content:
            yield Text(_text_of(content))
        for fragment in delta.get("tool_calls") or ():
            self._add_fragment(fragment)
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail)

    def _writing_seconds(self) -> float:
        """The server's own figure, or else the time since its first event."""
        milliseconds = figure(self._usage, "predicted_ms")
        if milliseconds:
            return milliseconds / 1000
        if not self._begun:
            return 0
        return time.monotonic() - self._begun

    def _hidden_tokens(self) -> int:
        """The tokens of reasoning that were counted as output and never sent. Each one sent took at least a byte."""
        reasoning = figure(self._usage.get("completion_tokens_details") or {}, "reasoning_tokens")
        return max(0, reasoning - self._thought_bytes)

    def _add_fragment(self, fragment: dict[str, Any]) -> None:
        function = fragment.get("function") or {}
        index = fragment.get("index")
        call = self._by_index.get(index)
        if call is None or _begins_another_call(fragment, call):
            call = _PartialCall()
            self._by_index[index] = call
            self._calls.append(call)
        call.id = call.id or fragment.get("id") or ""
        call.name = call.name or function.get("name") or ""
        call.extra_content = fragment.get("extra_content") or call.extra_content
        piece = function.get("arguments")
        if not piece:
            return
        if not isinstance(piece, str):
            piece = json.dumps(piece)
        call.arguments.append(piece)

    def _add_detail(self, detail: dict[str, Any]) -> None:
        """Keep an entry of `reasoning_details`. One that continues the entry before it is joined to that."""
        key = _STREAMED_DETAILS.get(detail.get("type", ""))
        if key and self._details and _same_detail(self._details[-1], detail):
            last = self._details[-1]
            words = (last.get(key) or "") + (detail.get(key) or "")
            last |= without_empty(detail)
            last[key] = words
        else:
            self._details.append(dict(detail))


def _text_of(content: Any) -> str:
    """A delta's content is a text, or a list of parts."""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content)


def _same_detail(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return first.get("type") == second.get("type") and first.get("index") == second.get("index")


def _begins_another_call(fragment: dict[str, Any], call: _PartialCall) -> bool:
    """Whether `fragment` starts a new call, though it has the same index as `call`.

    Some servers give every call the same index, or none. Then a name begins the next call if it comes with a new id,
    or with new arguments after whole ones. Other servers repeat the name and the id in each fragment of one call.
    """
    function = fragment.get("function") or {}
    if not function.get("name") or not call.name:
        return False
    call_id = fragment.get("id")
    if call_id and call_id != call.id:
        return True
    if not call_id and fragment.get("index") is None:
        return True
    piece = function.get("arguments")
    opens_arguments = isinstance(piece, dict) or (isinstance(piece, str) and piece.startswith("{"))
    if not opens_arguments or not call.arguments:
        return False
    # Looking at the last character first saves parsing the arguments at every fragment.
    return call.arguments[-1].rstrip().endswith("}") and call.is_whole()
