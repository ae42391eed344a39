"""A Jupyter notebook as its cells.

The file is JSON, in which each line of code is a quoted string and a plot is a page of base64. The model is shown
this instead:

    --- cell 1: code ---
    plot(rain)
    --- output ---
    > (image/png, 45 kB, not shown)

Outputs are cut short, and cannot be edited. `changes/notebook_edits.py` leads from an edit of this text to the file.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

HEADING = re.compile(r"--- (?:new )?cell(?: (?P<number>[0-9]{1,6}))?: (?P<kind>code|markdown|raw) ---")
OUTPUT_HEADING = "--- output ---"

_OUTPUT_LINES = 12
_OUTPUT_LINE_LENGTH = 200
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_EMBEDDED = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]{200,}")


@dataclass(frozen=True, slots=True)
class Cell:
    kind: str
    stored_source: str
    output: str = ""
    """As it is shown."""

    @property
    def source(self) -> str:
        """As it is shown: with a short note in place of each picture that is written into it."""
        return _EMBEDDED.sub(lambda data: _note_for(data[0]), self.stored_source).replace("\r\n", "\n")

    @property
    def embedded(self) -> dict[str, str]:
        """What each of those notes stands for."""
        return {_note_for(data): data for data in _EMBEDDED.findall(self.stored_source)}


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def cells_of(path: str, text: str) -> list[Cell] | None:
    """None unless the file is a notebook of version 4. A broken one is plain text, so that it can be mended."""
    if not is_notebook(path):
        return None
    try:
        return [_cell(stored) for stored in json.loads(text)["cells"]]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def as_shown(path: str, text: str) -> str:
    """A file's text as the model reads it: a notebook as its cells, and any file with plain line ends."""
    cells = cells_of(path, text)
    if cells:
        return cells_text(cells)
    return text.replace("\r\n", "\n")


def cells_text(cells: Sequence[Cell], with_outputs: bool = True) -> str:
    parts = []
    for number, cell in enumerate(cells, 1):
        parts.append(f"--- cell {number}: {cell.kind} ---\n{cell.source}\n")
        if with_outputs and cell.output:
            parts.append(f"{OUTPUT_HEADING}\n{cell.output}\n")
    return "".join(parts)


def _cell(stored: dict[str, Any]) -> Cell:
    lines = []
    for output in stored.get("outputs") or ():
        lines += _shortened(_COLOUR.sub("", _output_text(output)).splitlines())
    # A text may be stored as one string or as a list of lines. Joining takes both.
    return Cell(stored["cell_type"], "".join(stored["source"]), "\n".join(f"> {line}".rstrip() for line in lines))


def _output_text(output: dict[str, Any]) -> str:
    if output.get("output_type") == "error":
        return "\n".join(output.get("traceback") or [f"{output.get('ename')}: {output.get('evalue')}"])
    if "text" in output:
        return "".join(output["text"])
    forms = output.get("data") or {}
    left_out = [name for name in forms if name.startswith("image/")]
    if not left_out and "text/plain" in forms:
        return "".join(forms["text/plain"])
    return "\n".join(f"({name}, {_size(str(forms[name]))}, not shown)" for name in left_out or forms)


def _shortened(lines: list[str]) -> list[str]:
    """The first and the last lines, since a traceback ends with its cause."""
    if len(lines) > _OUTPUT_LINES:
        half = _OUTPUT_LINES // 2
        lines = [*lines[:half], f"… ({len(lines) - 2 * half} more lines)", *lines[-half:]]
    return [_clipped(line) for line in lines]


def _clipped(line: str) -> str:
    """A long line ends at a space, since a secret that was cut in two could not be masked later."""
    if len(line) <= _OUTPUT_LINE_LENGTH:
        return line
    return line[:_OUTPUT_LINE_LENGTH].rpartition(" ")[0] + "…"


def _note_for(data: str) -> str:
    return f"<{_size(data)} not shown, {hashlib.sha256(data.encode()).hexdigest()[:8]}>"


def _size(data: str) -> str:
    return f"{max(len(data) // 1000, 1)} kB"
