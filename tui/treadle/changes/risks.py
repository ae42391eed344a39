"""What a reviewer should know about an edit before approving it."""

import asyncio
import pickle
import sys
from collections.abc import Container, Sequence
from contextlib import suppress
from typing import NamedTuple

from treadle.changes.edit import FileEdit
from treadle.code.definitions import outline
from treadle.code.languages import language_of
from treadle.code.syntax import syntax_error

_SHORT_FILE = 10
# The parsers hold the interpreter's lock, so on a larger file even a thread would stall the keyboard.
_PARSED_HERE_BYTES = 60_000


class Risks(NamedTuple):
    error: str | None
    """A syntax error that the edit brings in. A file that was broken already is not the edit's fault.

    Where the grammar is known to find errors in valid code, an error is only among the warnings.
    """
    warnings: tuple[str, ...]
    removed: tuple[str, ...] = ()
    """The definitions that the file loses."""
    added: tuple[str, ...] = ()

    def warnings_without(self, moved: Container[str]) -> tuple[str, ...]:
        """The warnings, if the definitions in `moved` only go to another file."""
        lost = _removal([name for name in self.removed if name not in moved])
        return tuple(filter(None, (lost if each == _removal(self.removed) else each for each in self.warnings)))


async def assess(edit: FileEdit) -> Risks:
    if len(edit.new) + len(edit.old or b"") <= _PARSED_HERE_BYTES:
        return await asyncio.to_thread(_assessed, edit)
    pipe = asyncio.subprocess.PIPE
    # -P keeps the current folder, which is the workspace, off the import path.
    child = await asyncio.create_subprocess_exec(sys.executable, "-Pm", __name__, stdin=pipe, stdout=pipe, stderr=pipe)
    try:
        answer, _ = await child.communicate(pickle.dumps((edit.path, edit.old, edit.new, edit.encoding)))
    finally:
        with suppress(ProcessLookupError):
            child.kill()
    return Risks(None, ("The syntax could not be checked",)) if child.returncode else Risks(*pickle.loads(answer))


def _assessed(edit: FileEdit) -> Risks:
    error = syntax_error(edit.path, edit.new_text)
    if error and edit.old and syntax_error(edit.path, edit.old_text):
        error = None
    removed, added = ((), ()) if error else _changed_definitions(edit)
    found = [f"Syntax error: {error}"] if error else [_removal(removed)] if removed else []
    before, after = len(edit.old_lines), len(edit.new_lines)
    if (before >= _SHORT_FILE and after < before / 2) or (before and not after):
        found.append(f"Removes most of the file: {before} lines become {after}")
    language = language_of(edit.path)
    return Risks(error if language is None or language.exact else None, tuple(found), removed, added)


def _changed_definitions(edit: FileEdit) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names that go, and those that come."""
    old, new = ({symbol.name: None for symbol in outline(edit.path, text)} for text in (edit.old_text, edit.new_text))
    return tuple(name for name in old if name not in new), tuple(name for name in new if name not in old)


def _removal(names: Sequence[str]) -> str:
    more = f" and {len(names) - 6} more" if len(names) > 6 else ""
    return f"Removes {', '.join(names[:6])}{more}" if names else ""


if __name__ == "__main__":
    pickle.dump(tuple(_assessed(FileEdit(*pickle.load(sys.stdin.buffer)))), sys.stdout.buffer)
