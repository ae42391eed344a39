"""Putting what the user typed after `/NAME` into a command or a skill.

`$ARGUMENTS` and `$ARGUMENTS[0]` are always placeholders. A bare `$1` may as well be a price, a field in awk or a
script's own parameter, and some agents count words from `$0` where others count from `$1`. So each file is first
asked whether it numbers its words, and from where. Words that find no place go at the end, so none is lost.
"""

import re
from dataclasses import dataclass

from treadle.project.markdown import prose_of

# An awk program and a spreadsheet's `$B$2` have dollar signs of their own.
_OWN_DOLLARS = re.compile(r"\b[gmn]?awk(?:\s+(?:-\S*|\w+=\S*|'.'|\".\"|[^\s\w-]))*\s+('[^']*')|(\$[A-Z]{1,3}\$\d)")
_PLACEHOLDER = re.compile(
    r"(?P<escape>(?<!\\)\\)?\$(?:ARGUMENTS\[(?P<index>\d{1,4})\]|(?P<name>[A-Za-z_]\w*)|(?P<number>\d+))"
)
_NUMBER = re.compile(r"(?:(?<!\\)|(?<=\\\\))\$(\d)(?!\w|[.,]\d)")
_ALL = re.compile(r"(?<!\\)\$ARGUMENTS(?![\w\[])")
_GROUPED = re.compile(r""""([^"]*)"|(?<!\w)'([^']*)'(?!\w)|\\( )""")
_WORD = re.compile(rf"(?:{_GROUPED.pattern}|\S)+")


@dataclass(frozen=True, slots=True)
class Template:
    text: str
    expects_arguments: bool
    """True of a command, and of a skill whose front matter speaks of arguments."""
    names: tuple[str, ...] = ()
    """What the front matter calls the words, in their order."""

    def filled(self, arguments: str) -> str:
        words = _words(arguments)
        numbered = self._numbered()
        placed: set[int] = set()

        def value(placeholder: re.Match[str]) -> str:
            name = placeholder["name"]
            if name and name not in ("ARGUMENTS", *self.names):
                return placeholder[0]
            if placeholder["escape"]:
                return placeholder[0][1:]
            if name == "ARGUMENTS":
                placed.update(range(len(words)))
                return arguments
            index = self._index(placeholder, numbered)
            if index is not None and index < len(words):
                placed.add(index)
                return words[index]
            return "" if name else placeholder[0]

        text = _PLACEHOLDER.sub(value, self.text)
        left_over = arguments
        if placed:
            left_over = " ".join(word for index, word in enumerate(words) if index not in placed)
        return f"{text}\n\n{left_over}".strip()

    def _index(self, placeholder: re.Match[str], numbered: dict[int, int]) -> int | None:
        """Which word a placeholder stands for, counted from 0."""
        if placeholder["name"]:
            return self.names.index(placeholder["name"])
        if placeholder["index"]:
            return int(placeholder["index"])
        return numbered.get(placeholder.start())

    def _numbered(self) -> dict[int, int]:
        """The word that each `$0` to `$9` stands for, by its place in the text. Those that are only text are absent."""
        numbers = {found.start(): int(found[1]) for found in _NUMBER.finditer(self.text)}
        for own in _OWN_DOLLARS.finditer(self.text):
            for place in range(*own.span(own.lastindex or 0)):
                numbers.pop(place, None)
        if not numbers:
            return {}
        prose = prose_of(self.text)
        in_prose = {number for place, number in numbers.items() if prose[place] == "$"}
        has_indexes = "$ARGUMENTS[" in self.text
        if _ALL.search(self.text):
            numbers_its_words = 0 in in_prose or 1 in in_prose
        else:
            numbers_its_words = self.expects_arguments or has_indexes or 0 in in_prose
        if not numbers_its_words:
            return {}
        counts_from_zero = has_indexes or 0 in (in_prose or numbers.values())
        first = 0 if counts_from_zero else 1
        return {place: number - first for place, number in numbers.items() if number >= first}


def _words(arguments: str) -> list[str]:
    """The words, where quotes hold several together. An apostrophe and the backslashes of a pattern stay as typed."""
    return [_GROUPED.sub(r"\1\2\3", word[0]) for word in _WORD.finditer(arguments)]
