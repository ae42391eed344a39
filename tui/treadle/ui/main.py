"""The main screen: how it starts, its keys, and who has the focus.

It starts in three steps, so that the user can type at once. The first paint shows only the `Frame`, with the prompt.
`_load` then imports and mounts the `Panes`, and last builds the `Conversation`, which holds the agent. A prompt or a
command that is sent before that waits in `_ready`.
"""

import asyncio
import gc
import time
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from treadle.commands import SUMMARIES
from treadle.config import Config
from treadle.errors import TreadleError
from treadle.printable import printable
from treadle.ui import frame
from treadle.ui.look import Look
from treadle.ui.painting import SparingCompositor
from treadle.ui.prompt.box import Prompt
from treadle.ui.prompt.history import PromptHistory
from treadle.ui.review.keys import REACTION_SECONDS

if TYPE_CHECKING:
    from treadle.agent.agent import Session
    from treadle.ui.conversation import Conversation
    from treadle.ui.panes import Panes
    from treadle.ui.review.pane import ReviewPane

_SECOND_PRESS_SECONDS = 2.0
_LATE_TAB_SECONDS = 1.0
_ONE_WORD_SECONDS = 0.3
_WIDE, _TALL = 100, 30
_NEVER = float("-inf")


class MainScreen(Screen[None]):
    DEFAULT_CSS = frame.CSS
    SCOPED_CSS = False
    AUTO_FOCUS = "Prompt"
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (_WIDE, "wide")]  # noqa: RUF012 - Textual's own attribute
    VERTICAL_BREAKPOINTS = [(0, "short"), (_TALL, "tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "review", "go to the review", id="review", tooltip="go to a waiting review, or the next pane"),
        Binding("tab", "next_pane", show=False),
        Binding("escape", "back", "back"),
        Binding("escape", "stop", "stop", id="stop", tooltip="stop the turn; otherwise back to the prompt"),
        Binding("f4", "go", "accept and go", id="go", tooltip="leave plan mode, and carry out the plan"),
        Binding("ctrl+l", "changes", "changes", id="changes", tooltip="open or close the Changes pane"),
        Binding("ctrl+o", "command('model')", "models", id="models"),
        Binding("ctrl+r", "command('sessions')", "sessions", id="sessions"),
        Binding("ctrl+n", "command('new')", "new", id="new", tooltip="new session"),
        Binding("ctrl+p", "palette", "palette", id="palette", tooltip="command palette"),
        Binding("ctrl+f", "command('find')", "find in the log", show=False, id="find"),
        Binding("ctrl+t", "command('approve')", "edits unasked: on or off", show=False, id="auto_edits"),
        Binding("ctrl+c", "interrupt", "copy, clear or stop; twice quits", False, id="interrupt"),
        Binding("ctrl+d", "leave", "quit, if the prompt is empty", show=False, id="leave"),
        Binding("f2", "command('again')", "another route", id="again", tooltip="take the last prompt by another route"),
        Binding("f3", "command('plan')", "plan mode: on or off", show=False, id="plan"),
        Binding("f1", "help", "help", id="help"),
    ]

    panes: "Panes"
    """There once `conversation` is."""

    def __init__(self, config: Config, root: Path, session: "Session | None", look: Look) -> None:
        super().__init__()
        self._compositor = SparingCompositor()
        self.config = config
        self.root = root
        self.look = look
        self.frame = frame.Frame(root, self._take_back)
        self.prompt = self.frame.prompt
        self.conversation: Conversation | None = None
        self.saved_session = ""
        """After the app has closed, the id of the session that was open, if it was ever saved."""
        self.can_type = asyncio.Event()
        """Set once the prompt has the focus. Until then a key would go nowhere."""
        self._session = session
        self._history = PromptHistory(config.folders.data)
        self._log_letters: list[events.Key] = []
        self._loaded = asyncio.Event()
        self._in_order = asyncio.Lock()
        self._interrupted_at = self._offered_at = _NEVER

    @property
    def commands(self) -> Mapping[str, str]:
        return self.panes.completions.commands if self.conversation else SUMMARIES

    def compose(self) -> ComposeResult:
        # Set here, the classes save restyling every widget at the first resize.
        width, height = self.app.size
        self.add_class("narrow" if width < _WIDE else "wide", "short" if height < _TALL else "tall")
        return self.frame.compose()

    def on_mount(self) -> None:
        self.can_type.set()
        self.call_after_refresh(self._load)

    async def on_unmount(self) -> None:
        self.app.workers.cancel_all()
        waiting = []
        if self.conversation:
            waiting = self.conversation.waiting
            if self.conversation.commit_message:
                waiting.append(f"/commit {self.conversation.commit_message}")
        # What was typed and never sent goes in too, so that quitting does not lose it.
        self._history.add(*waiting, *self.prompt.recall.finish(self.prompt.full_text))
        if self.conversation:
            self.saved_session = await self.conversation.close()

    @work
    async def _load(self) -> None:
        """All but the prompt is imported after the first paint, and off the loop, so that typing can start at once."""
        await asyncio.sleep(0.05)  # keys typed during start-up are drawn first
        if not gc.isenabled():
            # What start-up made stays for good, so no collection need look at it.
            gc.freeze()
            gc.enable()
        self.prompt.recall.load(self._history.read())
        module = await asyncio.to_thread(import_module, "treadle.ui.panes")
        self.panes = module.Panes(self.frame, self.look.palette, self.config.folders.data, self._type_in_prompt)
        await self.panes.mount(self)
        if not self._session:
            self.panes.transcript.greet(Folder=[(self.frame.folder, "")])
        module = await asyncio.to_thread(import_module, "treadle.ui.conversation")
        try:
            self.conversation = module.Conversation(self, self.panes, self.look, self._session)
        except TreadleError as error:
            self.app.exit(return_code=1, message=Text(printable(f"treadle: {error}")))
            return
        await self.conversation.show_session()
        if self.look.problem:
            self.conversation.say(self.look.problem, "warning")
        self.look.watch()
        self.conversation.prepare_model()
        self.conversation.read_ahead.start()
        self.refresh_bindings()
        self._loaded.set()
        # The first prompt needs this, and would otherwise wait for it.
        await asyncio.to_thread(import_module, "treadle.ui.commands")

    @work
    async def on_prompt_sent(self, event: Prompt.Sent) -> None:
        conversation = await self._ready()
        from treadle.ui import commands

        self.set_timer(REACTION_SECONDS, self._offer_review)
        async with self._in_order:
            await commands.submit(conversation, event.text)

    @work
    async def on_prompt_pasted(self, event: Prompt.Pasted) -> None:
        conversation = await self._ready()
        conversation.agent.note_pasted(event.text)

    @work
    async def on_prompt_emptied(self, event: Prompt.Emptied) -> None:
        await asyncio.to_thread(self._history.add, *event.texts)

    def on_text_area_changed(self) -> None:
        if self.conversation:
            self.conversation.read_ahead.start()

    def steer_key(self, key: events.Key) -> None:
        """A letter that means nothing in the log is the start of a prompt, with any of the log's letters just before.

        The app calls this before it sends the key on, so that the rest of a burst follows the focus.
        """
        if self.focused is not self.panes.transcript or not key.is_printable:
            self._log_letters = []
            return
        if self._log_letters and key.time - self._log_letters[-1].time > _ONE_WORD_SECONDS:
            self._log_letters = []
        if key.key not in self.active_bindings:
            self._type_in_prompt("".join(letter.key for letter in self._log_letters))
            self._log_letters = []
        elif key.key == key.character:
            self._log_letters.append(key)

    def on_paste(self, event: events.Paste) -> None:
        self._type_in_prompt("")
        self.prompt.paste(event.text)

    def on_review_pane_waiting(self) -> None:
        self.panes.set_asking(True)
        self.refresh_bindings()
        self.set_timer(REACTION_SECONDS, self._offer_review)
        if self.conversation:
            self.conversation.ring()

    def on_review_pane_answered(self) -> None:
        self.on_review_pane_ended()

    def on_review_pane_ended(self) -> None:
        if not self.panes.review.waiting:
            self.panes.set_asking(False)
            if self.panes.review.has_focus_within:
                self._type_in_prompt("")

    def on_review_pane_failed(self, event: "ReviewPane.Failed") -> None:
        self.panes.transcript.add_notice(event.text, "warning")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if not self.conversation:
            return action not in ("review", "back", "stop", "changes", "page", "go") and parameters != ("again",)
        if action == "review":
            return self.panes.review.waiting and self.focused is not self.panes.review.view
        if parameters == ("again",):
            return self.conversation.agent.routed is not None and not self.conversation.busy
        if action == "go":
            agent = self.conversation.agent
            return agent.planning and not self.conversation.busy and bool(agent.answered_prompt())
        stops = self.conversation.busy and not self.conversation.changes.in_front
        away = self.focused is not self.prompt or self.has_class("changes")
        if action == "stop":
            return stops or away
        if action == "back":
            return away and not stops
        return True

    def action_review(self) -> None:
        self.set_focus(self.panes.review.view)

    def action_next_pane(self) -> None:
        """Someone who reached for the key to go to the review, just as it took the focus, should end up there."""
        just_offered = time.monotonic() - self._offered_at < _LATE_TAB_SECONDS
        self._offered_at = _NEVER
        if not (just_offered and self.panes.review.waiting):
            self.focus_next()

    def action_stop(self) -> None:
        """While the user looks through the changes, this only closes them."""
        assert self.conversation
        if self.conversation.changes.in_front or not self.conversation.busy:
            self.conversation.changes.close()
        else:
            self.conversation.stop()
        self._type_in_prompt("")

    def action_back(self) -> None:
        """The same key under another name, so that the hints do not say "stop" when it would not."""
        self.action_stop()

    def action_interrupt(self) -> None:
        now = time.monotonic()
        busy = self.conversation and self.conversation.busy
        again = now - self._interrupted_at < _SECOND_PRESS_SECONDS
        self._interrupted_at = _NEVER
        selected = self.get_selected_text() or self.prompt.selected_text
        if selected:
            self.app.copy_to_clipboard(selected)
            self.clear_selection()
            self.prompt.move_cursor(self.prompt.cursor_location)
        elif self.prompt.text:
            self.prompt.empty()
            # During a turn, the next press means stop.
            if not busy:
                self._interrupted_at = now
        elif again:
            self.app.exit()
        else:
            self._interrupted_at = now
            if self.conversation:
                self.conversation.stop()
            self.notify("Press it again to quit.", timeout=_SECOND_PRESS_SECONDS)

    def action_leave(self) -> None:
        if self.focused is self.prompt and not self.prompt.text:
            self.app.exit()

    def action_page(self, by: int) -> None:
        if by < 0:
            self.panes.transcript.scroll_page_up()
        else:
            self.panes.transcript.scroll_page_down()

    def action_go(self) -> None:
        self.action_command("plan", "go")

    def action_changes(self) -> None:
        if self.conversation and self.has_class("changes"):
            self.conversation.changes.close()
        else:
            self.action_command("diff", "session")

    @work
    async def action_command(self, name: str, argument: str = "") -> None:
        conversation = await self._ready()
        from treadle.ui import commands

        await commands.run(conversation, name, argument)

    @work
    async def action_palette(self) -> None:
        conversation = await self._ready()
        from treadle.ui import commands

        await commands.palette(conversation)

    async def action_help(self) -> None:
        await self.app.run_action("help")

    async def _ready(self) -> "Conversation":
        """Wait for the start-up. Import nothing heavy before this, or the loop would wait for `_load`'s thread."""
        await self._loaded.wait()
        assert self.conversation
        return self.conversation

    def _take_back(self) -> str | None:
        if not self.conversation:
            return None
        return self.conversation.take_back()

    def _type_in_prompt(self, text: str) -> None:
        """Leave full screen, focus the prompt at once, and type `text` into it."""
        self.remove_class("full")
        self.set_focus(self.prompt)
        if text:
            self.prompt.type(text)

    def _offer_review(self) -> None:
        """Give a waiting review the focus, unless the user is typing."""
        if self.panes.review.waiting and not self.prompt.text and self.focused in (self.prompt, None):
            if self.prompt.in_use:
                self.set_timer(REACTION_SECONDS, self._offer_review)
            else:
                self._offered_at = time.monotonic()
                self.action_review()
