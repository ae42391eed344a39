"""One file's proposed change, as a value.

A `FileEdit` holds the file's bytes before and after, and writes nothing. Its text, lines and hunks are worked out from
those bytes when first needed. Unticking a hunk, or catching up with a file that changed on disk, gives a new edit.
"""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from treadle.changes import hunks
from treadle.changes.hunks import Hunk
from treadle.errors import Refusal
from treadle.messages import wellformed
from treadle.workspace.text import decode, encode, line_end, split_lines, with_line_end


@dataclass(frozen=True, slots=True)
class Doubt:
    """Why a hunk arrives unticked. It knows its hunk by the lines, so it survives a rebase."""

    removed: tuple[str, ...]
    added: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class FileEdit:
    """A file's creation, edit, move or deletion. A move may edit the file as well."""

    path: str
    old: bytes | None
    """None when the file does not exist yet."""
    new: bytes
    encoding: str = "utf-8"
    moved_from: str = ""
    """Where the file is now, if the change moves it to `path`. `old` is what it holds there."""
    deleted: bool = False
    """The file goes, and `new` is empty."""
    link: bool = False
    """The file is a symbolic link, which is moved or deleted itself. The bytes are its target."""
    doubts: tuple[Doubt, ...] = ()
    with_folder: str = ""
    """The folder that is moved or deleted, if the file goes as a part of one. The folder follows its last file."""

    @property
    def source(self) -> str:
        """The path that holds `old`."""
        return self.moved_from or self.path

    @property
    def letter(self) -> str:
        """As git marks it: added, modified, renamed or deleted."""
        if self.deleted:
            return "D"
        if self.moved_from:
            return "R"
        if self.old is None:
            return "A"
        return "M"

    @property
    def changes_nothing(self) -> bool:
        return self.old == self.new and not self.deleted and not self.moved_from

    @cached_property
    def binary(self) -> bool:
        """Whether either side is not text. Then there are no hunks. Only a command, a move or a deletion gives this."""
        try:
            _ = self.old_text, self.new_text
        except Refusal:
            return True
        return False

    @cached_property
    def old_text(self) -> str:
        return decode(self.old or b"", self.encoding)[0]

    @cached_property
    def new_text(self) -> str:
        return decode(self.new, self.encoding)[0]

    @cached_property
    def old_lines(self) -> list[str]:
        if self.binary:
            return []
        return split_lines(self.old_text)

    @cached_property
    def new_lines(self) -> list[str]:
        if self.binary:
            return []
        return split_lines(self.new_text)

    @cached_property
    def hunks(self) -> list[Hunk]:
        found = hunks.diff(self.old_lines, self.new_lines)
        if not self.doubts:
            return found
        return [part for hunk in found for part in self._cut_at_doubts(hunk)]

    def _cut_at_doubts(self, hunk: Hunk) -> Iterator[Hunk]:
        """Doubted lines are a hunk of their own, so that the changes right beside them can stay ticked."""
        old_done = at_old = hunk.old_start
        new_done = at_new = hunk.new_start
        while at_old <= hunk.old_end and at_new <= hunk.new_end:
            doubted = self._doubted_start(replace(hunk, old_start=at_old, new_start=at_new))
            if doubted is None:
                at_old, at_new = at_old + 1, at_new + 1
                continue
            if at_old > old_done:
                yield Hunk(old_done, at_old, new_done, at_new)
            yield doubted
            old_done = at_old = doubted.old_end
            new_done = at_new = doubted.new_end
        if old_done < hunk.old_end or new_done < hunk.new_end:
            yield replace(hunk, old_start=old_done, new_start=new_done)

    def _doubted_start(self, hunk: Hunk) -> Hunk | None:
        """The longest start of a hunk that a doubt is about."""
        starts = []
        for doubt in self.doubts:
            old_end, new_end = hunk.old_start + len(doubt.removed), hunk.new_start + len(doubt.added)
            fits = old_end <= hunk.old_end and new_end <= hunk.new_end and bool(doubt.removed or doubt.added)
            removes = fits and tuple(self.old_lines[hunk.old_start : old_end]) == doubt.removed
            if removes and tuple(self.new_lines[hunk.new_start : new_end]) == doubt.added:
                starts.append(replace(hunk, old_end=old_end, new_end=new_end))
        return max(starts, key=lambda start: start.old_end + start.new_end, default=None)

    @property
    def added(self) -> int:
        return sum(hunk.new_end - hunk.new_start for hunk in self.hunks)

    @property
    def removed(self) -> int:
        return sum(hunk.old_end - hunk.old_start for hunk in self.hunks)

    @cached_property
    def counts(self) -> str:
        return f"+{self.added} −{self.removed}"

    @cached_property
    def doubted(self) -> dict[int, str]:
        """The reason for each hunk that should start unticked, by the hunk's index."""
        if not self.doubts:
            return {}
        reasons = {(doubt.removed, doubt.added): doubt.reason for doubt in self.doubts}
        doubted = {}
        for index in range(len(self.hunks)):
            lines = self._lines_of(index)
            if lines in reasons:
                doubted[index] = reasons[lines]
        return doubted

    def doubting(self, index: int, reason: str) -> "FileEdit":
        """The same edit, with the hunk at `index` to start unticked."""
        removed, added = self._lines_of(index)
        return replace(self, doubts=(*self.doubts, Doubt(removed, added, reason)))

    def _lines_of(self, index: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
        hunk = self.hunks[index]
        return (
            tuple(self.old_lines[hunk.old_start : hunk.old_end]),
            tuple(self.new_lines[hunk.new_start : hunk.new_end]),
        )

    @classmethod
    def of(cls, path: str, old: bytes | None, encoding: str) -> "FileEdit":
        """The edit that changes nothing, to derive others from."""
        return cls(path, old, old or b"", encoding)

    def to(self, text: str) -> "FileEdit":
        """The edit that gives exactly `text`, in the file's encoding and with its BOM."""
        new = encode(self.path, text, self.old or b"", self.encoding)
        return replace(self, new=new, deleted=self.deleted and not text)

    def rewritten(self, text: str) -> "FileEdit":
        """Like `to`, for a text that was typed out anew: lines that read the same keep their bytes."""
        return self.to(retyped(self.old_text, text))

    def only(self, chosen: Container[int]) -> "FileEdit":
        """The edit with only the hunks whose indexes are `chosen`."""
        return self.to("".join(hunks.apply(self.old_lines, self.new_lines, self.hunks, chosen)))

    def rebased(self, current: bytes | None) -> "FileEdit | None":
        """This change on top of what the file holds now, or None on a conflict."""
        if current is None or self.old is None or self.deleted:
            return None
        onto = replace(self, old=current, new=current)
        if self.old == self.new:
            return onto
        if self.binary or onto.binary or self.link:
            return None
        try:
            merged = hunks.merge(self.old_lines, self.new_lines, onto.old_lines)
            if merged is None:
                return None
            return onto.to("".join(merged))
        except Refusal:
            return None

    def unified(self, context: int = 2) -> str:
        """The change in the form of `diff -u`, without the file header."""
        rows: list[str] = []
        for group in hunks.grouped(self.old_lines, self.new_lines, self.hunks, context):
            rows.append(f"@@ line {group.extent.old_start + 1} @@")
            rows += group.rows
        return "\n".join(row.rstrip("\r\n") for row in rows)


def retyped(original: str, text: str, shown: Callable[[str], str] = wellformed) -> str:
    """`text` with the original's line ends, and with the exact form of each line that was left as it was.

    Somebody saw `shown(original)` and made `text` from that, so lines are compared as they were shown. Where line ends
    are mixed, changed lines take those of the lines that they replace.
    """
    if not original:
        return text

    def as_shown(lines: list[str]) -> list[str]:
        return [shown(line).replace("\r\n", "\n") for line in lines]

    old = split_lines(original)
    new = split_lines(with_line_end(text, line_end(original)))
    changes = hunks.diff(as_shown(old), as_shown(new))
    for change in changes:
        replaced = "".join(old[change.old_start : change.old_end])
        if "\n" in replaced:
            end = line_end(replaced)
            rows = slice(change.new_start, change.new_end)
            new[rows] = [with_line_end(line, end) for line in new[rows]]
    return "".join(hunks.apply(old, new, changes, range(len(changes))))
