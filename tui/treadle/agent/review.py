"""Taking a change set from the model, past the user, to the disk.

The user may save one of its files at any moment: before the review opens, while it is open, or just as they approve.
Their text must never be lost. So `Review.run` goes round until an answer holds for what is on disk:

1. Rebase each edit on the file as it is now. One that conflicts drops out.
2. Ask, while watching the files. If one changes, start again.
3. Hand what was accepted to the journal, which writes all of it or none. If it finds a file changed, start again.

Then the project's check runs, unless a trial of exactly that change has already passed.
"""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from treadle.agent.commands import keep_output, run_recorded
from treadle.agent.gate import Gate
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.changes.risks import Risks, assess
from treadle.changes.unapplied import set_aside
from treadle.errors import Refusal, TreadleError
from treadle.event_stream import EventStream
from treadle.events import CallOutput, ChangeProposal, Decision, FileProposal, Notice, Verdict
from treadle.journal.journal import Journal
from treadle.journal.transaction import Overtaken
from treadle.messages import Status, ToolCall
from treadle.project.project import Project
from treadle.quoting import clipped
from treadle.tools import reports
from treadle.tools.result import CheckOutcome, Result
from treadle.workspace.watch import until_changed

_REBASED = "Rebased: the file changed on disk, and that change is kept"
_SAVES = "The editor has unsaved text in this file. The change builds on that text, and saves it too"
_IGNORES = "The editor has unsaved text in this file, which the change does not include. Save the file first"
_CHECKED_FIRST_BYTES = 300_000


@dataclass
class Reviewed:
    """What became of a change set."""

    results: dict[str, Result] = field(default_factory=dict)
    """For each file, by its path."""
    applied: ChangeSet = field(default_factory=ChangeSet)
    reason: str = ""
    """What the user said in answer."""
    mend: bool = False
    """The user sent the change back, so that it is made to pass its check."""
    check: CheckOutcome | None = None
    """How the project's check went with what landed, if it has one."""
    failed_trial: CheckOutcome | None = None
    """If nothing landed: the last trial, where it failed."""
    last_tried: ChangeSet = field(default_factory=ChangeSet)
    """The version of the change that the last trial had."""
    verdict: Verdict | None = None
    """The trial of exactly what landed, if it passed."""

    def paths(self, status: Status) -> list[str]:
        """The files that landed ("ok"), that the user left out ("refused"), or that could not land ("failed")."""
        return [path for path, result in self.results.items() if result.status == status]

    def with_check(self, results: Sequence[Result]) -> list[Result]:
        """The results of the set's calls, with the check's outcome on the last one that it is about."""
        results = list(results)
        status = "ok" if self.applied else "refused"
        carriers = [at for at, result in enumerate(results) if result.status == status and not result.needless]
        check = self.check or self.failed_trial
        if check is None or not carriers:
            return results
        results[carriers[-1]] = replace(results[carriers[-1]], check=check)
        return results


class Review:
    """The review of one change set. `budget` is the characters that a result may take."""

    def __init__(self, project: Project, journal: Journal, gate: Gate, stream: EventStream, budget: int) -> None:
        self._project = project
        self._journal = journal
        self._gate = gate
        self._stream = stream
        self._budget = budget
        self._reviewed = Reviewed()
        self._believed: dict[str, bytes | None] = {}
        """Each file as the model last saw it. Where the disk differs, the user has saved since."""
        self._risks: dict[FileEdit, Risks] = {}
        self._verdicts: dict[ChangeSet, Verdict] = {}
        self._answered: dict[FileEdit, Decision] = {}
        self._edited_by_user: set[str] = set()

    async def run(
        self,
        changes: ChangeSet,
        calls: Mapping[str, Sequence[ToolCall]],
        note: str = "",
        check: str = "",
        always_asks: bool = False,
    ) -> Reviewed:
        """`calls` has the calls behind each file. A `check` is tried in place of the project's own."""
        project_check = self._project.checks.command
        check = check or project_check
        self._believed = {edit.path: self._project.door.last_seen(edit.source, edit.old) for edit in changes}
        try:
            self._refuse_masks(changes)
        except Refusal as refusal:
            self._fail(list(changes), f"Not written. {refusal}")
            return self._reviewed
        edits = self._rebase(list(changes))
        while edits:
            proposal = replace(await self._make_proposal(edits, note, check), always_asks=always_asks)
            edits = self._rebase(await self._ask_and_apply(edits, proposal, calls))
        applied = self._reviewed.applied
        if applied and check and check == project_check:
            self._reviewed.check = await self._check_applied(calls[applied.paths[-1]][-1])
        elif not applied and self._verdicts:
            self._reviewed.failed_trial = self._last_failed_trial()
        return self._reviewed

    def _refuse_masks(self, changes: ChangeSet) -> None:
        """Whichever tool or strategy made the change, no mask is written in the place of a secret."""
        for edit in changes:
            if edit.old != edit.new and not edit.binary:
                self._project.door.masks.refuse_masks(edit.new_text, but_not_in=edit.old_text)

    async def syntax_error(self, edit: FileEdit) -> str | None:
        """An error that `edit` brings in, if that can be known before the review opens."""
        if self._opens_unchecked(edit):
            return None
        risks = await self._assess(edit)
        return risks.error

    async def removed_definitions(self, edit: FileEdit) -> Sequence[str]:
        risks = await self._assess(edit)
        return risks.removed

    # 1. Rebasing

    def _rebase(self, edits: Sequence[FileEdit]) -> list[FileEdit]:
        """The edits on top of what the disk holds now. One that no longer applies gets its result and drops out."""
        kept = []
        for edit in edits:
            try:
                rebased = self._rebase_file(edit)
            except Refusal as refusal:
                self._fail([edit], str(refusal))
                continue
            if rebased.changes_nothing:
                self._reviewed.results[edit.path] = reports.no_change(f"{edit.path} was changed on disk to that text.")
            else:
                kept.append(rebased)
        return kept

    def _rebase_file(self, edit: FileEdit) -> FileEdit:
        workspace = self._project.buffers
        current, is_link = workspace.read_entry(edit.source)
        if edit.moved_from and workspace.read_entry(edit.path)[0] is not None:
            raise self._conflict(edit.path)
        # A deletion cannot be rebased, and would take with it what the user has saved since the model read the file.
        is_deletion = edit.deleted and not edit.link
        deletes_unseen_text = is_deletion and self._project.door.last_seen(edit.source, edit.old) != edit.old
        if is_link != edit.link or deletes_unseen_text:
            raise self._conflict(edit.source)
        if current == edit.old:
            return edit
        rebased = edit.rebased(current)
        if rebased is None:
            raise self._conflict(edit.source)
        self._warn(f"{edit.source} changed on disk. The proposal now builds on the new text.")
        return rebased

    def _conflict(self, path: str) -> Refusal:
        self._warn(f"{path} changed on disk, and the proposal conflicts. It was not written.")
        self._project.door.forget(path)
        return Refusal(
            f"Not written: {path} changed on disk since you read it, and your change conflicts with that. "
            "Read it again, and keep what the user did."
        )

    # 2. Asking

    async def _make_proposal(self, edits: Sequence[FileEdit], note: str, check: str) -> ChangeProposal:
        checked = [edit for edit in edits if not self._opens_unchecked(edit)]
        added_names: set[str] = set()
        for edit in checked:
            risks = await self._assess(edit)
            added_names.update(risks.added)
        queue = tuple(edit.path for edit in edits)
        files = []
        for position, edit in enumerate(edits):
            file = FileProposal(edit, queue=queue, position=position)
            if self._opens_unchecked(edit):
                file = replace(file, late_warnings=partial(self._late_warnings, edit))
            else:
                risks = await self._assess(edit)
                file = replace(file, warnings=risks.warnings_without(added_names))
            files.append(self._with_disk_warnings(file))
        if conflicts := self._reviewed.paths("failed"):
            note = f"{note} Left out, since it conflicts with the disk: {', '.join(conflicts)}.".strip()
        trial = None
        if check and self._project.checks.can_view(ChangeSet(tuple(edits))):
            trial = partial(self._try, check)
        return ChangeProposal(tuple(files), note, check, trial, self._project.checks.open_for_trials)

    def _with_disk_warnings(self, file: FileProposal) -> FileProposal:
        """Add what depends on the file's place and state, not on the change."""
        workspace = self._project.buffers
        edit = file.edit
        warnings = file.warnings
        if self._was_saved_meanwhile(edit):
            warnings = (_REBASED, *warnings)
        sensitive = any(self._gate.is_sensitive(workspace.entry(path)) for path in (edit.path, edit.source))
        saved_text = None if edit.link else workspace.beneath(edit.source)
        if saved_text is None:
            return replace(file, warnings=warnings, sensitive=sensitive)
        # An editor holds unsaved text for this file, so the review shows the change against what is on disk.
        ignores_unsaved = saved_text == edit.old or edit.deleted
        warning = _IGNORES if ignores_unsaved else _SAVES
        return replace(file, edit=replace(edit, old=saved_text), warnings=(warning, *warnings), sensitive=True)

    def _opens_unchecked(self, edit: FileEdit) -> bool:
        """The user starts reading a very long file's diff while its syntax is still being checked."""
        size = len(edit.new) + len(edit.old or b"")
        return size > _CHECKED_FIRST_BYTES and self._gate.asks_reviewer(FileProposal(edit))

    async def _assess(self, edit: FileEdit) -> Risks:
        has_no_new_code = edit.deleted or edit.binary or edit.link or edit.old == edit.new
        if has_no_new_code:
            return Risks(None, ())
        if edit not in self._risks:
            self._risks[edit] = await assess(edit)
        return self._risks[edit]

    async def _late_warnings(self, edit: FileEdit) -> tuple[str, ...]:
        risks = await self._assess(edit)
        return risks.warnings

    async def _try(self, check: str, changes: ChangeSet) -> Verdict | None:
        checks = self._project.checks
        verdict = await checks.trial(changes, check)
        if verdict and not verdict.needs:
            self._verdicts[changes] = verdict
        elif cause := await checks.take_unavailable():
            self._warn(f"{cause} The check runs after you approve instead.")
        return verdict

    async def _ask_while_unchanged(self, proposal: ChangeProposal) -> Decision | None:
        """The answer, or None if one of the files changes first."""
        asking = asyncio.create_task(self._gate.ask_about_changes(proposal, self._stream, self._answered))
        watching = asyncio.create_task(self._until_changed(proposal))
        try:
            await asyncio.wait((asking, watching), return_when=asyncio.FIRST_COMPLETED)
            if asking.done():
                return asking.result()
            return None
        finally:
            watching.cancel()
            asking.cancel()
            await asyncio.wait((asking,))

    async def _until_changed(self, proposal: ChangeProposal) -> None:
        # An answer that comes at once needs no watcher.
        await asyncio.sleep(0.05)
        expected: dict[str, bytes | None] = {file.edit.path: None for file in proposal.files}
        expected |= {file.edit.source: file.edit.old for file in proposal.files}
        with suppress(Refusal):
            await until_changed(self._project.buffers.disk, expected)

    # 3. Applying

    async def _ask_and_apply(
        self, edits: Sequence[FileEdit], proposal: ChangeProposal, calls: Mapping[str, Sequence[ToolCall]]
    ) -> Sequence[FileEdit]:
        """Gives the edits that must go round again, since a file changed. Usually there are none."""
        if self._reviewed.paths("failed") and self._gate.passes(proposal):
            self._fail(edits, "Not written, since another file of the change conflicts.")
            return ()
        decision = await self._ask_while_unchanged(proposal)
        if decision is None:
            return edits
        answers = self._note_answers(edits, proposal, decision)
        try:
            accepted = proposal.decided(decision)
        except Refusal as refusal:
            self._fail(edits, str(refusal))
            return ()
        left_out = [edit for edit in edits if edit.path not in accepted.paths]
        for edit in left_out:
            self._reviewed.results[edit.path] = _left_out(edit, answers[edit.path], decision)
        proposed = {edit.path: edit for edit in edits}
        try:
            self._write(accepted, calls)
        except Overtaken:
            return [replace(edit, old=proposed[edit.path].old, doubts=()) for edit in accepted]
        for edit in self._reviewed.applied:
            answer = answers[edit.path]
            # Words about the whole set go with the files that were left out, if any were.
            if not answer.note and not left_out:
                answer = replace(answer, note=decision.note)
            self._reviewed.results[edit.path] = await self._report_landing(proposed[edit.path], edit, answer)
        return ()

    def _note_answers(
        self, edits: Sequence[FileEdit], proposal: ChangeProposal, decision: Decision
    ) -> dict[str, Decision]:
        """Keep what the user wrote in `decision`, and give the answer for each file."""
        answers = {}
        notes = [decision.note]
        for edit, answer in zip(edits, proposal.decisions(decision), strict=True):
            answers[edit.path] = answer
            notes.append(answer.note)
            if answer.text is not None:
                self._edited_by_user.add(edit.path)
        self._reviewed.mend = decision.mend
        self._reviewed.reason = "\n".join(dict.fromkeys(note for note in notes if note))
        return answers

    def _write(self, accepted: ChangeSet, calls: Mapping[str, Sequence[ToolCall]]) -> None:
        if not accepted:
            return
        first, *others = dict.fromkeys(call.id for path in accepted.paths for call in calls[path])
        try:
            self._journal.apply(accepted, first, others)
        except Overtaken:
            raise
        except Refusal as refusal:
            self._fail(list(accepted), str(refusal))
        except TreadleError as error:
            self._fail(list(accepted), str(error))
            raise
        else:
            self._reviewed.applied = accepted

    async def _report_landing(self, proposed: FileEdit, applied: FileEdit, answer: Decision) -> Result:
        """Tell the model what was written, with the user's own changes, and note how much of the file it now knows."""
        door = self._project.door
        room = self._budget // 3
        users_change = None
        if self._was_saved_meanwhile(proposed):
            users_change = replace(proposed, old=self._believed[proposed.path], new=proposed.old or b"")
        is_surprise = users_change is not None or applied.new != proposed.new
        diffs_fit = not is_surprise or all(len(edit.unified()) <= room for edit in (applied, users_change) if edit)
        was_known = door.has_seen(applied.source) or applied.old is None
        knows_whole = diffs_fit and not door.saw_only_part(applied.source)
        is_fresh = is_surprise or door.is_fresh(applied.source)
        door.forget(applied.source)
        if was_known and not applied.deleted and not applied.link:
            door.saw(applied.path, applied.new, knows_whole, is_fresh)
        risks = await self._assess(applied)
        return reports.landing(proposed, applied, answer, users_change, risks.error, room)

    # The check

    async def _check_applied(self, last_call: ToolCall) -> CheckOutcome:
        checks = self._project.checks
        verdict = self._verdicts.get(self._reviewed.applied)
        if verdict and verdict.passed:
            self._reviewed.verdict = verdict
            return CheckOutcome(checks.command, passed=True)

        def show(text: str) -> None:
            self._stream.emit(CallOutput(last_call.id, text))

        show(f"$ {checks.command}\n")
        # The check runs code that the model wrote, so it is no more free than the model's commands are.
        run = partial(checks.run, self._budget, show, sandboxed=self._gate.level == "sandboxed")
        result = await run_recorded(run, last_call, checks.command, "model", self._project, self._journal, self._stream)
        result = await keep_output(result, self._project.door, self._journal.session)
        if result.status == "ok":
            return CheckOutcome(checks.command, passed=True)
        failed_before = verdict.failed_before if verdict else await self._fails_without_change()
        return CheckOutcome(checks.command, False, result.text, failed_before)

    async def _fails_without_change(self) -> bool | None:
        verdict = await self._project.checks.trial(self._reviewed.applied.reversed())
        return None if verdict is None else not verdict.passed

    def _last_failed_trial(self) -> CheckOutcome | None:
        self._reviewed.last_tried, verdict = list(self._verdicts.items())[-1]
        if verdict.passed:
            return None
        output = clipped(verdict.output, self._budget // 2)
        return CheckOutcome(verdict.command, False, output, verdict.failed_before, written=False)

    def _was_saved_meanwhile(self, edit: FileEdit) -> bool:
        return edit.old is not None and self._believed[edit.path] != edit.old

    def _fail(self, edits: Sequence[FileEdit], cause: str) -> None:
        """These edits will not land. Text that the user typed into one is kept in a file."""
        for edit in edits:
            self._reviewed.results[edit.path] = reports.failure(cause)
            if edit.path in self._edited_by_user:
                self._warn(set_aside(self._project.config.folders.data, edit.path, edit.new))

    def _warn(self, text: str) -> None:
        self._stream.emit(Notice(text, "warning"))


def _left_out(edit: FileEdit, answer: Decision, whole: Decision) -> Result:
    nobody_ticked_a_doubt = answer.approved and answer.hunks is None and bool(edit.doubted)
    if nobody_ticked_a_doubt:
        return reports.held_back(edit)
    answer = replace(answer, note=answer.note or whole.note, mend=answer.mend or whole.mend)
    return reports.rejection(f"The user rejected this change, and {edit.source} is as it was.", answer)
