"""Trying the ticked part of a change set while it waits, and the rows that say how that went."""

import asyncio
import time
from collections.abc import Callable

from rich.segment import Segment

from treadle.errors import TreadleError
from treadle.events import ChangeProposal, Decision, Verdict, describe_untested
from treadle.ui.lines.rows import Row, clipped, shown, wrap
from treadle.ui.review.heads import BOLD, remark
from treadle.ui.theme import Palette

RETRY_DELAY_SECONDS = 0.4
"""Ticks often come several at a time, and only the last state is worth a run."""
_LONGEST_COMMAND = 40


class TrialRun:
    """The check of one version of the change. Another version gets another of these."""

    def __init__(self, proposal: ChangeProposal, decide: Callable[[], Decision], redraw: Callable[[], None]) -> None:
        self.proposal = proposal
        self._decide = decide
        self._redraw = redraw
        self.verdict: Verdict | None = None
        self.trouble = ""
        self._started = time.monotonic()

    @property
    def needed_file(self) -> str:
        return self.verdict.needed_file if self.verdict else ""

    @property
    def has_failed(self) -> bool:
        """Whether the check ran with the change, and failed."""
        return self.verdict is not None and not self.verdict.passed and not self.verdict.needs

    async def run(self, again: bool) -> None:
        assert self.proposal.trial
        if again:
            await asyncio.sleep(RETRY_DELAY_SECONDS)
        clock = asyncio.create_task(self._count_seconds())
        try:
            changes = await asyncio.to_thread(lambda: self.proposal.decided(self._decide()))
            if changes:
                self.verdict = await self.proposal.trial(changes)
                if not self.verdict:
                    self.trouble = "The change could not be tried, so it is untested."
            else:
                self.trouble = "Nothing is ticked, so there is nothing to try."
        except (TreadleError, OSError) as error:
            self.trouble = f"The change could not be tried: {error}"
        finally:
            clock.cancel()
        self._redraw()

    async def _count_seconds(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._redraw()

    def rows(self, width: int, palette: Palette, most_lines: int, terse: bool) -> list[Row]:
        """If `terse`, a check that passes gets only its headline."""
        if self.trouble:
            return remark("○ ", self.trouble, width, palette, "muted")
        headline = self._headline(width, palette)
        if not self.verdict or (terse and self.verdict.passed):
            return headline
        return headline + _output_rows(self.verdict, width, palette, most_lines)

    def _headline(self, width: int, palette: Palette) -> list[Row]:
        """For example: `✓ pytest -q passes with this change  1.2 s`."""
        if self.verdict:
            command = self.verdict.command
            seconds = f"{self.verdict.seconds:.1f}"
        else:
            command = self.proposal.check
            seconds = f"{time.monotonic() - self._started:.0f}"
        command = shown(command) or "The check"
        if len(command) > _LONGEST_COMMAND:
            command = command[: _LONGEST_COMMAND - 1] + "…"
        mark, style, words = _outcome(self.verdict)
        segments = [
            Segment(command, palette[style] + BOLD),
            Segment(f" {words}  ", palette[style]),
            Segment(f"{seconds}\xa0s", palette["muted"]),
        ]
        return wrap(segments, width, [Segment(f"{mark} ", palette[style])])


def _output_rows(verdict: Verdict, width: int, palette: Palette, most: int) -> list[Row]:
    """The telling lines of the check's output: wrapped if they then fit in `most` rows, and otherwise clipped."""
    style = "muted" if verdict.passed else "foreground"
    rows = []
    for line in verdict.lines:
        rows += remark("  ", line[: 4 * width], width, palette, style)
    if len(rows) <= most:
        return rows
    lines = list(verdict.lines)
    if len(lines) > most:
        # The first lines say what went wrong and the last one how much, so it is the middle that gives way.
        lines = [*lines[: most - 1], lines[-1]]
    rows = []
    for line in lines:
        rows += remark("  ", clipped(shown(line[:width]), width - 2), width, palette, style)
    return rows


def _outcome(verdict: Verdict | None) -> tuple[str, str, str]:
    """The mark, the style and the words for a verdict."""
    if not verdict:
        return "◐", "accent", "is running with this change"
    if verdict.needs:
        return "○", "warning", f"could not be tried: needs {shown(verdict.needs)}"
    if verdict.passed:
        words = "passes with this change"
        if verdict.failed_before:
            words += ", and fails without it"
        if untested := describe_untested(verdict.functions):
            return "✓", "warning", f"{words}, but {shown(untested)}"
        return "✓", "success", words
    if verdict.failed_before is None:
        return "✗", "error", "fails with this change"
    if verdict.failed_before:
        return "✗", "warning", "fails with this change, and failed before too"
    return "✗", "error", "fails with this change, and passed before"
