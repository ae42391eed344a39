"""Whether a file's text still parses."""

import re
import warnings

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
    checks = dict.fromkeys(_JSON_SUFFIXES.split(), _json) | {".toml": _toml, ".yaml": _yaml, ".yml": _yaml}
    language = language_of(path)
    check = _python if language and language.checker == "ast" else checks.get(suffix(path), _tree)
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
        newer = not isinstance(error, IndentationError) and _NEWER_PYTHON.search(error.text or "")
        return None if newer and not _tree(path, text) else f"line {error.lineno or 1}: {error.msg}"
    return None


def _json(path: str, text: str) -> str | None:
    import json

    if _LENIENT_JSON.search(path):
        for allowed in (_COMMENT, _TRAILING_COMMA):
            text = allowed.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        json.loads(text if text.strip() else "0")
    except json.JSONDecodeError as error:
        return f"line {error.lineno}: {error.msg}"
    return None


def _toml(_path: str, text: str) -> str | None:
    import tomllib

    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).rpartition(" (at ")
        line = re.search(r"line (\d+)", place)
        last = text.rstrip().count("\n") + 1
        return f"line {line[1] if line else last}: {cause}"
    return None


def _yaml(_path: str, text: str) -> str | None:
    """Parses without constructing, so that any tag passes and no alias expands."""
    import yaml

    depth = 0
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH:
                return None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        return (
            None if _TEMPLATE.search(text) or "nesting depth" in str(error.problem) else f"line {line}: {error.problem}"
        )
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
    cause = f"missing {node.type!r}" if node.is_missing else f"unexpected {found!r}" if found else "incomplete code"
    return f"line {node.start_point[0] + 1}: {cause}"
