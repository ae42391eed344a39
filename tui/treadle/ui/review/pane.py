"""The pane where the user answers a proposal, and reads changes while none waits.

The agent calls `review` with a change set, or `ask` with a command or another action. Either shows a `Question` and
waits until a key answers it. Keys come in through `takes`, where the `KeyGuard` tells an answer from typing. While the
question waits, the user can tick and edit it, and each version of a change is tried with the project's check.

The agent withdraws a proposal by cancelling that wait. If a file changed on disk, the proposal comes straight back,
rebased, and takes over the ticks and edits of the withdrawn one. Otherwise the next `show` ends it. Text that the user
typed into a proposal and that is not applied is always set aside in a file.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.message import Message

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.changes.unapplied import set_aside
from treadle.errors import TreadleError
from treadle.events import ActionProposal, ChangeProposal, CommandProposal, Decision, FileProposal, Proposal, Reach
from treadle.ui.lines.streams import text_blocks
from treadle.ui.plain import plain
from treadle.ui.review.diffview import DiffView, Place
from treadle.ui.review.grant import GrantMenu
from treadle.ui.review.keys import KeyGuard, Meaning
from treadle.ui.review.question import Question
from treadle.ui.review.request import request_blocks
from treadle.ui.review.summary import Summary, cursor_position, totals
from treadle.ui.review.ticks import Diff
from treadle.ui.review.trial import TrialRun
from treadle.ui.theme import Palette

_ANSWERS = {
    "approve": "Approving…",
    "reject": "Rejecting…",
    "mend": "Sending it back…",
    "reason": "Rejecting with a reason…",
    "edit": "Opening the editor…",
    "edit_outside": "Opening your editor…",
    "trial_output": "Opening the output…",
    "always": "Always…",
    "dry_run": "Starting a dry run…",
    "open_needed": "Opening it for the check…",
    "sandbox": "Switching to the sandbox…",
}
"""The ids of the bindings that cannot be taken back, each with what the frame says while the guard holds its key."""
_MOVES = {"next_hunk", "previous_hunk", "tick", "previous_file", "next_file"}


class ReviewPane(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "approve", "approve", id="approve", tooltip="approve what is ticked"),
        Binding("n", "reject", "reject", id="reject"),
        Binding("m", "mend", "mend", id="mend", tooltip="send a change that fails its check back to be mended"),
        Binding("r", "reason", "reason", id="reason", tooltip="reject, with a reason that the model reads"),
        Binding("d", "dry_run", "diff first", id="dry_run", tooltip="run it on a copy, and review what it changes"),
        Binding("u", "open_needed", "let the check read it", id="open_needed", tooltip="open the file that it needs"),
        Binding("space", "tick", "tick", id="tick", tooltip="tick or untick the file or the hunk"),
        Binding("left", "browse(-1)", "previous file", show=False, id="previous_file", priority=True),
        Binding("right", "browse(1)", "next file", id="next_file", priority=True),
        Binding("e", "amend(False)", "edit", id="edit", tooltip="edit the proposal in place"),
        Binding("E", "amend(True)", "edit in $VISUAL or $EDITOR", show=False, id="edit_outside"),
        Binding("t", "output", "check's output", id="trial_output", tooltip="read all that the check printed"),
        Binding("a", "always", "always", id="always", tooltip="approve edits from now on; allow a command or a tool"),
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
        """`to_prompt` is given the keys that turned out to be the start of a sentence."""
        super().__init__(classes="pane empty")
        self.border_title = "Changes"
        self.view = DiffView(palette)
        self.summary = Summary(self, self.view)
        self.guard = KeyGuard(to_prompt, self.view.bookmark, self._announce, lambda then: self.app.call_later(then))
        self._data_folder = data_folder
        self._question: Question | None = None
        self._withdrawn: Question | None = None
        """A question that got no answer, and that may be about to come back."""
        self._withdrawal_over = asyncio.Event()
        """Clear until a withdrawn question has come back, or is known not to."""
        self._withdrawal_over.set()
        self._adopting: FileEdit | None = None
        """The user's edit on its way from the editor into the question."""
        self._tried: list[tuple[Diff, frozenset[int]]] = []
        """The files and ticks that the latest trial was started for."""
        self._diffs_title = ""
        self._position = ""
        self._held_answer = ""

    def compose(self) -> ComposeResult:
        yield self.summary
        yield self.view

    @property
    def waiting(self) -> bool:
        return self._question is not None and not self._question.answer.done()

    # A proposal's way through the pane.

    async def review(self, proposal: ChangeProposal) -> Decision:
        """The agent's `Reviewer`."""
        return await self._decide(Question(proposal))

    async def ask(self, proposal: Proposal) -> Decision:
        """The agent's `Approver`. Files never come here, since the agent has a `Reviewer` for them."""
        assert not isinstance(proposal, FileProposal)
        decision = await self._decide(Question(proposal))
        # What was approved may run for minutes, and the question must not seem to be still open.
        self.show(ChangeSet())
        return decision

    async def _decide(self, question: Question) -> Decision:
        self.workers.cancel_group(self, "show")
        earlier = self._withdrawn
        try:
            no_longer_fitting = await question.prepare(earlier)
            await self._present(question, self.view.place if earlier else None)
            self._question = question
            self._end_withdrawal()
            self._set_aside(no_longer_fitting)
            self._invite_answer()
            self.post_message(self.Waiting())
            self._start("warnings", partial(question.warn_late, lambda: self.restyle(self.view.palette)))
            decision = await question.answer
        except asyncio.CancelledError:
            self._withdrawn = self._question or earlier
            if self._withdrawn:
                self._withdrawal_over.clear()
            raise
        finally:
            self._end_question()
        self._set_aside(question.edits_left_out(decision))
        return decision

    async def _present(self, question: Question, place: Place | None) -> None:
        match question.proposal:
            case ChangeProposal() as change:
                await self.view.show_diffs(list(question.diffs), place)
                self._start_over(diffs_title="Review", note=change.note)
            case CommandProposal() as command:
                self._start_over(note=command.reason, brief=True)
                self.view.show_blocks(request_blocks(command))
                self._set_frame("active", "Run this command?")
            case ActionProposal() as action:
                self._start_over(brief=True)
                self.view.show_blocks(request_blocks(action))
                self._set_frame("active", action.title)

    def _invite_answer(self) -> None:
        self._describe()
        seconds_until_open = self.guard.open()
        self.set_timer(seconds_until_open + 0.01, self.refresh_bindings)
        self.refresh_bindings()

    def _try_ticked(self) -> None:
        """Start a trial of the change as it is ticked now, unless that version has been tried."""
        question = self._question
        if not (question and isinstance(question.proposal, ChangeProposal) and question.proposal.trial):
            return
        version = [(diff, diff.ticked) for diff in question.diffs]
        if version == self._tried:
            return
        self.summary.trial = TrialRun(question.proposal, question.approval, self._redraw_summary)
        self._start("trial", partial(self.summary.trial.run, again=bool(self._tried)))
        self._tried = version

    def _approve(self, reach: Reach | None = None, sandboxed: bool = False, dry_run: bool = False) -> None:
        if not self._question:
            return
        try:
            decision = replace(self._question.approval(), sandboxed=sandboxed, dry_run=dry_run)
        except TreadleError as error:
            self._say(str(error))
            return
        if reach:
            decision = replace(decision, always=True, reach=reach)
        self._answer(decision)

    def _answer(self, decision: Decision) -> None:
        if self._question and self.waiting:
            self._question.answer.set_result(decision)
            self.post_message(self.Answered())

    def _end_question(self) -> None:
        self._question = None
        self.summary.menu = None
        self.guard.close()
        if not self.is_attached:
            return
        self.workers.cancel_group(self, "trial")
        self.workers.cancel_group(self, "warnings")
        if self.summary.trial and not self.summary.trial.verdict:
            self.summary.trial = None
        self._redraw_summary()

    def _end_withdrawal(self) -> None:
        self._withdrawn = None
        self._withdrawal_over.set()

    # The user's own edits of a proposal.

    async def _amend_command(self, question: Question, proposal: CommandProposal, outside: bool) -> None:
        from treadle.ui.review.amending import edit_command

        command = await edit_command(self.app, proposal.command, outside)
        if not command:
            return
        if question is not self._question:
            self._say(f"The command was withdrawn while you edited it. You wrote: {command}")
        elif command != proposal.command:
            question.proposal = replace(proposal, command=command, prefix="")
            question.amended = True
            await self._present(question, None)
            self._invite_answer()

    async def _amend_file(self, outside: bool) -> None:
        from treadle.ui.review.amending import edit_file

        head = self.view.head
        if not head:
            return
        own = await edit_file(self.app, head.diff, head.part, outside, self._data_folder)
        if own:
            await self._adopt(own)

    async def _adopt(self, own: FileEdit) -> None:
        """Put the user's edit into the question. That may be rebased or withdrawn meanwhile, and then this repeats."""
        self._adopting = own
        question = None
        adopted = False
        while self._withdrawn or question is not self._question:
            await self._withdrawal_over.wait()
            self.guard.close()
            question = self._question
            adopted = question is not None and await question.adopt(own)
        self._adopting = None
        if not adopted:
            self._set_aside([own])
        if question:
            await self._present(question, self.view.place)
            self._invite_answer()

    def save_unfinished(self) -> str:
        """On leaving the app, set aside what the user has typed into a proposal. Return where it was put."""
        question = self._question or self._withdrawn
        own_edits = question.own_edits if question else []
        if self._adopting:
            own_edits.append(self._adopting)
        texts = {edit.path: edit.new for edit in own_edits}
        if self.app.screen is not self.screen:
            from treadle.ui.review.amending import texts_in_editors

            texts |= texts_in_editors(self.app)
        return "\n".join(set_aside(self._data_folder, path, data) for path, data in texts.items())

    def _set_aside(self, edits: Iterable[FileEdit]) -> None:
        for edit in edits:
            self._say(set_aside(self._data_folder, edit.path, edit.new))

    # What the pane shows while no proposal waits.

    def show(self, changes: ChangeSet, title: str = "Changes") -> None:
        """Show changes to read, unless a proposal waits. This ends a draft, and a proposal that was withdrawn."""
        if self._question:
            return
        if self._withdrawn:
            self._set_aside(self._withdrawn.own_edits)
            self._end_withdrawal()
        if self.has_class("active"):
            self.post_message(self.Ended())
        if not self.has_class("empty"):
            self.workers.cancel_group(self, "show")
            self._start_over()
        if changes:
            self._set_frame("browsing", title)
            self._start("show", partial(self._show_diffs, changes, title))
        else:
            self.view.show_blocks(text_blocks("Nothing has changed.", "muted"))
            self._set_frame("empty", title)
            self.summary.redraw()

    async def _show_diffs(self, changes: ChangeSet, title: str) -> None:
        diffs = await asyncio.to_thread(lambda: [Diff(edit, tickable=False) for edit in changes])
        self._diffs_title = title
        await self.view.show_diffs(diffs, self.view.place if self.view.has_focus else None)
        self.refresh_bindings()

    def add_draft(self, path: str, text: str) -> None:
        """Show more of a file that the model is writing."""
        if self._question:
            return
        is_new = not self.view.draft or self.view.draft.path != path
        self.view.add_draft(path, text)
        if is_new:
            self.workers.cancel_group(self, "show")
            self._start_over()
            self._set_frame("active", f"{path}  being written…")
            self.summary.redraw()

    # Keys.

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
        if focused and self.summary.menu and self._menu_takes(self.summary.menu, event):
            return True
        if isinstance(event, events.Key):
            return await self.guard.takes(event, self._meaning(event.key) if focused else None, focused)
        if focused:
            self.guard.release()
        return False

    def _menu_takes(self, menu: GrantMenu, event: events.Key | events.Paste) -> bool:
        """Anything typed or pasted closes the menu, and then means what it would have meant without it."""
        key = event.key if isinstance(event, events.Key) else ""
        if key == "up":
            menu.move(-1)
        elif key == "down":
            menu.move(1)
        elif key == "enter" and menu.chosen:
            self._approve(menu.chosen)
        elif key == "escape" or isinstance(event, events.Paste) or event.is_printable:
            self.summary.menu = None
        self.summary.redraw()
        return key in ("up", "down", "enter", "escape")

    def _meaning(self, key: str) -> Meaning | None:
        active = self.screen.active_bindings.get(key)
        if not (active and active.node in (self, self.view) and active.binding.id):
            return None
        name = active.binding.id
        act = partial(active.node.run_action, active.binding.action)
        if name in _ANSWERS:
            return Meaning("answer", act, _ANSWERS[name])
        if name in _MOVES:
            return Meaning("move", act)
        return Meaning("look", act)

    def on_key(self, event: events.Key) -> None:
        """The bindings name the keys, but only the guard may act on an answer."""
        meaning = self._meaning(event.key)
        if meaning and meaning.kind == "answer":
            event.stop()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "browse":
            return len(self.view.diffs) > 1
        if action == "full":
            return True
        if not (self._question and self.waiting):
            return False
        if action == "open_needed":
            allowed = bool(self.summary.trial and self.summary.trial.needed_file)
        elif action == "mend":
            allowed = bool(self.summary.trial and self.summary.trial.has_failed)
        elif action == "output":
            trial = self.summary.trial
            allowed = bool(trial and trial.verdict and trial.verdict.output)
        else:
            allowed = self._question.allows(action)
        if allowed and action != "tick" and not self.guard.is_open:
            # None keeps a key out of the hints until pressing it would count.
            return None
        return allowed

    def action_approve(self) -> None:
        self._approve()

    def action_sandbox(self) -> None:
        self._approve(sandboxed=True)

    def action_dry_run(self) -> None:
        self._approve(dry_run=True)

    def action_open_needed(self) -> None:
        trial = self.summary.trial
        if trial and trial.needed_file and trial.proposal.open_for_trials:
            trial.proposal.open_for_trials(trial.needed_file)
            self._tried = []
            self._try_ticked()
            self._redraw_summary()

    def action_always(self) -> None:
        if self._question:
            self.summary.menu = GrantMenu.of(self._question.proposal)
            self.summary.redraw()

    def action_reject(self) -> None:
        self._answer(Decision(False))

    def action_mend(self) -> None:
        self._answer(Decision(False, mend=True))

    @work
    async def action_reason(self) -> None:
        from treadle.ui.screens.dialogs import Ask

        note = await self.app.push_screen_wait(Ask("Reject", explanation="Tell the model why, or what to do instead."))
        if note is not None and self.waiting:
            self._answer(Decision(False, note=note))
        elif note:
            self._say(f"The proposal was withdrawn before you rejected it. You wrote: {note}")

    @work
    async def action_amend(self, outside: bool) -> None:
        question = self._question
        try:
            if question and isinstance(question.proposal, CommandProposal):
                await self._amend_command(question, question.proposal, outside)
            else:
                await self._amend_file(outside)
        except TreadleError as error:
            self._say(str(error))

    def action_output(self) -> None:
        from treadle.ui.review.output import CheckOutput

        trial = self.summary.trial
        if trial and trial.verdict:
            self.app.push_screen(CheckOutput(trial.verdict, self.view.palette))

    def action_tick(self) -> None:
        if self.view.cursor is not None:
            self.view.activate(self.view.cursor)

    def action_browse(self, by: int) -> None:
        if self.view.file_number is not None:
            self.view.show_file(self.view.file_number + by)

    def action_full(self) -> None:
        self.screen.toggle_class("full")

    # The frame and the summary.

    def restyle(self, palette: Palette) -> None:
        self.view.restyle(palette)
        self.summary.redraw()

    def on_diff_view_moved(self) -> None:
        self._describe()

    def _describe(self) -> None:
        """Bring the frame, the list of files and the trial up to date with the cursor and the ticks."""
        diffs = self.view.diffs
        if self._diffs_title and diffs:
            title = f"{self._diffs_title}  {totals(diffs)}"
            self._set_frame("active" if diffs[0].tickable else "browsing", title, cursor_position(self.view))
        elif self.has_class("brief"):
            more_below = self.view.scroll_y < self.view.max_scroll_y
            self._position = "↓ scroll to read it all" if more_below else ""
            self._draw_subtitle()
        self._try_ticked()
        self.summary.redraw()

    def _start_over(self, diffs_title: str = "", note: str = "", brief: bool = False) -> None:
        """Forget what belonged to the last content. A `brief` pane is only as tall as its content."""
        self._diffs_title = diffs_title
        self._tried = []
        self.summary.note = note
        self.summary.trial = None
        self.summary.menu = None
        self.set_class(brief, "brief")
        self.styles.height = self.view.styles.height = "auto" if brief else None
        self.view.refresh(layout=True)

    def _set_frame(self, state: Literal["empty", "browsing", "active"], title: str, position: str = "") -> None:
        for name in ("empty", "browsing", "active"):
            self.set_class(name == state, name)
        self.border_title = plain(title)
        self._position = position
        self._draw_subtitle()

    def _announce(self, held_answer: str) -> None:
        self._held_answer = held_answer
        self._draw_subtitle()

    def _draw_subtitle(self) -> None:
        if self._held_answer:
            self.border_subtitle = plain(f" {self._held_answer} ", "bold reverse")
        else:
            self.border_subtitle = plain(self._position) or None

    def _redraw_summary(self) -> None:
        self.summary.redraw()
        self.refresh_bindings()

    def _say(self, text: str) -> None:
        self.post_message(self.Failed(text))

    def _start(self, group: str, job: Callable[[], Awaitable[None]]) -> None:
        """Run `job` in the background, in place of the last one of its group."""
        self.run_worker(job, group=group, exclusive=True)
