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
    """What the turns removed or overwrote, and undo cannot put back."""


def find_doubts(log: Log, root: Path, positions: Collection[int]) -> Doubts:
    doubts = Doubts()
    turns = {log.provenance[position].turn for position in positions}
    moved = {log.change(position).moved_from for position in log.applied}
    # By turn, the position of the last command that lost something, or that named something which is gone now.
    last_loss: dict[int, int] = {}
    for start, provenance in log.origins(turns):
        origin = provenance.origin
        gone = [path for path in origin.uncopied if _is_gone(root, path, moved)]
        for path in (*origin.lost, *gone):
            last_loss[provenance.turn] = start
            if path not in doubts.lost and f"{path}/" not in doubts.lost:
                doubts.lost.append(path)
    for position in positions:
        change = log.change(position)
        provenance = log.provenance[position]
        if not provenance.origin.command or not change.brings_bytes or change.after == OTHER:
            continue
        precedes_loss = provenance.start <= last_loss.get(provenance.turn, -1)
        if change.doubt == "only_copy" or precedes_loss:
            doubts.only_copy.append(position)
        elif change.doubt == "writer":
            doubts.unknown_writer.append(position)
    return doubts


def _is_gone(root: Path, path: str, moved: set[str]) -> bool:
    return not os.path.lexists(root / path) and moved.isdisjoint((path, *folders_above(path)))
