"""The definitions in a file, and its division into parts.

Code is parsed with tree-sitter and read by `trees.py`. Documents and data files are read by `documents.py`.

A model's answer is often a fragment, such as a method without its class, which does not parse alone. It is then put
inside each of its language's *frames*, such as `class _ {` and `}`, and the frame with the least damage is used. The
frame is taken off the definitions again.
"""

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

_LEAST_DAMAGE = 40
"""What any error counts for, in bytes, even a missing token that covers none."""


def definitions(path: str, text: str) -> list[Definition]:
    """Functions, classes with their members, and top-level values, in file order; or headings; or keys.

    The text may be a fragment, such as a method without its class. What a function defines inside itself is left out.
    """
    text = text.removeprefix("\ufeff")
    if reader := READERS.get(suffix(path)):
        if len(text) > MAX_PARSED_CHARACTERS:
            return []
        return reader([line.rstrip("\r\n") for line in split_lines(text)])
    language, root = language_of(path), parse(path, text)
    if language is None or root is None:
        return []
    framed = _best_frame(path, language, root, text)
    if framed is None:
        return TreeReader(language, root, text).definitions()
    framed_root, framed_text = framed
    found = TreeReader(language, framed_root, framed_text).definitions()
    return _without_frame(found, len(split_lines(text)))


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
    if found is None:
        found = definitions(path, text)
    holders, parents = _line_holders(found, len(lines))
    divided: list[Definition] = []
    start = 1
    for end in range(1, len(lines) + 1):
        holder = holders[end]
        if end < len(lines) and holders[end + 1] is holder:
            continue
        if holder is None or id(holder) in parents or holder.kind == "heading":
            divided += _blocks(lines, start, end, holder)
        else:
            divided.append(holder)
        start = end + 1
    return divided


def _line_holders(found: list[Definition], line_count: int) -> tuple[list[Definition | None], set[int]]:
    """The innermost definition at each line number, and the `id` of each definition that has others inside it.

    Where several definitions start on one line, the first has it.
    """
    holders: list[Definition | None] = [None] * (line_count + 1)
    parents = set()
    for each in found:
        if each.start_line > line_count:
            continue
        around = holders[each.start_line]
        if around is not None:
            is_member = around.depth < each.depth and around.head_line < each.start_line
            if not is_member:
                continue
            parents.add(id(around))
        stop = min(each.end_line, line_count) + 1
        holders[each.start_line : stop] = [each] * (stop - each.start_line)
    return holders, parents


def _blocks(lines: list[str], first: int, last: int, holder: Definition | None) -> Iterator[Definition]:
    """Cuts the lines from `first` to `last` into blocks of at most `BLOCK_LINES` lines that are not blank."""
    filled = [number for number in range(first, last + 1) if lines[number - 1].strip()]
    done = 0
    while done < len(filled):
        size = _block_size(lines, filled[done : done + BLOCK_LINES + 1])
        start, end = filled[done], filled[done + size - 1]
        signature = lines[start - 1].strip()[:200]
        if holder is None:
            yield Definition("", "block", start, start, end, 0, signature)
        elif start <= holder.head_line <= end:
            yield replace(holder, kind="block", start_line=start, end_line=end)
        else:
            yield Definition(holder.name, "block", start, start, end, holder.depth + 1, signature, holder.owner)
        done += size


def _block_size(lines: list[str], filled: list[int]) -> int:
    """How many of the `filled` lines the next block takes.

    The best cut is at a blank line. Among those, it is before the least indented line, and then as late as can be.
    """
    if len(filled) <= BLOCK_LINES:
        return len(filled)

    def cost(size: int) -> tuple[bool, int, int]:
        above, below = filled[size - 1], filled[size]
        line = lines[below - 1]
        splits_paragraph = above + 1 == below
        indent = len(line) - len(line.lstrip())
        return splits_paragraph, indent, -size

    return min(range(BLOCK_LINES // 4, BLOCK_LINES + 1), key=cost)


def _best_frame(path: str, language: Language, root: "Node", text: str) -> "tuple[Node, str] | None":
    """The tree and the text inside whichever frame parses best. None if the text is best left bare."""
    if len(text) > MAX_FRAGMENT_CHARACTERS:
        return None
    if language.missing_opening(text):
        # It parses without error, but as plain text. All of its bytes count as damage.
        least_damage = 4 * len(text)
    elif root.has_error:
        least_damage = _damage(root)
    else:
        return None
    # An import may come with a method, but cannot stand inside a class.
    text = _without_imports(path, text)
    best = None
    for before, after in language.frames:
        if least_damage == 0:
            break
        framed = f"{before}\n{text}\n{after}"
        tree = parse(path, framed)
        if tree is None:
            continue
        damage = _damage(tree)
        if damage < least_damage:
            best = tree, framed
            least_damage = damage
    return best


def _without_imports(path: str, text: str) -> str:
    """The text with blank lines in place of its imports."""
    lines = text.split("\n")
    for first, last in imports(path, text):
        lines[first - 1 : last] = [""] * (last - first + 1)
    return "\n".join(lines)


def _damage(root: "Node") -> int:
    """How many bytes the parser could make nothing of."""
    total = 0
    waiting = [root]
    while waiting:
        node = waiting.pop()
        broken_children = [child for child in node.children if child.has_error]
        if broken_children and not node.is_error:
            waiting += broken_children
        elif node.has_error:
            total += max(node.end_byte - node.start_byte, _LEAST_DAMAGE)
    return total


def _without_frame(found: list[Definition], line_count: int) -> list[Definition]:
    """The definitions of a framed text, named and numbered as in the bare one. A frame adds one line above it."""
    frame_name = ""
    if found and found[0].head_line == 1 and found[0].name:
        frame_name = found[0].name
        found = found[1:]
    unframed = []
    for each in found:
        bare = replace(
            each,
            start_line=each.start_line - 1,
            head_line=each.head_line - 1,
            end_line=min(each.end_line - 1, line_count),
        )
        if frame_name and each.depth > 0:
            name = each.name.removeprefix(f"{frame_name}.")
            owner = each.owner.removeprefix(frame_name).removeprefix(".")
            bare = replace(bare, name=name, owner=owner, depth=each.depth - 1)
        unframed.append(bare)
    return unframed
