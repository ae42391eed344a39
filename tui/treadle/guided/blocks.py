"""Reading a model's answer as it streams: which file each code block is for, and whether its change is of use.

Each block is merged as soon as it closes, so that the model can be stopped once it has given what is needed. An answer
may hold several blocks: for other files that were shown, for other parts of one file, or as asides and commands.
"""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from treadle.backends.runaway import loops
from treadle.changes.edit import FileEdit
from treadle.changes.placeholders import placeholder
from treadle.code.languages import language_of
from treadle.code.syntax import syntax_error
from treadle.errors import Refusal
from treadle.events import Draft, Event
from treadle.guided import wording
from treadle.guided.merge.answer import edit_of, merge
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Splice, leaves, span
from treadle.guided.merge.target import Question
from treadle.quoting import FencedBlock, fenced_blocks

MAX_BLOCKS = 6
# After a usable block, or one that was started for the model, this much talk means that the code is over.
MAX_PROSE_CHARACTERS = 100
# An edit can grow what was shown by this much. More than that is a model that does not stop.
MAX_GROWTH_CHARACTERS = 8000

NO_CODE = "The model's answer held no code."
UNCHANGED = "The model left it unchanged."
_SHELL_TAGS = ("bash", "sh", "shell", "console", "zsh")


@dataclass(frozen=True)
class Rewrite:
    """What came of an answer for one file."""

    excerpt: FileExcerpt
    code: str = ""
    """All the code that the answer has for the file."""
    merged: Merged = field(default_factory=Merged)
    edit: FileEdit | None = None
    """None if the answer cannot be proposed."""
    problem: str = NO_CODE
    """Why there is no edit. Beside an edit, it is a reason to ask once more."""
    notes: Sequence[str] = ()
    """For the user, about parts of the answer that were left out."""
    others: Sequence["Rewrite"] = ()
    """What the answer held for other files that were shown."""
    blocks: Sequence[str] = ()
    """The same code block by block, to merge it again once the model has answered a question about it."""

    @property
    def is_sound(self) -> bool:
        return self.edit is not None and not self.problem


def judge(excerpt: FileExcerpt, code: str, merged: Merged) -> Rewrite:
    """Makes the edit that `merged` describes, and says what is wrong with it."""
    failed = Rewrite(excerpt, code, merged)
    try:
        edit, notes = edit_of(excerpt, merged.splices)
    except Refusal as refusal:
        return replace(failed, problem=str(refusal))
    before, after = excerpt.file.new_text, edit.new_text
    if before == after:
        return replace(failed, problem=UNCHANGED)
    if placeholder(edit):
        return replace(failed, problem="The model left lines out.")
    problem = ""
    error = syntax_error(excerpt.path, after)
    if error:
        language = language_of(excerpt.path)
        can_trust_syntax = language is None or language.exact
        complaint = f"The model's code has a syntax error, {error}."
        if can_trust_syntax and not syntax_error(excerpt.path, before):
            return replace(failed, problem=complaint)
        # The file was broken already. The model can be blamed for that only if it saw all of it.
        if can_trust_syntax and excerpt.whole:
            problem = complaint
    elif before.split() == after.split():
        problem = "The model changed only the spacing."
    elif edit.hunks and len(edit.doubted) == len(edit.hunks):
        problem = edit.doubted[0]
    return replace(failed, edit=edit, problem=problem, notes=notes)


def merge_again(found: Rewrite, answers: Mapping[Question, str]) -> Rewrite:
    """What comes of the same answer, given the model's answers to the merge's questions."""
    again = Rewrite(found.excerpt)
    for code in found.blocks:
        again = _add_block(again, code, answers)
    return again


def _add_block(earlier: Rewrite, code: str, answers: Mapping[Question, str]) -> Rewrite:
    """A later block may change other lines than the first. Where it gives the same ones, it is an aside."""
    excerpt = earlier.excerpt
    merged = merge(excerpt, code, answers)
    found = earlier
    if not earlier.edit:
        found = judge(excerpt, code, merged)
    elif merged.placed and not _overlap(merged.splices, earlier.merged.splices):
        splices = earlier.merged.splices + merged.splices
        questions = earlier.merged.questions + merged.questions
        both = judge(excerpt, f"{earlier.code}\n{code}", Merged(splices, questions=questions))
        if both.edit:
            found = both
    return replace(found, blocks=[*earlier.blocks, code])


class BlockReader:
    def __init__(
        self, excerpt: FileExcerpt, shown: Sequence[FileExcerpt], start: str, emit: Callable[[Event], None]
    ) -> None:
        """The answer is asked for `excerpt`, and may speak of all that is `shown`. It goes on from `start`."""
        self.rest = start
        """The answer since the end of its last block."""
        self.blocks_read = 0
        self._excerpt = excerpt
        self._files = {each.path: each for each in (*shown, excerpt)}
        self._emit = emit
        self._was_started = bool(start)
        self._rewrites: dict[str, Rewrite] = {}
        self._characters_previewed = 0

    @property
    def result(self) -> Rewrite:
        path = self._excerpt.path
        others = [each for each in self._rewrites.values() if each.excerpt.path != path and each.edit]
        return replace(self._rewrites.get(path, Rewrite(self._excerpt)), others=others)

    def fail(self, problem: str) -> None:
        """Records why the answer is of no use, unless it has given an edit already."""
        if not self.result.edit:
            self._rewrites[self._excerpt.path] = Rewrite(self._excerpt, problem=problem)

    async def feed(self, text: str) -> bool:
        """Takes more of the answer, and says whether that is enough."""
        self.rest += text
        if "\n" in text:
            if await self._read_closed_blocks():
                return True
            if language_of(self._excerpt.path) and loops(self.rest, self._excerpt.text):
                self.fail("The model's answer kept repeating itself.")
                return True
        return self._goes_on_too_long()

    async def close(self, cut: bool) -> None:
        """Ends the answer. Its last block may lack its closing fence, and code may have none at all."""
        blocks = fenced_blocks(self.rest)
        if cut:
            self.fail("The model's answer was cut off.")
        elif blocks:
            await self._take(blocks[0])
        elif not self.blocks_read and _is_bare_code(self._excerpt, self.rest):
            await self._take(FencedBlock("", self.rest, 0, len(self.rest), True))

    async def _read_closed_blocks(self) -> bool:
        """Takes each block that has closed, and says whether they complete the change."""
        while True:
            whole_lines = self.rest[: self.rest.rfind("\n") + 1]
            blocks = fenced_blocks(whole_lines)
            if not blocks:
                return False
            self._preview(blocks[0])
            if not blocks[0].closed:
                return False
            await self._take(blocks[0])
            if self._is_complete():
                return True

    def _preview(self, block: FencedBlock) -> None:
        more = block.body[self._characters_previewed :]
        if more and self._file_of(block) is self._excerpt:
            self._emit(Draft(self._excerpt.path, more))
            self._characters_previewed = len(block.body)

    def _goes_on_too_long(self) -> bool:
        has_answered = self.result.edit or (self._was_started and self.blocks_read)
        if has_answered and "```" not in self.rest and len(self.rest) > MAX_PROSE_CHARACTERS:
            return True
        if self._excerpt.shown and len(self.rest) > 2 * len(self._excerpt.text) + MAX_GROWTH_CHARACTERS:
            return True
        return self.blocks_read >= MAX_BLOCKS + len(self._files)

    async def _take(self, block: FencedBlock) -> None:
        excerpt = self._file_of(block)
        self.rest = self.rest[block.end :]
        self.blocks_read += 1
        self._characters_previewed = 0
        if excerpt is None:
            return
        code = block.body
        first_line, _, other_lines = code.partition("\n")
        if self._path_in(first_line, alone=True) and first_line not in excerpt.lines:
            code = other_lines
        earlier = self._rewrites.get(excerpt.path, Rewrite(excerpt))
        self._rewrites[excerpt.path] = await asyncio.to_thread(_add_block, earlier, code, {})

    def _is_complete(self) -> bool:
        """Whether the change is sound, and no later block can be expected for another function that was shown."""
        found, excerpt = self.result, self._excerpt
        if not found.is_sound:
            return False
        functions = [each for each in leaves(excerpt.definitions) if each.kind == "function" and excerpt.shows(each)]
        if len(functions) < 2:
            return True
        touched: set[int] = set()
        for splice in found.merged.splices:
            touched.update(range(splice.start, splice.end + 1))
        return all(each.own_name in found.code or not touched.isdisjoint(span(each)) for each in functions)

    def _file_of(self, block: FencedBlock) -> FileExcerpt | None:
        """The file that a block is for, by the name in it, on it or above it. None for a command to run."""
        first_line = block.body.partition("\n")[0]
        line_above = self.rest[: block.start].strip().rpartition("\n")[2]
        path = self._path_in(first_line, alone=True) or self._path_in(block.info) or self._path_in(line_above)
        excerpt = self._files.get(path, self._excerpt)
        if block.info.lower() in _SHELL_TAGS and wording.tag(excerpt.path) not in ("bash", "text"):
            return None
        return excerpt

    def _path_in(self, line: str, alone: bool = False) -> str:
        """The one shown file that a line names, as `# File: calc.py` does. With `alone`, it may have no other word."""
        words = [word for word in re.findall(r"[\w./-]*\w", line) if word.lower() not in ("file", "filename")]
        if alone and len(words) != 1:
            return ""
        endings = tuple(f"/{word}" for word in words)
        paths = [path for path in self._files if f"/{path}".endswith(endings)]
        if len(paths) != 1:
            return ""
        return paths[0]


def _overlap(splices: list[Splice], others: list[Splice]) -> bool:
    return any(any(map(splice.overlaps, others)) for splice in splices)


def _is_bare_code(excerpt: FileExcerpt, answer: str) -> bool:
    """Without a fence, only its syntax or its likeness to the file tells code from talk."""
    if language_of(excerpt.path) and re.search(r"[=(]", answer) and not syntax_error(excerpt.path, answer):
        return True
    lines = [line.strip() for line in answer.splitlines() if line.strip()]
    known = {line.strip() for line in excerpt.lines}
    copied = [line for line in lines if line in known]
    return bool(lines) and 2 * len(copied) >= len(lines)
