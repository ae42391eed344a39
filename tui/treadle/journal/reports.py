"""What undo, redo and rewind say to the user."""

from treadle.journal.doubts import Doubts
from treadle.journal.naming import listed
from treadle.journal.reversal import Reversal
from treadle.workspace.versions import folders_above, is_folder, is_uncopied


def reasons_to_ask(reversal: Reversal, doubts: Doubts) -> list[str]:
    """A sentence for each thing that the user must decide on before `reversal` is carried out."""
    sentences = []
    if doubts.lost:
        sentences.append(f"Undo cannot put back {listed(doubts.lost)}.")
    if doubts.only_copy:
        names = listed(reversal.paths(doubts.only_copy))
        sentences.append(f"The only copy of something that was not recorded may be in {names}.")
    if doubts.unknown_writer:
        names = listed(reversal.paths(doubts.unknown_writer))
        sentences.append(f"It is not known whether you or a command wrote {names}.")
    sentences += _stuck_moves(reversal)
    inside = _inside_moved_folders(reversal)
    if inside:
        names = listed(reversal.paths(inside))
        sentences.append(f"Undo cannot take back the change to {names}, since the folder moves back as a whole.")
    too_large = _too_large(reversal)
    if too_large:
        sentences.append(
            f"Undo has no copy of what is new in {listed(reversal.paths(too_large))}, so it cannot remove it."
        )
    if reversal.absent and not reversal.projection.touched:
        names = listed(reversal.paths(reversal.absent))
        sentences.append(f"The change to {names} is not there now. It may be on another branch.")
    return sentences


def what_was_done(reversals: list[Reversal]) -> str:
    """For example "restored a.py; moved new.py to old.py; removed b.py"."""
    groups: dict[str, list[str]] = {"restored": [], "moved": [], "removed": []}
    for reversal in reversals:
        _sort_shifts(reversal, groups)
    parts = [f"{verb} {listed(names)}" for verb, names in groups.items() if names]
    return "; ".join(parts) or "no file changed"


def what_was_left(reversal: Reversal) -> list[str]:
    """Sentences on the changes that were not taken back, and on where their earlier versions are."""
    too_large = _too_large(reversal)
    inside = _inside_moved_folders(reversal)
    unexplained = set(reversal.blocked) - {*too_large, *inside}
    worked_on = [each for each in unexplained if not reversal.log.change(each).moves_uncopied]
    sentences = _stuck_moves(reversal)
    if inside:
        sentences.append(f"Kept in the folder that moved: the change to {listed(reversal.paths(inside))}.")
    if reversal.kept:
        sentences.append(f"Kept: {listed(reversal.paths(reversal.kept))}.")
    if worked_on:
        sentences.append(
            f"Kept, since it looks like your own work: what is new in {listed(reversal.paths(worked_on))}."
        )
    if too_large:
        sentences.append(f"Kept, since there is no copy of it: what is new in {listed(reversal.paths(too_large))}.")
    if reversal.aside and (reversal.aside / "before").exists():
        sentences.append(f"The versions from before the command are in {reversal.aside / 'before'}.")
    return sentences


def still_to_undo(reversal: Reversal, absent: list[int]) -> str:
    return f"The change to {listed(reversal.paths(absent))} is not there now, and is left for a later undo."


def _too_large(reversal: Reversal) -> list[int]:
    """The blocked changes that left a file which could not be copied."""
    afters = {position: reversal.log.change(position).after for position in reversal.blocked}
    return [position for position, after in afters.items() if after and after.written is not None]


def _inside_moved_folders(reversal: Reversal) -> list[int]:
    """The blocked changes that commands made inside a folder which has no copy, after that was moved."""
    inside = []
    for position in reversal.blocked:
        folders = map(reversal.projection.tree.version, folders_above(reversal.log.change(position).path))
        if reversal.log.provenance[position].origin.command and any(map(is_uncopied, folders)):
            inside.append(position)
    return inside


def _stuck_moves(reversal: Reversal) -> list[str]:
    """A sentence on the things without a copy that cannot be moved, if there are any."""
    changes = map(reversal.log.change, reversal.blocked)
    moves = [f"{change.source} to {change.path}" for change in changes if change.moves_uncopied]
    if not moves:
        return []
    verb = "redone" if reversal.redo else "undone"
    return [f"The move of {listed(moves)} cannot be {verb}, since one of those paths has changed."]


def _sort_shifts(reversal: Reversal, groups: dict[str, list[str]]) -> None:
    """Add each shift's name to its group. A folder is named only if nothing in it is."""
    shifts = {shift.path: shift for shift in reversal.shifts}
    named_already = set()
    for target, source in reversal.projection.sources.items():
        if source != target and source in shifts and target in shifts and shifts[target].after:
            groups["moved"].append(f"{source} to {target}")
            named_already.add(target)
            if shifts[source].after is None:
                named_already.add(source)
    folders = {path for path, shift in shifts.items() if is_folder(shift.after or shift.before)}
    for path in shifts:
        named_already.update(folders.intersection(folders_above(path)))
    for path in sorted(shifts.keys() - named_already):
        verb = "restored" if shifts[path].after else "removed"
        groups[verb].append(f"{path}/" if path in folders else path)
