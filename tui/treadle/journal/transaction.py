"""Changing the workspace and the session together, so that a crash or a full disk leaves both changed or neither.

The steps are: note the intent, stage the new files, append the entries, rename the files into place, drop the note.
If the note is still there later, `recover` looks at how far each path has come. It then finishes the change or takes
it back, and in the second case appends entries that cancel the first ones.
"""

import json
import os
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

import msgspec

from treadle.disk import private_folder, write_atomically
from treadle.errors import TreadleError
from treadle.journal.naming import listed
from treadle.journal.overlap import Write, announce, content_key
from treadle.journal.writing import Shift, Writer, is_torn
from treadle.sessions.entries import Abandon, Change, Entry, Origin, Redo, Undo
from treadle.sessions.session import Session
from treadle.workspace.versions import Tree, is_folder, is_uncopied, same_content

_Progress = Literal["before", "between", "after", "changed_since"]
"""How far a path has come in its shift. It is `changed_since` if someone else has changed it."""


class Overtaken(TreadleError):
    """The file no longer holds what an edit was made from."""


class Intent(msgspec.Struct, frozen=True):
    root: str
    token: str
    shifts: list[Shift]
    start: int
    count: int
    """The entries that record the shifts are these many, from the position `start`."""

    def tree(self) -> Tree:
        """A fresh look at the workspace."""
        moving = {shift.after.inode for shift in self.shifts if shift.after and is_uncopied(shift.after)}
        return Tree(Path(self.root), moving)


def transact(session: Session, root: Path, shifts: list[Shift], entries: Sequence[Entry]) -> None:
    """Carry out `shifts` and append `entries`. The session must hold a snapshot of every version in `shifts`."""
    with session.exclusive:
        file = _intent_file(session.folder)
        intent = Intent(str(root), os.urandom(4).hex(), shifts, len(session.log.entries), len(entries))
        with session.failing_to_save():
            private_folder(file.parent)
            write_atomically(file, json.dumps(msgspec.to_builtins(intent)).encode())
        try:
            _carry_out(session, intent, entries)
        except BaseException as failure:
            try:
                recover(session, failed=True)
            except TreadleError as error:
                message = f"A change was cut short, and treadle will mend it when it can. {error}"
                raise TreadleError(message) from failure
            raise
        with suppress(OSError):
            file.unlink()


def _carry_out(session: Session, intent: Intent, entries: Sequence[Entry]) -> None:
    tree = intent.tree()
    writer = Writer(tree.root, intent.shifts, intent.token, session.snapshot)
    writer.stage()
    session.append(*entries)
    # Saving took time, so this is the last look before the write.
    for shift in intent.shifts:
        if not same_content(tree.version(shift.path), shift.before):
            # What the user has just saved may equal the new version, and must not be mistaken for it and taken back.
            session.append(*_retraction(session, intent))
            raise Overtaken(shift.path)
    writes = (Write(shift.path, content_key(shift.before), content_key(shift.after)) for shift in intent.shifts)
    announce(session.folder.parent, tree.root, writes)
    writer.commit()


def recover(session: Session, failed: bool = False) -> str:
    """Finish or take back a transaction that was cut short, and say which. What the user has saved since stays.

    One that `failed` in this process is always taken back.
    """
    file = _intent_file(session.folder)
    with session.failing_to_save():
        if not file.exists():
            return ""
        try:
            intent = msgspec.convert(json.loads(file.read_bytes()), Intent)
        except ValueError as error:
            raise TreadleError(f"{file} is damaged: {error}. Check your files, then delete it.") from None
        writer = Writer(Path(intent.root), intent.shifts, intent.token, session.snapshot)
        outcome = ""
        # The workspace changes only after the entries are appended.
        if _retraction(session, intent):
            outcome = _finish_or_take_back(session, intent, writer, failed)
        writer.clear()
        file.unlink()
    return outcome


def delete_session(folder: Path) -> None:
    """Delete a saved session. A change that a crash cut short is recovered first, since that needs its snapshots."""
    if _intent_file(folder).exists():
        with suppress(TreadleError), closing(Session.open(folder)) as session:
            recover(session)
    Session(folder).delete()


def _intent_file(session: Path) -> Path:
    """It is outside the session's folder, so that any session can see at a glance whether another needs recovery."""
    return session.parent / ".unsettled" / f"{session.name}.intent"


def _finish_or_take_back(session: Session, intent: Intent, cut_short: Writer, failed: bool) -> str:
    tree = intent.tree()
    progress = {shift.path: _progress_of(shift, tree, session) for shift in intent.shifts}
    forward = not failed and _counts_as_made(intent, progress, cut_short.waiting())
    shifts = _shifts_to_goal(intent, tree, progress, forward)
    shifts = _with_sources(shifts, tree, cut_short.parked())
    writer = Writer(tree.root, shifts, f"{intent.token}{os.urandom(2).hex()}", session.snapshot)
    writer.stage()
    writer.commit()
    if not forward:
        session.append(*_retraction(session, intent))

    names = listed([shift.path for shift in intent.shifts if not is_folder(shift.after or shift.before)])
    told = f"treadle was killed while changing {names}. That change is {'whole' if forward else 'taken back'}."
    changed_since = [path for path, reached in progress.items() if reached == "changed_since"]
    if changed_since:
        told += f" What you saved since in {listed(changed_since)} was left as it is."
    if stranded := cut_short.parked():
        told += f" What was being moved is in {listed(stranded)}."
    return told


def _counts_as_made(intent: Intent, progress: dict[str, _Progress], waiting: set[str]) -> bool:
    """Whether every path has changed, or someone has worked on a new version and so has taken the change as made."""
    reached = set()
    for shift in intent.shifts:
        was_placed = shift.after is not None and not shift.in_place and shift.path not in waiting
        if was_placed and progress[shift.path] == "changed_since":
            return True
        # A folder that should go may rightly stay, so it says nothing of how far the change came.
        if shift.after or not is_folder(shift.before):
            reached.add(progress[shift.path])
    return reached == {"after"}


def _shifts_to_goal(intent: Intent, tree: Tree, progress: dict[str, _Progress], forward: bool) -> list[Shift]:
    shifts = []
    for shift in intent.shifts:
        if forward:
            goal, is_there = shift.after, progress[shift.path] == "after"
        else:
            goal, is_there = shift.before, progress[shift.path] == "before"
        # A folder is set again even if it is in place, since its mode is the last thing that a change gives it.
        if progress[shift.path] != "changed_since" and (not is_there or is_folder(goal)):
            shifts.append(Shift(shift.path, tree.version(shift.path), goal))
    return shifts


def _with_sources(shifts: list[Shift], tree: Tree, parked: list[str]) -> list[Shift]:
    """Say where each thing without a copy is now. A shift is dropped if it would lose one, or cannot find its own."""
    places = {}
    for path in [*parked, *(shift.path for shift in shifts)]:
        version = tree.version(path)
        if version and is_uncopied(version):
            places[version.inode] = path
    wanted = {shift.after.inode for shift in shifts if shift.after and is_uncopied(shift.after)}
    sourced = []
    for shift in shifts:
        if shift.before and is_uncopied(shift.before) and shift.before.inode not in wanted:
            continue
        if shift.after is None or not is_uncopied(shift.after):
            sourced.append(shift)
        elif shift.after.inode in places:
            sourced.append(Shift(shift.path, shift.before, shift.after, places[shift.after.inode]))
    return sourced


def _progress_of(shift: Shift, tree: Tree, session: Session) -> _Progress:
    current, before, after = tree.version(shift.path), shift.before, shift.after
    if same_content(current, after):
        only_mode_changes = same_content(before, after)
        if only_mode_changes and current and after and current.mode != after.mode:
            return "before"
        return "after"
    if same_content(current, before):
        return "before"
    if before is None or after is None:
        return "changed_since"
    if current is None:
        is_cleared_first = is_folder(before) != is_folder(after) or is_uncopied(before) or is_uncopied(after)
        return "between" if is_cleared_first else "changed_since"
    if shift.in_place:
        old, new, data = session.snapshot(before.hash), session.snapshot(after.hash), tree.data(shift.path)
        if is_torn(data, old, new) or is_torn(data, new, old):
            return "between"
    return "changed_since"


def _retraction(session: Session, intent: Intent) -> list[Entry]:
    """The entries that cancel the intent's. There are none if those were never appended, or are already cancelled."""
    log = session.log
    entries: list[Entry] = []
    for position, entry in enumerate(log.entries[intent.start : intent.start + intent.count], intent.start):
        match entry:
            case Change() if log.in_force(position):
                entries.append(Abandon(position))
            case Undo(change) if not log.in_force(change):
                entries.append(Redo(change))
            case Redo(change) if log.in_force(change):
                entries.append(Undo(change, log.removed_modes[change]))
            case Origin():
                continue
            case _:
                return []
    entries.reverse()
    return entries
