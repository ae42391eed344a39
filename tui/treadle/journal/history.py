"""Looking at what a session changed, and taking it back. Every method blocks, so a screen calls it in a thread."""

from treadle.changes.changeset import ChangeSet
from treadle.journal.journal import Journal
from treadle.journal.naming import listed
from treadle.journal.reversal import Reversal, latest, since
from treadle.sessions.entries import Rewind
from treadle.sessions.session import title_from
from treadle.workspace.versions import folders_above, is_folder


class History:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.log = journal.log

    def undo(self, path: str = "") -> str:
        """Take back the last turn that changed anything, or the last change to `path`, and say what that did."""
        return self._reverse(path, redo=False)

    def redo(self, path: str = "") -> str:
        return self._reverse(path, redo=True)

    def changes(self, whole_session: bool = False) -> ChangeSet:
        """What the session has changed, or only the turn that `undo` would take back."""
        if self.journal.session.meta.workspace != str(self.journal.workspace.root):
            return ChangeSet()
        applied = self.log.applied
        return self.journal.net_changes(applied if whole_session or not applied else self._turn(applied[-1], applied))

    def made_by(self, call_id: str) -> ChangeSet:
        """The change set in this turn that the call was part of, if it landed."""
        applied, provenance = self.log.applied, self.log.provenance
        turn = self._turn(applied[-1], applied) if applied else []
        origins = {position: provenance[position].origin for position in turn}
        own = [origin for origin in origins.values() if call_id in origin.calls and not origin.command]
        return self.journal.net_changes(position for position in turn if own and origins[position] is own[-1])

    def prompts(self) -> list[tuple[int, str]]:
        """The points to which the session can be rewound, oldest first."""
        return self.log.prompts

    def preview(self, position: int) -> ChangeSet:
        """What rewinding the files to just before that prompt would do to them."""
        return self._reversal(since(self.log, position)).projection.changes()

    def rewind(self, position: int, files: bool = True, conversation: bool = True) -> str:
        positions = since(self.log, position) if files else []
        reversal = self._reversal(positions)
        reversal.carry_out(whole=False, also=(Rewind(position),) if conversation else ())
        what = " and ".join(["the conversation"] * conversation + ["the files"] * files)
        return self._told(f"Rewound {what}", reversal, positions)

    def _reverse(self, path: str, redo: bool) -> str:
        last = latest(self.log, self.journal.workspace, path, redo)
        positions = [last] if path else self._turn(last, self.log.undone if redo else self.log.applied)
        reversal = self._reversal(positions, redo)
        reversal.carry_out()
        prompt = title_from(self.log.provenance[last].prompt)
        what = "one change" if path else f"the turn “{prompt}”" if prompt else "the turn"
        return self._told(f"{'Redid' if redo else 'Undid'} {what}", reversal, positions)

    def _turn(self, member: int, among: list[int]) -> list[int]:
        turn = self.log.provenance[member].turn
        return [position for position in among if self.log.provenance[position].turn == turn]

    def _reversal(self, positions: list[int], redo: bool = False) -> Reversal:
        return Reversal(self.journal.session, self.journal.workspace, positions, redo)

    def _told(self, opening: str, reversal: Reversal, positions: list[int]) -> str:
        sentences = [f"{opening}: {_done(reversal) or 'no file changed'}."]
        if reversal.left:
            sentences.append(f"Kept, since it looks like your own work: what is new in {listed(list(reversal.left))}.")
        if reversal.aside and (reversal.aside / "before").exists():
            sentences.append(f"The versions from before the command are in {reversal.aside / 'before'}.")
        if reversal.aside and (reversal.aside / "after").exists():
            sentences.append(
                "If you saved a file while a command ran, that was undone too: redo brings it back, "
                f"and a copy is in {reversal.aside / 'after'}."
            )
        if not reversal.redo:
            sentences += self.log.gaps({self.log.provenance[position].turn for position in positions})
        return " ".join(sentences)


def _done(reversal: Reversal) -> str:
    shifts = {shift.path: shift for shift in reversal.shifts}
    moves = {
        source: path
        for path, source in reversal.projection.sources.items()
        if source in shifts and not shifts[source].after and path in shifts and shifts[path].after
    }
    folders = {path for path, shift in shifts.items() if is_folder(shift.after or shift.before)}
    implied = {
        *moves,
        *moves.values(),
        *(above for path in shifts for above in folders_above(path) if above in folders),
    }
    groups: dict[str, list[str]] = {"restored": [], "moved": [], "removed": []}
    groups["moved"] = [f"{source} to {path}" for source, path in moves.items()]
    for path, shift in sorted(shifts.items()):
        if path not in implied:
            groups["restored" if shift.after else "removed"].append(path + "/" * (path in folders))
    return "; ".join(f"{verb} {listed(names)}" for verb, names in groups.items() if names)
