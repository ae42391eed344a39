"""The workspace's files and folders, kept so that a few letters find one at once."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from treadle.ui.fuzzy import in_order, rank

_BATCH = 5000


class _PathBatch:
    """Paths from short to long, and the same as one text. Searching a text is far quicker than looping over a list."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = sorted((path for path in paths if "\n" not in path), key=len)
        self._text = "".join(f"\n/{path}" for path in self.paths).lower() + "\n"

    def holds(self, lowered: str) -> bool:
        return lowered in self._text

    def first(self, pattern: re.Pattern[str], most: int) -> Iterator[str]:
        """The shortest paths that match. A match must end within its path's line."""
        line, at = -1, 0
        for match in islice(pattern.finditer(self._text), most):
            line += self._text.count("\n", at, match.end())
            at = match.end()
            yield self.paths[line]


class PathList:
    """Filled a batch at a time, and searchable from the first. One thread may fill it while another searches."""

    def __init__(self, files: Iterable[str]) -> None:
        self.whole = False
        self.count = 0
        self._files = iter(files)
        self._folders: set[str] = set()
        self._batches: list[_PathBatch] = []

    def list_more(self) -> None:
        files = list(islice(self._files, _BATCH))
        folders = []
        for folder in {file.rpartition("/")[0] for file in files}:
            while folder and folder not in self._folders:
                self._folders.add(folder)
                folders.append(f"{folder}/")
                folder = folder.rpartition("/")[0]
        self._batches = [*self._batches, _PathBatch(files + folders)]
        self.count += len(files)
        self.whole = len(files) < _BATCH

    def best(self, query: str, most: int) -> list[str]:
        """By the order of `rank`: the very name, then a name's start, then any part, then letters in order."""
        lowered = query.lower().strip()
        typed = re.escape(lowered)
        holders = [batch for batch in self._batches if lowered and batch.holds(lowered)]
        searches = [
            (rf"/{typed}/?(?=\n)", holders),
            (rf"/{typed}[^/\n]*+/?(?=\n)", holders),
            (rf"{typed}.*", holders),
            (rf"\n(?=/){in_order(query)}", self._batches),
        ]
        found: dict[str, None] = {}
        for pattern, batches in searches:
            if len(found) >= most:
                break
            for batch in batches:
                found |= dict.fromkeys(batch.first(re.compile(pattern), most))
        paths = list(found)
        return [paths[index] for index in rank(query, paths, most, short_first=True)]
