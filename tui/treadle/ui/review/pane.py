"""The pane that shows a proposal that waits, or else a set of changes to read.

It is on the first screen, so it holds only the keys and the frame. The rest is imported when there is work for it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.message import Message

from treadle.ui.plain import plain
from treadle.ui.review.diffview import DiffView
from treadle.ui.review.keys import KeyGuard, Meaning
from treadle.ui.theme import Palette

if TYPE_CHECKING:
    from treadle.changes.changeset import ChangeSet
    from treadle.events import ChangeProposal, Decision, Proposal
    from treadle.ui.review.presenter import Presenter

_ANSWERS = {
    "approve": "Approving…",
    "reject": "Rejecting…",
    "reason": "Rejecting with a reason…",
    "edit": "Opening the editor…",
    "edit_outside": "Opening your editor…",
    "trial_output": "Opening the output…",
    "always": "Always…",
    "sandbox": "Switching to the sandbox…",
}
_MOVES = {"next_hunk", "previous_hunk", "tick", "previous_file", "next_file"}


class ReviewPane(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "approve", "approve", id="approve", tooltip="approve what is ticked"),
        Binding("n", "reject", "reject", id="reject"),
        Binding("r", "reason", "reason", id="reason", tooltip="reject, with a reason that the model reads"),
        Binding("space", "tick", "tick", id="tick", tooltip="tick or untick the file or the hunk"),
        Binding("left", "browse(-1)", "previous file", show=False, id="previous_file", priority=True),
        Binding("right", "browse(1)", "next file", id="next_file", priority=True),
        Binding("e", "amend(False)", "edit", id="edit", tooltip="edit the proposal in place"),
        Binding("E", "amend(True)", "edit in $VISUAL or $EDITOR", show=False, id="edit_outside"),
        Binding("t", "output", "check's output", id="trial_output", tooltip="read all that the check printed"),
        Binding("a", "always", "always", id="always", tooltip="approve edits from now on; allow a command's prefix"),
        Binding("ctrl+x", "sandbox", "sandbox", id="sandbox", tooltip="run commands unasked in the sandbox"),
        Binding("f", "full", "full screen", id="full_screen"),
    ]

    @dataclass
    class Waiting(Message):
        """A proposal is on screen."""

    @dataclass
    class Answered(Message):
        """The user has answered it."""

    @dataclass
    class Ended(Message):
        """The proposals are over, whether or not they were answered."""

    @dataclass
    class Failed(Message):
        text: str

    def __init__(self, palette: Palette, data_folder: Path, to_prompt: Callable[[str], None]) -> None:
        super().__init__(classes="pane empty")
        self.border_title = "Changes"
        self.view = DiffView(palette)
        self.data_folder = data_folder
        self.guard = KeyGuard(
            to_prompt,
            self.view.bookmark,
            self._announce,
            lambda then: self.app.call_later(then),
        )
        self._presenter: Presenter | None = None
        self._place = self._held_answer = ""

    def compose(self) -> ComposeResult:
        yield self.view

    @property
    def presenter(self) -> "Presenter":
        if not self._presenter:
            from treadle.ui.review.presenter import Presenter

            self._presenter = Presenter(self)
        return self._presenter

    @property
    def waiting(self) -> bool:
        return bool(self._presenter and self._presenter.waiting)

    async def ask(self, proposal: "Proposal") -> "Decision":
        """The agent's `Approver`."""
        return await self.presenter.ask(proposal)

    async def review(self, proposal: "ChangeProposal") -> "Decision":
        """The agent's `Reviewer`."""
        return await self.presenter.decide(proposal)

    def show(self, changes: "ChangeSet", title: str = "Changes") -> None:
        """Show changes to read, unless a proposal waits. This ends a draft, and a proposal that was withdrawn."""
        if changes or self._presenter:
            self.presenter.show(changes, title)
        else:
            self.show_nothing(title)

    def show_nothing(self, title: str) -> None:
        from treadle.ui.lines.streams import text_blocks

        self.view.show_blocks(text_blocks("Nothing has changed.", "muted"))
        self.frame("empty", title)

    def add_draft(self, path: str, text: str) -> None:
        self.presenter.add_draft(path, text)

    def save_unfinished(self) -> str:
        """On leaving: keep what the user has typed into a proposal, and say where."""
        return self._presenter.save_unfinished() if self._presenter else ""

    def restyle(self, palette: Palette) -> None:
        self.view.restyle(palette)
        if self._presenter:
            self._presenter.summary.redraw()

    def frame(self, state: str, title: str, place: str = "") -> None:
        for name in ("empty", "browsing", "active"):
            self.set_class(name == state, name)
        self.border_title = plain(title)
        self.set_place(place)

    def set_place(self, place: str) -> None:
        self._place = place
        self._announce(self._held_answer)

    async def takes(self, event: events.Event) -> bool:
        """The app offers each event here first. A key that is not taken goes on to whatever has the focus by then."""
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded or not self.is_attached:
            return False
        if self.app.screen is not self.screen:
            if isinstance(event, events.Key):
                self.guard.overhear(event)
            return False
        # A key gives the terminal the focus again, and the widget that had it must be known before the key is judged.
        self.app.app_focus = True
        focused = self.app.focused is self.view
        if focused and self._presenter and self._presenter.menu_takes(event):
            return True
        if isinstance(event, events.Key):
            return await self.guard.takes(event, self._meaning(event.key) if focused else None, focused)
        if focused:
            self.guard.release()
        return False

    def on_key(self, event: events.Key) -> None:
        """The bindings name the keys, but only the guard may act on an answer."""
        if (meaning := self._meaning(event.key)) and meaning.kind == "answer":
            event.stop()

    def on_diff_view_moved(self) -> None:
        if self._presenter:
            self._presenter.describe()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "browse":
            return len(self.view.diffs) > 1
        if action == "full":
            return True
        # None keeps a key out of the hints until pressing it would count.
        return self.waiting and self.presenter.allows(action) and (action == "tick" or self.guard.is_open or None)

    def action_approve(self) -> None:
        self.presenter.approve()

    def action_always(self) -> None:
        self.presenter.open_menu()

    def action_sandbox(self) -> None:
        self.presenter.approve(sandboxed=True)

    def action_reject(self) -> None:
        self.presenter.reject()

    @work
    async def action_reason(self) -> None:
        await self.presenter.reject_with_reason()

    @work
    async def action_amend(self, outside: bool) -> None:
        await self.presenter.amend(outside)

    def action_output(self) -> None:
        self.presenter.open_output()

    def action_tick(self) -> None:
        if self.view.cursor is not None:
            self.view.activate(self.view.cursor)

    def action_browse(self, by: int) -> None:
        if (head := self.view.head) and head.diff in self.view.diffs:
            self.view.show_file(self.view.diffs.index(head.diff) + by)

    def action_full(self) -> None:
        self.screen.toggle_class("full")

    def _meaning(self, key: str) -> Meaning | None:
        active = self.screen.active_bindings.get(key)
        if not (active and active.node in (self, self.view) and (name := active.binding.id)):
            return None
        act = partial(active.node.run_action, active.binding.action)
        return (
            Meaning("answer", act, _ANSWERS[name])
            if name in _ANSWERS
            else Meaning("move" if name in _MOVES else "look", act)
        )

    def _announce(self, answer: str) -> None:
        self._held_answer = answer
        self.border_subtitle = plain(f" {answer} ", "bold reverse") if answer else plain(self._place) or None
