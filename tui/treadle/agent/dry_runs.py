"""Reviewing what a command wrote in a dry run, and telling the model exactly what came of it.

The command has run once, on an overlay. It never runs again: what the user approves is written as any edit is.
"""

from dataclasses import replace

from treadle.agent.review import Review, Reviewed
from treadle.changes.changeset import ChangeSet
from treadle.counting import listed
from treadle.messages import ToolCall
from treadle.shell.process import shortened
from treadle.tools.base import DryRun
from treadle.tools.door import Door
from treadle.tools.result import Result
from treadle.workspace.secrets import is_secret

_MOST_NAMED = 20


async def review_dry_run(dry_run: DryRun, call: ToolCall, review: Review, door: Door, budget: int) -> Result:
    result = dry_run.result
    changes = dry_run.written.changes
    lines = [result.body, "", "The user had this run in a sandbox, on a copy of the workspace, to review its changes."]
    note = "This was a dry run, so nothing is written yet."
    if result.status == "failed":
        note = f"{note} The command failed ({result.summary}), so its changes may be incomplete."
    if dry_run.written.left_out:
        left_out = f"Left out, since a review cannot apply it: {listed(dry_run.written.left_out, _MOST_NAMED)}."
        lines.append(left_out)
        note = f"{note} {left_out}"
    if not changes:
        lines.append("No file was changed.")
        return replace(result, body="\n".join(lines), summary=f"dry run, no change, {result.summary}")

    # The changes rest on the files as they are, whatever the model has read. Afterwards it knows none of them whole.
    for edit in changes:
        door.forget(edit.source)
    reviewed = await review.run(changes, dict.fromkeys(changes.paths, (call,)), note, always_asks=True)
    for edit in reviewed.applied:
        door.forget(edit.path)
    lines += _account(changes, reviewed, budget // 2)
    result = replace(result, body="\n".join(lines), note=reviewed.reason)
    return _with_outcome(result, changes, reviewed)


def _account(proposed: ChangeSet, reviewed: Reviewed, room: int) -> list[str]:
    """What was applied, as a diff, and what was not. The text of a likely secret stays out."""
    wanted = {edit.path: edit.new for edit in proposed}
    in_part = [edit.path for edit in reviewed.applied if edit.new != wanted[edit.path]]
    diffs = []
    for edit in reviewed.applied:
        if not is_secret(edit.path, edit.new) and not is_secret(edit.source, edit.old):
            diffs.append(f"{edit.letter} {edit.path}\n{edit.unified()}\n")
    lines = []
    if not reviewed.applied:
        lines.append("Nothing was applied, and every file is as it was.")
    elif refused := reviewed.paths("refused"):
        lines.append(f"The user left these as they were: {listed(refused, _MOST_NAMED)}.")
    if in_part:
        lines.append(f"The user took only part of the change to these, or edited it: {listed(in_part, _MOST_NAMED)}.")
    lines += dict.fromkeys(reviewed.results[path].body for path in reviewed.paths("failed"))
    if diffs:
        lines.append(f"Applied:\n{shortened(''.join(diffs), room).rstrip()}")
    return lines


def _with_outcome(result: Result, proposed: ChangeSet, reviewed: Reviewed) -> Result:
    applied = reviewed.applied
    if not applied and reviewed.paths("failed"):
        return replace(result, status="failed", summary="dry run, not written")
    if not applied:
        advice = " ".join(dict.fromkeys(each.advice for each in reviewed.results.values() if each.advice))
        result = replace(result, status="refused", summary="dry run, rejected", advice=advice)
        return reviewed.with_check([result])[0]
    summary = f"dry run, {len(applied)} of {len(proposed)} applied {applied.counts}"
    changed = tuple((edit.letter, edit.path) for edit in applied)
    [checked] = reviewed.with_check([replace(result, status="ok", summary=summary, changed=changed)])
    if result.status == "failed":
        return replace(checked, status="failed", summary=f"{checked.summary}, {result.summary}")
    return checked
