"""The user's own changes to a proposal."""

from pathlib import Path, PurePosixPath

from textual.app import App

from treadle.changes.edit import FileEdit, retyped
from treadle.changes.unapplied import set_aside
from treadle.errors import Refusal, TreadleError
from treadle.printable import printable
from treadle.ui.review.ticks import Diff
from treadle.ui.screens.editor import MAX_IN_PLACE_LINES, Editor, edit_outside, text_edited_outside
from treadle.workspace.text import decode

_COMMAND_FILE = "command.sh"


class ProposalEditor(Editor):
    """What is typed here is set aside if the app ends first."""


async def edit_file(app: App[None], diff: Diff, hunk: int, outside: bool, folder: Path) -> FileEdit | None:
    """Let the user edit a file's change. Return the new change, or None if they left it as it was."""
    if not diff.editable:
        raise TreadleError(f"{diff.edit.path} has no text to edit. Tick it or untick it.")
    edit = diff.as_ticked() if diff.ticked else diff.edit
    if outside:
        data = edit_outside(app, PurePosixPath(edit.path).name, edit.new)
    elif len(edit.new_lines) > MAX_IN_PLACE_LINES:
        raise TreadleError(f"Over {MAX_IN_PLACE_LINES:,} lines are too many to edit in place. Use your own editor.")
    else:
        line = 0
        if diff.edit.hunks:
            line = diff.edit.hunks[max(hunk, 0)].new_start
        editor = ProposalEditor(f"Edit {edit.path}", edit.path, printable(edit.new_text), line)
        typed = await app.push_screen_wait(editor)
        if typed is None:
            return None
        data = typed.encode()
    try:
        if outside:
            text, _ = decode(data, edit.encoding)
        else:
            text = retyped(edit.new_text, data.decode(), printable)
        if text == edit.new_text:
            return None
        return edit.to(text)
    except Refusal as error:
        raise TreadleError(f"{error} {set_aside(folder, edit.path, data)}") from None


async def edit_command(app: App[None], command: str, outside: bool) -> str | None:
    if outside:
        return text_edited_outside(app, _COMMAND_FILE, command).strip()
    typed = await app.push_screen_wait(ProposalEditor("Edit the command", _COMMAND_FILE, printable(command)))
    return typed and typed.strip()


def texts_in_editors(app: App[None]) -> dict[str, bytes]:
    """What the user has typed into the editors that are open on a proposal, by path."""
    editors = [screen for screen in app.screen_stack if isinstance(screen, ProposalEditor)]
    return {editor.path: editor.area.text.encode() for editor in editors if editor.changed}
