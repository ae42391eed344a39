"""Turning code and sentences into the same search terms, in any script."""

import re
import unicodedata
from functools import lru_cache

MAX_WORD = 80

WORD = re.compile(r"\w+")
_PIECE = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+|\d+")
# Taken off in this order.
_ENDINGS = (
    re.compile(r"(?<=..[^su])s$"),  # a plural
    re.compile(r"(?<=...)(?:ing|ed|er|ion|ly|ment)$"),
    re.compile(r"(?<=...)(?:ie|[eiy])$"),  # a last vowel, which such endings change
    re.compile(r"(?<=..(.))\1$"),  # a doubled letter
)
# Thai, kana, Han and Hangul, in which spaces do not set off each word.
_UNSPACED = re.compile(r"([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)")


def terms(text: str) -> str:
    """The terms of a text, with spaces between them."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    return " ".join(map(word_terms, WORD.findall(text)))


@lru_cache(maxsize=20_000)
def word_terms(word: str) -> str:
    """`parseHTTPDate` gives its three words and itself. Unspaced scripts give each pair of characters."""
    found: list[str] = []
    # Splitting at a group gives the text between matches, and the matches, in turn.
    for position, run in enumerate(_UNSPACED.split(word)):
        is_unspaced = position % 2 == 1
        if is_unspaced:
            pair_count = max(len(run) - 1, 1)
            found += (run[at : at + 2] for at in range(pair_count))
        elif len(run) <= MAX_WORD:
            pieces = _PIECE.findall(run)
            if len(pieces) > 1:
                pieces.append("".join(pieces))
            found += map(_stem, pieces)
    return " ".join(found)


def _stem(word: str) -> str:
    """Makes `parse`, `parsed`, `parser` and `parsing` one term. Code is mostly named in English."""
    word = word.casefold()
    for ending in _ENDINGS:
        word = ending.sub("", word)
    return word
