"""Narrowing a list by a few typed letters."""

import heapq
import re
from collections.abc import Sequence

_LONGEST_QUERY = 100


def in_order(query: str) -> str:
    """A pattern for a line that holds the query's letters in order. Each is taken at its first chance."""
    letters = "".join(query[:_LONGEST_QUERY].lower().split())
    return "".join(rf"[^{letter}\n]*+{letter}" for letter in map(re.escape, letters))


def rank(query: str, texts: Sequence[str], most: int, short_first: bool = False) -> list[int]:
    """The indexes of the texts that hold the query's letters in order, best first; equals keep their order."""
    query = query[:_LONGEST_QUERY].lower().strip()
    letters = re.compile(in_order(query))
    scored = []
    for index, text in enumerate(map(str.lower, texts)):
        if letters.match(text):
            length = len(text) if short_first else 0
            scored.append((_distance(query, text), length, index))
    return [index for _, _, index in heapq.nsmallest(most, scored)]


def _distance(query: str, text: str) -> int:
    """How loosely a text matches: 0 for its very name, 1 for the name's start, 2 for any part, 3 for letters apart."""
    name = text.removesuffix("/").rpartition("/")[2]
    if query in ("", name, text):
        return 0
    if name.startswith(query):
        return 1
    if query in text:
        return 2
    return 3
