"""Reading what looks like a call, with its wrappers. Whether the model means it is decided later.

A *wrapper* is markup such as `<tool_call>` around one or more calls. Inside one, every dialect is tried. Outside one,
the first character says which dialects could begin here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from treadle.messages import ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.scan.dialects import CLOSER, LINE_START, MARKED, OPENER, UNMARKED, WRAPPED, Dialect
from treadle.protocols.scan.dialects.objects import NoCall
from treadle.protocols.scan.source import END, GAP, NAME, CutOff, Malformed, Parse, Source

CUT_OFF = (
    "Your reply ended inside a tool call, so only calls with a result were run. Send the rest again, whole. "
    "If it is long, write less at once and add the rest with replace_in_file."
)


@dataclass(slots=True)
class Candidate:
    """A piece of a reply that reads as calls, or that began as a call and went wrong."""

    raw: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    fault: str = ""
    """What went wrong, as a sentence for the model."""
    marked: bool = True
    """It begins with markup that has no other use, unlike plain JSON or Python."""
    fenced: bool = False
    """It fills a fenced code block."""
    to_user: bool = False
    """It stands in a message that the model has addressed to the user rather than to a tool."""


def candidate(source: Source, toolbox: Toolbox, line_start: bool) -> Parse[Candidate | None]:
    """Read the candidate that begins here, if one does. One with neither calls nor a fault turned out to be prose."""
    mark = len(source.taken)
    found = Candidate()
    first = yield from source.next()
    try:
        if first in "<[" and (yield from _opens_wrapper(source, line_start)):
            yield from _read_wrapper(source, toolbox, found)
        else:
            found.marked = first == "<"
            found.calls = yield from _read_calls(source, toolbox, _dialects_for(first, line_start))
    except NoCall:
        pass
    except CutOff:
        found.fault = CUT_OFF
    except Malformed as error:
        found.fault = f"A tool call is malformed: {error}. Only calls with a result were run. Send the rest again."
        yield from _skip(source, found.marked)
    if found.calls:
        yield from source.take(r"[;,]|</s>")
    found.raw = source.since(mark)
    if not found.raw:
        return None
    return found


def _dialects_for(first: str, line_start: bool) -> Sequence[Dialect]:
    """The dialects in which a call without a wrapper can begin with the character `first`."""
    if first == "<":
        return MARKED
    if first in "{[":
        return UNMARKED
    if line_start:
        return LINE_START
    return ()


def _opens_wrapper(source: Source, line_start: bool) -> Parse[bool]:
    """Whether a wrapper opens here. One with ordinary words after it is only being mentioned."""
    opener = yield from source.peek(OPENER)
    if not opener:
        return False
    body = rf"[<{{\[{END}]|```|call:|{NAME}(?:\(|{GAP}(?:[<{{\[{END}]|\*\*\* B|\w{{1,100}}</arg_key>))"
    if opener[0] == "<tools>":
        # Also an ordinary XML element.
        body = r"\{"
    elif line_start:
        body += r"|\n"
    return bool((yield from source.peek(rf"(?:{OPENER}){GAP}(?:{body})")))


def _read_wrapper(source: Source, toolbox: Toolbox, found: Candidate) -> Parse[None]:
    """Read a wrapper and the calls in it. They go into `found` one by one, so that a later fault loses none."""
    while (yield from source.take(f"{GAP}(?:{OPENER})")):
        pass
    fenced = yield from source.take(rf"{GAP}```\w{{0,20}}\s")
    while True:
        if (yield from source.blanks()) == END and not found.calls:
            raise CutOff
        calls = yield from _read_calls(source, toolbox, WRAPPED)
        if not calls:
            break
        found.calls += calls
        if source.taken[-1].endswith("</tool_call>"):
            return
        yield from source.take(r"[ ]{0,9}[;,]")
        if not (yield from source.peek(rf"{GAP}(?:[<{{]|call:|{NAME}\()")):
            break
    if not found.calls:
        yield from _raise_for_empty_wrapper(source)
    if fenced:
        yield from source.take(f"{GAP}```")
    yield from source.take(rf"[\s\]}}]{{0,200}}(?:{CLOSER})")


def _raise_for_empty_wrapper(source: Source) -> Parse[None]:
    ends_after_a_name = yield from source.peek(f"{NAME}{GAP}{END}")
    if ends_after_a_name:
        raise CutOff
    raise Malformed("it names no tool")


def _read_calls(source: Source, toolbox: Toolbox, dialects: Sequence[Dialect]) -> Parse[list[ToolCall]]:
    """The calls that the first fitting dialect reads here."""
    for dialect in dialects:
        calls = yield from dialect(source, toolbox)
        if calls:
            return calls
    return []


def _skip(source: Source, marked: bool) -> Parse[None]:
    """Pass over the rest of a malformed call, as far as its end can be told."""
    ends = rf"(?P<closer>{CLOSER}|</(?:function|invoke|[a-z_]{{1,30}}_(?:files?|commands?))>)|</think>"
    if not marked:
        # Without markup, a fence or a new paragraph ends it too.
        ends += r"|\n```|\n\n[A-Z]"
    end = yield from source.until("<[\n", ends)
    if end and end["closer"]:
        source.advance(len(end[0]))
