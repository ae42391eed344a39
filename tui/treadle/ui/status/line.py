"""The status line, and the model's plan."""

import time

from textual.content import Content
from textual.widgets import Static

from treadle.events import Plan, Usage
from treadle.ui.plain import plain

_FULL = 0.8


class Status(Static):
    """Modes, the context used, and the speed."""

    DEFAULT_CSS = "Status { width: auto; height: 1; padding-left: 2; color: $muted; }"

    def __init__(self) -> None:
        super().__init__()
        self._modes: list[str] = []
        self._usage = Usage(0, 0, 0)
        self._heard_at = self._first_at = 0.0
        self._tokens = 0
        self._shown = Content()
        self._only_modes = False

    def set_modes(self, modes: list[str]) -> None:
        self._modes = modes
        self.redraw()

    def set_usage(self, usage: Usage) -> None:
        self._usage = usage
        self.redraw()

    def make_room(self, needed: bool) -> None:
        """In a narrow terminal the keys of a review matter more than the figures."""
        self._only_modes = needed
        self.redraw()

    def asking(self) -> None:
        self._tokens = 0

    def heard(self, tokens: int) -> None:
        """Count a chunk of the reply. The speed is timed from the first chunk, so that one counts as one token."""
        self._heard_at = time.monotonic()
        if self._tokens:
            self._tokens += tokens
        else:
            self._first_at = self._heard_at
            self._tokens = 1

    def answered(self) -> None:
        self._tokens = 0
        self.redraw()

    def redraw(self) -> None:
        parts = [Content.styled(mode, "bold $warning") for mode in self._modes]
        if not self._only_modes:
            parts += self._figures()
        line = Content("  ").join(parts)
        if line.plain != self._shown.plain:
            self.update(line, layout=len(line) != len(self._shown))
            self._shown = line

    def _figures(self) -> list[Content]:
        usage = self._usage
        figures = []
        if usage.window and not usage.context_tokens:
            # A guided model is sent no conversation, so between turns there is nothing to count.
            figures.append(Content.styled(f"{short_count(usage.window)} window", "$muted"))
        elif usage.window:
            used = f"{short_count(usage.context_tokens)}/{short_count(usage.window)}"
            nearly_full = usage.context_tokens > _FULL * usage.window
            figures.append(Content.styled(used, "$warning" if nearly_full else "$muted"))
        speed = usage.tokens_per_second
        # The server's own count comes only at the end.
        seconds = self._heard_at - self._first_at
        if self._tokens > 1 and seconds > 0.3:
            speed = (self._tokens - 1) / seconds
        if speed:
            figures.append(Content(f"{speed:.0f} tok/s"))
        return figures


class PlanPane(Static):
    DEFAULT_CSS = "PlanPane { display: none; height: auto; max-height: 6; }"

    def show(self, plan: Plan | None) -> None:
        self.display = plan is not None
        if not plan:
            return
        done = len([step for step in plan.steps if step.done])
        self.border_title = f"Plan {done}/{len(plan.steps)}"
        # When the pane is short of room, what is left to do matters more than what is done.
        first = max(min(done - 1, len(plan.steps) - 6), 0)
        labels = []
        for step in plan.steps[first:]:
            if step.done:
                labels.append(plain(f"✓ {step.text}", "$muted"))
            else:
                labels.append(plain(f"☐ {step.text}"))
        self.update(Content("   ").join(labels))


def short_count(tokens: int) -> str:
    if tokens < 1000:
        return str(tokens)
    decimals = 1 if tokens < 10 * 1024 else 0
    return f"{round(tokens / 1024, decimals):g}k"
