"""Gathering one reply's writes into a change set, so that each can build on those before it.

A reply may edit a file twice, or move it and then edit it. Each tool reads the file through `Staging`, and so sees the
earlier writes although nothing is on disk yet. All writes to one file are joined into one edit, which starts from what
is on disk.
"""

from dataclasses import replace

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.errors import Refusal
from treadle.workspace.folder import Workspace


class Staging:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._edits: dict[str, FileEdit] = {}

    @property
    def changes(self) -> ChangeSet:
        return ChangeSet(tuple(edit for edit in self._edits.values() if not edit.changes_nothing))

    def read(self, name: str) -> bytes | None:
        """What the file would hold if the change set were applied; None if it would not exist."""
        if edit := self._edits.get(name):
            return None if edit.deleted else edit.new
        if self._moved_away(name):
            return None
        return self.workspace.read(name)

    def read_entry(self, name: str) -> tuple[bytes | None, bool]:
        """Like `read`, but a link gives its target's name. The flag says whether it is a link."""
        if edit := self._edits.get(name):
            return self.read(name), edit.link
        if self._moved_away(name):
            return None, False
        return self.workspace.read_entry(name)

    def earlier(self, name: str) -> FileEdit | None:
        """What this reply does to the file so far."""
        return self._edits.get(name)

    def source_of(self, name: str) -> str:
        """Where the file is on disk."""
        if edit := self._edits.get(name):
            return edit.source
        return name

    def add(self, *edits: FileEdit) -> None:
        """Adds all of the edits, or none. Each starts from what `read` gives."""
        before = dict(self._edits)
        try:
            for edit in edits:
                self._add(edit)
        except Refusal:
            self._edits = before
            raise

    def _add(self, edit: FileEdit) -> None:
        workspace = self.workspace
        if workspace.folder_of(workspace.root / edit.path) != workspace.folder_of(workspace.root / edit.source):
            raise Refusal("A file cannot move to or from an added folder. Write it anew there, and delete this one.")
        if edit.path != edit.source and edit.path in self._edits:
            raise Refusal(f"This reply already changes {edit.path}. Send the move in a reply of its own.")
        if edit.old is None and self._moved_away(edit.path):
            self._turn_move_into_copy(edit.path)
        if earlier := self._edits.pop(edit.source, None):
            if edit.deleted and earlier.old is None:
                return
            edit = _joined(earlier, edit)
        elif edit.moved_from and self._moved_away(edit.path):
            raise Refusal(f"This reply already moves {edit.path}. Send this move in a reply of its own.")
        self._edits[edit.path] = edit

    def _moved_away(self, name: str) -> bool:
        return any(edit.moved_from == name for edit in self._edits.values())

    def _turn_move_into_copy(self, name: str) -> None:
        """Makes room for a new file where one moved away. A copy and an edit can each be ticked alone."""
        move = next(edit for edit in self._edits.values() if edit.moved_from == name)
        if move.link:
            raise Refusal(f"This reply moves the link {name}. Write the new file in a reply of its own.")
        self._edits[move.path] = replace(move, old=None, moved_from="")
        self._edits[name] = FileEdit.of(name, move.old, move.encoding)


def _joined(earlier: FileEdit, later: FileEdit) -> FileEdit:
    """One edit that does both. A file that is moved and then deleted is deleted where it is on disk."""
    path = earlier.source if later.deleted else later.path
    is_move = earlier.old is not None and earlier.source != path
    return replace(
        later,
        path=path,
        old=earlier.old,
        moved_from=earlier.source if is_move else "",
        doubts=(*earlier.doubts, *later.doubts),
        link=earlier.link and later.link,
        with_folder=earlier.with_folder or later.with_folder,
    )
