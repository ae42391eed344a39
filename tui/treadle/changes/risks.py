"""What a reviewer should know about an edit before approving it: a new syntax error, or code that it removes.

A large file is assessed in another process, which runs this module as a program.
"""

import asyncio
import pickle
import re
import sys
from collections import Counter
from collections.abc import Container, Sequence
from contextlib import suppress
from typing import NamedTuple

from treadle.changes.edit import FileEdit
from treadle.code.definition import Definition
from treadle.code.definitions import outline
from treadle.code.languages import language_of
from treadle.code.syntax import syntax_error
from treadle.counting import listed

_SHORT_FILE = 10
_MOST_NAMES = 6
_WORD = re.compile(r"[\w$]+")
# The parsers hold the interpreter's lock, so on a larger file even a thread would stall the keyboard.
_PARSED_HERE_BYTES = 60_000


class Risks(NamedTuple):
    error: str | None
    """A syntax error that the edit brings in. A file that was broken already is not the edit's fault.

    Where the grammar is known to find errors in valid code, an error is only among the warnings.
    """
    warnings: tuple[str, ...]
    removed: tuple[str, ...] = ()
    """The definitions that the file loses. One that is only renamed is not lost."""
    added: tuple[str, ...] = ()
    """The definitions that the file gains."""

    def warnings_without(self, moved: Container[str]) -> tuple[str, ...]:
        """The warnings, if the definitions in `moved` only go to another file."""
        lost = [name for name in self.removed if name not in moved]
        warnings = []
        for warning in self.warnings:
            if warning != _removal_warning(self.removed):
                warnings.append(warning)
            elif lost:
                warnings.append(_removal_warning(lost))
        return tuple(warnings)


async def assess(edit: FileEdit) -> Risks:
    if len(edit.new) + len(edit.old or b"") <= _PARSED_HERE_BYTES:
        return await asyncio.to_thread(_assess_here, edit)
    pipe = asyncio.subprocess.PIPE
    # -P keeps the current folder, which is the workspace, off the import path.
    child = await asyncio.create_subprocess_exec(sys.executable, "-Pm", __name__, stdin=pipe, stdout=pipe, stderr=pipe)
    try:
        answer, _ = await child.communicate(pickle.dumps((edit.path, edit.old, edit.new, edit.encoding)))
    finally:
        with suppress(ProcessLookupError):
            child.kill()
    if child.returncode:
        return Risks(None, ("The syntax could not be checked",))
    return Risks(*pickle.loads(answer))


def _assess_here(edit: FileEdit) -> Risks:
    error = syntax_error(edit.path, edit.new_text)
    if error and edit.old and syntax_error(edit.path, edit.old_text):
        error = None
    warnings = []
    removed: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    if error:
        warnings.append(f"Syntax error: {error}")
    else:
        removed, added = _removed_and_added(edit)
    if removed:
        warnings.append(_removal_warning(removed))
    before, after = len(edit.old_lines), len(edit.new_lines)
    is_halved = before >= _SHORT_FILE and after < before / 2
    is_emptied = before > 0 and after == 0
    if is_halved or is_emptied:
        warnings.append(f"Removes most of the file: {before} lines become {after}")
    language = language_of(edit.path)
    if language and not language.exact:
        error = None
    return Risks(error, tuple(warnings), removed, added)


def _removed_and_added(edit: FileEdit) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of the definitions that go, and of those that come, in file order."""
    before = outline(edit.path, edit.old_text)
    after = outline(edit.path, edit.new_text)
    gone, added = _only_in(before, after), _only_in(after, before)
    if not gone or not added:
        return gone, added
    gone_names, added_names = set(gone), set(added)
    old = [each for each in before if each.name in gone_names]
    new = [each for each in after if each.name in added_names]
    return _not_renamed(edit, old, new), added


def _not_renamed(edit: FileEdit, old: Sequence[Definition], new: Sequence[Definition]) -> tuple[str, ...]:
    """The names of the `old` definitions for which no `new` one reads the same but for the names that changed."""
    old_words = {word for each in old for word in _WORD.findall(each.name)}
    new_words = {word for each in new for word in _WORD.findall(each.name)}
    changed_words = old_words ^ new_words

    def nameless(definition: Definition, lines: Sequence[str]) -> str:
        text = "".join(lines[definition.head_line - 1 : definition.end_line])
        return _WORD.sub(lambda word: "_" if word[0] in changed_words else word[0], f"{definition.name}\n{text}")

    unclaimed = Counter(nameless(each, edit.new_lines) for each in new)
    lost = []
    for each in old:
        text = nameless(each, edit.old_lines)
        if unclaimed[text]:
            unclaimed[text] -= 1
        else:
            lost.append(each.name)
    return tuple(dict.fromkeys(lost))


def _only_in(one: Sequence[Definition], other: Sequence[Definition]) -> tuple[str, ...]:
    """Nothing calls a heading by its name, so one that is reworded has not gone, nor have those under it."""
    names = {each.name for each in other}
    titles = [each.own_name for each in other if each.kind == "heading"]
    headings = [each for each in one if each.kind == "heading"]
    kept_titles = set(titles)
    if len(headings) <= len(titles):
        kept_titles = {each.own_name for each in headings}
    names.update(each.name for each in headings if each.own_name in kept_titles)
    return tuple(dict.fromkeys(each.name for each in one if each.name not in names))


def _removal_warning(names: Sequence[str]) -> str:
    return f"Removes {listed(names, _MOST_NAMES)}"


if __name__ == "__main__":
    _edit = FileEdit(*pickle.load(sys.stdin.buffer))
    pickle.dump(tuple(_assess_here(_edit)), sys.stdout.buffer)
