"""How each part of a conversation looks in the log."""

from collections.abc import Iterable, Sequence

from rich.segment import Segment

from treadle.events import CallFinished, CallStarted, Replied
from treadle.messages import Message
from treadle.quoting import fenced_blocks
from treadle.replay import Added, PastEvent, Prompted
from treadle.ui.lines.markdown import PlainLines
from treadle.ui.lines.rows import Row, shown, wrap
from treadle.ui.lines.streams import MarkdownStream, split_lines, text_blocks
from treadle.ui.lines.view import Block
from treadle.ui.log.folds import Aside, CallLine, Fold, Thought
from treadle.ui.theme import Palette

_NOTICES = {"info": ("muted", "· "), "warning": ("warning", "! "), "error": ("error", "✗ ")}
_MOST_PROMPT_LINES = 12
_SHOWN_PROMPT_LINES = 6


class PromptLines(PlainLines):
    """What the user said, on a band of its own so that each turn is easy to find."""

    __slots__ = ()

    def layout(self, width: int, palette: Palette) -> list[Row]:
        rows: list[Row] = []
        for line in self.lines:
            lead = Segment("  " if rows else "› ", palette["primary"])
            rows += wrap([Segment(shown(line), palette["primary"])], width, [lead], fill=palette["band"])
        return rows


def prompt_blocks(text: str, first: bool) -> list[Block]:
    """A prompt between blank lines. The rest of a long one is folded away."""
    blocks: list[Block] = []
    if not first:
        blocks.append(Block())
    lines = split_lines(text)
    if len(lines) > _MOST_PROMPT_LINES:
        rest = lines[_SHOWN_PROMPT_LINES:]
        blocks.append(PromptLines(lines[:_SHOWN_PROMPT_LINES]))
        blocks.append(Aside(f"{len(rest):,} more lines", "\n".join(rest)))
    else:
        blocks.append(PromptLines(lines))
    return [*blocks, Block()]


def reply_blocks(message: Message) -> list[Block]:
    blocks: list[Block] = []
    if message.thinking:
        blocks.append(Thought(message.thinking, message.thinking_seconds))
    MarkdownStream(blocks).feed(message.content + "\n")
    return blocks


def gap_after(blocks: Sequence[Block]) -> list[Block]:
    """A blank line parts a step's calls from the reply that follows them."""
    if blocks and isinstance(blocks[-1], CallLine):
        return [Block()]
    return []


def gap_before_call(blocks: Sequence[Block]) -> list[Block]:
    """A blank line parts a reply's words from its calls."""
    if not blocks:
        return []
    after_blank_line = type(blocks[-1]) is Block
    if after_blank_line or isinstance(blocks[-1], Fold):
        return []
    return [Block()]


def notice_blocks(text: str, level: str = "info") -> list[Block]:
    """A notice may quote something, such as a malformed call, in a code fence."""
    style, mark = _NOTICES[level]
    quote = next(iter(fenced_blocks(text)), None)
    if not quote:
        return text_blocks(text, style, mark)
    blocks = text_blocks(text[: quote.start].rstrip(), style, mark)
    blocks += text_blocks(quote.body.rstrip(), "muted", "    ")
    rest = text[quote.end :].strip()
    if rest:
        blocks += text_blocks(rest, style, "  ")
    return blocks


def check_blocks(finished: CallFinished) -> list[Block]:
    """The line for the project's check, if this call's result tells of it."""
    if finished.check_as_call is None:
        return []
    started, ended = finished.check_as_call
    line = CallLine(started)
    line.finish(ended)
    return [line]


def past_blocks(past: Iterable[PastEvent]) -> list[Block]:
    """The blocks of a saved conversation. Nothing is laid out yet, so this is quick and needs no screen."""
    blocks: list[Block] = []
    unfinished: list[CallLine] = []
    own_command = ""
    for event in past:
        match event:
            case Prompted(message):
                own_command = message.content[1:] if message.content.startswith("!") else ""
                blocks += prompt_blocks(message.content, first=not blocks)
            case Replied(message):
                unfinished = []
                _add_reply(blocks, message)
            case CallStarted():
                line = CallLine(event, own_command)
                unfinished.append(line)
                if event.has_row:
                    blocks += [*gap_before_call(blocks), line]
            case CallFinished() if unfinished:
                # Results are saved in the order of their calls.
                _finish_call(blocks, unfinished.pop(0), event)
            case Added(message):
                blocks.append(Aside(message.summary, message.content))
    return blocks


def _finish_call(blocks: list[Block], line: CallLine, finished: CallFinished) -> None:
    line.finish(finished.without_check)
    if not finished.joined and not finished.check:
        return
    index = next(at for at in reversed(range(len(blocks))) if blocks[at] is line)
    if finished.joined:
        del blocks[index]
    else:
        blocks[index + 1 : index + 1] = check_blocks(finished)


def _add_reply(blocks: list[Block], message: Message) -> None:
    said = reply_blocks(message)
    if said:
        blocks += [*gap_after(blocks), *said]
    if message.partial:
        blocks += notice_blocks("The reply was cut short.")
