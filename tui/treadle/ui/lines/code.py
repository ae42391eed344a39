"""Source code in a theme's colours.

Pygments cuts the code into tokens, and each kind of token has a role, which a theme colours. Lexing is slow, so a long
text is lexed a stretch at a time. A stretch starts where no string or comment is likely to be open. A wrong guess
costs only wrong colours, since a line whose tokens do not spell it is shown plain.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING

from rich.segment import Segment

from treadle.ui.lines.rows import Row, shown, wrap_code
from treadle.ui.lines.view import Block
from treadle.ui.theme import Palette

if TYPE_CHECKING:
    from pygments.lexer import Lexer

Tokens = tuple[tuple[str, str], ...]
"""One line: pairs of a text and the name of its style."""

_LONGEST_LEXED = 2000
_WHOLE_FILE = 400
_STRETCH = 100
_ROLES = {
    "Keyword.Type": "type",
    "Keyword": "keyword",
    "Operator.Word": "keyword",
    "Operator": "operator",
    "Literal.String": "string",
    "Literal.Number": "number",
    "Comment.Preproc": "keyword",
    "Comment": "comment",
    "Name.Function": "function",
    "Name.Decorator": "function",
    "Name.Attribute": "function",
    "Name.Tag": "keyword",
    "Name.Class": "type",
    "Name.Builtin": "type",
    "Generic.Heading": "keyword",
    "Generic.Subheading": "keyword",
    "Generic.Inserted": "success",
    "Generic.Deleted": "error",
}


@lru_cache(256)
def lexer_for(language: str = "", path: str = "") -> "Lexer | None":
    """The lexer for a language's or a file's name. Guessing from the text takes a tenth of a second."""
    from pygments.lexers import get_all_lexers, get_lexer_by_name, get_lexer_for_filename
    from pygments.util import ClassNotFound

    # Pygments' own search compiles a thousand patterns, which only a name with no clear owner is worth.
    own_globs = {PurePath(path).name, f"*{PurePath(path).suffix}"}
    owners = []
    for _, names, globs, _ in get_all_lexers(plugins=False):
        if names and own_globs.intersection(globs):
            owners.append(names[0])
    try:
        if len(owners) == 1:
            return get_lexer_by_name(owners[0])
        if path:
            return get_lexer_for_filename(path)
        if language:
            return get_lexer_by_name(language)
        return None
    except ClassNotFound:
        return None


def tokenize(lines: Sequence[str], lexer: "Lexer | None") -> list[Tokens]:
    """The tokens of each line. `lines` have no line ends."""
    safe = [shown(line) for line in lines]
    result: list[Tokens] = [((line, ""),) for line in safe]
    if lexer is None or max(map(len, safe), default=0) > _LONGEST_LEXED:
        return result
    for number, (line, tokens) in enumerate(zip(safe, _lex(safe, lexer), strict=False)):
        # What is reviewed must be what is written, and a few lexers drop or add text.
        if "".join(text for text, _ in tokens) == line:
            result[number] = tuple(tokens)
    return result


def _lex(lines: Sequence[str], lexer: "Lexer") -> list[list[tuple[str, str]]]:
    lexed: list[list[tuple[str, str]]] = [[]]
    for _, kind, text in lexer.get_tokens_unprocessed("\n".join(lines) + "\n"):
        role = _role(kind)
        for count, part in enumerate(text.split("\n")):
            if count > 0:
                lexed.append([])
            tokens = lexed[-1]
            # Fewer tokens are quicker to draw, so one joins the last if it would look the same.
            if tokens and (tokens[-1][1] == role or part.isspace()):
                last_text, last_role = tokens[-1]
                tokens[-1] = (last_text + part, last_role)
            elif part:
                tokens.append((part, role))
    return lexed


def coloured(tokens: Tokens, palette: Palette) -> list[Segment]:
    return [Segment(text, palette[role] if role else None) for text, role in tokens]


@cache
def _role(kind: object) -> str:
    name = str(kind).removeprefix("Token.")
    return next((role for prefix, role in _ROLES.items() if name.startswith(prefix)), "")


class LexedFile:
    """A file's lines, lexed a stretch at a time as they are asked for."""

    def __init__(self, lines: Sequence[str], path: str) -> None:
        self.lines = lines
        self._lexer = lexer_for(path=path)
        self._size = _WHOLE_FILE if len(lines) <= _WHOLE_FILE else _STRETCH
        self._stretches: dict[int, list[Tokens]] = {}

    def lex_near(self, number: int) -> None:
        if self.lines:
            self.tokens(min(number, len(self.lines) - 1))

    def tokens(self, number: int) -> Tokens:
        first = number - number % self._size
        if first not in self._stretches:
            start = self._safe_start(first)
            lines = [line.removesuffix("\n").removesuffix("\r") for line in self.lines[start : first + self._size]]
            self._stretches[first] = tokenize(lines, self._lexer)[first - start :]
        return self._stretches[first][number - first]

    def _safe_start(self, first: int) -> int:
        """The nearest unindented line after a blank one, at or above `first`."""
        for number in range(first, max(first - _STRETCH, 0), -1):
            unindented = bool(self.lines[number][:1].strip())
            if unindented and not self.lines[number - 1].strip():
                return number
        return first


class Code(Block):
    """A stretch of a code fence, or of a file that is being generated."""

    __slots__ = ("first", "language", "lines", "path")

    def __init__(self, language: str = "", path: str = "", first: int = 0) -> None:
        super().__init__()
        self.lines: list[str] = []
        self.language = language
        self.path = path
        self.first = first
        """The number of the first line, or 0 if lines are not numbered."""

    @property
    def source(self) -> str:
        return "\n".join(self.lines)

    @property
    def full(self) -> bool:
        """Each stretch is lexed by itself, so one ends between statements where it can."""
        if len(self.lines) < 8:
            return False
        text = self.source
        in_string = text.count('"""') % 2 == 1 or text.count("`") % 2 == 1
        in_comment = text.count("/*") > text.count("*/")
        if in_string or in_comment:
            return len(self.lines) >= 80
        return len(self.lines) >= 30 or not self.lines[-1].strip()

    def following(self) -> "Code":
        if not self.first:
            return Code(self.language, self.path)
        return Code(self.language, self.path, self.first + len(self.lines))

    def estimate(self) -> int:
        return len(self.lines)

    def layout(self, width: int, palette: Palette) -> list[Row]:
        lexed = tokenize(self.lines, lexer_for(self.language, self.path))
        rows = []
        for number, tokens in enumerate(lexed, self.first):
            lead = f"{number:>4} + " if self.first else "  "
            rows += _code_rows(tokens, lead, width, palette)
        return rows


@lru_cache(256)
def _code_rows(tokens: Tokens, lead: str, width: int, palette: Palette) -> list[Row]:
    return wrap_code(coloured(tokens, palette), width, [Segment(lead, palette["muted"])])
