"""Telling a call or a patch that the model makes from one that it only shows, by the form of the reply.

No word is read here, so a reply gives the same result in every language. What counts is whether there are words
around the call at all, where they stand, the punctuation next to it, and what the call would do. A model that makes a
call stops and waits for the result. One that shows a call leads up to it with a colon, or goes on talking. That settles
most replies. The rest are *doubtful*, and the agent asks the model about them.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from itertools import pairwise

from treadle.messages import ToolCall
from treadle.protocols.base import Answer
from treadle.protocols.punctuation import COLONS, QUESTION_MARKS, SENTENCE_ENDS, ends_in
from treadle.protocols.scan.candidates import CUT_OFF, Candidate

_OPENS_DATA = ("[", "{", "(", "=", '":')
_SPECIAL_TOKEN = ("<|", "<｜")
_LETTER = re.compile(r"[^\W\d_]")


class Verdict(Enum):
    MEANT = auto()
    LIKELY = auto()
    """Doubtful, and carried out unless the model says that it only showed it."""
    UNLIKELY = auto()
    """Doubtful, and carried out only if the model says that it meant it."""
    SHOWN = auto()


class Stake(IntEnum):
    """What it would cost to carry out a call that was only shown."""

    NOTHING = auto()
    """It only reads."""
    ADDITION = auto()
    """It makes a new file, or is an edit, which has no effect unless it quotes the file rightly."""
    OTHER = auto()
    DELETION = auto()


@dataclass(frozen=True, slots=True)
class Group:
    """Calls or patches with no words between them, which are all made or all shown."""

    positions: range
    verdict: Verdict

    @property
    def is_doubtful(self) -> bool:
        return self.verdict in (Verdict.LIKELY, Verdict.UNLIKELY)


def judge_calls(
    candidates: Sequence[Candidate], prose: Sequence[str], stake_of: Callable[[ToolCall], Stake]
) -> list[Group]:
    """`prose` is the text before each candidate, and after the last."""
    talks_on = has_words(prose[-1])
    grouped = _grouped(prose)
    groups = []
    for positions in grouped:
        calls = [call for position in positions for call in candidates[position].calls]
        stake = max(map(stake_of, calls), default=Stake.NOTHING)
        first = candidates[positions.start]
        before, after = prose[positions.start], prose[positions.stop]
        # Plain JSON or a code block is a usual way to call only as the one thing that a reply ends in.
        has_usual_form = first.marked or (len(grouped) == 1 and not talks_on)
        verdict = _judge_by_place(first, before, after)
        if verdict is None:
            verdict = _judge_among_words(first, stake, before, has_usual_form, talks_on)
        groups.append(Group(positions, verdict))
    return groups


def judge_patches(prose: Sequence[str], talks_on: bool) -> list[Group]:
    """`prose` is the text before each patch, and after the last. With `talks_on`, the reply ends in words.

    A patch is shown far more often than a call is, so any words around one make it doubtful.
    """
    groups = []
    for positions in _grouped(prose):
        before, after = prose[positions.start], prose[positions.stop]
        if not has_words(before + after):
            verdict = Verdict.MEANT
        elif talks_on or ends_in(before, QUESTION_MARKS):
            verdict = Verdict.UNLIKELY
        else:
            verdict = Verdict.LIKELY
        groups.append(Group(positions, verdict))
    return groups


def meant_positions(groups: Sequence[Group], answer: Answer) -> set[int]:
    """The positions that are carried out, if `answer` says which of the doubtful groups are meant."""
    meant = [group for group in groups if group.verdict is Verdict.MEANT]
    doubtful = [group for group in groups if group.is_doubtful]
    if answer == "all":
        meant += doubtful
    elif answer == "last":
        meant += doubtful[-1:]
    return {position for group in meant for position in group.positions}


def has_words(text: str) -> bool:
    return _LETTER.search(text) is not None


def _grouped(prose: Sequence[str]) -> list[range]:
    count = len(prose) - 1
    starts = [position for position in range(count) if position == 0 or has_words(prose[position])]
    return [range(start, end) for start, end in pairwise([*starts, count])]


def _judge_by_place(found: Candidate, before: str, after: str) -> Verdict | None:
    """The verdict on a call that stands alone, or inside other data, a message to the user or a sentence."""
    if not found.marked and before.rstrip().endswith(_OPENS_DATA):
        return Verdict.SHOWN
    if not has_words(before + after):
        return Verdict.MEANT
    if found.to_user:
        return Verdict.SHOWN
    if not _is_in_a_sentence(before, after):
        return None
    if found.raw.startswith(_SPECIAL_TOKEN):
        # A model seldom quotes its own special tokens.
        return Verdict.LIKELY
    return Verdict.UNLIKELY


def _judge_among_words(found: Candidate, stake: Stake, before: str, has_usual_form: bool, talks_on: bool) -> Verdict:
    """The verdict on a call that stands between sentences. With `talks_on`, the reply ends in words."""
    introduced = ends_in(before, COLONS)
    may_be_a_sketch = introduced and not found.calls and found.fault != CUT_OFF
    if has_usual_form and stake is Stake.NOTHING and not may_be_a_sketch:
        return Verdict.MEANT
    if talks_on or ends_in(before, QUESTION_MARKS):
        return Verdict.UNLIKELY
    if introduced and stake > Stake.ADDITION:
        return Verdict.UNLIKELY
    if introduced or stake is Stake.DELETION or not has_usual_form:
        return Verdict.LIKELY
    return Verdict.MEANT


def _is_in_a_sentence(before: str, after: str) -> bool:
    left = before.rpartition("\n")[2].strip()
    right = after.partition("\n")[0].strip()
    if not (left and right.strip("]}")):
        return False
    starts_a_sentence = right[0].isalpha() and not right[0].islower()
    return not (left.endswith(SENTENCE_ENDS) and starts_a_sentence)
