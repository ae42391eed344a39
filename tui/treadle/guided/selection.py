"""Having the model choose the code that it needs, among the definitions that rank best for the request."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice

from treadle.agent.turn import Turn
from treadle.errors import Refusal
from treadle.guided import wording
from treadle.guided.briefing import Briefing
from treadle.guided.excerpts import SMALL_CHARACTERS, Place
from treadle.guided.recap import earlier_turns
from treadle.guided.subject import Subject, place_of, subject_of

MAX_OPTIONS = 40
MAX_CHOSEN = 4
_MAX_FOLDER_FILES = 5000
_FOLLOWED_TURNS = 2
_NAMED_FIRST = 8
_HEADING_CHARACTERS = 40
"""About what a file's name and fences add to its text."""


async def rank_places(turn: Turn, subject: Subject, request: str) -> list[Place]:
    """The places that the request may be about, best first."""
    return await asyncio.to_thread(_rank_places, turn, subject, request)


def _rank_places(turn: Turn, subject: Subject, request: str) -> list[Place]:
    first = subject.evident + subject.named[:_NAMED_FIRST]
    if not subject.files and not subject.evident:
        first += _places_of_earlier_turns(turn, request)
    files = subject.files
    if not files:
        within = chain.from_iterable(turn.door.workspace.files(folder) for folder in subject.folders)
        files = list(islice(within, _MAX_FOLDER_FILES))
    ranked = [place_of(hit) for hit in turn.project.index.search(request, 2 * MAX_OPTIONS, files or None, fill=True)]
    # Each named file has a say, however well the others rank.
    for path in subject.files:
        first.append(next((place for place in ranked if place.path == path), Place(path)))
    return list(dict.fromkeys(first + ranked))


def _places_of_earlier_turns(turn: Turn, request: str) -> list[Place]:
    """A prompt that names nothing may well be about the same code as the prompts before it."""
    places = []
    for earlier in reversed(earlier_turns(turn.context)[-_FOLLOWED_TURNS:]):
        subject = subject_of(turn.door, turn.project.index, earlier.prompt)
        paths = earlier.paths or subject.files or [place.path for place in subject.evident]
        if paths:
            places += [place for place in subject.named if place.path in paths][:2]
            places += [place_of(hit) for hit in turn.project.index.search(request, 3, paths, fill=True)]
    return places


def is_little(turn: Turn, places: Sequence[Place]) -> bool:
    """Whether all these files together are quicker to read than to choose among."""
    size = 0
    for path in {each.path for each in places}:
        try:
            size += turn.door.workspace.resolve(path).stat().st_size + _HEADING_CHARACTERS
        except (OSError, Refusal):
            return False
    return size <= SMALL_CHARACTERS


async def choose_places(briefing: Briefing, places: Sequence[Place], reading: bool = False) -> list[Place]:
    """The places that the model asks for. Overloads, and the parts of one class, are one option."""
    options: dict[tuple[str, str], list[Place]] = {}
    for place in places:
        key = place.path, place.name or wording.UNNAMED
        if key in options or len(options) < MAX_OPTIONS:
            options.setdefault(key, []).append(place)
    paths = {path for path, _ in options}
    all_in_one_shown_file = any(each.whole and paths == {each.path} for each in briefing.excerpts)
    if len(options) <= 1 or all_in_one_shown_file:
        return list(places)
    labelled = {f"{path}: {name}": found for (path, name), found in options.items()}
    if reading:
        labelled[wording.NONE] = []
    picks = await briefing.choose_some(wording.which_code(list(options), reading), list(labelled), MAX_CHOSEN)
    chosen = []
    for pick in picks:
        chosen += [replace(place, exact=False) for place in labelled[pick]]
    return chosen
