"""What became of a call, as data, and the one place that words it for the model.

A tool fills in `body` and the facts that it knows. The agent adds what it learns afterwards: what the user said,
which files a command changed, how the project's check went. Code reads those fields. `Result.text` is for the model
alone, and nothing parses it.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from treadle.counting import listed
from treadle.messages import Message, Picture, Status, ToolCall
from treadle.shell.whole_output import WholeOutput

USER_SAYS = "The user says: "
_MOST_NAMED = 20


@dataclass(frozen=True, slots=True)
class CommandRun:
    """A shell command that was approved, and how it ended."""

    command: str
    """As it ran, with the user's edits."""
    output: str = ""
    started: bool = True
    """False if no shell could be started, or if the shell could not find or execute the program."""
    first_line: int | None = 1
    """How many lines of the result's text come before the output; None if no shell started."""
    uncut: WholeOutput | None = None
    """All of the output, where `output` is only its start and its end."""
    folder: Path | None = None
    """Where it ran."""


@dataclass(frozen=True, slots=True)
class Result:
    body: str
    """What the tool has to say."""
    summary: str = ""
    """What the screen shows, in a few words."""
    status: Status = "ok"
    advice: str = ""
    """What the model should do next, such as "Tell the user."."""
    note: str = ""
    """What the user wrote when they answered the proposal."""
    run: CommandRun | None = None
    changed: tuple[tuple[str, str], ...] = ()
    """The files that a program changed, each as a letter and a path: `("M", "a.py")`."""
    check: "CheckOutcome | None" = None
    evidence: str = ""
    """What the tests show about the failure or the change, such as which code is most suspect."""
    leftovers: str = ""
    """After a rename, where the old name still stands."""
    output_file: str = ""
    """Where the whole of a command's output is kept, if it was cut."""
    file_text: str = ""
    """The text of a file that `body` quotes, so that it need not be sent while the model can still read it."""
    in_doubt: bool = False
    """Nothing was written, since a part of the change was in doubt and nobody was there to decide."""
    needless: bool = False
    """The call asked for a text that the file had already."""
    pictures: tuple[Picture, ...] = ()
    joined: bool = False
    """A later call changed the same file, and its result speaks for both."""
    names: tuple[str, ...] = ()
    """What a listing found, for code that chooses among them."""
    parts: "tuple[Result, ...]" = ()
    """For a call that touched several files, the result for each. They stand in place of `body` and `note`."""

    @property
    def text(self) -> str:
        """What the model reads."""
        text = self._own_text()
        if self.check:
            text += f"\n{self.check.text}"
        if self.evidence:
            text += f"\n{self.evidence}"
        return text

    def _own_text(self) -> str:
        if self.parts:
            text = "\n".join(dict.fromkeys(part.text for part in self.parts))
        else:
            text = self.body
            if self.advice:
                text += f" {self.advice}"
            if self.note:
                text += f"\n{USER_SAYS}{self.note}"
        if self.leftovers:
            text += f"\n{self.leftovers}"
        if self.output_file:
            text += f"\nThe whole output is in {self.output_file}. Use read_file or search_files on it."
        if self.changed:
            text += f"\n\nChanged {self._changed_files()}"
        return text

    def message(self, call: ToolCall, content: str) -> Message:
        """This result as it is saved. `content` is `text`, masked, with any remarks of the agent's after it."""
        message = Message(
            "tool",
            content,
            call_id=call.id,
            tool=call.name,
            status=self.status,
            summary=self.summary,
            note=self.note,
            output_lines=self._output_lines(),
            changed=self._changed_files(),
            joined=self.joined,
            pictures=self.pictures,
        )
        if self.check is None:
            return message
        if self.check.written and not self.check.passed:
            message = replace(message, status="failed", own_status=self.status)
        line = self._own_text().count("\n") + 1
        return replace(message, check_passed=self.check.passed, check_command=self.check.command, check_line=line)

    def _changed_files(self) -> str:
        return listed([f"{letter} {path}" for letter, path in self.changed], _MOST_NAMED)

    def _output_lines(self) -> tuple[int, int] | None:
        if self.run is None or self.run.first_line is None:
            return None
        first = self.run.first_line
        if not self.run.output:
            return first, first
        return first, first + self.run.output.count("\n") + 1


@dataclass(frozen=True, slots=True)
class CheckOutcome:
    """How the project's check went with a change: in a trial before the review, or after the change was written."""

    command: str
    passed: bool
    output: str = ""
    failed_before: bool | None = None
    """Whether it fails without the change too; None if that is not known."""
    written: bool = True
    """False for the trial of a change that the user then rejected."""

    @property
    def text(self) -> str:
        if self.passed:
            return f"The check `{self.command}` passes with this change, so you need not run it."
        ending = "Fix the cause"
        if self.failed_before:
            ending = "It failed before this change too, so the cause may lie elsewhere"
        elif not self.written:
            ending = "It said"
        if self.written:
            return f"Then the check `{self.command}` failed. {ending}:\n{self.output}"
        return f"In a trial of this change, the check `{self.command}` failed. {ending}:\n{self.output}"
