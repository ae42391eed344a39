"""Undoing or redoing a group of changes as one.

Making a `Reversal` only looks at the disk. It puts the changes through a projection, and sorts them into those that
can be taken back and those that must be left. `carry_out` then writes, in one transaction.
"""

from collections.abc import Collection
from pathlib import Path

from treadle.disk import private_folder, write_atomically
from treadle.errors import TreadleError
from treadle.journal.naming import listed
from treadle.journal.projection import Projection
from treadle.journal.transaction import Overtaken, transact
from treadle.sessions.entries import Abandon, Change, Entry, Redo, Undo
from treadle.sessions.session import Session
from treadle.workspace.versions import OTHER, Version, folders_above, is_folder, same_content


class Reversal:
    """Changes are given by their positions in the log. Those in `kept` are left, as the user may want them."""

    def __init__(
        self,
        session: Session,
        root: Path,
        encoding: str,
        positions: list[int],
        *,
        redo: bool = False,
        kept: Collection[int] = (),
    ) -> None:
        self.session = session
        self.log = session.log
        self.root = root
        self.redo = redo
        self.kept = set(kept)
        self.aside: Path | None = None
        """Where `carry_out` put the versions that the user may still want."""
        self._project(encoding, positions)
        stand_ins = self._stand_ins(positions)
        if stand_ins:
            self.kept |= stand_ins
            self._project(encoding, positions)
        self.shifts = self.projection.shifts()
        self.absent = self._absent()
        """The changes that the disk does not have, as on another branch, so that undoing them would do nothing."""

    def paths(self, positions: Collection[int]) -> list[str]:
        return list(dict.fromkeys(self.log.change(position).path for position in sorted(positions)))

    def refuse_if_blocked(self) -> None:
        """Raise if later work conflicts with a reviewed edit. A command's change that conflicts is only skipped."""
        stopping = [position for position in self.blocked if not self._is_by_command(position)]
        if self.redo and not self._steps:
            stopping = stopping or self.blocked
        if not stopping:
            return
        names = self.paths(stopping)
        verb, done = ("redo", "redone") if self.redo else ("undo", "undone")
        have = "has" if len(names) == 1 else "have"
        message = f"Nothing was {done}: {listed(names)} {have} changed since, and that work would be lost."
        if self._steps:
            message += f" To {verb} another file alone, name it."
        raise TreadleError(message)

    def leave_absent_edits_in_force(self) -> list[int]:
        """Do not use up the reviewed changes that the disk does not have, since they may come back. Gives them."""
        edits = [position for position in self.absent if not self._is_by_command(position)]
        for position in edits:
            del self._steps[position]
        return edits

    def carry_out(self) -> None:
        if self.redo:
            self._transact()
            return
        left = [position for position in (*self.blocked, *self.kept) if self._is_by_command(position)]
        self._set_aside(left)
        self._transact()
        # A command's change that is left has its earlier version set aside, and must not bar older turns.
        if left:
            self.session.append(*map(Abandon, left))

    def _project(self, encoding: str, positions: list[int]) -> None:
        self.projection = Projection(self.session, self.root, encoding, map(self.log.change, positions))
        self.blocked: list[int] = []
        """The changes that later work is in the way of."""
        self._steps: dict[int, Entry] = {}
        barred: set[str] = set()
        for position in sorted(positions, reverse=not self.redo):
            if position in self.kept:
                continue
            change = self.log.change(position)
            step = None
            if barred.isdisjoint((change.path, change.source)):
                step = self._step(position, change)
            if step:
                self._steps[position] = step
                continue
            self.blocked.append(position)
            # A version that was not recorded is the user's own, and an earlier change may yet merge with it.
            if change.after != OTHER:
                barred.add(change.path)

    def _step(self, position: int, recorded: Change) -> Entry | None:
        """Put one change through the projection, and give the entry that records that. None if it is blocked."""
        if self.redo:
            is_redone = self.projection.redo(recorded, self.log.removed_modes[position])
            return Redo(position) if is_redone else None
        change = self.projection.with_late_copy(recorded)
        current = self.projection.version(change.path)
        if not self.projection.undo(change):
            return None
        removed_mode = current.mode if current and change.before is None else None
        return Undo(position, removed_mode, late_copy=change.after if change is not recorded else None)

    def _stand_ins(self, positions: list[int]) -> set[int]:
        """The new files of each command whose deletion cannot be undone. They may be what the deleted file became."""
        if self.redo:
            return set()
        commands = set()
        for position in filter(self._is_by_command, self.blocked):
            change = self.log.change(position)
            if change.after is None and not is_folder(change.before):
                commands.add(self.log.provenance[position].start)
        stand_ins = set()
        for position in positions:
            change = self.log.change(position)
            if self.log.provenance[position].start in commands and change.before is None and change.brings_bytes:
                stand_ins.add(position)
        return stand_ins

    def _absent(self) -> list[int]:
        absent = []
        for position in self._steps:
            change = self.log.change(position)
            makes_a_difference = bool(change.moved_from) or not same_content(change.before, change.after)
            is_about_a_folder = is_folder(change.after or change.before)
            if makes_a_difference and not is_about_a_folder and change.path not in self.projection.touched:
                absent.append(position)
        return absent

    def _transact(self) -> None:
        if not self._steps:
            return
        self.projection.keep_snapshots(self.shifts)
        try:
            transact(self.session, self.root, self.shifts, list(self._steps.values()))
        except Overtaken as error:
            raise TreadleError(f"Nothing changed, because {error} was saved just now. Try again.") from None

    def _is_by_command(self, position: int) -> bool:
        return self.log.provenance[position].origin.command

    def _set_aside(self, left: list[int]) -> None:
        """Write plain copies of what commands wrote and undo takes away, and of the versions that it cannot restore."""
        versions: dict[str, Version | None] = {}
        for position in filter(self._is_by_command, self._steps):
            change = self.log.change(position)
            if change.brings_bytes:
                versions.setdefault(f"after/{change.path}", change.after)
        for position in sorted(left, reverse=True):
            change = self.log.change(position)
            versions[f"before/{change.source}"] = change.before
        files = {name: version.hash for name, version in versions.items() if version and version.kind == "file"}
        if not files:
            return
        self.aside = self.session.folder / "aside" / str(len(self.log.entries))
        folders: set[str] = set()
        for name in files:
            folders.update(folders_above(name))
        with self.session.failing_to_save():
            private_folder(self.aside.parent)
            private_folder(self.aside)
            for folder in sorted(folders):
                private_folder(self.aside / folder)
            for name, snapshot in files.items():
                # One command may have made a file where another made a folder.
                file = self.aside / (f"{name}.file" if name in folders else name)
                write_atomically(file, self.session.snapshot(snapshot), synced=False)
