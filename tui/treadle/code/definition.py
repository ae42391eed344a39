"""The unit of code that is searched for, shown to a model and replaced by its answer."""

from dataclasses import dataclass
from typing import Literal

DefinitionKind = Literal["function", "class", "value", "heading", "key", "block"]


@dataclass(frozen=True, slots=True)
class Definition:
    name: str
    """Qualified by what it belongs to, as in `Counter.tick`. Overloads share a name."""
    kind: DefinitionKind
    start_line: int
    """Lines count from 1. This one takes in the comments, decorators and attributes above the definition."""
    head_line: int
    """The line on which the declaration itself starts."""
    end_line: int
    depth: int = 0
    """How many definitions enclose it. A Go method is `T.Do` at depth 0."""
    signature: str = ""
    """The declaration up to its body, on one line."""
    owner: str = ""
    """The part of the name before the definition's own, without the dot."""

    @property
    def own_name(self) -> str:
        """`tick`, for `Counter.tick`."""
        if not self.owner:
            return self.name
        return self.name[len(self.owner) + 1 :]


def qualified(owner: str, name: str) -> str:
    if not owner:
        return name
    return f"{owner}.{name}"
