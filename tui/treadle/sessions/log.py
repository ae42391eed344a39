"""What a list of entries amounts to.

Entries are only ever appended, so an undo or a rewind is one more entry. The `Log` takes them in order and keeps the
views that follow from them: the messages in the conversation, the changes in force, and the turn that made each.
"""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from typing import Any, TypeVar

from msgspec.structs import replace

from treadle.messages import Message, ToolCall
from treadle.sessions.entries import Abandon, Change, Entry, Origin, Redo, Rewind, Said, Undo
from treadle.workspace.versions import Version

E = TypeVar("E", bound=Entry)


@dataclass(frozen=True, slots=True)
class Provenance:
    """Where a change comes from."""

    turn: int
    """The position of the entry that began the change's turn."""
    prompt: str
    origin: Origin
    start: int
    """The position of the origin."""


class Log:
    """A session's entries. Each view is kept up to date as they arrive, so none has to go through them all."""

    def __init__(self, entries: list[Entry] | None = None) -> None:
        self.entries: list[Entry] = []
        self.provenance: dict[int, Provenance] = {}
        """For each change and each origin, by its position."""
        self.removed_modes: dict[int, int | None] = {}
        """For each change that created a file, the mode that the file had when an undo last removed it."""
        self.turn = -1
        """The position of the last prompt that began a turn."""
        self._prompt = ""
        self._latest = Provenance(-1, "", Origin(), -1)
        self._origins: list[int] = []
        self._late_copies: dict[int, Version] = {}
        # These three are ordered sets of positions.
        self._applied: dict[int, None] = {}
        self._undone: dict[int, None] = {}
        self._open_gaps: dict[int, None] = {}
        # These two hold only what no rewind has taken back.
        self._by_kind: dict[type, list[tuple[int, Any]]] = defaultdict(list)
        self._systems: list[tuple[int, Message]] = []
        for entry in entries or ():
            self.add(entry)

    def add(self, entry: Entry) -> None:
        position = len(self.entries)
        match entry:
            case Said(message):
                self._add_message(position, message)
            case Origin():
                self._add_origin(position, entry)
            case Change():
                self.provenance[position] = self._latest
                self._applied[position] = None
                self._undone.clear()
            case Abandon(change) if change in self._open_gaps:
                del self._open_gaps[change]
            case Abandon(change) if change in self._undone:
                del self._undone[change]
            case Abandon(change):
                del self._applied[change]
            case Undo():
                self._add_undo(entry)
            case Redo(change):
                self._applied[change] = self._undone.pop(change)
            case Rewind(to):
                self._rewind(to)
        self.entries.append(entry)
        self._by_kind[type(entry)].append((position, entry))

    def _add_message(self, position: int, message: Message) -> None:
        if message.role == "system":
            self._systems.append((position, message))
        elif message.is_prompt and not message.steering:
            self.turn = position
            self._prompt = message.content
            # Format 1 had no origins.
            self._latest = Provenance(position, message.content, Origin(), position)

    def _add_origin(self, position: int, origin: Origin) -> None:
        if origin.own_turn:
            self._latest = Provenance(position, origin.own_turn, origin, position)
        else:
            self._latest = Provenance(self.turn, self._prompt, origin, position)
        self.provenance[position] = self._latest
        self._origins.append(position)
        # Before format 3 an origin had no place, and an undo did not record that it had passed a gap.
        if origin.gaps and origin.place:
            self._open_gaps[position] = None

    def _add_undo(self, undo: Undo) -> None:
        self._undone[undo.change] = self._applied.pop(undo.change)
        self.removed_modes[undo.change] = undo.mode
        if undo.late_copy:
            self._late_copies[undo.change] = undo.late_copy

    def _rewind(self, to: int) -> None:
        for view in (*self._by_kind.values(), self._systems):
            while view and view[-1][0] >= to:
                view.pop()

    @property
    def applied(self) -> list[int]:
        """The changes in force, in the order in which they were made. A rewound conversation leaves them be."""
        return sorted(self._applied)

    @property
    def undone(self) -> list[int]:
        """The changes that can be redone, in the order in which they were undone."""
        return list(self._undone)

    @property
    def open_gaps(self) -> list[int]:
        """The origins that changed something unrecorded, and that undo has not gone past."""
        return list(self._open_gaps)

    def in_force(self, position: int) -> bool:
        return position in self._applied

    def origins(self, turns: Container[int]) -> list[tuple[int, Provenance]]:
        """The origins of those turns, each after its position."""
        return [(start, self.provenance[start]) for start in self._origins if self.provenance[start].turn in turns]

    def gaps(self, turns: Container[int]) -> list[str]:
        """Sentences on what the commands of those turns changed without its being recorded."""
        sentences = [provenance.origin.gaps for _, provenance in self.origins(turns) if provenance.origin.gaps]
        return list(dict.fromkeys(sentences))

    @property
    def last_change_time(self) -> int:
        """When the last change set or command began, in nanoseconds. It is 0 if that is unknown."""
        return self.provenance[self._origins[-1]].origin.time if self._origins else 0

    def of(self, kind: type[E]) -> list[tuple[int, E]]:
        """The entries of one kind that no rewind has taken back, each after its position."""
        return self._by_kind[kind].copy()

    def last(self, kind: type[E]) -> E | None:
        found: list[tuple[int, E]] = self._by_kind[kind]
        return found[-1][1] if found else None

    def change(self, position: int) -> Change:
        entry = self.entries[position]
        assert isinstance(entry, Change)
        if position in self._late_copies:
            return replace(entry, after=self._late_copies[position])
        return entry

    @property
    def messages(self) -> list[Message]:
        return [said.message for _, said in self._by_kind[Said]]

    @property
    def system(self) -> Message | None:
        return self._systems[-1][1] if self._systems else None

    @property
    def prompts(self) -> list[tuple[int, str]]:
        return [(position, said.message.content) for position, said in self.of(Said) if said.message.is_prompt]

    @property
    def open_calls(self) -> list[ToolCall]:
        """The last reply's calls that have no result yet. Results are stored in the order of the calls."""
        for answered, (_, said) in enumerate(reversed(self._by_kind[Said])):
            if said.message.role != "tool":
                return list(said.message.calls[answered:])
        return []

    @property
    def unreported(self) -> list[int]:
        """The changes in force that were made after the last message."""
        start = self._by_kind[Said][-1][0] if self._by_kind[Said] else 0
        return [position for position in range(start, len(self.entries)) if position in self._applied]
