"""The definitions in a file, and its division into parts."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from treadle.code.definition import Definition
from treadle.code.documents import READERS
from treadle.code.grammars import MAX_PARSED_CHARACTERS, parse
from treadle.code.languages import Language, language_of, suffix
from treadle.code.trees import TreeReader
from treadle.workspace.text import split_lines

if TYPE_CHECKING:
    from tree_sitter import Node

BLOCK_LINES = 40
MAX_FRAGMENT_CHARACTERS = 30_000


def definitions(path: str, text: str) -> list[Definition]:
    """Functions, classes with their members, and top-level values, in file order; or headings; or keys.

    The text may be a fragment, such as a method without its class. What a function defines inside itself is left out.
    """
    text = text.removeprefix("\ufeff")
    if reader := READERS.get(suffix(path)):
        return reader([line.rstrip("\r\n") for line in split_lines(text)]) if len(text) <= MAX_PARSED_CHARACTERS else []
    language, root = language_of(path), parse(path, text)
    if language is None or root is None:
        return []
    framed = _best_frame(path, language, root, text)
    if framed is None:
        return TreeReader(language, root, text).definitions()
    return list(_unframed(TreeReader(language, *framed).definitions(), len(split_lines(text))))


def outline(path: str, text: str) -> list[Definition]:
    """The definitions in code, or the headings in a document. A data file's keys are left out."""
    return [each for each in definitions(path, text) if each.kind != "key"]


def imports(path: str, text: str) -> list[tuple[int, int]]:
    """The first and last line of each import statement that is outside every definition and every `if`."""
    language = language_of(path)
    if language is None:
        return []
    text = language.missing_opening(text) + text.removeprefix("\ufeff")
    root = parse(path, text)
    if root is None:
        return []
    return list(TreeReader(language, root, text).imports())


def parts(path: str, text: str, found: list[Definition] | None = None) -> list[Definition]:
    """The file divided so that each line that is not blank is in exactly one part.

    A part is a definition without members, or a block of the lines between those: imports, loose statements,
    the opening of a class. A block has the name of the definition around it, or none at the top level.
    `found` spares a second parse where the caller has the definitions already.
    """
    lines = split_lines(text)
    found = definitions(path, text) if found is None else found
    # Each line goes to the innermost definition. Where several start on one line, the first has it.
    holders: list[Definition | None] = [None] * (len(lines) + 1)
    parents = set()
    for each in found:
        around = holders[each.start_line] if each.start_line <= len(lines) else each
        if around is None or (around.depth < each.depth and around.head_line < each.start_line):
            parents.add(id(around))
            span = range(each.start_line, min(each.end_line, len(lines)) + 1)
            holders[span.start : span.stop] = [each] * len(span)
    divided: list[Definition] = []
    start = 1
    for end in range(1, len(lines) + 1):
        holder = holders[end]
        if end == len(lines) or holders[end + 1] is not holder:
            whole = holder is not None and id(holder) not in parents and holder.kind != "heading"
            divided += [holder] if holder and whole else _blocks(lines, start, end, holder)
            start = end + 1
    return divided


def _blocks(lines: list[str], first: int, last: int, holder: Definition | None) -> Iterator[Definition]:
    """Cuts a run of lines at blank ones, preferring a cut before the least indented line."""
    filled = [number for number in range(first, last + 1) if lines[number - 1].strip()]
    position = 0
    while position < len(filled):
        size = len(filled) - position
        if size > BLOCK_LINES:

            def roughness(length: int, position: int = position) -> tuple[bool, int, int]:
                number = filled[position + length]
                line = lines[number - 1]
                return filled[position + length - 1] == number - 1, len(line) - len(line.lstrip()), -length

            size = min(range(BLOCK_LINES // 4, BLOCK_LINES + 1), key=roughness)
        start, end = filled[position], filled[position + size - 1]
        if holder and start <= holder.head_line <= end:
            yield replace(holder, kind="block", start_line=start, end_line=end)
        else:
            name, owner, depth = (holder.name, holder.owner, holder.depth + 1) if holder else ("", "", 0)
            yield Definition(name, "block", start, start, end, depth, lines[start - 1].strip()[:200], owner)
        position += size


def _best_frame(path: str, language: Language, root: "Node", text: str) -> "tuple[Node, str] | None":
    """The text inside whichever frame parses best, with its tree. None if it is best left bare."""
    unopened = bool(language.missing_opening(text))
    if len(text) > MAX_FRAGMENT_CHARACTERS or not (root.has_error or unopened):
        return None
    best, least = None, len(text) * 4 if unopened else _damage(root)
    # An import may come with a method, but cannot stand inside a class.
    lines = text.split("\n")
    for first, last in imports(path, text):
        lines[first - 1 : last] = [""] * (last - first + 1)
    text = "\n".join(lines)
    for before, after in language.frames:
        framed = f"{before}\n{text}\n{after}"
        if least and (tree := parse(path, framed)) and (damage := _damage(tree)) < least:
            best, least = (tree, framed), damage
    return best


def _damage(root: "Node") -> int:
    """How many bytes the parser could make nothing of."""
    total, waiting = 0, [root]
    while waiting:
        node = waiting.pop()
        inner = [] if node.is_error else [child for child in node.children if child.has_error]
        if node.has_error and not inner:
            total += max(node.end_byte - node.start_byte, 40)
        waiting += inner
    return total


def _unframed(found: list[Definition], length: int) -> Iterator[Definition]:
    frame = found[0].name if found and found[0].head_line == 1 else ""
    for each in found[bool(frame) :]:
        inside = bool(frame) and each.depth > 0
        yield replace(
            each,
            name=each.name.removeprefix(f"{frame}.") if inside else each.name,
            owner=each.owner.removeprefix(frame).removeprefix(".") if inside else each.owner,
            start_line=each.start_line - 1,
            head_line=each.head_line - 1,
            end_line=min(each.end_line - 1, length),
            depth=each.depth - inside,
        )
