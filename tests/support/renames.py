"""Projects in which `«name»` marks a use that a rename changes, and `‹name›` one that it doubts."""

import re


def unmarked(files):
    return {path: re.sub("[«»‹›]", "", text) for path, text in files.items()}


def marked(files, new, doubted=False):
    """The files after the rename, with the doubted uses renamed too if `doubted`."""
    pattern = r"[«‹]\w+[»›]" if doubted else r"«\w+»"
    return unmarked({path: re.sub(pattern, new, text) for path, text in files.items()})
