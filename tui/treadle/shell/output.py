"""A command's output as a person would read it.

Programs redraw their progress in two ways: a carriage return starts the line again, and a terminal code moves the
cursor up to print several lines again. Each drawing is a *frame*. `Printout` keeps only the last frame, and drops all
terminal codes. `telling_lines` then picks the few lines that say why a test run or a build failed.
"""

import re
from dataclasses import dataclass

from treadle.shell.process import Excerpt

REDRAWN_LINES = 100
"""How far up a display may move the cursor to redraw itself."""
LONGEST_LINE = 2**16
LONGEST_TELLING_LINE = 200

_CODE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\)|[()][0-9A-B]|[78=>M])")
_LINE_START = re.compile(rb"\x1b\[[01]?G")
_UP = re.compile(rb"\x1b\[(\d{0,4})[AF]")
_PROGRESS = re.compile(rb"[^A-Za-z%]+")

# From what says most about a failure to what says least.
_CAUSE = re.compile(
    r"^E {2,}\S|^\s*[\w.]*(Error|Exception)\b( \[\w+\])?(:|$)"
    r"|^(fatal )?error(\[\w+\])?: (?!test failed|could not)|^\s*--> \S+:\d+"
    r"|^\S+:\d+(:\d+)?: (fatal )?error|^\S+\(\d+,\d+\): error|panicked at|^panic: |^\s*\S+\.go:\d+(:\d+)?: "
    r"|^\s*(left|right|[Ee]xpected|[Rr]eceived|[Aa]ctual|error): |^assertion\b|Assertion .* failed"
)
_FAILED_TEST_OR_PLACE = re.compile(r"^\s*(FAILED|FAIL|ERROR|--- FAIL|not ok|✖|✕|●)[ :]|^\S+:\d+:(\d+:)? (?!in |note)\S")
_WORD_OF_FAILURE = re.compile(r"(?i)\b(error|fail(ed|ure|s)?|fatal|denied|not found|no such|cannot|timed out)\b")
_WARNING = re.compile(r"^\S+:\d+:(\d+:)? \w*[Ww]arning: ")
# Maven: "Tests run: 5, Failures: 1, Errors: 0". It prints such a line for each class, and then one for them all.
_MAVEN_TALLY = re.compile(r"Tests run: (\d+), Failures: (\d+), Errors: (\d+)(?:, Skipped: (\d+))?")
# dotnet: "Failed!  - Failed:     1, Passed:     4", once for each project.
_DOTNET_TALLY = re.compile(r"Failed: +(\d+), Passed: +(\d+)")
_PASS_COUNT = re.compile(r"(\d+) pass(?:ed|ing)\b|^[#ℹ] pass (\d+)", re.MULTILINE)
_FAILURE_COUNT = re.compile(
    r"(\d+) (?:failed|failing|failures?)\b|(?:^[#ℹ] fail |failures=|errors=)(\d+)", re.MULTILINE
)
_GO_FAILURE = re.compile(r"^\s*--- FAIL", re.MULTILINE)
_TALLY = re.compile(
    r"\b\d+ (passed|failed|passing|failing|errors?)\b|^(ok|FAIL)\s+\S+\s|^(OK|FAILED)( \(|$)|^[#ℹ] (pass|fail) \d"
    f"|{_MAVEN_TALLY.pattern}|{_DOTNET_TALLY.pattern}"
)
_EMPTY_TALLY = re.compile(r"\b0 passed; 0 failed|^[#ℹ] (pass|fail) 0")


class Printout:
    """Output of any length in at most `limit` bytes, with only the last frame of each progress bar."""

    def __init__(self, limit: int) -> None:
        self.kept = Excerpt(limit)
        self.recent: list[bytes] = []
        """Whole lines that may yet be redrawn."""
        self.open = b""
        """The last line, whose end has not arrived."""
        self.redrawing = 0
        """How many of the next lines are drawn over earlier ones."""

    def add(self, data: bytes) -> None:
        whole, newline, self.open = (self.open + data).rpartition(b"\n")
        if b"\x1b" in whole or b"\r" in whole or (newline and self.redrawing):
            for line in whole.split(b"\n"):
                self._add_line(line)
        elif newline:
            self.recent += whole.rsplit(b"\n", REDRAWN_LINES)
        self._store_recent(REDRAWN_LINES)
        if len(self.open) > LONGEST_LINE:
            self._shorten_open_line()

    def text(self) -> str:
        """The output that is kept. Call it once, at the end."""
        if self.open:
            self._add_line(self.open)
        self._store_recent(0)
        return self.kept.text().rstrip()

    def _add_line(self, raw: bytes) -> None:
        moved_up = sum(int(count or 1) for count in _UP.findall(raw))
        self.redrawing = min(self.redrawing + moved_up, REDRAWN_LINES)
        line = _last_frame(raw)
        if self.redrawing:
            self._drop_earlier_drawing(line)
            self.redrawing -= 1
        self.recent.append(line)

    def _drop_earlier_drawing(self, line: bytes) -> None:
        """Only a line with the same words is replaced, so that a warning printed among the bars is not lost."""
        words = _PROGRESS.sub(b"", line)
        first = max(len(self.recent) - self.redrawing - 2, 0)
        for at in range(first, len(self.recent)):
            if _PROGRESS.sub(b"", self.recent[at]) == words:
                del self.recent[at]
                return

    def _store_recent(self, keep: int) -> None:
        """Move all but the last `keep` recent lines to the excerpt, where they can no longer be redrawn."""
        count = len(self.recent) - keep
        if count > 0:
            self.kept.add(b"\n".join(self.recent[:count]) + b"\n")
            del self.recent[:count]

    def _shorten_open_line(self) -> None:
        """Bound a line that does not end: drop its stale frames or, if its last frame is long itself, store that."""
        line = self.open
        has_codes = b"\x1b" in line
        if has_codes:
            line = _LINE_START.sub(b"\r", line)
        earlier, _, frame = line.rpartition(b"\r")
        if len(frame) < LONGEST_LINE // 2:
            self.open = _last_frame(earlier)[-LONGEST_LINE // 2 :] + b"\r" + frame
            return
        if has_codes:
            frame = _CODE.sub(b"", frame)
        self._store_recent(0)
        self.kept.add(frame)
        self.open = b""


def without_stale_frames(data: bytes) -> bytes:
    """A piece of a stream, with only the last frame of each line.

    A carriage return stays at either end, where it tells the screen that one piece replaces the line of another.
    """
    lines = _LINE_START.sub(b"\r", data).split(b"\n")
    cleaned = b"\n".join(map(_last_frame, lines))
    replaces_earlier_line = b"\r" in lines[0].rstrip(b"\r")
    if replaces_earlier_line:
        cleaned = b"\r" + cleaned
    if data.endswith(b"\r"):
        cleaned += b"\r"
    return cleaned


def _last_frame(line: bytes) -> bytes:
    """The last frame of `line` that is not blank, without terminal codes."""
    frames = _CODE.sub(b"", _LINE_START.sub(b"\r", line)).split(b"\r")
    for frame in reversed(frames):
        if frame.strip():
            return frame
    return frames[0]


def telling_lines(output: str, limit: int = 5) -> tuple[str, ...]:
    """At most `limit` lines that say why a test run or a build failed, in their order, and then its tally."""
    lines = _lines(output)
    if not lines:
        return ()
    closing = closing_line(output)
    chosen = []
    for sign in (_CAUSE, _FAILED_TEST_OR_PLACE):
        chosen += [line for line in lines if sign.search(line) and not _WARNING.search(line)]
    if not chosen:
        chosen = [line for line in lines if _WORD_OF_FAILURE.search(line)]
    if not chosen:
        chosen = lines[-limit:]
    distinct = [line for line in dict.fromkeys(chosen) if line != closing]
    best = distinct[: limit - 1]
    return (*sorted(best, key=lines.index), closing)


@dataclass(frozen=True, slots=True)
class Tally:
    passed: int
    failed: int


def tally(output: str) -> Tally:
    """How many tests passed and failed, by the runner's own counts. A count that it does not print is 0."""
    maven = _MAVEN_TALLY.findall(output)
    if maven:
        run, failures, errors, skipped = (int(count or 0) for count in maven[-1])
        return Tally(run - failures - errors - skipped, failures + errors)
    dotnet = _DOTNET_TALLY.findall(output)
    if dotnet:
        return Tally(sum(int(passed) for _, passed in dotnet), sum(int(failed) for failed, _ in dotnet))
    # Go prints no counts, but names each test that fails.
    failed = _total(_FAILURE_COUNT, output) or len(_GO_FAILURE.findall(output))
    return Tally(_total(_PASS_COUNT, output), failed)


def _total(count: re.Pattern[str], output: str) -> int:
    """The sum over every match. The number is in whichever of the pattern's two groups took part."""
    return sum(int(first or second) for first, second in count.findall(output))


def closing_line(output: str) -> str:
    """The runner's count of passes and failures, or else the last line."""
    lines = _lines(output)
    tallies = [line for line in lines if _TALLY.search(line) and not _EMPTY_TALLY.search(line)]
    return (tallies or lines or [""])[-1]


def _lines(output: str) -> list[str]:
    """The lines that say something, without the rules that pytest and others draw around a heading."""
    lines = []
    for whole in output.splitlines():
        line = whole[:LONGEST_TELLING_LINE].strip("=").rstrip()
        if not line.strip(" -_"):
            continue
        # One leading space is what a rule left behind. More are indentation.
        if not line.startswith("  "):
            line = line.removeprefix(" ")
        lines.append(line)
    return lines
