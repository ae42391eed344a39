"""Edits written as SEARCH/REPLACE blocks, in Cline's, aider's or Roo's markers.

    <<<<<<< SEARCH
    the old lines
    =======
    the new lines
    >>>>>>> REPLACE

The hard part is that a file's own lines can look like markers: a heading's underline is a row of equals signs, and a
test may quote whole blocks.
"""

import re
from collections.abc import Sequence

from treadle.changes.indentation import indent_of
from treadle.changes.matching import Edit
from treadle.errors import Refusal
from treadle.workspace.text import split_lines, with_line_end

SEARCH = re.compile(r"[ \t]*[-<]{3,} ?(?:SEARCH|ORIGINAL)>?\s*")
DIVIDER = re.compile(r"[ \t]*={3,}\s*")
REPLACE = re.compile(r"[ \t]*[+>]{3,} ?(?:REPLACE|UPDATED)>?\s*")
_WRAPPING_END = re.compile(r"[ \t]*(?:`{3,}|~{3,}|</\w+>)\s*|")
_LINE_HINT = re.compile(r"\A(?=:)(?::start_line: ?(\d{1,9})\s*\n)?(?::end_line: ?\d+\s*\n)?-{3,}\s*?\n")
_USUAL_DIVIDER = "======="
_MOST_DIVIDERS = 20
_ADVICE = "Nothing was changed. Give old_text and new_text instead."


def has_blocks(text: str) -> bool:
    return any(map(SEARCH.fullmatch, split_lines(text)))


def parse_blocks(diff: str, text: str) -> list[Edit]:
    """The edits that `diff` asks of the file `text`. Words and fences between blocks are passed over."""
    edits: list[Edit] = []
    lines = split_lines(diff)
    at = 0
    while at < len(lines):
        if REPLACE.fullmatch(lines[at]):
            raise Refusal(f"Block {len(edits) + 1} has no SEARCH line. {_ADVICE}")
        if SEARCH.fullmatch(lines[at]):
            end = block_end(lines, at)
            if end is None:
                raise Refusal(f"Block {len(edits) + 1} has no REPLACE line. {_ADVICE}")
            edits.append(_edit(lines[at + 1 : end], text))
            at = end
        at += 1
    if not edits:
        raise Refusal(f"The diff holds no SEARCH/REPLACE block. {_ADVICE}")
    return edits


def block_end(lines: Sequence[str], start: int) -> int | None:
    """The line that ends the block whose SEARCH line is at `start`, or None if the block is left open.

    Without a REPLACE line, a second divider ends the block if no more of the file's text can follow it.
    """
    depth = len(indent_of(lines[start]))
    quotes_blocks = False
    dividers = []
    for at in range(start + 1, len(lines)):
        line = lines[at]
        if len(indent_of(line)) > depth:
            # Once a marker stands deeper than the block's own, the file is one that quotes blocks, as a test may.
            if SEARCH.fullmatch(line):
                quotes_blocks = True
            if quotes_blocks:
                continue
        if REPLACE.fullmatch(line):
            return at
        if SEARCH.fullmatch(line):
            break
        if DIVIDER.fullmatch(line):
            dividers.append(at)
    if len(dividers) == 2 and _nothing_follows(lines, dividers[1]):
        return dividers[1]
    return None


def _nothing_follows(lines: Sequence[str], at: int) -> bool:
    """Whether the line at `at` is the last, or is followed by a closing fence, a closing tag or the next block."""
    if at + 1 == len(lines):
        return True
    following = lines[at + 1]
    return bool(_WRAPPING_END.fullmatch(following) or SEARCH.fullmatch(following))


def _edit(block: list[str], text: str) -> Edit:
    """The edit in the lines between a block's SEARCH and REPLACE."""
    old_lines, new_lines = _divide(block, text)
    old, new = "".join(old_lines), "".join(new_lines)
    if hint := _LINE_HINT.match(old):
        return Edit(old[hint.end() :], new, lines=True, line=int(hint[1] or 0))
    return Edit(old, new, lines=True)


def _divide(block: list[str], text: str) -> tuple[list[str], list[str]]:
    """A block's old lines and its new ones. `text` is the file."""
    dividers = [at for at, line in enumerate(block) if DIVIDER.fullmatch(line)]
    usual = [at for at in dividers if block[at].rstrip() == _USUAL_DIVIDER]
    dividers = usual or dividers
    if len(dividers) == 1:
        return block[: dividers[0]], block[dividers[0] + 1 :]
    if dividers:
        # A heading's underline looks the same. Only the file can show that the first is one.
        file = with_line_end(text, "\n")
        for at in reversed(dividers[1:_MOST_DIVIDERS]):
            if with_line_end("".join(block[:at]), "\n") in file:
                return block[:at], block[at + 1 :]
        # Some models end the new text with a divider too. Unless a heading could be above it, it is no underline.
        first, second = dividers[:2]
        only_dividers_follow = dividers[1:] == list(range(second, len(block)))
        is_under_no_heading = block[second - 1].startswith(("    ", "\t", "==="))
        if only_dividers_follow and is_under_no_heading:
            return block[:first], block[first + 1 : second]
    raise Refusal(f"A block needs exactly one ======= line between its two texts. {_ADVICE}")
