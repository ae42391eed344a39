"""The writes of one reply, as one change set: which call asked for what, and what each is told.

Each write is staged on top of those before it, so a file may be touched by several calls, and a call may touch several
files. The review answers file by file. `Writes` keeps track of who touched what, and turns those answers back into one
result for each call.
"""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace

from treadle.agent.review import Reviewed
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.changes.staging import Staging
from treadle.messages import Status, ToolCall
from treadle.tools import reports
from treadle.tools.result import Result

_JOINED: dict[Status, str] = {
    "ok": "Reviewed together with your later call on {path}, whose result says what is in.",
    "failed": "Not written. Your later call on {path} has the cause.",
    "refused": "Not written. Your later call on {path} has the user's answer.",
}


class Writes:
    """Calls are known by their position in `calls`, since servers repeat ids."""

    def __init__(self, calls: Sequence[ToolCall], staging: Staging) -> None:
        self.staging = staging
        self.old_names: dict[int, str] = {}
        """For each call that renames a definition, the name that it replaces."""
        self._calls = calls
        self._paths: dict[int, set[str]] = {}
        """For each staged call, every name that its files have had."""
        self._ended: dict[int, Result] = {}
        """The calls that do not reach the review."""
        self._withdrawn: set[str] = set()

    @property
    def changes(self) -> ChangeSet:
        return ChangeSet(tuple(edit for edit in self.staging.changes if edit.path not in self._withdrawn))

    def add(self, position: int, changes: FileEdit | ChangeSet) -> None:
        edits = [changes] if isinstance(changes, FileEdit) else list(changes)
        self.staging.add(*edits)
        if isinstance(changes, ChangeSet) and changes.old_name:
            self.old_names[position] = changes.old_name
        own_paths = set()
        for edit in edits:
            own_paths |= {edit.path, edit.source}
            for earlier_paths in self._paths.values():
                if edit.source in earlier_paths:
                    earlier_paths.add(edit.path)
        self._paths[position] = own_paths

    def end_early(self, position: int, result: Result) -> None:
        self._ended[position] = result

    def withdraw(self, path: str, result: Result) -> None:
        """Take a file out of the set, and end the calls that touched it with `result`.

        A call lands whole or not at all, so it takes its other files with it, and they take their other calls.
        """
        pending = [path]
        while pending:
            path = pending.pop()
            self._withdrawn.add(path)
            for position, paths in self._paths.items():
                if path in paths and position not in self._ended:
                    self._ended[position] = result
                    pending += paths - self._withdrawn

    def failed_calls(self) -> list[ToolCall]:
        return [self._calls[position] for position in self._failed()]

    def calls_by_path(self) -> dict[str, list[ToolCall]]:
        calls: dict[str, list[ToolCall]] = {}
        for position, paths in self._paths.items():
            for path in paths:
                calls.setdefault(path, []).append(self._calls[position])
        return calls

    def results(self, reviewed: Reviewed) -> dict[int, Result]:
        """The result of each write, by its position."""
        last_to_touch: dict[str, int] = {}
        for position, paths in self._paths.items():
            last_to_touch |= dict.fromkeys(paths, position)
        results = {position: self._result(position, reviewed, last_to_touch) for position in self._paths}
        results |= self._ended
        for position in self._failed():
            if others := self._others_that_landed(position, reviewed):
                advice = f"Your other changes to {others} are in. Send this one again only if it is still needed."
                results[position] = replace(results[position], advice=advice)
        positions = sorted(results)
        checked = reviewed.with_check([results[position] for position in positions])
        return dict(zip(positions, checked, strict=True))

    def _failed(self) -> list[int]:
        return [position for position, result in sorted(self._ended.items()) if result.status == "failed"]

    def _others_that_landed(self, position: int, reviewed: Reviewed) -> str:
        """The file of a failed call, if other calls changed it all the same."""
        path = posixpath.normpath(str(self._calls[position].arguments.get("path")))
        return path if path in reviewed.applied.paths else ""

    def _result(self, position: int, reviewed: Reviewed, last_to_touch: Mapping[str, int]) -> Result:
        """A file's report goes to the last call that touched it."""
        paths = self._paths[position]
        own = []
        for path, result in reviewed.results.items():
            if path not in paths:
                continue
            if last_to_touch[path] == position:
                own.append(result)
            else:
                text = _JOINED[result.status].format(path=path)
                own.append(Result(text, "joined with a later call", result.status, joined=True))
        if not own:
            return reports.no_change(f"{', '.join(sorted(paths))} already has that text, so nothing changed.")
        return reports.joined(own)
