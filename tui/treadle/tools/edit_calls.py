"""The calls that would make a given edit. A session holds them, so that any model can carry the conversation on."""

from typing import Any

from treadle.changes.edit import FileEdit
from treadle.messages import ToolCall
from treadle.tools.arrange import DELETE_FILE, MOVE_FILE
from treadle.tools.write import REPLACE_IN_FILE, WRITE_TO_FILE


def calls_for(edit: FileEdit) -> list[ToolCall]:
    if edit.deleted:
        return [ToolCall(DELETE_FILE.spec.name, {"path": edit.path})]
    if edit.moved_from:
        move = ToolCall(MOVE_FILE.spec.name, {"path": edit.moved_from, "new_path": edit.path})
        if not edit.hunks:
            return [move]
        return [move, _replacement(edit)]
    if not edit.old:
        return [ToolCall(WRITE_TO_FILE.spec.name, {"path": edit.path, "content": edit.new_text})]
    return [_replacement(edit)]


def _replacement(edit: FileEdit) -> ToolCall:
    first, *rest = _pairs(edit) or [{"old_text": "", "new_text": ""}]
    arguments: dict[str, Any] = {"path": edit.path, **first}
    if rest:
        arguments["edits"] = rest
    return ToolCall(REPLACE_IN_FILE.spec.name, arguments)


def _pairs(edit: FileEdit) -> list[dict[str, str]]:
    """Each hunk with the line above it. An insertion at the top of the file takes the line below instead."""
    pairs = []
    for hunk in edit.hunks:
        above = edit.old_lines[max(hunk.old_start - 1, 0) : hunk.old_start]
        below = edit.old_lines[hunk.old_end : 1]
        old = edit.old_lines[hunk.old_start : hunk.old_end]
        new = edit.new_lines[hunk.new_start : hunk.new_end]
        pairs.append({"old_text": "".join(above + old + below), "new_text": "".join(above + new + below)})
    return pairs
