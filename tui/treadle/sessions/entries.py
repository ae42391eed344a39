"""The stored format. `docs/contributing/formats.md` describes it; a change needs a new version and a migration."""

import json
from typing import Any, Literal

import msgspec
from msgspec import Struct

from treadle.messages import Message
from treadle.sessions.places import Place
from treadle.workspace.versions import Version, is_folder, is_uncopied, same_content

FORMAT = 3
MAX_NESTING = 200

# The tools that wrote files in the releases that stored no `note`, and how their answered results began.
_RELEASED_WRITERS = ("write_to_file", "replace_in_file", "apply_patch", "move_file", "delete_file")
_RELEASED_ANSWERS = ("The user rejected ", "The user did not let ", "Created ", "Updated ", "Deleted ", "Moved ")


class _Entry(Struct, frozen=True, tag_field="kind", tag=str.lower, omit_defaults=True):
    """Entries refer to each other by their position in the list."""


class Said(_Entry, frozen=True, tag="message"):
    message: Message


class Origin(_Entry, frozen=True):
    """Where the changes that follow come from. They are appended together with it, and are one change set."""

    calls: tuple[str, ...] = ()
    command: bool = False
    """A command made them, so nobody reviewed them, and some may be the user's own."""
    gaps: str = ""
    """A sentence on what the command changed that was not recorded."""
    by_user: bool = False
    """The user typed the command, after a `!`."""
    own_turn: str = ""
    """The text of a command that the user ran during a turn of the model's. It is undone as a turn of its own."""
    uncopied: tuple[str, ...] = ()
    """What the command named that had no copy. A path outside the workspace is absolute."""
    lost: tuple[str, ...] = ()
    """What the command removed or overwrote that had no copy."""
    place: Place | None = None
    """The folder that the changes were made in. Before format 3 it was not stored."""
    time: int = 0
    """In nanoseconds."""


class Change(_Entry, frozen=True):
    """One path went from one version to another. An edit is recorded first, so no crash leaves it without an undo."""

    path: str
    before: Version | None
    """None if the change created the file."""
    after: Version | None
    call_id: str = ""
    folders: tuple[str, ...] = ()
    """Folders that the change created, innermost first."""
    moved_from: str = ""
    doubt: Literal["", "writer", "only_copy"] = ""
    """Why undo must ask first: the user may have written the file, or it came from a place that is not recorded."""

    @property
    def source(self) -> str:
        return self.moved_from or self.path

    @property
    def brings_bytes(self) -> bool:
        """Whether the path got a content that it neither had nor took over by a move. An undo destroys that."""
        if self.after is None or is_folder(self.after) or self.moved_from:
            return False
        return not same_content(self.before, self.after)

    @property
    def moves_uncopied(self) -> bool:
        return bool(self.moved_from) and is_uncopied(self.after)


class Abandon(_Entry, frozen=True):
    """That change never reached the disk, or was given up to later work on its file.

    The position may also be that of an origin with gaps, which undo has gone past.
    """

    change: int


class Undo(_Entry, frozen=True):
    change: int
    mode: int | None = None
    """The mode of a file that this undo removed."""
    late_copy: Version | None = None
    """What the change left, if there was no copy of that until this undo made one."""


class Redo(_Entry, frozen=True):
    change: int


class Seen(_Entry, frozen=True):
    """The model was shown a file with this hash; None once it has been told that the file changed."""

    path: str
    hash: str | None
    whole: bool = True


class Compaction(_Entry, frozen=True):
    """From here on the model reads `summary` for the messages before `start`, and no tool output before `stale`."""

    start: int
    stale: int
    summary: str
    kept: str = ""
    """What stays of the output before `stale`, such as a skill in use. The model reads it at that place."""


class Switch(_Entry, frozen=True):
    model: str
    protocol: str


class Rewind(_Entry, frozen=True):
    """The conversation goes back to just before entry `to`."""

    to: int


Entry = Said | Origin | Change | Abandon | Undo | Redo | Seen | Compaction | Switch | Rewind


class ReplySoFar(Struct, frozen=True):
    after: int
    """How many entries there were. If there are more now, the reply was finished and this is stale."""
    content: str
    thinking: str


class Meta(Struct, frozen=True):
    format: int
    title: str
    model: str
    workspace: str
    created: str
    updated: str
    reply: ReplySoFar | None = None
    sound: int = 0
    """So many bytes of the entries are known to be on disk. A crash can tear only what comes after them."""
    places: tuple[Place, ...] = ()
    """Every folder that the session has worked in, the first first. `workspace` is the path of the latest."""

    def has_worked_in(self, folder: Place) -> bool:
        if self.workspace == folder.path:
            return True
        return any(place.path == folder.path or place.surely_is(folder) for place in self.places)


def document(entry: Entry) -> dict[str, Any]:
    """The entry as it is stored, having been through JSON. Raises ValueError or TypeError if it cannot be."""
    if isinstance(entry, Said) and any(_too_deep(call.arguments) for call in entry.message.calls):
        raise ValueError(f"a call's arguments are nested more than {MAX_NESTING} deep")
    values: dict[str, Any] = json.loads(json.dumps(msgspec.to_builtins(entry)))
    if isinstance(entry, Said):
        values["message"] = {key: value for key, value in values["message"].items() if value or key == "role"}
        if entry.message.role == "tool":
            # Stored even when empty, since a result without the field is taken for one of an earlier release.
            values["message"]["note"] = entry.message.note
    return values


def entries_from(rows: list[dict[str, Any]]) -> list[Entry]:
    """Rows of any format, as today's entries."""
    for row in rows:
        if row["kind"] == "change":
            # Format 1 knew a file by its hash alone.
            row.update({side: {"hash": row[side]} for side in ("before", "after") if isinstance(row[side], str)})
            _as_text(row, "call_id")
        elif row["kind"] == "message":
            _as_text(row["message"], "call_id")
            if row["message"].get("role") == "tool" and "note" not in row["message"]:
                row["message"]["note"] = _note_in_text(row["message"])
            for call in row["message"].get("calls", ()):
                _as_text(call, "id")
    return msgspec.convert(rows, list[Entry])


def _note_in_text(result: dict[str, Any]) -> str:
    """Earlier releases kept the user's note only in a result's text. A file's text or a command's output is not it."""
    content = str(result.get("content", ""))
    answers_proposal = result.get("tool") in _RELEASED_WRITERS or result.get("status") == "refused"
    if not answers_proposal or not content.startswith(_RELEASED_ANSWERS):
        return ""
    report = content.partition("\nThen the check `")[0]
    return report.partition("\nThe user says: ")[2]


def _as_text(row: dict[str, Any], key: str) -> None:
    """Some servers give a call a number for its id, and format 1 stored it as it came."""
    if key in row:
        row[key] = str(row[key])


def _too_deep(value: object) -> bool:
    """Whether lists and objects nest past the limit. Python's own depends on the stack, so it may fail only to read."""
    level = [value]
    for _ in range(MAX_NESTING):
        inner: list[object] = []
        for item in level:
            if isinstance(item, dict):
                inner += item.values()
            elif isinstance(item, list):
                inner += item
        if not inner:
            return False
        level = inner
    return True
