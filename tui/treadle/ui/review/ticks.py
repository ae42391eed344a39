"""One file of a change set, and which parts of it are ticked.

A part is the index of a hunk, or `FILE`. An ordinary edit has one part for each hunk, and a move has `FILE` besides.
A deletion, a link or a change without lines has only `FILE`, and is taken or left whole. A hunk that the merge had
doubts about starts unticked.
"""

from functools import cached_property
from typing import NamedTuple

from treadle.changes.edit import FileEdit
from treadle.events import Decision
from treadle.ui.lines.code import LexedFile

FILE = -1
"""Stands beside the hunks' indexes for what happens to the file itself, such as its move or its deletion."""


class Counts(NamedTuple):
    added: int
    removed: int


class Diff:
    """Making one compares the two texts, so it is done in a thread."""

    def __init__(self, edit: FileEdit, tickable: bool, warnings: tuple[str, ...] = (), amended: bool = False) -> None:
        self.edit = edit
        self.tickable = tickable
        self.warnings = warnings
        self.amended = amended
        """The user typed this text, so it must not be lost."""
        self.whole = edit.deleted or edit.link or not edit.hunks
        """It is taken or left as one."""
        self.parts = frozenset([FILE] if self.whole else range(len(edit.hunks)))
        if edit.moved_from:
            self.parts |= {FILE}
        self._trusted = self.parts.difference(edit.doubted)
        if self.whole and edit.doubted:
            self._trusted = frozenset()
        self.ticked = self._trusted if tickable else self.parts
        self.digits = len(str(max(len(edit.old_lines), len(edit.new_lines), 10)))
        """The width of a line number."""
        self._counts = Counts(0, 0)
        self._counted_for: frozenset[int] | None = None

    @cached_property
    def old(self) -> LexedFile:
        return LexedFile(self.edit.old_lines, self.edit.source)

    @cached_property
    def new(self) -> LexedFile:
        return LexedFile(self.edit.new_lines, self.edit.path)

    @property
    def editable(self) -> bool:
        return not (self.edit.deleted or self.edit.link or self.edit.binary)

    @property
    def counts(self) -> Counts:
        """The lines that the ticked hunks add and remove. A link has none."""
        if self._counted_for is not self.ticked and not self.edit.link:
            hunks = [hunk for index, hunk in enumerate(self.edit.hunks) if self.includes(index)]
            added = sum(hunk.new_end - hunk.new_start for hunk in hunks)
            removed = sum(hunk.old_end - hunk.old_start for hunk in hunks)
            self._counts = Counts(added, removed)
            self._counted_for = self.ticked
        return self._counts

    @property
    def unticked_doubts(self) -> list[int]:
        return [hunk for hunk in self.edit.doubted if not self.includes(hunk)]

    def includes(self, hunk: int) -> bool:
        if self.whole:
            return FILE in self.ticked
        return hunk in self.ticked

    def box(self, part: int) -> str:
        if not self.tickable:
            return ""
        if part != FILE:
            return "[x] " if self.includes(part) else "[ ] "
        if not self.ticked:
            return "[ ] "
        if len(self.ticked) < len(self.parts):
            return "[~] "
        return "[x] "

    def toggle(self, part: int) -> None:
        if part != FILE:
            self.ticked ^= {part}
            # A moved file's hunks are made at its new path, so toggling one ticks the move.
            self.ticked |= self.parts & {FILE}
        elif self.ticked:
            self.ticked = frozenset()
        else:
            # Ticking a file leaves its doubted hunks out, unless it has no others.
            self.ticked = self._trusted or self.parts

    def keep_ticks(self, earlier: "Diff") -> None:
        """Take over the ticks of this file before a rebase.

        If its hunks have changed, one is ticked only if a hunk with the same lines was, and none such was unticked.
        """
        mine, theirs = self._contents(), earlier._contents()
        if mine == theirs:
            self.ticked = earlier.ticked
        elif earlier.ticked == earlier.parts:
            self.ticked = self.parts
        else:
            unticked = {lines for part, lines in theirs.items() if part not in earlier.ticked}
            wanted = set(theirs.values()) - unticked
            self.ticked = frozenset(part for part, lines in mine.items() if lines in wanted)

    def as_ticked(self) -> FileEdit:
        if self.ticked == self.parts:
            return self.edit
        return self.edit.only(self.ticked)

    def decision(self) -> Decision:
        if not self.ticked:
            return Decision(False)
        if self.amended:
            return Decision(True, text=self.as_ticked().new_text)
        if self.ticked == self.parts and not self.edit.doubted:
            return Decision(True)
        return Decision(True, frozenset(filter(self.includes, range(len(self.edit.hunks)))))

    def _contents(self) -> dict[int, tuple[str, str]]:
        """The old and the new text of each part."""
        contents = {FILE: ("", "")}
        for index, hunk in enumerate(self.edit.hunks):
            old = self.edit.old_lines[hunk.old_start : hunk.old_end]
            new = self.edit.new_lines[hunk.new_start : hunk.new_end]
            contents[index] = ("".join(old), "".join(new))
        return {part: contents[part] for part in self.parts}
