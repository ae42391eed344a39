"""Asking a model for a commit message, and reading its answer."""

import re

from treadle.changes.edit import FileEdit
from treadle.counting import and_more
from treadle.messages import wellformed
from treadle.project.commit_plan import CommitPlan

_EXAMPLES = 8
_LONGEST_EXAMPLE = 100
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
    room = budget // len(plan.changes)
    parts: list[str] = []
    used = 0
    for edit in plan.changes:
        if used > budget:
            parts.append(and_more(len(plan.changes) - len(parts)))
            break
        part = _title(edit)
        if not edit.deleted and edit.path not in plan.private and len(part) < room:
            part = f"{part}\n{edit.unified(1)}"[:room].strip()
        parts.append(part)
        used += len(part)
    return "\n".join(parts)


def _title(edit: FileEdit) -> str:
    verbs = {"A": "Added", "M": "In", "D": "Deleted", "R": f"Moved {edit.source} to"}
    return f"{verbs[edit.letter]} {edit.path}"
