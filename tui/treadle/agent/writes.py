"""The writes of one reply, as one change set: which call asked for what, and what each is told."""

from collections.abc import Sequence

from treadle.agent import reports
from treadle.agent.review import Review, Settled
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.changes.staging import Staging
from treadle.messages import ToolCall
from treadle.tools.base import Result


class Writes:
    """Calls are known by their position in the reply, since servers repeat ids."""

    def __init__(self, staging: Staging) -> None:
        self.staging = staging
        self._names: dict[int, set[str]] = {}

    def add(self, position: int, changes: FileEdit | ChangeSet) -> None:
        edits = [changes] if isinstance(changes, FileEdit) else list(changes)
        self.staging.add(*edits)
        for edit in edits:
            for names in self._names.values():
                if edit.source in names:
                    names.add(edit.path)
        self._names[position] = {name for edit in edits for name in (edit.path, edit.source)}

    async def without_new_errors(self, review: Review, sent_back: set[str]) -> tuple[ChangeSet, dict[int, Result]]:
        """A new syntax error goes back to the model once. Gives the rest of the set, and the calls that went back."""
        causes = {}
        for edit in self.staging.changes:
            error = None if review.opens_unchecked(edit) else (await review.risks(edit)).error
            if error and edit.path not in sent_back:
                sent_back.add(edit.path)
                causes[edit.path] = f"this would give {edit.path} a syntax error, {error}"
            else:
                sent_back.discard(edit.path)
        refused: dict[int, Result] = {}
        # A call lands whole or not at all, so it takes its other files with it, and they take their other calls.
        while hit := [at for at, names in self._names.items() if at not in refused and not names.isdisjoint(causes)]:
            cause = next(causes[name] for name in self._names[hit[0]] if name in causes)
            causes = dict.fromkeys(self._names[hit[0]], cause) | causes
            refused[hit[0]] = reports.failure(f"Not written: {cause}. Fix it and send it again.")
        return ChangeSet(tuple(edit for edit in self.staging.changes if edit.path not in causes)), refused

    def calls(self, reply: Sequence[ToolCall]) -> dict[str, list[ToolCall]]:
        """The calls that touched each file."""
        touched: dict[str, list[ToolCall]] = {}
        for position, names in self._names.items():
            for name in names:
                touched.setdefault(name, []).append(reply[position])
        return touched

    def results(self, settled: Settled) -> dict[int, Result]:
        """A file's report goes to the last call that touched it."""
        last = {name: position for position, names in self._names.items() for name in names}
        results = {}
        for position, names in self._names.items():
            own = [
                result
                if last[path] == position
                else Result(f"See your later call on {path}.", "joined with a later call", result.status)
                for path, result in settled.results.items()
                if path in names
            ]
            unchanged = reports.no_change(f"{', '.join(sorted(names))} already has that text, so nothing changed.")
            results[position] = reports.joined(own) if own else unchanged
        return results
