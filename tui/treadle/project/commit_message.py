"""Asking a model for a commit message, and reading its answer."""

import re

from treadle.changes.edit import FileEdit
from treadle.code.places import is_test
from treadle.counting import and_more, counted
from treadle.messages import wellformed
from treadle.project.commit_plan import CommitPlan
from treadle.tools.read import fitting

_EXAMPLES = 8
_LONGEST_EXAMPLE = 100
# A test says less about a change than the source does.
_TEST_SHARES = 1
_SOURCE_SHARES = 2
_ROOM_FOR_MARK = 30
_BODY_LINE = re.compile(r"\n(?![\w-]+: )\S")
"""A line after the subject that is not a trailer, such as `Signed-off-by: …`."""
_FENCED = re.compile(r"^```\w*[ \t]*\n(.*?)(?:^```|\Z)", re.MULTILINE | re.DOTALL)
_BOLD_LABEL = re.compile(r"\A\*\*[^*\n]+:\*\*")
_REMARK_IN_BRACKETS = re.compile(r"\n\n\([^()]*\)\Z")
_QUOTED = re.compile(r"""(["'`]|\*\*)([^"`*]+)\1""")


def question(plan: CommitPlan, budget: int) -> str:
    """Makes sense alone, and at the end of a conversation. The diff is clipped to about `budget` characters."""
    messages = plan.git.messages(_EXAMPLES)
    paragraphs = []
    if messages:
        subjects = [message.partition("\n")[0][:_LONGEST_EXAMPLE] for message in messages]
        paragraphs.append("\n".join(["Follow the style of this repository's recent subject lines:", *subjects]))
    paragraphs.append(f"The change:\n{_clipped_diff(plan, budget)}")
    form = "a short subject line"
    with_body = [message for message in messages if _BODY_LINE.search(message)]
    if 2 * len(with_body) > len(messages):
        form += ", a blank line, and a sentence or two on why"
    paragraphs.append(
        f"Write the commit message for this change: {form}. Put it in one code block, and write nothing else."
    )
    return wellformed("\n\n".join(paragraphs))


def message_in(answer: str) -> str:
    """The first code block. An answer without one is taken whole, less the markup around it."""
    text = _REMARK_IN_BRACKETS.sub("", _BOLD_LABEL.sub("", answer.strip()))
    fenced = _FENCED.search(text)
    if fenced:
        text = fenced[1]
    subject, _, body = text.strip().partition("\n")
    if subject.rstrip().endswith(":"):
        # Such a line only announces what follows.
        subject, _, body = body.strip().partition("\n")
    subject = subject.strip()
    quoted = _QUOTED.fullmatch(subject)
    if quoted:
        subject = quoted[2]
    return f"{subject}\n\n{body.strip()}".strip()


def _clipped_diff(plan: CommitPlan, budget: int) -> str:
    """Files are named first, as many as fit. Their diffs share the rest of `budget`."""
    titles = fitting([_title(edit) for edit in plan.changes], budget)
    edits = plan.changes.edits[: len(titles)]
    diffs = {edit.path: edit.unified(1) for edit in edits if not edit.deleted and edit.path not in plan.private}
    shown = _sharing(diffs, budget - len("\n".join(titles)))
    rows = []
    for title, edit in zip(titles, edits, strict=True):
        rows += [title, shown.get(edit.path, "")]
    if len(edits) < len(plan.changes):
        rows.append(and_more(len(plan.changes) - len(edits)))
    return "\n".join(row for row in rows if row)


def _sharing(diffs: dict[str, str], room: int) -> dict[str, str]:
    """Each diff, cut to its part of `room`. The short ones go first, so that what they leave goes to the long ones."""
    shares = {path: _TEST_SHARES if is_test(path) else _SOURCE_SHARES for path in diffs}
    shares_left = sum(shares.values())
    shown = {}
    for path in sorted(diffs, key=lambda path: len(diffs[path]) / shares[path]):
        shown[path] = _cut(diffs[path], room * shares[path] // shares_left)
        room -= len(shown[path])
        shares_left -= shares[path]
    return shown


def _cut(diff: str, room: int) -> str:
    """The first whole lines that fit, and a count of the others. Empty if there is no room even for that."""
    if len(diff) <= room:
        return diff
    if room < _ROOM_FOR_MARK:
        return ""
    lines = diff.split("\n")
    kept = fitting(lines, room - _ROOM_FOR_MARK)
    return "\n".join([*kept, f"… ({counted(len(lines) - len(kept), 'more line')} cut)"])


def _title(edit: FileEdit) -> str:
    verbs = {"A": "Added", "M": "In", "D": "Deleted", "R": f"Moved {edit.source} to"}
    return f"{verbs[edit.letter]} {edit.path}"
