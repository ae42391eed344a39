"""A call in another agent's names and shapes, as one in ours. What has no counterpart is passed on as it is."""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any

from treadle.changes.blocks import has_blocks
from treadle.messages import PROGRESS, ToolCall, ToolKind, ToolSpec
from treadle.protocols.coercion import coerce
from treadle.protocols.patching import patch_in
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
        return bare if bare in self._specs else self._names.get(folded(bare), written)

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
        if spec := self._specs.get(name := self.name(tool)):
            return dict(spec.parameters.get("properties") or {})
        return {"patch": {"type": "string"}} if name == PATCH_TOOL else {}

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
        name, given = self.name(call.name), call.arguments
        if name not in self._specs and folded(name) in EDITORS:
            name = self._known_names.get(folded(str(given.get("command"))), name)
            given = {key: value for key, value in given.items() if key != "command"}
        if len(given) == 1 and (key := next(iter(given))) in ("arguments", "parameters", "args", "input"):
            inner = coerce(given[key], {"type": "object"})
            given = inner if isinstance(inner, dict) and key not in self.parameters(name) else given
        arguments = self._renamed(name, given)
        if name in self._arguments:
            arguments = self._reshaped(name, {key: value for key, value in arguments.items() if value is not None})
            if (patch := patch_in(name, arguments)) is not None:
                name, arguments = PATCH_TOOL, patch
        schemas = self.parameters(name)
        if isinstance(steps := arguments.get(PROGRESS), list):
            arguments[PROGRESS] = "\n".join(map(_step, steps))
        return ToolCall(name, {key: coerce(value, schemas.get(key)) for key, value in arguments.items()}, call.id)

    def _renamed(self, tool: str, given: dict[str, Any]) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        for written, value in given.items():
            key = self.argument(tool, written) or written
            arguments[written if key in given or key in arguments else key] = value
        return arguments

    def _reshaped(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Arguments that other agents shape differently."""
        match tool, arguments:
            case "read_file", {"view_range": span} if not arguments.keys() & {"start_line", "end_line"}:
                if isinstance(span := coerce(span, {"type": "array"}), list) and len(span) == 2:
                    del arguments["view_range"]
                    arguments |= {"start_line": span[0]} | ({} if span[1] == -1 else {"end_line": span[1]})
            case "read_file", {"limit": limit} if "end_line" not in arguments:
                start, count = (
                    coerce(number, {"type": "integer"}) for number in (arguments.get("start_line", 1), limit)
                )
                if isinstance(start, int) and isinstance(count, int):
                    del arguments["limit"]
                    arguments["end_line"] = max(start, 1) + count - 1
            case "write_to_file", {"path": str(path), "content": dict() | list() as data} if path.endswith(".json"):
                arguments["content"] = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
            case "replace_in_file", _ if "new_text" not in arguments:
                return self._as_pair(tool, arguments)
            case "execute_command", {"command": ["bash" | "sh", "-c" | "-lc", str(command)]}:
                arguments["command"] = command
            case "execute_command", {"command": list(words)}:
                arguments["command"] = str(words[0]) if len(words) == 1 else shlex.join(map(str, words))
        return arguments

    def _as_pair(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """The schema asks for one pair of texts. Blocks go in `old_text`; `edits` keeps those after a list's first."""
        for key in ("old_text", "diff", "content", "edits"):
            alone = "path" in arguments and (key == "old_text" or "old_text" not in arguments)
            if alone and isinstance(arguments.get(key), str) and has_blocks(arguments[key]):
                blocks = arguments.pop(key)
                return arguments | {"old_text": blocks, "new_text": ""}
        edits = coerce(arguments.get("edits"), {"type": "array", "items": {"type": "object"}})
        if "old_text" in arguments or not (isinstance(edits, list) and edits and isinstance(edits[0], dict)):
            return arguments
        first, *rest = (self._renamed(tool, edit) if isinstance(edit, dict) else edit for edit in edits)
        del arguments["edits"]
        if "path" in first and arguments.get("path", first["path"]) != first["path"]:
            # Left in the list, the second path gets the call refused.
            rest.insert(0, {"path": first.pop("path")})
        listed = [edit for edit in rest if isinstance(edit, dict)]
        if "replace_all" in arguments:
            for edit in listed:
                edit.setdefault("replace_all", arguments["replace_all"])
        # At the top, an argument that no tool knows is reported to the model.
        unknown = {key: edit[key] for edit in listed for key in edit if key not in _EDIT}
        return unknown | arguments | first | ({"edits": rest} if rest else {})


def _step(step: object) -> str:
    if isinstance(step, dict):
        done = step.get("done") or step.get("completed") or step.get("status") in ("done", "completed")
        text = next(
            (value for key, value in step.items() if isinstance(value, str) and key not in ("id", "status")), ""
        )
        return f"- [{'x' if done else ' '}] {text}"
    return str(step) if re.match(r"\s*(?:[-*] )?\[.\]", str(step)) else f"- [ ] {step}"
