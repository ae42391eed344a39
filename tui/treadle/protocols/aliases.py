"""Turning a call in another agent's names and shapes into one in ours.

Models fall back on the tools that they were trained with. `Toolbox.canonical` takes such a call through four steps:
it finds our name for the tool, renames the arguments, reshapes those that mean the same in another form, and gives
each the type that the schema asks for. What has no counterpart is passed on as it is, for the tool to refuse.
"""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any

from treadle.changes.blocks import has_blocks
from treadle.messages import PROGRESS, ToolCall, ToolKind, ToolSpec
from treadle.protocols.coercion import coerce
from treadle.protocols.patches_in_calls import patch_in
from treadle.protocols.spellings import EDITORS, folded, lookup_table

PATCH_TOOL = "apply_patch"
"""The tool that takes a patch, wherever in a reply that was found."""
_EDIT = ("path", "old_text", "new_text", "replace_all", "start_line")


class Toolbox:
    """The tools on offer, under every name that a model may use for them.

    `known` are the built-in tools. A call to one of them is read as a call even while that tool is not on offer.
    """

    def __init__(self, tools: Sequence[ToolSpec], known: Sequence[ToolSpec] = ()) -> None:
        self._specs = {tool.name: tool for tool in tools}
        self._kinds = {tool.name: tool.kind for tool in (*tools, *known)}
        other_names: dict[str, str] = {}
        self._arguments: dict[str, dict[str, str]] = {}
        for tool in (*known, *tools):
            if tool.spellings:
                other_names[tool.name] = tool.spellings.names
                self._arguments[tool.name] = lookup_table(tool.spellings.arguments)
        self._known_names = lookup_table(other_names)
        self._names = self._known_names | {folded(name): name for name in self._specs}
        spellings = {*self._specs, *other_names, *" ".join(other_names.values()).split()}
        self.distinctive = sorted(name for name in spellings if "_" in name or name in self._specs)
        """The names that are unlikely to be a word of prose or code."""
        self.distinctive_pattern = f"(?:{'|'.join(map(re.escape, self.distinctive))})"

    def name(self, written: str) -> str:
        """Our name for a tool, or the given one if there is none."""
        if written in self._specs:
            return written
        bare = re.split(r"[.:/]", written.partition("<|")[0].strip())[-1]
        if bare in self._specs:
            return bare
        return self._names.get(folded(bare), written)

    def knows(self, written: str) -> bool:
        name = self.name(written)
        return name in self._specs or name in self._arguments or folded(name) in EDITORS

    def kind(self, name: str) -> ToolKind:
        return self._kinds.get(name, "other")

    @property
    def can_edit(self) -> bool:
        """Whether a tool that edits files is on offer, which none is in plan mode."""
        return any(self.kind(name) == "edit" for name in self._specs)

    def parameters(self, tool: str) -> dict[str, Any]:
        """Each parameter's schema, in order."""
        name = self.name(tool)
        if name in self._specs:
            return dict(self._specs[name].parameters.get("properties") or {})
        if name == PATCH_TOOL:
            return {"patch": {"type": "string"}}
        return {}

    def argument(self, tool: str, written: str) -> str | None:
        """Our name for an argument, or None if the tool has no such one."""
        name = self.name(tool)
        if written in self.parameters(name):
            return written
        if name not in self._specs and folded(name) in EDITORS:
            jobs = ("write_to_file", "replace_in_file", "execute_command")
            return next(filter(None, (self.argument(job, written) for job in jobs)), None)
        declared = {folded(key): key for key in (*self.parameters(name), PROGRESS)}
        return declared.get(folded(written)) or self._arguments.get(name, {}).get(folded(written))

    def canonical(self, call: ToolCall) -> ToolCall:
        """The call under our names, with arguments of the types that its schema asks for."""
        name = self.name(call.name)
        given = call.arguments
        if name not in self._specs and folded(name) in EDITORS:
            name = self._known_names.get(folded(str(given.get("command"))), name)
            given = {key: value for key, value in given.items() if key != "command"}
        arguments = self._renamed(name, self._without_envelope(name, given))
        if name in self._arguments:
            present = {key: value for key, value in arguments.items() if value is not None}
            arguments = self._reshaped(name, present)
            patch_arguments = patch_in(name, arguments)
            if patch_arguments is not None:
                name = PATCH_TOOL
                arguments = patch_arguments
        if isinstance(arguments.get(PROGRESS), list):
            arguments[PROGRESS] = "\n".join(map(_checklist_line, arguments[PROGRESS]))
        schemas = self.parameters(name)
        typed = {key: coerce(value, schemas.get(key)) for key, value in arguments.items()}
        return ToolCall(name, typed, call.id)

    def _without_envelope(self, tool: str, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments themselves, where a model has nested them once more: `{"arguments": {"path": …}}`."""
        if len(given) != 1:
            return given
        [(key, value)] = given.items()
        if key not in ("arguments", "parameters", "args", "input") or key in self.parameters(tool):
            return given
        inner = coerce(value, {"type": "object"})
        if isinstance(inner, dict):
            return inner
        return given

    def _renamed(self, tool: str, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments under our names. One whose name is already taken keeps its own, so that none is lost."""
        arguments: dict[str, Any] = {}
        for written, value in given.items():
            key = self.argument(tool, written) or written
            if key in given or key in arguments:
                key = written
            arguments[key] = value
        return arguments

    def _reshaped(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Arguments that other agents shape differently."""
        match tool, arguments:
            case "read_file", {"view_range": _} if not arguments.keys() & {"start_line", "end_line"}:
                _replace_view_range(arguments)
            case "read_file", {"limit": _} if "end_line" not in arguments:
                _replace_limit(arguments)
            case "write_to_file", {"path": str(path), "content": dict() | list() as data} if path.endswith(".json"):
                arguments["content"] = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
            case "replace_in_file", _ if "new_text" not in arguments:
                return self._as_pair(tool, arguments)
            case "execute_command", {"command": ["bash" | "sh", "-c" | "-lc", str(command)]}:
                arguments["command"] = command
            case "execute_command", {"command": [whole_line]}:
                arguments["command"] = str(whole_line)
            case "execute_command", {"command": list(words)}:
                arguments["command"] = shlex.join(map(str, words))
        return arguments

    def _as_pair(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """An edit that lacks `new_text`, as the pair of `old_text` and `new_text` that the schema asks for.

        SEARCH/REPLACE blocks go in `old_text`. Of a list of edits, the first becomes the pair and `edits` has the rest.
        """
        blocks_key = _key_with_blocks(arguments)
        if blocks_key:
            blocks = arguments.pop(blocks_key)
            return arguments | {"old_text": blocks, "new_text": ""}
        edits = coerce(arguments.get("edits"), {"type": "array", "items": {"type": "object"}})
        lists_edits = isinstance(edits, list) and edits and isinstance(edits[0], dict)
        if "old_text" in arguments or not lists_edits:
            return arguments
        del arguments["edits"]
        first, *rest = (self._renamed(tool, edit) if isinstance(edit, dict) else edit for edit in edits)
        names_another_file = "path" in first and "path" in arguments and first["path"] != arguments["path"]
        if names_another_file:
            # Left in the list, the second path gets the call refused.
            rest.insert(0, {"path": first.pop("path")})
        unknown: dict[str, Any] = {}
        for edit in rest:
            if not isinstance(edit, dict):
                continue
            if "replace_all" in arguments:
                edit.setdefault("replace_all", arguments["replace_all"])
            # At the top, an argument that no tool knows is reported to the model.
            unknown |= {key: value for key, value in edit.items() if key not in _EDIT}
        paired: dict[str, Any] = unknown | arguments | first
        if rest:
            paired["edits"] = rest
        return paired


def _replace_view_range(arguments: dict[str, Any]) -> None:
    """`view_range: [first, last]` becomes `start_line` and `end_line`. A last line of -1 is the file's end."""
    span = coerce(arguments["view_range"], {"type": "array"})
    if not isinstance(span, list) or len(span) != 2:
        return
    del arguments["view_range"]
    first, last = span
    arguments["start_line"] = first
    if last != -1:
        arguments["end_line"] = last


def _replace_limit(arguments: dict[str, Any]) -> None:
    """`limit`, a number of lines, becomes `end_line`."""
    start = coerce(arguments.get("start_line", 1), {"type": "integer"})
    count = coerce(arguments["limit"], {"type": "integer"})
    if isinstance(start, int) and isinstance(count, int):
        del arguments["limit"]
        arguments["end_line"] = max(start, 1) + count - 1


def _key_with_blocks(arguments: dict[str, Any]) -> str | None:
    """The argument of an edit that holds SEARCH/REPLACE blocks. Beside `old_text`, no other one counts."""
    if "path" not in arguments:
        return None
    keys = ["old_text"] if "old_text" in arguments else ["diff", "content", "edits"]
    for key in keys:
        if isinstance(arguments.get(key), str) and has_blocks(arguments[key]):
            return key
    return None


def _checklist_line(step: object) -> str:
    """One step of a checklist that came as a list, as a line such as `- [x] read the code`."""
    if isinstance(step, dict):
        texts = (value for key, value in step.items() if isinstance(value, str) and key not in ("id", "status"))
        text = next(texts, "")
        is_done = step.get("done") or step.get("completed") or step.get("status") in ("done", "completed")
        if is_done:
            return f"- [x] {text}"
        return f"- [ ] {text}"
    has_box = re.match(r"\s*(?:[-*] )?\[.\]", str(step))
    if has_box:
        return str(step)
    return f"- [ ] {step}"
