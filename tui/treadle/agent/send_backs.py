"""Changes that go back to the model before they are reviewed or land, because they look like a slip.

A file goes back only once for each cause. If the model sends the same kind of change again, it is taken to mean it.
"""

from treadle.agent.review import Review
from treadle.agent.writes import Writes
from treadle.changes.edit import FileEdit
from treadle.counting import listed
from treadle.tools import reports
from treadle.tools.write import WRITE_TO_FILE

_MOST_NAMED = 6


class SendBacks:
    def __init__(self) -> None:
        self._for_syntax: set[str] = set()
        """The files whose latest change went back for a syntax error."""
        self._for_loss: set[str] = set()

    async def syntax_errors(self, writes: Writes, review: Review) -> None:
        """If a new syntax error comes again, the review shows it."""
        for edit in writes.changes:
            error = await review.syntax_error(edit)
            if error and edit.path not in self._for_syntax:
                self._for_syntax.add(edit.path)
                cause = f"this would give {edit.path} a syntax error, {error}"
                writes.withdraw(edit.path, reports.failure(f"Not written: {cause}. Fix it and send it again."))
            elif not error:
                self._for_syntax.discard(edit.path)
        self._for_syntax.difference_update(writes.changes.paths)

    async def lossy_overwrites(self, writes: Writes, review: Review) -> None:
        """A small model often overwrites a file with just the part that it means to change or add."""
        calls = writes.calls_by_path()
        for edit in writes.changes:
            is_overwrite = any(call.name == WRITE_TO_FILE.spec.name for call in calls[edit.path])
            if not is_overwrite or edit.path in self._for_loss:
                continue
            if loss := await _loss(edit, review):
                self._for_loss.add(edit.path)
                writes.withdraw(edit.path, reports.lossy_overwrite(edit.path, loss))


async def _loss(edit: FileEdit, review: Review) -> str:
    """The definitions that the file would lose, or else most of its lines. Empty if neither."""
    if names := await review.removed_definitions(edit):
        return listed(names, _MOST_NAMED)
    before, after = len(edit.old_lines), len(edit.new_lines)
    if after < before / 2:
        return f"{before - after} of its {before} lines"
    return ""
