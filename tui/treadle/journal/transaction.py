"""Changing the workspace and the session together, so that a crash or a full disk leaves both changed or neither.

The steps are: note the intent, stage the new files, append the entries, rename the files into place, drop the note.
"""

import json
import os
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from treadle.disk import private_folder, write_atomically
from treadle.errors import TreadleError
from treadle.journal.naming import listed
from treadle.journal.writing import Shift, Writer, is_torn
from treadle.sessions.entries import Abandon, Change, Entry, Origin, Redo, Undo
from treadle.sessions.session import Session
from treadle.workspace.versions import Tree, is_folder, same_content


class Overtaken(TreadleError):
    """The file no longer holds what an edit was made from."""


class Intent(msgspec.Struct, frozen=True):
    root: str
    token: str
    shifts: list[Shift]
    start: int
    count: int
    """The entries that record the shifts are these many, from the position `start`."""


def intent_file(session: Path) -> Path:
    """Outside the session's folder, so that any session can see at a glance whether another needs mending."""
    return session.parent / ".unsettled" / f"{session.name}.intent"


def transact(session: Session, root: Path, shifts: list[Shift], entries: Sequence[Entry]) -> None:
    """The session must hold a snapshot of every version in `shifts`."""
    file = intent_file(session.folder)
    intent = Intent(str(root), os.urandom(4).hex(), shifts, len(session.log.entries), len(entries))
    writer = Writer(root, shifts, intent.token, session.snapshot)
    with session.saving():
        private_folder(file.parent)
        write_atomically(file, json.dumps(msgspec.to_builtins(intent)).encode())
    try:
        writer.stage()
        session.append(*entries)
        # Saving took time, so this is the last look before the write.
        tree = Tree(root)
        if late := [shift.path for shift in shifts if not same_content(tree.version(shift.path), shift.before)]:
            # What the user has just saved may equal the new version, and must not be mistaken for it and taken back.
            session.append(*_retraction(session, intent))
            raise Overtaken(late[0])
        writer.commit()
    except BaseException as failure:
        try:
            settle(session, failed=True)
        except TreadleError as error:
            raise TreadleError(f"A change was cut short, and treadle will mend it when it can. {error}") from failure
        raise
    with suppress(OSError):
        file.unlink()


def settle(session: Session, failed: bool = False) -> str:
    """Finish or take back a transaction that was cut short, and say which. What the user has saved since stays."""
    file = intent_file(session.folder)
    if not file.exists():
        return ""
    with session.saving():
        try:
            intent = msgspec.convert(json.loads(file.read_bytes()), Intent)
        except ValueError as error:
            raise TreadleError(f"{file} is damaged: {error}. Check your files, then delete it.") from None
        writer = Writer(Path(intent.root), intent.shifts, intent.token, session.snapshot)
        outcome = _mend(session, intent, writer.waiting(), failed) if _retraction(session, intent) else ""
        writer.clear()
        file.unlink()
    return outcome


def delete_session(folder: Path) -> None:
    """Delete a saved session. A change that a crash cut short is mended first, since that needs its snapshots."""
    if intent_file(folder).exists():
        with suppress(TreadleError), closing(Session.open(folder)) as session:
            settle(session)
    Session(folder).delete()


def _mend(session: Session, intent: Intent, waiting: set[str], failed: bool) -> str:
    tree = Tree(Path(intent.root))
    stages = [(shift, _progress_of(shift, tree, session)) for shift in intent.shifts]
    # A folder that should go may rightly stay, so it says nothing of how far the change came.
    reached = {stage for shift, stage in stages if shift.after or not is_folder(shift.before)}
    changed_since = [shift for shift, stage in stages if stage == "changed_since"]
    # Someone who has worked on a new version has taken the change as made.
    built_on = any(shift.after and not shift.in_place and shift.path not in waiting for shift in changed_since)
    forward = not failed and (built_on or (reached == {"after"}))
    shifts = []
    for shift, stage in stages:
        current, goal = tree.version(shift.path), shift.after if forward else shift.before
        # A folder is set again even if it is in place, since its mode is the last thing that a change gives it.
        if stage != "changed_since" and (stage != ("after" if forward else "before") or is_folder(goal)):
            shifts.append(Shift(shift.path, current, goal))
    writer = Writer(tree.root, shifts, f"{intent.token}{os.urandom(2).hex()}", session.snapshot)
    writer.stage()
    writer.commit()
    if not forward:
        session.append(*_retraction(session, intent))
    names = listed([shift.path for shift in intent.shifts if not is_folder(shift.after or shift.before)])
    left = listed([shift.path for shift in changed_since])
    kept = f" What you saved since in {left} was left as it is." if changed_since else ""
    return f"treadle was killed while changing {names}. That change is {'whole' if forward else 'taken back'}.{kept}"


def _progress_of(shift: Shift, tree: Tree, session: Session) -> str:
    """How far the path has come: "before", "between" or "after"; or "changed_since", if someone else has changed it."""
    current, before, after = tree.version(shift.path), shift.before, shift.after
    if same_content(current, after):
        mode_pending = shift.keeps_content and current and after and current.mode != after.mode
        return "before" if mode_pending else "after"
    if same_content(current, before):
        return "before"
    if before and after and current is None and is_folder(before) != is_folder(after):
        return "between"
    if before and after and current and shift.in_place:
        versions, data = (session.snapshot(before.hash), session.snapshot(after.hash)), tree.data(shift.path)
        if is_torn(data, *versions) or is_torn(data, *reversed(versions)):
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
    return entries[::-1]
