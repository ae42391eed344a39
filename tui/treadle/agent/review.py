"""Taking a change set from the model, past the user, to the disk."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from treadle.agent import reports
from treadle.agent.gate import Questions
from treadle.agent.workbench import Workbench
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.changes.risks import Risks, assess
from treadle.changes.unapplied import set_aside
from treadle.errors import Refusal, TreadleError
from treadle.events import ChangeProposal, Decision, Event, FileProposal, Notice, Verdict
from treadle.journal.journal import Journal, Overtaken
from treadle.messages import ToolCall
from treadle.tools.base import Result
from treadle.workspace.watch import until_changed

_REBASED = "Rebased: the file changed on disk, and that change is kept"
_SAVES = "The editor has unsaved text in this file. The change builds on that text, and saves it too"
_IGNORES = "The editor has unsaved text in this file, which the change does not include. Save the file first"
_CHECKED_FIRST_BYTES = 300_000


@dataclass
class Settled:
    """What became of a change set."""

    results: dict[str, Result] = field(default_factory=dict)
    """For each file, by its path."""
    applied: ChangeSet = field(default_factory=ChangeSet)
    reason: str = ""
    """What the user said in answer."""
    check: Result | None = None
    """How the project's check went afterwards, if it has one."""

    def paths(self, status: str) -> list[str]:
        """The files that landed ("ok"), that the user left out ("refused"), or that could not land ("failed")."""
        return [path for path, result in self.results.items() if result.status == status]


class Review:
    """Asks about a change set, rebases it when the user saves one of its files, and hands it to the journal."""

    def __init__(self, journal: Journal, bench: Workbench, questions: Questions, emit: Callable[[Event], None]) -> None:
        self.journal = journal
        self.door = bench.door
        self.workspace = bench.buffers
        self.checks = bench.checks
        self._told = bench.told
        self.questions = questions
        self.gate = questions.gate
        self.emit = emit
        self._assessed: dict[FileEdit, Risks] = {}
        self._verdicts: dict[ChangeSet, Verdict] = {}
        self._answers: dict[FileEdit, Decision] = {}
        self._typed: set[str] = set()

    def opens_unchecked(self, edit: FileEdit) -> bool:
        """The user starts reading a very long file's diff while its syntax is still being checked."""
        asks = self.gate.reviewer and not self.gate.passes(FileProposal(edit))
        return bool(asks) and len(edit.new) + len(edit.old or b"") > _CHECKED_FIRST_BYTES

    async def warnings(self, edit: FileEdit) -> tuple[str, ...]:
        return (await self.risks(edit)).warnings

    async def risks(self, edit: FileEdit) -> Risks:
        if edit.deleted or edit.binary or edit.link or edit.old == edit.new:
            return Risks(None, ())
        if edit not in self._assessed:
            self._assessed[edit] = await assess(edit)
        return self._assessed[edit]

    async def settle(
        self, changes: ChangeSet, calls: dict[str, list[ToolCall]], budget: int, note: str = "", check: str = ""
    ) -> Settled:
        """Ask until an answer holds for what is on disk, and then write what was accepted, whole or not at all."""
        settled, edits = Settled(), list(changes)
        # Each file as the model last saw it. Where the disk differs, the user has saved since.
        believed = {edit.path: self.door.last_seen(edit.source, edit.old) for edit in edits}
        self._answers.clear()
        self._verdicts.clear()
        self._typed.clear()
        while edits := self._current(edits, settled):
            proposal = await self._proposal(
                edits, believed, note, settled.paths("failed"), check or self.checks.command
            )
            if settled.paths("failed") and self.gate.passes(proposal):
                return self._fail(edits, settled, "Not written, since another file of the change conflicts.")
            if (decision := await self._decide(proposal)) is None:
                continue
            answers = dict(zip((edit.path for edit in edits), proposal.decisions(decision), strict=True))
            self._typed.update(path for path, answer in answers.items() if answer.text is not None)
            settled.reason = "\n".join(dict.fromkeys(each.note for each in (decision, *answers.values()) if each.note))
            try:
                accepted = proposal.decided(decision)
            except Refusal as refusal:
                return self._fail(edits, settled, str(refusal))
            left_out = [edit for edit in edits if edit.path not in accepted.paths]
            settled.results |= {edit.path: self._left_out(edit, answers[edit.path], decision) for edit in left_out}
            try:
                if accepted:
                    first, *others = dict.fromkeys(call.id for path in accepted.paths for call in calls[path])
                    self.journal.apply(accepted, first, others)
            except Overtaken:
                built_on = {edit.path: edit.old for edit in edits}
                edits = [replace(edit, old=built_on[edit.path], doubts=()) for edit in accepted]
                continue
            except TreadleError as error:
                self._fail(list(accepted), settled, str(error))
                if isinstance(error, Refusal):
                    return settled
                raise
            for edit in accepted:
                proposed = next(each for each in edits if each.path == edit.path)
                answer = replace(answers[edit.path], note=answers[edit.path].note or decision.note * (not left_out))
                settled.results[edit.path] = await self._landed(proposed, edit, answer, believed[edit.path], budget)
            settled.applied = accepted
            break
        self._assessed.clear()
        return settled

    def passed_trial(self, changes: ChangeSet) -> bool:
        return changes in self._verdicts and self._verdicts[changes].passed

    def _current(self, edits: list[FileEdit], settled: Settled) -> list[FileEdit]:
        """The edits on top of what the disk holds now. One that no longer applies gets its result and drops out."""
        kept = []
        for edit in edits:
            try:
                rebased = self._rebased(edit)
            except Refusal as refusal:
                self._fail([edit], settled, str(refusal))
                continue
            if rebased.changes_nothing:
                settled.results[edit.path] = reports.no_change(f"{edit.path} was changed on disk to that text.")
            else:
                kept.append(rebased)
        return kept

    def _rebased(self, edit: FileEdit) -> FileEdit:
        current, is_link = self.workspace.read_entry(edit.source)
        taken = bool(edit.moved_from) and self.workspace.read_entry(edit.path)[0] is not None
        # A deletion cannot be rebased, and would take with it what the user has saved since the model read the file.
        unseen = edit.deleted and not edit.link and self.door.last_seen(edit.source, edit.old) != edit.old
        if is_link == edit.link and not taken and not unseen:
            if current == edit.old:
                return edit
            if rebased := edit.rebased(current):
                self._warn(f"{edit.source} changed on disk. The proposal now builds on the new text.")
                return rebased
        name = edit.path if taken else edit.source
        self._warn(f"{name} changed on disk, and the proposal conflicts. It was not written.")
        self.door.forget(name)
        raise Refusal(
            f"Not written: {name} changed on disk since you read it, and your change conflicts with that. "
            "Read it again, and keep what the user did."
        )

    def _fail(self, edits: list[FileEdit], settled: Settled, cause: str) -> Settled:
        for edit in edits:
            settled.results[edit.path] = reports.failure(cause)
            if edit.path in self._typed:
                self._warn(set_aside(self.gate.config.folders.data, edit.path, edit.new))
        return settled

    async def _proposal(
        self, edits: list[FileEdit], believed: dict[str, bytes | None], note: str, conflicts: list[str], check: str
    ) -> ChangeProposal:
        queue, files = tuple(edit.path for edit in edits), []
        risks = {edit.path: await self.risks(edit) for edit in edits if not self.opens_unchecked(edit)}
        added = {name for each in risks.values() for name in each.added}
        for position, edit in enumerate(edits):
            late = None if edit.path in risks else partial(self.warnings, edit)
            warnings = () if late else risks[edit.path].warnings_without(added)
            if _overtaken(edit, believed[edit.path]):
                warnings = (_REBASED, *warnings)
            sensitive = any(self.gate.is_sensitive(self.workspace.entry(name)) for name in (edit.path, edit.source))
            if not edit.link and (saved := self.workspace.beneath(edit.source)) is not None:
                warnings = (_IGNORES if saved == edit.old or edit.deleted else _SAVES, *warnings)
                edit, sensitive = replace(edit, old=saved), True
            files.append(FileProposal(edit, warnings, sensitive, queue, position, late))
        if conflicts:
            note = f"{note} Left out, since it conflicts with the disk: {', '.join(conflicts)}.".strip()
        return ChangeProposal(tuple(files), note, check, partial(self._trial, check) if check else None)

    async def _trial(self, check: str, changes: ChangeSet) -> Verdict | None:
        if verdict := await self.checks.trial(changes, check):
            self._verdicts[changes] = verdict
        elif (cause := await self.checks.unavailable()) and cause not in self._told:
            self._told.add(cause)
            self._warn(f"{cause} The check runs after you approve instead.")
        return verdict

    async def _decide(self, proposal: ChangeProposal) -> Decision | None:
        """None if one of the files changes first."""
        asking = asyncio.ensure_future(self._ask(proposal))
        watching = asyncio.create_task(self._watch(proposal))
        try:
            await asyncio.wait((asking, watching), return_when=asyncio.FIRST_COMPLETED)
            return asking.result() if asking.done() else None
        finally:
            watching.cancel()
            asking.cancel()
            await asyncio.wait((asking,))

    async def _ask(self, proposal: ChangeProposal) -> Decision:
        if self.gate.reviewer and not self.gate.passes(proposal):
            return await self.questions.ask(proposal)
        if proposal.note:
            self._warn(proposal.note)
        for file in proposal.files:
            edit = file.edit
            if edit in self._answers:
                continue
            doubts = [f"A hunk was left out. {reason}" for reason in edit.doubted.values()]
            if self.gate.passes(file):
                for warning in (*file.warnings, *doubts):
                    self._warn(f"{edit.path}: {warning}")
            # An approver that knows only edits would take these for an emptied or an unchanged file.
            kind = [f"Deletes {edit.path}"] * edit.deleted + [f"Moves {edit.moved_from} here"] * bool(edit.moved_from)
            self._answers[edit] = await self.questions.ask(replace(file, warnings=(*kind, *file.warnings, *doubts)))
        return Decision(True, files=tuple(self._answers[file.edit] for file in proposal.files))

    async def _watch(self, proposal: ChangeProposal) -> None:
        # An answer that comes at once needs no watcher.
        await asyncio.sleep(0.05)
        edits = [file.edit for file in proposal.files]
        with suppress(Refusal):
            await until_changed(self.workspace.disk, {e.path: None for e in edits} | {e.source: e.old for e in edits})

    def _left_out(self, edit: FileEdit, answer: Decision, whole: Decision) -> Result:
        if answer.approved and answer.hunks is None and edit.doubted:
            return reports.held_back(edit)
        told = replace(answer, note=answer.note or whole.note)
        return reports.rejection(f"The user rejected this change, and {edit.source} is as it was.", told)

    async def _landed(
        self, proposed: FileEdit, applied: FileEdit, answer: Decision, believed: bytes | None, budget: int
    ) -> Result:
        """Tell the model what was written, with the user's own changes, and note how much of the file it now knows."""
        door, room = self.door, budget // 3
        theirs = replace(proposed, old=believed, new=proposed.old or b"") if _overtaken(proposed, believed) else None
        surprise = theirs is not None or applied.new != proposed.new
        known = door.has_seen(applied.source) or applied.old is None
        told_all = not surprise or all(len(edit.unified()) <= room for edit in (applied, theirs or applied))
        whole = told_all and not door.saw_only_part(applied.source)
        fresh = surprise or door.is_fresh(applied.source)
        door.forget(applied.source)
        if known and not applied.deleted and not applied.link:
            door.saw(applied.path, applied.new, whole, fresh)
        return reports.landing(proposed, applied, answer, theirs, (await self.risks(applied)).error, room)

    def _warn(self, text: str) -> None:
        self.emit(Notice(text, "warning"))


def _overtaken(edit: FileEdit, believed: bytes | None) -> bool:
    """Whether the file was saved after the model last saw it."""
    return edit.old is not None and believed != edit.old
