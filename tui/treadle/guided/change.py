"""A request for a change, from choosing the code to the user's answer and the project's check."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from treadle.agent.review import Reviewed
from treadle.agent.turn import Turn
from treadle.code.languages import suffix
from treadle.errors import Refusal
from treadle.events import Finished, Notice
from treadle.guided import wording
from treadle.guided.briefing import Briefing
from treadle.guided.draft import ChangeDraft
from treadle.guided.excerpts import Place, show
from treadle.guided.repair import mended
from treadle.guided.selection import choose_places, rank_places
from treadle.guided.subject import Subject, subject_of
from treadle.quoting import clipped
from treadle.tools.door import Closed

MAX_ROUNDS = 3
"""How often a change goes back to the model for a failing check."""
MAX_FAILURE_CHARACTERS = 1200
_WIDE_PLACES = 5
_FIRST_ATTEMPTS, _LATER_ATTEMPTS = range(3), range(3, 5)


async def draft_change(briefing: Briefing, subject: Subject, creating: bool = False) -> ChangeDraft:
    """First on the code that was named or chosen. A file that this leaves unchanged is tried with more in view."""
    turn, request = briefing.turn, briefing.request
    paths = await _files_to_write(briefing, subject, creating)
    places = subject.evident
    if creating:
        places = places or subject.named[:2] * bool(subject.files)
    elif not places:
        places = await choose_places(briefing, await rank_places(turn, replace(subject, files=paths), request))
    if not paths and not places:
        raise Refusal("It is not clear which file is meant. Name it in the prompt.")
    drafting = ChangeDraft(briefing)
    await _attempt(drafting, places, paths, _FIRST_ATTEMPTS)
    if not (left := [path for path in paths if path in drafting.problems]) and drafting.edits:
        return drafting
    if all(each.whole for each in drafting.briefing.excerpts):
        if not drafting.edits:
            await _attempt(drafting, places, paths, _LATER_ATTEMPTS)
        return drafting
    turn.emit(Notice(f"{next(iter(drafting.problems.values()))} Showing the model more."))
    candidates = await rank_places(turn, replace(subject, files=left), request)
    places = [place for place in places if not left or place.path in left]
    if subject.evident and set(others := await choose_places(replace(briefing, excerpts=()), candidates)) - set(places):
        places = [*others, *places]
        if await _attempt(drafting, places, left, range(1)):
            return drafting
    left = left or [places[0].path]
    await _attempt(drafting, [*places, *candidates[:_WIDE_PLACES], *map(Place, left)], left, range(2), wide=True)
    return drafting


async def propose_until_done(drafting: ChangeDraft) -> Finished:
    """Propose the change. What the user says to it, and a failing check, go back to the model."""
    turn, asked = drafting.briefing.turn, [drafting.briefing.request]
    failure, failures, changed = "", 0, False
    while changes := drafting.changes:
        paths, said = changes.paths, await turn.take_steering()
        if not said:
            reviewed = await _propose(drafting)
            changed = changed or bool(reviewed.applied)
            if reviewed.check:
                failure = clipped(reviewed.check.text, MAX_FAILURE_CHARACTERS) * (reviewed.check.status == "failed")
                failures += bool(failure)
            said = [reviewed.reason] if reviewed.reason else []
            # A rejection stands unless it has a reason, and a failing check is about the files that landed.
            paths = (reviewed.paths("refused") or paths) if said else []
            paths += reviewed.applied.paths if failure and failures < MAX_ROUNDS else []
            if not paths:
                break
        asked += said
        request = "\n".join([*asked, failure]).strip()
        subject = await asyncio.to_thread(_subject_again, turn, request, said, paths)
        drafting = await draft_change(Briefing(turn, request), subject)
    if failure:
        return Finished("bad_replies", f"The change still fails: {failure}")
    if not changes and not changed:
        raise Refusal(next(iter(drafting.problems.values()), "The model found nothing to change."))
    return Finished("done")


async def _propose(drafting: ChangeDraft) -> Reviewed:
    changes, told = await mended(drafting.briefing, drafting.changes)
    unchanged = [f"{path} is unchanged. {problem}" for path, problem in drafting.problems.items()]
    reviewed = await drafting.briefing.turn.propose(changes, " ".join([*drafting.notes, *unchanged, told]).strip())
    if not reviewed.applied and not reviewed.reason:
        if failed := reviewed.paths("failed"):
            raise Refusal(reviewed.results[failed[0]].text)
        if doubts := [reason for edit in changes for reason in edit.doubted.values()]:
            raise Refusal(doubts[0])
    return reviewed


def _subject_again(turn: Turn, request: str, said: list[str], paths: list[str]) -> Subject:
    """The same files as they are now, unless the user's words name others."""
    other = subject_of(turn.door, turn.project.index, "\n".join(said))
    paths = list(dict.fromkeys(other.files + other.missing or paths))
    subject = subject_of(turn.door, turn.project.index, request, among=paths)
    return replace(subject, files=paths, secrets=[], missing=[], settled=True)


async def _files_to_write(briefing: Briefing, subject: Subject, creating: bool) -> list[str]:
    """Of several files that a prompt names, some may only be there to read, or to be mentioned."""
    turn = briefing.turn
    paths = subject.missing if creating else subject.files + subject.secrets + subject.missing * bool(subject.files)
    if len(set(map(suffix, paths)) if creating else paths) > 1 and not subject.settled:
        options = {f"edit {' and '.join(paths)}": paths} | {f"edit only {path}": [path] for path in paths}
        paths = options[await briefing.choose(wording.one_of(list(options)), list(options))]
    for path in paths:
        try:
            turn.door.read(path)
        except Closed as closed:
            if not await turn.confirm(closed):
                paths = [other for other in paths if other != path]
                if not paths:
                    raise
    return paths


async def _attempt(
    drafting: ChangeDraft, places: Sequence[Place], paths: Sequence[str], attempts: range, wide: bool = False
) -> bool:
    """Shows these places and asks for `paths`, or else for each file shown. Says whether that gave another edit."""
    briefing, before = drafting.briefing, len(drafting.edits)
    every = [*places, *(Place(path) for path in paths if all(place.path != path for place in places))]
    excerpts = await asyncio.to_thread(show, briefing.turn.door, every, briefing.request, briefing.budget, wide)
    # Code that the server has read already stays as it is, if it holds all that is needed.
    shown = {each.path: each for each in briefing.excerpts}
    if not all(each.path in shown and each.shown <= shown[each.path].shown for each in excerpts if each.shown):
        shown = {}
    shown |= {each.path: each for each in excerpts if each.path not in shown}
    drafting.briefing = replace(briefing, excerpts=list(shown.values()))
    drafting.problems |= {path: "There was no room to show it." for path in paths if path not in shown}
    targets = [shown[path] for path in paths or (each.path for each in excerpts) if path in shown]
    await drafting.write(targets, attempts, named=bool(paths))
    return len(drafting.edits) > before
