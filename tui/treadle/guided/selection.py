"""Having the model choose the code that it needs, among the definitions that rank best for the request."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from treadle.agent.turn import Turn
from treadle.errors import Refusal
from treadle.guided import wording
from treadle.guided.briefing import Briefing
from treadle.guided.excerpts import SMALL_CHARACTERS, Place
from treadle.guided.recap import earlier_turns
from treadle.guided.subject import Subject, place_of, subject_of

MAX_OPTIONS = 40
MAX_CHOSEN = 4
_FOLLOWED_TURNS = 2
_NAMED_FIRST = 8


def candidates(turn: Turn, subject: Subject, request: str) -> list[Place]:
    """Best first. A prompt that names nothing may well be about the same code as the prompts before it."""
    index, files = turn.project.index, subject.files
    found = subject.evident + subject.named[:_NAMED_FIRST]
    for earlier in [] if files or subject.evident else earlier_turns(turn.context)[::-1][:_FOLLOWED_TURNS]:
        before = subject_of(turn.door, index, earlier.prompt)
        paths = earlier.paths or before.files or [place.path for place in before.evident]
        found += [place for place in before.named if place.path in paths][:2]
        found += map(place_of, index.search(request, 3, paths, fill=True) if paths else ())
    if subject.folders and not files:
        within = (path for folder in subject.folders for path in turn.door.workspace.files(folder))
        files = list(islice(within, 5000))
    ranked = [place_of(hit) for hit in index.search(request, 2 * MAX_OPTIONS, files or None, fill=True)]
    # Each named file has a say, however well the others rank.
    found += (next((place for place in ranked if place.path == path), Place(path)) for path in subject.files)
    return list(dict.fromkeys(found + ranked))


def is_little(turn: Turn, places: Sequence[Place]) -> bool:
    """Whether all these files together are quicker to read than to choose among."""
    try:
        sizes = (turn.door.workspace.resolve(path).stat().st_size + 40 for path in {each.path for each in places})
        return sum(sizes) <= SMALL_CHARACTERS
    except (OSError, Refusal):
        return False


async def choose_places(briefing: Briefing, places: Sequence[Place], reading: bool = False) -> list[Place]:
    """The places that the model asks for. Overloads, and the parts of one class, are one option."""
    options: dict[tuple[str, str], list[Place]] = {}
    for place in places:
        key = place.path, place.name or wording.UNNAMED
        if key in options or len(options) < MAX_OPTIONS:
            options.setdefault(key, []).append(place)
    if len(options) <= 1 or {path for path, _ in options} in [{each.path} for each in briefing.excerpts if each.whole]:
        return list(places)
    labels = {f"{path}: {name}": found for (path, name), found in options.items()}
    question = wording.which_code(list(options), reading)
    picks = await briefing.choose_some(question, [*labels, *[wording.NONE] * reading], MAX_CHOSEN)
    return [replace(place, exact=False) for pick in picks for place in labels.get(pick, ())]


async def rank_places(turn: Turn, subject: Subject, request: str) -> list[Place]:
    return await asyncio.to_thread(candidates, turn, subject, request)
