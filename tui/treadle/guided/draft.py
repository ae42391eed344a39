"""Getting one change set from the model, file by file.

Each file is asked for until an answer is of use or the attempts run out. An answer's code does not always tell what is
meant: one namesake or another, a new row or a changed one, a rename or a new function, something skipped or something
removed. Those are put to the model as choices.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.events import Notice
from treadle.guided import wording
from treadle.guided.attempts import Attempt
from treadle.guided.blocks import NO_CODE, UNCHANGED, Rewrite, judge, merge_again
from treadle.guided.briefing import Briefing
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Omission, Splice, span
from treadle.guided.merge.runs import removal
from treadle.guided.merge.target import Question
from treadle.guided.renames import Renames, uses
from treadle.guided.rewrite import rewrite

MAX_ASKED_OMISSIONS = 3
MAX_ASKED_PLACES = 6


@dataclass
class ChangeDraft:
    """The edits that the model has given so far for one request."""

    briefing: Briefing
    edits: dict[str, FileEdit] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """Why a file has no edit."""
    _left_out: dict[str, Sequence[str]] = field(default_factory=dict)
    """For each file, the doubts for which a part of the answer is not even offered."""
    _asides: set[str] = field(default_factory=set)
    """The doubts that are about no part of the change, such as an example of use."""
    _answers: dict[Question, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._renames = Renames(self.briefing)

    @property
    def changes(self) -> ChangeSet:
        return ChangeSet(tuple(edit for edit in self.edits.values() if not edit.changes_nothing))

    @property
    def notes(self) -> list[str]:
        """For the reviewer, about the parts of answers that the diff does not show."""
        sentences = []
        for path, doubts in self._left_out.items():
            sentences += [f"A part of the answer was left out of {path}. {doubt}" for doubt in doubts]
        return sentences

    async def find_missing_parts(self) -> list[str]:
        """Why the ticked hunks are not all of the change. Nothing if they are."""
        causes = []
        for path, problem in self.problems.items():
            if await self._still_needs_change(path, problem):
                causes.append(f"{path}: {problem}")
        for edit in self.changes:
            doubts = [*edit.doubted.values(), *self._left_out.get(edit.path, ())]
            causes += [f"{edit.path}: {doubt}" for doubt in doubts if doubt not in self._asides]
        return list(dict.fromkeys(causes))

    async def _still_needs_change(self, path: str, problem: str) -> bool:
        """A file that the model wrote nothing new for may only have been mentioned, so the model is asked."""
        if problem not in (UNCHANGED, NO_CODE):
            return True
        too = f"edit {path} too"
        options = [too, f"edit only {' and '.join(self.changes.paths)}"]
        if problem == UNCHANGED:
            options.reverse()
        return await self.briefing.pick(wording.one_of(options), options) in (too, None)

    async def write_all(self, excerpts: Sequence[FileExcerpt], attempts: Sequence[Attempt]) -> None:
        """Asks for each of these files that has no edit yet."""
        for excerpt in excerpts:
            if excerpt.path not in self.edits and not self._renames.rule_out(excerpt.path):
                await self._write_file(excerpt, attempts)
        for excerpt in excerpts:
            is_new_file = not excerpt.shown
            if is_new_file and excerpt.path in self.edits:
                await self._finish_moves(self.edits[excerpt.path])

    async def write_some(self, excerpts: Sequence[FileExcerpt], attempts: Sequence[Attempt]) -> None:
        """Like `write_all`, for files that the model chose. One that it leaves alone was only there to read."""
        if len(excerpts) > 1:
            await self.write_all(excerpts, attempts[:1])
            attempts = attempts[1:] or attempts
            if self.edits:
                idle = [path for path, problem in self.problems.items() if problem in (UNCHANGED, NO_CODE)]
                self.problems = {path: problem for path, problem in self.problems.items() if path not in idle}
                excerpts = [each for each in excerpts if each.path not in idle]
        await self.write_all(excerpts, attempts)

    def remove(self, excerpt: FileExcerpt, name: str) -> None:
        """Takes out every definition of this name."""
        spans = [span(each) for each in excerpt.definitions if each.name == name]
        self.edits[excerpt.path] = excerpt.spliced(removal(excerpt, rows.start, rows.stop) for rows in spans)

    async def _write_file(self, excerpt: FileExcerpt, attempts: Sequence[Attempt]) -> None:
        best = Rewrite(excerpt)
        for attempt in attempts:
            if attempt != attempts[0]:
                self.briefing.turn.emit(Notice(f"{excerpt.path}: {best.problem} Asking again."))
            found = await rewrite(self.briefing, excerpt, attempt)
            for other in found.others:
                await self._keep_other(other)
            found = await self._clarify(found)
            if found.is_sound:
                best = found
                break
            # A doubt about an edit may be unfounded, so it is worth one more request and no more.
            if best.edit:
                break
            best = found
            # Without code there is nothing to improve on: the model needs to see more, or meant another file.
            if found.problem == NO_CODE and excerpt.shown and (self.edits or not excerpt.whole):
                break
        self._keep(best)

    async def _keep_other(self, found: Rewrite) -> None:
        """Keeps what an answer held for another file, unless that file is worth a request of its own."""
        if found.excerpt.path not in self.edits:
            found = await self._locate(found)
            if found.is_sound:
                self._keep(found)

    def _keep(self, found: Rewrite) -> None:
        path = found.excerpt.path
        if found.edit:
            self.edits[path] = found.edit
            self._left_out[path] = found.notes
            self._asides.update(splice.doubt for splice in found.merged.splices if splice.aside)
            self.problems.pop(path, None)
        else:
            self.problems[path] = found.problem

    async def _clarify(self, found: Rewrite) -> Rewrite:
        """Puts to the model what the code of its answer does not tell."""
        renamed = await self._renames.carry_out(self.briefing, found, self.edits)
        if renamed:
            self.problems = {path: problem for path, problem in self.problems.items() if path not in self.edits}
            located = await self._locate(replace(renamed, blocks=[renamed.code]))
            return located if located.edit else renamed
        found = await self._locate(found)
        if found.edit and found.excerpt.shown and not found.merged.placed:
            return await self._add_or_replace_text(found)
        splices = [self._doubt_if_copied(found.excerpt, splice) for splice in found.merged.splices]
        for omission in self._possible_removals(found)[:MAX_ASKED_OMISSIONS]:
            gone = omission.removal
            if any(splice.start < gone.end and gone.start < splice.end for splice in splices):
                continue
            likely = not found.edit and self._is_in_request(omission)
            if await self._agrees(f"delete {omission.name}", omission.name, likely):
                splices.append(gone)
        if splices == found.merged.splices:
            return found
        return judge(found.excerpt, found.code, replace(found.merged, splices=splices))

    async def _locate(self, found: Rewrite) -> Rewrite:
        """Asks the model the merge's questions. One that it cannot answer leaves the hunks in doubt."""
        for _ in range(MAX_ASKED_PLACES):
            if not found.merged.questions:
                break
            question = found.merged.questions[0]
            answer = await self.briefing.pick(wording.one_of(question), question)
            if answer is None:
                break
            self._answers[question] = answer
            found = await asyncio.to_thread(merge_again, found, self._answers)
        if not found.merged.questions:
            return found
        return _in_doubt(found, found.merged.questions[0])

    async def _add_or_replace_text(self, found: Rewrite) -> Rewrite:
        """An answer that has nothing in common with what was shown either adds to that or takes its place."""
        add = "edit by adding to the text"
        options = [add, "replace all of the text"]
        answer = await self.briefing.pick(wording.one_of(options), options)
        if answer is None:
            return _in_doubt(found, ["add to the text", "replace it"])
        if answer == add:
            return found
        excerpt = found.excerpt
        rows = range(min(excerpt.shown), max(excerpt.shown) + 1)
        if len(rows) != len(excerpt.shown):
            return found
        lines = tuple(found.code.strip("\n").split("\n"))
        return judge(excerpt, found.code, Merged([Splice(rows.start, rows.stop, lines)]))

    def _doubt_if_copied(self, excerpt: FileExcerpt, splice: Splice) -> Splice:
        """Asked for a file that needs no change, a small model fills it with a function from another one."""
        if not excerpt.shown or splice.start != splice.end:
            return splice
        for other in self.briefing.excerpts:
            functions = [each for each in other.definitions if each.kind == "function" and not each.owner]
            for each in functions:
                is_copied = other.path != excerpt.path and other.lines[each.head_line - 1] in splice.lines
                if is_copied and not uses(each.name, self.briefing.request):
                    return replace(splice, doubt=f"{other.path} has {each.name} already.", aside=True)
        return splice

    def _possible_removals(self, found: Rewrite) -> list[Omission]:
        """The omissions that may be meant: they are the only change, or the change leaves them without a use."""
        omissions = found.merged.omissions
        requested = [each for each in omissions if self._is_in_request(each)]
        if found.edit:
            before, after = found.excerpt.file.new_text, found.edit.new_text
            return [each for each in requested if uses(each.own_name, before) > uses(each.own_name, after) == 1]
        if found.problem != UNCHANGED:
            return []
        if requested or len(omissions) > MAX_ASKED_OMISSIONS:
            return requested
        return omissions

    def _is_in_request(self, omission: Omission) -> bool:
        return uses(omission.own_name, self.briefing.request) > 0

    async def _agrees(self, action: str, name: str, likely: bool = False) -> bool:
        """Asks whether to take this action or keep `name`. A model that cannot tell takes the first option."""
        options = [f"edit the rest and keep {name}", action]
        if likely:
            options.reverse()
        return await self.briefing.choose(wording.one_of(options), options) == action

    async def _finish_moves(self, new_file: FileEdit) -> None:
        """A definition that the request names and that a new file now has may have been meant to leave its old one."""
        written = FileExcerpt(new_file, frozenset()).definitions
        arrived = {each.name for each in written if uses(each.name, self.briefing.request)}
        for source in self.briefing.excerpts:
            if source.path == new_file.path:
                continue
            shown = {each.name for each in source.definitions if source.shows(each)}
            for name in sorted(arrived & shown):
                if await self._agrees(f"move {name} out of {source.path}", name):
                    await self._move_out(source, name, new_file.path)

    async def _move_out(self, source: FileExcerpt, name: str, new_path: str) -> None:
        """Removes a definition from its old file, and has it imported there if it is still used."""
        self.remove(replace(source, file=self.edits.get(source.path, source.file)), name)
        remainder = self.edits[source.path]
        if uses(name, remainder.new_text):
            question = f"Reply with the line that imports {name} from {new_path} into {source.path}."
            unseen = replace(source, file=remainder, shown=frozenset())
            self._keep(await rewrite(self.briefing, unseen, question=question))


def _in_doubt(found: Rewrite, options: Sequence[str]) -> Rewrite:
    """The rewrite with all its hunks unticked, since it is not known which of the options is meant."""
    doubt = "It is not clear which is meant: " + " or ".join(f'"{option}"' for option in options) + "."
    if not found.edit:
        return replace(found, merged=Merged(), problem=doubt)
    splices = [replace(splice, doubt=splice.doubt or doubt) for splice in found.merged.splices]
    return judge(found.excerpt, found.code, Merged(splices))
