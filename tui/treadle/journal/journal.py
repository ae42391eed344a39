"""Changes to the workspace that can be taken back, without git."""

import dataclasses
import errno
import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractAsyncContextManager, closing, suppress
from typing import Literal

from msgspec.structs import replace

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.disk import remove_staged
from treadle.errors import Refusal, TreadleError
from treadle.journal.naming import listed
from treadle.journal.projection import Projection
from treadle.journal.recording import Recorder, Recording
from treadle.journal.transaction import Overtaken as Overtaken
from treadle.journal.transaction import settle, transact
from treadle.journal.whole_folders import folder_changes
from treadle.journal.writing import Shift, Unwritable
from treadle.messages import Message, ToolCall
from treadle.sessions.entries import Abandon, Change, Origin, Said
from treadle.sessions.session import Session, read_meta
from treadle.workspace.folder import Workspace
from treadle.workspace.versions import FOLDER, OTHER, Tree, Version, digest, folders_above, is_folder, same_content


class Journal:
    """Writes approved changes to the workspace, and records them and those of commands in the session."""

    def __init__(self, session: Session, workspace: Workspace, api_key: str = "") -> None:
        self.session = session
        self.workspace = workspace
        self.log = session.log
        self._api_key = api_key
        self._recorder = Recorder(session, workspace.root, api_key)
        self.notices = self._recover()
        """What was mended after a crash, for the user to hear."""

    def apply(self, change_set: ChangeSet, call_id: str = "", others: Sequence[str] = ()) -> None:
        """Whole or not at all. `others` are the further calls whose changes are in the set."""
        settle(self.session)
        tree = Tree(self.workspace.root)
        edits = [self._located(each) for each in change_set]
        if not edits:
            return
        if not self.session.saved:
            self.session.append()
        try:
            vacated = {each.source for each in edits if each.deleted or each.moved_from}
            changes = _untangled([self._change(each, tree, vacated, call_id) for each in edits])
            changes += folder_changes(edits, tree, call_id)
            transact(self.session, tree.root, _shifts(changes, tree), [Origin((call_id, *others)), *changes])
        except Unwritable as error:
            raise Refusal(f"{error.cause} Nothing changed. Ask the user to {error.fix}.") from None

    async def prescan(self) -> None:
        """Take the first scan in a thread, so that the first command need not wait for it. It may be cancelled."""
        await self._recorder.prescan()

    def recording(
        self, call_id: str = "", command: str = "", by_user: bool = False, beside: bool = False
    ) -> AbstractAsyncContextManager[Recording]:
        """Record what changes in the workspace while `command` runs in the block, however the block ends.

        `by_user` says that the user typed it after a `!`, and `beside` that they did so during a turn of the model's.
        """
        return self._recorder.recording(Origin((call_id,), command=True))

    def net_changes(self, positions: Iterable[int]) -> ChangeSet:
        """Those changes as one, less others' work on the same files where that can be told apart."""
        projection = Projection(self.session, self.workspace)
        for position in sorted(positions, reverse=True):
            if (change := self.log.change(position)).after != OTHER:
                projection.undo(change, regardless=True)
        return projection.changes(backwards=True)

    def close_open_calls(self, cause: str) -> list[Message]:
        """Give every call of an interrupted reply a result that is true to the disk."""
        if not (calls := self.log.open_calls):
            return []
        settle(self.session)
        self._abandon_unwritten()
        results = [self._interrupted(call, cause) for call in calls]
        self.session.append(*map(Said, results))
        return results

    def _interrupted(self, call: ToolCall, cause: str) -> Message:
        written: list[Change] = []
        commanded: list[Change] = []
        for position in self.log.unreported:
            change, origin = self.log.change(position), self.log.provenance[position].origin
            if call.id in (change.call_id, *origin.calls):
                (commanded if origin.command else written).append(change)
        if written:
            written = [change for change in written if not is_folder(change.after or change.before)]
            text = " ".join(map(_reported, written))
            return Message("tool", text, call_id=call.id, tool=call.name, summary="written")
        text = f"{cause} before this call finished."
        if commanded:
            text += f" By then it had changed {listed([change.path for change in commanded])}."
        return Message("tool", text, call_id=call.id, tool=call.name, status="refused", summary="stopped")

    def _abandon_unwritten(self) -> None:
        """Format 1 noted no intent, so only the disk can tell whether its last change was made before the crash."""
        for position in self.log.unreported[-1:]:
            if not self.log.provenance[position].origin.calls:
                change = self.log.change(position)
                remove_staged(self.workspace.root / change.path)
                if same_content(Tree(self.workspace.root).version(change.path), change.before):
                    self.session.append(Abandon(position))

    def _recover(self) -> list[str]:
        """Mend what a crash left half done in this workspace, whichever session it happened in."""
        notices = []
        for name in sorted({file.stem for file in self.session.folder.parent.glob(".unsettled/[!.]*")}):
            folder = self.session.folder.with_name(name)
            if name == self.session.id and self.session.saved:
                notices += self._mended(self.session, self._recorder)
                continue
            # One that cannot be opened is at work in another window.
            with suppress(TreadleError):
                if read_meta(folder).workspace == str(self.workspace.root):
                    with closing(Session.open(folder)) as other:
                        notices += self._mended(other, Recorder(other, self.workspace.root, self._api_key))
        return list(filter(None, notices))

    def _mended(self, session: Session, recorder: Recorder) -> list[str]:
        try:
            with session.saving():
                return [settle(session), recorder.recover()]
        except TreadleError as error:
            return [f"treadle was killed while changing files, and cannot mend that yet. {error}"]

    def _located(self, edit: FileEdit) -> FileEdit:
        """An edit writes through a link, while a move or a deletion acts on the link itself."""
        itself = edit.link or edit.deleted or edit.moved_from
        locate = self.workspace.entry if itself else self.workspace.resolve
        path, source = (locate(name).relative_to(self.workspace.root).as_posix() for name in (edit.path, edit.source))
        return dataclasses.replace(edit, path=path, moved_from=source if source != path else "")

    def _change(self, edit: FileEdit, tree: Tree, vacated: set[str], call_id: str) -> Change:
        kind: Literal["link", "file"] = "link" if edit.link else "file"
        before = None if edit.old is None else tree.version(edit.source)
        if edit.old is not None and not same_content(before, Version(digest(edit.old), kind)):
            raise Overtaken(edit.source)
        if (edit.old is None or edit.moved_from) and tree.version(edit.path) and edit.path not in vacated:
            raise Overtaken(edit.path)
        rewrites = edit.old not in (None, edit.new) and not edit.deleted and not edit.link
        if rewrites and not os.access(tree.root / edit.source, os.W_OK):
            raise Unwritable(edit.source, OSError(errno.EACCES, "the file is read-only"))
        folders = tuple(folder for folder in folders_above(edit.path) if not is_folder(tree.version(folder)))
        if blocking := [folder for folder in folders if tree.version(folder) and folder not in vacated]:
            raise Refusal(f"Cannot write {edit.path}: {blocking[0]} is a file, not a folder. Choose another path.")
        if edit.old is not None:
            self.session.keep(edit.old)
        after = None if edit.deleted else replace(before or Version(kind=kind), hash=self.session.keep(edit.new))
        return Change(edit.path, before, after, call_id, folders, edit.moved_from)


def _untangled(changes: list[Change]) -> list[Change]:
    """Changes are undone one by one, so where one takes the place of another, all leave before any arrives."""
    sources = {change.source for change in changes if change.before}
    arrivals = (change for change in changes if change.moved_from or not change.before)
    if all(sources.isdisjoint((change.path, *change.folders)) for change in arrivals):
        return changes
    leaving = [Change(each.source, each.before, None, each.call_id) for each in changes if each.moved_from]
    staying = [replace(each, before=None, moved_from="") if each.moved_from else each for each in changes]
    return leaving + sorted(staying, key=lambda change: change.before is None)


def _shifts(changes: list[Change], tree: Tree) -> list[Shift]:
    shifts = {change.source: Shift(change.source, change.before, None) for change in changes if change.before}
    for change in changes:
        shifts.update({folder: Shift(folder, tree.version(folder), FOLDER) for folder in change.folders})
        if change.after:
            source = change.moved_from if change.before == change.after else ""
            shifts[change.path] = Shift(change.path, tree.version(change.path), change.after, source)
    return list(shifts.values())


def _reported(change: Change) -> str:
    if change.moved_from:
        return f"Moved {change.moved_from} to {change.path}."
    return f"{'Wrote' if change.after else 'Deleted'} {change.path}."
