"""What a path says about a file, and the places that a traceback or a compiler's error points at."""

import re
from collections.abc import Iterable

from treadle.code.languages import language_of

_TEST = re.compile(
    r"(?i:(^|/)(_*tests?_*|specs?|testdata|test[_-]?cases|e2e|fixtures|__mocks__|__snapshots__)/"
    r"|[._-](tests?|test[_-]?cases)/"
    r"|(^|/)(test[_-]|spec_|conftest\.|tests?\.)[^/]*$|[._-](tests?|spec|test-d)\.\w+$)"
    r"|[a-z0-9](Tests?|Spec|IT)\.\w+$"
)
_ASIDE = re.compile(
    r"(?i)(^|/)(examples?|samples?|docs?|bench(marks?|es)?|vendor|third[_-]party|dist|generated)/|\.(min|pb|g)\.\w+$"
)
_PLACE = re.compile(
    r"""File "([^"\n]{1,400})", line (\d{1,7})"""
    r"|(?<![\w.@+/\\-])([\w.@+/\\-]{1,400}\.\w{1,8})(?::(?:line )?|\(|#L|:? (?:on )?line )(\d{1,7})"
)
_INSTALLED = re.compile(r"/(site-packages|node_modules|lib/python3[\d.]*|\.cargo|pkg/mod|gems)/")


def is_test(path: str) -> bool:
    """Whether a file is a test, or data or support for tests, by the conventions for naming those."""
    return bool(_TEST.search(path))


def is_test_module(path: str, name: str) -> bool:
    """Whether a definition is in the `mod tests` that a Rust source file keeps its tests in."""
    language = language_of(path)
    return language is not None and name.partition(".")[0] in language.test_modules.split()


def importance(path: str) -> float:
    """How likely a file is to be what a request is about, from 0 to 1, by its path alone."""
    weight = 1.0
    if is_test(path):
        weight = 0.25
    elif _ASIDE.search(path):
        weight = 0.5
    if language_of(path) is None:
        weight *= 0.35
    return weight


def places(text: str) -> list[tuple[str, int]]:
    """Each path with a line number, as written. The place of the error comes first, and its callers after it."""
    found = [(match[1] or match[3], int(match[2] or match[4])) for match in _PLACE.finditer(text)]
    if not found:
        return []
    first_path, _ = found[0]
    language = language_of(first_path)
    if language and language.innermost_call_last:
        found.reverse()
    return list(dict.fromkeys(found))


class PathFinder:
    """Finds a workspace's file from a path as a program prints it: absolute, relative to anywhere, or a bare name."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name: dict[str, list[str]] = {}
        for path in paths:
            self._by_name.setdefault(path.rpartition("/")[2], []).append(path)

    def find(self, written: str) -> list[str]:
        """The files that `written` may mean. Several if it does not tell them apart, and none for a library's."""
        written = re.sub(r"^(\.\.?/)+", "", written.replace("\\", "/"))
        if _INSTALLED.search(f"/{written}"):
            return []
        namesakes = self._by_name.get(written.rpartition("/")[2], [])
        # The written path may be longer than the workspace's, as an absolute one is, or shorter.
        contained = [path for path in namesakes if f"/{written}".endswith(f"/{path}")]
        if contained:
            return [max(contained, key=len)]
        return [path for path in namesakes if path.endswith(f"/{written}")]
