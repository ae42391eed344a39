"""The conversation, as a scrolling log.

A reply is drawn while it streams. Its blocks grow in a list of their own, and each is placed in the log when it first
appears, since a notice may come in between. If the finished message differs from what was streamed, as when a call
was taken out of its text, the placed blocks are replaced by the message's.
"""

import re
from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType

from treadle.events import CallFinished, CallStarted
from treadle.messages import Message
from treadle.ui.lines.streams import MarkdownStream
from treadle.ui.lines.view import Block, BlockView, Position
from treadle.ui.log.entries import check_blocks, gap_after, gap_before_call, notice_blocks, prompt_blocks, reply_blocks
from treadle.ui.log.folds import CallLine, Fold, Thought
from treadle.ui.log.welcome import Fact, Welcome
from treadle.ui.theme import Palette


class Transcript(BlockView):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("k", "step(-1)", "previous call", id="log_previous"),
        Binding("j", "step(1)", "next call", id="log_next"),
        Binding("enter,space", "fold", "open", id="log_open", tooltip="open or close a result or the thinking"),
        Binding("n", "again(-1)", "earlier match", id="find_earlier"),
        Binding("N", "again(1)", "later match", id="find_later"),
    ]

    def __init__(self, palette: Palette) -> None:
        super().__init__(palette)
        self.following = self.follows = True
        self.own_command = ""
        """What the user last ran with `!`."""
        self._calls: dict[str, int] = {}
        """The index of the block of each call that has not finished, by the call's id."""
        self._match = Position(0, 0)
        self.begin_reply()

    def show(self, blocks: list[Block]) -> None:
        self.marked = None
        self._calls = {}
        self.set_blocks(blocks, follow=True)
        self.begin_reply()

    @property
    def welcome(self) -> Welcome | None:
        if self.blocks and isinstance(self.blocks[0], Welcome):
            return self.blocks[0]
        return None

    def greet(self, **facts: Sequence[Fact]) -> None:
        """Add to the first screen, if the conversation has not begun."""
        if not self.blocks:
            self.show([Welcome(self.size.height)])
        if self.welcome:
            self.welcome.facts |= facts
            self.altered(0)

    def add_prompt(self, text: str) -> None:
        self._end_welcome()
        self.following = True
        self.marked = None
        self.refresh()
        self.add(prompt_blocks(text, first=not self.blocks))

    def add(self, blocks: list[Block]) -> None:
        self.blocks += blocks
        self.changed(len(self.blocks) - len(blocks))

    def add_notice(self, text: str, level: str = "info") -> None:
        self.add(notice_blocks(text, level))

    def begin_reply(self) -> None:
        self._reply: list[Block] = []
        self._placed: dict[Block, int] = {}
        self._markdown = MarkdownStream(self._reply)
        self._thought: Thought | None = None
        self._streamed: list[str] = []

    def stream(self, thinking: str, text: str) -> None:
        """Show more of the reply."""
        since = len(self.blocks)
        if thinking:
            self._thought = self._thought or Thought()
            self._thought.text += thinking
            self._thought.rows = None
            since = self._place(self._thought)
        if text:
            self._streamed.append(text)
            known = max(len(self._reply) - 1, 0)
            self._markdown.feed(text)
            for block in self._reply[known:]:
                since = min(since, self._place(block))
        self.changed(since)

    def end_reply(self, message: Message) -> None:
        since = min(self._placed.values(), default=len(self.blocks))
        same_text = "".join(self._streamed).strip() == message.content.strip()
        if same_text and bool(self._thought) == bool(message.thinking):
            self._markdown.feed("\n")
            for block in self._reply:
                self._place(block)
            if self._thought:
                self._thought.seconds = message.thinking_seconds
                self._thought.rows = None
        else:
            self.blocks[since:] = [block for block in self.blocks[since:] if block not in self._placed]
            if said := reply_blocks(message):
                self.blocks += [*gap_after(self.blocks), *said]
            self.cursor = None
        self.changed(since)
        self.begin_reply()

    def start_call(self, started: CallStarted) -> None:
        if not started.has_row:
            return
        self._end_welcome()
        self.add(gap_before_call(self.blocks))
        self._calls[started.call.id] = len(self.blocks)
        self.add([CallLine(started, self.own_command)])

    def call_output(self, call_id: str, text: str) -> None:
        if line := self._line(call_id):
            line.add_output(text)
            self.altered(self._calls[call_id])

    def call_waiting(self, waiting: bool) -> None:
        for call_id in self._calls:
            if line := self._line(call_id):
                line.summary = "waiting" if waiting else ""
                self.altered(self._calls[call_id])

    def finish_call(self, finished: CallFinished) -> None:
        line = self._line(finished.call_id)
        if line is None:
            return
        index = self._calls.pop(finished.call_id)
        if finished.joined:
            self._remove(index)
            return
        line.finish(finished.without_check)
        self.altered(index)
        self.add(check_blocks(finished))

    def find(self, text: str) -> bool:
        """Mark `text` everywhere, and go to its last appearance."""
        self.marked = re.compile(re.escape(text), re.IGNORECASE) if text else None
        self._match = Position(len(self.blocks), 0)
        self.cursor = None
        self.refresh()
        self.refresh_bindings()
        return self._seek(-1)

    def activate(self, index: int) -> None:
        block = self.blocks[index]
        if isinstance(block, Fold):
            block.open = not block.open
            self.following = False
            self.altered(index)
            self.reveal(index)

    def on_resize(self) -> None:
        if self.welcome:
            self.welcome.height = self.size.height
            self.welcome.rows = None
            self.refresh()

    def on_blur(self) -> None:
        self.cursor = None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "again" or self.marked is not None

    def action_step(self, by: int) -> None:
        self.move_cursor(-1 if self.cursor is None else by)

    def action_fold(self) -> None:
        if self.cursor is None:
            self.move_cursor(-1)
        if self.cursor is not None:
            self.activate(self.cursor)

    def action_again(self, by: int) -> None:
        if not self._seek(by):
            self.app.clear_notifications()
            self.notify("No more matches that way.")

    def _remove(self, index: int) -> None:
        """Take out the line of a call. No reply is streaming then, so only other calls' places move."""
        del self.blocks[index]
        for call_id, place in self._calls.items():
            if place > index:
                self._calls[call_id] = place - 1
        self.cursor = None
        self.changed(index)

    def _end_welcome(self) -> None:
        if self.welcome:
            self.show(self.blocks[1:])

    def _seek(self, by: int) -> bool:
        """Go to the next match, or with -1 to the one before. Return whether there is one."""
        if not self.marked:
            return False
        start = min(self._match.block, len(self.blocks) - 1)
        end = len(self.blocks) if by > 0 else -1
        for index in range(start, end, by):
            matches = self._matches_in(index, self.marked)
            if by > 0:
                onward = [match for match in matches if match > self._match]
            else:
                onward = [match for match in reversed(matches) if match < self._match]
            if onward:
                self._match = onward[0]
                self.reveal(*self._match)
                return True
        return False

    def _matches_in(self, index: int, pattern: re.Pattern[str]) -> list[Position]:
        """The rows of a block that match. A fold that hides a match is opened."""
        block = self.blocks[index]
        if not pattern.search(block.source):
            return []
        if isinstance(block, Fold) and pattern.search(block.text):
            block.open = True
            block.rows = None
        matches = [Position(index, at) for at, row in enumerate(self.rows_of(index)) if pattern.search(row.text)]
        # A match that is wrapped over two rows is in neither.
        return matches or [Position(index, 0)]

    def _line(self, call_id: str) -> CallLine | None:
        if call_id not in self._calls:
            return None
        block = self.blocks[self._calls[call_id]]
        return block if isinstance(block, CallLine) else None

    def _place(self, block: Block) -> int:
        """Add a block of the reply to the log, unless it is there. Return its index."""
        if not self._placed:
            self.blocks += gap_after(self.blocks)
        if block not in self._placed:
            self._placed[block] = len(self.blocks)
            self.blocks.append(block)
        return self._placed[block]
