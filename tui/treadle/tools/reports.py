"""Telling the model what became of its proposal."""

from dataclasses import replace

from treadle.changes.edit import FileEdit
from treadle.events import Decision
from treadle.messages import Status
from treadle.tools.result import Result

_VERBS = {"A": "Created", "M": "Updated", "D": "Deleted"}
_MAY_STOP = "If the task is done, say so and make no call."


def rejection(text: str, decision: Decision) -> Result:
    if decision.mend:
        advice = "Mend it so that the check passes, and send the whole change again."
        return Result(text, "sent back", "refused", advice=advice, note=decision.note)
    advice = "" if decision.note else "Do not try it again; ask what they would like."
    return Result(text, "rejected", "refused", advice=advice, note=decision.note)


def no_change(text: str) -> Result:
    return Result(text, "no change", advice=_MAY_STOP, needless=True)


def in_doubt(edit: FileEdit) -> Result:
    reasons = " ".join(dict.fromkeys(edit.doubted.values()))
    body = f"Nothing was written, since a part of the change to {edit.path} is in doubt. {reasons}"
    return Result(body, "in doubt", "failed", advice="Look at those lines, and edit each file yourself.", in_doubt=True)


def lossy_overwrite(path: str, loss: str) -> Result:
    body = f"Not written: content replaces all of {path}, which would lose {loss}."
    advice = "Unless the user asked for that, send the whole file with all that should stay, or use replace_in_file."
    return Result(body, "failed", "failed", advice=advice)


def held_back(edit: FileEdit) -> Result:
    """Every hunk was in doubt, and nobody ticked one."""
    reasons = " ".join(dict.fromkeys(edit.doubted.values()))
    return Result(f"{edit.path} is as it was, since the change is in doubt. {reasons}", "held back", "refused")


def landing(
    proposed: FileEdit, applied: FileEdit, decision: Decision, theirs: FileEdit | None, error: str | None, room: int
) -> Result:
    """Exactly what the file now holds. `theirs` is what the user changed in it since the model read it."""
    summary = "moved" if applied.moved_from and not applied.hunks else "deleted" if applied.deleted else applied.counts
    verb = _VERBS.get(applied.letter) or f"Moved {applied.moved_from} to"
    parts = [f"{verb} {applied.path}" + (f" ({applied.counts})." if applied.hunks else ".")]
    if applied.new != proposed.new and decision.text is not None:
        summary += ", edited"
        own = replace(applied, old=proposed.new)
        parts.append(f"The user edited your change. Applied:\n{applied.unified()[:room]}")
        parts.append(f"What they made of your version, which is to stay:\n{own.unified(0)[:room]}")
    elif applied.new != proposed.new:
        summary += ", in part"
        rest = replace(applied, old=applied.new, new=proposed.new)
        parts.append(f"The user accepted only part of your change. Applied:\n{applied.unified()[:room]}")
        parts.append(f"Not applied, so do not send it again:\n{rest.unified(0)[:room]}")
    if theirs:
        parts.append(f"The file had changed on disk since you read it. That was kept:\n{theirs.unified()[:room]}")
    if error:
        parts.append(f"The file now has a syntax error, {error}.")
        summary += ", syntax error"
    return Result("\n".join(parts), summary, note=decision.note)


def failure(text: str) -> Result:
    return Result(text, "failed", "failed")


def joined(results: list[Result]) -> Result:
    """One result for a call that touched several files. It failed if any did, and is refused only if all were."""
    if len(results) == 1:
        return results[0]
    statuses = [result.status for result in results]
    summary = f"{len(results)} files"
    if set(statuses) != {"ok"}:
        summary = f"{statuses.count('ok')} of {summary}"
    status: Status = "refused"
    if "failed" in statuses:
        status = "failed"
    elif "ok" in statuses:
        status = "ok"
    notes = dict.fromkeys(result.note for result in results if result.note)
    return Result("", summary, status, note="\n".join(notes), parts=tuple(results))
