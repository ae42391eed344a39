"""Keeping track of which files the model has seen, across turns, restarts and compactions."""

from collections.abc import Sequence
from contextlib import suppress

from treadle.errors import Refusal
from treadle.messages import Message, wellformed
from treadle.sessions.entries import Seen
from treadle.sessions.log import Log
from treadle.tools.door import Door
from treadle.workspace.notebook import as_shown
from treadle.workspace.versions import digest


def recall(log: Log, door: Door) -> list[str]:
    """Rebuild the door's memory from the log, and give the files that have changed since. Those count as unread."""
    door.forget_all()
    changed = []
    for path, seen in _recorded(log).items():
        with suppress(Refusal):
            if (data := door.workspace.read(path)) is not None and digest(data) == seen.hash:
                door.saw(path, data, seen.whole)
                continue
        changed.append(path)
    return changed


def unrecorded(log: Log, door: Door) -> list[Seen]:
    """The entries that bring the log up to date with the door's memory."""
    recorded = _recorded(log)
    now = [Seen(path, digest(data), not door.saw_only_part(path)) for path, data in door.seen_files().items()]
    forgotten = [Seen(path, None) for path in recorded if not door.has_seen(path)]
    return forgotten + [seen for seen in now if recorded.get(seen.path) != seen]


def forget_dropped(context: Sequence[Message], door: Door) -> None:
    """A file whose text is no longer in the model's context counts as unread again."""
    written = (str(value) for message in context for call in message.calls for value in call.arguments.values())
    kept = wellformed("\n".join([*(message.text for message in context), *written]).replace("\r\n", "\n"))
    for name, data in door.seen_files().items():
        with suppress(Refusal):
            text = wellformed(as_shown(name, door.workspace.decode(name, data)).strip())
            if text in kept or door.masked(text) in kept:
                continue
        door.forget(name)


def _recorded(log: Log) -> dict[str, Seen]:
    latest = {seen.path: seen for _, seen in log.of(Seen)}
    return {path: seen for path, seen in latest.items() if seen.hash}
