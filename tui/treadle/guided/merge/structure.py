"""Merging an answer by its imports, its definitions and the lines between them.

The imports are taken out first and sorted into the file's. Then each definition of the answer is paired with the one
of the file that it is a version of. A pair that the model saw whole is a rewrite, and is replaced where it stands. A
definition without a partner is an addition. Both then count as one piece each while the rest is aligned line by line.
"""

from dataclasses import replace
from itertools import pairwise

from treadle.code.definition import Definition
from treadle.code.definitions import definitions, imports
from treadle.guided.merge.additions import Additions
from treadle.guided.merge.alignment import Alignment
from treadle.guided.merge.excerpt import LONG_LINES, FileExcerpt, Merged, Splice, leaves, span, text_of
from treadle.guided.merge.imports import Import, add_imports, imports_in
from treadle.guided.merge.pairs import Pairing, Pairs
from treadle.guided.merge.rewrites import rewrite_definition
from treadle.guided.merge.runs import definition_run, shown_runs, written_runs
from treadle.guided.merge.target import Choices


def merge_by_structure(excerpt: FileExcerpt, lines: list[str], choices: Choices) -> Merged:
    import_splices, lines = _take_imports(excerpt, lines)
    written = definitions(excerpt.path, text_of(lines))
    if any(_is_inner_function(excerpt, lines, new) for new in written):
        written = []
    pairing = Pairing(excerpt, lines, written, choices)
    pairing.pair()
    pairs = pairing.pairs
    units = _units(excerpt, pairs)
    rewrites = {new: pairs[new] for new in _outermost([new for new in pairs if pairs[new] in units])}
    additions = _outermost([new for new in written if _is_addition(new, pairs, rewrites)])
    choices_before = list(choices.unanswered)
    body = None
    if not pairing.owners and _is_from_inside(excerpt, lines, written, pairs, rewrites):
        # What looks like a new value is then a local variable.
        blocks = [new for new in additions if new.kind in ("function", "class")]
        body = _align(pairing, rewrites, blocks, set())
    if not body or (additions and not body.placed):
        choices.unanswered = choices_before
        body = _align(pairing, rewrites, additions, units)
    only_imports = not "".join(lines).strip()
    return Merged(import_splices + body.splices, body.omissions, body.placed or only_imports)


def _take_imports(excerpt: FileExcerpt, lines: list[str]) -> tuple[list[Splice], list[str]]:
    """The splices that add the answer's imports to the file, and the answer without them."""
    present = imports_in(excerpt.path, excerpt.lines)
    brought = imports_in(excerpt.path, lines)
    if _copies_imports(excerpt, present, brought):
        return [], lines
    import_rows: set[int] = set()
    for first, last in imports(excerpt.path, "\n".join(lines)):
        import_rows.update(range(first - 1, last))
    rest = [line for row, line in enumerate(lines) if row not in import_rows]
    return [replace(splice, by_name=True) for splice in add_imports(excerpt, brought)], rest


def _copies_imports(excerpt: FileExcerpt, present: list[Import], brought: list[Import]) -> bool:
    """Whether the answer writes out the list of imports, so that its order and its gaps are meant."""
    shown = {each.text for each in present if each.start in excerpt.shown}
    repeated = shown.intersection(each.text for each in brought)
    return len(shown) == len(present) and 2 * len(repeated) > len(shown)


def _is_inner_function(excerpt: FileExcerpt, lines: list[str], new: Definition) -> bool:
    """Whether a function of the answer starts with a line that the file has inside a definition."""
    if new.kind != "function":
        return False
    inner_rows = excerpt.shown - {old.head_line - 1 for old in excerpt.definitions}
    return any(excerpt.lines[row] == lines[new.head_line - 1] for row in inner_rows)


def _units(excerpt: FileExcerpt, pairs: Pairs) -> set[Definition]:
    """The file's definitions that can be replaced in one piece.

    One of which only a part was shown is merged line by line instead, and so are values that change their order.
    """
    units = {old for old in leaves(excerpt.definitions) if excerpt.shows(old) or excerpt.shown.isdisjoint(span(old))}
    return units - _reordered_values(pairs)


def _reordered_values(pairs: Pairs) -> set[Definition]:
    """The file's values that the answer has in another order, together with all others of the same owner."""
    values = [pairs[new] for new in _outermost([new for new in pairs if new.kind == "value"])]
    owners = set()
    for earlier, later in pairwise(values):
        if earlier.owner == later.owner and earlier.head_line > later.head_line:
            owners.add(earlier.owner)
    return {old for old in values if old.owner in owners}


def _is_addition(new: Definition, pairs: Pairs, rewrites: Pairs) -> bool:
    """Whether the file has neither this definition nor a member of it, and it is no part of a rewrite."""
    if new.kind == "heading":
        return False
    has_known_part = any(_is_within(other, new) for other in pairs)
    is_in_rewrite = any(_is_within(new, other) for other in rewrites)
    return not has_known_part and not is_in_rewrite


def _is_within(inner: Definition, outer: Definition) -> bool:
    return outer.head_line <= inner.head_line and inner.end_line <= outer.end_line


def _outermost(found: list[Definition]) -> list[Definition]:
    kept: list[Definition] = []
    for each in sorted(found, key=lambda each: (each.start_line, each.depth)):
        if not kept or each.start_line > kept[-1].end_line:
            kept.append(each)
    return kept


def _is_from_inside(
    excerpt: FileExcerpt, lines: list[str], written: list[Definition], pairs: Pairs, rewrites: Pairs
) -> bool:
    """Whether the answer has lines from the inside of one of the file's definitions."""
    if not pairs and all(new.kind in ("value", "key") for new in written):
        return True
    for new, old in pairs.items():
        if old.kind != "class" and new not in rewrites and not excerpt.shows(old):
            return True
    defining_rows: set[int] = set()
    for new in written:
        if new.kind != "value" or new in pairs:
            defining_rows.update(span(new))
    loose_lines = {
        run.key for run in written_runs(excerpt, lines) if run.distinctive and run.start not in defining_rows
    }
    for old in excerpt.definitions:
        if old.kind == "function" and old not in rewrites.values():
            shown_rows = excerpt.shown.intersection(span(old))
            if any(excerpt.lines[row].strip() in loose_lines for row in shown_rows):
                return True
    return False


def _align(pairing: Pairing, rewrites: Pairs, additions: list[Definition], closed: set[Definition]) -> Merged:
    """Aligns the answer, taking each rewrite and addition in one piece. No other line is sought inside `closed`."""
    excerpt, lines = pairing.excerpt, pairing.lines
    old_pieces = [
        definition_run(old, excerpt.lines, key=old) for old in (*closed, *rewrites.values()) if excerpt.shows(old)
    ]
    new_pieces = [definition_run(new, lines, key=old) for new, old in rewrites.items()]
    new_pieces += [definition_run(new, lines, key=object()) for new in additions]
    old_runs = shown_runs(excerpt, excerpt.shown, old_pieces)
    new_runs = written_runs(excerpt, lines, new_pieces)
    merged = Merged()
    for new, old in rewrites.items():
        merged.extend(rewrite_definition(excerpt, old, lines, new, pairing.choices))
    sparse = len(excerpt.shown) >= LONG_LINES and 2 * len(lines) < len(excerpt.shown)
    aligned = Alignment(excerpt, old_runs, new_runs, Additions(pairing).place, sparse).merge()
    merged.extend(aligned)
    rewritten_names = {old.name for old in rewrites.values()}
    merged.omissions = [each for each in merged.omissions if each.name not in rewritten_names]
    merged.placed = aligned.placed or bool(rewrites or additions)
    return merged
