"""Looking at what a session changed, and taking it back.

Undo works on the last turn that changed anything. It takes each change back in the folder where it was made, wherever
that folder is now. If it cannot be sure that this loses nothing, it changes nothing and raises `Undecided`, and the
caller asks the user and tries again with their answer.

Every method blocks, so a screen calls it in a thread.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Literal

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.errors import TreadleError
from treadle.journal import reports
from treadle.journal.doubts import Doubts, find_doubts
from treadle.journal.journal import Journal
from treadle.journal.projection import Projection
from treadle.journal.reversal import Reversal
from treadle.journal.transaction import recover
from treadle.sessions.entries import Abandon, Rewind
from treadle.sessions.places import Place
from treadle.sessions.session import title_from
from treadle.workspace.versions import Tree, is_uncopied

Answer = Literal["keep", "all"]
"""The user's answer to `Undecided`: keep the files that it names and undo the rest, or undo those too."""


class Undecided(TreadleError):
    """Undo changed nothing, and needs an `Answer`. `has_choice` says that the two answers differ here."""

    def __init__(self, reasons: str, has_choice: bool) -> None:
        self.reasons = reasons
        self.has_choice = has_choice
        advice = "To leave that as it is and undo the rest, add --keep."
        if has_choice:
            advice += " To undo those files too, add --all."
        super().__init__(f"Nothing was undone. {reasons} {advice}")


class History:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.session = journal.session
        self.workspace = journal.workspace
        self.log = journal.log

    def undo(self, path: str = "", answer: Answer | None = None) -> str:
        """Take back the last turn that changed anything, or the last change to `path`, and say what that did."""
        self._recover()
        if path:
            last = self._last_change_to(path, self.log.applied, "undo")
            positions = [last]
        else:
            last = self._last_of([*self.log.applied, *self.log.open_gaps], "undo")
            positions = self._same_turn(last, self.log.applied)
        what = "one change" if path else self._turn_name(last)
        gaps = self.log.gaps({self.log.provenance[last].turn})
        if not positions:
            self._close_gaps(self._same_turn(last, self.log.open_gaps))
            raise TreadleError(f"Nothing was undone of {what}. {' '.join(gaps)} Undo again for the turn before it.")

        by_folder = self._by_folder(positions)
        reversals = [self._checked_reversal(root, some, bool(path), answer) for root, some in by_folder.items()]
        notes = []
        for reversal in reversals:
            notes += self._carry_out_undo(reversal, answer)
        if not path:
            self._close_gaps(self._same_turn(last, self.log.open_gaps))
        return self._report(f"Undid {what}", reversals, notes + gaps)

    def redo(self, path: str = "") -> str:
        self._recover()
        undone = self.log.undone
        if path:
            positions = [self._last_change_to(path, undone, "redo")]
            what = "one change"
        else:
            last = self._last_of(undone[-1:], "redo")
            positions = self._same_turn(last, undone)
            what = self._turn_name(last)
        reversals = []
        for root, some in self._by_folder(positions).items():
            reversals.append(Reversal(self.session, root, self.workspace.encoding, some, redo=True))
            reversals[-1].refuse_if_blocked()
        for reversal in reversals:
            reversal.carry_out()
        return self._report(f"Redid {what}", reversals, [])

    def rewind(self, position: int, files: bool = True, conversation: bool = True) -> str:
        """Go back to just before a prompt. What undo would refuse or ask about is left, and named."""
        self._recover()
        parts = []
        reversals = []
        gaps = []
        if files:
            positions = _after(position, self.log.applied)
            open_gaps = _after(position, self.log.open_gaps)
            gaps = self.log.gaps({self.log.provenance[each].turn for each in (*positions, *open_gaps)})
            reversals = [self._careful_reversal(root, some) for root, some in self._by_folder(positions).items()]
            for reversal in reversals:
                reversal.carry_out()
            self._close_gaps(open_gaps)
            parts.append("the files")
        if conversation:
            self.session.append(Rewind(position))
            parts.insert(0, "the conversation")
        return self._report(f"Rewound {' and '.join(parts)}", reversals, gaps)

    def preview(self, position: int) -> ChangeSet:
        """What rewinding the files to just before that prompt would do to them."""
        self._recover()
        edits: list[FileEdit] = []
        for root, some in self._by_folder(_after(position, self.log.applied)).items():
            edits += self._careful_reversal(root, some).projection.changes()
        return ChangeSet(tuple(edits))

    def prompts(self) -> list[tuple[int, str]]:
        """The points to which the session can be rewound, oldest first."""
        return self.log.prompts

    def changes(self, whole_session: bool = False) -> ChangeSet:
        """What the session has changed in this folder and the added ones, or only its last turn that did."""
        positions = self._applied_in([self.workspace.root, *self.workspace.added])
        if positions and not whole_session:
            positions = self._same_turn(positions[-1], positions)
        return self._net_changes(positions)

    def made_by(self, call_id: str) -> ChangeSet:
        """The change set in this turn that the call was part of, if it landed."""
        latest: dict[Place | None, list[int]] = {}
        for start, provenance in self.log.origins({self.log.turn}):
            if call_id in provenance.origin.calls and not provenance.origin.command:
                positions = [each for each in self.log.applied if self.log.provenance[each].start == start]
                if positions:
                    latest[provenance.origin.place] = positions
        return self._net_changes(sorted(chain(*latest.values())))

    def applied_here(self) -> list[int]:
        """The positions of the changes in force that were made in this folder, oldest first."""
        return self._applied_in([self.workspace.root])

    def _applied_in(self, folders: list[Path]) -> list[int]:
        applied = self.log.applied
        places = {self._place_of(position) for position in applied}
        here = {place for place in places if self._find(place) in folders}
        return [position for position in applied if self._place_of(position) in here]

    def last_folder(self) -> Path | None:
        """The present path of the folder in which the last change in force was made."""
        applied = self.log.applied
        return self._find(self._place_of(applied[-1])) if applied else None

    def _checked_reversal(self, root: Path, positions: list[int], is_named: bool, answer: Answer | None) -> Reversal:
        """The undo of those changes, unless it must be refused or asked about. `is_named` is for `undo FILE`."""
        doubts = find_doubts(self.log, root, positions)
        if is_named:
            # Naming a file says that it is to be undone, whoever wrote it and whatever else its turn did.
            doubts.unknown_writer = []
            doubts.lost = []
        doubted = {*doubts.unknown_writer, *doubts.only_copy}
        # A new file that may be an only copy is never removed, whatever the answer.
        always_kept = {position for position in doubts.only_copy if self.log.change(position).before is None}
        kept = always_kept if answer == "all" else doubted
        reversal = Reversal(self.session, root, self.workspace.encoding, positions, kept=kept)
        if answer is None:
            self._ask_if_needed(reversal, doubts, has_choice=doubted != always_kept)
        reversal.refuse_if_blocked()
        return reversal

    def _ask_if_needed(self, reversal: Reversal, doubts: Doubts, has_choice: bool) -> None:
        reasons = reports.reasons_to_ask(reversal, doubts)
        if reasons:
            raise Undecided(" ".join(reasons), has_choice)

    def _careful_reversal(self, root: Path, positions: list[int]) -> Reversal:
        doubts = find_doubts(self.log, root, positions)
        kept = [*doubts.unknown_writer, *doubts.only_copy]
        return Reversal(self.session, root, self.workspace.encoding, positions, kept=kept)

    def _carry_out_undo(self, reversal: Reversal, answer: Answer | None) -> list[str]:
        """Gives the sentences to add to the report."""
        notes = []
        # Where nothing else is touched, the user was asked about the edits that the disk lacks, and let them go.
        if reversal.projection.touched:
            absent = reversal.leave_absent_edits_in_force()
            if absent:
                notes.append(reports.still_to_undo(reversal, absent))
        reversal.carry_out()
        if answer == "all" and reversal.aside and (reversal.aside / "after").exists():
            notes.append(f"Copies of what was undone are in {reversal.aside / 'after'}.")
        return notes

    def _net_changes(self, positions: list[int]) -> ChangeSet:
        """Those changes as one, less others' work on the same files where that can be told apart."""
        edits: list[FileEdit] = []
        for root, some in self._by_folder(positions).items():
            edits += self._named_from_here(root, self._net_changes_in(root, some))
        return ChangeSet(tuple(edits))

    def _named_from_here(self, root: Path, changes: ChangeSet) -> list[FileEdit]:
        """A file of another folder is known by its full path."""
        if root == self.workspace.root:
            return list(changes)
        edits = []
        for edit in changes:
            moved_from = str(root / edit.moved_from) if edit.moved_from else ""
            edits.append(replace(edit, path=str(root / edit.path), moved_from=moved_from))
        return edits

    def _net_changes_in(self, root: Path, positions: list[int]) -> ChangeSet:
        changes = [self.log.change(position) for position in reversed(positions)]
        projection = Projection(self.session, root, self.workspace.encoding, changes)
        for change in map(projection.with_late_copy, changes):
            if not is_uncopied(change.after):
                projection.undo(change, regardless=True)
        return projection.changes(backwards=True)

    def _recover(self) -> None:
        if self.session.saved:
            recover(self.session)

    def _last_of(self, positions: list[int], verb: str) -> int:
        if not positions:
            raise TreadleError(f"There is nothing to {verb}.")
        return max(positions)

    def _last_change_to(self, path: str, among: list[int], verb: str) -> int:
        """The last of those changes to `path` itself, or else to the file that it is a link to."""
        for locate in (self.workspace.entry, self.workspace.resolve):
            place = locate(path)
            root = self.workspace.folder_of(place) or self.workspace.root
            name = place.relative_to(root).as_posix()
            names = {name, Tree(root).spelling(name)}
            for position in reversed(among):
                change = self.log.change(position)
                if not names.isdisjoint((change.path, change.source)) and self._find(self._place_of(position)) == root:
                    return position
        raise TreadleError(f"There is nothing to {verb} in {name}.")

    def _same_turn(self, member: int, among: list[int]) -> list[int]:
        turn = self.log.provenance[member].turn
        return [position for position in among if self.log.provenance[position].turn == turn]

    def _turn_name(self, member: int) -> str:
        title = title_from(self.log.provenance[member].prompt)
        return f"the turn “{title}”" if title else "the turn"

    def _close_gaps(self, positions: list[int]) -> None:
        if positions:
            self.session.append(*map(Abandon, positions))

    def _place_of(self, position: int) -> Place:
        return self.log.provenance[position].origin.place or self.session.first_place

    def _find(self, place: Place) -> Path | None:
        others = [known.path for known in self.session.meta.places]
        # A process's own folder follows a rename, which the workspace's path does not.
        with suppress(OSError):
            others.append(str(Path.cwd()))
        return place.find(self.workspace.root, others)

    def _by_folder(self, positions: list[int]) -> dict[Path, list[int]]:
        """The changes by the present path of the folder in which each was made."""
        roots = {place: self._find(place) for place in map(self._place_of, positions)}
        groups: dict[Path, list[int]] = {}
        for position in positions:
            place = self._place_of(position)
            root = roots[place]
            if root is None:
                raise TreadleError(
                    f"That change was made in {place.path}, and this is not known to be that folder. "
                    "Open the session in the folder that has that path, or give the folder that path again."
                )
            groups.setdefault(root, []).append(position)
        return groups

    def _report(self, opening: str, reversals: list[Reversal], notes: list[str]) -> str:
        elsewhere = [str(reversal.root) for reversal in reversals if reversal.root != self.workspace.root]
        if elsewhere:
            opening += f" in {' and '.join(elsewhere)}"
        sentences = [f"{opening}: {reports.what_was_done(reversals)}."]
        for reversal in reversals:
            sentences += reports.what_was_left(reversal)
        return " ".join(sentences + notes)


def _after(prompt: int, positions: list[int]) -> list[int]:
    return [position for position in positions if position > prompt]
