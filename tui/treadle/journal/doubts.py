"""Finding the changes of a turn that undo may not take back without asking.

Undo removes or overwrites what a command wrote. That could cost work in two cases: the user may have written the
file, or the file may hold the only copy of something that undo cannot put back, as `big.csv.gz` does after `gzip`.
"""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from treadle.sessions.log import Log
from treadle.workspace.versions import OTHER, folders_above


@dataclass
class Doubts:
    """Changes are given by their positions in the log."""

    unknown_writer: list[int] = field(default_factory=list)
    only_copy: list[int] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    """What the turns removed or overwrote in the workspace, and undo cannot put back."""


def find_doubts(log: Log, root: Path, positions: Collection[int]) -> Doubts:
    turns = {log.provenance[position].turn for position in positions}
    lost, suspects = _losses(log, root, turns)
    doubts = Doubts(lost=lost)
    for position in positions:
        change = log.change(position)
        provenance = log.provenance[position]
        if not provenance.origin.command or not change.brings_bytes or change.after == OTHER:
            continue
        if change.doubt == "only_copy" or provenance.start in suspects:
            doubts.only_copy.append(position)
        elif change.doubt == "writer":
            doubts.unknown_writer.append(position)
    return doubts


def _losses(log: Log, root: Path, turns: set[int]) -> tuple[list[str], set[int]]:
    """What those turns lost in the workspace, and the positions of the commands that may have read something lost."""
    moved = {log.change(position).moved_from for position in log.applied}
    lost: list[str] = []
    suspects = set()
    turns_with_later_loss = set()
    # Newest first, since a loss also casts suspicion on the earlier commands of its turn.
    for start, provenance in reversed(log.origins(turns)):
        origin = provenance.origin
        lost_inside = [path for path in origin.lost if not path.startswith("/")]
        if lost_inside:
            lost += lost_inside
            turns_with_later_loss.add(provenance.turn)
        names_something_gone = any(_is_gone(root, path, moved) for path in origin.uncopied)
        if origin.lost or names_something_gone or provenance.turn in turns_with_later_loss:
            suspects.add(start)
    return sorted(set(lost)), suspects


def _is_gone(root: Path, path: str, moved: set[str]) -> bool:
    return not os.path.lexists(root / path) and moved.isdisjoint((path, *folders_above(path)))
