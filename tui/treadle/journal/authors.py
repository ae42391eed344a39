"""Deciding whose work the changes are that were found after a command.

A scan sees every change in the workspace. What treadle itself wrote meanwhile is known exactly, and is left out. Of
the rest, a change is marked with a doubt if taking it back could cost someone's work: nothing shows that the command
wrote the file, or the file was moved in from a place that is not recorded. Undo asks before it touches those.
"""

import stat
from pathlib import Path

from msgspec.structs import replace

from treadle.journal.activity import Activity
from treadle.journal.command_words import Mentions
from treadle.journal.differences import Differences
from treadle.journal.overlap import Inbox, Write, content_key
from treadle.sessions.entries import Change
from treadle.workspace.birth import birth_time
from treadle.workspace.stamps import CHANGED, INODE, MODE, SIZE, WRITTEN, Stamp, clock_tick
from treadle.workspace.versions import OTHER


class Authors:
    """What is known, once a command has ended, of who was writing while it ran."""

    def __init__(self, root: Path, command: str, found: Differences, activity: Activity, inbox: Inbox) -> None:
        self._root = root
        self._found = found
        self._mentions = Mentions(command)
        self._activity = activity
        self._began = inbox.began
        self._others_writes = inbox.writes()
        self._other_commands = [(Mentions(other.text), other.began) for other in inbox.other_commands()]

    def own_changes(self) -> list[Change]:
        net = net_writes(self._found.changes)
        changes = []
        for change in self._found.changes:
            paths = {change.path, change.source}
            stamp = self._found.stamps.get(change.path)
            if all(self._others_writes.get(path) == net[path] for path in paths):
                continue
            if self._is_left_to_another(change, stamp):
                continue
            changes.append(self._with_doubt(change, stamp))
        return changes

    def _is_left_to_another(self, change: Change, stamp: Stamp | None) -> bool:
        """Whether a command that is still running names the file, as this one does not, and will record the change."""
        if change.path in self._mentions or change.source in self._mentions:
            return False
        earliest = self._began
        if stamp:
            earliest = max(earliest, stamp[CHANGED])
        return any(change.path in mentions and began <= earliest for mentions, began in self._other_commands)

    def _with_doubt(self, change: Change, stamp: Stamp | None) -> Change:
        """Only new bytes are ever in doubt. Taking back a deletion, a move or a mode destroys nothing."""
        if not change.brings_bytes or stamp is None or not stat.S_ISREG(stamp[MODE]) or stamp[SIZE] == 0:
            return change
        if self._was_moved_in(change, stamp):
            return replace(change, doubt="only_copy")
        is_named = change.path in self._mentions
        overlaps = any(began <= stamp[CHANGED] + clock_tick(stamp[CHANGED]) for _, began in self._other_commands)
        has_another_writer = change.path in self._others_writes or (overlaps and not is_named)
        is_own = self._mentions.is_output(change.path) or self._activity.accounts_for(stamp, is_named)
        if has_another_writer or not is_own:
            return replace(change, doubt="writer")
        return change

    def _was_moved_in(self, change: Change, stamp: Stamp) -> bool:
        """Whether the file is new here, is older than the command, and has no other name."""
        if stamp[INODE] in self._found.old_inodes or (change.after and change.after.linked):
            return False
        # An unpacked file has an old time of writing too, so that counts only where no time of birth is kept.
        born = birth_time(self._root / change.path) or stamp[WRITTEN]
        return born + clock_tick(born) < self._began


def changes_before(last_alive: int, found: Differences) -> list[Change]:
    """The changes of a command during which treadle was killed. What was written after `last_alive` is the user's."""
    changes = []
    for change in found.changes:
        stamp = found.stamps.get(change.path)
        is_later = stamp is not None and not stat.S_ISDIR(stamp[MODE]) and stamp[CHANGED] > last_alive
        if not is_later or change.moved_from or change.after is None:
            changes.append(change)
        elif change.before:
            # The command may have changed the file first. Undo will leave it, and offer the earlier version beside it.
            changes.append(Change(change.path, change.before, OTHER))
    return changes


def net_writes(changes: list[Change]) -> dict[str, Write]:
    """By path, what a series of changes comes to. A move is a write to two paths."""
    writes: dict[str, Write] = {}
    for change in changes:
        steps = [Write(change.path, content_key(change.before), content_key(change.after))]
        if change.moved_from:
            steps = [
                Write(change.moved_from, content_key(change.before), ""),
                Write(change.path, "", content_key(change.after)),
            ]
        for step in steps:
            first = writes.get(step.path, step)
            writes[step.path] = step._replace(before=first.before)
    return writes
