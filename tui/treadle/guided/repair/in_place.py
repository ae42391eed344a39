"""Repairing where there are no trials: each candidate takes the place of the one before, through the review."""

from dataclasses import dataclass, field, replace

from treadle.agent.review import Reviewed
from treadle.agent.turn import Turn
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.errors import Refusal
from treadle.events import Finished, Verdict
from treadle.guided.repair.command import offer
from treadle.guided.repair.search import REQUESTS, Outcome, Search


async def repair_in_place(turn: Turn, failure: Verdict) -> Finished:
    said = [turn.prompt]
    files = _Files(turn, failure, said)
    start = Outcome(ChangeSet(), failure)
    search = Search(turn, start, files.test, REQUESTS, said, harmless=False)
    best = await search.run()
    if files.rejected or (best and best.verdict.passed):
        return Finished("done")
    if best is None:
        if files.written:
            return Finished("bad_replies", f"The change is untested, since `{failure.command}` was not run.")
        raise search.nothing_found()
    if best.standing > start.standing:
        note = f"No candidate passed `{failure.command}`. This is the best, and is untested."
        await files.change_to(best.changes, note)
    else:
        note = f"No candidate did better at `{failure.command}`. This puts the code back as it was."
        await files.change_to(ChangeSet(), note)
    return search.failed_ending(changed=any(not edit.changes_nothing for edit in files.written.values()))


def require_written(reviewed: Reviewed) -> None:
    """Refuses with the cause if nothing landed because a file could not be written."""
    failed = reviewed.paths("failed")
    if failed and not reviewed.applied:
        raise Refusal(reviewed.results[failed[0]].text)


@dataclass
class _Files:
    """The user's files, as candidates come and go."""

    turn: Turn
    failure: Verdict
    said: list[str]
    """The user's words, which the search reads. A reason for rejecting a candidate is added."""
    written: dict[str, FileEdit] = field(default_factory=dict)
    """For each file, the edit from how it was at the start to how it is now."""
    rejected: bool = False
    """The user rejected a candidate and gave no reason, which ends the search."""

    async def test(self, candidate: ChangeSet) -> Verdict | None:
        """Propose the candidate, and run the command once it is written. None ends the search."""
        command = self.failure.command
        reviewed = await self.change_to(candidate, f"A candidate. `{command}` runs once it is approved.")
        require_written(reviewed)
        if reviewed.reason:
            self.said.append(reviewed.reason)
        if not reviewed.applied:
            self.rejected = not reviewed.reason
            if self.rejected:
                return None
            return replace(self.failure, output="It was rejected.")
        if reviewed.check and self.turn.project.checks.command == command:
            return replace(self.failure, passed=reviewed.check.passed, output=reviewed.check.output)
        offered = await offer(self.turn, command)
        return offered.verdict

    async def change_to(self, candidate: ChangeSet, note: str) -> Reviewed:
        """Propose the step from what is written now to the original files with `candidate`."""
        wanted = {path: replace(edit, new=edit.old or b"") for path, edit in self.written.items()}
        wanted |= {edit.path: edit for edit in candidate}
        steps = []
        for path, edit in wanted.items():
            if path in self.written:
                edit = replace(edit, old=self.written[path].new)
            steps.append(edit)
        reviewed = await self.turn.propose(ChangeSet(tuple(steps)), note)
        for path in reviewed.applied.paths:
            self.written[path] = wanted[path]
        return reviewed
