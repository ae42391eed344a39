"""Asking a model for a value of a schema, such as one of a few options, and reading what comes back.

Some servers ignore a schema. The answer may then be any value or text, so the options are looked for in whatever came.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from treadle.quoting import fenced_blocks


def schema_to_send(schema: dict[str, Any], bare: bool) -> dict[str, Any]:
    """A bare value is the fewest tokens to wait for, but some OpenAI-compatible servers take only an object."""
    if bare:
        return schema
    return {"type": "object", "properties": {"answer": schema}, "required": ["answer"], "additionalProperties": False}


def is_whole_value(text: str) -> bool:
    """A schema allows any amount of white space after the value, and some models write it, so stop reading here."""
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def read_value(text: str) -> Any:
    """The JSON value that the text is, or that its first code block holds. Failing that, the text."""
    first_block = [block.body for block in fenced_blocks(text)[:1]]
    for candidate in (text, *first_block):
        with suppress(ValueError):
            return _unwrap(json.loads(candidate))
    return text.strip()


def options_in(answer: Any, options: Sequence[str]) -> list[str]:
    """The options that an answer has, in its order. They may stand among other words, and in another letter case."""
    if answer in options:
        return [answer]
    if isinstance(answer, dict):
        answer = list(answer.values())
    if isinstance(answer, list):
        answer = "\n".join(map(str, answer))
    by_spelling = {option.casefold(): option for option in options}
    longest_first = "|".join(map(re.escape, sorted(options, key=len, reverse=True)))
    spellings = re.findall(rf"(?<!\w)(?:{longest_first})(?!\w)", str(answer), re.IGNORECASE)
    found = [each if each in options else by_spelling.get(each.casefold()) for each in spellings]
    return list(dict.fromkeys(filter(None, found)))


def _unwrap(answer: Any) -> Any:
    if isinstance(answer, dict):
        return answer.get("answer", answer)
    return answer
