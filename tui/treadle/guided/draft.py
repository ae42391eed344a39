"""Getting one change set from the model, file by file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.events import Notice
from treadle.guided import wording
from treadle.guided.briefing import Briefing
from treadle.guided.merge.excerpt import FileExcerpt, Merged, Omission, Splice, span
from treadle.guided.merge.runs import removal
from treadle.guided.renames import Renames, uses
from treadle.guided.rewrite import NO_CODE, UNCHANGED, Rewrite, judge, rewrite

MAX_ASKED_OMISSIONS = 3
_TEMPERATURES = (0, 0, 0, 0.5, 0.8)


@dataclass
class ChangeDraft:
    briefing: Briefing
    edits: dict[str, FileEdit] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """Why a file has no edit."""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._renames = Renames(self.briefing)

    @property
    def changes(self) -> ChangeSet:
        return ChangeSet(tuple(edit for edit in self.edits.values() if not edit.changes_nothing))

    async def write(self, targets: Sequence[FileExcerpt], attempts: range, named: bool) -> None:
        """Of several files that the model chose and the user has not `named`, some may only be there to read."""
        if not named and targets[1:]:
            await self.write(targets, attempts[:1], named=True)
            idle = [path for path, problem in self.problems.items() if self.edits and problem in (UNCHANGED, NO_CODE)]
            self.problems = {path: problem for path, problem in self.problems.items() if path not in idle}
            targets, attempts = [each for each in targets if each.path not in idle], attempts[1:] or attempts
        for target in targets:
            if target.path not in self.edits and not self._renames.rule_out(target.path):
                await self._write(target, attempts)
        for target in (each for each in targets if not each.shown and each.path in self.edits):
            await self._finish_moves(self.edits[target.path])

    async def remove(self, excerpt: FileExcerpt, name: str) -> None:
        """Takes out every definition of this name."""
        rows = [span(each) for each in excerpt.definitions if each.name == name]
        self.edits[excerpt.path] = excerpt.spliced(removal(excerpt, each.start, each.stop) for each in rows)

    async def _write(self, target: FileExcerpt, attempts: range) -> None:
        best = Rewrite(target)
        for attempt in attempts:
            if attempt > attempts.start:
                self.briefing.turn.emit(Notice(f"{target.path}: {best.problem} Asking again."))
            found = await rewrite(self.briefing, target, attempt, _TEMPERATURES[attempt % len(_TEMPERATURES)])
            for other in found.others:
                if other.excerpt.path not in self.edits and not other.problem:
                    self._keep(other)
            found = await self._settled(found)
            # A doubt may be unfounded, so it is worth one more request and no more.
            enough = best.edit or (found.edit and not found.problem)
            best = found if not best.edit or (found.edit and not found.problem) else best
            # Without code there is nothing to improve on: the model needs to see more, or meant another file.
            if enough or (found.problem == NO_CODE and target.shown and (self.edits or not target.whole)):
                break
        self._keep(best)

    def _keep(self, found: Rewrite) -> None:
        path = found.excerpt.path
        if found.edit:
            self.edits[path] = found.edit
            self.notes += [f"A part of the answer was left out of {path}. {note}" for note in found.notes]
            self.problems.pop(path, None)
        else:
            self.problems[path] = found.problem

    async def _settled(self, found: Rewrite) -> Rewrite:
        """What the code alone cannot tell is put to the model: a rename or an addition, an omission or a removal."""
        excerpt = found.excerpt
        if renamed := await self._renames.carry_out(self.briefing, found, self.edits):
            self.problems = {path: problem for path, problem in self.problems.items() if path not in self.edits}
            return renamed
        if not found.merged.placed and excerpt.shown and found.edit:
            options = ["edit by adding to the text", "replace all of the text"]
            if await self.briefing.choose(wording.one_of(options), options) == options[1]:
                lines = tuple(found.code.strip("\n").split("\n"))
                first, last = min(excerpt.shown), max(excerpt.shown)
                if len(excerpt.shown) == last + 1 - first:
                    return judge(excerpt, found.code, Merged([Splice(first, last + 1, lines)]))
            return found
        splices = [self._doubted_if_copied(excerpt, splice) for splice in found.merged.splices]
        for each in self._suspects(found)[:MAX_ASKED_OMISSIONS]:
            clashes = any(splice.start < each.removal.end and each.removal.start < splice.end for splice in splices)
            likely = not found.edit and uses(each.name.rpartition(".")[2], self.briefing.request) > 0
            if not clashes and await self._agrees(f"delete {each.name}", each.name, likely):
                splices.append(each.removal)
        if splices == found.merged.splices:
            return found
        return judge(excerpt, found.code, replace(found.merged, splices=splices))

    def _doubted_if_copied(self, target: FileExcerpt, splice: Splice) -> Splice:
        """Asked for a file that needs no change, a small model fills it with a function from another one."""
        for other in self.briefing.excerpts if target.shown and splice.start == splice.end else ():
            for each in (each for each in other.definitions if each.kind == "function" and not each.owner):
                copied = other.path != target.path and other.lines[each.head_line - 1] in splice.lines
                if copied and not uses(each.name, self.briefing.request):
                    return replace(splice, doubt=f"{other.path} has {each.name} already.")
        return splice

    def _suspects(self, found: Rewrite) -> list[Omission]:
        """The omissions that may be meant: they are the only change, or the change leaves them without a use."""
        omissions, request = found.merged.omissions, self.briefing.request
        named = [each for each in omissions if uses(each.name.rpartition(".")[2], request)]
        if not found.edit:
            return (named or omissions * (len(omissions) <= MAX_ASKED_OMISSIONS)) * (found.problem == UNCHANGED)
        before, after = found.excerpt.file.new_text, found.edit.new_text
        return [each for each in named if uses(own := each.name.rpartition(".")[2], before) > uses(own, after) == 1]

    async def _agrees(self, action: str, name: str, likely: bool = False) -> bool:
        """A model that cannot tell takes the first option, so the action is first only if it is `likely`."""
        options = [f"edit the rest and keep {name}", action][:: -1 if likely else 1]
        return await self.briefing.choose(wording.one_of(options), options) == action

    async def _finish_moves(self, new: FileEdit) -> None:
        """A definition that the request names and that a new file now has may have been meant to leave its old one."""
        arrived = {
            each.name for each in FileExcerpt(new, frozenset()).definitions if uses(each.name, self.briefing.request)
        }
        for source in self.briefing.excerpts:
            for name in sorted(arrived.intersection(each.name for each in source.definitions if source.shows(each))):
                current = replace(source, file=self.edits.get(source.path, source.file))
                if source.path == new.path or not await self._agrees(f"move {name} out of {source.path}", name):
                    continue
                await self.remove(current, name)
                left = self.edits[source.path]
                if uses(name, left.new_text):
                    question = f"Reply with the line that imports {name} from {new.path} into {source.path}."
                    unseen = replace(source, file=left, shown=frozenset())
                    self._keep(await rewrite(self.briefing, unseen, question=question))
