"""Where a name still stands after a rename, which follows code and leaves comments, strings and paths alone."""

from treadle.code.rename.sources import word
from treadle.counting import counted, listed
from treadle.errors import Refusal
from treadle.tools.door import Door

_MOST_NAMED = 5


def leftovers(door: Door, name: str) -> str:
    """What the model is told of the files whose text or path has the word `name`. It blocks."""
    pattern = word(name)
    paths = list(door.workspace.files())
    counts = {}
    for path in paths:
        text = _text(door, path)
        if name in text and (count := len(pattern.findall(text))):
            counts[path] = count
    sentences = []
    if counts:
        most_first = [f"{path} ({counts[path]})" for path in sorted(counts, key=lambda path: -counts[path])]
        sentences.append(
            f"The word {name} remains {counted(sum(counts.values()), 'time')} in {counted(len(counts), 'file')}, "
            f"perhaps in comments, strings or import paths: {listed(most_first, _MOST_NAMED)}."
        )
    if named := [path for path in paths if pattern.search(path)]:
        sentences.append(f"{name} is still in the path of {listed(named, _MOST_NAMED)}.")
    return " ".join(sentences) or f"The word {name} was found nowhere else."


def _text(door: Door, path: str) -> str:
    """Empty for a file that is not text, or that the model may not read."""
    try:
        return door.workspace.decode(path, door.read(path) or b"")
    except Refusal:
        return ""
