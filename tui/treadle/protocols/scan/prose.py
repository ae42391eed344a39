"""Dividing a reply into prose, thinking and what looks like calls.

`Prose.read` is the outermost parser. It passes text on as prose up to a character that could begin something else,
and then looks closer. Code in backticks, quoted lines and patches are passed over whole, so that a call inside one
stays text. Thinking is set apart, and the special tokens that a server has left in the text are dropped.
"""

import re
from dataclasses import dataclass, field

import regex

from treadle.changes.blocks import SEARCH
from treadle.changes.indentation import indent_of
from treadle.changes.patches.passages import FILE
from treadle.messages import PROGRESS, Text, Thinking
from treadle.protocols.aliases import Toolbox
from treadle.protocols.scan.candidates import Candidate, candidate
from treadle.protocols.scan.dialects import CLOSER
from treadle.protocols.scan.dialects.harmony import HEADER
from treadle.protocols.scan.source import END, GAP, Parse, Source
from treadle.protocols.thinking import THINKING_END, THINKING_START, thinking_end
from treadle.quoting import Fence

# The look-aheads only save time: they pass over brackets that what has arrived already rules out.
_NOTABLE = re.compile(r"[`\n]|<(?![^A-Za-z_/|｜ ]| [^|｜])|\{(?![^\s\"'])|\[(?![^\sA-Za-z_/{])")
_INDENT_END = re.compile(r"[^ \t\n]")
_LINE_END = re.compile("\n")
_NOTHING = re.compile("(?!)")
_TICK_OR_LINE_END = re.compile("[`\n]")
_NO_TICK = re.compile("[^`]")
_LINE_KEPT = 300
_BLOCK_END = rf"(?P<marker>[ \t]{{0,40}}[+>]{{3,20}} ?(?:REPLACE|UPDATED))|</think>|{END}"

_STRAY = (
    rf"{CLOSER}|</function>|<end_of_turn>|<turn\|>|<｜end▁of▁sentence｜>"
    r"|<\|(?:end|return|eot_id|eot|eom|message|im_end|endoftext|(?:START|END)_(?:TEXT|RESPONSE))\|>"
)
_RESULT = r"<tool_(?:result|response)[ >]|<\|tool_response>|<｜tool▁outputs?▁begin｜>|\[TOOL_RESULTS\]"
_TOKEN = (
    f"(?P<thinking>{THINKING_START})|(?P<thought>{THINKING_END})|(?P<header>{HEADER})"
    f"|(?P<stray>{_STRAY})|(?P<result>{_RESULT})|(?P<progress><{PROGRESS}>)"
)


@dataclass
class Prose:
    source: Source
    toolbox: Toolbox
    stretches: list[list[str]] = field(default_factory=lambda: [[]])
    """The prose before each candidate, and after the last."""
    candidates: list[Candidate] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    progress: str = ""
    """A checklist that stands outside any call."""
    still_thinking: bool = False
    invented: int | None = None
    """Where in `source.taken` the model began to make up a call's result, if it did."""
    _has_thought: bool = False
    _to_user: bool = False
    _last: str = "\n"
    """The last character of prose that is not a space or a tab."""
    _line: str = ""
    """The beginning of the current line of prose."""

    def read(self) -> Parse[None]:
        source = self.source
        while True:
            line_start = self._last == "\n"
            first = yield from source.run(_INDENT_END if line_start else _NOTABLE, self._say)
            if first == END:
                return
            if first == "`" or (first == "~" and line_start):
                yield from self._code()
            elif first == ">" and line_start:
                yield from source.run(_LINE_END, self._say)
            elif first == "\n":
                yield from self._next_line()
            elif found := (yield from candidate(source, self.toolbox, self._last == "\n")):
                self._note(found)
            elif first in "<[t" and (yield from self._token()):
                continue
            else:
                self._say(source.advance(1))

    def _say(self, text: str) -> None:
        """Add text to the prose."""
        self.stretches[-1].append(text)
        self.source.shown.append(Text(text))
        self._last = text.rstrip(" \t")[-1:] or self._last
        self._line = (self._line + text).rpartition("\n")[2][:_LINE_KEPT]

    def _next_line(self) -> Parse[None]:
        """Take a line's end. If that line began a patch, take the patch as prose too: it holds a file's text."""
        source, line = self.source, self._line
        self._say(source.advance(1))
        if SEARCH.fullmatch(line):
            end = yield from source.peek(_BLOCK_END)
            while not end:
                yield from self._rest_of_line()
                end = yield from source.peek(_BLOCK_END)
            if end["marker"]:
                self._say(source.advance(len(end[0])))
        elif line.startswith("@@") or FILE.fullmatch(line):
            while (yield from source.next()) in " +-@\\\r\n":
                yield from self._rest_of_line()

    def _rest_of_line(self) -> Parse[None]:
        if (yield from self.source.run(_LINE_END, self._say)) != END:
            self._say(self.source.advance(1))

    def _think(self, text: str) -> None:
        self.thoughts.append(text)
        self.source.shown.append(Thinking(text))

    def _note(self, found: Candidate) -> None:
        """Keep a candidate, and begin the next stretch of prose. One with neither calls nor a fault is prose."""
        if found.calls or found.fault:
            found.to_user = self._to_user and "<|message|>" not in found.raw
            self.candidates.append(found)
            self.stretches.append([])
            self._last = "\n"
            self._line = ""
        else:
            self._say(found.raw)

    def _token(self) -> Parse[bool]:
        """Take a special token, if one is next and is not merely mentioned. Gives whether it did."""
        source = self.source
        token = yield from source.peek(_TOKEN)
        if not token:
            return False
        in_sentence = self._last.isalnum() or self._last in "\"'(,"
        if in_sentence and (yield from source.peek(rf"{re.escape(token[0])}(?: [a-z]|[\"'),.])")):
            return False
        closes_no_call = token["stray"] and token[0].startswith("</") and not self.candidates
        if closes_no_call:
            return False
        if token["result"]:
            if self._last == "\n":
                # The model is making up a result, so all the rest is dropped.
                self.invented = len(source.taken)
                yield from source.run(_NOTHING)
            return self.invented is not None
        source.advance(len(token[0]))
        yield from self._after_token(token)
        return True

    def _after_token(self, token: regex.Match[str]) -> Parse[None]:
        """Read what a token opens. A stray one opens nothing."""
        source = self.source
        if token["thinking"]:
            yield from self._thinking(thinking_end(token["tag"]))
        elif token["header"] and re.search(r"analysis|to=self\b", token[0]):
            yield from self._thinking(r"<\|(?:end|eom)\|>|(?P<kept><\|start\|>|<\|channel\|>)")
        elif token["thought"] and (self.candidates or not self._has_thought):
            self._move_all_to_thinking()
        elif token["progress"]:
            mark = len(source.taken)
            yield from source.until("<", r"</?[\w|｜]")
            self.progress = source.since(mark).strip()
            yield from source.take(f"</{PROGRESS}>")
        elif token["header"]:
            self._last = "\n"
            self._to_user = bool(re.search(r"\bto=user\b", token[0]))

    def _thinking(self, closer: str) -> Parse[None]:
        """Read thinking up to `closer`, which is taken too unless its group `kept` matched."""
        end = yield from self.source.until("<[", closer, self._think)
        if end and not end.groupdict().get("kept"):
            self.source.advance(len(end[0]))
        self.still_thinking = end is None
        self._has_thought = True
        self._last = "\n"

    def _move_all_to_thinking(self) -> None:
        """Some templates open the thinking themselves, so all before a lone closing tag was thought."""
        for stretch, found in zip(self.stretches, [*self.candidates, Candidate()], strict=True):
            self.thoughts += [*stretch, found.raw]
        self.stretches = [[]]
        self.candidates = []
        self._has_thought = True
        self._last = "\n"

    def _code(self) -> Parse[None]:
        """Read what begins with a backtick or a tilde: a fenced block, code in a line, or a mere tilde."""
        source = self.source
        opener = yield from source.take(r"(?:`{3,20}|~{3,20})[^`~\n]{0,100}\n")
        if opener:
            # Models also open a block at the end of a sentence.
            fence = Fence.opened_by(indent_of(self._line) + opener[0])
            if fence:
                yield from self._block(opener[0], fence)
                return
        if (yield from source.next()) == "~":
            self._say(source.advance(1))
            return
        # Code in a line is a quotation. It ends with as many backticks as it began with, or with the line.
        opening = yield from self._ticks()
        while (yield from source.run(_TICK_OR_LINE_END, self._say)) == "`":
            closing = yield from self._ticks()
            if closing == opening:
                return

    def _ticks(self) -> Parse[int]:
        """Take a run of backticks as prose, and give its length."""
        mark = len(self.source.taken)
        yield from self.source.run(_NO_TICK, self._say)
        return len(self.source.since(mark))

    def _block(self, opener: str, fence: Fence) -> Parse[None]:
        """A block that holds nothing but calls is one candidate. Any other is code, in which nothing is looked for."""
        source = self.source
        mark = len(source.taken)
        block = Candidate(marked=False, fenced=True)
        ticks = f"{fence.mark}{fence.mark[0]}{{0,20}}"
        closer = rf"{ticks}[ \t\r]{{0,20}}[\n<{END}]"
        while not block.fault:
            yield from source.blanks()
            found = yield from candidate(source, self.toolbox, line_start=True)
            if not found or not (found.calls or found.fault):
                break
            block.calls += found.calls
            block.fault = found.fault
            yield from source.take(rf"{GAP}(?:{CLOSER})|[,;\]}}]")
        known = all(self.toolbox.knows(call.name) for call in block.calls)
        if known and (block.calls or block.fault):
            end = yield from source.peek(rf"{GAP}(?:{closer}|{END})")
            if end:
                source.advance(len(end[0].rstrip(f"\n<{END}")))
                block.raw = opener + source.since(mark)
                self._note(block)
                return
        self._say(opener + source.since(mark))
        yield from self._rest_of_block(fence, ticks)

    def _rest_of_block(self, fence: Fence, ticks: str) -> Parse[None]:
        """Take a code block as prose, up to its closing fence, which the expression `ticks` matches."""
        source = self.source
        while True:
            if not self._line.strip():
                # A special token may follow the closing fence on its line.
                end = yield from source.take(rf"{ticks}(?=<)")
                if end:
                    self._say(end[0])
                    return
            stop = yield from source.run(_LINE_END, self._say)
            if stop == END or fence.closed_by(self._line):
                return
            if SEARCH.fullmatch(self._line):
                yield from self._next_line()
            else:
                yield from self._rest_of_line()
