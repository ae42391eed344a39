"""One request for a file's new code: reading the answer as it streams, merging it, and judging the result."""

import asyncio
import re
import time
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from treadle.backends.runaway import loops
from treadle.changes.edit import FileEdit
from treadle.changes.indentation import indent_of
from treadle.changes.placeholders import placeholder
from treadle.code.languages import language_of
from treadle.code.syntax import syntax_error
from treadle.errors import BrokenReply, Refusal
from treadle.events import Asking, Draft, Replied, Usage
from treadle.guided import wording
from treadle.guided.briefing import Briefing
from treadle.guided.merge.answer import edit_of, merge
from treadle.guided.merge.excerpt import FileExcerpt, Merged, leaves, span
from treadle.messages import Finish, Message, Text, Thinking
from treadle.quoting import FencedBlock, fenced_blocks

MAX_BLOCKS = 6
# After a usable block, or one that was started for the model, this much talk means that the code is over.
MAX_PROSE_CHARACTERS = 100
# An edit can grow what was shown by this much. More than that is a model that does not stop.
MAX_GROWTH_CHARACTERS = 8000

NO_CODE = "The model's answer held no code."
UNCHANGED = "The model left it unchanged."
_SHELL = ("bash", "sh", "shell", "console", "zsh")


@dataclass(frozen=True)
class Rewrite:
    excerpt: FileExcerpt
    code: str = ""
    merged: Merged = field(default_factory=Merged)
    edit: FileEdit | None = None
    """None if the answer cannot be proposed."""
    problem: str = NO_CODE
    """Beside an edit, it is a reason to ask once more."""
    notes: Sequence[str] = ()
    """For the user, about parts of the answer that were left out."""
    others: Sequence["Rewrite"] = ()
    """What the answer held for other files that were shown."""


def judge(excerpt: FileExcerpt, code: str, merged: Merged) -> Rewrite:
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
    if error := syntax_error(excerpt.path, after):
        problem = f"The model's code has a syntax error, {error}."
        language = language_of(excerpt.path)
        if not syntax_error(excerpt.path, before) and (not language or language.exact):
            return replace(failed, problem=problem)
        problem *= bool(not language or language.exact) and excerpt.whole
    elif before.split() == after.split():
        problem = "The model changed only the spacing."
    elif edit.hunks and len(edit.doubted) == len(edit.hunks):
        problem = edit.doubted[0]
    return replace(failed, edit=edit, problem=problem, notes=notes)


async def rewrite(
    briefing: Briefing,
    excerpt: FileExcerpt,
    attempt: int = 0,
    temperature: float = 0,
    question: str = "",
    opening: str = "",
) -> Rewrite:
    """Ask once, and stop the model when it has given what is needed or ends the function that `opening` begins."""
    turn = briefing.turn
    start = wording.start_of_answer(excerpt, attempt) + opening if briefing.continues else ""
    question = question or wording.rewrite(excerpt, attempt, bool(start))
    reader, finish, count, began = _BlockReader(briefing, excerpt, start), None, 0, 0.0
    beyond = start and opening and _end_of_function(indent_of(opening))
    # A new file copies little, so after a failed attempt the server's penalty on repetition can only help.
    copying = bool(excerpt.shown) or not attempt
    turn.emit(Asking(attempt + 1))
    try:
        async with aclosing(briefing.ask(question, start, temperature=temperature, copying=copying)) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, Thinking):
                    turn.emit(chunk)
                elif isinstance(chunk, Finish):
                    finish = chunk
                elif isinstance(chunk, Text):
                    count, began = count + 1, began or time.monotonic()
                    if beyond and (end := beyond.search(reader.rest + chunk.text, len(start))):
                        await reader.feed(end.string[len(reader.rest) : end.start()] + "\n```\n")
                        break
                    if await reader.feed(chunk.text) or (beyond and reader.blocks):
                        break
    except BrokenReply as error:
        reader.fail(str(error))
    finally:
        turn.emit(Replied(Message("assistant")))
    if finish:
        await reader.close(cut=finish.reason == "length")
    # A reply that is stopped early brings no figures from the server, so they are estimated.
    read = len(wording.INSTRUCTIONS + wording.code(briefing.excerpts) + briefing.request) // 3
    finish = finish or Finish("stop", read, count, time.monotonic() - began)
    speed = round(finish.output_tokens / finish.seconds, 1) if finish.seconds else 0
    turn.emit(Usage(finish.prompt_tokens + finish.output_tokens, turn.context.window, speed))
    return reader.result


def _end_of_function(indent: str) -> re.Pattern[str]:
    """After its closing brace, or before the next thing that is indented no further than it is."""
    return re.compile(rf"(?<=\n{indent}}})\n|\n\n[ \t]{{0,{len(indent)}}}[\w#@/\"]")


class _BlockReader:
    def __init__(self, briefing: Briefing, target: FileExcerpt, start: str) -> None:
        self.emit = briefing.turn.emit
        self.target = target
        self.files = {each.path: each for each in (*briefing.excerpts, target)}
        self.found: dict[str, Rewrite] = {}
        self.rest = start
        """The answer since the end of its last block."""
        self.started, self.blocks, self.drafted = bool(start), 0, 0

    @property
    def result(self) -> Rewrite:
        others = [each for path, each in self.found.items() if path != self.target.path and each.edit]
        return replace(self.found.get(self.target.path, Rewrite(self.target)), others=others)

    def fail(self, problem: str) -> None:
        if not self.result.edit:
            self.found[self.target.path] = Rewrite(self.target, problem=problem)

    async def feed(self, text: str) -> bool:
        """Takes more of the answer, and says whether that is enough."""
        self.rest += text
        while "\n" in text and (blocks := fenced_blocks(self.rest[: self.rest.rfind("\n") + 1])):
            block = blocks[0]
            if self._file_of(block) is self.target and (more := block.body[self.drafted :]):
                self.emit(Draft(self.target.path, more))
                self.drafted = len(block.body)
            if not block.closed:
                break
            await self._take(block)
            if self._is_complete():
                return True
        if "\n" in text and language_of(self.target.path) and loops(self.rest, self.target.text):
            self.fail("The model's answer kept repeating itself.")
            return True
        answered = self.result.edit or (self.started and self.blocks)
        rambles = answered and "```" not in self.rest and len(self.rest) > MAX_PROSE_CHARACTERS
        runs_on = self.target.shown and len(self.rest) > 2 * len(self.target.text) + MAX_GROWTH_CHARACTERS
        return bool(rambles or runs_on or self.blocks >= MAX_BLOCKS + len(self.files))

    async def close(self, cut: bool) -> None:
        """The answer has ended. Its last block may lack its closing fence, and code may have none at all."""
        if cut:
            self.fail("The model's answer was cut off.")
        elif blocks := fenced_blocks(self.rest):
            await self._take(blocks[0])
        elif not self.blocks and _is_bare_code(self.target, self.rest):
            await self._take(FencedBlock("", self.rest, 0, len(self.rest), True))

    async def _take(self, block: FencedBlock) -> None:
        excerpt = self._file_of(block)
        self.rest, self.blocks, self.drafted = self.rest[block.end :], self.blocks + 1, 0
        if excerpt:
            first, _, others = block.body.partition("\n")
            code = others if self._labelled(first, exactly=True) and first not in excerpt.lines else block.body
            self.found[excerpt.path] = await asyncio.to_thread(self._merged, excerpt, code)

    def _merged(self, excerpt: FileExcerpt, code: str) -> Rewrite:
        """A later block may change other lines than the first. Where it gives the same ones, it is an aside."""
        earlier, merged = self.found.get(excerpt.path), merge(excerpt, code)
        if not earlier or not earlier.edit:
            return judge(excerpt, code, merged)
        if not merged.placed or any(one.overlaps(other) for one in merged.splices for other in earlier.merged.splices):
            return earlier
        both = judge(excerpt, f"{earlier.code}\n{code}", Merged(earlier.merged.splices + merged.splices))
        return both if both.edit else earlier

    def _is_complete(self) -> bool:
        """Whether there is a usable change, and it leaves no function that was shown to a later block."""
        found, target = self.result, self.target
        if not found.edit or found.problem:
            return False
        functions = [each for each in leaves(target.definitions) if each.kind == "function" and target.shows(each)]
        touched = {row for splice in found.merged.splices for row in range(splice.start, splice.end + 1)}
        return len(functions) < 2 or all(
            each.own_name in found.code or not touched.isdisjoint(span(each)) for each in functions
        )

    def _file_of(self, block: FencedBlock) -> FileExcerpt | None:
        """The file that a block is for, by the name on it or above it. None for a command to run."""
        above = self.rest[: block.start].strip().rpartition("\n")[2]
        first = block.body.partition("\n")[0]
        path = self._labelled(first, exactly=True) or self._labelled(block.info) or self._labelled(above)
        excerpt = self.files[path] if path else self.target
        is_command = block.info.lower() in _SHELL and wording.tag(excerpt.path) not in ("bash", "text")
        return None if is_command else excerpt

    def _labelled(self, line: str, exactly: bool = False) -> str:
        words = [
            word.rstrip(".") for word in re.findall(r"[\w./-]*\w", line) if word.lower() not in ("file", "filename")
        ]
        paths = [path for path in self.files if any(f"/{path}".endswith(f"/{word}") for word in words)]
        return paths[0] if len(paths) == 1 and (not exactly or len(words) == 1) else ""


def _is_bare_code(excerpt: FileExcerpt, answer: str) -> bool:
    """Without a fence, only its syntax or its likeness to the file tells code from talk."""
    lines = [line.strip() for line in answer.splitlines() if line.strip()]
    if language_of(excerpt.path) and re.search(r"[=(]", answer) and not syntax_error(excerpt.path, answer):
        return True
    known = {line.strip() for line in excerpt.lines}
    return bool(lines) and 2 * sum(line in known for line in lines) >= len(lines)
