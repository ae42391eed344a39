"""`write_to_file` and `replace_in_file`. They only work out the change; the agent gets it approved and writes it.

Most of this module refuses calls that would lose text: an overwrite of a file that the model has not seen whole, a
patch or numbered lines sent as a file's content, and a comment that stands in for code.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from msgspec import Struct, structs

from treadle.changes.blocks import has_blocks, parse_blocks
from treadle.changes.edit import FileEdit
from treadle.changes.matching import MAX_EDITS, Edit, apply_edits, unnumbered
from treadle.changes.notebook_edits import EMPTY_NOTEBOOK, edited_notebook, has_cell_headings, with_cells
from treadle.changes.patches.files import named_in
from treadle.changes.patches.passages import PATCH_SUFFIXES, is_patch, passages
from treadle.changes.placeholders import placeholder
from treadle.code.languages import language_of
from treadle.errors import Refusal
from treadle.messages import Spellings
from treadle.tools.base import Caption, Scope
from treadle.tools.door import Door
from treadle.tools.typed import PATH_SPELLINGS, Flag, Unlisted, typed_tool
from treadle.workspace.notebook import as_shown, cells_of, is_notebook
from treadle.workspace.text import misreading, with_unread_bytes

_OVERWRITING = (None, "", "w", "write", "overwrite", "rewrite", "create", "replace")
# Taken as relative, these would make a folder called `~` or `C:` rather than reach the place that is meant.
_ELSEWHERE = re.compile(r"~/|\$\{?HOME\}?/|[A-Za-z]:[\\/]|\.\.\\|\w+://")


class WriteArguments(Struct):
    path: str
    content: str
    append: Unlisted = None
    mode: Unlisted = None


class ReplaceArguments(Struct):
    path: str
    old_text: str
    new_text: str
    replace_all: Flag = False
    edits: Unlisted = None
    """Further edits to the same file, each an object with the fields above and below."""
    whole_lines: Unlisted = None
    start_line: Unlisted = None


async def _write(arguments: WriteArguments, scope: Scope) -> FileEdit:
    name = file_name(arguments.path, scope)
    if _is_set(arguments.append) or arguments.mode in ("a", "append"):
        raise Refusal("write_to_file cannot append. Use replace_in_file, with the file's last line as old_text.")
    if arguments.mode not in _OVERWRITING:
        raise Refusal("write_to_file has no such mode. Send it without, and set permissions with a command.")
    unchanged = FileEdit.of(name, _overwritten(name, scope), scope.workspace.encoding)
    return await asyncio.to_thread(_rewritten, unchanged, arguments.content, scope.door)


def _rewritten(unchanged: FileEdit, content: str, door: Door) -> FileEdit:
    old = unchanged.old_text
    if is_notebook(unchanged.path):
        cells = cells_of(unchanged.path, old)
        if has_cell_headings(content):
            stored = EMPTY_NOTEBOOK if cells is None else old
            content = door.masks.restored(content, as_shown(unchanged.path, old))
            return complete(unchanged.to(with_cells(stored, cells or [], content)))
        if cells:
            raise Refusal(
                "That would lose the notebook's outputs and metadata, which you were not shown. "
                "Send its cells as read_file shows them, each under its heading, or use replace_in_file."
            )
    content = door.masks.restored(content, old)
    if _is_misplaced_patch(unchanged.path, old, content):
        raise Refusal("content must be the whole file, not a patch. Use replace_in_file for a part.")
    if _has_copied_numbers(old, content):
        raise Refusal(
            "Each line of content begins with a line number. Send the text without them, "
            "or use replace_in_file if they belong in the file."
        )
    return complete(unchanged.rewritten(content))


def _has_copied_numbers(old: str, content: str) -> bool:
    """Whether `content` is mostly the file's own lines with a number before each, as some viewers show them."""
    if not old.strip():
        return False
    bare = unnumbered(content)
    if not bare or unnumbered(old):
        return False
    old_lines = {line.strip() for line in old.split("\n")}
    lines = [line.strip() for line in bare.split("\n") if line.strip()]
    copied = [line for line in lines if line in old_lines]
    return 2 * len(copied) > len(lines)


def _is_misplaced_patch(name: str, old: str, content: str) -> bool:
    """Whether `content` is a patch for the file, and not text that belongs in it."""
    is_new_and_not_code = not old.strip() and not language_of(name)
    if name.endswith(PATCH_SUFFIXES) or is_new_and_not_code:
        return False
    if not is_patch(content) and name not in named_in(passages(content)):
        return False
    holds_patch_already = is_patch(old) or bool(passages(old))
    return not holds_patch_already


def _overwritten(name: str, scope: Scope) -> bytes | None:
    """The bytes that an overwrite replaces: the file as the model saw it, so that the user's later saves are kept."""
    door = scope.door
    current = staged(name, scope)
    earlier = scope.staging.earlier(name)
    source = scope.staging.source_of(name)
    on_disk = earlier.old if earlier else current
    if not on_disk:
        return current
    seen = door.last_seen(source)
    if seen is None:
        raise _unread(source, on_disk, scope)
    if door.is_fresh(source) or (earlier and on_disk != seen):
        raise Refusal("Not written: you sent this before you had seen the file as it is. Send it again if it holds.")
    if door.saw_only_part(source):
        raise Refusal(f"You have seen only part of {name}, so it was not overwritten. Use replace_in_file.")
    if earlier:
        return current
    return seen


def staged(name: str, scope: Scope) -> bytes | None:
    """The file with this reply's earlier writes in it. Even an error can quote it, so the door is asked first."""
    scope.door.read(scope.staging.source_of(name))
    return scope.staging.read(name)


def _unread(name: str, data: bytes, scope: Scope) -> Refusal:
    """The refusal to overwrite an unread file. It shows the file if that fits, which spares a call."""
    text = scope.door.masked(as_shown(name, scope.workspace.decode(name, data)))
    refused = f"{name} exists and you have not read it, so it was not overwritten."
    whole = f"{refused} Write it again, keeping what should stay, or use replace_in_file. It holds:\n{text}"
    fits = len(whole) <= scope.budget
    scope.door.saw(name, data, whole=fits)
    if fits:
        return Refusal(whole)
    start = f"{refused} It is too long to show: use read_file, then replace_in_file. It begins:\n"
    shown = text[: max(0, scope.budget - len(start))]
    return Refusal(start + (shown.rpartition("\n")[0] or shown))


async def _replace(arguments: ReplaceArguments, scope: Scope) -> FileEdit:
    workspace = scope.workspace
    name = file_name(arguments.path, scope)
    current = staged(name, scope)
    text = workspace.decode(name, current or b"")
    edits = _edits(arguments, text)
    if current is None and edits[0].old.strip():
        raise Refusal(f"{name} does not exist. Check the path with list_files, or create it with write_to_file.")
    if any(edit.old and is_patch(edit.new) and _is_misplaced_patch(name, text, edit.new) for edit in edits):
        raise Refusal("new_text must be the text itself, not a patch. If a patch belongs there, begin a line earlier.")
    if all(edit.old == edit.new for edit in edits):
        raise Refusal("old_text and new_text are the same, so nothing would change. Put the changed text in new_text.")
    unchanged = FileEdit.of(name, current, workspace.encoding)
    try:
        return await asyncio.to_thread(lambda: complete(unchanged.to(edited_text(unchanged, edits, scope.door))))
    except Refusal as refusal:
        raise Refusal(f"This edit of {name} was not made. {refusal}"[: scope.budget]) from None


def edited_text(file: FileEdit, edits: Sequence[Edit], door: Door) -> str:
    """The file's text with `edits`, whose texts the model copied from the file as it was shown."""
    cells = cells_of(file.path, file.old_text)
    if not cells:
        return _with_edits(file.old_text, file, edits, door)
    return edited_notebook(file.old_text, cells, edits, lambda text: _with_edits(text, file, edits, door))


def _with_edits(text: str, file: FileEdit, edits: Sequence[Edit], door: Door) -> str:
    as_stored = []
    for edit in edits:
        old = with_unread_bytes(door.masks.restored(edit.old, text), text)
        as_stored.append(replace(edit, old=old, new=door.masks.restored(edit.new, text)))
    try:
        return apply_edits(text, as_stored)
    except Refusal as refusal:
        cause = misreading(file.old or b"", file.encoding)
        if not cause or all(edit.old.isascii() for edit in edits):
            raise
        raise Refusal(
            f"{file.path} {cause}, so characters outside ASCII may not match. Keep old_text to ASCII, or ask the user "
            f"to set `encoding` in treadle's config.toml to the file's encoding. {refusal}"
        ) from None


def _edits(arguments: ReplaceArguments, text: str) -> list[Edit]:
    """The schema offers one pair of texts. Models trained on other agents also send blocks and lists."""
    listed = arguments.edits or []
    if not isinstance(listed, list) or not all(isinstance(item, dict) for item in listed):
        raise Refusal("edits must be a list of objects, each with old_text and new_text.")
    first = _edit(structs.asdict(arguments))
    edits = [first]
    if not first.new and has_blocks(first.old) and first.old not in text:
        edits = parse_blocks(first.old, text)
    for item in listed:
        if "path" in item and item["path"] != arguments.path:
            raise Refusal("One call edits one file. Send a call for each.")
        edits.append(_edit(item))
    if len(edits) > MAX_EDITS:
        raise Refusal(f"One call can make at most {MAX_EDITS} edits. Send them in several calls.")
    return edits


def _edit(arguments: dict[str, Any]) -> Edit:
    line = str(arguments.get("start_line") or 0).strip()
    if not re.fullmatch(r"[0-9]{1,9}", line):
        raise Refusal("start_line must be a line number. Send the call again without it.")
    edit = Edit(_text(arguments, "old_text"), _text(arguments, "new_text"), line=int(line))
    if _is_set(arguments.get("replace_all")):
        return replace(edit, everywhere=True)
    if arguments.get("whole_lines") and not edit.new:
        return replace(edit, old=f"{edit.old}\n", lines=True)
    return edit


def complete(edit: FileEdit) -> FileEdit:
    """The edit, unless a line such as "# rest unchanged" stands in for code that it would remove."""
    line = placeholder(edit)
    if line:
        raise Refusal(
            f"The line `{line}` stands in for real code, which would be lost. "
            "Write that code out in full, or use replace_in_file on only the lines that change."
        )
    return edit


def file_name(path: str, scope: Scope) -> str:
    """The workspace's name for the file that a write to `path` reaches."""
    if path.endswith("/"):
        raise Refusal(f"{path[:200]!r} does not name a file. Give a file's path, relative to the workspace.")
    path = path_in(path, scope)
    name = scope.workspace.name(path)
    entry = scope.workspace.entry_name(path)
    earlier = scope.staging.earlier(entry)
    if earlier and earlier.link:
        raise Refusal(f"This reply moves or deletes the link {entry}. Write there in a reply of its own.")
    for edit in scope.staging.changes:
        # This reply changes the letter case of the file's name, on a disk that takes both spellings for one.
        if edit.moved_from == name and scope.workspace.name(edit.path) == name:
            return edit.path
    return name


def path_in(path: str, scope: Scope) -> str:
    """`path` as the model meant it. Refused unless it can name something inside the workspace."""
    path = scope.workspace.meant(path)
    if _ELSEWHERE.match(path):
        raise Refusal(f"{path} is outside the workspace. Give a relative path that stays inside it.")
    if not path.strip(" .") or "\n" in path:
        raise Refusal(f"{path[:200]!r} does not name a file. Give a file's path, relative to the workspace.")
    return path


def _text(arguments: dict[str, Any], key: str) -> str:
    value = arguments.get(key)
    if value is None:
        raise Refusal(f"{key} is missing. Send the call again with it.")
    if not isinstance(value, str):
        raise Refusal(f"{key} must be a string. Send the call again with it.")
    return value


def _is_set(flag: object) -> bool:
    return str(flag).lower() == "true"


WRITE_TO_FILE = typed_tool(
    "write_to_file",
    "Create a file, or replace all of one.",
    WriteArguments,
    _write,
    kind="write",
    caption=Caption("write", "path"),
    spellings=Spellings(
        "write write_file create create_file create_new_file new_file save_file file_write overwrite_file",
        {"path": PATH_SPELLINGS, "content": "contents text file_text file_content file_contents code body data"},
    ),
)
REPLACE_IN_FILE = typed_tool(
    "replace_in_file",
    "Change part of a file. old_text is copied from it exactly and matches one place.",
    ReplaceArguments,
    _replace,
    kind="edit",
    caption=Caption("edit", "path"),
    spellings=Spellings(
        "edit edit_file replace str_replace string_replace search_replace search_and_replace apply_diff "
        "multi_edit file_edit modify_file update_file replace_text replace_string_in_file find_and_replace edit_block",
        {
            "path": PATH_SPELLINGS,
            "old_text": "old old_str old_string old_content old_code search search_text find original",
            "new_text": "new new_str new_string new_content new_code replace replace_text replace_with replacement",
            "diff": "patch blocks",
            "edits": "changes replacements",
            "replace_all": "",
            "start_line": "line line_number line_start from_line",
        },
    ),
)
