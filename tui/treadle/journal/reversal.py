"""Undoing or redoing a group of changes as one."""

from pathlib import Path

from treadle.disk import private_folder, write_atomically
from treadle.errors import TreadleError
from treadle.journal.naming import listed
from treadle.journal.projection import Projection
from treadle.journal.transaction import Overtaken, settle, transact
from treadle.sessions.entries import Abandon, Entry, Redo, Undo
from treadle.sessions.log import Log
from treadle.sessions.session import Session
from treadle.workspace.folder import Workspace
from treadle.workspace.versions import OTHER, Version, folders_above, same_content


class Reversal:
    """Making one only looks at the disk. `carry_out` writes."""

    def __init__(self, session: Session, workspace: Workspace, positions: list[int], redo: bool = False) -> None:
        if positions and session.meta.workspace != str(workspace.root):
            raise TreadleError(f"This session's changes were made in {session.meta.workspace}. Open it there.")
        if session.saved:
            settle(session)
        self.session = session
        self.redo = redo
        self.projection = Projection(session, workspace)
        self.blocked: list[int] = []
        """The changes that later work is in the way of."""
        self.left: dict[str, None] = {}
        """Their files."""
        self.aside: Path | None = None
        """Where `carry_out` put the versions that the user may still want."""
        self._barred: set[str] = set()
        self._entries: list[Entry] = []
        for position in sorted(positions, reverse=not redo):
            self._take(position)
        self.shifts = self.projection.shifts()

    def carry_out(self, whole: bool = True, also: tuple[Entry, ...] = ()) -> None:
        """With `whole`, a reviewed change that is blocked stops everything. A command's never holds up the rest."""
        log = self.session.log
        reviewed = [position for position in self.blocked if not self._by_command(position)]
        if (whole and reviewed) or (self.blocked and self.redo and not self._entries):
            names = list(dict.fromkeys(log.change(position).path for position in reviewed or self.blocked))
            verb, done = ("redo", "redone") if self.redo else ("undo", "undone")
            raise TreadleError(
                f"Nothing was {done}: {listed(names)} {'have' if names[1:] else 'has'} changed since, and that work "
                "would be lost." + f" To {verb} another file alone, name it." * bool(self._entries)
            )
        if not self.redo:
            self._set_aside()
        if self._entries:
            try:
                transact(self.session, self.projection.tree.root, self.projection.secured_shifts(), self._entries)
            except Overtaken as error:
                raise TreadleError(f"Nothing changed, because {error} was saved just now. Try again.") from None
        # A command's change that cannot be undone has its earlier version set aside, and must not bar older turns.
        given_up = [Abandon(position) for position in self.blocked if not self.redo and self._by_command(position)]
        if given_up or also:
            self.session.append(*given_up, *also)

    def _take(self, position: int) -> None:
        log = self.session.log
        change = log.change(position)
        removed = self.projection.version(change.path) if change.before is None else None
        if self._barred.isdisjoint((change.path, change.source)):
            if self.redo and self.projection.redo(change, log.removed_modes[position]):
                return self._entries.append(Redo(position))
            if not self.redo and self.projection.undo(change):
                return self._entries.append(Undo(position, removed.mode if removed else None))
        self.left[change.path] = None
        # A version that was not recorded is the user's own or too large, and an earlier change may yet merge with it.
        if change.after != OTHER:
            self._barred.add(change.path)
        return self.blocked.append(position)

    def _by_command(self, position: int) -> bool:
        return self.session.log.provenance[position].origin.command

    def _set_aside(self) -> None:
        """What the user saved while a command ran looks like the command's work, so an undo keeps all of that."""
        log = self.session.log
        versions: dict[str, Version | None] = {}
        for entry in self._entries:
            if isinstance(entry, Undo) and self._by_command(entry.change):
                change = log.change(entry.change)
                if not same_content(change.before, change.after):
                    versions.setdefault(f"after/{change.path}", change.after)
        for position in filter(self._by_command, self.blocked):
            versions[f"before/{log.change(position).path}"] = log.change(position).before
        files = {name: version.hash for name, version in versions.items() if version and version.kind == "file"}
        if not files:
            return
        self.aside = self.session.folder / "aside" / str(len(log.entries))
        folders = {folder for name in files for folder in folders_above(name)}
        with self.session.saving():
            for folder in (self.aside.parent, self.aside, *(self.aside / name for name in sorted(folders))):
                private_folder(folder)
            for name, snapshot in files.items():
                # One command may have made a file where another made a folder.
                file = self.aside / (f"{name}.file" if name in folders else name)
                write_atomically(file, self.session.snapshot(snapshot), synced=False)


def since(log: Log, position: int) -> list[int]:
    return [later for later in log.applied if later > position]


def latest(log: Log, workspace: Workspace, path: str, redo: bool) -> int:
    """The change that is next to be undone or redone, of all or of those to `path`."""
    positions = (log.undone if redo else log.applied)[::-1]
    for locate in (workspace.entry, workspace.resolve):
        name = path and locate(path).relative_to(workspace.root).as_posix()
        for position in positions:
            if name in ("", log.change(position).path, log.change(position).source):
                return position
    raise TreadleError(f"There is nothing to {'redo' if redo else 'undo'}" + (f" in {name}." if name else "."))
