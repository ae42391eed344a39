"""What a tool is: one record that says how it is called, what kind of effect it has, and how it is shown.

A tool only prepares. It gives a `Result` if it just reads, a `FileEdit` or a `ChangeSet` if it changes files, and a
`Pending` for any other effect. The agent does the asking, writing and recording. Most tools are made with
`typed.typed_tool`; `Tool` and `spec` take a plain JSON schema, which is what an MCP server gives.
"""

import json
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.changes.overlay import Written
from treadle.changes.staging import Staging
from treadle.errors import Refusal
from treadle.events import ActionProposal, CallStarted, CommandProposal, Decision
from treadle.messages import PROGRESS, READING_KINDS, WRITING_KINDS, ToolCall, ToolSpec
from treadle.tools.door import Door
from treadle.tools.result import Result as Result
from treadle.workspace.folder import Workspace

_CHECKED_TYPES: dict[str, type] = {"string": str, "integer": int, "array": list, "object": dict}
_LONGEST_TARGET = 200


@dataclass(frozen=True, slots=True)
class Scope:
    """What one call may use."""

    workspace: Workspace
    budget: int
    """The most characters that the result may hold. It scales with the window."""
    output: Callable[[str], None]
    """Shows text in the log while the call runs."""
    door: Door
    """The only way by which a file's text may get into a result."""
    staging: Staging
    """The workspace with this reply's earlier writes in it."""
    ask: Callable[[CommandProposal | ActionProposal], Awaitable[Decision]]
    """Puts a further question through the gate, such as whether to run a command outside the sandbox."""
    planning: bool = False


@dataclass(frozen=True, slots=True)
class Pending:
    """An effect that waits for approval. `apply` is called only with an approving decision."""

    proposal: CommandProposal | ActionProposal
    apply: Callable[[Decision], Awaitable[Result]]
    read: Callable[[], Awaitable[Result | None]] | None = None
    """Gets the same result with no effect at all, so with no approval. Gives None where that cannot be done."""
    dry_runner: "DryRunner | None" = None


@dataclass(frozen=True, slots=True)
class DryRun:
    """A command that has run on an overlay of the workspace."""

    result: Result
    written: Written


@dataclass(frozen=True, slots=True)
class DryRunner:
    is_possible: Callable[[], Awaitable[bool]]
    run: Callable[[Decision], Awaitable[DryRun | Pending]]
    """If the dry run does not work out, this gives the effect back, with the cause in its proposal."""


Prepared = Result | FileEdit | ChangeSet | Pending


@dataclass(frozen=True, slots=True)
class Caption:
    """How a call is shown: `Caption("read", "path")` gives "read a.py"."""

    verb: str
    target: str | Callable[[dict[str, Any]], str]
    """The argument that follows the verb, or a function of the arguments, which have not been checked yet."""
    has_row: bool = True

    def target_of(self, arguments: dict[str, Any]) -> str:
        if callable(self.target):
            return self.target(arguments)
        return str(arguments.get(self.target) or ".")


class Tool:
    """`prepare` causes no effect, and raises `Refusal` to tell the model what to do instead.

    `offered` is asked when a session begins, so that a tool costs tokens only where it is of use. `accepted` names the
    arguments that it honours, where those are more than its schema lists. `read_only` gives it the kind "read".
    """

    def __init__(
        self,
        spec: ToolSpec,
        prepare: Callable[[dict[str, Any], Scope], Awaitable[Prepared]],
        read_only: bool = False,
        *,
        caption: Caption | None = None,
        offered: Callable[[], bool] = lambda: True,
        accepted: Collection[str] = (),
    ) -> None:
        if read_only:
            spec = replace(spec, kind="read")
        self.spec = spec
        self.prepare = prepare
        self.caption = caption
        self.offered = offered
        self._listed: dict[str, Any] = spec.parameters.get("properties") or {}
        self._accepted = {*self._listed, *accepted}

    @property
    def read_only(self) -> bool:
        """Whether it may run beside other reads."""
        return self.spec.kind in READING_KINDS

    @property
    def writes(self) -> bool:
        """Whether it gives changes, which join the reply's change set."""
        return self.spec.kind in WRITING_KINDS

    @property
    def runs(self) -> bool:
        """Whether it has programs work in the workspace, so that what they change must be recorded."""
        return self.spec.kind in ("run", "delegate")

    @property
    def plans(self) -> bool:
        """Whether it may be called in plan mode. A tool of the kind "run" must heed `Scope.planning`."""
        return self.read_only or self.spec.kind == "run"

    def check(self, arguments: dict[str, Any]) -> None:
        """Raise `Refusal` if an argument is missing or of the wrong type."""
        for name in self.spec.parameters.get("required", ()):
            if arguments.get(name) is None:
                raise Refusal(f"{self.spec.name} needs the argument {name!r}. Send the call again with it.")
        for name, value in arguments.items():
            schema = self._listed.get(name)
            # A schema may be a bare `true`.
            if value is None or not isinstance(schema, dict):
                continue
            wanted = str(schema.get("type"))
            if not isinstance(value, _CHECKED_TYPES.get(wanted, object)):
                raise Refusal(f"The argument {name!r} must be of type {wanted}. Send the call again.")

    def ignored_remark(self, arguments: dict[str, Any]) -> str:
        """What to add to the result, so that the model does not take an unknown argument for honoured."""
        if self.spec.parameters.get("additionalProperties"):
            return ""
        given = [name for name, value in arguments.items() if value not in (None, "")]
        unknown = [name for name in given if name not in self._accepted]
        if not unknown:
            return ""
        takes = ", ".join(self._listed) or "no arguments"
        return f"\nIgnored: {', '.join(unknown)[:200]}. {self.spec.name} takes only: {takes}."


def spec(name: str, description: str, required: dict[str, Any], optional: dict[str, Any] | None = None) -> ToolSpec:
    """Each parameter is a JSON type's name or a whole schema."""
    properties = required | (optional or {})
    for key, schema in properties.items():
        if isinstance(schema, str):
            properties[key] = {"type": schema}
    return ToolSpec(name, description, {"type": "object", "properties": properties, "required": list(required)})


def own_arguments(call: ToolCall) -> dict[str, Any]:
    """The arguments without the model's checklist, which any call may carry and which is not for the tool."""
    return {name: value for name, value in call.arguments.items() if name != PROGRESS}


def describe(call: ToolCall, tool: Tool | None) -> CallStarted:
    """The call with its kind and caption. Without a caption it is shown by its name and its arguments."""
    verb, target = call.name, ""
    has_row = True
    if tool and tool.caption:
        verb, target = tool.caption.verb, tool.caption.target_of(call.arguments)
        has_row = tool.caption.has_row
    elif call.arguments:
        target = json.dumps(call.arguments, ensure_ascii=False)
    target = target[:_LONGEST_TARGET].replace("\n", " ↵ ")
    return CallStarted(call, tool.spec.kind if tool else "other", verb, target, has_row)
