"""The schedule by which a file's new code is asked for, again and again, until an answer is of use.

Each attempt is worded differently. The answer that failed is not shown, since a small model would copy it.
"""

from dataclasses import dataclass

from treadle.guided import wording


@dataclass(frozen=True, slots=True)
class Attempt:
    number: int
    lead: str = ""
    """What is said before the question."""
    temperature: float = 0
    starts_answer: bool = True
    """The answer is begun for the model, up to the opening of the code block, where the server allows that."""

    @property
    def is_first(self) -> bool:
        return self.number == 1


SCHEDULE = [
    Attempt(1),
    Attempt(2, wording.NOT_DONE),
    Attempt(3, wording.EXPLAIN_FIRST, starts_answer=False),
    Attempt(4, temperature=0.5),
    Attempt(5, wording.NOT_DONE, temperature=0.8),
]

# `change.draft_change` starts with the first of these. What follows depends on whether there is more code to show.
ON_CHOSEN_CODE = SCHEDULE[:3]
ON_THE_SAME_CODE = SCHEDULE[3:]
ON_OTHER_CODE = SCHEDULE[:1]
ON_WIDER_CODE = SCHEDULE[:2]
