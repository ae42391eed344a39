"""A tool as one record: from a struct of arguments, or from a plain schema."""

import pytest
from msgspec import Struct

from treadle.errors import Refusal
from treadle.messages import ToolCall
from treadle.tools.base import Caption, Result, Tool, describe, spec
from treadle.tools.typed import Unlisted, typed_tool


class CountArguments(Struct):
    path: str
    start: int | None = None
    encoding: Unlisted = None


async def echo(arguments, scope):
    return Result(repr(arguments))


COUNT = typed_tool("count", "Count.", CountArguments, echo, kind="read", caption=Caption("count", "path"))


def test_a_struct_gives_the_schema_and_the_check():
    assert COUNT.spec.parameters == spec("count", "Count.", {"path": "string"}, {"start": "integer"}).parameters
    with pytest.raises(Refusal, match="needs the argument 'path'"):
        COUNT.check({"start": 1})
    with pytest.raises(Refusal, match="'start' must be of type integer"):
        COUNT.check({"path": "a", "start": "one"})


async def test_an_unlisted_argument_is_honoured_and_an_unknown_one_is_reported():
    arguments = {"path": "a", "encoding": "ascii", "colour": "red"}
    assert (await COUNT.prepare(arguments, None)).text == "CountArguments(path='a', start=None, encoding='ascii')"
    assert COUNT.ignored_remark(arguments) == "\nIgnored: colour. count takes only: path, start."


def test_a_tool_from_a_plain_schema_is_shown_by_its_name():
    tool = Tool(spec("count_lines", "Count a file's lines.", {"path": "string"}), echo, read_only=True)
    started = describe(ToolCall("count_lines", {"path": "a"}), tool)
    assert (started.kind, started.caption) == ("read", 'count_lines {"path": "a"}')
    assert tool.read_only and tool.plans and not tool.writes
