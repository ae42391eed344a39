"""A style sheet's block that holds rules, such as `@media (…) { .a { … } }`, under a head that the file does not have.

Such a block mostly repeats the file's selectors in order to override them. It may also be meant to wrap those rules, or
be an old block with a new condition. Lines cannot tell these apart, so the model is asked.
"""

import re
from dataclasses import dataclass, replace

from treadle.code.languages import suffix
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Splice, text_of
from treadle.guided.merge.target import Choices

_SUFFIXES = (".css", ".scss", ".less")
_COMMENT = re.compile(r"(?s:/\*.*?\*/)|(?<!\S)//.*")
_STRING = re.compile(r""""[^"\n]*"|'[^'\n]*'""")
_PIECE = re.compile(r"([^{};]*)([{};]|\Z)")


@dataclass(frozen=True)
class _Block:
    """A block at the top level. Its rows take in the comment right above it."""

    rows: range
    lines: tuple[str, ...]
    head: str
    selectors: frozenset[str]
    """The heads of the blocks inside it, without their spaces."""
    declarations: frozenset[str]

    @property
    def key(self) -> str:
        return _spaceless(self.head)

    @property
    def comment(self) -> tuple[str, ...]:
        """Its lines above the head."""
        opening = self.head.partition("\n")[0]
        head_row = next((row for row, line in enumerate(self.lines) if line.lstrip().startswith(opening)), 0)
        return self.lines[:head_row]


def take_new_blocks(excerpt: FileExcerpt, answer: list[str], choices: Choices) -> tuple[Merged, list[str]]:
    """What adds the answer's new blocks of rules to a style sheet, and the answer without them."""
    merged = Merged()
    if suffix(excerpt.path) not in _SUFFIXES:
        return merged, answer
    present, written = _blocks(excerpt.lines), _blocks(answer)
    taken: set[int] = set()
    for new in written:
        splices = _place(excerpt, new, present, written, choices)
        if splices:
            merged.splices += splices
            taken.update(new.rows)
    if not taken:
        return merged, answer
    rest = text_of(line for row, line in enumerate(answer) if row not in taken)
    return merged, re.sub(r"\n{3,}", "\n\n", rest).strip("\n").split("\n")


def narrow_to_block(excerpt: FileExcerpt, answer: list[str]) -> FileExcerpt:
    """An answer that is one of a style sheet's blocks of rules is for that block, and not for like rules outside it."""
    if suffix(excerpt.path) not in _SUFFIXES:
        return excerpt
    written = _blocks(answer)
    if len(written) != 1 or len(written[0].rows) != len(answer):
        return excerpt
    new = written[0]
    homes = [old for old in _blocks(excerpt.lines) if old.key == new.key and old.selectors & new.selectors]
    if len(homes) != 1 or not excerpt.shown.issuperset(homes[0].rows):
        return excerpt
    return replace(excerpt, shown=frozenset(homes[0].rows))


def _place(
    excerpt: FileExcerpt, new: _Block, present: list[_Block], written: list[_Block], choices: Choices
) -> list[Splice]:
    """What a block of the answer does to the file. Nothing if it is to be merged line by line."""
    if not new.selectors:
        return []
    namesakes = [old for old in present if old.key == new.key]
    if namesakes:
        return _add_rules(excerpt, new, namesakes, choices)
    sharing = [old for old in present if old.key in new.selectors or old.selectors & new.selectors]
    is_nested = any(new.key in old.selectors for old in present)
    if is_nested or not (sharing or new.head.startswith("@")):
        return []
    repeated = {each.key for each in written}
    rivals = [old for old in sharing if old.key not in repeated and excerpt.shown.issuperset(old.rows)]
    old = _replaced(new, rivals, choices)
    if old is None:
        return [_addition(excerpt, new.lines, _next_known(new, written, present))]
    if old.key in new.selectors:
        return _replacement(new, [each for each in rivals if each.key in new.selectors])
    return _replacement(new, [old])


def _add_rules(excerpt: FileExcerpt, new: _Block, namesakes: list[_Block], choices: Choices) -> list[Splice]:
    """Merges a block that the file has, if all its rules are new there. They may still have namesakes outside it."""
    old = namesakes[-1]
    has_known_rule = any(each.selectors & new.selectors for each in namesakes)
    if has_known_rule or not old.selectors or not excerpt.shown.issuperset(old.rows):
        return []
    keeps_body = old.declarations == new.declarations
    if choices.entry_to_replace([", ".join(sorted(old.selectors))], add_first=not keeps_body) is not None:
        return _replacement(new, [old])
    opener, *rules = new.lines[len(new.comment) :]
    if opener.rstrip().endswith("{") and new.lines[-1].strip() == old.lines[-1].strip() == "}":
        return [Splice(old.rows[-1], old.rows[-1], ("", *rules[:-1]))]
    return [Splice(old.rows.stop, old.rows.stop, ("", *new.lines))]


def _blocks(lines: list[str]) -> list[_Block]:
    code = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text_of(lines)).split("\n")
    found = []
    start = depth = 0
    for row, line in enumerate(code[: len(lines)]):
        bare = _STRING.sub("", line)
        depth = max(depth + bare.count("{") - bare.count("}"), 0)
        if depth > 0:
            continue
        if "}" in bare:
            found.append(_block(range(start, row + 1), lines, text_of(code[start : row + 1])))
        if "}" in bare or ";" in bare or not lines[row].strip():
            start = row + 1
    return found


def _block(rows: range, lines: list[str], text: str) -> _Block:
    head, _, body = text.partition("{")
    pieces = [(_spaceless(piece), end) for piece, end in _PIECE.findall(body) if piece.strip()]
    selectors = frozenset(piece for piece, end in pieces if end == "{")
    declarations = frozenset(piece for piece, end in pieces if end != "{")
    return _Block(rows, tuple(lines[rows.start : rows.stop]), head.strip(), selectors, declarations)


def _spaceless(text: str) -> str:
    return "".join(text.split())


def _properties(block: _Block) -> set[str]:
    return {declaration.partition(":")[0] for declaration in block.declarations}


def _replaced(new: _Block, rivals: list[_Block], choices: Choices) -> _Block | None:
    """The block whose place the new one takes. None if it is added."""
    if not rivals:
        return None
    offered = sorted(rivals, key=lambda old: old.declarations != new.declarations)
    keeps_body = offered[0].declarations == new.declarations
    picked = choices.entry_to_replace([old.head for old in offered], add_first=not keeps_body)
    if picked is None:
        return None
    return offered[picked]


def _replacement(new: _Block, replaced: list[_Block]) -> list[Splice]:
    """Puts the new block in the place of the first of these, under its comment, and takes the others out."""
    lost: set[str] = set()
    for old in replaced:
        if len(old.selectors) > 1:
            lost |= old.selectors - new.selectors
        lost |= _properties(old) - _properties(new)
    doubt = f"The answer leaves out {', '.join(sorted(lost))}." if lost else ""
    first, *others = replaced
    comment = () if set(first.comment).issubset(new.lines) else first.comment
    splices = [Splice(first.rows.start, first.rows.stop, comment + new.lines, doubt)]
    return splices + [Splice(old.rows.start, old.rows.stop, (), doubt) for old in others]


def _next_known(new: _Block, written: list[_Block], present: list[_Block]) -> _Block | None:
    """The file's block that the answer has next after this one."""
    by_key = {old.key: old for old in present}
    later = written[written.index(new) + 1 :]
    return next((by_key[each.key] for each in later if each.key in by_key), None)


def _addition(excerpt: FileExcerpt, lines: tuple[str, ...], following: _Block | None) -> Splice:
    """A later rule overrides an earlier one, so the block goes last unless the answer gives it another place."""
    if following:
        return Splice(following.rows.start, following.rows.start, (*lines, ""))
    end = len(excerpt.lines)
    gap = ("",) if excerpt.lines[-1].strip() else ()
    return Splice(end, end, gap + lines)
