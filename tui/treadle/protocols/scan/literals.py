"""Values in JSON, Python or Gemma's notation.

Slips that leave one reading pass: a raw newline in a string, a trailing comma, bare keys, single quotes. A string is
never repaired, since it may be a file.
"""

import ast
import json
import re
import warnings
from typing import Any

from treadle.protocols.scan.source import END, CutOff, Malformed, Parse, Source

MAX_DEPTH = 50

_WORDS = {"true": True, "false": False, "null": None, "none": None}
_BARE_VALUE = r"((?:\.{0,2}/|\.)?[^\W\d][\w./-]{0,200})(?:\}|,\w{1,40}:)"
_WORD_END = re.compile(r"[^\w.+-]")
_STRING_STOPS = {quote: re.compile(rf"[\\{quote}]") for quote in "\"'"}


def value(source: Source, python: bool = False, depth: int = 0) -> Parse[Any]:
    """Read one value. With `python`, a string in double quotes has Python's escapes, not JSON's."""
    if depth > MAX_DEPTH:
        raise Malformed(f"it is nested more than {MAX_DEPTH} deep")
    first = yield from source.blanks()
    if first == "{":
        return (yield from _mapping(source, python, depth))
    if first in "[(":
        return (yield from _sequence(source, python, depth))
    if first == "<":
        return (yield from _delimited(source))
    if first in "\"'" or (yield from source.peek("[rR][\"']")):
        text = yield from _quoted(source, python)
        # Gemma mixes its own closing token with quotes.
        yield from source.take(r'<\|"\|>')
        return text
    word = yield from _word(source)
    if word.lower() in _WORDS:
        return _WORDS[word.lower()]
    try:
        return json.loads(word)
    except ValueError:
        raise Malformed(f"{word[:40]} is not in quotes") from None


def closes(source: Source, bracket: str) -> Parse[bool]:
    """Take the bracket that ends a list of items, if it is next. Gives whether it was."""
    if (yield from source.blanks()) != bracket:
        return False
    source.advance(1)
    return True


def separator(source: Source, bracket: str) -> Parse[None]:
    """Take the comma after an item, unless the closing bracket is next."""
    if (yield from source.blanks()) != bracket:
        yield from source.expect(",", f"a comma or {bracket} (is a quote inside a string not escaped?)")


def _mapping(source: Source, python: bool, depth: int) -> Parse[dict[str, Any]]:
    source.advance(1)
    items: dict[str, Any] = {}
    while not (yield from closes(source, "}")):
        quoted = (yield from source.next()) in "\"'<"
        if quoted:
            key = yield from value(source, python, depth + 1)
        else:
            key = yield from _word(source)
        yield from source.blanks()
        yield from source.expect(":", "a colon")
        # Gemma's keys have no quotes, and it sometimes leaves them off a value of one word as well.
        word = None
        if not quoted:
            word = yield from source.peek(_BARE_VALUE)
        if word and word[1].lower() not in _WORDS:
            item = source.advance(len(word[1]))
        else:
            item = yield from value(source, python, depth + 1)
        if items.setdefault(key, item) != item:
            raise Malformed(f"{key[:40]} is given twice")
        # Models lose count of the closing braces. After whole arguments, the wrapper's end says as much.
        if not depth and isinstance(item, dict):
            yield from source.blanks()
            if (yield from source.peek("</tool_call>")):
                break
        yield from separator(source, "}")
    return items


def _sequence(source: Source, python: bool, depth: int) -> Parse[list[Any]]:
    bracket = "]" if source.advance(1) == "[" else ")"
    items = []
    while not (yield from closes(source, bracket)):
        item = yield from value(source, python, depth + 1)
        items.append(item)
        # Between two calls in a list, a lost comma leaves no doubt.
        may_be_call = depth == 0 and isinstance(item, dict)
        if may_be_call and (yield from source.blanks()) == "{":
            continue
        yield from separator(source, bracket)
    return items


def _word(source: Source) -> Parse[str]:
    mark = len(source.taken)
    if (yield from source.run(_WORD_END)) == END:
        raise CutOff
    word = source.since(mark)
    if not word:
        raise Malformed("a value was expected")
    return word


def _delimited(source: Source) -> Parse[str]:
    """Gemma's strings lie between two special tokens and have no escapes."""
    opener = yield from source.expect(r'<\|"\|>|<escape>', "a value")
    token = re.escape(opener[0])
    mark = len(source.taken)
    end = yield from source.until("<}", rf"{token}|(?P<brace>\}})<tool_call\|>")
    text = source.since(mark)
    # The call's end also ends a string, unless that could be a file which has lost its last brace.
    if end and end["brace"] and not re.search("[{\n]", text):
        return text
    yield from source.until("<", token)
    text = source.since(mark)
    yield from source.expect(token, "the string's end")
    return text


def _quoted(source: Source, python: bool) -> Parse[str]:
    """Read a string in single, double or triple quotes, raw or not."""
    is_raw = yield from source.take("[rR]")
    quote = yield from source.next()
    if (yield from source.peek(quote * 3)):
        quote *= 3
    source.advance(len(quote))
    mark = len(source.taken)
    while True:
        stop = yield from source.run(_STRING_STOPS[quote[0]])
        if stop == END:
            raise CutOff
        if stop == "\\":
            source.advance(1)
            yield from source.next()
        elif (yield from source.peek(quote)):
            break
        source.advance(1)
    body = source.since(mark)
    source.advance(len(quote))
    if is_raw:
        return body
    try:
        if python or quote != '"':
            return _python_string(body)
        return _json_string(body)
    except (ValueError, SyntaxError):
        raise Malformed("a string holds an invalid escape; write a backslash as \\\\") from None


def _json_string(body: str) -> str:
    """The text of a JSON string. An escaped single quote, which JSON forbids, is a single quote."""
    if "\\'" in body:
        body = re.sub(r"(\\\\)|\\(')", r"\1\2", body)
    return str(json.loads(f'"{body}"', strict=False))


def _python_string(body: str) -> str:
    """The text of a Python string."""
    # Bare double quotes and carriage returns are escaped, so that the body can stand between triple quotes.
    escaped = re.sub(r'(?s)(\\.)|(["\r])', lambda found: found[1] or json.dumps(found[2])[1:-1], body)
    with warnings.catch_warnings(action="ignore"):
        text = ast.literal_eval(f'"""{escaped}"""')
    # Models write an emoji as JSON's pair of escapes here too.
    return str(text.encode("utf-16", "surrogatepass").decode("utf-16"))
