"""Changes to the workspace that can be taken back, without git.

The journal is the only writer of the workspace. `apply` turns an approved change set into `Change` entries for the
session and a `Shift` for each path, which is one operation on the disk. It copies the files that they replace, and
writes both in one transaction. `recording` finds what a command changed. `history.py` takes either kind back.
"""

import dataclasses
import errno
import os
import shlex
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, closing, suppress
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.disk import remove_staged
from treadle.errors import Refusal, TreadleError
from treadle.journal.naming import listed
from treadle.journal.recording import Recorder, Recording
from treadle.journal.reversal import Reversal
from treadle.journal.transaction import Overtaken, recover, transact
from treadle.journal.whole_folders import folder_changes
from treadle.journal.writing import Shift, Unwritable
from treadle.messages import Message, ToolCall
from treadle.sessions.entries import Abandon, Change, Origin, Said
from treadle.sessions.places import Place
from treadle.sessions.session import Session, read_meta
from treadle.workspace.folder import Workspace
from treadle.workspace.versions import FOLDER, Tree, Version, digest, folded, folders_above, is_folder, same_content

JOB_GAP = "A background job is not recorded, so undo cannot put back what it changes."


class Journal:
    """Writes approved changes to the workspace, and records them and those of commands in the session."""

    def __init__(self, session: Session, workspace: Workspace, api_key: str = "") -> None:
        session.work_in(workspace.root)
        self.session = session
        self.workspace = workspace
        self.log = session.log
        self._api_key = api_key
        self._recorder = Recorder(session, workspace.root, api_key)
        self.notices = self._recover()
        """What was recovered after a crash, for the user to hear."""

    def apply(self, change_set: ChangeSet, call_id: str = "", others: Sequence[str] = ()) -> None:
        """Write the set whole or not at all. `others` are the further calls whose changes are in it."""
        recover(self.session)
        by_folder: dict[Path, list[FileEdit]] = {}
        for edit in change_set:
            folder = self.workspace.folder_of(self.workspace.root / edit.path) or self.workspace.root
            by_folder.setdefault(folder, []).append(edit)
        written: dict[Path, list[int]] = {}
        try:
            for folder, edits in by_folder.items():
                start = len(self.log.entries)
                self._apply_in(folder, edits, call_id, others)
                written[folder] = [position for position in self.log.applied if position >= start]
        except TreadleError:
            # A transaction is for one folder, so the folders that went before are put back.
            for folder, positions in written.items():
                self._take_back(folder, positions)
            raise

    def _take_back(self, folder: Path, positions: list[int]) -> None:
        """Undo these changes for good, so that neither undo nor redo comes upon them again."""
        Reversal(self.session, folder, self.workspace.encoding, positions).carry_out()
        self.session.append(*(Abandon(position) for position in positions if position in self.log.undone))

    def _apply_in(self, folder: Path, edits: Sequence[FileEdit], call_id: str, others: Sequence[str]) -> None:
        tree = Tree(folder)
        edits = [self._locate(edit, tree) for edit in edits]
        if not self.session.saved:
            self.session.append()
        try:
            vacated = {edit.source for edit in edits if edit.deleted or edit.moved_from}
            changes = _untangle([self._change(edit, tree, vacated, call_id) for edit in edits])
            changes += folder_changes(edits, tree, call_id)
            origin = replace(self._origin(call_id, *others), place=Place.of(folder))
            transact(self.session, tree.root, _shifts(changes, tree), [origin, *changes])
        except Unwritable as error:
            raise Refusal(f"{error.cause} Nothing changed. Ask the user to {error.fix}.") from None

    async def prescan(self) -> None:
        """Take the first scan in a thread, so that the first command need not wait for it. It may be cancelled."""
        await self._recorder.prescan()

    def recording(
        self, call_id: str = "", command: str = "", by_user: bool = False, beside: bool = False, folder: str = ""
    ) -> AbstractAsyncContextManager[Recording]:
        """Record what changes in the workspace while `command` runs in the block, however the block ends.

        `by_user` says that the user typed it after a `!`, and `beside` that they did so during a turn of the model's.
        `folder` is the one that it starts in, if that is not the workspace.
        """
        origin = replace(self._origin(call_id), command=True, by_user=by_user or beside)
        if beside:
            origin = replace(origin, own_turn=f"!{command}")
        return self._recorder.recording(origin, _started_in(folder, command))

    def beyond_undo(self, command: str, folder: str = "") -> str:
        """A warning for the review of a command that names something which undo cannot put back. Else it is empty."""
        paths = self._recorder.uncopied_paths(_started_in(folder, command))
        if not paths:
            return ""
        return f"Undo cannot put back what this changes in {listed(paths)}."

    def note_background_job(self, call_id: str) -> str:
        """Have undo say that this turn started a job, whose changes are not recorded. Gives that sentence."""
        self.session.append(replace(self._origin(call_id), command=True, gaps=JOB_GAP))
        return JOB_GAP

    def close_open_calls(self, cause: str) -> list[Message]:
        """Give every call of an interrupted reply a result that is true to the disk."""
        calls = self.log.open_calls
        if not calls:
            return []
        recover(self.session)
        self._abandon_unwritten()
        results = [self._interrupted_result(call, cause) for call in calls]
        self.session.append(*map(Said, results))
        return results

    def _origin(self, *calls: str) -> Origin:
        return Origin(calls, place=Place.of(self.workspace.root), time=time.time_ns())

    def _interrupted_result(self, call: ToolCall, cause: str) -> Message:
        written: list[Change] = []
        commanded: list[Change] = []
        for position in self.log.unreported:
            change = self.log.change(position)
            origin = self.log.provenance[position].origin
            if call.id != change.call_id and call.id not in origin.calls:
                continue
            if origin.command:
                commanded.append(change)
            else:
                written.append(change)
        if written:
            text = " ".join(_report(change) for change in written if not is_folder(change.after or change.before))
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
        """Recover from what a crash left half done in this workspace, whichever session it happened in."""
        notices = []
        notes = self.session.folder.parent.glob(".unsettled/[!.]*")
        for name in sorted({note.stem for note in notes}):
            folder = self.session.folder.with_name(name)
            if name == self.session.id and self.session.saved:
                notices += _recover_session(self.session, self._recorder)
                continue
            # One that cannot be opened is at work in another window.
            with suppress(TreadleError):
                if read_meta(folder).workspace == str(self.workspace.root):
                    with closing(Session.open(folder)) as other:
                        notices += _recover_session(other, Recorder(other, self.workspace.root, self._api_key))
        return [notice for notice in notices if notice]

    def _locate(self, edit: FileEdit, tree: Tree) -> FileEdit:
        """`edit` with its real paths, as the disk spells them.

        An edit writes through a link, while a move or a deletion acts on the link itself.
        """
        workspace = Workspace(tree.root)
        locate = workspace.resolve
        if edit.link or edit.deleted or edit.moved_from:
            locate = workspace.entry
        source = tree.spelling(locate(edit.source).relative_to(tree.root).as_posix())
        path = tree.spelling(locate(edit.path).relative_to(tree.root).as_posix())
        if edit.moved_from and path == source and folded(_inside(tree, edit.path)) == folded(source):
            # The move changes only letter case, on a disk that ignores it.
            path = _inside(tree, edit.path)
        moved_from = source if source != path else ""
        return dataclasses.replace(edit, path=path, moved_from=moved_from, with_folder=_inside(tree, edit.with_folder))

    def _change(self, edit: FileEdit, tree: Tree, vacated: set[str], call_id: str) -> Change:
        """The entry for an edit, once its versions are copied. `vacated` are the paths that the set leaves empty."""
        kind: Literal["link", "file"] = "link" if edit.link else "file"
        before = None
        if edit.old is not None:
            before = tree.version(edit.source)
            if not same_content(before, Version(digest(edit.old), kind)):
                raise Overtaken(edit.source)
        needs_free_path = edit.old is None or bool(edit.moved_from)
        if needs_free_path and tree.version(edit.path) and edit.path not in vacated:
            raise Overtaken(edit.path)
        rewrites = edit.old not in (None, edit.new) and not edit.deleted and not edit.link
        if rewrites and not os.access(tree.root / edit.source, os.W_OK):
            raise Unwritable.because(edit.source, OSError(errno.EACCES, "the file is read-only"))
        new_folders = tuple(folder for folder in folders_above(edit.path) if not is_folder(tree.version(folder)))
        for folder in new_folders:
            if tree.version(folder) and folder not in vacated:
                raise Refusal(f"Cannot write {edit.path}: {folder} is a file, not a folder. Choose another path.")
        if edit.old is not None:
            self.session.keep(edit.old)
        after = None
        if not edit.deleted:
            after = replace(before or Version(kind=kind), hash=self.session.keep(edit.new))
        return Change(edit.path, before, after, call_id, new_folders, edit.moved_from)


def _inside(tree: Tree, name: str) -> str:
    """A name as `tree` knows it. That of a file in an added folder is a full path until then."""
    return name.removeprefix(f"{tree.root}/")


def _started_in(folder: str, command: str) -> str:
    """A text for the command from which the paths that it names can be told."""
    if not folder:
        return command
    return f"cd {shlex.quote(folder)}\n{command}"


def _recover_session(session: Session, recorder: Recorder) -> list[str]:
    try:
        with session.failing_to_save():
            return [recover(session), recorder.recover()]
    except TreadleError as error:
        return [f"treadle was killed while changing files, and cannot mend that yet. {error}"]


def _untangle(changes: list[Change]) -> list[Change]:
    """Changes are undone one by one, so where one takes the place of another, all leave before any arrives."""
    sources = {change.source for change in changes if change.before}
    arrivals = [change for change in changes if change.moved_from or not change.before]
    if all(sources.isdisjoint((change.path, *change.folders)) for change in arrivals):
        return changes
    leaving = []
    others = []
    for change in changes:
        if change.moved_from:
            leaving.append(Change(change.source, change.before, None, change.call_id))
            others.append(replace(change, before=None, moved_from=""))
        else:
            others.append(change)
    return leaving + sorted(others, key=lambda change: change.before is None)


def _shifts(changes: list[Change], tree: Tree) -> list[Shift]:
    # Every source is emptied, unless some change then fills it.
    shifts = {change.source: Shift(change.source, change.before, None) for change in changes if change.before}
    for change in changes:
        for folder in change.folders:
            shifts[folder] = Shift(folder, tree.version(folder), FOLDER)
        if change.after:
            source = change.moved_from if change.before == change.after else ""
            shifts[change.path] = Shift(change.path, tree.version(change.path), change.after, source)
    return list(shifts.values())


def _report(change: Change) -> str:
    """What the model is told of a change whose call was interrupted after the write."""
    if change.moved_from:
        return f"Moved {change.moved_from} to {change.path}."
    if change.after:
        return f"Wrote {change.path}."
    return f"Deleted {change.path}."
