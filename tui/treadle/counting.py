"""Wording a number of things, and a list that may be too long to give whole."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    """For example "1 file", "3 files" or "2 matches"."""
    if number == 1:
        return f"1 {noun}"
    if noun.endswith("ch"):
        return f"{number} {noun}es"
    return f"{number} {noun}s"


def and_more(number: int) -> str:
    """What ends a list from which `number` things were left out."""
    return f"and {number:,} more"


def listed(names: Sequence[str], most: int) -> str:
    """The first `most` names and a count of the others, as in "a, b and 3 more"."""
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} {and_more(len(names) - most)}"
