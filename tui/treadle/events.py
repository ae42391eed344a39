"""What the agent yields, and the one question that it asks."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.counting import listed
from treadle.messages import Message, Picture, Status, Text, Thinking, ToolCall, ToolKind


@dataclass(frozen=True, slots=True)
class Enclosures:
    """What comes with a prompt and is not on disk."""

    texts: tuple[str, ...] = ()
    """They follow the prompt, but do not count as the user's own words: an `@` in them sends no secret."""
    pictures: tuple[Picture, ...] = ()
    unsaved: Mapping[str, str | None] = field(default_factory=dict)
    """An editor's text for files of the workspace, by path; None where it differs from the disk in unknown ways.

    For this turn the model reads that text in place of the file, and a change to the file always asks.
    """


@dataclass(frozen=True, slots=True)
class FileProposal:
    edit: FileEdit
    warnings: tuple[str, ...] = ()
    sensitive: bool = False
    """Asks even when edits are approved in advance."""
    queue: tuple[str, ...] = ()
    """The files that this reply writes, in order."""
    position: int = 0
    late_warnings: Callable[[], Awaitable[tuple[str, ...]]] | None = None
    """For a file that takes long to parse: gives more warnings while the review is open."""

    def decided(self, decision: "Decision") -> FileEdit | None:
        """What `decision` lets through; None if nothing. Unless it names hunks, the doubted ones stay out."""
        edit = self.edit
        if not decision.approved:
            return None
        if decision.text is not None:
            edit = edit.to(decision.text)
        elif edit.hunks:
            every = frozenset(range(len(edit.hunks)))
            chosen = every.difference(edit.doubted) if decision.hunks is None else decision.hunks
            edit = edit if chosen >= every else edit.only(chosen)
            if not chosen and not edit.moved_from:
                return None
        return None if edit.changes_nothing else edit


@dataclass(frozen=True, slots=True)
class ChangedFunction:
    """A function that a change touches, with the tests that ran it. None did if there are none."""

    path: str
    name: str
    tests: tuple[str, ...]


def describe_untested(functions: Sequence[ChangedFunction]) -> str:
    """For example "no test ran vat". Empty if a test ran each."""
    names = [function.name for function in functions if not function.tests]
    if not names:
        return ""
    return f"no test ran {listed(names, 3)}"


@dataclass(frozen=True, slots=True)
class Verdict:
    """How the project's check went with a change, in a throwaway view of the workspace."""

    command: str
    passed: bool
    seconds: float
    lines: tuple[str, ...] = ()
    """The telling lines of a failure, or the closing line of a pass."""
    failed_before: bool | None = None
    """Whether the check fails without the change too; None if that is not known."""
    output: str = ""
    needs: str = ""
    """What the check lacks in the sandbox, with the change or without it. If set, the verdict says nothing of it."""
    needed_file: str = ""
    """The likely secret of the workspace that it needs, which `ChangeProposal.open_for_trials` can open."""
    functions: tuple[ChangedFunction, ...] = ()
    """The changed functions of which it is known which tests ran them."""


@dataclass(frozen=True, slots=True)
class ChangeProposal:
    """The writes of one reply, to be reviewed as one."""

    files: tuple[FileProposal, ...]
    note: str = ""
    """What the reviewer should know of the whole, such as that no candidate passed the tests."""
    check: str = ""
    """The command that `trial` runs."""
    trial: Callable[[ChangeSet], Awaitable[Verdict | None]] | None = None
    """Tries any version of the change, leaving the user's files alone. Gives None if it could not be tried."""
    open_for_trials: Callable[[str], None] | None = None
    """Lets trials read a verdict's `needed_file`, until treadle ends."""
    always_asks: bool = False
    """The user has asked to see this set, so it waits even when edits are approved in advance."""

    def decisions(self, decision: "Decision") -> tuple["Decision", ...]:
        """The answer for each file."""
        if decision.approved and decision.files is not None:
            return decision.files
        return (Decision(decision.approved),) * len(self.files)

    def decided(self, decision: "Decision") -> ChangeSet:
        edits = map(FileProposal.decided, self.files, self.decisions(decision))
        return ChangeSet(tuple(edit for edit in edits if edit))


@dataclass(frozen=True, slots=True)
class CommandProposal:
    command: str
    folder: str
    prefix: str = ""
    """The leading words that "always allow" would allow. Empty unless the command is plain."""
    reason: str = ""
    """Why it asks although commands run unasked, such as that the command is to leave the sandbox."""
    warning: str = ""
    """What the command names that undo cannot put back."""
    background: bool = False
    """It is to run as a job, which undo does not record."""
    can_dry_run: bool = False
    """Whether `Decision.dry_run` is on offer."""


@dataclass(frozen=True, slots=True)
class ActionProposal:
    """Any other effect that needs a yes: remote commands, an MCP call, reading a secret."""

    title: str
    detail: str
    tool: str = ""
    """The name of the MCP tool that is called. "Always" allows its later calls."""


Proposal = FileProposal | CommandProposal | ActionProposal
Reach = Literal["conversation", "project", "everywhere"]


@dataclass(frozen=True, slots=True)
class Decision:
    approved: bool
    hunks: frozenset[int] | None = None
    """The indexes of the accepted hunks; None accepts all that are not in doubt."""
    text: str | None = None
    """The file's text or the command, as the user edited it."""
    note: str = ""
    always: bool = False
    """Stop asking: about edits or an MCP tool for this conversation, or about the command's prefix within `reach`."""
    reach: Reach = "everywhere"
    sandboxed: bool = False
    """Run this command, and the conversation's later ones, unasked in the sandbox."""
    files: "tuple[Decision, ...] | None" = None
    """The answer for each file of a `ChangeProposal`, in its order; None approves them all."""
    mend: bool = False
    """With a rejection: the change is wanted, but its trial failed, and the model is to mend it."""
    dry_run: bool = False
    """Run this command only on an overlay of the workspace, and propose what it changes there."""


Approver = Callable[[Proposal], Awaitable[Decision]]
"""Cancelled if the turn is stopped, or if the file changes on disk while its proposal waits."""

Reviewer = Callable[[ChangeProposal], Awaitable[Decision]]
"""Answers for a whole change set, and is cancelled likewise. Without one, the `Approver` is asked about each file."""


@dataclass(frozen=True, slots=True)
class Started:
    """The prompt is saved and the turn has begun."""

    session: str
    prompt: str


@dataclass(frozen=True, slots=True)
class Steered:
    """A prompt that was sent during the turn is saved, and goes to the model with its next request."""

    prompt: str


@dataclass(frozen=True, slots=True)
class Withdrawn:
    """The turn was stopped before the model answered this prompt, so it has left the conversation."""

    prompt: str

    @property
    def text(self) -> str:
        return "The prompt got no answer, so it is withdrawn: the model will not see it again."


Route = Literal["answer", "change", "repair"]
_REQUESTS: dict[Route, str] = {"answer": "a question", "change": "a change", "repair": "a repair"}


@dataclass(frozen=True, slots=True)
class Routed:
    """How a guided turn takes its prompt. `Agent.run` can be told to take it by another route."""

    route: Route
    instead: Route
    """The likeliest other route."""
    prompt: str

    @property
    def text(self) -> str:
        return f"Taken as {_REQUESTS[self.route]}. /again takes it as {_REQUESTS[self.instead]}."


@dataclass(frozen=True, slots=True)
class Activity:
    """What treadle or the model is busy with, in a few words. It holds until the next event."""

    text: str


@dataclass(frozen=True, slots=True)
class Asking:
    """A request is on its way to the model."""

    step: int


@dataclass(frozen=True, slots=True)
class Draft:
    """More of a file that the model is writing. It is for show: what counts is the proposal that follows."""

    path: str
    text: str


@dataclass(frozen=True, slots=True)
class Replied:
    """The reply is saved. This message replaces the text that streamed since `Asking`."""

    message: Message


@dataclass(frozen=True, slots=True)
class Usage:
    context_tokens: int
    window: int
    tokens_per_second: float


@dataclass(frozen=True, slots=True)
class Step:
    text: str
    done: bool


@dataclass(frozen=True, slots=True)
class Plan:
    steps: tuple[Step, ...]


@dataclass(frozen=True, slots=True)
class CallStarted:
    call: ToolCall
    kind: ToolKind = "other"
    verb: str = ""
    target: str = ""
    """What the call acts on, in one line."""
    has_row: bool = True
    """False for a call that shows in another way, as the plan does."""

    @property
    def caption(self) -> str:
        """The call in a few words, such as "read a.py"."""
        return f"{self.verb} {self.target}".strip()


@dataclass(frozen=True, slots=True)
class CallOutput:
    call_id: str
    text: str


@dataclass(frozen=True, slots=True)
class Checked:
    """How the project's check went with a whole change set."""

    command: str
    passed: bool
    line: int
    """The line of the call's `result` from which it is about the check."""
    own_status: Status
    """How that call itself ended."""


@dataclass(frozen=True, slots=True)
class CallFinished:
    call_id: str
    status: Status
    summary: str
    result: str
    """What the model reads."""
    output_lines: tuple[int, int] | None = None
    """The lines of `result` that a command printed, as the bounds of a slice. None if no command ran."""
    changed: str = ""
    """The files that a command changed: "M a.py, A b.py"."""
    joined: bool = False
    """A later call changed the same file, and its result speaks for both."""
    check: Checked | None = None
    """Comes with the last call of a change set. If the set was written and its check failed, `status` is "failed"."""

    @classmethod
    def of(cls, result: Message) -> "CallFinished":
        finished = cls(result.call_id, result.status, result.summary, result.content, result.output_lines)
        check = None
        if result.check_command:
            own_status = result.own_status or result.status
            check = Checked(result.check_command, bool(result.check_passed), result.check_line, own_status)
        return replace(finished, changed=result.changed, joined=result.joined, check=check)

    @property
    def without_check(self) -> "CallFinished":
        """What became of the call itself, which may not be the one that the check fails for."""
        if self.check is None:
            return self
        own_lines = self.result.split("\n")[: self.check.line]
        return replace(self, status=self.check.own_status, result="\n".join(own_lines), check=None)

    @property
    def check_as_call(self) -> "tuple[CallStarted, CallFinished] | None":
        """The check as a call of its own, so that a front end gives it a row of its own."""
        if self.check is None:
            return None
        call = ToolCall("check", {}, f"{self.call_id}-check")
        report = "\n".join(self.result.split("\n")[self.check.line :])
        if self.check.passed:
            finished = CallFinished(call.id, "ok", "passed", report, output_lines=(0, 0))
        else:
            finished = CallFinished(call.id, "failed", "failed", report, output_lines=(1, report.count("\n") + 1))
        return CallStarted(call, "run", "check", self.check.command), finished


@dataclass(frozen=True, slots=True)
class Notice:
    text: str
    level: Literal["info", "warning", "error"] = "info"


Ending = Literal["done", "step_limit", "loop", "bad_replies", "unchanged", "error", "stopped"]


@dataclass(frozen=True, slots=True)
class Finished:
    """The last event of a turn."""

    reason: Ending
    message: str = ""


Event = (
    Started
    | Steered
    | Withdrawn
    | Routed
    | Activity
    | Asking
    | Text
    | Thinking
    | Draft
    | Replied
    | Usage
    | Plan
    | CallStarted
    | CallOutput
    | CallFinished
    | Notice
    | Finished
)
