"""Arguments as raw text between tags, which several dialects spell in their own ways.

Nothing in a value is escaped, so a file's text may hold any tag, even its own closing tag or a whole call. A closing
tag therefore ends a value only where the call goes on from there, with another argument or with its own end. A tag
that fails this test is noted, and if the reply ends with the value still open, the reader goes back to it. Models
also forget closing tags, so the next argument's tag or the call's end can end a value too.
"""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from treadle.events import Draft
from treadle.messages import PROGRESS, ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.scan.source import END, GAP, CutOff, Malformed, Parse, Source
from treadle.protocols.scan.transport import BODIES, unwrapped

# Arguments of other agents' tools that may follow a file's text.
_FOREIGN = ("line_count", "start_line", "end_line", "requires_approval", "explanation", "overwrite", "append", "mode")
_PAIR = ("old_text", "new_text")
_GROUP = r"</?(?:edits?|args|arguments|parameters|params)>"
_GROUP_END = _GROUP.replace("/?", "/")
_WRAPPER = r"</?(?:\w{1,20}:)?(?:tool_calls?|function_calls)>"


@dataclass(frozen=True, slots=True)
class Markup:
    """The regular expressions for one dialect's tags."""

    call: str
    call_end: str
    argument: str
    """Its group `key` is the argument's name."""
    argument_end: str
    """KEY stands for the argument's name."""
    bare: bool = False
    """An argument's tag is only its name, as any tag in a file may be."""


@dataclass
class Elements:
    """Reads one call, from after its opening tag."""

    source: Source
    toolbox: Toolbox
    markup: Markup
    tool: str
    values: dict[str, str] = field(default_factory=dict)
    _pairs: list[dict[str, str]] = field(default_factory=list)
    """The earlier edits of a call that lists several."""

    def read(self) -> Parse[list[ToolCall]]:
        source, markup = self.source, self.markup
        while True:
            first = yield from source.blanks()
            if (yield from source.take(markup.call_end)) or (yield from source.peek("</tool_call>")):
                break
            if self.values and not source.truncated and (yield from self._is_left_open(first)):
                break
            group = yield from source.peek(rf"({_GROUP}){GAP}<")
            if group:
                source.advance(len(group[1]))
                continue
            tag = yield from source.expect(markup.argument, "an argument's tag or the call's closing tag")
            written = tag["key"]
            key = self._key(written)
            if key == "old_text" and all(each in self.values for each in _PAIR):
                self._pairs.append({each: self.values.pop(each) for each in _PAIR})
            if key in self.values:
                raise Malformed(f"{written} is given twice; make one call for each")
            self.values[key] = yield from self._value(written)
        return [ToolCall(self.tool, self._arguments())]

    def _is_left_open(self, first: str) -> Parse[bool]:
        """Whether the model has gone on without closing the call. Words before its closing tag are a fault."""
        if first == "<":
            return bool((yield from self.source.take(rf"</\w{{1,20}}{END}")))
        return not (yield from self.source.peek(rf"[^<]{{0,2000}}(?:{self.markup.call_end}|{self.markup.argument})"))

    def _arguments(self) -> dict[str, Any]:
        if not self._pairs:
            return unwrapped(self.values)
        common = {key: text for key, text in self.values.items() if key not in _PAIR}
        first, *rest = (unwrapped(common | pair) for pair in (*self._pairs, self.values))
        edits = []
        for edit in rest:
            edits.append({key: text for key, text in edit.items() if key not in common})
        return first | {"edits": edits}

    def _key(self, written: str) -> str:
        """Our name for the argument that the model calls `written`."""
        return self.toolbox.argument(self.tool, written) or written

    def _is_awaited(self, written: str, current: str) -> bool:
        """Whether `written` names an argument that may still come after the `current` one."""
        is_known = self.toolbox.argument(self.tool, written) or written in _FOREIGN
        key = self._key(written)
        if not is_known or key == self._key(current):
            return False
        # A call may list several edits, each beginning with its old text.
        return key not in self.values or key == "old_text"

    def _value(self, written: str) -> Parse[str]:
        """Read the value of the argument `written`, from after its opening tag."""
        source, markup = self.source, self.markup
        closer = markup.argument_end.replace("KEY", re.escape(written))
        tags = f"(?P<closer>{closer})|(?P<end>{markup.call_end})|{markup.call}|{markup.argument}"
        value = _Value(source, self._key(written), self.values.get("path", "").strip())
        while tag := (yield from source.until("<", tags, value.add)):
            # Asked apart, since a nested call's opening tag can read as an argument's until more has arrived.
            opens_call = bool((yield from source.peek(markup.call)))
            if opens_call or value.open_calls:
                value.count_quoted_call(opens=opens_call, closes=bool(tag["end"]))
            elif tag["closer"]:
                if (yield from self._closes_value(tag[0], written, value)):
                    source.advance(len(tag[0]))
                    return value.text
                value.note_possible_end(tag[0])
                value.open_tags = max(0, value.open_tags - 1)
            elif tag["end"]:
                if (yield from self._ends_call(value)):
                    return self._unclosed(value.text)
                value.note_possible_end("")
            elif self._begins_next(tag["key"], written, value):
                return value.text
            elif tag["key"] == written or not markup.bare:
                value.open_tags += 1
            value.add(source.advance(1))
        text = value.rewind_to_possible_end()
        return text if value.was_closed else self._unclosed(text)

    def _begins_next(self, key: str, written: str, value: "_Value") -> bool:
        """Whether an argument's tag in a value shows that the value's closing tag is missing."""
        awaited = self._is_awaited(key, written)
        if self.markup.bare:
            return awaited and value.at_line_start and not value.is_body
        if awaited and value.at_line_start:
            return True
        is_new = self._key(key) not in (*self.values, self._key(written))
        return is_new and (not value.is_body or self._key(key) == "new_text")

    def _closes_value(self, tag: str, written: str, value: "_Value") -> Parse[bool]:
        """Whether the closing `tag` here ends the value, rather than being part of its text."""
        source, markup = self.source, self.markup
        if not value.is_body and not value.open_tags:
            return True
        ahead = rf"{re.escape(tag)}{GAP}(?:{_GROUP_END}{GAP}){{0,2}}"
        call_end = yield from source.peek(f"{ahead}(?:{markup.call_end}|</tool_call>)(?P<after>(?s:.))")
        if call_end:
            # Tags in the middle of a line of a file are that file's, as in a string literal.
            ends_line = call_end["after"] in f"\r\n<{END}"
            is_in_sentence = not value.has_lines and call_end["after"] in " .`"
            return value.at_line_start or ends_line or is_in_sentence
        following = yield from source.peek(ahead + markup.argument)
        if following:
            if value.open_tags:
                return following["key"] == PROGRESS
            awaited = following["key"] == "edit" or self._is_awaited(following["key"], written)
            may_be_files_own_tag = markup.bare and value.has_lines
            return awaited or not may_be_files_own_tag
        if value.open_tags:
            return False
        return bool((yield from source.peek(ahead + END)))

    def _ends_call(self, value: "_Value") -> Parse[bool]:
        """Whether the call's closing tag here is its own, although the value is open."""
        following = rf"{self.markup.call_end}{GAP}(?:{_WRAPPER}{GAP}){{0,2}}(?:{END}|{self.markup.call})"
        return not value.was_closed and bool((yield from self.source.peek(following)))

    def _unclosed(self, text: str) -> str:
        """Accept `text` as a value that the call's end has ended, unless it shows signs of having swallowed another."""
        if self.source.truncated:
            raise CutOff
        if re.search(rf"<{PROGRESS}>|</(?:content|parameter|arg_value|old_text|new_text|diff)>", text):
            raise Malformed("an argument's closing tag is missing or misplaced")
        return text


class _PossibleEnd(NamedTuple):
    """A tag that ends a value if nothing better comes."""

    parts: int
    """How many parts of the value come before it."""
    mark: int
    closer: str
    """The value's own closing tag, or "" if it was the call's."""


class _Value:
    """One argument's text so far. The content of a file is shown as it grows."""

    def __init__(self, source: Source, key: str, path: str) -> None:
        self._parts: list[str] = []
        self._source = source
        self._path = path if key == "content" else ""
        self.is_body = key in BODIES
        self.at_line_start = False
        self.has_lines = False
        self.open_calls = 0
        """Whole calls may be quoted in a file. This many are open."""
        self.open_tags = 0
        """Tags like the value's own that are open inside it."""
        self._possible_end: _PossibleEnd | None = None

    @property
    def text(self) -> str:
        return "".join(self._parts)

    @property
    def was_closed(self) -> bool:
        """Whether the possible end is the value's own closing tag."""
        return self._possible_end is not None and self._possible_end.closer != ""

    def add(self, text: str) -> None:
        if self._path:
            shown = text if self._parts else text.removeprefix("\n")
            if shown:
                self._source.shown.append(Draft(self._path, shown))
        self._parts.append(text)
        if "\n" in text:
            self.has_lines = True
        solid = text.rstrip(" \t")
        if solid:
            self.at_line_start = solid.endswith("\n")

    def count_quoted_call(self, opens: bool, closes: bool) -> None:
        if opens:
            self.open_calls += 1
        if closes:
            self.open_calls -= 1

    def note_possible_end(self, closer: str) -> None:
        """Note the tag that is next, if it is the first to begin a line outside any nested tag."""
        if self.at_line_start and self._possible_end is None and not self.open_tags:
            self._possible_end = _PossibleEnd(len(self._parts), len(self._source.taken), closer)

    def rewind_to_possible_end(self) -> str:
        """At the reply's end, go back to the tag that was noted, and give the text before it."""
        end = self._possible_end
        if end is None or self._source.truncated:
            raise CutOff
        self._source.rewind(end.mark)
        self._source.advance(len(end.closer))
        return "".join(self._parts[: end.parts])
