"""A request for a change, from choosing the code to the user's answer and the project's check.

`draft_change` gets the edits from the model, showing it more of the code if the first attempts fail.
`propose_until_done` has them reviewed, and drafts again for what the user says to them and for a failing check.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from treadle.agent.review import Reviewed
from treadle.agent.turn import Turn
from treadle.code.languages import suffix
from treadle.errors import Refusal
from treadle.events import Finished, Notice
from treadle.guided import wording
from treadle.guided.attempts import ON_CHOSEN_CODE, ON_OTHER_CODE, ON_THE_SAME_CODE, ON_WIDER_CODE, Attempt
from treadle.guided.briefing import Briefing
from treadle.guided.draft import ChangeDraft
from treadle.guided.excerpts import Place, show, with_whole_files
from treadle.guided.repair.broken_check import repair_if_broken
from treadle.guided.selection import choose_places, rank_places
from treadle.guided.subject import Subject, subject_of
from treadle.quoting import clipped
from treadle.tools.door import Closed

MAX_ROUNDS = 3
"""How often a change goes back to the model for a failing check."""
MAX_FAILURE_CHARACTERS = 1200
_MAX_CAUSES = 3
_WIDE_PLACES = 5
_PLACES_BESIDE_A_NEW_FILE = 2


async def draft_change(briefing: Briefing, subject: Subject, creating: bool = False) -> ChangeDraft:
    """Asks for the change, at first on the code that was named or chosen."""
    if subject.obstacle:
        raise Refusal(subject.obstacle)
    paths = await _files_to_write(briefing, subject, creating)
    places = subject.evident
    if not places and not creating:
        candidates = await rank_places(briefing.turn, replace(subject, files=paths), briefing.request)
        places = await choose_places(briefing, candidates)
    elif not places and subject.files:
        places = subject.named[:_PLACES_BESIDE_A_NEW_FILE]
    if not paths and not places:
        cause = next(iter(subject.unreadable.values()), "It is not clear which file is meant. Name it in the prompt.")
        raise Refusal(cause)
    draft = ChangeDraft(briefing)
    await _show_and_ask(draft, places, paths, ON_CHOSEN_CODE)
    failed_paths = [path for path in paths if path in draft.problems]
    if draft.edits and not failed_paths:
        return draft
    if not all(each.whole for each in draft.briefing.excerpts):
        await _ask_with_more_code(draft, subject, places, failed_paths)
    elif not draft.edits:
        await _show_and_ask(draft, places, paths, ON_THE_SAME_CODE)
    return draft


async def _ask_with_more_code(draft: ChangeDraft, subject: Subject, places: list[Place], paths: list[str]) -> None:
    """Tries again for `paths`: with the code that the model chooses, if it has not chosen yet, and then with more."""
    briefing = draft.briefing
    first_problem = next(iter(draft.problems.values()))
    briefing.turn.emit(Notice(f"{first_problem} Showing the model more."))
    candidates = await rank_places(briefing.turn, replace(subject, files=paths), briefing.request)
    if paths:
        places = [place for place in places if place.path in paths]
    if subject.evident:
        chosen = await choose_places(replace(briefing, excerpts=()), candidates)
        if set(chosen) - set(places):
            places = [*chosen, *places]
            edits_before = len(draft.edits)
            await _show_and_ask(draft, places, paths, ON_OTHER_CODE)
            if len(draft.edits) > edits_before:
                return
    paths = paths or [places[0].path]
    places = [*places, *candidates[:_WIDE_PLACES], *map(Place, paths)]
    await _show_and_ask(draft, places, paths, ON_WIDER_CODE, wide=True)


async def _show_and_ask(
    draft: ChangeDraft, places: Sequence[Place], paths: Sequence[str], attempts: Sequence[Attempt], wide: bool = False
) -> None:
    """Shows these places and asks for `paths`, or else for each file that is shown."""
    briefing = draft.briefing
    places = with_whole_files(places, paths)
    needed = await asyncio.to_thread(show, briefing.turn.door, places, briefing.request, briefing.budget, wide)
    # Code that the server has read already stays as it is, if it holds all that is needed.
    shown = {each.path: each for each in briefing.excerpts}
    if not all(each.path in shown and each.shown <= shown[each.path].shown for each in needed if each.shown):
        shown = {}
    for each in needed:
        shown[each.path] = replace(shown.get(each.path, each), target=each.target)
    draft.briefing = replace(briefing, excerpts=list(shown.values()))
    if not paths:
        await draft.write_some([shown[each.path] for each in needed], attempts)
        return
    for path in paths:
        if path not in shown:
            draft.problems[path] = "There was no room to show it."
    await draft.write_all([shown[path] for path in paths if path in shown], attempts)


async def _files_to_write(briefing: Briefing, subject: Subject, creating: bool) -> list[str]:
    """The named files that are to change. Some that a prompt names may only be there to read, or to be mentioned."""
    if creating:
        paths = subject.missing
        needs_choice = len(set(map(suffix, paths))) > 1
    else:
        paths = subject.files + subject.secrets
        if subject.files:
            paths += subject.missing
        needs_choice = len(paths) > 1
    if needs_choice and not subject.files_are_certain:
        options = {f"edit {' and '.join(paths)}": paths}
        options.update({f"edit only {path}": [path] for path in paths})
        paths = options[await briefing.choose(wording.one_of(list(options)), list(options))]
    return await _readable(briefing.turn, paths)


async def _readable(turn: Turn, paths: list[str]) -> list[str]:
    """Those that the model may see. The user is asked about each secret, and refusing them all ends the request."""
    readable = list(paths)
    for path in paths:
        try:
            turn.door.read(path)
        except Closed as closed:
            if not await turn.confirm(closed):
                readable.remove(path)
                if not readable:
                    raise
    return readable


async def propose_until_done(draft: ChangeDraft) -> Finished:
    """Proposes the change. What the user says to it, and a failing check, go back to the model."""
    turn = draft.briefing.turn
    requests = [draft.briefing.request]
    failure = ""
    failed_checks = 0
    changed = False
    while draft.changes:
        paths = draft.changes.paths
        remarks = await turn.take_steering()
        if not remarks:
            review = await _propose(draft)
            changed = changed or bool(review.applied)
            if review.check:
                failure = ""
                if not review.check.passed:
                    failure = clipped(review.check.output, MAX_FAILURE_CHARACTERS)
                    failed_checks += 1
            if review.mend and review.failed_trial:
                sent_back = clipped(review.failed_trial.output, MAX_FAILURE_CHARACTERS)
                requests.append(f"Your last version was not written, since the check failed with it:\n{sent_back}")
            if review.reason:
                remarks = [review.reason]
            paths = _paths_to_redo(review, paths, mend_check=bool(failure) and failed_checks < MAX_ROUNDS)
            if not paths:
                break
        requests += remarks
        request = "\n".join([*requests, failure]).strip()
        subject = await asyncio.to_thread(_subject_again, turn, request, remarks, paths)
        draft = await draft_change(Briefing(turn, request), subject)
    if failure:
        return Finished("bad_replies", f"The change still fails: {failure}")
    if not draft.changes and not changed:
        raise Refusal(next(iter(draft.problems.values()), "The model found nothing to change."))
    return Finished("done")


async def _propose(draft: ChangeDraft) -> Reviewed:
    if draft.briefing.turn.lands_unasked(draft.changes):
        await _refuse_if_partial(draft)
    changes, repair_note = await repair_if_broken(draft.briefing, draft.changes)
    unchanged = [f"{path} is unchanged. {problem}" for path, problem in draft.problems.items()]
    note = " ".join([*draft.notes, *unchanged, repair_note]).strip()
    review = await draft.briefing.turn.propose(changes, note)
    if review.applied or review.reason or review.mend:
        return review
    failed = review.paths("failed")
    if failed:
        raise Refusal(review.results[failed[0]].text)
    for edit in changes:
        if edit.doubted:
            raise Refusal(next(iter(edit.doubted.values())))
    return review


async def _refuse_if_partial(draft: ChangeDraft) -> None:
    causes = await draft.find_missing_parts()
    if not causes:
        return
    sentences = ["Unreviewed, a change lands whole or not at all.", *causes[:_MAX_CAUSES]]
    if len(causes) > _MAX_CAUSES:
        sentences.append(f"There are {len(causes)} such parts in all.")
    raise Refusal(" ".join([*sentences, "To choose among the parts, ask in the app without --approve."]))


def _paths_to_redo(review: Reviewed, proposed: list[str], mend_check: bool) -> list[str]:
    """A rejection stands unless it has a reason or asks for mending. A failing check is about what landed."""
    paths = []
    if review.reason or review.mend:
        paths += review.paths("refused") or proposed
    if mend_check:
        paths += review.applied.paths
    return paths


def _subject_again(turn: Turn, request: str, remarks: list[str], paths: list[str]) -> Subject:
    """The same files as they are now, unless the user's remarks name others."""
    remarked = subject_of(turn.door, turn.project.index, "\n".join(remarks))
    named_paths = remarked.files + remarked.missing
    paths = list(dict.fromkeys(named_paths or paths))
    subject = subject_of(turn.door, turn.project.index, request, among=paths)
    return replace(subject, files=paths, secrets=[], missing=[], obstacle="", files_are_certain=True)
