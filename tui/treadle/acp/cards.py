"""Tool calls and changes in the protocol's terms. An editor shows each call as a card."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from treadle.acp.editor import literal, text_block
from treadle.acp.wire import Json
from treadle.changes.edit import FileEdit
from treadle.events import CallStarted
from treadle.messages import ToolCall, new_call_id
from treadle.printable import printable
from treadle.quoting import clipped, fenced

SHOWN_CHARACTERS = 8000

_EDITOR_KINDS = {"write": "edit", "run": "execute", "control": "execute", "delegate": "other"}
"""The protocol's word for a kind of tool, where it is not ours."""


@dataclass
class Card:
    title: str
    kind: str = "other"
    locations: list[Json] = field(default_factory=list)
    call: ToolCall | None = None
    output: str = ""
    """The end of what its command has printed."""
    shown_with: list[Json] = field(default_factory=list)
    """What the user was asked about, which stays on the card."""
    id: str = field(default_factory=new_call_id)
    """Of its own, since servers repeat the ids of calls."""

    @classmethod
    def of(cls, started: CallStarted, root: Path) -> "Card":
        call = started.call
        kind = _EDITOR_KINDS.get(started.kind, started.kind)
        paths = [call.arguments.get(key) for key in ("path", "new_path")] if kind != "other" else []
        line = call.arguments.get("start_line")
        place = {"line": line} if type(line) is int and 0 < line < 2**31 else {}
        locations = [{"path": os.path.normpath(root / path), **place} for path in paths if isinstance(path, str)]
        return cls(printable(started.caption), kind, locations, call)

    @property
    def writes(self) -> bool:
        return self.kind in ("edit", "move", "delete")

    def fields(self) -> Json:
        fields: Json = {"toolCallId": self.id, "title": self.title, "kind": self.kind, "locations": self.locations}
        return fields | ({"rawInput": self.call.arguments} if self.call else {})


def prose(text: str) -> Json:
    return {"type": "content", "content": text_block(literal(text))}


def verbatim(text: str, language: str = "", most: int | None = SHOWN_CHARACTERS) -> Json:
    shown = printable(clipped(text, most) if most else text)
    return {"type": "content", "content": text_block(fenced(shown, language))}


def diff(edit: FileEdit, root: Path) -> list[Json]:
    """The protocol's diff knows only text under one name, so words tell of the rest."""
    words = [f"Deletes {edit.path}."] * edit.deleted
    words += [f"Moves {edit.moved_from} to {edit.path}."] * bool(edit.moved_from)
    if edit.binary:
        return [prose(" ".join([*words, f"{edit.path} is a binary file."]))]
    old = None if edit.old is None else edit.old_text
    return [
        *map(prose, words),
        {"type": "diff", "path": str(root / edit.path), "oldText": old, "newText": edit.new_text},
    ]


def location(edit: FileEdit, root: Path) -> Json:
    return {"path": str(root / edit.path), **({"line": edit.hunks[0].new_start + 1} if edit.hunks else {})}
