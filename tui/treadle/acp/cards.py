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
    """The card's own id. The call's would not do, since servers repeat those."""

    @classmethod
    def of(cls, started: CallStarted, root: Path) -> "Card":
        call = started.call
        kind = _EDITOR_KINDS.get(started.kind, started.kind)
        card = cls(printable(started.caption), kind, call=call)
        if kind != "other":
            card.locations = _named_places(call, root)
        return card

    @property
    def writes(self) -> bool:
        return self.kind in ("edit", "move", "delete")

    def fields(self) -> Json:
        fields: Json = {"toolCallId": self.id, "title": self.title, "kind": self.kind, "locations": self.locations}
        if self.call:
            fields["rawInput"] = self.call.arguments
        return fields


def prose(text: str) -> Json:
    return {"type": "content", "content": text_block(literal(text))}


def verbatim(text: str, language: str = "", most: int | None = SHOWN_CHARACTERS) -> Json:
    if most:
        text = clipped(text, most)
    return {"type": "content", "content": text_block(fenced(printable(text), language))}


def diff(edit: FileEdit, root: Path) -> list[Json]:
    """The protocol's diff is two texts under one name, so a move, a deletion or a binary file is told in words."""
    sentences = []
    if edit.deleted:
        sentences.append(f"Deletes {edit.path}.")
    if edit.moved_from:
        sentences.append(f"Moves {edit.moved_from} to {edit.path}.")
    if edit.binary:
        sentences.append(f"{edit.path} is a binary file.")
        return [prose(" ".join(sentences))]
    old_text = None if edit.old is None else edit.old_text
    texts = {"type": "diff", "path": str(root / edit.path), "oldText": old_text, "newText": edit.new_text}
    return [*map(prose, sentences), texts]


def location(edit: FileEdit, root: Path) -> Json:
    place: Json = {"path": str(root / edit.path)}
    if edit.hunks:
        place["line"] = edit.hunks[0].new_start + 1
    return place


def _named_places(call: ToolCall, root: Path) -> list[Json]:
    """The files that the call's arguments name. Nothing has checked those yet, so they may be of any type."""
    line = call.arguments.get("start_line")
    is_line_number = type(line) is int and 0 < line < 2**31
    places = []
    for key in ("path", "new_path"):
        path = call.arguments.get(key)
        if not isinstance(path, str):
            continue
        place: Json = {"path": os.path.normpath(root / path)}
        if is_line_number:
            place["line"] = line
        places.append(place)
    return places
