"""Writing an edit as a unified diff, in the form that `git apply` and `patch -p1` read."""

import base64
import hashlib
import os
import string
import zlib
from collections.abc import Iterator

from treadle.changes import hunks
from treadle.changes.edit import FileEdit
from treadle.messages import wellformed
from treadle.workspace.text import split_lines

_CONTEXT = 3
_LENGTH_LETTERS = (string.ascii_uppercase + string.ascii_lowercase).encode()
_ESCAPES = {ord('"'): b'\\"', ord("\\"): b"\\\\"} | {code: b"\\%03o" % code for code in range(0x20)}


def git_diff(edit: FileEdit) -> bytes:
    """The diff holds the file's own bytes, whatever its encoding and line ends."""
    old, new = edit.old or b"", edit.new
    source, target = _quoted("a/", edit.source), _quoted("b/", edit.path)
    mode = b"120000" if edit.link else b"100644"
    rows = [b"diff --git %s %s\n" % (source, target)]
    if edit.moved_from:
        rows.append(b"rename from %s\n" % _quoted("", edit.source))
        rows.append(b"rename to %s\n" % _quoted("", edit.path))
    elif edit.deleted:
        rows.append(b"deleted file mode %s\n" % mode)
        target = b"/dev/null"
    elif edit.old is None:
        rows.append(b"new file mode %s\n" % mode)
        source = b"/dev/null"
    if old == new:
        return b"".join(rows)
    is_binary_to_git = b"\0" in old or b"\0" in new
    if is_binary_to_git and edit.binary:
        rows.append(b"Binary files %s and %s differ\n" % (source, target))
    elif is_binary_to_git:
        rows = [_as_comment(edit), *rows, *_binary_patch(edit)]
    else:
        rows.append(_name_row(b"---", source))
        rows.append(_name_row(b"+++", target))
        # Latin-1 has one character for each byte, so the bytes come back as they were.
        body = _body(split_lines(old.decode("latin-1")), split_lines(new.decode("latin-1")))
        rows.append("".join(body).encode("latin-1"))
    return b"".join(rows)


def _as_comment(edit: FileEdit) -> bytes:
    """The change for people to read, where git needs it in binary, as for UTF-16. git passes over these lines."""
    rows = [f"{edit.path}, as text:", *edit.unified(_CONTEXT).split("\n")]
    return wellformed("".join(f"# {row}\n" for row in rows)).encode()


def _binary_patch(edit: FileEdit) -> Iterator[bytes]:
    """The new bytes and then the old, so that the patch applies in reverse too."""
    new = None if edit.deleted else edit.new
    yield b"index %s..%s\nGIT binary patch\n" % (_blob_id(edit.old), _blob_id(new))
    for data in (edit.new, edit.old or b""):
        yield b"literal %d\n" % len(data)
        packed = zlib.compress(data)
        for start in range(0, len(packed), len(_LENGTH_LETTERS)):
            piece = packed[start : start + len(_LENGTH_LETTERS)]
            yield b"%c%s\n" % (_LENGTH_LETTERS[len(piece) - 1], base64.b85encode(piece, pad=True))
        yield b"\n"


def _blob_id(data: bytes | None) -> bytes:
    if data is None:
        return b"0" * 40
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest().encode()


def _name_row(mark: bytes, name: bytes) -> bytes:
    if b" " in name:
        name += b"\t"  # A tab marks the end of a name that has spaces.
    return b"%s %s\n" % (mark, name)


def _body(old: list[str], new: list[str]) -> Iterator[str]:
    for group in hunks.grouped(old, new, hunks.diff(old, new), _CONTEXT):
        extent = group.extent
        yield f"@@ -{_range(extent.old_start, extent.old_end)} +{_range(extent.new_start, extent.new_end)} @@\n"
        for row in group.rows:
            yield row
            if not row.endswith("\n"):
                yield "\n\\ No newline at end of file\n"


def _range(start: int, end: int) -> str:
    """The first line, from 1, and the count of lines. An empty range is numbered by the line before it."""
    if start == end:
        return f"{start},0"
    return f"{start + 1},{end - start}"


def _quoted(prefix: str, path: str) -> bytes:
    plain = os.fsencode(prefix + path)
    escaped = b"".join(_ESCAPES.get(code, bytes([code])) for code in plain)
    if escaped == plain:
        return plain
    return b'"%s"' % escaped
