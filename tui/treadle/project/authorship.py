"""Telling the session's lines from the user's, in a file that both have changed.

The work starts from the diff between the committed file and the file on disk, as `git add --patch` does. It then goes
through the versions that the file had in between, and notes who added each line of that diff and who removed each.
What has been committed is in no such diff, so it does not matter when it was committed, or by whom.

A line that one side wrote and the other rewrote before a commit belongs to both. A change that is taken away and then
put back, as by `git stash` and `git stash pop`, keeps its first author.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import groupby

from treadle.changes.hunks import Hunk, diff

Lines = list[str]


class Author(Enum):
    SESSION = auto()
    USER = auto()
    """Anybody but the session."""
    BOTH = auto()


@dataclass(frozen=True, slots=True)
class Revision:
    author: Author
    lines: Lines


@dataclass(slots=True)
class SessionPart:
    """The committed file with the session's changes."""

    lines: Lines = field(default_factory=list)
    shared: list[int] = field(default_factory=list)
    """The number of the first line of each hunk that brings work of the user's along."""


def session_part(
    committed: Lines, revisions: Iterable[Revision], lines_of_commits: Callable[[], set[str]]
) -> SessionPart:
    """`revisions` are oldest first, and end with the file as it is now.

    `lines_of_commits` gives the lines that commits added or removed in that time. To reverse those is a new change.
    """
    blame = _Blame(committed, lines_of_commits)
    for revision in revisions:
        blame.advance(revision)
    part = SessionPart()
    done = 0
    for hunk in blame.hunks:
        part.lines += committed[done : hunk.old_start]
        done = hunk.old_end
        removed = [(blame.removers[at], committed[at]) for at in range(hunk.old_start, hunk.old_end)]
        added = [(blame.writers[at], blame.lines[at]) for at in range(hunk.new_start, hunk.new_end)]
        lines = _separated(removed, added)
        if lines is None:
            lines = _inseparable(removed, added)
            part.shared.append(len(part.lines) + 1)
        part.lines += lines
    part.lines += committed[done:]
    return part


@dataclass(frozen=True, slots=True)
class _Displaced:
    """The uncommitted work that a hunk did away with."""

    writers: dict[str, Author]
    """Of the lines that it took out, by their text."""
    removers: dict[int, Author]
    """Of the committed lines that it brought back, by their place."""


class _Blame:
    """The diff from the committed file to the latest revision, with an author for each of its lines."""

    def __init__(self, committed: Lines, lines_of_commits: Callable[[], set[str]]) -> None:
        self._lines_of_commits = lines_of_commits
        self._displaced: dict[tuple[frozenset[str], frozenset[str]], _Displaced] = {}
        """For each hunk of the revisions so far, by its old and its new lines."""
        self.committed = committed
        self.lines = committed
        self.hunks: list[Hunk] = []
        self.writers: dict[int, Author] = {}
        """For each line that is not committed, by its place in `lines`."""
        self.removers: dict[int, Author] = {}
        """For each committed line that is gone, by its place in `committed`."""

    def advance(self, revision: Revision) -> None:
        if revision.lines == self.lines:
            return
        step = diff(self.lines, revision.lines, anchored=True)
        put_back = self._put_back(step, revision.lines)
        writers = self._writers_in(revision, step, put_back)
        self.lines = revision.lines
        self.hunks = diff(self.committed, self.lines, anchored=True)
        added: list[int] = []
        removed: list[int] = []
        for hunk in self.hunks:
            added += range(hunk.new_start, hunk.new_end)
            removed += range(hunk.old_start, hunk.old_end)
        self.writers = _assigned(added, self.lines, writers, revision.author)
        removers = _assigned(removed, self.committed, self.removers, revision.author)
        newly_removed = removers.keys() - self.removers.keys()
        for displaced in put_back.values():
            for at in newly_removed & displaced.removers.keys():
                removers[at] = displaced.removers[at]
        self.removers = removers

    def _put_back(self, step: list[Hunk], lines: Lines) -> dict[Hunk, _Displaced]:
        """The hunks that reverse an earlier one, with the work that they put back. All are noted for later steps."""
        removed_at: dict[str, list[int]] = defaultdict(list)
        for at in self.removers:
            removed_at[self.committed[at]].append(at)
        put_back = {}
        noted = {}
        for hunk in step:
            old = frozenset(self.lines[hunk.old_start : hunk.old_end])
            new = frozenset(lines[hunk.new_start : hunk.new_end])
            earlier = self._displaced.pop((new, old), None)
            if earlier and not (old | new) <= self._lines_of_commits():
                put_back[hunk] = earlier
            displaced = _Displaced({}, {})
            for at in range(hunk.old_start, hunk.old_end):
                if at in self.writers:
                    displaced.writers[self.lines[at]] = self.writers[at]
            for line in new:
                displaced.removers.update({at: self.removers[at] for at in removed_at[line]})
            noted[old, new] = displaced
        self._displaced |= noted
        return put_back

    def _writers_in(self, revision: Revision, step: list[Hunk], put_back: dict[Hunk, _Displaced]) -> dict[int, Author]:
        """The writers of the revision's lines: of those that it keeps, and of those that it brings."""
        taken_from_other = [self._lines_of_other(hunk, revision.author) for hunk in step]
        maybe_moved = set().union(*taken_from_other)
        kept: list[Author | None] = [self.writers.get(at) for at in range(len(self.lines))]
        writers: list[Author | None] = []
        done = 0
        for hunk, taken in zip(step, taken_from_other, strict=True):
            writers += kept[done : hunk.old_start]
            done = hunk.old_end
            for line in revision.lines[hunk.new_start : hunk.new_end]:
                if hunk in put_back:
                    writers.append(put_back[hunk].writers.get(line))
                elif taken or line in maybe_moved:
                    writers.append(Author.BOTH)
                else:
                    writers.append(revision.author)
        writers += kept[done:]
        return {at: writer for at, writer in enumerate(writers) if writer}

    def _lines_of_other(self, hunk: Hunk, author: Author) -> set[str]:
        """The uncommitted lines that the hunk takes away, unless they are blank or `author` wrote them alone."""
        lines = set()
        for at in range(hunk.old_start, hunk.old_end):
            if self.writers.get(at, author) != author and self.lines[at].strip():
                lines.add(self.lines[at])
        return lines


def _assigned(places: list[int], lines: Lines, known: Mapping[int, Author], author: Author) -> dict[int, Author]:
    """An author for each of `places`: the one that is known, or else `author`.

    Among equal lines, such as blank ones, a diff may pick another than the last diff did. That one inherits the author.
    """
    spare: dict[str, list[Author]] = defaultdict(list)
    for at in sorted(known.keys() - set(places), reverse=True):
        spare[lines[at]].append(known[at])
    authors = {}
    for at in places:
        if at in known:
            authors[at] = known[at]
        elif spare[lines[at]]:
            authors[at] = spare[lines[at]].pop()
        else:
            authors[at] = author
    return authors


_Signed = Sequence[tuple[Author, str]]
"""One side of a hunk: each line after its author."""


def _separated(removed: _Signed, added: _Signed) -> Lines | None:
    """What stands in a hunk's place with the session's part alone. None if that cannot be told."""
    if any(author is Author.BOTH for author, _ in added):
        return None
    restored = [line for author, line in removed if author is Author.USER]
    written = [line for author, line in added if author is Author.SESSION]
    if not restored or not written:
        return restored + written
    # Both kinds stay, so their order matters. It is known where each side replaced lines of its own, in turn.
    removed_runs = _runs(removed)
    added_runs = _runs(added)
    if [author for author, _ in removed_runs] != [author for author, _ in added_runs]:
        return None
    lines = []
    for (author, old), (_, new) in zip(removed_runs, added_runs, strict=True):
        if author is Author.SESSION:
            lines += new
        else:
            lines += old
    return lines


def _inseparable(removed: _Signed, added: _Signed) -> Lines:
    """A hunk that replaces lines goes in whole. One that only adds can still do without the user's own lines."""
    if removed:
        return [line for _, line in added]
    return [line for author, line in added if author is not Author.USER]


def _runs(signed: _Signed) -> list[tuple[Author, Lines]]:
    runs = []
    for author, run in groupby(signed, key=lambda pair: pair[0]):
        runs.append((author, [line for _, line in run]))
    return runs
