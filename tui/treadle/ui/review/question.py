"""A proposal that waits, and what the user has made of it so far."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from treadle.changes.edit import FileEdit
from treadle.events import ActionProposal, ChangeProposal, CommandProposal, Decision, FileProposal
from treadle.ui.review.ticks import Diff

_SENSITIVE = "This file can run code or grant permissions"
_UNCHECKED = "Its syntax is still being checked"


@dataclass
class Question:
    proposal: ChangeProposal | CommandProposal | ActionProposal
    amended: bool = False
    """The user has edited the command."""
    diffs: list[Diff] = field(default_factory=list)
    """One for each file of a change set, as the user has ticked and edited it."""
    answer: asyncio.Future[Decision] = field(default_factory=asyncio.Future)

    @property
    def files(self) -> tuple[FileProposal, ...]:
        return self.proposal.files if isinstance(self.proposal, ChangeProposal) else ()

    @property
    def own_edits(self) -> list[FileEdit]:
        """Text that the user typed, and that must not be lost."""
        return [diff.edit for diff in self.diffs if diff.amended]

    def edits_left_out(self, decision: Decision) -> list[FileEdit]:
        """The user's own edits that this decision does not apply."""
        return [diff.edit for diff in self.diffs if diff.amended and not (decision.approved and diff.ticked)]

    def allows(self, action: str) -> bool:
        """Whether this action of the pane makes sense for this kind of proposal."""
        if isinstance(self.proposal, ChangeProposal):
            return action not in ("sandbox", "dry_run")
        if isinstance(self.proposal, ActionProposal):
            if action == "always":
                return bool(self.proposal.tool)
            return action in ("approve", "reject", "reason")
        if action == "dry_run":
            return self.proposal.can_dry_run
        if action == "always":
            return bool(self.proposal.prefix)
        if action == "sandbox":
            # A command that asks for a reason of its own, such as leaving the sandbox, is not one to put there.
            return not self.proposal.reason
        return action != "tick"

    async def prepare(self, earlier: "Question | None") -> list[FileEdit]:
        """Make the diffs, with the user's ticks and edits from `earlier`, which is this question before a rebase.

        Return the edits that no longer fit.
        """
        self.diffs = await asyncio.to_thread(lambda: [_diff(file, file.edit, file.warnings) for file in self.files])
        if not earlier:
            return []
        left = [own for own in earlier.own_edits if not await self.adopt(own)]
        known = {diff.edit.path: diff for diff in earlier.diffs}
        for diff in self.diffs:
            if before := known.get(diff.edit.path):
                await asyncio.to_thread(diff.keep_ticks, before)
        return left

    async def adopt(self, own: FileEdit) -> bool:
        """Put the user's edit in its file's place, and say if it fits. The file may have changed while they typed."""
        from treadle.changes.risks import assess

        for index, file in enumerate(self.files):
            same_file = (file.edit.source, file.edit.path) == (own.source, own.path)
            if not (same_file and self.diffs[index].editable):
                continue
            fitted = own if own.old == file.edit.old else own.rebased(file.edit.old)
            if not fitted:
                return False
            warnings = (await assess(fitted)).warnings
            self.diffs[index] = await asyncio.to_thread(_diff, file, replace(fitted, doubts=()), warnings, amended=True)
            return True
        return False

    async def warn_late(self, redraw: Callable[[], None]) -> None:
        """A large file is shown before it has been parsed, and gets its warnings here."""
        for file, diff in zip(self.files, list(self.diffs), strict=True):
            if file.late_warnings and not diff.amended:
                late = await file.late_warnings()
                kept = [warning for warning in diff.warnings if warning != _UNCHECKED]
                diff.warnings = (*kept, *late)
                redraw()

    def approval(self) -> Decision:
        """The decision that approving gives now. With nothing ticked, it is a rejection."""
        if isinstance(self.proposal, ChangeProposal):
            files = tuple(diff.decision() for diff in self.diffs)
            if not any(file.approved for file in files):
                return Decision(False)
            return Decision(True, files=files)
        if isinstance(self.proposal, CommandProposal) and self.amended:
            return Decision(True, text=self.proposal.command)
        return Decision(True)


def _diff(file: FileProposal, edit: FileEdit, warnings: tuple[str, ...], amended: bool = False) -> Diff:
    if file.sensitive:
        warnings = (_SENSITIVE, *warnings)
    if file.late_warnings and not amended:
        warnings = (*warnings, _UNCHECKED)
    return Diff(edit, tickable=True, warnings=warnings, amended=amended)
