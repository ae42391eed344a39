"""What passes between treadle and a model, in a form that is neutral to backend and protocol."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Role = Literal["system", "user", "assistant", "tool"]
Status = Literal["ok", "failed", "refused"]

ToolKind = Literal["read", "search", "write", "edit", "move", "delete", "run", "control", "delegate", "other"]
"""What a tool's calls do.

- "read" and "search" change nothing.
- "write" gives a file's whole text and "edit" a part. They, "move" and "delete" are reviewed as changes.
- "run" is a shell command in the workspace, and "control" acts on programs elsewhere, such as a job or a remote.
- "delegate" hands the call to a program that works in the workspace, such as a local MCP server.
"""
READING_KINDS = ("read", "search")
WRITING_KINDS = ("write", "edit", "move", "delete")

PROGRESS = "task_progress"
"""The argument in which any call may carry the model's checklist."""


def new_call_id() -> str:
    """Nine letters and digits, which is the only form that Mistral's models take."""
    return f"c{os.urandom(4).hex()}"


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: dict[str, Any]
    id: str = field(default_factory=new_call_id, compare=False)


@dataclass(frozen=True, slots=True)
class Picture:
    name: str
    media_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    content: str = ""
    """For the assistant, prose only: call markup and thinking are taken out."""
    thinking: str = ""
    thinking_seconds: float = 0
    calls: tuple[ToolCall, ...] = ()
    raw: str = ""
    """The assistant's text as generated, where it differs. Sending it back keeps the server's cache valid."""
    partial: bool = False
    """The reply was stopped or cut off."""
    attached: str = ""
    """What treadle added to a user's message for the model: files, notices."""
    automatic: bool = False
    """A user message that treadle wrote, such as a request to try again."""
    call_id: str = ""
    tool: str = ""
    status: Status = "ok"
    summary: str = ""
    """A tool result in a few words, for the screen."""
    pictures: tuple[Picture, ...] = ()
    steering: bool = False
    """A prompt that was sent during a turn, and belongs to it."""
    replay: str = ""
    """What the server wants back with this reply, such as signed reasoning. Only the backend reads it."""
    note: str = ""
    """For a tool result, what the user wrote when they answered its proposal. Compaction keeps these words."""
    output_lines: tuple[int, int] | None = None
    """For a command's result, the lines of `content` that the command printed, as the bounds of a slice."""
    changed: str = ""
    """For a command's result, the files that it changed, for the screen: "M a.py, A b.py"."""
    check_passed: bool | None = None
    """For the last result of a change set, how the project's check went with it. None if none ran."""
    check_command: str = ""
    check_line: int = 0
    """The line of `content` at which the check's part of that result begins."""
    own_status: Status | None = None
    """How the call itself ended, where `status` is "failed" for the check's sake."""
    joined: bool = False
    """For a write's result: a later call changed the same file, and its result speaks for both."""
    facts: dict[str, str] = field(default_factory=dict)
    """The facts that this message tells the model, as a digest by topic. `project/facts.py` explains them."""

    @property
    def is_prompt(self) -> bool:
        return self.role == "user" and not self.automatic

    @property
    def text(self) -> str:
        """All that the model reads of this message."""
        return f"{self.attached}\n\n{self.content}" if self.attached else self.content


@dataclass(frozen=True, slots=True)
class Spellings:
    """Other agents' names for a tool, which models fall back on. Each text holds names with spaces between them."""

    names: str
    arguments: Mapping[str, str]
    """For each of our arguments, its other names."""


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON schema of type object."""
    kind: ToolKind = "other"
    spellings: Spellings | None = None

    def as_function(self) -> dict[str, Any]:
        """The shape that both Ollama and OpenAI-compatible servers take."""
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    size: int = 0
    """Bytes on disk; 0 where the server does not say, as for the other figures."""
    parameters: int = 0
    trained_window: int = 0
    cache_bytes_per_token: int = 0
    tools: bool = False
    thinking: bool = False
    chat: bool = True
    """False for a model that only makes embeddings."""
    cloud: bool = False
    loaded: bool = False
    loaded_window: int = 0
    gpu_share: float = 0
    """How much of a loaded model is in GPU memory, from 0 to 1."""
    vision: bool = False
    continues: bool = False
    """The server continues an assistant message that ends a request, and sends only what the model adds to it."""
    cache_fixed_bytes: int = 0
    """The part of the cache that does not grow with the window."""
    uniform_bytes_per_token: int = 0
    """What a token would cost if every layer were plain attention. Earlier versions chose windows by this."""
    own_window: int = 0
    """The window that the model's own settings ask for."""
    no_template: bool = False
    """The server has no chat template for this model, so it would get neither roles nor instructions."""
    think_levels: tuple[str, ...] = ()
    """The levels of thinking that the server names for this model. Empty if it does not say."""


@dataclass(frozen=True, slots=True)
class Options:
    """What stays the same in every request of a conversation, since a change reloads the model or empties its cache."""

    model: str
    window: int
    temperature: float | None = None
    think: bool | str | None = None
    """None leaves thinking to the server; a string is a level."""


@dataclass(frozen=True, slots=True)
class Request:
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    schema: dict[str, Any] | None = None
    """Constrains the reply to this JSON schema. It would constrain calls too, so it never goes with `tools`."""
    max_tokens: int | None = None
    temperature: float | None = None
    """Used where the user has set none."""
    copying: bool = False
    """The reply should repeat much of the prompt, so repetition is penalised only if the model asks for that."""
    thinking: bool = True
    """False turns thinking off for this request, whatever the options say, if the server can."""


@dataclass(frozen=True, slots=True)
class Text:
    text: str


@dataclass(frozen=True, slots=True)
class Thinking:
    text: str


@dataclass(frozen=True, slots=True)
class Finish:
    reason: Literal["stop", "length"] = "stop"
    prompt_tokens: int = 0
    output_tokens: int = 0
    """Not counting reasoning that the server keeps to itself."""
    seconds: float = 0
    """Time spent generating."""
    reading_seconds: float = 0
    """Time spent reading the prompt; 0 where the server does not say."""
    replay: str = ""
    """To be kept as the `replay` of the reply's message."""
    cached_tokens: int | None = None
    """How many of `prompt_tokens` the server had in its cache; None where it does not say."""


Chunk = Text | Thinking | ToolCall | Finish
"""A backend's reply is a stream of these. A whole one ends with `Finish`."""

_SURROGATE = re.compile("[\ud800-\udfff]")


def wellformed(text: str) -> str:
    """Undecodable bytes travel as lone surrogates, which no server or terminal accepts."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
