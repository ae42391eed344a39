"""A change set as a unified diff, in the form that `git apply` and `patch -p1` read."""

import os
from collections.abc import Iterator

from treadle.changes.edit import FileEdit
from treadle.changes.hunks import Hunk, diff
from treadle.workspace.text import split_lines

_CONTEXT = 3
_ESCAPES = {ord('"'): b'\\"', ord("\\"): b"\\\\"} | {code: b"\\%03o" % code for code in range(0x20)}


def git_diff(edit: FileEdit) -> bytes:
    """The file's own bytes, whatever its encoding and line ends."""
    old, new = edit.old or b"", edit.new
    source, target = _quoted("a/", edit.source), _quoted("b/", edit.path)
    mode = b"120000" if edit.link else b"100644"
    rows = [b"diff --git %s %s\n" % (source, target)]
    if edit.moved_from:
        rows += [b"rename from %s\n" % _quoted("", edit.source), b"rename to %s\n" % _quoted("", edit.path)]
    elif edit.deleted:
        rows.append(b"deleted file mode %s\n" % mode)
        target = b"/dev/null"
    elif edit.old is None:
        rows.append(b"new file mode %s\n" % mode)
        source = b"/dev/null"
    if old != new and (b"\0" in old or b"\0" in new):
        rows.append(b"Binary files %s and %s differ\n" % (source, target))
    elif old != new:
        # A tab marks the end of a name that has spaces.
        rows += [
            b"%s %s%s\n" % (sign, name, b"\t" * (b" " in name)) for sign, name in ((b"---", source), (b"+++", target))
        ]
        rows += (row.encode("latin-1") for row in _body(*(split_lines(data.decode("latin-1")) for data in (old, new))))
    return b"".join(rows)


def _body(old: list[str], new: list[str]) -> Iterator[str]:
    groups: list[list[Hunk]] = []
    for hunk in diff(old, new):
        if not groups or hunk.old_start - groups[-1][-1].old_end > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(hunk)
    for group in groups:
        first, last = group[0], group[-1]
        above, below = min(_CONTEXT, first.old_start), min(_CONTEXT, len(old) - last.old_end)
        at = first.old_start - above
        yield f"@@ -{_span(at, last.old_end + below)} +{_span(first.new_start - above, last.new_end + below)} @@\n"
        for hunk in group:
            yield from _marked(" ", old[at : hunk.old_start])
            yield from _marked("-", old[hunk.old_start : hunk.old_end])
            yield from _marked("+", new[hunk.new_start : hunk.new_end])
            at = hunk.old_end
        yield from _marked(" ", old[at : at + below])


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _marked(sign: str, lines: list[str]) -> Iterator[str]:
    return (sign + line + "\n\\ No newline at end of file\n" * (not line.endswith("\n")) for line in lines)


def _quoted(prefix: str, path: str) -> bytes:
    plain = os.fsencode(prefix + path)
    escaped = b"".join(_ESCAPES.get(code, bytes([code])) for code in plain)
    return plain if escaped == plain else b'"%s"' % escaped
