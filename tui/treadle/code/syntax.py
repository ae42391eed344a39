"""Whether a file's text still parses.

Python, JSON, TOML and YAML go to their own parsers, and other code to its tree-sitter grammar. An error here can refuse
an edit, so whatever may well be valid is let through: newer Python, comments in a settings file, a YAML template.
"""

import re
import warnings
from collections.abc import Callable

from treadle.code.grammars import MAX_PARSED_CHARACTERS, parse, source
from treadle.code.languages import language_of, suffix
from treadle.messages import wellformed

MAX_YAML_DEPTH = 200

_JSON_SUFFIXES = ".json .jsonc .ipynb .geojson .topojson .jsonld .webmanifest .har .avsc .gltf .sarif .arb"
# Files whose readers allow comments and trailing commas.
_LENIENT_JSON = re.compile(
    r"\.jsonc$|(^|/)(\.(vscode|devcontainer|zed)/|([tj]sconfig|\.?eslintrc|\.?devcontainer|\.?babelrc|settings|launch"
    r"|tasks|keybindings|appsettings|deno|biome|turbo|tslint|typedoc|pyrightconfig)\b[^/]*$)",
    re.IGNORECASE,
)
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")
_NEWER_PYTHON = re.compile(r"""^\s*(type \w|(async def|def|class) \w+\[|except\*? [\w.]+,)|\b[rR]?[fFtT][rR]?["']""")
_TEMPLATE = re.compile(r"(?<!\$)\{[{%]|<%")


def syntax_error(path: str, text: str) -> str | None:
    """The first error as "line N: cause". None for a sound file, and for a type, size or depth not checked."""
    if len(text) > MAX_PARSED_CHARACTERS:
        return None
    language = language_of(path)
    check = _DATA_CHECKS.get(suffix(path), _tree)
    if language and language.checker == "ast":
        check = _python
    try:
        return check(path, wellformed(text).removeprefix("\ufeff"))
    except (RecursionError, MemoryError, ValueError):
        return None


def _python(path: str, text: str) -> str | None:
    import ast

    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except SyntaxError as error:
        # The project may be written for a newer Python than the one that runs treadle.
        may_be_newer = not isinstance(error, IndentationError) and _NEWER_PYTHON.search(error.text or "")
        if may_be_newer and _tree(path, text) is None:
            return None
        return f"line {error.lineno or 1}: {error.msg}"
    return None


def _json(path: str, text: str) -> str | None:
    import json

    if _LENIENT_JSON.search(path):
        text = _COMMENT.sub(_blank_unless_string, text)
        text = _TRAILING_COMMA.sub(_blank_unless_string, text)
    if not text.strip():
        return None
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return f"line {error.lineno}: {error.msg}"
    return None


def _blank_unless_string(found: re.Match[str]) -> str:
    """Keeps a string as it is, and of anything else only the newlines, so that the lines keep their numbers."""
    if string := found[1]:
        return string
    return "\n" * found[0].count("\n")


def _toml(_path: str, text: str) -> str | None:
    import tomllib

    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).rpartition(" (at ")
        if line := re.search(r"line (\d+)", place):
            return f"line {line[1]}: {cause}"
        last_line = text.rstrip().count("\n") + 1
        return f"line {last_line}: {cause}"
    return None


def _yaml(_path: str, text: str) -> str | None:
    """Parses without constructing, so that any tag passes and no alias expands."""
    import yaml

    depth = 0
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > MAX_YAML_DEPTH:
                return None
    except yaml.MarkedYAMLError as error:
        if _TEMPLATE.search(text) or "nesting depth" in str(error.problem):
            return None
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        return f"line {line}: {error.problem}"
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        return f"line {line}: {error.reason}"
    return None


def _tree(path: str, text: str) -> str | None:
    # Some grammars want the last line ended.
    node = parse(path, text + "\n")
    if node is None or not node.has_error:
        return None
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    found = source(node).strip().partition("\n")[0].strip()[:40]
    if node.is_missing:
        cause = f"missing {node.type!r}"
    elif found:
        cause = f"unexpected {found!r}"
    else:
        cause = "incomplete code"
    return f"line {node.start_point[0] + 1}: {cause}"


_DATA_CHECKS: dict[str, Callable[[str, str], str | None]] = {
    **dict.fromkeys(_JSON_SUFFIXES.split(), _json),
    ".toml": _toml,
    ".yaml": _yaml,
    ".yml": _yaml,
}
