"""The names of text encodings."""

import codecs

import webencodings
from webencodings import Encoding


def named_in_settings(label: str) -> Encoding | None:
    """The encoding that a user means by `label`. As in a browser, `latin1` is Windows' superset of it."""
    return webencodings.lookup(label) or named_exactly(label)


def named_exactly(label: str) -> Encoding | None:
    """The encoding that a compiler or a parser means by `label`. None if there is no such encoding of text."""
    try:
        "".encode(label)
        name = codecs.lookup(label).name
    except (LookupError, ValueError):
        return webencodings.lookup(label)
    # Python's codecs of these names write a byte order mark, which treadle keeps apart from the text.
    if name in ("utf-8-sig", "utf-16"):
        return webencodings.lookup(name.removesuffix("-sig"))
    return Encoding(name, codecs.lookup(name))
