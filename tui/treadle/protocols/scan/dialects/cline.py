"""Cline's tags, which the xml protocol teaches: `<read_file><path>a.py</path></read_file>`."""

import re

from treadle.messages import ToolCall
from treadle.protocols.aliases import Toolbox
from treadle.protocols.scan.dialects import objects
from treadle.protocols.scan.elements import Elements, Markup
from treadle.protocols.scan.source import END, GAP, NAME, CutOff, Malformed, Parse, Source
from treadle.protocols.scan.transport import unwrapped

_ATTRIBUTE = r"""\s{1,20}(?P<name>\w{1,40})=(?:"(?P<value>[^"\n]{0,500})"|'(?P<value>[^'\n]{0,500})')"""
_OPENER = rf"<(?P<tool>{NAME})(?:{_ATTRIBUTE}){{0,8}} ?(?P<empty>/?)>"
_ARGUMENT = rf"<(?P<key>{NAME})>"
# A tag such as `<fetch_page>` around one of these arguments is a call, even to a tool that we lack.
_COMMON_ARGUMENTS = ("path", "file_path", "command", "url", "query", "result", "question", "response", "server_name")


def markup(opener: str, closer: str) -> Markup:
    """The tags of a call that `opener` and `closer` enclose, whose arguments are tagged with their bare names."""
    nested = rf"""{opener}{GAP}<\w{{1,40}}>(?:[^<\n"']{{0,300}}</|\r?\n)"""
    return Markup(nested, closer, _ARGUMENT, "</(?:KEY|parameter)>", bare=True)


def call(source: Source, toolbox: Toolbox) -> Parse[list[ToolCall] | None]:
    """Any XML looks like this, so a tag is a call only if its name or its first argument says so."""
    opener = yield from source.peek(_OPENER)
    if not opener:
        return None
    tool = opener["tool"]
    known = toolbox.knows(tool)
    if not known and "_" not in tool:
        return None
    attributes = zip(opener.captures("name"), opener.captures("value"), strict=True)
    values = {toolbox.argument(tool, name) or name: value for name, value in attributes}
    certain = tool in toolbox.distinctive or (known and any(toolbox.argument(tool, key) for key in values))
    if opener["empty"]:
        if not certain:
            return None
        source.advance(len(opener[0]))
        return [ToolCall(tool, unwrapped(values))]
    after, name = re.escape(opener[0]), re.escape(tool)
    first = yield from source.peek(after + GAP + _ARGUMENT)
    if first:
        is_argument = toolbox.argument(tool, first["key"]) or first["key"] in _COMMON_ARGUMENTS
        if is_argument or (certain and not values):
            source.advance(len(opener[0]))
            return (yield from Elements(source, toolbox, markup(f"<{name}>", f"</{name}>"), tool, values).read())
    if not certain:
        return None
    # Without any of these after it, the tag is only being mentioned.
    if values or (yield from source.peek(rf"{after}(?:[ \t\r]{{0,20}}[\n{{{END}]|[^<\n]{{0,500}}</{name}>)")):
        source.advance(len(opener[0]))
        return (yield from _untagged(source, toolbox, tool, values))
    return None


def _untagged(source: Source, toolbox: Toolbox, tool: str, values: dict[str, str]) -> Parse[list[ToolCall]]:
    """A body that is JSON, or the one argument that attributes have not given."""
    closer = f"</{re.escape(tool)}>"
    if not values and (yield from source.peek(rf'{GAP}\{{{GAP}["}}]')):
        calls = yield from objects.arguments(source, tool)
        yield from source.take(GAP + closer)
        return calls
    mark = len(source.taken)
    if not (yield from source.until("<", closer)):
        raise CutOff
    body = source.since(mark)
    missing = [key for key in toolbox.parameters(tool) if key not in values]
    if missing[:1] == ["path"] and "\n" in body.strip():
        form = "".join(f"<{key}>…</{key}>" for key in missing)
        raise Malformed(f"each value needs tags of its own, as in <{tool}>{form}</{tool}>")
    yield from source.take(closer)
    if missing and body.strip():
        values = values | {missing[0]: body}
    return [ToolCall(tool, unwrapped(values))]
