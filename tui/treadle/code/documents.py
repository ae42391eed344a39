"""What stands for a definition in files that are not code: the headings of a document and the keys of a data file.

Markdown, YAML and TOML-like files are read a line at a time. Each gives its *titles*, which are its headings or keys,
each with a level. A title's definition runs until the next title of its level or above. JSON is parsed.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from treadle.code.definition import Definition, DefinitionKind, qualified
from treadle.code.grammars import last_row, parse, source
from treadle.quoting import Fence

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_KEY_DEPTH = 4

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_YAML_KEY = re.compile(r""" *(?P<name>"[^"]*"|'[^']*'|[^\s#"'\[{-][^#]{0,200}?):(?:\s+(?P<value>.*)|$)""")
_TABLE = re.compile(r"\[\[?\s*([^\[\],]+?)\s*\]\]?\s*(?:[#;].*)?")
_SETTING = re.compile(r"""("[^"]*"|[\w.-]+)\s*[=:]""")


class _Title(NamedTuple):
    line: int
    level: int
    name: str


def _headings(lines: list[str]) -> list[Definition]:
    return _nested(_markdown_titles(lines), lines, "heading")


def _yaml_keys(lines: list[str]) -> list[Definition]:
    return _nested(_yaml_titles(lines), lines, "key")


def _table_keys(lines: list[str]) -> list[Definition]:
    return _nested(_table_titles(lines), lines, "key")


def _markdown_titles(lines: list[str]) -> Iterator[_Title]:
    fence: Fence | None = None
    for number, line in enumerate(lines, 1):
        if fence:
            if fence.closed_by(line):
                fence = None
            continue
        fence = Fence.opened_by(line)
        if not fence and (heading := _HEADING.match(line)):
            yield _Title(number, len(heading[1]), heading[2].rstrip())


def _yaml_titles(lines: list[str]) -> Iterator[_Title]:
    # Lines that are indented more than this are inside a list or a text, whose keys are not the file's.
    skipped_beyond: int | None = None
    for number, line in enumerate(lines, 1):
        content = line.lstrip()
        indent = len(line) - len(content)
        if not content or content.startswith("#"):
            continue
        if skipped_beyond is not None and indent > skipped_beyond:
            continue
        skipped_beyond = indent
        key = _YAML_KEY.match(line)
        if not key:
            continue
        may_hold_keys = not key["value"] or key["value"].startswith(("#", "&"))
        if may_hold_keys:
            skipped_beyond = None
        yield _Title(number, indent, key["name"].strip("\"'"))


def _table_titles(lines: list[str]) -> Iterator[_Title]:
    """The `[tables]` and settings of TOML, INI and the like."""
    setting_level = 0
    in_long_string = False
    for number, line in enumerate(lines, 1):
        if not in_long_string:
            if table := _TABLE.fullmatch(line.rstrip()):
                setting_level = 1
                yield _Title(number, 0, table[1])
            elif setting := _SETTING.match(line):
                yield _Title(number, setting_level, setting[1].strip('"'))
        triple_quotes = line.count('"""') + line.count("'''")
        if triple_quotes % 2 == 1:
            in_long_string = not in_long_string


def _nested(titles: Iterable[_Title], lines: list[str], kind: DefinitionKind) -> list[Definition]:
    """A definition for each title. A key takes the comments above it, and is named after the keys around it."""
    found: list[Definition] = []
    # The definitions whose end is not known yet, outermost first: the level of each, and its index in `found`.
    unclosed: list[tuple[int, int]] = []
    end_of_file = _Title(len(lines) + 1, -1, "")
    for title in (*titles, end_of_file):
        previous_line = found[-1].head_line if found else 0
        start = title.line
        if kind == "key" and title.name:
            start = _first_comment_above(lines, title.line, previous_line)
        end = start - 1
        while end > previous_line and not lines[end - 1].strip():
            end -= 1
        while unclosed and unclosed[-1][0] >= title.level:
            _, index = unclosed.pop()
            found[index] = replace(found[index], end_line=end)
        depth = len(unclosed)
        if title is end_of_file or (kind == "key" and depth >= MAX_KEY_DEPTH):
            continue
        owner = ""
        if kind == "key" and unclosed:
            _, index = unclosed[-1]
            owner = found[index].name
        signature = lines[title.line - 1].strip()[:200]
        unclosed.append((title.level, len(found)))
        found.append(Definition(qualified(owner, title.name), kind, start, title.line, 0, depth, signature, owner))
    return found


def _first_comment_above(lines: list[str], line: int, limit: int) -> int:
    """The line on which the comments directly above `line` begin, or else `line`. It is always after `limit`."""
    while line - 1 > limit and lines[line - 2].lstrip().startswith(("#", ";")):
        line -= 1
    return line


def _json_keys(lines: list[str]) -> list[Definition]:
    # The JavaScript grammar reads JSON, with the comments and trailing commas that some files have.
    node = parse("json.js", "(" + "\n".join(lines) + "\n)")
    for _ in ("statement", "parentheses", "value"):
        if node is None:
            break
        node = next((child for child in node.named_children if child.type != "comment"), None)
    if node is None:
        return []
    return list(_object_keys(node, "", 0))


def _object_keys(node: "Node", owner: str, depth: int) -> Iterator[Definition]:
    if node.type != "object" or depth >= MAX_KEY_DEPTH:
        return
    for pair in node.named_children:
        key, value = pair.child_by_field_name("key"), pair.child_by_field_name("value")
        if key and value:
            name = qualified(owner, source(key).strip('"'))
            line = pair.start_point[0] + 1
            yield Definition(name, "key", line, line, last_row(pair) + 1, depth, source(key), owner)
            yield from _object_keys(value, name, depth + 1)


READERS: dict[str, Callable[[list[str]], list[Definition]]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), _headings),
    **dict.fromkeys((".yaml", ".yml"), _yaml_keys),
    **dict.fromkeys((".toml", ".ini", ".cfg", ".conf", ".properties", ".env"), _table_keys),
    **dict.fromkeys((".json", ".jsonc"), _json_keys),
}
