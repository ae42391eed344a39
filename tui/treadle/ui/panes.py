"""The main screen's widgets, and how they sit together."""

from collections.abc import Callable, Sequence
from pathlib import Path

from textual.containers import Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from treadle.commands import SUMMARIES
from treadle.ui.frame import Frame
from treadle.ui.log.transcript import Transcript
from treadle.ui.plain import plain
from treadle.ui.prompt.completion import Completions
from treadle.ui.review.pane import ReviewPane
from treadle.ui.status.activity import ActivityLine
from treadle.ui.status.hints import Hints
from treadle.ui.status.line import PlanPane, Status, short_count
from treadle.ui.theme import Palette

_MOST_WAITING = 3


class LogColumn(Vertical):
    """The log and the plan. The review is docked beside them in a wide terminal, and under them in a narrow one.

    The screen is `narrow` or `wide`, and `short` or `tall`. It has the class `changes` while the user has the Changes
    pane open, and `full` while the review has the whole screen. The review is `active` while it holds a proposal, and
    `brief` if that is short. While a diff waits, the prompt is `slim`, and gives up its frame in a short terminal.
    If the diff has several files, the screen is `reviewing`, and in a small terminal the log and the plan make way.
    """

    SCOPED_CSS = False
    DEFAULT_CSS = """
    .pane { border: round $border-blurred; padding-left: 1; }
    .pane { border-title-color: $muted; border-subtitle-color: $accent; }
    .pane:focus-within { border: round $primary; border-title-color: $foreground; }
    #panes > ReviewPane { display: none; dock: right; width: 55%; height: 100%; }
    .changes #panes > ReviewPane, #panes > ReviewPane.active { display: block; }
    #panes > ReviewPane.pane.active { border-title-style: bold; border-title-color: $accent; }
    .narrow #panes > ReviewPane { dock: bottom; width: 100%; height: 70%; }
    .narrow #panes > ReviewPane.active { height: 75%; }
    .narrow.short #panes > ReviewPane.active, .narrow.short.changes #panes > ReviewPane { height: 90%; }
    #panes > ReviewPane.pane.brief { dock: bottom; width: 100%; max-height: 70%; }
    .narrow #log { border: none; border-left: blank; padding: 0; }
    .narrow #log:focus-within { border-left: outer $primary; }
    .narrow LogColumn PlanPane { max-height: 2; border: none; border-top: solid $border-blurred; padding: 0 1; }
    .narrow.short.reviewing LogColumn { display: none; }
    .narrow.short.reviewing #panes > ReviewPane.pane.active { height: 100%; }
    .full LogColumn { display: none; }
    MainScreen.full #panes > ReviewPane.pane { display: block; width: 100%; height: 100%; max-height: 100%; }
    .short Prompt.slim { border: none; padding: 0 2; background: $surface; }
    #queued { display: none; height: auto; padding: 0 2; text-wrap: nowrap; text-overflow: ellipsis; }
    """


class Panes:
    def __init__(self, frame: Frame, palette: Palette, data_folder: Path, to_prompt: Callable[[str], None]) -> None:
        self.frame = frame
        self.prompt = frame.prompt
        self.transcript = Transcript(palette)
        self.plan = PlanPane(classes="pane")
        self.review = ReviewPane(palette, data_folder, to_prompt)
        self.queued = Static(id="queued")
        self.completions = Completions(SUMMARIES)
        self.status = Status()
        self.activity = ActivityLine(self.prompt, self.status.redraw)
        log = Vertical(self.transcript, id="log", classes="pane")
        log.border_title = "Conversation"
        self._log_column = LogColumn(log, self.plan)

    async def mount(self, screen: Screen[None]) -> None:
        with screen.app.batch_update():
            mounting = (
                self.frame.middle.mount(self._log_column, self.review, self.completions),
                screen.mount(self.queued, before=self.prompt),
                self.frame.foot.mount(Hints(), self.status),
            )
            for each in mounting:
                await each
        self.prompt.complete_with(self.completions)

    def set_asking(self, asking: bool) -> None:
        """Whether a proposal waits for the user's answer."""
        self.transcript.call_waiting(asking)
        self.activity.hold("Waiting for your answer" if asking else "")
        shows_diff = asking and not self.review.has_class("brief")
        self.prompt.set_class(shows_diff, "slim")
        self.prompt.screen.set_class(shows_diff and len(self.review.view.diffs) > 1, "reviewing")
        self.status.make_room(asking and self.prompt.screen.has_class("narrow"))

    def set_queued(self, prompts: Sequence[str]) -> None:
        if not prompts and not self.queued.display:
            return
        lines = []
        for prompt in prompts[-_MOST_WAITING:]:
            one_line = " ".join(prompt[:300].split())
            lines.append(plain("waiting: ", "$accent") + plain(one_line))
        self.queued.display = bool(prompts)
        self.queued.update(Content("\n").join(lines))

    def set_attached(self, attached: Sequence[tuple[str, int]]) -> None:
        """Show each name with its cost in tokens in the bottom edge of the prompt. What does not fit is counted."""
        if not attached:
            self.prompt.border_subtitle = None
            return
        room = self.prompt.size.width - 4
        for named in range(len(attached), -1, -1):
            line = _attachments_line(attached[:named], attached[named:])
            if line.cell_length <= room:
                break
        self.prompt.border_subtitle = line

    def restyle(self, palette: Palette) -> None:
        self.transcript.restyle(palette)
        self.review.restyle(palette)


def _attachments_line(named: Sequence[tuple[str, int]], rest: Sequence[tuple[str, int]]) -> Content:
    """For example: `a.py 300 · 2 more 1.2k tokens`."""
    parts = [plain(name, "$foreground") + f" {short_count(tokens)}" for name, tokens in named]
    if rest:
        word = "more" if named else "attached"
        total = sum(tokens for _, tokens in rest)
        parts.append(Content(f"{len(rest)} {word} {short_count(total)}"))
    return Content(" · ").join(parts) + " tokens"
