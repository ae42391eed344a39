"""Edits written as SEARCH/REPLACE blocks, in Cline's, aider's or Roo's markers."""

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
_ADVICE = "Nothing was changed. Give old_text and new_text instead."


def has_blocks(text: str) -> bool:
    return any(map(SEARCH.fullmatch, split_lines(text)))


def parse_blocks(diff: str, text: str) -> list[Edit]:
    """The edits that `diff` asks of the file `text`. Words and fences between blocks are passed over."""
    edits: list[Edit] = []
    lines, at = split_lines(diff), 0
    while at < len(lines):
        if REPLACE.fullmatch(lines[at]):
            raise Refusal(f"Block {len(edits) + 1} has no SEARCH line. {_ADVICE}")
        if SEARCH.fullmatch(lines[at]):
            if (end := block_end(lines, at)) is None:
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
    depth, quoting, dividers = len(indent_of(lines[start])), False, []
    for at in range(start + 1, len(lines)):
        line = lines[at]
        # Once a marker stands deeper than the block's own, the file is one that quotes blocks, as a test may.
        if len(indent_of(line)) > depth and (quoting := quoting or bool(SEARCH.fullmatch(line))):
            continue
        if REPLACE.fullmatch(line):
            return at
        if SEARCH.fullmatch(line):
            break
        dividers += [at] * bool(DIVIDER.fullmatch(line))
    if len(dividers) != 2:
        return None
    following = "".join(lines[dividers[1] + 1 : dividers[1] + 2])
    return dividers[1] if _WRAPPING_END.fullmatch(following) or SEARCH.fullmatch(following) else None


def _edit(block: list[str], text: str) -> Edit:
    dividers = [at for at, line in enumerate(block) if DIVIDER.fullmatch(line)]
    dividers = [at for at in dividers if block[at].rstrip() == "=" * 7] or dividers
    if len(dividers) > 1:
        # A heading's underline looks the same. Only the file can show that the first is one.
        file = with_line_end(text, "\n")
        shown = [at for at in dividers[1:20] if with_line_end("".join(block[:at]), "\n") in file][-1:]
        # Some models end the new text with a divider too. Unless a heading could be above it, it is no underline.
        trailing = dividers[1] + len(dividers) - 1 == len(block)
        if not shown and trailing and block[dividers[1] - 1].startswith(("    ", "\t", "===")):
            shown, block = dividers[:1], block[: dividers[1]]
        dividers = shown
    if not dividers:
        raise Refusal(f"A block needs exactly one ======= line between its two texts. {_ADVICE}")
    old, new = "".join(block[: dividers[0]]), "".join(block[dividers[0] + 1 :])
    hint = _LINE_HINT.match(old)
    return Edit(old[hint.end() :], new, lines=True, line=int(hint[1] or 0)) if hint else Edit(old, new, lines=True)
