"""Creations, edits, moves and deletions that are reviewed, applied and undone as one."""

from collections.abc import Iterator
from dataclasses import dataclass

from treadle.changes.edit import FileEdit


@dataclass(frozen=True)
class ChangeSet:
    edits: tuple[FileEdit, ...] = ()
    """Each starts from the workspace as it was before the set. No two share a `path`, and no two a `source`."""
    old_name: str = ""
    """For a rename, the name that it replaces."""

    def __iter__(self) -> Iterator[FileEdit]:
        return iter(self.edits)

    def __len__(self) -> int:
        return len(self.edits)

    @property
    def paths(self) -> list[str]:
        return [edit.path for edit in self.edits]

    @property
    def counts(self) -> str:
        """The lines added and removed, as in "+12 −3"."""
        added = sum(edit.added for edit in self.edits)
        removed = sum(edit.removed for edit in self.edits)
        return f"+{added} −{removed}"

    def reversed(self) -> "ChangeSet":
        """The change that takes this one back."""
        edits = []
        for edit in self.edits:
            old = None if edit.deleted else edit.new
            moved_from = edit.path if edit.moved_from else ""
            was_new = edit.old is None
            edits.append(FileEdit(edit.source, old, edit.old or b"", edit.encoding, moved_from, was_new, edit.link))
        return ChangeSet(tuple(edits))
