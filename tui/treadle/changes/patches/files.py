"""What a patch asks of each file.

`passages.py` finds the patches in a text, and this module reads them. A unified diff and an `apply_patch` envelope are
both cut into one section for each file, and each section into hunks, which become `Edit`s. Models get the line counts
in `@@` rows wrong, so those are ignored, and a hunk runs until the next header. SEARCH/REPLACE blocks are kept as text
until their file has been read.
"""

import codecs
import os
import re
from dataclasses import dataclass, field, replace

from treadle.changes.blocks import parse_blocks
from treadle.changes.matching import MAX_EDITS, Edit, is_made
from treadle.changes.patches.passages import BEGIN, END, FILE, GIT_LINE, Passage
from treadle.errors import Refusal
from treadle.workspace.folder import Workspace
from treadle.workspace.text import split_lines

_NUMBERS = re.compile(r"@@+ *-(\d{1,9})(?:,(\d+))? +\+\d")
_MOVE = re.compile(r"(?i)\*{3} ?Move to: *(.*)\s*")
_LAST = re.compile(r"(?i)\*{3} ?End of File\s*")
_GIT_NAMES = re.compile(r'diff --git ("[^"]*"|a/.*?|\S+) ("[^"]*"|b/.*|\S+)\s*')
_RENAME = re.compile(r"rename (from|to) (.*)")
_BEYOND_TEXT = re.compile(r"(?:old|new) mode |copy (?:from|to) |Binary files |GIT binary patch|new file mode 1[26]")
_AFTER_NAME = re.compile(r"\t.*| +\d{4}-\d\d-\d\d[ T]\d\d:.*| \((?:original|modified|old|new|before|after|updated)\)")
_NOWHERE = ("/dev/null", "dev/null", "a/dev/null", "b/dev/null")


@dataclass
class FilePatch:
    names: list[str] = field(default_factory=list)
    """What the file may be called, likeliest first, such as `b/x.py` and `x.py`. Empty if the patch gives no name."""
    new_path: str = ""
    created: bool = False
    deleted: bool = False
    hunks: list[Edit] = field(default_factory=list)
    blocks: str = ""
    final_newline: bool | None = None
    """Set if the patch says whether the file is to end in a newline."""

    def edits(self, text: str) -> list[Edit]:
        """The edits to make in `text`, the file. Where a block divides can depend on it."""
        if self.blocks:
            return parse_blocks(self.blocks, text)
        return self.hunks


@dataclass
class _Section:
    """One file's part of a diff, or one hunk of that."""

    header: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)


def file_patches(found: list[Passage]) -> list[FilePatch]:
    """Raises `Refusal` for a patch that is malformed, or that asks for more than a change of text and names."""
    patches: list[FilePatch] = []
    for passage in found[: MAX_EDITS + 1]:
        names = [passage.name] if passage.name else []
        if patches and not names and not patches[-1].new_path:
            names = patches[-1].names
        if passage.form == "envelope":
            patches += _read_envelope(_ended_lines(passage.body))
        elif passage.form == "diff":
            patches += _read_diff(_ended_lines(passage.body), names)
        elif patches and patches[-1].blocks and patches[-1].names == names:
            patches[-1].blocks += passage.body
        else:
            patches.append(FilePatch(names, blocks=passage.body))
    if len(found) > MAX_EDITS or _count_edits(found, patches) > MAX_EDITS:
        raise Refusal(f"One patch can make at most {MAX_EDITS} edits. Send them in several.")
    return patches


def _ended_lines(text: str) -> list[str]:
    """The lines of `text`, each with a line end."""
    if not text.endswith("\n"):
        text += "\n"
    return split_lines(text)


def _count_edits(found: list[Passage], patches: list[FilePatch]) -> int:
    """Each block and each hunk is one edit. So is a move or a deletion that has no hunk."""
    blocks = [passage for passage in found if passage.form == "blocks"]
    return len(blocks) + sum(max(len(patch.hunks), 1) for patch in patches if not patch.blocks)


def named_in(found: list[Passage]) -> list[str]:
    """All that each file may be called. Empty if the patch cannot be read."""
    try:
        patches = file_patches(found)
    except Refusal:
        return []
    names = []
    for patch in patches:
        names += patch.names
    return list(dict.fromkeys(names))


def is_applied(found: list[Passage], workspace: Workspace) -> bool:
    """Whether the files hold the patch's outcome already, as when a model reports what it has done."""
    try:
        return all(_is_applied(patch, workspace) for patch in file_patches(found))
    except Refusal:
        return False


def _is_applied(patch: FilePatch, workspace: Workspace) -> bool:
    if patch.new_path and workspace.read(patch.names[0]) is not None:
        return False
    names = [patch.new_path] if patch.new_path else patch.names
    if not names:
        return False
    data = _first_existing(names, workspace)
    if patch.deleted:
        return data is None
    if data is None:
        return False
    text = workspace.decode(names[0], data)
    if patch.final_newline is not None and patch.final_newline != text.endswith("\n"):
        return False
    return all(is_made(text, edit) for edit in patch.edits(text))


def _first_existing(names: list[str], workspace: Workspace) -> bytes | None:
    for name in names:
        data = workspace.read(name)
        if data is not None:
            return data
    return None


def _read_envelope(lines: list[str]) -> list[FilePatch]:
    patches: list[FilePatch] = []
    bodies: list[list[str]] = []
    for line in _inside_envelope(lines):
        header = FILE.fullmatch(line)
        move = _MOVE.fullmatch(line)
        if header and not line.startswith(" "):
            verb = header[1].lower()
            patches.append(FilePatch([header[2].strip()], created=verb == "add", deleted=verb == "delete"))
            bodies.append([])
        elif patches and move:
            patches[-1].new_path = move[1].strip()
        elif patches:
            bodies[-1].append(line)
        elif line.strip():
            raise Refusal("Each part of the patch must begin with `*** Update File: `, `Add File` or `Delete File`.")
    for patch, body in zip(patches, bodies, strict=True):
        if patch.created and not all(line[0] in "+@\\" for line in body if line.strip()):
            # Some models leave out the marks.
            patch.hunks = [Edit("", "".join(body))]
        elif _is_name_pair(body, 0, in_hunk=False):
            _read_hunks(patch, body[2:], envelope=True)
        else:
            _read_hunks(patch, body, envelope=True)
    return patches


def _inside_envelope(lines: list[str]) -> list[str]:
    """The lines without `*** Begin Patch` and `*** End Patch`."""
    is_begun = BEGIN.fullmatch(lines[0])
    is_ended = END.fullmatch(lines[-1])
    if is_begun and not is_ended:
        raise Refusal("The patch has no `*** End Patch` line.")
    if is_begun:
        lines = lines[1:]
    if is_ended:
        lines = lines[:-1]
    return lines


def _read_diff(lines: list[str], names: list[str]) -> list[FilePatch]:
    """`names` are for a section whose header names no file."""
    patches = []
    for section in _file_sections(lines):
        patch = _read_header(section.header, names)
        _read_hunks(patch, section.body, envelope=False)
        patches.append(patch)
    return patches


def _file_sections(lines: list[str]) -> list[_Section]:
    sections = [_Section()]
    at = 0
    while at < len(lines):
        section, line = sections[-1], lines[at]
        header = _header_at(lines, at, in_hunk=bool(section.body))
        if not header:
            if section.body or line.strip():
                section.body.append(line)
            at += 1
            continue
        follows_whole_header = section.header and (line.startswith("diff -") or section.header[-1].startswith("+++ "))
        if section.body or follows_whole_header:
            sections.append(_Section())
        sections[-1].header += header
        at += len(header)
    return sections


def _header_at(lines: list[str], at: int, in_hunk: bool) -> list[str]:
    """The one or two lines of a file's header that start at `at`. Empty if that line is no header."""
    if _is_name_pair(lines, at, in_hunk):
        return lines[at : at + 2]
    line = lines[at]
    opens_file = line.startswith(("diff -", "Index: "))
    if GIT_LINE.match(line) and (opens_file or not in_hunk):
        return [line]
    return []


def _is_name_pair(lines: list[str], at: int, in_hunk: bool) -> bool:
    """Whether `--- old` and `+++ new` start at `at`. In a hunk, the same lines could remove `-- a` and add `++ b`."""
    if at + 1 >= len(lines) or not (lines[at].startswith("--- ") and lines[at + 1].startswith("+++ ")):
        return False
    hunk_follows = at + 2 < len(lines) and lines[at + 2].startswith("@@")
    return not in_hunk or hunk_follows or lines[at].startswith(("--- a/", "--- /dev/null"))


def _read_header(header: list[str], names: list[str]) -> FilePatch:
    """The patch, as yet without hunks, for one file's header in a diff."""
    patch = FilePatch(names)
    old = new = ""
    renamed = {}
    for line in header:
        if _BEYOND_TEXT.match(line):
            raise Refusal(f"A patch cannot do this here: `{line.strip()[:200]}`. Leave it out, and use a command.")
        if git := _GIT_NAMES.fullmatch(line):
            old, new = map(_path, git.groups())
        elif rename := _RENAME.match(line):
            renamed[rename[1]] = _path(rename[2])
        elif line.startswith("--- "):
            old = _path(line.removeprefix("--- "))
        elif line.startswith("+++ "):
            new = _path(line.removeprefix("+++ "))
        patch.created |= line.startswith("new file") or old in _NOWHERE
        patch.deleted |= line.startswith("deleted file") or new in _NOWHERE
    if "from" in renamed and "to" in renamed:
        patch.names = [renamed["from"]]
        patch.new_path = renamed["to"]
    elif old:
        _name_file(patch, old, new)
    return patch


def _name_file(patch: FilePatch, old: str, new: str) -> None:
    """Sets the patch's names from the old and new name in its header."""
    has_git_prefixes = (old.startswith("a/") or old in _NOWHERE) and (new.startswith("b/") or new in _NOWHERE)
    if not has_git_prefixes:
        given = [name for name in (new, old) if name not in _NOWHERE]
        unprefixed = [name[2:] for name in given if name.startswith(("a/", "b/"))]
        patch.names = [*given, *unprefixed, *patch.names]
        return
    old_path, new_path = old[2:], new[2:]
    patch.names = [new_path if old in _NOWHERE else old_path]
    if old_path != new_path and not patch.created and not patch.deleted:
        patch.new_path = new_path


def _path(written: str) -> str:
    """The path in a header, without any date after it. Git quotes an unusual name, and writes its bytes as C does."""
    name = _AFTER_NAME.sub("", written.strip()[:4096])
    if not re.fullmatch(r'"(?:[^"\\]|\\[0-3][0-7]{2}|\\["\\t])*"', name):
        return name
    escaped = name[1:-1].encode(errors="replace")
    return os.fsdecode(codecs.decode(escaped, "unicode_escape").encode("latin-1"))


def _read_hunks(patch: FilePatch, lines: list[str], envelope: bool) -> None:
    """Adds to `patch` each hunk in `lines` that changes something."""
    for section in _hunk_sections(lines):
        rows = section.body
        while rows and not rows[-1].strip("\r\n"):
            rows.pop()
        old, new, ends_file = _sides(patch, rows)
        changes_final_newline = ends_file and patch.final_newline is not None
        if old != new or changes_final_newline:
            edit = Edit(old, new, lines=True, hunk=True, last=ends_file)
            patch.hunks.append(_with_hints(edit, section.header, envelope))


def _hunk_sections(lines: list[str]) -> list[_Section]:
    """Each hunk with its `@@` rows. In an envelope it may have several, such as a class and then its method."""
    sections = [_Section()]
    for line in lines:
        if not line.startswith("@@"):
            sections[-1].body.append(line)
        elif sections[-1].body:
            sections.append(_Section([line]))
        else:
            sections[-1].header.append(line)
    return sections


def _with_hints(edit: Edit, header: list[str], envelope: bool) -> Edit:
    """The edit with what its `@@` rows say of its place."""
    nearest_row = header[-1] if header else ""
    numbers = _NUMBERS.match(nearest_row)
    if numbers:
        start, count = numbers.groups()
        line = int(start)
        if not edit.old and "0" in (start, count):
            line += 1  # A hunk that removes nothing is numbered by the line before it.
        edit = replace(edit, line=line)
    if envelope:
        headings = [row.strip().strip("@").strip() for row in header if not _NUMBERS.match(row)]
        under = tuple(heading for heading in headings if heading.strip(". "))
        if under:
            return replace(edit, under=under)
        if not edit.old and not numbers:
            # Added lines with no word of their place go at the end.
            edit = replace(edit, last=True)
    return replace(edit, heading=nearest_row.rpartition("@@")[2].strip())


def _sides(patch: FilePatch, rows: list[str]) -> tuple[str, str, bool]:
    """A hunk's old and new text, and whether it says that it ends the file. A row without a mark is context."""
    old: list[str] = []
    new: list[str] = []
    ends_file = False
    mark = " "
    for row in rows:
        if row.startswith("\\ "):
            # "\ No newline at end of file" is about the row above. If that one is removed, the file gains a newline.
            ends_file = True
            patch.final_newline = mark == "-"
            continue
        if _LAST.fullmatch(row):
            ends_file = True
            continue
        mark, text = row[0], row[1:]
        if mark not in " +-":
            mark, text = " ", row
        if mark != "+":
            old.append(text)
        if mark != "-":
            new.append(text)
    return "".join(old), "".join(new), ends_file
