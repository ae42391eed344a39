"""From an edit of a notebook's cells, as they are shown, to the notebook's JSON.

The edited text is split at its headings, and each cell is paired with the one that it was. Only a source that differs
is written anew, in its place in the file. Outputs, metadata and the layout of the JSON keep their bytes.
"""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from treadle.changes.edit import FileEdit
from treadle.changes.matching import Edit
from treadle.changes.placeholders import placeholder
from treadle.errors import Refusal
from treadle.workspace.notebook import HEADING, OUTPUT_HEADING, Cell, cells_text
from treadle.workspace.text import line_end, split_lines, with_line_end

EMPTY_NOTEBOOK = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'

_FIRST_MINOR_WITH_IDS = 5
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"\s*\{\s*\n([ \t]*)")
_NO_HEADING = "Each cell must begin with a line such as `--- cell: code ---` or `--- cell: markdown ---`."

_Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class _TypedCell:
    """A cell of the edited text."""

    number: int | None
    kind: str
    source: str
    output: str


def edited_notebook(stored: str, cells: Sequence[Cell], edits: Sequence[Edit], apply: Callable[[str], str]) -> str:
    """The JSON after `edits`, which `apply` makes in the text that it is given.

    Where they can, they are made in the sources alone, since an output often repeats a line of its cell.
    """
    sources = cells_text(cells, with_outputs=False)
    shown = cells_text(cells)
    if all(edit.old in stored and edit.old not in shown for edit in edits):
        # They were copied from the JSON, as for a change of the metadata.
        return apply(stored)
    counts_shown_lines = any(edit.line and edit.old in shown for edit in edits)
    if not counts_shown_lines and all(edit.old in sources for edit in edits):
        return with_cells(stored, cells, apply(sources))
    return with_cells(stored, cells, apply(shown))


def has_cell_headings(text: str) -> bool:
    return bool(HEADING.match(text.lstrip()))


def with_cells(stored: str, cells: Sequence[Cell], text: str) -> str:
    """The JSON `stored`, which holds `cells`, with the cells of `text` in their place."""
    if any(_is_heading(line) for cell in cells for line in cell.source.split("\n")):
        raise Refusal("A line of this notebook reads like a cell's heading, so it cannot be edited. Tell the user.")
    typed = _typed_cells(text)
    origins = _origins(typed, cells)
    layout = _Layout(stored)
    embedded: dict[str, str] = {}
    for cell in cells:
        embedded |= cell.embedded
    written = []
    for position, each in enumerate(typed):
        origin = origins.get(position)
        old = Cell(each.kind, "") if origin is None else cells[origin]
        if each.output and each.output != old.output:
            raise Refusal(
                f"An output cannot be edited: only running the notebook changes it. Put code above `{OUTPUT_HEADING}`, "
                "or in a new cell under a line `--- cell: code ---`. To delete a cell, delete its output with it."
            )
        _refuse_placeholder(old, each)
        source = with_line_end(each.source, line_end(old.stored_source))
        for note, data in embedded.items():
            source = source.replace(note, data)
        if origin is None:
            written.append(layout.new_cell(each.kind, source, position))
        elif each.source == old.source:
            written.append(layout.cell(origin))
        else:
            written.append(layout.cell_with_source(origin, source))
    return layout.notebook(written)


def _refuse_placeholder(old: Cell, new: _TypedCell) -> None:
    """In the JSON, a line such as "# rest unchanged" is a string like any other, so it is looked for here."""
    if old.kind != "code" or old.source == new.source:
        return
    before, after = (f"{source}\n".encode(errors="replace") for source in (old.source, new.source))
    line = placeholder(FileEdit("cell.py", before, after))
    if line:
        raise Refusal(f"The line `{line}` stands in for real code, which would be lost. Write that code out in full.")


def _is_heading(line: str) -> bool:
    return line.strip() == OUTPUT_HEADING or bool(HEADING.fullmatch(line.strip()))


def _typed_cells(text: str) -> list[_TypedCell]:
    sections: list[tuple[re.Match[str], list[str]]] = []
    for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        heading = HEADING.fullmatch(line.strip())
        if heading:
            sections.append((heading, []))
        elif line.startswith("--- cell ") or (line.strip() and not sections):
            raise Refusal(_NO_HEADING)
        elif sections:
            sections[-1][1].append(line)
    typed = []
    for heading, lines in sections:
        end = lines.index(OUTPUT_HEADING) if OUTPUT_HEADING in lines else len(lines)
        number = int(heading["number"]) if heading["number"] else None
        typed.append(_TypedCell(number, heading["kind"], "\n".join(lines[:end]), "\n".join(lines[end + 1 :]).strip()))
    return typed


def _origins(typed: Sequence[_TypedCell], cells: Sequence[Cell]) -> dict[int, int]:
    """For each typed cell that is not new, by position, the position of the cell that it was.

    A model that adds a cell may renumber those after it. So an unchanged source counts for more than a number.
    """
    origins: dict[int, int] = {}
    free = {at: (cell.kind, cell.source.strip()) for at, cell in enumerate(cells)}
    for by_number, by_source in ((True, True), (False, True), (True, False)):
        for position, each in enumerate(typed):
            if position in origins or each.number is None:
                continue
            for at in [each.number - 1] if by_number else free:
                kind, source = free.get(at, ("", ""))
                if kind == each.kind and (not by_source or source == each.source.strip()):
                    origins[position] = at
                    del free[at]
                    break
    return origins


class _Layout:
    """Where the cells are in a notebook's JSON, and how that is written."""

    def __init__(self, stored: str) -> None:
        self._stored = stored
        members = _members(stored, stored.index("{"))
        self._list = members["cells"]
        self._cells = _values(stored, self._list[0])
        indent = _INDENT.match(stored)
        self._indent = indent[1] if indent else None
        is_minified = indent is None and '"cells":[' in stored
        self._separators = (",", ":") if is_minified else None
        self._line_end = line_end(stored)
        self._escapes = stored.isascii() and "\\u" in stored
        minor = stored[slice(*members.get("nbformat_minor", (0, 0)))]
        self._has_ids = minor.isdecimal() and int(minor) >= _FIRST_MINOR_WITH_IDS

    def cell(self, at: int) -> str:
        return self._stored[slice(*self._cells[at])]

    def cell_with_source(self, at: int, source: str) -> str:
        cell = self.cell(at)
        start, end = _members(cell, 0)["source"]
        is_one_string = cell[start] == '"'
        value = source if is_one_string else split_lines(source)
        return cell[:start] + self._dumped(value, depth=3) + cell[end:]

    def new_cell(self, kind: str, source: str, position: int) -> str:
        cell: dict[str, Any] = {"cell_type": kind, "metadata": {}, "source": split_lines(source)}
        if kind == "code":
            cell |= {"execution_count": None, "outputs": []}
        if self._has_ids:
            cell["id"] = hashlib.sha256(f"{position}{self._stored}".encode(errors="replace")).hexdigest()[:8]
        return self._dumped(cell, depth=2)

    def notebook(self, cells: Sequence[str]) -> str:
        start, end = self._list
        opening, between, closing = f"[{self._margin(2)}", f",{self._margin(2)}", f"{self._margin(1)}]"
        if self._cells:
            opening, closing = self._stored[start : self._cells[0][0]], self._stored[self._cells[-1][1] : end]
        if len(self._cells) > 1:
            between = self._stored[self._cells[0][1] : self._cells[1][0]]
        return self._stored[:start] + opening + between.join(cells) + closing + self._stored[end:]

    def _dumped(self, value: object, depth: int) -> str:
        text = json.dumps(
            value, indent=self._indent, separators=self._separators, ensure_ascii=self._escapes, sort_keys=True
        )
        return text.replace("\n", self._margin(depth))

    def _margin(self, depth: int) -> str:
        if self._indent is None:
            return ""
        return self._line_end + self._indent * depth


def _values(text: str, start: int) -> list[_Span]:
    """Where each value is in the valid JSON array at `start`. In an object, keys and values take turns."""
    decoder = json.JSONDecoder()
    spans: list[_Span] = []
    at = start + 1
    while True:
        gap = _BETWEEN_VALUES.match(text, at)
        assert gap
        if text[gap.end()] in "]}":
            return spans
        _, at = decoder.raw_decode(text, gap.end())
        spans.append((gap.end(), at))


def _members(text: str, start: int) -> dict[str, _Span]:
    spans = _values(text, start)
    return {json.loads(text[slice(*key)]): value for key, value in zip(spans[::2], spans[1::2], strict=True)}
