"""Merging an answer by its imports, its definitions and the lines between them."""

from itertools import pairwise

from treadle.code.definitions import Definition, definitions, imports
from treadle.guided.merge.additions import Additions
from treadle.guided.merge.alignment import Alignment, Run, shown_runs, written_runs
from treadle.guided.merge.excerpt import LONG_LINES, FileExcerpt, Merged, leaves, span
from treadle.guided.merge.imports import Import, imported, imports_in
from treadle.guided.merge.rewrites import counterparts, rewritten

_Pairs = dict[Definition, Definition]
"""Definitions of the answer, each with the one of the file that it is a version of."""


def merge_answer(excerpt: FileExcerpt, lines: list[str]) -> Merged:
    splices = []
    present, brought = imports_in(excerpt.path, excerpt.lines), imports_in(excerpt.path, lines)
    if not _copies_imports(excerpt, present, brought):
        splices = imported(excerpt, brought)
        rows = {row for first, last in imports(excerpt.path, "\n".join(lines)) for row in range(first - 1, last)}
        lines = [line for row, line in enumerate(lines) if row not in rows]
    written = definitions(excerpt.path, "\n".join(lines) + "\n")
    written = [] if any(_is_misread(excerpt, lines, new) for new in written) else written
    pairs = counterparts(excerpt, lines, written)
    # A definition of which only a part was shown is merged line by line, and so are values that change their order.
    units = {old for old in leaves(excerpt.definitions) if excerpt.shows(old) or excerpt.shown.isdisjoint(span(old))}
    units -= _reordered(pairs)
    wholes = {new: pairs[new] for new in _outermost([new for new in pairs if pairs[new] in units])}
    fresh = _outermost([new for new in written if new.kind != "heading" and _is_fresh(new, pairs, wholes)])
    body = None
    if _is_from_inside(excerpt, lines, written, pairs, wholes):
        body = _aligned(excerpt, lines, wholes, [new for new in fresh if new.kind in ("function", "class")], set())
    if not body or (fresh and not body.placed):
        body = _aligned(excerpt, lines, wholes, fresh, units)
    return Merged(splices + body.splices, body.omissions, body.placed or not "".join(lines).strip())


def _copies_imports(excerpt: FileExcerpt, present: list[Import], brought: list[Import]) -> bool:
    """Whether the answer writes out the list of imports, so that its order and its gaps are meant."""
    shown = {each.text for each in present if each.start in excerpt.shown}
    repeated = shown.intersection(each.text for each in brought)
    return len(shown) == len(present) and 2 * len(repeated) > len(shown)


def _is_misread(excerpt: FileExcerpt, lines: list[str], new: Definition) -> bool:
    """Whether a line that starts a function in the answer is an inner line of the file, as with a nested function."""
    inner = excerpt.shown - {old.head_line - 1 for old in excerpt.definitions}
    return new.kind == "function" and any(excerpt.lines[row] == lines[new.head_line - 1] for row in inner)


def _reordered(pairs: _Pairs) -> set[Definition]:
    values = [pairs[new] for new in _outermost([new for new in pairs if new.kind == "value"])]
    moved = {
        one.owner for one, other in pairwise(values) if one.owner == other.owner and one.head_line > other.head_line
    }
    return {old for old in values if old.owner in moved}


def _is_fresh(new: Definition, pairs: _Pairs, wholes: _Pairs) -> bool:
    return not any(_within(other, new) for other in pairs) and not any(_within(new, other) for other in wholes)


def _within(inner: Definition, outer: Definition) -> bool:
    return outer.head_line <= inner.head_line and inner.end_line <= outer.end_line


def _outermost(found: list[Definition]) -> list[Definition]:
    kept: list[Definition] = []
    for each in sorted(found, key=lambda each: (each.start_line, each.depth)):
        kept += [each] * (not kept or each.start_line > kept[-1].end_line)
    return kept


def _is_from_inside(
    excerpt: FileExcerpt, lines: list[str], written: list[Definition], pairs: _Pairs, wholes: _Pairs
) -> bool:
    """Whether the answer has lines from the inside of a definition. A local variable is then no definition."""
    if not pairs and all(new.kind in ("value", "key") for new in written):
        return True
    if any(old.kind != "class" and new not in wholes and not excerpt.shows(old) for new, old in pairs.items()):
        return True
    taken = {row for new in written if new.kind != "value" or new in pairs for row in span(new)}
    loose = {run.key for run in written_runs(excerpt, lines) if run.telling and run.start not in taken}
    functions = (old for old in excerpt.definitions if old.kind == "function" and old not in wholes.values())
    return any(excerpt.lines[at].strip() in loose for old in functions for at in span(old) if at in excerpt.shown)


def _aligned(
    excerpt: FileExcerpt, lines: list[str], wholes: _Pairs, fresh: list[Definition], closed: set[Definition]
) -> Merged:
    """Aligns the answer, taking `wholes` and `fresh` in one piece each. No other line is sought inside `closed`."""
    units = [old for old in (*closed, *wholes.values()) if excerpt.shows(old)]
    old_runs = shown_runs(excerpt, excerpt.shown, (_run(old, excerpt.lines, old) for old in units))
    keyed = [*wholes.items(), *((new, object()) for new in fresh)]
    new_runs = written_runs(excerpt, lines, (_run(new, lines, key) for new, key in keyed))
    merged = Merged()
    for new, old in wholes.items():
        merged.extend(rewritten(excerpt, old, lines, new))
    sparse = len(excerpt.shown) >= LONG_LINES and 2 * len(lines) < len(excerpt.shown)
    aligned = Alignment(excerpt, old_runs, new_runs, Additions(excerpt).place, sparse).merged()
    merged.extend(aligned)
    done = {old.name for old in wholes.values()}
    merged.omissions = [each for each in merged.omissions if each.name not in done]
    merged.placed = aligned.placed or bool(wholes or fresh)
    return merged


def _run(definition: Definition, lines: list[str], key: object) -> Run:
    rows = span(definition)
    return Run(key, tuple(lines[rows.start : rows.stop]), rows.start, definition)
